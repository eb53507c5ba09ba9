//! Decides which code goes native, and when.
//!
//! The interpreter runs in short turns, and what it spends in each counts as the heat of the bodies in
//! which the turn began and ended, and of the handler that loops around them. Hot bodies are compiled in a batch with all that they call, into one
//! mapping, by whichever thread the host lends. A cache is asked first, and is given each new batch after
//! those that it had, so repeated runs end up compiling nothing.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};

use lunatik_ir::native::{Compiled, Compiler, Symbol, Unit};
use lunatik_ir::{Prepared, Start, Value};
use lunatik_lso::BodyId;
use lunatik_value::layout::BOXED;
use rustc_hash::{FxHashMap, FxHasher};

use super::{Program, SavedBatch, Tier, short_file_name};
use crate::code::{Code, NativeEntry};

/// What `RUST_LOG` knows these records by.
const LOG_TARGET: &str = "lunatik_engine::tiering";

/// The fuel of one turn of the interpreter, after which native code is looked for again.
pub(crate) const TURN_FUEL: i32 = 4000;
/// A handler that stops within so many turns has made a *short run*. One that goes on is taken to be in a loop.
pub(crate) const SHORT_RUN_TURNS: u32 = 12;
/// A loop is hot once the interpreter has had about a tenth of the time that compiling it will take.
const HOT_FUEL: u32 = 100_000;
const HOT_FUEL_PER_INSTRUCTION: u32 = 500;
pub(crate) const REQUESTED: u32 = u32::MAX;

/// A larger function stays with the interpreter, as Cranelift's time grows faster than its input.
const LARGEST_UNIT: usize = 12_000;
/// So does one that needs more registers, as its native frame would take much of the thread's stack.
const MOST_REGISTERS: usize = 256;
const LARGEST_BATCH: usize = 200_000;
/// This batch takes every body, so that an image needs few mappings however its bodies warm up.
const COMPLETING_BATCH: usize = 4;
const MOST_BATCHES: usize = 16;
/// Code for rebuilt frames has batches of its own, so that it never keeps a body from native code.
const MOST_CONTINUATION_BATCHES: usize = 128;
/// Under [`Tier::Native`], so many continuations are compiled before use. The rest must be hot.
const EAGER_CONTINUATIONS: usize = 16;

struct Batch {
    code: Box<dyn Compiled>,
    _table: Vec<u64>,
}

#[derive(Default)]
struct Batches {
    of_bodies: Vec<Batch>,
    of_continuations: Vec<Batch>,
    has_taken_every_body: bool,
}

/// A batch that lacks only its code.
#[derive(Default)]
pub(super) struct Gathered<'a> {
    pub units: Vec<Unit>,
    codes: Vec<&'a Code>,
    table: Vec<u64>,
}

impl Gathered<'_> {
    fn entered(&self) -> impl Iterator<Item = (usize, &Code)> {
        self.codes.iter().copied().enumerate().filter(|&(index, _)| self.units[index].is_entered)
    }

    /// Hashes what the code and its frames must agree on. Should lifting ever depend on the process, saved
    /// code is then rebuilt, where it would have run with the wrong frames.
    fn shape(&self) -> u64 {
        let mut hasher = FxHasher::default();
        for (unit, code) in self.units.iter().zip(&self.codes) {
            (code.body(), code.extent, unit.called_as, unit.is_entered, &unit.constants).hash(&mut hasher);
            for site in &unit.function.sites {
                site.live.len().hash(&mut hasher);
                site.live.iter().for_each(|&value| (value, unit.function.registers[value]).hash(&mut hasher));
            }
        }
        hasher.finish()
    }

    /// Lets scripts enter the code.
    fn publish(self, program: &Program, compiled: Box<dyn Compiled>, batches: &mut Vec<Batch>) {
        if let Some(map) = &program.options().code_map {
            let (base, symbols) = compiled.symbols();
            let named = symbols.iter().map(|Symbol { role, range }| {
                let name = role
                    .unit()
                    .map_or("(relay)".into(), |it| program.image().body_name(self.codes[it].body()));
                (base + range.start..base + range.end, name)
            });
            map.add(&named.collect::<Vec<_>>());
        }
        let spill_registers = self.codes.iter().map(|code| code.extent).max().unwrap_or(0);
        for (index, code) in self.entered() {
            let (entry, table) = (compiled.entry(index), self.table.as_ptr().expose_provenance());
            code.native.get_or_init(|| NativeEntry { entry, table, spill_registers });
        }
        batches.push(Batch { code: compiled, _table: self.table });
    }
}

#[derive(Default)]
pub(crate) struct Tiering {
    hot: Mutex<Vec<(BodyId, Start)>>,
    is_requested: AtomicBool,
    /// Locked while a batch is compiled.
    batches: Mutex<Batches>,
    ahead_of_time: OnceLock<()>,
    eager_continuations: AtomicUsize,
}

/// A short run's fuel is divided by this before it counts as heat, so that a handler is compiled only once that would
/// have paid. It grows with the handler, which then takes longer to compile, and of which a short run uses less.
pub(crate) fn short_run_discount(code: &Code) -> u32 {
    (code.instructions.len() as u32 / 8).clamp(10, 100)
}

fn hot_fuel(code: &Code) -> u32 {
    HOT_FUEL.saturating_add(HOT_FUEL_PER_INSTRUCTION.saturating_mul(code.instructions.len() as u32))
}

fn weight(function: &Prepared) -> usize {
    function.ir.size() + function.sites.iter().map(|site| site.live.len()).sum::<usize>() / 4
}

fn can_be_native(function: &Prepared) -> bool {
    weight(function) <= LARGEST_UNIT
        && function.frame_registers + function.outgoing_registers <= MOST_REGISTERS
}

fn boxed_constants(function: &Prepared) -> Vec<Value> {
    let values = &function.ir.values;
    let is_boxed = |&value: &Value| {
        values.ty(value).is_handle() && values.constant(value).is_some_and(|bits| bits & BOXED != 0)
    };
    (0..values.count() as u32).map(Value).filter(is_boxed).collect()
}

impl Program {
    /// Notes that the interpreter has spent that much on some code.
    #[inline]
    pub(crate) fn warm(&self, code: &Code, fuel: u32) {
        // Threads may lose each other's additions; that only delays a compilation.
        let heat = code.heat.load(Relaxed);
        if heat == REQUESTED {
            return;
        }
        match heat.saturating_add(fuel) {
            heat if heat < hot_fuel(code) => code.heat.store(heat, Relaxed),
            _ => self.request(code),
        }
    }

    #[cold]
    fn request(&self, code: &Code) {
        code.heat.store(REQUESTED, Relaxed);
        if self.options().tier == Tier::Native {
            return self.compile(vec![(code.body(), code.start)], false);
        }
        self.tiering.hot.lock().unwrap_or_else(PoisonError::into_inner).push((code.body(), code.start));
        self.tiering.is_requested.store(true, Relaxed);
    }

    /// Under [`Tier::Native`], compiles the code if that was never tried.
    pub(crate) fn compile_before_use(&self, code: &Code) {
        debug_assert_eq!(self.options().tier, Tier::Native);
        self.tiering.ahead_of_time.get_or_init(|| self.compile(vec![(code.body(), Start::Call)], true));
        let (eager, is_continuation) = (&self.tiering.eager_continuations, code.start != Start::Call);
        if is_continuation && eager.load(Relaxed) >= EAGER_CONTINUATIONS {
            return;
        }
        if code.heat.swap(REQUESTED, Relaxed) != REQUESTED {
            eager.fetch_add(is_continuation.into(), Relaxed);
            self.compile(vec![(code.body(), code.start)], false);
        }
    }

    /// Whether code has become hot since the last time that this was true. If so, the host should call
    /// [`compile_hot`](Self::compile_hot), on a thread that no script waits for.
    #[inline]
    pub fn take_compile_request(&self) -> bool {
        self.tiering.is_requested.load(Relaxed) && self.tiering.is_requested.swap(false, Relaxed)
    }

    /// Compiles the hot code. Scripts move to it by themselves, even in the middle of a loop.
    pub fn compile_hot(&self) {
        let mut hot = std::mem::take(&mut *self.tiering.hot.lock().unwrap_or_else(PoisonError::into_inner));
        // What is half hot comes along, as a batch of its own would compile all that it calls again.
        let is_warm = |code: &&Code| (hot_fuel(code) / 2..REQUESTED).contains(&code.heat.load(Relaxed));
        for code in self.bodies.iter().filter_map(OnceLock::get).map(Box::as_ref).filter(is_warm) {
            code.heat.store(REQUESTED, Relaxed);
            hot.push((code.body(), Start::Call));
        }
        self.compile(hot, false);
    }

    /// Compiles every body that is not too large, or takes it from the cache. Fails if the cache cannot keep
    /// the code.
    pub fn compile_all(&self) -> Result<(), String> {
        loop {
            let before = self.native_bodies();
            self.compile_and_keep(Vec::new(), true)?;
            if self.native_bodies() == before {
                return Ok(());
            }
        }
    }

    fn compile(&self, entered: Vec<(BodyId, Start)>, takes_all: bool) {
        if let Err(error) = self.compile_and_keep(entered, takes_all) {
            log::debug!(target: LOG_TARGET, "native code is not kept: {error}");
        }
    }

    fn lacks_native(&self, &(body, start): &(BodyId, Start)) -> bool {
        self.code_from(body, start).native.get().is_none()
    }

    fn compile_and_keep(&self, mut entered: Vec<(BodyId, Start)>, takes_all: bool) -> Result<(), String> {
        let Some(compiler) = self.options().compiler.as_deref() else { return Ok(()) };
        let batches = &mut *self.tiering.batches.lock().unwrap_or_else(PoisonError::into_inner);
        // Code for a rebuilt frame is of no use to another run, so it is not kept.
        let continuations: Vec<_> = entered.extract_if(.., |key| key.1 != Start::Call).collect();
        let list = &mut batches.of_continuations;
        self.compile_batch(compiler, &continuations, list, MOST_CONTINUATION_BATCHES);
        if batches.of_bodies.len() == MOST_BATCHES
            || !(takes_all || entered.iter().any(|key| self.lacks_native(key)))
        {
            return Ok(());
        }
        let mut saved = self.adopt_cached(compiler, batches);
        entered.retain(|key| self.lacks_native(key));
        let is_completing = batches.of_bodies.len() + 1 >= COMPLETING_BATCH && !batches.has_taken_every_body;
        if takes_all || (is_completing && !entered.is_empty()) {
            batches.has_taken_every_body = true;
            let bodies = self.verified().runnable().map(|(body, _)| (body, Start::Call));
            entered.extend(bodies.filter(|key| self.lacks_native(key)));
        }

        let Some(shape) = self.compile_batch(compiler, &entered, &mut batches.of_bodies, MOST_BATCHES) else {
            return Ok(());
        };
        let Some(cache) = &self.options().cache else { return Ok(()) };
        let code =
            batches.of_bodies.last().and_then(|batch| batch.code.save()).ok_or("this tier keeps no code")?;
        // Those that did not fit had no effect on the batch.
        entered.retain(|key| !self.lacks_native(key));
        saved.push(SavedBatch { entered: entered.into_iter().map(|(body, _)| body).collect(), shape, code });
        cache.store(self, &saved)
    }

    /// Adds a batch if it can, and gives its shape.
    fn compile_batch(
        &self,
        compiler: &dyn Compiler,
        entered: &[(BodyId, Start)],
        batches: &mut Vec<Batch>,
        most: usize,
    ) -> Option<u64> {
        if batches.len() == most {
            return None;
        }
        let gathered = Some(self.gather(entered)).filter(|gathered| gathered.entered().next().is_some())?;
        let warn = |error| log::warn!(target: LOG_TARGET, "code stays with the interpreter: {error}");
        let (compiled, shape) = (compiler.compile(&gathered.units).map_err(warn).ok()?, gathered.shape());
        log::debug!(target: LOG_TARGET, "compiled {} to native code", self.describe(&gathered));
        gathered.publish(self, compiled, batches);
        Some(shape)
    }

    /// Publishes what the cache has and this program lacks, and gives the batches that it should go on
    /// keeping. It is read anew each time, as another process may have added to it.
    fn adopt_cached(&self, compiler: &dyn Compiler, batches: &mut Batches) -> Vec<SavedBatch> {
        let Some(cache) = &self.options().cache else { return Vec::new() };
        let mut saved = cache.load(self);
        saved.retain(|batch| {
            let entered: Vec<_> = batch.entered.iter().map(|&body| (body, Start::Call)).collect();
            if batches.of_bodies.len() == MOST_BATCHES || !entered.iter().any(|key| self.lacks_native(key)) {
                return true;
            }
            let gathered = self.gather(&entered);
            if gathered.shape() != batch.shape {
                return false;
            }
            // SAFETY: the cache's promise.
            let Ok(compiled) = (unsafe { compiler.restore(&batch.code) }) else { return false };
            cache.count_hit();
            log::debug!(target: LOG_TARGET, "took native code for {} from the cache", self.describe(&gathered));
            gathered.publish(self, compiled, &mut batches.of_bodies);
            true
        });
        saved
    }

    /// Names a batch for the log.
    fn describe(&self, gathered: &Gathered) -> String {
        let first =
            gathered.codes.first().map(|code| self.image().body_name(code.body())).unwrap_or_default();
        let file = self.image().files().first().map_or("an image".into(), |file| short_file_name(file));
        match gathered.codes.len().saturating_sub(1) {
            0 => format!("{first} of {file}"),
            others => format!("{first} and {others} more of {file}"),
        }
    }

    /// The units for those entries and for all that they call, as far as sizes allow.
    pub(super) fn gather(&self, entered: &[(BodyId, Start)]) -> Gathered<'_> {
        let (Gathered { mut units, mut codes, mut table }, mut total) = (Gathered::default(), 0);
        let mut indices = FxHashMap::default();
        let mut pending: Vec<_> = entered.iter().rev().map(|&key| (key, true)).collect();
        while let Some(((body, start), is_entered)) = pending.pop().filter(|_| total < LARGEST_BATCH) {
            let index = *indices.entry((body, start)).or_insert_with(|| {
                // Lifting is deterministic, so this has the registers and sites of the code that runs.
                let function = Some(self.prepare(body, start)).filter(can_be_native)?;
                total += weight(&function);
                pending.extend(function.callees().map(|callee| ((callee, Start::Call), false)));
                let (constants, code) = (boxed_constants(&function), self.code_from(body, start));
                let table_start = table.len();
                table.push(std::ptr::from_ref(code).expose_provenance() as u64);
                table.extend(constants.iter().filter_map(|&value| function.ir.values.constant(value)));
                units.push(Unit { function, called_as: None, is_entered: false, table_start, constants });
                codes.push(code);
                Some(units.len() - 1)
            });
            match index.map(|index| &mut units[index]) {
                Some(unit) if is_entered => unit.is_entered = true,
                Some(unit) => unit.called_as = Some(body),
                None => {}
            }
        }
        Gathered { units, codes, table }
    }
}
