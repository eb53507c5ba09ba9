//! Whatever compiles, in either dialect, verifies and does the same in every way of running it.
//!
//! `LUNATIK_SEEDS=1000..5000` tries those programs in place of the first few.

mod generator;
mod harness;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lunatik_compiler::{Declarations, NoIncludes, Options, compile};
use lunatik_engine::{Coverage, Fault, FaultKind, Fuel, Machine, Outcome, Program, Script, Tier};
use lunatik_lso::{Dialect, Image, verify};

const DIALECTS: [Dialect; 2] = [Dialect::Mono, Dialect::Lso];

fn seeds(by_default: Range<u64>) -> Range<u64> {
    let Ok(given) = std::env::var("LUNATIK_SEEDS") else { return by_default };
    let bounds = given.split_once("..").and_then(|(start, end)| start.parse().ok().zip(end.parse().ok()));
    let (start, end) = bounds.expect("LUNATIK_SEEDS is a range, such as 0..1000");
    start..end
}

/// A verified image, or the errors as they would be shown.
fn compiled(source: &str, dialect: Dialect) -> Result<Vec<u8>, String> {
    let options = Options { dialect, declarations: &Declarations::default(), defines: &[] };
    let compilation = compile("random.lsl", source.as_bytes(), &options, &mut NoIncludes);
    let errors = compilation.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let errors: String = errors.map(|error| error.render(&compilation.files, false) + "\n").collect();
    assert_eq!(compilation.image.is_some(), errors.is_empty(), "{errors}");
    let image = compilation.image.ok_or(errors)?;
    verify(Image::parse(&image).unwrap()).unwrap();
    Ok(image)
}

/// Runs a check. If it fails, the source is kept in a file.
fn keeping_failure<T>(seed: u64, dialect: Dialect, source: &str, check: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| {
        let test = std::thread::current().name().unwrap_or("random").to_owned();
        let path = format!("{}/{test}-{seed}.lsl", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, source).unwrap();
        panic!("seed {seed} fails in the {dialect:?} dialect; the program is in {path}")
    })
}

#[test]
fn random_programs_agree_everywhere() {
    let (mut runs, mut faults, mut lines) = (0, 0, 0);
    for seed in seeds(0..12) {
        let source = generator::program(seed);
        for dialect in DIALECTS {
            keeping_failure(seed, dialect, &source, || match compiled(&source, dialect) {
                Ok(image) => {
                    let (output, fault) = harness::run_everywhere(&image);
                    assert!(fault.as_ref().is_none_or(|fault| fault.starts_with("Math Error")), "{fault:?}");
                    runs += 1;
                    faults += usize::from(fault.is_some());
                    lines += output.lines().count();
                }
                Err(errors) => assert!(dialect == Dialect::Lso && errors.contains("16384"), "{errors}"),
            });
        }
    }
    println!("{runs} runs, of which {faults} faulted, printed {lines} lines");
    assert!(runs < 20 || (faults < runs / 2 && lines > 10 * runs), "the programs show too little");
}

/// What a program prints and its fault, under a memory limit. At one stop in four, and at its end, it is moved
/// through its record to any of `moves_to`.
fn run_within(
    limit: u32,
    first: &Arc<Program>,
    moves_to: &[&Arc<Program>],
    seed: u64,
) -> (String, Option<Fault>) {
    let (mut world, mut random) = (harness::World::default(), fastrand::Rng::with_seed(seed));
    let mut script = Script::new(first.clone(), "test".into(), limit);
    loop {
        let fuel = if moves_to.is_empty() { Fuel::SLICE } else { Fuel(random.i32(0..200)) };
        let outcome = world.turn(&mut script, fuel);
        let is_resting = matches!(outcome, Outcome::Idle | Outcome::Sleeping | Outcome::Faulted(_));
        if let Some(&program) = random.choice(moves_to).filter(|_| is_resting || random.u8(..4) == 0) {
            let (record, now) = (harness::record_of(&mut script, Some(world.now)), Some(world.now));
            script = Script::restore(program.clone(), "test".into(), limit, &record, now, Default::default())
                .unwrap();
        }
        match script.wake_at() {
            Some(time) if is_resting => world.now = time,
            None if is_resting => return (world.output, script.fault().cloned()),
            _ => {}
        }
    }
}

#[test]
fn at_the_edge_of_its_memory_a_program_ends_alike_however_often_it_is_saved_and_restored() {
    for seed in seeds(0..24) {
        let (source, dialect) = (generator::program(seed), DIALECTS[seed as usize % 2]);
        let Ok(image) = compiled(&source, dialect) else { continue };
        keeping_failure(seed, dialect, &source, || {
            let [plain, interpreted, native] = [Tier::Interpreter, Tier::Interpreter, Tier::Native]
                .map(|tier| harness::program(&image, tier));
            let undisturbed = |limit| run_within(limit, &plain, &[], 0);
            let (unlimited, limits) = (undisturbed(65_536), Vec::from_iter(0..65_536));
            let least = limits.partition_point(|&limit| undisturbed(limit) != unlimited) as u32;
            for limit in [least, least - 1, least - 9, least * 3 / 4, 1] {
                let expected = undisturbed(limit);
                assert_eq!(expected == unlimited, limit == least);
                assert_eq!(run_within(limit, &native, &[], 0), expected, "native, in {limit} bytes");
                for (first, round) in [&interpreted, &native].into_iter().cycle().zip(0..4) {
                    let moved = run_within(limit, first, &[&interpreted, &native], 4 * seed + round);
                    assert_eq!(moved, expected, "moved, in {limit} bytes of {least}");
                }
            }
        });
    }
}

#[test]
fn the_tiers_agree_when_a_program_leaves_itself_almost_no_memory() {
    let mut collisions = 0;
    for seed in seeds(0..24) {
        let (program, mut random) = (generator::program(seed), fastrand::Rng::with_seed(seed));
        for _ in 0..4 {
            // The answers of these builtins come from outside the code, as a host's do.
            let squeeze = format!(
                "llSetMemoryLimit(llGetUsedMemory() + {}); print(llStringLength({})); print(",
                random.choice([0, 4, 30, 60, 200]).unwrap(),
                random.choice(["llGetTimestamp()", "llGetScriptName()"]).unwrap(),
            );
            let mut source = program.clone();
            let places: Vec<_> = source.match_indices(";\nprint(").map(|found| found.0 + 2).collect();
            let place = random.choice(places).unwrap();
            source.replace_range(place..place + "print(".len(), &squeeze);
            keeping_failure(seed, Dialect::Mono, &source, || {
                let image = compiled(&source, Dialect::Mono).unwrap();
                let [interpreted, native] = [Tier::Interpreter, Tier::Native]
                    .map(|tier| run_within(65_536, &harness::program(&image, tier), &[], 0));
                assert_eq!(interpreted, native);
                collisions += usize::from(native.1.is_some_and(|fault| fault.kind == FaultKind::Memory));
            });
        }
    }
    assert!(collisions > 0);
}

/// How each short turn of a program ends, and what it prints: plainly, and with its lines counted.
fn turns_without_and_with_counts(source: &str) -> [(Vec<(Outcome, Fuel)>, String); 2] {
    let plain = harness::program(&compiled(source, Dialect::Mono).unwrap(), Tier::Interpreter);
    let coverage = Arc::new(Coverage::new(plain.image()));
    let counting = plain
        .variant(lunatik_engine::Options { coverage: Some(coverage.clone()), ..plain.options().clone() });
    let runs = [plain, counting].map(|program| {
        let (mut script, mut world, mut turns) =
            (harness::script(&program), harness::World::default(), Vec::new());
        while script.has_work() {
            let mut fuel = Fuel(300);
            turns.push((script.run(&mut Machine::new(), &mut world, &mut fuel), fuel));
            let _ = script.answer(None);
        }
        (turns, world.output)
    });
    assert!(coverage.lines().values().any(|&count| count > 0));
    runs
}

#[test]
fn counting_lines_changes_no_result_and_no_price() {
    for seed in seeds(0..12) {
        let [plain, counting] = turns_without_and_with_counts(&generator::program(seed));
        assert_eq!(plain.1, counting.1, "seed {seed}");
    }
    let [plain, counting] = turns_without_and_with_counts(
        "integer fib(integer n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
         default { state_entry() {
             integer i; integer sum; list seen;
             for (; i < 200; ++i) {
                 if (i & 1) sum += 3; else sum -= 1;
                 if (i == 1) sum += fib(9); else if (i == 2) seen += sum; else if (i == 3) print(sum);
                 else if (i == 4) seen += i; else if (i == 5) print(seen);
             }
             print(sum);
         } }",
    );
    assert!(plain.0.len() > 10);
    assert_eq!(plain, counting);
}

#[test]
fn damaged_programs_are_refused_or_verify() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in seeds(0..40) {
        let (program, mut random) = (generator::program(seed), fastrand::Rng::with_seed(seed));
        for dialect in DIALECTS.repeat(10) {
            let source = generator::mutate::mutate(&program, &mut random);
            match keeping_failure(seed, dialect, &source, || compiled(&source, dialect)) {
                Ok(_) => accepted += 1,
                Err(_) => refused += 1,
            }
        }
    }
    println!("{accepted} were accepted and {refused} refused");
    assert!(accepted > 0 && refused > 0);
}
