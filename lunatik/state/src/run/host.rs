//! The state as a running script sees it: a clock, an output, and the providers that answer in place.

use std::cell::RefMut;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Answered, Host, Offer};

use crate::output::{Output as _, Outputs};
use crate::script_id::ScriptId;
use crate::scripts::Wait;
use crate::state::{Context, Linkage, RunningScript};

pub(crate) struct ScriptHost<'a> {
    script: RunningScript<'a>,
    name: &'a Arc<str>,
    output: &'a mut Outputs,
    /// Borrowed from the first builtin on, so that nothing is left to do when a provider returns.
    linkage: Option<RefMut<'a, Linkage>>,
}

impl<'a> ScriptHost<'a> {
    #[inline(always)]
    pub fn new(
        cx: Context<'a>,
        id: ScriptId,
        name: &'a Arc<str>,
        wait: &'a mut Option<Box<Wait>>,
        output: &'a mut Outputs,
    ) -> Self {
        Self { script: RunningScript { place: (cx, id), wait }, name, output, linkage: None }
    }

    /// Finds the builtin's route first. The common case calls nothing but its provider, and so saves no registers.
    #[inline(never)]
    fn route_builtin<'c>(&mut self, offer: Offer<'c, '_>) -> Answered<'c> {
        let (cx, call) = (self.script.place.0, offer.call());
        if !cx.guarded.is_linked.get() {
            return offer.decline();
        }
        let linkage = self.linkage.get_or_insert_with(|| cx.linkage());
        match catch_unwind(AssertUnwindSafe(|| _ = linkage.route(cx, call.program(), call.builtin()))) {
            Ok(()) => self.builtin(offer),
            Err(panic) => offer.answer(|_| resume_unwind(panic)),
        }
    }
}

impl Host for ScriptHost<'_> {
    fn now(&mut self) -> Duration {
        self.script.place.0.state.engine().clock.now()
    }

    fn print(&mut self, line: &str) {
        self.output.line(Some(self.name), line);
    }

    fn unix_time(&mut self) -> Duration {
        self.script.place.0.state.engine().clock.unix_time()
    }

    fn warn(&mut self, message: &str) {
        self.output.warning(self.name, message);
    }

    #[inline(never)]
    fn builtin<'c>(&mut self, offer: Offer<'c, '_>) -> Answered<'c> {
        match self.linkage.as_ref().and_then(|it| it.known_route(offer.call().builtin())) {
            Some(route) => route.answer(&mut self.script, offer),
            None => self.route_builtin(offer),
        }
    }
}
