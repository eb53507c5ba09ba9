//! The engine that states share, and its settings.

use std::ffi::{c_char, c_int};
use std::time::Duration;

use lunatik::{Budgets, ClockKind, Engine, MAX_MEMORY_LIMIT, Settings, Tier};

use crate::growable::{self, Growable};
use crate::handle;
use crate::status::{Failure, Outcome, path};

/// Scripts start in the interpreter, and what turns out to be hot becomes native code.
pub const LUNATIK_TIER_AUTO: c_int = 0;
/// Scripts stay in the interpreter.
pub const LUNATIK_TIER_INTERPRETER: c_int = 1;
/// Scripts are native code from their first instruction.
pub const LUNATIK_TIER_NATIVE: c_int = 2;

/// More workers than this are taken for a mistake.
const MAX_WORKERS: u32 = 1024;

/// The workers, the compiled code and the clock that any number of states share. Any thread may use it.
/// lunatik_engine_delete frees it.
pub struct lunatik_Engine(pub(crate) Engine);

/// How an engine runs its states. A field that is zero has its default.
#[repr(C)]
pub struct lunatik_Settings {
    /// sizeof(lunatik_Settings).
    size: usize,
    /// The threads that run states, up to 1,024. With none, a state runs only in lunatik_run and in calls.
    workers: u32,
    /// LUNATIK_TIER_AUTO, LUNATIK_TIER_INTERPRETER or LUNATIK_TIER_NATIVE.
    tier: c_int,
    /// The bytes of data that each script may hold.
    script_memory: u32,
    /// Whether each script's processor time is measured, which makes events slower.
    time_scripts: c_int,
    /// Whether the clock skips every wait. Such an engine can have no workers.
    virtual_clock: c_int,
    /// Whether the headless world makes up answers to the builtins that nobody supplies.
    world: c_int,
    /// Makes random numbers repeat from run to run.
    seed: u64,
    /// The folder in which native code is kept between runs. By default none is kept.
    cache_folder: *const c_char,
    /// The bytes of memory that all states together may take.
    engine_budget: usize,
    /// The bytes of memory that one state may take.
    state_budget: usize,
    /// The bytes that one state's Lua may hold.
    lua_memory: usize,
    /// How long Lua may run each time that it is entered.
    lua_time: u64,
}

// SAFETY: `size` is first, and the other fields are numbers and a pointer.
unsafe impl Growable for lunatik_Settings {
    const NAME: &str = "lunatik_Settings";
}

fn nonzero<T: Default + PartialEq>(number: T) -> Option<T> {
    Some(number).filter(|number| *number != T::default())
}

impl lunatik_Settings {
    /// # Safety
    /// `cache_folder` is null or a string.
    unsafe fn read(&self) -> Outcome<Settings> {
        for (field, given, most) in
            [("workers", self.workers, MAX_WORKERS), ("script_memory", self.script_memory, MAX_MEMORY_LIMIT)]
        {
            if given > most {
                return Err(Failure::argument(format!("{field} is {given}, and can be at most {most}")));
            }
        }
        let tier = match self.tier {
            LUNATIK_TIER_AUTO => Tier::Auto,
            LUNATIK_TIER_INTERPRETER => Tier::Interpreter,
            LUNATIK_TIER_NATIVE => Tier::Native,
            other => return Err(Failure::argument(format!("{other} is not a tier"))),
        };
        // SAFETY: the caller's promise.
        let cache = (!self.cache_folder.is_null()).then(|| unsafe { path(self.cache_folder, "the folder") });
        let default = Settings::default();
        Ok(Settings {
            workers: self.workers as usize,
            tier,
            script_memory: nonzero(self.script_memory).unwrap_or(default.script_memory),
            time_scripts: self.time_scripts != 0,
            clock: if self.virtual_clock != 0 { ClockKind::Virtual } else { ClockKind::Real },
            world: self.world != 0,
            seed: nonzero(self.seed),
            cache: cache.transpose()?,
            budgets: Budgets {
                host: nonzero(self.engine_budget),
                state: nonzero(self.state_budget),
                object: None,
            },
            lua_memory: nonzero(self.lua_memory).unwrap_or(default.lua_memory),
            lua_time: nonzero(self.lua_time).map_or(default.lua_time, Duration::from_nanos),
            ..default
        })
    }
}

/// Makes an engine, and starts its workers. `settings` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_engine_new(
    settings: *const lunatik_Settings,
    engine: *mut *mut lunatik_Engine,
) -> c_int {
    // SAFETY: the caller passes settings and a place for the handle.
    unsafe { handle::create(engine, || Ok(lunatik_Engine(Engine::new(growable::read(settings)?.read()?)?))) }
}

/// Frees the handle. The workers end once the engine's modules and states have gone too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_engine_delete(engine: *mut lunatik_Engine) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(engine) }
}
