//! The Rust types that a builtin's function may take and return.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::{Type, Value};
use lunatik_state::Caller;
use lunatik_world_model::{Key, Rotation, Text, Vector};

use super::bulk::Bulk;

/// The type of a parameter. A `&str` takes a key's text too, and a [`Key`] is null unless the text spells one.
pub trait Argument {
    /// The same type, for as long as the call lasts.
    type Borrowed<'a>;

    fn suits(ty: Type) -> bool;
    /// It adds a text or a list to the bulk.
    fn read<'a>(value: ValueRef<'a>, bulk: &mut Bulk) -> Option<Self::Borrowed<'a>>;
}

macro_rules! arguments {
    ($($rust:ty, $borrowed:ty: $($lsl:ident)|+, |$inner:ident| $read:expr;)*) => {$(
        impl Argument for $rust {
            type Borrowed<'a> = $borrowed;

            fn suits(ty: Type) -> bool {
                matches!(ty, $(Type::$lsl)|+)
            }

            #[allow(unused_parens, reason = "most have one pattern")]
            #[inline(always)]
            fn read<'a>(value: ValueRef<'a>, bulk: &mut Bulk) -> Option<Self::Borrowed<'a>> {
                let ($(ValueRef::$lsl($inner))|+) = value else { return None };
                bulk.add(value);
                Some($read)
            }
        }
    )*};
}

arguments! {
    i32, i32: Integer, |integer| integer;
    bool, bool: Integer, |integer| integer != 0;
    f32, f32: Float, |float| float;
    &str, &'a str: String | Key, |text| text;
    Key, Key: String | Key, |text| Key::parse(text);
    Vector, Vector: Vector, |members| members.into();
    Rotation, Rotation: Rotation, |members| members.into();
    ListRef<'_>, ListRef<'a>: List, |items| items;
}

/// The type of a result. `None` gives the zero of its type, which for a key is `NULL_KEY`. An `Err` faults the script.
pub trait Answer: Sized {
    fn suits(ty: Option<Type>) -> bool;
    fn give(self, caller: &mut Caller) -> Result<()>;

    /// The same, in one copy for each type, which hundreds of builtins share.
    #[inline(never)]
    fn give_by_call(self, caller: &mut Caller) -> Result<()> {
        self.give(caller)
    }
}

macro_rules! answers {
    ($($rust:ty: $lsl:pat, |$own:ident, $caller:ident| $give:expr;)*) => {$(
        impl Answer for $rust {
            #[allow(clippy::redundant_pattern_matching, reason = "one of the patterns is `Some(_)`")]
            fn suits(ty: Option<Type>) -> bool {
                matches!(ty, $lsl)
            }

            #[inline(always)]
            fn give(self, $caller: &mut Caller) -> Result<()> {
                let $own = self;
                $give;
                Ok(())
            }
        }
    )*};
}

#[inline(always)]
fn set(caller: &mut Caller, value: ValueRef) {
    caller.set_result(value);
}

answers! {
    i32: Some(Type::Integer), |integer, caller| set(caller, ValueRef::Integer(integer));
    bool: Some(Type::Integer), |truth, caller| set(caller, ValueRef::Integer(truth.into()));
    f32: Some(Type::Float), |float, caller| set(caller, ValueRef::Float(float));
    Key: Some(Type::Key), |key, caller| key.with_text(|text| set(caller, ValueRef::Key(text)));
    &'static str: Some(Type::String | Type::Key), |text, caller| set(caller, ValueRef::String(text));
    String: Some(Type::String | Type::Key), |text, caller| set(caller, ValueRef::String(&text));
    Text: Some(Type::String | Type::Key), |text, caller| set(caller, ValueRef::String(&text));
    Vector: Some(Type::Vector), |vector, caller| set(caller, ValueRef::Vector(vector.members()));
    Rotation: Some(Type::Rotation), |rotation, caller| set(caller, ValueRef::Rotation(rotation.members()));
    Vec<Value>: Some(Type::List), |items, caller| set(caller, ValueRef::List(items[..].into()));
    Value: Some(_), |value, caller| set(caller, (&value).into());
}

impl Answer for () {
    fn suits(ty: Option<Type>) -> bool {
        ty.is_none()
    }

    #[inline]
    fn give(self, _: &mut Caller) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn give_by_call(self, _: &mut Caller) -> Result<()> {
        Ok(())
    }
}

impl<T: Answer + Default> Answer for Option<T> {
    fn suits(ty: Option<Type>) -> bool {
        T::suits(ty)
    }

    #[inline]
    fn give(self, caller: &mut Caller) -> Result<()> {
        self.unwrap_or_default().give(caller)
    }
}

impl<T: Answer> Answer for Result<T> {
    fn suits(ty: Option<Type>) -> bool {
        T::suits(ty)
    }

    #[inline]
    fn give(self, caller: &mut Caller) -> Result<()> {
        self?.give(caller)
    }
}
