//! A cluster of three daemons and a nats-server on this machine: calls, checkpoints, a drain and a failover.

#[path = "../../tests/commands/cluster/nats.rs"]
mod nats;

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use lunatik::{LoadOptions, Source};

use self::nats::Nats;
use crate::costs::seconds_each;
use crate::daemon::Daemon;
use crate::process::Result;

const CALL_ROUNDS: usize = 15;
const CALLS: usize = 2000;
const CHECKPOINTS: usize = 30;
const ROUNDS: usize = 3;
const SCRIPTS: u32 = 10_000;
const LEASE: Duration = Duration::from_secs(2);
const NO_ARGUMENTS: &[&str] = &[];

const COUNTER: &str = "integer n; integer get() { return n; } default { state_entry() { n = 7; } }";

impl Daemon {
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

fn three_nodes(nats: &Nats, folder: &Path) -> Result<[Daemon; 3]> {
    let (url, lease) = (nats.url(), format!("{LEASE:?}"));
    let start = |name| {
        Daemon::start(folder, name, &["--cluster", &url, "--node", name, "--lease", &lease], Stdio::null())
    };
    let mut nodes = [start("a")?, start("b")?, start("c")?];
    nodes[0].client.prefer_node("a")?;
    Ok(nodes)
}

pub fn report() -> Result<()> {
    if cfg!(feature = "cluster") {
        calls().and_then(|()| checkpoints()).and_then(|()| moves())
    } else {
        println!("\nThe cluster is measured only with `--features cluster`, and needs nats-server.");
        Ok(())
    }
}

fn calls() -> Result<()> {
    let (nats, folder) = (Nats::start(""), tempfile::tempdir()?);
    let [mut holder, other, _third] = three_nodes(&nats, folder.path())?;
    let mut alone = Daemon::start(folder.path(), "alone", &["--no-data"], Stdio::null())?;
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

/// Every script is reset, and a request that must be acknowledged then writes them all.
fn checkpoints() -> Result<()> {
    let (nats, folder) = (Nats::start(""), tempfile::tempdir()?);
    let options = ["--cluster", &nats.url(), "--node", "a", "--checkpoint", "1d"];
    let mut node = Daemon::start(folder.path(), "a", &options, Stdio::null())?;
    node.load("s", SCRIPTS)?;
    let (bytes, mut seconds) = (nats.bytes_in("lunatik-pieces"), 0.0);
    for _ in 0..CHECKPOINTS {
        node.client.eval(
            "s",
            b"for _, it in ipairs(require('lsl').scripts()) do it:reset() end",
            &mut Vec::new(),
        )?;
        seconds += seconds_each(1, || Ok(node.client.start("s", "counter.1")?))?;
    }
    node.call("s")?;
    println!(
        "\nA checkpoint of {SCRIPTS} changed scripts in JetStream; the mean of {CHECKPOINTS}, folds included.\n"
    );
    println!("{:>10}{:>14}", "time (ms)", "bytes each");
    println!("{:>10.0}{:>14}", 1e3 * seconds / CHECKPOINTS as f64, bytes / u64::from(SCRIPTS));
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
