//! What this process holds: heap (Lua's included), threads, descriptors and mappings of native code.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

static BLOCKS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BLOCKS.fetch_add(1, Relaxed);
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: our caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BLOCKS.fetch_sub(1, Relaxed);
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: our caller keeps the same contract, and `alloc` had the block from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Process-wide tables, such as that of parked threads, may grow once more. Each operation under test is
/// done far more often than this, so a leak of one block in any of them shows.
const SPARE_BLOCKS: usize = 6;
const SPARE_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Census {
    blocks: usize,
    bytes: usize,
    threads: usize,
    descriptors: usize,
    code_mappings: usize,
}

impl Census {
    fn now() -> Self {
        let entries = |folder| std::fs::read_dir(folder).unwrap().count();
        let is_code = |line: &&str| line.contains(" r-xp ") && line.split_whitespace().count() == 5;
        let code_mappings =
            std::fs::read_to_string("/proc/self/maps").unwrap().lines().filter(is_code).count();
        let (threads, descriptors) = (entries("/proc/self/task"), entries("/proc/self/fd"));
        Self { blocks: BLOCKS.load(Relaxed), bytes: BYTES.load(Relaxed), threads, descriptors, code_mappings }
    }

    /// Waits for the figures to stop moving, as threads end some time after they are told to.
    pub fn at_rest() -> Self {
        loop {
            let before = Self::now();
            std::thread::sleep(Duration::from_millis(200));
            if Self::now() == before {
                return before;
            }
        }
    }

    pub fn with_spare_blocks(self, more: usize) -> Self {
        Self { blocks: self.blocks + more, ..self }
    }

    /// Fails unless the process comes back to this level.
    #[track_caller]
    pub fn expect_again(self) {
        let start = Instant::now();
        loop {
            let now = Self::now();
            if now.blocks <= self.blocks + SPARE_BLOCKS
                && now.bytes <= self.bytes + SPARE_BYTES
                && now.threads <= self.threads
                && now.descriptors <= self.descriptors
                && now.code_mappings <= self.code_mappings
            {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(20), "a leak: from {self:?} to {now:?}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
