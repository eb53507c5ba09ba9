//! What release 0.1.0 stored, with a world in it. The files are never written again.
//!
//! Each `world-` file has glue, an object `till` with linkset data, and three copies of a script that has heard it once.
//! The store is as `kill -9` left it just after `unload s/ear.1`, with that script still in the world's data.

use std::process::Command;

use crate::support::*;

fn released(name: &str) -> String {
    format!("{}/tests/commands/released/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
fn assert_whole(shell: &Shell, scripts: usize) {
    assert_eq!(shell.problems(), [""; 0]);
    assert_eq!((shell.count("s/till"), &*shell.ok(&["call", "s/till", "kept"])), (20, "500\n"));
    shell.ok(&["call", "s/till", "say"]);
    eventually("the listens hear", || shell.count("s/ear.2") == 2 && shell.count("s/ear.3") == 2);
    let counts = shell.ok(&["eval", "s", "#require('lsl').scripts(), #require('world').objects()"]);
    assert_eq!(counts, format!("{scripts}\t{scripts}\n"));
}

#[test]
fn a_store_with_a_world_opens_even_after_an_unload_and_a_crash() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("data")).unwrap();
    let unpacked = Command::new("gzip").arg("-dc").arg(released("world-1.redb.gz")).output().unwrap();
    shell.write("data/store.redb", unpacked.stdout);
    let _daemon = shell.daemon();
    assert_whole(&shell, 3);
}

#[test]
fn a_snapshot_with_a_world_opens() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.ok(&["restore", &released("world-1.snapshot")]);
    assert_whole(&shell, 4);
}

/// It sleeps with the sum of 2^24 and 3 on its stack, rounded as that release did.
#[test]
fn a_script_that_was_saved_within_an_expression_of_floats_goes_on_in_binary64() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.ok(&["restore", &released("float-1.snapshot")]);
    assert_eq!(shell.ok(&["call", "s/sum", "shown"]), "4 3\n");
}
