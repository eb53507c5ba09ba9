//! Sets a hook on a Lua that another thread is running, with no signal.
//!
//! `lua_sethook` stores the hook, and then walks the running call frames (`CallInfo`) to mark each that is
//! Lua's. The running thread changes those frames meanwhile. These facts of Lua 5.5 make that harmless:
//!
//! - A frame is not freed under a walk, as the allocator passes it through [`FrameGuard::retire`].
//! - A new frame shows no stale link, as [`FrameGuard::prepare`] has zeroed it.
//! - A mark may land on a frame that has just become a C function's, where it overwrites `old_errfunc`.
//!   Only a call that can yield uses that, and a main thread cannot yield. So no coroutine is hooked this way.
//! - A hook or a mark may be missed, so the caller repeats them.
//!
//! Nothing here knows why Lua is interrupted.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, fence};

use mlua::ffi;
use mlua::ffi::lua_State;
use parking_lot::Mutex;

/// Held for a walk. Walks are rare, so those who free a frame look at the flag first, and share no lock.
static WALK: Mutex<()> = Mutex::new(());
static IS_WALKING: AtomicBool = AtomicBool::new(false);

/// Has `hook` called at the next instruction of the Lua in `main`, if there is one.
///
/// # Safety
/// `main` holds null, or the main thread of a Lua whose allocator has a [`FrameGuard`]. Between its removal
/// from there and its closing, [`wait_for_walk`] is called.
pub(super) unsafe fn set_hook(main: &AtomicPtr<lua_State>, hook: ffi::lua_Hook) {
    let _walk = WALK.lock();
    IS_WALKING.store(true, Relaxed);
    // With the fence in `wait_for_walk`: either that sees the flag, or this sees all that came before it.
    fence(SeqCst);
    let main = main.load(Acquire);
    if !main.is_null() {
        // SAFETY: the caller keeps the Lua open, and the facts above make the walk harmless.
        unsafe { ffi::lua_sethook(main, Some(hook), ffi::LUA_MASKCOUNT, 1) };
    }
    IS_WALKING.store(false, Release);
}

/// # Safety
/// This thread is running `main`.
pub(super) unsafe fn clear_hook(main: *mut lua_State) {
    // Mixed with `set_hook`, it could leave a mask without a hook to clear it, and Lua slow for good.
    let _walk = WALK.lock();
    // SAFETY: the caller's promise.
    unsafe { ffi::lua_sethook(main, None, 0, 0) };
}

/// Once it returns, no walk can reach what this thread has unlinked.
#[inline]
pub(super) fn wait_for_walk() {
    fence(SeqCst);
    if IS_WALKING.load(Acquire) {
        drop(WALK.lock());
    }
}

/// An allocator's part. It takes every block of a frame's size for a frame.
pub(super) struct FrameGuard {
    pub frame_bytes: usize,
    retired: *mut u8,
}

impl FrameGuard {
    pub fn new() -> Self {
        static FRAME_BYTES: LazyLock<usize> = LazyLock::new(measure_frame);
        Self { frame_bytes: *FRAME_BYTES, retired: ptr::null_mut() }
    }

    /// # Safety
    /// `block` is new, and has a frame's size.
    #[inline]
    pub unsafe fn prepare(&self, block: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { block.write_bytes(0, self.frame_bytes) };
        fence(Release);
    }

    /// Keeps `block`, and gives back the previous one, if any, to be freed. Lua frees a frame before it mends
    /// the next one's link to it, and only the following call makes sure that a walk sees the mended link.
    #[inline]
    pub fn retire(&mut self, block: *mut u8) -> *mut u8 {
        wait_for_walk();
        std::mem::replace(&mut self.retired, block)
    }
}

/// The size is private to Lua, but a frame is what a new Lua allocates for its first call.
fn measure_frame() -> usize {
    unsafe extern "C" fn record(last: *mut c_void, block: *mut c_void, _: usize, size: usize) -> *mut c_void {
        // SAFETY: `last` is the variable below, and the block is null or came from here.
        unsafe {
            if size == 0 {
                libc::free(block);
                return ptr::null_mut();
            }
            last.cast::<usize>().write(size);
            libc::realloc(block, size)
        }
    }

    unsafe extern "C-unwind" fn nothing(_: *mut lua_State) -> c_int {
        0
    }

    let mut last = 0usize;
    // SAFETY: the Lua is closed while `last` lives, and its one call is protected.
    unsafe {
        let lua = ffi::lua_newstate(record, (&raw mut last).cast(), 0);
        assert!(!lua.is_null(), "malloc has failed");
        ffi::lua_pushcfunction(lua, nothing);
        assert_eq!(ffi::lua_pcall(lua, 0, 0, 0), ffi::LUA_OK, "malloc has failed");
        let frame_bytes = (&raw const last).read();
        ffi::lua_close(lua);
        frame_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If this fails, Lua's `CallInfo` has changed: check the header's facts against its source.
    #[test]
    fn a_frame_has_the_size_that_lua_5_5_gives_it() {
        assert_eq!(measure_frame(), 7 * size_of::<usize>() + 8);
    }
}
