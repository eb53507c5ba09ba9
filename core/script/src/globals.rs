//! A script's globals, with the two hidden slots that count its random draws.

use std::mem;

use lunatik_ir::{GlobalLayout, Module, slots};
use lunatik_lso::Value;

use crate::arguments::{CallError, coerce};
use crate::words::Words;

/// An allocator with size classes starts a block of so many slots on a cache line.
const CACHE_LINE_SLOTS: usize = 8;

/// Each method must be given the layout that they were made with.
pub(crate) struct Globals {
    /// Each owns a value of its type.
    pub slots: Words,
}

impl Globals {
    pub fn get(&self, module: &Module, index: usize) -> Option<Value> {
        let (ty, start) = (module.image().globals().get(index)?.ty, module.globals.starts[index]);
        // SAFETY: a global's slots hold a value of its type.
        Some(unsafe { slots::read(&self.slots[start as usize..], ty) })
    }

    /// The script's meter must be installed.
    pub fn set(&mut self, module: &Module, index: usize, mut value: Value) -> Result<(), CallError> {
        let globals = module.image().globals();
        let global = globals.get(index).ok_or(CallError::NoSuchGlobal { index, count: globals.len() })?;
        coerce(&mut value, global.ty).map_err(|why| CallError::Arguments(format!("the global {why}")))?;
        let start = module.globals.starts[index] as usize;
        let old = self.slots[start];
        slots::write(&mut self.slots[start..], &value).map_err(|_| CallError::OutOfMemory)?;
        // SAFETY: the global owned it.
        unsafe { slots::release(old, module.globals.types[start]) };
        Ok(())
    }

    /// Gives the texts and lists their first values again. The script's meter must be installed.
    pub fn release(&mut self, layout: &GlobalLayout) {
        let all = self.slots.iter_mut().zip(&layout.initial).zip(&layout.types);
        for ((slot, &initial), &ty) in all.filter(|(_, ty)| ty.is_handle()) {
            // SAFETY: each global owns its value, and a first value is a constant.
            unsafe { slots::release(mem::replace(slot, initial), ty) }
        }
    }

    /// The number of the last random draw, if the image draws.
    #[inline]
    pub fn draws(&self, layout: &GlobalLayout) -> Option<u64> {
        let halves = &self.slots[layout.draws? as usize..];
        Some(halves[1] << 32 | u64::from(halves[0] as u32))
    }

    #[inline]
    pub fn set_draws(&mut self, layout: &GlobalLayout, number: Option<u64>) {
        if let Some((first, number)) = layout.draws.zip(number) {
            self.slots[first as usize..].copy_from_slice(&[number, number >> 32]);
        }
    }

    /// Globals that share a cache line with those of another core's script make both many times slower.
    pub fn fill_cache_lines(&mut self) {
        if !self.slots.size().is_multiple_of(CACHE_LINE_SLOTS) {
            self.slots = Words::new(&self.slots, CACHE_LINE_SLOTS);
        }
    }
}
