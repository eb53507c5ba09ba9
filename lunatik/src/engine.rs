//! The engine that states share, put together from the parts that this build has.

use std::sync::Arc;

use lunatik_base::Result;
use lunatik_state::{Config, Workers};

use crate::settings::Settings;

/// What any number of states share: workers, compiled code and its cache, a clock and a budget of memory.
///
/// A clone is another handle to the same one. Its workers end when the last handle, module and state has gone.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Assembly>);

impl Engine {
    /// Starts its [workers](Settings::workers).
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self(Assembly::start(&settings, false)?.into()))
    }

    pub(crate) fn inner(&self) -> &Arc<lunatik_state::Engine> {
        &self.0.workers.0
    }
}

/// An engine with its workers running, and what its states share above it.
pub(crate) struct Assembly {
    pub workers: Workers,
    #[cfg(feature = "lua")]
    pub glue: Arc<lunatik_glue::Environment>,
    #[cfg(any(feature = "native", feature = "daemon"))]
    pub cache: Option<Arc<lunatik_cache::Cache>>,
}

impl Assembly {
    pub fn start(settings: &Settings, is_durable: bool) -> Result<Self> {
        let Settings { workers, tier, script_memory, budgets, clock, seed, coverage, world, .. } = *settings;
        if world && cfg!(not(feature = "world")) {
            return Err(lunatik_base::Error::Argument(
                "`Settings::world` needs the feature `world`, which this build lacks".into(),
            ));
        }
        #[cfg(any(feature = "native", feature = "daemon"))]
        let cache = settings
            .cache
            .as_ref()
            .map(|folder| Arc::new(lunatik_cache::Cache::new(folder, settings.cache_bytes)));
        #[cfg(feature = "native")]
        settings.perf_map.then(lunatik_cache::perf_map::open).transpose()?;
        #[cfg(feature = "net")]
        let network = Arc::new(lunatik_net::Network::new(settings.network.clone()));
        let config = Config {
            workers,
            tier,
            script_memory,
            budgets,
            is_durable,
            clock,
            seed,
            timing: settings.timing,
            shuffle: settings.shuffle,
            allow: settings.allow,
            coverage,
            times_scripts: settings.time_scripts,
            ..Config::default()
        };
        #[cfg(feature = "native")]
        let config = Config {
            compiles_in_place: settings.compile_in_place,
            compiler: lunatik_native::compiler(),
            cache: cache.clone().map(|cache| cache as _),
            code_mapper: settings.perf_map.then_some(lunatik_cache::perf_map::for_image),
            ..config
        };
        #[cfg(feature = "world")]
        let config = {
            let overrides = lunatik_world::OVERRIDES.into_iter().filter(|_| world);
            Config { always_hosted: overrides.filter_map(lunatik_lso::Builtin::by_name).collect(), ..config }
        };
        #[cfg(all(feature = "world", feature = "net"))]
        let world = world.then(|| Arc::new(lunatik_world::Factory { network: network.clone() }) as _);
        #[cfg(all(feature = "world", not(feature = "net")))]
        let world = world.then(|| Arc::new(lunatik_world::Factory::default()) as _);
        #[cfg(not(feature = "world"))]
        let world = None;
        Ok(Self {
            workers: lunatik_state::Engine::start(config, world)?,
            #[cfg(feature = "lua")]
            glue: Arc::new(lunatik_glue::Environment {
                lua_memory: settings.lua_memory,
                lua_time: settings.lua_time,
                #[cfg(feature = "net")]
                network,
                ..Default::default()
            }),
            #[cfg(any(feature = "native", feature = "daemon"))]
            cache,
        })
    }
}
