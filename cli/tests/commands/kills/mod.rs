//! Kills daemons at random among random operations, and compares what comes back with a model.
//!
//! `LUNATIK_KILLS` and `LUNATIK_KILL_SEED` set the number of kills and the seed. The seed fixes every choice,
//! but not how far a daemon has got when it dies, so a failure also prints its history.

mod hosts;
mod inspection;
mod model;
mod operations;
mod requests;

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use lunatik::control::Client;
use tempfile::TempDir;

pub use self::hosts::Cluster;
use self::hosts::Hosts;
use self::model::{Contents, Model, Overlap};
use self::operations::{Generator, Operation};
use self::requests::Requester;

/// What is still amiss after so long is a fault, and not work in progress.
const SETTLING_LIMIT: Duration = Duration::from_secs(20);
/// How long a node may go on with a request that a dead one had passed to it, before it shows.
const RELAY_LIMIT: Duration = Duration::from_millis(300);
const HISTORY_LINES: usize = 120;

struct LastRequest {
    operation: Operation,
    asked: usize,
    is_acknowledged: bool,
}

/// The client's side, which runs beside the killer.
struct User {
    generator: Generator,
    model: Model,
    keys: HashSet<String>,
    history: Vec<String>,
    /// How many operations of each kind were acknowledged, and how many were cut off.
    tally: BTreeMap<String, [u32; 2]>,
}

impl User {
    /// Makes requests until the kill, which it calls for at the one after `calm`. Gives any that was under
    /// way by then, which is not in the model yet.
    fn work(
        &mut self,
        mut requester: Requester,
        calm: u32,
        kill: mpsc::Sender<()>,
        is_killing: &AtomicBool,
    ) -> Result<Option<LastRequest>, String> {
        for number in (0..).take_while(|_| !is_killing.load(SeqCst)) {
            let (contents, is_cluster) = (self.model.current(), self.generator.is_cluster);
            let operation = self.generator.next(&contents);
            let asked = if is_cluster { self.generator.random.usize(..2) } else { operation.slot.0 };
            if number == calm {
                kill.send(()).unwrap();
            }
            let (answer, action) = (requester.perform(&operation, asked), format!("{:?}", operation.action));
            self.history.push(format!("  ask {asked}: {} {action}: {answer:?}", operation.slot.1));
            let kind = action.split(['(', ' ']).next().unwrap();
            self.tally.entry(kind.into()).or_default()[usize::from(answer.is_err())] += 1;
            self.note_keys(answer.iter().flatten().cloned())?;
            if is_killing.load(SeqCst) {
                return Ok(Some(LastRequest { operation, asked, is_acknowledged: answer.is_ok() }));
            }
            answer.map_err(|error| format!("a request failed before the kill: {error}"))?;
            self.model.acknowledge(&operation.effect(&contents, is_cluster).expect("it was chosen to suit"));
        }
        Ok(None)
    }

    fn note_keys(&mut self, keys: impl IntoIterator<Item = String>) -> Result<(), String> {
        let repeated = keys.into_iter().find(|key| !self.keys.insert(key.clone()));
        repeated.map_or(Ok(()), |key| Err(format!("llGenerateKey has given {key} twice")))
    }
}

struct Trial<'a> {
    hosts: Hosts<'a>,
    user: User,
    folder: TempDir,
    kills: u32,
    /// How long the last start took.
    recovery: Duration,
}

/// Hangs up on clients that are still in use after two minutes, so that a hang is a failure with a history.
fn guard(clients: &[Client; 2]) -> mpsc::Sender<()> {
    let ((guard, released), handles) =
        (mpsc::channel(), clients.each_ref().map(|it| it.hang_up_handle().unwrap()));
    thread::spawn(move || {
        if released.recv_timeout(Duration::from_secs(120)) == Err(RecvTimeoutError::Timeout) {
            handles.iter().for_each(|handle| handle.hang_up());
        }
    });
    guard
}

impl Trial<'_> {
    fn round(&mut self, mut random: Rng) -> Result<(), String> {
        let Self { hosts, user, folder, kills, recovery } = self;
        let (clients, is_cluster) = (hosts.connect()?, user.generator.is_cluster);
        let _guard = guard(&clients);
        let requester = Requester { clients, sockets: hosts.sockets(), is_cluster, folder: folder.path() };
        let victims: &[usize] = random.choice([&[0][..], &[1], &[0], &[1], &[0], &[1], &[0, 1]]).unwrap();
        // A request takes from a fraction of a millisecond to tens of them.
        let (calm, delay) =
            (random.u32(..8), Duration::from_micros(100 * 2f64.powf(8.0 * random.f64()) as u64));
        let options: &[&str] = if random.bool() { &["--checkpoint=2ms"] } else { &[] };
        let cut_recovery = (random.u8(..4) == 0).then(|| recovery.mul_f64(random.f64()));
        let waits_out_lease = random.u8(..25) == 0;
        user.generator.random = random.fork();

        let ((kill, kill_wanted), is_killing) = (mpsc::channel(), &AtomicBool::new(false));
        let (last, killed_at) = thread::scope(|scope| {
            let work = scope.spawn(|| user.work(requester, calm, kill, is_killing));
            if kill_wanted.recv().is_err() {
                return work.join().unwrap().map(|_| unreachable!("only a failure ends the work early"));
            }
            thread::sleep(delay);
            is_killing.store(true, SeqCst);
            let killed_at = Instant::now();
            victims.iter().try_for_each(|&victim| hosts.kill(victim, waits_out_lease))?;
            victims.iter().for_each(|&victim| hosts.start(victim, options));
            if let Some(time) = cut_recovery {
                thread::sleep(time);
                hosts.kill(victims[0], false)?;
                hosts.start(victims[0], options);
            }
            Ok((work.join().unwrap()?, killed_at))
        })?;
        *kills += victims.len() as u32 + u32::from(cut_recovery.is_some());
        user.history.push(format!(
            "kill {kills}: {victims:?}, and in recovery at {cut_recovery:?}; restart with {options:?}"
        ));

        let mut clients = hosts.connect()?;
        let (_guard, start) = (guard(&clients), Instant::now());
        if cut_recovery.is_none() && !(is_cluster && waits_out_lease) {
            *recovery = killed_at.elapsed();
        }
        // In a cluster, any state may have been on the node that died.
        let crashed = if is_cluster { &[0] } else { victims };
        let effect = |contents: &Contents| last.as_ref()?.operation.effect(contents, is_cluster);
        let may_be_relayed =
            |last: &LastRequest| is_cluster && !last.is_acknowledged && victims == [last.asked];
        let relayed =
            last.as_ref().filter(|it| may_be_relayed(it)).and_then(|_| effect(&user.model.current()));
        loop {
            let (is_early, mut keys) = (killed_at.elapsed() < RELAY_LIMIT, Vec::new());
            let found =
                inspection::inspect(&mut clients, is_cluster, *kills, &mut keys).map_err(|it| it.to_string());
            user.note_keys(keys)?;
            let overlap =
                last.as_ref().map(|it| Overlap { effect: &effect, is_acknowledged: it.is_acknowledged });
            let judged = found.and_then(|found| match &relayed {
                Some(effect) if is_early && !effect.shows_in(&found) => {
                    Err("a request may be under way".into())
                }
                _ => user.model.after_crash(&found, crashed, overlap),
            });
            match judged {
                Ok(model) => break user.model = model,
                Err(fault) if start.elapsed() > SETTLING_LIMIT => return Err(fault),
                Err(_) => thread::sleep(Duration::from_millis(1) + start.elapsed() / 8),
            }
        }
        user.history.push(format!("  found {:?}", user.model.current()));
        Ok(())
    }
}

pub fn run(cluster: Option<Cluster>, default_kills: u32) {
    let variable = |name| std::env::var(name).ok().map(|value| value.parse::<u32>().expect(name));
    let (kills, seed) =
        (variable("LUNATIK_KILLS").unwrap_or(default_kills), variable("LUNATIK_KILL_SEED").unwrap_or(1));
    let mut random = Rng::with_seed(seed.into());
    let generator = Generator { random: random.fork(), is_cluster: cluster.is_some(), serial: 0 };
    let (model, keys, history, tally) = Default::default();
    let user = User { generator, model, keys, history, tally };
    let mut trial = Trial {
        hosts: Hosts::new(cluster),
        user,
        folder: TempDir::new().unwrap(),
        kills: 0,
        recovery: Duration::ZERO,
    };
    (0..2).for_each(|daemon| trial.hosts.start(daemon, &[]));
    while trial.kills < kills {
        if let Err(fault) = trial.round(random.fork()) {
            let history = &trial.user.history;
            eprintln!(
                "{}\n{}",
                history[history.len().saturating_sub(HISTORY_LINES)..].join("\n"),
                trial.hosts.logs()
            );
            panic!("with LUNATIK_KILL_SEED={seed}, after {} kills: {fault}", trial.kills);
        }
    }
    let User { tally, keys, .. } = trial.user;
    println!("{} kills and {} keys; operations acknowledged and cut off: {tally:?}", trial.kills, keys.len());
}

#[test]
fn daemons_that_are_killed_at_random_keep_all_that_was_acknowledged() {
    run(None, 60);
}
