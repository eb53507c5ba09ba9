//! What frames count, which is the same however their code was made.

mod harness;

use std::sync::Arc;

use harness::{World, check_source, compiled, options, program, record_of, script};
use lunatik_engine::{Fuel, Machine, Outcome, Probe, Program, Script, Status, Tier};
use lunatik_lso::Dialect;

fn variants(source: &str) -> [Arc<Program>; 4] {
    let first = program(&compiled(source, Dialect::Mono), Tier::Interpreter);
    [(Tier::Interpreter, true), (Tier::Native, true), (Tier::Interpreter, false), (Tier::Native, false)]
        .map(|(tier, optimise)| first.variant(options(tier, optimise)))
}

#[test]
fn a_frame_counts_the_operands_that_it_holds_across_a_call() {
    check_source(
        "integer one = 1; integer base;
        integer used() { return llGetUsedMemory() - base; }
        integer first(integer a, vector b, integer c) { return c; }
        default { state_entry() {
            base = llGetUsedMemory();
            print(used());
            print(used() * one);
            print(first(1, ZERO_VECTOR, used()));
            print(llList2Integer([one, one, used()], 2));
        } }",
        "8\n12\n24\n18",
    );
}

/// The whole fault, with the offset of each call.
fn end(program: &Arc<Program>, limit: u32, moves: bool) -> (String, Option<lunatik_engine::Fault>) {
    let (mut world, mut script) = (World::default(), Script::new(program.clone(), "".into(), limit));
    world.settle(&mut script, Fuel(if moves { 300 } else { 100_000 }), |script| {
        if moves {
            let record = record_of(script, None);
            *script = Script::restore(program.clone(), "".into(), limit, &record, None, Default::default())
                .unwrap();
        }
    });
    (world.output, script.fault().cloned())
}

fn debugged_end(program: &Arc<Program>, limit: u32) -> (String, Option<lunatik_engine::Fault>) {
    let (mut world, mut script) = (World::default(), Script::new(program.clone(), "".into(), limit));
    let mut probe = Probe::attach(&mut script).unwrap();
    while !matches!(
        probe.advance(&mut script, &mut Machine::new(), &mut world, &mut { Fuel::SLICE }),
        Err(Status::Faulted | Status::Idle)
    ) {}
    (world.output, script.fault().cloned())
}

#[test]
fn a_script_collides_in_the_same_call_however_it_is_run() {
    let sources = [
        "integer fib(integer n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
         default { state_entry() { print(fib(9)); } }",
        "integer leaf(integer n) { vector v = <n, 0, 0>; return (integer)v.x; }
         integer down(integer n) { if (n % 7 == 3) print(n); if (n) return down(n - 1) + leaf(n) + n; return 0; }
         default { state_entry() { integer i; for (; i < 12; i += 3) print(down(i)); } }",
        "string s; integer leaf(rotation r) { return 1; } integer grow() { s += \"abc\"; return leaf(ZERO_ROTATION); }
         default { state_entry() { integer i; while (i < 40) print(i += grow()); } }",
    ];
    for (index, source) in sources.into_iter().enumerate() {
        let programs = variants(source);
        // Unoptimised code copies the global text to change it, and a debugger sees that it has grown only later.
        let (alike, is_debugged) = if index == 2 { (&programs[..2], false) } else { (&programs[..], true) };
        let mut faults = 0;
        for limit in 1..260 {
            let expected = end(&programs[0], limit, false);
            faults += u32::from(expected.1.is_some());
            for (program, moves) in alike.iter().flat_map(|program| [(program, false), (program, true)]) {
                assert_eq!(end(program, limit, moves), expected, "{limit} bytes, {:?}", program.options());
            }
            if is_debugged {
                assert_eq!(debugged_end(&programs[0], limit), expected, "{limit} bytes, debugged");
            }
        }
        assert!((100..259).contains(&faults), "{faults}");
    }
}

#[test]
fn packed_frames_keep_their_values_and_take_any_result() {
    check_source(
        r#"rotation down(integer n, string s, list l) {
            if (!n) { llSleep(1); return <1, 2, 3, 4>; }
            return down(n - 1, s, l) + <llStringLength(s), llList2Integer(l, 0), n, 0>;
        }
        default { state_entry() { integer i; for (; i < 2; ++i) print(down(400, llGetDate(), [i, i])); } }"#,
        "< 4001.000000, 2.000000, 80203.000000, 4.000000 >\n< 4001.000000, 402.000000, 80203.000000, 4.000000 >",
    );
}

#[test]
fn an_answer_must_fit_beside_the_frames() {
    let source = "f(rotation r) { string name = llKey2Name(\"\"); llSleep(1); } default { state_entry() { f(ZERO_ROTATION); } }";
    let program = program(&compiled(source, Dialect::Mono), Tier::Native);
    let sleeps = |bytes: usize| {
        let (mut world, mut script) = (World::default(), script(&program));
        script.run(&mut Machine::new(), &mut world, &mut { Fuel::SLICE });
        script.answer(Some(&"x".repeat(bytes).as_str().into())).unwrap();
        world.turn(&mut script, Fuel::SLICE) == Outcome::Sleeping
    };
    // The frames count 8 and 28, and a text 7 beside its bytes.
    assert_eq!([65_536 - 43, 65_536 - 42].map(sleeps), [true, false]);
}

#[test]
fn a_probe_stops_before_the_first_instruction_of_a_handler() {
    let image = compiled("default { state_entry() { print(1); } }", Dialect::Mono);
    let (mut script, mut world) = (script(&program(&image, Tier::Native)), World::default());
    let mut probe = Probe::attach(&mut script).unwrap();
    let first = probe.advance(&mut script, &mut Machine::new(), &mut world, &mut { Fuel::SLICE }).unwrap();
    assert_eq!((first.position.offset, first.is_entry), (0, true));
}

#[test]
fn a_debugger_shows_an_integer_that_is_read_only_as_a_float_and_has_the_bits_of_a_nan() {
    // The lso dialect returns an integer from a float function unconverted.
    for start in ["integer i = -8; if (g > 0) i = -9;", "integer i = g;"] {
        let source = format!(
            "integer g = -8; float f() {{ {start} llSleep(1); print(1); return i; }}
             default {{ state_entry() {{ print(f()); }} }}"
        );
        for tier in [Tier::Interpreter, Tier::Native] {
            let mut script = harness::script(&program(&compiled(&source, Dialect::Lso), tier));
            let mut world = World::default();
            assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Sleeping);
            let probe = Probe::attach(&mut script).unwrap();
            assert_eq!(probe.local(&script, 0, 0), Some(lunatik_engine::Cell::Word(-8i32 as u32)), "{start}");
        }
    }
}
