//! The table of the world's builtins, and the way of a call through it.

mod functions;
mod values;

use std::borrow::Cow;

use lunatik_base::{Error, Result};
use lunatik_compiler::parse_signature;
use lunatik_engine::{Reply, ValueRef};
use lunatik_lso::{Builtin, Signature, Type, Value};
use lunatik_state::load::has_same_types;
use lunatik_state::{Caller, Urgency};
use rustc_hash::FxHashMap;

pub use self::functions::{Body, Function};
pub use self::values::Answer;
use crate::cell::WorldCell;
use crate::rules::{homes, recording};
use crate::simulator::{Me, Simulator, script_ref};
use crate::supervisor::Supervisor;

/// What the arguments of one call may come to. It bounds the call's time, whatever memory the caller has.
const ARGUMENT_BYTES: usize = 4 << 20;
const ARGUMENT_ITEMS: usize = 16_384;

/// The behaviour that a builtin has here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// What it does can be read back.
    Modelled,
    /// It acts on what this world lacks, so the call is only recorded.
    Recorded,
    /// It reads the region's settings.
    Described,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["modelled", "recorded", "described"][self as usize]
    }
}

type Test = fn(&Caller) -> bool;

pub struct Definition {
    pub signature: Cow<'static, Signature>,
    /// Whether more arguments, of any types, may follow those. Only some of OSSL's functions take any.
    pub is_variadic: bool,
    pub kind: Kind,
    pub(crate) body: Body,
    /// Another body, for the calls that the test picks.
    detour: Option<Box<(Test, Body)>>,
    /// Whether it takes any text or list.
    has_bulk: bool,
}

/// A builtin is named by its name if it is LSL's, and otherwise by its whole signature.
#[derive(Default)]
pub struct Table {
    pub definitions: Vec<Definition>,
    slots: FxHashMap<String, usize>,
}

/// With whether it is variadic.
fn signature_of(name: &str) -> (Cow<'static, Signature>, bool) {
    if let Some(builtin) = Builtin::by_name(name) {
        return (Cow::Borrowed(builtin.signature()), false);
    }
    let declared = parse_signature(name).unwrap_or_else(|why| panic!("{why}"));
    (Cow::Owned(declared.signature), declared.is_variadic)
}

impl Table {
    pub fn modelled<Shape>(&mut self, name: &str, function: impl Function<Shape>) {
        self.define(Kind::Modelled, name, function);
    }

    /// Defines a builtin that runs in place, except for the calls that `needs_stop` picks.
    pub fn either<Usual, Rare, F: Function<Rare>>(
        &mut self,
        name: &str,
        needs_stop: Test,
        usual: impl Function<Usual>,
        rare: F,
    ) {
        self.modelled(name, usual);
        let definition = self.definitions.last_mut().expect("it has just been defined");
        assert!(F::suits(&definition.signature), "the second function for {name} has other types");
        definition.detour = Some(Box::new((needs_stop, rare.into_body())));
    }

    pub fn described<Shape>(&mut self, name: &str, function: impl Function<Shape>) {
        self.define(Kind::Described, name, function);
    }

    /// Defines a builtin that is only recorded, and gives that result.
    pub fn recorded(&mut self, name: &str, result: Option<Value>) {
        self.untyped(Kind::Recorded, name, move |simulator, me, caller| {
            recording::record(simulator, me, caller);
            result.iter().for_each(|result| caller.set_result(result));
            Ok(())
        });
    }

    /// The same for one whose effect a script could wait for. Its first call says that there will be none.
    pub fn awaited(&mut self, name: &'static str, result: Option<Value>) {
        self.untyped(Kind::Recorded, name, move |simulator, me, caller| {
            recording::record(simulator, me, caller);
            recording::warn_once(simulator, me, name);
            result.iter().for_each(|result| caller.set_result(result));
            Ok(())
        });
    }

    /// Defines a builtin whose calls are recorded, and then given to a function that takes a `&mut Simulator`.
    pub fn recording<Shape, F: Function<Shape>>(&mut self, kind: Kind, name: &str, function: F) {
        assert!(F::suits(&signature_of(name).0), "the function for {name} has other types");
        let Body::InPlace(function) = function.into_body() else { panic!("{name} takes a supervisor") };
        self.untyped(kind, name, move |simulator, me, caller| {
            recording::record(simulator, me, caller);
            function(simulator, me, caller)
        });
    }

    /// Defines a builtin that reads its arguments and sets its result itself.
    pub fn untyped(
        &mut self,
        kind: Kind,
        name: &str,
        function: impl Fn(&mut Simulator, Me, &mut Caller) -> Result<()> + Send + Sync + 'static,
    ) {
        self.insert(kind, signature_of(name), Body::InPlace(Box::new(function)));
    }

    /// The same for one that must look at scripts or load them.
    pub fn untyped_supervised(
        &mut self,
        kind: Kind,
        name: &str,
        function: impl Fn(&mut Supervisor, Me, &mut Caller) -> Result<()> + Send + Sync + 'static,
    ) {
        self.insert(kind, signature_of(name), Body::Supervised(Box::new(function)));
    }

    pub fn define<Shape, F: Function<Shape>>(&mut self, kind: Kind, name: &str, function: F) {
        let signature = signature_of(name);
        assert!(F::suits(&signature.0), "the function for {name} has other types");
        self.insert(kind, signature, function.into_body());
    }

    fn insert(&mut self, kind: Kind, (signature, is_variadic): (Cow<'static, Signature>, bool), body: Body) {
        let is_new = self.slots.insert(signature.name.clone(), self.definitions.len()).is_none();
        assert!(is_new, "{} is defined twice", signature.name);
        let has_bulk = is_variadic
            || signature.parameters.iter().any(|ty| matches!(ty, Type::String | Type::Key | Type::List));
        self.definitions.push(Definition { signature, is_variadic, kind, body, detour: None, has_bulk });
    }

    pub(crate) fn slot_of(&self, signature: &Signature) -> Option<usize> {
        let slot = *self.slots.get(&signature.name)?;
        let Definition { signature: own, is_variadic, .. } = &self.definitions[slot];
        let takes_more = *is_variadic
            && own.result == signature.result
            && signature.parameters.starts_with(&own.parameters);
        (takes_more || has_same_types(own, signature)).then_some(slot)
    }
}

impl Definition {
    /// Answers a call from the running code. It is declined if the script has yet to join the world.
    #[inline(always)]
    pub(crate) fn call_in_place(&self, caller: &mut Caller) -> Reply {
        let (cx, script) = (caller.context(), script_ref(caller.script()));
        let (Some(cell), Body::InPlace(function)) = (WorldCell::of(cx), self.body_for(caller)) else {
            return Reply::Declined;
        };
        let simulator = &mut *cell.simulator.borrow_mut();
        let Some(prim) = simulator.prim_of(script) else { return Reply::Declined };
        let me = Me { script, prim };
        let reply = reply(self.check_arguments(caller).and_then(|()| function(simulator, me, caller)));
        if simulator.has_work() || simulator.urgency() != Urgency::None {
            settle(simulator, caller);
        }
        reply
    }

    /// Answers a call for which the script has stopped, and delivers its effects.
    pub(crate) fn call_after_stop(&self, caller: &mut Caller) -> Reply {
        let (cx, script) = (caller.context(), script_ref(caller.script()));
        let Some(cell) = WorldCell::of(cx) else { return Reply::Declined };
        let outcome = self.check_arguments(caller).and_then(|()| {
            let supervisor = &mut Supervisor::new(cx, cell);
            let me = Me { script, prim: homes::prim_of(supervisor, script)? };
            match self.body_for(caller) {
                Body::InPlace(function) => function(supervisor, me, caller),
                Body::Supervised(function) => function(supervisor, me, caller),
            }
        });
        // A call after a stop is charged its time.
        cell.simulator.borrow_mut().take_work();
        cx.deliver_effects(None);
        reply(outcome)
    }

    #[inline(always)]
    fn body_for(&self, caller: &Caller) -> &Body {
        match self.detour.as_deref() {
            Some((is_taken, body)) if is_taken(caller) => body,
            _ => &self.body,
        }
    }

    #[inline(always)]
    fn check_arguments(&self, caller: &Caller) -> Result<()> {
        if self.has_bulk { check_bulk(caller) } else { Ok(()) }
    }
}

/// Charges a running script for its call, and tells the state of its effects.
#[inline(never)]
fn settle(simulator: &mut Simulator, caller: &mut Caller) {
    caller.spend(simulator.take_work().try_into().unwrap_or(u32::MAX));
    caller.context().expect_effects(simulator.urgency());
    if simulator.urgency() == Urgency::Now {
        caller.pause();
    }
}

#[inline(always)]
fn reply(outcome: Result<()>) -> Reply {
    #[cold]
    fn fault(error: Error) -> Reply {
        Reply::Fault(error.to_string())
    }
    outcome.map_or_else(fault, |()| Reply::Done)
}

fn check_bulk(caller: &Caller) -> Result<()> {
    let text_bytes =
        |value| if let ValueRef::String(text) | ValueRef::Key(text) = value { text.len() } else { 0 };
    let (mut bytes, mut longest) = (0, 0);
    caller.for_each_argument(|argument| match argument {
        ValueRef::List(items) if items.len() > ARGUMENT_ITEMS => longest = items.len(),
        ValueRef::List(items) => bytes += items.iter().map(text_bytes).sum::<usize>(),
        single => bytes += text_bytes(single),
    });
    if longest > 0 {
        return Err(Error::Argument(format!("the world takes lists of at most {ARGUMENT_ITEMS} items")));
    }
    let excess = || format!("the world takes at most {} MiB of text in one call", ARGUMENT_BYTES >> 20);
    if bytes > ARGUMENT_BYTES { Err(Error::Argument(excess())) } else { Ok(()) }
}
