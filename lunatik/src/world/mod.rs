//! The headless world is the Lua in this folder. `build.rs` lists the files, and this embeds them.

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
