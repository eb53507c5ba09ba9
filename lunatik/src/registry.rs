//! Named states, and the workers that run them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use lunatik_base::report::Status;
use lunatik_base::{LoadOptions, RestoreOptions, Result};
use lunatik_daemon::{Foundation, Owner};
use lunatik_engine::Program;
use lunatik_files::Source;
use lunatik_state::{Output, ScriptId};

use crate::engine::Assembly;
use crate::forward::forward;
use crate::settings::Settings;
use crate::state::State;

/// Named states, and the workers that run them. Dropping it [shuts it down](Self::shut_down).
pub struct Registry {
    pub(crate) inner: Arc<Owner>,
}

fn foundation(settings: &Settings, is_durable: bool) -> Result<Foundation> {
    let Assembly { workers, glue, cache } = Assembly::start(settings, is_durable)?;
    Ok(Foundation { workers, glue, cache, checkpoint_interval: settings.checkpoint_interval })
}

fn with_scripts((state, scripts): (lunatik_state::State, Vec<ScriptId>)) -> (State, Vec<ScriptId>) {
    (State::of_registry(state), scripts)
}

impl Registry {
    /// An empty registry, with its workers started.
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self { inner: Owner::new(foundation(&settings, false)?).into() })
    }

    /// A durable registry, with the states that `folder` holds. No other may use the folder meanwhile.
    ///
    /// Making, loading, unloading, restoring and closing are on disk when they return. All else is written
    /// at every [interval](Settings::checkpoint_interval), and when the registry shuts down. Records that
    /// are damaged are kept, and are listed in [`Status::problems`].
    pub fn open(settings: Settings, folder: &Path) -> Result<Self> {
        Ok(Self { inner: Owner::open(foundation(&settings, true)?, folder)?.into() })
    }

    /// A registry that is a node of a cluster, and keeps its states there. A [`Server`](crate::control::Server) on it
    /// reaches the states of every node; its own methods know only those that it holds.
    ///
    /// If a node of this name has died, this waits for its lease to run out. When the registry
    /// [shuts down](Self::shut_down), it hands its states to the other nodes.
    #[cfg(feature = "cluster")]
    pub fn join(settings: Settings, joining: &lunatik_daemon::ClusterSettings) -> Result<Self> {
        Ok(Self { inner: Owner::join(foundation(&settings, true)?, joining)?.into() })
    }

    /// Every state, in order of name.
    pub fn states(&self) -> Vec<State> {
        self.inner.states().into_iter().map(State::of_registry).collect()
    }

    forward! {
        /// Makes a state whose output goes to its log.
        pub fn create(&self, name: &str) -> Result<State> => State::of_registry;
        /// Makes a state whose output goes to `output`.
        pub fn create_with_output(&self, name: &str, output: Box<dyn Output>) -> Result<State> => State::of_registry;
        /// The state of that name.
        pub fn get(&self, name: &str) -> Result<State> => State::of_registry;
        /// Loads into the state of that name, which is made if need be, and kept only if the load succeeds.
        pub fn load(
            &self, name: &str, sources: &[Source], options: &LoadOptions
        ) -> Result<(State, Vec<ScriptId>)> => with_scripts;
        /// Brings a snapshot into the state that it was saved from, or that `options` names, as
        /// [`Locked::restore`](crate::Locked::restore) does. The state is made if need be, and kept only if that succeeds.
        pub fn restore(
            &self, snapshot: &[u8], options: &RestoreOptions
        ) -> Result<(State, Vec<ScriptId>)> => with_scripts;
        /// Closes a state and frees its name. This does not wait for the state, whatever it is doing.
        /// Of a state that another process registered, only the name goes.
        pub fn close(&self, name: &str) -> Result<()>;
        /// How often each line with a statement has run, by file, in every image that was ever loaded here.
        /// It is empty without [`Settings::coverage`](crate::Settings::coverage).
        pub fn coverage(&self) -> BTreeMap<String, BTreeMap<u32, u64>>;
        /// Its name in the cluster that it has joined, if any.
        pub fn node(&self) -> Option<String>;
        /// Totals for the whole host. It takes no state's lock.
        pub fn status(&self) -> Status;
        /// Writes all that has changed in a [durable](Self::open) registry, as it does by itself at every
        /// [interval](crate::Settings::checkpoint_interval). One state's failure or slowness keeps back no other.
        pub fn checkpoint(&self) -> Result<()>;
        /// Stops every state where it is, writes the last checkpoint if this is durable, and frees them all.
        pub fn shut_down(&self) -> Result<()>;
        /// Compiles every body of one of this registry's [programs](crate::Locked::program) into the cache.
        pub fn fill_cache(&self, program: &Program) -> Result<()>;
    }
}

#[doc(hidden)]
impl AsRef<lunatik_daemon::Registry> for Registry {
    fn as_ref(&self) -> &lunatik_daemon::Registry {
        &self.inner
    }
}
