//! Lays out an image exactly as the original compiler does.
//!
//! What it writes always parses, or it reports why not. It does not look at code.

use super::header::{HEADER_BYTES, ORIGINAL_MEMORY_BYTES, VERSION};
use super::heap::{put_entry, put_last_entry, put_payload};
use super::{BodyDebug, BodyId, Function, Image, Register, Trailer, trailer};
use crate::{Event, EventRef, Kind, Limit, Type, Value};

/// The contents of an image that is yet to be laid out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    /// The globals, in order.
    pub globals: Vec<GlobalDraft>,
    /// The functions, by number.
    pub functions: Vec<FunctionDraft>,
    /// The LSL states, by number. The first is `default`.
    pub states: Vec<StateDraft>,
    /// With one, the image is of the mono dialect.
    pub trailer: Option<Trailer>,
}

/// A global of a [`Draft`].
#[derive(Clone, Debug, PartialEq)]
pub struct GlobalDraft {
    /// The original compiler leaves it empty.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
    /// A value of the type's shape, or `None` for zero bytes and no heap entry. The original compiler
    /// writes all text as [`Value::String`].
    pub value: Option<Value>,
}

/// A function of a [`Draft`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionDraft {
    /// The original compiler leaves it empty.
    pub name: String,
    /// Each parameter's type and name. The original compiler leaves the names empty.
    pub parameters: Vec<(Type, String)>,
    /// The result's type.
    pub result: Option<Type>,
    /// Its instructions, encoded.
    pub code: Vec<u8>,
    /// Written only in a trailer.
    pub debug: BodyDebug,
}

/// An LSL state of a [`Draft`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateDraft {
    /// The original compiler leaves it empty.
    pub name: String,
    /// The handlers, in source order.
    pub handlers: Vec<HandlerDraft>,
}

/// A handler of a [`StateDraft`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HandlerDraft {
    /// What it handles.
    pub event: EventRef,
    /// The bytes of its parameters and locals.
    pub frame_size: u32,
    /// Its instructions, encoded.
    pub code: Vec<u8>,
    /// Written only in a trailer.
    pub debug: BodyDebug,
}

/// Why a [`Draft`] has no image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// There is no `default`.
    #[error("an image needs at least one state")]
    NoStates,
    /// A state has two handlers for this event.
    #[error("a state handles the event of bit {} twice", .0.bit())]
    DuplicateHandler(EventRef),
    /// The global with this index has a value of another shape, a nested list, or text with a NUL.
    #[error("global {0} cannot hold its initial value")]
    BadValue(usize),
    /// A name has a NUL in it.
    #[error("a name holds a NUL")]
    NulInName,
    /// It is larger than a reader accepts.
    #[error(transparent)]
    Limit(#[from] Limit),
}

impl Draft {
    /// The global operand of each global's value.
    pub fn global_offsets(&self) -> impl Iterator<Item = u32> {
        self.globals.iter().scan(0u32, |start, global| {
            let offset = start.saturating_add(6 + global.name.len() as u32);
            *start = offset.saturating_add(global.ty.size());
            Some(offset)
        })
    }

    /// Lays the image out. One without a trailer is padded to 16 KiB, as the original compiler does.
    pub fn write(&self) -> Result<Vec<u8>, WriteError> {
        let default = self.states.first().ok_or(WriteError::NoStates)?;
        let handlers: usize = self.states.iter().map(|state| state.handlers.len()).sum();
        Limit::Bodies.check(self.functions.len() + handlers)?;

        let mut image = Writer(vec![0; HEADER_BYTES]);
        let mut heap = Vec::new();
        image.mark(Register::GVR);
        for (index, global) in self.globals.iter().enumerate() {
            image.global(global, index, &mut heap)?;
        }
        image.mark(Register::GFR);
        image.functions(&self.functions)?;
        image.mark(Register::SR);
        image.states(&self.states)?;
        image.mark(Register::HR);
        put_last_entry(&mut heap);
        image.0.extend(heap);
        image.mark(Register::HP);

        Limit::ImageBytes.check(image.0.len())?;
        let memory = ORIGINAL_MEMORY_BYTES.max(image.0.len() + 1) as u64;
        match &self.trailer {
            Some(contents) => {
                Register::CE.write(&mut image.0, trailer::ANNOUNCEMENT);
                image.trailer(contents, &self.debug_by_body())?;
            }
            None => image.0.resize(ORIGINAL_MEMORY_BYTES.max(image.0.len()), 0),
        }
        let Writer(mut bytes) = image;
        for (register, value) in [
            (Register::TM, memory),
            (Register::VN, VERSION.into()),
            (Register::BP, memory - 1),
            (Register::SP, memory - 1),
            (Register::NCE, 1 << Event::STATE_ENTRY.bit()),
            (Register::NER, default.event_mask()?),
        ] {
            register.write(&mut bytes, value);
        }
        Ok(bytes)
    }

    fn debug_by_body(&self) -> Vec<&BodyDebug> {
        let handlers = self.states.iter().flat_map(|state| {
            let mut handlers: Vec<_> = state.handlers.iter().collect();
            handlers.sort_by_key(|handler| handler.event.bit());
            handlers.into_iter().map(|handler| &handler.debug)
        });
        self.functions.iter().map(|function| &function.debug).chain(handlers).collect()
    }
}

impl StateDraft {
    fn event_mask(&self) -> Result<u64, WriteError> {
        self.handlers.iter().try_fold(0u64, |mask, handler| match 1 << handler.event.bit() {
            bit if mask & bit == 0 => Ok(mask | bit),
            _ => Err(WriteError::DuplicateHandler(handler.event)),
        })
    }
}

impl From<&Image> for Draft {
    fn from(image: &Image) -> Draft {
        let debug = |body| image.debug(body).cloned().unwrap_or_default();
        let globals = image.globals.iter().map(|global| GlobalDraft {
            name: global.name.clone(),
            ty: global.ty,
            value: (!global.is_null).then(|| global.value.clone()),
        });
        let functions = image.functions.iter().zip(image.body_ids()).map(|(function, body)| {
            let Function { name, parameters, parameter_names, result } = function.clone();
            let parameters = parameters.into_iter().zip(parameter_names).collect();
            FunctionDraft { name, parameters, result, code: image.code(body).to_vec(), debug: debug(body) }
        });
        let states = image.states.iter().map(|state| {
            let mut bodies: Vec<BodyId> = state.bodies().collect();
            bodies.sort_by_key(|body| image.code[body.0 as usize].start);
            let handlers = bodies.into_iter().filter_map(|body| {
                let (handler, code) = (image.handler(body)?, image.code(body).to_vec());
                Some(HandlerDraft {
                    event: handler.event,
                    frame_size: handler.frame_size,
                    code,
                    debug: debug(body),
                })
            });
            StateDraft { name: state.name.clone(), handlers: handlers.collect() }
        });
        Draft {
            globals: globals.collect(),
            functions: functions.collect(),
            states: states.collect(),
            trailer: image.trailer.clone(),
        }
    }
}

pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    /// Points `register` at what is written next.
    fn mark(&mut self, register: Register) {
        let here = self.0.len() as u64;
        register.write(&mut self.0, here);
    }

    /// Appends so many zero bytes, and says where they start.
    fn reserve(&mut self, bytes: usize) -> usize {
        let start = self.0.len();
        self.0.resize(start + bytes, 0);
        start
    }

    fn patch(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Fills the u32 at `at` with the distance from `base` to what is written next.
    fn patch_distance(&mut self, at: usize, base: usize) {
        self.patch(at, &((self.0.len() - base) as u32).to_be_bytes());
    }

    pub(super) fn name(&mut self, name: &str) -> Result<(), WriteError> {
        self.text(name, Limit::NameBytes)
    }

    pub(super) fn text(&mut self, name: &str, limit: Limit) -> Result<(), WriteError> {
        limit.check(name.len())?;
        if name.contains('\0') {
            return Err(WriteError::NulInName);
        }
        self.0.extend(name.bytes().chain([0]));
        Ok(())
    }

    fn global(&mut self, global: &GlobalDraft, index: usize, heap: &mut Vec<u8>) -> Result<(), WriteError> {
        let start = self.reserve(4);
        self.0.push(global.ty.code());
        self.name(&global.name)?;
        self.patch_distance(start, start);
        let Some(value) = &global.value else {
            self.reserve(global.ty.size() as usize);
            return Ok(());
        };
        if !value.is_storable() || value.ty().shape() != global.ty.shape() {
            return Err(WriteError::BadValue(index));
        }
        match global.ty.shape().kind() {
            Kind::Word => put_payload(&mut self.0, value),
            Kind::Text | Kind::List => self.0.extend(put_entry(heap, value).to_be_bytes()),
        }
        // Globals may share a value, so the heap can outgrow the draft by far.
        Ok(Limit::ImageBytes.check(heap.len())?)
    }

    fn functions(&mut self, functions: &[FunctionDraft]) -> Result<(), WriteError> {
        if functions.is_empty() {
            return Ok(());
        }
        let section = self.reserve(4 + 4 * functions.len());
        self.patch(section, &(functions.len() as u32).to_be_bytes());
        for (index, function) in functions.iter().enumerate() {
            Limit::Parameters.check(function.parameters.len())?;
            self.patch_distance(section + 4 + 4 * index, section);
            let start = self.reserve(4);
            self.name(&function.name)?;
            self.0.push(function.result.map_or(0, Type::code));
            for (ty, name) in &function.parameters {
                self.0.push(ty.code());
                self.name(name)?;
            }
            self.0.push(0);
            self.patch_distance(start, start);
            self.0.extend(&function.code);
        }
        Ok(())
    }

    fn states(&mut self, states: &[StateDraft]) -> Result<(), WriteError> {
        let section = self.reserve(4 + 12 * states.len());
        self.patch(section, &(states.len() as u32).to_be_bytes());
        for (index, state) in states.iter().enumerate() {
            let mask = state.event_mask()?;
            let entry = section + 4 + 12 * index;
            self.patch_distance(entry, section);
            self.patch(entry + 4, &mask.to_be_bytes());
            let start = self.reserve(4);
            self.name(&state.name)?;
            self.patch_distance(start, start);

            let table = self.reserve(8 * state.handlers.len());
            for handler in &state.handlers {
                let entry = table + 8 * (mask & ((1 << handler.event.bit()) - 1)).count_ones() as usize;
                self.patch_distance(entry, table);
                self.patch(entry + 4, &handler.frame_size.to_be_bytes());
                let start = self.reserve(5);
                self.patch_distance(start, start);
                self.0.extend(&handler.code);
            }
        }
        Ok(())
    }
}
