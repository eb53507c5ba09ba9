//! A state's data: a lock, and behind it scripts, their schedule and its glue.
//!
//! Whoever holds the lock may run the scripts: a worker, or a caller who waits for something. Releasing it
//! books the workers for whatever is left to do. This file has the handle, and what needs no lock.

mod builtins;
mod caller;
mod closing;
mod closure;
mod context;
mod core;
mod engine;
mod glue;
mod inbox;
mod linkage;
mod parts;
mod token;
mod tools;
mod world;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use lunatik_base::report::{LogKind, LogLine, StateActivity, StateInfo};
use lunatik_base::{Error, Result};
use parking_lot::{Mutex, ReentrantMutex};

pub use self::builtins::{Binding, Builtins};
pub use self::caller::Caller;
pub(crate) use self::caller::{Identity, StoppedCall};
pub use self::closure::Closure;
pub(crate) use self::closure::{Approach, RunningScript, settle};
pub use self::context::Context;
pub(crate) use self::context::Guarded;
pub use self::core::Core;
pub(crate) use self::core::{Addition, Entrance, Switch};
pub use self::engine::{Engine, Workers};
pub use self::glue::{
    CallWatcher, Callbacks, Glue, GlueFactory, Happening, Hooks, Loader, Policies, Resources, SavedData,
    Subscriptions, Verdict,
};
use self::inbox::Inbox;
pub(crate) use self::inbox::Job;
pub use self::inbox::Operation;
pub(crate) use self::linkage::Linkage;
pub use self::linkage::Provider;
pub use self::parts::Listeners;
pub use self::parts::{Directory, HostLock, Lease, Parts, Storage};
pub use self::token::Token;
pub use self::tools::{Debugger, Debuggers, Observer};
pub use self::world::{
    Cargo, Effects, Moves, Records, Residence, Transactions, Urgency, World, WorldChange, WorldFactory,
};
use crate::account::Account;
use crate::deadline::{Deadline, NEVER};
use crate::output::Log;
use crate::pool::Booking;
use crate::schedule::{Demand, Lane};

// The phases of a state. One that is frozen keeps all that it has, but runs nothing and refuses its users.
pub(crate) const OPEN: u8 = 0;
const FROZEN: u8 = 1;
pub(crate) const CLOSED: u8 = 2;

/// A handle to a state. Once the state is closed, all that needs its lock fails with [`Error::Closed`].
#[derive(Clone)]
pub struct State(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub name: Arc<str>,
    number: u64,
    engine: Arc<Engine>,
    glue_factory: Option<Box<dyn GlueFactory>>,
    directory: Option<Arc<dyn Directory>>,
    storage: Option<Box<dyn Storage>>,
    lease: Option<Arc<dyn Lease>>,
    pub guarded: ReentrantMutex<Guarded>,
    /// Callers who are waiting for the lock.
    pub waiting: AtomicUsize,
    /// A worker found the lock taken. The next caller runs a turn, so callers cannot starve the scripts.
    pub turn_owed: AtomicBool,
    pub phase: AtomicU8,
    /// Why it is frozen, as the end of a sentence that starts with its name.
    pub absence: Mutex<String>,
    inbox: Inbox,
    /// Since the last turn, another state has sent a message or needs memory, or the inbox has got a job.
    has_mail: AtomicBool,
    pub booking: Booking<State>,
    deadline: Deadline,
    log: Arc<Log>,
    pub problems: Mutex<Vec<String>>,
    // Copied out at each release, so that listings need no lock.
    pub scripts: AtomicU64,
    pub events: AtomicU64,
    pub faults: AtomicU64,
    /// Counted as they happen.
    dropped: Arc<AtomicU64>,
    /// No object of the state has more memory to free than this.
    pub greediest: Arc<AtomicUsize>,
}

/// A handle that does not keep the state's memory.
#[derive(Clone)]
pub struct WeakState(Weak<Shared>);

impl WeakState {
    #[inline]
    pub fn upgrade(&self) -> Option<State> {
        self.0.upgrade().map(State)
    }

    /// Enters the state from its glue, whose thread already holds the lock.
    pub fn reenter<R>(&self, work: impl FnOnce(Context) -> Result<R>) -> Result<R> {
        let state = self.upgrade().ok_or(Error::Abandoned)?;
        let guard =
            state.0.guarded.try_lock().filter(|_| !state.is_closed()).ok_or_else(|| state.closed())?;
        work(Context { state: &state, guarded: &guard })
    }
}

impl State {
    pub fn new(engine: &Arc<Engine>, name: &str, parts: Parts) -> Self {
        let Parts { output, lock, glue_factory, directory, storage, lease } = parts;
        let (name, log, greediest) = (Arc::<str>::from(name), Arc::<Log>::default(), Arc::default());
        let output = output.unwrap_or_else(|| Box::new(log.clone()));
        let account = Account::new(engine.budget.clone(), Arc::clone(&greediest));
        let mut core = Core::new(name.clone(), output, storage.is_some(), account);
        core.times = engine.config.times_scripts.then(Default::default);
        core.set_timing(engine.config.timing);
        core.set_shuffle(engine.config.shuffle.then(|| engine.config.shuffle_seed()));
        core.choose_turns();
        let state = Self(Arc::new(Shared {
            name,
            number: engine.next_number(),
            engine: engine.clone(),
            glue_factory,
            directory,
            storage,
            lease,
            dropped: core.all_dropped.clone(),
            guarded: ReentrantMutex::new(Guarded::new(core, lock)),
            waiting: AtomicUsize::new(0),
            turn_owed: AtomicBool::new(false),
            phase: AtomicU8::new(OPEN),
            absence: Mutex::default(),
            inbox: Inbox::default(),
            has_mail: AtomicBool::new(false),
            booking: Booking::default(),
            deadline: Deadline::unset(),
            log,
            problems: Mutex::default(),
            scripts: AtomicU64::new(0),
            events: AtomicU64::new(0),
            faults: AtomicU64::new(0),
            greediest,
        }));
        engine.states.lock().insert(state.number(), state.downgrade());
        state
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn number(&self) -> u64 {
        self.0.number
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.phase.load(SeqCst) == CLOSED
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.phase.load(SeqCst) == OPEN && !self.lacks_lease()
    }

    pub fn freeze(&self, absence: String) {
        *self.0.absence.lock() = absence;
        let _ = self.0.phase.compare_exchange(OPEN, FROZEN, SeqCst, SeqCst);
    }

    /// The caller holds the lock, whose release books the workers.
    pub fn thaw(&self) {
        if !self.0.engine.is_stopping() {
            let _ = self.0.phase.compare_exchange(FROZEN, OPEN, SeqCst, SeqCst);
        }
    }

    fn mark_closed(&self) {
        self.0.phase.store(CLOSED, SeqCst);
    }

    /// Describes the state without waiting for it.
    pub fn info(&self) -> StateInfo {
        let activity = match () {
            () if self.0.deadline.is_stuck() => StateActivity::Stuck,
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

    pub fn script_count(&self) -> u64 {
        self.0.scripts.load(Relaxed)
    }

    /// Adds to the log without waiting for the state.
    pub fn log_fault(&self, text: &str) {
        self.0.log.push(LogKind::Fault, None, text);
    }

    /// Tells both the state's log and the host's.
    pub fn warn(&self, text: &str) {
        log::warn!("{text}");
        self.log_fault(text);
    }

    pub fn read_log(&self, cursor: &mut u64) -> Vec<LogLine> {
        self.0.log.read(self.name(), cursor)
    }

    pub fn announce_mail(&self) {
        // If the lock is taken, whoever releases it sees the flag.
        self.0.has_mail.store(true, SeqCst);
        self.wake();
    }

    pub fn wake(&self) {
        self.0.engine.pool.book(self, Demand::now(Lane::Fresh));
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.0.has_mail.load(Relaxed)
    }

    pub(crate) fn take_mail_notice(&self) -> bool {
        self.has_mail() && self.0.has_mail.swap(false, SeqCst)
    }

    pub fn closed(&self) -> Error {
        Error::Closed(self.0.name.clone())
    }

    pub fn downgrade(&self) -> WeakState {
        WeakState(Arc::downgrade(&self.0))
    }

    /// Whether it is on a node of a cluster that may run nothing for now.
    #[inline]
    pub fn lacks_lease(&self) -> bool {
        self.0.lease.as_ref().is_some_and(|lease| !lease.holds())
    }

    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    #[inline]
    pub fn deadline(&self) -> &Deadline {
        &self.0.deadline
    }

    /// Whether the holder of its lock is in its glue.
    #[inline]
    pub fn is_in_glue(&self) -> bool {
        self.0.deadline.get() != NEVER
    }

    pub fn directory(&self) -> Option<&dyn Directory> {
        self.0.directory.as_deref()
    }

    pub fn storage(&self) -> Option<&dyn Storage> {
        self.0.storage.as_deref()
    }

    /// The refusal for `STATE` or `STATE/NAME`, if that has moved away.
    pub fn moved(&self, name: &str) -> Option<Error> {
        self.directory()?.moved(name)
    }

    /// Gives a state that has never run a worker of its own.
    pub fn dedicate(&self) -> Result<()> {
        self.0.engine.pool.dedicate(self)
    }

    pub fn has_alarm(&self) -> bool {
        self.0.booking.has_alarm()
    }

    pub fn has_world(&self) -> bool {
        self.0.engine.world.is_some()
    }

    pub fn problems(&self) -> Vec<String> {
        self.0.problems.lock().clone()
    }
}
