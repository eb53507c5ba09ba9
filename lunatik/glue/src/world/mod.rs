//! The world as Lua sees it: the fields and methods of handles, the functions behind `require "world"`, and signals.
//!
//! Each subject's `define` adds its own to one table of [`Members`]. Lua's values become [plain data](datum) before
//! the world is borrowed, and results become Lua's afterwards, as any allocation of Lua's may run a finaliser.

mod agents;
mod avatars;
mod contacts;
mod convert;
mod datum;
mod descriptions;
mod dialogs;
mod functions;
mod http;
mod inventory;
mod linkset_data;
mod members;
mod migration;
mod parameters;
mod prims;
mod region;
mod rezzing;
mod signals;
mod things;
mod tools;

use std::sync::LazyLock;

use self::members::Members;
pub(crate) use self::migration::OldWorld;
pub(crate) use self::signals::subscribe;
use crate::exports::Exports;

static MEMBERS: LazyLock<Members> = LazyLock::new(|| {
    let mut members = Members::default();
    for define in [
        things::define,
        prims::define,
        parameters::define,
        avatars::define,
        agents::define,
        contacts::define,
        dialogs::define,
        functions::define,
        http::define,
        inventory::define,
        linkset_data::define,
        region::define,
        rezzing::define,
        tools::define,
    ] {
        define(&mut members);
    }
    members
});

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("make_members", |cx, glue, ()| Ok(MEMBERS.to_lua(&glue.lua, cx.state)?))?;
    exports.add("hear", signals::hear)
}
