//! Planned moves: between nodes, and across the cluster's border.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;

use super::counter::Counter;
use super::*;

const NO_ARGUMENTS: &[&str] = &[];

/// Runs `load` on a thread of its own, over and over, until `work` is done. Gives how often.
fn during<const N: usize>(loads: [impl FnMut() + Send; N], work: impl FnOnce()) -> [u32; N] {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let is_done = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let repeat = |mut load: Box<dyn FnMut() + Send>| {
            (0..).take_while(|_| !is_done.load(SeqCst)).map(|_| load()).count()
        };
        let threads = loads.map(|load| scope.spawn(move || repeat(Box::new(load)) as u32));
        let finish = Finish(is_done);
        work();
        drop(finish);
        threads.map(|thread| thread.join().unwrap())
    })
}

#[test]
fn a_drain_under_load_fails_no_request_and_loses_nothing() {
    let nats = Nats::start("");
    let nodes @ [a, b, c] = &three_nodes(&nats, LONG);
    let counter = Counter::load(b, "counter", "a");
    a.write("sum.lsl", "integer n; integer add() { llSleep(0.002); return ++n; } default { touch_start(integer k) { n += k; } }");
    (0..6).for_each(|number| _ = a.ok(&["load", &format!("s{number}"), "sum.lsl", "--node", "a"]));
    let loads = [0, 1, 2, 3, 4, 5].map(|number| {
        let (mut client, state, mut sum) = (nodes[number % 3].client(), format!("s{number}"), 0);
        move || {
            client.post(&state, "sum", "touch_start", &["10"]).unwrap();
            sum += 11;
            assert_eq!(client.call(&state, "sum", "add", NO_ARGUMENTS).unwrap(), Some(sum.to_string()));
        }
    });
    let rounds = during(loads, || {
        counter.goes_on(20);
        c.ok(&["drain", "a"]);
        counter.goes_on(20);
    });
    assert!(rounds.iter().all(|&rounds| rounds > 1), "{rounds:?}");
    counter.assert_unbroken(2);
    let roll = b.roll();
    assert!(roll[0] == "a draining 0" && roll[1..].iter().all(|node| !node.ends_with(" 0")), "{roll:?}");

    a.ok(&["new", "later"]);
    assert_ne!(a.holder("later").unwrap(), "a");
    b.fails(&["migrate", "later", "--to", "a"], "node a is draining");
    b.fails(&["new", "named", "--node", "a"], "node a is draining");
    b.ok(&["drain", "a", "--cancel"]);
    b.ok(&["migrate", "later", "--to", "a"]);
    assert_eq!(a.holder("later").unwrap(), "a");
}

#[test]
fn a_state_moves_round_the_nodes_in_mid_handler_and_its_log_is_followed() {
    let nats = Nats::start("");
    let nodes @ [a, b, _] = &three_nodes(&nats, LONG);
    let counter = Counter::load(a, "s", "a");
    a.load_tally("s");
    let mut follower = Process::spawn(&mut b.command(&["logs", "-f", "s"]));
    let mut lines = follower.lines();
    for step in 1..=12 {
        nodes[step % 2].ok(&["migrate", "s", "--to", nodes[step % 3].name]);
        assert_eq!(lines.next().unwrap(), "256");
        counter.goes_on(2);
    }
    counter.assert_unbroken(13);
    assert_eq!(b.count("s/tally"), 7);
    b.ok(&["close", "s"]);
    assert!(lines.next().is_none() && follower.0.wait().unwrap().success());
}

#[test]
fn messages_between_moving_states_arrive_once_and_in_order() {
    let nats = Nats::start("");
    let nodes @ [a, ..] = &three_nodes(&nats, LONG);
    a.write(
        "sender.lua",
        r#"local lunatik = require "lunatik"
        local store = lunatik.store
        store.sent = store.sent or 0
        lunatik.every(0.002, function()
          if not store.is_done and lunatik.send("receiver", store.sent + 1) then store.sent = store.sent + 1 end
        end)"#,
    );
    a.write(
        "receiver.lua",
        r#"local lunatik = require "lunatik"
        local store = lunatik.store
        store.got = store.got or 0
        lunatik.receive(function(_, number)
          store.got = store.got + 1
          if number ~= store.got then store.wrong = store.wrong or number .. " came as " .. store.got end
        end)"#,
    );
    ["receiver", "sender"].iter().for_each(|state| _ = a.ok(&["load", state, &format!("{state}.lua")]));
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..30 {
        a.ok(&["migrate", ["sender", "receiver"][random.usize(..2)], "--to", nodes[random.usize(..3)].name]);
    }
    let sent = a.ok(&[
        "eval",
        "sender",
        "local store = require('lunatik').store; store.is_done = true; return store.sent",
    ]);
    let field = |name| a.ok(&["eval", "receiver", &format!("require('lunatik').store.{name}")]);
    eventually("all arrived", || field("got") == sent);
    assert!(sent.trim().parse::<u32>().unwrap() > 30);
    assert_eq!(field("wrong"), "nil\n");
}

#[test]
fn a_state_that_the_other_node_cannot_take_runs_on_where_it_was() {
    let nats = Nats::start("");
    let [a, b, _c] = three_nodes(&nats, LONG);
    let counter = Counter::load(&a, "s", "a");
    a.write("fussy.lua", "require('lunatik').on('restore', function() error('not here') end)");
    a.ok(&["load", "s", "fussy.lua"]);
    b.fails(&["migrate", "s", "--to", "b"], r#"state "s" stays on a, as b did not take it"#);
    b.fails(&["drain", "a"], "node a still has 1 of its states");
    b.fails(&["migrate", "s", "--to", "z"], r#"no node is named "z""#);
    b.fails(&["migrate", "none", "--to", "b"], r#"no state is named "none""#);
    b.fails(&["migrate", "s/counter", "--to", "b"], "only a whole state moves to a node");
    counter.goes_on(10);
    counter.assert_unbroken(1);
    assert_eq!(b.roll(), ["a draining 1", "b serving 0", "c serving 0"]);
}

#[test]
fn a_node_that_is_stopped_hands_over_its_states() {
    let nats = Nats::start("");
    let [mut a, b, _c] = three_nodes(&nats, LONG);
    let counter = Counter::load(&b, "counter", "a");
    counter.goes_on(5);
    a.signal(Signal::SIGTERM);
    assert!(a.process.take().unwrap().0.wait().unwrap().success());
    counter.goes_on(5);
    counter.assert_unbroken(2);
    assert_eq!(b.roll().len(), 2);
}

#[test]
fn scripts_move_in_and_out_of_the_cluster_through_any_node() {
    let nats = Nats::start("");
    let ([a, b, c], outside) = (three_nodes(&nats, LONG), Shell::new());
    let _daemon = outside.daemon();
    a.ok(&["new", "s", "--node", "a"]);
    outside.load_tally("s");
    outside.ok(&["migrate", "s/tally", "--to", &b.socket()]);
    assert_eq!(a.count("s/tally"), 7);
    outside.ok(&["close", "s"]);
    c.ok(&["migrate", "s", "--to", &outside.socket()]);
    assert_eq!(outside.count("s/tally"), 7);
    a.fails(&["list", "s"], "no state is named");
    outside.ok(&["migrate", "s", "--to", &a.socket()]);
    assert_eq!((c.count("s/tally"), c.holder("s").unwrap().as_str()), (7, "a"));
}

#[test]
fn a_client_that_never_reads_holds_up_no_move() {
    let nats = Nats::start("");
    let [a, b, _c] = three_nodes(&nats, LONG);
    a.place_tally("s", "a");
    a.ok(&["load", "s", "tally.lsl", "--copies", "20000"]);
    let _deaf = crate::crowds::deaf_client(&a);
    a.ok(&["migrate", "s", "--to", "b"]);
    assert_eq!((b.holder("s").as_deref(), b.count("s/tally")), (Some("b"), 7));
}
