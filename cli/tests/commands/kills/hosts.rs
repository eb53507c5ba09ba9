//! Two daemons to kill, each with a store of its own or as the nodes of one cluster.

use std::fs::File;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use lunatik::control::{Client, SocketPath};

use crate::support::{Process, Shell};

pub const NODES: [&str; 2] = ["a", "b"];

pub struct Cluster<'a> {
    pub url: String,
    /// Ends a dead node's term, as the others would once its lease had run out.
    pub end_term: &'a dyn Fn(&str),
}

pub struct Hosts<'a> {
    processes: [Option<Process>; 2],
    shells: [Shell; 2],
    pub cluster: Option<Cluster<'a>>,
}

impl<'a> Hosts<'a> {
    pub fn new(cluster: Option<Cluster<'a>>) -> Self {
        Self { processes: [None, None], shells: [Shell::new(), Shell::new()], cluster }
    }

    pub fn sockets(&self) -> [String; 2] {
        self.shells.each_ref().map(Shell::socket)
    }

    /// It does not wait for the daemon to be ready.
    pub fn start(&mut self, daemon: usize, options: &[&str]) {
        let shell = &self.shells[daemon];
        let mut command = shell.command(&["daemon", "--workers=2"]);
        if let Some(cluster) = &self.cluster {
            command.args(["--cluster", &cluster.url, "--node", NODES[daemon], "--lease=1s"]);
        }
        let log = File::options().create(true).append(true).open(shell.path("log")).unwrap();
        self.processes[daemon] = Some(Process(command.args(options).stderr(log).spawn().unwrap()));
    }

    pub fn kill(&mut self, daemon: usize, waits_out_lease: bool) -> Result<(), String> {
        self.check_alive(daemon)?;
        self.processes[daemon] = None;
        if let Some(cluster) = self.cluster.as_ref().filter(|_| !waits_out_lease) {
            (cluster.end_term)(NODES[daemon]);
        }
        Ok(())
    }

    fn check_alive(&mut self, daemon: usize) -> Result<(), String> {
        let ending = self.processes[daemon].as_mut().unwrap().0.try_wait().unwrap();
        ending.map_or(Ok(()), |status| Err(format!("daemon {daemon} has ended by itself, with {status}")))
    }

    /// Waits until both are ready.
    pub fn connect(&mut self) -> Result<[Client; 2], String> {
        let start = Instant::now();
        let mut connect = |daemon: usize| loop {
            self.check_alive(daemon)?;
            let path = self.shells[daemon].path("socket");
            // A client by itself would wait in longer steps.
            let is_bound = UnixStream::connect(&path).is_ok();
            match is_bound.then(|| Client::connect(&SocketPath::choose(Some(path)))) {
                Some(Ok(client)) => return Ok(client),
                _ if start.elapsed() > Duration::from_secs(60) => {
                    return Err(format!("daemon {daemon} is never ready"));
                }
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        };
        Ok([connect(0)?, connect(1)?])
    }

    /// The ends of what they have written to standard error, and their states' faults.
    pub fn logs(&self) -> String {
        let tail = |(daemon, shell): (usize, &Shell)| {
            let said = std::fs::read_to_string(shell.path("log")).unwrap();
            let logged = String::from_utf8(shell.command(&["logs"]).output().unwrap().stdout).unwrap();
            // The lines with tabs are those that an inspection has printed.
            let is_news = |line: &&str| !line.contains('\t') && !line.contains("listening on /");
            let lines: Vec<_> = said.lines().chain(logged.lines()).filter(is_news).collect();
            format!("daemon {daemon} said:\n{}\n", lines[lines.len().saturating_sub(15)..].join("\n"))
        };
        self.shells.iter().enumerate().map(tail).collect()
    }
}
