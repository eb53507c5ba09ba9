//! Reads the values of arguments: names, places, durations and sizes. An error says what is wanted.

use std::path::Path;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use lunatik::{Destination, MAX_MEMORY_LIMIT};

/// A state, or a script of it.
#[derive(Clone)]
pub struct Place {
    pub state: String,
    pub script: Option<String>,
}

/// Reads one of the choices, each of which is a name, its help and its value.
pub fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, &str, T)],
) -> impl TypedValueParser<Value = T> {
    let names = choices.iter().map(|&(name, help, _)| PossibleValue::new(name).help(help));
    let value_of =
        |name: String| choices.iter().find(|it| it.0 == name).expect("clap has checked the name").2;
    PossibleValuesParser::new(names).map(value_of)
}

pub fn log_level(text: &str) -> Result<log::LevelFilter, &'static str> {
    text.parse().or(Err("give off, error, warn, info, debug or trace"))
}

/// It is kept as it was written too, as only the daemon knows whether that names a node.
pub fn address(text: &str) -> lunatik::Result<(String, Destination)> {
    Ok((text.into(), text.parse()?))
}

pub fn script_path(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(state, name)| !state.is_empty() && !name.is_empty());
    parts.map(|(state, name)| (state.into(), name.into())).ok_or("a script is STATE/NAME, such as demo/hello")
}

pub fn place(text: &str) -> Result<Place, &'static str> {
    match text.contains('/') {
        true => script_path(text).map(|(state, script)| Place { state, script: Some(script) }),
        false => Ok(Place { state: text.into(), script: None }),
    }
}

/// A number that is not negative, times the factor of its unit.
fn quantity(text: &str, factor: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
    Some(number * factor(&unit.to_ascii_lowercase())?)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = quantity(text, |unit| match unit {
        "ms" => Some(0.001),
        "" | "s" => Some(1.0),
        "m" => Some(60.0),
        "h" => Some(3600.0),
        "d" => Some(86400.0),
        _ => None,
    });
    seconds
        .and_then(|s| Duration::try_from_secs_f64(s).ok())
        .ok_or("give a number and ms, s, m, h or d, such as 1.5s")
}

fn size(text: &str) -> Result<f64, &'static str> {
    let bytes = quantity(text, |unit| match unit {
        "" | "b" => Some(1.0),
        "k" | "kb" | "kib" => Some(f64::from(1 << 10)),
        "m" | "mb" | "mib" => Some(f64::from(1 << 20)),
        "g" | "gb" | "gib" => Some(f64::from(1 << 30)),
        _ => None,
    });
    bytes.ok_or("give a number of bytes, or a number and K, M or G, such as 64K")
}

pub fn script_memory(text: &str) -> Result<u32, String> {
    let bytes = Some(size(text)?).filter(|bytes| (1.0..=f64::from(MAX_MEMORY_LIMIT)).contains(bytes));
    bytes
        .map(|bytes| bytes as u32)
        .ok_or_else(|| format!("it must be from 1 byte to {}G", MAX_MEMORY_LIMIT >> 30))
}

pub fn lua_memory(text: &str) -> Result<usize, &'static str> {
    Some(size(text)? as usize).filter(|&bytes| bytes >= 256 << 10).ok_or("Lua needs at least 256K")
}

pub fn budget(text: &str) -> Result<usize, &'static str> {
    Some(size(text)? as usize).filter(|&bytes| bytes >= 1 << 20).ok_or("a budget is at least 1M")
}

pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than zero")
}

/// Whether it ends as a script's or glue's file does, and so is not meant as STATE/NAME.
pub fn is_named_like_source(path: &Path) -> bool {
    path.extension().is_some_and(|end| ["lsl", "lso", "lua"].iter().any(|known| end == *known))
}
