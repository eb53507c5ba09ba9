//! A program's handle to a state.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use lunatik_base::report::{LogLine, StateInfo};
use lunatik_base::{Result, names};
use lunatik_compiler::Declarations;
use lunatik_engine::Fault;
use lunatik_lso::Value;
use lunatik_state::arguments::Selector;
use lunatik_state::{Context, HostLock, Outlook, Output, Parts, ScriptId, linking};

use crate::engine::Engine;
use crate::forward::forward;
use crate::instance::Instance;
use crate::linker::Linker;
use crate::locked::Locked;
use crate::module::Module;
use crate::settings::Settings;

/// A handle to a state. Once the state is closed, all that needs its lock fails with [`Error::Closed`](crate::Error::Closed).
#[derive(Clone)]
pub struct State {
    pub(crate) inner: lunatik_state::State,
    /// A state in a registry has none.
    owner: Option<Arc<Owner>>,
}

/// Closes a state when the last of the program's handles goes. The workers' own do not count.
struct Owner {
    state: lunatik_state::State,
    engine: Engine,
    is_standalone: bool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.state.close();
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
    /// A state on that engine, with what `linker` has now. It is closed when its last handle is dropped.
    pub fn new(engine: &Engine, linker: &Linker) -> Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self::with(engine, linker, &format!("state.{}", MADE.fetch_add(1, Relaxed) + 1), Lent::default())
    }

    /// The same, with a name and with the program's own allocator, lock or output. The name is what messages call it,
    /// what glue in the engine's other states sends to, and part of its scripts' [seeds](Settings::seed).
    pub fn with(engine: &Engine, linker: &Linker, name: &str, lent: Lent) -> Result<Self> {
        names::check_state(name)?;
        let state = Self::on(engine.clone(), name, lent, false);
        state.lock()?.link(Arc::new(linker.clone()));
        Ok(state)
    }

    /// A state with an engine to itself. It has [`Settings::workers`] threads of its own, and is closed when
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
        Ok(Self::on(Engine::new(settings)?, "standalone", lent, true))
    }

    fn on(engine: Engine, name: &str, lent: Lent, is_standalone: bool) -> Self {
        let parts = Parts { output: lent.output, lock: lent.lock, ..Parts::default() };
        #[cfg(feature = "lua")]
        let factory =
            lunatik_glue::Factory { env: engine.0.glue.clone(), allocator: lent.allocator, neighbours: None };
        #[cfg(feature = "daemon")]
        let (parts, factory) = {
            let (directory, neighbours) = lunatik_daemon::standalone_parts(engine.0.glue.clone());
            (
                Parts { directory: Some(directory), ..parts },
                lunatik_glue::Factory { neighbours: Some(neighbours), ..factory },
            )
        };
        #[cfg(feature = "lua")]
        let parts = Parts { glue_factory: Some(Box::new(factory)), ..parts };
        let inner = lunatik_state::State::new(engine.inner(), name, parts);
        Self { owner: Some(Arc::new(Owner { state: inner.clone(), engine, is_standalone })), inner }
    }

    #[cfg(feature = "daemon")]
    pub(crate) fn of_registry(inner: lunatik_state::State) -> Self {
        Self { inner, owner: None }
    }

    /// Adds a script that runs a module, in place of any of that name. Its `state_entry` runs at the next turn.
    pub fn instantiate(&self, module: &Module, name: &str) -> Result<Instance> {
        self.lock()?.instantiate_module(module, name)
    }

    /// The script of that name.
    pub fn instance(&self, name: &str) -> Result<Instance> {
        let locked = self.inner.lock()?;
        Instance::new(locked.context(), locked.find(name)?)
    }

    /// Has `callback` told of each script that faults from now on, in place of any earlier callback.
    /// It runs with the state locked, between scripts, and may use the state: to reset the script, for example.
    pub fn on_fault(&self, callback: impl Fn(&Instance, &Fault) + Send + Sync + 'static) -> Result<()> {
        let listener = move |cx: Context, id, fault: &Fault| {
            Instance::new(cx, id).iter().for_each(|it| callback(it, fault))
        };
        linking::listen(self.inner.lock()?.context(), |listeners| listeners.fault = Some(Arc::new(listener)));
        Ok(())
    }

    /// Has `callback` told of each script that changes its LSL state or is reset, with the name of the LSL state that it
    /// enters. It runs as that of [`on_fault`](Self::on_fault) does, before `state_entry`.
    pub fn on_state_change(&self, callback: impl Fn(&Instance, &str) + Send + Sync + 'static) -> Result<()> {
        let listener =
            move |cx: Context, id, name: &str| Instance::new(cx, id).iter().for_each(|it| callback(it, name));
        linking::listen(self.inner.lock()?.context(), |listeners| {
            listeners.lsl_state = Some(Arc::new(listener))
        });
        Ok(())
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
        let name = locked.context().core().scripts.peek(script)?.name().clone();
        let function = Selector::parse(function).function(&name, locked.program(script)?.image())?;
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
        options: &lunatik_base::RestoreOptions,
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
        self.owner.iter().filter(|owner| owner.is_standalone).for_each(|owner| owner.engine.inner().stop());
    }
}
