//! Requests to the key-value store. Each is done at once, and `dataserver` answers it in the next frame.

use lunatik_base::Result;
use lunatik_lso::lsl::XP_ERROR_NO_EXPERIENCE;
use lunatik_world_model::Key;

use crate::rules::key_values::{self, Outcome};
use crate::rules::replies;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled("llCreateKeyValue", |simulator: &mut Simulator, me: Me, key: &str, value: &str| {
        request(simulator, me, "llCreateKeyValue", |it| key_values::create(it, key, value))
    });
    table.modelled("llUpdateKeyValue", update);
    table.modelled("llReadKeyValue", |simulator: &mut Simulator, me: Me, key: &str| {
        request(simulator, me, "llReadKeyValue", |it| key_values::read(it, key))
    });
    table.modelled("llDeleteKeyValue", |simulator: &mut Simulator, me: Me, key: &str| {
        request(simulator, me, "llDeleteKeyValue", |it| key_values::delete(it, key))
    });
    table.modelled("llKeysKeyValue", |simulator: &mut Simulator, me: Me, first: i32, count: i32| {
        request(simulator, me, "llKeysKeyValue", |it| key_values::list(it, first, count))
    });
    table.modelled("llKeyCountKeyValue", |simulator: &mut Simulator, me: Me| {
        request(simulator, me, "llKeyCountKeyValue", |it| Ok(format!(",{}", it.key_values().count())))
    });
    table.modelled("llDataSizeKeyValue", |simulator: &mut Simulator, me: Me| {
        request(simulator, me, "llDataSizeKeyValue", |it| {
            Ok(format!(",{},{}", it.key_values().bytes(), it.region().key_value_quota))
        })
    });
}

fn update(
    simulator: &mut Simulator,
    me: Me,
    key: &str,
    value: &str,
    is_checked: bool,
    old: &str,
) -> Result<Key> {
    request(simulator, me, "llUpdateKeyValue", |it| {
        key_values::update(it, key, value, is_checked.then_some(old))
    })
}

fn request(
    simulator: &mut Simulator,
    me: Me,
    builtin: &str,
    work: impl FnOnce(&mut Simulator) -> Outcome,
) -> Result<Key> {
    replies::reply_at_once(simulator, me, builtin, |simulator| {
        let has_experience = simulator.region().experience.is_some();
        let outcome = if has_experience { work(simulator) } else { Err(XP_ERROR_NO_EXPERIENCE) };
        Ok(Some(outcome.map_or_else(|code| format!("0,{code}"), |fields| format!("1{fields}"))))
    })
}
