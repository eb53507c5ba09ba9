//! The observer of a state's steps, which meters them for an overview and samples them for a profile.
//!
//! Metering lasts for a while after each overview, and a recording for as long as its profiler. When both have
//! ended, the next step removes the observer.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use lunatik_base::names::natural_key;
use lunatik_base::observe::{Column, ScriptLoad, Usage};
use lunatik_base::report::ScriptActivity;
use lunatik_base::{Error, Result};
use lunatik_engine::{Fuel, Machine, Script, Status};
use lunatik_state::{Context, Core, Entry, Observer, ScriptId, processor_nanoseconds};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::profile::Recording;

/// How long scripts are metered after an overview.
const METERING_TIME: Duration = Duration::from_secs(5);
/// An overview that comes sooner after another gets the same rates, so that watchers do not disturb each other.
const MIN_WINDOW: Duration = Duration::from_millis(400);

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

type SharedRecording = Mutex<Option<Recording>>;

#[derive(Default)]
struct Measurements {
    metering: Option<Metering>,
    recording: Option<Weak<SharedRecording>>,
    /// The time of all observed steps. What it gains during a builtin is that of the scripts that the builtin ran.
    stepped_nanoseconds: u64,
}

impl Measurements {
    /// Drops what nobody asks for any more. Returns whether anything is left.
    fn drop_expired(&mut self) -> bool {
        self.metering.take_if(|metering| metering.until < Instant::now());
        self.recording.take_if(|recording| recording.strong_count() == 0);
        self.metering.is_some() || self.recording.is_some()
    }
}

/// Only the holder of the state's lock uses it.
#[derive(Default)]
struct Observation(Mutex<Measurements>);

impl Observation {
    /// The state's observer, which it is given if it has none.
    fn of(core: &mut Core) -> Arc<Self> {
        let observer = core.observer.get_or_insert_with(|| Arc::new(Self::default())).clone();
        core.choose_turns();
        let observation = Arc::downcast::<Self>(observer).expect("only this module sets an observer");
        observation.0.lock().drop_expired();
        observation
    }

    fn recording(&self) -> Option<Arc<SharedRecording>> {
        self.0.lock().recording.as_ref()?.upgrade()
    }

    fn stepped_nanoseconds(&self) -> u64 {
        self.0.lock().stepped_nanoseconds
    }
}

impl Observer for Observation {
    fn around_step(&self, cx: Context, id: ScriptId, step: &mut dyn FnMut() -> Status) -> Status {
        let (started, stepped) = (processor_nanoseconds(), self.stepped_nanoseconds());
        let status = step();
        let (mut core, mut measurements, whole) =
            (cx.core(), self.0.lock(), processor_nanoseconds() - started);
        let nested = std::mem::replace(&mut measurements.stepped_nanoseconds, stepped + whole) - stepped;
        if let (Some(metering), Ok(_)) = (&mut measurements.metering, core.scripts.peek(id)) {
            let meter = metering.meters.entry(id).or_default();
            meter.nanoseconds += whole.saturating_sub(nested);
            meter.events += u64::from(status == Status::Done);
        }
        if !measurements.drop_expired() {
            core.observer = None;
            core.choose_turns();
        }
        status
    }

    /// Charges the answering of the builtin that a script has just asked for to the stack that asked.
    fn around_builtin(&self, cx: Context, id: ScriptId, answer: &mut dyn FnMut()) {
        // All is looked up first, as the builtin may unload its caller or run another script of that program.
        let find_caller = || {
            let core = cx.core();
            let (entry, shared) = (core.scripts.peek(id).ok()?, self.recording()?);
            let program = entry.script.program().clone();
            let mut guard = shared.lock();
            let recording = guard.as_mut().filter(|it| it.covers(entry.name()))?;
            let account = recording.sampler(&program, entry.origin()).pending_builtin()?;
            Some((shared.clone(), program, entry.name().clone(), entry.origin().clone(), account))
        };
        // The builtin that starts Lua is not charged, as its time is that of loading the world.
        let had_lua = cx.existing_glue().is_some();
        let Some((shared, program, name, origin, account)) = find_caller() else { return answer() };
        let (stepped, started) = (self.stepped_nanoseconds(), processor_nanoseconds());
        answer();
        let own = (processor_nanoseconds() - started).saturating_sub(self.stepped_nanoseconds() - stepped);
        if let Some(recording) = shared.lock().as_mut().filter(|_| had_lua == cx.existing_glue().is_some()) {
            let charged = recording.sampler(&program, &origin).charge_interval(account, own);
            recording.script(id, &name).seconds += charged as f64 / 1e9;
        }
    }

    fn resume(
        &self,
        (id, script, origin): (ScriptId, &mut Script, &Arc<str>),
        machine: &mut Machine,
        host: &mut dyn lunatik_engine::Host,
        fuel: &mut Fuel,
    ) -> Status {
        let (shared, mut peak) = (self.recording(), 0);
        let mut guard = shared.as_ref().map(|recording| recording.lock());
        let mut recording =
            guard.as_mut().and_then(|guard| guard.as_mut()).filter(|it| it.covers(script.name()));
        let mut sampler = recording.as_mut().map(|it| it.sampler(script.program(), origin));
        let before = sampler.as_ref().map_or(0, |sampler| sampler.total());
        let status = script.resume_observed(machine, host, fuel, &mut peak, sampler.as_deref_mut());
        if let (Some(after), Some(recording)) = (sampler.map(|sampler| sampler.total()), recording) {
            let row = recording.script(id, script.name());
            row.seconds += (after - before) as f64 / 1e9;
            row.events += u64::from(status == Status::Done);
            row.peak_memory = row.peak_memory.max(peak).max(script.memory_used());
        }
        if let Some(metering) = &mut self.0.lock().metering {
            let meter = metering.meters.entry(id).or_default();
            meter.peak_memory = meter.peak_memory.max(peak);
        }
        status
    }

    fn forget(&self, id: ScriptId) {
        self.0.lock().metering.iter_mut().for_each(|metering| _ = metering.meters.remove(&id));
    }
}

pub fn start_recording(cx: Context, recording: Weak<SharedRecording>) -> Result<()> {
    match &mut Observation::of(&mut cx.core()).0.lock().recording {
        Some(_) => return Err(Error::Argument("the state is being profiled already".into())),
        free => *free = Some(recording),
    }
    Ok(())
}

/// Extends the metering, adds the leading scripts to `rows`, and gives the sums of all.
pub fn survey(cx: Context, by: Column, count: usize, rows: &mut Vec<ScriptLoad>) -> Usage {
    let (core, now) = (&mut *cx.core(), Instant::now());
    let observation = Observation::of(core);
    let (mut measurements, dropped, all_dropped) = (observation.0.lock(), &core.dropped, &core.all_dropped);
    let metering = measurements.metering.get_or_insert_with(|| Metering {
        until: now,
        window_start: now,
        meters: FxHashMap::default(),
    });
    metering.until = now + METERING_TIME;
    let window = now - metering.window_start;
    if window >= MIN_WINDOW {
        metering.window_start = now;
        for meter in metering.meters.values_mut() {
            meter.cpu = std::mem::take(&mut meter.nanoseconds) as f64 / window.as_nanos() as f64;
            meter.events_per_second = std::mem::take(&mut meter.events) as f64 / window.as_secs_f64();
        }
    }

    let (mut all, mut scripts) =
        (Usage { dropped: all_dropped.load(Relaxed), ..Usage::default() }, Vec::new());
    let order = |a: &Row, b: &Row| {
        by.compare(&a.0, &b.0).then_with(|| natural_key(a.1.name()).cmp(&natural_key(b.1.name())))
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
            state: cx.state.name().into(),
            name: entry.name().as_ref().into(),
            activity: if core.debuggers.is_holding(id) { ScriptActivity::Debugged } else { entry.activity() },
            tier: if is_native { "native" } else { "interpreter" }.into(),
            usage,
        }
    }));
    all
}

#[cfg(test)]
mod tests {
    use lunatik_base::LoadOptions;
    use lunatik_files::Source;
    use lunatik_lso::Value;
    use lunatik_state::{Config, Engine, Parts, State};

    use super::*;
    use crate::observe::profile;

    #[test]
    fn turns_are_plain_again_once_the_profiler_has_gone_and_the_lease_has_lapsed() {
        let workers = Engine::start(Config { script_memory: 1 << 16, ..Config::default() }, None).unwrap();
        let state = State::new(&workers.0, "s", Parts::default());
        let source = Source::new("s.lsl", "default { touch_start(integer n) {} }");
        let scripts = state.lock().unwrap().load(&[source], &LoadOptions::default()).unwrap();
        let is_watched_after_an_event = || {
            let locked = state.lock().unwrap();
            locked
                .post(scripts[0], lunatik_lso::Event::by_name("touch_start").unwrap(), &[Value::Integer(1)])
                .unwrap();
            locked.turn();
            locked.context().core().is_watched
        };
        assert!(!is_watched_after_an_event());
        let profiler = profile(&state, None).unwrap();
        assert!(is_watched_after_an_event() && profile(&state, None).is_err());
        drop(profiler);
        assert!(!is_watched_after_an_event());

        survey(state.lock().unwrap().context(), Column::Cpu, 1, &mut Vec::new());
        assert!(is_watched_after_an_event());
        Observation::of(&mut state.lock().unwrap().context().core())
            .0
            .lock()
            .metering
            .as_mut()
            .unwrap()
            .until -= METERING_TIME;
        assert!(!is_watched_after_an_event());
    }
}
