//! What a host in C pays, through the shared library, in units of one empty Lua call through mlua.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::costs::empty_lua_calls;
use crate::process::{LUNATIK, Result};

const ROUNDS: usize = 25;
/// As many runs as c_host.c makes, and as short, so that a busy machine slows both alike.
const LUA_RUNS: usize = 5;
const LUA_CALLS: usize = 50_000;

/// The unit, and then the figures in the order in which c_host.c prints them.
const FIGURES: [&str; 5] = [
    "an empty Lua call",
    "LSL calling a C builtin, for a vector",
    "C calling an LSL function, with the lock",
    "a post from C",
    "  with its delivery and its handler",
];

/// Gives standard output.
fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{command:?} ({})\n{errors}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Builds the library beside the command, which `cargo bench` does not, and the host against that.
fn build_host(scratch: &Path) -> Result<PathBuf> {
    let (tree, benchmark) = (Path::new(env!("CARGO_MANIFEST_DIR")), env::current_exe()?);
    let libraries = Path::new(LUNATIK).parent().ok_or("the command is in no folder")?;
    let lua_headers =
        benchmark.ancestors().nth(2).ok_or("the benchmark is in no build folder")?.join("include");

    // These targets and features are the benchmark's own, so only the library is left to build.
    let mut cargo = Command::new(env!("CARGO"));
    // ring's build script watches these, so with this package's values all that uses ring would be built again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            cargo.env_remove(name);
        }
    }
    cargo.args(["build", "--offline", "--release", "--workspace", "--lib", "--bench", "speed"]);
    cargo.args(cfg!(feature = "cluster").then_some("--features=cluster"));
    run(cargo.arg("--target-dir").arg(libraries.parent().ok_or("the command is in no target folder")?))?;

    let (host, mut cc) = (scratch.join("host"), Command::new("cc"));
    cc.args(["-O2", "-pthread", "-o"]).arg(&host).arg(tree.join("benches/speed/c_host.c"));
    cc.arg("-I").arg(tree.join("../lunatik/c/include")).arg("-I").arg(lua_headers);
    cc.arg("-L").arg(libraries).args(["-llunatik", "-lm"]).arg(format!("-Wl,-rpath,{}", libraries.display()));
    run(&mut cc).map(|_| host)
}

pub fn report() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let host = build_host(scratch.path())?;
    // They take turns, so that a noisy moment does not fall on one alone.
    let mut least = FIGURES.map(|_| f64::INFINITY);
    for _ in 0..ROUNDS {
        for _ in 0..LUA_RUNS {
            least[0] = empty_lua_calls(LUA_CALLS)?.min(least[0]);
        }
        // Cargo's own search path would come before the host's.
        let printed = run(Command::new(&host).env_remove("LD_LIBRARY_PATH"))?;
        for (seconds, least) in printed.split_whitespace().zip(&mut least[1..]) {
            *least = seconds.parse::<f64>()?.min(*least);
        }
    }
    println!("\nWhat a host in C pays; the least of {ROUNDS} runs.\n");
    println!("{:<42}{:>10}{:>16}", "", "time (ns)", "in Lua calls");
    for (name, seconds) in FIGURES.iter().zip(least) {
        println!("{name:<42}{:>10.1}{:>16.2}", 1e9 * seconds, seconds / least[0]);
    }
    Ok(())
}
