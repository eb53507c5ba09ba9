//! What a host may plug into a program to keep its native code, or to learn where that lies.

use std::ops::Range;

use lunatik_ir::native::MachineCode;
use lunatik_lso::BodyId;

use super::Program;

/// Learns where native code lies, for a profiler outside the process.
pub trait CodeMap: Send + Sync {
    /// The addresses and names of some functions, before any of them runs. No name has a control character.
    fn add(&self, functions: &[(Range<usize>, String)]);
}

/// Code that was compiled together, as a [`Cache`] keeps it. Its table is made again by lifting.
#[derive(Debug)]
pub struct SavedBatch {
    /// The bodies that it can enter, in the order in which they were asked for.
    pub entered: Vec<BodyId>,
    /// A hash of its units' registers, sites and table slots.
    pub shape: u64,
    /// The code of those bodies and of what they call.
    pub code: MachineCode,
}

/// Keeps native code between runs.
///
/// # Safety
/// `load` gives only what `store` was given, unchanged, by this very build, for a program with the same image
/// and [`Program::native_target`].
pub unsafe trait Cache: Send + Sync {
    /// What is kept for the program.
    fn load(&self, program: &Program) -> Vec<SavedBatch>;

    /// Replaces what is kept for the program.
    fn store(&self, program: &Program, batches: &[SavedBatch]) -> Result<(), String>;

    /// A batch from `load` has been put to use.
    fn count_hit(&self);
}
