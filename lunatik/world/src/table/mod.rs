//! The table of the world's builtins, and the way of a call through it.

mod bulk;
mod functions;
mod values;

use std::borrow::Cow;

use lunatik_base::{Error, Result};
use lunatik_compiler::parse_signature;
use lunatik_engine::{Reply, ValueRef};
use lunatik_lso::{Builtin, Signature, Type, Value};
use lunatik_state::load::has_same_types;
use lunatik_state::{Caller, Closure, Urgency};
use lunatik_world_model::World;
use rustc_hash::FxHashMap;

use self::bulk::Bulk;
pub use self::functions::{Body, Function};
pub use self::values::Answer;
use crate::cell::WorldCell;
use crate::rules::{homes, recording};
use crate::simulator::{Me, Simulator, script_ref};
use crate::supervisor::Supervisor;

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

    /// Defines a builtin that takes nothing, and only reads the world.
    pub fn getter<R: Answer>(&mut self, name: &str, read: impl Fn(&World, Me) -> R + Send + Sync + 'static) {
        assert!(R::suits(signature_of(name).0.result), "the function for {name} has another type");
        self.insert_getter(
            name,
            #[inline(always)]
            move |world, me, caller| read(world, me).give(caller),
        );
    }

    /// The same for a text that the world holds.
    pub fn text(&mut self, name: &str, read: impl Fn(&World, Me) -> &str + Send + Sync + 'static) {
        self.insert_getter(
            name,
            #[inline(always)]
            move |world, me, caller| {
                caller.set_result(ValueRef::String(read(world, me)));
                Ok(())
            },
        );
    }

    fn insert_getter(
        &mut self,
        name: &str,
        answer: impl Fn(&World, Me, &mut Caller) -> Result<()> + Send + Sync + 'static,
    ) {
        let closure = Closure::new(
            #[inline(always)]
            move |caller: &mut Caller| {
                let Some(cell) = WorldCell::of(caller.context()) else { return Reply::Declined };
                let (world, script) = (cell.simulator.borrow(), script_ref(caller.script()));
                let Some(prim) = world.prim_of(script) else { return Reply::Declined };
                reply(answer(&world, Me { script, prim }, caller))
            },
        );
        self.insert(Kind::Modelled, signature_of(name), Body::Getter(closure));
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
        let signature = signature_of(name);
        let is_light = |ty: &Type| !matches!(ty, Type::String | Type::Key | Type::List);
        let has_bulk = signature.1 || !signature.0.parameters.iter().all(is_light);
        let checked = move |simulator: &mut Simulator, me, caller: &mut Caller| {
            has_bulk.then(|| Bulk::of(caller).check()).transpose()?;
            function(simulator, me, caller)
        };
        self.insert(kind, signature, Body::InPlace(Box::new(checked)));
    }

    /// The same for one that must look at scripts or load them.
    pub fn untyped_supervised(
        &mut self,
        kind: Kind,
        name: &str,
        function: impl Fn(&mut Supervisor, Me, &mut Caller) -> Result<()> + Send + Sync + 'static,
    ) {
        let checked = move |supervisor: &mut Supervisor, me, caller: &mut Caller| {
            Bulk::of(caller).check().and_then(|()| function(supervisor, me, caller))
        };
        self.insert(kind, signature_of(name), Body::Supervised(Box::new(checked)));
    }

    pub fn define<Shape, F: Function<Shape>>(&mut self, kind: Kind, name: &str, function: F) {
        let signature = signature_of(name);
        assert!(F::suits(&signature.0), "the function for {name} has other types");
        self.insert(kind, signature, function.into_body());
    }

    fn insert(&mut self, kind: Kind, (signature, is_variadic): (Cow<'static, Signature>, bool), body: Body) {
        let is_new = self.slots.insert(signature.name.clone(), self.definitions.len()).is_none();
        assert!(is_new, "{} is defined twice", signature.name);
        self.definitions.push(Definition { signature, is_variadic, kind, body, detour: None });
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
    /// What running code calls. It declines a script that has yet to join the world.
    pub(crate) fn closure(&'static self) -> Closure {
        match &self.body {
            Body::Getter(closure) => closure.clone(),
            _ => Closure::new(
                #[inline(always)]
                move |caller: &mut Caller| self.call_in_place(caller),
            ),
        }
    }

    #[inline(always)]
    fn call_in_place(&self, caller: &mut Caller) -> Reply {
        let (cx, script) = (caller.context(), script_ref(caller.script()));
        let (Some(cell), Body::InPlace(function)) = (WorldCell::of(cx), self.body_for(caller)) else {
            return Reply::Declined;
        };
        let simulator = &mut *cell.simulator.borrow_mut();
        let Some(prim) = simulator.prim_of(script) else { return Reply::Declined };
        let outcome = function(simulator, Me { script, prim }, caller);
        caller.spend(simulator.take_work().try_into().unwrap_or(u32::MAX));
        let urgency = simulator.urgency();
        cx.expect_effects(urgency);
        if urgency == Urgency::Now {
            caller.pause();
        }
        reply(outcome)
    }

    /// Answers a call for which the script has stopped, and delivers its effects.
    pub(crate) fn call_after_stop(&self, caller: &mut Caller) -> Reply {
        let (cx, script) = (caller.context(), script_ref(caller.script()));
        let Some(cell) = WorldCell::of(cx) else { return Reply::Declined };
        let mut supervisor = Supervisor::new(cx, cell);
        let answered = homes::prim_of(&mut supervisor, script).and_then(|prim| {
            let me = Me { script, prim };
            match self.body_for(caller) {
                Body::Getter(closure) => return Ok(supervisor.outside(|_| closure.call(caller))),
                Body::InPlace(function) => function(&mut supervisor, me, caller)?,
                Body::Supervised(function) => function(&mut supervisor, me, caller)?,
            }
            Ok(Reply::Done)
        });
        // A call after a stop is charged its time.
        supervisor.take_work();
        drop(supervisor);
        cx.deliver_effects(None);
        answered.unwrap_or_else(fault)
    }

    #[inline(always)]
    fn body_for(&self, caller: &Caller) -> &Body {
        match self.detour.as_deref() {
            Some((is_taken, body)) if is_taken(caller) => body,
            _ => &self.body,
        }
    }
}

#[inline(always)]
fn reply(outcome: Result<()>) -> Reply {
    outcome.map_or_else(fault, |()| Reply::Done)
}

#[cold]
fn fault(error: Error) -> Reply {
    Reply::Fault(error.to_string())
}
