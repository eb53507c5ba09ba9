//! A builtin that is answered later, from any thread.

use std::ffi::{c_char, c_int};

use lunatik::Token;

use crate::handle;
use crate::status::{bytes, report};
use crate::value_ref::lunatik_ValueRef;

/// One wait of a script in a builtin. Pass it once, from any thread, to lunatik_token_answer or lunatik_token_fail.
/// They free it even if they fail, and never wait for the state's lock. They do nothing else if the script has been
/// reset or unloaded since, or its state closed.
pub struct lunatik_Token(pub(crate) Token);

/// Gives the builtin its result, or none if `result` is NULL, and lets the script go on. A result that cannot be
/// read or has the wrong type faults the script.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_token_answer(
    token: *mut lunatik_Token,
    result: *const lunatik_ValueRef,
) -> c_int {
    // SAFETY: the caller gives up its token, and passes a value.
    report(|| unsafe {
        let token = handle::take(token, "the token")?.0;
        match result.as_ref().filter(|it| !it.is_none()).map(|it| it.to_value()).transpose() {
            Ok(result) => token.answer(result),
            Err(failure) => {
                token.fail(format_args!("the result cannot be read: {}", failure.message()));
                return Err(failure);
            }
        }
        Ok(())
    })
}

/// Faults the script for that reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_token_fail(token: *mut lunatik_Token, reason: *const c_char) -> c_int {
    // SAFETY: the caller gives up its token, and passes a string.
    report(|| unsafe {
        handle::take(token, "the token")?.0.fail(String::from_utf8_lossy(bytes(reason, "the reason")?));
        Ok(())
    })
}
