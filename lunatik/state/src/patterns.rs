//! Regular expressions that a stranger may have written: nothing backtracks, and a pattern's size and a call's time are
//! limited. No compiled pattern outlives its call, so none holds memory outside a budget.

use lunatik_base::{Error, Result};
use lunatik_library::pattern;
use regex_lite::{Regex, RegexBuilder};

use crate::thread_time::processor_nanoseconds;

/// About a thousand steps, each of which may be taken for every character of the text.
const COMPILED_BYTES: usize = 32 << 10;
/// A pattern is parsed whole before its compiled size is known.
const PATTERN_BYTES: usize = 16 << 10;
/// Reading the clock costs more than searching a short text.
const BYTES_BETWEEN_CLOCKS: usize = 256;

/// How much one call may search.
#[derive(Clone, Copy)]
pub struct SearchLimits {
    /// The search of one text cannot be interrupted, so its length times the compiled size is bounded.
    pub product: usize,
    /// The processor time after which no further search starts.
    pub nanoseconds: u64,
    /// Whether the caller has run out of some time of its own.
    pub is_overdue: fn() -> bool,
}

/// No script may hold up its neighbours.
pub const SCRIPT_LIMITS: SearchLimits =
    SearchLimits { product: 100_000_000, nanoseconds: 20_000_000, is_overdue: || false };

/// Where a pattern was found, in characters from 0.
#[derive(Clone, Copy)]
pub struct Match {
    pub column: usize,
    pub length: usize,
}

/// A compiled pattern, and the time that its call has left.
pub struct Searcher {
    pub regex: Regex,
    pub allowance: Allowance,
}

pub struct Allowance {
    deadline: u64,
    is_overdue: fn() -> bool,
    bytes_since_clock: usize,
}

/// A pattern in Second Life's syntax, in the one that [`Searcher::new`] takes. One that is too long is refused there.
pub fn translate(written: &str) -> String {
    if written.len() > PATTERN_BYTES { written.into() } else { pattern::translate(written) }
}

impl Searcher {
    /// For texts of at most `longest` bytes.
    pub fn new(pattern: &str, longest: usize, limits: SearchLimits) -> Result<Self> {
        let SearchLimits { product, nanoseconds, is_overdue } = limits;
        let deadline = processor_nanoseconds() + nanoseconds;
        if pattern.len() > PATTERN_BYTES {
            return Err(Error::Argument(format!("bad pattern: it has more than {PATTERN_BYTES} bytes")));
        }
        let build = |bytes| RegexBuilder::new(pattern).size_limit(bytes).build();
        let mut regex =
            build(COMPILED_BYTES).map_err(|error| Error::Argument(format!("bad pattern: {error}")))?;
        if longest > product / COMPILED_BYTES {
            let excess =
                |_| Error::Argument(format!("the pattern is too large for a text of {longest} bytes"));
            regex = build(product / longest).map_err(excess)?;
        }
        Ok(Self { regex, allowance: Allowance { deadline, is_overdue, bytes_since_clock: 0 } })
    }

    /// For a pattern in Second Life's syntax, under a script's limits.
    pub fn for_script(written: &str, longest: usize) -> Result<Self> {
        Self::new(&translate(written), longest, SCRIPT_LIMITS)
    }

    pub fn is_match(&mut self, text: &str) -> Result<bool> {
        self.allowance.spend(text.len()).map(|()| self.regex.is_match(text))
    }

    pub fn for_each_match(&mut self, text: &str, mut found: impl FnMut(Match) -> Result<()>) -> Result<()> {
        self.allowance.spend(text.len())?;
        let (mut counted, mut column) = (0, 0);
        self.regex.find_iter(text).try_for_each(|hit| {
            self.allowance.spend(text.len() - hit.end())?;
            (counted, column) = (hit.start(), column + text[counted..hit.start()].chars().count());
            found(Match { column, length: hit.as_str().chars().count() })
        })
    }
}

impl Allowance {
    /// Counts a search of so many bytes, and fails once the call has had its time.
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes_since_clock += bytes + 1;
        if self.bytes_since_clock >= BYTES_BETWEEN_CLOCKS {
            self.bytes_since_clock = 0;
            if (self.is_overdue)() || processor_nanoseconds() > self.deadline {
                return Err(Error::Argument("the search took too long".into()));
            }
        }
        Ok(())
    }
}
