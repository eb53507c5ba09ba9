//! "The other tools". The number and the bytes of a profile's stacks have tests beside them.

use serde_json::Value;

use super::{IDLE, KIB, check, padded};
use crate::support::*;
use crate::terminal::Terminal;

#[track_caller]
fn json(shell: &Shell, arguments: &[&str]) -> Value {
    serde_json::from_str(&succeeded(shell.capped_command(arguments).output().unwrap())).unwrap()
}

#[test]
fn a_line_of_the_console() {
    check(64 * KIB, "at most 64 KiB", |shell, n| {
        shell.write("a.lsl", IDLE);
        outcome(shell.capped_piping(&["run", "--console", "a.lsl"], &(padded("/touch", n) + "\n")))
    });
}

#[test]
fn rows_of_top() {
    let shell = Shell::new();
    let _daemon = shell.capped_daemon(&["--no-data"]);
    shell.write("a.lsl", IDLE);
    shell.ok(&["load", "s", "a.lsl", "--copies=10001"]);
    // A sample leaves out the scripts of a state that is slow to let it look.
    eventually("it shows 10,000 scripts", || {
        json(&shell, &["top", "--json", "--rows=10000"])["scripts"].as_array().unwrap().len() == 10_000
    });
    assert!(shell.capped(&["top", "--rows=10001"]).1.contains("not in 1..=10000"));
}

#[test]
fn rows_of_a_profile() {
    let shell = Shell::new();
    shell.write("a.lsl", "default { state_entry() { } }");
    shell.write("a.lua", "for n = 1, 10001 do require('lsl').load('a.lsl', { name = 's' .. n }) end");
    let profile = json(&shell, &["profile", "--json", "--lua-time=60s", "a.lua"]);
    assert_eq!(profile["scripts"].as_array().unwrap().len(), 10_000);
}

#[test]
fn frames_of_a_profiles_stack() {
    for (calls, frames) in [(47, 47), (48, 48), (49, 48)] {
        let shell = Shell::new();
        let (work, too_long_to_inline) =
            ("integer i; while (++i < 3000000) g = g * 3 + i;", "g *= g + n;".repeat(200));
        let code = format!(
            "integer g; f(integer n) {{ if (n > 1) {{ f(n - 1); {too_long_to_inline} }} else {{ {work} }} }}
            default {{ state_entry() {{ f({calls}); }} }}"
        );
        shell.write("a.lsl", code);
        let profile = json(&shell, &["profile", "--json", "--tier=interpreter", "a.lsl"]);
        // The file and the handler come first.
        assert_eq!(profile["stacks"][0]["frames"].as_array().unwrap().len(), 2 + frames);
    }
}

#[test]
fn what_a_test_keeps() {
    for (limit, failure, body) in [
        (
            20_000,
            "1 is gone",
            "say() local first = test.chat()[1] assert(first == '1', first - 1 .. ' is gone')",
        ),
        (
            10_000,
            "1 is gone",
            "say() local first = test.calls('llOwnerSay')[1][1] assert(first == '1', first - 1 .. ' is gone')",
        ),
        (10_000, "and 1 more faults", "fault() for _ = 1, 10000 do test.faults 'meant' end"),
    ] {
        check(limit, failure, |shell, n| {
            let code = format!(
                "local world, test, lunatik = require 'world', require 'test', require 'lunatik'
                local function say()
                    test.run(world.rez {{}}, 'integer n; while (n < {n}) llOwnerSay((string)(++n));')
                end
                local function fault()
                    for _ = 1, {n} do lunatik.after(0, function() error 'meant' end) end
                    test.wait(1)
                end
                test('it', function() {body} end)"
            );
            shell.write("a_test.lua", code);
            shell.capped(&["test", "--timeout=1h", "--lua-time=60s"])
        });
    }
}

#[test]
fn the_shells_history() {
    let shell = Shell::new();
    let _daemon = shell.capped_daemon(&[]);
    shell.ok(&["new", "s"]);
    std::fs::create_dir_all(shell.path("state/lunatik")).unwrap();
    shell.write("state/lunatik/history", (1..1000).map(|entry| format!("{entry}\n")).collect::<String>());
    for (entry, oldest) in [(1000, 1), (1001, 2)] {
        let mut terminal = Terminal::open(&shell, &["shell", "s"]);
        terminal.enter("s> ", &format!("{entry}\r"), &format!("\n{entry}\r\n"));
        terminal.enter("s> ", "\x04", "\n");
        assert_eq!(terminal.status(), Some(0));
        let history = std::fs::read_to_string(shell.path("state/lunatik/history")).unwrap();
        assert!(history.lines().filter_map(|line| line.parse::<u32>().ok()).eq(oldest..=entry));
    }
}
