//! What a program chooses for all the states of an engine or a registry.

use std::path::PathBuf;
use std::time::Duration;

use lunatik_base::{Allow, ClockKind};
use lunatik_engine::{DEFAULT_MEMORY_LIMIT, Tier};
use lunatik_state::{Budgets, Timing};

/// How an engine or a registry runs its states.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Threads that run states. With none, a state runs only while a caller drives it.
    pub workers: usize,
    /// Which tier runs scripts.
    pub tier: Tier,
    /// Whether the thread that runs a small script also compiles its hot code. That takes less processor time than
    /// interpreting meanwhile, but holds the state for up to a tenth of a second.
    pub compile_in_place: bool,
    /// The folder in which native code is kept between runs, such as [`crate::default_cache_folder`].
    pub cache: Option<PathBuf>,
    /// The bytes that the cache's entries may take. One entry may take a quarter.
    pub cache_bytes: u64,
    /// The bytes of data that a script may hold, unless its load says otherwise.
    pub script_memory: u32,
    /// The bytes that one state's Lua may hold.
    pub lua_memory: usize,
    /// The real memory that the host, each state and each object may take.
    pub budgets: Budgets,
    /// How long Lua may run each time it is entered, counting the scripts that it calls.
    pub lua_time: Duration,
    /// How time passes for scripts.
    pub clock: ClockKind,
    /// Makes randomness repeatable, in scripts and in Lua.
    pub seed: Option<u64>,
    /// When scripts may start their handlers. The grid's timing brings out races.
    pub timing: Timing,
    /// Whether scripts that become ready together run in an order that is drawn from the seed.
    pub shuffle: bool,
    /// What every state's glue and scripts may use.
    pub allow: Allow,
    /// Where a state that has the network may reach, and be reached.
    #[cfg(feature = "net")]
    pub network: lunatik_net::NetworkSettings,
    /// How often a [durable](crate::Registry::open) registry writes what has changed.
    pub checkpoint_interval: Duration,
    /// Whether the headless world is there for glue to require, and for scripts that need it. It makes up
    /// its answers, payments included, so it is off unless a host asks for it.
    pub world: bool,
    /// Whether scripts count the lines that they run, for [`crate::Registry::coverage`]. They are then interpreted.
    pub coverage: bool,
    /// Whether each script's [processor time](crate::Instance::processor_time) is measured, which makes events slower.
    pub time_scripts: bool,
    /// Whether native code is named for `perf`, in `/tmp/perf-PID.map`.
    pub perf_map: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workers: 0,
            tier: Tier::Auto,
            compile_in_place: false,
            cache: None,
            cache_bytes: 256 << 20,
            script_memory: DEFAULT_MEMORY_LIMIT,
            lua_memory: 64 << 20,
            budgets: Budgets::default(),
            lua_time: Duration::from_secs(5),
            clock: ClockKind::Real,
            seed: None,
            timing: Timing::Immediate,
            shuffle: false,
            allow: Allow::default(),
            #[cfg(feature = "net")]
            network: Default::default(),
            checkpoint_interval: Duration::from_secs(5),
            world: false,
            coverage: false,
            time_scripts: false,
            perf_map: false,
        }
    }
}
