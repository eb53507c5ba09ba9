//! What the world adds: to a state that has just come to need one, and to each script.

use lunatik::{LoadOptions, Registry, Settings, Source, State, Value};

use crate::costs::seconds_each;
use crate::host::resident_bytes;
use crate::process::Result;

const STATES: usize = 1000;
const SIZES: [u32; 2] = [100_000, 1_000_000];

const ASKER: &str = "integer ask() { return llGetNumberOfPrims(); } default { timer() {} }";
const EAR: &str = r#"integer heard; integer count() { return heard; }
default { state_entry() { heard = llListen(3, "", "", "") * llGetNumberOfPrims(); } }"#;

fn expect_one(state: &State, script: lunatik::ScriptId) -> Result<()> {
    match state.call(script, 0, &[], || false)? {
        Some(Value::Integer(1)) => Ok(()),
        other => Err(format!("a script with a prim gave {other:?}").into()),
    }
}

pub fn report() -> Result<()> {
    // Nothing is freed until the end, so no count can reuse the pages of another.
    let registry = Registry::new(Settings { world: true, ..Settings::default() })?;
    let load = |name: &str, text, copies| {
        registry.load(name, &[Source::new("it.lsl", text)], &LoadOptions { copies, ..LoadOptions::default() })
    };
    let states = (0..STATES).map(|number| Ok(load(&number.to_string(), ASKER, None)?));
    let states = states.collect::<Result<Vec<_>>>()?;
    states.iter().try_for_each(|(state, _)| state.settle())?;
    let before = resident_bytes("self")?;
    let seconds = seconds_each(STATES, || {
        states.iter().try_for_each(|(state, scripts)| expect_one(state, scripts[0]))
    })?;
    println!(
        "\nA state's first call that needs a world, and idle scripts that each have a prim and a listen.\n"
    );
    println!("{:<24}{:>14}{:>18}", "", "bytes each", "time each (us)");
    println!(
        "{:<24}{:>14.0}{:>18.1}",
        "a world",
        (resident_bytes("self")? - before) / STATES as f64,
        1e6 * seconds
    );

    for copies in SIZES {
        let before = resident_bytes("self")?;
        let seconds = seconds_each(copies as usize, || {
            let (state, scripts) = load(&format!("ears{copies}"), EAR, Some(copies))?;
            state.run(None)?;
            expect_one(&state, scripts[scripts.len() - 1])
        })?;
        let bytes = (resident_bytes("self")? - before) / f64::from(copies);
        println!("{:<24}{bytes:>14.0}{:>18.1}", format!("{copies} scripts"), 1e6 * seconds);
    }
    Ok(())
}
