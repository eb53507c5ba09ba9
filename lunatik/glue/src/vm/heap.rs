//! Where a state's Lua gets its memory, and the cap on it: from Rust's allocator, or from the host's.
//!
//! mlua neither takes an allocator nor caps a Lua that it did not make. So with a host's allocator this
//! file makes the interpreter and closes it, and otherwise it steps in front of mlua's allocator. Either way
//! it counts the bytes, and keeps call frames safe for [`interrupt`].

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lunatik_base::Result;
use mlua::ffi::lua_State;
use mlua::{Lua, LuaOptions, StdLib, ffi};

use super::interrupt::{self, FrameGuard};

/// It must be dropped after the `Lua` that came with it, and after every value of that.
pub(crate) struct Heap {
    main: *mut lua_State,
    account: Arc<Account>,
    /// A Lua that mlua closes, once the host too has let go of it. There is none with the host's allocator.
    pub shared: Option<(Lua, MluaAllocator)>,
}

// SAFETY: only the holder of the state's lock uses it.
unsafe impl Send for Heap {}

struct Account {
    used: AtomicUsize,
    limit: AtomicUsize,
    blocks: UnsafeCell<Blocks>,
}

// SAFETY: `blocks` is used only by the thread that has the Lua to itself.
unsafe impl Send for Account {}
// SAFETY: the same.
unsafe impl Sync for Account {}

struct Blocks {
    allocator: Arc<dyn LuaAllocator>,
    /// None once nothing can interrupt the Lua.
    frames: Option<FrameGuard>,
    /// mlua cannot survive a lack of memory while it sets up. What the host refuses meanwhile comes from
    /// `malloc`, and the set-up fails once it is safe to.
    is_starting: bool,
    was_refused: bool,
    fallback_blocks: Vec<*mut u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct MluaAllocator(ffi::lua_Alloc, *mut c_void);

// SAFETY: it is called only by the thread that has the Lua to itself.
unsafe impl Send for MluaAllocator {}
// SAFETY: the same.
unsafe impl Sync for MluaAllocator {}

// SAFETY: it is a `lua_Alloc`, whose data mlua keeps until it has closed the Lua.
unsafe impl LuaAllocator for MluaAllocator {
    unsafe fn reallocate(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.0(self.1, block.cast(), old_size, new_size).cast() }
    }
}

impl Heap {
    pub fn open(libraries: StdLib, allocator: Option<Arc<dyn LuaAllocator>>) -> Result<(Self, Lua)> {
        match allocator {
            Some(allocator) => Self::open_own(libraries, allocator),
            None => Self::open_shared(libraries),
        }
    }

    fn open_shared(libraries: StdLib) -> Result<(Self, Lua)> {
        // mlua's `pcall` that passes panics on cannot be yielded across, so Lua's own stays.
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        // Only with a limit of its own does mlua expect that an allocation may fail.
        lua.set_memory_limit(usize::MAX)?;
        let (main, mut data) = (lua.current_thread().state(), ptr::null_mut());
        // SAFETY: no other thread has the Lua yet.
        let original = MluaAllocator(unsafe { ffi::lua_getallocf(main, &raw mut data) }, data);
        let account = Account::new(Arc::new(original), lua.used_memory(), false);
        // A long string remembers its allocator, so the account lasts until mlua has closed the Lua.
        lua.set_app_data(account.clone());
        // SAFETY: that keeps the account alive, and it gives every block back to where it came from.
        unsafe { ffi::lua_setallocf(main, allocate, Arc::as_ptr(&account).cast_mut().cast()) };
        Ok((Self { main, account, shared: Some((lua.clone(), original)) }, lua))
    }

    fn open_own(libraries: StdLib, allocator: Arc<dyn LuaAllocator>) -> Result<(Self, Lua)> {
        let account = Account::new(allocator, 0, true);
        let (data, blocks) = (Arc::as_ptr(&account).cast_mut().cast(), account.blocks.get());
        // SAFETY: the account lives until the interpreter is closed, which the caller lets happen last.
        // Nothing here raises an error while `is_starting`.
        unsafe {
            let main = ffi::lua_newstate(allocate, data, ffi::luaL_makeseed(ptr::null_mut()));
            assert!(!main.is_null(), "malloc has failed");
            let heap = Self { main, account, shared: None };
            ffi::luaL_requiref(main, c"_G".as_ptr(), ffi::luaopen_base, 1);
            ffi::lua_pop(main, 1);
            let lua = Lua::get_or_init_from_ptr(main).clone();
            (*blocks).is_starting = false;
            if (*blocks).was_refused {
                return Err(mlua::Error::MemoryError(String::new()).into());
            }
            lua.load_std_libs(libraries)?;
            Ok((heap, lua))
        }
    }

    pub fn used(&self) -> usize {
        self.account.used.load(Relaxed)
    }

    /// Returns the previous limit.
    pub fn set_limit(&self, bytes: usize) -> usize {
        self.account.limit.swap(bytes, Relaxed)
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        interrupt::wait_for_walk();
        let blocks = self.account.blocks.get();
        match &self.shared {
            Some((lua, MluaAllocator(function, data))) => lua.exec_raw_lua(|_| {
                // SAFETY: mlua's lock keeps other threads out, and all blocks came from its allocator.
                unsafe {
                    (*blocks).stop_guarding();
                    ffi::lua_setallocf(self.main, *function, *data);
                }
                // For finalisers. It fails only if the allocator is not mlua's.
                let _ = lua.set_memory_limit(self.account.limit.load(Relaxed));
            }),
            // SAFETY: the Lua is ours, and nothing refers to it any more.
            None => unsafe {
                (*blocks).stop_guarding();
                ffi::lua_close(self.main);
            },
        }
    }
}

impl Account {
    fn new(allocator: Arc<dyn LuaAllocator>, used: usize, is_starting: bool) -> Arc<Self> {
        let frames = Some(FrameGuard::new());
        let blocks =
            Blocks { allocator, frames, is_starting, was_refused: false, fallback_blocks: Vec::new() };
        Arc::new(Self { used: used.into(), limit: usize::MAX.into(), blocks: blocks.into() })
    }
}

unsafe extern "C" fn allocate(
    account: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: Lua passes the account that it was given.
    let account = unsafe { &*account.cast::<Account>() };
    // Without a block, `old` is the kind of object that is wanted.
    let held = if block.is_null() { 0 } else { old };
    let used = (account.used.load(Relaxed) - held).saturating_add(new);
    if new > held && used > account.limit.load(Relaxed) {
        return ptr::null_mut();
    }
    // SAFETY: this thread has the Lua to itself, which passes a block that came from here, with its size.
    let moved = unsafe { (*account.blocks.get()).resize_guarded(block.cast(), old, new) };
    if new == 0 || !moved.is_null() {
        account.used.store(used, Relaxed);
    }
    moved.cast()
}

impl Blocks {
    fn stop_guarding(&mut self) {
        if let Some(mut frames) = self.frames.take() {
            // SAFETY: a retired block came from here, and has a frame's size.
            unsafe { self.resize(frames.retire(ptr::null_mut()), frames.frame_bytes, 0) };
        }
    }

    /// # Safety
    /// As for [`Self::resize`].
    #[inline]
    unsafe fn resize_guarded(&mut self, mut block: *mut u8, old: usize, new: usize) -> *mut u8 {
        if let Some(frames) = &mut self.frames
            && (new, old) == (0, frames.frame_bytes)
            && !block.is_null()
        {
            block = frames.retire(block);
        }
        // SAFETY: the caller's promise, which a retired block of the same size keeps.
        let moved = unsafe { self.resize(block, old, new) };
        if let Some(frames) = &self.frames
            && new == frames.frame_bytes
            && block.is_null()
            && !moved.is_null()
        {
            // SAFETY: it is new, and of that size.
            unsafe { frames.prepare(moved) };
        }
        moved
    }

    /// # Safety
    /// `block` is null, or came from here with `old` bytes.
    #[inline]
    unsafe fn resize(&mut self, block: *mut u8, old: usize, new: usize) -> *mut u8 {
        let fallback_blocks = &mut self.fallback_blocks;
        // SAFETY: each block goes back to where it came from, and a copy keeps within both sizes.
        unsafe {
            let moved = if let Some(index) = fallback_blocks.iter().position(|&fallback| fallback == block) {
                fallback_blocks.swap_remove(index);
                if new == 0 {
                    libc::free(block.cast());
                    return ptr::null_mut();
                }
                libc::realloc(block.cast(), new).cast()
            } else {
                let moved = self.allocator.reallocate(block, old, new);
                if new == 0 || !moved.is_null() || !self.is_starting {
                    return moved;
                }
                self.was_refused = true;
                let moved = libc::malloc(new).cast::<u8>();
                if !block.is_null() && !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, old.min(new));
                    self.allocator.reallocate(block, old, 0);
                }
                moved
            };
            assert!(!moved.is_null(), "malloc has failed");
            fallback_blocks.push(moved);
            moved
        }
    }
}

/// An allocator of the host's own, for a state's Lua. It is called only with the state locked.
///
/// # Safety
/// `reallocate` keeps the contract of Lua's `lua_Alloc`, and does not unwind. A state that has this allocator
/// closes its Lua whoever still refers to it, so the host keeps nothing from `Locked::with_lua` beyond that call.
pub unsafe trait LuaAllocator: Send + Sync {
    /// Frees `block` if `new_size` is 0, and otherwise resizes it, or allocates if it is null. Returns null,
    /// and leaves the block alone, if there is no memory.
    ///
    /// # Safety
    /// `block` is null, or came from this allocator with `old_size` bytes.
    unsafe fn reallocate(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8;
}
