//! The state as a running script sees it: a clock, an output, and the providers that answer in place.

use std::cell::RefMut;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Answered, Host, Location, Offer, Script};
use lunatik_lso::Image;

use crate::output::{Output as _, Outputs};
use crate::script_id::ScriptId;
use crate::scripts::{Entry, name_own_file};
use crate::state::{Context, Linkage, RunningScript};

pub(crate) struct ScriptHost<'a> {
    script: RunningScript<'a>,
    name: &'a Arc<str>,
    own_file: Option<&'a Arc<str>>,
    output: &'a mut Outputs,
    /// Borrowed from the first builtin on, so that nothing is left to do when a provider returns.
    linkage: Option<RefMut<'a, Linkage>>,
}

impl<'a> ScriptHost<'a> {
    /// An entry's script, and its host.
    #[inline(always)]
    pub fn of(
        cx: Context<'a>,
        id: ScriptId,
        entry: &'a mut Entry,
        output: &'a mut Outputs,
    ) -> (&'a mut Script, Self) {
        let Entry { script, name, origin, is_compiled_here, token: wait, .. } = entry;
        let own_file = is_compiled_here.then_some(&*origin);
        (
            script,
            Self { script: RunningScript { place: (cx, id), wait }, name, own_file, output, linkage: None },
        )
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

    fn warn(&mut self, message: &str, mut location: Option<Location>, image: &Image) {
        location.iter_mut().for_each(|location| name_own_file(location, image, self.own_file));
        let now = self.now();
        self.output.complain(self.name, (message, location), now);
    }

    #[inline(never)]
    fn builtin<'c>(&mut self, offer: Offer<'c, '_>) -> Answered<'c> {
        match self.linkage.as_ref().and_then(|it| it.known_route(offer.call().builtin())) {
            Some(route) => route.answer(&mut self.script, offer),
            None => self.route_builtin(offer),
        }
    }
}
