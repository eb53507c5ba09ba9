//! The functions that glue leaves for moments in the life of its state and scripts.

use lunatik_lso::Value;
use mlua::{Function, IntoLuaMulti, Table, Value as LuaValue};
use smallvec::SmallVec;

use super::native::Exports;
use super::owners::{Callback, Owner};
use super::{Glue, Names};
use crate::state::{Held, Policed};
use crate::{Error, Result, ScriptId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Save,
    Restore,
    Load,
    Unload,
    Reset,
    State,
    Fault,
    Arrive,
    Event,
    Call,
}

/// In the order of [`Moment`].
const NAMES: [&str; 10] =
    ["save", "restore", "load", "unload", "reset", "state", "fault", "arrive", "event", "call"];

/// The handle of a script that hooks are to hear of, which outlasts the script.
pub(crate) struct Subject(LuaValue);

#[derive(Clone, Default)]
pub(super) struct Hooks([Vec<Callback>; NAMES.len()]);

impl Hooks {
    pub fn forget(&mut self, owner: Owner) {
        self.0.iter_mut().for_each(|hooks| hooks.retain(|hook| hook.owner != owner));
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.0.iter().flatten().map(|hook| hook.owner)
    }

    pub fn has_own(&self, moment: Moment, owner: Owner) -> bool {
        self.0[moment as usize].iter().any(|hook| hook.owner == owner)
    }

    fn has(&self, moment: Moment) -> bool {
        !self.0[moment as usize].is_empty()
    }

    /// Adds what hooks must see to what policies must.
    pub fn watching(&self, policed: Policed) -> Policed {
        Policed {
            calls: policed.calls || self.has(Moment::Call),
            events: policed.events,
            faults: policed.faults || self.has(Moment::Fault),
            transitions: self.has(Moment::Reset) || self.has(Moment::State),
            handlers: self.has(Moment::Event),
        }
    }
}

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("on", |held, glue, (name, function): (String, Function)| {
        let Some(moment) = NAMES.iter().position(|known| *known == name) else {
            let known = NAMES.join(", ");
            return Err(Error::Argument(format!(
                "there is no hook {name:?}; there are {known}, and a signal's name has a dot"
            )));
        };
        let callback = glue.callback(function);
        glue.supplied.borrow_mut().hooks.0[moment].push(callback);
        glue.publish(held);
        Ok(true)
    })
}

impl Glue {
    pub fn has_hooks(&self, moment: Moment) -> bool {
        self.supplied.borrow().hooks.has(moment)
    }

    /// Whether any hook hears of a script that is loaded, or of the one that it replaces.
    pub fn hears_of_loads(&self) -> bool {
        self.has_hooks(Moment::Load) || self.has_hooks(Moment::Unload)
    }

    pub(super) fn hooks(&self, moment: Moment) -> SmallVec<[Callback; 2]> {
        self.supplied.borrow().hooks.0[moment as usize].iter().cloned().collect()
    }

    /// Runs a moment's hooks in the order in which they were set, until one fails.
    pub fn run_hooks(&self, held: Held, moment: Moment, script: Option<ScriptId>) -> Result<()> {
        self.hooks(moment).iter().try_for_each(|hook| self.run_hook(held, hook, moment, script))
    }

    pub(super) fn run_hook(
        &self,
        held: Held,
        hook: &Callback,
        moment: Moment,
        script: Option<ScriptId>,
    ) -> Result<()> {
        let ran = self.invoke(held, hook, |function| {
            Ok(function.call(script.map(|id| self.script_handle(held, id)).transpose()?)?)
        });
        ran.map_err(|error| Error::Lua(format!("the {} hook failed: {error}", NAMES[moment as usize])))
    }

    /// Nothing if the moment has no hooks, or the script is gone or only a stand-in.
    pub fn subject(&self, held: Held, moment: Moment, id: ScriptId) -> Option<Subject> {
        let owner = self.supplied.borrow().hooks.0[moment as usize].first()?.owner;
        if held.core().scripts.peek(id).ok()?.is_stand_in || held.state.is_closed() {
            return None;
        }
        let handle = self.fenced(held, || self.script_handle(held, id));
        handle.inspect_err(|error| self.report_hook(held, owner, moment, error)).ok().map(Subject)
    }

    fn report_hook(&self, held: Held, owner: Owner, moment: Moment, error: &Error) {
        self.report(held, owner, &format!("{} hook", NAMES[moment as usize]), error);
    }

    /// Runs all of a moment's hooks, and reports those that fail. Returns whether none returned `false`.
    fn tell_of<A: IntoLuaMulti>(
        &self,
        held: Held,
        moment: Moment,
        Subject(script): &Subject,
        arguments: impl Fn() -> Result<A>,
    ) -> bool {
        let mut all_agree = true;
        for hook in self.hooks(moment) {
            match self.invoke(held, &hook, |function| Ok(function.call((script, arguments()?))?)) {
                Ok(answer) => all_agree &= !matches!(answer, LuaValue::Boolean(false)),
                Err(error) => self.report_hook(held, hook.owner, moment, &error),
            }
        }
        all_agree
    }

    /// Tells a moment's hooks of a script. Returns whether none returned `false`.
    pub fn tell<A: IntoLuaMulti>(
        &self,
        held: Held,
        moment: Moment,
        id: ScriptId,
        arguments: impl Fn() -> Result<A>,
    ) -> bool {
        self.subject(held, moment, id).is_none_or(|subject| self.tell_of(held, moment, &subject, arguments))
    }

    pub fn tell_load(&self, held: Held, id: ScriptId, replaced: Option<ScriptId>) {
        let replaced = replaced.and_then(|old| self.subject(held, Moment::Load, old)).map(|it| it.0);
        self.tell(held, Moment::Load, id, || Ok(replaced.clone()));
    }

    pub fn tell_event(&self, held: Held, id: ScriptId, name: &str, arguments: &[Value]) {
        self.tell(held, Moment::Event, id, || Ok((name, self.types.all_to_lua(&self.lua, arguments)?)));
    }

    pub fn tell_call(
        &self,
        held: Held,
        subject: &Subject,
        name: &str,
        result: Option<&Value>,
        arguments: &[Value],
    ) {
        self.tell_of(held, Moment::Call, subject, || {
            let result = result.map(|result| self.types.to_lua(&self.lua, result)).transpose()?;
            Ok((name, result, self.types.all_to_lua(&self.lua, arguments)?))
        });
    }

    /// Has the stored data name a script whose record is about to be deleted, if a file's hooks are to hear of it.
    /// Returns whether they are.
    pub fn note_unloading(&self, held: Held, id: ScriptId) -> bool {
        let has_hooks = self.hooks(Moment::Unload).iter().any(|hook| hook.owner != Owner::WORLD);
        let note = || {
            Ok::<_, Error>(
                self.private::<Function>("note_unloading")?.call::<()>(self.script_handle(held, id)?)?,
            )
        };
        has_hooks && self.fenced(held, note).is_ok()
    }

    /// Tells the hooks of the loads that were saved before they had heard, and of the scripts that are gone.
    pub fn tell_untold(&self, held: Held, names: &Names) -> Result<()> {
        let (loading, gone): (Table, Table) =
            self.fenced(held, || self.private::<Function>("take_untold")?.call(()))?;
        for pair in loading.sequence_values::<Table>() {
            let (script, replaced) =
                pair.and_then(|pair| Ok((pair.raw_get(1)?, pair.raw_get::<LuaValue>(2)?)))?;
            self.tell_of(held, Moment::Load, &Subject(script), || Ok(replaced.clone()));
        }
        for handle in gone.sequence_values::<Table>() {
            let handle = handle?;
            let is_lost = names.lost.contains(&handle.raw_get::<String>("name")?);
            self.tell_of(held, Moment::Unload, &Subject(LuaValue::Table(handle.clone())), || {
                Ok(is_lost.then_some(true))
            });
            self.fenced(held, || handle.raw_set("store", LuaValue::Nil))?;
        }
        Ok(())
    }

    /// Tells the hooks of a script that is gone, and then lets go of its handle and its store.
    pub fn bid_farewell(&self, held: Held, id: ScriptId, subject: Option<Subject>) {
        // A hook may load another script into the same slot, so the handle is taken out first.
        let take_handle = || -> mlua::Result<Option<Table>> {
            let Some(LuaValue::Table(handle)) = self.types.known_handle(id)? else { return Ok(None) };
            self.types.handles.raw_set(id.to_bits() as u32, LuaValue::Nil).map(|()| Some(handle))
        };
        let Ok(Some(handle)) = self.fenced(held, take_handle) else { return };
        subject.inspect(|subject| _ = self.tell_of(held, Moment::Unload, subject, || Ok(())));
        // It fails only if Lua is full, and the store then goes with the handle.
        let _ = self.fenced(held, || handle.raw_set("store", LuaValue::Nil));
    }
}
