//! All that a state knows of what is around it: its name's owner, its storage and its lease.

use std::any::Any;
use std::sync::Arc;

use lunatik_base::{Error, Result};
use lunatik_engine::Fault;

use super::State;
use super::context::Context;
use super::glue::GlueFactory;
use crate::output::Output;
use crate::script_id::ScriptId;

/// What a state is made with. Each part may be left out.
#[derive(Default)]
pub struct Parts {
    /// Takes what the state says, in place of its log.
    pub output: Option<Box<dyn Output>>,
    pub lock: Option<Box<dyn HostLock>>,
    pub glue_factory: Option<Box<dyn GlueFactory>>,
    pub directory: Option<Arc<dyn Directory>>,
    pub storage: Option<Box<dyn Storage>>,
    pub lease: Option<Arc<dyn Lease>>,
}

/// A lock of the host's own, which a state takes whenever any thread is in it.
///
/// It is taken after the state's own lock, once however deeply that is nested, and released by the same
/// thread. So the host may take it alone to keep the state out, but must not enter the state meanwhile.
pub trait HostLock: Send {
    /// Waits for the lock.
    fn lock(&self);
    /// Releases it.
    fn unlock(&self);
}

/// Whoever keeps a state's name, and knows where what has left it went.
pub trait Directory: Any + Send + Sync {
    /// Frees the name of a state that is closing.
    fn remove(&self, state: &State);
    /// The refusal for `STATE` or `STATE/NAME`, if that has moved away.
    fn moved(&self, name: &str) -> Option<Error>;
}

/// Where one durable state is kept.
pub trait Storage: Any + Send + Sync {
    /// Writes all that has changed. After a failure none of it is stored.
    fn commit(&self, cx: Context) -> Result<()>;
    /// The same, and deletes a script's record in that transaction.
    fn delete_script(&self, cx: Context, name: &str) -> Result<()>;
    /// Has the next write include the glue and its data, whatever is stored now.
    fn invalidate_glue(&self);
    /// Deletes all the state's records, and writes no more. It needs no lock.
    fn erase(&self) -> Result<()>;
    /// Writes no more, and leaves the records as they are.
    fn discard(&self);
}

/// A node's leave to run its states. It is asked before each turn.
pub trait Lease: Send + Sync {
    fn holds(&self) -> bool;
}

pub type Listener<T> = Arc<dyn Fn(Context, ScriptId, &T) + Send + Sync>;

/// What a host wants to be told of its scripts. Each is called between steps, and may enter the state.
#[derive(Default)]
pub struct Listeners {
    pub fault: Option<Listener<Fault>>,
    /// Is given the name of the LSL state that a script has changed to, or has been reset to.
    pub lsl_state: Option<Listener<str>>,
}
