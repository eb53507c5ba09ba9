//! "Snapshots, moves and the disk". What a restore adds to an image is in `core/native/tests/records.rs`, and
//! the ledger of moves and the cache have tests beside them.

use std::fs::File;
use std::process::Stdio;

use super::{KIB, MIB, check, padded};
use crate::support::*;

/// Loads scripts that take no memory to speak of, and 512 KiB each when they are saved.
fn load_bulk(shell: &Shell, copies: usize) {
    let text = "x".repeat(512 * KIB);
    let code = format!(
        r#"string s; integer count() {{ return llStringLength(s); }} default {{ state_entry() {{ s = "{text}"; }} }}"#
    );
    shell.write("bulk.lsl", code);
    shell.ok(&["load", "s", "bulk.lsl", "--copies", &copies.to_string()]);
}

#[test]
#[ignore = "takes 4 GiB of memory"]
fn a_gigabyte_takes_patience() {
    let (here, there) = (Shell::new(), Shell::new());
    let _daemons = [&here, &there].map(|shell| shell.capped_daemon(&["--no-data"]));
    // The image takes as much as a script.
    load_bulk(&here, 2047);
    here.fails(&["save", "s", "-o", "saved"], "at most 1 GiB");
    here.ok(&["unload", "s/bulk.1"]);
    let mut save = Process::spawn(&mut here.capped_command(&["save", "s", "-o", "-"]));
    let saved = Stdio::from(save.0.stdout.take().unwrap());
    succeeded(there.capped_command(&["restore", "-"]).stdin(saved).output().unwrap());
    assert_eq!(there.count("s/bulk.2047"), 512 << 10);

    for (bytes, reason) in [(1 << 30, "this is not a snapshot"), ((1 << 30) + 1, "at most 1 GiB")] {
        File::create(there.path("zeros")).unwrap().set_len(bytes).unwrap();
        for file in ["zeros", "-"] {
            let zeros = File::open(there.path("zeros")).unwrap();
            failed(there.capped_command(&["restore", file]).stdin(zeros).output().unwrap(), reason);
        }
    }
}

#[test]
fn a_snapshots_glue() {
    // Their names take the rest.
    check(4 * KIB - 1, "glue is at most 64 MiB", |shell, kib| {
        let _daemon = shell.capped_daemon(&["--no-data"]);
        for file in (0..16).map(|number| format!("{number}.lua")) {
            shell.write(&file, padded("files = (files or 0) + 1", kib * KIB));
            shell.ok(&["load", "s", &file]);
        }
        let saved = shell.capped(&["save", "s", "-o", "saved"]);
        if saved.0 {
            shell.ok(&["restore", "saved", "--as", "copy"]);
            assert_eq!(shell.ok(&["eval", "copy", "files"]), "16\n");
        }
        saved
    });
}

#[test]
fn the_stores_pages() {
    let shell = Shell::new();
    let daemon = shell.capped_daemon(&[]);
    load_bulk(&shell, 256);
    daemon.terminate();
    assert!(shell.path("data/store.redb").metadata().unwrap().len() > 128 * MIB as u64);

    let daemon = shell.capped_daemon(&[]);
    assert_eq!(["s/bulk.1", "s/bulk.256"].map(|script| shell.count(script)), [512 << 10; 2]);
    eventually("it holds 32 MiB of pages and little else", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.0.id())).unwrap();
        let kib = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<usize>().unwrap() * KIB < 64 * MIB
    });
}
