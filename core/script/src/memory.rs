//! A script's memory limit, and its balance against that limit.

use lunatik_value::Balance;

/// A script's memory limit in Second Life, in bytes.
pub const DEFAULT_MEMORY_LIMIT: u32 = 64 * 1024;
/// The highest memory limit; a higher one is lowered to it.
pub const MAX_MEMORY_LIMIT: u32 = 1 << 30;

/// What frames may count, whatever the memory limit, as saving or dropping them cannot be preempted. It is checked
/// only where code stops, so that a call pays nothing for it.
pub(crate) const STACK_BYTES: i64 = 16 << 20;

pub(crate) struct Memory {
    /// What is available is the limit, less the globals, texts and lists. Frames are not taken off.
    pub balance: Balance,
    pub limit: u32,
    /// What the host allows. The script may set itself a lower limit.
    pub ceiling: u32,
}

impl Memory {
    #[inline]
    pub fn new(limit: u32, globals_bytes: u32) -> Self {
        let limit = limit.min(MAX_MEMORY_LIMIT);
        Self { balance: Balance::new(i64::from(limit) - i64::from(globals_bytes)), limit, ceiling: limit }
    }

    pub fn set_limit(&mut self, limit: u32) {
        self.balance.available += i64::from(limit) - i64::from(self.limit);
        self.limit = limit;
    }

    /// The bytes in use when so many are available, from none up to the limit.
    pub fn used_at(&self, available: i64) -> u32 {
        (i64::from(self.limit) - available).clamp(0, self.limit.into()) as u32
    }

    /// Runs work that may allocate only what frames of so many bytes leave free.
    #[inline]
    pub fn beside<R>(&mut self, stack_bytes: i64, work: impl FnOnce() -> R) -> R {
        self.balance.available -= stack_bytes;
        let result = self.balance.metered(work);
        self.balance.available += stack_bytes;
        result
    }
}
