//! What glue may not do, and how an accident in it ends.

use std::time::Duration;

use lunatik::report::StateActivity;
use lunatik::{LoadOptions, Settings, State};

use crate::support::*;

fn hasty() -> Fixture {
    Fixture::with(Settings { workers: 1, lua_time: Duration::from_millis(200), ..Settings::default() })
}

#[test]
fn dangerous_libraries_are_withheld() {
    let fixture = Fixture::new();
    for name in
        ["io", "debug", "package", "dofile", "loadfile", "os.execute", "os.exit", "os.remove", "string.dump"]
    {
        fixture.check(name, "nil");
    }
    fails_with(fixture.eval("require 'io'"), "--allow io");
    fixture.check("require('os').exit, load('return 1')()", "nil\t1");
    fixture.check("load('\\27Lua', 'x', 'b')", "nil\tattempt to load a binary chunk (mode is 't')");
}

#[test]
fn every_kind_of_runaway_ends_and_the_state_stays_usable() {
    let fixture = hasty();
    fixture.check("function spin() while true do end end", "");
    for code in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(spin, spin) end",
        "xpcall(error, spin)",
        "coroutine.wrap(spin)()",
        "while true do coroutine.resume(coroutine.create(function() coroutine.wrap(spin)() end)) end",
        "local x <close> = setmetatable({}, { __close = spin }); spin()",
        "coroutine.wrap(function() local x <close> = setmetatable({}, { __close = spin }); spin() end)()",
        "local c = coroutine.create(function()
            local x <close> = setmetatable({}, { __close = spin }); coroutine.yield()
         end); coroutine.resume(c); coroutine.close(c); return 1",
        "table.sort({ 1, 2, 3 }, spin)",
        "setmetatable({}, { __tostring = spin })",
    ] {
        fails_with(fixture.eval(code), "time limit");
        fixture.check("local n = 0; for i = 1, 1000 do n = n + i end; return n", "500500");
    }
    fails_with(
        fixture.load_glue("loop.lua", "\nwhile true do end"),
        "loop.lua:2: Lua ran past its time limit",
    );
}

#[test]
fn lua_is_interrupted_safely_while_it_makes_and_frees_call_frames() {
    let state =
        State::standalone(Settings { lua_time: Duration::from_millis(1), ..Settings::default() }).unwrap();
    let churn = "local function dive(n) if n > 0 then pcall(dive, 0); dive(n - 1) end end
        local function churn() while true do dive(5000); collectgarbage(); collectgarbage() end end";
    for code in ["while true do pcall(churn) end", "coroutine.wrap(churn)()"] {
        for _ in 0..50 {
            fails_with(state.lock().unwrap().run_string(format!("{churn} {code}")), "time limit");
        }
    }
}

#[test]
fn a_coroutine_that_has_yielded_is_held_to_the_limit_of_whoever_resumes_it() {
    let fixture = hasty();
    fixture.check(
        "later = coroutine.wrap(function() coroutine.yield(1) while true do end end); return later()",
        "1",
    );
    fails_with(fixture.eval("later()"), "time limit");
}

#[test]
fn coroutines_still_work_as_lua_says() {
    let fixture = Fixture::new();
    fixture.check(
        "local f = coroutine.wrap(function(a) pcall(coroutine.yield, a + 1) return 5 end); return f(1), f()",
        "2\t5",
    );
    fixture.check("coroutine.resume(coroutine.create(error), 'x', 0)", "false\tx");
    fixture.check("xpcall(error, function(e) return e .. '!' end, 'x', 0)", "false\tx!");
    fails_with(fixture.eval("coroutine.wrap(error)('inside')"), "inside");
    fails_with(fixture.eval("coroutine.wrap(coroutine.close)()"), "cannot close a running coroutine");
    fails_with(fixture.eval("local function f() coroutine.wrap(f)() end f()"), "overflow");
}

#[test]
fn the_limit_covers_calls_into_scripts_and_builtins_called_by_them() {
    let fixture = hasty();
    let script = fixture.load("c", COUNTER);
    fixture.load("loop", &format!("function f(); RETURN; {ENDLESS}"));
    for code in
        ["lsl.script('c'):call('spin')", "lsl.script('c'):call('nap', 1e9)", "lsl.script('loop'):call('f')"]
    {
        fails_with(fixture.eval(code), "time limit");
    }
    fixture.check("lsl.script('c'):call('divide', 4)", "25");
    fixture.check("lsl.builtin('llGetNumberOfPrims', function() while true do end end)", "");
    fails_with(
        fixture.state.call(script, 5, &[], || false),
        "llGetNumberOfPrims: eval:1: Lua ran past its time limit",
    );
}

#[test]
fn lua_and_lsl_that_call_each_other_without_end_overflow_cleanly() {
    let fixture = Fixture::with_workers(1);
    fixture.registry.load("s", &[image("c", COUNTER)], &copies(300)).unwrap();
    let chain = "n = 1; lsl.builtin('llGetNumberOfPrims', function() n = n + 1; return lsl.script('c.' .. n):call('prims') end)";
    fixture.check(chain, "");
    let _server = fixture.serve();
    fails_with(fixture.client().call("s", "c.1", "prims", NO_ARGUMENTS), "llGetNumberOfPrims");
    assert!(log_of(&fixture.state)[0].contains("overflow"));
    fixture.check("lsl.script('c.300'):call('add', 1)", "1");
}

#[test]
fn a_memory_bomb_ends_and_the_state_stays_usable() {
    let fixture = Fixture::with(Settings { lua_memory: 1 << 20, ..Settings::default() });
    for code in [
        "local s = 'x'; while true do s = s .. s end",
        "local t = {}; while true do t[#t + 1] = lsl.key(('x'):rep(1000) .. #t) end",
        "while true do chain = { chain } end",
    ] {
        fails_with(fixture.eval(code), "not enough memory");
    }
    fixture.check("chain = nil", "");
    fixture.check("#('x'):rep(100000)", "100000");
}

#[test]
fn a_stuck_state_is_reported_and_can_be_closed_while_others_are_served() {
    let fixture = hasty();
    // No hook runs in a finaliser. This one ends when its state is closed, as `time` then fails.
    let stuck = "local time = require('lunatik').time
        lsl.builtin('llGetNumberOfPrims', function()
            setmetatable({}, { __gc = function() while time() do end end }); collectgarbage()
        end)";
    fixture.check(stuck, "");
    fixture.load("trigger", "on state_entry; call llGetNumberOfPrims; RETURN");
    eventually("the state is stuck", || fixture.state.info().activity == StateActivity::Stuck);
    fails_with(fixture.eval("1"), "state \"s\" is stuck");

    let speaker = [image("speaker", "on state_entry; PUSHARGI 1; PRINT 1; RETURN")];
    let (other, _) = fixture.registry.load("other", &speaker, &LoadOptions::default()).unwrap();
    eventually("the other state runs, though the only worker is stuck", || log_of(&other) == ["1"]);
    fixture.registry.close("s").unwrap();
    eventually("its scripts are freed", || fixture.registry.status().programs == 1);
}
