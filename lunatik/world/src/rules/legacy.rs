//! What an object leaves to the one that takes its place: the keys of its prims, and the names of its scripts.

use std::sync::Arc;

use lunatik_world_model::{Key, ObjectId, Prim, Text, World};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Legacy {
    /// The name and key of each, the root first.
    pub prims: Vec<(Text, Key)>,
    /// Each script's name in the state, by its prim and its name there.
    scripts: FxHashMap<(Key, Text), Text>,
    script_names: FxHashSet<Arc<str>>,
}

impl Legacy {
    pub fn of(world: &World, object: ObjectId) -> Self {
        let prims = &world[object].prims;
        let mut legacy = Self::of_prims(prims.iter().map(|it| (it.name.clone(), it.key)).collect());
        for (prim, script) in prims.iter().flat_map(|prim| prim.scripts.iter().map(move |it| (prim, it))) {
            legacy.scripts.insert((prim.key, script.name.clone()), script.script_name.clone());
            legacy.script_names.insert(script.script_name.0.clone());
        }
        legacy
    }

    pub fn of_prims(prims: Vec<(Text, Key)>) -> Self {
        Self { prims, ..Self::default() }
    }

    /// The root gets the old root's key, and each other prim that of an old one of its name, where those are free.
    pub(super) fn hand_down_keys(&self, world: &World, prims: &mut [Prim]) {
        let Some(((_, root), children)) = self.prims.split_first() else { return };
        let (mut children, mut used) =
            (children.to_vec(), FxHashSet::from_iter(prims.iter().map(|it| it.key)));
        for (index, prim) in prims.iter_mut().enumerate() {
            let namesake = || Some(children.remove(children.iter().position(|it| it.0 == prim.name)?).1);
            let key = (index == 0).then_some(*root).or_else(namesake);
            let is_free = |&key: &Key| !key.is_null() && world.find(key).is_none() && used.insert(key);
            prim.key = key.filter(is_free).unwrap_or(prim.key);
        }
    }

    /// The name in the state of the script that was that item of that prim.
    pub(super) fn script_name(&self, prim: Key, item: &Text) -> Option<Text> {
        self.scripts.get(&(prim, item.clone())).cloned()
    }

    /// Whether a name in the state is kept for one of the scripts.
    pub(super) fn reserves(&self, name: &str) -> bool {
        self.script_names.contains(name)
    }
}
