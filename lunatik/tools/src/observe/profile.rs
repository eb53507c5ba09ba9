//! Records samples of a state's scripts, and sums them by function, line, builtin and stack.
//!
//! The recording belongs to its [`Profiler`], and the state only borrows it. So it can be ended without the
//! state's lock, and outlasts the state.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use lunatik_base::Result;
use lunatik_base::observe::{BuiltinTime, FunctionTime, LineTime, MAX_ROWS, Profile, ScriptTime, StackTime};
use lunatik_engine::{Clocks, Program, Sampler};
use lunatik_state::{ScriptId, State, processor_nanoseconds, quick_nanoseconds};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::observation;

/// The names in a profile's stacks come to no more than this, so that it fits in one message.
const MAX_STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Recording {
    /// The name of the one script that is profiled.
    only: Option<String>,
    /// By the address of the program, which the sampler keeps alive.
    programs: FxHashMap<usize, (Arc<Program>, Arc<str>, Sampler)>,
    scripts: FxHashMap<ScriptId, ScriptTime>,
}

impl Recording {
    pub fn covers(&self, script: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only == script)
    }

    pub fn sampler(&mut self, program: &Arc<Program>, origin: &Arc<str>) -> &mut Sampler {
        let clocks = Clocks { processor: processor_nanoseconds, quick: quick_nanoseconds };
        let start = || (program.clone(), origin.clone(), Sampler::new(program.clone(), clocks));
        &mut self.programs.entry(Arc::as_ptr(program).addr()).or_insert_with(start).2
    }

    pub fn script(&mut self, id: ScriptId, name: &str) -> &mut ScriptTime {
        let start = || ScriptTime { name: name.into(), seconds: 0.0, events: 0, peak_memory: 0 };
        self.scripts.entry(id).or_insert_with(start)
    }
}

/// Profiles a state for as long as it is kept.
pub struct Profiler {
    /// Nothing once it has been taken.
    recording: Arc<Mutex<Option<Recording>>>,
    started: Instant,
}

fn ranked<T>(rows: impl Iterator<Item = T>, seconds: fn(&T) -> f64) -> Vec<T> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
    rows.truncate(MAX_ROWS);
    rows
}

fn costliest(stacks: impl Iterator<Item = StackTime>) -> Vec<StackTime> {
    let (mut stacks, mut bytes) = (ranked(stacks, |stack| stack.seconds), 0);
    stacks.retain(|stack| {
        bytes += stack.frames.iter().map(|name| name.len() + 1).sum::<usize>();
        bytes <= MAX_STACK_BYTES
    });
    stacks
}

/// Sums by name, so that the versions of a script that was replaced meanwhile count as one.
#[derive(Default)]
struct Sums {
    functions: BTreeMap<(String, String), (f64, f64)>,
    lines: BTreeMap<(String, String), f64>,
    builtins: BTreeMap<String, f64>,
    stacks: BTreeMap<(Vec<String>, Option<String>), f64>,
}

impl Sums {
    fn add(&mut self, program: &Program, origin: &str, sampler: &Sampler) {
        let (mut stacks, mut places) = (HashMap::<_, f64>::new(), HashMap::<_, f64>::new());
        sampler.attribute(|stack| {
            let bodies: Vec<_> = stack.calls.iter().map(|call| call.0).collect();
            *stacks.entry((bodies, stack.builtin.map(String::from))).or_default() += stack.nanoseconds / 1e9;
            *places.entry(stack.calls[stack.calls.len() - 1]).or_default() += stack.nanoseconds / 1e9;
        });
        let image = program.image();
        for ((body, offset), seconds) in places {
            let place = match image.source_of(body, offset) {
                Some((file, line)) => format!("{file}:{line}"),
                None => format!("{origin}+{offset:#x}"),
            };
            *self.lines.entry((place, image.body_name(body))).or_default() += seconds;
        }
        for ((bodies, builtin), seconds) in stacks {
            let names = bodies.iter().map(|&body| image.body_name(body));
            let frames: Vec<_> = [origin.to_owned()].into_iter().chain(names).collect();
            for (depth, name) in frames[1..].iter().enumerate() {
                let (own, total) = self.functions.entry((name.clone(), origin.into())).or_default();
                // A recursive function's time counts once.
                *total += if bodies[..depth].contains(&bodies[depth]) { 0.0 } else { seconds };
                *own += if depth + 1 == bodies.len() && builtin.is_none() { seconds } else { 0.0 };
            }
            builtin.iter().for_each(|name| *self.builtins.entry(name.clone()).or_default() += seconds);
            *self.stacks.entry((frames, builtin)).or_default() += seconds;
        }
    }
}

impl Profiler {
    /// Ends the recording, and sums it up.
    pub fn finish(self) -> Profile {
        let (recording, elapsed) = (self.recording.lock().take(), self.started.elapsed().as_secs_f64());
        let (Recording { programs, scripts, .. }, mut sums) =
            (recording.unwrap_or_default(), Sums::default());
        programs.values().for_each(|(program, origin, sampler)| sums.add(program, origin, sampler));

        let functions = sums.functions.into_iter().map(|((name, origin), (self_seconds, total_seconds))| {
            FunctionTime { name, origin, self_seconds, total_seconds }
        });
        let lines =
            sums.lines.into_iter().map(|((place, function), seconds)| LineTime { place, function, seconds });
        let builtins = sums.builtins.into_iter().map(|(name, seconds)| BuiltinTime { name, seconds });
        let stacks = sums.stacks.into_iter().map(|((frames, builtin), seconds)| StackTime {
            frames,
            builtin,
            seconds,
        });
        Profile {
            elapsed,
            seconds: programs.values().map(|(.., sampler)| sampler.total()).sum::<u64>() as f64 / 1e9,
            functions: ranked(functions, |function| function.self_seconds),
            lines: ranked(lines, |line| line.seconds),
            builtins: ranked(builtins, |builtin| builtin.seconds),
            scripts: ranked(scripts.into_values(), |script| script.seconds),
            stacks: costliest(stacks),
        }
    }
}

/// Starts to profile its scripts, or the one of that name. A state has one profiler at a time.
pub fn profile(state: &State, script: Option<&str>) -> Result<Profiler> {
    let locked = state.lock()?;
    script.map(|name| locked.find(name)).transpose()?;
    let recording = Recording { only: script.map(Into::into), ..Recording::default() };
    let recording = Arc::new(Mutex::new(Some(recording)));
    observation::start_recording(locked.context(), Arc::downgrade(&recording))?;
    Ok(Profiler { recording, started: Instant::now() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_stacks_are_left_out_past_10_000_or_8_mib_of_names() {
        for (frames, most) in [(1, 10_000), (32, 1024)] {
            let stack = |rank: u32| StackTime {
                frames: vec!["f".repeat(255); frames],
                builtin: None,
                seconds: rank.into(),
            };
            let kept = costliest((0..=most).map(stack));
            assert!(kept.into_iter().eq((1..=most).rev().map(stack)));
        }
    }
}
