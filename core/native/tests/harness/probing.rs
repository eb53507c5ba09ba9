//! Runs a script under a debugger's probe, and checks the locals that are shown after native code.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lunatik_engine::{Cell, Fuel, Machine, Outcome, Position, Probe, Program, Script};
use lunatik_value::live_objects;

use super::{World, record_of, restore, script};

/// So many instructions are stepped one by one and remembered.
const REMEMBERED_STEPS: usize = 20_000;
const MOST_ATTACHMENTS: usize = 60;
/// Of the innermost.
const COMPARED_FRAMES: usize = 4;

type Ending = (String, Option<String>);
/// How much has been printed, the depth, and where the innermost frames are.
type Moment = (usize, usize, Vec<Position>);
/// Each local of those frames as text, unless it is lost.
type Locals = Vec<Option<String>>;

fn look(world: &World, probe: &Probe, script: &Script) -> (Moment, Locals) {
    let frames = 0..probe.depth(script).min(COMPARED_FRAMES);
    let shown = |cell| match cell {
        // The tiers differ in the bits of a NaN.
        Cell::Word(bits) if bits & 0x7fff_ffff == 0x7fc0_0000 => "NaN".into(),
        cell => format!("{cell:?}"),
    };
    let of_frame =
        |frame| probe.locals(script, frame).into_iter().map(move |(at, _)| probe.local(script, frame, at));
    let locals = frames.clone().flat_map(of_frame).map(|cell| cell.map(shown)).collect();
    let positions = frames.filter_map(|frame| probe.position(script, frame)).collect();
    ((world.output.len(), probe.depth(script), positions), locals)
}

/// Runs to the next waypoint. An error is the end, with any fault.
fn advance(world: &mut World, probe: &mut Probe, script: &mut Script) -> Result<(), Option<String>> {
    let mut machine = Machine::new();
    loop {
        let Err(status) = probe.advance(script, &mut machine, world, &mut Fuel(Fuel::SLICE.0)) else {
            return Ok(());
        };
        let outcome = script.outcome(status, &mut machine);
        let outcome = world.answer(script, outcome);
        wait(world, script, outcome)?;
    }
}

fn wait(world: &mut World, script: &Script, outcome: Outcome) -> Result<(), Option<String>> {
    match outcome {
        Outcome::Faulted(fault) => return Err(Some(fault.to_string())),
        Outcome::Idle | Outcome::Sleeping => world.now = script.wake_at().ok_or(None)?,
        _ => {}
    }
    Ok(())
}

/// `run` ends only with an error, which holds the fault.
fn to_the_end(
    program: &Arc<Program>,
    run: impl FnOnce(&mut World, &mut Script) -> Result<std::convert::Infallible, Option<String>>,
) -> Ending {
    let (mut world, mut script, alive) = (World::default(), script(program), live_objects());
    let Err(fault) = run(&mut world, &mut script);
    drop(script);
    assert_eq!(live_objects(), alive, "debugging leaks texts or lists");
    (world.output, fault)
}

/// What a script prints in its first instructions, at each of which all of it is looked at.
pub fn first_steps(program: &Arc<Program>) -> String {
    let run = |world: &mut World, script: &mut Script| {
        for _ in 0..3 {
            let mut probe = Probe::attach(script).unwrap();
            for _ in 0..40 {
                probe.aim(script, &[], true);
                let advanced = advance(world, &mut probe, script);
                look(world, &probe, script);
                probe.operands(script, 0).for_each(drop);
                advanced?;
            }
            probe.detach(script);
        }
        Err(None)
    };
    to_the_end(program, run).0
}

/// The endings of a run by statements, of one by instructions, and of one that is attached to again and again.
pub fn runs(native: &Arc<Program>) -> [Ending; 3] {
    let by_statement = to_the_end(native, |world, script| {
        let mut probe = Probe::attach(script).unwrap();
        loop {
            advance(world, &mut probe, script)?;
        }
    });

    let (mut seen, mut printed_unseen) = (HashMap::<Moment, HashSet<Locals>>::new(), usize::MAX);
    let by_instruction = to_the_end(native, |world, script| {
        let mut probe = Probe::attach(script).unwrap();
        for _ in 0..REMEMBERED_STEPS {
            probe.aim(script, &[], true);
            advance(world, &mut probe, script)?;
            let (moment, locals) = look(world, &probe, script);
            seen.entry(moment).or_default().insert(locals);
        }
        printed_unseen = world.output.len();
        probe.detach(script);
        Err(world.settle(script, Fuel::SLICE, |_| {}))
    });

    let check = |world: &World, probe: &Probe, script: &Script| {
        let (moment, locals) = look(world, probe, script);
        let agrees =
            |truth: &Locals| truth.iter().zip(&locals).all(|(a, b)| a.is_none() || b.is_none() || a == b);
        if let Some(truths) = seen.get(&moment).filter(|_| world.output.len() < printed_unseen) {
            assert!(truths.iter().any(agrees), "at {moment:?}, {locals:?} is none of {truths:?}");
        }
    };
    let in_turns = to_the_end(native, |world, script| {
        for round in 0..MOST_ATTACHMENTS {
            let mut is_at_poll = false;
            for _ in 0..=round % 5 {
                let printed = world.output.len();
                let outcome = world.turn(script, Fuel(round as i32 * 7 % 50));
                // A print that overdraws is preempted within its instruction.
                is_at_poll = outcome == Outcome::Preempted && world.output.len() == printed;
                wait(world, script, outcome)?;
            }
            let mut probe = Probe::attach(script).unwrap();
            if is_at_poll {
                check(world, &probe, script);
            }
            for _ in 0..round * 5 % 13 {
                probe.aim(script, &[], round % 2 == 0);
                advance(world, &mut probe, script)?;
                check(world, &probe, script);
            }
            match round % 3 {
                0 => *script = restore(native, &record_of(script, Some(world.now)), Some(world.now)).unwrap(),
                _ => probe.detach(script),
            }
        }
        Err(world.settle(script, Fuel::SLICE, |_| {}))
    });
    [by_statement, by_instruction, in_turns]
}
