//! Saving, restoring and moving a whole state, or a script by its name or its handle.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use lunatik::{Allow, Destination, Instance, RestoreOptions};

use crate::handle::{self, borrow, put};
use crate::instance::lunatik_Instance;
use crate::state::lunatik_State;
use crate::status::{Failure, Outcome, items, optional_text, report, text};

/// For lunatik_save: only names the script's image, so the snapshot opens only where that is loaded.
pub const LUNATIK_NOIMAGE: c_int = 1;

/// Where a snapshot goes, and what it is given there. A field that is zero or NULL has its default.
#[repr(C)]
pub struct lunatik_Arrival {
    /// The daemon's state that a move goes to. lunatik_restore does not use it.
    pub state: *const c_char,
    /// The script's name, in place of its old one.
    pub name: *const c_char,
    /// Each script's memory limit, in bytes.
    pub memory: u32,
    /// Whether the state's glue may use files there.
    pub allow_io: c_int,
    /// Whether the state's glue may use the network there.
    pub allow_net: c_int,
}

/// # Safety
/// `arrival` and its strings are null or valid.
unsafe fn options(arrival: *const lunatik_Arrival) -> Outcome<RestoreOptions> {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(arrival) = arrival.as_ref() else { return Ok(RestoreOptions::default()) };
        Ok(RestoreOptions {
            state: optional_text(arrival.state, "the state's new name")?.map(Into::into),
            name: optional_text(arrival.name, "the script's new name")?.map(Into::into),
            memory: Some(arrival.memory).filter(|&bytes| bytes != 0),
            allow: Allow { io: arrival.allow_io != 0, net: arrival.allow_net != 0 },
        })
    }
}

fn bad_flags(flags: c_int) -> Failure {
    Failure::argument(format!("the flags are {flags}, not 0 or LUNATIK_NOIMAGE"))
}

fn save(script: &Instance, flags: c_int) -> Outcome<Vec<u8>> {
    match flags {
        0 => Ok(script.save()?),
        LUNATIK_NOIMAGE => Ok(script.save_without_image()?),
        _ => Err(bad_flags(flags)),
    }
}

/// Takes a snapshot of a script, even in mid-handler, or of the whole state if `script` is NULL. `flags` is 0
/// or LUNATIK_NOIMAGE. Pass `*snapshot` and `*size` to lunatik_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_save(
    state: *mut lunatik_State,
    script: *const c_char,
    flags: c_int,
    snapshot: *mut *mut c_void,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller passes a state, a string and places for the results.
    report(|| unsafe {
        if snapshot.is_null() || size.is_null() {
            return Err(Failure::argument("the place for the snapshot or its size is NULL"));
        }
        snapshot.write(ptr::null_mut());
        size.write(0);
        let own = lunatik_State::borrow(state)?;
        let locked = own.state.lock()?;
        let bytes = match (optional_text(script, "the script's name")?, flags) {
            (Some(script), 0 | LUNATIK_NOIMAGE) => save(&locked.instance(locked.find(script)?)?, flags)?,
            (None, 0) => locked.save_state()?,
            (None, LUNATIK_NOIMAGE) => return Err(Failure::argument("a whole state keeps its images")),
            _ => return Err(bad_flags(flags)),
        };
        snapshot.write(own.allocate_copy(&bytes)?.cast());
        size.write(bytes.len());
        Ok(())
    })
}

/// Brings a snapshot into the state, all or nothing. A script's name must be free, and a whole state's
/// snapshot needs a state with no scripts or glue files. `arrival` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_restore(
    state: *mut lunatik_State,
    snapshot: *const c_void,
    size: usize,
    arrival: *const lunatik_Arrival,
) -> c_int {
    // SAFETY: the caller passes a state, that many bytes and an arrival.
    report(|| unsafe {
        let (snapshot, options) = (items(snapshot.cast::<u8>(), size, "the snapshot")?, options(arrival)?);
        lunatik_State::borrow(state)?.state.lock()?.restore(snapshot, &options)?;
        Ok(())
    })
}

/// Moves a script, or the whole state if `script` is NULL, to the daemon at `address`: a socket's path, or
/// ssh://HOST. It waits for the outcome, so it is refused to a thread that has the state locked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_migrate(
    state: *mut lunatik_State,
    script: *const c_char,
    address: *const c_char,
    arrival: *const lunatik_Arrival,
) -> c_int {
    // SAFETY: the caller passes a state, strings and an arrival.
    report(|| unsafe {
        let (own, script) = (lunatik_State::borrow(state)?, optional_text(script, "the script's name")?);
        let to: Destination = text(address, "the address")?.parse()?;
        if own.state.is_held() {
            return Err(Failure::argument("a thread that has the state locked cannot wait for a move"));
        }
        Ok(own.state.migrate(script, &to, &options(arrival)?)?)
    })
}

/// The bytes of a saved script. Any thread may use it. lunatik_snapshot_delete frees it.
pub struct lunatik_Snapshot(Vec<u8>);

/// Takes a snapshot of the script, even in mid-handler, and the script goes on. `flags` is 0 or LUNATIK_NOIMAGE.
/// Events that were posted since the state's last turn are not in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_save(
    instance: *const lunatik_Instance,
    flags: c_int,
    snapshot: *mut *mut lunatik_Snapshot,
) -> c_int {
    // SAFETY: the caller passes an instance and a place for the handle.
    unsafe {
        handle::create(snapshot, || save(lunatik_Instance::script(instance)?, flags).map(lunatik_Snapshot))
    }
}

/// Gives a snapshot's bytes, which are valid until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_snapshot_bytes(
    snapshot: *const lunatik_Snapshot,
    bytes: *mut *const c_void,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller passes a snapshot and places for the results.
    report(|| unsafe {
        let saved = &borrow(snapshot, "the snapshot")?.0;
        put(bytes, saved.as_ptr().cast(), "the place for the bytes")?;
        put(size, saved.len(), "the place for the size")
    })
}

/// Frees a snapshot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_snapshot_delete(snapshot: *mut lunatik_Snapshot) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(snapshot) }
}

/// Brings a saved script into the state under `name`, which must be free. It goes on where it was, and gets a
/// `changed` event with CHANGED_REGION. One that was waiting for a token faults. `data` is as for
/// lunatik_instance_new.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_instance_restore(
    state: *mut lunatik_State,
    bytes: *const c_void,
    size: usize,
    name: *const c_char,
    data: *mut c_void,
    instance: *mut *mut lunatik_Instance,
) -> c_int {
    // SAFETY: the caller passes a state, that many bytes, a string and a place for the handle.
    unsafe {
        handle::create(instance, || {
            let (own, name) = (lunatik_State::borrow(state)?, text(name, "the script's name")?);
            let snapshot = items(bytes.cast::<u8>(), size, "the snapshot")?;
            lunatik_Instance::add(own, data, |locked| {
                // With a name, a whole state's snapshot is refused.
                locked
                    .restore(snapshot, &RestoreOptions { name: Some(name.into()), ..Default::default() })?;
                locked.instance(locked.find(name)?)
            })
        })
    }
}
