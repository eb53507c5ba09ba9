//! All that a state knows of its world.
//!
//! A builtin that runs in place cannot reach other scripts or the output, so the world keeps such *effects* until the
//! script has stopped. A method that is given a [`Context`] may enter the state again.

use std::any::Any;

use lunatik_base::Result;
use lunatik_base::snapshot::WorldRecord;

use super::builtins::Builtins;
use super::context::Context;
use super::glue::Happening;
use crate::arrival::Occasion;
use crate::batch::Batch;
use crate::script_id::ScriptId;

/// Supplies the builtins that nothing else does, and makes a state's world when something first needs it.
///
/// In place, a builtin declines a script that has not joined the world yet. After a stop it makes the script join.
pub trait WorldFactory: Builtins + Send + Sync {
    fn make(&self, cx: Context) -> Box<dyn World>;
}

pub trait World: Any + Send + Effects + Residence + Transactions + Records + Moves {
    /// The memory that it keeps.
    fn bytes(&self) -> usize;
    /// Frees all that it holds.
    fn close(&self);
}

/// When the effects that wait must be delivered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// There are none.
    None,
    /// When the script next stops.
    AtNextStop,
    /// The script has paused for them.
    Now,
}

/// What the world does to scripts, now and later.
pub trait Effects {
    /// Carries out the effects that wait, and books the next action. The `sender` is the script that has just stopped.
    fn deliver(&self, cx: Context, sender: Option<ScriptId>);
    /// Performs a turn's worth of the actions that are due.
    fn run_due(&self, cx: Context);
}

/// Keeps the world in step with the state's scripts.
pub trait Residence {
    /// Hears of a reset, a change of LSL state, a fault and an arrival. Returns whether it does not object.
    fn notify(&self, cx: Context, id: ScriptId, happening: Happening) -> bool;
    /// Finds places for the scripts of a load that is under way. It may be asked more than once.
    fn adopt(&self, cx: Context);
    fn before_unload(&self, cx: Context, id: ScriptId);
    /// Rezzes a load's objects, each in place of what was loaded from its folder under the same name.
    fn load_objects(&self, cx: Context, batch: &Batch) -> Result<()>;
}

/// Lets a load that fails change nothing.
pub trait Transactions {
    /// Gives a mark to roll back to. A world that is made during a load has begun at the mark 0.
    fn begin(&self) -> usize;
    fn roll_back(&self, cx: Context, mark: usize);
    fn commit(&self);
}

/// A record's key, and its value unless it is to be deleted.
pub type WorldChange = (Vec<u8>, Option<Vec<u8>>);

/// The world's part in snapshots and checkpoints.
pub trait Records {
    /// All of its records, or those that travel with a cargo.
    fn records(&self, cx: Context, only: Option<&Cargo>) -> Vec<(Vec<u8>, Vec<u8>)>;
    /// What has changed since this was last asked.
    fn take_changes(&self, cx: Context) -> Vec<WorldChange>;
    /// Takes back the changes that were taken last, as they could not be written.
    fn return_changes(&self);
    /// Replaces the whole world. The scripts are in the state already.
    fn restore(&self, cx: Context, records: &[WorldRecord], occasion: Occasion) -> Result<()>;
    /// Adds what has travelled with some scripts. Each comes with the name that it had.
    fn restore_part(&self, cx: Context, records: &[WorldRecord], scripts: &[(&str, ScriptId)]) -> Result<()>;
}

/// What is saved or moved without its state.
pub struct Cargo {
    pub scripts: Vec<ScriptId>,
    /// The key of the object that goes with them, which has no other scripts.
    pub object: Option<String>,
    /// Whether the object was asked for. Its scripts then arrive under any names that are free.
    pub is_of_object: bool,
}

/// The objects that are saved and moved whole.
pub trait Moves {
    /// The object that a script is in, if it has joined the world.
    fn object_of(&self, script: ScriptId) -> Option<Cargo>;
    /// The object of that name or key. It is an error if several have the name.
    fn find_object(&self, name: &str) -> Result<Option<Cargo>>;
    /// Deletes the object of that key, if it is still there.
    fn delete_object(&self, cx: Context, key: &str);
}
