//! What a daemon keeps from one run to the next, and where.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::support::*;

const GLUE: &str = r#"
    local lunatik = require "lunatik"
    local step = require "step"
    require("lsl").builtin("integer ticket()", function()
      lunatik.store.last = (lunatik.store.last or 0) + step
      return lunatik.store.last
    end)"#;
const TAKER: &str = r#"integer count() { return ticket(); } default { timer() {} }"#;

fn load_taker(shell: &Shell) {
    for (name, content) in [("glue.lua", GLUE), ("step.lua", "return 10"), ("taker.lsl", TAKER)] {
        shell.write(name, content);
    }
    shell.ok(&["load", "s", "glue.lua", "taker.lsl"]);
    assert_eq!(shell.count("s/taker"), 10);
}

#[test]
fn sigterm_loses_nothing_and_glue_needs_no_files() {
    let shell = Shell::new();
    let daemon = shell.daemon_with(&["--checkpoint", "1h"]);
    load_taker(&shell);
    shell.load_tally("s");
    shell.load_tally("held");
    shell.ok(&["stop", "held/tally"]);
    daemon.terminate();
    for name in ["glue.lua", "step.lua", "taker.lsl", "tally.lsl"] {
        fs::remove_file(shell.path(name)).unwrap();
    }
    let _daemon = shell.daemon();
    assert_eq!((shell.count("s/tally"), shell.count("s/taker")), (7, 20));
    assert_eq!(shell.ok(&["logs", "s"]), "1024\n");
    assert_eq!(shell.activity("held", "tally").unwrap(), "stopped");
}

#[test]
fn a_checkpoint_outlasts_a_crash_and_an_idle_daemon_writes_none() {
    let shell = Shell::new();
    let daemon = shell.daemon_with(&["--checkpoint", "5ms"]);
    load_taker(&shell);
    shell.load_tally("s");
    let file = || fs::read(shell.path("data/store.redb")).unwrap();
    // Every transaction rewrites the store's time.
    let is_still = || {
        let before = file();
        std::thread::sleep(Duration::from_millis(400));
        file() == before
    };
    eventually("the daemon has stopped writing", is_still);
    let before = file();
    shell.ok(&["list", "s"]);
    shell.ok(&["post", "s/tally", "touch_start", "1"]);
    eventually("the change is written", || file() != before && is_still());
    drop(daemon);
    let _daemon = shell.daemon();
    assert_eq!((shell.count("s/tally"), shell.count("s/taker")), (8, 20));
}

#[test]
fn grants_limits_and_a_dedicated_worker_outlast_a_crash() {
    const ALLOWED: &str = "require('lunatik').allowed.io, require('lunatik').allowed.net";
    let shell = Shell::new();
    let daemon = shell.daemon_with(&["--allow", "net"]);
    shell.write("tally.lsl", TALLY);
    shell.ok(&["new", "own", "--dedicated", "--allow", "io"]);
    shell.ok(&["load", "plain", "tally.lsl", "--memory", "1M"]);
    drop(daemon);
    // What the daemon gave to all is not the state's to keep.
    let _daemon = shell.daemon();
    assert_eq!(shell.ok(&["eval", "own", ALLOWED]), "true\tfalse\n");
    assert_eq!(shell.ok(&["eval", "plain", ALLOWED]), "false\tfalse\n");
    let states = shell.json(&["list", "--json"]);
    assert!(states[0]["dedicated"] == true && states[1]["dedicated"] == false, "{states}");
    assert_eq!(shell.json(&["list", "plain", "--json"])[0]["memory_limit"], 1 << 20);
}

#[test]
fn two_daemons_cannot_share_a_folder() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    shell.fails(&["daemon", "--socket", "other"], "another daemon is using this folder");
    assert!(!shell.path("other").exists());
    shell.load_tally("s");
}

#[test]
fn each_socket_has_a_default_folder_of_its_own() {
    let shell = Shell::new();
    let start =
        |socket| Process::daemon(shell.command(&["daemon", "--socket", socket]).env_remove("LUNATIK_DATA"));
    let daemons = [start("socket"), start("other")];
    shell.load_tally("s");
    daemons.into_iter().for_each(Process::terminate);
    let _daemons = [start("other"), start("socket")];
    assert_eq!((shell.count("s/tally"), &*shell.ok(&["list", "--json", "--socket", "other"])), (7, "[]\n"));
    assert_eq!(fs::read_dir(shell.path("state/lunatik")).unwrap().count(), 2);
}

#[test]
fn no_data_keeps_nothing() {
    let shell = Shell::new();
    let daemon = shell.daemon_with(&["--no-data"]);
    shell.load_tally("s");
    daemon.terminate();
    assert!(!shell.path("data").exists() && !shell.path("state").exists());
}

/// The store in `released/store-1.redb.gz` is never written again once its format is released.
#[test]
fn a_store_of_format_1_opens() {
    const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/released/store-1.redb.gz");
    const PAUSED: &str = r#"integer released;
        string wait(integer depth) {
            list kept = [depth, "/"];
            if (depth) return wait(depth - 1) + (string)kept;
            while (!released) llSleep(0.01);
            return "";
        }
        default { state_entry() { llOwnerSay(wait(3)); } touch_start(integer n) { llOwnerSay((string)n); } }"#;
    let shell = Shell::new();
    let gzip =
        |option, file: &std::path::Path| Command::new("gzip").arg(option).arg(file).output().unwrap().stdout;
    if std::env::var_os("UPDATE_STORE").is_some() {
        let maker = Shell::new();
        let daemon = maker.daemon();
        load_taker(&maker);
        maker.write("paused.lsl", PAUSED);
        maker.ok(&["load", "s", "paused.lsl"]);
        maker.ok(&["post", "s/paused", "touch_start", "5"]);
        daemon.terminate();
        fs::write(GOLDEN, gzip("-9nc", &maker.path("data/store.redb"))).unwrap();
    }
    fs::create_dir(shell.path("data")).unwrap();
    shell.write("data/store.redb", gzip("-dc", GOLDEN.as_ref()));
    let _daemon = shell.daemon();
    assert_eq!((shell.problems(), shell.count("s/taker")), (Vec::new(), 20));
    shell.ok(&["eval", "s", "require('lsl').script('paused').globals.released = 1"]);
    eventually("the handler and then the queue have run", || shell.ok(&["logs", "s"]) == "1/2/3/\n5\n");
}
