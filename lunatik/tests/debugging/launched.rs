//! Breakpoints, steps, variables and faults, in a state of the debugger's own.

use lunatik::debug::{Debugger, Ending, Launch, Motion, Notice, Reason, Scope, Target};
use lunatik::{Dialect, Source};

use crate::session::{Session, launch_of, line, shown};
use crate::support::{Fixture, fails_with, image};

const SUM: &str = r#"integer total; vector place = <1, 2, 3>;
integer twice(integer n) {
    integer result = n * 2;
    return result;
}
default {
    state_entry() {
        list items = [1, "two", (key)"k", 2.5];
        integer i;
        for (i = 0; i < 4; ++i)
            total += twice(i);

        llOwnerSay("total " + (string)total);
    }
    touch_start(integer divisor) {
        string note = "a\n\"b\"";
        llOwnerSay((string)(twice(total) / divisor));
    }
}"#;

fn function(name: &str) -> Target {
    Target::Function(name.into())
}

#[test]
fn steps_go_into_over_and_out_of_calls() {
    use Motion::{Into, Out, Over};
    let session = Session::of(SUM);
    assert!(session.stack().is_empty());
    let lines = [Over, Over, Over, Over, Over, Into, Into, Into, Into, Over, Over, Over, Over, Into];
    assert_eq!(lines.map(|motion| session.to(motion)), [8, 9, 10, 10, 11, 3, 4, 10, 10, 11, 10, 10, 11, 3]);
    assert_eq!(session.stack(), ["twice:3", "default.state_entry:11"]);
    assert_eq!((session.to(Out), session.show(Scope::Operands(0))), (11, "[0]=4".into()));
    session.post("touch_start", &["3".into()]).unwrap();
    assert_eq!(session.to(Out), 16);
    assert_eq!(session.finish(), ["total 12", "8"]);
}

#[test]
fn an_instruction_step_visits_each_instruction_of_the_listing() {
    let session = Session::of(SUM);
    session.run_to(3);
    let listing = session.disassemble(0).unwrap();
    for instruction in &listing[1..] {
        let (_, place) = session.go(Motion::Instruction);
        assert_eq!((place.offset, place.line), (instruction.offset, instruction.line));
    }
    assert_eq!(listing.last().unwrap().text, "RETURN");
    assert_eq!(session.go(Motion::Instruction).1.name, "default.state_entry");
    fails_with(session.disassemble(9), "there is no body 9");
}

#[test]
fn breakpoints_of_every_kind_stop_where_they_say() {
    let session = Session::of(SUM);
    let offset = session.disassemble(0).unwrap()[2].offset;
    let targets = [
        (function("twice"), Some("n == 2"), 3),
        (Target::Offset { body: "0".into(), offset }, Some("n > 2 && total"), 3),
        (Target::Line { file: Some("/home/me/main.lsl".into()), line: 12 }, None, 13),
        (Target::Event { event: "touch_start".into(), lsl_state: Some("default".into()) }, None, 16),
    ];
    let set =
        targets.map(|(target, condition, line)| (session.set_breakpoint(target, condition).unwrap(), line));
    session.post("touch_start", &["1".into()]).unwrap();
    for (breakpoint, line) in set {
        assert_eq!(
            session.go(Motion::Continue),
            (Reason::Breakpoint(breakpoint.id), breakpoint.places[0].clone())
        );
        assert_eq!(breakpoint.places[0].line, Some(line));
    }
    session.clear_breakpoint(2).unwrap();
    let hits: Vec<_> = session.breakpoints().unwrap().iter().map(|it| (it.id, it.hits)).collect();
    assert_eq!(hits, [(1, 1), (3, 1), (4, 1)]);
    assert_eq!(session.finish(), ["total 12", "24"]);
}

#[test]
fn a_function_that_starts_with_a_loop_stops_once_for_each_call() {
    let session = Session::of("f(integer n) { while (--n); } default { state_entry() { f(5); f(9); } }");
    session.set_breakpoint(function("f"), None).unwrap();
    for n in ["5", "9"] {
        session.go(Motion::Continue);
        assert_eq!(session.value(0, "n"), n);
    }
    session.finish();
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    let session = Session::of(SUM);
    let event = |event: &str, state: Option<&str>| Target::Event {
        event: event.into(),
        lsl_state: state.map(Into::into),
    };
    for (target, condition, cause) in [
        (line(99), None, "main.lsl has no code at or after line 99"),
        (line(0), None, "numbered from 1"),
        (Target::Line { file: Some("ain.lsl".into()), line: 3 }, None, "not compiled from"),
        (function("thrice"), None, "no function or handler \"thrice\""),
        (event("timer", None), None, "no handler for timer"),
        (event("tea", None), None, "no event named"),
        (event("touch_start", Some("open")), None, "no state \"open\""),
        (
            Target::Offset { body: "twice".into(), offset: 1 },
            None,
            "no reachable instruction of twice starts at 0x1",
        ),
        (line(3), Some("result == 1"), "result"),
        (line(3), Some("n = 1"), "cannot assign"),
        (line(3), Some(" "), "an expression is wanted"),
    ] {
        fails_with(session.set_breakpoint(target, condition), cause);
    }
    assert!(session.breakpoints().unwrap().is_empty());
    fails_with(session.clear_breakpoint(1), "there is no breakpoint 1");
    fails_with(session.variables(Scope::Locals(0)), "between events");
    fails_with(session.post("timer", &[]), "no handler for it");
    fails_with(session.post("touch_start", &["x".into()]), "argument 1 of touch_start");
    session.run_to(4);
    for (expression, cause) in [
        ("nothing", "nothing"),
        ("i", "`i`"),
        ("llGetPos()", "only pure builtins, and llGetPos is not one"),
        ("1 / (n - n)", "Math Error"),
        ("total++", "cannot assign"),
        ("1), (2", "not one expression"),
        (&"1+".repeat(10_000), "at most 16 KiB"),
    ] {
        fails_with(session.evaluate(0, expression), cause);
    }
    fails_with(session.evaluate(2, "1"), "there is no frame 2");
    for (name, value, cause) in [
        ("m", "1", "no variable \"m\""),
        ("n", "\"x\"", "n is of type integer, not string"),
        ("place.s", "1", "no member"),
    ] {
        fails_with(session.set_variable(Scope::Locals(0), name, value), cause);
    }
    assert_eq!(session.finish(), ["total 12"]);
    fails_with(session.resume(Motion::Into), "running");
    fails_with(session.backtrace(), "running");
}

#[test]
fn an_expression_has_limits_of_its_own_and_a_failed_condition_stops() {
    let session = Session::of(SUM);
    let endless = "TRUE) while (TRUE); else if (TRUE";
    let id = session.set_breakpoint(line(3), Some(endless)).unwrap().id;
    assert_eq!(
        session.go(Motion::Continue).0,
        Reason::Condition { id, error: "the expression takes too long".into() }
    );
    session.clear_breakpoint(id).unwrap();
    let huge = (0..7).fold("\"aaaaaaaaaa\"".to_owned(), |text, _| {
        format!("llReplaceSubString({text}, \"a\", \"aaaaaaaaaa\", 0)")
    });
    fails_with(session.evaluate(0, &huge), "Stack-Heap Collision");
    assert_eq!(session.value(0, "llModPow(2, 5, 100)"), "32");
    assert_eq!(session.finish(), ["total 12"]);
}

#[test]
fn variables_are_shown_in_scope_and_can_be_set_in_any_frame() {
    let session = Session::of(SUM);
    session.run_to(3);
    assert_eq!(session.show(Scope::Locals(0)), "n=0");
    assert_eq!(session.show(Scope::Locals(1)), r#"items=[1, "two", (key)"k", 2.5] i=0"#);
    let items = &session.variables(Scope::Locals(1)).unwrap()[0].parts;
    assert_eq!(items.iter().map(|it| &*it.ty).collect::<Vec<_>>(), ["integer", "string", "key", "float"]);
    assert_eq!(session.set(0, "n", "n + 50"), "50");
    assert_eq!(session.set(1, "i", "3"), "3");
    assert_eq!(session.set(1, "items", "llList2List(items, 1, 1) + place"), r#"["two", <1.0, 2.0, 3.0>]"#);
    assert_eq!(session.set(0, "place.y", "7"), "7.0");
    assert_eq!(session.show(Scope::Globals), "total=0 place=<1.0, 7.0, 3.0>");
    assert_eq!(session.value(1, "llGetListLength(items) * PI > 6"), "1");

    session.post("touch_start", &["4".into()]).unwrap();
    let queue = session.queue().unwrap();
    assert_eq!((&*queue[0].event, shown(&queue[0].arguments[0]), queue.len()), ("touch_start", "4", 1));
    session.run_to(17);
    assert_eq!(session.show(Scope::Locals(0)), r#"divisor=4 note="a\n\"b\"""#);
    assert_eq!(session.finish(), ["total 100", "50"]);
}

#[test]
fn an_inner_variable_hides_an_outer_one() {
    let session = Session::of(
        "string v = \"global\"; default { state_entry() {
            vector v = <1, 2, 3>; integer same = 5; integer other = same;
            { rotation v;
              llOwnerSay((string)[v.s, same, other]); }
            llOwnerSay((string)v.x); } }",
    );
    session.run_to(4);
    assert_eq!(session.show(Scope::Locals(0)), "same=5 other=5 v=<0.0, 0.0, 0.0, 1.0>");
    assert_eq!([session.set(0, "v.s", "2"), session.set(0, "same", "6")], ["2.0", "6"]);
    session.set_variable(Scope::Globals, "v", "v + \"!\"").unwrap();
    assert_eq!(session.show(Scope::Globals), "v=\"global!\"");
    assert_eq!(session.finish(), ["2.00000065", "1.000000"]);
}

#[test]
fn a_value_beyond_the_memory_limit_is_refused() {
    let session =
        Session::of("string g = \"g\"; default { state_entry() { string s = \"s\";\nllOwnerSay(g + s); } }");
    session.run_to(2);
    let large = (0..4).fold("\"aaaaaaaaaa\"".to_owned(), |text, _| {
        format!("llReplaceSubString({text}, \"a\", \"aaaaaaaaaa\", 0)")
    });
    for name in ["g", "s"] {
        fails_with(
            session.set_variable(Scope::Locals(0), name, &large),
            "does not fit in the script's memory",
        );
    }
    assert_eq!(session.finish(), ["gs"]);
}

#[track_caller]
fn faults(session: &Session, kind: &str, line: u32) {
    let (reason, place) = session.go(Motion::Continue);
    assert!(matches!(&reason, Reason::Fault(it) if it.starts_with(kind)), "{reason:?}");
    assert_eq!(place.line, Some(line));
}

#[test]
fn a_math_error_leaves_frames_operands_and_the_queue() {
    let session = Session::of(SUM);
    ["0", "1"].into_iter().for_each(|divisor| session.post("touch_start", &[divisor.into()]).unwrap());
    faults(&session, "Math Error", 17);
    assert_eq!([session.value(0, "divisor"), session.show(Scope::Operands(0))], ["0", "[0]=0 [1]=24"]);
    assert_eq!(session.queue().unwrap().len(), 1);
    fails_with(session.set_variable(Scope::Locals(0), "divisor", "1"), "fault");
    session.resume(Motion::Over).unwrap();
    session.ends(Ending::Faulted("Math Error in touch_start at main.lsl:17".into()));
}

#[test]
fn running_out_of_memory_or_of_builtins_leaves_the_frames() {
    let session = Session::of(
        "grow(integer step) { list l; integer n;
            while (++n)
                l += [n + step];
            llOwnerSay((string)l); }
        default { state_entry() { grow(7); } }",
    );
    faults(&session, "Stack-Heap Collision", 3);
    assert_eq!(session.stack(), ["grow:3", "default.state_entry:5"]);
    assert_eq!(session.value(0, "[step, n > 8000, llGetListLength(l) == n]"), "[7, 1, 1]");

    let session = Session::of("f(integer n) { f(n + 1); } default { state_entry() { f(1); } }");
    faults(&session, "Stack-Heap Collision", 1);
    assert_eq!(session.value(0, "n"), (session.stack().len() - 1).to_string());

    let glue = Source::new("glue.lua", "require('lsl').builtin('llGetPos', function() error('lost', 0) end)");
    let script = Source::new("main.lsl", "default { state_entry() { string s = \"here\";\nllGetPos(); } }");
    let session = Session::launch(vec![glue, script]);
    faults(&session, "llGetPos: ", 2);
    assert_eq!(session.show(Scope::Locals(0)), "s=\"here\"");
}

#[test]
fn a_script_near_its_memory_limit_does_not_fault_for_being_debugged() {
    let source = "list g; list add(list l, integer n) { l += [n]; return l; }
        string block() { string s = \"0123456789\"; integer i; for (; i < 4000; ++i) s += \"0123456789\"; return s; }
        default { state_entry() {
            integer i;
            for (i = 0; i < 6000; ++i) g += [i];
            for (i = 0; i < 5; ++i) g = add(g, i);
            llOwnerSay((string)llGetListLength(g));
            g = [];
            string first = block();
            llOwnerSay((string)llStringLength(first));
            string second = block();
            second += \"x\";
            llOwnerSay((string)llStringLength(second));
        } }";
    let fixture = Fixture::new();
    fixture.load_source("main", source).unwrap();
    let expected = fixture.run();
    assert_eq!(expected, ["6005", "40010", "40011"]);

    let session = Session::of(source);
    session.run_to(12);
    assert_eq!(session.variables(Scope::Locals(0)).unwrap()[1].value, None);
    for _ in 0..8 {
        assert_eq!(session.go(Motion::Instruction).0, Reason::Step);
    }
    assert_eq!(session.finish(), expected);
}

#[test]
fn an_image_without_names_is_debugged_by_position() {
    let mut launch = launch_of(vec![Source::new("main.lsl", SUM)]);
    launch.options.language.dialect = Dialect::Lso;
    let session = Session::new(Debugger::launch(launch).unwrap());
    assert_eq!(session.description().bodies, ["function 0", "default.state_entry", "default.touch_start"]);
    fails_with(session.set_breakpoint(line(3), None), "no line table");
    let id = session.set_breakpoint(function("0"), Some("local0 == 3 && global0 == 6")).unwrap().id;
    session.go(Motion::Continue);
    session.clear_breakpoint(id).unwrap();
    assert_eq!(session.show(Scope::Locals(0)), "local0=3 local4=0");
    assert_eq!(session.go(Motion::Into).1.offset, session.disassemble(0).unwrap()[1].offset);
    assert!(session.disassemble(1).unwrap().iter().any(|it| it.text.starts_with("JUMP 0x")));
    session.set(0, "local0", "10");
    assert_eq!(session.finish(), ["total 26"]);
}

#[test]
fn a_step_waits_out_a_sleep_and_follows_a_change_of_state_and_a_reset() {
    let session = Session::of(
        "default { state_entry() { llSleep(1000);
            state open; } }
        state open { state_entry() {
            llResetScript(); } }",
    );
    assert_eq!([(); 3].map(|()| session.to(Motion::Over)), [1, 2, 4]);
    assert_eq!(session.lsl_state().unwrap(), "open");
    assert_eq!((session.to(Motion::Over), &*session.lsl_state().unwrap()), (1, "default"));
}

#[test]
fn glue_and_the_world_run_and_may_change_what_is_hosted() {
    let glue = "local lsl = require 'lsl'; print('loaded'); lsl.constant('ANSWER', 42)
        lsl.builtin('swap()', function() lsl.builtin('llAbs', function() return 99 end) end)";
    let script = "default { state_entry() { integer kept = llGetNumberOfPrims();
        swap();
        llOwnerSay((string)llAbs(-1)); } }";
    let session = Session::launch(vec![Source::new("glue.lua", glue), Source::new("main.lsl", script)]);
    session.run_to(3);
    assert_eq!(session.value(0, "kept + ANSWER"), "43");
    fails_with(session.evaluate(0, "swap()"), "swap");
    assert_eq!(session.finish(), ["loaded", "99"]);
}

#[test]
fn a_running_script_is_paused_and_one_of_several_is_chosen() {
    let sources = || {
        let spin = Source::new("spin.lsl", "integer n; default { state_entry() { while (TRUE) ++n; } }");
        vec![spin, image("other", "on state_entry; PUSHARGI 7; PRINT 1; RETURN")]
    };
    fails_with(Debugger::launch(launch_of(sources())), "choose one with --script: \"other\", \"spin\"");
    let named = |name: &str| Debugger::launch(Launch { script: Some(name.into()), ..launch_of(sources()) });
    fails_with(named("nobody"), "no script is named");
    let session = Session::new(named("spin").unwrap());
    session.resume(Motion::Continue).unwrap();
    crate::support::eventually("it spins", || session.value(0, "n > 10000") == "1");
    session.pause().unwrap();
    assert_eq!(session.stop().0, Reason::Pause);
    assert_eq!(session.output(), ["7"]);
    session.detach();
    assert_eq!(session.next(), Notice::Ended(Ending::Detached));
}

#[test]
fn a_snapshot_opens_in_its_handler_with_dead_locals_marked() {
    let fixture = Fixture::new();
    let source = "default { state_entry() { integer dead = 1; integer live = dead + 1;
        llSleep(1000);
        dead = 5;
        llOwnerSay((string)live); } }";
    let id = fixture.load_source("main", source).unwrap();
    fixture.state.settle().unwrap();
    for snapshot in [fixture.state.lock().unwrap().save(id), fixture.state.lock().unwrap().save_state()] {
        let session = Session::launch(vec![Source::new("saved", snapshot.unwrap())]);
        assert_eq!(session.stack(), ["default.state_entry:2"]);
        assert_eq!(session.to(Motion::Over), 3);
        assert_eq!(session.show(Scope::Locals(0)), "dead=? live=2");
        fails_with(session.evaluate(0, "dead + live"), "dead has been optimised away");
        assert_eq!((session.to(Motion::Over), &*session.show(Scope::Locals(0))), (4, "dead=5 live=2"));
        assert_eq!(session.finish(), ["2"]);
    }
}

#[test]
fn a_huge_handler_is_stepped_by_instruction_and_a_hostile_one_is_refused() {
    let handler = |locals: usize, statements: usize| {
        let locals: String = (0..locals).map(|n| format!("integer v{n} = {n};")).collect();
        format!("default {{ state_entry() {{ {locals}\n{}\nprint(v1); }} }}", "v1 += v2;".repeat(statements))
    };
    let session = Session::of(&handler(100, 600));
    session.run_to(2);
    let listing = session.disassemble(0).unwrap();
    let here = listing.iter().position(|it| it.line == Some(2)).unwrap();
    for instruction in &listing[here + 1..][..4] {
        assert_eq!(session.go(Motion::Instruction).1.offset, instruction.offset);
    }
    assert_eq!(session.finish(), ["1201"]);
    fails_with(
        Debugger::launch(launch_of(vec![Source::new("main.lsl", handler(2000, 2000))])),
        "too large to debug",
    );
}
