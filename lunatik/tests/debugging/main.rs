//! The debugger through its public interface, with real threads and sockets.

mod attached;
mod conformance;
mod launched;
mod session;
#[allow(dead_code, reason = "the runtime's tests use the rest")]
#[path = "../runtime/support.rs"]
mod support;
