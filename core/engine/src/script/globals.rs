//! A script's globals as its host reads and sets them, with the hidden ones that count random draws.

use lunatik_lso::Value;

use super::arguments::coerce;
use super::{CallError, Script};
use crate::routine::scramble;
use crate::slots;

impl Script {
    /// A copy of the global of that index. After a fault, one that was being changed may be empty.
    pub fn global(&self, index: usize) -> Option<Value> {
        let (ty, start) =
            (self.program.image().globals().get(index)?.ty, self.program.module.globals.starts[index]);
        // SAFETY: a global's slots hold a value of its type.
        Some(unsafe { slots::read(&self.globals[start as usize..], ty) })
    }

    /// Replaces the global of that index, if the value fits in its memory.
    pub fn set_global(&mut self, index: usize, value: &Value) -> Result<(), CallError> {
        let globals = self.program.image().globals();
        let global = globals.get(index).ok_or(CallError::NoSuchGlobal { index, count: globals.len() })?;
        let mut value = value.clone();
        coerce(&mut value, global.ty).map_err(|why| CallError::Arguments(format!("the global {why}")))?;
        let start = self.program.module.globals.starts[index] as usize;
        self.beside_frames(|script| {
            let old = script.globals[start];
            slots::write(&mut script.globals[start..], &value).map_err(|_| CallError::OutOfMemory)?;
            // SAFETY: the global owned it.
            unsafe { slots::release(old, script.program.module.globals.types[start]) };
            Ok(())
        })
    }

    /// Chooses what `llFrand`, `llListRandomize` and `llGenerateKey` will give. `seed` is asked only if the
    /// image calls one. A reset does not repeat them.
    #[inline]
    pub fn seed(&mut self, seed: impl FnOnce() -> u64) {
        if let Some(draws) = self.program.module.globals.draws {
            let seed = seed();
            self.globals[draws as usize..].copy_from_slice(&[seed, seed >> 32]);
        }
    }

    /// Starts another stream of random draws, even in the middle of a handler: code keeps no draw across a stop.
    /// Seeds that are close to each other give streams that lie far apart.
    pub fn reseed(&mut self, seed: u64) {
        self.seed(|| scramble(seed));
    }
}
