//! Keeps the calls of the builtins that act on what this world lacks.

use lunatik_state::Caller;
use lunatik_world_model::RecordedCall;

use crate::outbox::Command;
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

/// Says, once in each world, that a builtin has no effect here. It is for those whose effect a script could wait for.
pub fn warn_once(simulator: &mut Simulator, me: Me, builtin: &'static str) {
    if !simulator.is_quiet && simulator.warned_of.insert(builtin) {
        let text = format!(
            "{builtin} is only recorded in this world, so a script that waits for its effect waits for ever"
        );
        simulator.command(me.script, Command::Complain(text));
    }
}
