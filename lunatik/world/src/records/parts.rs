//! The part of the world that travels with some scripts.
//!
//! An object goes whole if all of its scripts do. Any other script takes only what it holds itself. The avatars that
//! these know go too, with no belongings, and are made where they are missing.

use std::collections::BTreeSet;
use std::time::Duration;

use lunatik_base::snapshot::WorldRecord;
use lunatik_base::{Result, decoded, encoded, malformed};
use lunatik_state::{Cargo, ScriptId};
use lunatik_world_model::{
    Avatar, Change, Item, Key, Object, ObjectId, Origin, PrimId, Resident, ScriptRef, Text,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::assets::Assets;
use super::format::{self, AVATAR, HEADER, Header, OBJECT, Record, TRAVELLER, Traveller};
use super::{read, write};
use crate::rules::{homes, http, inventory, presence, residents};
use crate::simulator::{Simulator, script_ref};
use crate::supervisor::Supervisor;

/// The record of a script that leaves its prim behind.
pub fn record_of_traveller(prim: Key, item: Item, resident: Resident) -> Record {
    (format::key(TRAVELLER, resident.script_name.as_bytes()), encoded(&Traveller { prim, item, resident }))
}

pub(crate) fn write_part(simulator: &Simulator, cargo: &Cargo) -> Vec<Record> {
    let (mut records, mut known) = (Vec::new(), BTreeSet::new());
    let whole = cargo.object.iter().filter_map(|key| Some(simulator.find_prim(Key::parse(key))?.object));
    let whole: Vec<_> = whole.collect();

    let changes: Vec<_> = whole.iter().map(|&it| Change::Object(simulator[it].number, Some(it))).collect();
    write::write_records(simulator, &changes, &mut FxHashSet::default(), |key, value, _| {
        records.extend(value.map(|value| (key, value)));
    });
    for object in whole.iter().map(|&it| &simulator[it]) {
        known.extend(
            object
                .extras
                .sitters
                .iter()
                .map(|sitter| sitter.avatar)
                .chain([object.owner])
                .chain(object.wearer()),
        );
    }
    for script in cargo.scripts.iter().copied().map(script_ref) {
        let Some(prim) = simulator.prim_of(script) else { continue };
        let resident = &simulator[script];
        known.extend(resident.extras.permissions.avatars());
        if let Some(item) =
            simulator[prim].inventory.find(&resident.name).filter(|_| !whole.contains(&prim.object))
        {
            records.push(record_of_traveller(simulator[prim].key, item.clone(), resident.clone()));
        }
    }
    for avatar in known.into_iter().filter_map(|key| simulator.find_avatar(key)) {
        let is_travelling = |prim| simulator.find_prim(prim).is_some_and(|prim| whole.contains(&prim.object));
        let Avatar { key, name, is_present, group, dialogs, animations, grants, worn_last, .. } =
            &simulator[avatar];
        let sits_on_one = simulator.seat_of(avatar).is_some_and(|seat| whole.contains(&seat.object));
        let bare = Avatar {
            key: *key,
            name: name.clone(),
            pose: if sits_on_one { simulator[avatar].pose } else { simulator.pose(avatar) },
            is_present: *is_present,
            group: *group,
            grants: *grants,
            dialogs: dialogs.iter().filter(|it| is_travelling(it.prim)).cloned().collect(),
            animations: animations.iter().filter(|it| is_travelling(it.prim)).cloned().collect(),
            worn_last: worn_last.iter().filter(|(root, _)| is_travelling(*root)).copied().collect(),
            ..Avatar::default()
        };
        records.push((format::key_of(&Change::Avatar(*key)), encoded(&bare)));
    }
    if !records.is_empty() {
        records.push(write::header(simulator));
    }
    records
}

pub(crate) fn restore_part(
    supervisor: &mut Supervisor,
    records: &[WorldRecord],
    scripts: &[(&str, ScriptId)],
) -> Result<()> {
    let mut is_damaged = false;
    let assets = Assets::read(records, |_| is_damaged = true);
    if is_damaged {
        return Err(malformed("an asset is damaged"));
    }
    let of_kind =
        |kind| records.iter().filter(move |(key, _)| key.first() == Some(&kind)).filter_map(|it| it.1);
    let then = of_kind(HEADER).next().map(decoded::<Header>).transpose()?.unwrap_or_default().now;
    let name_now = |id| supervisor.cx.core().scripts.name_of(id).map(Text);
    let scripts: FxHashMap<_, _> =
        scripts.iter().filter_map(|&(old, id)| Some((old, (script_ref(id), name_now(id)?)))).collect();

    let visitors: Vec<Avatar> = of_kind(AVATAR).map(decoded).collect::<Result<_>>()?;
    for visitor in &visitors {
        let (key, name, number) = (visitor.key, visitor.name.clone(), supervisor.new_serial());
        let Avatar { pose, is_present, group, grants, .. } = *visitor;
        let bare = Avatar { number, key, name, pose, is_present, group, grants, ..Avatar::default() };
        // It is refused if this region has an avatar of that key or name.
        let _ = supervisor.add_avatar(bare);
    }
    let mut travellers: Vec<Traveller> = of_kind(TRAVELLER).map(decoded).collect::<Result<_>>()?;
    let mut objects = Vec::new();
    for value in of_kind(OBJECT) {
        let mut object: Object = decoded(value)?;
        if let Some(traveller) = homecomer(supervisor, &object) {
            travellers.push(traveller);
            continue;
        }
        assets.resolve_all(object.items_mut());
        let is_copy = object.prims.iter().any(|prim| supervisor.find(prim.key).is_some());
        naturalise(supervisor, &mut object, then, is_copy);
        let object = supervisor.admit_object(object, |name| scripts.get(name).cloned()).map_err(malformed)?;
        visitors.iter().filter(|_| !is_copy).for_each(|visitor| bring_along(supervisor, visitor, object));
        http::outbound::end_lost(supervisor, object);
        objects.push(object);
    }
    read::reunite(supervisor, &objects, &mut supervisor.cx.core());
    let roots = Vec::from_iter(objects.iter().map(|it| supervisor[it.root()].key));
    for traveller in travellers {
        let script = scripts.get(&*traveller.resident.script_name).map(|it| it.0);
        let script = script.filter(|&it| supervisor.prim_of(it).is_none());
        script.map_or(Ok(()), |script| take_in(supervisor, traveller, script))?;
    }
    roots.into_iter().for_each(|root| presence::follow_avatars(supervisor, root));
    Ok(())
}

/// The script of a home, if the prim that it once left is here and it would lose nothing with the home.
fn homecomer(simulator: &Simulator, object: &Object) -> Option<Traveller> {
    let [prim] = &object.prims[..] else { return None };
    let ([resident], extras) = (&prim.scripts[..], &object.extras) else { return None };
    let is_bare = prim.inventory.len() == 1 && extras.linkset_data.store.count() == 0;
    let is_free = extras.sitters.is_empty() && extras.wearer.is_none() && !object.is_taken;
    let item = prim.inventory.find(&resident.name).filter(|_| object.is_home() && is_bare && is_free)?;
    lodging(simulator, resident.extras.left.as_ref()?.0)?;
    Some(Traveller { prim: Key::NULL, item: item.clone(), resident: resident.clone() })
}

/// The prim of that key, if it is in the region and has room for a script.
fn lodging(simulator: &Simulator, key: Key) -> Option<PrimId> {
    simulator.present_prim(key).filter(|&prim| simulator.inventory_of(prim).len() < inventory::MOST_ITEMS)
}

/// Makes an object one of this world. A copy of one that is here gets new keys, and nobody sits on it or wears it.
fn naturalise(simulator: &mut Simulator, object: &mut Object, then: Duration, is_copy: bool) {
    let counters = simulator.counters_mut();
    counters.serial = counters.serial.max(object.extras.agenda.last_serial().min(u64::MAX / 2));
    object.number = simulator.new_serial();
    let is_free = |origin: &Origin| simulator.objects_from(origin).next().is_none();
    object.origin = match object.origin.take() {
        Some(Origin::Home(home) | Origin::Guest(home)) => {
            Some(Origin::Home(home)).filter(is_free).or(Some(Origin::Guest(home)))
        }
        other => other.filter(is_free),
    };
    object.charges_mut().for_each(|charge| *charge = None);
    let renamed: FxHashMap<_, _> = (object.prims.iter_mut().filter(|_| is_copy))
        .map(|prim| (std::mem::replace(&mut prim.key, simulator.new_key()), prim.key))
        .collect();
    if let Some(wearer) = object.wearer().and_then(|key| simulator.find_avatar(key)).filter(|_| is_copy) {
        object.prims.iter_mut().take(1).for_each(|root| root.pose = simulator.pose(wearer));
    }
    // They were timed by another world's clock.
    let held =
        object.prims.iter_mut().flat_map(|prim| &mut prim.scripts).filter_map(|it| it.extras.get_mut());
    held.for_each(|extras| extras.http_errors.clear());
    let Some(extras) = object.extras.get_mut() else { return };
    extras.agenda.rebase(then, simulator.now());
    extras.agenda.rename_prims(|key| renamed.get(&key).copied().unwrap_or(key));
    (extras.account, extras.http_times) = Default::default();
    extras.moved_at = extras.moved_at.map(|_| simulator.now());
    extras.wearer.take_if(|_| is_copy);
    extras.wearer.iter_mut().for_each(|wearer| wearer.serial = simulator.new_serial());
}

/// Gives an avatar what it had of an object that has come: its place on it, its dialogs and its animations, and its
/// wish to wear it again.
fn bring_along(simulator: &mut Simulator, visitor: &Avatar, object: ObjectId) {
    let Some(avatar) = simulator.find_avatar(visitor.key) else { return };
    let is_its = |prim| simulator.find_prim(prim).is_some_and(|prim| prim.object == object);
    let dialogs: Vec<_> = visitor.dialogs.iter().filter(|it| is_its(it.prim)).cloned().collect();
    let animations: Vec<_> = visitor.animations.iter().filter(|it| is_its(it.prim)).cloned().collect();
    let worn: Vec<_> = visitor.worn_last.iter().filter(|(root, _)| is_its(*root)).copied().collect();
    if simulator.seat_of(avatar).is_some_and(|seat| seat.object == object) {
        simulator[avatar].pose = visitor.pose;
        simulator.attachments(avatar).to_vec().into_iter().for_each(|worn| simulator.relocate(worn));
    }
    let here = &mut simulator[avatar];
    here.dialogs.retain(|old| dialogs.iter().all(|new| new.prim != old.prim));
    here.animations.retain(|old| animations.iter().all(|new| new.name != old.name));
    here.worn_last.retain(|old| worn.iter().all(|new| new.0 != old.0));
    here.worn_last.extend(worn);
    here.dialogs.extend(dialogs);
    here.animations.extend(animations);
}

/// A script goes back to its prim, or to the first that it left, if that is here. Otherwise it goes to its home.
fn take_in(
    supervisor: &mut Supervisor,
    Traveller { prim, mut item, resident }: Traveller,
    script: ScriptRef,
) -> Result<()> {
    let mut resident = Resident { script, ..resident };
    let mut place = lodging(supervisor, prim);
    if let Some((key, name)) = resident.extras.left.as_deref().filter(|_| place.is_none()).cloned()
        && let Some(old) = lodging(supervisor, key)
    {
        (place, item.name, resident.extras.left) = (Some(old), name, None);
    }
    match place {
        Some(prim) => {
            item.name = supervisor[prim].inventory.free_name(&item.name);
            item.extras.get_mut().into_iter().for_each(|extras| extras.charge = None);
            inventory::place(supervisor, prim, item, resident);
        }
        None => {
            resident.extras.left.get_or_insert_with(|| (prim, item.name).into());
            homes::join(supervisor, resident)?;
        }
    }
    residents::resume_alone(supervisor, script);
    http::outbound::end_lost_alone(supervisor, script);
    Ok(())
}
