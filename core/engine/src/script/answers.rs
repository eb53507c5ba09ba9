//! The builtin that a script has stopped for: the host answers it, or lets the engine do so after all.

use std::time::Duration;

use lunatik_lso::{BuiltinRef, Type, Value};
use lunatik_value::Meter;

use super::arguments::{coerce, coerce_all};
use super::driver::call_checked;
use super::pure::compute;
use super::queue::{forced_delay, host_delay};
use super::{CallError, Fuel, Host, Script, Service, Status, Wait};
use crate::fault::FaultKind;
use crate::lift::inline_builtin;
use crate::routine::Routine;

impl Script {
    /// The builtin whose answer it waits for.
    #[inline]
    pub fn awaited(&self) -> Option<BuiltinRef> {
        if let Wait::Answer(builtin, _) = self.activity.as_ref()?.wait { Some(builtin) } else { None }
    }

    /// Leaves the awaited builtin's arguments with the script, so that they are [saved](Self::save) with it.
    pub(super) fn keep_arguments(&mut self, arguments: &[Value]) {
        if let Some(Wait::Answer(builtin, kept)) = self.activity.as_mut().map(|activity| &mut activity.wait) {
            let types = &self.program.image().builtin_signature(*builtin).parameters;
            *kept = coerce_all(arguments, types, &String::new).ok().or(kept.take());
        }
        self.activity.iter_mut().for_each(|activity| activity.weigh_wait());
    }

    /// The awaited builtin's arguments, for a host that has restored the script. [`run`](Self::run) keeps them,
    /// and [`resume`](Self::resume) does not.
    pub fn awaited_arguments(&self) -> Option<&[Value]> {
        if let Wait::Answer(_, kept) = &self.activity.as_ref()?.wait { kept.as_deref() } else { None }
    }

    /// Answers an [`Outcome::Builtin`](super::Outcome::Builtin) or [`Outcome::Import`](super::Outcome::Import).
    /// The script then sleeps for the builtin's forced delay.
    #[inline(always)]
    pub fn answer(&mut self, result: Option<&Value>) -> Result<(), CallError> {
        let Some(activity) = self.activity.as_deref_mut() else { return Err(CallError::NotWaiting) };
        let Wait::Answer(builtin, _) = activity.wait else { return Err(CallError::NotWaiting) };
        let image = self.program.image();
        let word = match (result, image.builtin_signature(builtin).result) {
            (None, None) => None,
            (Some(Value::Integer(integer)), Some(Type::Integer)) => Some(*integer as u32),
            (Some(Value::Float(float)), Some(Type::Float)) => Some(float.to_bits()),
            _ => return self.hold_answer(builtin, result, forced_delay(builtin, image.dialect())),
        };
        if let delay @ Some(_) = forced_delay(builtin, image.dialect()) {
            return self.hold_answer(builtin, result, delay);
        }
        activity.wait = Wait::Word(word);
        Ok(())
    }

    /// As [`answer`](Self::answer), but the script sleeps for `delay` in place of any forced delay.
    pub fn answer_with_delay(&mut self, result: Option<&Value>, delay: Duration) -> Result<(), CallError> {
        self.hold_answer(self.awaited().ok_or(CallError::NotWaiting)?, result, host_delay(delay))
    }

    fn hold_answer(
        &mut self,
        builtin: BuiltinRef,
        result: Option<&Value>,
        delay: Option<Duration>,
    ) -> Result<(), CallError> {
        let mut result = result.cloned();
        let activity = self.activity.as_mut().ok_or(CallError::NotWaiting)?;
        let signature = self.program.image().builtin_signature(builtin);
        match (&mut result, signature.result) {
            (Some(value), Some(ty)) => coerce(value, ty),
            (None, Some(ty)) => Err(format!("must be of type {ty}, but there is none")),
            (Some(_), None) => Err("must be nothing".to_owned()),
            (None, None) => Ok(()),
        }
        .map_err(|why| CallError::Arguments(format!("the result of {} {why}", signature.name)))?;
        activity.wait = Wait::Delay(delay, result);
        activity.weigh_wait();
        Ok(())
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
        let signature = builtin.signature();
        if !arguments.iter().map(Value::ty).eq(signature.parameters.iter().copied()) {
            return None;
        }
        let wait = match (Service::cached(builtin), inline_builtin(builtin)) {
            (Some(Service::Checked), _) => {
                call_checked(builtin, arguments, self.program.image().dialect(), host, fuel)
            }
            (Some(service), _) => return Some(self.serve(service, arguments, host)),
            (None, op) => {
                // The arguments are copies, so they get as much room again as the script has.
                let meter = Meter::new(
                    2 * i64::from(self.memory_limit) + self.program.image().bytes().len() as i64,
                    fuel.0,
                );
                let (op, result_type) = (op?, signature.result?);
                let result =
                    meter.install(|| compute(op, arguments, result_type, |it| self.hidden_arguments(it)));
                fuel.0 = meter.fuel.get();
                match (meter.revive(), result) {
                    (Some(why), _) => return Some(Err(self.stop_on(why.into()))),
                    (None, None) => return Some(Err(self.stop_on(FaultKind::Memory))),
                    (None, result) => Wait::Delay(None, result),
                }
            }
        };
        let activity = self.activity.as_mut()?;
        activity.wait = wait;
        activity.weigh_wait();
        Some(Ok(()))
    }

    /// What lifted code passes after the script's own arguments.
    fn hidden_arguments(&mut self, routine: Routine) -> Vec<u64> {
        match self.program.module.globals.draws.filter(|_| routine.is_random()) {
            Some(first) => {
                let halves = &mut self.globals[first as usize..];
                let draw = (halves[1] << 32 | u64::from(halves[0] as u32)).wrapping_add(1);
                halves.copy_from_slice(&[draw, draw >> 32]);
                halves.to_vec()
            }
            None => {
                routine.wants_dialect().then(|| self.program.image().dialect() as u64).into_iter().collect()
            }
        }
    }
}
