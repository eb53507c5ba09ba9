//! An image, parsed once into an immutable description.
//!
//! Parsing proves that every table, name and initial value is sound, and that every body lies inside
//! its section. It does not look at code: that is the verifier's job.

mod header;
mod heap;
mod read;
mod trailer;
mod write;

use std::ops::Range;

pub use header::{ORIGINAL_MEMORY_BYTES, Register};
pub use trailer::{BodyDebug, Line, Local, Trailer};
pub use write::{Draft, FunctionDraft, GlobalDraft, HandlerDraft, StateDraft, WriteError};

use crate::text::shown_name;
use crate::{Builtin, BuiltinRef, Dialect, Event, EventRef, FIRST_IMPORT, Limit, Signature, Type, Value};

/// A function or a handler. Function n is `BodyId(n)`; the handlers follow, by state and event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BodyId(pub u32);

/// A global variable.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Global {
    /// Empty in most images. It may hold control characters.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
    /// The global operand of its value's first byte.
    pub offset: u32,
    /// Its first value. Text has the type of its heap entry, whatever `ty` says.
    pub value: Value,
    /// Whether it holds the null handle, for which `value` is the empty string or list.
    pub is_null: bool,
}

/// A function's entry in the image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Empty in most images. It may hold control characters.
    pub name: String,
    /// The parameters' types.
    pub parameters: Vec<Type>,
    /// One for each parameter; empty in most images.
    pub parameter_names: Vec<String>,
    /// The result's type.
    pub result: Option<Type>,
}

/// An LSL state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// Empty in most images. It may hold control characters.
    pub name: String,
    event_mask: u64,
    first_handler: u32,
}

impl State {
    /// The body that handles `event` in this state.
    #[inline]
    pub fn handler(&self, event: impl Into<EventRef>) -> Option<BodyId> {
        let bit = 1u64 << event.into().bit();
        let earlier = (self.event_mask & (bit - 1)).count_ones();
        (self.event_mask & bit != 0).then_some(BodyId(self.first_handler + earlier))
    }

    /// Every handler, by ascending event bit.
    pub fn bodies(&self) -> impl Iterator<Item = BodyId> + use<> {
        (self.first_handler..self.first_handler + self.event_mask.count_ones()).map(BodyId)
    }

    /// Bit n is set if it handles the event with bit number n.
    pub fn event_mask(&self) -> u64 {
        self.event_mask
    }
}

/// A handler's entry in its state's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Handler {
    /// The number of its LSL state.
    pub state: u32,
    /// What it handles.
    pub event: EventRef,
    /// The bytes of its parameters and locals, as the table claims.
    pub frame_size: u32,
}

/// Why some bytes are not an image that can be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    /// The bytes are something else altogether.
    #[error("not an LSO image: {0}")]
    NotAnImage(&'static str),
    /// The older format, with 32-bit event masks.
    #[error("image version 0x0101 is not supported; compile the script again to get version 0x0200")]
    OldVersion,
    /// A version that never existed.
    #[error("unknown image version {0:#06x}; wanted 0x0200")]
    UnknownVersion(u32),
    /// A later release wrote it.
    #[error("the image's trailer has version {0}, which this release does not read; compile it again")]
    UnknownTrailerVersion(u32),
    /// The original engine saved it while a handler ran.
    #[error("the image was saved in mid-run (IP is {0:#x}, not 0); only fresh images can be loaded")]
    SavedInMidRun(u32),
    /// It is larger than we accept.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// It contradicts the format. The text says where and how.
    #[error("damaged image: {0}")]
    Damaged(String),
}

/// A parsed image.
#[derive(Clone)]
pub struct Image {
    bytes: Box<[u8]>,
    globals: Vec<Global>,
    functions: Vec<Function>,
    states: Vec<State>,
    handlers: Vec<Handler>,
    /// Where each body's code lies in `bytes`, by `BodyId`.
    code: Vec<Range<usize>>,
    trailer: Option<Trailer>,
    /// By `BodyId`, if there is a trailer.
    debug: Vec<BodyDebug>,
}

impl Image {
    /// Reads an image, which may come from anywhere.
    pub fn parse(bytes: &[u8]) -> Result<Image, ImageError> {
        read::read(bytes)
    }

    /// The bytes that it was parsed from.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The behaviour that it asks for. An image without a trailer is [`Dialect::Lso`].
    #[inline]
    pub fn dialect(&self) -> Dialect {
        if self.trailer.is_some() { Dialect::Mono } else { Dialect::Lso }
    }

    /// The builtins that it needs from its host, beyond LSL's own.
    #[inline]
    pub fn imports(&self) -> &[Signature] {
        self.trailer.as_ref().map_or(&[], |trailer| &trailer.imports)
    }

    /// The events that it handles beyond LSL's own.
    pub fn declared_events(&self) -> &[Signature] {
        self.trailer.as_ref().map_or(&[], |trailer| &trailer.events)
    }

    /// The builtin that `CALLLIB number` calls in this image.
    pub fn builtin(&self, number: u16) -> Option<BuiltinRef> {
        match number.checked_sub(FIRST_IMPORT) {
            Some(index) => (usize::from(index) < self.imports().len()).then_some(BuiltinRef::Import(index)),
            None => Builtin::by_number(number).map(BuiltinRef::Standard),
        }
    }

    /// The name, parameters and result of a builtin, which must be one of this image's.
    #[inline]
    pub fn builtin_signature(&self, builtin: BuiltinRef) -> &Signature {
        match builtin {
            BuiltinRef::Standard(builtin) => builtin.signature(),
            BuiltinRef::Import(index) => &self.imports()[usize::from(index)],
        }
    }

    /// The event of that name, among LSL's and those that it declares.
    pub fn event(&self, name: &str) -> Option<EventRef> {
        let declared = || self.declared_events().iter().position(|event| event.name == name);
        Event::by_name(name).map(EventRef::Standard).or_else(|| Some(EventRef::Declared(declared()? as u8)))
    }

    /// The name and parameters of an event, which must be one of this image's.
    #[inline]
    pub fn event_signature(&self, event: EventRef) -> &Signature {
        match event {
            EventRef::Standard(event) => event.signature(),
            EventRef::Declared(index) => &self.declared_events()[usize::from(index)],
        }
    }

    /// The names of the source files, which a line's `file` counts among.
    pub fn files(&self) -> &[String] {
        self.trailer.as_ref().map_or(&[], |trailer| &trailer.files)
    }

    /// A body's lines and locals, if there is a trailer.
    pub fn debug(&self, body: BodyId) -> Option<&BodyDebug> {
        self.debug.get(body.0 as usize)
    }

    /// The file and line that the code at an offset came from. The name may hold control characters.
    pub fn source_of(&self, body: BodyId, offset: u32) -> Option<(&str, u32)> {
        let lines = &self.debug(body)?.lines;
        let line = lines[..lines.partition_point(|line| line.offset <= offset)].last()?;
        Some((&self.trailer.as_ref()?.files[line.file as usize], line.line))
    }

    /// A register of the header, as it is in the file.
    pub fn register(&self, register: Register) -> u64 {
        register.read(&self.bytes)
    }

    /// What llGetStartParameter returns at first.
    pub fn start_parameter(&self) -> i32 {
        self.register(Register::PR) as i32
    }

    /// The globals, by ascending offset.
    pub fn globals(&self) -> &[Global] {
        &self.globals
    }

    /// The index of the global whose value covers the byte at this global operand.
    pub fn global_at(&self, offset: u32) -> Option<usize> {
        let index = self.globals.partition_point(|global| global.offset <= offset).checked_sub(1)?;
        let global = &self.globals[index];
        (offset - global.offset < global.ty.size()).then_some(index)
    }

    /// The functions, by number.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The LSL states, by number. There is at least one, and the first is `default`.
    pub fn states(&self) -> &[State] {
        &self.states
    }

    /// How many functions and handlers there are.
    pub fn body_count(&self) -> usize {
        self.code.len()
    }

    /// Every body, functions first.
    pub fn body_ids(&self) -> impl ExactSizeIterator<Item = BodyId> + use<> {
        (0..self.code.len() as u32).map(BodyId)
    }

    /// The table entry of `body`, unless it is a function.
    pub fn handler(&self, body: BodyId) -> Option<Handler> {
        self.handlers.get((body.0 as usize).checked_sub(self.functions.len())?).copied()
    }

    /// The code of `body`, which must be one of this image's.
    pub fn code(&self, body: BodyId) -> &[u8] {
        &self.bytes[self.code[body.0 as usize].clone()]
    }

    /// The parameters and the result of `body`, which must be one of this image's.
    pub fn body_types(&self, body: BodyId) -> (&[Type], Option<Type>) {
        match self.handler(body) {
            Some(handler) => (&self.event_signature(handler.event).parameters, None),
            None => {
                let function = &self.functions[body.0 as usize];
                (&function.parameters, function.result)
            }
        }
    }

    /// A name for `body` that is safe to show: `function 0`, `touch_start`, `state 1.timer`.
    pub fn body_name(&self, body: BodyId) -> String {
        match self.handler(body) {
            Some(Handler { state: 0, event, .. }) => self.event_signature(event).name.clone(),
            Some(Handler { state, event, .. }) => {
                format!("{}.{}", self.state_name(state), self.event_signature(event).name)
            }
            None => {
                let name = self.functions.get(body.0 as usize).map_or("", |function| &function.name);
                shown_name(name, || format!("function {}", body.0))
            }
        }
    }

    /// A name for an LSL state that is safe to show: `default`, `state 1`, or its own.
    pub fn state_name(&self, state: u32) -> String {
        if state == 0 {
            return "default".to_owned();
        }
        let name = self.states.get(state as usize).map_or("", |state| &state.name);
        shown_name(name, || format!("state {state}"))
    }

    /// A name for the global with this index that is safe to show: `global 0`, or its own.
    pub fn global_name(&self, index: usize) -> String {
        shown_name(self.globals.get(index).map_or("", |global| &global.name), || format!("global {index}"))
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Image")
            .field("globals", &self.globals)
            .field("functions", &self.functions)
            .field("states", &self.states)
            .finish_non_exhaustive()
    }
}
