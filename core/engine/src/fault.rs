//! What stops a script until it is reset, and where it happened.

use std::fmt;

use lunatik_lso::{BodyId, Builtin, Image};

use crate::fibre::Frame;

/// A backtrace keeps so many of the innermost calls, and the outermost one.
pub(crate) const INNERMOST_CALLS: usize = 8;

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// A zero divisor, or a division of floats whose result is NaN.
    #[error("Math Error")]
    Math,
    /// The memory limit.
    #[error("Stack-Heap Collision")]
    Memory,
    /// A call of a builtin that neither the engine nor the host supplies.
    #[error("nobody supplies the builtin {}", .0.name())]
    Unsupplied(Builtin),
    /// The host's own reason.
    #[error("{0}")]
    Host(String),
}

/// A place in bytecode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The function's or handler's name.
    pub body: String,
    /// From that body's first opcode.
    pub offset: u32,
    /// The file and line, if the image has a line table. Control characters in the name are escaped.
    pub source: Option<(String, u32)>,
}

impl Location {
    pub(crate) fn new(image: &Image, body: BodyId, offset: u32) -> Self {
        let source = image.source_of(body, offset).map(|(file, line)| (shown(file), line));
        Self { body: image.body_name(body), offset, source }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.source {
            Some((file, line)) => write!(out, "{} at {file}:{line}", self.body),
            None => write!(out, "{}+{:#x}", self.body, self.offset),
        }
    }
}

/// A run-time error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// Where, and then the calls that led there. Empty if no frame had started.
    pub backtrace: Vec<Location>,
    /// How many calls are left out before the backtrace's last.
    pub omitted_calls: usize,
}

pub(crate) fn shown(name: &str) -> String {
    name.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, image: &Image, frames: &[Frame]) -> Self {
        let mut calls: Vec<_> =
            frames.iter().rev().flat_map(|frame| frame.code().chain(frame.site().origin)).collect();
        let omitted_calls = calls.len().saturating_sub(INNERMOST_CALLS + 1);
        if omitted_calls > 0 {
            calls.drain(INNERMOST_CALLS..INNERMOST_CALLS + omitted_calls);
        }
        let backtrace = calls.iter().map(|&(body, origin)| Location::new(image, body, origin.offset));
        Self { kind, backtrace: backtrace.collect(), omitted_calls }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.kind.fmt(out)?;
        for (depth, location) in self.backtrace.iter().enumerate() {
            match depth {
                0 => write!(out, " in {location}"),
                INNERMOST_CALLS if self.omitted_calls > 0 => {
                    write!(out, ", through {} more calls from {location}", self.omitted_calls)
                }
                _ => write!(out, ", called from {location}"),
            }?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
