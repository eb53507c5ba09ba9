//! How long an event waits for its handler: alone, and beside endless loops in its own state and in others.

use std::num::NonZero;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use lunatik::{Event, LoadOptions, Output, Registry, Settings, Source, Value};

use crate::costs::seconds_each;
use crate::process::Result;

const EVENTS: usize = 5000;
const LOOPS: u32 = 1000;
const MOST_SLICES: f64 = 10.0;
const SLICE_ROUNDS: usize = 25;
const SLICES: usize = 200;
const PATIENCE: Duration = Duration::from_secs(60);

const ENDLESS: &str = "integer hash; default { state_entry() { while (TRUE) hash = hash * 31 + 7; } }";
const LISTENER: &str = r#"default { touch_start(integer count) { llOwnerSay(""); } }"#;

/// Where the loops are: how many in the event's own state, and how many other states have one each.
const CASES: [(&str, u32, u32); 4] = [
    ("alone", 0, 0),
    ("all loops in its own state", LOOPS, 0),
    ("each loop in another state", 0, LOOPS),
    ("the same, but one in its own", 1, LOOPS - 1),
];

/// Tells when each line is said.
struct Moments(mpsc::Sender<Instant>);

impl Output for Moments {
    fn line(&mut self, _: Option<&Arc<str>>, _: &str) {
        // Nobody listens once the benchmark has failed.
        let _ = self.0.send(Instant::now());
    }

    fn fault(&mut self, script: &Arc<str>, _: &str, fault: &str) {
        eprintln!("{script}: {fault}");
    }
}

/// Returns once the loops have begun, and are native code if there is such a tier.
fn start_loops(registry: &Registry, state: &str, copies: u32) -> Result<lunatik::State> {
    let options = LoadOptions { copies: Some(copies), ..LoadOptions::default() };
    let (state, _) = registry.load(state, &[Source::new("endless.lsl", ENDLESS)], &options)?;
    state.settle()?;
    let started = Instant::now();
    while registry.status().native_bodies == 0 {
        if !state.lock()?.turn() || started.elapsed() > PATIENCE {
            return Err("an endless loop did not become native code".into());
        }
    }
    Ok(state)
}

fn slice_seconds() -> Result<f64> {
    let registry = Registry::new(Settings::default())?;
    let state = start_loops(&registry, "slices", 1)?;
    let locked = state.lock()?;
    let slices = || Ok((0..SLICES).all(|_| locked.turn()).then_some(()).ok_or("an endless loop ended")?);
    (0..SLICE_ROUNDS).try_fold(f64::INFINITY, |least, _| Ok(seconds_each(SLICES, slices)?.min(least)))
}

/// The seconds from asking for the state's lock until a worker is in the handler, in ascending order.
fn waits(workers: usize, own_loops: u32, other_states: u32) -> Result<Vec<f64>> {
    let (registry, (sender, handled)) =
        (Registry::new(Settings { workers, ..Settings::default() })?, mpsc::channel());
    let state = registry.create_with_output("own", Box::new(Moments(sender)))?;
    let listener = state.lock()?.load(&[Source::new("listener.lsl", LISTENER)], &LoadOptions::default())?[0];
    if own_loops > 0 {
        start_loops(&registry, "own", own_loops)?;
    }
    (0..other_states).try_for_each(|number| start_loops(&registry, &format!("s{number}"), 1).map(drop))?;
    let (touch, mut random) =
        (Event::by_name("touch_start").ok_or("touch_start is unknown")?, fastrand::Rng::with_seed(1));
    let wait = |_| {
        // So that events arrive at any point of a slice or a visit.
        std::thread::sleep(Duration::from_micros(random.u64(500..1500)));
        let posted = Instant::now();
        state.lock()?.post(listener, touch, &[Value::Integer(1)])?;
        Ok((handled.recv_timeout(PATIENCE)? - posted).as_secs_f64())
    };
    let mut waits = (0..EVENTS).map(wait).collect::<Result<Vec<_>>>()?;
    waits.sort_by(f64::total_cmp);
    Ok(waits)
}

pub fn report() -> Result<()> {
    let (slice, workers) = (slice_seconds()?, std::thread::available_parallelism().map_or(1, NonZero::get));
    println!(
        "\nThe waits of {EVENTS} events beside {LOOPS} endless loops, with {workers} workers. A slice takes {:.0} µs.\n",
        1e6 * slice
    );
    println!("{:<30}{:>14}{:>12}{:>18}", "", "median (µs)", "99th (µs)", "99th, in slices");
    let mut slow = None;
    for (name, own_loops, other_states) in CASES {
        let waits = waits(workers, own_loops, other_states)?;
        let [median, worst] = [50, 99].map(|percentile| waits[EVENTS * percentile / 100]);
        println!("{name:<30}{:>14.0}{:>12.0}{:>18.1}", 1e6 * median, 1e6 * worst, worst / slice);
        slow = slow.or((own_loops + other_states > 0 && worst > MOST_SLICES * slice).then_some(name));
    }
    slow.map_or(Ok(()), |name| Err(format!("{name}: events wait for over {MOST_SLICES} slices").into()))
}
