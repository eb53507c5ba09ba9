//! A C program's allocator and lock, as the runtime takes them.

use std::ffi::c_void;

use lunatik::{HostLock, LuaAllocator};
use parking_lot::Mutex;

pub type lua_Alloc = Option<unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void>;

/// Locks or unlocks the mutex that was given to lunatik_newstate. It need not be recursive.
pub type lunatik_lock_t = Option<unsafe extern "C" fn(mutex: *mut c_void)>;

pub(crate) struct Allocator {
    pub function: unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void,
    pub ud: *mut c_void,
    /// Serialises calls if the program gave no lock. The state's lock will not do: a stuck state must still free results.
    pub own_lock: Option<Mutex<()>>,
}

impl Allocator {
    pub fn malloc() -> Self {
        Self { function: with_malloc, ud: std::ptr::null_mut(), own_lock: None }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Lock {
    pub mutex: *mut c_void,
    pub lock: unsafe extern "C" fn(*mut c_void),
    pub unlock: unsafe extern "C" fn(*mut c_void),
}

// SAFETY: lunatik(3) asks for functions that any thread may call.
unsafe impl Send for Allocator {}
// SAFETY: and `own_lock` or the lent lock keeps calls apart, unless the function is `with_malloc`, which needs neither.
unsafe impl Sync for Allocator {}
// SAFETY: as for the allocator.
unsafe impl Send for Lock {}

// SAFETY: the program has promised a `lua_Alloc`, and this crate keeps no Lua value.
unsafe impl LuaAllocator for Allocator {
    unsafe fn reallocate(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        let _guard = self.own_lock.as_ref().map(Mutex::lock);
        // SAFETY: the caller's promise, and `ud` is valid until the state is closed.
        unsafe { (self.function)(self.ud, block.cast(), old_size, new_size).cast() }
    }
}

impl HostLock for Lock {
    fn lock(&self) {
        // SAFETY: the program keeps the mutex valid until the state is closed.
        unsafe { (self.lock)(self.mutex) }
    }

    fn unlock(&self) {
        // SAFETY: the same, and this thread has locked it.
        unsafe { (self.unlock)(self.mutex) }
    }
}

pub(crate) unsafe extern "C" fn with_malloc(
    _: *mut c_void,
    block: *mut c_void,
    _: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: the block is null, or came from here.
    unsafe {
        if size > 0 {
            return libc::realloc(block, size);
        }
        libc::free(block);
    }
    std::ptr::null_mut()
}
