//! A handle to one script of a state.

use std::sync::{Arc, Weak};
use std::time::Duration;

use lunatik_base::report::ScriptInfo;
use lunatik_base::{Error, Result};
use lunatik_engine::{Posted, Program};
use lunatik_lso::{EventRef, Type, Value};
use lunatik_state::{Caller, Context, ScriptId, arguments, posting};

/// One script of one state. It does not keep that state open.
///
/// Once the script has been unloaded or replaced, what needs it fails with [`Error::Unloaded`].
#[derive(Clone)]
pub struct Instance {
    pub(crate) state: lunatik_state::State,
    pub(crate) id: ScriptId,
    pub(crate) name: Arc<str>,
    pub(crate) program: Arc<Program>,
    /// Dangles once the script has gone. A handle that was made within a builtin has none.
    liveness: Option<Weak<()>>,
}

impl Instance {
    /// The script that calls a builtin.
    pub fn of(caller: &Caller) -> Self {
        Self {
            state: caller.state().clone(),
            id: caller.script(),
            name: caller.name().clone(),
            program: caller.program().plain().clone(),
            liveness: None,
        }
    }

    pub(crate) fn new(cx: Context, id: ScriptId) -> Result<Self> {
        let mut core = cx.core();
        let (liveness, entry) = (Some(core.scripts.liveness(id)?), core.scripts.get(id)?);
        Ok(Self {
            state: cx.state.clone(),
            id,
            name: entry.name().clone(),
            program: entry.script.program().plain().clone(),
            liveness,
        })
    }

    /// What the methods of [`Locked`](crate::Locked) know it by.
    pub fn id(&self) -> ScriptId {
        self.id
    }

    /// Its name in its state.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The program that it runs.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Queues an event, and says what became of it. It waits for the state's lock.
    pub fn post(&self, event: &str, arguments: &[Value]) -> Result<Posted> {
        posting::post_values(self.state.lock()?.context(), self.id, event, arguments)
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
        }
        self.send_event(found, arguments, (!detail.is_empty()).then(|| Value::List(detail.into())))
    }

    /// As [`send`](Self::send), for an event that has been looked up in its [program](Self::program), and a detail
    /// that is a list. The values are not checked before the state's next turn, which drops an event with wrong ones.
    #[inline(always)]
    pub fn send_event(
        &self,
        event: EventRef,
        arguments: impl IntoIterator<Item = Value>,
        detail: Option<Value>,
    ) -> Result<Posted> {
        if self.state.is_closed() {
            return Err(self.state.closed());
        } else if self.liveness.as_ref().is_some_and(|it| it.strong_count() == 0) {
            return Err(Error::Unloaded);
        }
        let is_queued = self.state.send_event(self.id, event, arguments, detail);
        Ok(if is_queued { Posted::Queued } else { Posted::QueueFull })
    }

    /// A snapshot of it, as [`Locked::save`](crate::Locked::save) takes.
    pub fn save(&self) -> Result<Vec<u8>> {
        self.state.lock()?.save(self.id)
    }

    /// A snapshot that only names its image, so it opens only in a host that has that loaded.
    pub fn save_without_image(&self) -> Result<Vec<u8>> {
        self.state.lock()?.save_without_image(self.id)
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
