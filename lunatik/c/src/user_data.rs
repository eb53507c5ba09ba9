//! The pointers that a program has the library hand back to its callbacks.

use std::ffi::c_void;

/// Frees a builtin's `data`. It may run on any thread, and must not use a state.
pub type lunatik_finalize_t = Option<unsafe extern "C" fn(data: *mut c_void)>;

#[derive(Clone, Copy)]
pub(crate) struct UserData(pub *mut c_void);

// SAFETY: the library never reads through it, and the header tells the program that any thread may be given it.
unsafe impl Send for UserData {}
// SAFETY: likewise.
unsafe impl Sync for UserData {}

impl UserData {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn pointer(self) -> *mut c_void {
        self.0
    }
}

/// Data that is finalised when it is dropped.
pub(crate) struct OwnedData {
    pub data: UserData,
    finalize: lunatik_finalize_t,
}

impl OwnedData {
    /// # Safety
    /// `finalize` may be called once with `pointer`, on any thread.
    pub unsafe fn new(pointer: *mut c_void, finalize: lunatik_finalize_t) -> Self {
        Self { data: UserData(pointer), finalize }
    }
}

impl Drop for OwnedData {
    fn drop(&mut self) {
        if let Some(finalize) = self.finalize {
            // SAFETY: the promise to `new`, and this is the one call.
            unsafe { finalize(self.data.0) }
        }
    }
}
