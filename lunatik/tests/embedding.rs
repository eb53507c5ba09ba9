//! A state that a Rust program has made its own.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use lunatik::{
    Error, Key, LoadOptions, Registry, Rotation, ScriptId, Settings, Source, State, Value, Vector,
};

const TIMEOUT: Duration = Duration::from_secs(60);

fn standalone() -> State {
    State::standalone(Settings { workers: 1, ..Settings::default() }).unwrap()
}

fn load(state: &State, code: &str) -> ScriptId {
    state.lock().unwrap().load(&[Source::new("s.lsl", code)], &LoadOptions::default()).unwrap()[0]
}

/// What the expression gives as a string, or the fault.
fn evaluate(state: &State, expression: &str) -> Result<String, String> {
    let script =
        load(state, &format!("string f() {{ return (string)({expression}); }} default {{ timer() {{}} }}"));
    match state.call_named(script, "f", &[]).map_err(|error| error.to_string())? {
        Some(Value::String(text)) => Ok(text.to_string()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_type_reaches_a_closure_and_comes_back() {
    let state = standalone();
    let all = |i: i32, f: f32, s: String, k: Key, v: Vector, r: Rotation, l: Vec<Value>, b: bool| {
        format!("{i} {f} {s} {} {:?} {:?} {l:?} {b}", k.0, v.0, r.0)
    };
    let locked = state.lock().unwrap();
    locked.builtin("all", all).unwrap();
    locked.builtin("items", || vec![Value::Key("k".into()), Value::Float(1.0)]).unwrap();
    locked.builtin("llGetRot", || Rotation([1.0, 2.0, 3.0, 4.0])).unwrap();
    drop(locked);
    assert_eq!(
        evaluate(&state, r#"all(1, 2.5, "s", "k", <1, 2, 3>, llGetRot(), items(), 7)"#).unwrap(),
        r#"1 2.5 s k [1.0, 2.0, 3.0] [1.0, 2.0, 3.0, 4.0] [Key("k"), Float(1.0)] true"#
    );
}

#[test]
fn a_panic_faults_the_script_and_the_closure_serves_on() {
    let state = standalone();
    state.lock().unwrap().builtin("nth", |n: i32| [10, 20][n as usize]).unwrap();
    let fault = evaluate(&state, "nth(2)").unwrap_err();
    assert!(fault.contains("nth") && fault.contains("the host panicked: index out of bounds"), "{fault}");
    assert_eq!(evaluate(&state, "nth(1)").unwrap(), "20");
}

#[test]
fn a_policy_sees_a_closure() {
    let state = standalone();
    state.lock().unwrap().builtin("secret", || 7).unwrap();
    assert_eq!(evaluate(&state, "secret()").unwrap(), "7");
    let policy = "require('lunatik').policy('call', { 'secret' }, function() return false end)";
    state.lock().unwrap().run_string(policy).unwrap();
    assert!(evaluate(&state, "secret()").unwrap_err().contains("secret"));
}

#[test]
fn a_builtin_with_a_wrong_name_or_types_is_refused() {
    let state = standalone();
    let refusal = |name| state.lock().unwrap().builtin(name, || 1).unwrap_err().to_string();
    assert!(refusal("llGetPos").contains("stays vector llGetPos()"));
    assert!(refusal("PI").contains("PI"));
    assert!(refusal("two words").contains("two words"));
}

#[test]
fn the_last_handle_ends_a_state_that_still_has_work() {
    let (state, (sender, ticks)) = (standalone(), mpsc::channel());
    state.lock().unwrap().builtin("tick", move || sender.send(())).unwrap();
    let script = load(&state, "default { touch(integer n) { llSetTimerEvent(3600); tick(); } timer() {} }");
    let other = state.clone();
    drop(state);
    other.lock().unwrap().post_named(script, "touch", &[Value::Integer(1)]).unwrap();
    assert_eq!(ticks.recv_timeout(TIMEOUT), Ok(()));
    drop(other);
    assert_eq!(ticks.recv_timeout(TIMEOUT), Err(RecvTimeoutError::Disconnected));
}

#[test]
fn closing_a_state_frees_its_name() {
    let registry = Registry::new(Settings::default()).unwrap();
    let first = registry.create("a").unwrap();
    first.close();
    assert!(matches!(first.lock().err(), Some(Error::Closed(_))));
    registry.create("a").unwrap();
    first.close();
    assert!(registry.get("a").is_ok());
}

#[test]
fn the_hosts_lua_is_fenced() {
    let state =
        State::standalone(Settings { lua_time: Duration::from_millis(50), ..Settings::default() }).unwrap();
    let locked = state.lock().unwrap();
    locked.run_string("function spin() while true do end end").unwrap();
    let by_closure = locked.with_lua(|lua| lua.load("spin()").exec());
    for error in [by_closure.err(), locked.run_string("spin()").err(), locked.call_lua("spin", &[]).err()] {
        assert!(error.unwrap().to_string().contains("time limit"));
    }
}

#[test]
fn lua_that_a_host_has_kept_reaches_no_script_once_its_state_has_gone() {
    let state = State::standalone(Settings::default()).unwrap();
    let locked = state.lock().unwrap();
    let source = Source::new("one.lsl", "integer one() { return 1; } default { timer() {} }");
    locked.load(&[source], &LoadOptions::default()).unwrap();
    locked.run_string("script = require('lsl').script('one')").unwrap();
    let lua = locked.with_lua(|lua| Ok(lua.clone())).unwrap();
    drop(locked);
    let call = || lua.load("script:call('one')").eval::<i32>();
    assert_eq!(call().unwrap(), 1);
    state.close_and_wait().unwrap();
    assert!(call().unwrap_err().to_string().contains("closed"));
}

#[test]
fn a_lua_that_the_host_keeps_outlives_its_state() {
    let state = State::standalone(Settings::default()).unwrap();
    state.lock().unwrap().run_string("long = ('x'):rep(1 << 16)").unwrap();
    let lua = state.lock().unwrap().with_lua(|lua| Ok(lua.clone())).unwrap();
    state.close_and_wait().unwrap();
    drop(state);
    assert_eq!(
        lua.load("local n = #long; long = nil; collectgarbage(); return n").eval::<u32>().unwrap(),
        1 << 16
    );
}
