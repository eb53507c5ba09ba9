//! `migrate` between two daemons that stay up.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use lunatik::control::{Client, SocketPath};

use crate::support::*;

/// Stays 40 calls deep, with a string and a list in each frame, until it is released.
const DIVER: &str = r#"
    integer released; integer rounds; integer wrong;
    integer fib(integer n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
    integer dive(integer depth) {
        if (depth == 0) {
            while (!released) { wrong += fib(16) != 987; ++rounds; }
            return wrong;
        }
        string text = (string)depth;
        list items = [text, depth * depth];
        integer below = dive(depth - 1);
        return below + (integer)text + llList2Integer(items, 1);
    }
    default {
        state_entry() { llOwnerSay("diving"); llOwnerSay((string)dive(40)); }
        changed(integer what) { llOwnerSay("changed " + (string)what); }
    }"#;

#[test]
fn a_script_moves_100_times_between_the_tiers_inside_one_handler() {
    let shells = [Shell::new(), Shell::new()];
    let _daemons =
        [shells[0].daemon_with(&["--tier", "native"]), shells[1].daemon_with(&["--tier", "interpreter"])];
    shells[0].write("diver.lsl", DIVER);
    shells[0].ok(&["load", "s", "diver.lsl"]);
    let rounds = |shell: &Shell| -> u32 {
        shell.ok(&["eval", "s", "require('lsl').script('diver').globals.rounds"]).trim().parse().unwrap()
    };
    let mut done = 0;
    for (from, to) in [(&shells[0], &shells[1]), (&shells[1], &shells[0])].repeat(50) {
        from.ok(&["migrate", "s/diver", "--to", &to.socket()]);
        let on_arrival = rounds(to);
        assert!(on_arrival >= done);
        // Only the innermost loop counts rounds.
        eventually("it has dived on", || {
            done = rounds(to);
            done > on_arrival
        });
    }
    assert_eq!(shells[1].ok(&["logs", "s"]), "");
    assert_ne!(shells[0].json(&["status", "--json"])["native_bodies"], 0);
    shells[0].ok(&["eval", "s", "require('lsl').script('diver').globals.released = 1"]);
    eventually("it has surfaced", || shells[0].activity("s", "diver").unwrap() == "idle");
    let sum: u32 = (1..=40).map(|depth| depth + depth * depth).sum();
    let log = shells[0].ok(&["logs", "s"]);
    let mut lines: Vec<_> = log.lines().collect();
    lines.dedup();
    assert_eq!(lines, ["diving", &sum.to_string(), "changed 256"]);
}

#[test]
fn an_event_posted_during_a_move_is_delivered_once_or_refused_with_the_address() {
    for what in ["s/tally", "s"] {
        let shells = [Shell::new(), Shell::new()];
        let _daemons = shells.each_ref().map(Shell::daemon);
        shells[0].load_tally("s");
        let is_over = AtomicBool::new(false);
        let follow = || {
            let connect = |shell: &Shell| Client::connect(&SocketPath::choose(Some(shell.path("socket"))));
            let mut clients = shells.each_ref().map(|shell| connect(shell).unwrap());
            let (mut side, mut delivered, mut refused) = (0, 0, 0);
            while !is_over.load(SeqCst) {
                let Err(error) = clients[side].post("s", "tally", "touch_start", &["1"]) else {
                    delivered += 1;
                    continue;
                };
                let (error, address) = (error.to_string(), shells[1 - side].socket());
                if error == format!("{what} has moved to {address}") {
                    side = 1 - side;
                } else {
                    assert_eq!(error, format!("{what} is moving to {address}"));
                }
                refused += 1;
            }
            (delivered, refused)
        };
        let (delivered, refused) = std::thread::scope(|scope| {
            let poster = scope.spawn(follow);
            let migrate = |n: usize| {
                shells[n % 2].command(&["migrate", what, "--to", &shells[1 - n % 2].socket()]).output()
            };
            let moves: Vec<_> = (0..30).map(migrate).collect();
            is_over.store(true, SeqCst);
            moves.into_iter().for_each(|output| drop(succeeded(output.unwrap())));
            poster.join().unwrap()
        });
        assert!(delivered > 0 && refused > 0);
        assert_eq!(shells[0].count("s/tally"), 7 + delivered);
    }
}

#[test]
fn a_forwarding_address_outlasts_a_crash_but_not_its_state() {
    let (here, there) = (Shell::new(), Shell::new());
    let (daemon, _receiver, to) = (here.daemon(), there.daemon(), there.socket());
    here.load_tally("one");
    here.load_tally("whole");
    here.ok(&["migrate", "one/tally", "--to", &to, "--as", "new/name"]);
    here.ok(&["migrate", "whole", "--to", &to]);
    drop(daemon);
    let _daemon = here.daemon();
    here.fails(&["call", "one/tally", "count"], &format!("one/tally has moved to {to} as new/name"));
    here.fails(&["call", "whole/tally", "count"], &format!("whole has moved to {to}"));
    assert_eq!((there.count("new/name"), there.count("whole/tally")), (7, 7));

    here.ok(&["close", "one"]);
    here.ok(&["new", "one"]);
    here.fails(&["call", "one/tally", "count"], "has no script named");
}

#[test]
fn what_the_receiver_refuses_runs_on_where_it_was() {
    let (here, there) = (Shell::new(), Shell::new());
    let (_daemon, to) = (here.daemon(), there.socket());
    here.write("own.lua", "require('lsl').builtin('integer own()', function() return 1 end)");
    here.write(
        "needy.lsl",
        r#"integer n; string held = "0123456789"; integer count() { return n; }
        default { state_entry() { while (llStringLength(held) < 5000) held += held; }
                  touch_start(integer k) { n += own(); } }"#,
    );
    here.ok(&["load", "s", "own.lua", "needy.lsl"]);
    let mut touches = 0;
    let mut refused = |arguments: &[&str], reason: &str| {
        failed(here.command(&["migrate", "--to", &to]).args(arguments).output().unwrap(), reason);
        here.ok(&["post", "s/needy", "touch_start", "1"]);
        touches += 1;
        assert_eq!(here.count("s/needy"), touches);
    };
    refused(&["s/needy"], "no daemon is listening");
    let _receiver = there.daemon();
    refused(&["s/needy"], "own");
    refused(&["s", "--memory", "1K"], "allow it more with --memory");
    assert_eq!(there.ok(&["list", "--json"]), "[]\n");

    there.load_tally("s");
    there.ok(&["load", "s", here.path("own.lua").to_str().unwrap()]);
    refused(&["s"], "refused s, which stays here: state \"s\" already exists");
    refused(&["s/needy", "--as", "s/tally"], "already has a script named \"tally\"");
    refused(&["s/needy", "--memory", "1K"], "allow it more with --memory");
    there.ok(&["eval", "s", "require('lunatik').policy('admit', function() return false, 'full' end)"]);
    refused(&["s/needy"], "refused by policy: full");
    assert_eq!((there.activity("s", "needy"), there.count("s/tally")), (None, 7));
}
