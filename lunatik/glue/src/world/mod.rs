//! The headless world is the Lua in this folder. `build.rs` lists the files, and this embeds them.

mod objects;

pub(crate) use self::objects::{
    check_arguments, export, has_world_data, is_world_loaded, load_objects, world_module,
};

pub(crate) struct Module {
    /// What `require` is given, such as `world.chat`.
    pub name: &'static str,
    /// What messages call it, such as `world/chat.lua`.
    pub file: &'static str,
    pub source: &'static str,
}

/// The builtins that both the world and the engine have. In a host that offers the world they always come to
/// the host, so that loading the world makes no state translate its scripts again.
pub const OVERRIDES: [&str; 4] =
    ["llGetPermissions", "llGetPermissionsKey", "llGetScriptName", "llGetStartParameter"];

const MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/world.rs"));

pub(crate) fn find(name: &str) -> Option<&'static Module> {
    let name = if name == "test" { "world.tools.test" } else { name };
    MODULES.iter().find(|module| module.name == name)
}
