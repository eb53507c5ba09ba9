//! `lunatik debug`: the prompt, on a terminal and off one.

use crate::support::*;
use crate::terminal::Terminal;

const PROMPT: &str = "(lunatik) ";
pub const SUM: &str = include_str!("../dap/sum.lsl");
pub const SPIN: &str = "integer go = TRUE; integer turns;
default { state_entry() {
    integer mark = 77;
    while (go)
        ++turns;
    llOwnerSay(\"left with \" + (string)mark);
} }";

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("sum.lsl", SUM);
    shell.write("spin.lsl", SPIN);
    shell
}

fn turns(shell: &Shell) -> String {
    shell.ok(&["eval", "s", "require('lsl').script('spin').globals.turns"])
}

fn tier(shell: &Shell) -> serde_json::Value {
    shell.json(&["top", "--json"])["scripts"][0]["tier"].take()
}

#[track_caller]
fn await_native_turns(shell: &Shell) {
    let before = turns(shell);
    eventually("it spins natively", || turns(shell) != before && tier(shell) == "native");
}

/// Types each line and waits for its answer.
#[track_caller]
fn converse(terminal: &mut Terminal, exchanges: &[(&str, &str)]) {
    for (line, answer) in exchanges {
        terminal.enter(PROMPT, &format!("{line}\r"), answer);
    }
}

#[track_caller]
fn quit(mut terminal: Terminal) {
    terminal.enter(PROMPT, "q\r", "\n");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn a_script_is_stopped_stepped_examined_and_changed() {
    let shell = shell();
    let mut terminal = Terminal::open(&shell, &["debug", "sum.lsl"]);
    converse(
        &mut terminal,
        &[
            ("b twice if n == 2", "breakpoint 1: twice at sum.lsl:4 if n == 2"),
            ("c", "breakpoint 1, in twice at sum.lsl:4\r\n=>    4      integer result = n * 2;"),
            ("bt", "state_entry at sum.lsl:12"),
            ("n", "=>    5      return result;"),
            ("locals", "integer n = 2\r\ninteger result = 4"),
            ("set result = 100", "\nresult = 100\r\n"),
            ("up", "=>   12"),
            ("p llList2String(items, 1) + (string)i", "\n\"two2\"\r\n"),
            ("list", "     11          for (i = 0; i < 4; ++i) {\r\n=>   12"),
            ("down", "#0 twice"),
            ("info b", "hit once"),
            ("delete 1", "\n"),
            ("fin", "state_entry at sum.lsl:12"),
            ("operands", "= 100"),
            ("disas", "=> 0x"),
            ("si", "=> 0x"),
            ("n", "=>   11"),
            ("b 14", "sum.lsl:15"),
            ("c", "=>   15"),
            ("globals", "integer total = 108"),
            ("post touch_start 4", "\n"),
            ("queue", "\ntouch_start(4)"),
            ("c", "total 108\r\n27\r\nnothing more can happen"),
        ],
    );
    quit(terminal);
}

#[test]
fn an_empty_line_repeats_a_step() {
    let shell = shell();
    let mut terminal = Terminal::open(&shell, &["debug", "sum.lsl"]);
    converse(&mut terminal, &[("b 12", "breakpoint 1"), ("c", "=>   12"), ("s", "=>    4"), ("", "=>    5")]);
    quit(terminal);
}

#[test]
fn lines_that_are_pasted_are_taken_one_by_one() {
    let shell = shell();
    let mut terminal = Terminal::open(&shell, &["debug", "sum.lsl"]);
    terminal.enter(PROMPT, "b 12\rc\r", "=>   12");
    quit(terminal);
}

#[test]
fn a_fault_keeps_its_frames() {
    let shell = shell();
    let mut terminal = Terminal::open(&shell, &["debug", "sum.lsl"]);
    converse(
        &mut terminal,
        &[
            ("post touch_start 0", "\n"),
            ("c", "fault: Math Error"),
            ("locals", "integer divisor = 0"),
            ("set divisor = 1", "cannot be set at a fault"),
            ("c", "the script has faulted"),
        ],
    );
    assert_eq!(terminal.status(), Some(1));
}

#[test]
fn control_c_pauses() {
    let shell = shell();
    shell.write("loop.lsl", "default { state_entry() { llOwnerSay(\"be\" + \"gun\"); while (TRUE); } }");
    let mut terminal = Terminal::open(&shell, &["debug", "loop.lsl"]);
    converse(&mut terminal, &[("c", "begun")]);
    terminal.press("\x03");
    terminal.expect("state_entry at loop.lsl:1");
    terminal.enter(PROMPT, "dropped\x03", "\n");
    quit(terminal);
}

#[test]
fn a_native_loop_in_a_daemon_is_attached_to_and_let_go() {
    let shell = shell();
    let _daemon = shell.daemon_with(&["--tier", "native"]);
    shell.ok(&["load", "s", "spin.lsl"]);
    await_native_turns(&shell);
    let mut terminal = Terminal::open(&shell, &["debug", "s/spin"]);
    terminal.expect("spin is stopped in ");
    converse(&mut terminal, &[("locals", "integer mark = "), ("set turns = 5", "\nturns = 5\r\n")]);
    assert_eq!(tier(&shell), "interpreter");
    shell.load_tally("s");
    assert_eq!((shell.count("s/tally"), &*turns(&shell)), (7, "5\n"));
    converse(&mut terminal, &[("set go = FALSE", "\ngo = 0"), ("detach", "\n")]);
    assert_eq!(terminal.status(), Some(0));
    eventually("it goes on", || shell.ok(&["logs", "s"]).contains("left with 77"));
}

#[test]
fn a_debugger_that_detaches_leaves_no_warning_in_the_log() {
    let shell = shell();
    let mut daemon = shell.daemon();
    shell.ok(&["load", "s", "spin.lsl"]);
    for _ in 0..12 {
        assert!(shell.piping(&["debug", "s/spin"], "detach\n").status.success());
    }
    let errors = daemon.0.stderr.take().unwrap();
    daemon.terminate();
    let log = std::io::read_to_string(errors).unwrap();
    assert!(!log.contains("dropped a client"), "{log}");
}

#[test]
fn a_debugger_that_is_killed_lets_the_script_go_on() {
    let shell = shell();
    let _daemon = shell.daemon_with(&["--tier", "native"]);
    shell.ok(&["load", "s", "spin.lsl"]);
    let terminal = Terminal::open(&shell, &["debug", "s/spin"]);
    terminal.expect(PROMPT);
    assert_eq!(shell.activity("s", "spin").unwrap(), "debugged");
    shell.fails(&["debug", "s/spin"], "another debugger is attached");
    drop(terminal);
    await_native_turns(&shell);
}

#[test]
fn a_script_that_moves_ends_the_session_and_goes_on() {
    let (shell, other) = (shell(), Shell::new());
    let _daemons = (shell.daemon(), other.daemon());
    shell.ok(&["load", "s", "spin.lsl"]);
    let mut terminal = Terminal::open(&shell, &["debug", "s/spin"]);
    converse(&mut terminal, &[("/touch", "there is no avatar"), ("b 4", "breakpoint 1"), ("c", "=>    4")]);
    converse(&mut terminal, &[("set go = FALSE", "\ngo = 0")]);
    terminal.expect(PROMPT);
    shell.ok(&["migrate", "s/spin", "--to", &other.socket()]);
    eventually("it goes on", || other.ok(&["logs", "s"]).contains("left with 77"));
    terminal.press("c\r");
    terminal.expect("the script has moved");
}

#[test]
fn an_avatar_uses_an_object_whose_script_is_debugged() {
    let stall = format!("{ROOT}/examples/tea-stall");
    let commands = "b link_message\nc\n/touch\n/pick Coffee\n2\nc\np text\nb timer\nc\np tea";
    let arguments = ["debug", &stall, "--script", "kettle", "--clock", "virtual"];
    let shown = failed(Shell::new().piping(&arguments, commands), "Coffee");
    assert!(shown.contains("[ Oolong  ]") && shown.contains("\n\"Oolong, 3\"\n"), "{shown}");
    assert!(shown.ends_with("\n\"Oolong\"\n"), "{shown}");
    failed(shell().piping(&["debug", "sum.lsl", "--no-world"], "/touch"), "there is no avatar");
}

#[test]
fn an_included_file_has_lines_of_its_own() {
    let shell = shell();
    shell.write("half.lslh", "float half(float x) {\n    return x / 2;\n}\n");
    shell.write("main.lsl", "#include \"half.lslh\"\ndefault { state_entry() {\n    print(half(3));\n} }");
    let shown = succeeded(shell.piping(&["debug", "main.lsl"], "b half.lslh:1\nc\nfinish\noperands"));
    assert!(
        shown.contains("no statement starts on line 1")
            && shown.contains("half.lslh:2\n=>    2      return x / 2;"),
        "{shown}"
    );
    assert!(shown.contains("main.lsl:3") && shown.ends_with(", or 1.5 as a float\n"), "{shown}");
    shell.ok(&["compile", "main.lsl"]);
    std::fs::remove_file(shell.path("half.lslh")).unwrap();
    let shown = succeeded(shell.piping(&["debug", "main.lso"], "b half\nc"));
    assert!(shown.contains("half.lslh cannot be read") && shown.contains("=> 0x0000"), "{shown}");
}

#[test]
fn a_script_that_is_unloaded_ends_the_session() {
    let shell = shell();
    let _daemon = shell.daemon();
    shell.ok(&["load", "s", "spin.lsl"]);
    shell.fails(&["debug", "s/spin", "--seed", "1"], "--seed <N> does not apply");
    shell.fails(&["debug", "s/absent"], "s/absent is no file, and cannot be attached to");
    let mut terminal = Terminal::open(&shell, &["debug", "s/spin"]);
    converse(&mut terminal, &[("c", "\n")]);
    shell.ok(&["unload", "s/spin"]);
    terminal.expect("the script has been unloaded");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn a_snapshot_opens_where_it_was_saved() {
    let shell = shell();
    let daemon = shell.daemon();
    shell.ok(&["load", "s", "spin.lsl"]);
    eventually("it spins", || turns(&shell) != "0\n");
    shell.ok(&["save", "s/spin", "-o", "saved"]);
    drop(daemon);
    let mut terminal = Terminal::open(&shell, &["debug", "saved"]);
    terminal.expect("state_entry at ");
    converse(
        &mut terminal,
        &[("p turns != 0", "\n1\r\n"), ("set go = 0", "\ngo = 0"), ("c", "left with 77")],
    );
    quit(terminal);
}

#[test]
fn bad_input_is_answered_and_text_stays_text() {
    let shell = shell();
    shell.write("sum.lsl", SUM.replace("n * 2;", "n * 2; // \x1b[2J"));
    let mut terminal = Terminal::open(&shell, &["debug", "sum.lsl"]);
    converse(
        &mut terminal,
        &[
            ("leap", "there is no command \"leap\""),
            ("de", "could be delete or detach"),
            ("b", "usage: break PLACE"),
            ("b 999", "sum.lsl has no code at or after line 999"),
            ("b 99999999999", "is not a number"),
            ("b nowhere", "no function or handler \"nowhere\""),
            ("b 4 if", "a condition must follow"),
            ("delete 3", "there is no breakpoint 3"),
            ("locals", "there is no frame"),
            ("post touch_start 'x", "a quotation is not closed"),
            ("breakpoints", "no breakpoints"),
            ("b 4", "breakpoint "),
            ("c", "// \\u001b[2J"),
            ("p unknown", "undefined variable `unknown`"),
            ("p n +", "the expression is not complete"),
            ("p twice(1)", "only pure builtins"),
            ("/wait 1", "does not wait"),
            ("set n = [1]", "n is of type integer, not list"),
            ("frame 7", "the frames are 0 to 1"),
            ("p n + 40", "\n40\r\n"),
        ],
    );
    quit(terminal);
}

#[test]
fn commands_come_from_a_pipe_and_files_from_any_editor() {
    let shell = shell();
    let commands = "\u{feff}break 15\r\n\r\n# a comment\r\ncontinue\r\nprint total\r\n";
    let clean = succeeded(shell.piping(&["debug", "sum.lsl"], commands));
    assert!(clean.ends_with("(string)total);\n12\n"), "{clean}");
    let wide = format!("\u{feff}{}", SUM.replace('\n', "\r\n"));
    shell.write("sum.lsl", wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(succeeded(shell.piping(&["debug", "sum.lsl"], commands)), clean);
    assert!(failed(shell.piping(&["debug", "sum.lsl"], "leap\np 6 * 7"), "no command").ends_with("\n42\n"));
    let chosen = succeeded(shell.piping(&["debug", "sum.lsl", "spin.lsl", "--script", "spin"], "p go"));
    assert!(chosen.starts_with("spin is stopped") && chosen.ends_with("\n1\n"), "{chosen}");
}

#[test]
fn an_image_without_names_is_shown_as_bytecode() {
    let shell = shell();
    shell.assemble("bare.lso", ENDLESS);
    let shown = succeeded(shell.piping(&["debug", "bare.lso"], "b state_entry+0\nc\nlist\nstep"));
    assert!(shown.contains("state_entry+0x0\n=> 0x0000") && shown.contains("JUMP"), "{shown}");
    assert!(shown.lines().last().is_some_and(|line| line.starts_with("=> 0x0001")), "{shown}");
}
