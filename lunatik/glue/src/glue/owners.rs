//! Which glue file each builtin, timer and policy belongs to, so that loading the file again leaves none
//! of the old ones. What a callback registers belongs to the callback's own file.

use std::sync::Arc;

use lunatik_base::{Error, Result};
use lunatik_state::{Context, Glue as _, family, linking};
use mlua::{FromLuaMulti, Function, IntoLuaMulti};

use super::Glue;
use crate::registered::{Callback, GlueFile, Owner, PolicyKind};

impl Glue {
    pub(crate) fn owner(&self) -> Owner {
        self.registered.borrow().owner.get()
    }

    pub(crate) fn callback(&self, function: Function) -> Callback {
        Callback { function, owner: self.owner() }
    }

    #[inline(always)]
    pub(crate) fn on_behalf_of<R>(&self, owner: Owner, work: impl FnOnce() -> R) -> R {
        let outer = self.registered.borrow().owner.replace(owner);
        let result = work();
        self.registered.borrow().owner.set(outer);
        result
    }

    /// Calls a callback inside the fence, where its arguments are made too.
    pub(crate) fn invoke<A: IntoLuaMulti, R: FromLuaMulti>(
        &self,
        cx: Context,
        callback: &Callback,
        arguments: impl FnOnce() -> Result<A>,
    ) -> Result<R> {
        self.on_behalf_of(callback.owner, || self.fenced(cx, || Ok(callback.function.call(arguments()?)?)))
    }

    /// Reports the failure of a callback that nobody waits for.
    pub(crate) fn report(&self, cx: Context, owner: Owner, what: &str, error: &Error) {
        let file = self.registered.borrow().file(owner).map(|file| file.name.clone());
        let name: Arc<str> =
            file.unwrap_or_else(|| if owner == Owner::EMBEDDED { "world" } else { "eval" }.into()).into();
        cx.core().report_glue_fault(&name, &format!("{what}: {error}"));
    }

    /// Withdraws all that an earlier file of the same name registered, and gives the file's number.
    pub(crate) fn replace_file(&self, file: GlueFile) -> Result<Owner> {
        let owner = self.registered.borrow_mut().replace_file(file);
        self.call_private::<()>("forget_modules", owner.0)?;
        self.call_private::<()>("forget_listeners", owner.0)?;
        Ok(owner)
    }

    pub(crate) fn admit_serial(&self) -> Option<u64> {
        self.registered.borrow().callbacks.policy_serial(PolicyKind::Admit)
    }

    /// Tells the rest of the state what glue now has.
    pub(crate) fn publish(&self, cx: Context) {
        let (hosted, subscriptions) = {
            let registered = self.registered.borrow();
            (registered.hosted(), registered.callbacks.subscriptions())
        };
        linking::note_glue_change(cx, hosted);
        cx.core().subscribe(subscriptions);
        self.subscribe_to_world(cx);
        self.schedule_callbacks(cx);
        let wanted = self.registered.borrow().callbacks.policy_serial(PolicyKind::Schedule);
        if std::mem::replace(&mut cx.core().schedule_policy, wanted) != wanted {
            family::reschedule(cx, wanted.is_some());
        }
    }
}
