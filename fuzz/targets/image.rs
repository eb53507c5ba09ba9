//! Bytes to the verifier, and what it lets through to both tiers, which must agree and leak nothing.

#![no_main]

#[path = "../../core/native/tests/harness/mod.rs"]
mod harness;

use std::sync::Arc;

use harness::{World, options, record_of, restore, script};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use lunatik_engine::{FaultKind, Fuel, Outcome, Program, Script, Tier};
use lunatik_lso::{BodyId, Image, Type, Value, Verified, disassemble, verify};
use lunatik_value::live_objects;

const MOST_TURNS: usize = 48;
const FUEL: Fuel = Fuel(400);
const MOST_ATTEMPTS: usize = 12;

fn verified(bytes: &[u8]) -> Option<Verified> {
    verify(Image::parse(bytes).ok()?).ok()
}

/// What a script did.
#[derive(Debug, Default, PartialEq)]
struct Run {
    /// All that a host sees of it, up to any lack of memory.
    seen: String,
    /// How each turn ended, and the memory then in use.
    turns: Vec<(String, u32)>,
}

fn sample(ty: Type) -> Value {
    match ty {
        Type::Integer => 3.into(),
        Type::String => "a text on the heap, \u{e9}".into(),
        Type::List => Value::List([sample(Type::String), Value::Float(1.5)].into()),
        _ => Value::default_of(ty),
    }
}

/// Calls a function, or posts a handler's event. A refusal is part of what is seen.
fn provoke(script: &mut Script, image: &Image, body: BodyId) -> String {
    let arguments: Vec<_> = image.body_types(body).0.iter().copied().map(sample).collect();
    match image.handler(body) {
        Some(handler) => format!("{:?}", script.post(handler.event, &arguments)),
        None => format!("{:?}", script.begin_call(body.0, &arguments)),
    }
}

/// Enters each body in turn. With `is_moved`, the script goes through bytes after every eighth turn.
fn run(program: &Arc<Program>, is_moved: bool) -> Run {
    let (image, alive) = (program.image(), live_objects());
    let (mut world, mut script, mut turns) = (World::default(), script(program), Vec::new());
    let (mut bodies, mut machine, mut is_called) = (image.body_ids(), Default::default(), false);
    while turns.len() < MOST_TURNS {
        let outcome = script.run(&mut machine, &mut world, &mut { FUEL });
        let shown = format!("{outcome:?}");
        turns.push((shown.clone(), script.memory_used()));
        match &outcome {
            Outcome::Faulted(fault) if fault.kind == FaultKind::Memory => break,
            Outcome::Faulted(fault) => world.output += &format!("{:?}", fault.kind),
            Outcome::Preempted => {}
            _ => world.output += &shown,
        }
        match outcome {
            Outcome::Builtin(builtin, _) => {
                _ = script.answer(builtin.signature().result.map(sample).as_ref())
            }
            Outcome::Import(index, _) => {
                _ = script.answer(image.imports()[usize::from(index)].result.map(sample).as_ref())
            }
            Outcome::Sleeping => match script.wake_at() {
                Some(time) => world.now = time,
                None => break,
            },
            Outcome::Faulted(_) | Outcome::Idle => {
                let globals: Vec<_> = (0..image.globals().len()).map(|index| script.global(index)).collect();
                world.output += &format!("{globals:?}");
                let Some(body) = bodies.next().filter(|_| script.fault().is_none()) else { break };
                world.output += &provoke(&mut script, image, body);
                is_called = image.handler(body).is_none();
            }
            _ => {}
        }
        // A call is its caller's, and is not saved.
        if is_moved && !is_called && turns.len() % 8 == 0 {
            let record = record_of(&mut script, Some(world.now));
            script = restore(program, &record, Some(world.now)).expect("what was saved can be restored");
        }
    }
    drop(script);
    assert_eq!(live_objects(), alive, "texts or lists leak under {:?}", program.options());
    Run { seen: world.output, turns }
}

fuzz_target!(|bytes: &[u8]| {
    let verified = verified(bytes);
    lunatik_fuzz::tally("verified", verified.is_some());
    let Some(verified) = verified else { return };
    // What memory is in use depends on what was inlined and folded.
    let may_watch_memory = disassemble(&verified).contains("Memory");
    let interpreted = Program::new(verified, options(Tier::Interpreter, true));
    let expected = run(&interpreted, false);
    assert_eq!(run(&interpreted.variant(options(Tier::Native, true)), false), expected, "the tiers differ");

    let plain = run(&interpreted.variant(options(Tier::Interpreter, false)), false);
    for (Run { seen, .. }, change) in [(plain, "optimising"), (run(&interpreted, true), "moving")] {
        let agrees = seen.starts_with(&expected.seen) || expected.seen.starts_with(&seen);
        assert!(agrees || may_watch_memory, "{change} changes the result:\n{seen}\n{}", expected.seen);
    }
});

// An image is full of offsets, so most mutations keep its size, and are tried again until it verifies.
fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let Some(image) = Image::parse(&bytes[..size]).ok().filter(|_| random.u8(..4) > 0) else {
        return fuzzer_mutate(bytes, size, most);
    };
    for _ in 0..MOST_ATTEMPTS {
        bytes[..size].copy_from_slice(image.bytes());
        let Some(body) = random.choice(image.body_ids()) else { break };
        let code = image.code(body);
        let Some(start) = code.first().and_then(|first| image.bytes().element_offset(first)) else {
            continue;
        };
        let mutated = &mut bytes[start..start + code.len()];
        fuzzer_mutate(mutated, code.len(), code.len());
        if mutated != code && verified(&bytes[..size]).is_some_and(|it| it.body(body).is_ok()) {
            break;
        }
    }
    size
});
