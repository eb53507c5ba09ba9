//! One call of a builtin as its provider sees it, whether the script's code waits in place or has stopped.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{BuiltinCall, Program, ValueRef};
use lunatik_lso::{BuiltinRef, Signature, Value};

use super::State;
use super::context::Context;
use super::token::Token;
use crate::script_id::ScriptId;
use crate::scripts::Entry;

/// One call of a builtin: the script that makes it, the arguments, and the place for the result.
pub struct Caller<'a, 'b> {
    site: Site<'a, 'b>,
    /// Boxed, so that a call which asks for neither sets and tests one word.
    pub(crate) wishes: Option<Box<Wishes>>,
}

/// What a script is to do once its provider has returned.
#[derive(Default)]
pub(crate) struct Wishes {
    /// Sleep for so long, in place of the builtin's forced delay.
    pub delay: Option<Duration>,
    /// Wait on the token of that serial.
    pub token: Option<u64>,
}

enum Site<'a, 'b> {
    Running(&'a (Context<'a>, ScriptId), &'a mut BuiltinCall<'b>),
    Stopped((Context<'a>, ScriptId), &'a mut StoppedCall<'b>),
}

/// A call for which the script has stopped.
pub struct StoppedCall<'b> {
    pub builtin: BuiltinRef,
    pub arguments: &'b [Value],
    pub result: Option<Value>,
    /// Only a host's provider is given this. Glue looks in the state.
    pub(crate) identity: Option<&'b Identity>,
}

/// Copies of what a provider may ask about its caller, which it may unload meanwhile.
pub(crate) struct Identity {
    pub name: Arc<str>,
    pub program: Arc<Program>,
    pub detail: Vec<Value>,
}

impl Identity {
    pub fn of(Entry { script, .. }: &Entry) -> Self {
        Self {
            name: script.name().clone(),
            program: script.program().clone(),
            detail: script.detail().into(),
        }
    }
}

impl<'b> StoppedCall<'b> {
    fn identity(&self) -> &'b Identity {
        self.identity.expect("a host's provider is told who calls it")
    }
}

impl<'a, 'b> Caller<'a, 'b> {
    #[inline(always)]
    pub(crate) fn running(script: &'a (Context<'a>, ScriptId), call: &'a mut BuiltinCall<'b>) -> Self {
        Self { site: Site::Running(script, call), wishes: None }
    }

    #[inline(always)]
    pub(crate) fn stopped(cx: Context<'a>, script: ScriptId, call: &'a mut StoppedCall<'b>) -> Self {
        Self { site: Site::Stopped((cx, script), call), wishes: None }
    }

    #[inline(always)]
    fn place(&self) -> (Context<'a>, ScriptId) {
        let (Site::Running(&place, _) | Site::Stopped(place, _)) = self.site;
        place
    }

    /// The script that calls.
    #[inline]
    pub fn script(&self) -> ScriptId {
        self.place().1
    }

    /// That script's name.
    #[inline]
    pub fn name(&self) -> &'b Arc<str> {
        match &self.site {
            Site::Running(_, call) => call.script_name(),
            Site::Stopped(_, call) => &call.identity().name,
        }
    }

    /// That script's program.
    #[inline]
    pub fn program(&self) -> &'b Arc<Program> {
        match &self.site {
            Site::Running(_, call) => call.program(),
            Site::Stopped(_, call) => &call.identity().program,
        }
    }

    /// The builtin's name and types.
    #[inline]
    pub fn signature(&self) -> &'b Signature {
        match &self.site {
            Site::Running(_, call) => call.signature(),
            Site::Stopped(_, call) => call.identity().program.image().builtin_signature(call.builtin),
        }
    }

    /// What was posted with the event that the script is handling.
    #[inline]
    pub fn detail(&self) -> &'b [Value] {
        match &self.site {
            Site::Running(_, call) => call.detail(),
            Site::Stopped(_, call) => &call.identity().detail,
        }
    }

    /// The arguments, which have the signature's types.
    #[inline(always)]
    pub fn arguments(&self) -> impl Iterator<Item = ValueRef<'b>> + use<'b> {
        let (mut running, mut copies) = match &self.site {
            Site::Running(_, call) => (Some(call.arguments()), [].iter()),
            Site::Stopped(_, call) => (None, call.arguments.iter()),
        };
        std::iter::from_fn(
            #[inline(always)]
            move || match &mut running {
                Some(arguments) => arguments.next(),
                None => copies.next().map(Into::into),
            },
        )
    }

    /// Sets the result to a copy of a [`ValueRef`] or a `&Value`. An integer will do for a float, and a string and
    /// a key for each other. The script faults on any other type, or if the copy does not fit in its memory.
    #[inline(always)]
    pub fn set_result<'v>(&mut self, value: impl Into<ValueRef<'v>>) {
        match &mut self.site {
            Site::Running(_, call) => call.set_result(value),
            Site::Stopped(_, call) => call.result = Some(value.into().to_value()),
        }
    }

    /// Has the script sleep for so long once it has the result, in place of any forced delay.
    #[inline]
    pub fn sleep(&mut self, time: Duration) {
        self.wishes.get_or_insert_default().delay = Some(time);
    }

    /// Charges the script for the provider's work, so that its turn ends sooner. A unit is about a nanosecond.
    /// A call for which the script has stopped is charged its time anyway.
    #[inline]
    pub fn spend(&mut self, fuel: u32) {
        if let Site::Running(_, call) = &mut self.site {
            call.spend(fuel);
        }
    }

    /// Has the script wait until the token is used, whatever the provider replies, unless that is a fault.
    pub fn token(&mut self) -> Token {
        let ((cx, script), wishes) = (self.place(), self.wishes.get_or_insert_default());
        let token = Token::new(cx.state, script, wishes.delay);
        wishes.token = Some(token.serial());
        token
    }

    #[doc(hidden)]
    pub fn state(&self) -> &'a State {
        self.place().0.state
    }

    /// For the world: the way into the state. While the script [is running](Self::is_running), its core is borrowed.
    #[doc(hidden)]
    #[inline(always)]
    pub fn context(&self) -> Context<'a> {
        self.place().0
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        matches!(self.site, Site::Running(..))
    }

    /// For the world: has a running script stop after this call, whose result has been set.
    #[doc(hidden)]
    pub fn pause(&mut self) {
        if let Site::Running(_, call) = &mut self.site {
            call.pause();
        }
    }

    /// For glue: the way into the state, and the call itself, unless the script is still running.
    #[doc(hidden)]
    #[inline(always)]
    pub fn as_stopped(&mut self) -> Option<(Context<'a>, &mut StoppedCall<'b>)> {
        if let Site::Stopped((cx, _), call) = &mut self.site { Some((*cx, call)) } else { None }
    }
}
