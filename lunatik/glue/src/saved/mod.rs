//! Glue's part in snapshots and checkpoints: its stored data and its waiting messages.

mod arrival;
mod graph;
mod manifest;
mod mending;
mod replay;

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_engine::Program;
use lunatik_state::{
    Arrival, Context, Ids, Names, Occasion, SavedData, ScriptId, Skip, lifecycle, load, restore, with_reserve,
};
use mlua::Table;

use self::arrival::PlaceWorld;
use self::graph::Written;
pub(crate) use self::mending::{is_mended_by, mend};
pub(crate) use self::replay::{OnFailure, run_restore_hooks, timers_of};
use crate::exchange::Message;
use crate::glue::Glue;
use crate::registered::HookKind;
use crate::{archive, data, hooks};

fn set_restoring(glue: &Glue, cx: Context, is_restoring: bool) -> Result<()> {
    glue.is_restoring.set(is_restoring);
    glue.with_reserve(cx, || glue.call_private("set_restoring", is_restoring))
}

/// Runs `work` with a raised memory limit, with no finaliser, and with no time limit, as its time grows with the data alone.
fn without_limits<R>(glue: &Glue, cx: Context, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let without_collector = || {
        let was_collecting = glue.lua.gc_is_running();
        glue.lua.gc_stop();
        let result = work();
        if was_collecting {
            glue.lua.gc_restart();
        }
        result
    };
    glue.with_headroom(cx, || glue.fence.untimed(|| glue.fenced(cx, without_collector)))
}

/// The stored data of one script, or of the whole state with its messages and its manifest. Nothing, if there
/// is none. Timers are due by a clock that shows `time` now.
fn save_data(glue: &Glue, cx: Context, script: Option<ScriptId>, time: Duration) -> Result<Written> {
    without_limits(glue, cx, || {
        let handle = script.map(|id| glue.script_handle(cx, id)).transpose()?;
        let root: Table = glue.call_private("gather", handle)?;
        let mut manifest = Vec::new();
        if script.is_none() {
            add_mail(glue, &root)?;
            add_loading(glue, cx, &root)?;
            manifest = manifest::manifest(glue, cx, time);
        }
        if root.is_empty() && manifest.is_empty() {
            return Ok((Vec::new(), None));
        }
        graph::write_graph(glue, cx, root, &manifest)
    })
}

fn add_mail(glue: &Glue, root: &Table) -> mlua::Result<()> {
    let mailbox = glue.registered.borrow().callbacks.mailbox.clone();
    let messages = mailbox.map(|mailbox| mailbox.queue.lock().messages.clone()).unwrap_or_default();
    if !messages.is_empty() {
        let mail = glue.lua.create_table()?;
        messages.iter().try_for_each(|message| mail.raw_push(pack(glue, message)?))?;
        root.raw_set("mail", mail)?;
    }
    Ok(())
}

/// A load is stored before its hooks run, so that a full disk can still refuse it.
fn add_loading(glue: &Glue, cx: Context, root: &Table) -> Result<()> {
    let loading = load::being_loaded(&cx.core());
    let is_heard = |replaced: &Option<_>| {
        hooks::has_hooks(glue, HookKind::Load)
            || replaced.is_some() && hooks::has_hooks(glue, HookKind::Unload)
    };
    for (id, replaced) in loading.into_iter().filter(|(_, replaced)| is_heard(replaced)) {
        // The load's own glue may have unloaded either.
        if let Ok(script) = glue.script_handle(cx, id) {
            let replaced = replaced.and_then(|old| glue.script_handle(cx, old).ok());
            glue.call_private::<()>("add_loading", (root, script, replaced))?;
        }
    }
    Ok(())
}

fn pack(glue: &Glue, message: &Message) -> mlua::Result<Table> {
    let packed = glue.lua.create_table_from([("sender", &*message.sender)])?;
    packed.raw_set("n", message.values.len())?;
    (1..)
        .zip(&message.values)
        .try_for_each(|(index, value)| packed.raw_set(index, data::copy_in(glue, value)?))?;
    Ok(packed)
}

/// Returns what `scatter` does: for a whole state, its mail and the hooks that had yet to run.
fn restore_data(
    glue: &Glue,
    cx: Context,
    data: &[u8],
    names: &mut Names,
    occasion: Occasion,
) -> Result<Table> {
    let only = names.only;
    let pending = without_limits(glue, cx, || {
        if !occasion.is_foreign() {
            // This host held the data before. Even if the limit has been lowered since, it must not be lost.
            glue.heap.set_limit(usize::MAX);
        }
        let handle = only.map(|id| glue.script_handle(cx, id)).transpose()?;
        let root: Table = glue.call_private("gather", (handle.clone(), true))?;
        graph::read_graph(glue, cx, if data.is_empty() { graph::EMPTY } else { data }, root.clone(), names)?;
        #[cfg(not(feature = "world"))]
        refuse_old_world(&root)?;
        glue.call_private("scatter", (root, handle))
    })?;
    let cap = glue.env.lua_memory;
    match glue.heap.used() > with_reserve(cap) && !data.is_empty() {
        true if occasion.is_foreign() => {
            return Err(Error::Snapshot("glue's stored data does not fit in Lua's memory limit".into()));
        }
        // For the rest of the arrival, whose end puts the limit back.
        true => _ = glue.heap.set_limit(glue.heap.used().saturating_mul(2)),
        false => {}
    }
    Ok(pending)
}

/// A build that has no world cannot bring in one that 0.1.0 kept in the stores, and must not run without it.
#[cfg(not(feature = "world"))]
fn refuse_old_world(root: &Table) -> Result<()> {
    let holds = |store: &Table, field| {
        store.raw_get::<Table>("world").is_ok_and(|it| it.raw_get(field).unwrap_or(false))
    };
    let scripts = root.raw_get::<Table>("scripts");
    let mut stores = scripts.iter().flat_map(Table::pairs::<mlua::Value, Table>).flatten();
    let has_world = root.raw_get("store").is_ok_and(|store| holds(&store, "prims"))
        || stores.any(|(_, store)| holds(&store, "prim"));
    if has_world { Err(Error::NoWorld("what was saved".into())) } else { Ok(()) }
}

/// Queues the messages that came with the stored data.
fn restore_mail(glue: &Glue, cx: Context, mail: Table, occasion: Occasion) -> Result<()> {
    without_limits(glue, cx, || {
        // A state that is being mended still has them.
        for packed in mail.sequence_values::<Table>().filter(|_| occasion != Occasion::Mending) {
            let packed = packed?;
            let count = packed.raw_get::<u16>("n")?;
            let values = (1..=count).map(|index| packed.raw_get(index)).collect::<mlua::Result<Vec<_>>>()?;
            let (values, bytes) = data::copy_out(glue, &values)?;
            let message = Message { sender: packed.raw_get::<String>("sender")?.into(), values, bytes };
            let mailbox = glue.registered.borrow_mut().callbacks.open_mailbox(&glue.env.exchange, cx);
            mailbox
                .push(message, || true)
                .map_err(|reason| Error::Snapshot(format!("its messages: {reason}")))?;
        }
        Ok(())
    })
}

/// `finish` is the last thing that may fail.
fn arrive(
    glue: &Glue,
    cx: Context,
    arrival: &Arrival,
    occasion: Occasion,
    skip: Skip,
    place_world: PlaceWorld,
    finish: &dyn Fn() -> Result<()>,
) -> Result<Ids> {
    if arrival.only.is_some() {
        return arrival::arrive_alone(glue, cx, arrival, occasion, place_world)
            .and_then(|ids| finish().map(|()| ids));
    }
    let mut work = || {
        let ids =
            glue.with_headroom(cx, || arrival::arrive_whole(glue, cx, arrival, occasion, skip, place_world))?;
        finish().map(|()| ids)
    };
    match occasion {
        Occasion::Mending => work(),
        _ => glue.atomically(cx, work).inspect_err(|_| lifecycle::end_suspension(cx)),
    }
}

impl SavedData for Glue {
    fn snapshot_data(&self, cx: Context, script: Option<ScriptId>) -> Result<Vec<u8>> {
        hooks::run_hooks(self, cx, HookKind::Save, script)?;
        let (data, left_out) = save_data(self, cx, script, Duration::ZERO)?;
        left_out.map_or(Ok(data), Err)
    }

    fn snapshot_files(&self) -> (Vec<u8>, Vec<Arc<Program>>) {
        (archive::save_files(self), archive::programs(self))
    }

    fn restore(
        &self,
        cx: Context,
        arrival: &Arrival,
        occasion: Occasion,
        skip: Skip,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<Ids> {
        #[cfg(feature = "world")]
        if let Some(old) = crate::world::OldWorld::find(arrival, occasion)? {
            if !cx.state.has_world() {
                let place_world = |_: &_| restore::go_without_world(cx, arrival, occasion);
                return arrive(self, cx, arrival, occasion, skip, &place_world, finish);
            }
            let data = &old.other_data()?[..];
            let only = arrival.only.map(|only| Vec::from_iter(only.iter().map(|&(name, _)| (name, data))));
            let arrival = &Arrival { data, only: only.as_deref(), ..*arrival };
            let finish = || old.delete_replaced(cx).and_then(|()| finish());
            return arrive(self, cx, arrival, occasion, skip, &|ids| old.place(self, cx, ids), &finish);
        }
        let place_world = |ids: &_| restore::place_world(cx, arrival, occasion, ids);
        arrive(self, cx, arrival, occasion, skip, &place_world, finish)
    }

    fn problems(&self) -> Vec<String> {
        let registered = self.registered.borrow();
        let files = registered.files.iter().filter_map(|file| {
            let (name, reason) = (&file.name, file.failure.as_ref()?);
            Some(format!("{name}.lua could not be brought back ({reason}); mend it, and load it again"))
        });
        let is_explained = |owner| registered.file(owner).is_some_and(|file| file.failure.is_some());
        let builtins = registered.lost.iter().filter(|(_, owner)| !is_explained(**owner)).map(|(name, _)| {
            format!(
                "the builtin {name} is lost, as no glue file supplies it when it loads; its callers fault until \
                 lsl.builtin supplies or withdraws it"
            )
        });
        files.chain(builtins).collect()
    }
}

/// The state's data for a checkpoint, with what went wrong in gathering it. It is `None` if nothing can have
/// changed, unless it `is_wanted` anyway. Timers are due by a clock that shows `time` now.
pub fn checkpoint(
    glue: &Glue,
    cx: Context,
    is_wanted: bool,
    time: impl FnOnce() -> Duration,
) -> Result<Option<(Vec<u8>, Option<Error>)>> {
    let mailbox = || glue.registered.borrow().callbacks.mailbox.clone();
    // A load's hooks have yet to run, and the data says so.
    let is_loading = cx.core().journal.as_ref().is_some_and(|journal| !journal.is_empty());
    let has_load_hooks = hooks::has_hooks(glue, HookKind::Load) || hooks::has_hooks(glue, HookKind::Unload);
    let has_changed = glue.has_run.get() || mailbox().is_some_and(|it| it.queue.lock().has_unsaved);
    if !(is_wanted || has_changed || is_loading && has_load_hooks) {
        return Ok(None);
    }
    let hooked = hooks::run_hooks(glue, cx, HookKind::Save, None);
    // Before the mail is saved, as more may come meanwhile.
    mailbox().inspect(|mailbox| mailbox.queue.lock().has_unsaved = false);
    let (data, left_out) = save_data(glue, cx, None, time())?;
    glue.has_run.set(false);
    Ok(Some((data, hooked.err().or(left_out))))
}
