//! What a script needs from whoever runs it.

mod call;

use std::time::Duration;

use lunatik_lso::Image;

use crate::fault::Location;
pub use call::{Answered, BuiltinCall, Offer, Reply};
pub(crate) use call::{Deferred, HostCalls, Run};

/// What a script needs from whoever runs it.
pub trait Host {
    /// The time since any fixed moment. It is read only for timers, sleeps and the script's own clock.
    fn now(&mut self) -> Duration;
    /// Shows a line of `print`.
    fn print(&mut self, line: &str);
    /// The time since 1970 began, in UTC.
    fn unix_time(&mut self) -> Duration {
        self.now()
    }
    /// Shows a builtin's complaint about its arguments, after which the script goes on.
    fn warn(&mut self, _message: &str, _location: Option<Location>, _image: &Image) {}
    /// Is offered each call of an import, of a builtin that the engine [lacks](crate::implements), or of one that
    /// is [hosted](crate::Options::hosted): once, while the script's code waits in place.
    fn builtin<'c>(&mut self, offer: Offer<'c, '_>) -> Answered<'c> {
        offer.decline()
    }
}

/// How much work a script may do before it is preempted. A unit is about one simple operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fuel(pub i32);

impl Fuel {
    /// One turn: some tens of microseconds of native code, and some hundreds of the interpreter.
    pub const SLICE: Self = Self(250_000);

    /// Pays for work that has been done. The debt stops far from overflow.
    #[inline]
    pub fn spend(&mut self, units: u32) {
        self.0 = self.0.saturating_sub_unsigned(units).max(-(1 << 30));
    }
}
