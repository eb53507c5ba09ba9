//! Runs a state on the program's own thread.

use std::ffi::c_int;
use std::time::Duration;

use lunatik::State;

use crate::state::lunatik_State;
use crate::status::{Failure, Outcome, report};

/// As a time: no limit, or never.
pub const LUNATIK_FOREVER: u64 = u64::MAX;

/// A time that is [`LUNATIK_FOREVER`] is none.
pub(crate) fn limit(nanoseconds: u64) -> Option<Duration> {
    (nanoseconds != LUNATIK_FOREVER).then(|| Duration::from_nanos(nanoseconds))
}

pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(LUNATIK_FOREVER)
}

/// A thread that has the lock may be within a script's turn, and could not let other threads in as it waited.
fn unlocked(own: &lunatik_State) -> Outcome<&State> {
    match own.state.is_held() {
        true => Err(Failure::argument("a thread that has the state locked cannot run it")),
        false => Ok(&own.state),
    }
}

/// Runs the state's scripts on this thread, and waits for their timers, sleeps and tokens. It returns when nothing
/// more can happen, or after `nanoseconds`. It is refused to a thread that has the state locked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_run(state: *mut lunatik_State, nanoseconds: u64) -> c_int {
    // SAFETY: the caller passes a state.
    report(|| Ok(unlocked(unsafe { lunatik_State::borrow(state) }?)?.run(limit(nanoseconds))?))
}

/// As lunatik_run, but it never waits, so it suits a program's own loop. `*due_in` gets the time until a script next
/// has something to do, or LUNATIK_FOREVER. `due_in` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_run_ready(
    state: *mut lunatik_State,
    nanoseconds: u64,
    due_in: *mut u64,
) -> c_int {
    // SAFETY: the caller passes a state, and a place for the time.
    report(|| unsafe {
        let state = unlocked(lunatik_State::borrow(state)?)?;
        let outlook = state.run_ready(limit(nanoseconds).unwrap_or(Duration::MAX))?;
        if !due_in.is_null() {
            due_in.write(outlook.due_in.map_or(LUNATIK_FOREVER, self::nanoseconds));
        }
        Ok(())
    })
}
