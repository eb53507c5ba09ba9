//! What a host pays for an event, an instance and a call, in units of one empty Lua call through mlua.

use std::path::Path;
use std::time::Instant;

use lunatik::{Engine, Instance, Linker, LoadOptions, Module, Registry, Settings, Source, State, Vector};

use crate::process::Result;
use crate::region::{Region, names};

const ROUNDS: usize = 25;
/// The events or calls in one round.
const TIMES: usize = 200_000;
const INSTANCES: usize = 100_000;

const GLUE: &str = r#"
local lsl = require "lsl"
lsl.builtin("integer hostNext(integer n)", function(_, n) return n + 1 end)
lsl.builtin("llGetLinkNumberOfSides", function(_, n) return n + 1 end)
local script = lsl.script("calls")

function callScript(times)
  local n = 0
  for _ = 1, times do n = script:call("next", n) end
  return n
end
function callAdded(times) return script:call("callAdded", times) end
function callStandard(times) return script:call("callStandard", times) end
"#;

const SCRIPT: &str = "
integer callAdded(integer times) { integer n; while (times--) n = hostNext(n); return n; }
integer callStandard(integer times) { integer n; while (times--) n = llGetLinkNumberOfSides(n); return n; }
integer next(integer n) { return n + 1; }
default { state_entry() {} }";

const EMBEDDED: &str = "
integer callHost(integer times) { integer n; while (times--) { vector at = hostPosition(1); n += (integer)at.x; } return n; }
integer next(integer n) { return n + 1; }
default { state_entry() {} }";

/// A figure's name, and one round of it, which gives the seconds for each operation.
type Case<'a> = (&'a str, &'a dyn Fn() -> Result<f64>);

pub fn seconds_each(times: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() / times as f64)
}

pub fn empty_lua_calls(times: usize) -> Result<f64> {
    let lua = mlua::Lua::new();
    let empty: mlua::Function = lua.load("function() end").eval()?;
    seconds_each(times, || Ok((0..times).try_for_each(|_| empty.call(()))?))
}

fn events(region: &Region) -> Result<f64> {
    let rounds = TIMES / region.scripts.len();
    let seconds = seconds_each(TIMES, || region.touch_all(rounds))?;
    region.check(rounds).map(|()| seconds)
}

fn events_with_lock(region: &Region) -> Result<f64> {
    let touch = |_| region.touch(&region.state.lock()?, region.scripts[0]);
    let seconds = seconds_each(TIMES, || (0..TIMES).try_for_each(touch))?;
    region.check(TIMES).map(|()| seconds)
}

/// Fills as many states as make [`INSTANCES`], so that each size of state needs as many fresh pages.
fn instances(names: &[String]) -> Result<f64> {
    let registry = Registry::new(Settings::default())?;
    let region = |number: usize| Region::new(&registry, &number.to_string());
    let mut regions = (0..INSTANCES / (names.len() + 1)).map(region).collect::<Result<Vec<_>>>()?;
    let seconds = seconds_each(regions.len() * names.len(), || {
        regions.iter_mut().try_for_each(|region| region.grow(names))
    })?;
    regions.iter().try_for_each(|region| region.touch_all(1).and_then(|()| region.check(1)))?;
    Ok(seconds)
}

/// Runs a function of the glue, which counts up by one for each crossing.
fn crossings(state: &State, function: &str) -> Result<f64> {
    let (code, mut lines) = (format!("{function}({TIMES})"), Vec::new());
    let seconds =
        seconds_each(TIMES, || Ok(state.lock()?.eval(code.as_bytes(), Path::new("."), &mut lines)?))?;
    if lines == [TIMES.to_string()] { Ok(seconds) } else { Err(format!("{code} gave {lines:?}").into()) }
}

/// A state whose builtin is a Rust closure, and its script.
fn embedded() -> Result<(State, Instance)> {
    let (engine, mut linker) = (Engine::new(Settings::default())?, Linker::new());
    linker.builtin("hostPosition", |x: i32| Vector([x as f32, 0.0, 0.0]))?;
    let state = State::new(&engine, &linker)?;
    let script = state.instantiate(&Module::compile(&engine, &linker, "calls.lsl", EMBEDDED)?, "calls")?;
    state.settle()?;
    Ok((state, script))
}

/// Times `work`, which counts up by one for each crossing.
fn counted(work: impl FnOnce() -> lunatik::Result<i32>) -> Result<f64> {
    seconds_each(TIMES, || match work()? as usize {
        TIMES => Ok(()),
        count => Err(format!("it counted to {count}").into()),
    })
}

pub fn report() -> Result<()> {
    let registry = Registry::new(Settings::default())?;
    let (some_names, many_names) = (names(10_000), names(100_000));
    let region = |name, names| {
        let mut region = Region::new(&registry, name)?;
        region.grow(names).map(|()| region)
    };
    let (one, some, many) = (region("one", &[])?, region("some", &some_names)?, region("many", &many_names)?);
    let sources = [Source::new("calls.lua", GLUE), Source::new("calls.lsl", SCRIPT)];
    let (glued, _) = registry.load("glued", &sources, &LoadOptions::default())?;

    let (state, script) = embedded()?;
    let (call_host, next) =
        (script.function::<(i32,), i32>("callHost")?, script.function::<(i32,), i32>("next")?);
    let typed_calls =
        || state.lock().and_then(|locked| (0..TIMES).try_fold(0, |n, _| next.call_locked(&locked, (n,))));

    let cases: [Case; _] = [
        ("an empty Lua call", &|| empty_lua_calls(TIMES)),
        ("an event, to one script", &|| events(&one)),
        ("  taking the state's lock for each", &|| events_with_lock(&one)),
        ("an event, round-robin over 10,000", &|| events(&some)),
        ("an event, round-robin over 100,000", &|| events(&many)),
        ("an instance, among 10,000", &|| instances(&some_names)),
        ("an instance, among 100,000", &|| instances(&many_names)),
        ("Rust calling an LSL function", &|| counted(typed_calls)),
        ("  taking the state's lock for each", &|| {
            counted(|| (0..TIMES).try_fold(0, |n, _| next.call(&state, (n,))))
        }),
        ("LSL calling a Rust builtin, for a vector", &|| counted(|| call_host.call(&state, (TIMES as i32,)))),
        ("Lua calling an LSL function", &|| crossings(&glued, "callScript")),
        ("LSL calling a Lua builtin, of LSL's", &|| crossings(&glued, "callStandard")),
        ("LSL calling a Lua builtin, added", &|| crossings(&glued, "callAdded")),
    ];
    // They take turns, so that a noisy moment does not fall on one alone.
    let mut least = cases.map(|_| f64::INFINITY);
    for _ in 0..ROUNDS {
        for ((_, round), least) in cases.iter().zip(&mut least) {
            *least = round()?.min(*least);
        }
    }
    println!("\nWhat a host pays; the least of {ROUNDS} runs.\n");
    println!("{:<42}{:>10}{:>16}", "", "time (ns)", "in Lua calls");
    for ((name, _), seconds) in cases.iter().zip(least) {
        println!("{name:<42}{:>10.1}{:>16.2}", 1e9 * seconds, seconds / least[0]);
    }
    Ok(())
}
