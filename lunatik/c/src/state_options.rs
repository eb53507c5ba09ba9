//! Makes a state on a shared engine, and tells the program of its scripts' output, faults and changes of LSL state.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use lunatik::{Fault, FaultKind, Instance, Lent, Linker, Output, State};

use crate::engine::lunatik_Engine;
use crate::growable::{self, Growable};
use crate::handle::{self, borrow};
use crate::instance::lunatik_Instance;
use crate::lent::Allocator;
use crate::linker::lunatik_Linker;
use crate::provider::Provider;
use crate::script_data::ScriptData;
use crate::state::lunatik_State;
use crate::status::{Outcome, optional_text};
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

/// A state's name and callbacks. A field that is zero has its default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct lunatik_StateOptions {
    /// sizeof(lunatik_StateOptions).
    size: usize,
    /// What messages call the state. It holds no space or slash.
    name: *const c_char,
    /// What the callbacks are given. It stays the program's, and is not used once lunatik_close has returned.
    data: *mut c_void,
    /// By default the output goes to the log that lunatik_readlog reads.
    on_output: lunatik_output_t,
    on_fault: lunatik_fault_t,
    on_state_change: lunatik_state_change_t,
}

// SAFETY: `size` is first, and the other fields are pointers that may be null.
unsafe impl Growable for lunatik_StateOptions {
    const NAME: &str = "lunatik_StateOptions";
}

// SAFETY: the header says that any thread may call the callbacks with `data`. A copy that is kept never reads `name`.
unsafe impl Send for lunatik_StateOptions {}
// SAFETY: likewise.
unsafe impl Sync for lunatik_StateOptions {}

impl lunatik_StateOptions {
    /// A closure that named the field would capture only that pointer, which is not `Send`.
    fn data(&self) -> *mut c_void {
        self.data
    }

    fn listen(self, state: &State, script_data: &Arc<ScriptData>) -> Outcome {
        let script_data = script_data.clone();
        let handle =
            move |it: &Instance| lunatik_Instance { inner: it.clone(), data: script_data.get(it.id()) };
        if let Some(callback) = self.on_fault {
            let handle = handle.clone();
            state.on_fault(move |instance, fault| {
                let message = fault.to_string();
                // SAFETY: the program's promise to `lunatik_state_new`. The handle and the texts outlive the call.
                unsafe { callback(self.data(), &handle(instance), &describe(fault, &message)) }
            })?;
        }
        if let Some(callback) = self.on_state_change {
            // SAFETY: likewise.
            state.on_state_change(move |instance, name| unsafe {
                callback(self.data(), &handle(instance), name.into())
            })?;
        }
        Ok(())
    }

    fn write(&self, kind: c_int, script: &str, text: &str) {
        if let Some(callback) = self.on_output {
            // SAFETY: the program's promise to `lunatik_state_new`. The texts outlive the call.
            unsafe { callback(self.data(), kind, script.into(), text.into()) }
        }
    }
}

impl Output for lunatik_StateOptions {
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

fn unique_name() -> String {
    static MADE: AtomicU64 = AtomicU64::new(0);
    format!("state.{}", MADE.fetch_add(1, Relaxed) + 1)
}

/// Makes a state on `engine`, with what `linker` has now. It starts no Lua until it is given some. `linker` and
/// `options` may be NULL. lunatik_close frees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_state_new(
    engine: *const lunatik_Engine,
    linker: *const lunatik_Linker,
    options: *const lunatik_StateOptions,
    state: *mut *mut lunatik_State,
) -> c_int {
    // SAFETY: the caller passes handles, options whose callbacks take their data, and a place for the handle.
    unsafe {
        handle::create(state, || {
            let (engine, options) = (&borrow(engine, "the engine")?.0, growable::read(options)?);
            let name = optional_text(options.name, "the state's name")?.map_or_else(unique_name, Into::into);
            let script_data = Arc::default();
            let lent = Lent { output: options.on_output.map(|_| Box::new(options) as _), ..Lent::default() };
            let state = State::with(engine, &Linker::new(), &name, lent)?;
            if let Some(linker) = linker.as_ref().cloned() {
                state.lock()?.link(Arc::new(Provider { linker, script_data: Arc::clone(&script_data) }));
            }
            options.listen(&state, &script_data)?;
            Ok(lunatik_State::new(
                state,
                script_data,
                Allocator::new(None, std::ptr::null_mut(), false),
                None,
            ))
        })
    }
}
