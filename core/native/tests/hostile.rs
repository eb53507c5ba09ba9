//! Whatever the verifier lets through is safe to run.

mod harness;

use harness::{World, compiled, options, program, script};
use lunatik_engine::{Fuel, Outcome, Program, Tier};
use lunatik_lso::{Dialect, Image, Register, verify};
use lunatik_value::live_objects;

/// `MUTATIONS` in the environment makes a longer run.
fn mutations() -> usize {
    std::env::var("MUTATIONS").map_or(12_000, |count| count.parse().unwrap())
}

#[test]
fn mutated_images_that_verify_run_alike_in_both_tiers_and_leak_nothing() {
    let cases = ["conformance/language", "conformance/assembled", "bench"]
        .map(|folder| harness::cases(folder, "lso"));
    let images: Vec<_> = cases.iter().flatten().map(|case| std::fs::read(case).unwrap()).collect();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(4), 0);
    for round in 0..mutations() {
        let mut bytes = images[random.usize(..images.len())].clone();
        let code = 100..Image::parse(&bytes).unwrap().register(Register::HP) as usize;
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(code.clone()), random.usize(code.clone()));
            match random.u8(..4) {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] = bytes[at].wrapping_add([1, 4, 252, 255][random.usize(..4)]),
                2 => bytes[at] = bytes[other],
                _ => bytes[at] = 0,
            }
        }
        let Some(verified) = Image::parse(&bytes).ok().and_then(|image| verify(image).ok()) else { continue };
        accepted += 1;
        let interpreted = Program::new(verified, options(Tier::Interpreter, true));
        let plain = interpreted.variant(options(Tier::Interpreter, false));
        // Compiling takes most of the time, so only some go native.
        let native = interpreted
            .variant(options(if accepted % 8 == 0 { Tier::Native } else { Tier::Interpreter }, true));
        let run = |program, moves_to: Option<&std::sync::Arc<Program>>| {
            let (mut world, mut script, alive) = (World::default(), script(program), live_objects());
            let mut outcomes = Vec::new();
            while outcomes.len() < 40 && outcomes.last() != Some(&format!("{:?}", Outcome::Idle)) {
                outcomes.push(format!("{:?}", world.turn(&mut script, Fuel(500))));
                moves_to.inspect(|&other| script.rebind([program, other][outcomes.len() % 2].clone()));
            }
            drop(script);
            assert_eq!(live_objects(), alive, "round {round} leaks");
            (world.output, outcomes)
        };
        let expected = run(&interpreted, None);
        assert_eq!(run(&native, None), expected, "round {round}");
        for other in [run(&plain, Some(&interpreted)).0, harness::probing::first_steps(&interpreted)] {
            assert!(
                other.starts_with(&expected.0) || expected.0.starts_with(&other),
                "round {round}: {other:?} is not {:?}",
                expected.0
            );
        }
    }
    assert!(accepted > mutations() / 10, "only {accepted} were accepted");
}

#[test]
fn reusing_results_never_outgrows_a_frame() {
    // Each of the first run's 65,600 floats could serve again in the second.
    let run = "g = r = -r;".repeat(16_400);
    let source = format!(
        "rotation g = <1, 2, 3, 4>;
        default {{ state_entry() {{ rotation a = g; rotation r = a; {run} r = a; {run} print(g.s); }} }}"
    );
    let (program, mut world) =
        (program(&compiled(&source, Dialect::Mono), Tier::Interpreter), World::default());
    world.settle(&mut script(&program), Fuel::SLICE, |_| {});
    assert_eq!(world.output, "4.000000\n");
}

#[test]
fn a_longer_list_never_costs_less_to_hand_to_the_host() {
    let spent_on = |items: usize| {
        let list = vec!["\"a text of some length\""; items].join(",");
        let source = format!("default {{ state_entry() {{ llSetPrimitiveParams([{list}]); }} }}");
        let mut script = script(&program(&compiled(&source, Dialect::Mono), Tier::Interpreter));
        let mut fuel = Fuel::SLICE;
        script.resume(&mut Default::default(), &mut World::default(), &mut fuel);
        Fuel::SLICE.0 - fuel.0
    };
    assert!([100, 1000, 2000].map(spent_on).is_sorted_by(|less, more| less < more));
}
