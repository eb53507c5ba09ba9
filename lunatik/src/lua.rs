//! A program's ways into a state's Lua.
//!
//! Each passes the fence, so the limits on time and memory apply to the host's Lua as they do to glue.

use std::path::Path;

use lunatik_base::{Language, Result};
use lunatik_lso::Value;
use mlua::Lua;
use mlua::chunk::ChunkMode;

use crate::locked::Locked;

impl Locked<'_> {
    /// Runs Lua statements, and returns the first result as `tostring` shows it, unless that is `nil`.
    ///
    /// ```
    /// let state = lunatik::State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// locked.run_string("function twice(n) return 2 * n end")?;
    /// assert_eq!(locked.run_string("return twice(21)")?.as_deref(), Some("42"));
    /// assert_eq!(locked.run_string("error('no')").unwrap_err().to_string(), "string:1: no");
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn run_string(&self, code: impl AsRef<[u8]>) -> Result<Option<String>> {
        self.with_lua(|lua| {
            let chunk = lua.load(code.as_ref()).set_name("=string").set_mode(ChunkMode::Text);
            chunk.call::<Option<mlua::Value>>(())?.map(|value| value.to_string()).transpose()
        })
    }

    /// Runs a closure on the state's Lua, inside the fence. A Lua value that is kept beyond it is outside.
    ///
    /// ```
    /// let state = lunatik::State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// locked.with_lua(|lua| lua.globals().set("limit", 90))?;
    /// let is_hot: bool = locked.with_lua(|lua| lua.load("95 > limit").eval())?;
    /// assert!(is_hot);
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn with_lua<R>(&self, work: impl FnOnce(&Lua) -> mlua::Result<R>) -> Result<R> {
        lunatik_glue::with_lua(self.inner.context(), work)
    }

    /// Calls a global Lua function, which an administrator may have defined since the program started.
    /// Values cross as they do between glue and scripts, and `nil` is `None`.
    ///
    /// ```
    /// use lunatik::{State, Value};
    ///
    /// let state = State::standalone(Default::default())?;
    /// let locked = state.lock()?;
    /// assert!(locked.call_lua("twice", &[Value::Integer(21)]).is_err());
    /// locked.run_string("function twice(n) return 2 * n end")?;
    /// assert_eq!(locked.call_lua("twice", &[Value::Integer(21)])?, Some(Value::Integer(42)));
    /// # Ok::<(), lunatik::Error>(())
    /// ```
    pub fn call_lua(&self, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
        lunatik_glue::call_global(self.inner.context(), name, arguments)
    }

    /// Runs Lua, an expression or statements, which finds files from `folder`.
    /// What it prints, and then a line of its results if it has any, are added to `lines`.
    pub fn eval(&self, code: &[u8], folder: &Path, lines: &mut Vec<String>) -> Result<()> {
        lunatik_glue::eval(self.inner.context(), code, folder, lines)
    }

    /// Sets how glue compiles source when no load is under way: in its timers and hooks, and in evaluations.
    /// It is not saved with the state.
    pub fn set_language(&self, language: Language) -> Result<()> {
        lunatik_glue::set_language(self.inner.context(), language)
    }
}
