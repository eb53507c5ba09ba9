//! Numbers that tell things apart: within this process, and among all processes.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A number that nothing in this process has had, whatever was rolled back since.
pub fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// A number that no other process will choose.
pub fn unique_number() -> u128 {
    // The hasher's keys come from the system's randomness. A forked child has the same keys and another id.
    let half = || u128::from(RandomState::new().hash_one(std::process::id()));
    half() << 64 | half()
}
