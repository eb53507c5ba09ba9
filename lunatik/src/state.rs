//! A program's handle to a state.

use lunatik_base::report::StateInfo;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_base::report::LogLine;
use lunatik_compiler::Declarations;
use lunatik_lso::Value;
use lunatik_state::arguments::Selector;
use lunatik_state::{HostLock, Outlook, Output, Parts, ScriptId, calls};

use crate::engine::Assembly;
use crate::forward::forward;
use crate::locked::Locked;
use crate::settings::Settings;

/// A handle to a state. Once the state is closed, all that needs its lock fails with [`Error::Closed`](crate::Error::Closed).
#[derive(Clone)]
pub struct State {
    pub(crate) inner: lunatik_state::State,
    /// A state in a registry has none.
    owner: Option<Arc<Owner>>,
}

/// Closes a state when the last of the program's handles goes. The workers' own do not count.
struct Owner(lunatik_state::State, Assembly);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// What a host lends to a [standalone state](State::standalone_with), until
/// [`close_and_wait`](State::close_and_wait) returns.
#[derive(Default)]
pub struct Lent {
    /// Serves the state's Lua, within [`Settings::lua_memory`](crate::Settings::lua_memory).
    #[cfg(feature = "lua")]
    pub allocator: Option<Arc<dyn lunatik_glue::LuaAllocator>>,
    /// Is held whenever a thread is in the state.
    pub lock: Option<Box<dyn HostLock>>,
    /// Takes what the state says, in place of its log.
    pub output: Option<Box<dyn Output>>,
}

impl State {
    /// A state that is in no registry. It has [`Settings::workers`] threads of its own, and is closed when
    /// its last handle is dropped.
    ///
    /// ```
    /// use lunatik::{Settings, State};
    ///
    /// let state = State::standalone(Settings { workers: 1, ..Settings::default() })?;
    /// assert_eq!(state.lock()?.run_string("return 6 * 7")?.as_deref(), Some("42"));
    /// state.close();
    /// assert!(state.lock().is_err());
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn standalone(settings: Settings) -> Result<Self> {
        Self::standalone_with(settings, Lent::default())
    }

    /// A [standalone](Self::standalone) state that uses the program's own allocator, lock or output.
    pub fn standalone_with(settings: Settings, lent: Lent) -> Result<Self> {
        let assembly = Assembly::start(&settings, false)?;
        let parts = Parts { output: lent.output, lock: lent.lock, ..Parts::default() };
        #[cfg(feature = "lua")]
        let factory =
            lunatik_glue::Factory { env: assembly.glue.clone(), allocator: lent.allocator, neighbours: None };
        #[cfg(feature = "daemon")]
        let (parts, factory) = {
            let (directory, neighbours) = lunatik_daemon::standalone_parts(assembly.glue.clone());
            (
                Parts { directory: Some(directory), ..parts },
                lunatik_glue::Factory { neighbours: Some(neighbours), ..factory },
            )
        };
        #[cfg(feature = "lua")]
        let parts = Parts { glue_factory: Some(Box::new(factory)), ..parts };
        let inner = lunatik_state::State::new(&assembly.workers.0, "standalone", parts);
        Ok(Self { owner: Some(Arc::new(Owner(inner.clone(), assembly))), inner })
    }

    #[cfg(feature = "daemon")]
    pub(crate) fn of_registry(inner: lunatik_state::State) -> Self {
        Self { inner, owner: None }
    }

    /// Takes the state's lock. A thread must hold only one state's lock at a time.
    #[inline]
    pub fn lock(&self) -> Result<Locked<'_>> {
        self.inner.lock().map(|inner| Locked { inner })
    }

    forward! {
        /// Its name in the registry.
        pub fn name(&self) -> &str;
        /// States are numbered from 0 as they are made. A number is never used again.
        pub fn number(&self) -> u64;
        /// Whether it has been closed.
        pub fn is_closed(&self) -> bool;
        /// Whether this thread holds the state's lock.
        pub fn is_held(&self) -> bool;
        /// Describes the state without waiting for it.
        pub fn info(&self) -> StateInfo;
        /// What did not come back when it was restored, and what to do about that. It does not wait for the state.
        pub fn problems(&self) -> Vec<String>;
        /// The log's lines from `cursor`, which starts at 0 and is moved past them. It does not wait.
        pub fn read_log(&self, cursor: &mut u64) -> Vec<LogLine>;
        /// What its glue has added to the language.
        pub fn declarations(&self) -> Result<Arc<Declarations>>;
        /// The time on the clock that its scripts see.
        pub fn time(&self) -> Duration;
        /// Whether that clock is [virtual](crate::ClockKind::Virtual).
        pub fn has_virtual_clock(&self) -> bool;
        /// Whether its host offers the [headless world](crate::Settings::world).
        pub fn has_world(&self) -> bool;
        /// Calls a script's function, by its number, and returns the result.
        ///
        /// If the script is in mid-handler the call waits its turn. While a call is long, the state's other
        /// scripts and callers carry on, and `gave_up` is asked now and then; once it says yes, the call is
        /// dropped where it stands. The calling thread should not hold the state's lock.
        pub fn call(
            &self, id: ScriptId, function: u32, arguments: &[Value], gave_up: impl FnMut() -> bool
        ) -> Result<Option<Value>>;
        /// Returns once every script that has a fresh event now has had a turn.
        pub fn settle(&self) -> Result<()>;
        /// Runs the scripts on this thread until nothing more can happen, or for at most `limit`.
        /// It also ends if the state moves away.
        pub fn run(&self, limit: Option<Duration>) -> Result<()>;
        /// Runs scripts on this thread until none can run without time passing, or for about `limit`.
        pub fn run_ready(&self, limit: Duration) -> Result<Outlook>;
        /// Waits until the state has something to do, or for at most `limit`. A virtual clock jumps there
        /// instead, unless it stands still for what happens outside.
        pub fn idle(&self, limit: Duration) -> Result<()>;
    }

    /// Calls a script's function by name, or by its number in digits, and waits for as long as it takes.
    /// From within the state's Lua it is `script:call`, and ends with Lua's time.
    pub fn call_named(&self, script: ScriptId, function: &str, arguments: &[Value]) -> Result<Option<Value>> {
        let locked = self.inner.lock()?;
        let cx = locked.context();
        let name = cx.core().scripts.peek(script)?.name.clone();
        let function = Selector::parse(function).function(&name, locked.program(script)?.image())?;
        if self.inner.is_in_glue() {
            return calls::finish_call_from_glue(
                cx,
                script,
                calls::start_call(cx, script, function, arguments)?,
            );
        }
        drop(locked);
        self.call(script, function, arguments, || false)
    }

    /// Moves the script of that name, or else the whole state, to another daemon.
    ///
    /// If that refuses, or cannot be reached, the script runs on here. [`Error::InDoubt`](crate::Error::InDoubt) means that the
    /// connection broke at the deciding step: the script is held until the receiver can say whether it has
    /// it, which this host goes on asking. The calling thread should not hold the state's lock.
    #[cfg(feature = "daemon")]
    pub fn migrate(
        &self,
        script: Option<&str>,
        to: &lunatik_wire::Destination,
        options: &lunatik_base::options::RestoreOptions,
    ) -> Result<()> {
        lunatik_daemon::migrate(&self.inner, script, to, options)
    }

    /// Starts to profile its scripts, or the one of that name. A state has one profiler at a time.
    #[cfg(feature = "daemon")]
    pub fn profile(&self, script: Option<&str>) -> Result<lunatik_tools::observe::Profiler> {
        lunatik_tools::observe::profile(&self.inner, script)
    }

    /// Closes the state and frees its name. This does not wait: the state is emptied at once if it is free,
    /// or else by whoever releases it.
    pub fn close(&self) {
        self.inner.close();
        self.stop_own_workers();
    }

    /// Closes the state, and waits until no thread is in it and all that was [lent](Lent) is out of use.
    /// It is refused to a thread that holds the state's lock.
    pub fn close_and_wait(&self) -> Result<()> {
        self.inner.close_and_wait().map(|()| self.stop_own_workers())
    }

    fn stop_own_workers(&self) {
        self.owner.iter().for_each(|owner| owner.1.workers.0.stop());
    }
}
