//! `lunatik top`, the daemon's metrics, and the log on standard error.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;
use crate::terminal::Terminal;

/// Loads state `s`: `busy` has all the processor, `ticker` all the events, and `jammed` a full queue, 6 dropped
/// events and the most memory.
fn load_busy_state(shell: &Shell) {
    shell.assemble("busy.lso", ENDLESS);
    shell.write("ticker.lsl", "default { state_entry() { llSetTimerEvent(0.05); } timer() {} }");
    shell.write(
        "jammed.lsl",
        "string text = \"x\"; default {
            state_entry() { while (llStringLength(text) < 8192) text += text; llSleep(3600); }
            touch(integer n) {}
        }",
    );
    shell.ok(&["load", "s", "busy.lso", "ticker.lsl", "jammed.lsl"]);
    shell.ok(&["eval", "s", "for _ = 1, 70 do require('lsl').script('jammed'):post('touch', 1) end"]);
}

/// Makes a state whose Lua cannot be interrupted.
fn get_stuck(shell: &Shell, state: &str) -> Process {
    shell.ok(&["new", state]);
    let code = "setmetatable({}, { __gc = function() while true do end end }); collectgarbage()";
    let client = Process::spawn(&mut shell.command(&["eval", state, code]));
    eventually("the state is stuck", || shell.ok(&["list"]).contains("stuck"));
    client
}

fn names(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn one_sample_has_every_figure_and_is_sorted_and_cut() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    load_busy_state(&shell);
    shell.load_tally("t");
    let leader = |by| shell.json(&["top", "--json", "--sort", by, "--rows", "1"])["scripts"][0].take();
    eventually("the busy script leads, in native code", || {
        let script = leader("cpu");
        script["name"] == "busy" && script["usage"]["cpu"].as_f64() > Some(0.0) && script["tier"] == "native"
    });
    eventually("the timer has the most events", || leader("events")["name"] == "ticker");

    let all = shell.json(&["top", "--json", "--sort", "memory", "--rows", "2"]);
    assert_eq!((&all["script_count"], names(&all["scripts"]).len()), (&json!(4), 2));
    assert_eq!(names(&all["states"]), ["s", "t"]);
    let (jammed, state) = (&all["scripts"][0], &all["states"][0]);
    assert_eq!([&jammed["name"], &jammed["activity"]], ["jammed", "sleeping"]);
    for usage in [&jammed["usage"], &state["usage"]] {
        assert!(usage["queued"].as_u64() >= Some(64) && usage["dropped"] == 6, "{usage}");
        assert!(
            usage["memory"].as_u64() >= Some(8192)
                && usage["peak_memory"].as_u64() >= usage["memory"].as_u64()
        );
    }

    shell.ok(&["load", "u", "tally.lsl", "--copies", "10"]);
    let by_name = shell.json(&["top", "u", "--json", "--sort", "name", "--rows", "2"]);
    assert_eq!(names(&by_name["scripts"]), ["tally.1", "tally.2"]);

    let plain = shell.ok(&["top", "t"]);
    assert!(plain.contains("\nt/tally ") && !plain.contains("busy"), "{plain}");
    shell.fails(&["top", "absent"], "absent");
}

#[test]
fn a_stuck_state_is_shown_and_holds_up_no_other() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.load_tally("t");
    let _client = get_stuck(&shell, "a");
    let all = shell.json(&["top", "--json", "--sort", "name"]);
    assert_eq!(all["states"][0], json!({ "name": "a", "activity": "stuck", "scripts": 0, "usage": null }));
    assert_eq!(names(&all["scripts"]), ["tally"]);
}

#[test]
fn the_table_is_live_sorts_at_a_key_and_gives_the_terminal_back() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    shell.write("a.lsl", TALLY);
    shell.write(
        "large.lsl",
        format!("string text; default {{ state_entry() {{ {} }} }}", "text += text + \"x\";".repeat(12)),
    );
    shell.ok(&["load", "s", "a.lsl", "--copies", "300"]);
    shell.ok(&["load", "s", "large.lsl", "--as", "zzzzzzzz"]);

    let mut terminal = Terminal::open(&shell, &["top", "--sort", "name"]);
    assert!(!terminal.enter("s/a.1", "m", "zzzzzzzz").contains("zzz"));
    shell.ok(&["new", "QQQQQQQQ"]);
    terminal.expect("QQQQQQQQ");
    terminal.press("q");
    terminal.expect("\x1b[?1049l");
    assert_eq!(terminal.status(), Some(0));

    let mut terminal = Terminal::open(&shell, &["top", "--sort", "name"]);
    terminal.enter("s/a.1", "\x1b[F", "zzzzzzzz");
    daemon.signal(Signal::SIGSTOP);
    terminal.expect("answer");
    terminal.press("\x03");
    assert_eq!(terminal.status(), Some(0));
}

#[test]
fn what_the_daemon_says_stays_text_on_the_screen() {
    let shell = Shell::new();
    let socket = "\x1b]0;title\x07";
    let daemon = Process::daemon(&mut shell.command(&["daemon", "--socket", socket]));
    let mut terminal = Terminal::open(&shell, &["top", "--socket", socket]);
    terminal.expect("SCRIPT");
    daemon.terminate();
    assert!(!terminal.expect(r"\u0007").contains('\x07'));
    terminal.press("q");
    assert_eq!(terminal.status(), Some(0));
}

/// A daemon, and the address of its metrics.
fn daemon_with_metrics(shell: &Shell) -> (Process, String) {
    let mut daemon =
        Process::spawn(&mut shell.command(&["daemon", "--lua-time", "500ms", "--metrics", "127.0.0.1:0"]));
    let mut said = BufReader::new(daemon.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    let url = said.find_map(|line| line.strip_prefix("lunatik: metrics are at http://").map(String::from));
    (daemon, url.unwrap().strip_suffix("/metrics").unwrap().into())
}

fn request(address: &str, line: &str) -> String {
    let (mut connection, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(connection, "{line} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    connection.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn metrics_follow_the_states_and_their_names_stay_text() {
    let shell = Shell::new();
    let (_daemon, address) = daemon_with_metrics(&shell);
    load_busy_state(&shell);
    shell.load_tally(r#"a",b="\n}"#);
    let _client = get_stuck(&shell, "hung");
    let page = request(&address, "GET /metrics");
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("application/openmetrics-text"), "{page}");
    for line in [
        "lunatik_scripts 4",
        r#"lunatik_state_scripts{state="a\",b=\"\\n}"} 1"#,
        r#"lunatik_state_events_total{state="a\",b=\"\\n}"} 2"#,
        r#"lunatik_state_dropped_events_total{state="s"} 6"#,
        r#"lunatik_state_stuck{state="hung"} 1"#,
        r#"lunatik_state_stuck{state="s"} 0"#,
        "# EOF",
    ] {
        assert!(page.lines().any(|found| found == line), "{line} is not in {page}");
    }
    shell.ok(&["close", "s"]);
    assert!(!request(&address, "GET /metrics").contains(r#"state="s""#));
    assert!(request(&address, "GET /").starts_with("HTTP/1.1 404"));
    assert!(request(&address, "DELETE /metrics").starts_with("HTTP/1.1 405"));
}

#[test]
fn a_thousand_idle_connections_keep_nobody_from_the_metrics() {
    allow_many_descriptors();
    let shell = Shell::new();
    let (daemon, address) = daemon_with_metrics(&shell);
    let _idle: Vec<_> = (0..1000).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert!(request(&address, "GET /metrics").contains("lunatik_states 0"));
    eventually("the oldest have made way", || daemon.descriptors() < 200);
}

#[test]
fn a_daemon_whose_metrics_address_is_taken_does_not_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    Shell::new().fails(&["daemon", "--metrics", &address], &format!("cannot serve metrics on {address}"));
}

#[test]
fn the_log_is_filtered_by_the_option_or_else_the_environment() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("\x1b\n")).unwrap();
    shell.write("\x1b\n/tally.lsl", TALLY);
    let logged = |options: &[&str], filter: &str| {
        let output = shell
            .command(&["run", "\x1b\n/tally.lsl"])
            .args(options)
            .env("RUST_LOG", filter)
            .output()
            .unwrap();
        assert!(output.status.success() && output.stdout.is_empty());
        String::from_utf8(output.stderr).unwrap()
    };
    let info = "lunatik: info: made state \"main\"\nlunatik: info: loaded main/tally\n";
    assert_eq!(logged(&[], ""), "");
    assert_eq!(logged(&[], "info"), info);
    assert_eq!(logged(&["--log", "info"], "off"), info);
    assert_eq!(logged(&["--log", "warn"], "trace"), "");
    let debug = logged(&[], "lunatik_state::programs=debug");
    assert!(
        debug.starts_with(r"lunatik: debug: verified \u001b\n/tally.lsl") && debug.lines().count() == 1,
        "{debug}"
    );
    assert!(logged(&[], "lunatik=loud").starts_with("lunatik: RUST_LOG is ignored: "));
}
