//! Has the C library's allocator give freed memory back to the system.
//!
//! glibc spreads threads over arenas, and by itself returns next to nothing of one. Large loads, moves and
//! checkpoints fall on any thread, so in time every arena would be as large as the largest of them.

use crate::Result;

/// Makes the process's resident memory follow what it uses, within ten seconds.
///
/// This tunes the allocator of the whole process and starts a thread, so it is for a long-lived program to
/// call once, before it has other threads. It does nothing with other C libraries than glibc.
pub fn return_freed_memory() -> Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const INTERVAL: std::time::Duration = std::time::Duration::from_secs(10);
        /// Left to itself, each threshold rises with the largest block that was ever freed.
        const THRESHOLD_BYTES: libc::c_int = 2 << 20;

        // By default there are eight for each processor, and what one has free is of no use to the others.
        let arenas = 1 + std::thread::available_parallelism().map_or(1, std::num::NonZero::get);
        let tuning = [
            (libc::M_ARENA_MAX, arenas as libc::c_int),
            (libc::M_TRIM_THRESHOLD, THRESHOLD_BYTES),
            (libc::M_MMAP_THRESHOLD, THRESHOLD_BYTES),
        ];
        for (parameter, value) in tuning {
            // SAFETY: it takes no pointers, and any value of these leaves the allocator sound.
            unsafe { libc::mallopt(parameter, value) };
        }
        crate::host::spawn("lunatik-trim", || {
            loop {
                std::thread::sleep(INTERVAL);
                // SAFETY: it takes no pointers, and locks each arena while it drops that one's free pages.
                unsafe { libc::malloc_trim(0) };
            }
        })?;
    }
    Ok(())
}
