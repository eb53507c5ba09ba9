//! What a builtin may ask of the call that it is in, and do to it.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use lunatik::{Caller, ListRef, ValueRef};

use crate::handle::{self, borrow, borrow_mut, put};
use crate::script_data::ScriptData;
use crate::status::{Failure, LUNATIK_ERRFAULT, bytes, report};
use crate::token::lunatik_Token;
use crate::value_ref::{code_of_type, lunatik_Text, lunatik_ValueRef};

/// One call of a builtin. Only that builtin may use it, on its own thread and until it returns. The same holds for
/// the texts and lists that it gives.
pub struct lunatik_Caller<'call, 'a, 'b> {
    pub(crate) inner: &'call mut Caller<'a, 'b>,
    script_data: &'call Arc<ScriptData>,
    /// Where C reads the detail, once it has asked for that.
    detail: MaybeUninit<ListRef<'b>>,
    pub(crate) fault: Option<String>,
}

impl<'call, 'a, 'b> lunatik_Caller<'call, 'a, 'b> {
    #[inline(always)]
    pub(crate) fn new(inner: &'call mut Caller<'a, 'b>, script_data: &'call Arc<ScriptData>) -> Self {
        Self { inner, script_data, detail: MaybeUninit::uninit(), fault: None }
    }
}

/// The `data` that the calling script was instantiated or restored with. It is NULL for any other script.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_data(caller: *const lunatik_Caller) -> *mut c_void {
    // SAFETY: a builtin passes its own caller.
    let caller = unsafe { caller.as_ref() };
    caller.map_or(ptr::null_mut(), |caller| caller.script_data.get(caller.inner.script()).pointer())
}

/// Gives the name of the calling script.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_script(
    caller: *const lunatik_Caller,
    name: *mut lunatik_Text,
) -> c_int {
    // SAFETY: a builtin passes its own caller, and a place for the name.
    report(|| unsafe {
        put(name, (**borrow(caller, "the caller")?.inner.name()).into(), "the place for the name")
    })
}

/// Gives the name of the builtin and the type of its result, which a catch-all needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_builtin(
    caller: *const lunatik_Caller,
    name: *mut lunatik_Text,
    result_type: *mut c_int,
) -> c_int {
    // SAFETY: a builtin passes its own caller, and places for the results.
    report(|| unsafe {
        let signature = borrow(caller, "the caller")?.inner.signature();
        put(name, signature.name.as_str().into(), "the place for the name")?;
        put(result_type, code_of_type(signature.result), "the place for the type")
    })
}

/// Gives, as a list, the detail that was posted with the event that the script is handling.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_detail(
    caller: *mut lunatik_Caller,
    list: *mut lunatik_ValueRef,
) -> c_int {
    // SAFETY: a builtin passes its own caller, and a place for the list.
    report(|| unsafe {
        let caller = borrow_mut(caller, "the caller")?;
        let detail = ValueRef::List(caller.inner.detail().into());
        put(list, lunatik_ValueRef::lend(detail, &mut caller.detail), "the place for the list")
    })
}

/// Copies the builtin's result now, so that its text or items need not outlive the builtin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_set_result(
    caller: *mut lunatik_Caller,
    result: *const lunatik_ValueRef,
) -> c_int {
    // SAFETY: a builtin passes its own caller, and a value.
    report(|| unsafe {
        let caller = borrow_mut(caller, "the caller")?;
        borrow(result, "the result")?.give_any(caller.inner)
    })
}

/// Has the script fault for that reason once the builtin returns. It returns LUNATIK_ERRFAULT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_fault(caller: *mut lunatik_Caller, reason: *const c_char) -> c_int {
    // SAFETY: a builtin passes its own caller, and a string.
    report(|| unsafe {
        let reason = String::from_utf8_lossy(bytes(reason, "the reason")?);
        Err(Failure::new(LUNATIK_ERRFAULT, borrow_mut(caller, "the caller")?.fault.insert(reason.into())))
    })
}

/// Has the script sleep once it has the result, in place of any forced delay. It holds no thread meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_sleep(caller: *mut lunatik_Caller, nanoseconds: u64) -> c_int {
    let time = Duration::from_nanos(nanoseconds);
    // SAFETY: a builtin passes its own caller.
    report(|| unsafe { borrow_mut(caller, "the caller") }.map(|it| it.inner.sleep(time)))
}

/// Charges the script for the builtin's work, so that its turn ends sooner. A unit is about a nanosecond.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_spend(caller: *mut lunatik_Caller, fuel: u32) -> c_int {
    // SAFETY: a builtin passes its own caller.
    report(|| unsafe { borrow_mut(caller, "the caller") }.map(|it| it.inner.spend(fuel)))
}

/// Has the script wait, once the builtin returns, until `*token` is answered. It holds no thread meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_caller_defer(
    caller: *mut lunatik_Caller,
    token: *mut *mut lunatik_Token,
) -> c_int {
    // SAFETY: a builtin passes its own caller, and a place for the handle.
    unsafe { handle::create(token, || Ok(lunatik_Token(borrow_mut(caller, "the caller")?.inner.token()))) }
}
