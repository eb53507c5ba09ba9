//! All that a state knows of its glue. Each trait is one of the glue's jobs.
//!
//! A method that is given a [`Context`] may enter the state again, so the caller has no borrow of the core.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::Program;
use lunatik_lso::{BuiltinRef, EventRef, Signature, Value};

use super::builtins::Builtins;
use super::context::Context;
use crate::arrival::{Arrival, Ids, Occasion, Skip};
use crate::batch::Batch;
use crate::schedule::Share;
use crate::script_id::ScriptId;

/// Makes a state's glue when something first needs it.
pub trait GlueFactory: Send + Sync {
    fn make(&self, cx: Context) -> Result<Box<dyn Glue>>;
}

/// Its [`Builtins::bind`] finds only the builtins that replace the host's. Its defaults come after those.
pub trait Glue:
    Any + Send + Builtins + Policies + Hooks + Callbacks + Loader + SavedData + Resources
{
    /// Whether it has a default for that builtin, which comes before the world's.
    fn has_default(&self, signature: &Signature) -> bool;
    /// Tells the state's world, if it has one, which signals the glue listens for.
    fn subscribe_to_world(&self, cx: Context);
}

/// Decides what scripts may do. The state asks only where [`Subscriptions`] says that there is a policy.
pub trait Policies {
    /// The memory limit with which a script may load.
    fn admit(&self, cx: Context, name: &str, origin: &str, program: &Program, memory: u32) -> Result<u32>;
    /// Whether a policy or a hook must see the calls of that builtin.
    fn watches_call(&self, builtin: &str) -> bool;
    /// Fails with the end of a sentence, which starts with the builtin's name.
    fn allow_call(
        &self,
        cx: Context,
        id: ScriptId,
        builtin: BuiltinRef,
        arguments: &[Value],
    ) -> Result<(), String>;
    fn passes_event(&self, cx: Context, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<bool>;
    fn share_of(&self, cx: Context, id: ScriptId) -> Share;
    fn judge_fault(&self, cx: Context, id: ScriptId) -> Verdict;
}

/// What becomes of a script that has faulted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Stop,
    Reset,
    Unload,
}

/// What a state's policies and hooks must see, so that the others cost one test.
#[derive(Clone, Copy, Default)]
pub struct Subscriptions {
    pub calls: bool,
    pub events: bool,
    pub faults: bool,
    /// Resets, and changes of LSL state.
    pub transitions: bool,
    /// The start of every handler.
    pub handlers: bool,
    pub loads: bool,
}

/// Something that has happened to a script.
#[derive(Clone, Copy)]
pub enum Happening<'a> {
    /// With the script that it replaces.
    Loaded(Option<ScriptId>),
    Reset,
    ChangedState,
    Faulted(&'a str),
    /// With the bits of the `changed` event that it is about to get.
    Arrived(i32),
    /// A handler is about to start: the event's name, and its arguments.
    Handler(&'a str, &'a [Value]),
}

/// Is given a builtin's name, result and arguments, once it has been answered.
pub type CallWatcher<'a> = Box<dyn FnOnce(&str, Option<&Value>, &[Value]) + 'a>;

/// Hears what happens to scripts.
pub trait Hooks {
    /// Returns whether no hook has objected.
    fn notify(&self, cx: Context, id: ScriptId, happening: Happening) -> bool;
    /// Is asked before a builtin runs, as that may unload its caller.
    fn watch_call<'a>(&'a self, cx: Context<'a>, id: ScriptId) -> Option<CallWatcher<'a>>;
    /// Has the saved data name a script whose record is about to be deleted, if hooks are to hear of that.
    /// Returns whether they are.
    fn note_unloading(&self, cx: Context, id: ScriptId) -> bool;
    /// Calls `unload`, and tells the hooks if that says that the script was loaded.
    fn around_unload(&self, cx: Context, id: ScriptId, unload: &dyn Fn() -> bool) -> bool;
}

/// The glue that runs by itself: timers, and the receiver of messages from other states.
pub trait Callbacks {
    fn run_callbacks(&self, cx: Context, now: Duration);
    /// Tells the state's schedule when the next one is due.
    fn book_callbacks(&self, cx: Context);
    /// Keeps the messages of a suspended state, if a receiver may yet be mended.
    fn hold_messages(&self, cx: Context);
}

/// Brings more glue into the state.
pub trait Loader {
    /// Loads a batch that has glue, all or nothing. `finish` is the last thing that may fail.
    fn load(&self, cx: Context, batch: &Batch, finish: &dyn Fn() -> Result<()>) -> Result<Vec<ScriptId>>;
    /// Tries the files that did not come back from a restore again, as they may have needed this batch.
    fn retry_after(&self, cx: Context, batch: &Batch);
    /// Hears that what the state is [allowed](Context::allowed) has changed.
    fn follow_grants(&self, cx: Context) -> Result<()>;
}

/// The glue's part in snapshots.
pub trait SavedData {
    /// Runs the `save` hooks, and gives the data of one script or of the whole state.
    fn snapshot_data(&self, cx: Context, script: Option<ScriptId>) -> Result<Vec<u8>>;
    /// Its files, which is nothing if there are none, and the programs that they have loaded.
    fn snapshot_files(&self) -> (Vec<u8>, Vec<Arc<Program>>);
    /// Brings in the scripts, the files and the data, in the order that the glue needs.
    fn restore(
        &self,
        cx: Context,
        arrival: &Arrival,
        occasion: Occasion,
        skip: Skip,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<Ids>;
    /// What has not come back and needs somebody's attention, each as a sentence.
    fn problems(&self) -> Vec<String>;
}

/// The glue's memory and time.
pub trait Resources {
    fn bytes(&self) -> usize;
    /// Keeps it within what the host can `spare`.
    fn allow_growth(&self, cx: Context, spare: usize);
    /// How long the glue that is running has left, and how long it had at first.
    fn time(&self, cx: Context) -> (Duration, Duration);
    /// Frees it. Unless it `must_wait`, that may go on after this returns.
    fn close(self: Box<Self>, must_wait: bool) -> Result<()>;
}
