//! Moves a script to another variant of its program, by rebuilding its frames there.

use std::mem;
use std::sync::Arc;

use super::{Activity, Script};
use crate::portable;
use crate::program::Program;

impl Script {
    /// Moves to a [variant](Program::variant) of its program, even in the middle of a handler. A script that is
    /// debugged stays so.
    ///
    /// # Panics
    /// If `program` is not one.
    pub fn rebind(&mut self, program: Arc<Program>) {
        let stops = self.program.debugging.as_ref().map(|debugging| debugging.stops.clone());
        self.move_to(stops.map_or_else(|| program.plain().clone(), |stops| program.debug_variant(stops)));
    }

    pub(super) fn move_to(&mut self, program: Arc<Program>) {
        assert!(Arc::ptr_eq(&program.module, &self.program.module), "a script keeps its image");
        // SAFETY: the module is the same, and no slot is edited.
        unsafe { self.rebuild(program, |_, _| {}) };
    }

    /// # Safety
    /// `program` is of its module, and `edit` leaves each slot owning a value of its type.
    pub(super) unsafe fn rebuild(
        &mut self,
        program: Arc<Program>,
        edit: impl FnMut(usize, &mut portable::Blank),
    ) {
        self.metered(|script| {
            if let Some(Activity { fibre, .. }) = script.activity.as_deref_mut() {
                // SAFETY: the caller's promise, and the script keeps the new program from here on.
                let copy = unsafe { portable::copy(fibre, &program, edit) };
                mem::replace(fibre, copy).clear();
            }
            script.program = program;
        });
    }
}
