//! Saving, restoring and moving a script or a whole state.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use lunatik::{Allow, Destination, RestoreOptions};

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
    // SAFETY: the caller passes a state, a string and places for the results. The block is new, and fits.
    report(|| unsafe {
        if snapshot.is_null() || size.is_null() {
            return Err(Failure::argument("the place for the snapshot or its size is NULL"));
        }
        snapshot.write(ptr::null_mut());
        size.write(0);
        let own = lunatik_State::borrow(state)?;
        let locked = own.state.lock()?;
        let bytes = match (optional_text(script, "the script's name")?, flags) {
            (Some(script), 0) => locked.save(locked.find(script)?)?,
            (Some(script), LUNATIK_NOIMAGE) => locked.save_without_image(locked.find(script)?)?,
            (None, 0) => locked.save_state()?,
            (None, LUNATIK_NOIMAGE) => return Err(Failure::argument("a whole state keeps its images")),
            _ => return Err(Failure::argument(format!("the flags are {flags}, not 0 or LUNATIK_NOIMAGE"))),
        };
        let block = own.allocate(bytes.len())?;
        block.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        snapshot.write(block.cast());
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
