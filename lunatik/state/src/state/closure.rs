//! A builtin's function, and the route by which a state calls it.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{HostFunction, Reply};

use super::caller::{Caller, Wishes};
use super::context::Context;
use crate::script_id::ScriptId;
use crate::scripts::{Wait, Waits};

/// A function that answers one builtin.
#[derive(Clone)]
pub struct Closure {
    function: Arc<dyn Fn(&mut Caller) -> Reply + Send + Sync>,
    /// The same, as running code calls it. Only a host that starts with a [`RunningScript`] may bind this.
    in_place: HostFunction,
}

/// The state's side of a script whose code is running.
pub(crate) struct RunningScript<'a> {
    pub place: (Context<'a>, ScriptId),
    /// Takes the token that it is to wait on.
    pub wait: &'a mut Waits,
}

impl Closure {
    /// Compiles `function` into the end of a call, so that its caller, arguments and result can stay in registers.
    pub fn new<F: Fn(&mut Caller) -> Reply + Send + Sync + 'static>(function: F) -> Self {
        let function = Arc::new(function);
        let shared = function.clone();
        let in_place = HostFunction::new(
            #[inline(always)]
            move |call| {
                // SAFETY: see `in_place`.
                let script = unsafe { &mut *call.host().cast::<RunningScript>() };
                let mut caller = Caller::running(&script.place, call);
                match (shared(&mut caller), caller.wishes) {
                    (Reply::Done, None) => Reply::Done,
                    (reply, wishes) => settle(reply, wishes, script.wait),
                }
            },
        );
        Self { function, in_place }
    }

    /// Calls it.
    pub fn call(&self, caller: &mut Caller) -> Reply {
        (self.function)(caller)
    }
}

/// Where a state sends the calls of one builtin.
pub(crate) struct Route {
    pub target: Option<(Approach, Closure)>,
    /// The forced delay that a provider has set.
    pub delay: Option<Duration>,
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
    pub fn closure(&self, is_wanted: fn(Approach) -> bool) -> Option<Closure> {
        self.target.as_ref().filter(|(approach, _)| is_wanted(*approach)).map(|(_, closure)| closure.clone())
    }

    /// What running code calls, for a host that starts with a [`RunningScript`].
    pub fn in_place(&self) -> Option<HostFunction> {
        let closure = self.closure(|approach| matches!(approach, Approach::InPlace | Approach::World))?;
        let Some(delay) = self.delay else { return Some(closure.in_place) };
        let delayed = Closure::new(move |caller| {
            caller.sleep(delay);
            closure.call(caller)
        });
        Some(delayed.in_place)
    }
}

/// A provider's reply, with the sleep or the token that it asked its caller for.
#[inline(never)]
pub(crate) fn settle(reply: Reply, wishes: Option<Box<Wishes>>, wait: &mut Waits) -> Reply {
    let Wishes { delay, token } = wishes.map(|it| *it).unwrap_or_default();
    match (reply, token) {
        (fault @ Reply::Fault(_), _) => fault,
        (_, Some(serial)) => {
            wait.set_token(Some(Wait { serial, owner: 0 }));
            Reply::Later
        }
        (Reply::Later, None) => Reply::Fault("the host put its answer off, and took no token".into()),
        (Reply::Done, None) => delay.map_or(Reply::Done, Reply::Sleep),
        (reply, None) => reply,
    }
}
