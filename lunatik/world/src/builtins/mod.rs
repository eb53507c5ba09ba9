//! The builtins, by subject. Each module's `define` puts its own in the table.

mod chat;

use crate::table::Table;

pub(crate) fn table() -> Table {
    let mut table = Table::default();
    for define in [chat::define] {
        define(&mut table);
    }
    table
}
