//! The builtins, by subject. Each module's `define` puts its own in the table.

mod agent;
mod attachments;
mod chat;
mod detection;
mod dialogs;
mod gifts;
mod http;
mod inventory;
mod key_values;
mod links;
mod linkset_data;
mod listens;
mod notecards;
mod ossl;
mod permissions;
mod prim;
mod region;
mod rezzing;
mod scripts;
mod searches;
mod seats;
mod sensors;

pub use self::ossl::OSSL_CONSTANTS;
use crate::table::Table;

pub(crate) fn table() -> Table {
    let mut table = Table::default();
    for define in [
        agent::define,
        attachments::define,
        chat::define,
        detection::define,
        dialogs::define,
        gifts::define,
        http::define,
        inventory::define,
        key_values::define,
        links::define,
        linkset_data::define,
        listens::define,
        notecards::define,
        ossl::define,
        permissions::define,
        prim::define,
        region::define,
        rezzing::define,
        scripts::define,
        searches::define,
        seats::define,
        sensors::define,
    ] {
        define(&mut table);
    }
    table
}

#[cfg(test)]
mod tests {
    use lunatik_lso::Builtin;

    #[test]
    fn every_builtin_is_the_engines_or_the_worlds() {
        let table = super::table();
        let is_lacking =
            |it: &Builtin| !lunatik_engine::implements(*it) && table.slot_of(it.signature()).is_none();
        let lacking: Vec<_> = Builtin::all().filter(is_lacking).map(|it| &it.signature().name).collect();
        assert!(lacking.is_empty(), "{lacking:?}");
    }
}
