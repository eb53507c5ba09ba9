//! A C program's allocator and lock, as the runtime takes them.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use lunatik::{HostLock, LuaAllocator};
use parking_lot::Mutex;

pub type lua_Alloc = Option<unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void>;

/// Locks or unlocks the mutex that was given to lunatik_newstate. It need not be recursive.
pub type lunatik_lock_t = Option<unsafe extern "C" fn(mutex: *mut c_void)>;

pub(crate) struct Allocator {
    function: lua_Alloc,
    ud: *mut c_void,
    /// Serialises calls if the program gave no lock. The state's lock will not do: a stuck state must still free results.
    own_lock: Option<Mutex<()>>,
}

impl Allocator {
    /// With no function it uses malloc, which needs no lock.
    pub fn new(function: lua_Alloc, ud: *mut c_void, has_lock: bool) -> Arc<Self> {
        let own_lock = (function.is_some() && !has_lock).then(Mutex::default);
        Arc::new(Self { function, ud, own_lock })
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
// SAFETY: and `own_lock` or the lent lock keeps calls apart, unless they go to malloc, which needs neither.
unsafe impl Sync for Allocator {}
// SAFETY: as for the allocator.
unsafe impl Send for Lock {}

// SAFETY: the program has promised a `lua_Alloc`, and this crate keeps no Lua value.
unsafe impl LuaAllocator for Allocator {
    unsafe fn reallocate(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        let _guard = self.own_lock.as_ref().map(Mutex::lock);
        // SAFETY: the caller's promise, and `ud` is valid until the state is closed.
        unsafe {
            match self.function {
                Some(function) => function(self.ud, block.cast(), old_size, new_size).cast(),
                None if new_size > 0 => libc::realloc(block.cast(), new_size).cast(),
                None => {
                    libc::free(block.cast());
                    ptr::null_mut()
                }
            }
        }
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
