//! The builtins, by subject. Each module's `define` puts its own in the table.

mod attachments;
mod chat;
mod detection;
mod dialogs;
mod gifts;
mod inventory;
mod key_values;
mod links;
mod linkset_data;
mod listens;
mod notecards;
mod permissions;
mod prim;
mod rezzing;
mod scripts;
mod seats;
mod sensors;

use crate::table::Table;

pub(crate) fn table() -> Table {
    let mut table = Table::default();
    for define in [
        attachments::define,
        chat::define,
        detection::define,
        dialogs::define,
        gifts::define,
        inventory::define,
        key_values::define,
        links::define,
        linkset_data::define,
        listens::define,
        notecards::define,
        permissions::define,
        prim::define,
        rezzing::define,
        scripts::define,
        seats::define,
        sensors::define,
    ] {
        define(&mut table);
    }
    table
}
