//! A cluster of three daemons and a nats-server on this machine: calls, checkpoints, a drain and a failover.

#[path = "../../tests/commands/cluster/nats.rs"]
mod nats;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lunatik::control::{Client, SocketPath};
use lunatik::{LoadOptions, Source};

use self::nats::Nats;
use crate::costs::seconds_each;
use crate::process::{LUNATIK, Result};

const CALL_ROUNDS: usize = 15;
const CALLS: usize = 2000;
const ROUNDS: usize = 3;
const SCRIPTS: u32 = 10_000;
const LEASE: Duration = Duration::from_secs(2);
const NO_ARGUMENTS: &[&str] = &[];

const COUNTER: &str = "integer n; integer get() { return n; } default { state_entry() { n = 7; } }";

struct Daemon {
    process: Child,
    client: Client,
}

impl Daemon {
    fn start(folder: &Path, name: &str, options: &[&str]) -> Result<Self> {
        let (socket, mut command) = (folder.join(name), Command::new(LUNATIK));
        command.arg("daemon").arg("--socket").arg(&socket).args(options).stderr(Stdio::null());
        let mut process = command.env("LUNATIK_CACHE", folder.join("cache")).spawn()?;
        loop {
            if let Ok(client) = Client::connect(&SocketPath::choose(Some(socket.clone()))) {
                return Ok(Self { process, client });
            } else if process.try_wait()?.is_some() {
                return Err(format!("{command:?} failed").into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn load(&mut self, state: &str, copies: u32) -> Result<()> {
        let options = LoadOptions { copies: Some(copies), ..LoadOptions::default() };
        Ok(self.client.load(state, &[Source::new("counter.lsl", COUNTER)], &options)?)
    }

    fn call(&mut self, state: &str) -> Result<()> {
        match self.client.call(state, "counter.1", "get", NO_ARGUMENTS)?.as_deref() {
            Some("7") => Ok(()),
            other => Err(format!("a counter at 7 said {other:?}").into()),
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn three_nodes(nats: &Nats, folder: &Path) -> Result<[Daemon; 3]> {
    let (url, lease) = (nats.url(), format!("{LEASE:?}"));
    let start = |name| Daemon::start(folder, name, &["--cluster", &url, "--node", name, "--lease", &lease]);
    let mut nodes = [start("a")?, start("b")?, start("c")?];
    nodes[0].client.prefer_node("a")?;
    Ok(nodes)
}

pub fn report() -> Result<()> {
    if cfg!(feature = "cluster") {
        calls().and_then(|()| moves())
    } else {
        println!("\nThe cluster is measured only with `--features cluster`, and needs nats-server.");
        Ok(())
    }
}

fn calls() -> Result<()> {
    let (nats, folder) = (Nats::start(""), tempfile::tempdir()?);
    let [mut holder, other, _third] = three_nodes(&nats, folder.path())?;
    let mut alone = Daemon::start(folder.path(), "alone", &["--no-data"])?;
    alone.load("s", 1).and_then(|()| holder.load("s", 1))?;
    let (mut daemons, mut least) = ([alone, holder, other], [f64::INFINITY; 3]);
    for _ in 0..CALL_ROUNDS {
        for (daemon, least) in daemons.iter_mut().zip(&mut least) {
            *least = seconds_each(CALLS, || (0..CALLS).try_for_each(|_| daemon.call("s")))?.min(*least);
        }
    }
    println!("\nA call through a daemon's socket, by the wall clock; the least of {CALL_ROUNDS} runs.\n");
    println!("{:<22}{:>12}{:>12}", "", "time (µs)", "to local");
    for (name, seconds) in ["a daemon alone", "the node that holds it", "another node"].into_iter().zip(least)
    {
        println!("{name:<22}{:>12.1}{:>12.2}", 1e6 * seconds, seconds / least[1]);
    }
    Ok(())
}

/// The seconds to drain a node, from its death until its term ends, and from then until all its scripts run.
fn drain_and_fail_over(states: u32) -> Result<[f64; 3]> {
    let (nats, folder) = (Nats::start(""), tempfile::tempdir()?);
    let [mut doomed, mut survivor, _third] = three_nodes(&nats, folder.path())?;
    let names: Vec<_> = (0..states).map(|number| format!("s{number}")).collect();
    names.iter().try_for_each(|state| doomed.load(state, SCRIPTS / states))?;
    let draining = seconds_each(1, || Ok(survivor.client.drain("a")?))?;
    survivor.client.undrain("a")?;
    names.iter().try_for_each(|state| survivor.client.hand_over(state, "a"))?;

    drop(doomed);
    let (killed, mut ended) = (Instant::now(), None);
    loop {
        let nodes = survivor.client.nodes()?;
        if nodes.len() == 2 {
            let ended = *ended.get_or_insert_with(Instant::now);
            if nodes.iter().map(|node| node.scripts).sum::<u64>() == u64::from(SCRIPTS) {
                let resuming = ended.elapsed().as_secs_f64();
                names.iter().try_for_each(|state| survivor.call(state))?;
                return Ok([draining, (ended - killed).as_secs_f64(), resuming]);
            }
        } else if killed.elapsed() > 10 * LEASE {
            return Err("a dead node's term did not end".into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn moves() -> Result<()> {
    println!(
        "\nDraining a node of {SCRIPTS} scripts, and killing it, with a lease of {LEASE:?}; the median of {ROUNDS} runs.\n"
    );
    println!(
        "{:>8}{:>12}{:>14}{:>14}{:>22}",
        "states", "drain (ms)", "noticed (ms)", "resumed (ms)", "failover, in leases"
    );
    for states in [1, 100, 1000] {
        let runs = (0..ROUNDS).map(|_| drain_and_fail_over(states)).collect::<Result<Vec<_>>>()?;
        let [drain, noticed, resumed] = [0, 1, 2].map(|step| {
            let mut times: Vec<_> = runs.iter().map(|run| 1e3 * run[step]).collect();
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        let leases = (noticed + resumed) / 1e3 / LEASE.as_secs_f64();
        println!("{states:>8}{drain:>12.0}{noticed:>14.0}{resumed:>14.0}{leases:>22.2}");
    }
    Ok(())
}
