//! `lunatik shell`, on a terminal and off one.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;
use crate::terminal::Terminal;

#[track_caller]
fn leave(mut terminal: Terminal) {
    terminal.enter("s> ", "\x04", "\n");
    assert_eq!(terminal.status(), Some(0));
}

/// With state `s`, and a time limit that outlasts any test.
fn patient_daemon(shell: &Shell) -> Process {
    let daemon = Process::daemon(&mut shell.command(&["daemon", "--lua-time", "1h"]));
    shell.ok(&["new", "s"]);
    daemon
}

#[test]
fn entries_are_edited_continued_and_shown_safely() {
    let shell = Shell::new();
    let _daemon = patient_daemon(&shell);
    let mut terminal = Terminal::open(&shell, &["0"]);
    terminal.enter("s> ", "* 7\x016 \r", "\n42\r\n");
    terminal.enter("s> ", "function twice(n)\r", "\n");
    terminal.enter("s>> ", "return 2 * n end\r", "\n");
    terminal.enter("s> ", "twice(\r", "\n");
    terminal.enter("s>> ", "50), {1, 'a'}\r", "\n100\t{1, \"a\"}\r\n");
    terminal.enter("s> ", "if dropped then\r", "\n");
    terminal.enter("s>> ", "\x03", "\n");
    terminal.enter("s> ", "'\\27[2J'\r", "\n\\u001b[2J\r\n");
    terminal.enter("s> ", "error('\\7bell')\r", "lunatik: eval:1: \\u0007bell\r\n");
    terminal.enter("s> ", "x = = 1\r", "unexpected symbol");
    leave(terminal);
}

#[test]
fn names_are_completed_from_the_state() {
    let shell = Shell::new();
    let _daemon = patient_daemon(&shell);
    let setup = "greenhouse = { humidity = 71, heater = setmetatable({}, { __index = { ignite = function() return 'lit' end } }) }";
    shell.ok(&["eval", "s", setup]);
    let mut terminal = Terminal::open(&shell, &["shell", "s"]);
    terminal.enter("s> ", "1 + gree\t.hu\t\r", "\n72\r\n");
    terminal.enter("s> ", "'un'..gree\t.he\t:ig\t()\r", "\nunlit\r\n");
    shell.write("vent.lsl", "default { touch_start(integer n) {} }");
    shell.ok(&["eval", "s", "vent = require('lsl').load 'vent.lsl'"]);
    terminal.enter("s> ", "vent:han\t()[1]\r", "\ntouch_start\r\n");
    terminal.enter("s> ", "type(absent.field\t)\r", "attempt to index a nil value");
    leave(terminal);
}

#[test]
fn the_history_is_private_and_outlasts_the_shell() {
    let shell = Shell::new();
    let _daemon = patient_daemon(&shell);
    for keys in ["111 * 3\r", "\x1b[A\r"] {
        let mut terminal = Terminal::open(&shell, &["shell", "s"]);
        terminal.enter("s> ", keys, "\n333\r\n");
        leave(terminal);
    }
    assert_eq!(shell.path("state/lunatik/history").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn control_c_stops_a_runaway_entry_and_the_state_goes_on() {
    let shell = Shell::new();
    let _daemon = patient_daemon(&shell);
    shell.write("l.lsl", "spin() { while (TRUE); } default { timer() {} }");
    shell.ok(&["load", "s", "l.lsl"]);
    let mut terminal = Terminal::open(&shell, &["shell", "s"]);
    let runaways = [
        "while true do pcall(function() while true do end end) end",
        "coroutine.wrap(function() while true do end end)()",
        "require('lsl').script('l'):call('spin')",
    ];
    for (round, runaway) in runaways.iter().enumerate() {
        terminal.enter("s> ", &format!("round = {round} print(round) {runaway}\r"), "\n");
        eventually("it runs", || shell.ok(&["logs", "s"]).ends_with(&format!("{round}\n")));
        terminal.press("\x03");
        terminal.expect("lunatik: interrupted");
        terminal.enter("s> ", "for _ = 1, 1e7 do end return round + 100\r", &format!("\n10{round}\r\n"));
    }
    leave(terminal);
}

#[test]
fn standard_input_is_one_evaluation() {
    let shell = Shell::new();
    let _daemon = patient_daemon(&shell);
    assert_eq!(
        succeeded(shell.piping(&["shell", "s"], "local x = 6\nprint('hi')\nreturn x * 7\n")),
        "hi\n42\n"
    );
    assert_eq!(failed(shell.piping(&["0"], "print('so far')\nerror('no')"), "eval:2: no"), "so far\n");
    shell.fails(&["shell", "t"], "no state is named");
    shell.fails(&["--socket", "socket", "7"], "no state has the number 7");
    assert!(!shell.path("state").exists());
}
