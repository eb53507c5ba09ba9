//! Timers, messages between states, the shared table, and what a reload withdraws.

use std::time::Duration;

use lunatik::mlua::Lua;

use crate::support::{Fixture, eventually, fails_with, log_of};

fn eval_in(state: &lunatik::State, code: &str) -> String {
    let mut lines = Vec::new();
    state.lock().unwrap().eval(code.as_bytes(), ".".as_ref(), &mut lines).unwrap();
    lines.join("\n")
}

#[test]
fn timers_run_in_order_until_cancelled() {
    let fixture = Fixture::with_virtual_clock();
    let glue = "
        local function say(what) print(('%s %.1f'):format(what, lunatik.time())) end
        local ticks = lunatik.every(2, function() say 'tick' end)
        local never = lunatik.after(1, function() say 'never' end)
        lunatik.after(5, function() say 'stop'; print(ticks:cancel(), ticks:cancel()) end)
        lunatik.after(0.5, function() never:cancel(); lunatik.after(2.5, function() say 'nested' end) end)";
    fixture.load_glue("timers.lua", glue).unwrap();
    assert_eq!(fixture.run(), ["tick 2.0", "nested 3.0", "tick 4.0", "stop 5.0", "true\tfalse"]);
}

#[test]
fn a_virtual_clock_counts_timers_however_long_they_take() {
    let fixture = Fixture::with_virtual_clock();
    let pause = |_: &Lua, ()| {
        std::thread::sleep(Duration::from_millis(50));
        Ok(())
    };
    let lend = |lua: &Lua| lua.globals().set("pause", lua.create_function(pause)?);
    fixture.state.lock().unwrap().with_lua(lend).unwrap();
    let timers = "
        on_time, late = 0, 0
        for number = 1, 513 do
            lunatik.after(1, function()
                if number < 4 then pause() end
                if lunatik.time() == 1 then on_time = on_time + 1 else late = late + 1 end
            end)
        end";
    fixture.eval(timers).unwrap();
    fixture.run();
    fixture.check("on_time, late", "512\t1");
}

#[test]
fn a_timer_that_fails_is_reported_and_goes_on() {
    let fixture = Fixture::with_virtual_clock();
    fixture
        .load_glue("bad.lua", "runs = 0; lunatik.every(1, function() runs = runs + 1; error 'oops' end)")
        .unwrap();
    let log = fixture.run_for(3.5);
    fixture.check("runs", "3");
    assert!(log.len() == 3 && log.iter().all(|line| line.contains("bad.lua:1: oops")), "{log:?}");
}

#[test]
fn a_timer_that_sets_itself_again_at_once_leaves_room_for_scripts() {
    let fixture = Fixture::with_workers(1);
    fixture.eval("local function again() lunatik.after(0, again) end; again()").unwrap();
    fixture.load_source("a", r#"default { state_entry() { llSleep(0.05); llOwnerSay("awake"); } }"#).unwrap();
    eventually("the script woke", || log_of(&fixture.state) == ["awake"]);
}

#[test]
fn messages_are_copied_and_arrive_in_order() {
    let fixture = Fixture::with_workers(2);
    let other = fixture.registry.create("other").unwrap();
    fixture.check("lunatik.send('other', 1)", "false\tno receiver");
    eval_in(
        &other,
        "local lunatik = require 'lunatik'; lunatik.receive(function(from, ...) lunatik.send(from, ...) end)",
    );
    let glue = "
        lunatik.receive(function(from, n, gap, data) print(from, n, gap, data.at, data.list[2], math.type(data.x)) end)
        local data = { at = lsl.vector(1, 2, 3), list = { 1, 'two' }, x = 1.0 }
        for n = 1, 50 do assert(lunatik.send('other', n, nil, data)) end
        data.list[2] = 'changed'";
    fixture.eval(glue).unwrap();
    let wanted: Vec<_> =
        (1..=50).map(|n| format!("other\t{n}\tnil\t<1.00000, 2.00000, 3.00000>\ttwo\tfloat")).collect();
    eventually("all came back", || log_of(&fixture.state).len() == 50);
    assert_eq!(log_of(&fixture.state), wanted);

    drop(other);
    fixture.registry.close("other").unwrap();
    fixture.check("lunatik.send('other', 1)", "false\tno receiver");
}

#[test]
fn messages_and_the_shared_table_have_limits() {
    let fixture = Fixture::new();
    fixture.eval("got = 0; lunatik.receive(function() got = got + 1 end)").unwrap();
    fixture.check(
        "for n = 1, 5000 do local _, why = lunatik.send('s', n); if why then return n, why end end",
        "4097\tmailbox full",
    );
    fixture.run();
    fixture.check("got", "4096");
    for (value, wanted) in [
        ("print", "a function cannot"),
        ("('x'):rep(2 << 20)", "at most 1 MiB"),
        ("(function() local t = {}; t[1] = t; return t end)()", "never holds itself"),
    ] {
        fails_with(fixture.eval(&format!("lunatik.send('s', {value})")), wanted);
        fails_with(fixture.eval(&format!("lunatik.shared.x = {value}")), wanted);
    }
    fails_with(fixture.eval("for n = 1, 9 do lunatik.shared['k' .. n] = ('x'):rep(1e6) end"), "4 MiB");
    fixture.check(
        "lunatik.shared.k1 = nil; lunatik.shared.k9 = ('y'):rep(1e6); return #lunatik.shared.k9",
        "1000000",
    );
}

#[test]
fn states_add_to_the_shared_table_without_losing_a_step() {
    let fixture = Fixture::with_workers(2);
    std::thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let state = fixture.registry.create(name).unwrap();
            let code = "local l = require 'lunatik'; l.shared[l.state] = { 7 }; for _ = 1, 2000 do l.add('sum', 1) end";
            scope.spawn(move || eval_in(&state, code));
        }
    });
    fixture.check("lunatik.shared.sum, lunatik.shared.b[1], lunatik.shared.absent", "6000\t7\tnil");
    fixture.check("local n = 0; for _ in pairs(lunatik.shared) do n = n + 1 end; return n", "4");
    fails_with(fixture.eval("lunatik.add('a', 1)"), "integer");
}

const REGISTERS_EVERYTHING: &str = r#"
    lsl.builtin("llGetNumberOfPrims", function() return 5 end)
    lsl.builtin("integer hostOld()", function() return 1 end)
    lsl.constant("HOST_OLD", 1)
    lunatik.every(1, function() ticks = (ticks or 0) + 1 end)
    lunatik.after(0, function() lunatik.every(1, function() inner = (inner or 0) + 1 end) end)
    lunatik.receive(print)
    lunatik.policy("event", function() return false end)
"#;
const PRIMS: &str = "integer prims() { return llGetNumberOfPrims(); } default { touch_start(integer n) {} }";

#[test]
fn a_reload_withdraws_all_that_the_file_registered_and_nothing_else() {
    let fixture = Fixture::without_world();
    fixture.load_glue("host.lua", REGISTERS_EVERYTHING).unwrap();
    fixture.load_glue("other.lua", "lunatik.every(1, function() others = (others or 0) + 1 end)").unwrap();
    fixture.load_source("a", PRIMS).unwrap();
    fixture.run_for(2.5);
    fixture.check(
        "ticks, inner, others, a:call 'prims', a:post('touch_start', 1)",
        "2\t2\t2\t5\tfalse\tfiltered",
    );

    fixture.load_glue("host.lua", "").unwrap();
    fixture.run_for(2.0);
    fixture.check("ticks, inner, others, a:post('touch_start', 1)", "2\t2\t4\ttrue");
    fixture.check("lunatik.send('s')", "false\tno receiver");
    fails_with(fixture.eval("a:call 'prims'"), "llGetNumberOfPrims");
    for statement in ["hostOld();", "llAbs(HOST_OLD);"] {
        let refusal =
            fixture.load_source("b", &format!("default {{ timer() {{ {statement} }} }}")).unwrap_err();
        assert!(matches!(refusal, lunatik::Error::Compile { .. }), "{refusal}");
    }
}

#[test]
fn a_reload_that_fails_puts_everything_back() {
    let fixture = Fixture::with_virtual_clock();
    fixture.load_glue("host.lua", REGISTERS_EVERYTHING).unwrap();
    fixture.load_source("a", PRIMS).unwrap();
    let broken = r#"
        lsl.builtin("llGetNumberOfPrims", function() return 6 end)
        lunatik.every(1, function() leaked = true end)
        error "no good""#;
    fails_with(fixture.load_glue("host.lua", broken), "no good");
    fixture.run_for(2.5);
    fixture.check("ticks, leaked, a:call 'prims', a:post('touch_start', 1)", "2\tnil\t5\tfalse\tfiltered");
    fixture.check("lunatik.send('s')", "true");
}
