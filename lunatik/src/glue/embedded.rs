//! The ways into Lua that an embedding program has: its closures, its calls and its builtins.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lunatik_lso::{Signature, Value};
use mlua::{Function, Lua, Value as LuaValue, Variadic};

use super::{Glue, fence};
use crate::state::Held;
use crate::{Error, Result};

impl Glue {
    pub fn with_lua<R>(&self, held: Held, work: impl FnOnce(&Lua) -> mlua::Result<R>) -> Result<R> {
        self.with_reserve(held, || Ok(work(&self.lua)?)).map_err(|error| self.with_report(error))
    }

    pub fn call_global(&self, held: Held, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
        self.fenced(held, || {
            let LuaValue::Function(function) = self.lua.globals().get(name)? else {
                return Err(Error::Argument(format!("Lua has no global function named {name:?}")));
            };
            let result: LuaValue = function.call(self.types.all_to_lua(&self.lua, arguments)?)?;
            let read = match self.types.type_of(&result) {
                _ if result.is_nil() => return Ok(None),
                Some(ty) => self.types.reader().read(&result, ty),
                None => Err(format!("LSL has no type for a {}", result.type_name())),
            };
            read.map(Some).map_err(|error| Error::Lua(format!("the result of {name}: {error}")))
        })
    }

    /// Wraps `closure` as a Lua function, and supplies it as `lsl.builtin` does.
    pub fn supply(
        &self,
        held: Held,
        signature: Signature,
        mut closure: impl FnMut(Vec<Value>) -> Result<Option<Value>, String> + Send + 'static,
    ) -> Result<()> {
        let (text, state) = (signature.to_string(), held.state.downgrade());
        let function = move |lua: &Lua, (_script, arguments): (LuaValue, Variadic<LuaValue>)| {
            let answer = state.reenter(|held| {
                let glue = held.glue()?;
                let mut reader = glue.types.reader();
                let read = |argument: &LuaValue, ty| reader.read(argument, ty);
                let name = || signature.name.clone();
                let arguments = crate::arguments::convert(name, &signature.parameters, &arguments, read)?;
                let result = catch_unwind(AssertUnwindSafe(|| closure(arguments)))
                    .unwrap_or_else(|panic| Err(describe(&*panic)))
                    .map_err(Error::Lua)?;
                Ok(result.map(|value| glue.types.to_lua(lua, &value)).transpose()?)
            });
            fence::hook_if_overdue();
            answer.map_err(mlua::Error::runtime)
        };
        let problem = self.with_lua(held, |lua| {
            let function = lua.create_function_mut(function)?;
            Ok(self.private::<Function>("builtin")?.call::<(LuaValue, Option<String>)>((text, function))?.1)
        })?;
        problem.map_or(Ok(()), |problem| Err(Error::Argument(problem)))
    }
}

fn describe(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    format!("the host panicked: {}", text.unwrap_or("no message"))
}
