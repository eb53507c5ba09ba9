//! What it costs to save and restore a script, to move and restart many, and to keep checkpoints.

use std::sync::Arc;
use std::time::Instant;

use lunatik::control::{Server, SocketPath};
use lunatik::{LoadOptions, Registry, RestoreOptions, Settings, Source, Value};

use crate::costs::{empty_lua_calls, seconds_each};
use crate::process::Result;
use crate::region::Region;

const ROUNDS: usize = 25;
const TRIPS: usize = 20_000;
const MOVE_ROUNDS: usize = 5;
const CHECKPOINT_ROUNDS: usize = 15;
const EVENTS_PER_ROUND: usize = 2_000_000;
const SIZES: [usize; 2] = [10_000, 100_000];

/// It is saved asleep, three frames deep.
const PAUSED: &str = r#"
integer visits = 3; float rate; string owner; list guests;
integer get() { return visits + llGetListLength(guests); }
nap(integer depth) { if (depth) nap(depth - 1); else llSleep(3600); ++visits; }
default { state_entry() { rate = 0.5; owner = "Ann" + (string)visits; guests += [owner, 7]; nap(1); } }"#;

pub fn report() -> Result<()> {
    one_script().and_then(|()| many_scripts()).and_then(|()| checkpoints())
}

fn one_script() -> Result<()> {
    let registry = Registry::new(Settings::default())?;
    let (state, scripts) =
        registry.load("plaza", &[Source::new("door.lsl", PAUSED)], &LoadOptions::default())?;
    state.settle()?;
    let (locked, options) = (state.lock()?, RestoreOptions::default());
    // It keeps the image loaded while the traveller is bytes.
    locked.instantiate(scripts[0], "keeper")?;
    let (mut script, before) = (scripts[0], locked.script(scripts[0])?);
    let mut least = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        least[0] = empty_lua_calls(10 * TRIPS)?.min(least[0]);
        let trip = |_| {
            let snapshot = locked.save_without_image(script)?;
            locked.unload(script)?;
            script = locked.restore(&snapshot, &options)?[0];
            locked.turn();
            Ok(())
        };
        least[1] = seconds_each(TRIPS, || (0..TRIPS).try_for_each(trip))?.min(least[1]);
    }
    if locked.script(script)? != before {
        return Err(format!("the script was {before:?}, and is {:?}", locked.script(script)?).into());
    }
    println!("\nSaving, unloading and restoring a sleeping script; the least of {ROUNDS} runs.\n");
    println!("{:>10}{:>16}{:>10}", "time (ns)", "in Lua calls", "bytes");
    let bytes = locked.save_without_image(script)?.len();
    println!("{:>10.0}{:>16.1}{bytes:>10}", 1e9 * least[1], least[1] / least[0]);
    Ok(())
}

/// The seconds to move a state between two durable hosts, and then to restart the receiver.
fn move_and_restart(scripts: usize) -> Result<[f64; 2]> {
    let folder = tempfile::tempdir()?;
    let open = |name| Registry::open(Settings::default(), &folder.path().join(name));
    let (sender, receiver, socket) =
        (open("sender")?, Arc::new(open("receiver")?), folder.path().join("socket"));
    let server = Server::start(receiver.clone(), &SocketPath::choose(Some(socket.clone())))?;
    let region = Region::of_copies(&sender, "plaza", scripts)?;
    region.touch_all(1)?;
    sender.checkpoint()?;

    let to = socket.to_string_lossy().parse()?;
    let moving = seconds_each(1, || Ok(region.state.migrate(None, &to, &RestoreOptions::default())?))?;
    drop(server);
    receiver.shut_down()?;
    let start = Instant::now();
    let restarted = open("receiver")?;
    let state = restarted.get("plaza")?;
    state.settle()?;
    let restarting = start.elapsed().as_secs_f64();
    let last = state.lock()?.find(&format!("counter.{scripts}"))?;
    match (state.info().scripts, state.call(last, 0, &[], || false)?) {
        (count, Some(Value::Integer(3))) if count == scripts as u64 => Ok([moving, restarting]),
        found => Err(format!("of {scripts} counters at 3, {found:?} came back").into()),
    }
}

fn many_scripts() -> Result<()> {
    let mut least = [[f64::INFINITY; 2]; 2];
    for _ in 0..MOVE_ROUNDS {
        for (scripts, least) in SIZES.into_iter().zip(&mut least) {
            let times = move_and_restart(scripts)?;
            *least = [0, 1].map(|step| times[step].min(least[step]));
        }
    }
    println!("\nMoving a state between durable hosts, and restarting it; the least of {MOVE_ROUNDS} runs.\n");
    println!(
        "{:>10}{:>12}{:>18}{:>15}{:>18}",
        "scripts", "move (ms)", "each, to first", "restart (ms)", "each, to first"
    );
    for (scripts, times) in SIZES.into_iter().zip(least) {
        let each = |step: usize| times[step] / scripts as f64 / (least[0][step] / SIZES[0] as f64);
        println!(
            "{scripts:>10}{:>12.0}{:>18.2}{:>15.0}{:>18.2}",
            1e3 * times[0],
            each(0),
            1e3 * times[1],
            each(1)
        );
    }
    Ok(())
}

/// Every script changes between checkpoints, and all of a checkpoint's time, the disk's too, counts as lost.
fn checkpoints() -> Result<()> {
    let interval = Settings::default().checkpoint_interval;
    println!("\nBusy scripts with a checkpoint every {interval:?}; the least of {CHECKPOINT_ROUNDS} runs.\n");
    println!("{:>10}{:>22}{:>18}{:>12}", "scripts", "event, to not durable", "checkpoint (ms)", "cost (%)");
    for scripts in SIZES {
        let (folder, by_hand) =
            (tempfile::tempdir()?, Settings { checkpoint_interval: 1000 * interval, ..Settings::default() });
        let (plain, durable) = (Registry::new(Settings::default())?, Registry::open(by_hand, folder.path())?);
        let regions =
            [Region::of_copies(&plain, "busy", scripts)?, Region::of_copies(&durable, "busy", scripts)?];
        let (mut least, rounds) = ([f64::INFINITY; 3], EVENTS_PER_ROUND / scripts);
        for _ in 0..CHECKPOINT_ROUNDS {
            for (region, least) in regions.iter().zip(&mut least) {
                *least = seconds_each(1, || region.touch_all(rounds))?.min(*least);
                region.check(rounds)?;
            }
            least[2] = seconds_each(1, || Ok(durable.checkpoint()?))?.min(least[2]);
        }
        let (slowdown, share) = (least[1] / least[0], least[2] / interval.as_secs_f64());
        let cost = 100.0 * (slowdown * (1.0 + share) - 1.0);
        println!("{scripts:>10}{slowdown:>22.3}{:>18.1}{cost:>12.1}", 1e3 * least[2]);
    }
    Ok(())
}
