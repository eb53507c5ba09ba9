//! Rust's types for LSL's, from which a closure gets its signature.

use std::fmt::Display;

use lunatik_lso::{Type, Value};

/// LSL's `key`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(pub String);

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
}

macro_rules! lsl_values {
    ($($rust:ty: $lsl:ident, |$inner:ident| $from:expr, |$own:ident| $into:expr;)*) => {$(
        impl LslValue for $rust {
            const TYPE: Type = Type::$lsl;

            fn from_value(value: Value) -> Option<Self> {
                if let Value::$lsl($inner) = value { Some($from) } else { None }
            }

            fn into_value(self) -> Value {
                let $own = self;
                Value::$lsl($into)
            }
        }
    )*};
}

lsl_values! {
    i32: Integer, |integer| integer, |integer| integer;
    bool: Integer, |integer| integer != 0, |truth| truth.into();
    f32: Float, |float| float, |float| float;
    String: String, |text| text.to_string(), |text| text.into();
    Key: Key, |text| Key(text.to_string()), |key| key.0.into();
    Vector: Vector, |members| Vector(members), |vector| vector.0;
    Rotation: Rotation, |members| Rotation(members), |rotation| rotation.0;
    Vec<Value>: List, |items| items.to_vec(), |items| items.into();
}

/// What a builtin may return: an [`LslValue`], `()`, or a `Result` of either, whose error faults the script.
pub trait BuiltinResult {
    /// The builtin's result type.
    const TYPE: Option<Type>;
    /// The result, or the text of the fault.
    fn into_answer(self) -> Result<Option<Value>, String>;
}

impl<T: LslValue> BuiltinResult for T {
    const TYPE: Option<Type> = Some(T::TYPE);

    fn into_answer(self) -> Result<Option<Value>, String> {
        Ok(Some(self.into_value()))
    }
}

impl BuiltinResult for () {
    const TYPE: Option<Type> = None;

    fn into_answer(self) -> Result<Option<Value>, String> {
        Ok(None)
    }
}

impl<T: BuiltinResult, E: Display> BuiltinResult for Result<T, E> {
    const TYPE: Option<Type> = T::TYPE;

    fn into_answer(self) -> Result<Option<Value>, String> {
        self.map_err(|error| error.to_string())?.into_answer()
    }
}

/// A closure of up to eight [`LslValue`]s that returns a [`BuiltinResult`].
pub trait BuiltinFn<Arguments>: Send + 'static {
    /// The types of its parameters and of its result.
    fn types() -> (Vec<Type>, Option<Type>);
    /// Calls it with arguments of those types.
    fn call(&mut self, arguments: Vec<Value>) -> Result<Option<Value>, String>;
}

macro_rules! builtin_fns {
    (@one $($parameter:ident)*) => {
        impl<Closure, R: BuiltinResult, $($parameter: LslValue),*> BuiltinFn<($($parameter,)*)> for Closure
        where
            Closure: FnMut($($parameter),*) -> R + Send + 'static,
        {
            fn types() -> (Vec<Type>, Option<Type>) {
                (vec![$(<$parameter as LslValue>::TYPE),*], R::TYPE)
            }

            #[allow(unused_mut, unused_variables, reason = "a closure may have no parameters")]
            fn call(&mut self, arguments: Vec<Value>) -> Result<Option<Value>, String> {
                let mut arguments = arguments.into_iter();
                self($(arguments.next().and_then($parameter::from_value).ok_or("wrong arguments")?),*).into_answer()
            }
        }
    };
    () => { builtin_fns!(@one); };
    ($first:ident $($rest:ident)*) => {
        builtin_fns!(@one $first $($rest)*);
        builtin_fns!($($rest)*);
    };
}

builtin_fns!(A B C D E F G H);
