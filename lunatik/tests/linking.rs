//! An engine, modules and a linker. What is outside `mod glue` passes with no features too.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::unbounded;
use lunatik::report::ScriptActivity;
use lunatik::{
    CallBudget, Caller, ClockKind, Engine, Error, FaultKind, Instance, KeyRef, Later, Linker, ListRef,
    LoadOptions, Module, Posted, Reply, Settings, Source, State, Value, ValueRef, Vector,
};

const TIMEOUT: Duration = Duration::from_secs(60);

fn start(settings: Settings, linker: &Linker, code: &str) -> (State, Instance) {
    let engine = Engine::new(settings).unwrap();
    let idle = if code.contains("default") { "" } else { "\ndefault { timer() {} }" };
    let module = Module::compile(&engine, linker, "s.lsl", format!("{code}{idle}")).unwrap();
    let state = State::new(&engine, linker).unwrap();
    let instance = state.instantiate(&module, "s").unwrap();
    (state, instance)
}

fn virtual_time() -> Settings {
    Settings { clock: ClockKind::Virtual, ..Settings::default() }
}

fn with_worker() -> Settings {
    Settings { workers: 1, ..Settings::default() }
}

/// A state whose script's `f` gives the expression as a string.
fn evaluator(
    linker: &Linker,
    expression: &str,
) -> (State, impl Fn(&State) -> Result<String, String> + use<>) {
    let (state, script) =
        start(virtual_time(), linker, &format!("string f() {{ return (string)({expression}); }}"));
    let f = script.function::<(), String>("f").unwrap();
    (state, move |state: &State| f.call(state, ()).map_err(|error| error.to_string()))
}

fn evaluate(linker: &Linker, expression: &str) -> Result<String, String> {
    let (state, f) = evaluator(linker, expression);
    f(&state)
}

#[test]
fn a_closure_borrows_its_arguments_and_knows_its_caller() {
    let describe = |caller: &mut Caller, text: &str, key: KeyRef, items: ListRef, at: Vector| {
        format!("{} {} {text} {} {} {:?}", caller.name(), caller.signature().name, key.0, items.len(), at.0)
    };
    let mut linker = Linker::new();
    linker.builtin("near", describe).unwrap().reentrant("far", describe).unwrap();
    for name in ["near", "far"] {
        let said = evaluate(&linker, &format!(r#"{name}("t", "k", [1, 2], <1, 2, 3>)"#));
        assert_eq!(said.unwrap(), format!("s {name} t k 2 [1.0, 2.0, 3.0]"));
    }
}

#[test]
fn a_linker_replaces_lsls_builtins_signatures_and_constants() {
    let mut linker = Linker::new();
    linker.builtin("llAbs", |n: i32| n + 100).unwrap().builtin("llGetPos", |axis: i32| axis * 2).unwrap();
    linker.constant("PI", 3).unwrap().constant("HOST_NAME", "here".to_owned()).unwrap();
    let said = evaluate(&linker, r#"llList2CSV([llAbs(-1), llGetPos(4), PI, HOST_NAME])"#);
    assert_eq!(said.unwrap(), "99, 8, 3, here");
}

#[test]
fn a_name_that_means_something_else_is_refused() {
    let mut linker = Linker::new();
    linker.builtin("taken", || 1).unwrap();
    let refusals = [
        linker.builtin("PI", || 1).err(),
        linker.builtin("two words", || 1).err(),
        linker.constant("TRUE", 2).err(),
        linker.constant("taken", 2).err(),
        linker.event("timer()").err(),
        linker.event("integer packet()").err(),
        linker.forced_delay("llNothing", Duration::ZERO).err(),
    ];
    let wanted = [
        "the name PI",
        "two words",
        "the name TRUE",
        "something else",
        "the name timer",
        "no result",
        "no builtin",
    ];
    for (refusal, wanted) in refusals.into_iter().zip(wanted) {
        assert!(refusal.as_ref().is_some_and(|it| it.to_string().contains(wanted)), "{wanted}: {refusal:?}");
    }
}

#[test]
fn a_builtin_sleeps_and_a_forced_delay_is_replaced() {
    let mut linker = Linker::new();
    linker.builtin("nap", |caller: &mut Caller| caller.sleep(Duration::from_secs(3))).unwrap();
    linker
        .builtin("llSetPos", |_: Vector| ())
        .unwrap()
        .builtin("llSetRot", |_: lunatik::Rotation| ())
        .unwrap();
    linker
        .forced_delay("llSetRot", Duration::ZERO)
        .unwrap()
        .forced_delay("llOwnerSay", Duration::from_secs(1))
        .unwrap();
    for (statement, tenths) in [
        ("nap()", 30),
        ("llSetPos(ZERO_VECTOR)", 2),
        ("llSetRot(ZERO_ROTATION)", 0),
        (r#"llOwnerSay("")"#, 10),
    ] {
        let (state, script) = start(virtual_time(), &linker, &format!("f() {{ {statement}; }}"));
        script.function::<(), ()>("f").unwrap().call(&state, ()).unwrap();
        assert_eq!((state.time().as_secs_f64() * 10.0).round() as i32, tenths, "{statement}");
    }
}

#[test]
fn the_catch_all_gets_what_is_declared_and_what_the_engine_lacks() {
    let mut linker = Linker::new();
    linker.declare("string remote(...)").unwrap().catch_all(|caller| {
        let (name, count) = (&*caller.signature().name, caller.arguments().count());
        caller.set_result(ValueRef::String(&format!("{name}/{count}")));
        if name == "llGetObjectDesc" { Reply::Declined } else { Reply::Done }
    });
    let said = evaluate(&linker, r#"remote(1, "a") + " " + llGetObjectName() + " " + llToUpper("x")"#);
    assert_eq!(said.unwrap(), "remote/2 llGetObjectName/0 X");
    assert!(evaluate(&linker, "llGetObjectDesc()").unwrap_err().contains("nobody supplies"));
}

#[test]
fn a_token_answers_from_another_thread_or_faults_its_script() {
    let (tokens, taken) = unbounded();
    let mut linker = Linker::new();
    linker
        .builtin("ask", move |caller: &mut Caller| {
            Later::<i32>::new(caller, |token| tokens.send(token).unwrap())
        })
        .unwrap();
    let answerer = std::thread::spawn(move || {
        let next = || taken.recv_timeout(TIMEOUT).unwrap();
        next().answer(Some(Value::Integer(41)));
        next().fail("no such row");
        next().answer(Some(Value::String("x".into())));
        drop(next());
    });
    let outcomes = [(); 4].map(|()| evaluate(&linker, "ask() + 1"));
    answerer.join().unwrap();
    assert_eq!(outcomes[0].as_deref(), Ok("42"));
    for (outcome, wanted) in outcomes[1..].iter().zip(["ask: no such row", "integer", "dropped its token"]) {
        assert!(outcome.as_ref().is_err_and(|fault| fault.contains(wanted)), "{outcome:?}");
    }
}

#[test]
fn only_a_reentrant_builtin_can_lock_its_state() {
    let own = Arc::new(OnceLock::<State>::new());
    let count = {
        let own = own.clone();
        move || own.get().unwrap().lock().map(|locked| locked.scripts().len() as i32)
    };
    let mut linker = Linker::new();
    linker.builtin("near", count.clone()).unwrap().reentrant("far", count).unwrap();
    let (state, script) =
        start(Settings::default(), &linker, "integer a() { return far(); } integer b() { return near(); }");
    own.get_or_init(|| state.clone());
    let call = |name| script.function::<(), i32>(name).unwrap().call(&state, ());
    assert_eq!(call("a").unwrap(), 1);
    assert!(call("b").unwrap_err().to_string().contains("cannot lock its state"));
    state.close();
}

#[test]
fn a_time_budget_ends_a_call_whose_reentrant_builtins_block() {
    let (calls, mut linker) = (Arc::new(AtomicI32::new(0)), Linker::new());
    let counted = calls.clone();
    let nap = move || {
        counted.fetch_add(1, Relaxed);
        std::thread::sleep(Duration::from_millis(5));
    };
    linker.reentrant("nap", nap).unwrap();
    let (state, script) = start(Settings::default(), &linker, "doze() { while (TRUE) nap(); }");
    let budget = CallBudget::Time(Duration::from_millis(1));
    let ended = script.function::<(), ()>("doze").unwrap().with_budget(budget).call(&state, ());
    assert!(matches!(ended, Err(Error::CallBudget { .. })));
    assert!(calls.load(Relaxed) <= 32, "{calls:?}");
}

#[test]
fn a_thread_that_runs_a_state_hears_of_what_another_does_under_the_lock() {
    let ((heard, hear), mut linker) = (unbounded(), Linker::new());
    linker.builtin("tell", move || _ = heard.send(())).unwrap();
    let code = "default { state_entry() { llSetTimerEvent(3600); tell(); } timer() {} }";
    let (state, script) = start(Settings::default(), &linker, code);
    let runner = std::thread::spawn({
        let state = state.clone();
        move || state.run(None)
    });
    for _ in 0..3 {
        hear.recv_timeout(TIMEOUT).unwrap();
        script.reset().unwrap();
    }
    script.unload().unwrap();
    runner.join().unwrap().unwrap();
}

#[test]
fn a_function_is_checked_once_and_a_fault_is_a_type() {
    let (state, script) =
        start(Settings::default(), &Linker::new(), "\ninteger div(integer a, integer b) { return a / b; }");
    let wrong = script.function::<(i32,), f32>("div").err().unwrap();
    assert!(
        matches!(&wrong, Error::Mismatch { found, wanted, .. } if found == "integer div(integer, integer)" && wanted == "float div(integer)")
    );
    let div = script.function::<(i32, i32), i32>("div").unwrap();
    assert_eq!(div.call_locked(&state.lock().unwrap(), (6, 3)).unwrap(), 2);
    let Err(Error::Fault { fault, .. }) = div.call(&state, (1, 0)) else { panic!("it did not fault") };
    assert_eq!((fault.kind, &fault.backtrace[0].source), (FaultKind::Math, &Some(("s.lsl".into(), 2))));
    script.unload().unwrap();
    assert!(matches!(div.call(&state, (6, 3)), Err(Error::Unloaded)));
}

#[test]
fn a_call_is_dropped_at_the_end_of_its_budget_and_the_script_serves_on() {
    let code = "integer count(integer n) { integer i; while (i != n) i = (i + 1) & 0xfffffff; return i; } nap() { llSleep(60); }";
    let (state, script) = start(virtual_time(), &Linker::new(), code);
    let count = script.function::<(i32,), i32>("count").unwrap();
    for budget in
        [CallBudget::Fuel(1000), CallBudget::Fuel(5_000_000), CallBudget::Time(Duration::from_millis(5))]
    {
        assert!(
            matches!(count.with_budget(budget).call(&state, (-1,)), Err(Error::CallBudget { .. })),
            "{budget:?}"
        );
        assert_eq!(count.with_budget(budget).call(&state, (3,)).unwrap(), 3);
    }
    let (nap, before) = (script.function::<(), ()>("nap").unwrap(), state.time());
    assert!(nap.call(&state, ()).unwrap_err().to_string().contains("budget of 5s"));
    assert_eq!((state.time() - before).as_secs(), 5);
    nap.with_budget(CallBudget::Unlimited).call(&state, ()).unwrap();
}

#[test]
fn a_sent_event_brings_its_detail_and_does_not_wait_for_the_lock() {
    let (heard, lines) = unbounded();
    let mut linker = Linker::new();
    linker.event("packet(float size)").unwrap();
    linker
        .builtin("note", move |caller: &mut Caller, size: f32| heard.send((size, caller.detail().to_vec())))
        .unwrap();
    let (state, script) = start(with_worker(), &linker, "default { packet(float size) { note(size); } }");
    let locked = state.lock().unwrap();
    let send = || script.send("packet", &[Value::Integer(7)], &[Value::Integer(1)]).unwrap();
    assert_eq!(std::thread::scope(|scope| scope.spawn(send).join().unwrap()), Posted::Queued);
    drop(locked);
    assert_eq!(lines.recv_timeout(TIMEOUT).unwrap(), (7.0, vec![Value::Integer(1)]));
    assert!(script.send("packet", &[], &[]).unwrap_err().to_string().contains("takes 1 argument"));
}

#[test]
fn the_inbox_takes_65_536_events() {
    let (_state, script) = start(Settings::default(), &Linker::new(), "default { moving_end() {} }");
    let send = || script.send("moving_end", &[], &[]).unwrap();
    assert!((0..65_536).all(|_| send() == Posted::Queued));
    assert_eq!(send(), Posted::QueueFull);
}

#[test]
fn callbacks_hear_of_faults_and_of_changes_of_lsl_state() {
    let code = "default { touch(integer n) { state open; } } state open { touch(integer n) { n = 1 / n; } moving_end() {} }";
    let ((state, script), (told, heard)) = (start(virtual_time(), &Linker::new(), code), unbounded());
    let tell = told.clone();
    state
        .on_state_change(move |script, name| tell.send(format!("{} enters {name}", script.name())).unwrap())
        .unwrap();
    state
        .on_fault(move |script, fault| {
            told.send(fault.kind.to_string()).unwrap();
            script.reset().unwrap()
        })
        .unwrap();
    let touch = || script.post("touch", &[Value::Integer(0)]).and_then(|_| state.run(None)).unwrap();
    touch();
    assert_eq!(script.handlers().unwrap(), ["touch", "moving_end"]);
    touch();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["s enters open", "Math Error", "s enters default"]);
}

#[test]
fn an_instance_is_stopped_started_and_timed() {
    let (settings, code) = (
        Settings { time_scripts: true, ..Settings::default() },
        "default { touch(integer n) { while (n--) llSqrt(n); } }",
    );
    let (state, script) = start(settings, &Linker::new(), code);
    script.stop().unwrap();
    assert_eq!(script.info().unwrap().activity, ScriptActivity::Stopped);
    script.start().unwrap();
    script.post("touch", &[Value::Integer(100_000)]).and_then(|_| state.run(None)).unwrap();
    assert!(script.processor_time().unwrap().unwrap() > Duration::from_micros(10));
    assert_eq!(start(Settings::default(), &Linker::new(), code).1.processor_time().unwrap(), None);
}

#[test]
fn states_share_an_engine_and_a_module_and_keep_their_own_builtins() {
    let (engine, calls) = (Engine::new(with_worker()).unwrap(), Arc::new(AtomicI32::new(0)));
    let linker_of = |step: i32| {
        let (mut linker, calls) = (Linker::new(), calls.clone());
        linker.builtin("bump", move || calls.fetch_add(step, Relaxed) + step).unwrap();
        linker
    };
    let module = Module::compile(
        &engine,
        &linker_of(0),
        "m.lsl",
        "integer f() { return bump(); } default { timer() {} }",
    )
    .unwrap();
    let results = [1, 10].map(|step| {
        let state = State::new(&engine, &linker_of(step)).unwrap();
        let script = state.instantiate(&module, "m").unwrap();
        assert!(Arc::ptr_eq(&state.lock().unwrap().program(script.id()).unwrap(), module.program()));
        script.function::<(), i32>("f").unwrap().call(&state, ()).unwrap()
    });
    assert_eq!(results, [1, 11]);
    let refusal = |engine| {
        State::new(engine, &Linker::new()).unwrap().instantiate(&module, "m").err().unwrap().to_string()
    };
    assert!(refusal(&engine).contains("needs the builtin integer bump()"));
    assert!(refusal(&Engine::new(Settings::default()).unwrap()).contains("another engine"));
}

#[test]
fn one_text_under_two_names_is_one_program_and_each_fault_names_its_own_file() {
    let state = State::standalone(Settings::default()).unwrap();
    let sources = ["a.lsl", "b.lsl"]
        .map(|name| Source::new(name, "f(integer n) { n = 1 / n; } default { timer() {} }"));
    let scripts = state.lock().unwrap().load(&sources, &LoadOptions::default()).unwrap();
    let [a, b] = [0, 1].map(|index| state.lock().unwrap().program(scripts[index]).unwrap());
    assert!(Arc::ptr_eq(&a, &b));
    assert!(
        state
            .call_named(scripts[1], "f", &[Value::Integer(0)])
            .unwrap_err()
            .to_string()
            .contains("at b.lsl:1")
    );
}

#[cfg(feature = "lua")]
mod glue {
    use super::*;

    fn run(state: &State, code: &str) {
        state
            .lock()
            .unwrap()
            .run_string(format!("local lsl, lunatik = require 'lsl', require 'lunatik'; {code}"))
            .unwrap();
    }

    fn twice() -> Linker {
        let mut linker = Linker::new();
        linker.builtin("twice", |n: i32| 2 * n).unwrap().builtin("llGetAttached", || 5).unwrap();
        linker
    }

    #[test]
    fn glue_wraps_a_builtin_and_the_hosts_is_back_when_it_is_withdrawn() {
        let (state, f) = evaluator(&twice(), "twice(3) + llGetAttached()");
        assert_eq!(f(&state).unwrap(), "11");
        run(&state, "lsl.builtin('twice', function(script, n) return 100 + script:original(n + 1) end)");
        run(&state, "lsl.builtin('llGetAttached', function(script) return 1000 * script:original() end)");
        assert_eq!(f(&state).unwrap(), "5108");
        run(&state, "lsl.builtin('twice', nil); lsl.builtin('llGetAttached', nil)");
        assert_eq!(f(&state).unwrap(), "11");
    }

    #[test]
    fn glues_defaults_come_after_the_host() {
        let (state, f) = evaluator(&twice(), "llGetAttached() + llGetLinkNumber()");
        run(
            &state,
            "lsl.defaults { llGetAttached = function() return 0 end, llGetLinkNumber = function() return 10 end }",
        );
        assert_eq!(f(&state).unwrap(), "15");
    }

    #[test]
    fn a_policy_and_a_hook_see_a_builtin_that_was_called_in_place_before() {
        let (state, f) = evaluator(&twice(), "twice(3)");
        assert_eq!(f(&state).unwrap(), "6");
        run(&state, "lunatik.on('call', function(_, name, result) seen = name .. result end)");
        assert_eq!(f(&state).unwrap(), "6");
        assert_eq!(state.lock().unwrap().run_string("return seen").unwrap().unwrap(), "twice6");

        let (state, f) = evaluator(&twice(), "twice(3)");
        assert_eq!(f(&state).unwrap(), "6");
        run(&state, "lunatik.policy('call', { 'twice' }, function() return false end)");
        assert!(f(&state).unwrap_err().contains("twice: denied by policy"));
    }

    #[test]
    fn only_the_builtins_that_glue_names_stop_their_script() {
        let own = Arc::new(OnceLock::<State>::new());
        let has_stopped = {
            let own = own.clone();
            move || own.get().unwrap().lock().is_ok()
        };
        let mut linker = Linker::new();
        linker.builtin("named", has_stopped.clone()).unwrap().builtin("other", has_stopped).unwrap();
        let (state, f) = evaluator(&linker, "10 * named() + other()");
        run(
            own.get_or_init(|| state.clone()),
            "lunatik.policy('call', { 'named' }, function() return true end)",
        );
        assert_eq!(f(&state).unwrap(), "10");
        state.close();
    }
}
