//! All that the rest of the daemon knows of the cluster that it has joined.

use std::sync::Arc;

use lunatik_base::Result;
use lunatik_glue::exchange::Message;
use lunatik_state::State;
use lunatik_wire::request::AnyRequest;

use crate::caller::Caller;
use crate::registered::RegisteredState;

pub(crate) trait Node: Send + Sync {
    fn name(&self) -> String;
    /// Performs a request on the node that holds its state.
    fn perform(
        self: Arc<Self>,
        caller: &Caller,
        request: &AnyRequest,
        preferred_node: Option<&str>,
    ) -> Result<()>;
    /// Fails if no node has that name.
    fn check_member(&self, node: &str) -> Result<()>;
    /// Registers another process's state here, and takes its name in the whole cluster.
    fn add_registered(&self, registered: RegisteredState) -> Result<Arc<RegisteredState>>;
    /// Frees the name of a registered state that has gone.
    fn release_registered(&self, name: &str);
    /// Queues a message for a state on any node, or says why not.
    fn send(self: Arc<Self>, sender: &State, to: &str, message: Message) -> Result<(), &'static str>;
    /// Hands over all that other nodes will take. The rest is left to the last checkpoint.
    fn prepare_to_leave(&self);
    /// Ends the term, so that nobody has to wait for its lease. The caller has closed the states.
    fn leave(&self);
}
