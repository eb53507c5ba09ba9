//! Which family and which share of time each script of a state has, as it is loaded, saved and restored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lunatik_base::snapshot::Digest;
use lunatik_engine::Program;

use crate::arrival::Images;
use crate::script_id::ScriptId;
use crate::state::{Context, Core};

/// A family keeps no more programs than this, as glue may make new ones for it without end.
const MOST_KEPT: usize = 256;

/// The names of a family's scripts, and the images that it keeps translated.
pub type SavedFamily<T> = (Vec<T>, Vec<Digest>);

/// Brings a script that stands alone into the family of another, which is founded if need be.
pub fn join_family(core: &mut Core, id: ScriptId, kin: ScriptId) {
    let Some(family) = core.scripts.peek(kin).ok().map(|entry| entry.place.family) else { return };
    let family = family.unwrap_or_else(|| core.schedule.families.found(kin));
    for id in [kin, id] {
        let Some(entry) = core.scripts.lookup(id).filter(|it| it.place.family.is_none()) else {
            continue;
        };
        entry.place.family = Some(family);
        let family = &mut core.schedule.families[family];
        (family.members, family.bytes) = (family.members + 1, family.bytes + entry.bytes());
        family.largest_limit = family.largest_limit.max(entry.script.memory_ceiling());
    }
}

/// The same for a family that no world will reunite, and that glue must therefore save.
pub(crate) fn adopt(core: &mut Core, id: ScriptId, kin: ScriptId) {
    join_family(core, id, kin);
    if core.scripts.peek(id).is_ok_and(|entry| entry.place.family.is_some()) {
        core.adopted.insert(id, kin);
    }
}

/// Has programs last as long as a script's family does.
pub fn keep_for_family(core: &mut Core, id: ScriptId, programs: impl IntoIterator<Item = Arc<Program>>) {
    join_family(core, id, id);
    if let Some(family) = core.scripts.peek(id).ok().and_then(|entry| entry.place.family) {
        let kept = &mut core.schedule.families[family].programs;
        kept.extend(programs.into_iter().take(MOST_KEPT - kept.len()).map(|it| (*it.digest(), it)));
    }
}

/// The first script of a script's family, or the script itself if it stands alone.
pub fn founder(core: &Core, id: ScriptId) -> ScriptId {
    let family = core.scripts.peek(id).ok().and_then(|entry| entry.place.family);
    family.map_or(id, |family| core.schedule.families[family].founder)
}

/// For each family that has adopted any: those scripts and their kin, and the programs that it keeps.
fn adoptions(core: &Core) -> impl Iterator<Item = (BTreeSet<ScriptId>, &BTreeMap<Digest, Arc<Program>>)> {
    let mut members = BTreeMap::<_, BTreeSet<_>>::new();
    for id in core.adopted.iter().flat_map(|(&id, &kin)| [id, kin]) {
        if let Some(family) = core.scripts.peek(id).ok().and_then(|entry| entry.place.family) {
            members.entry(family).or_default().insert(id);
        }
    }
    members.into_iter().map(|(family, ids)| (ids, &core.schedule.families[family].programs))
}

/// The families that the world's records do not account for.
pub fn saved_families(core: &Core) -> Vec<SavedFamily<String>> {
    let name = |id| core.scripts.name_of(id).map(|name| name.to_string());
    let names = |ids: BTreeSet<_>| ids.into_iter().filter_map(name).collect();
    adoptions(core).map(|(ids, programs)| (names(ids), programs.keys().copied().collect())).collect()
}

/// The programs that those families keep.
pub fn saved_programs(core: &Core) -> Vec<Arc<Program>> {
    adoptions(core).flat_map(|(_, programs)| programs.values().cloned()).collect()
}

/// Puts scripts in the families that they had, and has the `schedule` policy asked about all.
pub fn reunite(cx: Context, families: &[SavedFamily<&str>], images: &Images) {
    let (engine, mut core) = (cx.state.engine(), cx.core());
    for (names, digests) in families {
        let ids: Vec<_> = names.iter().filter_map(|name| core.scripts.find(name)).collect();
        let has_family = |id: &&ScriptId| core.scripts.peek(**id).is_ok_and(|it| it.place.family.is_some());
        let Some(&founder) = ids.iter().find(has_family).or(ids.first()) else { continue };
        ids.iter().for_each(|&id| adopt(&mut core, id, founder));
        let programs = digests.iter().filter_map(|digest| images.find(digest, &engine.programs).ok());
        let programs: Vec<_> = programs.map(|it| engine.programs.variant(&it, &core.hosted)).collect();
        keep_for_family(&mut core, founder, programs);
    }
    let has_policy = core.schedule.has_shares();
    drop(core);
    if has_policy {
        reschedule(cx, true);
    }
}

/// Asks the `schedule` policy about those scripts, if there is one.
pub fn assign_shares(cx: Context, scripts: &[ScriptId]) {
    let Some(glue) = cx.existing_glue().filter(|_| cx.core().schedule.has_shares()) else { return };
    for &id in scripts {
        let mut share = glue.share_of(cx, id);
        let core = &mut *cx.core();
        // No name that glue gives starts so.
        share.group.get_or_insert_with(|| format!("\0{}", founder(core, id).to_bits()));
        if let Some(entry) = core.scripts.lookup(id) {
            core.schedule.assign(&mut entry.place, share);
        }
    }
}

/// Starts again from what the `schedule` policy says, or goes back to plain turns.
pub fn reschedule(cx: Context, has_policy: bool) {
    let scripts: Vec<_> = {
        let core = &mut *cx.core();
        core.schedule.restart(has_policy, core.scripts.iter_mut().map(|(_, entry)| &mut entry.place));
        core.scripts.iter_mut().map(|(id, _)| id).collect()
    };
    assign_shares(cx, &scripts);
}
