//! A call of a host's builtin from running code, in either tier, with no spill and no copy.
//!
//! The host sees the arguments where the code has put them, and cannot reach the script in any other way. If the
//! code cannot go straight on, it stops at the call's site, and the driver finds out why in a [`Deferred`].

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use lunatik_ir::native::{Context, HostResult};
use lunatik_ir::{Callable, Ty, slots};
use lunatik_lso::{BuiltinRef, Signature, Type, Value};
use lunatik_value::{List, ListRef, Meter, OutOfMemory, Text, ValueRef, layout};
use lunatik_vm::Program;

use crate::extras::Extras;
use crate::fault::FaultKind;
use crate::time::{forced_delay, host_delay};

/// The fuel for each item of a list that a host is shown or returns.
const ITEM_FUEL: usize = 16;

/// What a host has made of a call.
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

impl Reply {
    /// The fault for a host that has panicked.
    #[cold]
    #[doc(hidden)]
    pub fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let message =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Self::Fault(message.map_or("the host panicked".into(), |it| format!("the host panicked: {it}")))
    }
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
    OverLimit,
    OverBudget,
}

/// What a host may know of the script that calls it, and the place for what the driver must do.
pub(crate) struct Run<'a> {
    pub host: *mut (),
    pub program: &'a Arc<Program>,
    pub name: &'a Arc<str>,
    pub extras: &'a Option<Box<Extras>>,
    pub memory_limit: u32,
    pub deferred: &'a Cell<Option<Deferred>>,
}

/// A call of a builtin, while its script waits inside it.
pub struct BuiltinCall<'a> {
    context: &'a Context,
    callable: &'a Callable,
    /// The members of the arguments, which own them.
    arguments: *const u64,
    result: &'a mut HostResult,
    state: ResultState,
    /// Memory that is lent for the result, as the arguments are freed only after it is made.
    lent_bytes: u32,
    stack_bytes: i64,
}

impl<'a> BuiltinCall<'a> {
    /// # Safety
    /// As for [`HostCall`](lunatik_ir::native::HostCall), for that builtin. The context's host is a [`Run`].
    #[inline(always)]
    pub(super) unsafe fn new(
        context: &'a Context,
        callable: &'a Callable,
        arguments: *const u64,
        result: &'a mut HostResult,
        stack_bytes: i64,
    ) -> Self {
        let state = if callable.result.is_some() { ResultState::Missing } else { ResultState::Set };
        Self { context, callable, arguments, result, state, lent_bytes: 0, stack_bytes }
    }

    /// Ends the call as `function` replies, and says whether the code goes straight on. A panic faults the script.
    #[inline(always)]
    pub(super) fn answer(mut self, function: impl FnOnce(&mut Self) -> Reply) -> bool {
        let answer = AssertUnwindSafe(
            #[inline(always)]
            || match function(&mut self) {
                Reply::Done if self.callable.is_simple && self.is_ready() => true,
                Reply::Done => self.complete(),
                reply => self.abandon(reply),
            },
        );
        catch_unwind(answer).unwrap_or_else(|payload| self.abandon(Reply::of_panic(payload)))
    }

    #[inline(always)]
    fn run(&self) -> &'a Run<'a> {
        // SAFETY: the promise to `new`.
        unsafe { &*self.context.host.cast() }
    }

    /// The address of the [`Host`](crate::Host) that runs the script. Nothing else uses that during the call.
    #[inline(always)]
    pub fn host(&self) -> *mut () {
        self.run().host
    }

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
        self.run().program
    }

    /// As [`Script::name`](crate::Script::name).
    #[inline]
    pub fn script_name(&self) -> &'a Arc<str> {
        self.run().name
    }

    /// As [`Script::detail`](crate::Script::detail).
    #[inline]
    pub fn detail(&self) -> &'a [Value] {
        self.run().extras.as_deref().map_or(&[], Extras::detail)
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

    /// Sets the result to a copy of a [`ValueRef`] or a `&Value`. An integer will do for a float, and a string and
    /// a key for each other. The script faults on any other type, or if the copy does not fit in its memory.
    #[inline(always)]
    pub fn set_result<'v>(&mut self, value: impl Into<ValueRef<'v>>) {
        let wanted = self.callable.result;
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
                self.set_text(text, ty == Type::Key)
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

    /// Charges the script for the host's work, in units of [`Fuel`](crate::Fuel).
    #[inline]
    pub fn spend(&mut self, units: u32) {
        self.context.meter.spend(units as usize);
    }

    #[cold]
    fn refuse_result(&mut self, ty: Type) -> ResultState {
        self.context.meter.install(|| self.drop_result());
        ResultState::WrongType(ty)
    }

    #[inline(never)]
    fn set_text(&mut self, text: &str, is_key: bool) -> ResultState {
        let (ResultState::Missing, Some(short)) = (self.state, Text::unboxed(text)) else {
            return self.allocate_text(text, is_key);
        };
        self.result[0] = short.with_key_mark(is_key).into_bits();
        ResultState::Set
    }

    #[inline(never)]
    fn allocate_text(&mut self, text: &str, is_key: bool) -> ResultState {
        self.allocate(
            #[inline(always)]
            |_| Text::new(text).map(|text| text.with_key_mark(is_key).into_bits()),
        )
    }

    fn allocate_list(&mut self, items: ListRef) -> ResultState {
        if items.is_nested() {
            self.context.meter.install(|| self.drop_result());
            return ResultState::NestedList;
        }
        self.allocate(|meter| {
            let (available, list) = (meter.available.get(), List::copy_of(items)?);
            meter.spend(ITEM_FUEL * items.len() + (available - meter.available.get()) as usize / 8);
            Ok(list.into_bits())
        })
    }

    /// Has `make` give the result's handle, in the script's memory.
    #[inline(always)]
    fn allocate(&mut self, make: impl FnOnce(&Meter) -> Result<u64, OutOfMemory>) -> ResultState {
        // The host may be running another script by now, whose meter is then the installed one.
        let meter = &self.context.meter;
        meter.install(
            #[inline(always)]
            || {
                if !matches!(self.state, ResultState::Missing) {
                    self.drop_result();
                }
                if self.lent_bytes == 0 && !self.callable.is_simple {
                    self.lent_bytes = self.run().memory_limit;
                    meter.lend(self.lent_bytes);
                }
                match make(meter) {
                    Ok(handle) => (self.result[0], self.state) = (handle, ResultState::Set),
                    Err(OutOfMemory::Limit) => return ResultState::OverLimit,
                    Err(OutOfMemory::Host) => return ResultState::OverBudget,
                }
                // With a loan, this is looked at once the arguments have been freed.
                if self.lent_bytes == 0 && meter.available.get() < self.stack_bytes {
                    self.drop_result();
                    return ResultState::OverLimit;
                }
                ResultState::Set
            },
        )
    }

    fn drop_result(&mut self) {
        if let (ResultState::Set | ResultState::Pausing, Some(ty)) = (self.state, self.callable.result) {
            // SAFETY: a result that is set has that type, and is owned here.
            unsafe { slots::release(self.result[0], Ty::members(ty)[0]) };
        }
        self.state = ResultState::Missing;
    }

    /// Frees the arguments, and charges for their size: the host may have read all of them.
    #[inline(always)]
    fn drop_arguments(&mut self) {
        for &(place, ty) in &self.callable.handles {
            // SAFETY: as in `arguments`; nothing borrows them any longer.
            unsafe {
                let handle = *self.arguments.add(place as usize);
                if handle & layout::BOXED == 0 {
                } else if ty == Ty::List {
                    self.context.meter.spend(ITEM_FUEL * List::from_bits(handle).len());
                } else if let bytes @ layout::FREE_BYTES.. = Text::from_bits(handle).len() {
                    self.context.meter.spend(bytes / 8);
                }
            }
        }
    }

    /// Why the script cannot go on with the result as it is.
    fn complaint(&self) -> Option<FaultKind> {
        let why = match (self.state, self.callable.result) {
            (ResultState::Set | ResultState::Pausing, _) | (ResultState::Missing, None) => return None,
            (ResultState::OverLimit, _) => return Some(OutOfMemory::Limit.into()),
            (ResultState::OverBudget, _) => return Some(OutOfMemory::Host.into()),
            (ResultState::Missing, Some(ty)) => format!("must be of type {ty}, but there is none"),
            (ResultState::WrongType(found), Some(ty)) => format!("must be of type {ty}, not {found}"),
            (ResultState::WrongType(_), None) => "must be nothing".to_owned(),
            (ResultState::NestedList, _) => "must not hold a list".to_owned(),
        };
        Some(FaultKind::Host(format!("{}: the result {why}", self.signature().name)))
    }

    #[inline(always)]
    fn is_ready(&self) -> bool {
        matches!(self.state, ResultState::Set) && self.context.meter.fuel.get() >= 0
    }

    /// Ends a call that is [done](Reply::Done), and says whether the code goes straight on.
    #[inline(never)]
    fn complete(&mut self) -> bool {
        self.drop_arguments();
        let available = self.context.meter.available.get() - i64::from(self.lent_bytes);
        if available < self.stack_bytes || self.callable.has_delay || !self.is_ready() {
            return self.finish(Reply::Done);
        }
        self.context.meter.available.set(available);
        true
    }

    /// The same for any other reply.
    #[inline(never)]
    fn abandon(&mut self, reply: Reply) -> bool {
        if !matches!(reply, Reply::Declined | Reply::Later) {
            self.drop_arguments();
        }
        self.finish(reply)
    }

    /// Says whether the code goes straight on. If it does not, the result becomes a plain value, which can be saved.
    #[inline(never)]
    fn finish(&mut self, reply: Reply) -> bool {
        let available = self.context.meter.available.get() - i64::from(self.lent_bytes);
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
        let goes_on = matches!(delay, Ok(None)) && self.is_ready();
        if !goes_on {
            // SAFETY: the result is set, if the builtin has one.
            let result = || self.callable.result.map(|ty| unsafe { slots::read(self.result, ty) });
            let pauses = matches!(self.state, ResultState::Pausing);
            let answered = |delay| Some(Deferred::Answered { delay, result: result(), pauses });
            self.run().deferred.set(delay.map_or_else(|other| other, answered));
            self.drop_result();
        }
        self.context.meter.available.update(|available| available - i64::from(self.lent_bytes));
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
