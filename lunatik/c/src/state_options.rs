//! Makes a state on a shared engine, from its options.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use lunatik::{Lent, Linker, State};

use crate::callbacks::{Callbacks, lunatik_fault_t, lunatik_output_t, lunatik_state_change_t};
use crate::engine::lunatik_Engine;
use crate::growable::{self, Growable};
use crate::handle::{self, borrow};
use crate::lent::Allocator;
use crate::linker::lunatik_Linker;
use crate::provider::Provider;
use crate::state::lunatik_State;
use crate::status::optional_text;

/// A state's name and callbacks. A field that is zero has its default.
#[repr(C)]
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
            let callbacks =
                Callbacks::new(options.data, options.on_output, options.on_fault, options.on_state_change);
            let script_data = Arc::default();
            let lent = Lent { output: callbacks.output(), ..Lent::default() };
            let state = State::with(engine, &Linker::new(), &name, lent)?;
            if let Some(linker) = linker.as_ref().cloned() {
                state.lock()?.link(Arc::new(Provider { linker, script_data: Arc::clone(&script_data) }));
            }
            callbacks.listen(&state, &script_data)?;
            Ok(lunatik_State::new(state, script_data, Allocator::malloc().into(), None))
        })
    }
}
