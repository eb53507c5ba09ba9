//! The modules of Lua that are built into the program: `world`, `test` and their parts. `build.rs` lists the files.

use mlua::LuaString;

use crate::exports::Exports;
use crate::registered::Owner;

pub(crate) struct Module {
    /// What `require` is given, such as `world.chat`.
    pub name: &'static str,
    /// What messages call it, such as `world/chat.lua`.
    pub file: &'static str,
    pub source: &'static str,
}

const MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/world.rs"));

pub(crate) fn find(name: &str) -> Option<&'static Module> {
    let name = if name == "test" { "world.tools.test" } else { name };
    MODULES.iter().find(|module| module.name == name)
}

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.table.set("embedded_owner", Owner::EMBEDDED.0)?;
    exports.add("embedded_module", |cx, glue, name: LuaString| {
        let module = find(&name.to_string_lossy()).filter(|_| cx.state.has_world());
        Ok(module.map(|it| glue.compile(format!("={}", it.file), it.source.as_bytes())).transpose()?)
    })
}
