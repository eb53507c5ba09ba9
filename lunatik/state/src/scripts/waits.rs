//! What a script waits for, and who waits for it. Most have neither, and then take no memory for them.

use super::calls::Calls;

/// The token that a script waits on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wait {
    pub serial: u64,
    /// The glue file that is to answer, by its number, or else 0.
    pub owner: u32,
}

#[derive(Default)]
pub struct Waits(Option<Box<(Option<Wait>, Option<Calls>)>>);

impl Waits {
    #[inline(always)]
    pub fn token(&self) -> Option<Wait> {
        self.0.as_ref()?.0
    }

    /// Gives the one that it had.
    #[inline]
    pub fn set_token(&mut self, token: Option<Wait>) -> Option<Wait> {
        self.change(token.is_some(), |both| std::mem::replace(&mut both.0, token))
    }

    #[inline(always)]
    pub fn has_calls(&self) -> bool {
        self.0.as_ref().is_some_and(|both| both.1.is_some())
    }

    pub(crate) fn calls(&mut self) -> Option<&mut Calls> {
        self.0.as_mut()?.1.as_mut()
    }

    /// Gives those that it had.
    pub(crate) fn set_calls(&mut self, calls: Option<Calls>) -> Option<Calls> {
        self.change(calls.is_some(), |both| std::mem::replace(&mut both.1, calls))
    }

    #[inline(always)]
    fn change<T>(
        &mut self,
        adds: bool,
        change: impl FnOnce(&mut (Option<Wait>, Option<Calls>)) -> Option<T>,
    ) -> Option<T> {
        let old = change(if adds { self.0.get_or_insert_default() } else { self.0.as_mut()? });
        self.0.take_if(|both| matches!(**both, (None, None)));
        old
    }
}
