//! A virtual hour in the headless world, with more and more objects.

use std::time::Duration;

use lunatik::{ClockKind, LoadOptions, Registry, Settings, Source};

use crate::costs::seconds_each;
use crate::process::Result;

const ROUNDS: usize = 2;
const SIZES: [usize; 2] = [1000, 10_000];
/// Just past the hour, so that its last tick is in.
const HOUR: Duration = Duration::from_secs(3610);
const TICKS: usize = 120;

/// All whisper on one channel. They stand in pairs 11 m apart, on floors of 968, so each hears only its partner.
const GLUE: &str = r#"
local lsl, world = require "lsl", require "world"
local image = lsl.compile [[
  integer heard;
  default {
    state_entry() { llListen(7, "", "", ""); llSetTimerEvent(30); }
    timer() { llWhisper(7, "hello"); }
    listen(integer channel, string name, key id, string text) { ++heard; }
  } ]]
local talker = { inventory = { { name = "talker", type = "script", image = image } } }

function fill(count)
  for number = 0, count - 1 do
    local pair = number // 2
    world.rez(talker, { position = { pair % 22 * 11, pair // 22 % 22 * 11, pair // 484 * 100 } })
  end
end

function heard()
  local sum = 0
  for _, script in ipairs(lsl.scripts()) do sum = sum + script.globals.heard end
  return sum
end
"#;

fn hour(objects: usize) -> Result<f64> {
    let registry = Registry::new(Settings { clock: ClockKind::Virtual, world: true, ..Settings::default() })?;
    let (state, _) = registry.load("region", &[Source::new("fill.lua", GLUE)], &LoadOptions::default())?;
    let seconds = seconds_each(1, || {
        state.lock()?.run_string(format!("fill({objects})"))?;
        Ok(state.run(Some(HOUR))?)
    })?;
    match state.lock()?.run_string("return heard()")? {
        Some(heard) if heard == (objects * TICKS).to_string() => Ok(seconds),
        heard => Err(format!("{objects} objects heard {heard:?} messages, not {TICKS} each").into()),
    }
}

pub fn report() -> Result<()> {
    let mut least = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        for (objects, least) in SIZES.into_iter().zip(&mut least) {
            *least = hour(objects)?.min(*least);
        }
    }
    println!("\nA virtual hour of objects that chat every 30 s; the least of {ROUNDS} runs.\n");
    println!("{:>10}{:>12}{:>18}", "objects", "time (s)", "each, to first");
    for (objects, seconds) in SIZES.into_iter().zip(least) {
        let each = seconds / objects as f64 / (least[0] / SIZES[0] as f64);
        println!("{objects:>10}{seconds:>12.2}{each:>18.2}");
    }
    Ok(())
}
