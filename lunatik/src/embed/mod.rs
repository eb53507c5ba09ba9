//! What a program uses to make a state its own: to run Lua in it, and to give its scripts builtins.
//!
//! Everything here enters Lua through the fence, so the limits on time and memory apply to the host's
//! Lua as they do to glue.

mod builtin;

use std::sync::Arc;

use lunatik_lso::{Signature, Value};
use mlua::Lua;
use mlua::chunk::ChunkMode;

pub use self::builtin::{BuiltinFn, BuiltinResult, Key, LslValue, Rotation, Vector};
use crate::arguments::Selector;
use crate::{Error, Locked, Result, ScriptId, State};

/// A lock of the host's own, which a state takes whenever any thread is in it.
///
/// It is taken after the state's own lock, once however deeply that is nested, and released by the same
/// thread. So the host may take it alone to keep the state out, but must not enter the state meanwhile.
pub trait HostLock: Send {
    /// Waits for the lock.
    fn lock(&self);
    /// Releases it.
    fn unlock(&self);
}

/// An allocator of the host's own, for a state's Lua. It is called only with the state locked.
///
/// # Safety
/// `reallocate` keeps the contract of Lua's `lua_Alloc`, and does not unwind. A state that has this allocator
/// closes its Lua whoever still refers to it, so the host keeps nothing from [`Locked::with_lua`] beyond that call.
pub unsafe trait LuaAllocator: Send + Sync {
    /// Frees `block` if `new_size` is 0, and otherwise resizes it, or allocates if it is null. Returns null,
    /// and leaves the block alone, if there is no memory.
    ///
    /// # Safety
    /// `block` is null, or came from this allocator with `old_size` bytes.
    unsafe fn reallocate(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8;
}

/// What a host lends to a [standalone state](State::standalone_with), until
/// [`close_and_wait`](State::close_and_wait) returns.
#[derive(Default)]
pub struct Lent {
    /// Serves the state's Lua, within [`Settings::lua_memory`](crate::Settings::lua_memory).
    pub allocator: Option<Arc<dyn LuaAllocator>>,
    /// Is held whenever a thread is in the state.
    pub lock: Option<Box<dyn HostLock>>,
    /// Takes what the state says, in place of its log.
    pub output: Option<Box<dyn crate::Output>>,
}

impl Locked<'_> {
    /// Runs Lua statements, and returns the first result as `tostring` shows it, unless that is `nil`.
    ///
    /// ```
    /// let state = lunatik::State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// locked.run_string("function twice(n) return 2 * n end")?;
    /// assert_eq!(locked.run_string("return twice(21)")?.as_deref(), Some("42"));
    /// assert_eq!(locked.run_string("error('no')").unwrap_err().to_string(), "string:1: no");
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn run_string(&self, code: impl AsRef<[u8]>) -> Result<Option<String>> {
        self.with_lua(|lua| {
            let chunk = lua.load(code.as_ref()).set_name("=string").set_mode(ChunkMode::Text);
            chunk.call::<Option<mlua::Value>>(())?.map(|value| value.to_string()).transpose()
        })
    }

    /// Runs a closure on the state's Lua, inside the fence. A Lua value that is kept beyond it is outside.
    ///
    /// ```
    /// let state = lunatik::State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// locked.with_lua(|lua| lua.globals().set("limit", 90))?;
    /// let is_hot: bool = locked.with_lua(|lua| lua.load("95 > limit").eval())?;
    /// assert!(is_hot);
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn with_lua<R>(&self, work: impl FnOnce(&Lua) -> mlua::Result<R>) -> Result<R> {
        let held = self.held();
        held.glue()?.with_lua(held, work)
    }

    /// Calls a global Lua function, which an administrator may have defined since the program started.
    /// Values cross as they do between glue and scripts, and `nil` is `None`.
    ///
    /// ```
    /// use lunatik::{State, Value};
    ///
    /// let state = State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// assert!(locked.call_lua("twice", &[Value::Integer(21)]).is_err());
    /// locked.run_string("function twice(n) return 2 * n end")?;
    /// assert_eq!(locked.call_lua("twice", &[Value::Integer(21)])?, Some(Value::Integer(42)));
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn call_lua(&self, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
        let held = self.held();
        held.glue()?.call_global(held, name, arguments)
    }

    /// Supplies a builtin from a closure, whose types give its signature. The name is a new one, or one of
    /// LSL's with the same types. It is supplied as `lsl.builtin` would, so policies see it and glue may
    /// replace it. If the closure returns an error or panics, the calling script faults.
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
    pub fn builtin<A, F: BuiltinFn<A>>(&self, name: &str, mut closure: F) -> Result<()> {
        let (parameters, result) = F::types();
        let parameter_names = (1..=parameters.len()).map(|number| format!("argument{number}")).collect();
        let signature = Signature { name: name.into(), parameters, parameter_names, result };
        let held = self.held();
        held.glue()?.supply(held, signature, move |arguments| closure.call(arguments))
    }

    /// Queues an event by name: one of LSL's, or one that the script's image declares.
    pub fn post_named(&self, script: ScriptId, event: &str, arguments: &[Value]) -> Result<crate::Posted> {
        self.held().post_named(script, event, arguments, |value, _| Ok::<_, Error>(value.clone()))
    }
}

impl State {
    /// Calls a script's function by name, or by its number in digits, and waits for as long as it takes.
    /// From within the state's Lua it is `script:call`, and ends with Lua's time.
    pub fn call_named(&self, script: ScriptId, function: &str, arguments: &[Value]) -> Result<Option<Value>> {
        let locked = self.lock()?;
        let held = locked.held();
        let name = held.core().scripts.get(script)?.name.clone();
        let function = Selector::parse(function).function(&name, locked.program(script)?.image())?;
        if self.fence().is_entered() {
            return held.finish_call_from_lua(script, held.start_call(script, function, arguments)?);
        }
        drop(locked);
        self.call(script, function, arguments, || false)
    }
}
