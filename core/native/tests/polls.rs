//! How soon a script that has run out of fuel stops, and what native code needs of its caller.

mod harness;

use harness::{World, compiled, program, script};
use lunatik_engine::{Fuel, Machine, Outcome, Tier};
use lunatik_lso::Dialect;

const TIERS: [Tier; 2] = [Tier::Interpreter, Tier::Native];

/// The most that any turn overdraws, and what all of them do.
fn debts(functions: &str, handler: &str, tier: Tier) -> (i64, i64) {
    let source = format!(
        r#"list l; string s; string t; integer n; {functions} default {{ state_entry() {{
            for (; n < 1000; ++n) {{ l += [n, 0.5]; s += "1234567"; }}
            t = llToUpper(s + "x"); s += "y"; print(0); {handler}
        }} }}"#
    );
    let mut script = script(&program(&compiled(&source, Dialect::Mono), tier));
    let (mut world, mut debts) = (World::default(), Vec::new());
    while script.has_work() {
        let mut fuel = Fuel(0);
        let outcome = script.run(&mut Machine::new(), &mut world, &mut fuel);
        assert!(!matches!(outcome, Outcome::Faulted(_)), "{outcome:?}");
        debts.extend((!world.output.is_empty()).then_some(-i64::from(fuel.0)));
    }
    (debts.iter().copied().max().unwrap(), debts.iter().sum())
}

#[test]
fn straight_code_stops_after_the_work_that_overdraws_it() {
    let nest = |open: &str, inner: &str, close: &str| open.repeat(120) + inner + &close.repeat(120);
    // Each does some work 120 times, of which so many may come between two polls.
    let cases = [
        ("", format!("l = {};", nest("llListSort(", "l", ", 1, FALSE)")), 1),
        ("", "l = llListSort(l, 1, FALSE);".repeat(120), 1),
        ("", format!("n = llStringLength({});", nest("llToLower(", "s", ")")), 1),
        ("", "t = (string)l;".repeat(120), 1),
        ("", r#"t = s + "x";"#.repeat(120), 1),
        ("", r#"t = llComputeHash(s, "sha512");"#.repeat(120), 1),
        ("", "print(l);".repeat(120), 1),
        ("", format!("l = {};", nest("llListInsertList(", "l", ", [n], 0)")), 8),
        ("", "n = (integer)s; s = s;".repeat(120), 4),
        ("list f(list a) { return llListSort(a, 1, FALSE); }", format!("l = {};", nest("f(", "l", ")")), 1),
        (
            "list f(integer d) { if (!d) return l; return llListSort(f(d - 1), 1, FALSE); }",
            "l = f(120);".into(),
            1,
        ),
    ];
    for ((functions, handler, sharing), tier) in cases.iter().flat_map(|case| TIERS.map(|tier| (case, tier)))
    {
        let (worst, all) = debts(functions, handler, tier);
        assert!(all > 100_000 && worst < sharing * all / 80, "{worst} of {all}: {handler}");
    }
}

#[test]
fn a_loop_goes_on_with_all_the_fuel_there_is() {
    let source = "default { state_entry() { integer i; while (i < 100000) ++i; print(i); } }";
    let spent = TIERS.map(|tier| {
        let (mut world, mut script) =
            (World::default(), script(&program(&compiled(source, Dialect::Mono), tier)));
        assert_eq!(world.turn(&mut script, Fuel(100)), Outcome::Preempted);
        let mut fuel = Fuel(i32::MAX);
        assert_eq!(script.run(&mut Machine::new(), &mut world, &mut fuel), Outcome::Done);
        assert_eq!(world.output, "100000\n");
        i32::MAX - fuel.0
    });
    assert!(spent[0] == spent[1] && spent[0] > 100_000, "{spent:?}");
}

#[test]
fn native_code_recurses_on_a_small_stack() {
    let held = |count| "(".repeat(count) + "down(n - 1)" + &" + (g += 0.5))".repeat(count);
    for (operands, depth, is_native) in [(0, 100_000, true), (230, 1000, true), (280, 1000, false)] {
        let source = format!(
            "float g; float down(integer n) {{ if (!n) return 0; return {}; }}
            default {{ state_entry() {{ down({depth}); print(g); }} }}",
            held(operands)
        );
        let program = program(&compiled(&source, Dialect::Mono), Tier::Auto);
        program.compile_all().unwrap();
        assert_eq!(program.native_bodies(), 1 + usize::from(is_native));
        let run = move || {
            let (mut world, mut script) =
                (World::default(), lunatik_engine::Script::new(program, "".into(), 4 << 20));
            assert_eq!(world.settle(&mut script, Fuel(i32::MAX), |_| {}), None);
            world.output
        };
        let thread = std::thread::Builder::new().stack_size(32 * 1024).spawn(run).unwrap();
        assert_eq!(thread.join().unwrap(), format!("{}.000000\n", operands * depth / 2));
    }
}
