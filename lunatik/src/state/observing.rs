//! Steps that are metered for an overview or sampled for a profile, and the count of dropped events.
//!
//! Metering is a lease that each overview renews, and a recording is borrowed from its profiler. The first
//! step to find both gone returns the state to plain turns. All figures are kept beside the scripts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lunatik_engine::{Fuel, Status};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::scripts::Entry;
use super::turn::ScriptHost;
use super::{Core, Held, ScriptId};
use crate::names::natural_key;
use crate::observe::{Column, Recording, ScriptLoad, Usage, processor_nanoseconds};
use crate::report::ScriptActivity;
use crate::{Error, Result};

/// How long scripts are metered after an overview.
const LEASE: Duration = Duration::from_secs(5);
/// An overview that comes sooner after another gets the same rates, so that watchers do not disturb each other.
const SHORTEST_WINDOW: Duration = Duration::from_millis(400);

type Row<'a> = (Usage, &'a Entry, ScriptId);

#[derive(Clone, Copy, Default)]
struct Meter {
    /// In the present window.
    nanoseconds: u64,
    events: u64,
    /// The rates of the last one.
    cpu: f64,
    events_per_second: f64,
    peak_memory: u32,
}

struct Metering {
    until: Instant,
    window_start: Instant,
    meters: FxHashMap<ScriptId, Meter>,
}

#[derive(Default)]
pub(super) struct Observation {
    metering: Option<Metering>,
    recording: Option<Weak<Mutex<Option<Recording>>>>,
    /// The time of all observed steps. What it gains during a builtin is that of the scripts that the builtin ran.
    stepped_nanoseconds: u64,
    dropped: FxHashMap<ScriptId, u64>,
    /// Read without the state's lock.
    pub all_dropped: Arc<AtomicU64>,
}

impl Observation {
    pub fn is_on(&self) -> bool {
        self.metering.is_some() || self.recording.is_some()
    }

    #[cold]
    #[inline(never)]
    pub fn count_dropped(&mut self, id: ScriptId) {
        *self.dropped.entry(id).or_default() += 1;
        self.all_dropped.fetch_add(1, Relaxed);
    }

    pub fn forget(&mut self, id: ScriptId) {
        self.dropped.remove(&id);
        self.metering.iter_mut().for_each(|metering| _ = metering.meters.remove(&id));
    }

    fn lapse(&mut self) {
        self.metering.take_if(|metering| metering.until < Instant::now());
        self.recording.take_if(|recording| recording.strong_count() == 0);
    }
}

impl Core {
    /// As [`run`](Self::run), but it admits no call.
    fn resume_observed(
        &mut self,
        held: Held,
        id: ScriptId,
        fuel: &mut Fuel,
        peak_memory: &mut u32,
    ) -> Status {
        let (host, Some(entry)) = (held.state.host(), self.scripts.lookup(id)) else { return Status::Idle };
        let shared = self.observation.recording.as_ref().and_then(Weak::upgrade);
        let mut guard = shared.as_ref().map(|recording| recording.lock());
        let mut recording =
            guard.as_mut().and_then(|guard| guard.as_mut()).filter(|it| it.covers(&entry.name));
        let mut sampler = recording.as_mut().map(|it| it.sampler(entry.script.program(), &entry.origin));
        let before = sampler.as_ref().map_or(0, |sampler| sampler.total());

        let world = &mut ScriptHost { clock: &host.clock, output: &mut *self.output, name: &entry.name };
        let status =
            entry.script.resume_observed(&mut self.machine, world, fuel, peak_memory, sampler.as_deref_mut());
        if entry.script.program().take_compile_request() {
            host.programs.compile_in_background(entry.script.program());
        }
        if let (Some(after), Some(recording)) = (sampler.map(|sampler| sampler.total()), recording) {
            let script = recording.script(id, &entry.name);
            script.seconds += (after - before) as f64 / 1e9;
            script.events += u64::from(status == Status::Done);
            script.peak_memory = script.peak_memory.max(*peak_memory).max(entry.script.memory_used());
        }
        status
    }

    fn run_observed(&mut self, held: Held, id: ScriptId, fuel: &mut Fuel, peak_memory: &mut u32) -> Status {
        let Some(entry) = self.scripts.lookup(id).filter(|entry| !entry.is_stopped) else {
            return Status::Idle;
        };
        entry.admit_call();
        self.resume_observed(held, id, fuel, peak_memory)
    }
}

impl Held<'_> {
    pub fn start_recording(self, recording: Weak<Mutex<Option<Recording>>>) -> Result<()> {
        let mut core = self.core();
        core.observation.lapse();
        if core.observation.recording.is_some() {
            return Err(Error::Argument("the state is being profiled already".into()));
        }
        core.observation.recording = Some(recording);
        core.choose_turns();
        Ok(())
    }

    /// The step that [`watched_step`](Self::watched_step) would take, measured.
    #[inline(never)]
    pub(super) fn observed_step(self, id: ScriptId, fuel: &mut Fuel, is_announced: bool) -> Status {
        let (started, stepped, mut peak) =
            (processor_nanoseconds(), self.core().observation.stepped_nanoseconds, 0);
        let mut status = match is_announced {
            true => self
                .announce_handler(id)
                .unwrap_or_else(|| self.core().resume_observed(self, id, fuel, &mut peak)),
            false => self.core().run_observed(self, id, fuel, &mut peak),
        };
        if let Status::Builtin(builtin) = status {
            status = self.answer_builtins_by(
                id,
                builtin,
                fuel,
                |builtin, arguments, fuel| {
                    self.time_builtin(id, || self.answer(id, builtin, arguments, fuel))
                },
                |core, fuel| core.run_observed(self, id, fuel, &mut peak),
            );
        }
        let status = self.finish_step(id, status, fuel);

        let core = &mut *self.core();
        let (observation, whole) = (&mut core.observation, processor_nanoseconds() - started);
        let nested = std::mem::replace(&mut observation.stepped_nanoseconds, stepped + whole) - stepped;
        if let (Some(metering), Ok(_)) = (&mut observation.metering, core.scripts.peek(id)) {
            let meter = metering.meters.entry(id).or_default();
            meter.nanoseconds += whole.saturating_sub(nested);
            meter.events += u64::from(status == Status::Done);
            meter.peak_memory = meter.peak_memory.max(peak);
        }
        observation.lapse();
        core.choose_turns();
        status
    }

    /// Charges the answering of the builtin that a script has just asked for to the stack that asked.
    fn time_builtin<R>(self, id: ScriptId, answer: impl FnOnce() -> R) -> R {
        // All is looked up first, as the builtin may unload its caller or run another script of that program.
        let asker = || {
            let core = self.core();
            let (entry, shared) =
                (core.scripts.peek(id).ok()?, core.observation.recording.as_ref()?.upgrade()?);
            let program = entry.script.program().clone();
            let account = shared
                .lock()
                .as_mut()
                .filter(|it| it.covers(&entry.name))?
                .sampler(&program, &entry.origin)
                .pending_builtin()?;
            Some((shared, program, entry.name.clone(), entry.origin.clone(), account))
        };
        // The builtin that has Lua started would be charged for loading the world.
        let (Some((shared, program, name, origin, account)), had_lua) =
            (asker(), self.existing_glue().is_some())
        else {
            return answer();
        };
        let (stepped, started) = (self.core().observation.stepped_nanoseconds, processor_nanoseconds());
        let answered = answer();
        let whole = processor_nanoseconds() - started;
        let own = whole.saturating_sub(self.core().observation.stepped_nanoseconds - stepped);
        if let Some(recording) = shared.lock().as_mut().filter(|_| had_lua == self.existing_glue().is_some())
        {
            let charged = recording.sampler(&program, &origin).charge_interval(account, own);
            recording.script(id, &name).seconds += charged as f64 / 1e9;
        }
        answered
    }

    /// Renews the lease, adds the leading scripts to `rows`, and gives the sums of all.
    pub fn survey(self, by: Column, count: usize, rows: &mut Vec<ScriptLoad>) -> Usage {
        let (core, now) = (&mut *self.core(), Instant::now());
        core.observation.lapse();
        let Observation { metering, dropped, all_dropped, .. } = &mut core.observation;
        let metering = metering.get_or_insert_with(|| Metering {
            until: now,
            window_start: now,
            meters: FxHashMap::default(),
        });
        metering.until = now + LEASE;
        let window = now - metering.window_start;
        if window >= SHORTEST_WINDOW {
            metering.window_start = now;
            for meter in metering.meters.values_mut() {
                meter.cpu = std::mem::take(&mut meter.nanoseconds) as f64 / window.as_nanos() as f64;
                meter.events_per_second = std::mem::take(&mut meter.events) as f64 / window.as_secs_f64();
            }
        }

        let (mut all, mut scripts) =
            (Usage { dropped: all_dropped.load(Relaxed), ..Usage::default() }, Vec::new());
        let order = |a: &Row, b: &Row| {
            by.compare(&a.0, &b.0).then_with(|| natural_key(&a.1.name).cmp(&natural_key(&b.1.name)))
        };
        let mut best_left_out = None;
        for (id, entry) in core.scripts.iter_mut() {
            let (meter, memory) =
                (metering.meters.get(&id).copied().unwrap_or_default(), entry.script.memory_used());
            let usage = Usage {
                cpu: meter.cpu,
                events_per_second: meter.events_per_second,
                queued: entry.script.queue_len() as u64,
                dropped: dropped.get(&id).copied().unwrap_or(0),
                memory: memory.into(),
                peak_memory: meter.peak_memory.max(memory).into(),
            };
            all.cpu += usage.cpu;
            all.events_per_second += usage.events_per_second;
            all.queued += usage.queued;
            all.memory += usage.memory;
            all.peak_memory += usage.peak_memory;
            let row = (usage, &*entry, id);
            if best_left_out.is_none_or(|rival| order(&row, &rival).is_lt()) {
                scripts.push(row);
            }
            if scripts.len() > 2 * count {
                best_left_out = Some(*scripts.select_nth_unstable_by(count, order).1);
                scripts.truncate(count);
            }
        }
        Column::keep_leading(&mut scripts, count, order);
        let mut tiers = FxHashMap::default();
        rows.extend(scripts.into_iter().map(|(usage, entry, id)| {
            let program = entry.script.program();
            let is_native = *tiers.entry(Arc::as_ptr(program)).or_insert_with(|| program.native_bodies() > 0);
            ScriptLoad {
                state: self.state.name().into(),
                name: entry.name.as_ref().into(),
                activity: if core.debugging.is_holding(id) {
                    ScriptActivity::Debugged
                } else {
                    entry.activity()
                },
                tier: if is_native { "native" } else { "interpreter" }.into(),
                usage,
            }
        }));
        core.choose_turns();
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, LoadOptions, Registry, Settings, Source, Value};

    #[test]
    fn turns_are_plain_again_once_the_profiler_has_gone_and_the_lease_has_lapsed() {
        let registry = Registry::new(Settings { workers: 0, cache: None, ..Settings::default() }).unwrap();
        let source = Source::new("s.lsl", "default { touch_start(integer n) {} }");
        let (state, scripts) = registry.load("s", &[source], &LoadOptions::default()).unwrap();
        let is_watched_after_an_event = || {
            let locked = state.lock().unwrap();
            locked.post(scripts[0], Event::by_name("touch_start").unwrap(), &[Value::Integer(1)]).unwrap();
            locked.turn();
            locked.held().core().is_watched
        };
        assert!(!is_watched_after_an_event());
        let profiler = state.profile(None).unwrap();
        assert!(is_watched_after_an_event() && state.profile(None).is_err());
        drop(profiler);
        assert!(!is_watched_after_an_event());

        state.lock().unwrap().held().survey(Column::Cpu, 1, &mut Vec::new());
        assert!(is_watched_after_an_event());
        state.lock().unwrap().held().core().observation.metering.as_mut().unwrap().until -= LEASE;
        assert!(!is_watched_after_an_event());
    }
}
