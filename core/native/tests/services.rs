//! The builtins of the clock, of randomness, and of the script itself.

mod harness;

use std::time::Duration;

use harness::{World, check_source, compiled, program, script};
use lunatik_engine::{Fuel, Tier, implements};
use lunatik_lso::{Builtin, Class, Dialect, Event, Value};

#[test]
fn the_engine_has_every_builtin_that_needs_no_world() {
    let needs_none =
        |builtin: &Builtin| matches!(builtin.class(), Class::Pure | Class::Clock | Class::Script);
    assert_eq!(
        Builtin::all().filter(|builtin| needs_none(builtin) != implements(*builtin)).collect::<Vec<_>>(),
        []
    );
}

#[test]
fn the_calendar_is_utc_and_the_wall_clock_is_californias() {
    let source = "default { state_entry() {
        print(llList2CSV([llGetUnixTime(), llGetDate(), llGetTimestamp(), llGetGMTclock(), llGetWallclock(), llGetTimeOfDay()]));
    } }";
    let program = program(&compiled(source, Dialect::Mono), Tier::Interpreter);
    for (milliseconds, expected) in [
        (
            1_709_168_461_500,
            "1709168461, 2024-02-29, 2024-02-29T01:01:01.500000Z, 3661.000000, 61261.000000, 3661.500000",
        ),
        (
            1_719_835_200_000,
            "1719835200, 2024-07-01, 2024-07-01T12:00:00.000000Z, 43200.000000, 18000.000000, 0.000000",
        ),
    ] {
        let mut world = World { now: Duration::from_millis(milliseconds), ..World::default() };
        world.settle(&mut script(&program), Fuel::SLICE, |_| {});
        assert_eq!(world.output.trim_end(), expected);
    }
}

#[test]
fn draws_are_spread_evenly_and_alike_in_every_tier() {
    check_source(
        r#"default { state_entry() {
            integer i; integer low; integer outside; integer stays;
            for (i = 0; i < 3000; ++i) {
                float drawn = llFrand(-2);
                low += drawn < -1; outside += drawn > 0 || drawn <= -2;
                list pairs = llListRandomize([1, "a", 2, "b", 3, "c"], 2);
                stays += llList2Integer(pairs, 0) == 1;
                outside += llListFindList(pairs, [2, "b"]) % 2 != 0;
            }
            print(llList2CSV([outside, llAbs(low - 1500) < 100, llAbs(stays - 1000) < 100]));
            print(llList2CSV(llListRandomize([1, 2, 3], 2)));
            key made = llGenerateKey();
            if (made) print(llList2CSV([made != llGenerateKey(), llFrand(1) != llFrand(1)]));
        } }"#,
        "0, 1, 1\n1, 2, 3\n1, 1",
    );
}

#[test]
fn a_reset_does_not_repeat_the_draws() {
    let image = compiled("default { state_entry() { print(llGenerateKey()); } }", Dialect::Mono);
    let (mut world, mut script) = (World::default(), script(&program(&image, Tier::Interpreter)));
    for _ in 0..2 {
        world.settle(&mut script, Fuel::SLICE, |_| {});
        script.reset();
    }
    let lines: Vec<_> = world.output.lines().collect();
    assert_ne!(lines[0], lines[1]);
}

#[test]
fn a_least_delay_spaces_events_out() {
    let source =
        "default { state_entry() { llMinEventDelay(2); } touch_start(integer n) { print(llGetTime()); } }";
    let (mut world, mut script) =
        (World::default(), script(&program(&compiled(source, Dialect::Mono), Tier::Interpreter)));
    (0..3).for_each(|n| _ = script.post(Event::by_name("touch_start").unwrap(), &[n.into()]).unwrap());
    world.settle(&mut script, Fuel::SLICE, |_| {});
    assert_eq!(world.output, "2.000000\n4.000000\n6.000000\n");
}

#[test]
fn the_profiler_sees_a_peak_that_has_passed() {
    check_source(
        r#"integer length() { string s = llGetScriptName(); while (llStringLength(s) < 8000) s += s; return llStringLength(s); }
        default { state_entry() {
            llScriptProfiler(PROFILE_SCRIPT_MEMORY); print(length()); llScriptProfiler(PROFILE_NONE);
            print(llGetSPMaxMemory() > 8192 && llGetUsedMemory() < 100);
        } }"#,
        "8192\n1",
    );
}

#[test]
fn details_outlast_a_record_and_an_upgrade_but_not_their_handlers() {
    let source = "default { touch(integer n) { llSleep(1); } }";
    let (program, mut world) =
        (program(&compiled(source, Dialect::Mono), Tier::Interpreter), World::default());
    let (mut first, touch) = (script(&program), Event::by_name("touch").unwrap());
    for name in ["Ann", "Bo"] {
        first.post_with(touch, &[Value::Integer(1)], Value::List([name.into()].into())).unwrap();
    }
    first.post(touch, &[Value::Integer(1)]).unwrap();
    let mut script = script(&program);
    script.inherit(&mut first).unwrap();
    let mut seen = Vec::new();
    world.settle(&mut script, Fuel::SLICE, |script| {
        let record = harness::record_of(script, Some(Duration::ZERO));
        *script = harness::restore(&program, &record, Some(Duration::ZERO)).unwrap();
        seen.push(script.detail().first().cloned());
    });
    seen.dedup();
    assert_eq!(seen, [None, Some("Ann".into()), None, Some("Bo".into()), None]);
}
