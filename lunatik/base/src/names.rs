//! What a state or a script may be called.
//!
//! A valid name is safe to print and unambiguous in `STATE/NAME` and in `open STATE NAME`.

use crate::error::{Error, Result};

const MAX_BYTES: usize = 255;

pub fn check_state(name: &str) -> Result<()> {
    check("state", name, name.contains(char::is_whitespace).then_some("it holds a space"))
}

pub fn check_script(name: &str) -> Result<()> {
    check("script", name, None)
}

/// A node's or a cluster's name, which goes into NATS's subjects and is never taken for a path.
pub fn check_word(what: &'static str, name: &str) -> Result<()> {
    let is_word =
        name.len() <= 64 && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    check(what, name, (!is_word).then_some("use up to 64 letters, digits, hyphens and underscores"))
}

fn check(what: &'static str, name: &str, otherwise: Option<&'static str>) -> Result<()> {
    let reason = match name {
        "" => Some("it is empty"),
        _ if name.len() > MAX_BYTES => Some("it is longer than 255 bytes"),
        _ if name.contains('/') => Some("it holds a slash"),
        _ if name.contains(char::is_control) => Some("it holds a control character"),
        _ => otherwise,
    };
    let Some(reason) = reason else { return Ok(()) };
    Err(Error::BadName { what: what.into(), name: name.chars().take(64).collect(), reason: reason.into() })
}

/// Orders names so that `copy.2` comes before `copy.10`.
pub fn natural_key(name: &str) -> (&str, usize, &str) {
    (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), name)
}
