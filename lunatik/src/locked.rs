//! The guard of a state's lock, and what a program may do while it holds one.

use std::sync::Arc;

use lunatik_base::report::ScriptInfo;
use lunatik_base::{Allow, Error, LoadOptions, RestoreOptions, Result};
use lunatik_engine::{Posted, Program};
use lunatik_files::Source;
use lunatik_lso::{Builtin, EventRef, Value};
use lunatik_state::load::{self, satisfies};
use lunatik_state::{Builtins, Caller, ScriptId, linking, posting};
use parking_lot::Mutex;

use crate::closures::BuiltinFn;
use crate::forward::forward;
use crate::instance::Instance;
use crate::linker::{Linker, signature_of};
use crate::module::Module;
use crate::values::reply_with;

/// A locked state. Nothing else happens in the state until this is dropped.
pub struct Locked<'a> {
    pub(crate) inner: lunatik_state::Locked<'a>,
}

impl Locked<'_> {
    forward! {
        /// Loads scripts and glue, all or nothing. A script replaces any of the same name.
        /// Glue runs in order, and the scripts are there by the time it looks for one. Returns the scripts among `sources`.
        pub fn load(&self, sources: &[Source], options: &LoadOptions) -> Result<Vec<ScriptId>>;
        /// Adds a fresh instance of the image that `model` runs, with the same memory limit, in place of any
        /// script of that name. Nothing is read, compiled or verified again.
        pub fn instantiate(&self, model: ScriptId, name: &str) -> Result<ScriptId>;
        /// Removes a script, whatever it is doing.
        pub fn unload(&self, script: ScriptId) -> Result<()>;
        /// Holds a script where it is, clocks and all. Events that are posted meanwhile are dropped.
        pub fn stop(&self, script: ScriptId) -> Result<()>;
        /// Lets a stopped script go on. One that has faulted must be reset instead.
        pub fn start(&self, script: ScriptId) -> Result<()>;
        /// Starts a script afresh, which clears a fault. A stopped one stays stopped.
        pub fn reset(&self, script: ScriptId) -> Result<()>;
        /// Starts the scripts that a restore left stopped because their glue failed. [`problems`](crate::State::problems) says why.
        pub fn resume(&self) -> Result<()>;
        /// Opens more to this state's glue. Nothing that was allowed is taken back.
        pub fn allow(&self, allow: Allow) -> Result<()>;
        /// The script of that name.
        pub fn find(&self, name: &str) -> Result<ScriptId>;
        /// The program that a script runs, which describes its functions and globals.
        pub fn program(&self, script: ScriptId) -> Result<Arc<Program>>;
        /// Queues an event for a script: one of LSL's, or one that its image declares.
        pub fn post(
            &self, script: ScriptId, event: impl Into<EventRef>, arguments: &[Value]
        ) -> Result<Posted>;
        /// Runs scripts for about one slice of fuel. Returns whether any is still ready to run.
        pub fn turn(&self) -> bool;
        /// Describes one script.
        pub fn script(&self, script: ScriptId) -> Result<ScriptInfo>;
        /// Describes every script, in order of name.
        pub fn scripts(&self) -> Vec<ScriptInfo>;
        /// Whether a script that has not faulted handles one of these events in its current LSL state.
        pub fn handles_any(&self, events: &[&str]) -> bool;
        /// A snapshot of a script, wherever it is in its work, with its image and its `script.store`.
        ///
        /// ```
        /// use lunatik::{LoadOptions, RestoreOptions, Source, State, Value};
        ///
        /// let (here, there) = (State::standalone(Default::default())?, State::standalone(Default::default())?);
        /// let code = "integer n; integer next() { return ++n; } default { timer() {} }";
        /// let script = here.lock()?.load(&[Source::new("counter.lsl", code)], &LoadOptions::default())?[0];
        /// here.call_named(script, "next", &[])?;
        ///
        /// let snapshot = here.lock()?.save(script)?;
        /// let copy = there.lock()?.restore(&snapshot, &RestoreOptions::default())?[0];
        /// assert_eq!(there.call_named(copy, "next", &[])?, Some(Value::Integer(2)));
        /// # Ok::<(), lunatik::Error>(())
        /// ```
        pub fn save(&self, script: ScriptId) -> Result<Vec<u8>>;
        /// A snapshot that only names the script's image, so it opens only in a host that has that loaded.
        pub fn save_without_image(&self, script: ScriptId) -> Result<Vec<u8>>;
        /// A snapshot of every script, with the state's glue files, their stored data and its waiting messages.
        pub fn save_state(&self) -> Result<Vec<u8>>;
        /// Brings a snapshot into this state, all or nothing, and returns its scripts. One of a script is refused
        /// if the name is taken; one of a whole state, unless this has neither scripts nor glue files.
        /// If such a state's glue fails, its scripts come back stopped, and [`State::problems`](crate::State::problems)
        /// says why. [`RestoreOptions::state`] is not used.
        pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<Vec<ScriptId>>;
    }

    /// Supplies a builtin from a closure, whose types give its signature. The name is a new one, or one of
    /// LSL's with the same types. Policies see it, glue may replace it, and it may lock this
    /// state again. If the closure returns an error or panics, the calling script faults.
    ///
    /// ```
    /// use lunatik::{LoadOptions, Source, State, Value, Vector};
    ///
    /// let state = State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// locked.builtin("llGetPos", || Vector([128.0, 128.0, 20.0]))?;
    /// locked.builtin("hostLoad", |cpu: i32| if cpu < 2 { Ok(0.5f32) } else { Err("no such CPU") })?;
    ///
    /// let code = "float percent(integer cpu) { return 100 * hostLoad(cpu); } default { timer() {} }";
    /// let script = locked.load(&[Source::new("meter.lsl", code)], &LoadOptions::default())?[0];
    /// drop(locked);
    ///
    /// assert_eq!(state.call_named(script, "percent", &[Value::Integer(1)])?, Some(Value::Float(50.0)));
    /// let fault = state.call_named(script, "percent", &[Value::Integer(7)]).unwrap_err();
    /// assert!(fault.to_string().contains("no such CPU"));
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn builtin<A, F: BuiltinFn<A>>(&self, name: &str, closure: F) -> Result<()> {
        let (declared, closure, mut linker) =
            (signature_of(name, F::types()), Mutex::new(closure), Linker::new());
        if let Some(own) =
            Builtin::by_name(name).map(Builtin::signature).filter(|own| !satisfies(&declared, own))
        {
            return Err(Error::Argument(format!("{name} is LSL's own, and stays {own}")));
        }
        let function = move |caller: &mut Caller| {
            let arguments = caller.arguments().map(|argument| argument.to_value()).collect();
            let answer = closure
                .try_lock()
                .ok_or("it has been called from within itself".to_owned())
                .and_then(|mut it| it.call(arguments));
            reply_with(caller, answer)
        };
        linker.supply(declared, true, lunatik_state::Closure::new(function))?;
        linking::link(self.inner.context(), Arc::new(linker), Some(name.into()));
        Ok(())
    }

    /// Gives the state another provider of builtins, such as a [`Linker`]. It is asked before the earlier ones.
    pub fn link(&self, builtins: Arc<dyn Builtins + Send + Sync>) {
        linking::link(self.inner.context(), builtins, None);
    }

    /// As [`State::instantiate`](crate::State::instantiate).
    pub fn instantiate_module(&self, module: &Module, name: &str) -> Result<Instance> {
        let cx = self.inner.context();
        if !std::sync::Arc::ptr_eq(cx.state.engine(), module.engine.inner()) {
            return Err(Error::Argument(
                "the module was compiled for another engine than this state's".into(),
            ));
        }
        // The handle is made before the load commits, as a hook may then unload the script.
        load::journaled(cx, || Instance::new(cx, load::instantiate(cx, &module.model, name)?))
    }

    /// A handle to a script.
    pub fn instance(&self, script: ScriptId) -> Result<Instance> {
        Instance::new(self.inner.context(), script)
    }

    /// Queues an event by name: one of LSL's, or one that the script's image declares.
    pub fn post_named(&self, script: ScriptId, event: &str, arguments: &[Value]) -> Result<Posted> {
        posting::post_values(self.inner.context(), script, event, arguments)
    }
}
