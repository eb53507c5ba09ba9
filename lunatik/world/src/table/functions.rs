//! Turns a typed function into the body of a builtin, for each number of parameters up to nine.

use lunatik_base::{Error, Result};
use lunatik_lso::Signature;
use lunatik_state::{Caller, Closure as Compiled};

use super::bulk::Bulk;
use super::values::{Answer, Argument};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;

type InPlace = dyn Fn(&mut Simulator, Me, &mut Caller) -> Result<()> + Send + Sync;
type Supervised = dyn Fn(&mut Supervisor, Me, &mut Caller) -> Result<()> + Send + Sync;

pub enum Body {
    /// It only reads the world, and is compiled into the call from running code.
    Getter(Compiled),
    /// It is called from the running code.
    InPlace(Box<InPlace>),
    /// Its script is stopped first.
    Supervised(Box<Supervised>),
}

/// A function that takes a `&mut Simulator` or a `&mut Supervisor`, a [`Me`], and then the builtin's [`Argument`]s.
/// It returns an [`Answer`]. A closure must name the types of all its parameters.
pub trait Function<Shape>: Send + Sync + 'static {
    fn suits(signature: &Signature) -> bool;
    fn into_body(self) -> Body;
}

#[cold]
fn wrong_arguments() -> Error {
    Error::Argument("the arguments do not have the builtin's types".into())
}

macro_rules! functions {
    (@one $body:ident $world:ty, $tag:ty, $($parameter:ident)*) => {
        #[allow(non_snake_case, unused_mut, unused_variables, reason = "they are named by their types, and may be none")]
        impl<Closure, R: Answer, $($parameter: Argument),*> Function<($tag, $($parameter,)*)> for Closure
        where
            Closure: Fn(&mut $world, Me, $($parameter),*) -> R + Send + Sync + 'static,
            Closure: for<'a> Fn(&mut $world, Me, $($parameter::Borrowed<'a>),*) -> R,
        {
            fn suits(signature: &Signature) -> bool {
                let mut types = signature.parameters.iter();
                $(types.next().is_some_and(|&ty| $parameter::suits(ty)) &&)* types.len() == 0 && R::suits(signature.result)
            }

            fn into_body(self) -> Body {
                // This picks the second of the closure's two bounds.
                #[allow(clippy::too_many_arguments, reason = "they are the closure's")]
                fn call<R, $($parameter),*>(
                    closure: impl Fn(&mut $world, Me, $($parameter),*) -> R,
                    world: &mut $world,
                    me: Me,
                    $($parameter: $parameter),*
                ) -> R {
                    closure(world, me, $($parameter),*)
                }
                Body::$body(Box::new(move |world, me, caller| {
                    let (mut arguments, mut bulk) = (caller.arguments(), Bulk::default());
                    $(let Some($parameter) = arguments.next().and_then(|it| $parameter::read(it, &mut bulk)) else {
                        return Err(wrong_arguments());
                    };)*
                    bulk.check()?;
                    call::<R, $($parameter::Borrowed<'_>),*>(&self, world, me, $($parameter),*).give_by_call(caller)
                }))
            }
        }
    };
    (@both $($parameter:ident)*) => {
        functions!(@one InPlace Simulator, Simulator, $($parameter)*);
        functions!(@one Supervised Supervisor, Supervisor<'static>, $($parameter)*);
    };
    () => { functions!(@both); };
    ($first:ident $($rest:ident)*) => {
        functions!(@both $first $($rest)*);
        functions!($($rest)*);
    };
}

functions!(A B C D E F G H I);
