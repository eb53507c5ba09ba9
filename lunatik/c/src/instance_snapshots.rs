//! Saving and restoring one script by its handle.

use std::ffi::{c_char, c_int, c_void};

use lunatik::RestoreOptions;

use crate::handle::{self, borrow, put};
use crate::instance::lunatik_Instance;
use crate::snapshots::LUNATIK_NOIMAGE;
use crate::state::lunatik_State;
use crate::status::{Failure, items, report, text};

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
        handle::create(snapshot, || {
            let script = lunatik_Instance::script(instance)?;
            Ok(lunatik_Snapshot(match flags {
                0 => script.save()?,
                LUNATIK_NOIMAGE => script.save_without_image()?,
                _ => {
                    return Err(Failure::argument(format!(
                        "the flags are {flags}, not 0 or LUNATIK_NOIMAGE"
                    )));
                }
            }))
        })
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
                // The name also has a whole state's snapshot refused.
                locked
                    .restore(snapshot, &RestoreOptions { name: Some(name.into()), ..Default::default() })?;
                locked.instance(locked.find(name)?)
            })
        })
    }
}
