//! The host as a whole: the memory of idle scripts, the gain from a second worker, and the time to start.

use std::fmt::Display;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use lunatik::{LoadOptions, Output, Registry, Settings, Source};

use crate::daemon::Daemon;
use crate::process::{LUNATIK, Result, least_times};

const WORKER_ROUNDS: usize = 7;
const START_ROUNDS: usize = 50;
const BUSY_STEPS: i32 = 100_000_000;

/// Of the process of that number, or of `self`.
pub fn resident_bytes(process: impl Display) -> Result<f64> {
    let totals = fs::read_to_string(format!("/proc/{process}/smaps_rollup"))?;
    let line = totals.lines().find_map(|line| line.strip_prefix("Rss:")).ok_or("the system gives no Rss")?;
    Ok(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>()?)
}

pub fn memory() -> Result<()> {
    const SCRIPTS: u32 = 1_000_000;
    /// Time for a checkpoint, and for the allocator to give back what the load and that have freed.
    const REST: Duration = Duration::from_secs(40);
    let folder = tempfile::tempdir()?;
    let start = |name| {
        let data = folder.path().join(name).with_extension("data");
        Daemon::start(folder.path(), name, &["--data", &data.to_string_lossy()], Stdio::null())
    };
    let (Daemon { process, client }, _other) = (&mut start("first")?, start("second")?);
    let source = [Source::new("counter.lsl", "integer total; default { state_entry() { total = 7; } }")];
    client.load("one", &source, &LoadOptions::default())?;
    let (before, start) = (resident_bytes(process.id())?, Instant::now());
    client.load("many", &source, &LoadOptions { copies: Some(SCRIPTS), ..LoadOptions::default() })?;
    let load = start.elapsed().as_secs_f64();
    std::thread::sleep(REST);
    let bytes = (resident_bytes(process.id())? - before) / f64::from(SCRIPTS);
    if client.status()?.events != u64::from(SCRIPTS) + 1 {
        return Err("not every script has handled its event".into());
    }
    let seconds = |arguments: &[&str], lines: u32| -> Result<f64> {
        let (start, mut command) = (Instant::now(), Command::new(LUNATIK));
        let output = command.current_dir(&folder).args(["--socket", "./first"]).args(arguments).output()?;
        let is_right =
            output.status.success() && output.stdout.split(|&byte| byte == b'\n').count() > lines as usize;
        is_right.then(|| start.elapsed().as_secs_f64()).ok_or_else(|| format!("{command:?} failed").into())
    };
    let second = folder.path().join("second");
    let (list, moved) = (
        seconds(&["list", "many"], SCRIPTS)?,
        seconds(&["migrate", "many", "--to", &second.to_string_lossy()], 0)?,
    );
    println!("\nA million idle scripts in a durable daemon.\n");
    println!("| resident bytes each | load (s) | list (s) | move (s) |\n|--:|--:|--:|--:|");
    println!("| {bytes:.0} | {load:.1} | {list:.1} | {moved:.1} |");
    Ok(())
}

struct Lines(mpsc::Sender<String>);

impl Output for Lines {
    fn line(&mut self, _: Option<&Arc<str>>, text: &str) {
        // Nobody listens once the benchmark has failed.
        let _ = self.0.send(text.into());
    }

    fn fault(&mut self, script: &Arc<str>, _: &str, fault: &str) {
        self.line(Some(script), fault);
    }
}

/// The seconds until two states have each finished a long loop.
fn two_busy_states(workers: usize, expected: &str) -> Result<f64> {
    let script = format!(
        "default {{ state_entry() {{
            integer hash; integer i;
            for (; i < {BUSY_STEPS}; ++i) hash = (hash * 31) ^ i;
            llOwnerSay((string)hash);
        }} }}"
    );
    let (sources, (sender, lines)) = ([Source::new("busy.lsl", script)], mpsc::channel());
    let registry = Registry::new(Settings { workers, ..Settings::default() })?;
    let start = Instant::now();
    for name in ["first", "second"] {
        let state = registry.create_with_output(name, Box::new(Lines(sender.clone())))?;
        state.lock()?.load(&sources, &LoadOptions::default())?;
    }
    match lines.iter().take(2).find(|line| line != expected) {
        Some(line) => Err(format!("a busy state said {line:?}, not {expected:?}").into()),
        None => Ok(start.elapsed().as_secs_f64()),
    }
}

pub fn workers() -> Result<()> {
    let expected = (0..BUSY_STEPS).fold(0i32, |hash, i| hash.wrapping_mul(31) ^ i).to_string();
    let mut least = [f64::INFINITY; 2];
    for _ in 0..WORKER_ROUNDS {
        for (workers, least) in (1..).zip(&mut least) {
            *least = two_busy_states(workers, &expected)?.min(*least);
        }
    }
    println!("\nTwo busy states, by the wall clock; the least of {WORKER_ROUNDS} runs.\n");
    println!("{:>10}{:>12}{:>16}", "workers", "time (ms)", "speed, to one");
    for (workers, seconds) in (1..).zip(least) {
        println!("{workers:>10}{:>12.0}{:>16.2}", 1e3 * seconds, least[0] / seconds);
    }
    Ok(())
}

pub fn start() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (lua, lsl) = (scratch.path().join("hello.lua"), scratch.path().join("hello.lsl"));
    fs::write(&lua, r#"print("Hello")"#)?;
    fs::write(&lsl, r#"default { state_entry() { llOwnerSay("Hello"); } }"#)?;
    let (mut luajit, mut lunatik) = (Command::new("luajit"), Command::new(LUNATIK));
    luajit.arg(lua);
    lunatik.arg("run").arg(lsl);
    let least = least_times(&mut [(luajit, "Hello\n".into()), (lunatik, "Hello\n".into())], START_ROUNDS)?;
    println!("\nProcessor time to run a hello script from source; the least of {START_ROUNDS} runs.\n");
    println!("{:<14}{:>10}{:>12}", "", "time (ms)", "to LuaJIT");
    for (name, seconds) in ["luajit", "lunatik run"].into_iter().zip(&least) {
        println!("{name:<14}{:>10.2}{:>12.2}", 1e3 * seconds, seconds / least[0]);
    }
    Ok(())
}
