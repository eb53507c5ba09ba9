//! The boundary: C's strings coming in, and failures going out as a status and a message.

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use lunatik::Error;

/// Success.
pub const LUNATIK_OK: c_int = 0;
/// Lua raised an error or ran out of time, or a script faulted or refused its arguments. Equals LUA_ERRRUN.
pub const LUNATIK_ERRRUN: c_int = 2;
/// Code does not compile, or a file cannot be loaded. Equals LUA_ERRSYNTAX.
pub const LUNATIK_ERRSYNTAX: c_int = 3;
/// Lua has reached its cap, or the allocator has refused. Equals LUA_ERRMEM.
pub const LUNATIK_ERRMEM: c_int = 4;
/// An argument is NULL or wrong, or names no function or event.
pub const LUNATIK_ERRARG: c_int = 16;
/// The state has no script of that name, or a handle's script has been unloaded or replaced.
pub const LUNATIK_ERRNOSCRIPT: c_int = 17;
/// The event was not queued.
pub const LUNATIK_ERRDROPPED: c_int = 18;
/// The state is stuck in Lua that cannot be interrupted, or has been closed.
pub const LUNATIK_ERRSTATE: c_int = 19;
/// There is no daemon, or it has refused.
pub const LUNATIK_ERRDAEMON: c_int = 20;
/// The system has refused a thread, or the library has met a defect of its own.
pub const LUNATIK_ERRINTERNAL: c_int = 21;
/// The bytes are not a snapshot that can be restored, or a snapshot would be too large.
pub const LUNATIK_ERRSNAPSHOT: c_int = 22;
/// A snapshot's script has a name that is taken, or its whole state needs an empty one.
pub const LUNATIK_ERREXISTS: c_int = 23;
/// The script or state is moving or has moved. The message gives the address.
pub const LUNATIK_ERRMOVED: c_int = 24;
/// A move broke off at its deciding step. What was to move is held until the receiver says whether it has it.
pub const LUNATIK_ERRINDOUBT: c_int = 25;
/// A value or a function has another type than the one that is wanted.
pub const LUNATIK_ERRTYPE: c_int = 26;
/// The script has faulted in lunatik_function_call.
pub const LUNATIK_ERRFAULT: c_int = 27;
/// A call has used up its budget. The script has not faulted, and keeps what the call changed.
pub const LUNATIK_ERRBUDGET: c_int = 28;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// A status and its message. They are boxed so that success is returned in a register.
pub(crate) struct Failure(Box<(c_int, String)>);

impl Failure {
    #[cold]
    pub(crate) fn new(status: c_int, message: impl ToString) -> Self {
        Self(Box::new((status, message.to_string())))
    }

    #[cold]
    pub(crate) fn null(what: &str) -> Self {
        Self::argument(format!("{what} is NULL"))
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.1
    }

    /// Makes it this thread's last error, and gives its status.
    #[cold]
    fn record(self) -> c_int {
        let (status, message) = *self.0;
        let message = CString::new(message.replace('\0', "\u{fffd}")).unwrap_or_default();
        // A thread that is ending has nowhere to keep it.
        let _ = LAST_ERROR.try_with(|last| last.replace(message));
        status
    }

    pub(crate) fn argument(message: impl ToString) -> Self {
        Self::new(LUNATIK_ERRARG, message)
    }

    /// Whatever a daemon's reason for refusing, the status is the same.
    pub(crate) fn of_daemon(error: Error) -> Self {
        match error {
            Error::Closed(_) | Error::Thread(_) => error.into(),
            refusal => Self::new(LUNATIK_ERRDAEMON, refusal),
        }
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Lua(message) if message.starts_with("not enough memory") => LUNATIK_ERRMEM,
            Error::Compile { .. } | Error::Source { .. } => LUNATIK_ERRSYNTAX,
            Error::Argument(_) | Error::BadName { .. } => LUNATIK_ERRARG,
            Error::NoSuchScript { .. } | Error::Unloaded => LUNATIK_ERRNOSCRIPT,
            Error::Closed(_) | Error::Stuck(_) => LUNATIK_ERRSTATE,
            Error::NoDaemon(_) | Error::Socket { .. } | Error::Protocol(_) | Error::Refused(_) => {
                LUNATIK_ERRDAEMON
            }
            Error::Snapshot(_) | Error::NoWorld(_) => LUNATIK_ERRSNAPSHOT,
            Error::ScriptExists { .. } | Error::StateExists(_) => LUNATIK_ERREXISTS,
            Error::Away { .. } => LUNATIK_ERRMOVED,
            Error::InDoubt { .. } => LUNATIK_ERRINDOUBT,
            Error::Mismatch { .. } => LUNATIK_ERRTYPE,
            Error::CallBudget { .. } => LUNATIK_ERRBUDGET,
            Error::Thread(_) => LUNATIK_ERRINTERNAL,
            _ => LUNATIK_ERRRUN,
        };
        Self::new(status, error)
    }
}

/// Runs the body of an exported function, and keeps the message of a failure or a panic.
#[inline(always)]
pub(crate) fn report(body: impl FnOnce() -> Outcome) -> c_int {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Failure::new(LUNATIK_ERRINTERNAL, "the library met an internal error")))
        .map_or_else(Failure::record, |()| LUNATIK_OK)
}

/// The same for a function that returns a pointer, which is null on failure.
pub(crate) fn report_pointer<T>(body: impl FnOnce() -> Outcome<*mut T>) -> *mut T {
    let mut pointer = std::ptr::null_mut();
    report(|| body().map(|made| pointer = made));
    pointer
}

/// Says why this thread's last call failed, or "" if none has. It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn lunatik_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// # Safety
/// In all of these, `string` is null, or ends in a NUL and outlives the result.
pub(crate) unsafe fn bytes<'a>(string: *const c_char, what: &str) -> Outcome<&'a [u8]> {
    if string.is_null() {
        return Err(Failure::null(what));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(string) }.to_bytes())
}

pub(crate) unsafe fn text<'a>(string: *const c_char, what: &str) -> Outcome<&'a str> {
    // SAFETY: the caller's promise.
    str::from_utf8(unsafe { bytes(string, what) }?)
        .map_err(|_| Failure::argument(format!("{what} is not UTF-8")))
}

pub(crate) unsafe fn optional_text<'a>(string: *const c_char, what: &str) -> Outcome<Option<&'a str>> {
    // SAFETY: the caller's promise.
    (!string.is_null()).then(|| unsafe { text(string, what) }).transpose()
}

pub(crate) unsafe fn path(string: *const c_char, what: &str) -> Outcome<PathBuf> {
    // SAFETY: the caller's promise.
    Ok(OsStr::from_bytes(unsafe { bytes(string, what) }?).into())
}

/// # Safety
/// `first` is null, or points to `count` items that outlive the result.
#[inline(always)]
pub(crate) unsafe fn items<'a, T>(first: *const T, count: usize, what: &str) -> Outcome<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() || count > isize::MAX as usize / size_of::<T>() => {
            Err(bad_array(first.is_null(), count, what))
        }
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

#[cold]
fn bad_array(is_null: bool, count: usize, what: &str) -> Failure {
    Failure::argument(match is_null {
        true => format!("{what} is NULL, with a count of {count}"),
        false => format!("{what} cannot have a count of {count}"),
    })
}
