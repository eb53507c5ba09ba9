//! Replaces the world with one that has been stored.

use std::time::Duration;

use lunatik_base::snapshot::WorldRecord;
use lunatik_base::{Result, decoded, malformed};
use lunatik_state::{Core, Occasion, family, lifecycle};
use lunatik_world_model::{Avatar, Card, Key, Object, ObjectId, Text, World};
use rustc_hash::FxHashMap;

use super::assets::Assets;
use super::format::{ASSET, AVATAR, CALLS, CARD, HEADER, Header, KEY_VALUE, OBJECT, REGION};
use crate::cell::Stored;
use crate::rules::http;
use crate::simulator::{script_id, script_ref};
use crate::supervisor::Supervisor;

/// No world gets so far. At the very end of its clock all would be due at once, and at that of its count two objects
/// would get one number.
const LATEST: Duration = Duration::from_secs(1 << 40);
const LAST_SERIAL: u64 = u64::MAX / 4 * 3;

/// A state that restarts goes on without a damaged record, suspended. On any other occasion it is refused.
pub(crate) fn restore_all(
    supervisor: &mut Supervisor,
    records: &[WorldRecord],
    occasion: Occasion,
) -> Result<()> {
    let (cx, mut damaged) = (supervisor.cx, Vec::new());
    let assets = Assets::read(records, |key| damaged.push((key.to_vec(), malformed("an asset is damaged"))));
    supervisor.clear();
    supervisor.outbox.clear();
    supervisor.homeless = None;
    // Objects name avatars, and so come after them.
    let (objects, others): (Vec<_>, Vec<_>) =
        records.iter().partition(|(key, _)| key.first() == Some(&OBJECT));
    for &&(key, value) in others.iter().chain(&objects) {
        let value = value.ok_or_else(|| malformed("its checksum does not match"));
        if let Err(error) = value.and_then(|value| admit(supervisor, key, value, &assets)) {
            damaged.push((key.to_vec(), error));
        }
    }
    damaged.dedup_by(|a, b| a.0 == b.0);
    if occasion != Occasion::Restart && !damaged.is_empty() {
        return Err(damaged.swap_remove(0).1);
    }
    let objects = supervisor.objects();
    let highest = objects.iter().map(|&it| supervisor[it].last_serial()).max().unwrap_or(0);
    let counters = supervisor.counters_mut();
    counters.serial = counters.serial.max(highest);
    // A copy, or a world that goes back to a checkpoint, must not make the same keys again.
    if cx.state.engine().config.seed.is_none() {
        counters.random = cx.state.engine().config.seed_for("", "");
    }
    reunite(supervisor, &objects, &mut cx.core());
    if occasion != Occasion::Mending {
        supervisor.http.clear();
        objects.iter().for_each(|&object| http::outbound::end_lost(supervisor, object));
    }

    if let Some((_, error)) = damaged.first() {
        let advice = "put back a copy of the store, or go on without them";
        let problem =
            format!("{} of the records of its world are damaged ({error}); {advice}", damaged.len());
        supervisor.outside(|cx| lifecycle::suspend(cx, vec![problem]));
    }
    if matches!(occasion, Occasion::Restart | Occasion::Handover) {
        supervisor.take_changes();
        let (assets, damaged) =
            (assets.0.into_keys().collect(), damaged.into_iter().map(|it| it.0).collect());
        supervisor.cell.stored.replace(Stored { assets, damaged, ..Stored::default() });
    }
    Ok(())
}

fn admit(supervisor: &mut Supervisor, key: &[u8], value: &[u8], assets: &Assets) -> Result<()> {
    let name = || str::from_utf8(&key[1..]).map_err(malformed);
    match key {
        [HEADER] => {
            let Header { counters, now } = decoded(value)?;
            if now > LATEST || counters.serial > LAST_SERIAL {
                return Err(malformed("the world's clock or its count has run out"));
            }
            *supervisor.counters_mut() = counters;
            supervisor.set_now(now);
        }
        [REGION] => supervisor.replace_region(decoded(value)?),
        [CALLS] => *supervisor.calls_mut() = decoded(value)?,
        [ASSET, ..] => {}
        [AVATAR, ..] => {
            let mut avatar: Avatar = decoded(value)?;
            assets.resolve_all(avatar.items_mut());
            supervisor.add_avatar(avatar).map_err(malformed)?;
        }
        [CARD, ..] => {
            let mut card: Card = decoded(value)?;
            assets.resolve(&mut card.asset);
            supervisor.put_card(Key::parse(name()?), Some(card));
        }
        [KEY_VALUE, ..] => _ = supervisor.put_key_value(name()?, Some(decoded::<Text>(value)?)),
        [OBJECT, number @ ..] => {
            let mut object: Object = decoded(value)?;
            if number != object.number.to_be_bytes() {
                return Err(malformed("an object is under another's number"));
            } else if object.last_serial() > LAST_SERIAL {
                return Err(malformed("an object's count has run out"));
            }
            assets.resolve_all(object.items_mut());
            let core = supervisor.cx.core();
            let find = |name: &str| {
                let id = core.scripts.find(name)?;
                Some((script_ref(id), Text(core.scripts.name_of(id)?)))
            };
            supervisor.admit_object(object, find).map_err(malformed)?;
        }
        _ => return Err(malformed("the world has no such kind of record")),
    }
    Ok(())
}

/// Makes one family of the scripts of each object, with those of all that share its quota.
pub(super) fn reunite(world: &World, objects: &[ObjectId], core: &mut Core) {
    let mut founders = FxHashMap::default();
    for object in objects.iter().map(|&it| &world[it]) {
        let is_home = object.is_home();
        let members = || object.residents().filter(|it| !is_home || it.extras.has_kin);
        let Some(first) = members().next().map(|resident| resident.script) else { continue };
        let founder =
            object.extras.account.as_ref().map_or(first, |it| *founders.entry(it.number()).or_insert(first));
        let others = members().map(|resident| resident.script).filter(|&script| script != founder);
        others.for_each(|script| family::join_family(core, script_id(script), script_id(founder)));
    }
}
