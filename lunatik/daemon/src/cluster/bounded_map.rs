//! Caches of what a node has read from NATS, each with a bound on its size.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

use parking_lot::Mutex;

use super::roster::NodeId;

/// Where other nodes' states were last found. A node that is asked for one that it lacks says so.
pub(super) type Locations = BoundedMap<String, NodeId, 100_000>;
/// The terms that are known to have ended.
pub(super) type EndedTerms = BoundedMap<NodeId, (), 1024>;

/// A map that is emptied rather than have more than `MAX` entries.
pub(super) struct BoundedMap<K, V, const MAX: usize>(Mutex<HashMap<K, V>>);

impl<K, V, const MAX: usize> Default for BoundedMap<K, V, MAX> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone, const MAX: usize> BoundedMap<K, V, MAX> {
    pub fn insert(&self, key: K, value: V) {
        let mut known = self.0.lock();
        if known.len() == MAX && !known.contains_key(&key) {
            known.clear();
        }
        known.insert(key, value);
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.lock().get(key).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<K: Eq + Hash, V: Clone, const MAX: usize>(
        map: BoundedMap<K, V, MAX>,
        limit: u32,
        key: fn(u32) -> K,
        value: V,
    ) {
        let remembered = || (0..=limit).filter(|&number| map.get(&key(number)).is_some()).count();
        (0..limit).chain([0]).for_each(|number| map.insert(key(number), value.clone()));
        assert_eq!(remembered(), limit as usize);
        map.insert(key(limit), value);
        assert!(remembered() == 1 && map.get(&key(limit)).is_some());
    }

    #[test]
    fn a_node_remembers_100_000_states_and_1024_ended_terms() {
        let holder = |term: u32| {
            serde_json::from_value(serde_json::json!({ "node": "a", "process": 1, "term": term })).unwrap()
        };
        check(Locations::default(), 100_000, |number| number.to_string(), holder(0));
        check(EndedTerms::default(), 1024, holder, ());
    }
}
