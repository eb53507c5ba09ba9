//! The functions that glue leaves for moments in the life of its state and scripts.

use mlua::Function;

use super::Glue;
use super::native::Exports;
use super::owners::{Callback, Owner};
use crate::state::Held;
use crate::{Error, Result, ScriptId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    Save,
    Restore,
}

const MOMENTS: [(&str, Moment); 2] = [("save", Moment::Save), ("restore", Moment::Restore)];

#[derive(Clone, Default)]
pub(super) struct Hooks(Vec<(Moment, Callback)>);

impl Hooks {
    pub fn forget(&mut self, owner: Owner) {
        self.0.retain(|(_, callback)| callback.owner != owner);
    }
}

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("on", |_, glue, (name, function): (String, Function)| {
        let Some(&(_, moment)) = MOMENTS.iter().find(|(known, _)| *known == name) else {
            let known = MOMENTS.map(|(name, _)| name).join(", ");
            return Err(Error::Argument(format!("there is no hook {name:?}; there are {known}")));
        };
        let callback = glue.callback(function);
        glue.supplied.borrow_mut().hooks.0.push((moment, callback));
        Ok(true)
    })
}

impl Glue {
    /// Runs a moment's hooks in the order in which they were set, until one fails.
    pub fn run_hooks(&self, held: Held, moment: Moment, script: Option<ScriptId>) -> Result<()> {
        let hooks: Vec<_> =
            self.supplied.borrow().hooks.0.iter().filter(|it| it.0 == moment).cloned().collect();
        let ran = hooks.iter().try_for_each(|(_, hook)| {
            self.invoke(held, hook, |function| {
                Ok(function.call(script.map(|id| self.script_handle(held, id)).transpose()?)?)
            })
        });
        ran.map_err(|error| Error::Lua(format!("the {} hook failed: {error}", MOMENTS[moment as usize].0)))
    }
}
