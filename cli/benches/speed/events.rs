//! The workloads of `bench/events`, which live on the world, in units of one empty Lua call.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::costs::empty_lua_calls;
use crate::process::{LUNATIK, Result, least_times};

const ROUNDS: usize = 30;
/// They take about as long as a workload, so that a busy machine slows both alike.
const LUA_CALLS: usize = 1_000_000;

/// Each with its paths, and the count of its operations.
const WORKLOADS: [(&str, &[&str], f64); 5] = [
    ("getters", &["getters.lsl"], 2e6),
    ("settings", &["settings.lsl"], 6e5),
    ("bus", &["bus"], 6e5),
    ("chat", &["chat/Ear", "chat/Mouth"], 2e5),
    ("prims", &["prims.lsl"], 2e5),
];

pub fn report() -> Result<()> {
    let (folder, cache) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench/events"), tempfile::tempdir()?);
    let mut commands = Vec::new();
    for (name, paths, _) in WORKLOADS {
        let mut lunatik = Command::new(LUNATIK);
        lunatik.args(["run", "--clock", "virtual"]).args(paths).current_dir(&folder);
        lunatik.env("LUNATIK_CACHE", cache.path().join("cache"));
        commands.push((lunatik, fs::read_to_string(folder.join(name).with_extension("out"))?));
    }
    let (mut unit, mut least) = (f64::INFINITY, [f64::INFINITY; WORKLOADS.len()]);
    for _ in 0..ROUNDS {
        for (command, least) in commands.chunks_mut(1).zip(&mut least) {
            unit = empty_lua_calls(LUA_CALLS)?.min(unit);
            *least = least_times(command, 1)?[0].min(*least);
        }
        // Every run compiles its own code.
        let _ = fs::remove_dir_all(cache.path().join("cache"));
    }
    println!(
        "\nOne operation in the world, by the whole process's processor time; the least of {ROUNDS} runs.\n"
    );
    println!("{:<20}{:>10}{:>16}", "", "time (ns)", "in Lua calls");
    let each =
        WORKLOADS.iter().zip(least).map(|(&(name, _, operations), seconds)| (name, seconds / operations));
    for (name, seconds) in [("an empty Lua call", unit)].into_iter().chain(each) {
        println!("{name:<20}{:>10.1}{:>16.2}", 1e9 * seconds, seconds / unit);
    }
    Ok(())
}
