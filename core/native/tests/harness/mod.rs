//! Runs an image in every way that the engine can, and checks that they all agree.

#![allow(dead_code, reason = "each test file uses a part")]

pub mod probing;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{
    Clocks, DEFAULT_MEMORY_LIMIT, FaultKind, Fuel, Host, Machine, Options, Outcome, Program, RestoreError,
    Sampler, Script, Tier,
};
use lunatik_lso::{BodyId, Dialect, Image, Value, assemble, verify};
use lunatik_value::live_objects;

/// A host whose clock jumps to whatever a script waits for.
#[derive(Default)]
pub struct World {
    pub now: Duration,
    pub output: String,
    pub machine: Option<Machine>,
    /// How often a script was preempted.
    pub preemptions: usize,
    pub sampler: Option<Sampler>,
}

impl Host for World {
    fn now(&mut self) -> Duration {
        self.now
    }

    fn print(&mut self, line: &str) {
        self.output += line;
        self.output.push('\n');
    }
}

impl World {
    /// Gives a script one turn, with chat answered.
    pub fn turn(&mut self, script: &mut Script, mut fuel: Fuel) -> Outcome {
        let mut machine = self.machine.take().unwrap_or_default();
        let outcome = match self.sampler.take() {
            None => script.run(&mut machine, self, &mut fuel),
            Some(mut sampler) => {
                let status =
                    script.resume_observed(&mut machine, self, &mut fuel, &mut 0, Some(&mut sampler));
                self.sampler = Some(sampler);
                script.outcome(status, &mut machine)
            }
        };
        self.machine = Some(machine);
        self.preemptions += usize::from(outcome == Outcome::Preempted);
        self.answer(script, outcome)
    }

    fn answer(&mut self, script: &mut Script, outcome: Outcome) -> Outcome {
        let Outcome::Builtin(builtin, arguments) = &outcome else { return outcome };
        match (builtin.name(), &arguments[..]) {
            ("llOwnerSay", [Value::String(text)]) => self.print(text),
            ("llSay", [_, Value::String(text)]) => self.print(&format!("Object: {text}")),
            _ => return Outcome::Faulted(script.fail(FaultKind::Unsupplied(*builtin))),
        }
        script.answer(None).unwrap();
        outcome
    }

    /// Runs until nothing more can happen, calling `between` after each turn. Gives the fault, if any.
    pub fn settle(
        &mut self,
        script: &mut Script,
        fuel: Fuel,
        mut between: impl FnMut(&mut Script),
    ) -> Option<String> {
        loop {
            match self.turn(script, fuel) {
                Outcome::Faulted(fault) => return Some(fault.to_string()),
                Outcome::Idle | Outcome::Sleeping => self.now = script.wake_at()?,
                _ => {}
            }
            between(script);
        }
    }
}

pub fn options(tier: Tier, optimise: bool) -> Options {
    Options { tier, optimise, compiler: lunatik_native::compiler(), ..Options::default() }
}

pub fn program(image: &[u8], tier: Tier) -> Arc<Program> {
    Program::new(verify(Image::parse(image).unwrap()).unwrap(), options(tier, true))
}

pub fn script(program: &Arc<Program>) -> Script {
    Script::new(Arc::clone(program), "test".into(), DEFAULT_MEMORY_LIMIT)
}

pub fn record_of(script: &mut Script, now: Option<Duration>) -> Vec<u8> {
    let mut record = Vec::new();
    script.save(now, &mut record);
    record
}

pub fn restore(program: &Arc<Program>, record: &[u8], now: Option<Duration>) -> Result<Script, RestoreError> {
    Script::restore(Arc::clone(program), "test".into(), DEFAULT_MEMORY_LIMIT, record, now, Duration::ZERO)
}

/// Runs a script to its end, and after every poll and wait moves it through bytes to the next of the programs.
pub fn run_moving(programs: &[&Arc<Program>]) -> (String, Option<String>) {
    let (mut world, mut script, alive) = (World::default(), script(programs[0]), live_objects());
    for program in programs.iter().cycle().skip(1) {
        let outcome = world.turn(&mut script, Fuel(0));
        let record = record_of(&mut script, Some(world.now));
        let moved = restore(program, &record, Some(world.now)).unwrap();
        // The other code may have as a constant what this has built, and drops an argument that is never read.
        assert!(moved.memory_used() <= script.memory_used(), "a move takes memory");
        script = moved;
        match (outcome, script.wake_at()) {
            (Outcome::Idle | Outcome::Sleeping, Some(time)) => world.now = time,
            (Outcome::Idle | Outcome::Faulted(_), _) => break,
            _ => {}
        }
    }
    let fault = script.fault().map(ToString::to_string);
    drop(script);
    assert_eq!(live_objects(), alive, "moves leak texts or lists");
    (world.output, fault)
}

/// Gives the output, the fault and the preemptions, having checked that all time is put down to some place.
fn run_sampled(program: &Arc<Program>, fuel: Fuel) -> ((String, Option<String>), usize) {
    thread_local!(static TICKS: Cell<u64> = const { Cell::new(0) });
    // Uneven, as what a reading always costs is taken off.
    let clock = || TICKS.replace(TICKS.get() + [10, 10, 10, 10, 9001][TICKS.get() as usize / 7 % 5]);
    let sampler = Some(Sampler::new(Arc::clone(program), Clocks { processor: clock, quick: clock }));
    let (mut world, alive) = (World { sampler, ..World::default() }, live_objects());
    let fault = world.settle(&mut script(program), fuel, |_| {});
    assert_eq!(live_objects(), alive, "sampling leaks texts or lists");
    let (sampler, mut sum) = (world.sampler.unwrap(), 0.0);
    sampler.attribute(|stack| sum += stack.nanoseconds);
    assert!((sum - sampler.total() as f64).abs() <= sum / 1000.0, "{sum} of {}", sampler.total());
    ((world.output, fault), world.preemptions)
}

/// What an image prints and the fault that it ends on, which are the same in both tiers, optimised or not,
/// sampled or not, with a preemption at every poll or not, and when it is moved at every stop: to other code,
/// or through bytes to the other tier of a program that was verified apart. No text or list is left alive.
pub fn run_everywhere(image: &[u8]) -> (String, Option<String>) {
    let first = program(image, Tier::Interpreter);
    let programs = [
        first.variant(options(Tier::Native, true)),
        first.variant(options(Tier::Interpreter, false)),
        first.variant(options(Tier::Native, false)),
        first,
    ];
    let run = |program: &Arc<Program>, fuel, between: &mut dyn FnMut(&mut Script)| {
        let (mut world, mut script, alive) = (World::default(), script(program), live_objects());
        let fault = world.settle(&mut script, fuel, between);
        drop(script);
        assert_eq!(live_objects(), alive, "texts or lists leak under {:?}", program.options());
        ((world.output, fault), world.preemptions)
    };
    // Where memory runs out depends on what was inlined and folded.
    let comparable = |(output, fault): (String, Option<String>)| {
        let memory = FaultKind::Memory.to_string();
        (output, fault.map(|fault| if fault.starts_with(&memory) { memory } else { fault }))
    };
    let (result, _) = run(&programs[3], Fuel::SLICE, &mut |_| {});
    let expected = comparable(result.clone());
    for fuel in [Fuel::SLICE, Fuel(300), Fuel(0)] {
        let runs = programs.each_ref().map(|program| run(program, fuel, &mut |_| {}));
        assert_eq!(runs[0], runs[3], "the tiers differ with {fuel:?}");
        if fuel != Fuel(0) {
            for program in [&programs[0], &programs[3]] {
                assert_eq!(run_sampled(program, fuel), runs[0], "sampling changes a run with {fuel:?}");
            }
        }
        assert_eq!(runs[1], runs[2], "the unoptimised tiers differ with {fuel:?}");
        assert_eq!(comparable(runs[0].0.clone()), expected, "{fuel:?} changes the result");
        assert_eq!(comparable(runs[1].0.clone()), expected, "optimising changes the result");
    }
    let mut moves = 0;
    let (moved, _) = run(&programs[0], Fuel(0), &mut |script| {
        moves += 1;
        // Each move costs time in proportion to the depth of the stack.
        if moves < 2000 {
            script.rebind(Arc::clone(&programs[[3, 0, 1][moves % 3]]));
        }
    });
    assert_eq!(comparable(moved), expected, "moving the frames changes the result");
    let apart = program(image, Tier::Interpreter);
    let moved =
        run_moving(&[&programs[0], &apart, &programs[2], &apart.variant(options(Tier::Interpreter, false))]);
    assert_eq!(comparable(moved), expected, "moving through bytes changes the result");
    for probed in probing::runs(&programs[0]) {
        assert_eq!(comparable(probed), expected, "debugging changes the result");
    }
    result
}

#[track_caller]
pub fn compiled(source: &str, dialect: Dialect) -> Vec<u8> {
    let options = lunatik_compiler::Options { dialect, declarations: &Default::default(), defines: &[] };
    let compilation =
        lunatik_compiler::compile("test.lsl", source.as_bytes(), &options, &mut lunatik_compiler::NoIncludes);
    compilation.image.unwrap_or_else(|| panic!("{:?}", compilation.diagnostics))
}

/// Checks what an assembly listing prints, followed by its fault.
#[track_caller]
pub fn check(listing: &str, expected: &str) {
    check_image(&assemble(listing).unwrap(), expected);
}

/// The same for source in the mono dialect.
#[track_caller]
pub fn check_source(source: &str, expected: &str) {
    check_image(&compiled(source, Dialect::Mono), expected);
}

#[track_caller]
fn check_image(image: &[u8], expected: &str) {
    let (output, fault) = run_everywhere(image);
    assert_eq!(
        (output + &fault.map_or(String::new(), |fault| format!("fault: {fault}"))).trim_end(),
        expected
    );
}

/// Runs in every way and in both dialects, which compares each fused or inline form with the plain routine.
pub fn agree(source: &str) {
    for dialect in [Dialect::Mono, Dialect::Lso] {
        let (output, fault) = run_everywhere(&compiled(source, dialect));
        assert!(fault.is_none() && output.lines().count() > 10, "{fault:?}");
    }
}

pub fn ir_of_first_function(source: &str) -> String {
    program(&compiled(source, Dialect::Mono), Tier::Interpreter).ir_listing(&[BodyId(0)])
}

/// The files of one of the repository's folders that have that extension.
pub fn cases(folder: &str, extension: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let all = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> =
        all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    assert!(!cases.is_empty());
    cases.sort();
    cases
}
