//! A builtin's function, and the route to it from running code, whose last step is compiled for it alone.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Answered, Offer, Reply};

use super::caller::{Caller, Wishes};
use super::context::Context;
use crate::script_id::ScriptId;
use crate::scripts::Wait;

/// A function that answers one builtin.
#[derive(Clone)]
pub struct Closure {
    function: Arc<dyn Fn(&mut Caller) -> Reply + Send + Sync>,
    enter: Enter,
}

type Enter = for<'c> unsafe fn(&mut RunningScript, Offer<'c, '_>, &Route) -> Answered<'c>;

/// The state's side of a script whose code is running.
pub(crate) struct RunningScript<'a> {
    pub place: (Context<'a>, ScriptId),
    /// The token that it waits on.
    pub wait: &'a mut Option<Box<Wait>>,
}

impl Closure {
    /// Compiles `function` into the end of a call, so that its caller, arguments and result can stay in registers.
    pub fn new<F: Fn(&mut Caller) -> Reply + Send + Sync + 'static>(function: F) -> Self {
        Self { function: Arc::new(function), enter: enter::<F> }
    }

    /// Calls it.
    pub fn call(&self, caller: &mut Caller) -> Reply {
        (self.function)(caller)
    }
}

/// Where a state sends the calls of one builtin.
pub(crate) struct Route {
    target: Option<(Approach, Closure)>,
    /// The forced delay that a provider has set.
    pub delay: Option<Duration>,
    /// The closure's, if it is called in place.
    enter: Enter,
    address: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Approach {
    /// It is called from the running code.
    InPlace,
    /// The script stops first, as the provider may enter the state or the glue watches the call.
    AfterStop,
    /// The glue has replaced it, and may call it as the original.
    ThroughGlue,
    /// No provider has it, and the world is called from the running code.
    World,
}

impl Route {
    pub fn new(target: Option<(Approach, Closure)>, delay: Option<Duration>) -> Self {
        let (enter, address): (Enter, _) = match &target {
            Some((Approach::InPlace | Approach::World, _)) if delay.is_some() => (enter_with_delay, 0),
            Some((Approach::InPlace | Approach::World, it)) => {
                (it.enter, Arc::as_ptr(&it.function).expose_provenance())
            }
            _ => (|_, offer, _| offer.decline(), 0),
        };
        Self { target, delay, enter, address }
    }

    pub fn closure(&self, is_wanted: fn(Approach) -> bool) -> Option<Closure> {
        self.target.as_ref().filter(|(approach, _)| is_wanted(*approach)).map(|(_, closure)| closure.clone())
    }

    #[inline(always)]
    pub fn answer<'c>(&self, script: &mut RunningScript, offer: Offer<'c, '_>) -> Answered<'c> {
        // SAFETY: `new` took the two from the target, which this keeps.
        unsafe { (self.enter)(script, offer, self) }
    }
}

/// # Safety
/// A live `F` is at the route's address.
unsafe fn enter<'c, F: Fn(&mut Caller) -> Reply>(
    script: &mut RunningScript,
    offer: Offer<'c, '_>,
    route: &Route,
) -> Answered<'c> {
    // SAFETY: the caller's promise.
    let function = unsafe { &*std::ptr::with_exposed_provenance::<F>(route.address) };
    offer.answer(
        #[inline(always)]
        |call| {
            let mut caller = Caller::running(&script.place, call);
            match (function(&mut caller), caller.wishes) {
                (Reply::Done, None) => Reply::Done,
                (reply, wishes) => settle(reply, wishes, script.wait),
            }
        },
    )
}

/// The same for a builtin to which a provider has given a forced delay.
fn enter_with_delay<'c>(script: &mut RunningScript, offer: Offer<'c, '_>, route: &Route) -> Answered<'c> {
    offer.answer(|call| {
        let mut caller = Caller::running(&script.place, call);
        route.delay.inspect(|&delay| caller.sleep(delay));
        let reply = route.target.as_ref().map_or(Reply::Declined, |(_, closure)| closure.call(&mut caller));
        settle(reply, caller.wishes, script.wait)
    })
}

/// A provider's reply, with the sleep or the token that it asked its caller for.
#[inline(never)]
pub(crate) fn settle(reply: Reply, wishes: Option<Box<Wishes>>, wait: &mut Option<Box<Wait>>) -> Reply {
    let Wishes { delay, token } = wishes.map(|it| *it).unwrap_or_default();
    match (reply, token) {
        (fault @ Reply::Fault(_), _) => fault,
        (_, Some(serial)) => {
            *wait = Some(Box::new(Wait { serial, owner: 0 }));
            Reply::Later
        }
        (Reply::Later, None) => Reply::Fault("the host put its answer off, and took no token".into()),
        (Reply::Done, None) => delay.map_or(Reply::Done, Reply::Sleep),
        (reply, None) => reply,
    }
}
