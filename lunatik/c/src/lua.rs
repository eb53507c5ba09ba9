//! The ways into a state's Lua, and the text that comes back from a state.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use lunatik::mlua::chunk::ChunkMode;
use lunatik::mlua::ffi::lua_State;
use lunatik::mlua::{self, LightUserData, Lua};

use crate::state::lunatik_State;
use crate::status::{Failure, LUNATIK_ERRSYNTAX, Outcome, bytes, report, report_pointer, text};
use crate::value::{self, lunatik_Value};

pub type lua_CFunction = Option<unsafe extern "C-unwind" fn(*mut lua_State) -> c_int>;

/// Gives the text that `make` returns to the caller, who gets NULL and 0 if there is none or it fails.
///
/// # Safety
/// Each pointer is null or valid.
unsafe fn return_text(
    state: *mut lunatik_State,
    result: *mut *mut c_char,
    size: *mut usize,
    make: impl FnOnce(&lunatik_State) -> Outcome<Option<Vec<u8>>>,
) -> c_int {
    // SAFETY: the caller's promise.
    report(|| unsafe {
        if result.is_null() != size.is_null() {
            return Err(Failure::argument("give both a result and its size, or neither"));
        } else if !result.is_null() {
            (*result, *size) = (ptr::null_mut(), 0);
        }
        let own = lunatik_State::borrow(state)?;
        if let Some(text) = make(own)?.filter(|_| !result.is_null()) {
            (*result, *size) = (own.allocate_copy(&[&text[..], b"\0"].concat())?, text.len() + 1);
        }
        Ok(())
    })
}

fn run(
    own: &lunatik_State,
    work: impl FnOnce(&Lua) -> mlua::Result<mlua::Value>,
) -> Outcome<Option<Vec<u8>>> {
    let mut is_syntax = false;
    let shown = own.state.lock()?.with_lua(|lua| {
        match work(lua).inspect_err(|error| is_syntax = matches!(error, mlua::Error::SyntaxError { .. }))? {
            mlua::Value::Nil => Ok(None),
            mlua::Value::String(text) => Ok(Some(text.as_bytes().to_vec())),
            other => Ok(Some(other.to_string()?.into_bytes())),
        }
    });
    shown.map_err(|error| if is_syntax { Failure::new(LUNATIK_ERRSYNTAX, error) } else { error.into() })
}

/// The state's Lua, for use only between lunatik_lock and lunatik_unlock. Errors and time are then the
/// caller's to guard against, which lunatik_runcfunction does for it. Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_getluastate(state: *mut lunatik_State) -> *mut lua_State {
    report_pointer(|| {
        // SAFETY: the caller passes a state.
        let locked = unsafe { lunatik_State::borrow(state) }?.state.lock()?;
        Ok(locked.with_lua(|lua| Ok(lua.current_thread().state()))?)
    })
}

/// Runs Lua statements. `result` gets the first result as text, or NULL for nil, and `size` its bytes with the
/// closing NUL; pass both to lunatik_free. They may both be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_runstring(
    state: *mut lunatik_State,
    code: *const c_char,
    result: *mut *mut c_char,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller passes a state, a string and places for the result.
    unsafe {
        return_text(state, result, size, |own| {
            let code = bytes(code, "the code")?;
            run(own, |lua| lua.load(code).set_name("=string").set_mode(ChunkMode::Text).call(()))
        })
    }
}

/// Calls `function` in protected mode, with `ud` as a light userdata at index 1. The result is as for
/// lunatik_runstring.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_runcfunction(
    state: *mut lunatik_State,
    function: lua_CFunction,
    ud: *mut c_void,
    result: *mut *mut c_char,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller passes a state, a function that keeps to Lua's rules, and places for the result.
    unsafe {
        return_text(state, result, size, |own| {
            let function = function.ok_or_else(|| Failure::argument("the function is NULL"))?;
            run(own, |lua| lua.create_c_function(function)?.call(LightUserData(ud)))
        })
    }
}

/// Calls a global Lua function. `result` may be NULL; otherwise pass it to lunatik_freevalue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_calllua(
    state: *mut lunatik_State,
    function: *const c_char,
    arguments: *const lunatik_Value,
    count: usize,
    result: *mut lunatik_Value,
) -> c_int {
    // SAFETY: the caller passes a state, a string, that many values and a place for the result.
    report(|| unsafe {
        value::call_with(state, arguments, count, result, |own, arguments| {
            Ok(own.state.lock()?.call_lua(text(function, "the function's name")?, arguments)?)
        })
    })
}

/// Takes the lines that the state has logged since the last call: what scripts say, what Lua prints, and
/// faults. The result is as for lunatik_runstring, and NULL if there are none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_readlog(
    state: *mut lunatik_State,
    result: *mut *mut c_char,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller passes a state and places for the result.
    unsafe {
        return_text(state, result, size, |own| {
            let lines = own.state.read_log(&mut own.log_cursor.lock());
            let show = |line: &lunatik::report::LogLine| match &line.script {
                Some(script) => format!("{script}: {}\n", line.text),
                None => format!("{}\n", line.text),
            };
            Ok((!lines.is_empty()).then(|| lines.iter().map(show).collect::<String>().into_bytes()))
        })
    }
}
