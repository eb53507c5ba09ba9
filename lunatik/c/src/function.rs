//! A script's function, which is looked up and checked once.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;

use lunatik::{CallBudget, DynamicFunction, Error, Signature, Value};

use crate::arguments::{Arguments, read_arguments};
use crate::handle::{self, borrow, borrow_mut};
use crate::instance::lunatik_Instance;
use crate::retained::retain;
use crate::run;
use crate::status::{Failure, LUNATIK_ERRFAULT, Outcome, items, report, text};
use crate::value_ref::{LUNATIK_TNONE, lunatik_ValueRef, type_of_code};

/// A function of one script, with the budget of each call: at first, 5 seconds. It fails as a lunatik_Instance does
/// once its script has gone. Any number of threads may call it, but none while one changes its budget.
/// lunatik_function_delete frees it.
pub struct lunatik_Function {
    inner: DynamicFunction,
    signature: Signature,
    budget: CallBudget,
}

impl lunatik_Function {
    /// # Safety
    /// `arguments` is null, or points to `count` values.
    #[inline(always)]
    unsafe fn call(&self, arguments: *const lunatik_ValueRef, count: usize) -> Outcome<lunatik_ValueRef> {
        let mut values = Arguments::new();
        // SAFETY: the caller's promise.
        unsafe { read_arguments(&self.signature, arguments, count, &mut values) }?;
        match self.inner.call(&values, self.budget) {
            Ok(None) => Ok(lunatik_ValueRef::NONE),
            Ok(Some(result @ (Value::String(_) | Value::Key(_) | Value::List(_)))) => lend_retained(result),
            Ok(Some(plain)) => Ok(lunatik_ValueRef::lend((&plain).into(), &mut MaybeUninit::uninit())),
            Err(fault @ Error::Fault { .. }) => Err(Failure::new(LUNATIK_ERRFAULT, fault)),
            Err(error) => Err(error.into()),
        }
    }
}

fn lend_retained(result: Value) -> Outcome<lunatik_ValueRef> {
    // SAFETY: the value and the list that borrows it stay at that address together, and are dropped together.
    let (result, list) = unsafe { &mut *retain((result, MaybeUninit::uninit()))? };
    Ok(lunatik_ValueRef::lend((&*result).into(), list))
}

/// Looks up a function by its name, or by its number in digits. It must take `count` parameters of the types in
/// `parameters`, and return `result_type`, which may be LUNATIK_TNONE. Otherwise this fails with LUNATIK_ERRTYPE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_function_find(
    instance: *const lunatik_Instance,
    name: *const c_char,
    parameters: *const c_int,
    count: usize,
    result_type: c_int,
    function: *mut *mut lunatik_Function,
) -> c_int {
    // SAFETY: the caller passes an instance, a string, that many types and a place for the handle.
    unsafe {
        handle::create(function, || {
            let (script, name) = (lunatik_Instance::script(instance)?, text(name, "the function's name")?);
            let codes = items(parameters, count, "the array of types")?;
            let parameters = codes.iter().map(|&code| type_of_code(code)).collect::<Outcome<Vec<_>>>()?;
            let result = (result_type != LUNATIK_TNONE).then(|| type_of_code(result_type)).transpose()?;
            Ok(lunatik_Function {
                inner: script.dynamic_function(name, &parameters, result)?,
                signature: Signature { name: name.into(), parameters, parameter_names: Vec::new(), result },
                budget: CallBudget::default(),
            })
        })
    }
}

/// Frees the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_function_delete(function: *mut lunatik_Function) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(function) }
}

/// Makes the budget a time, which counts the call's sleeps and its wait for a handler to end. LUNATIK_FOREVER lifts it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_function_limit_time(
    function: *mut lunatik_Function,
    nanoseconds: u64,
) -> c_int {
    let budget = run::limit(nanoseconds).map_or(CallBudget::Unlimited, CallBudget::Time);
    // SAFETY: the caller passes a function that no other thread uses.
    report(|| unsafe { borrow_mut(function, "the function") }.map(|function| function.budget = budget))
}

/// Makes the budget an amount of fuel, which repeats exactly. A unit is about a nanosecond of native code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_function_limit_fuel(function: *mut lunatik_Function, fuel: u64) -> c_int {
    // SAFETY: the caller passes a function that no other thread uses.
    report(|| unsafe { borrow_mut(function, "the function") }.map(|it| it.budget = CallBudget::Fuel(fuel)))
}

/// Calls the function on this thread, after any handler that the script is in. While a call is long, the state's
/// other scripts and callers go on. It fails with LUNATIK_ERRFAULT if the script faults, and with LUNATIK_ERRBUDGET.
///
/// `result` may be NULL, and is LUNATIK_TNONE after an error. Its text or list is valid until this thread, also
/// within a callback, next calls lunatik_function_call or lunatik_instance_info. It may be passed to that call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_function_call(
    function: *const lunatik_Function,
    arguments: *const lunatik_ValueRef,
    count: usize,
    result: *mut lunatik_ValueRef,
) -> c_int {
    // SAFETY: the caller passes a function, that many values and a place, which is written after they are read.
    report(|| unsafe {
        let returned = borrow(function, "the function").and_then(|function| function.call(arguments, count));
        if !result.is_null() {
            result.write(*returned.as_ref().unwrap_or(&lunatik_ValueRef::NONE));
        }
        returned.map(drop)
    })
}
