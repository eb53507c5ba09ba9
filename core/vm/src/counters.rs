//! What the interpreter does for [`Op::Count`](lunatik_ir::Op::Count).

use std::cell::RefCell;

use crate::program::Program;

/// Counters from here on are the profiler's, one for each edge of a branch. Those below are statements.
pub(crate) const FIRST_EDGE: u32 = 1 << 31;

thread_local! {
    /// The edges that this thread has taken, until the profiler collects them.
    pub(crate) static TAKEN_EDGES: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

#[cold]
#[inline(never)]
pub(crate) fn count(program: &Program, counter: u32) {
    match counter.checked_sub(FIRST_EDGE) {
        Some(edge) => TAKEN_EDGES.with_borrow_mut(|taken| taken.push(edge)),
        None => program.options().coverage.iter().for_each(|coverage| coverage.count(counter)),
    }
}
