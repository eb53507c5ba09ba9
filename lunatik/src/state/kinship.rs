//! Which [family](super::families) each script of a state is in, as it is loaded, saved and restored.

use std::collections::BTreeMap;
use std::sync::Arc;

use lunatik_engine::Program;

use super::restore::Images;
use super::{Core, Held, ScriptId};
use crate::snapshot::Digest;

/// A family keeps no more programs than this, as glue may make new ones for it without end.
const MOST_KEPT: usize = 256;

/// The names of a family's scripts, and the images that it keeps translated.
pub(crate) type SavedFamily<T> = (Vec<T>, Vec<Digest>);

impl Core {
    /// Brings a script that stands alone into the family of another, which is founded if need be.
    pub(super) fn join_family(&mut self, id: ScriptId, kin: ScriptId) {
        let Some(family) = self.scripts.peek(kin).ok().map(|entry| entry.place.family) else { return };
        let family = family.unwrap_or_else(|| self.schedule.families.found(kin));
        for id in [kin, id] {
            let Some(entry) = self.scripts.lookup(id).filter(|it| it.place.family.is_none()) else {
                continue;
            };
            entry.place.family = Some(family);
            let family = &mut self.schedule.families[family];
            (family.members, family.bytes) = (family.members + 1, family.bytes + entry.bytes());
            family.largest_limit = family.largest_limit.max(entry.script.memory_ceiling());
        }
    }

    /// Has programs last as long as a script's family does.
    pub fn keep_for_family(&mut self, id: ScriptId, programs: impl IntoIterator<Item = Arc<Program>>) {
        self.join_family(id, id);
        if let Some(family) = self.scripts.peek(id).ok().and_then(|entry| entry.place.family) {
            let kept = &mut self.schedule.families[family].programs;
            kept.extend(programs.into_iter().take(MOST_KEPT - kept.len()).map(|it| (*it.digest(), it)));
        }
    }

    /// The programs that families keep.
    pub fn kept_programs(&self) -> Vec<Arc<Program>> {
        self.schedule.families.programs().cloned().collect()
    }

    /// The first script of a script's family, or the script itself if it stands alone.
    pub fn founder(&self, id: ScriptId) -> ScriptId {
        let family = self.scripts.peek(id).ok().and_then(|entry| entry.place.family);
        family.map_or(id, |family| self.schedule.families[family].founder)
    }

    pub fn saved_families(&mut self) -> Vec<SavedFamily<String>> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for slot in self.scripts.slots().take_while(|_| !self.schedule.families.is_empty()) {
            if let Some(entry) = self.scripts.named_at(slot)
                && let Some(family) = entry.place.family
            {
                members.entry(family).or_default().push(entry.name.to_string());
            }
        }
        let images = |family| self.schedule.families[family].programs.keys().copied().collect();
        members.into_iter().map(|(family, names)| (names, images(family))).collect()
    }
}

impl Held<'_> {
    /// Puts scripts in the families that they had, and has the `schedule` policy asked about all.
    pub(super) fn reunite(self, families: &[SavedFamily<&str>], images: &Images) {
        let (host, mut core) = (self.state.host(), self.core());
        for (names, digests) in families {
            let ids: Vec<_> = names.iter().filter_map(|name| core.scripts.find(name)).collect();
            let Some(&founder) = ids.first() else { continue };
            ids.iter().for_each(|&id| core.join_family(id, founder));
            let programs = digests.iter().filter_map(|digest| images.find(digest, host).ok());
            let programs: Vec<_> = programs.map(|it| host.programs.variant(&it, &core.hosted)).collect();
            core.keep_for_family(founder, programs);
        }
        let has_policy = core.schedule.has_shares();
        drop(core);
        if has_policy {
            self.reschedule(true);
        }
    }
}
