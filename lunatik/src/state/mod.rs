//! A state: a lock, and behind it scripts, their schedule and a Lua interpreter.
//!
//! Whoever holds the lock may run the scripts: a worker, or a caller who waits for something. Releasing it
//! books the workers for whatever is left to do. This file has the handle, and what needs no lock.

mod account;
mod arrival;
mod batch;
mod builtins;
mod calls;
mod chat;
mod chores;
mod closing;
mod core;
mod debugging;
mod departure;
mod durable;
mod errands;
mod families;
mod kinship;
mod lifecycle;
mod load;
mod locked;
mod locking;
mod observing;
mod pace;
mod posting;
mod restore;
mod save;
mod schedule;
mod scripts;
mod shares;
mod standalone;
mod stopwatch;
mod suspension;
mod turn;
mod watching;

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use lunatik_compiler::Declarations;
use parking_lot::{Mutex, ReentrantMutex};

pub use self::batch::LoadOptions;
pub(crate) use self::batch::{Batch, Object};
pub(crate) use self::chores::Policed;
pub(crate) use self::core::Core;
pub(crate) use self::debugging::Attachment;
pub(crate) use self::departure::Departure;
pub(crate) use self::durable::{Head, StoredScript};
pub(crate) use self::errands::Errand;
pub(crate) use self::kinship::SavedFamily;
pub(crate) use self::lifecycle::AfterSlice;
pub use self::locked::Locked;
pub use self::pace::Outlook;
pub use self::restore::RestoreOptions;
pub(crate) use self::restore::{Arrival, Arriving, Images, ORIGIN_BYTES, Occasion};
pub(crate) use self::schedule::{Demand, Lane, Need};
pub use self::scripts::{MAX_SCRIPTS, ScriptId};
pub(crate) use self::shares::Share;
use crate::glue::{Fence, Glue};
use crate::host::Host;
use crate::output::Log;
use crate::pool::Booking;
use crate::registry::Table;
use crate::report::{LogKind, LogLine, StateActivity, StateInfo};
use crate::{Error, HostLock, Lent, LuaAllocator, Registry, Result};

// The phases of a state. One that is frozen keeps all that it has, but runs nothing and refuses its users.
const OPEN: u8 = 0;
const FROZEN: u8 = 1;
const CLOSED: u8 = 2;

/// A handle to a state. Once the state is closed, all that needs its lock fails with [`Error::Closed`].
#[derive(Clone)]
pub struct State(Arc<Shared>, Option<Arc<standalone::Keeper>>);

struct Shared {
    name: Arc<str>,
    number: u64,
    host: Arc<Host>,
    /// Where its name is kept. A standalone state has no table.
    table: Option<Weak<Mutex<Table>>>,
    allocator: Option<Arc<dyn LuaAllocator>>,
    guarded: ReentrantMutex<Guarded>,
    /// Callers who are waiting for the lock.
    waiting: AtomicUsize,
    /// A worker found the lock taken. The next caller runs a turn, so callers cannot starve the scripts.
    turn_owed: AtomicBool,
    phase: AtomicU8,
    /// Why it is frozen, as the end of a sentence that starts with its name.
    absence: Mutex<String>,
    errands: errands::Errands,
    /// Since the last turn, another state has sent a message or needs memory, or an errand has news.
    has_mail: AtomicBool,
    booking: Booking,
    fence: Fence,
    log: Arc<Log>,
    problems: Mutex<Vec<String>>,
    // Copied out at each release, so that listings need no lock.
    scripts: AtomicU64,
    events: AtomicU64,
    faults: AtomicU64,
    /// Counted as they happen.
    dropped: Arc<AtomicU64>,
    /// No object of the state has more memory to free than this.
    greediest: Arc<AtomicUsize>,
}

struct Guarded {
    /// Never borrowed while Lua runs or allocates, since Lua may call back in.
    core: RefCell<Core>,
    /// Made on first use.
    glue: RefCell<Option<Glue>>,
    /// How many [`Locked`] guards the holder has.
    depth: Cell<u32>,
    /// Held while `depth` is above 0, and given up when the state is emptied.
    host_lock: RefCell<Option<Box<dyn HostLock>>>,
}

/// Proof that this thread holds a state's lock, and the way to all that is behind it.
#[derive(Clone, Copy)]
pub(crate) struct Held<'a> {
    pub state: &'a State,
    guarded: &'a Guarded,
}

/// How a state's own Lua refers to it.
#[derive(Clone)]
pub(crate) struct WeakState(Weak<Shared>);

impl WeakState {
    pub fn upgrade(&self) -> Option<State> {
        self.0.upgrade().map(|shared| State(shared, None))
    }

    /// Enters the state from Lua, whose thread already holds the lock.
    pub fn reenter<R>(&self, work: impl FnOnce(Held) -> Result<R>) -> Result<R> {
        let state = State(self.0.upgrade().ok_or(Error::Abandoned)?, None);
        let guard =
            state.0.guarded.try_lock().filter(|_| !state.is_closed()).ok_or_else(|| state.closed())?;
        work(Held { state: &state, guarded: &guard })
    }
}

impl State {
    pub(crate) fn new(
        host: Arc<Host>,
        name: &str,
        number: u64,
        table: Option<Weak<Mutex<Table>>>,
        lent: Lent,
    ) -> Self {
        let log = Arc::<Log>::default();
        let (name, output): (Arc<str>, _) =
            (name.into(), lent.output.unwrap_or_else(|| Box::new(log.clone())));
        let greediest = Arc::<AtomicUsize>::default();
        let account = account::Account::new(host.budget.clone(), greediest.clone());
        let core = Core::new(name.clone(), output, host.store.is_some(), account);
        let dropped = core.observation.all_dropped.clone();
        let guarded = Guarded {
            core: RefCell::new(core),
            glue: RefCell::new(None),
            depth: Cell::new(0),
            host_lock: RefCell::new(lent.lock),
        };
        let shared = Shared {
            name,
            number,
            guarded: ReentrantMutex::new(guarded),
            waiting: AtomicUsize::new(0),
            turn_owed: AtomicBool::new(false),
            phase: AtomicU8::new(OPEN),
            absence: Mutex::default(),
            errands: Default::default(),
            has_mail: AtomicBool::new(false),
            booking: Booking::default(),
            fence: Fence::new(host.settings.lua_time),
            log,
            problems: Mutex::default(),
            host,
            scripts: AtomicU64::new(0),
            events: AtomicU64::new(0),
            faults: AtomicU64::new(0),
            dropped,
            greediest,
            table,
            allocator: lent.allocator,
        };
        Self(Arc::new(shared), None)
    }

    /// Its name in the registry.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// States are numbered from 0 as they are made. A number is never used again.
    pub fn number(&self) -> u64 {
        self.0.number
    }

    /// Whether it has been closed.
    pub fn is_closed(&self) -> bool {
        self.0.phase.load(SeqCst) == CLOSED
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.0.phase.load(SeqCst) == OPEN && !self.0.host.lacks_lease()
    }

    pub(crate) fn freeze(&self, absence: String) {
        *self.0.absence.lock() = absence;
        let _ = self.0.phase.compare_exchange(OPEN, FROZEN, SeqCst, SeqCst);
    }

    /// The caller holds the lock, whose release books the workers.
    fn thaw(&self) {
        if !self.0.host.is_stopping() {
            let _ = self.0.phase.compare_exchange(FROZEN, OPEN, SeqCst, SeqCst);
        }
    }

    pub(crate) fn mark_closed(&self) {
        self.0.phase.store(CLOSED, SeqCst);
    }

    /// The registry that it is in, by a handle that does not keep that open.
    pub(crate) fn registry(&self) -> Option<Registry> {
        Some(Registry::over(self.0.host.clone(), self.0.table.as_ref()?.upgrade()?, false))
    }

    /// Describes the state without waiting for it.
    pub fn info(&self) -> StateInfo {
        let activity = match () {
            () if self.0.fence.is_stuck() => StateActivity::Stuck,
            () if self.0.phase.load(SeqCst) == FROZEN => StateActivity::Moving,
            () if self.0.guarded.is_locked() || self.0.booking.is_queued() => StateActivity::Busy,
            () => StateActivity::Idle,
        };
        StateInfo {
            number: self.number(),
            name: self.name().into(),
            activity,
            scripts: self.0.scripts.load(Relaxed),
            events: self.0.events.load(Relaxed),
            faults: self.0.faults.load(Relaxed),
            dropped: self.0.dropped.load(Relaxed),
            dedicated: self.0.booking.is_dedicated(),
            pid: None,
            node: None,
        }
    }

    pub(crate) fn script_count(&self) -> u64 {
        self.0.scripts.load(Relaxed)
    }

    /// Adds to the log without waiting for the state.
    pub(crate) fn log_fault(&self, text: &str) {
        self.0.log.push(LogKind::Fault, None, text);
    }

    /// Tells both the state's log and the host's.
    fn warn(&self, text: &str) {
        log::warn!("{text}");
        self.log_fault(text);
    }

    /// The log's lines from `cursor`, which starts at 0 and is moved past them. It does not wait.
    pub fn read_log(&self, cursor: &mut u64) -> Vec<LogLine> {
        self.0.log.read(self.name(), cursor)
    }

    /// What its glue has added to the language.
    pub fn declarations(&self) -> Result<Arc<Declarations>> {
        Ok(self.lock()?.held().declarations())
    }

    pub(crate) fn announce_mail(&self) {
        // If the lock is taken, whoever releases it sees the flag.
        self.0.has_mail.store(true, SeqCst);
        self.wake();
    }

    pub(crate) fn wake(&self) {
        self.0.host.pool.book(self, Demand::now(Lane::Fresh));
    }

    #[inline]
    fn has_mail(&self) -> bool {
        self.0.has_mail.load(Relaxed)
    }

    fn take_mail_notice(&self) -> bool {
        self.has_mail() && self.0.has_mail.swap(false, SeqCst)
    }

    pub(crate) fn closed(&self) -> Error {
        Error::Closed(self.0.name.clone())
    }

    pub(crate) fn booking(&self) -> &Booking {
        &self.0.booking
    }

    pub(crate) fn fence(&self) -> &Fence {
        &self.0.fence
    }

    pub(crate) fn allocator(&self) -> Option<Arc<dyn LuaAllocator>> {
        self.0.allocator.clone()
    }

    pub(crate) fn host(&self) -> &Host {
        &self.0.host
    }

    pub(crate) fn downgrade(&self) -> WeakState {
        WeakState(Arc::downgrade(&self.0))
    }
}

impl<'a> Held<'a> {
    #[inline]
    pub fn core(self) -> std::cell::RefMut<'a, Core> {
        self.guarded.core.borrow_mut()
    }

    /// The state's Lua, if it has any yet.
    #[inline]
    pub fn existing_glue(self) -> Option<std::cell::Ref<'a, Glue>> {
        std::cell::Ref::filter_map(self.guarded.glue.borrow(), Option::as_ref).ok()
    }

    pub fn declarations(self) -> Arc<Declarations> {
        self.existing_glue().map(|glue| glue.declarations()).unwrap_or_default()
    }

    /// The state's Lua, made if need be.
    pub fn glue(self) -> Result<std::cell::Ref<'a, Glue>> {
        loop {
            if let Some(glue) = self.existing_glue() {
                return Ok(glue);
            }
            self.guarded.glue.replace(Some(Glue::new(self.state)?));
        }
    }
}
