//! A global that nothing assigns is a constant to the code, until a host gives it another value.

mod harness;

use std::sync::Arc;

use harness::{World, compiled, ir_of_first_function, program, record_of, restore, script};
use lunatik_engine::{Fuel, Outcome, Probe, Script, Tier};
use lunatik_lso::{Dialect, Value};

const SOURCE: &str = r#"integer STEP = 2; list NAMES = ["the first name"]; vector at = <1, 2, 3>;
    string show(integer i) { at.x += 1; return llList2String(NAMES, 0) + " " + (string)(i * STEP + (integer)at.z); }
    default { state_entry() { integer i; for (; i < 3; ++i) { print(show(i)); llSleep(1); } } }"#;

/// A script of that tier that has printed its first line.
fn asleep(tier: Tier) -> (World, Script) {
    let (mut world, mut script) =
        (World::default(), script(&program(&compiled(SOURCE, Dialect::Mono), tier)));
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Sleeping);
    (world, script)
}

fn set_all(script: &mut Script) {
    let values = [
        Value::Integer(10),
        Value::List([Value::String("another name".into())].into()),
        Value::Vector([0.0; 3]),
    ];
    values.iter().enumerate().for_each(|(index, value)| script.set_global(index, value).unwrap());
}

fn finish(mut world: World, script: &mut Script) -> String {
    assert_eq!(world.settle(script, Fuel::SLICE, |_| {}), None);
    world.output
}

const AS_SET: &str = "the first name 3\nanother name 10\nanother name 20\n";

#[test]
fn only_the_members_that_are_assigned_are_loaded() {
    let ir = ir_of_first_function(SOURCE);
    assert!(ir.matches("Global(").count() == 2 && ir.matches("Global(at.x)").count() == 2, "{ir}");
}

#[test]
fn a_value_that_a_host_sets_in_mid_handler_is_seen_at_once_and_by_that_script_alone() {
    for tier in [Tier::Interpreter, Tier::Native] {
        let (world, mut set) = asleep(tier);
        let mut other = script(set.program());
        set_all(&mut set);
        assert!(Arc::ptr_eq(set.program().plain(), other.program()));
        assert_eq!(finish(world, &mut set), AS_SET);
        assert_eq!(
            finish(World::default(), &mut other),
            "the first name 3\nthe first name 5\nthe first name 7\n"
        );
        set_all(&mut other);
        assert!(Arc::ptr_eq(set.program(), other.program()), "such scripts share their code");
    }
}

#[test]
fn it_outlasts_a_record_other_code_and_a_debugger() {
    let changes: [fn(&mut Script, &World); 3] = [
        |script, world| {
            let record = record_of(script, Some(world.now));
            *script =
                restore(&program(&compiled(SOURCE, Dialect::Mono), Tier::Native), &record, Some(world.now))
                    .unwrap();
        },
        |script, _| script.rebind(script.program().variant(harness::options(Tier::Interpreter, true))),
        |script, _| Probe::attach(script).unwrap().detach(script),
    ];
    for change in changes {
        let (world, mut script) = asleep(Tier::Native);
        set_all(&mut script);
        change(&mut script, &world);
        assert_eq!(finish(world, &mut script), AS_SET);
    }
}

#[test]
fn a_value_that_a_debugger_sets_outlasts_it() {
    let (world, mut script) = asleep(Tier::Native);
    let probe = Probe::attach(&mut script).unwrap();
    set_all(&mut script);
    probe.detach(&mut script);
    assert_eq!(finish(world, &mut script), AS_SET);
}

#[test]
fn a_new_version_sees_the_value_that_it_inherits_until_it_is_reset() {
    let newer = program(&compiled(&SOURCE.replace("STEP = 2", "STEP = 100"), Dialect::Mono), Tier::Native);
    let mut heir = script(&newer);
    heir.inherit(&mut asleep(Tier::Native).1).unwrap();
    assert!(finish(World::default(), &mut heir).ends_with("name 7\n"));
    heir.reset();
    assert!(finish(World::default(), &mut heir).ends_with("name 203\n"));
}
