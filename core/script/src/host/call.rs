//! A call of a host's builtin from running code, in either tier, with no spill and no copy.
//!
//! The host sees the arguments where the code has put them, and cannot reach the script in any other way. If the
//! code cannot go straight on, it stops at the call's site, and the driver finds out why in a [`Deferred`].

use std::any::Any;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use lunatik_ir::native::{Context, RESULT_REGISTERS};
use lunatik_ir::{Callable, Ty, slots};
use lunatik_lso::{BuiltinRef, Signature, Type, Value};
use lunatik_value::{Item, List, ListRef, Meter, OutOfMemory, Text, ValueRef, spend_fuel, spend_on_bytes};
use lunatik_vm::Program;

use super::{Fuel, Host};
use crate::extras::Extras;
use crate::fault::FaultKind;
use crate::service::Service;
use crate::time::{forced_delay, host_delay};

/// The fuel for each item of a list that a host is shown or returns.
const ITEM_FUEL: usize = 16;

/// What a [host](Host::builtin) has made of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The script stops with [`Status::Builtin`](crate::Status::Builtin) and copies of the arguments.
    Declined,
    /// The result is set. The script goes on, after the builtin's forced delay if it has one.
    Done,
    /// The result is set. The script sleeps for that long in place of any forced delay; for zero, not at all.
    Sleep(Duration),
    /// The script [waits](crate::Status::Waiting) for [`Script::answer`](crate::Script::answer), and keeps
    /// the arguments.
    Later,
    /// The script faults, for that reason.
    Fault(String),
}

#[derive(Clone, Copy)]
enum ResultState {
    Missing,
    /// Or there is none to set.
    Set,
    /// The same, and the code must stop.
    Pausing,
    WrongType(Type),
    NestedList,
    Refused(OutOfMemory),
}

/// What a host may know of the script that calls it, and the place for what the driver must do.
pub(crate) struct Run<'a> {
    pub program: &'a Arc<Program>,
    pub name: &'a Arc<str>,
    pub extras: &'a Option<Box<Extras>>,
    pub memory_limit: u32,
    pub deferred: &'a mut Option<Deferred>,
}

/// A call of a builtin, while its script waits inside it.
pub struct BuiltinCall<'a> {
    callable: &'a Callable,
    run: &'a mut Run<'a>,
    meter: &'a Meter,
    /// The members of the arguments, which own them.
    arguments: *const u64,
    result: &'a mut [u64; RESULT_REGISTERS],
    state: ResultState,
    /// Memory that is lent for the result, as the arguments are freed only after it is made.
    lent_bytes: u32,
    stack_bytes: i64,
}

/// A call that a host may answer, once.
///
/// The host's last function ends the call itself. So the functions before it only jump, and no reply is passed back.
pub struct Offer<'c, 'a>(&'c mut BuiltinCall<'a>);

/// Proof that an [`Offer`] has been dealt with.
pub struct Answered<'c> {
    goes_on: bool,
    offer: PhantomData<fn(&'c ()) -> &'c ()>,
}

impl<'c, 'a> Offer<'c, 'a> {
    /// The call, to look at.
    #[inline(always)]
    pub fn call(&self) -> &BuiltinCall<'a> {
        self.0
    }

    /// Replies [`Reply::Declined`].
    #[inline(always)]
    pub fn decline(self) -> Answered<'c> {
        Answered { goes_on: false, offer: PhantomData }
    }

    /// Replies as `function` does. A panic in it faults the script.
    #[inline(always)]
    pub fn answer(self, function: impl FnOnce(&mut BuiltinCall<'a>) -> Reply) -> Answered<'c> {
        let call = self.0;
        let answer = AssertUnwindSafe(
            #[inline(always)]
            || match function(call) {
                Reply::Done if call.is_complete() => true,
                Reply::Done => call.finish(Reply::Done),
                reply => call.finish(reply),
            },
        );
        let goes_on = catch_unwind(answer).unwrap_or_else(|payload| call.finish(panicked(payload)));
        Answered { goes_on, offer: PhantomData }
    }
}

impl<'a> BuiltinCall<'a> {
    /// Which builtin is called.
    #[inline]
    pub fn builtin(&self) -> BuiltinRef {
        self.callable.builtin
    }

    /// Its name and types.
    #[inline]
    pub fn signature(&self) -> &'a Signature {
        self.callable.signature()
    }

    /// The script's program. All variants of one program have the same [`Program::image`], at one address.
    #[inline]
    pub fn program(&self) -> &'a Arc<Program> {
        self.run.program
    }

    /// As [`Script::name`](crate::Script::name).
    #[inline]
    pub fn script_name(&self) -> &'a Arc<str> {
        self.run.name
    }

    /// As [`Script::detail`](crate::Script::detail).
    #[inline]
    pub fn detail(&self) -> &'a [Value] {
        self.run.extras.as_deref().map_or(&[], Extras::detail)
    }

    /// The arguments, which have the signature's types.
    #[inline]
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = ValueRef<'a>> + use<'a> {
        let mut next = self.arguments;
        // SAFETY: the code has put values of those types there, and they stay until the host returns.
        self.signature().parameters.iter().map(move |&ty| unsafe {
            let value = slots::borrow(next, ty);
            next = next.add(Ty::members(ty).len());
            value
        })
    }

    /// Gives `visit` each of the [arguments](Self::arguments), and an integer with no indirect jump.
    #[inline(always)]
    pub fn for_each_argument(&self, mut visit: impl FnMut(ValueRef<'a>)) {
        let mut next = self.arguments;
        for ty in &self.signature().parameters {
            // SAFETY: as in `arguments`. The volatile read keeps the compiler from merging the test into the match.
            unsafe {
                if *ty == Type::Integer {
                    visit(slots::borrow(next, Type::Integer));
                    next = next.add(1);
                } else {
                    let ty = std::ptr::read_volatile(ty);
                    visit(slots::borrow(next, ty));
                    next = next.add(Ty::members(ty).len());
                }
            }
        }
    }

    /// Sets the result to a copy of a [`ValueRef`] or a `&Value`. An integer will do for a float, and a string and
    /// a key for each other. The script faults on any other type, or if the copy does not fit in its memory.
    #[inline(always)]
    pub fn set_result<'v>(&mut self, value: impl Into<ValueRef<'v>>) {
        let wanted = self.signature().result;
        let mut set = |index: usize, member: f32| {
            // SAFETY: it is a reference. One by one, as a wide load of members that were just stored stalls.
            unsafe { std::ptr::write_volatile(&mut self.result[index], member.to_bits().into()) };
            ResultState::Set
        };
        self.state = match (value.into(), wanted) {
            (ValueRef::Integer(integer), Some(Type::Integer)) => set(0, f32::from_bits(integer as u32)),
            (ValueRef::Integer(integer), Some(Type::Float)) => set(0, integer as f32),
            (ValueRef::Float(float), Some(Type::Float)) => set(0, float),
            (ValueRef::Vector([x, y, z]), Some(Type::Vector)) => (set(0, x), set(1, y), set(2, z)).2,
            (ValueRef::Rotation([x, y, z, s]), Some(Type::Rotation)) => {
                (set(0, x), set(1, y), set(2, z), set(3, s)).3
            }
            (ValueRef::String(text) | ValueRef::Key(text), Some(ty @ (Type::String | Type::Key))) => {
                self.allocate_text(text, ty == Type::Key)
            }
            (ValueRef::List(items), Some(Type::List)) => self.allocate_list(items),
            (other, _) => self.refuse_result(other.ty()),
        };
    }

    /// Has the script stop as [`Preempted`](crate::Status::Preempted) once the call is over, with its fuel as it is.
    /// The result must be set first.
    #[inline]
    pub fn pause(&mut self) {
        if let ResultState::Set = self.state {
            self.state = ResultState::Pausing;
        }
    }

    /// Charges the script for the host's work, in units of [`Fuel`].
    #[inline]
    pub fn spend(&mut self, units: u32) {
        let mut fuel = Fuel(self.meter.fuel.get());
        fuel.spend(units);
        self.meter.fuel.set(fuel.0);
    }

    #[cold]
    fn refuse_result(&mut self, ty: Type) -> ResultState {
        self.meter.install(|| self.drop_result());
        ResultState::WrongType(ty)
    }

    fn allocate_text(&mut self, text: &str, is_key: bool) -> ResultState {
        self.allocate(
            #[inline(always)]
            |_| {
                spend_on_bytes(text.len());
                Text::new(text).map(|text| text.with_key_mark(is_key).into_bits())
            },
        )
    }

    fn allocate_list(&mut self, items: ListRef) -> ResultState {
        if items.iter().any(|item| item.ty() == Type::List) {
            self.meter.install(|| self.drop_result());
            return ResultState::NestedList;
        }
        self.allocate(|meter| {
            let (mut list, available) = (List::EMPTY, meter.available.get());
            let pushed = items.iter().try_for_each(|item| list.push(Item::copy_of(item)?));
            spend_fuel(ITEM_FUEL * items.len() + (available - meter.available.get()) as usize / 8);
            pushed.map(|()| list.into_bits())
        })
    }

    /// Has `make` give the result's handle, in the script's memory.
    #[inline(always)]
    fn allocate(&mut self, make: impl FnOnce(&Meter) -> Result<u64, OutOfMemory>) -> ResultState {
        // The host may be running another script by now, whose meter is then the installed one.
        let meter = self.meter;
        meter.install(
            #[inline(always)]
            || {
                if !matches!(self.state, ResultState::Missing) {
                    self.drop_result();
                }
                if self.lent_bytes == 0 && !self.callable.is_simple {
                    self.lent_bytes = self.run.memory_limit;
                    meter.lend(self.lent_bytes);
                }
                match make(meter) {
                    Ok(handle) => (self.result[0], self.state) = (handle, ResultState::Set),
                    Err(why) => return ResultState::Refused(why),
                }
                // With a loan, this is looked at once the arguments have been freed.
                if self.lent_bytes == 0 && meter.available.get() < self.stack_bytes {
                    self.drop_result();
                    return ResultState::Refused(OutOfMemory::Limit);
                }
                ResultState::Set
            },
        )
    }

    fn drop_result(&mut self) {
        if let (ResultState::Set | ResultState::Pausing, Some(ty)) = (self.state, self.signature().result) {
            // SAFETY: a result that is set has that type, and is owned here.
            unsafe { slots::release(self.result[0], Ty::members(ty)[0]) };
        }
        self.state = ResultState::Missing;
    }

    /// Frees the arguments, and charges for their size: the host may have read all of them.
    fn drop_arguments(&mut self) {
        let mut next = self.arguments;
        for &ty in &self.signature().parameters {
            // SAFETY: as in `arguments`; nothing borrows them any longer.
            unsafe {
                match ty {
                    Type::String | Type::Key => spend_on_bytes(Text::from_bits(*next).len()),
                    Type::List => spend_fuel(ITEM_FUEL * List::from_bits(*next).len()),
                    Type::Integer | Type::Float | Type::Vector | Type::Rotation => {}
                }
                next = next.add(Ty::members(ty).len());
            }
        }
    }

    /// Why the script cannot go on with the result as it is.
    fn complaint(&self) -> Option<FaultKind> {
        let why = match (self.state, self.signature().result) {
            (ResultState::Set | ResultState::Pausing, _) | (ResultState::Missing, None) => return None,
            (ResultState::Refused(why), _) => return Some(why.into()),
            (ResultState::Missing, Some(ty)) => format!("must be of type {ty}, but there is none"),
            (ResultState::WrongType(found), Some(ty)) => format!("must be of type {ty}, not {found}"),
            (ResultState::WrongType(_), None) => "must be nothing".to_owned(),
            (ResultState::NestedList, _) => "must not hold a list".to_owned(),
        };
        Some(FaultKind::Host(format!("{}: the result {why}", self.signature().name)))
    }

    /// Whether the code can go straight on, with nothing to free.
    #[inline(always)]
    fn is_complete(&self) -> bool {
        matches!(self.state, ResultState::Set) && self.callable.is_simple && self.meter.fuel.get() >= 0
    }

    /// Ends a call in any way, and says whether the code goes straight on. If it does not, the result becomes a plain
    /// value, which can be saved.
    #[inline(never)]
    fn finish(&mut self, reply: Reply) -> bool {
        if !matches!(reply, Reply::Declined | Reply::Later) {
            self.drop_arguments();
        }
        let available = self.meter.available.get() - i64::from(self.lent_bytes);
        let fits = self.lent_bytes == 0 || available >= self.stack_bytes;
        let delay = match reply {
            Reply::Declined => Err(None),
            Reply::Later => Err(Some(Deferred::Later)),
            Reply::Fault(why) => {
                Err(Some(Deferred::Fault(FaultKind::Host(format!("{}: {why}", self.signature().name)))))
            }
            _ if !fits || !matches!(self.state, ResultState::Set | ResultState::Pausing) => {
                Err(Some(Deferred::Fault(self.complaint().unwrap_or(FaultKind::Memory))))
            }
            Reply::Done => Ok(forced_delay(self.builtin(), self.program().image().dialect())),
            Reply::Sleep(delay) => Ok(host_delay(delay)),
        };
        let pauses = matches!(self.state, ResultState::Pausing);
        let goes_on = matches!(delay, Ok(None)) && self.meter.fuel.get() >= 0 && !pauses;
        if !goes_on {
            // SAFETY: the result is set, if the builtin has one.
            let result = || self.signature().result.map(|ty| unsafe { slots::read(self.result, ty) });
            *self.run.deferred = delay.map_or_else(
                |other| other,
                |delay| Some(Deferred::Answered { delay, result: result(), pauses }),
            );
            self.drop_result();
        }
        self.meter.available.update(|available| available - i64::from(self.lent_bytes));
        goes_on
    }
}

/// What the driver must do about a call at which code has stopped, unless it was declined.
pub(crate) enum Deferred {
    /// Wait for an answer. The arguments are still in their registers.
    Later,
    /// Sleep if there is a delay, and go on with the result.
    Answered {
        delay: Option<Duration>,
        result: Option<Value>,
        pauses: bool,
    },
    Fault(FaultKind),
}

/// The host, as running code calls it.
pub(crate) struct HostCalls<'a> {
    pub host: &'a mut dyn Host,
    /// The program's builtins. They are kept here to spare each call three dependent loads.
    pub callables: &'a [Callable],
    pub run: Run<'a>,
}

impl HostCalls<'_> {
    /// A context whose code calls this host. This must outlive the run, and not be moved.
    #[inline(always)]
    pub fn context(&mut self, meter: Meter, globals: *mut u64, chosen_state: u32) -> Context {
        lunatik_vm::context(
            meter,
            globals,
            chosen_state,
            Self::call::<false>,
            std::ptr::from_mut(self).cast(),
        )
    }

    /// # Safety
    /// As for [`HostCall`](lunatik_ir::native::HostCall), in a context that [`context`](Self::context) has made.
    #[inline(never)]
    unsafe extern "C" fn call<const MAY_BE_SERVICE: bool>(
        context: &Context,
        builtin: u32,
        arguments: *const u64,
        result: &mut [u64; RESULT_REGISTERS],
        stack_bytes: i64,
    ) -> bool {
        // SAFETY: the caller's promise.
        let HostCalls { host, callables, run } = unsafe { &mut *context.host.cast::<HostCalls>() };
        let callable = &callables[builtin as usize];
        if !MAY_BE_SERVICE && Service::may_serve(callable.builtin) {
            // SAFETY: the caller's promise.
            return unsafe { Self::call::<true>(context, builtin, arguments, result, stack_bytes) };
        } else if MAY_BE_SERVICE && Service::serving(callable.builtin, run.program).is_some() {
            return false;
        }
        let state =
            if callable.signature().result.is_some() { ResultState::Missing } else { ResultState::Set };
        let (meter, lent_bytes) = (&context.meter, 0);
        let mut call =
            BuiltinCall { callable, run, meter, arguments, result, state, lent_bytes, stack_bytes };
        host.builtin(Offer(&mut call)).goes_on
    }
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Reply {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    Reply::Fault(
        message.map_or("the host panicked".into(), |message| format!("the host panicked: {message}")),
    )
}
