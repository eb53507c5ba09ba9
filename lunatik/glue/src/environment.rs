//! What the glue of all states on one engine shares, and what it may ask of the daemon around it.

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{RestoreOptions, Result};
use lunatik_state::State;

use crate::exchange::{Exchange, Message};
use crate::vm::LuaAllocator;

#[cfg(feature = "net")]
use lunatik_net::Network;

/// The limits of every state's glue, and what those states have between them.
#[derive(Default)]
pub struct Environment {
    pub lua_memory: usize,
    pub lua_time: Duration,
    #[cfg(feature = "net")]
    pub network: Arc<Network>,
    pub exchange: Exchange,
}

/// The other states and daemons that one state's glue can reach.
pub trait Neighbours: Send + Sync {
    /// Queues a message for another state, which may be on another node, or says why not.
    fn send(&self, from: &State, to: &str, message: Message) -> Result<(), &'static str>;
    /// Brings a snapshot into a state that does not exist yet.
    fn restore_as_new(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<()>;
    fn check_address(&self, address: &str) -> Result<()>;
    /// Moves the script of that name, or else the whole state, to the daemon at `address`.
    fn migrate(
        &self,
        state: &State,
        script: Option<&str>,
        address: &str,
        options: &RestoreOptions,
    ) -> Result<()>;
}

/// Makes the Lua of one state.
pub struct Factory {
    pub env: Arc<Environment>,
    pub allocator: Option<Arc<dyn LuaAllocator>>,
    /// Without them it sends messages only within its engine, and moves nothing.
    pub neighbours: Option<Arc<dyn Neighbours>>,
}
