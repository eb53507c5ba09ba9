//! `save`, `restore` and `load --keep`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::support::*;

#[test]
fn a_saved_script_goes_on_and_so_does_each_copy() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.load_tally("s");
    shell.ok(&["save", "s/tally", "-o", "saved"]);
    assert_eq!(shell.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    shell.ok(&["post", "s/tally", "touch_start", "1"]);
    shell.fails(&["restore", "saved"], "already has a script named \"tally\"");
    shell.ok(&["restore", "saved", "--as", "s/copy", "--memory", "1M"]);
    shell.ok(&["restore", "saved", "--as", "t"]);
    assert_eq!(["s/tally", "s/copy", "t/tally"].map(|script| shell.count(script)), [8, 7, 7]);
    assert_eq!(shell.ok(&["logs", "t"]), "256\n");
    assert!(shell.ok(&["list", "s"]).contains("/1048576"));

    let saved = fs::read(shell.path("saved")).unwrap();
    shell.fails(&["save", "s/missing", "-o", "saved"], "no script named");
    shell.fails(&["save", "s", "-o", "missing/saved"], "missing/saved: No such file");
    assert_eq!(fs::read(shell.path("saved")).unwrap(), saved);
}

#[test]
fn a_state_larger_than_any_frame_goes_through_a_pipe() {
    let (here, there) = (Shell::new(), Shell::new());
    let _daemons = [&here, &there].map(|shell| shell.daemon_with(&["--no-data"]));
    here.write(
        "big.lsl",
        r#"string text = "0123456789"; integer count() { return llStringLength(text); }
        grow() { while (llStringLength(text) < 5000000) text += text; } default { timer() {} }"#,
    );
    here.ok(&["load", "s", "big.lsl", "--copies", "7", "--memory", "64M"]);
    (1..=7).for_each(|copy| drop(here.ok(&["call", &format!("s/big.{copy}"), "grow"])));
    let pipe = |options: &[&str]| {
        let mut save = Process::spawn(&mut here.command(&["save", "s", "-o", "-"]));
        there
            .command(&["restore", "-"])
            .args(options)
            .stdin(Stdio::from(save.0.stdout.take().unwrap()))
            .output()
    };
    failed(pipe(&[]).unwrap(), "allow it more with --memory");
    succeeded(pipe(&["--memory", "64M"]).unwrap());
    assert_eq!(there.count("s/big.7"), 10 << 19);
}

#[test]
fn a_snapshot_grants_nothing() {
    const ALLOWED: &str = "require('lunatik').allowed.io, require('lunatik').store.note";
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.write("glue.lua", "require('lunatik').store.note = 'first'");
    shell.write("tally.lsl", TALLY);
    shell.ok(&["load", "s", "glue.lua", "tally.lsl", "--allow", "io", "--memory", "1M"]);
    shell.ok(&["eval", "s", "require('lunatik').store.note = 'second'"]);
    shell.ok(&["save", "s", "-o", "saved"]);
    shell.fails(&["restore", "saved"], "state \"s\" already exists");
    shell.fails(&["restore", "saved", "--as", "t/name"], "takes no script's name");
    shell.ok(&["restore", "saved", "--as", "bare"]);
    shell.ok(&["restore", "saved", "--as", "trusted", "--allow", "io"]);
    assert_eq!(shell.ok(&["eval", "bare", ALLOWED]), "false\tsecond\n");
    assert_eq!(shell.ok(&["eval", "trusted", ALLOWED]), "true\tsecond\n");
    assert_eq!(shell.json(&["list", "bare", "--json"])[0]["memory_limit"], 65536);
}

#[test]
fn what_is_not_a_whole_snapshot_is_refused_by_name() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.load_tally("s");
    shell.ok(&["save", "s", "-o", "saved"]);
    shell.ok(&["close", "s"]);
    let saved = fs::read(shell.path("saved")).unwrap();
    for (bytes, reason) in [
        (&[][..], "bad: this is not a snapshot"),
        (TALLY.as_bytes(), "bad: this is not a snapshot"),
        (&saved[..9], "bad: the snapshot is damaged or cut short"),
        (&saved[..saved.len() - 1], "bad: the snapshot is damaged or cut short"),
    ] {
        shell.write("bad", bytes);
        shell.fails(&["restore", "bad"], reason);
    }
    shell.fails(&["restore", "missing"], "missing: No such file");
    shell.fails(&["restore", "."], ".: Is a directory");
    assert_eq!(shell.ok(&["list", "--json"]), "[]\n");
}

#[test]
fn keep_carries_over_the_globals_and_the_lsl_state_that_still_match() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.write(
        "door.lsl",
        r#"integer kept; integer retyped; default { touch_start(integer k) { kept = retyped = k; state open; } }
        state open { timer() {} }"#,
    );
    shell.ok(&["load", "s", "door.lsl"]);
    shell.ok(&["post", "s/door", "touch_start", "5"]);
    let upgrade = |states: &str, options: &[&str]| {
        let globals = r#"string retyped = "new"; integer added = 2; integer kept;
            string show() { return llList2CSV([kept, retyped, added]); } default { timer() {} }"#;
        shell.write("door.lsl", format!("{globals} {states}"));
        succeeded(shell.command(&["load", "s", "door.lsl"]).args(options).output().unwrap());
        let lsl_state = shell.json(&["list", "s", "--json"])[0]["lsl_state"].take();
        format!("{}: {}", lsl_state.as_str().unwrap(), shell.ok(&["call", "s/door", "show"]))
    };
    assert_eq!(
        upgrade("state shut { timer() {} } state open { timer() {} }", &["--keep"]),
        "open: 5, new, 2\n"
    );
    assert_eq!(upgrade("", &["--keep"]), "default: 5, new, 2\n");
    assert_eq!(upgrade("", &[]), "default: 0, new, 2\n");
}
