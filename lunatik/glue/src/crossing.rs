//! The two crossings that must be cheap: a script calling a Lua builtin, and Lua calling a script's function.
//!
//! Both work on Lua's stack directly. Integers and floats cross here; every other value, and every message
//! about a wrong one, is left to `convert.rs`.
//!
//! A Lua error is a long jump, which must pass over no Rust frame that has something to drop. So only
//! [`call`] uses parts of Lua's interface that can raise one. The rest keep to those that
//! cannot, and to mlua, which protects its own.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lunatik_base::{Error, Result};
use lunatik_compiler::Declarations;
use lunatik_engine::Reply;
use lunatik_lso::{BuiltinRef, Image, Signature, Type, Value};
use lunatik_state::{Binding, Builtins, CallBudget, Caller, Context, ScriptId, calls};
use mlua::ffi::lua_State;
use mlua::{Function, IntoLua, LightUserData, Lua, Table, Value as LuaValue, ffi};
use smallvec::SmallVec;

use crate::glue::{Crossing, Entered, Glue};
use crate::vm::{INTEGERS, Reader, fence};

/// Stack slots beside the arguments: a function, a handle, and what mlua and we need to push one value.
const SPARE_SLOTS: c_int = 8;
/// A call with more arguments than this, or with other types, has them read by mlua.
const FEW_NUMBERS: usize = 4;

// The upvalues of `call`.
const CROSSING: c_int = ffi::lua_upvalueindex(1);
const SCRIPT_METATABLE: c_int = ffi::lua_upvalueindex(2);
const GENERAL_CALL: c_int = ffi::lua_upvalueindex(3);

/// `call_method(metatable, general)` in Lua, which returns `script:call` for handles with that metatable.
/// What it cannot do itself it passes to `general(id, ...)`, which returns a result or `nil` and a message.
pub fn call_method(crossing: &Arc<Crossing>, lua: &Lua) -> mlua::Result<Function> {
    // A host may keep the Lua beyond its state.
    lua.set_app_data(crossing.clone());
    let crossing = LightUserData(Arc::as_ptr(crossing).cast_mut().cast());
    // SAFETY: the stack has the three upvalues of `call`, and the Lua now keeps the first alive.
    let close = |lua: &Lua, upvalues: (LightUserData, Table, Function)| unsafe {
        lua.exec_raw::<Function>(upvalues, |lua| ffi::lua_pushcclosure(lua, call, 3))
    };
    lua.create_function(close)?.bind(crossing)
}

/// What became of a call from Lua.
enum Called {
    /// Its result is on the stack.
    Returned,
    /// A message is on the stack.
    Failed,
    /// There was no memory even for the message.
    Exhausted,
    /// Nothing was done, and the stack is as it was.
    Declined,
}

/// `script:call(function, ...)`.
unsafe extern "C-unwind" fn call(lua: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with free stack slots and the upvalues from `call_method`, of which the first
    // outlives it. `lend` keeps `entered` alive while it is set, on the thread that is running this Lua.
    // Errors jump over a frame with nothing to drop.
    unsafe {
        let count = ffi::lua_gettop(lua);
        let is_handle = count > 0
            && ffi::lua_type(lua, 1) == ffi::LUA_TTABLE
            && ffi::lua_getmetatable(lua, 1) != 0
            && ffi::lua_rawequal(lua, -1, SCRIPT_METATABLE) != 0;
        if !is_handle {
            return ffi::luaL_error(lua, c"call is a method: write script:call(...)".as_ptr());
        }
        let has_id = ffi::lua_rawgeti(lua, 1, 1) == ffi::LUA_TNUMBER;
        let id = ScriptId::from_bits(ffi::lua_tointeger(lua, -1));

        let crossing = &*ffi::lua_touserdata(lua, CROSSING).cast::<Crossing>();
        let called = match crossing.entered.load(Relaxed).cast::<Entered>().as_ref() {
            // Only a callback of mlua's own tells it to work on a coroutine's stack, as a builtin would need.
            Some(&(glue, cx)) if has_id && lua == glue.main.state() && !cx.state.is_closed() => {
                catch_unwind(AssertUnwindSafe(|| call_script(glue, lua, cx, id, count - 2)))
                    .unwrap_or_else(|_| push_message(glue, &"the call met an internal error"))
            }
            _ => Called::Declined,
        };
        match called {
            Called::Returned => return 1,
            Called::Failed => {}
            Called::Exhausted => _ = ffi::lua_pushstring(lua, c"not enough memory".as_ptr()),
            Called::Declined => {
                ffi::lua_replace(lua, 1);
                ffi::lua_settop(lua, count);
                ffi::lua_pushvalue(lua, GENERAL_CALL);
                ffi::lua_insert(lua, 1);
                ffi::lua_call(lua, count, 2);
                if ffi::lua_isnil(lua, -1) != 0 {
                    ffi::lua_pop(lua, 1);
                    return 1;
                }
            }
        }
        ffi::luaL_where(lua, 1);
        ffi::lua_insert(lua, -2);
        ffi::lua_concat(lua, 2);
        ffi::lua_error(lua)
    }
}

// In each unsafe function below, `lua` is the coroutine on which mlua is working, with `SPARE_SLOTS` free.

/// Calls the function that index 2 of the stack names, with the `count` arguments that follow.
#[inline(always)]
unsafe fn call_script(glue: &Glue, lua: *mut lua_State, cx: Context, id: ScriptId, count: c_int) -> Called {
    // Numbers have nothing to drop, so each is built in place.
    let mut numbers = [const { ManuallyDrop::new(Value::Integer(0)) }; FEW_NUMBERS];
    let mut core = cx.core();
    let Some(entry) = core.scripts.lookup(id) else { return Called::Declined };
    let image = entry.script.program().image();
    // SAFETY: the caller's promise; `ManuallyDrop` has the layout of what it holds.
    unsafe {
        let Some((function, parameters)) = read_callee(glue, lua, image, count) else {
            return Called::Declined;
        };
        let mut filled = 0;
        for ((number, &ty), index) in numbers.iter_mut().zip(parameters).zip(3..) {
            let Some(value) = read_number(lua, index, ty) else { break };
            *number = ManuallyDrop::new(value);
            filled += 1;
        }
        if filled == parameters.len() {
            drop(core);
            let arguments = slice::from_raw_parts(numbers.as_ptr().cast(), filled);
            return call_with(glue, lua, cx, id, function, arguments);
        }
        // mlua may allocate, and a finaliser then call back in.
        let (parameters, mut reader) = (SmallVec::<[Type; 16]>::from_slice(parameters), glue.types.reader());
        drop(core);
        let read = |(&ty, index)| read(glue, lua, index, ty, &mut reader).ok();
        match parameters.iter().zip(3..).map(read).collect::<Option<SmallVec<[Value; 4]>>>() {
            Some(arguments) => call_with(glue, lua, cx, id, function, &arguments),
            None => Called::Declined,
        }
    }
}

/// The number and parameters of the function, if there is one and it takes `count` arguments.
#[inline(always)]
unsafe fn read_callee<'a>(
    glue: &Glue,
    lua: *mut lua_State,
    image: &'a Image,
    count: c_int,
) -> Option<(u32, &'a [Type])> {
    let count = usize::try_from(count).ok()?;
    // SAFETY: the caller's promise. A string stays on the stack while its bytes are borrowed.
    let function = unsafe {
        if ffi::lua_type(lua, 2) == ffi::LUA_TSTRING {
            let mut length = 0;
            let name = ffi::lua_tolstring(lua, 2, &mut length).cast();
            glue.crossing.find_function(image, slice::from_raw_parts(name, length))?
        } else if ffi::lua_isinteger(lua, 2) != 0 {
            usize::try_from(ffi::lua_tointeger(lua, 2)).ok()?
        } else {
            return None;
        }
    };
    let parameters = &image.functions().get(function)?.parameters;
    (parameters.len() == count).then_some((function as u32, parameters))
}

unsafe fn call_with(
    glue: &Glue,
    lua: *mut lua_State,
    cx: Context,
    id: ScriptId,
    function: u32,
    arguments: &[Value],
) -> Called {
    let started = calls::start_call(cx, id, function, arguments, CallBudget::Unlimited);
    // SAFETY: the caller's promise.
    unsafe {
        if matches!(&started, Ok(calls::Progress::Returned(result)) if push_number(lua, result.as_ref())) {
            fence::hook_if_overdue();
            return Called::Returned;
        }
        let result = started.and_then(|progress| calls::finish_call_from_glue(cx, id, progress));
        fence::hook_if_overdue();
        match result.and_then(|value| Ok(push(glue, lua, value.as_ref())?)) {
            Ok(()) => Called::Returned,
            Err(error) => push_message(glue, &error),
        }
    }
}

#[inline(always)]
unsafe fn push(glue: &Glue, lua: *mut lua_State, value: Option<&Value>) -> mlua::Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match value {
            _ if push_number(lua, value) => Ok(()),
            Some(Value::String(text)) => push_any(glue, &**text),
            other => push_any(glue, other.map(|value| glue.types.to_lua(&glue.lua, value)).transpose()?),
        }
    }
}

#[inline(never)]
unsafe fn push_any(glue: &Glue, value: impl IntoLua) -> mlua::Result<()> {
    // SAFETY: the caller has reserved stack space.
    glue.lua.exec_raw_lua(|raw| unsafe { raw.push(value) })
}

#[cold]
unsafe fn push_message(glue: &Glue, message: &dyn std::fmt::Display) -> Called {
    // SAFETY: the caller has reserved stack space.
    unsafe { push_any(glue, message.to_string()) }.map_or(Called::Exhausted, |()| Called::Failed)
}

#[inline(never)]
unsafe fn read(
    glue: &Glue,
    lua: *mut lua_State,
    index: c_int,
    ty: Type,
    reader: &mut Reader,
) -> Result<Value, String> {
    // SAFETY: the caller's promise.
    let value = glue.lua.exec_raw_lua(|raw| unsafe {
        ffi::lua_pushvalue(lua, index);
        raw.pop::<LuaValue>()
    });
    reader.read(&value.map_err(|error| error.to_string())?, ty)
}

/// The value at that index of the stack, if it is plainly an integer or a float as wanted.
#[inline(always)]
unsafe fn read_number(lua: *mut lua_State, index: c_int, wanted: Type) -> Option<Value> {
    // SAFETY: the caller has a value at that index, and none of these raises an error.
    unsafe {
        let integer = (ffi::lua_isinteger(lua, index) != 0).then(|| ffi::lua_tointeger(lua, index));
        match (wanted, integer) {
            (Type::Integer, Some(integer)) if INTEGERS.contains(&integer) => {
                Some(Value::Integer(integer as i32))
            }
            (Type::Float, Some(integer)) => Some(Value::Float(integer as f32)),
            (Type::Float, None) if ffi::lua_type(lua, index) == ffi::LUA_TNUMBER => {
                Some(Value::Float(ffi::lua_tonumber(lua, index) as f32))
            }
            _ => None,
        }
    }
}

/// Pushes an integer, a float, or `nil` for nothing, and returns whether it was one of those.
#[inline(always)]
unsafe fn push_number(lua: *mut lua_State, value: Option<&Value>) -> bool {
    // SAFETY: the caller has reserved stack space, and none of these allocates.
    unsafe {
        match value {
            None => ffi::lua_pushnil(lua),
            Some(Value::Integer(integer)) => ffi::lua_pushinteger(lua, (*integer).into()),
            Some(Value::Float(float)) => ffi::lua_pushnumber(lua, (*float).into()),
            Some(_) => return false,
        }
    }
    true
}

#[cold]
fn boxed(error: mlua::Error) -> Box<Error> {
    Box::new(error.into())
}

/// The error for what a protected call has caught.
#[cold]
fn error_of(status: c_int, raised: LuaValue) -> Box<Error> {
    boxed(match raised {
        _ if status == ffi::LUA_ERRMEM => mlua::Error::MemoryError(String::new()),
        LuaValue::Error(error) => *error,
        LuaValue::String(message) => mlua::Error::RuntimeError(message.to_string_lossy()),
        other => other.to_string().map_or_else(|error| error, mlua::Error::RuntimeError),
    })
}

/// Calls the function that glue gave for `builtin`, if it gave one. What is returned stays small enough
/// for the processor's registers.
#[inline(always)]
fn answer(
    glue: &Glue,
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
    result: &mut Option<Value>,
) -> Option<Result<(), Box<Error>>> {
    // SAFETY: mlua holds its lock and names the coroutine, stack space is reserved first, and the call is protected.
    glue.lua.exec_raw_lua(|raw| unsafe {
        let (lua, count) = (raw.state(), arguments.len() as c_int);
        if ffi::lua_checkstack(lua, count + SPARE_SLOTS) == 0 {
            return Some(Err(boxed(mlua::Error::StackError)));
        }
        // The slots above are ours, and none is to be closed.
        let _truncate = scopeguard::guard(ffi::lua_gettop(lua), |top| ffi::lua_settop(lua, top));
        let (result_type, owner) = {
            let (registered, mut core) = (glue.registered.borrow(), cx.core());
            let signature = core.scripts.lookup(id)?.script.program().image().builtin_signature(builtin);
            let callback = match builtin {
                BuiltinRef::Standard(builtin) => registered.standard(builtin)?,
                BuiltinRef::Import(_) => registered.import(signature)?,
            };
            if let Err(error) = raw.push(&glue.types.handles).and_then(|()| raw.push(&callback.function)) {
                return Some(Err(boxed(error)));
            }
            (signature.result, callback.owner)
        };
        Some(glue.fenced_alone(cx, || {
            let is_known = ffi::lua_rawgeti(lua, -2, (id.to_bits() as u32).into()) == ffi::LUA_TTABLE && {
                ffi::lua_rawgeti(lua, -1, 1);
                let found = ffi::lua_tointeger(lua, -1);
                ffi::lua_pop(lua, 1);
                found == id.to_bits()
            };
            if !is_known {
                ffi::lua_pop(lua, 1);
                raw.push(glue.script_handle(cx, id)?).map_err(boxed)?;
            }
            for argument in arguments {
                push(glue, lua, Some(argument)).map_err(boxed)?;
            }
            match glue.on_behalf_of(owner, || ffi::lua_pcall(lua, count + 1, 1, 0)) {
                ffi::LUA_OK => {}
                status => return Err(error_of(status, raw.pop().map_err(boxed)?)),
            }
            if let Some(ty) = result_type {
                if let Some(number) = read_number(lua, -1, ty) {
                    *result = Some(number);
                } else if cx.core().scripts.lookup(id).is_some_and(|entry| entry.wants_answer_now()) {
                    let value = read(glue, lua, -1, ty, &mut glue.types.reader());
                    *result = Some(value.map_err(|error| Error::Lua(format!("its result: {error}")))?);
                }
            }
            Ok(())
        }))
    })
}

impl Builtins for Glue {
    fn declarations(&self) -> Arc<Declarations> {
        self.registered.borrow().declarations.clone()
    }

    fn bind(&self, signature: &Signature) -> Option<Binding> {
        self.registered.borrow().replaces(signature).then_some(Binding { slot: 0, is_reentrant: true })
    }

    fn call(&self, _: usize, caller: &mut Caller) -> Reply {
        let id = caller.script();
        let Some((cx, call)) = caller.as_stopped() else { return Reply::Declined };
        match answer(self, cx, id, call.builtin, call.arguments, &mut call.result) {
            None => Reply::Declined,
            Some(Ok(())) => Reply::Done,
            Some(Err(error)) => Reply::Fault(error.to_string()),
        }
    }
}
