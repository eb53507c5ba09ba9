//! What a program adds to the language: builtins, constants and events.

use std::ffi::{c_char, c_int, c_void};
use std::time::Duration;

use lunatik::{Caller, Key, Linker, Reply, Rotation, Value, Vector};

use crate::builtin::{Builtin, lunatik_builtin_t};
use crate::handle::{self, borrow, borrow_mut};
use crate::status::{Failure, report, text};
use crate::user_data::{OwnedData, lunatik_finalize_t};
use crate::value_ref::lunatik_ValueRef;

/// For lunatik_linker_builtin: the builtin may use its state and that state's instances. Its script is stopped for
/// each call, which is slower.
pub const LUNATIK_REENTRANT: c_int = 1;

/// The builtins, constants and events that a program gives its scripts. A name is new, or is that of one of LSL's
/// builtins or constants, which it replaces. A state keeps what the linker had when the state was made.
///
/// Any number of threads may read it, but none while one changes it. lunatik_linker_delete frees it.
#[derive(Clone, Default)]
pub struct lunatik_Linker {
    /// It checks names and gives out slots. Its own functions only hold those, and are never called.
    pub(crate) declared: Linker,
    /// By slot.
    pub(crate) builtins: Vec<Builtin>,
}

fn hold_slot(_: &mut Caller) -> Reply {
    Reply::Declined
}

/// Makes a linker that adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_new(linker: *mut *mut lunatik_Linker) -> c_int {
    // SAFETY: the caller passes a place for the handle.
    unsafe { handle::create(linker, || Ok(lunatik_Linker::default())) }
}

/// Frees the handle. States that were made with it keep its builtins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_delete(linker: *mut lunatik_Linker) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(linker) }
}

/// Supplies a builtin, such as "float hostLoad(integer cpu)" or "hostLog(string format, ...)". `flags` is 0 or
/// LUNATIK_REENTRANT. `finalize` may be NULL. Otherwise it is called once with `data`: when the linker is deleted
/// and its states are closed, or at once if this fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_builtin(
    linker: *mut lunatik_Linker,
    signature: *const c_char,
    flags: c_int,
    function: lunatik_builtin_t,
    data: *mut c_void,
    finalize: lunatik_finalize_t,
) -> c_int {
    // SAFETY: the caller passes a linker that no other thread uses, a string, and functions that take `data`.
    report(|| unsafe {
        let builtin = Builtin::new(function, OwnedData::new(data, finalize))?;
        let (linker, signature) = (borrow_mut(linker, "the linker")?, text(signature, "the signature")?);
        match flags {
            0 => linker.declared.dynamic(signature, hold_slot)?,
            LUNATIK_REENTRANT => linker.declared.dynamic_reentrant(signature, hold_slot)?,
            _ => return Err(Failure::argument(format!("the flags are {flags}, not 0 or LUNATIK_REENTRANT"))),
        };
        linker.builtins.push(builtin);
        Ok(())
    })
}

/// Declares a builtin for the catch-all to answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_declare(
    linker: *mut lunatik_Linker,
    signature: *const c_char,
) -> c_int {
    // SAFETY: the caller passes a linker that no other thread uses, and a string.
    report(|| unsafe {
        borrow_mut(linker, "the linker")?.declared.declare(text(signature, "the signature")?)?;
        Ok(())
    })
}

/// Sets the function that answers the builtins that are only declared, and those of LSL's that need a world and
/// have no function of their own. `data` and `finalize` are as for lunatik_linker_builtin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_catch_all(
    linker: *mut lunatik_Linker,
    function: lunatik_builtin_t,
    data: *mut c_void,
    finalize: lunatik_finalize_t,
) -> c_int {
    // SAFETY: the caller passes a linker that no other thread uses, and functions that take `data`.
    report(|| unsafe {
        let builtin = Builtin::new(function, OwnedData::new(data, finalize))?;
        let linker = borrow_mut(linker, "the linker")?;
        linker.declared.catch_all(hold_slot);
        linker.builtins.push(builtin);
        Ok(())
    })
}

/// Adds a constant, or gives one of LSL's another value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_constant(
    linker: *mut lunatik_Linker,
    name: *const c_char,
    value: *const lunatik_ValueRef,
) -> c_int {
    // SAFETY: the caller passes a linker that no other thread uses, a string and a value.
    report(|| unsafe {
        let (linker, name) = (&mut borrow_mut(linker, "the linker")?.declared, text(name, "the name")?);
        match borrow(value, "the value")?.to_value()? {
            Value::Integer(integer) => linker.constant(name, integer),
            Value::Float(float) => linker.constant(name, float),
            Value::String(text) => linker.constant(name, text.to_string()),
            Value::Key(text) => linker.constant(name, Key(text.to_string())),
            Value::Vector(members) => linker.constant(name, Vector(members)),
            Value::Rotation(members) => linker.constant(name, Rotation(members)),
            Value::List(items) => linker.constant(name, items.to_vec()),
        }?;
        Ok(())
    })
}

/// Adds an event that scripts may handle, such as "packet(string source, integer port)".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_event(
    linker: *mut lunatik_Linker,
    signature: *const c_char,
) -> c_int {
    // SAFETY: the caller passes a linker that no other thread uses, and a string.
    report(|| unsafe {
        borrow_mut(linker, "the linker")?.declared.event(text(signature, "the signature")?)?;
        Ok(())
    })
}

/// Sets how long a script sleeps after the builtin of that name, in place of LSL's forced delay. A builtin that the
/// engine computes itself must be replaced first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_linker_delay(
    linker: *mut lunatik_Linker,
    name: *const c_char,
    nanoseconds: u64,
) -> c_int {
    // SAFETY: the caller passes a linker that no other thread uses, and a string.
    report(|| unsafe {
        let (linker, name) = (&mut borrow_mut(linker, "the linker")?.declared, text(name, "the name")?);
        linker.forced_delay(name, Duration::from_nanos(nanoseconds))?;
        Ok(())
    })
}
