//! Loading scripts, posting to them and calling them. A script is known by its name, so a C program
//! reaches whichever has that name now.

use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;

use lunatik::{Error, LoadOptions, MAX_SOURCE_BYTES, Posted, Source};

use crate::state::lunatik_State;
use crate::status::{Failure, LUNATIK_ERRDROPPED, LUNATIK_ERRSYNTAX, Outcome, items, path, report, text};
use crate::value::{self, lunatik_Value};

/// The source that `lunatik_load` or `lunatik_module_compile` is given.
///
/// # Safety
/// `name` is null or a string, and `bytes` is null or points to `size` bytes.
pub(crate) unsafe fn source(name: *const c_char, bytes: *const c_void, size: usize) -> Outcome<Source> {
    // SAFETY: the caller's promise.
    let name = unsafe { path(name, "the name") }?;
    if size > MAX_SOURCE_BYTES {
        let message = format!("{}: larger than the limit of {} MiB", name.display(), MAX_SOURCE_BYTES >> 20);
        return Err(Failure::new(LUNATIK_ERRSYNTAX, message));
    }
    // SAFETY: the caller's promise.
    Ok(Source::new(name, unsafe { items(bytes.cast::<u8>(), size, "the content") }?))
}

/// Resolves a folder to include from, so that a later change of the working folder opens no other.
///
/// # Safety
/// `folder` is null or a string.
pub(crate) unsafe fn include_folder(folder: *const c_char) -> Outcome<PathBuf> {
    // SAFETY: the caller's promise.
    let folder = unsafe { path(folder, "the folder") }?;
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| Failure::argument(format!("{} is not a folder", folder.display())))
}

fn load(own: &lunatik_State, source: Source) -> Outcome {
    let options = LoadOptions { language: own.language.lock().clone(), ..LoadOptions::default() };
    own.state.lock()?.load(&[source], &options)?;
    Ok(())
}

/// Lets the source that is loaded from now on include the files within `folder`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_addincludefolder(state: *mut lunatik_State, folder: *const c_char) -> c_int {
    // SAFETY: the caller passes a state and a string.
    report(|| unsafe {
        lunatik_State::borrow(state)?.language.lock().include_folders.push(include_folder(folder)?);
        Ok(())
    })
}

/// Loads `size` bytes as the file `name` would be: an image (.lso), glue (.lua) or LSL source. A script is
/// named by the file's stem, and replaces any of that name. Source includes no file, except from the
/// folders of lunatik_addincludefolder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_load(
    state: *mut lunatik_State,
    name: *const c_char,
    bytes: *const c_void,
    size: usize,
) -> c_int {
    // SAFETY: the caller passes a state, a string and that many bytes.
    report(|| unsafe { load(lunatik_State::borrow(state)?, source(name, bytes, size)?) })
}

/// Reads a file and loads it. Source may include the files around it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_loadfile(state: *mut lunatik_State, file: *const c_char) -> c_int {
    // SAFETY: the caller passes a state and a string.
    report(|| unsafe { load(lunatik_State::borrow(state)?, Source::read(&path(file, "the file's name")?)?) })
}

/// Queues an event for a script, and says if the script drops it. It waits for the state's lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_post(
    state: *mut lunatik_State,
    script: *const c_char,
    event: *const c_char,
    arguments: *const lunatik_Value,
    count: usize,
) -> c_int {
    // SAFETY: the caller passes a state, strings and that many values.
    report(|| unsafe {
        let (script, event) = (text(script, "the script's name")?, text(event, "the event's name")?);
        let arguments = value::read_all(arguments, count)?;
        let locked = lunatik_State::borrow(state)?.state.lock()?;
        let reason = match locked.post_named(locked.find(script)?, event, &arguments)? {
            Posted::Queued => return Ok(()),
            Posted::Unhandled => "it has no handler for it",
            Posted::QueueFull => "its queue is full",
            Posted::Faulted => "it has faulted",
            Posted::Stopped => "it is stopped",
            Posted::Filtered => "a policy has filtered it",
        };
        Err(Failure::new(LUNATIK_ERRDROPPED, format!("{script} did not get {event}: {reason}")))
    })
}

/// Calls a script's function, by name or by its number in digits, and waits for it. `result` may be NULL;
/// otherwise pass it to lunatik_freevalue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_call(
    state: *mut lunatik_State,
    script: *const c_char,
    function: *const c_char,
    arguments: *const lunatik_Value,
    count: usize,
    result: *mut lunatik_Value,
) -> c_int {
    // SAFETY: the caller passes a state, strings, that many values and a place for the result.
    report(|| unsafe {
        value::call_with(state, arguments, count, result, |own, arguments| {
            let (script, function) =
                (text(script, "the script's name")?, text(function, "the function's name")?);
            let attempt = || {
                let id = own.state.lock()?.find(script)?;
                own.state.call_named(id, function, arguments)
            };
            Ok(match attempt() {
                // It was replaced meanwhile, so the call is its successor's.
                Err(Error::Unloaded) => attempt()?,
                returned => returned?,
            })
        })
    })
}
