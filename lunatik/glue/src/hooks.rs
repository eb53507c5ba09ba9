//! The functions that glue leaves for moments in the life of its state and scripts.

use lunatik_base::{Error, Result};
use lunatik_state::{CallWatcher, Context, Happening, Hooks, Names, ScriptId};
use mlua::{Function, IntoLuaMulti, Table, Value as LuaValue};
use smallvec::SmallVec;

use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::{Callback, HookKind, NAMES, Owner};

/// The handle of a script that hooks are to hear of, which outlasts the script.
pub(crate) struct Subject(LuaValue);

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("on", |cx, glue, (name, function): (String, Function)| {
        let Some(moment) = NAMES.iter().position(|known| *known == name) else {
            let known = NAMES.join(", ");
            return Err(Error::Argument(format!(
                "there is no hook {name:?}; there are {known}, and a signal's name has a dot"
            )));
        };
        let callback = glue.callback(function);
        glue.registered.borrow_mut().hooks.0[moment].push(callback);
        glue.publish(cx);
        Ok(true)
    })
}

pub(crate) fn has_hooks(glue: &Glue, moment: HookKind) -> bool {
    glue.registered.borrow().hooks.has(moment)
}

/// Whether any hook hears of a script that is loaded, or of the one that it replaces.
pub(crate) fn hears_of_loads(glue: &Glue) -> bool {
    has_hooks(glue, HookKind::Load) || has_hooks(glue, HookKind::Unload)
}

pub(crate) fn hooks_at(glue: &Glue, moment: HookKind) -> SmallVec<[Callback; 2]> {
    glue.registered.borrow().hooks.0[moment as usize].iter().cloned().collect()
}

/// Runs a moment's hooks in the order in which they were set, until one fails.
pub(crate) fn run_hooks(glue: &Glue, cx: Context, moment: HookKind, script: Option<ScriptId>) -> Result<()> {
    hooks_at(glue, moment).iter().try_for_each(|hook| run_hook(glue, cx, hook, moment, script))
}

pub(crate) fn run_hook(
    glue: &Glue,
    cx: Context,
    hook: &Callback,
    moment: HookKind,
    script: Option<ScriptId>,
) -> Result<()> {
    let ran = glue.invoke(cx, hook, |function| {
        Ok(function.call(script.map(|id| glue.script_handle(cx, id)).transpose()?)?)
    });
    ran.map_err(|error| Error::Lua(format!("the {} hook failed: {error}", NAMES[moment as usize])))
}

/// Nothing if the moment has no hooks, or the script is gone or only a stand-in.
fn subject(glue: &Glue, cx: Context, moment: HookKind, id: ScriptId) -> Option<Subject> {
    let owner = glue.registered.borrow().hooks.0[moment as usize].first()?.owner;
    if cx.core().scripts.peek(id).ok()?.is_stand_in || cx.state.is_closed() {
        return None;
    }
    let handle = glue.fenced(cx, || glue.script_handle(cx, id));
    handle.inspect_err(|error| report_hook(glue, cx, owner, moment, error)).ok().map(Subject)
}

fn report_hook(glue: &Glue, cx: Context, owner: Owner, moment: HookKind, error: &Error) {
    glue.report(cx, owner, &format!("{} hook", NAMES[moment as usize]), error);
}

/// Runs all of a moment's hooks, and reports those that fail. Returns whether none returned `false`.
fn tell_of<A: IntoLuaMulti>(
    glue: &Glue,
    cx: Context,
    moment: HookKind,
    Subject(script): &Subject,
    arguments: impl Fn() -> Result<A>,
) -> bool {
    let mut all_agree = true;
    for hook in hooks_at(glue, moment) {
        match glue.invoke(cx, &hook, |function| Ok(function.call((script, arguments()?))?)) {
            Ok(answer) => all_agree &= !matches!(answer, LuaValue::Boolean(false)),
            Err(error) => report_hook(glue, cx, hook.owner, moment, &error),
        }
    }
    all_agree
}

/// Tells a moment's hooks of a script. Returns whether none returned `false`.
fn tell<A: IntoLuaMulti>(
    glue: &Glue,
    cx: Context,
    moment: HookKind,
    id: ScriptId,
    arguments: impl Fn() -> Result<A>,
) -> bool {
    subject(glue, cx, moment, id).is_none_or(|subject| tell_of(glue, cx, moment, &subject, arguments))
}

/// Tells the hooks of the loads that were saved before they had heard, and of the scripts that are gone.
pub(crate) fn tell_untold(glue: &Glue, cx: Context, names: &Names) -> Result<()> {
    let (loading, gone): (Table, Table) =
        glue.fenced(cx, || glue.private::<Function>("take_untold")?.call(()))?;
    for pair in loading.sequence_values::<Table>() {
        let (script, replaced) =
            pair.and_then(|pair| Ok((pair.raw_get(1)?, pair.raw_get::<LuaValue>(2)?)))?;
        tell_of(glue, cx, HookKind::Load, &Subject(script), || Ok(replaced.clone()));
    }
    for handle in gone.sequence_values::<Table>() {
        let handle = handle?;
        let is_lost = names.lost.contains(&handle.raw_get::<String>("name")?);
        tell_of(glue, cx, HookKind::Unload, &Subject(LuaValue::Table(handle.clone())), || {
            Ok(is_lost.then_some(true))
        });
        glue.fenced(cx, || handle.raw_set("store", LuaValue::Nil))?;
    }
    Ok(())
}

/// Tells the hooks of a script that is gone, and then lets go of its handle and its store.
fn tell_unloaded(glue: &Glue, cx: Context, id: ScriptId, subject: Option<Subject>) {
    // A hook may load another script into the same slot, so the handle is taken out first.
    let take_handle = || -> mlua::Result<Option<Table>> {
        let Some(LuaValue::Table(handle)) = glue.types.known_handle(id)? else { return Ok(None) };
        glue.types.handles.raw_set(id.to_bits() as u32, LuaValue::Nil).map(|()| Some(handle))
    };
    let Ok(Some(handle)) = glue.fenced(cx, take_handle) else { return };
    subject.inspect(|subject| _ = tell_of(glue, cx, HookKind::Unload, subject, || Ok(())));
    // It fails only if Lua is full, and the store then goes with the handle.
    let _ = glue.fenced(cx, || handle.raw_set("store", LuaValue::Nil));
}

impl Hooks for Glue {
    fn notify(&self, cx: Context, id: ScriptId, happening: Happening) -> bool {
        match happening {
            Happening::Loaded(replaced) => {
                let replaced = replaced.and_then(|old| subject(self, cx, HookKind::Load, old)).map(|it| it.0);
                tell(self, cx, HookKind::Load, id, || Ok(replaced.clone()))
            }
            Happening::Reset => tell(self, cx, HookKind::Reset, id, || Ok(())),
            Happening::ChangedState => tell(self, cx, HookKind::State, id, || Ok(())),
            Happening::Faulted(fault) => tell(self, cx, HookKind::Fault, id, || Ok(fault)),
            Happening::Arrived(bits) => tell(self, cx, HookKind::Arrive, id, || Ok(bits)),
            Happening::Handler(name, arguments) => tell(self, cx, HookKind::Event, id, || {
                Ok((name, self.types.all_to_lua(&self.lua, arguments)?))
            }),
        }
    }

    fn watch_call<'a>(&'a self, cx: Context<'a>, id: ScriptId) -> Option<CallWatcher<'a>> {
        let script = subject(self, cx, HookKind::Call, id)?;
        Some(Box::new(move |name, result, arguments| {
            tell_of(self, cx, HookKind::Call, &script, || {
                let result = result.map(|result| self.types.to_lua(&self.lua, result)).transpose()?;
                Ok((name, result, self.types.all_to_lua(&self.lua, arguments)?))
            });
        }))
    }

    fn note_unloading(&self, cx: Context, id: ScriptId) -> bool {
        let has_hooks = hooks_at(self, HookKind::Unload).iter().any(|hook| hook.owner != Owner::WORLD);
        let note = || {
            Ok::<_, Error>(
                self.private::<Function>("note_unloading")?.call::<()>(self.script_handle(cx, id)?)?,
            )
        };
        has_hooks && self.fenced(cx, note).is_ok()
    }

    fn around_unload(&self, cx: Context, id: ScriptId, unload: &dyn Fn() -> bool) -> bool {
        let script = subject(self, cx, HookKind::Unload, id);
        unload().then(|| tell_unloaded(self, cx, id, script)).is_some()
    }
}
