//! Checks the values that a host hands to a script. The engine's safety rests on it.

use std::sync::Arc;

use lunatik_ir::{Ty, slots};
use lunatik_lso::{Type, Value};
use lunatik_value::{Balance, Packet};
use smallvec::SmallVec;

/// So many integers and floats wait for their handler or function without an allocation.
const INLINE_WORDS: usize = 4;

/// Values that are known to suit the parameters of a body.
#[derive(Clone, Debug)]
pub(crate) enum Arguments {
    /// Integers and floats, 32 bits each, from the low end up.
    Words { count: u32, low: u64, high: u64 },
    /// With the bytes of its texts.
    Packet(Packet, u32),
    /// With `has_detail`, the last is no argument, but the event's [detail](crate::Script::post_with).
    Values { values: Arc<[Value]>, has_detail: bool, bytes: u32 },
}

impl Arguments {
    pub const NONE: Self = Self::Words { count: 0, low: 0, high: 0 };

    /// The common case: a few integers and floats, each of the type that is wanted.
    #[inline(always)]
    pub fn words(values: &[Value], wanted: &[Type]) -> Option<Self> {
        if values.len() != wanted.len() || values.len() > INLINE_WORDS {
            return None;
        }
        // One wide number stays in the processor's registers. An array would be stored by the word and
        // loaded whole, which stalls.
        let mut packed = 0u128;
        for pair in values.iter().zip(wanted).rev() {
            let word = match pair {
                (Value::Integer(integer), Type::Integer) => *integer as u32,
                (Value::Float(float), Type::Float) => float.to_bits(),
                _ => return None,
            };
            packed = packed << 32 | u128::from(word);
        }
        Some(Self::Words { count: values.len() as u32, low: packed as u64, high: (packed >> 64) as u64 })
    }

    /// `name` is asked only for a message.
    pub fn check(values: &[Value], wanted: &[Type], name: impl Fn() -> String) -> Result<Self, CallError> {
        let general = || coerce_all(values, wanted, &name).map(|values| Self::general(values, false));
        Self::words(values, wanted).map_or_else(general, Ok)
    }

    /// From values that have exactly the types that are wanted.
    pub fn general(values: Arc<[Value]>, has_detail: bool) -> Self {
        let bytes_of = |value: &Value| match value {
            Value::String(text) | Value::Key(text) => text.len(),
            Value::List(items) => value.text_bytes() + size_of_val(&**items),
            Value::Integer(_) | Value::Float(_) | Value::Vector(_) | Value::Rotation(_) => 0,
        };
        let bytes: usize = values.iter().map(bytes_of).sum();
        Self::Values { values, has_detail, bytes: bytes.try_into().unwrap_or(u32::MAX) }
    }

    /// The same, and a list.
    pub fn with_detail(values: &[Value], detail: Value) -> Self {
        Self::general(values.iter().cloned().chain([detail]).collect(), true)
    }

    /// What its texts and lists hold.
    #[inline(always)]
    pub fn bytes(&self) -> u32 {
        if let Self::Values { bytes, .. } | Self::Packet(_, bytes) = self { *bytes } else { 0 }
    }

    /// About the bytes that it keeps allocated, erring high.
    pub fn footprint(&self) -> usize {
        if let Self::Words { .. } = self { 0 } else { footprint_of(1, self.bytes()) }
    }

    #[inline(always)]
    pub fn detail(&self) -> Option<&Value> {
        if let Self::Values { values, has_detail: true, .. } = self { values.last() } else { None }
    }

    /// Plain copies. `types` are the parameters that they suit.
    pub fn values(&self, types: &[Type]) -> SmallVec<[Value; INLINE_WORDS]> {
        match self {
            &Self::Words { low, high, .. } => {
                let value = |(&ty, word): (&Type, u64)| match ty {
                    Type::Float => Value::Float(f32::from_bits(word as u32)),
                    _ => Value::Integer(word as i32),
                };
                types.iter().zip([low, low >> 32, high, high >> 32]).map(value).collect()
            }
            Self::Packet(packet, _) => packet.values(types).collect(),
            Self::Values { values, .. } => values[..types.len()].into(),
        }
    }

    /// Writes copies, which the registers then own. On an error they own nothing.
    #[inline(always)]
    pub fn write(&self, registers: &mut [u64], balance: &mut Balance) -> lunatik_value::Result<()> {
        match self {
            &Self::Words { count, low, high } => {
                for (index, word) in [low, low >> 32, high, high >> 32].into_iter().enumerate() {
                    if index < count as usize {
                        registers[index] = (word as u32).into();
                    }
                }
                Ok(())
            }
            Self::Packet(packet, _) => balance.metered(
                #[inline(always)]
                || packet.write(registers),
            ),
            Self::Values { values, has_detail, .. } => {
                balance.metered(|| write_all(registers, &values[..values.len() - usize::from(*has_detail)]))
            }
        }
    }
}

/// The footprint of so many sets of arguments, whose texts and lists hold `bytes` in all.
#[inline]
pub(crate) fn footprint_of(count: usize, bytes: u32) -> usize {
    // A short text takes a header and some padding beside its place in a list.
    256 * count + bytes as usize * 5 / 2
}

/// Writes copies, as [`Arguments::write`] does.
#[inline(always)]
pub(crate) fn write_exact(
    registers: &mut [u64],
    values: &[Value],
    balance: &mut Balance,
) -> lunatik_value::Result<()> {
    for (index, value) in values.iter().enumerate() {
        registers[index] = match value {
            Value::Integer(integer) => (*integer as u32).into(),
            Value::Float(float) => float.to_bits().into(),
            _ => return balance.metered(|| write_all(registers, values)),
        };
    }
    Ok(())
}

/// Writes copies, which the registers then own. On an error they own nothing.
pub(crate) fn write_all(registers: &mut [u64], values: &[Value]) -> lunatik_value::Result<()> {
    let mut filled = 0;
    for value in values {
        if let Err(error) = slots::write(&mut registers[filled..], value) {
            let written = registers[..filled].iter().zip(Ty::flatten(values.iter().map(Value::ty)));
            // SAFETY: we wrote those.
            written.for_each(|(&bits, ty)| unsafe { slots::release(bits, ty) });
            return Err(error);
        }
        filled += Ty::members(value.ty()).len();
    }
    Ok(())
}

/// Why a script did not take a call, an event or a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum CallError {
    #[error("the script is in the middle of a handler")]
    Busy,
    #[error("the script has stopped on a fault; reset it first")]
    Faulted,
    #[error("there is no function {number}; the image has {count}, numbered from 0")]
    NoSuchFunction { number: u32, count: usize },
    #[error("there is no global {index}; the image has {count}")]
    NoSuchGlobal { index: usize, count: usize },
    #[error("the function cannot be called, as it does not verify: {0}")]
    Unverified(String),
    #[error("{0}")]
    Arguments(String),
    #[error("the value does not fit in the script's memory")]
    OutOfMemory,
    #[error("the script is not waiting for a builtin")]
    NotWaiting,
    #[error("the {0} image has no names for its globals and LSL states; compile it in the mono dialect")]
    Nameless(&'static str),
    #[error("the globals that are kept need at least {needed} bytes of memory, and the limit is {limit}")]
    Inheritance { needed: u64, limit: u32 },
}

/// Converts as LSL does without a cast, or says what the value is instead.
#[inline]
pub(crate) fn coerce(value: &mut Value, wanted: Type) -> Result<(), String> {
    match (&*value, wanted) {
        (Value::Integer(integer), Type::Float) => *value = Value::Float(*integer as f32),
        (Value::String(text), Type::Key) => *value = Value::Key(text.clone()),
        (Value::Key(text), Type::String) => *value = Value::String(text.clone()),
        (Value::List(items), Type::List) if items.iter().any(|item| item.ty() == Type::List) => {
            return Err("must not hold a list".to_owned());
        }
        (found, _) if found.ty() != wanted => {
            return Err(format!("must be of type {wanted}, not {}", found.ty()));
        }
        _ => {}
    }
    Ok(())
}

pub(crate) fn coerce_all(
    arguments: &[Value],
    wanted: &[Type],
    name: &dyn Fn() -> String,
) -> Result<Arc<[Value]>, CallError> {
    if arguments.len() != wanted.len() {
        let types = wanted.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let (name, found, plural) = (name(), arguments.len(), if wanted.len() == 1 { "" } else { "s" });
        return Err(CallError::Arguments(format!(
            "{name}({types}) takes {} argument{plural}, not {found}",
            wanted.len()
        )));
    }
    let mut arguments = Arc::<[Value]>::from(arguments);
    Arc::make_mut(&mut arguments).iter_mut().zip(wanted).enumerate().try_for_each(
        |(index, (argument, &ty))| {
            coerce(argument, ty)
                .map_err(|why| CallError::Arguments(format!("argument {} of {} {why}", index + 1, name())))
        },
    )?;
    Ok(arguments)
}
