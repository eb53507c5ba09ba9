//! A host's call of one of a script's functions, which runs ahead of any queued event.

use std::mem;

use lunatik_lso::{BodyId, Value};

use super::arguments::Arguments;
use super::{CallError, Job, Script, Urgent};

impl Script {
    /// Makes a call of a function the next thing that runs. It ends in
    /// [`Outcome::Returned`](super::Outcome::Returned),
    /// [`Outcome::Faulted`](super::Outcome::Faulted) or
    /// [`Outcome::Interrupted`](super::Outcome::Interrupted).
    #[inline(always)]
    pub fn begin_call(&mut self, function: u32, arguments: &[Value]) -> Result<(), CallError> {
        if let Some(callee) = self.program.image().functions().get(function as usize)
            && self.program.module.verified.body(BodyId(function)).is_ok()
            && let Some(words) = Arguments::words(arguments, &callee.parameters)
            && let (None, None, Urgent::Nothing) = (&self.fault, &self.activity, &self.urgent)
        {
            // With nothing to drop first, the arguments are built in place.
            mem::forget(mem::replace(&mut self.urgent, Urgent::Call(BodyId(function), words)));
            return Ok(());
        }
        self.begin_any_call(function, arguments)
    }

    fn begin_any_call(&mut self, function: u32, arguments: &[Value]) -> Result<(), CallError> {
        let (image, body) = (self.program.image(), BodyId(function));
        let missing = || CallError::NoSuchFunction { number: function, count: image.functions().len() };
        let parameters = &image.functions().get(function as usize).ok_or_else(missing)?.parameters;
        self.program.module.verified.body(body).map_err(|error| CallError::Unverified(error.to_string()))?;
        let arguments = Arguments::check(arguments, parameters, || image.body_name(body))?;
        if self.fault.is_some() {
            return Err(CallError::Faulted);
        }
        if self.activity.is_some() || !matches!(self.urgent, Urgent::Nothing) {
            return Err(CallError::Busy);
        }
        self.urgent = Urgent::Call(body, arguments);
        Ok(())
    }

    /// Drops a call that has not ended. What it did to the globals stays.
    pub fn abandon_call(&mut self) {
        if matches!(self.urgent, Urgent::Call(..)) {
            self.urgent = Urgent::Nothing;
        } else if self.activity.as_ref().is_some_and(|activity| matches!(activity.job, Job::Call(_))) {
            self.drop_activity();
        }
    }
}
