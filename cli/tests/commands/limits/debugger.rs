//! "The debugger". The output that waits for it has a test beside it.

use std::time::Duration;

use lunatik::debug::{Debugger, Motion, Notice};
use serde_json::json;

use super::{Input, KIB, MIB, check, padded};
use crate::dap::{answers, framed, request};
use crate::support::*;

const SMALL: &str = "integer g; default { state_entry() {\n g = 1;\n } }";

fn debug(shell: &Shell, code: &str, commands: &str, options: &[&str]) -> (bool, String) {
    shell.write("a.lsl", code);
    outcome(shell.capped_piping(&[&["debug", "a.lsl"], options].concat(), commands))
}

/// Succeeds only if it also says, or does not say, that text.
fn saying((is_well, said): (bool, String), text: &str, is_wanted: bool) -> (bool, String) {
    (is_well && said.contains(text) == is_wanted, said)
}

#[test]
fn statements_times_variables() {
    // The 1,024 declarations are statements too, and the print and the return count as four.
    check(4096 - 1024 - 4, "more than 4194304", |shell, n| {
        let locals: String = (0..1024).map(|number| format!("integer v{number} = {number};")).collect();
        let code =
            format!("default {{ state_entry() {{ {locals} {}\nprint(v1); }} }}", "v1 += v2;".repeat(n));
        saying(debug(shell, &code, "break 2\ncontinue\nprint v1", &[]), &format!("\n{}\n", 1 + 2 * n), true)
    });
}

#[test]
fn breakpoints() {
    check(10_000, "no more than 10000 places", |shell, n| {
        let handlers = (0..n).map(|number| format!("state s{number} {{ timer() {{ }} }}\n"));
        let code = format!("{SMALL}\n{}", handlers.collect::<String>());
        saying(debug(shell, &code, "break timer", &[]), "breakpoint 1: ", true)
    });
    check(1000, "no more than 10000 places", |shell, lines| {
        let code: String = (0..10 * lines)
            .map(|number| format!("f{number}() {{ g = 1; }}{}", if number % 10 == 9 { "\n" } else { "" }))
            .collect();
        let commands: String = (1..=lines).map(|line| format!("break {line}\n")).collect();
        debug(shell, &(code + SMALL), &commands, &[])
    });
}

#[test]
fn an_expression() {
    let print = |shell: &Shell, text: String| debug(shell, SMALL, &format!("print {text}"), &[]);
    check(16 * KIB, "at most 16 KiB", |shell, n| {
        saying(print(shell, padded("6 *", n - 1) + "7"), "\n42\n", true)
    });
    // 1 MiB and twice 64 KiB, less what a text takes beside its bytes.
    check(1024 + 2 * 64 - 1, "Stack-Heap Collision", |shell, kib| {
        let (marks, filling) = ("a".repeat(kib), "b".repeat(KIB));
        print(shell, format!(r#"llStringLength(llReplaceSubString("{marks}", "a", "{filling}", 0))"#))
    });
    // Only a condition can hold a loop. A turn of this one costs about 44 units, with its way out.
    check(9, "takes too long", |shell, millions| {
        let turns = (millions * 1_000_000 + 500_000) / 44;
        let commands = format!("break 2 if TRUE) {{ integer i; while (++i < {turns}); }} if (TRUE\ncontinue");
        saying(debug(shell, SMALL, &commands, &[]), "takes too long", false)
    });
}

#[test]
fn a_backtrace() {
    for (frames, last) in [(20_000, "#19999 default.state_entry at a.lsl:3"), (20_001, "#19999 f at a.lsl:1")]
    {
        let code =
            "f(integer n) { if (n > 2) f(n - 1);\nelse print(0); }\ndefault { state_entry() { f(N); } }";
        let code = code.replace('N', &frames.to_string());
        let (is_well, said) = debug(&Shell::new(), &code, "break 2\ncontinue\nbacktrace", &["--memory=16M"]);
        assert_eq!((is_well, said.lines().last()), (true, Some(last)));
    }
}

/// `text(n)` has so many bytes.
const TEXT: &str = r#"string text(integer n) {
    string s = "x"; while (llStringLength(s) < n) s += s; return llGetSubString(s, 0, n - 1); }"#;

/// The script is held before its first touch.
fn attached(shell: &Shell, code: &str) -> (Process, Debugger) {
    let daemon = shell.capped_daemon(&["--no-data"]);
    shell.write("a.lsl", format!("{TEXT} {code}"));
    shell.ok(&["load", "s", "a.lsl", "--memory=64M"]);
    eventually("it has started", || shell.activity("s", "a").unwrap() == "idle");
    (daemon, Debugger::attach(&shell.path("socket"), "s", "a").unwrap())
}

#[test]
fn an_answer() {
    let shell = Shell::new();
    let globals: String = (0..30).map(|number| format!("string s{number};")).collect();
    let copies: String = (1..30).map(|number| format!("s{number} = s0;")).collect();
    let code = format!("{globals} default {{ state_entry() {{ s0 = text({}); {copies} }} }}", 2 * MIB - 2);
    let (_daemon, debugger) = attached(&shell, &code);
    let shown = ["s0", r#"s0 + "x""#].map(|text| debugger.evaluate(0, text).unwrap().value.unwrap());
    assert_eq!(shown.map(|it| (it.len(), it.ends_with("..."))), [(2 * MIB, false), (2 * MIB + 3, true)]);

    let globals = debugger.variables(lunatik::debug::Scope::Globals).unwrap();
    let bytes: Vec<_> = globals.into_iter().map(|it| it.value.unwrap().len()).collect();
    assert_eq!((bytes[0], bytes[29]), (2 * MIB, 100 + "...".len()));
    assert!(bytes.iter().sum::<usize>().abs_diff(4 * MIB) < 4 * KIB, "{bytes:?}");
}

#[test]
fn a_line_of_output() {
    let shell = Shell::new();
    let (_daemon, debugger) =
        attached(&shell, r#"default { touch_start(integer n) { print(text(n - 1) + "."); } }"#);
    debugger.resume(Motion::Continue).unwrap();
    for (bytes, last) in [(MIB, '.'), (MIB + 1, 'x')] {
        shell.ok(&["post", "s/a", "touch_start", &bytes.to_string()]);
        let mut notices = std::iter::from_fn(|| debugger.wait(Duration::from_secs(60)));
        let line =
            notices.find_map(|it| if let Notice::Output { text, .. } = it { Some(text) } else { None });
        assert!(line.is_some_and(|line| line.len() == MIB && line.ends_with(last)));
    }
}

#[test]
fn a_line_at_the_prompt() {
    for end in ["", "\n", "\r\n"] {
        check(MIB, "at most 1024 KiB", |shell, n| {
            saying(debug(shell, SMALL, &(padded("print 6 * 7", n) + end), &[]), "\n42\n", true)
        });
    }
}

#[test]
fn an_editors_requests() {
    const THREADS: &str = r#"{ "seq": 1, "command": "threads" }"#;
    let header = |n| padded("Content-Type: text/json", n - 2) + "\r\n";
    let disassemble = |n| json!({ "memoryReference": "0x100000000", "instructionCount": n });
    let cases: [(usize, &str, Input); 4] = [
        (4 * MIB, "at most 4 MiB", &|n| framed(&padded(THREADS, n))),
        (8 * KIB, "at most 8 KiB", &|n| header(n) + &framed(THREADS)),
        (8 * KIB, "at most 8 KiB", &|n| framed(THREADS).replacen('\n', &format!("\n{}", header(n)), 1)),
        (65_536, "at most 65536", &|n| request("disassemble", disassemble(n))),
    ];
    for (limit, refusal, message) in cases {
        check(limit, refusal, |shell, n| {
            shell.write("a.lsl", SMALL);
            let launch = request("launch", json!({ "program": "a.lsl" }));
            let answers = answers(shell, &(launch + &message(n) + &framed(THREADS)));
            assert_eq!(answers.last().unwrap(), "ok", "the session did not go on");
            (answers == ["ok"; 3], answers.join("\n"))
        });
    }
}
