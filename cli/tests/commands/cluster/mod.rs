//! Three daemons as a cluster, on a real nats-server.

mod cable;
mod counter;
mod failures;
mod joining;
mod kills;
mod limits;
mod moves;
mod nats;
mod requests;
mod upgrade;

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::Command;

use lunatik::control::{Client, SocketPath};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use self::nats::Nats;
use crate::support::*;

const CHECKPOINT_MILLISECONDS: u64 = 200;

/// A daemon, and the shell of a user on its machine.
pub struct Node {
    name: &'static str,
    shell: Shell,
    process: Option<Process>,
}

impl Deref for Node {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Node {
    fn new(name: &'static str) -> Self {
        Self { name, shell: Shell::new(), process: None }
    }

    fn joining(&self, url: &str, lease: &str) -> Command {
        let checkpoint = format!("{CHECKPOINT_MILLISECONDS}ms");
        let mut command = self.command(&["daemon", "--workers", "1", "--checkpoint", &checkpoint]);
        command.args(["--cluster", url, "--node", self.name, "--lease", lease]).current_dir("/");
        command
    }

    fn start(self, url: &str, lease: &str) -> Self {
        let command = self.joining(url, lease);
        self.start_as(command)
    }

    fn start_as(mut self, mut command: Command) -> Self {
        let (mut process, name) = (Process::daemon(&mut command), self.name);
        let said = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(move || said.for_each(|line| eprintln!("{name}: {line}")));
        self.process = Some(process);
        self
    }

    fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    fn threads(&self, name: &str) -> usize {
        self.process.as_ref().unwrap().threads_named(name)
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    fn client(&self) -> Client {
        Client::connect(&SocketPath::choose(Some(self.path("socket")))).unwrap()
    }

    /// The node that holds a state and answers.
    fn holder(&self, state: &str) -> Option<String> {
        let found = self.client().states().ok()?.into_iter().find(|it| it.name == state)?;
        found.node.filter(|_| found.activity != lunatik::report::StateActivity::Frozen)
    }

    /// Each node's name, activity and number of states.
    fn roll(&self) -> Vec<String> {
        let listed = self.command(&["nodes"]).output().unwrap().stdout;
        let row = |line: &str| line.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
        String::from_utf8(listed).unwrap().lines().skip(1).map(row).collect()
    }

    /// Loads [`TALLY`] on that node, and brings its count to 7.
    fn place_tally(&self, state: &str, node: &str) {
        self.ok(&["new", state, "--node", node]);
        self.load_tally(state);
    }
}

/// A lease that no test outlasts.
const LONG: &str = "60s";
/// A lease that runs out soon, though not just because the machine is busy.
const SHORT: &str = "3s";

fn three_nodes(nats: &Nats, lease: &str) -> [Node; 3] {
    ["a", "b", "c"].map(|name| Node::new(name).start(&nats.url(), lease))
}
