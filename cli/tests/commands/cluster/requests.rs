//! Any node's socket reaches any state.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use lunatik::{Error, Registry, Settings};

use super::*;

#[test]
fn every_request_works_through_another_node() {
    let nats = Nats::start("");
    let [a, b, c] = three_nodes(&nats, LONG);
    b.place_tally("s", "a");
    assert_eq!((a.count("s/tally"), b.count("s/tally"), c.count("s/tally")), (7, 7, 7));
    assert_eq!(c.ok(&["eval", "s", "print('said') return 6 * 7"]), "said\n42\n");
    c.ok(&["post", "s/tally", "changed", "3"]);
    assert_eq!(
        (b.ok(&["logs", "s"]).as_str(), b.ok(&["logs"]).as_str()),
        ("said\n3\n", "s: said\ns/tally: 3\n")
    );
    c.ok(&["stop", "s/tally"]);
    assert_eq!(b.activity("s", "tally").unwrap(), "stopped");
    assert!(c.ok(&["list"]).contains("node a, shared workers"));
    assert_eq!(c.json(&["status", "--json"])["node"], "c");

    b.fails(&["call", "s/none", "count"], r#"state "s" has no script named "none""#);
    b.fails(&["call", "none/tally", "count"], r#"no state is named "none""#);
    b.fails(&["new", "s"], r#"state "s" already exists"#);
    b.fails(&["new", "t", "--node", "z"], r#"no node is named "z""#);
    b.fails(&["load", "s", "tally.lsl", "--node", "c"], r#"state "s" is already on node a"#);
    assert!(matches!(b.client().unload("s", "none"), Err(Error::NoSuchScript { .. })));
    c.ok(&["close", "s"]);
    assert_eq!(b.json(&["list", "--json"]), serde_json::json!([]));
    c.ok(&["new", "s", "--node", "b"]);
    assert_eq!(a.holder("s").unwrap(), "b");
}

#[test]
fn the_text_mode_and_the_debugger_work_through_another_node() {
    let nats = Nats::start("");
    let [_a, b, _c] = three_nodes(&nats, LONG);
    b.place_tally("s", "a");
    for state in ["s", "made"] {
        let (mut stream, mut answer) = (UnixStream::connect(b.path("socket")).unwrap(), String::new());
        write!(stream, "open {state}\nreturn 1 + 1").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "ok\n2\n");
    }
    let debugger = lunatik::debug::Debugger::attach(&b.path("socket"), "s", "tally").unwrap();
    assert_eq!(debugger.evaluate(0, "n * 6").unwrap().value.as_deref(), Some("42"));
    drop(debugger);
    eventually("the script went on", || b.activity("s", "tally").unwrap() == "idle");
}

#[test]
fn a_load_reads_the_files_that_it_names_on_the_node_that_was_asked() {
    let nats = Nats::start("");
    let (a, b) = (Node::new("a").start(&nats.url(), LONG), Node::new("b"));
    // This path leads each process to its own working folder, which only for the node that is asked has them.
    let _daemon = Process::daemon(b.joining(&nats.url(), LONG).current_dir(&b.folder));
    b.write("seven.lslh", "#define SEVEN 7");
    b.write("door.lsl", "#include \"seven.lslh\"\ninteger count() { return SEVEN; } default { timer() {} }");
    b.write("helper.lua", "return 'door.lsl'");
    b.write("door.lua", "require('lsl').load(require 'helper')");
    b.ok(&["load", "s", "/proc/self/cwd/door.lua", "--node", "a"]);
    assert_eq!(a.count("s/door"), 7);
    a.fails(&["eval", "s", "require('lsl').load '/proc/self/cwd/door.lsl'"], "No such file");
}

#[test]
fn a_new_state_goes_to_the_least_loaded_node() {
    let nats = Nats::start("");
    let [a, b, _c] = three_nodes(&nats, LONG);
    a.write("tally.lsl", TALLY);
    a.ok(&["load", "heavy", "tally.lsl", "--copies", "100", "--node", "b"]);
    (0..8).for_each(|number| _ = [&a, &b][number / 4].ok(&["new", &format!("s{number}")]));
    let states = |node: usize| a.json(&["nodes", "--json"])[node]["states"].as_u64().unwrap();
    assert!(
        states(1) == 1 && states(0) + states(2) == 8 && states(0).abs_diff(states(2)) <= 4,
        "{:?}",
        a.roll()
    );
}

#[test]
fn a_name_that_all_nodes_want_at_once_goes_to_one() {
    let nats = Nats::start("");
    let nodes = three_nodes(&nats, LONG);
    let names: Vec<_> = (0..20).map(|number| format!("a.b*>é{number}")).collect();
    let make_all = |node: &Node| {
        let mut client = node.client();
        client.prefer_node(node.name).unwrap();
        names.iter().filter(|name| client.create(name).is_ok()).count()
    };
    let made = std::thread::scope(|scope| {
        nodes.each_ref().map(|node| scope.spawn(move || make_all(node))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(made.iter().sum::<usize>(), names.len());
    assert_eq!(nodes[0].client().nodes().unwrap().iter().map(|node| node.states).sum::<u64>(), 20);
}

#[test]
fn glue_sends_any_value_to_another_node_and_hears_of_a_message_that_was_dropped() {
    let nats = Nats::start("");
    let [a, b, _c] = three_nodes(&nats, LONG);
    ["a", "b"].iter().for_each(|name| _ = a.ok(&["new", name, "--node", name]));
    let receive = "require('lunatik').receive(function(from, t, ...) print(from, t.k[2], t.v, ...) end)";
    b.ok(&["eval", "b", receive]);
    let send = "local lsl = require 'lsl'
        return require('lunatik').send(to, { k = { 1, 2.5 }, v = lsl.vector(1, 2, 3) }, nil, true, lsl.key('k'))";
    let said = |to: &str| a.ok(&["eval", "a", &format!("local to = '{to}' {send}")]);
    assert_eq!((said("b").as_str(), said("none").as_str()), ("true\n", "true\n"));
    eventually("it arrived", || {
        a.ok(&["logs", "b"]) == "a\t2.5\t<1.00000, 2.00000, 3.00000>\tnil\ttrue\tk\n"
    });
    eventually("the other was reported", || {
        b.ok(&["logs", "a"]).contains("messages to none were dropped (1)")
    });
}

#[test]
fn a_registered_state_has_its_name_in_the_whole_cluster_while_it_lasts() {
    let nats = Nats::start("");
    let [a, b, _c] = three_nodes(&nats, LONG);
    let (registry, socket) =
        (Registry::new(Settings::default()).unwrap(), SocketPath::choose(Some(a.path("socket"))));
    let state = registry.create("main").unwrap();
    let registration = lunatik::control::register(&state, "mine", &socket).unwrap();
    assert_eq!(b.ok(&["eval", "mine", "6 * 7"]), "42\n");
    b.fails(&["new", "mine"], "already exists");
    b.fails(&["migrate", "mine", "--to", "b"], "cannot move");
    drop(registration);
    b.ok(&["new", "mine", "--node", "b"]);
    assert!(lunatik::control::register(&state, "mine", &socket).is_err());
}

#[test]
fn another_node_hears_that_a_client_has_hung_up_or_asks_no_more() {
    let nats = Nats::start("");
    let [a, b] = ["a", "b"].map(|name| Node::new(name).start(&nats.url(), LONG));
    a.write("spin.lsl", r#"spin() { llOwnerSay("begun"); while (TRUE); } default { timer() { } }"#);
    a.ok(&["load", "s", "spin.lsl", "--node=a"]);
    let call = Process::spawn(&mut b.command(&["call", "s/spin", "spin"]));
    eventually("it has begun", || a.ok(&["logs", "s"]) == "begun\n");
    drop(call);
    eventually("the call has ended", || a.activity("s", "spin").unwrap() == "idle");

    eventually("its thread has ended", || a.threads("lunatik-node") == 0);
    let mut client = b.client();
    let connection = client.hang_up_handle().unwrap();
    let profile = std::thread::spawn(move || client.profile("s", None, Duration::from_secs(3600)));
    eventually("the profile is under way", || a.threads("lunatik-node") == 1);
    connection.ask_no_more();
    assert!(profile.join().unwrap().unwrap().elapsed < 3600.0);
}

#[test]
fn a_client_that_pauses_for_longer_than_a_lease_gets_its_whole_reply() {
    let nats = Nats::start("max_payload: 32768");
    let [a, b] = ["a", "b"].map(|name| Node::new(name).start(&nats.url(), SHORT));
    a.ok(&["new", "s", "--node=a"]);
    let code = b"for _ = 1, 1000 do print(('x'):rep(900)) end".to_vec().into();
    let (request, mut lines) =
        (lunatik::control::request::Eval { state: "s".into(), code, folder: "/".into() }, 0);
    let read_slowly = |batch: Vec<String>| {
        if lines == 0 {
            std::thread::sleep(Duration::from_secs(5));
        }
        lines += batch.len();
    };
    b.client().stream(request, read_slowly).unwrap();
    assert_eq!(lines, 1000);
}
