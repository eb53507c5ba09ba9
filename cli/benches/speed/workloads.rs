//! The workloads of `bench/`, each as C, as Lua under LuaJIT, and as LSL in each tier and in a daemon.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use lunatik::{LoadOptions, Source};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::daemon::Daemon;
use crate::process::{LUNATIK, Result, least_times, time};

#[rustfmt::skip]
const KINDS: [(&str, &[&str]); 4] = [
    ("compute", &["fib", "mandelbrot", "hash", "collatz", "nbody", "queens", "bytecode", "bounce", "camera"]),
    ("data", &[
        "strbuild", "charscan", "listwalk", "strided", "chatcmd", "ranking", "maze", "dialogs", "wordwrap", "notecard",
        "buttons", "status", "packets",
    ]),
    ("further compute", &["further/chandelier", "further/cribbage", "further/elevator", "further/orrery"]),
    ("further data", &[
        "further/auction", "further/guestbook", "further/quests", "further/surveyor", "further/telegraph",
        "further/titler",
    ]),
];

/// Each of our columns, with its options for `lunatik run`. Each has a cache of its own, and the first finds
/// it empty on every run.
const TIERS: [(&str, &[&str]); 3] =
    [("default", &[]), ("cached", &["--tier", "native"]), ("interpreter", &["--tier", "interpreter"])];

const ROUNDS: usize = 15;
/// The interpreter takes long, and is no close call.
const INTERPRETED_ROUNDS: usize = 3;

/// The seconds of processor time that a new durable daemon spends on a script, in a state that has a world.
fn time_in_daemon(script: &Path, expected: &str) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let data = folder.path().join("data");
    let Daemon { process, client } =
        &mut Daemon::start(folder.path(), "socket", &["--data", &data.to_string_lossy()], Stdio::null())?;
    let prim = Source::new("prim.lsl", r#"default { state_entry() { llListen(1, "", "", ""); } }"#);
    client.load("s", &[prim], &LoadOptions::default())?;
    let clock = clock_getcpuclockid(Pid::from_raw(process.id() as i32))?;
    let (before, mut lines) = (clock.now()?, Vec::new());
    client.load("s", &[Source::read(script)?], &LoadOptions::default())?;
    while lines.is_empty() {
        std::thread::sleep(Duration::from_millis(100));
        client.logs(Some("s"), false, |logged| lines.extend(logged))?;
    }
    if lines[0].text != expected.trim_end() {
        return Err(format!("in a daemon, {script:?} said {:?}", lines[0].text).into());
    }
    Ok(Duration::from(clock.now()? - before).as_secs_f64())
}

/// The seconds that C, LuaJIT, each tier and a daemon take.
fn measure(name: &str, scratch: &Path) -> Result<Vec<f64>> {
    let file = |extension| {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench").join(name).with_extension(extension)
    };
    let (expected, native) = (fs::read_to_string(file("out"))?, scratch.join("c"));
    let flags = ["-O2", "-fwrapv", "-ffp-contract=off", "-o"];
    time(Command::new("cc").args(flags).arg(&native).arg(file("c")).arg("-lm"), "")?;

    let mut luajit = Command::new("luajit");
    luajit.arg(file("lua"));
    // Lua computes in doubles, which can change a result.
    let from_lua =
        if file("lua.out").exists() { fs::read_to_string(file("lua.out"))? } else { expected.clone() };
    let mut commands = vec![(Command::new(native), expected.clone()), (luajit, from_lua)];
    for (column, options) in TIERS {
        let mut lunatik = Command::new(LUNATIK);
        lunatik.arg("run").args(options).arg(file("lsl")).env("LUNATIK_CACHE", scratch.join(column));
        commands.push((lunatik, expected.clone()));
    }
    let (mut least, mut in_daemon) = (vec![f64::INFINITY; commands.len()], f64::INFINITY);
    for round in 0..ROUNDS {
        commands.truncate(least.len() - usize::from(round >= INTERPRETED_ROUNDS));
        least
            .iter_mut()
            .zip(least_times(&mut commands, 1)?)
            .for_each(|(least, time)| *least = time.min(*least));
        fs::remove_dir_all(scratch.join(TIERS[0].0))?;
        in_daemon = time_in_daemon(&file("lsl"), &expected)?.min(in_daemon);
    }
    Ok([least, vec![in_daemon]].concat())
}

fn print_row(name: &str, c_milliseconds: &str, ratios: impl Iterator<Item = f64>) {
    println!(
        "{name:<32}{c_milliseconds:>8}{}",
        ratios.map(|ratio| format!("{ratio:>13.2}")).collect::<String>()
    );
}

pub fn names() -> impl Iterator<Item = &'static str> {
    KINDS.into_iter().flat_map(|kind| kind.1).copied()
}

pub fn report(is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    println!("Processor time of the whole process as a multiple of C's; the least of {ROUNDS} runs.\n");
    println!(
        "{:<32}{:>8}{:>13}{}{:>13}",
        "workload",
        "C (ms)",
        "LuaJIT",
        TIERS.map(|tier| format!("{:>13}", tier.0)).concat(),
        "daemon"
    );
    for (kind, names) in KINDS {
        let mut rows = Vec::new();
        for name in names.iter().filter(|name| is_chosen(name)) {
            let seconds = measure(name, scratch.path())?;
            let ratios: Vec<f64> = seconds[1..].iter().map(|peer| peer / seconds[0]).collect();
            print_row(name, &format!("{:.0}", 1e3 * seconds[0]), ratios.iter().copied());
            rows.push(ratios);
        }
        if rows.len() == names.len() {
            let mean = |column: usize| {
                rows.iter().map(|row| row[column]).product::<f64>().powf(1.0 / rows.len() as f64)
            };
            print_row(&format!("{kind}, geometric mean"), "", (0..rows[0].len()).map(mean));
        }
    }
    Ok(())
}
