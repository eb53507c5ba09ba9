//! What release 0.1.0 stored, with a world in it. The files are never written again.
//!
//! Each `world-` file has glue, an object `till` with linkset data, and three copies of a script that has heard it once.
//! The store is as `kill -9` left it just after `unload s/ear.1`, with that script still in the world's data.
//!
//! The `plaza-` files hold some of everything that a world kept. `released/plaza/` has their sources, and in `look.txt`
//! and `logs.txt` what that release itself made of them. `cluster/upgrade.rs` opens the one that a cluster wrote.

use std::process::Command;

use crate::support::*;

pub fn released(name: &str) -> String {
    format!("{}/tests/commands/released/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn with_store(name: &str) -> Shell {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("data")).unwrap();
    let unpacked = Command::new("gzip").arg("-dc").arg(released(name)).output().unwrap();
    shell.write("data/store.redb", unpacked.stdout);
    shell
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
    let shell = with_store("world-1.redb.gz");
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

fn plaza_file(name: &str) -> String {
    std::fs::read_to_string(released(&format!("plaza/{name}"))).unwrap()
}

/// `prefix` is that of the files which say what that release made of it.
#[track_caller]
pub fn assert_plaza(shell: &Shell, prefix: &str) {
    let eval = |code: &str| shell.ok(&["eval", "plaza", "--", code]);
    assert_eq!(shell.problems(), [""; 0]);
    eventually("the temporary object has gone", || eval("#require('world').objects()") == "13\n");
    assert_eq!(
        eval("require('lunatik').store.world, require('lsl').script('lone').store.world"),
        "nil\tnil\n"
    );
    let (found, wanted) = (eval(&plaza_file("look.lua")), plaza_file(&format!("{prefix}look.txt")));
    found.lines().zip(wanted.lines()).for_each(|(found, wanted)| assert_eq!(found, wanted));
    assert_eq!(found.lines().count(), wanted.lines().count());
    eventually("all have heard what they did in that release", || {
        let logs = eval(&plaza_file("logs.lua"));
        eprintln!("{logs}");
        logs == plaza_file(&format!("{prefix}logs.txt"))
    });
}

#[test]
fn all_that_a_world_kept_comes_back_from_a_snapshot() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.ok(&["restore", &released("plaza-1.snapshot")]);
    assert_plaza(&shell, "");
}

#[test]
fn all_that_a_world_kept_comes_back_from_a_store_and_outlasts_crashes() {
    let shell = with_store("plaza-1.redb.gz");
    // Before any checkpoint, and then after one, which a load makes.
    drop(shell.daemon_with(&["--checkpoint", "3600s"]));
    let daemon = shell.daemon_with(&["--checkpoint", "3600s"]);
    shell.write("empty.lua", "");
    shell.ok(&["load", "plaza", "empty.lua"]);
    drop(daemon);
    let _daemon = shell.daemon();
    assert_plaza(&shell, "");
}

#[test]
fn a_daemon_with_no_world_keeps_an_old_one() {
    let shell = with_store("plaza-1.redb.gz");
    let daemon = shell.daemon_with(&["--no-world"]);
    assert!(shell.problems().iter().any(|problem| problem.contains("plaza") && problem.contains("world")));
    shell.fails(&["restore", &released("plaza-script-1.snapshot"), "--as", "other"], "world");
    daemon.terminate();
    let _daemon = shell.daemon();
    assert_plaza(&shell, "");
}

#[test]
fn a_state_that_had_lua_only_for_its_world_is_stored_without() {
    let shell = with_store("plaza-1.redb.gz");
    let daemon = shell.daemon();
    shell.ok(&["save", "bare", "-o", "bare.snapshot"]);
    // After its name: that it is whole, and has neither glue nor data.
    assert!(
        std::fs::read(shell.path("bare.snapshot")).unwrap().starts_with(b"\x89LSLsnap\x02\x04bare\x01\0\0")
    );
    daemon.terminate();
    let _daemon = shell.daemon();
    assert_eq!(
        shell.ok(&["eval", "bare", "require('world').find('chair'):item('menu').text"]),
        "one\ntwo\n\n"
    );
}

#[test]
fn an_object_that_was_stored_as_it_was_being_replaced_goes() {
    let shell = with_store("plaza-1.redb.gz");
    let _daemon = shell.daemon();
    let count =
        "#require('world').objects(), #require('world').find('chair').scripts, #require('lsl').scripts()";
    assert_eq!(shell.ok(&["eval", "twice", count]), "1\t1\t1\n");
}

#[test]
fn a_script_that_was_saved_alone_keeps_what_it_held() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.ok(&["restore", &released("plaza-script-1.snapshot")]);
    let poke = "local lone, world = require('lsl').script 'lone', require 'world'
        world.avatar 'Bob'
        world.avatar('Ann'):say('pong', 7)
        world.avatar('Ann'):say('ping', 7)
        world.prim_of(lone).position = { 100, 100, 30 }
        world.avatar('Bob').position = { 101, 100, 30 }
        return lone.store.note, lone.store.world, world.builtins.llGetPermissions(lone)";
    assert_eq!(shell.ok(&["eval", "plaza", poke]), "mine\tnil\t16\n");
    let wanted = "at_target 1; listen 7 Ann Resident ping; moving_end; sensor 1 Bob Resident\n";
    eventually("it has heard", || shell.ok(&["call", "plaza/lone", "log"]) == wanted);
}
