//! The forms of input that a target reads and the seeds are written in, and what several targets need.

pub mod arguments;
pub mod encoding;
pub mod requests;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use lunatik::Settings;

/// Stands between a source and each file that it may include.
pub const NEXT_FILE: u8 = 1;

/// Limits under which no input takes long. They grant neither files nor the network.
pub fn settings() -> Settings {
    Settings {
        lua_time: Duration::from_millis(250),
        lua_memory: 16 << 20,
        seed: Some(1),
        world: true,
        ..Settings::default()
    }
}

/// Counts an input, and now and then prints how many got as far as `stage`.
pub fn tally(stage: &str, has_reached: bool) {
    static INPUTS: AtomicU64 = AtomicU64::new(0);
    static REACHED: AtomicU64 = AtomicU64::new(0);
    REACHED.fetch_add(has_reached.into(), Relaxed);
    let inputs = INPUTS.fetch_add(1, Relaxed) + 1;
    if inputs >= 1024 && inputs.is_power_of_two() {
        eprintln!("{} of {inputs} inputs {stage}", REACHED.load(Relaxed));
    }
}
