//! Snapshots of scripts and of whole states, with the checksum mended. One is refused whole, or else it runs
//! and can move again.
//!
//! A snapshot's glue is granted nothing, so it reads no file and opens no socket.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
use lunatik::{ClockKind, Event, Registry, RestoreOptions, Settings, State, Tier};
use lunatik_fuzz::encoding::{encoded, take};
use lunatik_value::live_objects;

/// Of the virtual clock, which comes to two slices of fuel.
const RUNNING_TIME: Duration = Duration::from_micros(500);
/// The same with a world, which puts things off for some frames.
const WORLD_TIME: Duration = Duration::from_millis(150);
const USE_WORLD: &str = include_str!("../seed/use_world.lua");
/// The magic number and the version.
const OPENING_BYTES: usize = 9;
const CHECKSUM_BYTES: usize = 4;

fn registry(tier: Tier) -> Registry {
    Registry::new(Settings { clock: ClockKind::Virtual, tier, ..lunatik_fuzz::settings() }).unwrap()
}

/// Glue may refuse to be saved or restored, but what is saved is well formed.
fn move_again(state: &State) {
    let Ok(snapshot) = state.lock().and_then(|locked| locked.save_state()) else { return };
    if let Err(error) = registry(Tier::Interpreter).restore(&snapshot, &RestoreOptions::default()) {
        assert!(!error.to_string().contains("malformed"), "what was saved cannot be restored: {error}");
    }
}

/// What is refused stays out of the corpus, where its offspring, refused too, would crowd out the rest.
fn restore_and_run(snapshot: &[u8], tier: Tier) -> Corpus {
    let registry = registry(tier);
    let restored = registry.restore(snapshot, &RestoreOptions::default());
    lunatik_fuzz::tally("were restored", restored.is_ok());
    let Ok((state, scripts)) = restored else {
        assert!(registry.states().is_empty(), "a refused snapshot leaves a state");
        return Corpus::Reject;
    };
    for script in scripts {
        let Ok(locked) = state.lock() else { break };
        _ = locked.start(script);
        _ = locked.post(script, Event::by_name("touch_start").unwrap(), &[1.into()]);
    }
    _ = state.run(Some(RUNNING_TIME));
    // In version 1, a world is Lua's data.
    if snapshot[OPENING_BYTES - 1] > 1 || snapshot.windows(5).any(|bytes| bytes == b"world") {
        _ = state.run(Some(WORLD_TIME));
        _ = state.lock().and_then(|locked| locked.run_string(USE_WORLD));
        _ = state.run(Some(WORLD_TIME));
    }
    move_again(&state);
    Corpus::Keep
}

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let Some((content, sum)) = bytes.split_last_chunk::<CHECKSUM_BYTES>() else { return Corpus::Reject };
    // The old checksum has no other use. Native code takes long to compile, so few get it.
    let tier = if sum[0] % 16 == 0 { Tier::Native } else { Tier::Interpreter };
    let alive = live_objects();
    let verdict = restore_and_run(&[content, &crc32fast::hash(content).to_le_bytes()].concat(), tier);
    assert_eq!(live_objects(), alive, "texts or lists leak");
    verdict
});

/// The state's name, whether it is whole, its glue, its data, and how many images and scripts follow.
type Header = (String, bool, Vec<u8>, Vec<u8>, u32, u32);
/// A name, an origin, an image's digest, whether it is stopped, and the engine's record.
type Script = (String, String, Vec<u8>, bool, Vec<u8>);
/// A key and a value.
type WorldRecord = (Vec<u8>, Vec<u8>);

/// Mutates the glue, the data, or one record of a script or of the world, and mends the length before it.
fn with_part_mutated(snapshot: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let (opening, mut rest) = snapshot.split_at_checked(OPENING_BYTES)?;
    let mut header: Header = take(&mut rest)?;
    let images: Vec<Vec<u8>> = (0..header.4).map(|_| take(&mut rest)).collect::<Option<_>>()?;
    let mut scripts: Vec<Script> = (0..header.5).map(|_| take(&mut rest)).collect::<Option<_>>()?;
    let (mut rest, checksum) = rest.split_last_chunk::<CHECKSUM_BYTES>()?;
    let mut world: Vec<WorldRecord> = std::iter::from_fn(|| take(&mut rest)).collect();

    let records = scripts.iter_mut().map(|script| &mut script.4).chain(world.iter_mut().map(|it| &mut it.1));
    let parts = [&mut header.2, &mut header.3].into_iter().chain(records);
    let part = random.choice(parts.filter(|part| !part.is_empty()).collect::<Vec<_>>())?;
    let size = part.len();
    if random.u8(..4) == 0 {
        part.resize(size + 32, 0);
        let size = fuzzer_mutate(part, size, size + 32);
        part.truncate(size);
    } else {
        // The parts hold lengths of their own, so most changes move nothing.
        let at = random.usize(..size);
        part[at] = [random.u8(..), random.u8(..12), part[at].wrapping_add(1), part[at] ^ 1 << random.u8(..8)]
            [random.usize(..4)];
    }
    let records =
        images.iter().map(encoded).chain(scripts.iter().map(encoded)).chain(world.iter().map(encoded));
    let all = [opening.into(), encoded(header)].into_iter().chain(records).chain([checksum.into()]);
    Some(all.flatten().collect())
}

// Most of a snapshot is images, and a changed image no longer has the digest by which its scripts name it.
fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mutated = if random.u8(..8) == 0 { None } else { with_part_mutated(&bytes[..size], &mut random) };
    match mutated.filter(|mutated| mutated.len() <= most) {
        Some(mutated) => {
            bytes[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => fuzzer_mutate(bytes, size, most),
    }
});
