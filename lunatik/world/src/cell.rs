//! A state's world, as the state holds it.

use std::cell::{Cell, RefCell};

use lunatik_state::Context;
use lunatik_world_model::{Asset, Change, Counters, Digest, WeakAsset};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::outbox::Outbox;
use crate::simulator::Simulator;

pub(crate) struct WorldCell {
    /// Never borrowed across a call that may enter the state.
    pub simulator: RefCell<Simulator>,
    /// An empty outbox, which takes the simulator's place while that one is delivered.
    pub spare: Cell<Option<Box<Outbox>>>,
    pub copies: RefCell<Copies>,
    pub stored: RefCell<Stored>,
    /// One for each transaction that has begun since the last commit.
    pub marks: RefCell<Vec<Mark>>,
}

/// How far the journal had come when a transaction began, and what that does not hold.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub journal: usize,
    pub released_urls: usize,
    pub is_quiet: bool,
    pub has_fake_urls: bool,
}

/// What makes copying scripts cheap. Any of it may be dropped.
#[derive(Default)]
pub(crate) struct Copies {
    /// The number that was last added to a script's name, to make it one that the state does not have.
    pub numbers: FxHashMap<String, u32>,
    /// So that the copies of a script share its bytes.
    pub images: FxHashMap<Digest, WeakAsset>,
    /// The digest of the image of each length that was loaded last. To compare with that is faster than to hash.
    pub digests: FxHashMap<usize, Digest>,
}

/// What a store has of the world.
#[derive(Default)]
pub(crate) struct Stored {
    pub counters: Option<Counters>,
    pub assets: FxHashSet<Digest>,
    /// Assets that nothing uses are deleted when there are this many, so that the search is amortised.
    pub sweep_at: usize,
    /// While that search is under way: the next slot to look at, and the assets that have been seen in use.
    pub sweep: Option<(u32, FxHashSet<Digest>)>,
    /// What was taken last, in case it cannot be written.
    pub taken: Vec<Change>,
    pub added: Vec<Asset>,
    /// The keys of records that could not be read. They stay until the user goes on without them.
    pub damaged: Vec<Vec<u8>>,
}

impl WorldCell {
    pub fn new(simulator: Simulator) -> Self {
        let (spare, copies, stored, marks) = Default::default();
        Self { simulator: simulator.into(), spare, copies, stored, marks }
    }

    #[inline(always)]
    pub fn of(cx: Context<'_>) -> Option<&Self> {
        cx.world_as()
    }
}
