//! A script as bytes, and back. `man/lunatik-script.5` gives the format.
//!
//! A record speaks only of bytecode, and no number in it may ever change its meaning. Reading one trusts
//! nothing: each part is checked against the image and the verifier's proof before it is used.

mod bytes;
mod inherit;
mod plain;
mod restore;
mod save;
mod values;

/// Which optional parts a record has.
mod flag {
    pub const LIMIT: u8 = 1;
    pub const TIME: u8 = 2;
    pub const RANDOM: u8 = 4;
    pub const TIMER: u8 = 8;
    pub const EVENT_DELAY: u8 = 16;
    pub const PROFILER: u8 = 32;
    /// It holds more than its limit: a debugger has lent it memory, or its frames are on credit.
    pub const OVERDRAWN: u8 = 64;
    pub const UNKNOWN: u8 = 128;
}

/// What the script is doing.
mod phase {
    pub const IDLE: u8 = 0;
    pub const BEFORE_ENTRY: u8 = 1;
    pub const BEFORE_EXIT: u8 = 2;
    pub const IN_HANDLER: u8 = 3;
    pub const IN_EXIT: u8 = 4;
    pub const FAULTED: u8 = 5;
    pub const IN_HANDLER_WITH_DETAIL: u8 = 6;
}

/// What its innermost frame waits for.
mod wait {
    pub const FUEL: u8 = 0;
    pub const ANSWER: u8 = 1;
    pub const ANSWER_TO_ARGUMENTS: u8 = 2;
    pub const TURN: u8 = 3;
    pub const DELAY: u8 = 4;
    pub const SLEEP: u8 = 5;
}

mod fault {
    pub const MATH: u8 = 0;
    pub const MEMORY: u8 = 1;
    pub const UNSUPPLIED: u8 = 2;
    pub const HOST: u8 = 3;
}

/// A value's first byte is the code of its type, with some of these.
mod tag {
    /// Alone: a global still has its first value.
    pub const INITIAL: u8 = 0;
    pub const TYPE: u8 = 7;
    /// The value takes the next number, for references to it.
    pub const NUMBERED: u8 = 8;
    pub const CONSTANT: u8 = 16;
    pub const REFERENCE: u8 = 32;
    /// A float is binary64.
    pub const DOUBLE: u8 = 64;
}

/// Added to the bit number of a waiting event whose detail follows its arguments.
const HAS_DETAIL: u8 = 128;

/// Below every position of a frame.
const FRAME_ORIGIN: i32 = -32;

/// Why a record did not become a script.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum RestoreError {
    /// It breaks the format, or is of another image. `offset` is where reading had got to.
    #[error("the script's record is damaged or is of another image: {why}, near byte {offset}")]
    Damaged { offset: usize, why: &'static str },
    /// A frame is not one that the image's code could have.
    #[error("the script's record has an impossible frame in {body}+{offset:#x}: {why}")]
    Frame { body: String, offset: u32, why: &'static str },
    #[error("the script needs at least {needed} bytes of memory, and the limit here is {limit}")]
    Memory { needed: u64, limit: u32 },
    #[error("the host is short of memory")]
    Budget,
    #[error(
        "the script's frames rest at too many different places: their code weighs {weight} or more, \
         and the limit for this image is {limit}"
    )]
    TooManyPlaces { weight: usize, limit: usize },
}

/// Boxed, so that the results of reading fit in registers.
type Result<T = ()> = std::result::Result<T, Box<RestoreError>>;
