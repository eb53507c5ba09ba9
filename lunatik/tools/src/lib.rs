//! What looks at a state from outside: the debugger, the profiler and the runner of tests.
//!
//! Nothing here has a socket or a terminal.

#![allow(missing_docs, reason = "the facade documents what programs use; the rest is for its sibling crates")]

pub mod debug;
pub mod observe;
pub mod testing;
