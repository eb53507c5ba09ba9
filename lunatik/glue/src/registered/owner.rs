//! Which glue file a function belongs to.

use mlua::Function;

/// A glue file, by its number in its state. The default is evaluated code, which has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Owner(pub u32);

impl Owner {
    /// The modules that are built into the program, which have no file that could be reloaded or archived.
    pub const EMBEDDED: Self = Self(u32::MAX);

    /// Its place among the files. That of `eval` and of the embedded modules is past their end.
    pub fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

/// A function that glue has left with the host.
#[derive(Clone)]
pub(crate) struct Callback {
    pub function: Function,
    pub owner: Owner,
}
