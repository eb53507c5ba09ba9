//! Lua's time limit, which uses no signal.
//!
//! A standing count hook would slow Lua two or three times over. Instead, entering Lua records a deadline
//! on a coarse clock. A watchdog thread, awake only while Lua is in use, advances that clock and sets a hook
//! on a Lua that is overdue. The hook raises an error at every instruction, so `pcall` cannot hold on.
//! A coroutine cannot be [interrupted](interrupt) so, and has a standing hook that looks at the clock.
//!
//! No hook runs inside a library function or a finaliser. A state that stays overdue is reported as stuck.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::Thread;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use lunatik_base::{Result, threads};
use lunatik_state::{Deadline, NEVER, STUCK_AFTER_MS, coarse_milliseconds, set_coarse_milliseconds};
use mlua::ffi;
use mlua::ffi::lua_State;
use parking_lot::Mutex;

use super::interrupt;

const TICK: Duration = Duration::from_millis(10);
/// The watchdog parks after this many ticks that find no thread in Lua.
const TICKS_BEFORE_PARKING: u32 = 100;
/// The deadline of Lua whose caller has given up.
const GIVEN_UP: u64 = 0;
/// A coroutine looks at the clock after so many instructions. Few, as every third may call a slow function.
const COROUTINE_STRIDE: c_int = 32;

static WATCHDOG: OnceLock<Thread> = OnceLock::new();
static WATCHDOG_IS_PARKED: AtomicBool = AtomicBool::new(false);
/// The threads that have ever entered Lua. The watchdog removes those that have ended.
static WATCHED: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

thread_local! {
    /// The coroutine that this thread is running, or else the main thread of its Lua.
    static RUNNING: Cell<*mut lua_State> = const { Cell::new(ptr::null_mut()) };
    static WATCH: Arc<Watch> = {
        let watch = Arc::new(Watch { deadline_ms: NEVER.into(), ..Watch::default() });
        WATCHED.lock().push(Arc::downgrade(&watch));
        watch
    };
}

/// What the watchdog knows of a thread. It is written at every entry, so it has a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Watch {
    deadline_ms: AtomicU64,
    /// The main thread of the Lua that it is in, or null.
    main: AtomicPtr<lua_State>,
    /// For each caller that its Lua runs for: whether that has given up.
    callers: Mutex<Vec<Box<dyn Fn() -> bool + Send>>>,
}

/// Runs `work`, whose Lua is out of time as soon as `gave_up` says yes. The watchdog asks it at every tick.
pub fn until_given_up<R>(gave_up: impl Fn() -> bool + Send + 'static, work: impl FnOnce() -> R) -> R {
    WATCH.with(|watch| watch.callers.lock().push(Box::new(gave_up)));
    scopeguard::defer! { WATCH.with(|watch| watch.callers.lock().pop()); }
    work()
}

/// Whether the Lua on this thread has run out of time.
#[inline]
pub(crate) fn is_overdue() -> bool {
    WATCH.try_with(|watch| coarse_milliseconds() >= watch.deadline_ms.load(Relaxed)).unwrap_or(false)
}

pub(crate) fn time_left(state: &Deadline) -> Duration {
    Duration::from_millis(if is_overdue() { 0 } else { state.get().saturating_sub(coarse_milliseconds()) })
}

/// One state's time limit.
pub(crate) struct Fence {
    limit_ms: AtomicU64,
}

impl Fence {
    pub fn new(limit: Duration) -> Self {
        // The clock may be a tick behind on entry, which must not shorten the limit.
        let limit_ms = u64::try_from(limit.saturating_add(TICK).as_millis()).unwrap_or(NEVER);
        Self { limit_ms: limit_ms.into() }
    }

    /// Runs `work`, which enters only the runtime's own Lua, with no limit. The caller holds the state's lock.
    pub fn untimed<R>(&self, work: impl FnOnce() -> R) -> R {
        let limit_ms = self.limit_ms.swap(NEVER, Relaxed);
        let result = work();
        self.limit_ms.store(limit_ms, Relaxed);
        result
    }

    /// While the result lives, the thread is in a state's Lua and the limit applies. A nested entry shares the
    /// outermost one's deadline.
    ///
    /// # Safety
    ///
    /// `main` is the main thread of a [`Heap`](super::heap::Heap)'s Lua that outlives the result, and that only
    /// this thread uses meanwhile.
    #[inline]
    pub unsafe fn enter(&self, state: &Deadline, main: *mut lua_State) -> Option<impl Drop> {
        if state.get() != NEVER {
            return None;
        }
        let deadline = coarse_milliseconds().saturating_add(self.limit_ms.load(Relaxed)).min(NEVER - 1);
        state.set(deadline);
        // What the thread was in before: another state's Lua, or none.
        let outside = WATCH.with(|watch| {
            let outside = (watch.deadline_ms.load(Relaxed), watch.main.load(Relaxed), RUNNING.replace(main));
            watch.main.store(main, Release);
            // Sequentially consistent with the watchdog's last look before it parks.
            watch.deadline_ms.store(deadline, SeqCst);
            outside
        });
        if WATCHDOG_IS_PARKED.load(SeqCst) {
            WATCHDOG.wait().unpark();
        }
        Some(scopeguard::guard(outside, |(deadline_ms, main, running)| {
            WATCH.with(|watch| {
                watch.deadline_ms.store(deadline_ms, Relaxed);
                watch.main.store(main, Release);
            });
            RUNNING.set(running);
            state.set(NEVER);
        }))
    }
}

/// Starts the watchdog, once for the process.
pub(crate) fn start_watchdog() -> Result<()> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = STARTING.lock();
    if WATCHDOG.get().is_none() {
        let watchdog = threads::spawn("lunatik-watchdog", watch)?;
        WATCHDOG.get_or_init(|| watchdog);
    }
    Ok(())
}

fn watch() {
    let anyone_inside =
        || WATCHED.lock().iter().filter_map(Weak::upgrade).any(|it| it.deadline_ms.load(SeqCst) != NEVER);
    let (mut awake, mut quiet_ticks) = (Duration::ZERO, 0);
    loop {
        let start = Instant::now();
        thread::sleep(TICK);
        // Time for which the whole process was stopped is not Lua's.
        awake += start.elapsed().min(10 * TICK);
        let now = awake.as_millis() as u64;
        let before = set_coarse_milliseconds(now);

        let mut newly_stuck = false;
        WATCHED.lock().retain(|watch| watch.strong_count() > 0);
        for watch in WATCHED.lock().iter().filter_map(Weak::upgrade) {
            // The lock is held meanwhile, so that the thread cannot have gone on to another caller's work.
            if let Some(_caller) = watch.callers.lock().iter().find(|gave_up| gave_up()) {
                // Leaving Lua puts the deadline back.
                let cut_short = |deadline| (deadline != NEVER).then_some(GIVEN_UP);
                let _ = watch.deadline_ms.fetch_update(Relaxed, Relaxed, cut_short);
            }
            let deadline = watch.deadline_ms.load(Relaxed);
            if now >= deadline {
                // SAFETY: `Fence::enter` puts only a heap's Lua there, and takes it out before the heap is dropped.
                unsafe { interrupt::set_hook(&watch.main, hook) };
                newly_stuck |=
                    deadline != GIVEN_UP && (before + 1..=now).contains(&(deadline + STUCK_AFTER_MS));
            }
        }
        if newly_stuck {
            log::warn!(
                "Lua is past its time limit in a library function or finaliser, and cannot be interrupted"
            );
        }

        quiet_ticks = if anyone_inside() { 0 } else { quiet_ticks + 1 };
        if quiet_ticks >= TICKS_BEFORE_PARKING {
            WATCHDOG_IS_PARKED.store(true, SeqCst);
            if !anyone_inside() {
                thread::park();
            }
            WATCHDOG_IS_PARKED.store(false, SeqCst);
            quiet_ticks = 0;
        }
    }
}

/// Called on the way back into Lua from long work, so that the error comes at once.
#[inline]
pub(crate) fn hook_if_overdue() {
    let running = RUNNING.get();
    if !running.is_null() && is_overdue() {
        // SAFETY: `Fence::enter` and `switch_coroutine` keep `RUNNING` pointing at a live coroutine that only
        // this thread runs.
        unsafe { ffi::lua_sethook(running, Some(hook), ffi::LUA_MASKCOUNT, 1) };
    }
}

/// Stands down once its deadline no longer applies, so nobody has to find and clear it.
unsafe extern "C-unwind" fn hook(lua: *mut lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls a hook with its running coroutine and free stack slots. The error jumps over this
    // frame, which has nothing to drop.
    unsafe {
        let is_standing = ffi::lua_gethookcount(lua) == COROUTINE_STRIDE;
        if is_overdue() {
            if is_standing {
                ffi::lua_sethook(lua, Some(hook), ffi::LUA_MASKCOUNT, 1);
            }
            ffi::luaL_where(lua, 0);
            ffi::lua_pushstring(lua, c"Lua ran past its time limit".as_ptr());
            ffi::lua_concat(lua, 2);
            ffi::lua_error(lua);
        } else if !is_standing {
            let is_main = ffi::lua_pushthread(lua) == 1;
            ffi::lua_pop(lua, 1);
            if is_main { interrupt::clear_hook(lua) } else { set_standing_hook(lua) }
        }
    }
}

/// # Safety
/// `coroutine` is alive, and no other thread runs it.
unsafe fn set_standing_hook(coroutine: *mut lua_State) {
    // SAFETY: the caller's promise.
    unsafe { ffi::lua_sethook(coroutine, Some(hook), ffi::LUA_MASKCOUNT, COROUTINE_STRIDE) };
}

/// `switch(operation, coroutine, ...)` in Lua: returns `operation(coroutine, ...)`, and meanwhile holds
/// that coroutine to the limit.
pub(crate) unsafe extern "C-unwind" fn switch_coroutine(lua: *mut lua_State) -> c_int {
    // SAFETY: Lua calls this with its running coroutine. The target stays on our stack, and so alive, until
    // `RUNNING` is restored, which the protected call guarantees. Errors jump over a frame with nothing to drop.
    unsafe {
        ffi::luaL_checktype(lua, 2, ffi::LUA_TTHREAD);
        let target = ffi::lua_tothread(lua, 2);
        let arguments = ffi::lua_gettop(lua) - 1;
        ffi::lua_pushvalue(lua, 2);
        ffi::lua_insert(lua, 1);

        // The main thread cannot be resumed or closed, and must not be slowed by the attempt.
        ffi::lua_rawgeti(lua, ffi::LUA_REGISTRYINDEX, ffi::LUA_RIDX_MAINTHREAD);
        if target != ffi::lua_tothread(lua, -1) && ffi::lua_gethookmask(target) == 0 {
            set_standing_hook(target);
        }
        ffi::lua_pop(lua, 1);

        let previous = RUNNING.replace(target);
        let status = ffi::lua_pcall(lua, arguments, ffi::LUA_MULTRET, 0);
        RUNNING.set(previous);
        hook_if_overdue();

        if status != ffi::LUA_OK {
            ffi::lua_error(lua);
        }
        ffi::lua_gettop(lua) - 1
    }
}
