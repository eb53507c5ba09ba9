//! The host as a whole: the memory of idle scripts, the gain from a second worker, and the time to start.

use std::fs;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use lunatik::{LoadOptions, Output, Registry, Settings, Source};

use crate::process::{LUNATIK, Result, least_times};
use crate::region::{Region, names};

const WORKER_ROUNDS: usize = 7;
const START_ROUNDS: usize = 50;
const BUSY_STEPS: i32 = 100_000_000;

pub fn resident_bytes() -> Result<f64> {
    let totals = fs::read_to_string("/proc/self/smaps_rollup")?;
    let line = totals.lines().find_map(|line| line.strip_prefix("Rss:")).ok_or("the system gives no Rss")?;
    Ok(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>()?)
}

pub fn memory() -> Result<()> {
    println!("\nResident memory of an idle instance that has handled an event.\n");
    println!("{:>10}{:>14}", "scripts", "bytes each");
    let registry = Registry::new(Settings::default())?;
    // Nothing is freed until the end, so the second count cannot reuse the pages of the first.
    let all_names = [10_000, 100_000].map(names);
    for names in &all_names {
        let mut region = Region::new(&registry, &names.len().to_string())?;
        region.touch_all(1)?;
        region.check(1)?;
        let before = resident_bytes()?;
        region.grow(names)?;
        region.touch_all(1)?;
        region.check(1)?;
        println!("{:>10}{:>14.0}", region.scripts.len(), (resident_bytes()? - before) / names.len() as f64);
    }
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
