//! The builtins that read avatars and act on them.

mod animations;
mod camera;
mod controls;
mod damage;
mod email;
mod experiences;
mod money;
mod notices;
mod ownership;
mod queries;
mod teleports;

use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    animations::define(table);
    camera::define(table);
    controls::define(table);
    damage::define(table);
    email::define(table);
    experiences::define(table);
    money::define(table);
    notices::define(table);
    ownership::define(table);
    queries::define(table);
    teleports::define(table);
}
