//! Which glue file each builtin, timer and policy belongs to, so that loading the file again leaves none
//! of the old ones. What a callback registers belongs to the callback's own file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mlua::Function;

use super::Glue;
use super::archive::GlueFile;
use crate::state::Held;
use crate::{Error, Result};

/// A glue file, by its number in its state. The default is evaluated code, which has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Owner(pub u32);

impl Owner {
    /// The embedded world, which has no file that could be reloaded or archived.
    pub const WORLD: Self = Self(u32::MAX);

    /// Its place among the files. That of `eval` and of the world is past their end.
    pub fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

/// A function that glue has left with the host.
#[derive(Clone)]
pub(super) struct Callback {
    pub function: Function,
    pub owner: Owner,
}

/// A number that no timer or token has had, whatever was rolled back since.
pub(crate) fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

impl Glue {
    pub(super) fn owner(&self) -> Owner {
        self.supplied.borrow().owner.get()
    }

    pub(super) fn callback(&self, function: Function) -> Callback {
        Callback { function, owner: self.owner() }
    }

    #[inline(always)]
    pub(super) fn on_behalf_of<R>(&self, owner: Owner, work: impl FnOnce() -> R) -> R {
        let outer = self.supplied.borrow().owner.replace(owner);
        let result = work();
        self.supplied.borrow().owner.set(outer);
        result
    }

    /// Runs a function that `owner` has bound. What the world reads meanwhile, it reads for its caller.
    pub(super) fn act_for<R>(&self, owner: Owner, work: impl FnOnce() -> R) -> R {
        let client = self.client.replace(self.reader());
        let result = self.on_behalf_of(owner, work);
        self.client.set(client);
        result
    }

    /// Whose archive holds the files that are read now.
    pub(super) fn reader(&self) -> Owner {
        Some(self.owner()).filter(|&owner| owner != Owner::WORLD).unwrap_or(self.client.get())
    }

    /// Runs a callback inside the fence.
    pub(super) fn invoke<R>(
        &self,
        held: Held,
        callback: &Callback,
        call: impl FnOnce(&Function) -> Result<R>,
    ) -> Result<R> {
        self.on_behalf_of(callback.owner, || self.fenced(held, || call(&callback.function)))
    }

    /// Reports the failure of a callback that nobody waits for.
    pub(super) fn report(&self, held: Held, owner: Owner, what: &str, error: &Error) {
        let file = self.supplied.borrow().file(owner).map(|file| file.name.clone());
        let name: Arc<str> =
            file.unwrap_or_else(|| if owner == Owner::WORLD { "world" } else { "eval" }.into()).into();
        held.core().report_glue_fault(&name, &format!("{what}: {error}"));
    }

    /// Withdraws all that an earlier file of the same name registered, and gives the file's number.
    pub(super) fn replace_file(&self, file: GlueFile) -> Result<Owner> {
        let owner = self.supplied.borrow_mut().replace_file(file);
        self.private::<Function>("forget_modules")?.call::<()>(owner.0)?;
        self.private::<Function>("forget_listeners")?.call::<()>(owner.0)?;
        Ok(owner)
    }

    /// Tells the rest of the state what glue now has.
    pub(super) fn publish(&self, held: Held) {
        let (hosted, policed) = {
            let supplied = self.supplied.borrow();
            (supplied.hosted(), supplied.hooks.watching(supplied.policies.kinds()))
        };
        held.set_hosted(hosted);
        held.core().policed = policed;
        held.core().choose_turns();
        self.set_alarm(held);
        let wanted = self.supplied.borrow().policies.schedule_serial();
        if std::mem::replace(&mut held.core().schedule_policy, wanted) != wanted {
            held.reschedule(wanted.is_some());
        }
    }
}
