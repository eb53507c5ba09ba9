//! What a script tells its host: why it has stopped running, and what has become of an event.

use lunatik_lso::{Builtin, BuiltinRef, EventRef, Type, Value};

use crate::fault::Fault;

/// Why [`Script::resume`](crate::Script::resume) returned. Each variant means what [`Outcome`]'s does, but this type
/// fits in a register: copying the larger one would take a third of a short event's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Status {
    Idle,
    Done,
    Preempted,
    Sleeping,
    /// The arguments are the [`Machine::values`](crate::Machine::values).
    Builtin(BuiltinRef),
    Waiting,
    /// The result, if there is one, is the [`Machine::values`](crate::Machine::values).
    Returned,
    Interrupted,
    /// [`Script::fault`](crate::Script::fault) says on what.
    Faulted,
}

/// Why [`Script::run`](crate::Script::run) returned.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// There is nothing to do until a post or [`Script::wake_at`](crate::Script::wake_at).
    Idle,
    /// A handler has ended. There may be [more](crate::Script::has_work).
    Done,
    /// The fuel is spent.
    Preempted,
    /// It sleeps until [`Script::wake_at`](crate::Script::wake_at).
    Sleeping,
    /// It has called a builtin, and waits for [`Script::answer`](crate::Script::answer) or [`Script::fail`](crate::Script::fail).
    Builtin(Builtin, Vec<Value>),
    /// The same for the image's import of that index.
    Import(u16, Vec<Value>),
    /// A builtin is yet to be answered: that one, or one to which the host has replied [`Later`](crate::Reply::Later).
    Waiting,
    /// The function of [`Script::begin_call`](crate::Script::begin_call) has returned.
    Returned(Option<Value>),
    /// That function has reset the script.
    Interrupted,
    /// It has stopped, and is idle until it is reset.
    Faulted(Fault),
}

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posted {
    /// It waits for its turn.
    Queued,
    /// It is dropped, as the LSL state has no handler for it.
    Unhandled,
    /// It is dropped, as [`QUEUE_CAPACITY`](crate::QUEUE_CAPACITY) events are waiting, or too much text.
    QueueFull,
    /// It is dropped, as the script has stopped on a fault.
    Faulted,
    /// The host has dropped it, as it has stopped the script.
    Stopped,
    /// The host has dropped it, by a policy of its own.
    Filtered,
}

/// Why a script is about to run `state_entry` again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// It has been reset.
    Reset,
    /// It has left one LSL state for another.
    StateChange,
}

/// What a script would do if it were resumed.
#[derive(Clone, Debug, PartialEq)]
pub enum Upcoming {
    /// It would start the handler of that event, with those arguments.
    Handler(EventRef, Vec<Value>),
    /// It has work that starts no handler.
    Other,
    /// It would run nothing, and return that.
    Nothing(Status),
}

/// A function's result that is an integer, a float or nothing. Unlike a [`Value`], it is passed in registers.
#[derive(Clone, Copy)]
pub struct Number {
    pub(crate) ty: Option<Type>,
    pub(crate) bits: u32,
}

impl Number {
    /// The same as a value.
    #[inline(always)]
    pub fn value(self) -> Option<Value> {
        match self.ty? {
            Type::Float => Some(Value::Float(f32::from_bits(self.bits))),
            _ => Some(Value::Integer(self.bits as i32)),
        }
    }
}
