//! A state full of small scripts, used only through the library's public interface.

use lunatik::{Event, LoadOptions, Locked, Registry, ScriptId, Source, State, Value};

use crate::process::Result;

const COUNTER: &str = "
integer total;
integer take() { integer taken = total; total = 0; return taken; }
default { touch_start(integer count) { total += count; } }";

/// What each event adds to its script's total.
const STEP: i32 = 3;

/// Instances of one counter script.
pub struct Region {
    pub state: State,
    pub scripts: Vec<ScriptId>,
    touch: Event,
}

impl Region {
    /// A new state with one counter.
    pub fn new(registry: &Registry, name: &str) -> Result<Self> {
        Self::of_copies(registry, name, 1)
    }

    /// A new state with that many counters, from one load.
    pub fn of_copies(registry: &Registry, name: &str, count: usize) -> Result<Self> {
        let options = LoadOptions { copies: (count > 1).then_some(count as u32), ..LoadOptions::default() };
        let (state, scripts) = registry.load(name, &[Source::new("counter.lsl", COUNTER)], &options)?;
        state.settle()?;
        Ok(Self { state, scripts, touch: Event::by_name("touch_start").ok_or("touch_start is unknown")? })
    }

    /// Adds a counter for each name, one at a time, and gives each its first turn.
    pub fn grow(&mut self, names: &[String]) -> Result<()> {
        let locked = self.state.lock()?;
        for name in names {
            self.scripts.push(locked.instantiate(self.scripts[0], name)?);
            locked.turn();
        }
        Ok(())
    }

    /// Posts one event and runs its handler.
    #[inline]
    pub fn touch(&self, locked: &Locked, script: ScriptId) -> Result<()> {
        locked.post(script, self.touch, std::hint::black_box(&[Value::Integer(STEP)]))?;
        locked.turn();
        Ok(())
    }

    /// Touches each script in turn, so many times round.
    pub fn touch_all(&self, rounds: usize) -> Result<()> {
        let locked = self.state.lock()?;
        for _ in 0..rounds {
            for &script in &self.scripts {
                self.touch(&locked, script)?;
            }
        }
        Ok(())
    }

    /// Checks that each script has handled that many events since the last check.
    pub fn check(&self, events: usize) -> Result<()> {
        for &script in &self.scripts {
            let total = self.state.call(script, 0, &[], || false)?;
            if total != Some(Value::Integer(STEP * events as i32)) {
                return Err(format!("a counter has {total:?} after {events} events of {STEP}").into());
            }
        }
        Ok(())
    }
}

/// The names that bring a new region to that many scripts.
pub fn names(scripts: usize) -> Vec<String> {
    (1..scripts).map(|number| format!("counter.{number}")).collect()
}
