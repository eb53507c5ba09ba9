//! Rust's types for LSL's, from which a closure or a call gets its signature.

use std::fmt::Display;

use std::marker::PhantomData;

use lunatik_engine::{ListRef, Reply, ValueRef};
use lunatik_lso::{Type, Value};
use lunatik_state::{Caller, Token};

/// LSL's `key`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(pub String);

/// A `key` that is borrowed from the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyRef<'a>(pub &'a str);

/// LSL's `vector`: x, y and z.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector(pub [f32; 3]);

/// LSL's `rotation`: x, y, z and s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rotation(pub [f32; 4]);

/// A type that a builtin may take or return. A `bool` is an integer.
pub trait LslValue: Sized {
    /// What LSL calls it.
    const TYPE: Type;
    /// Gives `None` for a value of another type.
    fn from_value(value: Value) -> Option<Self>;
    /// Gives a value of [`Self::TYPE`].
    fn into_value(self) -> Value;

    /// Makes it the caller's result. LSL's own types do so without making a [`Value`].
    #[inline(always)]
    fn give(self, caller: &mut Caller) {
        caller.set_result(&self.into_value());
    }
}

macro_rules! lsl_values {
    ($($rust:ty: $lsl:ident, |$inner:ident| $from:expr, |$own:ident| $into:expr $(, $lent:expr)?;)*) => {$(
        impl LslValue for $rust {
            const TYPE: Type = Type::$lsl;

            #[inline(always)]
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$lsl($inner) = value { Some($from) } else { None }
            }

            #[inline(always)]
            fn into_value(self) -> Value {
                let $own = self;
                Value::$lsl($into)
            }

            $(#[inline(always)]
            fn give(self, caller: &mut Caller) {
                let $own = self;
                caller.set_result(ValueRef::$lsl($lent));
            })?
        }
    )*};
}

lsl_values! {
    i32: Integer, |integer| integer, |integer| integer, integer;
    bool: Integer, |integer| integer != 0, |truth| truth.into(), truth.into();
    f32: Float, |float| float, |float| float, float;
    String: String, |text| text.to_string(), |text| text.into(), &text;
    Key: Key, |text| Key(text.to_string()), |key| key.0.into(), &key.0;
    Vector: Vector, |members| Vector(members), |vector| vector.0, [vector.0[0], vector.0[1], vector.0[2]];
    Rotation: Rotation, |members| Rotation(members), |rotation| rotation.0, rotation.0;
    Vec<Value>: List, |items| items.to_vec(), |items| items.into();
}

/// What a builtin may return: an [`LslValue`], `()`, a [`Later`], or a `Result` of one, whose error faults the script.
pub trait BuiltinResult: Sized {
    /// The builtin's result type.
    const TYPE: Option<Type>;
    /// The result, or the text of the fault.
    fn into_answer(self) -> Result<Option<Value>, String>;

    /// Gives the caller that answer.
    #[inline(always)]
    fn reply(self, caller: &mut Caller) -> Reply {
        reply_with(caller, self.into_answer())
    }
}

impl<T: LslValue> BuiltinResult for T {
    const TYPE: Option<Type> = Some(<T as LslValue>::TYPE);

    #[inline(always)]
    fn into_answer(self) -> Result<Option<Value>, String> {
        Ok(Some(self.into_value()))
    }

    #[inline(always)]
    fn reply(self, caller: &mut Caller) -> Reply {
        self.give(caller);
        Reply::Done
    }
}

impl BuiltinResult for () {
    const TYPE: Option<Type> = None;

    #[inline(always)]
    fn into_answer(self) -> Result<Option<Value>, String> {
        Ok(None)
    }
}

impl<T: BuiltinResult, E: Display> BuiltinResult for Result<T, E> {
    const TYPE: Option<Type> = T::TYPE;

    #[inline(always)]
    fn into_answer(self) -> Result<Option<Value>, String> {
        self.map_err(|error| error.to_string())?.into_answer()
    }

    #[inline(always)]
    fn reply(self, caller: &mut Caller) -> Reply {
        self.map_or_else(|error| Reply::Fault(error.to_string()), |result| result.reply(caller))
    }
}

#[inline(always)]
pub(crate) fn reply_with(caller: &mut Caller, answer: Result<Option<Value>, String>) -> Reply {
    match answer {
        Ok(Some(result)) => caller.set_result(&result),
        Ok(None) => {}
        Err(reason) => return Reply::Fault(reason),
    }
    Reply::Done
}

/// What a builtin may take: an [`LslValue`], or a `&str`, [`KeyRef`] or [`ListRef`], which are not copied.
pub trait Parameter {
    /// What LSL calls it.
    const TYPE: Type;
    /// The same type, for as long as the call lasts.
    type Borrowed<'a>;

    /// Gives `None` for a value of another type.
    fn read(value: ValueRef<'_>) -> Option<Self::Borrowed<'_>>;
}

impl<T: LslValue> Parameter for T {
    const TYPE: Type = <T as LslValue>::TYPE;
    type Borrowed<'a> = T;

    #[inline(always)]
    fn read(value: ValueRef) -> Option<T> {
        if value.ty() == <T as LslValue>::TYPE { T::from_value(value.to_value()) } else { None }
    }
}

macro_rules! borrowed_parameters {
    ($($rust:ty: $lsl:ident, $borrowed:ty, |$inner:ident| $from:expr;)*) => {$(
        impl Parameter for $rust {
            const TYPE: Type = Type::$lsl;
            type Borrowed<'a> = $borrowed;

            #[inline(always)]
            fn read(value: ValueRef<'_>) -> Option<Self::Borrowed<'_>> {
                if let ValueRef::$lsl($inner) = value { Some($from) } else { None }
            }
        }
    )*};
}

borrowed_parameters! {
    &str: String, &'a str, |text| text;
    KeyRef<'_>: Key, KeyRef<'a>, |text| KeyRef(text);
    ListRef<'_>: List, ListRef<'a>, |items| items;
}

/// The result of a builtin that will be answered with a `T` later. It gives the builtin its type.
pub struct Later<T>(PhantomData<fn(T)>);

impl<T: BuiltinResult> Later<T> {
    /// Has the caller wait, and hands `keep` the token that ends the wait.
    pub fn new(caller: &mut Caller, keep: impl FnOnce(Token)) -> Self {
        keep(caller.token());
        Self(PhantomData)
    }
}

impl<T: BuiltinResult> BuiltinResult for Later<T> {
    const TYPE: Option<Type> = T::TYPE;

    fn into_answer(self) -> Result<Option<Value>, String> {
        Ok(None)
    }
}

/// The arguments of a typed call: a tuple of up to eight [`LslValue`]s.
pub trait Arguments {
    /// What LSL calls them.
    const TYPES: &[Type];

    /// Gives them as values of those types.
    fn into_values(self) -> impl AsRef<[Value]>;
}

/// The result of a typed call: an [`LslValue`], or `()`.
pub trait CallResult: Sized {
    /// What LSL calls it.
    const TYPE: Option<Type>;

    /// Gives `None` for a result of another type.
    fn from_result(result: Option<Value>) -> Option<Self>;
}

impl<T: LslValue> CallResult for T {
    const TYPE: Option<Type> = Some(<T as LslValue>::TYPE);

    #[inline(always)]
    fn from_result(result: Option<Value>) -> Option<T> {
        T::from_value(result?)
    }
}

impl CallResult for () {
    const TYPE: Option<Type> = None;

    fn from_result(_: Option<Value>) -> Option<()> {
        Some(())
    }
}
