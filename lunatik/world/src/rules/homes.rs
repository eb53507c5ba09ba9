//! Gives a prim to each script that was loaded by itself, when it first needs one.
//!
//! Such scripts share one prim, their *home*. Of copies, those with the same number share one. Once a home is there,
//! its scripts are all in it, as any of them may be sent a link message.

use std::collections::BTreeSet;
use std::path::Path;

use lunatik_base::{Error, Result};
use lunatik_lso::lsl;
use lunatik_state::{Core, Entry};
use lunatik_world_model::{Content, Item, ObjectId, Origin, PrimId, Resident, ScriptRef, Text};

use super::inventory::{self, MOST_ITEMS};
use super::{objects, residents};
use crate::simulator::{Simulator, script_id, script_ref};
use crate::supervisor::Supervisor;

/// The number of a copy such as `door.3`, or else 0.
fn home_of(entry: &Entry) -> u32 {
    let is_named_by_file =
        || Path::new(&**entry.origin()).file_stem().is_some_and(|stem| *stem == **entry.name());
    let digits = entry
        .name()
        .rsplit_once('.')
        .map(|(_, digits)| digits)
        .filter(|it| it.bytes().all(|it| it.is_ascii_digit()));
    digits.and_then(|digits| digits.parse().ok()).filter(|_| !is_named_by_file()).unwrap_or(0)
}

fn is_homeless(simulator: &Simulator, script: ScriptRef) -> bool {
    simulator.prim_of(script).is_none() && !simulator.outbox.doomed.contains(&script)
}

fn homeless<'a>(simulator: &'a mut Simulator, core: &Core) -> &'a mut BTreeSet<(u32, ScriptRef)> {
    let known = simulator.homeless.take().unwrap_or_else(|| {
        let lacking = core.scripts.named().filter(|(id, _)| is_homeless(simulator, script_ref(*id)));
        lacking.map(|(id, entry)| (home_of(entry), script_ref(id))).collect()
    });
    simulator.homeless.insert(known)
}

/// The prim of a home that has room, if there is one.
fn vacancy(simulator: &Simulator, home: u32) -> Option<PrimId> {
    let has_room = |prim: &PrimId| simulator[*prim].inventory.len() < MOST_ITEMS;
    simulator.objects_from(&Origin::Home(home)).map(ObjectId::root).find(has_room)
}

/// Puts a script in a prim under that name, or that with a number if it is taken.
pub(crate) fn settle(supervisor: &mut Supervisor, prim: PrimId, name: &str, resident: Resident) {
    let (script, name) = (resident.script, supervisor[prim].inventory.free_name(name));
    inventory::place(supervisor, prim, Item::new(name, lsl::INVENTORY_SCRIPT, Content::None), resident);
    if supervisor[prim.object].is_taken {
        supervisor[script].extras.was_running = supervisor.is_running(script);
        supervisor.command(script, crate::outbox::Command::Stop);
    }
}

/// The prim that a script is in. One that has none is put in its home.
pub fn prim_of(supervisor: &mut Supervisor, script: ScriptRef) -> Result<PrimId> {
    supervisor
        .prim_of(script)
        .map_or_else(|| join(supervisor, Resident { script, ..Resident::default() }), Ok)
}

/// Puts a script in its home with what it holds, and with it the others that have waited for that.
pub(crate) fn join(supervisor: &mut Supervisor, resident: Resident) -> Result<PrimId> {
    let (cx, script) = (supervisor.cx, resident.script);
    let is_loaded = is_homeless(supervisor, script);
    let home = supervisor.inspect(script, home_of).filter(|_| is_loaded).ok_or(Error::Unloaded)?;
    let make = |supervisor: &mut Supervisor| {
        objects::make_cube(supervisor, Some(Origin::Home(home))).map(ObjectId::root)
    };
    let prim = vacancy(supervisor, home).map_or_else(|| make(supervisor), Ok)?;

    let room = MOST_ITEMS - supervisor[prim].inventory.len();
    let waiting = homeless(supervisor, &cx.core());
    waiting.remove(&(home, script));
    let others =
        waiting.extract_if((home, ScriptRef(0))..=(home, ScriptRef(u64::MAX)), |_| true).take(room - 1);
    let mut joining: Vec<_> = others.map(|(_, script)| Resident { script, ..Resident::default() }).collect();
    joining.push(resident);
    // Their events come in the order of their loading.
    joining.sort_by_key(|resident| resident.script);
    for resident in joining {
        let name = cx.core().scripts.name_of(script_id(resident.script));
        if let Some(name) = name.filter(|_| is_homeless(supervisor, resident.script)) {
            settle(supervisor, prim, &name, resident);
        }
    }
    supervisor.prim_of(script).ok_or(Error::Unloaded)
}

/// Puts every script in a prim, for somebody who is about to look at all objects.
pub fn gather(supervisor: &mut Supervisor) -> Result<()> {
    adopt(supervisor);
    let cx = supervisor.cx;
    while let Some((_, script)) = { homeless(supervisor, &cx.core()).pop_first() } {
        if is_homeless(supervisor, script) && { cx.core().scripts.name_of(script_id(script)) }.is_some() {
            prim_of(supervisor, script)?;
        }
    }
    Ok(())
}

/// Deals with the scripts of a load that is under way. Each takes the place of the one that it replaces, or else goes
/// to its home if that is there.
pub(crate) fn adopt(supervisor: &mut Supervisor) {
    let cx = supervisor.cx;
    let added: Vec<_> =
        cx.core().journal.iter().flatten().filter_map(|it| Some((it.id?, it.displaced))).collect();
    for (id, displaced) in added {
        let script = script_ref(id);
        let named = |it: &Entry| (home_of(it), Text(it.name().clone()));
        let is_waiting = is_homeless(supervisor, script) && { cx.core().scripts.name_of(id) }.is_some();
        let Some((home, name)) = supervisor.inspect(script, named).filter(|_| is_waiting) else { continue };
        let resident = Resident { script, ..Resident::default() };
        if let Some((old, prim)) =
            displaced.map(script_ref).and_then(|old| Some((old, supervisor.prim_of(old)?)))
        {
            let was_running = supervisor[old].extras.was_running;
            let item = residents::remove(supervisor, old).expect("it is in that prim");
            inventory::place(supervisor, prim, item, resident);
            if was_running {
                supervisor[script].extras.was_running = true;
            }
        } else if let Some(prim) = vacancy(supervisor, home) {
            settle(supervisor, prim, &name, resident);
        } else if let Some(waiting) = &mut supervisor.homeless {
            waiting.insert((home, script));
        }
    }
}

/// Takes a script that is about to be unloaded out of the world. A home goes with its last item.
pub(crate) fn leave(supervisor: &mut Supervisor, script: ScriptRef) {
    let Some(prim) = supervisor.prim_of(script) else {
        let home = supervisor.inspect(script, home_of);
        supervisor.homeless.as_mut().zip(home).map(|(waiting, home)| waiting.remove(&(home, script)));
        return;
    };
    residents::remove(supervisor, script);
    let object = &supervisor[prim.object];
    let is_vacant = object.prims.len() == 1 && object.prims[0].inventory.is_empty();
    if is_vacant && object.is_home() && !object.is_taken {
        objects::delete(supervisor, prim.object);
    }
}

/// After a failed load has been undone in those objects. A script that is gone for good leaves its prim.
pub(crate) fn note_roll_back(supervisor: &mut Supervisor, objects: &[ObjectId]) {
    let scripts = objects.iter().flat_map(|&object| objects::scripts(supervisor, object));
    let gone: Vec<_> = scripts.filter(|&script| supervisor.inspect(script, |_| ()).is_none()).collect();
    gone.into_iter().for_each(|script| _ = residents::remove(supervisor, script));
    // Some may have joined a home that is now gone.
    supervisor.homeless = None;
}
