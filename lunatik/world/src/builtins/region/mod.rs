//! The builtins that read the region and its parcel, or act on what it lacks.

mod access;
mod forces;
mod media;
mod parcel;
mod rays;
mod recorded;
mod settings;
mod sky;

use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    access::define(table);
    forces::define(table);
    media::define(table);
    parcel::define(table);
    rays::define(table);
    recorded::define(table);
    settings::define(table);
    sky::define(table);
}
