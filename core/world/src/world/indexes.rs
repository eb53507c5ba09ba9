//! Adds, rebuilds and removes records, and keeps the indexes in step. What comes from a record is not believed.

use rustc_hash::FxHashSet;

use super::{ScriptPlace, World};
use crate::data::{
    Avatar, Content, Inventory, Item, Listen, MOST_LINKS, Object, Permissions, Prim, Resident, Sitter,
};
use crate::ids::{AvatarId, ObjectId, PrimId, ScriptRef};
use crate::text::Text;

impl World {
    /// Adds an avatar. Its key must be free, and its name too unless it is an NPC.
    pub fn add_avatar(&mut self, mut avatar: Avatar) -> Result<AvatarId, String> {
        if avatar.key.is_null() || self.find(avatar.key).is_some() {
            return Err(format!(
                "the key {} is {}",
                avatar.key,
                if avatar.key.is_null() { "null" } else { "another's" }
            ));
        } else if avatar.npc.is_none() && self.avatar_named(&avatar.name).is_some() {
            return Err(format!("the name {} is another avatar's", avatar.name));
        }
        avatar.inventory.repair();
        avatar.inventory.0.retain(|item| item.script().is_none());
        avatar.charges_mut().flatten().for_each(|charge| self.scales.accounts.adopt(charge));
        Ok(self.allot_avatar(avatar))
    }

    /// Adds an object that the caller has made. Its keys must be free, and its scripts in no other.
    pub fn add_object(&mut self, object: Object) -> ObjectId {
        let id = self.allot_object(object);
        self.index(id);
        id
    }

    /// Adds an object that has been read from a record. `find_script` is given the name in the state of each of its
    /// scripts, and gives the script with the name that it has now. One that it does not find is left out, and so is a sitter or wearer who cannot be there.
    pub fn admit_object(
        &mut self,
        mut object: Object,
        mut find_script: impl FnMut(&str) -> Option<(ScriptRef, Text)>,
    ) -> Result<ObjectId, String> {
        let mut keys = FxHashSet::default();
        if !(1..=MOST_LINKS).contains(&object.prims.len()) {
            return Err(format!("an object has {} prims", object.prims.len()));
        } else if let Some(prim) =
            object.prims.iter().find(|it| self.find(it.key).is_some() || !keys.insert(it.key))
        {
            return Err(format!("the key {} is another's", prim.key));
        }
        let mut scripts = FxHashSet::default();
        for prim in &mut object.prims {
            bind_scripts(prim, |resident| {
                let script;
                (script, resident.script_name) = find_script(&resident.script_name)?;
                (self.prim_of(script).is_none() && scripts.insert(script)).then_some(script)
            });
        }
        object.charges_mut().flatten().for_each(|charge| self.scales.accounts.adopt(charge));
        if let Some(extras) = object.extras.get_mut() {
            extras.account =
                extras.account.as_ref().map(|account| self.scales.accounts.get(account.number()));
            extras.wearer.take_if(|wearer| self.find_avatar(wearer.avatar).is_none());
            let mut seated = FxHashSet::default();
            let can_sit = |key| self.find_avatar(key).is_some_and(|avatar| self.seat_of(avatar).is_none());
            extras
                .sitters
                .retain(|it| can_sit(it.avatar) && keys.contains(&it.prim) && seated.insert(it.avatar));
            extras.sitters.truncate(if extras.wearer.is_some() { 0 } else { MOST_LINKS - keys.len() });
        }
        Ok(self.add_object(object))
    }

    pub fn remove_object(&mut self, id: ObjectId) -> Object {
        self.unindex(id);
        self.release_object(id)
    }

    /// Changes what is indexed of an object, at a cost that grows with its size.
    pub fn restructure<R>(&mut self, id: ObjectId, change: impl FnOnce(&mut Object) -> R) -> R {
        self.unindex(id);
        let result = change(&mut self[id]);
        self.index(id);
        result
    }

    /// Has an avatar sit on an object, or on none. Its pose stays as it is.
    pub fn set_seat(&mut self, avatar: AvatarId, seat: Option<(ObjectId, Sitter)>) {
        let key = self[avatar].key;
        if let Some(old) = std::mem::replace(&mut self.avatar_slot_mut(avatar).seat, seat.map(|it| it.0)) {
            self[old].extras.sitters.retain(|sitter| sitter.avatar != key);
        }
        seat.into_iter().for_each(|(object, sitter)| self[object].extras.sitters.push(sitter));
    }

    /// Removes every object, avatar and stored value.
    pub fn clear(&mut self) {
        self.objects().into_iter().for_each(|object| _ = self.remove_object(object));
        Vec::from_iter(self.avatars()).into_iter().for_each(|avatar| self.remove_avatar(avatar));
        Vec::from_iter(self.cards.keys().copied()).into_iter().for_each(|key| self.put_card(key, None));
        let names: Vec<_> = self.key_values.iter().map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| _ = self.put_key_value(name, None));
        self.replace_region(Default::default());
        *self.calls_mut() = Default::default();
    }

    /// Puts a script in a prim, as that item. The item's name must be free there.
    pub fn add_script(&mut self, prim: PrimId, mut item: Item, mut resident: Resident) {
        (item.content, resident.name) = (Content::Loaded(resident.script), item.name.clone());
        let bytes = size_of::<Item>() + item.heap_bytes() + size_of::<Resident>() + resident.heap_bytes();
        let Prim { inventory, scripts, .. } = &mut self[prim];
        inventory.insert(item);
        scripts.reserve_exact(usize::from(scripts.is_empty()));
        scripts.push(resident);
        let index = scripts.len() - 1;
        self.index_script(prim, index);
        self.charge_for_script(prim.object, bytes);
    }

    /// Takes a script out of its prim, with its item.
    pub fn remove_script(&mut self, script: ScriptRef) -> Option<(Item, Resident)> {
        let ScriptPlace { prim, index, .. } = self.place_of(script)?;
        self.unindex_script(prim, index as usize);
        let Prim { inventory, scripts, .. } = &mut self[prim];
        let resident = scripts.remove(index as usize);
        let item = inventory.remove(&resident.name).expect("a script has an item");
        for later in index as usize..self[prim].scripts.len() {
            let slot = self[prim].scripts[later].script.slot();
            self.script_places[slot].iter_mut().for_each(|place| place.index -= 1);
        }
        resident.listens.iter().for_each(|listen| self.update_channel(prim.object, listen.channel));
        Some((item, resident))
    }

    /// Changes a script's listens on one channel.
    pub fn change_listens<R>(
        &mut self,
        script: ScriptRef,
        channel: i32,
        change: impl FnOnce(&mut Vec<Listen>) -> R,
    ) -> R {
        let result = change(&mut self[script].listens);
        self.prim_of(script).inspect(|prim| self.update_channel(prim.object, channel));
        result
    }

    pub fn change_permissions<R>(
        &mut self,
        script: ScriptRef,
        change: impl FnOnce(&mut Permissions) -> R,
    ) -> R {
        let permissions = &mut self[script].extras.permissions;
        let (before, result, after) = (permissions.avatars(), change(permissions), permissions.avatars());
        before.for_each(|avatar| _ = self.grants.remove(&(avatar, script)));
        self.grants.extend(after.map(|avatar| (avatar, script)));
        result
    }

    fn update_channel(&mut self, object: ObjectId, channel: i32) {
        let Some(cell) = self.slot(object).cell else { return };
        // The newest scripts are the likeliest to have just begun to listen.
        let mut newest_first = self[object].prims.iter().flat_map(|prim| prim.scripts.iter().rev());
        let listens = newest_first.any(|it| it.listens.iter().any(|listen| listen.channel == channel));
        self.grid.set_listening(channel, cell, object, listens);
    }

    fn index_script(&mut self, prim: PrimId, index: usize) {
        let slot = self.objects.get(prim.object.0).expect("the object has not been deleted");
        let resident = &slot.object.prims[usize::from(prim.index)].scripts[index];
        let script = resident.script;
        if self.script_places.len() <= script.slot() {
            self.script_places.resize(script.slot() + 1, None);
        }
        self.script_places[script.slot()] =
            Some(ScriptPlace { script, prim, index: index as u32, unhandled: 0 });
        self.grants.extend(resident.extras.permissions.avatars().map(|avatar| (avatar, script)));
        for (listen, cell) in resident.listens.iter().filter_map(|listen| Some((listen, slot.cell?))) {
            self.grid.set_listening(listen.channel, cell, prim.object, true);
        }
    }

    fn unindex_script(&mut self, prim: PrimId, index: usize) {
        let resident = &self[prim].scripts[index];
        let script = resident.script;
        resident.extras.permissions.avatars().for_each(|avatar| _ = self.grants.remove(&(avatar, script)));
        self.script_places[script.slot()].take_if(|place| place.script == script);
    }

    fn index(&mut self, id: ObjectId) {
        self.index_all(&[id]);
    }

    /// Where an object is may depend on the others, so that comes last.
    pub(super) fn index_all(&mut self, ids: &[ObjectId]) {
        for &id in ids {
            for prim in self.prims(id) {
                self.things.insert(self[prim].key, prim.into());
                (0..self[prim].scripts.len()).for_each(|index| self.index_script(prim, index));
            }
            self.prim_count += self[id].prims.len();
            self.origins.extend(self[id].origin.clone().map(|origin| (origin, id)));
            self.sitters(id).into_iter().for_each(|sitter| self.avatar_slot_mut(sitter).seat = Some(id));
            if let Some(wearer) = self.wearer_of(id) {
                let serial = |object: ObjectId| self[object].extras.wearer.map(|it| it.serial);
                let at = self.attachments(wearer).partition_point(|&worn| serial(worn) <= serial(id));
                self.avatar_slot_mut(wearer).attachments.insert(at, id);
            }
            let slot = self.objects.get_mut(id.0).expect("the object has not been deleted");
            self.timetable.add_all(Some(id), &slot.object.extras.agenda);
            self.scales.weigh(&slot.object, &mut slot.weight);
        }
        ids.iter().for_each(|&id| self.relocate(id));
    }

    pub(super) fn unindex(&mut self, id: ObjectId) {
        self.set_cell(id, None);
        for prim in self.prims(id) {
            self.things.remove(&self.key_of(prim));
            (0..self[prim].scripts.len()).for_each(|index| self.unindex_script(prim, index));
        }
        self.prim_count -= self[id].prims.len();
        self[id].origin.clone().map(|origin| self.origins.remove(&(origin, id)));
        self.sitters(id).into_iter().for_each(|sitter| self.avatar_slot_mut(sitter).seat = None);
        self.wearer_of(id)
            .inspect(|&wearer| self.avatar_slot_mut(wearer).attachments.retain(|&worn| worn != id));
        let slot = self.objects.get_mut(id.0).expect("the object has not been deleted");
        self.timetable.remove_all(Some(id), &slot.object.extras.agenda);
        self.scales.release(&slot.object, &mut slot.weight);
    }
}

/// Leaves a prim that has been read with exactly one item for each script that is found.
fn bind_scripts(
    Prim { inventory, scripts, .. }: &mut Prim,
    mut find: impl FnMut(&mut Resident) -> Option<ScriptRef>,
) {
    inventory.repair();
    let mut bound = FxHashSet::default();
    let mut bind = |inventory: &mut Inventory, resident: &mut Resident| {
        let item = inventory
            .find_mut(&resident.name)
            .filter(|it| it.script().is_some() && !bound.contains(&it.name))?;
        resident.script = find(resident)?;
        // The two are nearly always the same, and then share their bytes.
        item.name =
            if item.name == resident.script_name { &resident.script_name } else { &item.name }.clone();
        (item.content, resident.name) = (Content::Loaded(resident.script), item.name.clone());
        bound.insert(item.name.clone()).then_some(())
    };
    scripts.retain_mut(|resident| bind(inventory, resident).is_some());
    inventory.0.retain(|item| item.script().is_none() || bound.contains(&item.name));
}
