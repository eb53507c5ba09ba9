//! What a program may ask about one script.

use std::ffi::{c_int, c_void};

use lunatik::report::ScriptActivity;

use crate::growable::{self, Growable};
use crate::handle::put;
use crate::instance::lunatik_Instance;
use crate::retained::retain;
use crate::run;
use crate::status::{Failure, report};
use crate::value_ref::lunatik_Text;

/// The script waits for an event.
pub const LUNATIK_SCRIPT_IDLE: c_int = 0;
/// It is taking turns.
pub const LUNATIK_SCRIPT_RUNNING: c_int = 1;
/// It is in llSleep or a builtin's delay.
pub const LUNATIK_SCRIPT_SLEEPING: c_int = 2;
/// It waits for a token to be answered.
pub const LUNATIK_SCRIPT_WAITING: c_int = 3;
/// It has been stopped.
pub const LUNATIK_SCRIPT_STOPPED: c_int = 4;
/// It has faulted.
pub const LUNATIK_SCRIPT_FAULTED: c_int = 5;
/// A move or a debugger holds it.
pub const LUNATIK_SCRIPT_HELD: c_int = 6;

/// What a script is doing. Its texts are valid until this thread, also within a callback, next calls
/// lunatik_instance_info or lunatik_function_call.
#[repr(C)]
pub struct lunatik_Info {
    /// Set this to sizeof(lunatik_Info) first.
    size: usize,
    /// One of the constants for activities, such as LUNATIK_SCRIPT_IDLE.
    activity: c_int,
    /// The events in its queue.
    queued: u32,
    /// The bytes of data that it holds.
    memory_used: u32,
    /// The bytes of data that it may hold.
    memory_limit: u32,
    name: lunatik_Text,
    lsl_state: lunatik_Text,
    /// It is empty unless the script has faulted.
    fault: lunatik_Text,
}

// SAFETY: `size` is first, and the other fields are made of numbers and pointers.
unsafe impl Growable for lunatik_Info {
    const NAME: &str = "lunatik_Info";
}

/// Is given the name of one event.
pub type lunatik_visit_t = Option<unsafe extern "C" fn(data: *mut c_void, name: lunatik_Text)>;

fn code_of_activity(activity: ScriptActivity) -> c_int {
    match activity {
        ScriptActivity::Idle => LUNATIK_SCRIPT_IDLE,
        ScriptActivity::Running => LUNATIK_SCRIPT_RUNNING,
        ScriptActivity::Sleeping => LUNATIK_SCRIPT_SLEEPING,
        ScriptActivity::Waiting => LUNATIK_SCRIPT_WAITING,
        ScriptActivity::Stopped => LUNATIK_SCRIPT_STOPPED,
        ScriptActivity::Faulted => LUNATIK_SCRIPT_FAULTED,
        ScriptActivity::Moving | ScriptActivity::Debugged => LUNATIK_SCRIPT_HELD,
    }
}

/// Describes the script.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_info(
    instance: *const lunatik_Instance,
    info: *mut lunatik_Info,
) -> c_int {
    // SAFETY: the caller passes an instance and a struct with its size. Nothing else is retained meanwhile.
    report(|| unsafe {
        let found = &*retain(lunatik_Instance::script(instance)?.info()?)?;
        let described = lunatik_Info {
            size: size_of::<lunatik_Info>(),
            activity: code_of_activity(found.activity),
            queued: found.queued,
            memory_used: found.memory_used,
            memory_limit: found.memory_limit,
            name: found.name.as_str().into(),
            lsl_state: found.lsl_state.as_str().into(),
            fault: found.fault.as_deref().unwrap_or_default().into(),
        };
        growable::write(info, &described)
    })
}

/// Calls `visit`, on this thread, with each event that the script handles in its present LSL state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_handlers(
    instance: *const lunatik_Instance,
    visit: lunatik_visit_t,
    data: *mut c_void,
) -> c_int {
    // SAFETY: the caller passes an instance, and a function that takes `data`.
    report(|| unsafe {
        let visit = visit.ok_or_else(|| Failure::null("the function"))?;
        for name in lunatik_Instance::script(instance)?.handlers()? {
            visit(data, name.as_str().into());
        }
        Ok(())
    })
}

/// Gives the processor time that the script has used, with its builtins. The engine must have `time_scripts` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_time(
    instance: *const lunatik_Instance,
    nanoseconds: *mut u64,
) -> c_int {
    // SAFETY: the caller passes an instance and a place for the time.
    report(|| unsafe {
        let time = lunatik_Instance::script(instance)?.processor_time()?;
        let time =
            time.ok_or_else(|| Failure::argument("scripts are not timed; set time_scripts in the settings"))?;
        put(nanoseconds, run::nanoseconds(time), "the place for the time")
    })
}
