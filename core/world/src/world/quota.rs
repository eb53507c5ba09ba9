//! Counts the real bytes of each object, of each account and of the whole world.
//!
//! Whoever makes an object grow adds an estimate, and nobody refunds. The objects that have changed are weighed again
//! before anything is refused, and whenever the estimates have grown large.

use super::World;
use crate::data::{Account, Accounts, Charge, Object};
use crate::ids::ObjectId;

/// Against a quota, a rezzed prim and each script in it count so much more, for what they cost the state elsewhere.
const REZZED_PRIM_BYTES: usize = 1792;
const REZZED_SCRIPT_BYTES: usize = 4096;

/// An object's slot, and its places in the indexes.
const SLOT_BYTES: usize = size_of::<super::ObjectSlot>() + 96;

/// So many bytes of estimates never cause a weighing by themselves.
const LEAST_ESTIMATE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Weight {
    bytes: u32,
    /// What it counts against its quota beyond those.
    surcharge: u32,
    is_stale: bool,
}

impl Weight {
    fn of_quota(&self) -> usize {
        self.bytes as usize + self.surcharge as usize
    }
}

#[derive(Default)]
pub(super) struct Scales {
    pub accounts: Accounts,
    /// Those whose weights are stale. Some may have been deleted since.
    stale: Vec<ObjectId>,
    total: usize,
    /// The part of the total that is estimates.
    estimated: usize,
}

impl Scales {
    pub fn note(&mut self, object: ObjectId, weight: &mut Weight) {
        if !std::mem::replace(&mut weight.is_stale, true) {
            self.stale.push(object);
        }
    }

    fn set(&mut self, object: &Object, weight: &mut Weight, bytes: usize, surcharge: usize) {
        let [bytes, surcharge] = [bytes, surcharge].map(|count| count.try_into().unwrap_or(u32::MAX));
        let old = std::mem::replace(weight, Weight { bytes, surcharge, is_stale: weight.is_stale });
        self.total = self.total - old.bytes as usize + weight.bytes as usize;
        if let Some(account) = object.extras.get().and_then(|extras| extras.account.as_ref()) {
            account.replace_bytes(old.of_quota(), weight.of_quota());
        }
    }

    pub fn weigh(&mut self, object: &Object, weight: &mut Weight) {
        let surcharge = |_| World::surcharge(object.prims.len(), object.residents().count());
        self.set(object, weight, SLOT_BYTES + object.heap_bytes(), object.extras.rezzer.map_or(0, surcharge));
    }

    pub fn release(&mut self, object: &Object, weight: &mut Weight) {
        self.set(object, weight, 0, 0);
    }
}

impl World {
    /// What a rezzed object counts against its quota beside its real bytes.
    pub fn surcharge(prims: usize, scripts: usize) -> usize {
        prims * REZZED_PRIM_BYTES + scripts * REZZED_SCRIPT_BYTES
    }

    /// Notes that an object has grown by about so many bytes.
    #[inline]
    pub fn charge(&mut self, object: ObjectId, bytes: usize) {
        if bytes > 0 {
            self.add_estimate(object, bytes, 0);
        }
    }

    pub(super) fn charge_for_script(&mut self, object: ObjectId, bytes: usize) {
        self.add_estimate(object, bytes, self[object].extras.rezzer.map_or(0, |_| REZZED_SCRIPT_BYTES));
    }

    fn add_estimate(&mut self, id: ObjectId, bytes: usize, surcharge: usize) {
        let slot = self.objects.get_mut(id.0).expect("the object has not been deleted");
        let (all_bytes, surcharge) =
            (slot.weight.bytes as usize + bytes, slot.weight.surcharge as usize + surcharge);
        self.scales.set(&slot.object, &mut slot.weight, all_bytes, surcharge);
        self.scales.note(id, &mut slot.weight);
        self.scales.estimated += bytes;
        if self.scales.estimated > LEAST_ESTIMATE_BYTES.max(self.scales.total / 4) {
            self.weigh_changed();
        }
    }

    /// Replaces all estimates with real bytes. Returns how many it has weighed, as a measure of its work.
    pub fn weigh_changed(&mut self) -> usize {
        let mut weighed = 0;
        for id in std::mem::take(&mut self.scales.stale) {
            if let Some(slot) = self.objects.get_mut(id.0).filter(|slot| slot.weight.is_stale) {
                slot.weight.is_stale = false;
                self.scales.weigh(&slot.object, &mut slot.weight);
                weighed += slot.weight.bytes as usize;
            }
        }
        self.scales.estimated = 0;
        self.journal.end_epoch();
        weighed
    }

    /// What counts against an object's quota. It errs high until the changes have been [weighed](Self::weigh_changed).
    #[inline]
    pub fn quota_used(&self, object: ObjectId) -> usize {
        let slot = self.slot(object);
        slot.object.extras.account.as_ref().map_or_else(|| slot.weight.of_quota(), Account::bytes)
    }

    /// The account of an object, which is opened if need be. An object that is given a clone shares the quota.
    pub fn account(&mut self, object: ObjectId) -> Account {
        if let Some(account) = &self[object].extras.account {
            return account.clone();
        }
        let number = self.new_serial();
        let account = self.scales.accounts.get(number);
        account.replace_bytes(0, self.slot(object).weight.of_quota());
        self[object].extras.account.insert(account).clone()
    }

    /// Has an object pay for so many bytes somewhere else, until the charge is dropped.
    pub fn charge_elsewhere(&mut self, payer: ObjectId, bytes: usize) -> Charge {
        (self.account(payer), bytes.try_into().unwrap_or(u32::MAX)).into()
    }

    /// About all that it keeps allocated, but for shared assets.
    #[inline]
    pub fn bytes(&self) -> usize {
        let avatars = self.avatar_names.len() * size_of::<super::AvatarSlot>();
        let places = self.script_places.capacity() * size_of::<Option<super::ScriptPlace>>();
        self.scales.total + avatars + places + self.key_values.heap_bytes() + self.calls.heap_bytes()
    }
}
