//! What stops a script until it is reset, and where it happened.

use std::fmt;

use lunatik_lso::{BodyId, Builtin, Image};
use lunatik_value::OutOfMemory;
use lunatik_vm::{Frame, escape_controls};
use smallvec::SmallVec;

/// A backtrace keeps so many of the innermost calls, and the outermost one.
pub(crate) const INNERMOST_CALLS: usize = 8;

pub(crate) const SHORT_OF_MEMORY: &str = "the host is short of memory";

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    /// A zero divisor, or a division of floats whose result is NaN.
    #[error("Math Error")]
    Math,
    /// The memory limit.
    #[error("Stack-Heap Collision")]
    Memory,
    /// The host's [cap](crate::Script::cap_growth) on real memory, or a system that has none to give.
    #[error("{SHORT_OF_MEMORY}")]
    Budget,
    /// A call of a builtin that neither the engine nor the host supplies.
    #[error("nobody supplies the builtin {}", .0.name())]
    Unsupplied(Builtin),
    /// The host's own reason.
    #[error("{0}")]
    Host(String),
}

impl From<OutOfMemory> for FaultKind {
    fn from(why: OutOfMemory) -> Self {
        match why {
            OutOfMemory::Limit => Self::Memory,
            OutOfMemory::Host => Self::Budget,
        }
    }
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
        let source = image.source_of(body, offset).map(|(file, line)| (escape_controls(file), line));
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

/// The places of a backtrace, found with no allocation.
pub(crate) struct Trace {
    calls: SmallVec<[(BodyId, u32); INNERMOST_CALLS + 1]>,
    omitted_calls: usize,
}

impl Trace {
    /// Of frames that come outermost first.
    pub fn of(frames: impl DoubleEndedIterator<Item = Frame>) -> Self {
        let mut trace = Self { calls: SmallVec::new(), omitted_calls: 0 };
        for (body, origin) in frames.rev().flat_map(|frame| frame.calls()) {
            if trace.calls.len() > INNERMOST_CALLS {
                trace.calls.pop();
                trace.omitted_calls += 1;
            }
            trace.calls.push((body, origin.offset));
        }
        trace
    }
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, image: &Image, Trace { calls, omitted_calls }: Trace) -> Self {
        let backtrace = calls.into_iter().map(|(body, offset)| Location::new(image, body, offset));
        Self { kind, backtrace: backtrace.collect(), omitted_calls }
    }

    /// The bytes that it keeps allocated, in its box.
    pub(crate) fn footprint(&self) -> usize {
        let of_place = |place: &Location| {
            size_of::<Location>()
                + place.body.capacity()
                + place.source.as_ref().map_or(0, |it| it.0.capacity())
        };
        let reason = if let FaultKind::Host(reason) = &self.kind { reason.capacity() } else { 0 };
        size_of::<Self>() + reason + self.backtrace.iter().map(of_place).sum::<usize>()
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
