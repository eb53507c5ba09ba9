//! Nodes that die, freeze or are cut off, and a NATS server that restarts.

use nix::sys::signal::Signal;

use super::cable::Cable;
use super::counter::{Counter, assert_failed_over};
use super::*;

#[test]
fn the_states_of_a_killed_node_go_on_elsewhere_from_their_checkpoints() {
    let nats = Nats::start("");
    let [mut a, b, c] = three_nodes(&nats, SHORT);
    let (counter, killed) = (Counter::load(&b, "counter", "a"), a.pid());
    let states: Vec<_> = (0..12).map(|number| format!("s{number}")).collect();
    states.iter().for_each(|state| c.place_tally(state, "a"));
    counter.outruns_the_promise();
    c.ok(&["load", "s0", "tally.lsl", "--as", "acknowledged"]);
    c.ok(&["close", "s11"]);
    a.process = None;

    assert_eq!(b.count("s0/acknowledged"), 0, "a request waits for the failover");
    eventually("the counter ran again, unasked", || counter.stretches().len() > 1);
    counter.goes_on(20);
    assert_failed_over(&counter.stretches(), killed);
    states[..11].iter().for_each(|state| assert_eq!(c.count(&format!("{state}/tally")), 7));
    assert_eq!(b.ok(&["logs", "s1"]), "1024\n");
    b.fails(&["list", "s11"], "no state is named");
    let roll = b.roll();
    assert!(roll.len() == 2 && roll.iter().all(|node| !node.ends_with(" 0")), "both inherit: {roll:?}");

    let a = a.start(&nats.url(), SHORT);
    assert_eq!((a.roll()[0].as_str(), a.count("s1/tally")), ("a serving 0", 7));
}

#[test]
fn a_node_that_was_frozen_past_its_lease_neither_runs_nor_writes_when_it_wakes() {
    let nats = Nats::start("");
    let [a, b, mut c] = three_nodes(&nats, SHORT);
    let counter = Counter::load(&b, "counter", "a");
    b.place_tally("s", "a");
    counter.outruns_the_promise();
    // It has something to write when it wakes.
    b.ok(&["load", "s", "tally.lsl", "--as", "stale"]);
    b.ok(&["post", "s/stale", "touch_start", "1"]);
    a.signal(Signal::SIGSTOP);

    eventually("the counter ran again", || counter.stretches().len() > 1);
    eventually("the other state did", || b.holder("s").is_some_and(|node| node != "a"));
    b.ok(&["migrate", "s", "--to", "c"]);
    b.ok(&["post", "s/tally", "touch_start", "100"]);
    b.ok(&["unload", "s/stale"]);
    a.signal(Signal::SIGCONT);
    eventually("it joined again", || b.roll().first().is_some_and(|node| node == "a serving 0"));
    counter.goes_on(50);

    let mut stretches = counter.stretches();
    // A turn that was under way when it froze has finished.
    if let [before, after, late, rest] = &stretches[..]
        && (late.pid, late.first, late.last) == (a.pid(), before.last + 1, before.last + 1)
        && (rest.pid, rest.first) == (after.pid, after.last + 1)
    {
        stretches.truncate(2);
    }
    assert_failed_over(&stretches, a.pid());
    assert_eq!(a.count("s/tally"), 107);
    c.process = None;
    assert_eq!(a.count("s/tally"), 107, "the newer checkpoint is the one that was kept");
    a.fails(&["call", "s/stale", "count"], "has no script named");
}

#[test]
fn a_node_that_is_cut_off_stops_its_states_before_another_starts_them() {
    let nats = Nats::start("");
    let cable = Cable::to(&nats);
    let (a, b) = (Node::new("a").start(&cable.url, SHORT), Node::new("b").start(&nats.url(), SHORT));
    let counter = Counter::load(&a, "counter", "a");
    a.place_tally("s", "a");
    counter.outruns_the_promise();
    let at_the_cut = counter.latest();
    cable.plug(false);

    eventually("the counter ran again", || counter.stretches().len() > 1);
    a.fails(&["call", "s/tally", "count"], "node a cannot renew its lease");
    counter.goes_on(50);
    cable.plug(true);
    eventually("it joined again", || b.roll() == ["a serving 0", "b serving 2"]);
    counter.goes_on(50);
    let mut stretches = counter.stretches();
    // It ran on to the end of its lease, with no way to write.
    stretches[0].last = stretches[0].last.min(at_the_cut.max(stretches[1].first));
    assert_failed_over(&stretches, a.pid());
    assert_eq!(a.count("s/tally"), 7);
}

#[test]
fn states_wait_out_a_restart_of_nats_and_lose_nothing() {
    let mut nats = Nats::start("");
    let [mut a, b, c] = three_nodes(&nats, SHORT);
    let counter = Counter::load(&b, "counter", "a");
    c.place_tally("s", "a");
    nats.restart();
    eventually("requests crossed again", || {
        b.command(&["call", "s/tally", "count"]).output().unwrap().stdout == b"7\n"
    });

    nats.kill();
    a.fails(&["load", "s", &case("language/hello.lsl")], "the NATS server at nats://127.0.0.1");
    eventually("the lease ran out", || a.problems().iter().any(|it| it.contains("cannot renew its lease")));
    let held_at = counter.latest();
    b.fails(&["call", "s/tally", "count"], "cannot re");
    assert!(counter.latest() <= held_at + 1);
    nats.restart();
    counter.goes_on(50);
    eventually("all was well", || {
        a.problems().is_empty() && b.roll() == ["a serving 2", "b serving 0", "c serving 0"]
    });
    counter.assert_unbroken(1);

    c.ok(&["load", "s", "tally.lsl", "--as", "later"]);
    a.process = None;
    assert_eq!((b.count("s/tally"), b.count("s/later")), (7, 0));
    b.fails(&["call", "s/hello", "0"], "has no script named");
}

#[test]
fn a_cluster_that_was_stopped_comes_back_whole() {
    let mut nats = Nats::start("");
    let mut nodes = three_nodes(&nats, LONG);
    nodes.iter().for_each(|node| node.place_tally(node.name, node.name));
    nodes.iter().for_each(|node| node.signal(Signal::SIGTERM));
    nodes.iter_mut().for_each(|node| assert!(node.process.as_mut().unwrap().0.wait().unwrap().success()));
    nats.restart();
    let d = Node::new("d").start(&nats.url(), LONG);
    eventually("it took them all in, unasked", || d.roll() == ["d serving 3"]);
    nodes.iter().for_each(|node| assert_eq!(d.count(&format!("{}/tally", node.name)), 7));
}

#[test]
fn a_state_far_larger_than_a_message_is_kept_and_leaves_nothing_behind() {
    let nats = Nats::start("max_payload: 32768");
    let [mut a, b, _c] = three_nodes(&nats, SHORT);
    b.write("tally.lsl", TALLY);
    b.ok(&["load", "big", "tally.lsl", "--copies", "3000", "--node", "a"]);
    for round in 1..=12 {
        b.ok(&["eval", "big", &format!("require('lunatik').store.text = string.rep('{round:02}', 1 << 20)")]);
        b.ok(&["post", &format!("big/tally.{round}"), "touch_start", "5"]);
        b.ok(&["unload", &format!("big/tally.{}", 3000 - round)]);
    }
    let stored = || nats.bytes_in("lunatik-pieces");
    assert!(
        (2 << 20..10 << 20).contains(&stored()),
        "old checkpoints are dropped, but {} bytes remain",
        stored()
    );
    b.ok(&["save", "big", "-o", "big.snapshot"]);
    a.process = None;

    assert_eq!(b.count("big/tally.12"), 5);
    assert_eq!(b.json(&["list", "big", "--json"]).as_array().unwrap().len(), 2988);
    let text = "local text = require('lunatik').store.text; return #text, text:sub(-2)";
    assert_eq!(b.ok(&["eval", "big", text]), "2097152\t12\n");
    b.ok(&["restore", "big.snapshot", "--as", "copy", "--node", "c"]);
    assert_eq!(b.ok(&["eval", "copy", text]), "2097152\t12\n");
    ["big", "copy"].iter().for_each(|state| _ = b.ok(&["close", state]));
    assert_eq!(stored(), 0);
    assert!(nats.bytes_in("KV_lunatik-states") < 400, "only two markers are left");
}

#[test]
fn a_state_whose_checkpoint_is_damaged_is_set_aside_and_spoils_no_other() {
    let nats = Nats::start("");
    let [mut a, b, _c] = three_nodes(&nats, SHORT);
    b.write("tally.lsl", TALLY);
    b.ok(&["load", "big", "tally.lsl", "--copies", "1000", "--node", "a"]);
    b.ok(&["load", "small", "tally.lsl", "--node", "a"]);
    a.process = None;
    nats.request("$JS.API.STREAM.PURGE.lunatik-pieces", "");
    b.fails(&["list", "big"], "its checkpoint is damaged: one of its pieces is missing");
    assert_eq!(b.count("small/tally"), 0);
    b.ok(&["close", "big"]);
    b.load_tally("big");
}

/// Stores that many mebibytes in a state, and waits for them to be written.
fn store_mebibytes(node: &Node, state: &str, fill: u8, count: usize) {
    node.ok(&[
        "eval",
        state,
        &format!("require('lunatik').store.text = string.rep('{fill:02}', {count} << 19)"),
    ]);
    node.ok(&["load", state, "tally.lsl"]);
}

#[test]
fn a_server_with_a_limit_gets_back_the_room_of_old_checkpoints_and_of_one_that_does_not_fit() {
    let nats = Nats::start("jetstream { max_file_store: 8MB }");
    let a = Node::new("a").start(&nats.url(), LONG);
    a.place_tally("s", "a");
    (0..20).for_each(|round| store_mebibytes(&a, "s", round, 1));

    a.write("huge.lua", "require('lunatik').store.text = string.rep('x', 9 << 20)");
    a.fails(&["load", "huge", "huge.lua"], "insufficient resources");
    store_mebibytes(&a, "s", 20, 1);
    a.load_tally("small");
}

#[test]
fn a_state_that_was_closed_stays_so_when_nats_is_killed() {
    let mut nats = Nats::start("");
    let a = Node::new("a").start(&nats.url(), LONG);
    let states = ["kept", "s1", "s2", "s3", "s4", "s5", "s6"];
    states.iter().for_each(|state| _ = a.ok(&["new", state]));
    // The deeds are left in an older file of the server's than their markers will be.
    let filler = "x".repeat(900_000);
    (0..6).for_each(|_| _ = nats.request("$KV.lunatik-states.filler", &filler));
    nats.request("$JS.API.STREAM.PURGE.KV_lunatik-states", r#"{"filter": "$KV.lunatik-states.filler"}"#);
    let mut client = a.client();
    states[1..].iter().rev().for_each(|state| client.close(state).unwrap());
    nats.restart();
    eventually("it answered again", || a.holder("kept").is_some());
    assert_eq!(a.client().states().unwrap().iter().map(|it| &it.name).collect::<Vec<_>>(), ["kept"]);
}

#[test]
fn the_followed_log_of_another_node_goes_on_after_a_long_loss_of_nats() {
    let mut nats = Nats::start("");
    let (a, b) = (Node::new("a").start(&nats.url(), SHORT), Node::new("b").start(&nats.url(), SHORT));
    a.ok(&["new", "s", "--node", "b"]);
    b.ok(&["eval", "s", "print('before')"]);
    let mut follower = Process::spawn(&mut a.command(&["logs", "-f"]));
    let mut lines = follower.lines();
    assert!(lines.next().unwrap().ends_with("before"));

    nats.kill();
    eventually("the call timed out", || b.threads("lunatik-node") == 0 && !a.problems().is_empty());
    nats.restart();
    eventually("b had its lease again", || b.problems().is_empty());
    b.ok(&["eval", "s", "print('after')"]);
    assert!(lines.next().unwrap().ends_with("after"));
}

#[test]
fn a_request_fails_if_its_node_dies_and_ends_if_the_node_that_was_asked_does() {
    let nats = Nats::start("");
    let [mut a, mut b, c] = three_nodes(&nats, SHORT);
    a.write("nap.lsl", r#"nap() { llOwnerSay("begun"); llSleep(3600); } default { timer() { } }"#);
    a.ok(&["load", "s", "nap.lsl", "--copies=2", "--node=a"]);
    let _through_b = Process::spawn(&mut b.command(&["call", "s/nap.1", "nap"]));
    std::thread::scope(|scope| {
        let through_c = scope.spawn(|| c.client().call("s", "nap.2", "nap", &[""; 0]));
        eventually("both have begun", || a.ok(&["logs", "s"]) == "begun\nbegun\n");
        b.process = None;
        eventually("b's call was dropped", || a.threads("lunatik-node") == 1);
        a.process = None;
        let outcome = through_c.join().unwrap();
        assert!(matches!(&outcome, Err(lunatik::Error::NodeLost(node)) if node == "a"), "{outcome:?}");
    });
}
