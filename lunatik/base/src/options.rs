//! What a load or a restore is told, by a program or by a client of the daemon.

use std::path::PathBuf;

use lunatik_lso::Dialect;

/// What glue may use beyond its fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Allow {
    /// Files: Lua's `io`, and the parts of `os` that concern them.
    pub io: bool,
    /// The network. Builtins that can reach it must look at this first.
    pub net: bool,
}

impl Allow {
    /// What either allows.
    pub fn with(self, more: Self) -> Self {
        Self { io: self.io || more.io, net: self.net || more.net }
    }
}

/// How LSL source is compiled.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Language {
    /// Which engine's behaviour it gets.
    pub dialect: Dialect,
    /// Where `#include` looks, after the including file's own folder. Source that was handed over as bytes
    /// includes only what is within these.
    pub include_folders: Vec<PathBuf>,
    /// Macros, each with its replacement.
    pub defines: Vec<(String, String)>,
}

impl Default for Language {
    fn default() -> Self {
        Self { dialect: Dialect::Mono, include_folders: Vec::new(), defines: Vec::new() }
    }
}

/// How to load scripts.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct LoadOptions {
    /// The script's name, in place of its file's stem. The load must hold exactly one script.
    pub name: Option<String>,
    /// Makes this many instances of each script, named `NAME.1`, `NAME.2` and so on.
    pub copies: Option<u32>,
    /// Each script's memory limit in bytes, in place of the registry's.
    pub memory: Option<u32>,
    /// How source is compiled, also what the glue of this load loads.
    pub language: Language,
    /// A script takes from the one that it replaces the globals whose name and type match, the LSL state
    /// if it has one of that name, and the waiting events. That state's `state_entry` then runs.
    pub keep: bool,
}

/// Where a snapshot goes, and what it is given there. It brings no grant or limit of its own.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RestoreOptions {
    /// The state, in place of the one that it was saved from.
    pub state: Option<String>,
    /// The script's name, in place of its old one. The snapshot must be of one script.
    pub name: Option<String>,
    /// Each script's memory limit in bytes, in place of the registry's.
    pub memory: Option<u32>,
    /// What more the state's glue may use.
    pub allow: Allow,
}
