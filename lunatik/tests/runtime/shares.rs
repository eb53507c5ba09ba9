//! What a script pays for beside its own instructions: its builtins' time, and its waiting events.

use crate::support::*;

const CALLING_FOREVER: &str = "on state_entry; again:; call llGetNumberOfPrims; POP; JUMP again";

/// Gives it a builtin that counts its calls, takes so many steps of Lua, and then does `more`.
fn with_builtin_of(steps: u32, fixture: Fixture, more: &str) -> Fixture {
    let body = format!("calls = calls + 1; for _ = 1, {steps} do end; {more}; return 1");
    fixture.check(&format!("calls = 0; lsl.builtin('llGetNumberOfPrims', function(script) {body} end)"), "");
    fixture
}

fn take_turns(fixture: &Fixture, count: usize) {
    let locked = fixture.state.lock().unwrap();
    (0..count).for_each(|_| assert!(locked.turn()));
}

#[test]
fn a_loop_round_a_slow_builtin_gives_way() {
    let fixture = Fixture::new();
    let slow = "calls = 0; lsl.builtin('llGetNumberOfPrims', function()
        local time = require('lunatik').time; local start = time(); calls = calls + 1
        while time() < start + 0.02 do end
        return 1
    end)";
    fixture.check(slow, "");
    fixture.load("slow", CALLING_FOREVER);
    fixture.state.settle().unwrap();
    // By fuel alone its slice would hold some five hundred calls.
    fixture.check("calls < 200", "true");
}

#[test]
fn a_loop_round_a_costly_builtin_sits_out_the_turns_that_it_has_used() {
    let fixture = with_builtin_of(5_000_000, Fixture::new(), "");
    fixture.load("costly", CALLING_FOREVER);
    fixture.load("plain", ENDLESS);
    take_turns(&fixture, 100);
    fixture.check("calls > 0 and calls < 25", "true");
}

#[test]
fn a_few_costly_events_fill_a_turn() {
    // It is too short to be preempted.
    let fixture = with_builtin_of(200_000, Fixture::new(), "script:post('touch', 1)");
    let handler = "call llGetNumberOfPrims; RETURN";
    fixture.load("chatter", &format!("on state_entry; {handler}; on touch; {handler}"));
    take_turns(&fixture, 1);
    fixture.check("calls > 0 and calls < 10", "true");
}

#[test]
fn under_a_virtual_clock_a_builtins_time_changes_no_order() {
    let fixture = with_builtin_of(5_000_000, Fixture::with_virtual_clock(), "");
    let calls = "call llGetNumberOfPrims; POP; ".repeat(10);
    fixture.load("a", &format!("on state_entry; {calls} PUSHARGI 1; PRINT 1; RETURN"));
    fixture.load("b", "on state_entry; PUSHARGI 2; PRINT 1; RETURN");
    assert_eq!(fixture.run(), ["1", "2"]);
}

#[test]
fn waiting_events_hold_half_a_mebibyte_or_the_scripts_memory() {
    let fixture = Fixture::new();
    let source = "default { touch(integer n) {} link_message(integer l, integer n, string s, key k) {} }";
    for (memory, text_bytes, taken) in [(64, 8192, 64), (64, 65535, 9), (64, 65536, 8), (1024, 65536, 16)] {
        let flood = format!(
            "local script, count = lsl.load('s', {{ source = '{source}', memory = {memory} << 10 }}), 0
            while script:post('link_message', 0, 0, ('x'):rep({text_bytes}), '') do count = count + 1 end
            return count .. ' ' .. tostring(script:post('touch', 1))"
        );
        fixture.check(&flood, &format!("{taken} {}", taken < 64));
    }
}
