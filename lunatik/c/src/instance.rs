//! A handle to one script: making it, and stopping, starting, resetting and unloading the script.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use lunatik::{Instance, Locked};

use crate::handle::{self, borrow};
use crate::module::lunatik_Module;
use crate::state::lunatik_State;
use crate::status::{Outcome, report, text};
use crate::user_data::UserData;

/// A handle to one script of one state. Once the script has been unloaded or replaced, its functions fail with
/// LUNATIK_ERRNOSCRIPT, and once the state has been closed, with LUNATIK_ERRSTATE.
///
/// Any thread may use it. All that acts on the script takes its state's lock, except lunatik_instance_post.
/// lunatik_instance_delete frees it, unless it is the one that a callback is lent.
pub struct lunatik_Instance {
    pub(crate) inner: Instance,
    pub(crate) data: UserData,
}

impl lunatik_Instance {
    /// Has `add` bring a script in, and gives that its data before the lock lets it run.
    pub(crate) fn add(
        own: &lunatik_State,
        data: *mut c_void,
        add: impl FnOnce(&Locked) -> lunatik::Result<Instance>,
    ) -> Outcome<Self> {
        let locked = own.state.lock()?;
        let instance = Self { inner: add(&locked)?, data: UserData(data) };
        own.script_data.set(instance.inner.id(), instance.data);
        Ok(instance)
    }

    /// # Safety
    /// `instance` is null, or is not freed while the result is in use.
    #[inline(always)]
    pub(crate) unsafe fn script<'a>(instance: *const Self) -> Outcome<&'a Instance> {
        // SAFETY: the caller's promise.
        Ok(&unsafe { borrow(instance, "the instance") }?.inner)
    }
}

/// Adds a script that runs `module`, in place of any of that name. Its `state_entry` runs at the state's next turn.
/// Builtins and callbacks can ask for `data`, which stays the program's and is not used once the script has gone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_new(
    state: *mut lunatik_State,
    module: *const lunatik_Module,
    name: *const c_char,
    data: *mut c_void,
    instance: *mut *mut lunatik_Instance,
) -> c_int {
    // SAFETY: the caller passes handles, a string and a place for the handle.
    unsafe {
        handle::create(instance, || {
            let (own, module) = (lunatik_State::borrow(state)?, &borrow(module, "the module")?.0);
            let name = text(name, "the script's name")?;
            lunatik_Instance::add(own, data, |locked| locked.instantiate_module(module, name))
        })
    }
}

/// Gives a new handle to the script of that name, however it came into the state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_find(
    state: *mut lunatik_State,
    name: *const c_char,
    instance: *mut *mut lunatik_Instance,
) -> c_int {
    // SAFETY: the caller passes a state, a string and a place for the handle.
    unsafe {
        handle::create(instance, || {
            let own = lunatik_State::borrow(state)?;
            let locked = own.state.lock()?;
            let script = locked.find(text(name, "the script's name")?)?;
            Ok(lunatik_Instance { inner: locked.instance(script)?, data: own.script_data.get(script) })
        })
    }
}

/// Frees the handle. The script runs on until it is unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_delete(instance: *mut lunatik_Instance) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(instance) }
}

/// The `data` that the script was instantiated or restored with. It is NULL for any other script.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_data(instance: *const lunatik_Instance) -> *mut c_void {
    // SAFETY: the caller passes an instance.
    unsafe { instance.as_ref() }.map_or(ptr::null_mut(), |instance| instance.data.pointer())
}

/// Holds the script where it is, with its timer and any sleep. It drops the events that are posted meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_stop(instance: *const lunatik_Instance) -> c_int {
    // SAFETY: the caller passes an instance.
    report(|| Ok(unsafe { lunatik_Instance::script(instance) }?.stop()?))
}

/// Lets a stopped script go on. One that has faulted must be reset instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_start(instance: *const lunatik_Instance) -> c_int {
    // SAFETY: the caller passes an instance.
    report(|| Ok(unsafe { lunatik_Instance::script(instance) }?.start()?))
}

/// Starts the script afresh, which clears a fault. A stopped one stays stopped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_reset(instance: *const lunatik_Instance) -> c_int {
    // SAFETY: the caller passes an instance.
    report(|| Ok(unsafe { lunatik_Instance::script(instance) }?.reset()?))
}

/// Removes the script, whatever it is doing. The handle must still be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_unload(instance: *const lunatik_Instance) -> c_int {
    // SAFETY: the caller passes an instance.
    report(|| Ok(unsafe { lunatik_Instance::script(instance) }?.unload()?))
}
