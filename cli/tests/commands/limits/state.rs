//! "A state and its glue".

use super::{IDLE, KIB, check, run};

#[test]
fn scripts_in_a_state() {
    check(1_000_000, "at most 1000000 scripts", |shell, n| {
        let _daemon = shell.daemon_with(&["--no-data"]);
        shell.write("a.lsl", IDLE);
        shell.capped(&["load", "s", "a.lsl", &format!("--copies={n}")])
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
    ] {
        check(limit, refusal, |shell, n| {
            let start = format!("local N, lsl, lunatik = {n}, require 'lsl', require 'lunatik'");
            run(shell, "a.lua", format!("{start}; {script}; {code}"), &[])
        });
    }
}
