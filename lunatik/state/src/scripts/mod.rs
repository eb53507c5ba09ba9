//! The scripts of one state, by handle and by name.
//!
//! A handle finds its script by indexing. It carries a generation that is drawn from one count for the whole
//! process, so it reaches neither the next script to use that slot nor one of another state.

mod calls;
mod entry;
mod flags;
mod waits;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use hashbrown::HashTable;
use lunatik_base::{Error, MAX_SCRIPTS, Result, names};
use lunatik_engine::{Program, Script};
use rustc_hash::FxHashMap;

pub(crate) use self::calls::Reply;
pub use self::calls::{Call, Returned};
pub(crate) use self::entry::name_own_file;
pub use self::entry::{AfterSlice, Entry};
pub use self::flags::Flag;
pub use self::waits::{Wait, Waits};
use crate::script_id::ScriptId;

struct Slot {
    generation: u32,
    /// Whether it is in [`Touched::slots`], or need not be as nothing is stored.
    is_touched: bool,
    /// Of its script's name, so that the table of names grows without visiting any script.
    hash: NameHash,
    /// Boxed, so that a state grows without moving its scripts.
    entry: Option<Box<Entry>>,
}

/// So short that it fits in what a slot has to spare.
type NameHash = [u8; 3];

/// The table uses both ends of a hash.
fn widen([low, middle, high]: NameHash) -> u64 {
    u64::from_le_bytes([low, middle, high, 0, 0, 0, 0, high])
}

/// What may have changed since the last checkpoint: every script that was borrowed to be changed.
#[derive(Default)]
pub struct Touched {
    pub slots: Vec<u32>,
    pub removed: Vec<Arc<str>>,
}

impl Slot {
    #[inline]
    fn touch(&mut self, slot: u32, touched: &mut Touched) {
        if !self.is_touched {
            self.touch_first(slot, touched);
        }
    }

    #[cold]
    #[inline(never)]
    fn touch_first(&mut self, slot: u32, touched: &mut Touched) {
        self.is_touched = true;
        touched.slots.push(slot);
    }
}

#[derive(Default)]
pub struct Scripts {
    slots: Vec<Slot>,
    vacant: Vec<u32>,
    /// The slots of the scripts that have their names.
    by_name: HashTable<u32>,
    hasher: RandomState,
    is_stored: bool,
    touched: Touched,
    /// That of the last script that was added, which the next is likely to share.
    last_origin: Arc<Arc<str>>,
    /// By slot. Hosts' handles refer to these weakly, and so see without the lock that a script has gone.
    liveness: FxHashMap<u32, Arc<()>>,
}

impl Scripts {
    pub fn new(is_stored: bool) -> Self {
        Self { is_stored, ..Self::default() }
    }

    pub fn take_touched(&mut self) -> Touched {
        self.touched.slots.iter().for_each(|&slot| self.slots[slot as usize].is_touched = false);
        std::mem::take(&mut self.touched)
    }

    /// For changes that were taken and then not written.
    pub fn touch_again(&mut self, Touched { slots, removed }: Touched) {
        slots.into_iter().for_each(|slot| self.slots[slot as usize].touch(slot, &mut self.touched));
        self.touched.removed.extend(removed);
    }

    pub fn slots(&self) -> std::ops::Range<u32> {
        0..self.slots.len() as u32
    }

    /// The script in a slot, unless a load has displaced it. It does not count as touched.
    pub fn named_at(&mut self, slot: u32) -> Option<&mut Entry> {
        self.slots[slot as usize].entry.as_deref_mut().filter(|entry| !entry.flags.has(Flag::Displaced))
    }

    pub fn programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.named().map(|(_, entry)| entry.script.program())
    }

    /// Every script that has a name, with that.
    pub fn named(&self) -> impl Iterator<Item = (ScriptId, &Entry)> {
        let entry = |slot| Some((self.id_at(slot), self.slots[slot as usize].entry.as_deref()?));
        self.slots().filter_map(entry).filter(|(_, entry)| !entry.flags.has(Flag::Displaced))
    }

    pub fn name_of(&self, id: ScriptId) -> Option<Arc<str>> {
        self.peek(id).ok().filter(|entry| !entry.flags.has(Flag::Displaced)).map(|entry| entry.name().clone())
    }

    /// A script to be looked at, which the next checkpoint then need not write.
    #[inline(always)]
    pub fn peek(&self, id: ScriptId) -> Result<&Entry> {
        let slot = self.slots.get(id.slot as usize).filter(|slot| slot.generation == id.generation);
        let Some(entry) = slot.and_then(|slot| slot.entry.as_deref()) else { return Err(Error::Unloaded) };
        Ok(entry)
    }

    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn find(&self, name: &str) -> Option<ScriptId> {
        self.find_hashed(name, self.hash(name))
    }

    fn hash(&self, name: &str) -> NameHash {
        let [low, middle, high, ..] = self.hasher.hash_one(name).to_le_bytes();
        [low, middle, high]
    }

    fn find_hashed(&self, name: &str, hash: NameHash) -> Option<ScriptId> {
        let is_it = |&slot: &u32| self.slots[slot as usize].hash == hash && self.name_at(slot) == name;
        self.by_name.find(widen(hash), is_it).map(|&slot| self.id_at(slot))
    }

    fn id_at(&self, slot: u32) -> ScriptId {
        ScriptId { slot, generation: self.slots[slot as usize].generation }
    }

    fn name_at(&self, slot: u32) -> &str {
        self.slots[slot as usize].entry.as_ref().expect("a script loses its name as it is removed").name()
    }

    /// Gives a name to the script in `slot`, and takes it from the one that had it.
    fn give_name(&mut self, hash: NameHash, slot: u32, displaced: Option<ScriptId>) {
        if let Some(displaced) = displaced {
            self.take_name(hash, displaced.slot);
            self.lookup(displaced).into_iter().for_each(|entry| entry.flags.set(Flag::Displaced, true));
        }
        self.slots[slot as usize].hash = hash;
        self.by_name.insert_unique(widen(hash), slot, |&slot| widen(self.slots[slot as usize].hash));
    }

    fn take_name(&mut self, hash: NameHash, slot: u32) {
        if let Ok(named) = self.by_name.find_entry(widen(hash), |&named| named == slot) {
            named.remove();
        }
    }

    #[inline]
    pub fn lookup(&mut self, id: ScriptId) -> Option<&mut Entry> {
        let slot = self.slots.get_mut(id.slot as usize).filter(|slot| slot.generation == id.generation)?;
        slot.touch(id.slot, &mut self.touched);
        slot.entry.as_deref_mut()
    }

    #[inline]
    pub fn get(&mut self, id: ScriptId) -> Result<&mut Entry> {
        match self.lookup(id) {
            Some(entry) => Ok(entry),
            None => Err(Error::Unloaded),
        }
    }

    /// What is done through this must not need a checkpoint.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ScriptId, &mut Entry)> {
        self.slots.iter_mut().zip(0..).filter_map(|(Slot { generation, entry, .. }, slot)| {
            Some((ScriptId { slot, generation: *generation }, entry.as_deref_mut()?))
        })
    }

    /// Every script that has a name, in order of name.
    pub fn in_order(&self) -> Vec<ScriptId> {
        let keyed = |&slot: &u32| (names::natural_key(self.name_at(slot)), self.id_at(slot));
        let mut named: Vec<_> = self.by_name.iter().map(keyed).collect();
        named.sort_unstable();
        named.into_iter().map(|(_, id)| id).collect()
    }

    /// Adds a script and gives it its name. Also returns the script that had the name, which stays,
    /// nameless, until it is removed or has its name restored.
    pub fn insert(&mut self, script: Script, origin: &Arc<str>) -> Result<(ScriptId, Option<ScriptId>)> {
        let hash = self.hash(script.name());
        let displaced = self.find_hashed(script.name(), hash);
        // A load that replaces every script holds two of each for a moment.
        let is_full = self.len() >= MAX_SCRIPTS && displaced.is_none();
        if is_full || self.slots.len() - self.vacant.len() >= 2 * MAX_SCRIPTS {
            return Err(Error::TooManyScripts(MAX_SCRIPTS));
        }
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot { generation: 0, is_touched: !self.is_stored, hash: [0; 3], entry: None });
            self.slots.len() as u32 - 1
        });
        self.give_name(hash, slot, displaced);
        static GENERATIONS: AtomicU32 = AtomicU32::new(0);
        self.slots[slot as usize].generation = GENERATIONS.fetch_add(1, Relaxed);
        if *self.last_origin != *origin {
            self.last_origin = Arc::new(origin.clone());
        }
        self.slots[slot as usize].entry = Some(Box::new(Entry::new(script, self.last_origin.clone())));
        self.slots[slot as usize].touch(slot, &mut self.touched);
        Ok((self.id_at(slot), displaced))
    }

    /// Notes that the load which added a script has succeeded. It does not count as touched.
    pub(crate) fn confirm(&mut self, id: ScriptId) {
        let slot = self.slots.get_mut(id.slot as usize).filter(|slot| slot.generation == id.generation);
        slot.and_then(|slot| slot.entry.as_mut())
            .into_iter()
            .for_each(|entry| entry.flags.set(Flag::Provisional, false));
    }

    /// Takes a script's name, if it has one. It stays until it is removed or has its name restored.
    pub(crate) fn displace(&mut self, id: ScriptId) -> bool {
        let Some(name) = self.name_of(id) else { return false };
        self.take_name(self.hash(&name), id.slot);
        self.lookup(id).into_iter().for_each(|entry| entry.flags.set(Flag::Displaced, true));
        self.touched.removed.extend(self.is_stored.then_some(name));
        true
    }

    pub(crate) fn restore_name(&mut self, id: ScriptId) {
        if let Some(entry) = self.lookup(id) {
            entry.flags.set(Flag::Displaced, false);
            let name = entry.name().clone();
            self.give_name(self.hash(&name), id.slot, self.find(&name));
        }
    }

    /// Something that lives as long as the script is loaded.
    pub fn liveness(&mut self, id: ScriptId) -> Result<Weak<()>> {
        self.peek(id)?;
        Ok(Arc::downgrade(self.liveness.entry(id.slot).or_default()))
    }

    pub fn remove(&mut self, id: ScriptId) -> Option<Box<Entry>> {
        self.lookup(id)?;
        let entry = self.slots[id.slot as usize].entry.take()?;
        self.vacant.push(id.slot);
        self.liveness.remove(&id.slot);
        self.take_name(self.hash(entry.name()), id.slot);
        self.touched.removed.extend(self.is_stored.then(|| entry.name().clone()));
        Some(entry)
    }
}
