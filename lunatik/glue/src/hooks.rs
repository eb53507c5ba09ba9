//! Runs glue's hooks, which hear of saves and restores and of what happens to scripts.

use lunatik_base::{Error, Result};
use lunatik_state::Flag;
use lunatik_state::{CallWatcher, Context, Happening, Hooks, Names, ScriptId};
use mlua::{Function, IntoLuaMulti, Table, Value as LuaValue};
use smallvec::SmallVec;

use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::{Callback, HOOK_NAMES, HookKind, Owner};

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("on", |cx, glue, (name, function): (String, Function)| {
        let Some(kind) = HOOK_NAMES.iter().position(|known| *known == name) else {
            let known = HOOK_NAMES.join(", ");
            bail!("there is no hook {name:?}; there are {known}, and a signal's name has a dot");
        };
        let callback = glue.callback(function);
        glue.registered.borrow_mut().callbacks.hooks[kind].push(callback);
        glue.publish(cx);
        Ok(())
    })
}

pub(crate) fn has_hooks(glue: &Glue, kind: HookKind) -> bool {
    glue.registered.borrow().callbacks.has_hook(kind)
}

pub(crate) fn hooks_at(glue: &Glue, kind: HookKind) -> SmallVec<[Callback; 2]> {
    glue.registered.borrow().callbacks.hooks[kind as usize].iter().cloned().collect()
}

/// Runs the hooks of one kind in the order in which they were set, until one fails.
pub(crate) fn run_hooks(glue: &Glue, cx: Context, kind: HookKind, script: Option<ScriptId>) -> Result<()> {
    hooks_at(glue, kind).iter().try_for_each(|hook| run_hook(glue, cx, hook, kind, script))
}

pub(crate) fn run_hook(
    glue: &Glue,
    cx: Context,
    hook: &Callback,
    kind: HookKind,
    script: Option<ScriptId>,
) -> Result<()> {
    let ran = glue.invoke(cx, hook, || script.map(|id| glue.script_handle(cx, id)).transpose());
    ran.map_err(|error| Error::Lua(format!("the {} hook failed: {error}", HOOK_NAMES[kind as usize])))
}

/// The handle to pass to hooks, which outlasts its script.
/// Nothing if there is no such hook, or the script is gone or only a stand-in.
fn handle_for(glue: &Glue, cx: Context, kind: HookKind, id: ScriptId) -> Option<LuaValue> {
    let owner = glue.registered.borrow().callbacks.hooks[kind as usize].first()?.owner;
    if cx.core().scripts.peek(id).ok()?.flags.has(Flag::StandIn) || cx.state.is_closed() {
        return None;
    }
    let handle = glue.fenced(cx, || glue.script_handle(cx, id));
    handle.inspect_err(|error| report_hook(glue, cx, owner, kind, error)).ok()
}

fn report_hook(glue: &Glue, cx: Context, owner: Owner, kind: HookKind, error: &Error) {
    glue.report(cx, owner, &format!("{} hook", HOOK_NAMES[kind as usize]), error);
}

/// Runs all the hooks of one kind, and reports those that fail. Returns whether none returned `false`.
fn notify_handle<A: IntoLuaMulti>(
    glue: &Glue,
    cx: Context,
    kind: HookKind,
    script: &LuaValue,
    arguments: impl Fn() -> Result<A>,
) -> bool {
    let mut all_agree = true;
    for hook in hooks_at(glue, kind) {
        match glue.invoke::<_, LuaValue>(cx, &hook, || Ok((script, arguments()?))) {
            Ok(answer) => all_agree &= !matches!(answer, LuaValue::Boolean(false)),
            Err(error) => report_hook(glue, cx, hook.owner, kind, &error),
        }
    }
    all_agree
}

/// Tells the hooks of one kind of a script. Returns whether none returned `false`.
fn notify<A: IntoLuaMulti>(
    glue: &Glue,
    cx: Context,
    kind: HookKind,
    id: ScriptId,
    arguments: impl Fn() -> Result<A>,
) -> bool {
    handle_for(glue, cx, kind, id).is_none_or(|subject| notify_handle(glue, cx, kind, &subject, arguments))
}

/// After a restore: runs the `load` and `unload` hooks that had yet to run when the state was saved.
pub(crate) fn run_missed_hooks(glue: &Glue, cx: Context, pending: &Table, names: &Names) -> Result<()> {
    let (loading, gone): (Table, Table) = (pending.raw_get("loading")?, pending.raw_get("gone")?);
    for pair in loading.sequence_values::<Table>() {
        let pair = pair?;
        let (script, replaced) = (pair.raw_get(1)?, pair.raw_get::<LuaValue>(2)?);
        notify_handle(glue, cx, HookKind::Load, &script, || Ok(replaced.clone()));
    }
    for handle in gone.sequence_values::<Table>() {
        let handle = handle?;
        let is_lost = names.lost.contains(&handle.raw_get::<String>("name")?);
        notify_handle(glue, cx, HookKind::Unload, &LuaValue::Table(handle.clone()), || {
            Ok(is_lost.then_some(true))
        });
        glue.fenced(cx, || handle.raw_set("store", LuaValue::Nil))?;
    }
    Ok(())
}

/// Tells the hooks of a script that is gone, and then lets go of its handle and its store.
fn notify_unloaded(glue: &Glue, cx: Context, id: ScriptId, subject: Option<LuaValue>) {
    // A hook may load another script into the same slot, so the handle is taken out first.
    let take_handle = || -> mlua::Result<Option<Table>> {
        let Some(LuaValue::Table(handle)) = glue.types.known_handle(id)? else { return Ok(None) };
        glue.types.handles.raw_set(id.to_bits() as u32, LuaValue::Nil).map(|()| Some(handle))
    };
    let Ok(Some(handle)) = glue.fenced(cx, take_handle) else { return };
    subject.inspect(|subject| _ = notify_handle(glue, cx, HookKind::Unload, subject, || Ok(())));
    // It fails only if Lua is full, and the store then goes with the handle.
    let _ = glue.fenced(cx, || handle.raw_set("store", LuaValue::Nil));
}

impl Hooks for Glue {
    fn notify(&self, cx: Context, id: ScriptId, happening: Happening) -> bool {
        match happening {
            Happening::Loaded(replaced) => {
                let replaced = replaced.and_then(|old| handle_for(self, cx, HookKind::Load, old));
                notify(self, cx, HookKind::Load, id, || Ok(replaced.clone()))
            }
            Happening::Reset => notify(self, cx, HookKind::Reset, id, || Ok(())),
            Happening::ChangedState => notify(self, cx, HookKind::State, id, || Ok(())),
            Happening::Faulted(fault) => notify(self, cx, HookKind::Fault, id, || Ok(fault)),
            Happening::Arrived(bits) => notify(self, cx, HookKind::Arrive, id, || Ok(bits)),
            Happening::Handler(name, arguments) => notify(self, cx, HookKind::Event, id, || {
                Ok((name, self.types.all_to_lua(&self.lua, arguments)?))
            }),
        }
    }

    fn watch_call<'a>(&'a self, cx: Context<'a>, id: ScriptId) -> Option<CallWatcher<'a>> {
        let script = handle_for(self, cx, HookKind::Call, id)?;
        Some(Box::new(move |name, result, arguments| {
            notify_handle(self, cx, HookKind::Call, &script, || {
                Ok((name, self.to_lua(result)?, self.types.all_to_lua(&self.lua, arguments)?))
            });
        }))
    }

    fn note_unloading(&self, cx: Context, id: ScriptId) -> bool {
        let note = || self.call_private::<()>("note_unloading", self.script_handle(cx, id)?);
        has_hooks(self, HookKind::Unload) && self.fenced(cx, note).is_ok()
    }

    fn around_unload(&self, cx: Context, id: ScriptId, unload: &dyn Fn() -> bool) -> bool {
        let script = handle_for(self, cx, HookKind::Unload, id);
        unload().then(|| notify_unloaded(self, cx, id, script)).is_some()
    }
}
