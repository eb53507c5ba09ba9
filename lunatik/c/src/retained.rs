//! Keeps the texts and lists of a thread's last result, so that C reads them in place and frees nothing.

use std::any::Any;
use std::cell::Cell;

use crate::status::{Failure, LUNATIK_ERRINTERNAL, Outcome};

thread_local! {
    static LAST_RESULT: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

/// Gives the address at which `result` stays until this thread retains another.
pub(crate) fn retain<T: Any>(result: T) -> Outcome<*mut T> {
    let keep = |last: &Cell<Option<Box<dyn Any>>>| {
        last.set(Some(Box::new(result)));
        // SAFETY: the cell is this thread's, and this is the only reference into it.
        unsafe { &mut *last.as_ptr() }.as_mut()?.downcast_mut().map(std::ptr::from_mut)
    };
    let kept = LAST_RESULT.try_with(keep).ok().flatten();
    kept.ok_or_else(|| Failure::new(LUNATIK_ERRINTERNAL, "a thread that is ending cannot keep a result"))
}
