//! What Second Life does with timers, resets, scripts that end themselves, and patterns.

use crate::support::*;

/// What `run` prints for a folder of those scripts, the first of which is `main`, in ten virtual seconds.
fn said(scripts: &[&str]) -> String {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("box")).unwrap();
    for (name, script) in ["main", "other"].iter().zip(scripts) {
        shell.write(&format!("box/{name}.lsl"), script);
    }
    let [first, second] = ["interpreter", "native"]
        .map(|tier| shell.ok(&["run", "--clock", "virtual", "--for", "10", "--tier", tier, "box"]));
    assert_eq!(first, second);
    first
}

fn entry(statements: &str) -> String {
    format!("default {{ state_entry() {{ {statements} }} }}")
}

#[test]
fn stopping_the_timer_drops_a_tick_that_is_due() {
    let script = r#"default {
        state_entry() { llSetTimerEvent(0.1); }
        timer() { llSleep(1); llSetTimerEvent(0); llOwnerSay("tick"); }
    }"#;
    assert_eq!(said(&[script]), "tick\n");
}

#[test]
fn a_script_is_reset_about_once_a_frame_whoever_asks_for_it() {
    for reset in ["llResetScript();", r#"llResetOtherScript("main");"#] {
        let rounds = said(&[&entry(&format!(r#"llOwnerSay("again"); {reset}"#))]).lines().count();
        assert!((440..=452).contains(&rounds), "{reset} ran {rounds} times");
    }
}

#[test]
fn a_script_that_stops_or_removes_itself_runs_until_it_sleeps() {
    let watcher = entry(r#"llSleep(2); llOwnerSay((string)llGetInventoryType("main"));"#);
    for (ending, left) in [(r#"llSetScriptState("main", FALSE);"#, 10), (r#"llRemoveInventory("main");"#, -1)]
    {
        // Wherever in its slice it says so.
        for calls in [0, 509, 510, 511, 512] {
            let before = format!("integer i; for (; i < {calls}; ++i) llGetKey();");
            let script =
                entry(&format!(r#"{before} {ending} llOwnerSay("last"); llSleep(1); llOwnerSay("late");"#));
            assert_eq!(said(&[&script, &watcher]), format!("last\n{left}\n"));
        }
    }
}

#[test]
fn a_script_that_has_stopped_itself_cannot_run_for_ever_and_may_think_again() {
    let stop = r#"llSetScriptState("main", FALSE);"#;
    let watcher = entry(r#"llSleep(1); llOwnerSay((string)llGetScriptState("main"));"#);
    assert_eq!(said(&[&entry(&format!("while (TRUE) {stop}")), &watcher]), "0\n");
    assert_eq!(said(&[&entry(&format!(r#"{stop} llSetScriptState("main", TRUE);"#)), &watcher]), "1\n");
}

#[test]
fn a_debugger_does_not_end_the_slice_of_a_script_that_has_removed_itself() {
    let shell = Shell::new();
    shell.write(
        "main.lsl",
        entry("llRemoveInventory(\"main\");\nllOwnerSay(\"last\");\nllSleep(1); llOwnerSay(\"late\");"),
    );
    let (_, shown) = outcome(shell.piping(&["debug", "--clock", "virtual", "main.lsl"], "break 2\nc\nc\n"));
    assert!(shown.lines().any(|line| line == "last") && !shown.lines().any(|line| line == "late"), "{shown}");
}

#[test]
fn patterns_take_the_syntax_of_the_wiki() {
    let cases = [
        (r"^\l+$", "tea"),
        (r"^[\u]+$", "TEA"),
        (r"^\L\U", "{1"),
        (r"^[^\e\l{]EA", "TEA"),
        (r"(?i)^\L", "{1"),
        (r"^[[:u:]]{2, 3}$", "TEA"),
        (r"(?i)\<TEA\>", "TEA, tea"),
        (r"^{[[:d:]]", "{1"),
        (r"a[[&&]", "a&[\nb"),
        (r"\x26..b", "a&[\nb"),
        (r"^[]s-u-]e", "tea"),
    ];
    let mut statements = String::new();
    for name in ["tea", "TEA", "{1", r"a&[\nb"] {
        statements += &format!(r#"llLinksetDataWrite("{name}", "1");"#);
    }
    for (pattern, _) in cases {
        statements += &format!("print(llList2CSV(llLinksetDataFindKeys({pattern:?}, 0, 0)));");
    }
    assert_eq!(said(&[&entry(&statements)]), cases.map(|case| format!("{}\n", case.1)).concat());
}

#[test]
fn tests_that_are_declared_in_another_order_each_time_are_the_same_tests() {
    let shell = Shell::new();
    let file = "local test, names = require 'test', {}
        for name in ('a b c d e f g h'):gmatch '%a' do names[{}] = name end
        for _, name in pairs(names) do test(name < 'e' and 'same' or name, function() assert(name ~= 'c') end) end";
    shell.write("any_test.lua", file);
    for _ in 0..3 {
        let (_, report) = outcome(shell.command(&["test", "any_test.lua"]).output().unwrap());
        assert!(report.contains("7 passed") && report.contains("1 failed"), "{report}");
    }
}
