//! "Source".

use super::{IDLE, MIB, check, check_cut, padded, run};
use crate::support::Shell;

fn script(shell: &Shell, source: String) -> (bool, String) {
    run(shell, "a.lsl", source, &[])
}

fn numbered(count: usize, each: impl Fn(usize) -> String, separator: &str) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(separator)
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn the_language() {
    check(MIB, "1 MiB", |shell, n| script(shell, padded(IDLE, n)));
    check(254, "254", |shell, n| script(shell, format!("key {}; {IDLE}", "k".repeat(n))));
    check(300, "limit of 300", |shell, n| {
        script(shell, format!("default {{ state_entry() {{ {} }} }}", nested("{", "", "}", n)))
    });
    check(255, "255 parameters", |shell, n| {
        script(shell, format!("f({}) {{ }} {IDLE}", numbered(n, |at| format!("key k{at}"), ",")))
    });
}

#[test]
fn what_glue_declares() {
    let beside = |shell: &Shell, glue: String, source: String| {
        shell.write("a.lsl", source);
        run(shell, "glue.lua", format!("local lsl = require 'lsl'; {glue}"), &["a.lsl"])
    };
    check(255, "255 parameters", |shell, n| {
        let source = format!("default {{ state_entry() {{ any({}); }} }}", vec!["1"; n].join(","));
        beside(
            shell,
            format!("lsl.builtin('any(...)', function(_, ...) assert(#{{ ... }} == {n}) end)"),
            source,
        )
    });
    check(16, "16 events declared by glue", |shell, n| {
        let source = format!("default {{ {} }}", numbered(n, |at| format!("e{at}() {{ }}"), " "));
        beside(shell, numbered(n, |at| format!("lsl.event('e{at}()')"), "\n"), source)
    });
}

#[test]
fn includes() {
    check(64, "more than 64 deep", |shell, n| {
        (1..n).for_each(|at| shell.write(&format!("{at}.lslh"), format!("#include \"{}.lslh\"", at + 1)));
        shell.write(&format!("{n}.lslh"), IDLE);
        script(shell, "#include \"1.lslh\"".into())
    });
    check(10_000, "10000 includes", |shell, n| {
        shell.write("empty.lslh", "");
        script(shell, "#include \"empty.lslh\"\n".repeat(n) + IDLE)
    });
    check(8 * MIB, "8 MiB", |shell, n| {
        shell.write("blank.lslh", padded("", MIB));
        shell.write("rest.lslh", padded("", n - 8 * MIB));
        script(shell, "#include \"blank.lslh\"\n".repeat(8) + "#include \"rest.lslh\"\n" + IDLE)
    });
}

#[test]
fn macros_and_conditions() {
    check(256, "more than 256 deep", |shell, n| {
        script(shell, format!("#define F(x) x\ninteger i = {}; {IDLE}", nested("F(", "1", ")", n)))
    });
    check(256, "more than 256 deep", |shell, n| {
        script(shell, format!("#if {}\n{IDLE}\n#endif", nested("(", "1", ")", n)))
    });
    // Each word of `MANY` is two steps: a part of a body, and a token copied.
    check(4_000_000 / 2000, "more than 4000000 steps", |shell, n| {
        script(
            shell,
            format!("#define NONE\n#define MANY {}\n{} {IDLE}", "NONE ".repeat(1000), "MANY ".repeat(n)),
        )
    });
}

#[test]
fn the_preprocessors_output() {
    // Each byte is a statement, so the compiler gets as many as it can be given.
    check(4 * MIB, "more than 4 MiB", |shell, n| {
        let (start, end, line_ends) = ("default{timer(){", "}}", 5);
        shell.write("many.lslh", ";".repeat(1_000_000));
        let rest = ";".repeat(n - 4_000_000 - start.len() - end.len() - line_ends);
        script(shell, format!("{start}\n{}{rest}{end}", "#include \"many.lslh\"\n".repeat(4)))
    });
}

#[test]
fn diagnostics() {
    for (limit, line, heading) in [
        (100, "{ missing; }", "error: undefined"),
        (100, "{ integer idle; }", "warning: unused"),
        (20, "#error wrong", "error: #error wrong"),
        (100, "#warning odd", "warning: #warning odd"),
    ] {
        check_cut(limit, |shell, n| {
            shell.write("a.lsl", format!("default {{ timer() {{\n{} }} }}", format!("{line}\n").repeat(n)));
            shell.capped(&["check", "a.lsl"]).1.lines().filter(|said| said.starts_with(heading)).count()
        });
    }
}
