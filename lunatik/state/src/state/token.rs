//! A builtin that a host answers later, from any thread.

use std::time::Duration;

use lunatik_base::next_serial;
use lunatik_lso::Value;

use super::State;
use super::inbox::Operation;
use crate::script_id::ScriptId;

/// Stands for one wait of a script in a builtin. The script stays in its handler, with its events queued, and holds
/// no worker. If the token is dropped unused, the script faults.
///
/// Using it never waits for the state's lock, and does nothing if the script has been reset or unloaded since.
#[must_use = "the script faults if its token is dropped"]
pub struct Token {
    operation: Operation,
    script: ScriptId,
    serial: u64,
    delay: Option<Duration>,
}

impl Token {
    pub(super) fn new(state: &State, script: ScriptId, delay: Option<Duration>) -> Self {
        let serial = next_serial();
        let operation = state.begin_operation(move |cx| {
            _ = cx.core().redeem(script, serial, Err("the host dropped its token without an answer"), None);
        });
        Self { operation, script, serial, delay }
    }

    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    /// Gives the builtin its result, and lets the script go on. A result of the wrong type faults the script.
    pub fn answer(self, result: Option<Value>) {
        let Self { script, serial, delay, .. } = self;
        self.operation.send(move |cx| {
            let mut core = cx.core();
            if let Err(error) = core.redeem(script, serial, Ok(result.as_ref()), delay) {
                _ = core.redeem(script, serial, Err(&error.to_string()), None);
            }
        });
    }

    /// Faults the script, for that reason.
    pub fn fail(self, reason: impl ToString) {
        let (script, serial, reason) = (self.script, self.serial, reason.to_string());
        self.operation.send(move |cx| _ = cx.core().redeem(script, serial, Err(&reason), None));
    }
}
