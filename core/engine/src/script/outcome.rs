//! Why a script has stopped running: as a bare status, or together with the values that go with it.

use lunatik_lso::{Builtin, BuiltinRef, Value};

use super::{Fuel, Host, Machine, Script};
use crate::fault::Fault;

/// Why [`Script::resume`] returned. Each variant means what [`Outcome`]'s does, but it fits in a register:
/// copying the larger type would be a third of a short event's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Status {
    Idle,
    Done,
    Preempted,
    Sleeping,
    /// The arguments are the [`Machine::values`].
    Builtin(BuiltinRef),
    Waiting,
    /// The result, if there is one, is the [`Machine::values`].
    Returned,
    Interrupted,
    /// [`Script::fault`] says on what.
    Faulted,
}

/// Why [`Script::run`] returned.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// There is nothing to do until a post or [`Script::wake_at`].
    Idle,
    /// A handler has ended. There may be [more](Script::has_work).
    Done,
    /// The fuel is spent.
    Preempted,
    /// It sleeps until [`Script::wake_at`].
    Sleeping,
    /// It has called a builtin, and waits for [`Script::answer`] or [`Script::fail`].
    Builtin(Builtin, Vec<Value>),
    /// The same for the image's import of that index.
    Import(u16, Vec<Value>),
    /// That builtin is still not answered.
    Waiting,
    /// The function of [`Script::begin_call`] has returned.
    Returned(Option<Value>),
    /// That function has reset the script.
    Interrupted,
    /// It has stopped, and is idle until it is reset.
    Faulted(Fault),
}

impl Script {
    /// As [`resume`](Self::resume), with the values and the fault copied out.
    pub fn run(&mut self, machine: &mut Machine, host: &mut dyn Host, fuel: &mut Fuel) -> Outcome {
        let status = self.resume(machine, host, fuel);
        self.outcome(status, machine)
    }

    /// The status that it has just stopped with, with the values and the fault copied out.
    #[inline(always)]
    pub fn outcome(&mut self, status: Status, machine: &mut Machine) -> Outcome {
        if let Status::Builtin(_) = status {
            self.keep_arguments(machine.values());
        }
        match status {
            Status::Idle => Outcome::Idle,
            Status::Done => Outcome::Done,
            Status::Preempted => Outcome::Preempted,
            Status::Sleeping => Outcome::Sleeping,
            Status::Builtin(BuiltinRef::Standard(builtin)) => {
                Outcome::Builtin(builtin, machine.values().split_off(0))
            }
            Status::Builtin(BuiltinRef::Import(index)) => {
                Outcome::Import(index, machine.values().split_off(0))
            }
            Status::Waiting => Outcome::Waiting,
            Status::Returned => Outcome::Returned(machine.values().pop()),
            Status::Interrupted => Outcome::Interrupted,
            Status::Faulted => Outcome::Faulted(self.fault().expect("it has just stopped on one").clone()),
        }
    }
}
