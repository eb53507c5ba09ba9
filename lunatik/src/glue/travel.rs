//! Glue's part in snapshots: its stored data, its waiting messages, and the functions with which it saves,
//! restores and moves things itself.

use std::time::Duration;

use mlua::{Function, LuaString, Table, Value as LuaValue};

use super::graph::{Leniency, Names};
use super::native::Exports;
use super::{Glue, Moment};
use crate::budget::with_reserve;
use crate::exchange::{Data, Message};
use crate::snapshot::Snapshot;
use crate::state::{Held, Images, Occasion};
use crate::{Destination, Error, RestoreOptions, Result, ScriptId, host};

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("is_loaded", |held, _, bits| {
        Ok(held.core().scripts.name_of(ScriptId::from_bits(bits)).is_some())
    })?;
    exports.add("save", |held, glue, script: Option<i64>| {
        let snapshot = match script {
            Some(bits) => held.save_script(held.state.name(), ScriptId::from_bits(bits), true),
            None => held.save_state(held.state.name()),
        };
        Ok(glue.lua.create_string(snapshot?)?)
    })?;
    exports.add("restore_script", restore_script)?;
    exports.add("restore", restore)?;
    exports.add("migrate", migrate)
}

/// The `state`, `name` and `memory` that the Lua side has checked.
fn options_in(table: &Table) -> Result<RestoreOptions> {
    let memory =
        table.raw_get::<Option<i64>>("memory")?.map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX));
    Ok(RestoreOptions {
        state: table.raw_get("state")?,
        name: table.raw_get("name")?,
        memory,
        ..Default::default()
    })
}

fn restore_script(held: Held, glue: &Glue, (bytes, options): (LuaString, Table)) -> Result<LuaValue> {
    held.add_pending()?;
    let bytes = bytes.as_bytes();
    let snapshot = Snapshot::parse(&bytes)?;
    if snapshot.header.is_whole {
        return Err(Error::Argument("the snapshot is of a whole state; use lunatik.restore".into()));
    }
    let mut options = options_in(&options)?;
    if glue.is_restoring() {
        // This has been done once, and what came of it is among the saved scripts.
        let (record, host) = (snapshot.scripts[0], held.state.host());
        let program = Images::of(&snapshot, host)?.find(record.image, host)?;
        let name = options.name.get_or_insert_with(|| record.name.into());
        return glue.script_handle(held, held.stand_in(name, record.origin, &program, options.memory)?);
    }
    let images = Images::of(&snapshot, held.state.host())?;
    glue.script_handle(held, held.restore(&snapshot, &images, &options, &Vec::new())?[0])
}

/// Only a state that is new is locked, so this state waits for no other.
fn restore(held: Held, glue: &Glue, (bytes, options): (LuaString, Table)) -> Result<bool> {
    let registry = held.state.registry();
    let registry = registry.ok_or_else(|| Error::Argument("a standalone state cannot make others".into()))?;
    if !glue.is_restoring() {
        registry.restore_as_new(&bytes.as_bytes(), &options_in(&options)?)?;
    }
    Ok(true)
}

fn migrate(
    held: Held,
    glue: &Glue,
    (script, to, options, done): (Option<i64>, String, Table, Function),
) -> Result<bool> {
    if !glue.allowed(held).net {
        return Err(Error::Argument("a move leaves this host, which needs --allow net".into()));
    } else if glue.is_restoring() {
        return Ok(true);
    }
    let name = |bits| held.core().scripts.name_of(ScriptId::from_bits(bits)).ok_or(Error::Unloaded);
    let (script, to, options) =
        (script.map(name).transpose()?, to.parse::<Destination>()?, options_in(&options)?);
    let (state, errand) = (held.state.clone(), glue.begin_errand(held, done)?);
    let work = move || {
        errand.report(match state.migrate(script.as_deref(), &to, &options) {
            Ok(()) => vec![Data::Boolean(true)],
            Err(error) => vec![Data::Boolean(false), Data::Bytes(error.to_string().as_bytes().into())],
        });
    };
    host::spawn("lunatik-migrate", work).map(|_| true)
}

impl Glue {
    /// Whether Lua has run since [`Self::mark_unchanged`], or mail has come since [`Self::mark_mail_saved`].
    pub fn may_have_changed(&self) -> bool {
        self.has_run.get() || self.supplied.borrow().callbacks.mailbox().is_some_and(|it| it.has_unsaved())
    }

    /// It is called before the mail is saved, as more may come meanwhile.
    pub fn mark_mail_saved(&self) {
        self.supplied.borrow().callbacks.mailbox().inspect(|mailbox| mailbox.mark_saved());
    }

    pub fn mark_unchanged(&self) {
        self.has_run.set(false);
    }

    pub(super) fn is_restoring(&self) -> bool {
        self.is_restoring.get()
    }

    pub(super) fn set_restoring(&self, held: Held, is_restoring: bool) -> Result<()> {
        self.is_restoring.set(is_restoring);
        self.with_reserve(held, || Ok(self.private::<Function>("set_restoring")?.call(is_restoring)?))
    }

    /// Runs `work` with as much memory again as Lua may hold, for what it builds beside what it replaces.
    pub fn with_room<R>(&self, held: Held, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let room = held.state.host().settings.lua_memory.max(self.heap.used()).saturating_mul(2);
        let limit = self.heap.set_limit(room);
        let result = work();
        self.heap.set_limit(limit);
        self.fenced(held, || {
            self.collect_if_full(held);
            result
        })
    }

    /// Runs `work` with room, with no finaliser, and with no time limit, as its time grows with the data alone.
    fn undisturbed<R>(&self, held: Held, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let without_collector = || {
            let was_collecting = self.lua.gc_is_running();
            self.lua.gc_stop();
            let result = work();
            if was_collecting {
                self.lua.gc_restart();
            }
            result
        };
        self.with_room(held, || held.state.fence().untimed(|| self.fenced(held, without_collector)))
    }

    /// The stored data of one script, or of the whole state with its messages and its manifest. Nothing, if there
    /// is none. Timers are due by a clock that shows `time` now.
    pub fn save_data(
        &self,
        held: Held,
        script: Option<ScriptId>,
        leniency: Leniency,
        time: Duration,
    ) -> Result<(Vec<u8>, Option<Error>)> {
        self.undisturbed(held, || {
            let handle = script.map(|id| self.script_handle(held, id)).transpose()?;
            let root: Table = self.private::<Function>("gather")?.call(handle)?;
            let mut manifest = Vec::new();
            if script.is_none() {
                self.add_mail(&root)?;
                self.add_loading(held, &root)?;
                manifest = self.manifest(held, time);
            }
            if root.is_empty() && manifest.is_empty() {
                return Ok((Vec::new(), None));
            }
            self.write_graph(held, root, &manifest, leniency)
        })
    }

    fn add_mail(&self, root: &Table) -> mlua::Result<()> {
        let mailbox = self.supplied.borrow().callbacks.mailbox();
        let messages = mailbox.map(|mailbox| mailbox.copies()).unwrap_or_default();
        if !messages.is_empty() {
            let mail = self.lua.create_table()?;
            messages.iter().try_for_each(|message| mail.raw_push(self.pack(message)?))?;
            root.raw_set("mail", mail)?;
        }
        Ok(())
    }

    /// A load is stored before its hooks run, so that a full disk can still refuse it.
    fn add_loading(&self, held: Held, root: &Table) -> Result<()> {
        let loading = held.core().loading();
        let (add, has_load_hooks) = (self.private::<Function>("add_loading")?, self.has_hooks(Moment::Load));
        let is_heard =
            |replaced: &Option<_>| has_load_hooks || replaced.is_some() && self.has_hooks(Moment::Unload);
        for (id, replaced) in loading.into_iter().filter(|(_, replaced)| is_heard(replaced)) {
            // The load's own glue may have unloaded either.
            if let Ok(script) = self.script_handle(held, id) {
                add.call::<()>((root, script, replaced.and_then(|old| self.script_handle(held, old).ok())))?;
            }
        }
        Ok(())
    }

    fn pack(&self, message: &Message) -> mlua::Result<Table> {
        let packed = self.lua.create_table_from([("sender", &*message.sender)])?;
        packed.raw_set("n", message.values.len())?;
        (1..)
            .zip(&message.values)
            .try_for_each(|(index, value)| packed.raw_set(index, self.copy_in(value)?))?;
        Ok(packed)
    }

    pub fn restore_data(&self, held: Held, data: &[u8], names: &mut Names, occasion: Occasion) -> Result<()> {
        let only = names.only.as_ref().map(|(_, id)| *id);
        self.undisturbed(held, || {
            if !occasion.is_foreign() {
                // It was here once. If the limit has been lowered since, it must still be there to be saved.
                self.heap.set_limit(usize::MAX);
            }
            let handle = only.map(|id| self.script_handle(held, id)).transpose()?;
            let root: Table = self.private::<Function>("gather")?.call((handle.clone(), true))?;
            self.read_graph(
                held,
                if data.is_empty() { super::graph::EMPTY } else { data },
                root.clone(),
                names,
            )?;
            Ok(self.private::<Function>("scatter")?.call::<()>((root, handle))?)
        })?;
        let cap = held.state.host().settings.lua_memory;
        match self.heap.used() > with_reserve(cap) && !data.is_empty() {
            true if occasion.is_foreign() => {
                return Err(Error::Snapshot("glue's stored data does not fit in Lua's memory limit".into()));
            }
            // For the rest of the arrival, whose end puts the limit back.
            true => _ = self.heap.set_limit(self.heap.used().saturating_mul(2)),
            false => {}
        }
        Ok(())
    }

    /// Queues the messages that came with the stored data.
    pub fn restore_mail(&self, held: Held, occasion: Occasion) -> Result<()> {
        self.undisturbed(held, || {
            let mail: Table = self.private::<Function>("take_mail")?.call(())?;
            // A state that is being mended still has them.
            for packed in mail.sequence_values::<Table>().filter(|_| occasion != Occasion::Mending) {
                let packed = packed?;
                let count = packed.raw_get::<u16>("n")?;
                let values =
                    (1..=count).map(|index| packed.raw_get(index)).collect::<mlua::Result<Vec<_>>>()?;
                let (values, bytes) = self.copy_out(&values)?;
                let message = Message { sender: packed.raw_get::<String>("sender")?.into(), values, bytes };
                let mailbox = self.supplied.borrow_mut().callbacks.open_mailbox(held);
                mailbox
                    .push(message, || true)
                    .map_err(|reason| Error::Snapshot(format!("its messages: {reason}")))?;
            }
            Ok(())
        })
    }
}
