//! Closures as builtins, and tuples as arguments, for each number of parameters up to eight.

use lunatik_engine::Reply;
use lunatik_lso::{Type, Value};
use lunatik_state::Caller;

use crate::values::{Arguments, BuiltinResult, LslValue, Parameter};

/// What a [`Linker`](crate::Linker) takes: a closure of up to eight [`Parameter`]s that returns a [`BuiltinResult`].
/// It may take a `&mut` [`Caller`] before those.
pub trait IntoBuiltin<Shape>: Send + Sync + 'static {
    /// The types of its parameters and of its result.
    fn types() -> (Vec<Type>, Option<Type>);

    /// Calls it with the caller's arguments, and sets the result.
    fn answer(&self, caller: &mut Caller) -> Reply;
}

/// What [`Locked::builtin`](crate::Locked::builtin) takes: a closure of up to eight [`LslValue`]s that returns a [`BuiltinResult`].
pub trait BuiltinFn<Arguments>: Send + 'static {
    /// The types of its parameters and of its result.
    fn types() -> (Vec<Type>, Option<Type>);
    /// Calls it with arguments of those types.
    fn call(&mut self, arguments: Vec<Value>) -> Result<Option<Value>, String>;
}

const WRONG_ARGUMENTS: &str = "the arguments have other types than the host's closure takes";

#[cold]
fn wrong_arguments() -> Reply {
    Reply::Fault(WRONG_ARGUMENTS.into())
}

macro_rules! for_parameters {
    (@one $($parameter:ident)*) => {
        #[allow(non_snake_case, unused_mut, unused_variables, reason = "they are named by their types, and may be none")]
        const _: () = {
            impl<Closure, R: BuiltinResult, $($parameter: Parameter),*> IntoBuiltin<($($parameter,)*)> for Closure
            where
                Closure: Fn($($parameter),*) -> R + Send + Sync + 'static,
                Closure: for<'a> Fn($($parameter::Borrowed<'a>),*) -> R,
            {
                fn types() -> (Vec<Type>, Option<Type>) {
                    (vec![$(<$parameter as Parameter>::TYPE),*], R::TYPE)
                }

                #[inline(always)]
                fn answer(&self, caller: &mut Caller) -> Reply {
                    // This picks the second of the closure's two bounds.
                    #[allow(clippy::too_many_arguments, reason = "they are the closure's")]
                    fn call<R, $($parameter),*>(closure: impl Fn($($parameter),*) -> R, $($parameter: $parameter),*) -> R {
                        closure($($parameter),*)
                    }
                    for_parameters!(@read caller $($parameter)*);
                    let result = call::<R, $($parameter::Borrowed<'_>),*>(self, $($parameter),*);
                    result.reply(caller)
                }
            }

            impl<Closure, R: BuiltinResult, $($parameter: Parameter),*> IntoBuiltin<fn($($parameter),*)> for Closure
            where
                Closure: Fn(&mut Caller, $($parameter),*) -> R + Send + Sync + 'static,
                Closure: for<'a> Fn(&mut Caller, $($parameter::Borrowed<'a>),*) -> R,
            {
                fn types() -> (Vec<Type>, Option<Type>) {
                    (vec![$(<$parameter as Parameter>::TYPE),*], R::TYPE)
                }

                #[inline(always)]
                fn answer(&self, caller: &mut Caller) -> Reply {
                    #[allow(clippy::too_many_arguments, reason = "they are the closure's")]
                    fn call<R, $($parameter),*>(
                        closure: impl Fn(&mut Caller, $($parameter),*) -> R,
                        caller: &mut Caller,
                        $($parameter: $parameter),*
                    ) -> R {
                        closure(caller, $($parameter),*)
                    }
                    for_parameters!(@read caller $($parameter)*);
                    let result = call::<R, $($parameter::Borrowed<'_>),*>(self, caller, $($parameter),*);
                    result.reply(caller)
                }
            }

            impl<Closure, R: BuiltinResult, $($parameter: LslValue),*> BuiltinFn<($($parameter,)*)> for Closure
            where
                Closure: FnMut($($parameter),*) -> R + Send + 'static,
            {
                fn types() -> (Vec<Type>, Option<Type>) {
                    (vec![$(<$parameter as LslValue>::TYPE),*], R::TYPE)
                }

                fn call(&mut self, arguments: Vec<Value>) -> Result<Option<Value>, String> {
                    let mut arguments = arguments.into_iter();
                    self($(arguments.next().and_then($parameter::from_value).ok_or(WRONG_ARGUMENTS)?),*).into_answer()
                }
            }

            impl<$($parameter: LslValue),*> Arguments for ($($parameter,)*) {
                const TYPES: &[Type] = &[$(<$parameter as LslValue>::TYPE),*];

                #[inline(always)]
                fn into_values(self) -> impl AsRef<[Value]> {
                    let ($($parameter,)*) = self;
                    let values: [Value; _] = [$($parameter.into_value()),*];
                    values
                }
            }
        };
    };
    (@read $caller:ident $($parameter:ident)*) => {
        let mut arguments = $caller.arguments();
        $(let Some($parameter) = arguments.next().and_then($parameter::read) else {
            return wrong_arguments();
        };)*
    };
    () => { for_parameters!(@one); };
    ($first:ident $($rest:ident)*) => {
        for_parameters!(@one $first $($rest)*);
        for_parameters!($($rest)*);
    };
}

for_parameters!(A B C D E F G H);
