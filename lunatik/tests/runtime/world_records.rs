//! The world's records in snapshots, and the Lua data in which 0.1.0 kept a world: their bytes, and damage to them.

use std::collections::BTreeSet;
use std::time::Duration;

use lunatik::{ClockKind, Registry, RestoreOptions, Settings, State};
use lunatik_base::snapshot::{Header, Snapshot, Writer};

use crate::support::fails_with;

/// Some of everything that a world holds, as 0.1.0 saved it.
const OLD_STATE: &[u8] = include_bytes!("../../../cli/tests/commands/released/plaza-1.snapshot");
const OLD_SCRIPT: &[u8] = include_bytes!("../../../cli/tests/commands/released/plaza-script-1.snapshot");
const USE_ALL: &str = include_str!("../../../fuzz/seed/use_world.lua");

fn registry() -> Registry {
    let settings = Settings { clock: ClockKind::Virtual, seed: Some(1), world: true, ..Settings::default() };
    Registry::new(settings).unwrap()
}

/// The state, or one of its scripts, as it is saved just after it has been restored.
fn saved_again(snapshot: &[u8], script: Option<&str>) -> Vec<u8> {
    let registry = registry();
    let (state, _) = registry.restore(snapshot, &RestoreOptions::default()).unwrap();
    let locked = state.lock().unwrap();
    script.map_or_else(|| locked.save_state(), |name| locked.save(locked.find(name)?)).unwrap()
}

/// The same snapshot without its glue, once `change` has had its data and then each of the world's records.
fn rewritten(snapshot: &[u8], change: impl FnOnce(&mut [Vec<u8>])) -> Vec<u8> {
    let Snapshot { header, images, scripts, world, .. } = Snapshot::parse(snapshot).unwrap();
    let mut parts =
        Vec::from_iter([header.data].into_iter().chain(world.iter().flat_map(|it| it.1)).map(Vec::from));
    change(&mut parts);
    let mut writer = Writer::new(&Header { glue: &[], data: &parts[0], ..header });
    images.iter().for_each(|image| writer.image(image).unwrap());
    scripts.iter().for_each(|script| writer.script(script).unwrap());
    world.iter().zip(&parts[1..]).for_each(|((key, _), value)| writer.world_record(key, value).unwrap());
    writer.finish().unwrap()
}

/// Users have these bytes, so a change of the model needs a new version of the snapshot and of the store, and a way
/// to read this one. `UPDATE_WORLD=1` writes the file again, which is right only until the version is released.
#[test]
fn a_world_has_the_bytes_of_version_2() {
    const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime/golden/world-2.snapshot");
    let migrated = saved_again(OLD_STATE, None);
    if std::env::var_os("UPDATE_WORLD").is_some() {
        std::fs::write(GOLDEN, &migrated).unwrap();
    }
    let golden = std::fs::read(GOLDEN).unwrap();
    for snapshot in [migrated, saved_again(&golden, None)] {
        let [found, wanted] =
            [&snapshot, &golden].map(|it| BTreeSet::from_iter(Snapshot::parse(it).unwrap().world));
        let differing = found.symmetric_difference(&wanted).map(|(key, _)| key.escape_ascii().to_string());
        assert_eq!((snapshot[8], differing.collect()), (2, Vec::<String>::new()));
    }
}

fn mutate(part: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..part.len());
    match random.u8(..10) {
        0 => drop(part.splice(at..=at, [253].into_iter().chain([random.u8(254..); 8]))),
        1 => drop(part.splice(at..=at, [252].into_iter().chain([random.u8(254..); 4]))),
        // Over a float, these make a NaN and an infinity.
        2 => part[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
        3 => part[at..].iter_mut().zip([0, 0, 0x80, 0x7f]).for_each(|(byte, new)| *byte = new),
        4..7 => part[at] ^= 1 << random.u8(..8),
        7 => part[at] = random.u8(..3),
        _ => part[at] = random.u8(..),
    }
}

fn exercise(state: &State) {
    let run = || state.run(Some(Duration::from_millis(300))).unwrap();
    run();
    state.lock().unwrap().run_string(USE_ALL).unwrap();
    run();
}

/// Mutates the data, or else the world's records. `ROUNDS` in the environment asks for a longer search.
fn check_mutations(snapshot: &[u8], rounds: u64) {
    let rounds = std::env::var("ROUNDS").map_or(rounds, |rounds| rounds.parse().unwrap());
    let (registry, mut accepted) = (registry(), 0);
    for round in 0..rounds {
        eprintln!("round {round}");
        let random = &mut fastrand::Rng::with_seed(round);
        let mutated = rewritten(snapshot, |parts| {
            let (data, world) = parts.split_at_mut(1);
            world.iter().for_each(|_| data[0].clear());
            let parts = if world.is_empty() { data } else { world };
            for _ in 0..random.usize(1..3) {
                // A larger part is the likelier, but not an image's thousands of times.
                let [a, b] = [(); 2].map(|()| random.usize(..parts.len()));
                mutate(&mut parts[if parts[a].len() > parts[b].len() { a } else { b }], random);
            }
        });
        if let Ok((state, _)) = registry.restore(&mutated, &RestoreOptions::default()) {
            accepted += 1;
            exercise(&state);
            let saved = state.lock().unwrap().save_state().unwrap();
            state.close();
            let (again, _) = registry.restore(&saved, &RestoreOptions::default()).unwrap();
            again.close();
        }
        assert!(registry.states().is_empty());
    }
    assert!((rounds / 10..rounds).contains(&accepted), "{accepted} of {rounds} were accepted");
}

#[test]
fn a_mutated_world_is_refused_whole_or_runs_safely() {
    check_mutations(&saved_again(OLD_STATE, None), 300);
}

#[test]
fn a_mutated_object_or_script_is_refused_whole_or_runs_safely() {
    for script in ["till", "seat", "hat", "lone"] {
        check_mutations(&saved_again(OLD_STATE, Some(script)), 100);
    }
}

#[test]
fn a_mutated_old_world_is_refused_whole_or_runs_safely() {
    check_mutations(OLD_STATE, 300);
    check_mutations(OLD_SCRIPT, 100);
}

#[test]
fn a_world_at_the_end_of_its_clock_or_its_count_is_refused() {
    let (snapshot, most) = (saved_again(OLD_STATE, None), [&[253][..], &[0xff; 8]].concat());
    // The header comes first: the source of keys, the last serial, seconds and nanoseconds.
    for header in [[&[0, 0][..], &most, &[0]], [&[0], &most, &[0, 0]]] {
        let damaged = rewritten(&snapshot, |parts| parts[1] = header.concat());
        fails_with(registry().restore(&damaged, &RestoreOptions::default()), "has run out");
    }
}

/// Its key-value store has one long text under many names.
#[test]
fn an_old_world_that_stands_for_far_more_than_its_size_is_refused() {
    let text = |text: &str| [&[5, text.len() as u8], text.as_bytes()].concat();
    let tables =
        |names: &[&str]| names.iter().flat_map(|name| [text(name), vec![6]]).chain([vec![0]]).collect();
    let mut items: Vec<Vec<Vec<u8>>> = [
        &["store"][..],
        &["world"],
        &["prims", "avatar_list", "agenda", "key_values"],
        &[],
        &[],
        &[],
        &["values"],
    ]
    .map(tables)
    .into();
    // It is the seventeenth value that has a number.
    items.push(vec![text("first"), vec![5, 251, 0xff, 0xff], vec![b'x'; 0xffff]]);
    items
        .push((0..20_000).flat_map(|name| [text(&name.to_string()), vec![4, 16]]).chain([vec![0]]).collect());
    let snapshot = rewritten(OLD_STATE, |parts| parts[0] = items.concat().concat());
    fails_with(registry().restore(&snapshot, &RestoreOptions::default()), "names the same data too often");
}
