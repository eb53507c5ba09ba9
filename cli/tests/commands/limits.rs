//! Limits of docs/limits.md, each at its figure and one past it, under caps on memory and time.

use crate::support::Shell;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const IDLE: &str = "default { touch(integer n) { } }";

/// `attempt(n)` succeeds at the limit, and fails past it with a message that holds `refusal`.
#[track_caller]
fn check(limit: usize, refusal: &str, attempt: impl Fn(&Shell, usize) -> (bool, String)) {
    let (is_taken, said) = attempt(&Shell::new(), limit);
    assert!(is_taken, "{limit} was refused, as only more should be with {refusal:?}: {said:.500}");
    let (is_taken, said) = attempt(&Shell::new(), limit + 1);
    assert!(!is_taken && said.contains(refusal), "{limit} + 1 was not refused with {refusal:?}: {said:.500}");
}

fn run(shell: &Shell, file: &str, content: String, options: &[&str]) -> (bool, String) {
    shell.write(file, content);
    shell.capped(&[&["run", "--clock=virtual", "--lua-time=60s", file], options].concat())
}

fn padded(start: &str, bytes: usize) -> String {
    start.to_owned() + &" ".repeat(bytes - start.len())
}

#[test]
fn files_and_options() {
    check(MIB, "1 MiB", |shell, n| run(shell, "a.lsl", padded(IDLE, n), &[]));
    check(4 * MIB, "4 MiB", |shell, n| run(shell, "a.lua", padded("", n), &[]));
    check(254, "254", |shell, n| run(shell, "a.lsl", format!("key {}; {IDLE}", "k".repeat(n)), &[]));
    check(1 << 30, "to 1G", |shell, n| run(shell, "a.lsl", IDLE.into(), &[&format!("--memory={n}")]));
    check(10_000, "10000 includes", |shell, n| {
        shell.write("empty.lslh", "");
        run(shell, "a.lsl", "#include \"empty.lslh\"\n".repeat(n) + IDLE, &[])
    });
    check(8, "8 MiB", |shell, n| {
        shell.write("blank.lslh", format!("/*{}*/", " ".repeat(MIB - 4)));
        run(shell, "a.lsl", "#include \"blank.lslh\"\n".repeat(n) + IDLE, &[])
    });
}

#[test]
fn scripts_in_a_state() {
    check(1_000_000, "at most 1000000 scripts", |shell, n| {
        let _daemon = shell.daemon_with(&["--no-data"]);
        shell.write("a.lsl", IDLE);
        shell.capped(&["load", "s", "a.lsl", &format!("--copies={n}")])
    });
}

#[test]
fn folders() {
    let folder = |shell: &Shell, path: &str| std::fs::create_dir_all(shell.path(path)).unwrap();
    check(16, "16 deep", |shell, n| {
        folder(shell, &"box/".repeat(n));
        shell.capped(&["run", "box"])
    });
    check(9, "faces", |shell, n| {
        folder(shell, "box");
        shell.write("box/object.toml", format!("faces = {n}"));
        shell.capped(&["run", "box"])
    });
    check(50_000, "50000", |shell, n| {
        folder(shell, "box");
        (0..n).for_each(|number| shell.write(&format!("box/{number}.bak"), ""));
        shell.capped(&["run", "box"])
    });
    check(24, "24 MiB", |shell, n| {
        folder(shell, "box");
        (0..n).for_each(|number| shell.write(&format!("box/{number}.txt"), "a".repeat(MIB - 100)));
        shell.capped(&["run", "box"])
    });
}

#[test]
fn builtins() {
    let helpers = r#"list first(list l, integer n) { while (llGetListLength(l) < n) l += l; return llList2List(l, 0, n - 1); }
        string text(integer n) { string s = "a"; while (llStringLength(s) < n) s += s; return llGetSubString(s, 0, n - 1); }"#;
    for (limit, refusal, code) in [
        (16_384, "Stack-Heap Collision", "print(llListSort(first([1, 0.5], N), 1, FALSE) != [])"),
        (16, "Stack-Heap Collision", "print(first([text(1 << 20)], N))"),
        (16_384, "lists of at most 16384 items", "llParticleSystem(first([ZERO_ROTATION], N))"),
        (4 * MIB, "at most 4 MiB of text", "llPlaySound(text(N), 1)"),
        (65, "Too many listens", r#"integer i; while (i++ < N) llListen(i, "", "", "")"#),
        (MIB, "could pass 1 MiB", r#"osStringReplace("a", "a", text(N))"#),
        (MIB, "would pass 1 MiB", r#"osReplaceString("a", "a", text(N), -1, 0)"#),
    ] {
        check(limit, refusal, |shell, n| {
            let source = format!("{helpers} default {{ state_entry() {{ {code}; }} }}");
            run(shell, "a.lsl", source, &["--memory=15M", "--ossl", &format!("-DN={n}")])
        });
    }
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
