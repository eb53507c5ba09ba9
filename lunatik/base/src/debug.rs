//! What a `Debugger` asks and is told. All of it is plain data, and crosses the control
//! socket as it is. Names and text come from scripts, and may hold control characters.

use serde::{Deserialize, Serialize};

/// The script that is being debugged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// Its state's name.
    pub state: String,
    /// Its own name.
    pub script: String,
    /// Its source files as the compiler was given them, the main one first. Empty if the image has no line
    /// table, in which case it is debugged in its disassembly.
    pub files: Vec<String>,
    /// The names of its functions and handlers, by number: `fibo`, `default.touch_start`.
    pub bodies: Vec<String>,
}

/// Where a breakpoint is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// A line, from 1. One without code stands for the next that has some.
    Line {
        /// A path of the file, or the end of one. `None` is the main file.
        file: Option<String>,
        /// From 1.
        line: u32,
    },
    /// The start of a function, by name or number. The name of an event, or of a body as
    /// [`Description::bodies`] gives it, will do too.
    Function(String),
    /// The start of an event's handlers.
    Event {
        /// Such as `touch_start`.
        event: String,
        /// The name or number of an LSL state. `None` is all of them.
        lsl_state: Option<String>,
    },
    /// One instruction.
    Offset {
        /// As [`Description::bodies`] names it, or a function's number, or an event with only one handler.
        body: String,
        /// From the body's first opcode.
        offset: u32,
    },
}

/// An instruction of the script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// An index into [`Description::bodies`].
    pub body: u32,
    /// That body's name.
    pub name: String,
    /// From the body's first opcode.
    pub offset: u32,
    /// One of [`Description::files`].
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
}

/// A breakpoint that has been set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakpoint {
    /// From 1, and never used again.
    pub id: u32,
    /// Where it really is. Never empty.
    pub places: Vec<Place>,
    /// An LSL expression, which must be true for the script to stop.
    pub condition: Option<String>,
    /// How often it has stopped the script.
    pub hits: u64,
}

/// How far a stopped script runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Motion {
    /// To a breakpoint or a fault.
    Continue,
    /// To the next statement, in whatever function. Without a line table, one instruction.
    Into,
    /// To the next statement of this function or of a caller. Without a line table, the next such instruction.
    Over,
    /// Until this function has returned.
    Out,
    /// One instruction.
    Instruction,
}

/// Why a script has stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// It has just been launched or attached to.
    Entry,
    /// The debugger asked.
    Pause,
    /// A step has ended.
    Step,
    /// The breakpoint with that id.
    Breakpoint(u32),
    /// A breakpoint whose condition could not be evaluated.
    Condition {
        /// The breakpoint's id.
        id: u32,
        /// What went wrong.
        error: String,
    },
    /// The top frame's instruction has failed, with this message. If the script goes on, it faults as usual.
    Fault(String),
}

/// Why there is nothing left to debug.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The script has faulted, with this message.
    Faulted(String),
    /// It has been unloaded, or its state closed.
    Unloaded,
    /// Another version has been loaded in its place.
    Replaced,
    /// Something other than the script itself has reset it.
    Reset,
    /// It has moved to another host.
    Moved,
    /// The debugger has let it go.
    Detached,
    /// The connection to its host has failed, for this reason.
    Lost(String),
}

impl std::fmt::Display for Ending {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Faulted(fault) => write!(out, "the script has faulted: {fault}"),
            Self::Unloaded => out.write_str("the script has been unloaded"),
            Self::Replaced => out.write_str("the script has been replaced"),
            Self::Reset => out.write_str("the script has been reset"),
            Self::Moved => out.write_str("the script has moved to another host"),
            Self::Detached => out.write_str("the debugger has detached"),
            Self::Lost(reason) => write!(out, "the connection has been lost: {reason}"),
        }
    }
}

/// Something that has happened, in the order in which it did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    /// The script is held until it is resumed.
    Stopped {
        /// Why.
        reason: Reason,
        /// The instruction that is next. `None` between events.
        place: Option<Place>,
    },
    /// A line: of the whole state if it was launched, and of the script if it was attached to.
    Output {
        /// Who wrote it. `None` is Lua.
        script: Option<String>,
        /// Without a line ending.
        text: String,
        /// Whether it reports a fault or a script error.
        is_error: bool,
    },
    /// A launched script is not stopped, but nothing more can happen in its state unless an event is posted.
    Idle,
    /// The last notice.
    Ended(Ending),
}

/// The variables of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// The parameters and locals that are in scope in a frame. Frame 0 is the innermost.
    Locals(usize),
    /// What a frame has on its stack, the deepest first.
    Operands(usize),
    /// The globals.
    Globals,
}

/// A value, with its name and type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// In an image without names, `local8` and `global0`, by position; expressions may use these. A list's
    /// items and operands are `[0]`, `[1]`, and so on.
    pub name: String,
    /// An LSL type. An operand that the bytecode does not type is a `word` or a `byte`.
    pub ty: String,
    /// As LSL source would write it: `"a\n"`, `<1.0, 2.0, 3.0>`, `[1, 2.5]`. `None` if it was optimised away
    /// before the debugger attached, or was given up to keep the script within its memory.
    pub value: Option<String>,
    /// A list's items, or the members of a vector or rotation.
    pub parts: Vec<Variable>,
}

/// An event in the script's queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queued {
    /// Its name.
    pub event: String,
    /// Its arguments.
    pub arguments: Vec<Variable>,
}

/// A line of a body's disassembly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    /// From the body's first opcode.
    pub offset: u32,
    /// The opcode and its operands.
    pub text: String,
    /// The source line that it came from.
    pub line: Option<u32>,
}

/// One for each method of the debugger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Describe,
    Break { target: Target, condition: Option<String> },
    Clear(u32),
    Breakpoints,
    Resume(Motion),
    Pause,
    Backtrace,
    Variables(Scope),
    Queue,
    LslState,
    Evaluate { frame: usize, expression: String },
    Set { scope: Scope, name: String, expression: String },
    Post { event: String, arguments: Vec<String> },
    Disassemble(u32),
    Detach,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Description(Description),
    Breakpoint(Breakpoint),
    Breakpoints(Vec<Breakpoint>),
    Places(Vec<Place>),
    Variable(Variable),
    Variables(Vec<Variable>),
    Queue(Vec<Queued>),
    Text(String),
    Instructions(Vec<Instruction>),
}
