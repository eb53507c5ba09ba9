//! Starts the threads that may run a state.

use crate::error::{Error, Result};

/// The stack of every thread that may run a state: enough for native frames above Lua's deepest nesting.
const STACK_BYTES: usize = 8 << 20;

pub fn builder(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES)
}

/// Starts a detached thread.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<std::thread::Thread> {
    builder(name).spawn(work).map(|handle| handle.thread().clone()).map_err(Error::Thread)
}
