//! "A cluster" in docs/limits.md. What a node remembers, and what it does at once, have tests beside them.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::cable::Cable;
use super::*;

const LONGEST: &str = "600s";

fn capped(name: &'static str, url: &str, lease: &str) -> Node {
    let node = Node::new(name);
    let command = under_caps(node.joining(url, lease).arg("--lua-time=1h"));
    node.start_as(command)
}

/// A node, and one whose way to NATS can be cut.
fn pair(lease_of_first: &str) -> (Node, Node, Cable, Nats) {
    let nats = Nats::start("");
    let cable = Cable::to(&nats);
    (capped("a", &nats.url(), lease_of_first), capped("b", &cable.url, LONGEST), cable, nats)
}

impl Node {
    /// Makes a state here that counts its messages.
    fn receiver(&self, state: &str) {
        self.write("count.lua", "got = 0; require('lunatik').receive(function() got = got + 1 end)");
        self.ok(&["load", state, "count.lua", "--node", self.name]);
    }

    /// Has state `s` send messages of that size until one is refused, and gives how many were not.
    fn fill(&self, receiver: &str, bytes: usize) -> usize {
        let code = format!(
            "for sent = 0, math.huge do
                local is_sent, why = require('lunatik').send('{receiver}', ('x'):rep({bytes}))
                if not is_sent then return why == 'mailbox full' and sent end
            end"
        );
        self.ok(&["eval", "s", &code]).trim().parse().unwrap()
    }
}

#[test]
fn a_lease() {
    let mut nats = Nats::start("");
    nats.kill();
    for (lease, is_taken) in [("499ms", false), ("500ms", true), ("600s", true), ("600001ms", false)] {
        let node = Node::new("a");
        let (_, said) = outcome(under_caps(&node.joining(&nats.url(), lease)).output().unwrap());
        let wanted = if is_taken { "cannot reach the NATS server" } else { "lasts from 500ms to 600s" };
        assert!(said.contains(wanted), "{lease}: {said}");
    }
}

#[test]
fn messages_that_wait() {
    let (a, b, cable, _nats) = pair(LONGEST);
    a.ok(&["new", "s", "--node", "a"]);
    // Each of the small ones counts about 300 bytes. So 66 of a million bytes pass 64 MiB in all.
    let cases =
        [(1, 4096), (1_000_000, 16), (1_000_000, 16), (1_000_000, 16), (1_000_000, 16), (1_000_000, 1)];
    let receivers = ["r0", "r1", "r2", "r3", "r4", "r5"];
    receivers.iter().for_each(|state| b.receiver(state));
    cable.plug(false);
    for (state, (bytes, room)) in receivers.iter().zip(cases) {
        assert_eq!(a.fill(state, bytes), room, "{state}");
    }
    cable.plug(true);
    for (state, (_, sent)) in receivers.iter().zip(cases) {
        eventually("all have arrived", || b.ok(&["eval", state, "got"]) == format!("{sent}\n"));
    }
}

#[test]
fn threads_that_deliver() {
    let (a, b, cable, _nats) = pair(LONGEST);
    a.ok(&["new", "s", "--node", "a"]);
    let receivers: Vec<_> = (0..65).map(|number| format!("r{number}")).collect();
    receivers.iter().for_each(|state| b.receiver(state));
    cable.plug(false);
    a.ok(&["eval", "s", "for n = 0, 64 do assert(require('lunatik').send('r' .. n)) end"]);
    eventually("all have started", || a.threads("lunatik-courier") >= 64);
    assert_eq!(a.threads("lunatik-courier"), 64);
    cable.plug(true);
    receivers
        .iter()
        .for_each(|state| eventually("it has arrived", || b.ok(&["eval", state, "got"]) == "1\n"));
}

#[test]
fn a_call_from_another_node_has_a_thread_only_while_it_lasts() {
    let (a, b, _cable, _nats) = pair(LONGEST);
    b.write(
        "gate.lsl",
        "integer open; integer n; pass() { ++n; while (!open) llSleep(0.05); } default { timer() { } }",
    );
    b.ok(&["load", "s", "gate.lsl", "--copies=17", "--node=b"]);
    let call = |copy| Process::spawn(&mut a.command(&["call", &format!("s/gate.{copy}"), "pass"]));
    let calls: Vec<_> = (1..=17).map(call).collect();
    let each = |code| {
        let globals = "require('lsl').script('gate.' .. i).globals";
        b.ok(&["eval", "s", &format!("n = 0 for i = 1, 17 do local it = {globals} {code} end return n")])
    };
    eventually("all are under way", || each("n = n + it.n") == "17\n");
    assert!(b.threads("lunatik-node") >= 17);
    each("it.open = 1");
    calls.into_iter().for_each(|mut call| assert!(call.0.wait().unwrap().success()));
    eventually("all have ended", || b.threads("lunatik-node") == 0);
}

/// Speaks NATS's own protocol, as another node.
struct Opener(BufReader<TcpStream>);

impl Opener {
    fn publish(&mut self, subject_and_inbox: &str, body: &[u8]) {
        let head = format!("PUB {subject_and_inbox} {}\r\n", body.len());
        self.0.get_mut().write_all(&[head.as_bytes(), body, b"\r\n"].concat()).unwrap();
    }

    /// The next message on a subject that begins so.
    fn next(&mut self, subject: &str) -> Vec<u8> {
        loop {
            let line = self.0.by_ref().lines().next().unwrap().unwrap();
            let words: Vec<_> = line.split(' ').collect();
            let ["MSG", found, .., length] = words[..] else {
                self.0.get_mut().write_all(b"PONG\r\n").unwrap();
                continue;
            };
            let mut body = vec![0; length.parse::<usize>().unwrap() + 2];
            self.0.read_exact(&mut body).unwrap();
            if found.starts_with(subject) {
                return body[..body.len() - 2].into();
            }
        }
    }
}

/// Not under the cap on memory, which would count the untouched stacks of their threads.
#[test]
fn calls_from_other_nodes() {
    let nats = Nats::start("");
    let mut opener = Opener(BufReader::new(TcpStream::connect(("127.0.0.1", nats.port)).unwrap()));
    opener.0.get_ref().set_nodelay(true).unwrap();
    let subscriptions = "SUB $KV.*.a 1\r\nSUB answer 3\r\nPUB answer 0\r\n\r\n";
    write!(opener.0.get_mut(), "CONNECT {{\"verbose\":false}}\r\n{subscriptions}").unwrap();
    opener.next("answer");
    let a = Node::new("a").start(&nats.url(), LONGEST);
    // This goes to NATS and back, behind the node's subscription.
    a.ok(&["nodes"]);
    let entry: serde_json::Value = serde_json::from_slice(&opener.next("$KV.")).unwrap();
    let subject = format!("lunatik.node.{:x}.call answer", entry["process"].as_u64().unwrap());
    let mut is_accepted = |call: u16| {
        let open_for_250_seconds = [0, 250, 0];
        opener.publish(&subject, &[&[0xfb][..], &call.to_le_bytes(), &open_for_250_seconds].concat());
        opener.next("answer") == [1, 0]
    };
    assert_eq!((0..5000).take_while(|&call| is_accepted(call)).count(), 4096);
    a.place_tally("s", "a");
    assert_eq!(a.count("s/tally"), 7);
}

fn nats_that_does_not_answer() {
    let (_a, b, cable, _nats) = pair(LONGEST);
    cable.plug(false);
    not_before(5, || b.fails(&["new", "s"], "timed out"));
}

fn a_node_that_does_not_answer() {
    let (a, b, cable, _nats) = pair("10s");
    b.place_tally("s", "b");
    cable.plug(false);
    not_before(4 * 10 + 20, || a.fails(&["list", "s"], "cannot reach state"));
}

fn a_request_that_holds_up_a_move() {
    let (a, b, _cable, _nats) = pair(LONGEST);
    a.write("nap.lsl", r#"nap() { llOwnerSay("begun"); llSleep(3600); } default { timer() { } }"#);
    a.ok(&["load", "s", "nap.lsl", "--node=a"]);
    let mut call = Process::spawn(&mut a.command(&["call", "s/nap", "nap"]));
    eventually("it has begun", || a.ok(&["logs", "s"]) == "begun\n");
    not_before(10, || a.ok(&["migrate", "s", "--to=b"]));
    assert_eq!((call.0.wait().unwrap().code(), b.holder("s").as_deref()), (Some(1), Some("b")));
}

fn a_message_that_holds_up_a_move() {
    let (a, b, cable, nats) = pair(LONGEST);
    let c = capped("c", &nats.url(), LONGEST);
    b.receiver("r");
    a.ok(&["new", "s", "--node=c"]);
    cable.plug(false);
    c.ok(&["eval", "s", "assert(require('lunatik').send('r'))"]);
    not_before(2, || c.ok(&["migrate", "s", "--to=a"]));
    cable.plug(true);
    eventually("it has arrived", || b.ok(&["eval", "r", "got"]) == "1\n");
}

fn a_move_that_holds_up_a_request() {
    let (a, b, _cable, _nats) = pair(LONGEST);
    a.place_tally("s", "a");
    let fifo = b.path("fifo");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    a.write(
        "slow.lua",
        format!("require('lunatik').on('restore', function() io.open({fifo:?}):read 'a' end)"),
    );
    a.ok(&["load", "s", "slow.lua", "--allow=io"]);
    let mut moving = Process::spawn(&mut a.command(&["migrate", "s", "--to=b"]));
    eventually("a request has waited in vain", || {
        let start = std::time::Instant::now();
        let (is_answered, said) = a.capped(&["list", "s"]);
        assert!(is_answered || said.contains("still moving") && start.elapsed().as_secs() >= 60, "{said}");
        !is_answered
    });
    b.write("fifo", "");
    assert!(moving.0.wait().unwrap().success());
    assert_eq!(a.count("s/tally"), 7);
}

#[test]
#[ignore = "takes a minute"]
fn the_clusters_patience() {
    std::thread::scope(|scope| {
        scope.spawn(nats_that_does_not_answer);
        scope.spawn(a_node_that_does_not_answer);
        scope.spawn(a_request_that_holds_up_a_move);
        scope.spawn(a_message_that_holds_up_a_move);
        scope.spawn(a_move_that_holds_up_a_request);
    });
}
