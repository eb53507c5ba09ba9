//! The builtins of a prim's parameters, place and body.

mod body;
mod details;
mod faces;
mod parameters;
mod placement;
mod properties;

use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    for define in [
        body::define,
        details::define,
        faces::define,
        parameters::define,
        placement::define,
        properties::define,
    ] {
        define(table);
    }
}
