//! Links a host's providers into a state, and calls them: from running code, or for a script that has stopped.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_compiler::Declarations;
use lunatik_engine::Reply;
use lunatik_lso::{Builtin, BuiltinRef, Value};
use rustc_hash::FxHashMap;

use crate::script_id::ScriptId;
use crate::scripts::Waits;
use crate::state::{Approach, Caller, Context, Identity, Listeners, Provider, StoppedCall, settle};

/// Puts a provider above those that the state has, in place of any of that `name`.
pub fn link(cx: Context, provider: Provider, name: Option<String>) {
    let _replaced = cx.linkage().add(provider, name);
    cx.guarded.is_linked.set(true);
    rebind_scripts(cx);
}

/// What the host's providers declare.
pub fn host_declarations(cx: Context) -> Arc<Declarations> {
    cx.linkage().declarations.clone()
}

/// Changes what the host is told of its scripts.
pub fn listen(cx: Context, change: impl FnOnce(&mut Listeners)) {
    let mut listeners = std::mem::take(&mut cx.core().listeners);
    change(&mut listeners);
    let core = &mut *cx.core();
    core.listeners = listeners;
    core.subscribe(core.subscriptions);
}

/// To be called whenever the glue changes which builtins it supplies or watches. `hosted` are those of them that
/// the engine has too.
pub fn note_glue_change(cx: Context, hosted: BTreeSet<Builtin>) {
    let mut linkage = cx.linkage();
    linkage.hosted[1] = hosted;
    linkage.forget_routes();
    drop(linkage);
    rebind_scripts(cx);
}

/// Has every script, even in mid-handler, come to the host for exactly the engine's builtins that are replaced or watched.
fn rebind_scripts(cx: Context) {
    let hosted: BTreeSet<_> = cx.linkage().hosted.iter().flatten().copied().collect();
    let core = &mut *cx.core();
    if hosted == core.hosted {
        return;
    }
    // Each old program is kept alive here, so that its address is not reused meanwhile.
    let mut variants = FxHashMap::default();
    for (_, entry) in core.scripts.iter_mut() {
        let program = entry.script.program();
        let (old, new) = variants
            .entry(Arc::as_ptr(program))
            .or_insert_with(|| (program.clone(), cx.state.engine().programs.variant(program, &hosted)));
        if !Arc::ptr_eq(old.plain(), new) {
            entry.script.rebind(new.clone());
        }
    }
    core.hosted = hosted;
}

/// Offers the host's providers a builtin for which a script has stopped. Also gives its forced delay, if they set one.
#[inline(never)]
pub(crate) fn call_after_stop(
    cx: Context,
    id: ScriptId,
    call: &mut StoppedCall,
) -> (Reply, Option<Duration>) {
    call_provider(cx, id, call, |approach| approach == Approach::AfterStop)
}

fn call_provider(
    cx: Context,
    id: ScriptId,
    call: &mut StoppedCall,
    is_wanted: fn(Approach) -> bool,
) -> (Reply, Option<Duration>) {
    let (core, mut linkage) = (cx.core(), cx.linkage());
    let Ok(entry) = core.scripts.peek(id) else { return (Reply::Declined, None) };
    linkage.pending_delay = None;
    let route = linkage.route(cx, entry.script.program(), call.builtin);
    let (closure, delay) = (route.closure(is_wanted), route.delay);
    let Some(closure) = closure else {
        return (Reply::Declined, delay);
    };
    drop((core, linkage));
    (call_stopped(cx, id, call, delay, |caller| closure.call(caller)), delay)
}

fn call_stopped(
    cx: Context,
    id: ScriptId,
    call: &mut StoppedCall,
    delay: Option<Duration>,
    function: impl FnOnce(&mut Caller) -> Reply,
) -> Reply {
    let Ok(identity) = cx.core().scripts.peek(id).map(Identity::of) else { return Reply::Declined };
    let (mut own, mut wait) =
        (StoppedCall { result: None, identity: Some(&identity), ..*call }, Waits::default());
    let mut caller = Caller::stopped(cx, id, &mut own);
    delay.inspect(|&delay| caller.sleep(delay));
    let reply = catch_unwind(AssertUnwindSafe(|| function(&mut caller))).unwrap_or_else(Reply::of_panic);
    let reply = settle(reply, caller.wishes, &mut wait);
    if let Some(entry) =
        cx.core().scripts.lookup(id).filter(|entry| wait.token().is_some() && entry.wants_answer_now())
    {
        entry.waits.set_token(wait.token());
    }
    call.result = own.result;
    reply
}

/// Offers the world a builtin for which a script has stopped.
#[inline(never)]
pub(crate) fn call_world(cx: Context, id: ScriptId, call: &mut StoppedCall) -> Reply {
    let Some(world) = &cx.state.engine().world else { return Reply::Declined };
    call_stopped(cx, id, call, None, |caller| {
        world.bind(caller.signature()).map_or(Reply::Declined, |binding| world.call(binding.slot, caller))
    })
}

/// Has the world perform a builtin for a script, whatever else supplies that. The arguments have its types.
pub fn call_in_world(
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
) -> Result<Option<Value>> {
    cx.world("this builtin")?;
    cx.core().scripts.peek(id)?;
    let mut call = StoppedCall { builtin, arguments, result: None, identity: None };
    match call_world(cx, id, &mut call) {
        Reply::Declined => Err(Error::Argument("the world does not supply this builtin".into())),
        Reply::Fault(reason) => Err(Error::Argument(reason)),
        _ => Ok(call.result),
    }
}

/// For glue that wraps a builtin: has the host, or else the world, answer the one that the script is in, given these arguments.
pub fn call_original(
    cx: Context,
    id: ScriptId,
    builtin: BuiltinRef,
    arguments: &[Value],
) -> Result<Option<Value>> {
    let mut call = StoppedCall { builtin, arguments, result: None, identity: None };
    match call_provider(cx, id, &mut call, |approach| approach != Approach::World).0 {
        Reply::Declined if cx.state.has_world() => return call_in_world(cx, id, builtin, arguments),
        Reply::Declined => return Err(Error::Argument("the host does not supply this builtin".into())),
        Reply::Fault(reason) => return Err(Error::Argument(reason)),
        Reply::Sleep(delay) => cx.linkage().pending_delay = Some(delay),
        Reply::Done | Reply::Later => {}
    }
    Ok(call.result)
}
