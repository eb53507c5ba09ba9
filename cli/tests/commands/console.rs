//! The console of `lunatik run`, on a terminal and from a pipe, and `--trace`, `--worn` and `--no-world`.

use crate::support::*;
use crate::terminal::Terminal;

const PROMPT: &str = "Owner Resident> ";

/// Says all that is done to it.
const WITNESS: &str = r#"default {
    state_entry() { llListen(0, "", "", ""); llListen(5, "", "", ""); llSitTarget(<0, 0, 1>, ZERO_ROTATION); }
    touch_start(integer n) { llDialog(llDetectedKey(0), "Which?", ["one", "two"], 5); }
    listen(integer channel, string name, key id, string text) {
        llOwnerSay(name + " on " + (string)channel + ": " + text);
        if (text == "box") llTextBox(id, "Well?", 5);
        if (text == "ask") llRequestPermissions(id, PERMISSION_DEBIT);
        if (text == "later") llSetTimerEvent(100);
        if (text == "escape") llOwnerSay(llChar(27) + "[2J");
        if (text == "bye") state gone;
    }
    timer() { llSetTimerEvent(0); llOwnerSay("rang"); }
    changed(integer what) { if (what & CHANGED_LINK) llOwnerSay("prims " + (string)llGetNumberOfPrims()); }
    attach(key id) { llOwnerSay("worn " + (string)(id != NULL_KEY) + " " + (string)llGetAttached()); }
    money(key id, integer amount) { llOwnerSay("paid " + (string)amount); }
    run_time_permissions(integer granted) { llOwnerSay("granted " + (string)granted); }
}
state gone { state_entry() { llOwnerSay("farewell"); } }"#;

fn witness() -> Shell {
    let shell = Shell::new();
    shell.write("witness.lsl", WITNESS);
    shell
}

#[track_caller]
fn check(lines: &str, answers: &[&str]) {
    let output =
        succeeded(witness().piping(&["run", "--console", "--clock", "virtual", "witness.lsl"], lines));
    assert_eq!(output.lines().filter(|line| !line.starts_with(['┌', '│', '└'])).collect::<Vec<_>>(), answers);
}

#[test]
fn text_is_chat_by_the_current_avatar() {
    check(
        "\u{feff}hello\r\n/5 psst\n\n/as Ann Smith\n7\n/goto 10 10 21\nunheard\n/goto\nback\n/quit\nlate",
        &[
            "Owner Resident on 0: hello",
            "Owner Resident on 5: psst",
            "Ann Smith on 0: 7",
            "Ann Smith on 0: back",
        ],
    );
}

#[test]
fn dialogs_and_text_boxes_are_answered() {
    let answers =
        ["5: two", "5: one", "0: box", "5: 12 words", "0: 1"].map(|it| format!("Owner Resident on {it}"));
    check(
        "/touch\n2\n/touch object\n/pick one\nbox\n12 words\n/touch\n/ignore\n1",
        &answers.each_ref().map(|it| &**it),
    );
}

#[test]
fn an_avatar_sits_pays_and_wears() {
    check(
        "/sit\n/stand\n/pay 30\n/attach at chest\n/detach\n/objects",
        &[
            "prims 2",
            "prims 1",
            "paid 30",
            "worn 1 1",
            "worn 0 0",
            "Object, in inventory",
            "  witness: stopped, in state default",
        ],
    );
}

#[test]
fn permissions_are_granted_and_refused() {
    let asked = ["Owner Resident on 0: ask", "Object asks Owner Resident for PERMISSION_DEBIT"];
    check("ask\n/yes\nask\n/no", &[&asked[..], &["granted 2"], &asked, &["granted 0"]].concat());
}

#[test]
fn a_virtual_clock_waits_to_be_told() {
    let [later, early] = ["Owner Resident on 0: later", "Owner Resident on 0: early"];
    check("later\n/wait 99\nearly\n/wait 2\nlater\n/reset\n/wait 200", &[later, early, "rang", later]);
}

#[test]
fn a_piped_line_that_is_refused_fails_the_run_which_goes_on() {
    let shell = witness();
    for (line, reason) in [
        ("/dance", "no command /dance"),
        ("/touch Ghost", "nothing is named \"Ghost\""),
        ("/yes", "lunatik: Owner Resident has not been asked"),
        ("/wait soon", "write /wait SECONDS"),
        ("/pay much", "write /pay AMOUNT"),
        ("/touch\n3", "buttons are 1 to 2"),
    ] {
        let arguments = ["run", "--console", "--clock", "virtual", "witness.lsl"];
        let output = failed(shell.piping(&arguments, &format!("{line}\nstill")), reason);
        assert!(output.ends_with("on 0: still\n"), "{output}");
    }
}

#[test]
fn the_stall_does_what_its_readme_says() {
    let readme = std::fs::read_to_string(format!("{ROOT}/examples/tea-stall/README.md")).unwrap();
    let promised = readme.split("```").find_map(|block| block.strip_prefix("text\n")).unwrap();
    let arguments = ["run", "--console", "--clock", "virtual", &format!("{ROOT}/examples/tea-stall")];
    assert_eq!(succeeded(Shell::new().piping(&arguments, "/touch\n/pick Sencha\n/wait 3\n")), promised);
}

#[test]
fn a_terminal_has_a_console_that_either_key_leaves() {
    let shell = witness();
    for key in ["\x04", "\x03", "/quit\r"] {
        let mut terminal = Terminal::open(&shell, &["run", "witness.lsl"]);
        terminal.enter(PROMPT, "/touch\r", "1 [ one ]");
        terminal.enter(PROMPT, "2\r", "on 5: two");
        assert!(!terminal.enter(PROMPT, "escape\r", "\\u001b[2J").contains("\x1b[2J"));
        terminal.enter(PROMPT, "/as Ann\r", "\n");
        terminal.enter("Ann Resident> ", "/wait 1000\r", "\n");
        terminal.enter("Ann Resident> ", key, "\n");
        assert_eq!(terminal.status(), Some(0));
    }
}

#[test]
fn output_goes_above_a_half_typed_line() {
    let shell = Shell::new();
    let clock = r#"default { state_entry() { llSetTimerEvent(0.05); } timer() { llOwnerSay("tick"); } touch(integer n) {} }"#;
    shell.write("clock.lsl", clock);
    let mut terminal = Terminal::open(&shell, &["run", "clock.lsl"]);
    terminal.enter(PROMPT, "/he", "tick");
    terminal.enter(&format!("{PROMPT}/he"), "lp\r", "/quit");
}

#[test]
fn the_console_ends_when_no_script_can_be_reached_or_time_is_up() {
    let shell = witness();
    let mut terminal = Terminal::open(&shell, &["run", "witness.lsl"]);
    terminal.enter(PROMPT, "bye\r", "farewell");
    assert_eq!(terminal.status(), Some(0));
    let terminal = Terminal::open(&shell, &["run", "--for", "1s", "witness.lsl"]);
    terminal.expect(PROMPT);
    assert_eq!(terminal.status(), Some(0));
    assert_eq!(Terminal::open(&shell, &["run", "--no-console", "witness.lsl"]).status(), Some(0));
}

#[test]
fn hello_on_a_terminal_needs_no_console_and_no_lua() {
    let shell = Shell::new();
    shell.write("hello.lsl", r#"default { state_entry() { llSleep(0.1); llOwnerSay("hello"); } }"#);
    // The world does not fit in so little.
    let terminal = Terminal::open(&shell, &["run", "--lua-memory", "256K", "hello.lsl"]);
    assert_eq!(terminal.expect("hello"), "");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn a_trace_has_events_states_and_all_calls_but_the_pure() {
    let shell = Shell::new();
    shell.write(
        "a.lsl",
        r#"default {
            state_entry() { llSleep(1.5); llMessageLinked(LINK_THIS, llStringLength(llGetObjectName()), "hi", ""); }
            link_message(integer from, integer number, string text, key id) { state next; }
        }
        state next { state_entry() { llSetTimerEvent(2); } timer() { llSetTimerEvent(0); } }"#,
    );
    let output = shell.command(&["run", "--trace", "--clock", "virtual", "a.lsl"]).output().unwrap();
    let trace = String::from_utf8(output.stderr).unwrap();
    let expected = [
        "0.000  a: state_entry()",
        "0.000  a:   llSleep(1.5)",
        r#"1.500  a:   llGetObjectName() = "Object""#,
        r#"1.500  a:   llMessageLinked(-4, 6, "hi", "")"#,
        r#"1.500  a: link_message(0, 6, "hi", "")"#,
        "1.500  a: state next",
        "1.500  a: state_entry()",
        "1.500  a:   llSetTimerEvent(2.0)",
        "3.500  a: timer()",
        "3.500  a:   llSetTimerEvent(0.0)",
    ];
    assert_eq!(trace.lines().map(str::trim_start).collect::<Vec<_>>(), expected);
    assert!(output.status.success() && output.stdout.is_empty());
}

#[test]
fn scripts_are_worn_from_the_start_and_the_world_can_be_left_out() {
    let shell = Shell::new();
    shell.write("a.lsl", "default { state_entry() { llOwnerSay((string)llGetAttached()); } }");
    assert_eq!(shell.ok(&["run", "a.lsl"]), "0\n");
    assert_eq!(shell.ok(&["run", "--worn", "a.lsl"]), "6\n");
    assert_eq!(shell.ok(&["run", "--worn=neck", "a.lsl"]), "39\n");
    shell.fails(&["run", "--worn=antler", "a.lsl"], "no point of attachment");
    shell.fails(&["run", "--no-world", "a.lsl"], "llGetAttached");
    let _daemon = shell.daemon_with(&["--no-world"]);
    shell.ok(&["new", "s"]);
    shell.fails(&["eval", "s", "require 'world'"], "drop --no-world");
}
