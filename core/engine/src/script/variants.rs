//! Moves a script to another variant of its program, by rebuilding its frames there.

use std::mem;
use std::sync::Arc;

use lunatik_value::Meter;

use super::{Activity, Script};
use crate::program::Program;
use crate::rebuild::{self, LooseFrame};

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
        // SAFETY: the module is the same.
        unsafe { self.rebuild(program, |_, _| {}) };
    }

    /// If the host has no memory for the new frames, the script faults.
    ///
    /// # Safety
    /// `program` is of its module.
    pub(super) unsafe fn rebuild(&mut self, program: Arc<Program>, edit: impl FnMut(usize, &mut LooseFrame)) {
        let meter = Meter::of(self.balance, 0);
        if let Some(Activity { fibre, .. }) = self.activity.as_deref_mut() {
            meter.install(|| {
                // SAFETY: the caller's promise, and the script keeps the new program from here on.
                let copy = unsafe { rebuild::copy(fibre, &program, edit) };
                mem::replace(fibre, copy).clear();
            });
        }
        let shortage = meter.revive();
        (self.program, self.balance) = (program, meter.balance());
        shortage.into_iter().for_each(|why| _ = self.fail(why.into()));
    }
}
