//! The one interface through which Rust, C, Lua and other processes supply builtins.

use std::sync::Arc;
use std::time::Duration;

use lunatik_compiler::Declarations;
use lunatik_engine::Reply;
use lunatik_lso::Signature;

use super::caller::Caller;
use super::closure::Closure;

/// A provider of builtins. A `Linker` is one, and so is a state's Lua.
pub trait Builtins {
    /// The builtins, constants and events that it adds to the language, or replaces in it.
    fn declarations(&self) -> Arc<Declarations>;

    /// How it wants a builtin to be called, if it supplies that. A state asks once, and remembers the answer.
    fn bind(&self, signature: &Signature) -> Option<Binding>;

    /// The forced delay that it gives a builtin, in place of LSL's, whoever answers that.
    fn delay(&self, _signature: &Signature) -> Option<Duration> {
        None
    }

    /// Performs the builtin to which it gave that [slot](Binding::slot), with the state locked.
    /// [`Reply::Declined`] passes the call on to the state's defaults. A panic faults the script.
    fn call(&self, slot: usize, caller: &mut Caller) -> Reply;

    /// The same call as a closure, which running code reaches in fewer steps.
    fn closure(&self, _slot: usize) -> Option<Closure> {
        None
    }
}

/// How a provider wants one of its builtins to be called.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    /// The provider's own number for it.
    pub slot: usize,
    /// Whether it may lock its state. The script is then stopped for the call, and the arguments are copied.
    /// Otherwise it is called straight from the running code.
    pub is_reentrant: bool,
}
