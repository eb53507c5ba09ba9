//! A handle to one script of a state, and to one of its functions.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::report::ScriptInfo;
use lunatik_base::{Error, Result};
use lunatik_engine::{Posted, Program};
use lunatik_lso::{Type, Value};
use lunatik_state::arguments::{self, Selector};
use lunatik_state::{CallBudget, Caller, Context, ScriptId, posting};

use crate::locked::Locked;
use crate::state::State;
use crate::values::{Arguments, CallResult};

/// One script of one state. It does not keep that state open.
///
/// Once the script has been unloaded or replaced, what needs it fails with [`Error::Unloaded`].
#[derive(Clone)]
pub struct Instance {
    state: lunatik_state::State,
    id: ScriptId,
    name: Arc<str>,
    program: Arc<Program>,
}

impl Instance {
    /// The script that calls a builtin.
    pub fn of(caller: &Caller) -> Self {
        Self {
            state: caller.state().clone(),
            id: caller.script(),
            name: caller.name().clone(),
            program: caller.program().plain().clone(),
        }
    }

    pub(crate) fn new(cx: Context, id: ScriptId) -> Result<Self> {
        let core = cx.core();
        let entry = core.scripts.peek(id)?;
        Ok(Self {
            state: cx.state.clone(),
            id,
            name: entry.name.clone(),
            program: entry.script.program().plain().clone(),
        })
    }

    /// What the methods of [`Locked`] know it by.
    pub fn id(&self) -> ScriptId {
        self.id
    }

    /// Its name in its state.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Finds a function by its name, or its number in digits, and checks its types once for all calls.
    pub fn function<A: Arguments, R: CallResult>(&self, name: &str) -> Result<Function<A, R>> {
        let index = Selector::parse(name).function(&self.name, self.program.image())?;
        let found = &self.program.image().functions()[index as usize];
        if (&found.parameters[..], found.result) != (A::TYPES, R::TYPE) {
            let show = |parameters: &[Type], result: Option<Type>| {
                let parameters: Vec<_> = parameters.iter().map(Type::to_string).collect();
                format!(
                    "{}{name}({})",
                    result.map_or(String::new(), |ty| format!("{ty} ")),
                    parameters.join(", ")
                )
            };
            let (found, wanted) = (show(&found.parameters, found.result), show(A::TYPES, R::TYPE));
            return Err(Error::Mismatch { script: self.name.clone(), found, wanted });
        }
        Ok(Function { script: self.id, index, budget: CallBudget::default(), types: PhantomData })
    }

    /// Queues an event, and says what became of it. It waits for the state's lock.
    pub fn post(&self, event: &str, arguments: &[Value]) -> Result<Posted> {
        Locked { inner: self.state.lock()? }.post_named(self.id, event, arguments)
    }

    /// Posts an event with a `detail`, which the builtins that its handler calls can [read](Caller::detail).
    ///
    /// It never waits for the state's lock, so a builtin or any thread may use it. The event joins the script's queue
    /// at the state's next turn, unless the script drops it then. The result is [`Posted::Unhandled`] if the script's
    /// image has no such event, and [`Posted::QueueFull`] if 65,536 are on their way to the state already.
    pub fn send(&self, event: &str, arguments: &[Value], detail: &[Value]) -> Result<Posted> {
        let image = self.program.image();
        let Some(found) = image.event(event) else { return Ok(Posted::Unhandled) };
        let arguments =
            arguments::convert(|| event.into(), &image.event_signature(found).parameters, arguments, coerce)?;
        if detail.iter().any(|item| item.ty() == Type::List) {
            return Err(Error::Argument("the detail cannot hold a list".into()));
        } else if self.state.is_closed() {
            return Err(self.state.closed());
        }
        let detail = (!detail.is_empty()).then(|| Value::List(detail.into()));
        Ok(if posting::send(&self.state, self.id, found, arguments, detail) {
            Posted::Queued
        } else {
            Posted::QueueFull
        })
    }

    /// Holds it where it is, clocks and all. Events that are posted meanwhile are dropped.
    pub fn stop(&self) -> Result<()> {
        self.state.lock()?.stop(self.id)
    }

    /// Lets it go on after a stop. One that has faulted must be reset instead.
    pub fn start(&self) -> Result<()> {
        self.state.lock()?.start(self.id)
    }

    /// Starts it afresh, which clears a fault. A stopped one stays stopped.
    pub fn reset(&self) -> Result<()> {
        self.state.lock()?.reset(self.id)
    }

    /// Removes it, whatever it is doing.
    pub fn unload(&self) -> Result<()> {
        self.state.lock()?.unload(self.id)
    }

    /// What it is doing, its LSL state, its memory and its fault.
    pub fn info(&self) -> Result<ScriptInfo> {
        self.state.lock()?.script(self.id)
    }

    /// The names of the events that its present LSL state handles.
    pub fn handlers(&self) -> Result<Vec<String>> {
        Ok(self.state.lock()?.context().core().scripts.peek(self.id)?.handlers())
    }

    /// The processor time that it has used, with its builtins. It is `None` unless
    /// [`Settings::time_scripts`](crate::Settings::time_scripts) is set.
    pub fn processor_time(&self) -> Result<Option<Duration>> {
        let locked = self.state.lock()?;
        let core = locked.context().core();
        core.scripts.peek(self.id)?;
        Ok(core.times.as_ref().map(|times| times.get(&self.id).copied().unwrap_or_default()))
    }
}

/// An integer will do for a float, and a string and a key for each other.
fn coerce(value: &Value, wanted: Type) -> Result<Value, String> {
    match (value, wanted) {
        (Value::Integer(integer), Type::Float) => Ok(Value::Float(*integer as f32)),
        (Value::String(text), Type::Key) => Ok(Value::Key(text.clone())),
        (Value::Key(text), Type::String) => Ok(Value::String(text.clone())),
        _ if value.ty() == wanted => Ok(value.clone()),
        _ => Err(format!("{wanted} expected, got {}", value.ty())),
    }
}

/// A function of one script, which takes the tuple `A` and returns an `R`.
pub struct Function<A, R> {
    script: ScriptId,
    index: u32,
    budget: CallBudget,
    types: PhantomData<fn(A) -> R>,
}

impl<A, R> Clone for Function<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Function<A, R> {}

impl<A: Arguments, R: CallResult> Function<A, R> {
    /// The same function, whose calls each have that budget in place of five seconds.
    pub fn with_budget(self, budget: CallBudget) -> Self {
        Self { budget, ..self }
    }

    /// Calls it, in the state that its script is in.
    ///
    /// If the script is in mid-handler the call waits its turn, and while a call is long the state's other scripts
    /// and callers carry on. It fails with [`Error::Fault`] if the script faults, and with [`Error::CallBudget`] once
    /// it has used up its budget.
    #[inline]
    pub fn call(&self, state: &State, arguments: A) -> Result<R> {
        Self::read(state.inner.call_within(
            self.script,
            self.index,
            arguments.into_values().as_ref(),
            self.budget,
            || false,
        )?)
    }

    /// The same for a state that is locked already, which saves the lock when there are many calls to make.
    #[inline]
    pub fn call_locked(&self, state: &Locked, arguments: A) -> Result<R> {
        Self::read(state.inner.call(
            self.script,
            self.index,
            arguments.into_values().as_ref(),
            self.budget,
        )?)
    }

    #[inline(always)]
    fn read(result: Option<Value>) -> Result<R> {
        // A restore can put a script of another image behind a handle.
        match R::from_result(result) {
            Some(result) => Ok(result),
            None => Err(Error::Unloaded),
        }
    }
}
