//! Families: the scripts of one object, with those of all that it rezzes or copies. A family has one budget of
//! memory and one share of time, so multiplying gains a script nothing.
//!
//! A script that stands alone has no entry here, and costs nothing.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use lunatik_base::snapshot::Digest;
use lunatik_engine::Program;

use crate::script_id::ScriptId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FamilyId(NonZeroU32);

pub struct Family {
    /// Its first script, which may be gone. It names the family to a `schedule` policy.
    pub founder: ScriptId,
    pub members: u32,
    /// The real memory of its scripts.
    pub bytes: usize,
    /// The highest memory limit that any of them has had.
    pub largest_limit: u32,
    /// What it has rezzed or may rez, so that no rez keeps its neighbours waiting for a translation.
    pub programs: BTreeMap<Digest, Arc<Program>>,
    pub line: Line,
}

/// Where a family's scripts wait for its turn in the state's spent lane.
#[derive(Default)]
pub struct Line {
    pub fresh: VecDeque<ScriptId>,
    pub spent: VecDeque<ScriptId>,
    /// The fuel that `fresh` has had since the last step from `spent`.
    pub fresh_fuel: i64,
    /// The fuel that the family has had beyond its turns.
    pub debt: i64,
    /// Whether the family has a place in the spent lane.
    pub is_queued: bool,
    /// The fuel that it has had in this round of the state's fresh lane, and the step with which that ends.
    pub round_fuel: i64,
    pub round_end: u64,
}

#[derive(Default)]
pub struct Families {
    all: Vec<Family>,
    vacant: Vec<FamilyId>,
}

impl Families {
    /// A family with no members yet.
    pub fn found(&mut self, founder: ScriptId) -> FamilyId {
        let (members, bytes, largest_limit, programs, line) = Default::default();
        let family = Family { founder, members, bytes, largest_limit, programs, line };
        if let Some(id) = self.vacant.pop() {
            self[id] = family;
            return id;
        }
        self.all.push(family);
        FamilyId(NonZeroU32::MIN.saturating_add(self.all.len() as u32 - 1))
    }

    /// To be called when a family loses a member or its place in the spent lane.
    pub fn free_if_unused(&mut self, id: FamilyId) {
        if self[id].members == 0 && !self[id].line.is_queued {
            (self[id].programs, self[id].line) = Default::default();
            self.vacant.push(id);
        }
    }
}

impl Index<FamilyId> for Families {
    type Output = Family;

    fn index(&self, id: FamilyId) -> &Family {
        &self.all[id.0.get() as usize - 1]
    }
}

impl IndexMut<FamilyId> for Families {
    fn index_mut(&mut self, id: FamilyId) -> &mut Family {
        &mut self.all[id.0.get() as usize - 1]
    }
}
