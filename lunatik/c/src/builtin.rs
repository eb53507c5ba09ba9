//! Calls a C function as a builtin: lends it the arguments, and turns what it returns into a reply.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use lunatik::{Caller, ListRef, Reply};

use crate::caller::lunatik_Caller;
use crate::script_data::ScriptData;
use crate::status::{Failure, LUNATIK_OK, Outcome};
use crate::user_data::{OwnedData, UserData};
use crate::value_ref::lunatik_ValueRef;

/// For a builtin to return: it passes the call on to the state's own chat, to glue's defaults and to the world.
pub const LUNATIK_DECLINED: c_int = 1;

/// A builtin. The arguments have the types of its signature, and are read in the script's own memory. `*result`
/// starts as LUNATIK_TNONE, and is copied after the function returns; so give a text or a list that is on the
/// function's stack to lunatik_caller_set_result instead. It returns LUNATIK_OK or LUNATIK_DECLINED. Any other
/// status faults the script, as does a result of the wrong type.
///
/// Nothing interrupts it, and it may run in several states at once. It may post events and answer tokens. Unless it
/// is LUNATIK_REENTRANT, a function that needs its state's lock fails with LUNATIK_ERRARG.
pub type lunatik_builtin_t = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        caller: *mut lunatik_Caller,
        arguments: *const lunatik_ValueRef,
        count: usize,
        result: *mut lunatik_ValueRef,
    ) -> c_int,
>;

/// A call with no more arguments than this allocates nothing.
const STACK_ARGUMENTS: usize = 16;

#[derive(Clone)]
pub(crate) struct Builtin {
    function: unsafe extern "C" fn(
        *mut c_void,
        *mut lunatik_Caller,
        *const lunatik_ValueRef,
        usize,
        *mut lunatik_ValueRef,
    ) -> c_int,
    data: UserData,
    /// Finalises `data` when the last clone goes.
    _owner: Arc<OwnedData>,
}

impl Builtin {
    /// # Safety
    /// `function` keeps the contract of [`lunatik_builtin_t`] when it is given that data.
    pub unsafe fn new(function: lunatik_builtin_t, owned: OwnedData) -> Outcome<Self> {
        let function = function.ok_or_else(|| Failure::null("the function"))?;
        Ok(Self { function, data: owned.data, _owner: owned.into() })
    }

    #[inline(always)]
    pub fn call(&self, script_data: &Arc<ScriptData>, caller: &mut Caller) -> Reply {
        if caller.signature().parameters.len() > STACK_ARGUMENTS {
            return *self.call_with_many(script_data, caller);
        }
        let mut arguments = [const { MaybeUninit::uninit() }; STACK_ARGUMENTS];
        let mut lists = [const { MaybeUninit::uninit() }; STACK_ARGUMENTS];
        self.call_with(script_data, caller, &mut arguments, &mut lists)
    }

    /// The reply is boxed, as are the texts of faults below. A `Reply` that came back from a call would force the usual
    /// one through memory too.
    #[cold]
    #[inline(never)]
    fn call_with_many(&self, script_data: &Arc<ScriptData>, caller: &mut Caller) -> Box<Reply> {
        let count = caller.signature().parameters.len();
        let (arguments, lists) = (&mut Box::new_uninit_slice(count), &mut Box::new_uninit_slice(count));
        self.call_with(script_data, caller, arguments, lists).into()
    }

    /// `arguments` and `lists` each have a place for every argument.
    #[inline(always)]
    fn call_with<'b>(
        &self,
        script_data: &Arc<ScriptData>,
        caller: &mut Caller<'_, 'b>,
        arguments: &mut [MaybeUninit<lunatik_ValueRef>],
        lists: &mut [MaybeUninit<ListRef<'b>>],
    ) -> Reply {
        let mut count = 0;
        for value in caller.arguments() {
            lunatik_ValueRef::lend_in(&mut arguments[count], value, &mut lists[count]);
            count += 1;
        }
        let (mut lent, mut result) = (lunatik_Caller::new(caller, script_data), MaybeUninit::uninit());
        let result = lunatik_ValueRef::none_in(&mut result);
        // SAFETY: the promise to `new`. The first `count` arguments are set, and all that they borrow outlives this.
        let status = unsafe {
            (self.function)(self.data.pointer(), &mut lent, arguments.as_ptr().cast(), count, result)
        };
        let lunatik_Caller { fault, .. } = lent;
        match fault {
            // SAFETY: the function's contract is that its result is still valid.
            None if status == LUNATIK_OK => match unsafe { result.give(caller) } {
                Ok(()) => Reply::Done,
                Err(failure) => Reply::Fault(unreadable_result(failure).into()),
            },
            None if status == LUNATIK_DECLINED => Reply::Declined,
            fault => Reply::Fault(reason(status, fault).into()),
        }
    }
}

#[cold]
#[inline(never)]
fn reason(status: c_int, fault: Option<String>) -> Box<str> {
    fault.unwrap_or_else(|| format!("the host's function returned the status {status}")).into()
}

#[cold]
#[inline(never)]
fn unreadable_result(failure: Failure) -> Box<str> {
    format!("the result cannot be read: {}", failure.message()).into()
}
