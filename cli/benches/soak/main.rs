//! The soak: `cargo bench --bench soak [-- MINUTES]`. Two durable daemons are kept busy, and must not grow.
//!
//! `$LUNATIK_BINARY` names another daemon than this build's. It needs Linux's `/proc`.

#[path = "../speed/daemon.rs"]
mod daemon;
mod gauges;
mod traffic;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use gauges::Chart;
use traffic::Traffic;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USUAL_MINUTES: u32 = 20;
/// A round that ends sooner waits for the next, so the load does not depend on the machine.
const ROUND: Duration = Duration::from_millis(500);
/// The first quarter of them is the warm-up.
const INTERVALS: u32 = 8;

fn soak(minutes: u32) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut traffic = Traffic::start(folder.path())?;
    let (mut chart, started) = (Chart::begin(traffic.pids()), Instant::now());
    for interval in 1..=INTERVALS {
        let end = Duration::from_secs(60) * minutes * interval / INTERVALS;
        while started.elapsed() < end {
            let round = Instant::now();
            traffic.round()?;
            std::thread::sleep(ROUND.saturating_sub(round.elapsed()));
            chart.sample()?;
        }
        chart.end_interval(end);
    }
    traffic.report()?;
    chart.conclude(started.elapsed())
}

fn main() -> ExitCode {
    let minutes = match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(text) => text.parse().ok().filter(|minutes| *minutes > 0),
        None => Some(USUAL_MINUTES),
    };
    match minutes.ok_or("the duration must be a whole number of minutes".into()).and_then(soak) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
