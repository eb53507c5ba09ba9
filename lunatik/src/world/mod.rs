//! The headless world is the Lua in this folder. `build.rs` lists the files, and this embeds them.

pub(crate) struct Module {
    /// What `require` is given, such as `world.chat`.
    pub name: &'static str,
    /// What messages call it, such as `world/chat.lua`.
    pub file: &'static str,
    pub source: &'static str,
}

/// The builtins that both the world and the engine have. In a host that offers the world they always come to
/// the host, so that loading the world makes no state translate its scripts again.
pub(crate) const OVERRIDES: [&str; 4] =
    ["llGetPermissions", "llGetPermissionsKey", "llGetScriptName", "llGetStartParameter"];

const MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/world.rs"));

pub(crate) fn find(name: &str) -> Option<&'static Module> {
    let name = if name == "test" { "world.tools.test" } else { name };
    MODULES.iter().find(|module| module.name == name)
}

#[test]
fn the_overrides_are_those_that_the_world_has() {
    let state = crate::State::standalone(crate::Settings { world: true, ..Default::default() }).unwrap();
    let code = "local names = {}
        for name in pairs(require('world').builtins) do names[#names + 1] = require('lsl').signature(name).native and name or nil end
        table.sort(names)
        return table.concat(names, ' ')";
    assert_eq!(state.lock().unwrap().run_string(code).unwrap(), Some(OVERRIDES.join(" ")));
}
