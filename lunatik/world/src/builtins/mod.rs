//! The builtins, by subject. Each module's `define` puts its own in the table.

mod chat;
mod key_values;
mod linkset_data;

use crate::table::Table;

pub(crate) fn table() -> Table {
    let mut table = Table::default();
    for define in [chat::define, key_values::define, linkset_data::define] {
        define(&mut table);
    }
    table
}
