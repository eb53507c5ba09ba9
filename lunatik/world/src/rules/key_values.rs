//! The experience's key-value store, which all scripts in the world share.

use lunatik_lso::lsl::*;
use lunatik_world_model::Text;

use crate::simulator::Simulator;

const KEY_BYTES: usize = 1011;
const VALUE_BYTES: usize = 4095;
const LISTING_BYTES: usize = 4096;
const MOST_KEYS: usize = 100_000;

/// What follows the `1` in `dataserver`'s answer, or else an `XP_ERROR_` constant.
pub type Outcome = Result<String, i32>;

pub fn create(simulator: &mut Simulator, key: &str, value: &str) -> Outcome {
    match simulator.key_values().get(key) {
        Some(_) => Err(XP_ERROR_STORAGE_EXCEPTION),
        None => update(simulator, key, value, None),
    }
}

/// A key that is not there is made, whatever is `expected`.
pub fn update(simulator: &mut Simulator, key: &str, value: &str, expected: Option<&str>) -> Outcome {
    let (store, quota) = (simulator.key_values(), simulator.region().key_value_quota);
    let old = store.get(key);
    let bytes = store.bytes() - old.map_or(0, |old| key.len() + old.len()) + key.len() + value.len();
    if old.zip(expected).is_some_and(|(old, expected)| **old != *expected) {
        return Err(XP_ERROR_RETRY_UPDATE);
    } else if key.is_empty() || key.len() > KEY_BYTES || value.len() > VALUE_BYTES {
        return Err(XP_ERROR_INVALID_PARAMETERS);
    } else if bytes > quota.max(store.bytes()) || old.is_none() && store.count() >= MOST_KEYS {
        return Err(XP_ERROR_QUOTA_EXCEEDED);
    }
    simulator.put_key_value(key, Some(value.into()));
    Ok(format!(",{value}"))
}

pub fn read(simulator: &Simulator, key: &str) -> Outcome {
    simulator.key_values().get(key).map(field).ok_or(XP_ERROR_KEY_NOT_FOUND)
}

pub fn delete(simulator: &mut Simulator, key: &str) -> Outcome {
    let answer = simulator.key_values().get(key).map(field).ok_or(XP_ERROR_STORAGE_EXCEPTION)?;
    simulator.put_key_value(key, None);
    Ok(answer)
}

/// As many of those keys as fit in one answer.
pub fn list(simulator: &mut Simulator, first: i32, count: i32) -> Outcome {
    let first = usize::try_from(first).ok().filter(|&first| first < simulator.key_values().count());
    let first = first.ok_or(XP_ERROR_KEY_NOT_FOUND)?;
    simulator.spend(4 * first);
    let mut listing = String::new();
    for name in simulator.key_values().names().skip(first).take(count.max(0) as usize) {
        if "1,".len() + listing.len() + name.len() > LISTING_BYTES {
            break;
        }
        listing.extend([",", name]);
    }
    Ok(listing)
}

fn field(value: &Text) -> String {
    format!(",{value}")
}
