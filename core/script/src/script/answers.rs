//! The builtin that a script has stopped for: the host answers it, or lets the engine do so after all.

use std::time::Duration;

use lunatik_lso::{BuiltinRef, Type, Value};

use super::Script;
use super::services::Services;
use crate::activity::Wait;
use crate::arguments::{CallError, coerce_all};
use crate::host::{Fuel, Host};
use crate::machine::Machine;
use crate::status::{Outcome, Status};
use crate::time::{forced_delay, host_delay};

impl Script {
    /// The builtin whose answer it waits for.
    #[inline]
    pub fn awaited(&self) -> Option<BuiltinRef> {
        if let Wait::Answer(builtin, _) = self.activity.as_ref()?.wait { Some(builtin) } else { None }
    }

    /// Leaves the awaited builtin's arguments with the script, so that they are [saved](Self::save) with it.
    fn keep_arguments(&mut self, arguments: &[Value]) {
        let (Some(builtin), Some(activity)) = (self.awaited(), &mut self.activity) else { return };
        let parameters = &self.program.image().builtin_signature(builtin).parameters;
        if let Ok(kept) = coerce_all(arguments, parameters, &String::new) {
            activity.wait_for(Wait::Answer(builtin, Some(kept)));
        }
    }

    /// The awaited builtin's arguments, for a host that has restored the script. [`run`](Self::run) and
    /// [`Reply::Later`](crate::Reply::Later) keep them, and [`resume`](Self::resume) does not.
    pub fn awaited_arguments(&self) -> Option<&[Value]> {
        if let Wait::Answer(_, kept) = &self.activity.as_ref()?.wait { kept.as_deref() } else { None }
    }

    /// Answers an [`Outcome::Builtin`] or [`Outcome::Import`].
    /// The script then sleeps for the builtin's forced delay.
    #[inline(always)]
    pub fn answer(&mut self, result: Option<&Value>) -> Result<(), CallError> {
        let Some(activity) = self.activity.as_deref_mut() else { return Err(CallError::NotWaiting) };
        let Wait::Answer(builtin, _) = activity.wait else { return Err(CallError::NotWaiting) };
        let image = self.program.image();
        let word =
            match (result, image.builtin_signature(builtin).result, forced_delay(builtin, image.dialect())) {
                (None, None, None) => None,
                (Some(Value::Integer(integer)), Some(Type::Integer), None) => Some(*integer as u32),
                (Some(Value::Float(float)), Some(Type::Float), None) => Some(float.to_bits()),
                (.., delay) => return activity.answer(image, result, delay),
            };
        activity.set_plain_wait(Wait::Word(word));
        Ok(())
    }

    /// As [`answer`](Self::answer), but the script sleeps for `delay` in place of any forced delay.
    pub fn answer_with_delay(&mut self, result: Option<&Value>, delay: Duration) -> Result<(), CallError> {
        let activity = self.activity.as_mut().ok_or(CallError::NotWaiting)?;
        activity.answer(self.program.image(), result, host_delay(delay))
    }

    /// The answer of type `ty` that it has been given and has yet to use.
    pub fn unused_answer(&self, ty: Type) -> Option<Value> {
        match (&self.activity.as_ref()?.wait, ty) {
            (&Wait::Word(word), Type::Float) => Some(Value::Float(f32::from_bits(word?))),
            (&Wait::Word(word), _) => Some(Value::Integer(word? as i32)),
            (Wait::Delay(_, answer) | Wait::Until(_, answer), _) => answer.clone(),
            (Wait::Fuel | Wait::Answer(..), _) => None,
        }
    }

    /// Answers the awaited builtin as the engine would if it were not [hosted](crate::Options::hosted).
    /// `None` if the engine has no such builtin, or these are not its arguments. An error is why the script
    /// cannot go on.
    pub fn perform(
        &mut self,
        arguments: &[Value],
        host: &mut dyn Host,
        fuel: &mut Fuel,
    ) -> Option<Result<(), Status>> {
        let BuiltinRef::Standard(builtin) = self.awaited()? else { return None };
        let is_typed = arguments.iter().map(Value::ty).eq(builtin.signature().parameters.iter().copied());
        is_typed.then(|| Services { script: self, host, fuel }.perform(builtin, arguments))?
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
