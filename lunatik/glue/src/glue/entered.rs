//! How `script:call` finds its state and its function without a lock or a search.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use lunatik_lso::Image;
use lunatik_state::Context;

use super::Glue;

const HINT_BITS: u32 = 8;

/// What `script:call` needs from the host. Only the holder of mlua's lock uses it.
pub(crate) struct Crossing {
    /// The [`Entered`] of the innermost entry into Lua, or null outside any.
    pub entered: AtomicPtr<()>,
    /// Where a function's name was last found, by the addresses of that name and of the image. A hint is
    /// checked before it is believed, so none is ever cleared.
    hints: [AtomicU32; 1 << HINT_BITS],
}

pub(crate) type Entered<'a> = (&'a Glue, Context<'a>);

impl Crossing {
    pub fn new() -> Self {
        Self { entered: AtomicPtr::default(), hints: [const { AtomicU32::new(0) }; _] }
    }

    /// Lets the Lua that `work` runs reach its state without taking the lock again.
    ///
    /// # Safety
    /// No other thread runs that Lua meanwhile.
    #[inline(always)]
    pub unsafe fn lend<R>(&self, glue: &Glue, cx: Context, work: impl FnOnce() -> R) -> R {
        let entered: Entered = (glue, cx);
        let _restore =
            scopeguard::guard(self.entered.load(Relaxed), |outer| self.entered.store(outer, Relaxed));
        self.entered.store(ptr::from_ref(&entered).cast_mut().cast(), Relaxed);
        work()
    }

    #[inline]
    pub fn find_function(&self, image: &Image, name: &[u8]) -> Option<usize> {
        let key = (name.as_ptr().addr() ^ ptr::from_ref(image).addr()) as u64;
        let hint = &self.hints[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HINT_BITS)) as usize];
        let (functions, guess) = (image.functions(), hint.load(Relaxed) as usize);
        if name.is_empty() {
            None
        } else if functions.get(guess).is_some_and(|function| function.name.as_bytes() == name) {
            Some(guess)
        } else {
            let found = functions.iter().position(|function| function.name.as_bytes() == name)?;
            hint.store(found as u32, Relaxed);
            Some(found)
        }
    }
}
