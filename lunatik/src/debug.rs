//! A debugger for one script, in this process or in a daemon.
//!
//! While a debugger is attached, its script is interpreted, and can stop before any instruction. A stopped
//! script holds only itself: its events queue, and the rest of its state runs on. When the debugger is
//! dropped or its process dies, the script goes on in its ordinary tier.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub use lunatik_base::debug::{
    Breakpoint, Description, Ending, Instruction, Motion, Notice, Place, Queued, Reason, Scope, Target,
    Variable,
};
use lunatik_base::{LoadOptions, Result};
use lunatik_files::Source;
pub use lunatik_tools::debug::Controls;

use crate::registry::Registry;
use crate::settings::Settings;
use crate::state::State;

/// What [`Debugger::launch`] runs.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Scripts, glue and objects' folders; or one snapshot file, which is known by its content.
    pub sources: Vec<Source>,
    /// The name of the script to debug. It may be left out if there is only one.
    pub script: Option<String>,
    /// How the state runs. The number of workers is ignored.
    pub settings: Settings,
    /// How the sources are loaded.
    pub options: LoadOptions,
}

/// Controls one script, with the methods of [`Controls`].
pub struct Debugger {
    controls: Controls,
    launched: Option<(State, Registry)>,
}

impl Debugger {
    /// Loads a state of its own, and drives it on a thread. Nothing runs until the first [`Controls::resume`].
    pub fn launch(Launch { sources, script, settings, options }: Launch) -> Result<Self> {
        let (registry, notices) = (Registry::new(Settings { workers: 0, ..settings })?, Arc::default());
        let make = |name: &str, output| registry.inner.create_with_output(name, output);
        let link = lunatik_tools::debug::launch(&sources, script.as_deref(), &options, &notices, make)?;
        let controls = Controls::new(link, notices)?;
        let state = registry.get(&controls.description().state)?;
        Ok(Self { controls, launched: Some((state, registry)) })
    }

    /// Stops a script of the daemon at `socket`, wherever it is. A script has at most one debugger.
    pub fn attach(socket: &Path, state: &str, script: &str) -> Result<Self> {
        let notices = Arc::default();
        let link = lunatik_daemon::control::attach(socket, state, script, &notices)?;
        Ok(Self { controls: Controls::new(link, notices)?, launched: None })
    }

    /// The state of a launched script, in which to run Lua or act in the world. The debugger drives it.
    pub fn state(&self) -> Option<&State> {
        self.launched.as_ref().map(|(state, _)| state)
    }
}

impl Deref for Debugger {
    type Target = Controls;

    fn deref(&self) -> &Controls {
        &self.controls
    }
}
