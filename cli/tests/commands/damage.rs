//! A full disk, and a store that has been damaged.

use std::fs;

use crate::support::*;

const STORE: &str = "data/store.redb";
const MARK: &str = "a mark to find in the file";

/// Changes a byte in every copy of [`MARK`], and returns what it has become.
fn damage_mark(shell: &Shell) -> Vec<u8> {
    let mut bytes = fs::read(shell.path(STORE)).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(MARK.as_bytes())).collect();
    places.iter().for_each(|&at| bytes[at] ^= 1);
    shell.write(STORE, &bytes);
    bytes[places[0]..][..MARK.len()].into()
}

fn holds(shell: &Shell, wanted: &[u8]) -> bool {
    fs::read(shell.path(STORE)).unwrap().windows(wanted.len()).any(|found| found == wanted)
}

#[track_caller]
fn assert_one_problem(shell: &Shell, wanted: &str) {
    let problems = shell.problems();
    assert!(matches!(&problems[..], [problem] if problem.contains(wanted)), "{problems:?}");
}

#[cfg(target_os = "linux")]
fn limit_files(daemon: &Process, bytes: &str) {
    let options = [format!("--pid={}", daemon.0.id()), format!("--fsize={bytes}:")];
    succeeded(std::process::Command::new("prlimit").args(options).output().unwrap());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_spoils_nothing_and_heals() {
    let (shell, other) = (Shell::new(), Shell::new());
    let (daemon, _other) = (shell.daemon_with(&["--checkpoint", "10ms"]), other.daemon());
    shell.load_tally("s");
    other.load_tally("guest");
    limit_files(&daemon, "0");
    for request in [
        &["new", "t"][..],
        &["load", "t", "tally.lsl"],
        &["load", "s", "tally.lsl"],
        &["load", "s", "tally.lsl", "--as", "second"],
        &["unload", "s/tally"],
        &["close", "s"],
        &["migrate", "s/tally", "--to", &other.socket()],
        &["migrate", "s", "--to", &other.socket()],
    ] {
        shell.fails(request, "cannot write: File too large");
        assert_one_problem(&shell, "cannot write: File too large");
    }
    other.fails(&["migrate", "guest/tally", "--to", &shell.socket()], "File too large");
    shell.ok(&["post", "s/tally", "touch_start", "1"]);
    let is_intact = || {
        let status = shell.json(&["status", "--json"]);
        assert!(status["states"] == 1 && status["scripts"] == 1, "{status}");
        assert_eq!(shell.count("s/tally"), 8);
    };
    is_intact();

    limit_files(&daemon, "unlimited");
    eventually("the store has healed", || shell.problems().is_empty());
    eventually("the guest runs where it was", || other.activity("guest", "tally").unwrap() == "idle");
    daemon.terminate();
    let _daemon = shell.daemon();
    is_intact();
}

#[test]
fn a_damaged_script_is_reported_and_kept_until_it_is_unloaded() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    shell.load_tally("s");
    shell.write("marked.lsl", "string held; hold(string text) { held = text; } default { timer() {} }");
    shell.ok(&["load", "s", "marked.lsl"]);
    shell.ok(&["call", "s/marked", "hold", MARK]);
    daemon.terminate();
    let damaged = damage_mark(&shell);
    for _ in 0..2 {
        let daemon = shell.daemon();
        assert_one_problem(&shell, "s/marked was not brought back: its record is damaged");
        assert_eq!((shell.activity("s", "marked"), shell.count("s/tally")), (None, 7));
        daemon.terminate();
        assert!(holds(&shell, &damaged));
    }
    let daemon = shell.daemon();
    shell.ok(&["unload", "s/marked"]);
    assert!(shell.problems().is_empty());
    drop(daemon);
    let _daemon = shell.daemon();
    assert!(shell.problems().is_empty());
}

#[test]
fn a_damaged_script_costs_neither_its_prim_nor_its_neighbours() {
    const MARKED: &str = r#"string held; hold(string text) { held = text; llLinksetDataWrite("balance", "500"); }
        string kept() { return llLinksetDataRead("balance"); } default { state_entry() { llListen(3, "", "", ""); } }"#;
    let shell = Shell::new();
    let daemon = shell.daemon();
    shell.write("marked.lsl", MARKED);
    shell.ok(&["load", "s", "marked.lsl", "--copies", "2"]);
    shell.ok(&["call", "s/marked.1", "hold", MARK]);
    shell.ok(&["call", "s/marked.2", "hold", "other"]);
    daemon.terminate();
    damage_mark(&shell);
    let _daemon = shell.daemon();
    assert_one_problem(&shell, "s/marked.1 was not brought back");
    shell.ok(&["eval", "s", "require('world').owner:shout('hello', 3)"]);
    shell.ok(&["load", "s", "marked.lsl", "--as", "marked.1"]);
    assert_eq!(["s/marked.1", "s/marked.2"].map(|script| shell.ok(&["call", script, "kept"])), ["500\n"; 2]);
    assert!(shell.problems().is_empty());
}

#[test]
fn with_damaged_glue_or_data_the_scripts_come_back_stopped_and_the_record_is_kept() {
    let stored = format!("require('lunatik').store.note = {:?} .. {:?}", &MARK[..9], &MARK[9..]);
    for (glue, what) in [(stored, "stored data"), (format!("-- {MARK}"), "glue")] {
        let shell = Shell::new();
        let daemon = shell.daemon();
        shell.load_tally("sound");
        shell.load_tally("s");
        shell.write("glue.lua", glue);
        shell.ok(&["load", "s", "glue.lua"]);
        daemon.terminate();
        let damaged = damage_mark(&shell);
        for _ in 0..2 {
            let daemon = shell.daemon();
            assert!(shell.problems()[0].contains(&format!("the record of its {what} is damaged")));
            assert_eq!((&*shell.activity("s", "tally").unwrap(), shell.count("sound/tally")), ("stopped", 7));
            daemon.terminate();
            assert!(holds(&shell, &damaged));
        }
        let daemon = shell.daemon();
        shell.ok(&["start", "s"]);
        drop(daemon);
        let _daemon = shell.daemon();
        assert_eq!((shell.problems(), shell.count("s/tally")), (Vec::new(), 7));
    }
}

#[test]
fn a_damaged_file_stops_the_daemon_and_is_left_as_it_is() {
    let shell = Shell::new();
    let daemon = shell.daemon();
    shell.load_tally("s");
    daemon.terminate();
    let sound = fs::read(shell.path(STORE)).unwrap();
    let garbage: Vec<_> = (0..sound.len()).map(|at| (at * 31) as u8).collect();
    let overwritten = [&sound[..4096], &garbage[4096..]].concat();
    for bytes in [&[][..], &sound[..100], &sound[..4096], &sound[..sound.len() / 2], &garbage, &overwritten] {
        shell.write(STORE, bytes);
        shell.fails(&["daemon"], "store.redb is damaged");
        assert!(fs::read(shell.path(STORE)).unwrap() == bytes, "{} bytes were changed", bytes.len());
    }
    shell.write(STORE, sound);
    let _daemon = shell.daemon();
    assert_eq!(shell.count("s/tally"), 7);
}

#[test]
fn no_damaged_page_loses_a_script_in_silence() {
    const PAGE_BYTES: usize = 4096;
    /// Where a page says how many entries it has.
    const ENTRY_COUNT: usize = 2;
    let shell = Shell::new();
    let daemon = shell.daemon();
    shell.write("tally.lsl", TALLY);
    shell.ok(&["load", "s", "tally.lsl", "--copies", "150"]);
    daemon.terminate();
    let (sound, mut noticed) = (fs::read(shell.path(STORE)).unwrap(), 0);
    for at in (ENTRY_COUNT..sound.len()).step_by(PAGE_BYTES).filter(|&at| sound[at] > 0) {
        let mut bytes = sound.clone();
        bytes[at] -= 1;
        shell.write(STORE, bytes);
        match Process::try_daemon(&mut shell.command(&["daemon"])) {
            Ok(_daemon) if shell.json(&["status", "--json"])["scripts"] == 150 => continue,
            Ok(_daemon) => assert!(!shell.problems().is_empty(), "byte {at}"),
            Err(said) => assert!(said.contains("store.redb is damaged"), "{said}"),
        }
        noticed += 1;
    }
    assert!(noticed > 0);
}
