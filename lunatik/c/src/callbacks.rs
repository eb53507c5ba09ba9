//! Tells a program what a state's scripts say, and of their faults and changes of LSL state.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use lunatik::{Fault, FaultKind, Instance, Output, State};

use crate::instance::lunatik_Instance;
use crate::script_data::ScriptData;
use crate::status::Outcome;
use crate::user_data::UserData;
use crate::value_ref::lunatik_Text;

/// What a script has said, or Lua has printed.
pub const LUNATIK_OUTPUT_LINE: c_int = 0;
/// A builtin has complained of a script's arguments, and the script goes on.
pub const LUNATIK_OUTPUT_WARNING: c_int = 1;
/// A script has faulted.
pub const LUNATIK_OUTPUT_FAULT: c_int = 2;

/// Math Error: a division by zero.
pub const LUNATIK_FAULT_MATH: c_int = 1;
/// Stack-Heap Collision: the script has reached its memory limit.
pub const LUNATIK_FAULT_MEMORY: c_int = 2;
/// The engine or the state has reached its budget of memory.
pub const LUNATIK_FAULT_BUDGET: c_int = 3;
/// The script has called a builtin that nobody supplies.
pub const LUNATIK_FAULT_UNSUPPLIED: c_int = 4;
/// A builtin has failed.
pub const LUNATIK_FAULT_HOST: c_int = 5;

/// Why and where a script has faulted. The library may add fields at its end.
#[repr(C)]
pub struct lunatik_Fault {
    /// Such as LUNATIK_FAULT_MATH.
    kind: c_int,
    /// It is 0, and `file` is empty, if the image has no table of lines.
    line: u32,
    file: lunatik_Text,
    /// What went wrong, where, and the calls that led there.
    message: lunatik_Text,
}

/// Takes one line of a state's output. `kind` is LUNATIK_OUTPUT_LINE or one of the two after it, and `script` is empty for
/// Lua's lines. Of its state it may only post events and answer tokens.
pub type lunatik_output_t =
    Option<unsafe extern "C" fn(data: *mut c_void, kind: c_int, script: lunatik_Text, text: lunatik_Text)>;

/// Hears that a script has faulted. It may use the state, for example to reset the script.
pub type lunatik_fault_t = Option<
    unsafe extern "C" fn(data: *mut c_void, instance: *const lunatik_Instance, fault: *const lunatik_Fault),
>;

/// Hears that a script has changed its LSL state or been reset, before `state_entry` runs. It may use the state.
pub type lunatik_state_change_t = Option<
    unsafe extern "C" fn(data: *mut c_void, instance: *const lunatik_Instance, lsl_state: lunatik_Text),
>;

/// The callbacks of one state.
#[derive(Clone, Copy)]
pub(crate) struct Callbacks {
    data: UserData,
    output: lunatik_output_t,
    fault: lunatik_fault_t,
    state_change: lunatik_state_change_t,
}

impl Callbacks {
    /// # Safety
    /// Any thread may call the functions with `data`, until the state is closed.
    pub unsafe fn new(
        data: *mut c_void,
        output: lunatik_output_t,
        fault: lunatik_fault_t,
        state_change: lunatik_state_change_t,
    ) -> Self {
        Self { data: UserData::new(data), output, fault, state_change }
    }

    /// What takes the place of the state's log.
    pub fn output(self) -> Option<Box<dyn Output>> {
        self.output.map(|_| Box::new(self) as _)
    }

    pub fn listen(self, state: &State, script_data: &Arc<ScriptData>) -> Outcome {
        let script_data = script_data.clone();
        let handle = move |it: &Instance| lunatik_Instance::new(it.clone(), script_data.get(it.id()));
        if let Some(callback) = self.fault {
            let handle = handle.clone();
            state.on_fault(move |instance, fault| {
                let message = fault.to_string();
                // SAFETY: the promise to `new`. The handle and the texts outlive the call.
                unsafe { callback(self.data.pointer(), &handle(instance), &describe(fault, &message)) }
            })?;
        }
        if let Some(callback) = self.state_change {
            // SAFETY: likewise.
            state.on_state_change(move |instance, name| unsafe {
                callback(self.data.pointer(), &handle(instance), name.into())
            })?;
        }
        Ok(())
    }

    fn write(&self, kind: c_int, script: &str, text: &str) {
        if let Some(callback) = self.output {
            // SAFETY: the promise to `new`. The texts outlive the call.
            unsafe { callback(self.data.pointer(), kind, script.into(), text.into()) }
        }
    }
}

impl Output for Callbacks {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        self.write(LUNATIK_OUTPUT_LINE, script.map_or("", |name| name), text);
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.write(LUNATIK_OUTPUT_WARNING, script, text);
    }

    fn fault(&mut self, script: &Arc<str>, _origin: &str, fault: &str) {
        self.write(LUNATIK_OUTPUT_FAULT, script, fault);
    }
}

fn describe(fault: &Fault, message: &str) -> lunatik_Fault {
    let kind = match fault.kind {
        FaultKind::Math => LUNATIK_FAULT_MATH,
        FaultKind::Memory => LUNATIK_FAULT_MEMORY,
        FaultKind::Budget => LUNATIK_FAULT_BUDGET,
        FaultKind::Unsupplied(_) => LUNATIK_FAULT_UNSUPPLIED,
        FaultKind::Host(_) => LUNATIK_FAULT_HOST,
    };
    let source = fault.backtrace.first().and_then(|location| location.source.as_ref());
    let (file, line) = source.map_or(("", 0), |(file, line)| (file, *line));
    lunatik_Fault { kind, line, file: file.into(), message: message.into() }
}
