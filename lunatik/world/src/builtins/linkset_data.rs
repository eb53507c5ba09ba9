//! Linkset data. A builtin that searches has its script stopped, as it is then charged the time that it takes.

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_lso::Value;
use lunatik_state::Caller;
use lunatik_state::patterns::Searcher;
use lunatik_world_model::Text;

use crate::rules::chat::complain;
use crate::rules::linkset_data::{self, available_bytes, lock_for, of, write};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Kind, Table};

/// The fuel for each byte of a password.
const PASSWORD_FUEL: usize = 4;

pub(super) fn define(table: &mut Table) {
    table.untyped(Kind::Modelled, "llLinksetDataRead", read);
    table.untyped(Kind::Modelled, "llLinksetDataReadProtected", read);
    table.modelled("llLinksetDataWrite", |simulator: &mut Simulator, me: Me, name: &str, value: &str| {
        write(simulator, me.object(), name, value, None)
    });
    table.modelled("llLinksetDataWriteProtected", write_protected);
    table.modelled("llLinksetDataDelete", |simulator: &mut Simulator, me: Me, name: &str| {
        write_protected(simulator, me, name, "", "")
    });
    table.modelled(
        "llLinksetDataDeleteProtected",
        |simulator: &mut Simulator, me: Me, name: &str, password: &str| {
            write_protected(simulator, me, name, "", password)
        },
    );
    table.modelled("llLinksetDataReset", |simulator: &mut Simulator, me: Me| {
        linkset_data::reset(simulator, me.object());
    });
    table.getter("llLinksetDataAvailable", |world, me| available_bytes(of(world, me.object())) as i32);
    table.getter("llLinksetDataCountKeys", |world, me| of(world, me.object()).store.count() as i32);
    table.modelled("llLinksetDataListKeys", list_keys);
    table.modelled("llLinksetDataFindKeys", find_keys);
    table.modelled("llLinksetDataCountFound", |supervisor: &mut Supervisor, me: Me, pattern: &str| {
        matching(supervisor, me, "llLinksetDataCountFound", pattern).len() as i32
    });
    table.modelled("llLinksetDataDeleteFound", delete_found);
}

/// It is untyped so that the result can borrow the value. A plain read has no password.
fn read(simulator: &mut Simulator, me: Me, caller: &mut Caller) -> Result<()> {
    let value = {
        let mut arguments = caller.arguments();
        let mut text =
            || if let Some(ValueRef::String(it) | ValueRef::Key(it)) = arguments.next() { it } else { "" };
        let (name, password) = (text(), text());
        simulator.spend(name.len() / 16 + PASSWORD_FUEL * password.len());
        linkset_data::read(of(simulator, me.object()), name, lock_for(password))
    };
    caller.set_result(ValueRef::String(value.map_or("", |value| value)));
    Ok(())
}

fn write_protected(simulator: &mut Simulator, me: Me, name: &str, value: &str, password: &str) -> i32 {
    simulator.spend(PASSWORD_FUEL * password.len());
    write(simulator, me.object(), name, value, lock_for(password))
}

/// A count below 1 takes all the rest.
fn page<'a>(names: impl Iterator<Item = &'a Text>, start: i32, count: i32) -> Vec<Value> {
    let count = if count < 1 { usize::MAX } else { count as usize };
    names.skip(start.max(0) as usize).take(count).cloned().map(Value::from).collect()
}

fn list_keys(simulator: &mut Simulator, me: Me, start: i32, count: i32) -> Vec<Value> {
    let store = &of(simulator, me.object()).store;
    let (listed, skipped) = (page(store.names(), start, count), store.count().min(start.max(0) as usize));
    simulator.spend(4 * skipped + 40 * listed.len());
    listed
}

fn find_keys(supervisor: &mut Supervisor, me: Me, pattern: &str, start: i32, count: i32) -> Vec<Value> {
    page(matching(supervisor, me, "llLinksetDataFindKeys", pattern).iter(), start, count)
}

fn delete_found(supervisor: &mut Supervisor, me: Me, pattern: &str, password: &str) -> Vec<Value> {
    let found = matching(supervisor, me, "llLinksetDataDeleteFound", pattern);
    let deleted = linkset_data::delete_all(supervisor, me.object(), &found, lock_for(password));
    [deleted, found.len() - deleted].map(|count| Value::Integer(count as i32)).into()
}

/// The names that a pattern is found in, in order. A bad pattern is reported, and is found in none.
fn matching(simulator: &mut Simulator, me: Me, builtin: &str, pattern: &str) -> Vec<Text> {
    let search = || -> Result<_> {
        let names = of(simulator, me.object()).store.names();
        let mut searcher =
            Searcher::for_script(pattern, names.clone().map(|it| it.len()).max().unwrap_or(0))?;
        names.filter_map(|it| searcher.is_match(it).map(|is| is.then(|| it.clone())).transpose()).collect()
    };
    search().unwrap_or_else(|error| {
        complain(simulator, me, format!("{builtin}: {error}"));
        Vec::new()
    })
}
