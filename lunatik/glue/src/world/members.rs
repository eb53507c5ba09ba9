//! The table of what Lua can do with the world, and the way of a call through it.
//!
//! A member is a typed function. Its first parameter says whose it is: a `PrimId` or an `ObjectId` makes it a prim's,
//! an `AvatarId` an avatar's, and a `Thing` both. `convert.rs` has the other types, and a result may be a `Result`.

use lunatik_base::{Error, Result};
use lunatik_state::{Context, State};
use lunatik_world::{Simulator, Supervisor, supervise};
use lunatik_world_model::World;
use mlua::{Lua, Table, Value as LuaValue, Variadic};

use super::convert::{FromDatum, IntoDatum, named};
use super::datum::{Datum, Reader};
use crate::exports::Exports;
use crate::glue::Glue;

type Body = Box<dyn Fn(Context, &Glue, &[LuaValue]) -> Result<Datum> + Send + Sync>;

/// Each with its class if it has one, its section there, and its name.
#[derive(Default)]
pub(crate) struct Members(Vec<(&'static [&'static str], &'static str, &'static str, Body)>);

/// A function of a supervisor and of arguments that Lua gives.
pub(crate) trait Function<Parameters>: Send + Sync + 'static {
    const CLASSES: &[&str];

    fn call(&self, supervisor: &mut Supervisor, name: &str, arguments: Vec<Datum>) -> Result<Datum>;
}

pub(crate) trait Outcome {
    fn finish(self, world: &World) -> Result<Datum>;
}

impl<R: IntoDatum> Outcome for R {
    fn finish(self, world: &World) -> Result<Datum> {
        Ok(self.into_datum(world))
    }
}

impl<R: IntoDatum> Outcome for Result<R> {
    fn finish(self, world: &World) -> Result<Datum> {
        self.map(|result| result.into_datum(world))
    }
}

macro_rules! function {
    ($classes:expr; $($parameter:ident)*) => {
        impl<F, R: Outcome, $($parameter: FromDatum),*> Function<($($parameter,)*)> for F
        where
            F: Fn(&mut Supervisor, $($parameter),*) -> R + Send + Sync + 'static,
        {
            const CLASSES: &[&str] = $classes;

            #[allow(non_snake_case, unused_mut, unused_variables)]
            fn call(&self, supervisor: &mut Supervisor, name: &str, arguments: Vec<Datum>) -> Result<Datum> {
                let mut arguments = arguments.into_iter();
                $(let $parameter = named(name, arguments.next().unwrap_or_default(), supervisor)?;)*
                self(supervisor, $($parameter),*).finish(supervisor)
            }
        }
    };
}

function!(&[];);
function!(A::CLASSES; A);
function!(A::CLASSES; A B);
function!(A::CLASSES; A B C);
function!(A::CLASSES; A B C D);

impl Members {
    /// A field that can be read.
    pub fn get<T: FromDatum, R: IntoDatum>(
        &mut self,
        name: &'static str,
        get: impl Fn(&Simulator, T) -> R + Send + Sync + 'static,
    ) {
        self.add(T::CLASSES, "getters", name, move |supervisor: &mut Supervisor, it: T| get(supervisor, it));
    }

    /// A field that can be set.
    pub fn set<T, V, F: Function<(T, V)>>(&mut self, name: &'static str, set: F) {
        self.add(F::CLASSES, "setters", name, set);
    }

    pub fn method<P, F: Function<P>>(&mut self, name: &'static str, method: F) {
        self.add(F::CLASSES, "methods", name, method);
    }

    /// One of `members.functions`, which the embedded modules are given.
    pub fn function<P>(&mut self, name: &'static str, function: impl Function<P>) {
        self.add(&[], "functions", name, function);
    }

    /// A method of those classes, or with none a function, that reads Lua's values and enters the world itself.
    pub fn untyped(
        &mut self,
        classes: &'static [&'static str],
        name: &'static str,
        body: fn(Context, &Glue, &[LuaValue]) -> Result<Datum>,
    ) {
        self.0.push((
            classes,
            if classes.is_empty() { "functions" } else { "methods" },
            name,
            Box::new(body),
        ));
    }

    fn add<P>(
        &mut self,
        classes: &'static [&'static str],
        section: &'static str,
        name: &'static str,
        function: impl Function<P>,
    ) {
        let body = move |cx: Context, glue: &Glue, values: &[LuaValue]| {
            match call(cx, glue, values, &|supervisor, arguments| function.call(supervisor, name, arguments))
            {
                // The world has moved on since the file first ran, and what a restore does to it is not kept anyway.
                Err(Error::Argument(_))
                    if glue.is_restoring() && matches!(section, "methods" | "setters") =>
                {
                    Ok(Datum::Nothing)
                }
                result => result,
            }
        };
        self.0.push((classes, section, name, Box::new(body)));
    }

    /// The tree that `things.lua` describes.
    pub(super) fn to_lua(&'static self, lua: &Lua, state: &State) -> mlua::Result<Table> {
        let branch = |table: &Table, name: &str| match table.raw_get(name)? {
            Some(branch) => Ok::<Table, mlua::Error>(branch),
            None => lua.create_table().and_then(|branch| table.raw_set(name, &branch).map(|()| branch)),
        };
        let tree = lua.create_table()?;
        for (classes, section, name, body) in &self.0 {
            let holders = classes.iter().map(|class| branch(&tree, class));
            for holder in holders.chain(classes.is_empty().then(|| Ok(tree.clone()))) {
                let exports = Exports { lua, state, table: branch(&holder?, section)? };
                exports.add(name, |cx, glue, values: Variadic<_>| match body(cx, glue, &values)? {
                    Datum::Nothing => Ok(LuaValue::NULL),
                    result => result.to_lua(glue, cx),
                })?;
            }
        }
        Ok(tree)
    }
}

fn call(
    cx: Context,
    glue: &Glue,
    values: &[LuaValue],
    function: &dyn Fn(&mut Supervisor, Vec<Datum>) -> Result<Datum>,
) -> Result<Datum> {
    let mut reader = Reader::new(glue);
    let arguments = values.iter().map(|value| reader.read(value)).collect::<Result<_>>()?;
    supervise(cx, |supervisor| function(supervisor, arguments))
}

/// An argument of an [untyped](Members::untyped) member.
pub(crate) fn argument(values: &[LuaValue], index: usize) -> &LuaValue {
    values.get(index).unwrap_or(const { &LuaValue::Nil })
}

/// Whether a file is loading. What it did the last time that it ran may be done already.
pub(crate) fn is_in_file(world: &Supervisor) -> bool {
    Glue::existing(world.cx).is_some_and(|glue| glue.loading.get().is_some())
}
