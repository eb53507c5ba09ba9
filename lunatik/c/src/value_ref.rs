//! Borrowed values, in both directions: C reads a script's in place, and the library reads C's before it returns.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use lunatik::{Caller, ListRef, Type, Value, ValueRef};

use crate::handle::{borrow, put};
use crate::status::{Failure, LUNATIK_ERRTYPE, Outcome, items, report};

/// No value: the result of a function that returns nothing.
pub const LUNATIK_TNONE: c_int = 0;
/// In `as.integer`.
pub const LUNATIK_TINTEGER: c_int = 1;
/// In `as.number`.
pub const LUNATIK_TFLOAT: c_int = 2;
/// In `as.text`.
pub const LUNATIK_TSTRING: c_int = 3;
/// In `as.text`.
pub const LUNATIK_TKEY: c_int = 4;
/// In `as.vector`.
pub const LUNATIK_TVECTOR: c_int = 5;
/// In `as.rotation`.
pub const LUNATIK_TROTATION: c_int = 6;
/// In `as.list`.
pub const LUNATIK_TLIST: c_int = 7;

/// UTF-8 and its length in bytes. It does not end in a NUL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lunatik_Text {
    bytes: *const c_char,
    length: usize,
}

/// `count` values, none of which is a list. lunatik_list_get reads them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lunatik_ListRef {
    /// The values of a list that the program makes. It is NULL in a list from the library.
    items: *const lunatik_ValueRef,
    count: usize,
    /// Where the library keeps its list. Leave it NULL in your own.
    source: *const c_void,
}

/// The content of a lunatik_ValueRef.
#[repr(C)]
#[derive(Clone, Copy)]
pub union lunatik_RefContent {
    pub(crate) integer: i32,
    pub(crate) number: f32,
    pub(crate) text: lunatik_Text,
    pub(crate) vector: [f32; 3],
    pub(crate) rotation: [f32; 4],
    pub(crate) list: lunatik_ListRef,
}

/// A value that borrows its text or its items, such as `{LUNATIK_TINTEGER, {.integer = 7}}`. Nothing frees it.
/// An integer will do for a float, and a string and a key for each other.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lunatik_ValueRef {
    pub(crate) r#type: c_int,
    pub(crate) r#as: lunatik_RefContent,
}

impl From<&str> for lunatik_Text {
    #[inline(always)]
    fn from(text: &str) -> Self {
        Self { bytes: text.as_ptr().cast(), length: text.len() }
    }
}

impl lunatik_Text {
    /// # Safety
    /// `bytes` is null, or points to `length` bytes that outlive the result.
    pub(crate) unsafe fn read<'a>(self) -> Outcome<&'a str> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { items(self.bytes.cast::<u8>(), self.length, "a value's text") }?;
        str::from_utf8(bytes).map_err(|_| Failure::argument("a value's text is not UTF-8"))
    }
}

impl lunatik_ListRef {
    /// The library's list, if it is one.
    ///
    /// # Safety
    /// It was made by C or by [`lunatik_ValueRef::lend`], and what it borrows outlives the result.
    unsafe fn of_library<'a>(self) -> Option<ListRef<'a>> {
        if !self.items.is_null() || self.count == 0 {
            return None;
        }
        // SAFETY: only `lend` sets `source`, and the caller promises that the place is still there.
        unsafe { self.source.cast::<ListRef>().as_ref().copied() }
    }

    /// # Safety
    /// As for [`Self::of_library`].
    #[inline(never)]
    pub(crate) unsafe fn to_value(self) -> Outcome<Value> {
        // SAFETY: the caller's promise covers the items too.
        unsafe {
            if let Some(list) = self.of_library() {
                return Ok(ValueRef::List(list).to_value());
            }
            let items = items(self.items, self.count, "a list's array")?;
            items.iter().map(|item| item.read_item()).collect::<Outcome<_>>().map(Value::List)
        }
    }
}

impl lunatik_ValueRef {
    pub(crate) const NONE: Self = Self { r#type: LUNATIK_TNONE, r#as: lunatik_RefContent { integer: 0 } };

    /// Makes a slot no value, with one store.
    #[inline(always)]
    pub(crate) fn none_in(slot: &mut MaybeUninit<Self>) -> &mut Self {
        // SAFETY: the rest is a union, which needs no value.
        unsafe {
            (&raw mut (*slot.as_mut_ptr()).r#type).write(LUNATIK_TNONE);
            slot.assume_init_mut()
        }
    }

    /// Shows C a value. A list is put in `place`, and C can read it for as long as it stays there.
    #[inline(always)]
    pub(crate) fn lend<'a>(value: ValueRef<'a>, place: &mut MaybeUninit<ListRef<'a>>) -> Self {
        let (r#type, r#as) = match value {
            ValueRef::Integer(integer) => (LUNATIK_TINTEGER, lunatik_RefContent { integer }),
            ValueRef::Float(number) => (LUNATIK_TFLOAT, lunatik_RefContent { number }),
            ValueRef::String(text) => (LUNATIK_TSTRING, lunatik_RefContent { text: text.into() }),
            ValueRef::Key(text) => (LUNATIK_TKEY, lunatik_RefContent { text: text.into() }),
            ValueRef::Vector(vector) => (LUNATIK_TVECTOR, lunatik_RefContent { vector }),
            ValueRef::Rotation(rotation) => (LUNATIK_TROTATION, lunatik_RefContent { rotation }),
            ValueRef::List(list) => {
                let source = ptr::from_ref(place.write(list)).cast();
                let list = lunatik_ListRef { items: ptr::null(), count: list.len(), source };
                (LUNATIK_TLIST, lunatik_RefContent { list })
            }
        };
        Self { r#type, r#as }
    }

    /// The same into an argument's slot, with only the stores that a number needs.
    #[inline(always)]
    pub(crate) fn lend_in<'a>(
        slot: &mut MaybeUninit<Self>,
        value: ValueRef<'a>,
        place: &mut MaybeUninit<ListRef<'a>>,
    ) {
        let slot = slot.as_mut_ptr();
        // SAFETY: these only write, within the slot.
        unsafe {
            match value {
                ValueRef::Integer(integer) => {
                    ((*slot).r#type, (*slot).r#as.integer) = (LUNATIK_TINTEGER, integer)
                }
                ValueRef::Float(number) => ((*slot).r#type, (*slot).r#as.number) = (LUNATIK_TFLOAT, number),
                other => slot.write(Self::lend(other, place)),
            }
        }
    }

    /// Makes it a caller's result, unless it is no value.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub(crate) unsafe fn give(&self, caller: &mut Caller) -> Outcome {
        // SAFETY: the caller's promise. C has just stored the members one by one, so a wide load would stall.
        unsafe {
            let bits = |index: usize| (&raw const self.r#as.rotation[index]).cast::<u32>();
            let member = |index| f32::from_bits(bits(index).read_volatile());
            // Tests of a few types are faster than the indirect jump that one match of them all becomes.
            if self.r#type == LUNATIK_TVECTOR {
                caller.set_result(ValueRef::Vector([member(0), member(1), member(2)]));
            } else if self.r#type > LUNATIK_TFLOAT {
                return self.give_any(caller);
            } else if self.r#type == LUNATIK_TINTEGER {
                caller.set_result(ValueRef::Integer(self.r#as.integer));
            } else if !self.is_none() {
                return self.give_any(caller);
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(never)]
    pub(crate) unsafe fn give_any(&self, caller: &mut Caller) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { self.read(|value| caller.set_result(value)) }
    }

    #[inline(always)]
    pub(crate) fn is_none(&self) -> bool {
        self.r#type == LUNATIK_TNONE
    }

    /// Gives `work` the value. Only a list that C has made is copied for that.
    ///
    /// # Safety
    /// Here and below: the content is what the type says, and what it borrows is still there.
    pub(crate) unsafe fn read<R>(&self, work: impl FnOnce(ValueRef) -> R) -> Outcome<R> {
        // SAFETY: the caller's promise.
        unsafe {
            Ok(match self.r#type {
                LUNATIK_TINTEGER => work(ValueRef::Integer(self.r#as.integer)),
                LUNATIK_TFLOAT => work(ValueRef::Float(self.r#as.number)),
                LUNATIK_TSTRING => work(ValueRef::String(self.r#as.text.read()?)),
                LUNATIK_TKEY => work(ValueRef::Key(self.r#as.text.read()?)),
                LUNATIK_TVECTOR => work(ValueRef::Vector(self.r#as.vector)),
                LUNATIK_TROTATION => work(ValueRef::Rotation(self.r#as.rotation)),
                LUNATIK_TLIST => match self.r#as.list.of_library() {
                    Some(list) => work(ValueRef::List(list)),
                    None => work((&self.r#as.list.to_value()?).into()),
                },
                other => return Err(not_a_type(other)),
            })
        }
    }

    unsafe fn read_item(&self) -> Outcome<Value> {
        if self.r#type == LUNATIK_TLIST {
            return Err(Failure::new(LUNATIK_ERRTYPE, "a list cannot hold a list"));
        }
        // SAFETY: the caller's promise.
        unsafe { self.to_value() }
    }

    pub(crate) unsafe fn to_value(self) -> Outcome<Value> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.r#type == LUNATIK_TLIST {
                self.r#as.list.to_value()
            } else {
                self.read(|it| it.to_value())
            }
        }
    }
}

#[cold]
fn not_a_type(code: c_int) -> Failure {
    Failure::new(LUNATIK_ERRTYPE, format!("{code} is not the type of a value"))
}

/// The codes of C's types are those of an image's.
pub(crate) fn type_of_code(code: c_int) -> Outcome<Type> {
    code.try_into().ok().and_then(Type::from_code).ok_or_else(|| not_a_type(code))
}

#[inline(always)]
pub(crate) fn code_of_type(ty: Option<Type>) -> c_int {
    ty.map_or(LUNATIK_TNONE, |ty| ty.code().into())
}

/// Copies an array of values as one list, or gives nothing for an empty one.
///
/// # Safety
/// `items` is null, or points to `count` values.
#[inline(always)]
pub(crate) unsafe fn read_list(items: *const lunatik_ValueRef, count: usize) -> Outcome<Option<Value>> {
    if count == 0 {
        return Ok(None);
    }
    // SAFETY: the caller's promise.
    unsafe { lunatik_ListRef { items, count, source: ptr::null() }.to_value() }.map(Some)
}

/// Reads the item of a list at `index`, counting from 0, with no copy. The item is valid as long as the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_list_get(
    list: *const lunatik_ValueRef,
    index: usize,
    item: *mut lunatik_ValueRef,
) -> c_int {
    // SAFETY: the caller passes a value that is still valid, and a place for the item.
    report(|| unsafe {
        let value = borrow(list, "the list")?;
        if value.r#type != LUNATIK_TLIST {
            return Err(Failure::new(LUNATIK_ERRTYPE, "the value is not a list"));
        }
        let list = value.r#as.list;
        let found = match list.of_library() {
            // No item is a list, so none needs the place.
            Some(list) => {
                list.get(index).map(|item| lunatik_ValueRef::lend(item, &mut MaybeUninit::uninit()))
            }
            None => items(list.items, list.count, "a list's array")?.get(index).copied(),
        };
        let missing = || Failure::argument(format!("a list of {} items has no index {index}", list.count));
        put(item, found.ok_or_else(missing)?, "the place for the item")
    })
}
