//! How a Rust function is put in the private table.
//!
//! Each returns its result if it has one, or `nil` and a message, which the Lua side raises as an ordinary string error
//! at the caller's line. None keeps the state's core borrowed while it touches Lua.

use lunatik_base::{Error, Result};
use lunatik_state::{Context, ScriptId, State};
use mlua::{FromLua, FromLuaMulti, IntoLuaMulti, Lua, Table};

use crate::glue::Glue;
use crate::vm::fence;

/// The number in a script's handle, as an argument.
pub(crate) struct Id(pub ScriptId);

impl FromLua for Id {
    fn from_lua(value: mlua::Value, lua: &Lua) -> mlua::Result<Self> {
        i64::from_lua(value, lua).map(|bits| Self(ScriptId::from_bits(bits)))
    }
}

pub(crate) struct Exports<'a> {
    pub lua: &'a Lua,
    pub state: &'a State,
    pub table: Table,
}

impl Exports<'_> {
    pub fn add<A, R>(
        &self,
        name: &str,
        body: impl Fn(Context, &Glue, A) -> Result<R> + Send + 'static,
    ) -> mlua::Result<()>
    where
        A: FromLuaMulti,
        Result<R, String>: IntoLuaMulti,
    {
        let state = self.state.downgrade();
        let function = move |_: &Lua, arguments: A| {
            let result = state.reenter(|cx| {
                let glue = Glue::of(cx)?;
                body(cx, &glue, arguments).inspect_err(|error| {
                    if let Error::Compile { summary, rendered } = error {
                        glue.compile_error.replace(Some((summary.clone(), rendered.clone())));
                    }
                })
            });
            fence::hook_if_overdue();
            Ok(result.map_err(|error| error.to_string()))
        };
        self.table.set(name, self.lua.create_function(function)?)
    }
}
