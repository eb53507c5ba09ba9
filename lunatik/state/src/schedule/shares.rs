//! The scheduler of a state that has a `schedule` policy: processor time by weight, within quotas.
//!
//! Scripts belong to groups, by default one for each family. The group that has had the least time for its weight goes
//! next, and its scripts take turns. One that was idle starts level with the others, so it goes first but
//! has nothing saved up.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::num::NonZeroU32;
use std::time::Duration;

use super::Need;
use crate::script_id::ScriptId;

/// An idle group saves up its quota for this long, so that a short event is not held back.
const BURST: Duration = Duration::from_millis(100);

/// What the policy says of one script.
#[derive(Clone, Debug)]
pub struct Share {
    pub weight: f64,
    /// A fraction of one processor.
    pub quota: Option<f64>,
    pub group: Option<String>,
}

impl Default for Share {
    fn default() -> Self {
        Self { weight: 1.0, quota: None, group: None }
    }
}

pub(super) type GroupId = NonZeroU32;

#[derive(Default)]
struct Group {
    share: Share,
    members: usize,
    ready: VecDeque<ScriptId>,
    /// Its time so far, divided by its weight.
    weighted: Duration,
    /// When its quota has paid for that time.
    allowed_at: Duration,
}

#[derive(Default)]
pub(super) struct Shares {
    groups: Vec<Group>,
    vacant: Vec<GroupId>,
    by_name: HashMap<String, GroupId>,
    /// A group with a ready script is in one of these: by `weighted`, or by `allowed_at`.
    runnable: BTreeSet<(Duration, GroupId)>,
    held_back: BTreeSet<(Duration, GroupId)>,
    /// The `weighted` of the group that went last.
    level: Duration,
    pub ready_count: usize,
}

impl Shares {
    fn group(&mut self, id: GroupId) -> &mut Group {
        &mut self.groups[id.get() as usize - 1]
    }

    /// A named group has the weight and quota that were given for it last.
    pub fn join(&mut self, share: Share) -> GroupId {
        let known = share.group.as_ref().and_then(|name| self.by_name.get(name).copied());
        let id = known.or_else(|| self.vacant.pop()).unwrap_or_else(|| {
            self.groups.push(Group::default());
            GroupId::MIN.saturating_add(self.groups.len() as u32 - 1)
        });
        self.by_name.extend(share.group.clone().map(|name| (name, id)));
        let group = self.group(id);
        (group.share, group.members) = (share, group.members + 1);
        id
    }

    pub fn leave(&mut self, id: GroupId) {
        self.group(id).members -= 1;
        if self.group(id).members == 0 {
            self.withdraw(id);
            let group = std::mem::take(self.group(id));
            self.ready_count -= group.ready.len();
            group.share.group.inspect(|name| _ = self.by_name.remove(name));
            self.vacant.push(id);
        }
    }

    fn withdraw(&mut self, id: GroupId) {
        let &mut Group { weighted, allowed_at, .. } = self.group(id);
        self.runnable.remove(&(weighted, id));
        self.held_back.remove(&(allowed_at, id));
    }

    fn place(&mut self, id: GroupId) {
        let (level, group) = (self.level, self.group(id));
        if !group.ready.is_empty() {
            group.weighted = group.weighted.max(level);
            match (group.share.quota, group.weighted, group.allowed_at) {
                (None, weighted, _) => self.runnable.insert((weighted, id)),
                (Some(_), _, allowed_at) => self.held_back.insert((allowed_at, id)),
            };
        }
    }

    pub fn enqueue(&mut self, id: GroupId, script: ScriptId) {
        self.withdraw(id);
        self.group(id).ready.push_back(script);
        self.ready_count += 1;
        self.place(id);
    }

    pub fn next(&mut self, now: Duration) -> Option<ScriptId> {
        while let Some(&(_, id)) = self.held_back.first().filter(|first| first.0 <= now) {
            self.held_back.pop_first();
            let weighted = self.group(id).weighted.max(self.level);
            self.group(id).weighted = weighted;
            self.runnable.insert((weighted, id));
        }
        let (weighted, id) = self.runnable.pop_first()?;
        let script = self.group(id).ready.pop_front();
        (self.level, self.ready_count) = (weighted, self.ready_count - 1);
        self.place(id);
        script
    }

    pub fn charge(&mut self, id: GroupId, used: Duration, now: Duration) {
        self.withdraw(id);
        let group = self.group(id);
        group.weighted += used.div_f64(group.share.weight);
        if let Some(quota) = group.share.quota {
            group.allowed_at = group.allowed_at.max(now.saturating_sub(BURST + used)) + used.div_f64(quota);
        }
        self.place(id);
    }

    pub fn need(&self) -> Need {
        match self.held_back.first() {
            _ if !self.runnable.is_empty() => Need::Now,
            first => first.map_or(Need::Nothing, |first| Need::At(first.0)),
        }
    }

    pub fn into_ready(self) -> impl Iterator<Item = ScriptId> {
        self.groups.into_iter().flat_map(|group| group.ready)
    }
}
