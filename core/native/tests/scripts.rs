//! What a script does over its life: faults, memory, events, time and calls from the host.

mod harness;

use std::time::Duration;

use harness::{World, check, program, script};
use lunatik_engine::{CallError, Fuel, Options, Outcome, Posted, QUEUE_CAPACITY, Script, Tier};
use lunatik_lso::{Builtin, Event, Value, assemble};

fn started(listing: &str) -> (World, Script) {
    let (mut world, mut script) =
        (World::default(), script(&program(&assemble(listing).unwrap(), Tier::Native)));
    while world.turn(&mut script, Fuel::SLICE) != Outcome::Idle && script.has_work() {}
    (world, script)
}

fn touch(script: &mut Script, number: i32) -> Posted {
    script.post(Event::by_name("touch_start").unwrap(), &[number.into()]).unwrap()
}

fn drain(world: &mut World, script: &mut Script) {
    while script.has_work() {
        world.turn(script, Fuel::SLICE);
    }
}

#[test]
fn a_fault_names_every_call_and_releases_every_frame() {
    check(
        r#"function inner(list l) locals 4; PUSH 4; PUSHARGI 1; DIV 11; PRINT 1; POP; POPL; RETURN
           function outer(string s); call inner { PUSHS s; CAST 37 }; POPS; RETURN
           on state_entry; call outer { call llGetScriptName; PUSHARGS "held by "; ADD 33 }; RETURN"#,
        "fault: Math Error in inner+0xa, called from outer+0x17, called from state_entry+0x30",
    );
}

#[test]
fn a_deep_backtrace_keeps_both_ends() {
    let listing = "function down(); call down; RETURN; on state_entry; call down; RETURN";
    let fault = harness::run_everywhere(&assemble(listing).unwrap()).1.unwrap();
    assert!(fault.starts_with("Stack-Heap Collision in down+0x0, called from down+"), "{fault}");
    assert!(fault.contains("more calls from state_entry+") && fault.len() < 400, "{fault}");
}

#[test]
fn a_builtin_that_nobody_supplies_is_a_fault_that_names_it() {
    check(
        "on state_entry; call llGetPos; PRINT 5; RETURN",
        "fault: nobody supplies the builtin llGetPos in state_entry+0x11",
    );
}

#[test]
fn recursion_deeper_than_the_native_stack_goes_on() {
    let listing = "function integer depth(integer n)
            PUSH n; JUMPNIF 1 end
            call depth { PUSHARGI 1; PUSH n; SUB 11 }; PUSHARGI 1; ADD 11; LOADP -12
            end: POP; RETURN
        on state_entry; call depth { PUSHARGI 1000000 }; PRINT 1; RETURN";
    let mut script = Script::new(program(&assemble(listing).unwrap(), Tier::Native), "deep".into(), 16 << 20);
    let mut world = World::default();
    assert_eq!(world.settle(&mut script, Fuel(i32::MAX), |_| {}), None);
    assert_eq!(world.output, "1000000\n");
}

#[test]
fn a_local_counts_until_its_frame_ends() {
    check(
        r#"on state_entry locals 4
           call llGetUsedMemory
           call llGetScriptName; PUSHARGS "sixteen more ..."; ADD 33; LOADSP 0
           call llGetUsedMemory; SUB 11; PRINT 1
           call llGetUsedMemory; call llGetFreeMemory; ADD 11; PRINT 1
           POPS; RETURN"#,
        "27\n65536",
    );
}

#[test]
fn a_script_may_lower_its_limit_but_not_raise_it() {
    check(
        "on state_entry
           call llSetMemoryLimit { PUSHARGI 65537 }; PRINT 1
           call llSetMemoryLimit { PUSHARGI 1 }; PRINT 1
           call llSetMemoryLimit { PUSHARGI 1000 }; PRINT 1
           call llGetFreeMemory; PRINT 1; RETURN",
        "0\n0\n1\n992",
    );
}

/// A value that fills most of the memory has no room for a copy, so these pass only if none is made.
#[test]
fn a_unique_value_changes_in_place_in_a_global_too() {
    let growths = [
        ("list", 7000, "PUSH 0; PUSHARGB 01; STACKTOL 1; PUSHGL g; ADD 77; LOADGLP g"),
        ("list", 7000, "PUSH 0; PUSHGL g; STACKTOL 0; STOREGL g; ADD 77; ADD 71; LOADGLP g"),
        ("list", 7000, "PUSHGL g; PUSH 0; PUSHARGB 01; STACKTOL 1; ADD 77; LOADGLP g"),
        (
            "list",
            7000,
            "call llListReplaceList { PUSHGL g; PUSH 0; CAST 17; call llGetListLength { PUSHGL g }; DUP }; LOADGLP g",
        ),
        ("string", 6000, r#"PUSHARGS "0123456789"; PUSHGS g; ADD 33; LOADGSP g"#),
        (
            "string",
            6000,
            r#"PUSHARGS "0123456789"; PUSHGS g; PUSHARGS ""; STOREGS g; ADD 33; ADD 33; LOADGSP g"#,
        ),
    ];
    for (ty, rounds, growth) in growths {
        let (world, script) = started(&format!(
            "global {ty} g; on state_entry locals 4
             again: {growth}
             PUSHARGI {rounds}; PUSH 0; PUSHARGI 1; ADD 11; STORE 0; LESS 11; JUMPIF 1 again
             PUSH 0; PRINT 1; POP; RETURN"
        ));
        assert_eq!((world.output, script.fault()), (format!("{rounds}\n"), None), "{growth}");
        assert!(script.memory_used() > 50_000, "{growth}");
    }
}

#[test]
fn the_queue_keeps_the_oldest_events_and_lets_on_rez_go_first() {
    let (mut world, mut script) = started("on touch_start; PRINT 1; RETURN; on on_rez; PRINT 1; RETURN");
    (1..QUEUE_CAPACITY as i32).for_each(|number| assert_eq!(touch(&mut script, number), Posted::Queued));
    assert_eq!(script.post(Event::ON_REZ, &[0.into()]), Ok(Posted::Queued));
    assert_eq!(touch(&mut script, 99), Posted::QueueFull);
    assert_eq!(script.post(Event::TIMER, &[]), Ok(Posted::Unhandled));
    drain(&mut world, &mut script);
    assert_eq!(world.output, (0..QUEUE_CAPACITY).map(|number| format!("{number}\n")).collect::<String>());
}

#[test]
fn several_on_rez_events_keep_their_own_order() {
    let (mut world, mut script) = started("on touch_start; PRINT 1; RETURN; on on_rez; PRINT 1; RETURN");
    for number in 1..=3 {
        assert_eq!(script.post(Event::ON_REZ, &[number.into()]), Ok(Posted::Queued));
        touch(&mut script, number + 3);
    }
    drain(&mut world, &mut script);
    assert_eq!(world.output, "1\n2\n3\n4\n5\n6\n");
}

#[test]
fn a_change_of_state_empties_the_queue() {
    let (mut world, mut script) =
        started("on touch_start; PRINT 1; STATE other; state other; on touch_start; PRINT 1; RETURN");
    (1..=3).for_each(|number| _ = touch(&mut script, number));
    drain(&mut world, &mut script);
    assert_eq!((world.output.as_str(), script.lsl_state()), ("1\n", 1));
}

#[test]
fn ticks_that_fall_in_a_sleep_merge_and_the_timer_outlasts_a_change_of_state() {
    check(
        "on state_entry; call llSetTimerEvent { PUSHARGF 1.0 }; call llSleep { PUSHARGF 3.5 }; RETURN
         on timer; call llGetTime; PRINT 2; STATE other
         state other
         on timer; call llGetTime; PRINT 2; call llSetTimerEvent { PUSHARGF 0.0 }; RETURN",
        "3.500000\n4.000000",
    );
}

#[test]
fn a_forced_delay_is_a_sleep_after_the_answer() {
    let (mut world, mut script) = started("on touch_start; call llSetPos { PUSHEV }; PRINT 1; RETURN");
    touch(&mut script, 7);
    let mut machine = world.machine.take().unwrap();
    let mut run =
        |script: &mut Script, world: &mut World| script.run(&mut machine, world, &mut { Fuel::SLICE });
    assert!(matches!(run(&mut script, &mut world), Outcome::Builtin(..)));
    assert_eq!(run(&mut script, &mut world), Outcome::Waiting);
    assert!(matches!(script.answer(Some(&1.into())), Err(CallError::Arguments(_))));
    script.answer(None).unwrap();
    assert_eq!(run(&mut script, &mut world), Outcome::Sleeping);
    assert_eq!(script.wake_at(), Some(Duration::from_secs_f32(0.2)));
    world.now = Duration::from_secs(1);
    assert_eq!((run(&mut script, &mut world), world.output.as_str()), (Outcome::Done, "7\n"));
}

#[test]
fn a_reset_restores_the_globals_and_drops_the_queue_and_the_timer() {
    let (mut world, mut script) = started(
        r#"global string g = "first value"
           on state_entry; PUSHGS g; PRINT 3; RETURN
           on timer; RETURN
           on touch_start; call llSetTimerEvent { PUSHARGF 1.0 }
               CAST 13; PUSHGS g; ADD 33; STOREGS g; call llResetScript; PRINT 3; RETURN"#,
    );
    (1..=2).for_each(|number| _ = touch(&mut script, number));
    drain(&mut world, &mut script);
    assert_eq!((world.output.as_str(), script.wake_at()), ("first value\nfirst value\n", None));

    // Another in the same frame waits for the next.
    world.output.clear();
    _ = touch(&mut script, 3);
    drain(&mut world, &mut script);
    assert_eq!(world.output, "");
    world.now = script.wake_at().unwrap();
    world.turn(&mut script, Fuel::SLICE);
    assert_eq!((world.output.as_str(), script.wake_at()), ("first value\n", None));
}

#[test]
fn the_host_calls_a_function_only_with_its_types_and_between_handlers() {
    let (mut world, mut script) = started(
        "function vector scale(vector v, float by); PUSH by; PUSHV v; MUL 52; LOADVP -20; POP; POPV; RETURN
         on touch_start; spin: JUMP spin",
    );
    let vector = Value::Vector([1.0, 2.0, 3.0]);
    let refusal = script.begin_call(0, &[vector.clone(), "two".into()]).unwrap_err();
    assert_eq!(refusal.to_string(), "argument 2 of scale must be of type float, not string");
    assert!(matches!(script.begin_call(1, &[]), Err(CallError::NoSuchFunction { .. })));
    script.begin_call(0, &[vector.clone(), 2.into()]).unwrap();
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Returned(Some(Value::Vector([2.0, 4.0, 6.0]))));

    touch(&mut script, 1);
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Preempted);
    assert_eq!(script.begin_call(0, &[vector, 2.into()]), Err(CallError::Busy));
}

#[test]
fn a_builtin_can_be_replaced_under_a_running_loop() {
    let (mut world, mut script) =
        started("on touch_start; again: call llAbs { PUSH 0 }; JUMPIF 1 again; RETURN");
    touch(&mut script, -5);
    assert_eq!(world.turn(&mut script, Fuel::SLICE), Outcome::Preempted);
    let abs = Builtin::by_name("llAbs").unwrap();
    script.rebind(script.program().variant(Options { hosted: [abs].into(), ..Options::default() }));
    let outcome = script.run(&mut world.machine.take().unwrap(), &mut world, &mut { Fuel::SLICE });
    assert_eq!(outcome, Outcome::Builtin(abs, vec![Value::Integer(-5)]));
}

#[test]
fn straight_code_is_preempted_too() {
    let statement = r#"call llGetSubString { PUSHGS g; PUSHARGI 1; PUSHARGI -1 }; LOADGSP copy;"#;
    let listing = format!(
        r#"global string g = "{}"; global string copy = ""; on state_entry; {} RETURN"#,
        "x".repeat(20_000),
        statement.repeat(3000)
    );
    let (mut world, mut script) =
        (World::default(), script(&program(&assemble(&listing).unwrap(), Tier::Interpreter)));
    assert_eq!(world.settle(&mut script, Fuel::SLICE, |_| {}), None);
    assert!(world.preemptions >= 20, "{}", world.preemptions);
}

#[test]
fn hand_written_stack_tricks_keep_their_meaning() {
    // Bytes as a word; a pop that reads a local; bytes that differ between paths.
    check("on state_entry; PUSHARGB 04; PUSHARGB 03; PUSHARGB 02; PUSHARGB 01; PRINT 1; RETURN", "16909060");
    check(
        "on state_entry locals 8; PUSHARGI 5; LOADP 0; PUSHARGI 7; LOADP 4; call llSleep { PUSHE }; SUB 11; PRINT 1; RETURN",
        "2",
    );
    check(
        "on state_entry; call llGetStartParameter; JUMPIF 1 other; PUSHARGB 61; JUMP end
         other: PUSHARGB 62
         end: PUSHARGB 00; PUSHARGI 2; STACKTOS; PRINT 3; RETURN",
        "a",
    );
}

#[test]
fn a_nan_has_the_same_bits_in_every_tier() {
    check(
        r#"on state_entry; call llGetScriptName; CAST 32; PUSHARGF 1e38; ADD 22; DUP; MUL 22; DUP; SUB 22; PRINT 1; RETURN"#,
        "2143289344",
    );
    check(
        r#"on state_entry; call llGetStartParameter; BITNOT; PUSHARGF 2.0; MUL 22; call llSleep { PUSHE }; PRINT 1; RETURN"#,
        "2143289344",
    );
}
