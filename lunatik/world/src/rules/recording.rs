//! Keeps the calls of the builtins that act on what this world lacks.

use lunatik_state::Caller;
use lunatik_world_model::RecordedCall;

use crate::signal::{Signal, Topic};
use crate::simulator::{Me, Simulator};

/// Keeps a call among the latest, and signals it.
pub fn record(simulator: &mut Simulator, me: Me, caller: &Caller) {
    let (builtin, script) = ((*caller.signature().name).into(), simulator[me.script].name.clone());
    let arguments = caller.arguments().map(|argument| argument.to_value());
    let call = RecordedCall::new(builtin, script, simulator[me.prim].key, simulator.now(), arguments);
    simulator.signal(Topic::Call, |_| Signal::Call(call.clone()));
    simulator.record_call(call);
}
