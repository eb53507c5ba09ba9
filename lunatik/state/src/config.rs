//! What an engine is started with.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use lunatik_base::{Allow, ClockKind};
use lunatik_engine::native::{Cache, CodeMap};
use lunatik_engine::{Compiler, Tier};
use lunatik_lso::{Builtin, Image};

use crate::budget::Budgets;
use crate::schedule::Timing;

/// Gives the place where the native code of an image is named. The text stands for the image's file.
pub type CodeMapper = fn(&Image, &str) -> Arc<dyn CodeMap>;

/// What all the states of one engine have in common.
#[derive(Default)]
pub struct Config {
    pub workers: usize,
    pub tier: Tier,
    /// The memory limit of a script whose load gives none. The default, 0, refuses such a load.
    pub script_memory: u32,
    pub budgets: Budgets,
    /// Whether checkpoints will copy what changes, which halves the default budget.
    pub is_durable: bool,
    pub clock: ClockKind,
    pub seed: Option<u64>,
    pub timing: Timing,
    /// Whether the order of scripts that become ready together is drawn from the seed.
    pub shuffle: bool,
    /// What every state may use.
    pub allow: Allow,
    pub coverage: bool,
    /// Whether the processor time of each script is measured.
    pub times_scripts: bool,
    /// Whether a small image is compiled by the thread that runs it.
    pub compiles_in_place: bool,
    pub compiler: Option<Arc<dyn Compiler>>,
    pub cache: Option<Arc<dyn Cache>>,
    pub code_mapper: Option<CodeMapper>,
    /// The engine's own builtins that every program leaves to the host.
    pub always_hosted: BTreeSet<Builtin>,
}

impl Config {
    /// The seed of a shuffle that is given none of its own.
    pub fn shuffle_seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| RandomState::new().hash_one(()))
    }

    /// A script's own seed. It depends on no other script, so adding one to a run changes nothing else.
    pub fn seed_for(&self, state: &str, script: &str) -> u64 {
        let Some(seed) = self.seed else { return RandomState::new().hash_one(script) };
        // Written out, as a seed must mean the same in every release.
        let mix = |hash: u64, byte: u8| {
            (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        seed.to_le_bytes().into_iter().chain(state.bytes()).chain([b'/']).chain(script.bytes()).fold(1, mix)
    }
}
