//! "A state and its glue".

use std::net::TcpListener;
use std::time::{Duration, Instant};

use super::{IDLE, KIB, MIB, check, check_cut, run};
use crate::support::Shell;

#[test]
fn scripts_in_a_state() {
    check(1_000_000, "at most 1000000 scripts", |shell, n| {
        let _daemon = shell.daemon_with(&["--no-data"]);
        shell.write("a.lsl", IDLE);
        shell.capped(&["load", "s", "a.lsl", &format!("--copies={n}")])
    });
}

#[test]
fn glue_files_in_a_state() {
    check(1024, "at most 1024 glue files", |shell, n| {
        let files: Vec<_> = (0..n).map(|number| format!("{number}.lua")).collect();
        files.iter().for_each(|file| shell.write(file, ""));
        shell.capped(&Vec::from_iter(["run"].into_iter().chain(files.iter().map(String::as_str))))
    });
}

#[test]
fn glue() {
    let script = "local s = lsl.load('a', { source = 'f(list l) {} default { touch(integer n) {} }' })";
    for (limit, refusal, code) in [
        (64, "queue full", "for _ = 1, N do assert(s:post('touch', 1)) end"),
        (255, "cannot name a script", "lsl.load('b', { image = s.image, name = ('n'):rep(N) })"),
        (
            100_000,
            "at most 100000 timers",
            "local f = function() end; for _ = 1, N do lunatik.after(1, f) end",
        ),
        (32, "32 deep", "local t = {}; for _ = 2, N do t = { t } end; lunatik.shared.t = t"),
        (1023, "at most 1 MiB", "lunatik.shared.t = ('x'):rep(N << 10)"),
        (1023, "at most 1 MiB", "lunatik.send(lunatik.state, ('x'):rep(N << 10))"),
        (
            4096,
            "mailbox full",
            "lunatik.receive(type); for n = 1, N do assert(lunatik.send(lunatik.state, n)) end",
        ),
        (63, "memory limit", "local t = {}; for n = 1, 32 * N do t[n] = ('x'):rep(32 << 10) end"),
        (63, "it holds 4 MiB", "for n = 1, N do lunatik.shared['k' .. n] = ('x'):rep(64 << 10) end"),
        (
            255,
            "mailbox full",
            "lunatik.receive(type); for _ = 1, N do assert(lunatik.send(lunatik.state, ('x'):rep(64 << 10))) end",
        ),
        (
            63,
            "limit of 64 MiB",
            "local l, t = {}, ('x'):rep(1 << 20); for n = 1, N do l[n] = t end; s:post_with(l, 'timer')",
        ),
        (16 * KIB, "more than 16384 bytes", "assert(lunatik.grep('(?x)' .. (' '):rep(N - 4), {}))"),
        (1020, "exceeded size limit", "assert(lunatik.grep(('a'):rep(N), {}))"),
        // The largest pattern is a little under 32 KiB.
        (32, "too large for a text", "assert(lunatik.grep(('a'):rep(1020), { ('b'):rep(N << 10) }))"),
    ] {
        check(limit, refusal, |shell, n| {
            let start = format!("local N, lsl, lunatik = {n}, require 'lsl', require 'lunatik'");
            run(shell, "a.lua", format!("{start}; {script}; {code}"), &[])
        });
    }
}

#[test]
fn the_name_of_a_state() {
    check(255, "longer than 255 bytes", |shell, n| {
        let _daemon = shell.daemon_with(&[]);
        shell.capped(&["new", &"n".repeat(n)])
    });
}

#[test]
fn errands() {
    check(1024, "at most 1024 moves and requests", |shell, n| {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = silent.local_addr().unwrap().to_string();
        let fetch =
            format!("require('lunatik').fetch({{ url = 'http://{address}/', timeout = 0.01 }}, type)");
        run(
            shell,
            "a.lua",
            format!("for _ = 1, {n} do {fetch} end"),
            &["--allow=net", "--allow-host", &address],
        )
    });
}

#[test]
fn lua_that_never_ends_has_its_five_seconds() {
    let (shell, start) = (Shell::new(), Instant::now());
    shell.write("a.lua", "while true do end");
    let (is_taken, said) = shell.capped(&["run", "a.lua"]);
    assert!(!is_taken && said.contains("its time limit"), "{said}");
    // No machine is too slow for this. The fence's clock is a coarse one.
    assert!(start.elapsed() > Duration::from_millis(4900));
}

#[test]
fn the_message_of_an_error() {
    check_cut(1000, |shell, n| {
        run(shell, "a.lua", format!("error(('#'):rep({n}), 0)"), &[]).1.matches('#').count()
    });
}

/// What the client of an evaluation is sent, and then what the log holds.
fn printed(shell: &Shell, lines: usize, bytes: usize) -> [String; 2] {
    let _daemon = shell.daemon_with(&["--lua-time=60s"]);
    shell.ok(&["new", "s"]);
    let code = format!("for _ = 1, {lines} do print(('#'):rep({bytes})) end");
    [&["eval", "s", &code][..], &["logs", "s"]].map(|arguments| shell.capped(arguments).1)
}

#[test]
fn what_is_printed() {
    check_cut(64 * KIB, |shell, n| printed(shell, 1, n)[1].matches('#').count());
    // A line counts some tens of bytes beside its text.
    let line_bytes = 64 * KIB - 64;
    for (reader, limit, note) in [(0, MIB, "further output is cut"), (1, 4 * MIB, "1 lines were dropped")] {
        let most = limit / (64 * KIB);
        check_cut(most, |shell, n| {
            let said = &printed(shell, n, line_bytes)[reader];
            assert_eq!(said.contains(note), n > most);
            said.matches('#').count() / line_bytes
        });
    }
}
