//! A debugger on a daemon's script, and all that may happen to the script meanwhile.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use lunatik::control::{Server, register};
use lunatik::debug::{Debugger, Ending, Motion, Notice, Reason, Scope};
use lunatik::report::ScriptActivity;
use lunatik::{Destination, LoadOptions, Registry, RestoreOptions, Settings, Source, State, Tier};

use crate::session::{Session, line};
use crate::support::{COUNTER, Fixture, eventually, fails_with, log_of};

const SPIN: &str = r#"integer go = TRUE; integer turns;
default { state_entry() {
    integer mark = 77;
    while (go)
        ++turns;
    llOwnerSay("left with " + (string)mark);
} }"#;

const DOOR: &str = r#"integer opened;
integer add(integer n) {
    opened += n;
    return 100 / n;
}
default { touch_start(integer n) {
    string word = "touched";
    add(n);
    llOwnerSay(word);
} }"#;

fn daemon(name: &str, source: &str) -> (Fixture, Server) {
    daemon_with(Tier::Auto, name, source)
}

fn daemon_with(tier: Tier, name: &str, source: &str) -> (Fixture, Server) {
    let fixture = Fixture::with(Settings { workers: 1, tier, ..Settings::default() });
    fixture.load_source(name, source).unwrap();
    fixture.state.settle().unwrap();
    let server = fixture.serve();
    (fixture, server)
}

/// Stopped before `return 100 / n`, in a touch.
fn stopped_in_add(fixture: &Fixture, n: &str) -> Session {
    let session = Session::attach(fixture, "door");
    session.post("touch_start", &[n.into()]).unwrap();
    session.run_to(4);
    session
}

fn activity(fixture: &Fixture) -> ScriptActivity {
    fixture.client().scripts("s").unwrap()[0].activity
}

#[track_caller]
fn says(state: &State, line: &str) {
    eventually(line, || log_of(state).iter().any(|it| it.contains(line)));
}

#[test]
fn variables_inside_inlined_native_code_are_right_or_optimised_away() {
    let source = r#"integer sink;
        integer inner(integer a, string tag) { integer spent = a * 7 + 1; integer sum = spent; integer k;
            for (k = 0; k < 40; ++k)
                sum += a;
            spent = -1;
            return sum + llStringLength(tag); }
        integer middle(integer b) { float half = b * 0.5; integer got = inner(b + 1, "t" + (string)b); return got + (integer)half; }
        default { state_entry() { integer i; list names = ["x", llGetScriptName()];
            while (TRUE) { i = i % 1000 + 1; integer unused = i + 5; sink = middle(i) + llGetListLength(names); } } }"#;
    let (fixture, _server) = daemon_with(Tier::Native, "hot", source);
    let program = {
        let locked = fixture.state.lock().unwrap();
        locked.program(locked.find("hot").unwrap()).unwrap()
    };
    let handler = program.image().body_ids().last().unwrap();
    assert_eq!((program.ir(handler).unwrap().ir.scopes.len(), program.native_bodies() > 0), (3, true));

    let mut inlined_stops = 0;
    while inlined_stops < 20 {
        // Each attachment finds it at another place, in code that was lifted again after the last.
        fixture.state.lock().unwrap().turn();
        let session = Session::attach(&fixture, "hot");
        if session.stack().len() < 3 || session.stack()[0] != "inner:3" {
            continue;
        }
        inlined_stops += 1;
        let [i, k]: [i32; 2] =
            [(2, "i"), (0, "k")].map(|(frame, name)| session.value(frame, name).parse().unwrap());
        let (a, half) = (i + 1, i as f32 / 2.0);
        let sum = a * 7 + 1 + k * a;
        assert_eq!(session.show(Scope::Locals(0)), format!("a={a} tag=\"t{i}\" spent=? sum={sum} k={k}"));
        assert_eq!(session.show(Scope::Locals(1)), format!("b=? half={half:?}"));
        assert_eq!(session.show(Scope::Locals(2)), format!("i={i} names=[\"x\", \"hot\"] unused=?"));
        session.run_to(6);
        assert_eq!(session.value(0, "spent"), "-1");
        session.run_to(3);
        assert_eq!(session.value(2, "unused - i"), "5");
        assert_eq!(session.value(0, "spent - 7 * a"), "1");
    }
}

#[test]
fn the_state_runs_on_and_the_script_returns_to_native_code() {
    let (fixture, _server) = daemon_with(Tier::Native, "spin", SPIN);
    let tier = || {
        let overview = fixture.client().overview(Some("s"), lunatik::observe::Column::Name, 9).unwrap();
        overview.scripts.into_iter().find(|it| it.name == "spin").unwrap().tier
    };
    assert_eq!(tier(), "native");
    let session = Session::attach(&fixture, "spin");
    assert_eq!((tier(), activity(&fixture)), ("interpreter".into(), ScriptActivity::Debugged));
    fails_with(Debugger::attach(fixture.socket().path(), "s", "spin"), "another debugger is attached");
    fails_with(Debugger::attach(fixture.socket().path(), "s", "nobody"), "no script named");

    let turns = session.value(0, "turns");
    fixture.load("tally", COUNTER);
    assert_eq!(fixture.client().call("s", "tally", "add", &["7"]).unwrap().unwrap(), "7");
    let locked = fixture.state.lock().unwrap();
    locked.instantiate(locked.find("spin").unwrap(), "twin").unwrap();
    drop(locked);
    eventually("its twin runs", || fixture.eval("lsl.script('twin').globals.turns").unwrap() != "0");
    assert_eq!(session.value(0, "turns"), turns);

    session.set(0, "mark", "78");
    session.detach();
    assert_eq!(tier(), "native");
    eventually("it goes on", || fixture.eval("spin.globals.turns").unwrap() != turns);
    fixture.eval("spin.globals.go = 0").unwrap();
    says(&fixture.state, "left with 78");
}

#[test]
fn a_debugger_that_dies_lets_the_script_go_on() {
    let (fixture, _server) = daemon("spin", SPIN);
    let mut stream = UnixStream::connect(fixture.socket().path()).unwrap();
    stream.write_all(b"\0lunatik\0\0\0\x02\0\0\0\x09\0\x0f\x01s\x04spin").unwrap();
    stream.read_exact(&mut [0; 10]).unwrap();
    fixture.eval("spin.globals.go = 0").unwrap();
    assert_eq!(activity(&fixture), ScriptActivity::Debugged);
    drop(stream);
    says(&fixture.state, "left with 77");
}

#[test]
fn events_queue_and_only_the_scripts_own_output_is_heard() {
    let (fixture, server) = daemon("door", DOOR);
    let session = stopped_in_add(&fixture, "1");
    fixture.client().post("s", "door", "touch_start", &["2"]).unwrap();
    fixture.load("tally", COUNTER);
    fixture.client().post("s", "tally", "touch_start", &["1"]).unwrap();
    assert_eq!((session.queue().unwrap().len(), log_of(&fixture.state).len()), (1, 1));
    session.run_to(4);
    assert_eq!((session.output(), log_of(&fixture.state).len()), (vec!["touched".to_owned()], 2));
    drop(server);
    assert!(matches!(session.next(), Notice::Ended(Ending::Lost(_))));
    eventually("it goes on", || log_of(&fixture.state).len() == 3);
}

#[test]
fn a_held_script_with_a_timer_and_a_sleep_leaves_its_state_idle() {
    let source = "default { state_entry() { llSetTimerEvent(0.01); } timer() { llSleep(0.01);\nllOwnerSay(\"tick\"); } }";
    let (fixture, _server) = daemon("clock", source);
    says(&fixture.state, "tick");
    let session = Session::attach(&fixture, "clock");
    eventually("its timer queues a tick", || session.queue().unwrap().len() == 1);
    assert!(fixture.state.run_ready(crate::support::TIMEOUT).unwrap().is_over());
    session.run_to(2);
    session.run_to(2);
}

#[test]
fn whatever_takes_the_script_away_ends_the_session() {
    type Act = fn(&Fixture);
    let acts: [(Act, Ending); 4] = [
        (|it| it.client().unload("s", "door").unwrap(), Ending::Unloaded),
        (|it| it.client().close("s").unwrap(), Ending::Unloaded),
        (|it| it.client().reset("s", "door").unwrap(), Ending::Reset),
        (|it| _ = it.load_source("door", DOOR).unwrap(), Ending::Replaced),
    ];
    for (act, ending) in acts {
        let (fixture, _server) = daemon("door", DOOR);
        let session = stopped_in_add(&fixture, "1");
        act(&fixture);
        session.ends(ending.clone());
        if ending != Ending::Unloaded {
            assert_eq!(fixture.client().call("s", "door", "add", &["4"]).unwrap().unwrap(), "25");
            assert_eq!(Session::attach(&fixture, "door").show(Scope::Globals), "opened=4");
        }
    }
}

#[test]
fn a_load_that_fails_leaves_the_session_alone() {
    let (fixture, _server) = daemon("door", DOOR);
    let session = stopped_in_add(&fixture, "1");
    let sources =
        [Source::new("door.lsl", DOOR), Source::new("bad.lua", "require('lsl').script('door'); error('no')")];
    fails_with(fixture.client().load("s", &sources, &LoadOptions::default()), "no");
    session.run_to(9);
}

#[test]
fn a_stopped_script_is_saved_and_moved_in_mid_statement() {
    for script in [Some("door"), None] {
        let (fixture, _server) = daemon("door", DOOR);
        let session = stopped_in_add(&fixture, "1");
        session.go(Motion::Instruction);
        session.set(1, "word", "\"changed\"");
        let there = Fixture::with_workers(1);
        let _receiver = there.serve();
        let named = |state: &str| RestoreOptions { state: Some(state.into()), ..RestoreOptions::default() };
        there.client().restore(&fixture.client().save("s", script).unwrap(), &named("copy")).unwrap();
        assert_eq!(session.stack(), ["add:4", "default.touch_start:8"]);

        let to: Destination = there.socket().path().to_str().unwrap().parse().unwrap();
        fixture.client().migrate("s", script, &to, &named("moved")).unwrap();
        session.ends(Ending::Moved);
        ["copy", "moved"].into_iter().for_each(|name| says(&there.registry.get(name).unwrap(), "changed"));
        assert!(log_of(&fixture.state).is_empty());
    }
}

#[test]
fn a_stopped_script_goes_on_from_its_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let open =
        || Arc::new(Registry::open(Settings { workers: 1, ..Settings::default() }, folder.path()).unwrap());
    let registry = open();
    let (state, _) = registry.load("s", &[Source::new("door.lsl", DOOR)], &LoadOptions::default()).unwrap();
    let fixture = Fixture { registry, state, folder: tempfile::tempdir().unwrap() };
    let server = fixture.serve();
    let session = stopped_in_add(&fixture, "1");
    session.set(1, "word", "\"stored\"");
    fixture.registry.shut_down().unwrap();
    session.ends(Ending::Unloaded);
    drop((session, server, fixture));
    says(&open().get("s").unwrap(), "stored");
}

#[test]
fn calls_are_refused_while_it_is_stopped_and_can_be_stopped_in() {
    let (fixture, _server) = daemon("door", DOOR);
    let refused = || {
        fails_with(fixture.client().call("s", "door", "add", &["1"]), "a debugger has stopped it");
        fails_with(fixture.eval("door:call('add', 1)"), "a debugger has stopped it");
    };
    let session = Session::attach(&fixture, "door");
    refused();
    session.set_breakpoint(line(4), None).unwrap();
    session.resume(Motion::Continue).unwrap();
    fixture.check("door:call('add', 10)", "10");
    std::thread::scope(|scope| {
        let caller = scope.spawn(|| fixture.client().call("s", "door", "add", &["5"]));
        session.stop();
        assert_eq!(session.output(), ["the debugger cannot stop it while Lua waits for a call"]);
        refused();
        assert_eq!(session.show(Scope::Globals), "opened=15");
        session.set(0, "n", "2");
        session.resume(Motion::Continue).unwrap();
        assert_eq!(caller.join().unwrap().unwrap().unwrap(), "50");
    });
    fails_with(fixture.eval("door:call('add', 0)"), "Math Error");
    assert_eq!((session.stop().0, session.value(0, "n")), (Reason::Fault("Math Error".into()), "0".into()));
}

#[test]
fn the_fault_policy_waits_for_the_debugger() {
    let (fixture, _server) = daemon("door", DOOR);
    fixture.eval("lunatik.policy('fault', function() print('judged'); return 'reset' end)").unwrap();
    let session = stopped_in_add(&fixture, "0");
    assert_eq!(session.go(Motion::Continue).0, Reason::Fault("Math Error".into()));
    fixture.client().save("s", Some("door")).unwrap();
    assert_eq!((session.value(1, "word"), log_of(&fixture.state).len()), ("\"touched\"".into(), 0));
    drop(session);
    says(&fixture.state, "judged");
    assert!(log_of(&fixture.state)[0].starts_with("Math Error in add"));
    eventually("it is reset", || activity(&fixture) == ScriptActivity::Idle);
}

#[test]
fn hooks_and_a_schedule_policy_see_a_debugged_script_as_any_other() {
    let (fixture, _server) = daemon("door", DOOR);
    let glue = "heard = 0; lunatik.on('event', function() heard = heard + 1 end)
        lunatik.policy('schedule', function() return { weight = 2 } end)";
    fixture.eval(glue).unwrap();
    let session = stopped_in_add(&fixture, "1");
    assert_eq!(session.to(Motion::Over), 9);
    fixture.check("heard", "1");
}

#[test]
fn a_registered_state_is_debugged_through_the_daemon() {
    let (fixture, _server) = daemon("door", DOOR);
    let own = State::standalone(Settings { workers: 1, ..Settings::default() }).unwrap();
    own.lock().unwrap().load(&[Source::new("spin.lsl", SPIN)], &LoadOptions::default()).unwrap();
    own.settle().unwrap();
    let _registration = register(&own, "mine", &fixture.socket()).unwrap();
    let session = Session::new(Debugger::attach(fixture.socket().path(), "mine", "spin").unwrap());
    assert_eq!(session.description().state, "mine");
    session.set(0, "go", "FALSE");
    session.run_to(6);
    drop(session);
    says(&own, "left with 77");
}
