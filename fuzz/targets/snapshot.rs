//! Snapshots of scripts and of whole states, with the checksum mended. One is refused whole, or else it runs
//! and can move again.
//!
//! A snapshot's glue is granted nothing, so it reads no file and opens no socket.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use lunatik::{ClockKind, Event, Registry, RestoreOptions, Settings, State, Tier};
use lunatik_value::live_objects;

/// Of the virtual clock, which comes to two slices of fuel.
const RUNNING_TIME: Duration = Duration::from_micros(500);
const CHECKSUM_BYTES: usize = 4;

fn registry(tier: Tier) -> Registry {
    Registry::new(Settings { clock: ClockKind::Virtual, tier, ..lunatik_fuzz::settings() }).unwrap()
}

/// Glue may refuse to be saved or restored, but a script alone may not.
fn move_again(state: &State) {
    let Ok(snapshot) = state.lock().and_then(|locked| locked.save_state()) else { return };
    if let Err(error) = registry(Tier::Interpreter).restore(&snapshot, &RestoreOptions::default()) {
        assert!(!error.to_string().contains("malformed"), "what was saved cannot be restored: {error}");
    }
}

fn restore_and_run(snapshot: &[u8], tier: Tier) {
    let registry = registry(tier);
    let restored = registry.restore(snapshot, &RestoreOptions::default());
    lunatik_fuzz::tally("were restored", restored.is_ok());
    let Ok((state, scripts)) = restored else {
        return assert!(registry.states().is_empty(), "a refused snapshot leaves a state");
    };
    for script in scripts {
        let Ok(locked) = state.lock() else { return };
        _ = locked.start(script);
        _ = locked.post(script, Event::by_name("touch_start").unwrap(), &[1.into()]);
    }
    _ = state.run(Some(RUNNING_TIME));
    move_again(&state);
}

fuzz_target!(|bytes: &[u8]| {
    let Some((content, sum)) = bytes.split_last_chunk::<CHECKSUM_BYTES>() else { return };
    // The old checksum has no other use. Native code takes long to compile, so few get it.
    let tier = if sum[0] % 16 == 0 { Tier::Native } else { Tier::Interpreter };
    let alive = live_objects();
    restore_and_run(&[content, &crc32fast::hash(content).to_le_bytes()].concat(), tier);
    assert_eq!(live_objects(), alive, "texts or lists leak");
});
