//! A state's life, its lock and its memory.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use lunatik::control::{self, Registration, SocketPath};
use lunatik::{HostLock, Language, Lent, Locked, LuaAllocator, Settings, State};
use parking_lot::Mutex;

use crate::handle;
use crate::lent::{Allocator, Lock, lua_Alloc, lunatik_lock_t};
use crate::script_data::ScriptData;
use crate::status::{Failure, LUNATIK_ERRMEM, Outcome, path, report, report_pointer, text};

/// For lunatik_newstatex: the state has the headless world, which makes up answers to the builtins that
/// nobody supplies.
pub const LUNATIK_WORLD: c_int = 1;

/// A lock, any number of LSL scripts, and a Lua interpreter once that is needed. Any thread may use it.
pub struct lunatik_State {
    /// One for each `lunatik_lock`. They borrow `state`, and belong to the thread that holds its lock.
    guards: Mutex<Vec<Locked<'static>>>,
    registration: Mutex<Option<Registration>>,
    pub(crate) log_cursor: Mutex<u64>,
    pub(crate) language: Mutex<Language>,
    pub(crate) state: State,
    pub(crate) script_data: Arc<ScriptData>,
    allocator: Arc<Allocator>,
    lock: Option<Lock>,
}

impl lunatik_State {
    pub(crate) fn new(
        state: State,
        script_data: Arc<ScriptData>,
        allocator: Arc<Allocator>,
        lock: Option<Lock>,
    ) -> Self {
        let (guards, registration, log_cursor, language) = Default::default();
        Self { guards, registration, log_cursor, language, state, script_data, allocator, lock }
    }

    /// # Safety
    /// `state` is null, or came from this library and is not closed while the result is in use.
    pub(crate) unsafe fn borrow<'a>(state: *mut Self) -> Outcome<&'a Self> {
        // SAFETY: the caller's promise.
        unsafe { handle::borrow(state, "the state") }
    }

    /// The allocator is only ever called under the lent lock, even when the state is stuck or moving.
    ///
    /// # Safety
    /// `block` is null, or came from here with `old_size` bytes.
    pub(crate) unsafe fn reallocate(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        let locked = self.state.lock();
        let bare_lock = self.lock.filter(|_| locked.is_err() && !self.state.is_held());
        bare_lock.iter().for_each(Lock::lock);
        // SAFETY: the caller's promise.
        let moved = unsafe { self.allocator.reallocate(block, old_size, new_size) };
        bare_lock.iter().for_each(Lock::unlock);
        moved
    }

    pub(crate) fn allocate(&self, size: usize) -> Outcome<*mut u8> {
        // SAFETY: there is no block.
        let block = unsafe { self.reallocate(ptr::null_mut(), 0, size) };
        if block.is_null() {
            return Err(Failure::new(LUNATIK_ERRMEM, format!("the allocator refused {size} bytes")));
        }
        Ok(block)
    }

    pub(crate) fn allocate_copy(&self, bytes: &[u8]) -> Outcome<*mut c_char> {
        let block = self.allocate(bytes.len())?;
        // SAFETY: the block is new, and of that size.
        unsafe { block.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(block.cast())
    }
}

/// Makes a state whose Lua takes all its memory from `alloc`, and which holds `mutex`, through `lock` and
/// `unlock`, whenever any thread is in it. Those two may both be NULL. Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_newstate(
    alloc: lua_Alloc,
    ud: *mut c_void,
    mutex: *mut c_void,
    lock: lunatik_lock_t,
    unlock: lunatik_lock_t,
) -> *mut lunatik_State {
    if alloc.is_none() {
        return report_pointer(|| Err(Failure::null("the allocator")));
    }
    // SAFETY: the caller's promises.
    unsafe { lunatik_newstatex(alloc, ud, mutex, lock, unlock, 0) }
}

/// As lunatik_newstate, with `flags`: 0 or LUNATIK_WORLD. An `alloc` of NULL means malloc.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_newstatex(
    alloc: lua_Alloc,
    ud: *mut c_void,
    mutex: *mut c_void,
    lock: lunatik_lock_t,
    unlock: lunatik_lock_t,
    flags: c_int,
) -> *mut lunatik_State {
    report_pointer(|| {
        if flags & !LUNATIK_WORLD != 0 {
            return Err(Failure::argument(format!("the flags are {flags}, and must be 0 or LUNATIK_WORLD")));
        }
        let lock = match (lock, unlock) {
            (Some(lock), Some(unlock)) => Some(Lock { mutex, lock, unlock }),
            (None, None) => None,
            _ => return Err(Failure::argument("give both a lock and an unlock function, or neither")),
        };
        let allocator = Allocator::new(alloc, ud, lock.is_some());
        let lent =
            Lent { allocator: Some(allocator.clone()), lock: lock.map(|it| Box::new(it) as _), output: None };
        let settings = Settings { workers: 1, world: flags == LUNATIK_WORLD, ..Settings::default() };
        let state = State::standalone_with(settings, lent)?;
        // Lua is made now, so that an allocator with too little memory fails here.
        let made = state.lock().and_then(|locked| locked.with_lua(|_| Ok(())));
        made.or_else(|error| state.close_and_wait().and(Err(error)))?;
        Ok(Box::into_raw(Box::new(lunatik_State::new(state, Arc::default(), allocator, lock))))
    })
}

/// Makes a state that uses malloc, and no lock but its own. Returns NULL on failure.
#[unsafe(no_mangle)]
pub extern "C" fn lunatikL_newstate() -> *mut lunatik_State {
    // SAFETY: nothing is lent.
    unsafe { lunatik_newstatex(None, ptr::null_mut(), ptr::null_mut(), None, None, 0) }
}

/// Unregisters and frees a state. Once it returns, the allocator has all of Lua's memory back, and neither it
/// nor the lock is used again, and no callback runs. It is refused to a thread that has the state locked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_close(state: *mut lunatik_State) -> c_int {
    report(|| {
        // SAFETY: the caller passes a state that nobody uses from now on, and no guard borrows it.
        unsafe {
            lunatik_State::borrow(state)?.state.close_and_wait()?;
            drop(Box::from_raw(state));
        }
        Ok(())
    })
}

/// Keeps every other thread out of the state. Calls nest, and every other function takes the lock by itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_lock(state: *mut lunatik_State) -> c_int {
    report(|| {
        // SAFETY: the state outlives the guard, as it cannot be closed while locked.
        let own: &'static _ = unsafe { lunatik_State::borrow(state) }?;
        let locked = own.state.lock()?;
        own.guards.lock().push(locked);
        Ok(())
    })
}

/// Undoes one lunatik_lock of this thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_unlock(state: *mut lunatik_State) -> c_int {
    report(|| {
        // SAFETY: the caller passes a state.
        let own = unsafe { lunatik_State::borrow(state) }?;
        let guard = if own.state.is_held() { own.guards.lock().pop() } else { None };
        guard.map(drop).ok_or_else(|| Failure::argument("this thread has not locked the state"))
    })
}

/// Takes `size` bytes from the state's allocator, outside Lua's cap. Returns NULL on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_alloc(state: *mut lunatik_State, size: usize) -> *mut c_void {
    // SAFETY: the caller passes a state.
    report_pointer(|| unsafe { lunatik_State::borrow(state) }?.allocate(size)).cast()
}

/// Gives a block of `size` bytes back to the state's allocator. A NULL block is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_free(state: *mut lunatik_State, block: *mut c_void, size: usize) -> c_int {
    // SAFETY: the caller passes a state, and a block of it.
    report(|| unsafe {
        let own = lunatik_State::borrow(state)?;
        if !block.is_null() {
            own.reallocate(block.cast(), size, 0);
        }
        Ok(())
    })
}

/// Registers the state under `name` with the daemon on `socket`, or on the command's default one if that is
/// NULL. The lunatik command then reaches it, until it is closed or the process ends. Any earlier name goes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_registerstate(
    state: *mut lunatik_State,
    name: *const c_char,
    socket: *const c_char,
) -> c_int {
    // SAFETY: the caller passes a state and strings.
    report(|| unsafe {
        let (own, name) = (lunatik_State::borrow(state)?, text(name, "the name")?);
        let socket = (!socket.is_null()).then(|| path(socket, "the socket")).transpose()?;
        let registration =
            control::register(&own.state, name, &SocketPath::choose(socket)).map_err(Failure::of_daemon)?;
        *own.registration.lock() = Some(registration);
        Ok(())
    })
}
