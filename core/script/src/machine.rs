//! The working space that a thread lends to each script that it runs.

use lunatik_lso::Value;
use lunatik_vm::SpillSpace;

use crate::activity::Activity;
use crate::host::Deferred;

/// Enough for builtins that call into other scripts.
const MOST_SPARE_ACTIVITIES: usize = 8;

/// Working space that scripts borrow while they run, so that an idle one holds none.
#[derive(Default)]
pub struct Machine {
    /// Where the next handler or call starts. Its script takes it only if it halts before its end.
    pub(crate) next: Box<Activity>,
    #[allow(clippy::vec_box, reason = "a script holds one by its box")]
    pub(crate) spare: Vec<Box<Activity>>,
    /// The arguments of the host call in hand, or a call's result.
    pub(crate) values: Vec<Value>,
    pub(crate) spill_space: SpillSpace,
    /// Why code has stopped at a builtin that its host was offered.
    pub(crate) deferred: Option<Deferred>,
}

// SAFETY: between runs a machine holds no frame, and so no pointer and no counted value.
unsafe impl Send for Machine {}

impl Machine {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the last [`Builtin`](crate::Status::Builtin) or [`Returned`](crate::Status::Returned) status came with, until any script runs again.
    /// A host that takes the vector away saves an allocation by putting it back.
    #[inline]
    pub fn values(&mut self) -> &mut Vec<Value> {
        &mut self.values
    }

    #[inline(always)]
    pub(crate) fn keep(&mut self, mut activity: Box<Activity>) {
        activity.fibre.reset();
        if !activity.fibre.is_oversized() && self.spare.len() < MOST_SPARE_ACTIVITIES {
            self.spare.push(activity);
        }
    }
}
