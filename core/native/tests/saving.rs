//! What a script keeps when it is saved and restored, announced, or upgraded.

mod harness;

use std::sync::Arc;
use std::time::Duration;

use harness::{World, compiled, program, record_of, script};
use lunatik_engine::{
    Broadcast, CallError, FaultKind, Fuel, Outcome, Posted, Probe, Program, QUEUE_CAPACITY, RestoreError,
    Script, Tier, ValueRef,
};
use lunatik_lso::{Dialect, Event, Value};
use lunatik_value::live_objects;

fn built(source: &str) -> Arc<Program> {
    program(&compiled(source, Dialect::Mono), Tier::Interpreter)
}

fn drain(world: &mut World, script: &mut Script) {
    while script.has_work() {
        world.turn(script, Fuel::SLICE);
    }
}

fn started(source: &str) -> (World, Script) {
    let (mut world, mut script) = (World::default(), script(&built(source)));
    drain(&mut world, &mut script);
    (world, script)
}

/// In a program that shares nothing with its own.
fn arrived(script: &mut Script, record: &[u8], now: Option<Duration>, age: Duration) -> Script {
    let apart = program(script.program().image().bytes(), Tier::Native);
    assert_eq!(apart.digest(), script.program().digest());
    Script::restore(apart, "test".into(), script.memory_ceiling(), record, now, age).unwrap()
}

fn moved(script: &mut Script, now: Duration) -> Script {
    let record = record_of(script, Some(now));
    arrived(script, &record, Some(now), Duration::ZERO)
}

fn post(script: &mut Script, event: &str, arguments: &[Value]) -> Posted {
    script.post(Event::by_name(event).unwrap(), arguments).unwrap()
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// `text` is 8 KiB, and `many` holds it and one vector 200 times.
const SHARING: &str = r#"string text = "12345678"; list many; list again; key same; list fixed;
    default { state_entry() {
        integer i; for (; i < 10; ++i) text += text;
        list pair = [text, <i, 2, 3>];
        for (i = 0; i < 200; ++i) many += pair;
        again = many; same = text; fixed = ["a constant text", <1, 2, 3>];
        many = many + fixed; again = many;
    } }"#;

#[test]
fn shared_values_stay_shared_and_constants_stay_free() {
    let alive = live_objects();
    let (_, mut script) = started(SHARING);
    let record = record_of(&mut script, None);
    assert!(record.len() < 8192 + 1200, "{} bytes", record.len());
    let mut twin = arrived(&mut script, &record, None, Duration::ZERO);
    assert_eq!(twin.memory_used(), script.memory_used());
    (0..5).for_each(|index| assert_eq!(twin.global(index), script.global(index)));
    assert_eq!(record_of(&mut twin, None), record);
    drop((script, twin));
    assert_eq!(live_objects(), alive);
}

#[test]
fn a_text_that_waiting_events_share_is_written_once() {
    let (mut world, mut script) =
        started("default { dataserver(key k, string s) { print(llStringLength(s)); } }");
    let text = Value::from(&*"x".repeat(10_000));
    (0..3).for_each(|_| _ = post(&mut script, "dataserver", &["".into(), text.clone()]));
    assert!(record_of(&mut script, None).len() < 10_100);
    let mut twin = moved(&mut script, world.now);
    drain(&mut world, &mut twin);
    assert_eq!(world.output, "10000\n".repeat(3));
}

#[test]
fn each_waiting_broadcast_keeps_its_own_text() {
    let (mut world, mut script) = started(
        "default { link_message(integer from, integer n, string text, key id) { print(text + (string)id); } }",
    );
    let texts =
        [0, 7, 8, 64, 65, 65, 80, 80, 3000].into_iter().zip('a'..).map(|(n, it)| it.to_string().repeat(n));
    for text in texts.clone() {
        let arguments =
            [ValueRef::Integer(0), ValueRef::Integer(0), ValueRef::String(&text), ValueRef::Key("é")];
        script.post_broadcast(&Broadcast::packed(Event::LINK_MESSAGE, arguments).unwrap());
    }
    let mut twin = moved(&mut script, world.now);
    drain(&mut world, &mut twin);
    assert_eq!(world.output, texts.map(|text| text + "é\n").collect::<String>());
}

#[test]
fn the_receivers_limit_holds_and_a_lowered_one_travels() {
    let (_, mut script) = started(SHARING);
    let (record, used) = (record_of(&mut script, None), script.memory_used());
    let with = |limit| Script::restore(script.program().clone(), "".into(), limit, &record, None, seconds(0));
    assert_eq!(with(used - 1).unwrap_err(), RestoreError::Memory { needed: used.into(), limit: used - 1 });
    assert_eq!(with(used).unwrap().memory_limit(), used);
    assert_eq!(with(1 << 20).unwrap().memory_limit(), 1 << 20);

    let (world, mut modest) = started("default { state_entry() { llSetMemoryLimit(5000); } }");
    let twin = moved(&mut modest, world.now);
    assert_eq!((twin.memory_limit(), twin.memory_ceiling()), (5000, modest.memory_ceiling()));
}

#[test]
fn a_script_that_is_over_its_limit_can_still_be_restored_under_it() {
    let again = |script: &mut Script| moved(script, Duration::ZERO).memory_used();
    let mut cramped = Script::new(built(SHARING), "".into(), 1);
    assert_eq!(again(&mut cramped), 20);

    let (_, mut lowered) = started(SHARING);
    lowered.set_memory_limit(100);
    assert_eq!((again(&mut lowered), &lowered.fault().unwrap().kind), (20, &FaultKind::Memory));

    // A debugger lends the memory for a copy that ordinary code does not make.
    let source = r#"string g; string longer(string s) { s += "x"; return s; }
        default { state_entry() { while (llStringLength(g) < 40000) g += "0123456789"; g = longer(g); } }"#;
    let (mut world, mut debugged, mut most) = (World::default(), script(&built(source)), 0);
    let mut probe = Probe::attach(&mut debugged).unwrap();
    while probe.advance(&mut debugged, &mut Default::default(), &mut world, &mut { Fuel::SLICE }).is_ok() {
        if debugged.memory_used() > 65_536 {
            most = most.max(again(&mut debugged));
        }
    }
    assert!(most > 80_000 && debugged.fault().is_none(), "{most}");
}

const SLEEPER: &str = "default {
    state_entry() { llSleep(1000); llSetTimerEvent(50); llSleep(30); print((integer)llGetTime()); }
    timer() { print((integer)llGetTime()); llSetTimerEvent(0); } }";

/// At 1010 seconds, with 20 left of its sleep and 40 of its timer.
fn sleeper() -> Script {
    let (mut world, mut script) = started(SLEEPER);
    world.now = seconds(1000);
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Sleeping);
    script
}

#[test]
fn time_goes_on_under_a_younger_clock_and_an_old_record_is_nearer_its_deadlines() {
    let mut script = sleeper();
    let record = record_of(&mut script, Some(seconds(1010)));
    for (age, wakes_at, printed) in
        [(0, 22, "1030\n1050\n"), (15, 7, "1030\n1050\n"), (25, 2, "1035\n1050\n")]
    {
        let mut world = World { now: seconds(2), ..World::default() };
        let mut twin = arrived(&mut script, &record, Some(world.now), seconds(age));
        assert_eq!(twin.wake_at(), Some(seconds(wakes_at)));
        world.settle(&mut twin, Fuel::SLICE, |_| {});
        assert_eq!(world.output, printed);
    }
}

#[test]
fn a_paused_script_arrives_paused_and_does_not_age() {
    let mut script = sleeper();
    let running = record_of(&mut script, Some(seconds(1010)));
    script.pause(seconds(1010));
    assert_eq!(record_of(&mut script, None), running);
    let (mut world, mut twin) =
        (World { now: seconds(3), ..World::default() }, arrived(&mut script, &running, None, seconds(99)));
    twin.unpause(world.now);
    world.settle(&mut twin, Fuel::SLICE, |_| {});
    assert_eq!((world.output.as_str(), world.now), ("1030\n1050\n", seconds(43)));
}

#[test]
fn the_event_delay_the_profiler_and_randomness_travel() {
    let source = "default {
        state_entry() { llMinEventDelay(5); llScriptProfiler(1); print(llGetDate()); }
        touch(integer n) { print([n, llGetTime(), llFrand(1), llGetSPMaxMemory()]); } }";
    let (mut here, mut script) = started(source);
    here.output.clear();
    script.seed(|| 0x1234_5678_9abc);
    (1..3).for_each(|number| _ = post(&mut script, "touch", &[number.into()]));
    let (mut there, mut twin) = (World::default(), moved(&mut script, here.now));
    here.settle(&mut script, Fuel::SLICE, |_| {});
    there.settle(&mut twin, Fuel::SLICE, |_| {});
    assert_eq!((there.output, there.now), (here.output, seconds(10)));
}

#[test]
fn the_receiver_answers_a_builtin_that_was_asked_before_the_move() {
    let mut script = script(&built(r#"default { state_entry() { print("<" + llKey2Name("k") + ">"); } }"#));
    let mut world = World::default();
    let asked = script.run(&mut Default::default(), &mut world, &mut { Fuel::SLICE });
    let Outcome::Builtin(_, arguments) = asked else { panic!("{asked:?}") };
    let mut twin = moved(&mut script, world.now);
    assert_eq!((twin.awaited(), twin.awaited_arguments()), (script.awaited(), Some(&arguments[..])));
    twin.answer(Some(&"Ada".into())).unwrap();
    let mut twin = moved(&mut twin, world.now);
    drain(&mut world, &mut twin);
    assert_eq!(world.output, "<Ada>\n");
}

#[test]
fn a_forced_delay_that_has_not_begun_travels_whole() {
    let mut script = script(&built("default { state_entry() { llSetPos(ZERO_VECTOR); print(1); } }"));
    let mut world = World::default();
    script.resume(&mut Default::default(), &mut world, &mut { Fuel::SLICE });
    let mut twin = moved(&mut script, world.now);
    assert_eq!((twin.awaited().is_some(), twin.awaited_arguments()), (true, None));
    twin.answer(None).unwrap();
    let mut twin = moved(&mut twin, world.now);
    world.settle(&mut twin, Fuel::SLICE, |_| {});
    assert_eq!((world.output.as_str(), world.now.as_millis()), ("1\n", 200));
}

#[test]
fn a_call_by_the_host_is_left_out_and_goes_on_where_it_was() {
    let (mut world, mut script) =
        started("integer g; integer f() { g = 7; llSleep(1); return 8; } default { timer() { f(); } }");
    script.begin_call(0, &[]).unwrap();
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Sleeping);
    let twin = moved(&mut script, world.now);
    assert_eq!((twin.is_busy(), twin.wake_at(), twin.global(0)), (false, None, Some(7.into())));
    world.now = seconds(1);
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Returned(Some(8.into())));
}

#[test]
fn a_fault_travels() {
    let (world, mut script) = started("f() { llSleep(1); } default { state_entry() { f(); } }");
    let fault = script.fail(FaultKind::Host("too slow".into()));
    assert_eq!(fault.backtrace.len(), 2);
    assert_eq!(moved(&mut script, world.now).fault(), Some(&fault));
}

const LISTENER: &str = "default { touch(integer n) { print(n); } changed(integer bits) { print(-bits); } }";

#[test]
fn many_arrivals_leave_half_the_queue_for_other_events() {
    let (mut world, mut script) = started(LISTENER);
    (0..100).for_each(|_| script.announce(256));
    script.announce(1024);
    (0..32).for_each(|_| assert_eq!(post(&mut script, "touch", &[1.into()]), Posted::Queued));
    drain(&mut world, &mut script);
    assert_eq!(world.output, "-256\n".repeat(31) + "-1280\n" + &"1\n".repeat(32));
}

#[test]
fn a_full_queue_takes_an_arrival_and_travels_in_order() {
    let (mut world, mut script) = started(LISTENER);
    (0..QUEUE_CAPACITY as i32).for_each(|number| _ = post(&mut script, "touch", &[number.into()]));
    script.announce(256);
    let mut twin = moved(&mut script, world.now);
    twin.announce(1024);
    assert_eq!(post(&mut twin, "touch", &[0.into()]), Posted::QueueFull);
    drain(&mut world, &mut twin);
    let touches: String = (0..QUEUE_CAPACITY).map(|number| format!("{number}\n")).collect();
    assert_eq!(world.output, touches + "-1280\n");
}

#[test]
fn arrivals_never_lengthen_a_queue_past_what_a_record_holds() {
    let (world, mut script) = started(LISTENER);
    while script.post_with(Event::CHANGED, &[1.into()], Value::List([].into())) == Ok(Posted::Queued) {}
    (0..3).for_each(|_| script.announce(256));
    assert_eq!(moved(&mut script, world.now).queue_len(), QUEUE_CAPACITY + 1);
}

#[test]
fn an_arrival_is_not_announced_to_a_script_that_cannot_hear_it() {
    let (mut deaf, mut faulted) = (started("default { timer() {} }").1, started(LISTENER).1);
    faulted.fail(FaultKind::Math);
    for script in [&mut deaf, &mut faulted] {
        script.announce(256);
        assert_eq!(script.queue_len(), 0);
    }
}

#[test]
fn an_heir_takes_what_still_matches() {
    let (mut world, mut old) = started(
        r#"integer count; string label = "the first label"; integer retyped; vector place;
        default { state_entry() { count = 3; retyped = 4; place = <1, 2, 3>; state open; } }
        state open { touch(integer n) {} moving_end() {} }"#,
    );
    post(&mut old, "moving_end", &[]);
    post(&mut old, "touch", &[9.into()]);
    let mut heir = script(&built(
        r#"vector place; float retyped = 0.5; string label = "another"; integer added = 6; integer count;
        default { state_entry() { print("default"); } }
        state shut { timer() {} }
        state open {
            state_entry() { print(llList2CSV([count, label, (integer)(2 * retyped), (integer)place.z, added])); }
            touch(integer n) { print(n); } }"#,
    ));
    heir.inherit(&mut old).unwrap();
    assert_eq!(old.queue_len(), 2);
    drop(old);
    drain(&mut world, &mut heir);
    assert_eq!(world.output, "3, the first label, 1, 3, 6\n9\n");
}

#[test]
fn an_heir_keeps_sharing_or_refuses_what_does_not_fit() {
    let alive = live_objects();
    let (_, mut old) = started(SHARING);
    let (new, used) = (built(SHARING), old.memory_used());
    let mut small = Script::new(new.clone(), "".into(), used - 1);
    assert_eq!(small.inherit(&mut old), Err(CallError::Inheritance { needed: used.into(), limit: used - 1 }));
    assert_eq!(small.global(0), Some("12345678".into()));
    let mut heir = Script::new(new, "".into(), used);
    heir.inherit(&mut old).unwrap();
    assert_eq!((heir.memory_used(), heir.global(1)), (used, old.global(1)));
    drop((old, small, heir));
    assert_eq!(live_objects(), alive);
}

#[test]
fn an_image_without_names_cannot_be_upgraded() {
    let mut nameless = script(&program(&compiled(SHARING, Dialect::Lso), Tier::Interpreter));
    let mut named = script(&built(SHARING));
    assert_eq!(named.inherit(&mut nameless), Err(CallError::Nameless("old")));
    assert_eq!(nameless.inherit(&mut named), Err(CallError::Nameless("new")));
}
