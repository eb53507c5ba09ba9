//! Owned values. What C passes in is copied, and what it gets back is from its own allocator.

use std::ffi::{CStr, c_char, c_int};

use lunatik::Value;

use crate::handle::borrow_mut;
use crate::state::lunatik_State;
use crate::status::{Failure, Outcome, bytes, items, report};
use crate::value_ref::{
    LUNATIK_TFLOAT, LUNATIK_TINTEGER, LUNATIK_TKEY, LUNATIK_TLIST, LUNATIK_TNONE, LUNATIK_TROTATION,
    LUNATIK_TSTRING, LUNATIK_TVECTOR,
};

/// Values, none of which is a list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lunatik_List {
    items: *const lunatik_Value,
    count: usize,
}

/// A value's content. Text is UTF-8, and ends at its first NUL.
#[repr(C)]
pub union lunatik_Content {
    integer: i32,
    number: f32,
    text: *const c_char,
    vector: [f32; 3],
    rotation: [f32; 4],
    list: lunatik_List,
}

/// An argument or a result of the functions that take a script or a Lua function by name, such as
/// `{LUNATIK_TINTEGER, {.integer = 7}}`.
#[repr(C)]
pub struct lunatik_Value {
    r#type: c_int,
    r#as: lunatik_Content,
}

impl lunatik_Value {
    fn none() -> Self {
        Self { r#type: LUNATIK_TNONE, r#as: lunatik_Content { rotation: [0.0; 4] } }
    }

    /// # Safety
    /// The content is what the type says.
    unsafe fn read(&self) -> Outcome<Value> {
        // SAFETY: the caller's promise.
        unsafe {
            let text =
                || bytes(self.r#as.text, "a value's text").map(|text| String::from_utf8_lossy(text).into());
            Ok(match self.r#type {
                LUNATIK_TINTEGER => Value::Integer(self.r#as.integer),
                LUNATIK_TFLOAT => Value::Float(self.r#as.number),
                LUNATIK_TSTRING => Value::String(text()?),
                LUNATIK_TKEY => Value::Key(text()?),
                LUNATIK_TVECTOR => Value::Vector(self.r#as.vector),
                LUNATIK_TROTATION => Value::Rotation(self.r#as.rotation),
                LUNATIK_TLIST => {
                    let read = |item: &Self| match item.r#type {
                        LUNATIK_TLIST => Err(Failure::argument("a list cannot hold a list")),
                        _ => item.read(),
                    };
                    let list = items(self.r#as.list.items, self.r#as.list.count, "a list's array")?;
                    Value::List(list.iter().map(read).collect::<Outcome<_>>()?)
                }
                other => return Err(Failure::argument(format!("{other} is not the type of a value"))),
            })
        }
    }

    fn allocate(own: &lunatik_State, value: &Value) -> Outcome<Self> {
        let text = |text: &str| {
            let text = text.split('\0').next().unwrap_or_default();
            own.allocate_copy(&[text.as_bytes(), b"\0"].concat()).map(|text| lunatik_Content { text })
        };
        let (r#type, r#as) = match value {
            &Value::Integer(integer) => (LUNATIK_TINTEGER, lunatik_Content { integer }),
            &Value::Float(number) => (LUNATIK_TFLOAT, lunatik_Content { number }),
            Value::String(string) => (LUNATIK_TSTRING, text(string)?),
            Value::Key(key) => (LUNATIK_TKEY, text(key)?),
            &Value::Vector(vector) => (LUNATIK_TVECTOR, lunatik_Content { vector }),
            &Value::Rotation(rotation) => (LUNATIK_TROTATION, lunatik_Content { rotation }),
            Value::List(values) => return Self::allocate_list(own, values),
        };
        Ok(Self { r#type, r#as })
    }

    fn allocate_list(own: &lunatik_State, values: &[Value]) -> Outcome<Self> {
        let count = values.len();
        let first = if count == 0 { std::ptr::null_mut() } else { own.allocate(count * size_of::<Self>())? };
        let first = first.cast::<Self>();
        let r#as = lunatik_Content { list: lunatik_List { items: first, count } };
        let list = Self { r#type: LUNATIK_TLIST, r#as };
        // SAFETY: the block holds `count` values, and all are set before any can be freed.
        unsafe {
            (0..count).for_each(|index| first.add(index).write(Self::none()));
            for (index, value) in values.iter().enumerate() {
                first.add(index).write(Self::allocate(own, value).inspect_err(|_| list.free(own))?);
            }
        }
        Ok(list)
    }

    /// # Safety
    /// It came from `allocate`, and is not used again.
    unsafe fn free(&self, own: &lunatik_State) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.r#type {
                LUNATIK_TSTRING | LUNATIK_TKEY if !self.r#as.text.is_null() => {
                    let size = CStr::from_ptr(self.r#as.text).count_bytes() + 1;
                    own.reallocate(self.r#as.text.cast_mut().cast(), size, 0);
                }
                LUNATIK_TLIST if !self.r#as.list.items.is_null() => {
                    let lunatik_List { items, count } = self.r#as.list;
                    (0..count).for_each(|index| (*items.add(index)).free(own));
                    own.reallocate(items.cast_mut().cast(), count * size_of::<Self>(), 0);
                }
                _ => {}
            }
        }
    }
}

/// # Safety
/// `arguments` is null, or points to `count` values.
pub(crate) unsafe fn read_all(arguments: *const lunatik_Value, count: usize) -> Outcome<Vec<Value>> {
    // SAFETY: the caller's promise.
    unsafe { items(arguments, count, "the array of arguments")?.iter().map(|value| value.read()).collect() }
}

/// Gives `call` the arguments, and the caller its result, which is none if anything fails.
///
/// # Safety
/// Each pointer is null or valid. `result` may be one of the arguments.
pub(crate) unsafe fn call_with(
    state: *mut lunatik_State,
    arguments: *const lunatik_Value,
    count: usize,
    result: *mut lunatik_Value,
    call: impl FnOnce(&lunatik_State, &[Value]) -> Outcome<Option<Value>>,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        let arguments = read_all(arguments, count);
        if !result.is_null() {
            result.write(lunatik_Value::none());
        }
        let own = lunatik_State::borrow(state)?;
        if let Some(value) = call(own, &arguments?)?.filter(|_| !result.is_null()) {
            result.write(lunatik_Value::allocate(own, &value)?);
        }
    }
    Ok(())
}

/// Frees what a result holds, and leaves it of type LUNATIK_TNONE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_freevalue(state: *mut lunatik_State, value: *mut lunatik_Value) -> c_int {
    // SAFETY: the caller passes a state, and a result that came from it.
    report(|| unsafe {
        let own = lunatik_State::borrow(state)?;
        std::mem::replace(borrow_mut(value, "the value")?, lunatik_Value::none()).free(own);
        Ok(())
    })
}
