//! A handler or call that is under way: its frames, and what the top one waits for.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use lunatik_ir::slots;
use lunatik_lso::{BuiltinRef, Image, Type, Value};
use lunatik_vm::Fibre;

use crate::arguments::{CallError, coerce};
use crate::host::{Fuel, Host};
use crate::memory::Memory;
use crate::status::Status;

/// What a fibre was started for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Job {
    #[default]
    Handler,
    Exit(u32),
    Call(Option<Type>),
}

/// What the top frame waits for. Where it has an answer, that is not yet in its registers.
#[derive(Debug, Default)]
pub(crate) enum Wait {
    #[default]
    Fuel,
    /// With the arguments, if the host has left them with the script.
    Answer(BuiltinRef, Option<Arc<[Value]>>),
    /// Only its next turn, with an answer that is nothing, an integer or a float.
    Word(Option<u32>),
    /// It sleeps for that long from its next turn.
    Delay(Option<Duration>, Option<Value>),
    Until(Duration, Option<Value>),
}

#[derive(Default)]
pub(crate) struct Activity {
    pub fibre: Fibre,
    pub job: Job,
    pub wait: Wait,
    /// What the values in `wait` take.
    kept_bytes: usize,
}

impl Activity {
    /// As [`wait_for`](Self::wait_for), for a wait that holds little or nothing. It seldom has to call `drop`.
    #[inline(always)]
    pub fn set_plain_wait(&mut self, wait: Wait) {
        match self.wait {
            Wait::Fuel | Wait::Word(_) | Wait::Answer(_, None) => {
                mem::forget(mem::replace(&mut self.wait, wait))
            }
            _ => (self.wait, self.kept_bytes) = (wait, 0),
        }
    }

    pub fn wait_for(&mut self, wait: Wait) {
        self.kept_bytes = slots::plain_bytes(match &wait {
            Wait::Fuel | Wait::Word(_) => &[],
            Wait::Answer(_, arguments) => arguments.as_deref().unwrap_or_default(),
            Wait::Delay(_, answer) | Wait::Until(_, answer) => answer.as_slice(),
        });
        self.wait = wait;
    }

    /// Takes the result of the awaited builtin, which it will use after that delay.
    pub fn answer(
        &mut self,
        image: &Image,
        result: Option<&Value>,
        delay: Option<Duration>,
    ) -> Result<(), CallError> {
        let Wait::Answer(builtin, _) = self.wait else { return Err(CallError::NotWaiting) };
        let (mut result, signature) = (result.cloned(), image.builtin_signature(builtin));
        match (&mut result, signature.result) {
            (Some(value), Some(ty)) => coerce(value, ty),
            (None, Some(ty)) => Err(format!("must be of type {ty}, but there is none")),
            (Some(_), None) => Err("must be nothing".to_owned()),
            (None, None) => Ok(()),
        }
        .map_err(|why| CallError::Arguments(format!("the result of {} {why}", signature.name)))?;
        self.wait_for(Wait::Delay(delay, result));
        Ok(())
    }

    /// Ends its wait, or says why that is not over. Gives an answer that must still be written to the registers.
    #[inline(always)]
    pub fn wake(
        &mut self,
        host: &mut dyn Host,
        fuel: Fuel,
        memory: &mut Memory,
    ) -> Result<Option<Value>, Status> {
        match &mut self.wait {
            // A host call is paid for afterwards, so this is its poll.
            Wait::Fuel | Wait::Word(_) | Wait::Delay(None, _) if fuel.0 < 0 => return Err(Status::Preempted),
            Wait::Answer(..) => return Err(Status::Waiting),
            Wait::Delay(Some(delay), answer) => {
                self.wait = Wait::Until(host.now() + *delay, answer.take());
                return Err(Status::Sleeping);
            }
            Wait::Until(end, _) if host.now() < *end => return Err(Status::Sleeping),
            Wait::Fuel | Wait::Word(_) | Wait::Delay(None, _) | Wait::Until(..) => {}
        }
        if self.fibre.is_parked() {
            memory.balance.metered(|| self.fibre.unpark());
        }
        let answer = match &mut self.wait {
            &mut Wait::Word(Some(word)) => {
                self.fibre.outgoing()[0] = word.into();
                None
            }
            Wait::Delay(_, answer) | Wait::Until(_, answer) => answer.take(),
            _ => None,
        };
        self.set_plain_wait(Wait::Fuel);
        Ok(answer)
    }

    /// The bytes that it keeps allocated, in its box, beside those that the meter counts.
    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.fibre.footprint() + self.kept_bytes
    }
}
