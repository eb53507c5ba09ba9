//! How both tiers call a typed Rust function of the library.
//!
//! Every word and handle travels as 64 bits. The first [`REGISTER_ARGUMENTS`] are arguments of the call
//! and the rest lie at `extra`. The first member of the result is returned, and the rest go to `extra`.
//! A routine that runs out of memory exhausts the meter and returns zero, which is a valid handle.

use lunatik_lso::Dialect;
use lunatik_value::{List, Meter, OutOfMemory, Text};

use super::Routine;
use crate::ty::Ty;

/// How many arguments a routine takes in registers.
pub const REGISTER_ARGUMENTS: usize = 4;

/// The most words that a routine reads or writes at `extra`.
pub const EXTRA_WORDS: usize = 8;

/// The entry of any routine. The meter is the one that is installed.
pub type Entry = unsafe extern "C" fn(&Meter, u64, u64, u64, u64, extra: *mut u64) -> u64;

/// The most arguments that a [`FloatEntry`] takes.
pub const FLOAT_ARGUMENTS: usize = 8;

/// A second entry of a routine that takes and gives only floats, which then stay in their own registers.
pub type FloatEntry =
    unsafe extern "C" fn(&Meter, extra: *mut u64, f32, f32, f32, f32, f32, f32, f32, f32) -> f32;

/// Stands between code and the routines that it calls.
pub trait Interceptor {
    /// Must do what the routine's [`Entry`] does.
    ///
    /// # Safety
    /// As for that entry.
    unsafe fn call(
        routine: Routine,
        meter: &Meter,
        arguments: [u64; REGISTER_ARGUMENTS],
        extra: *mut u64,
    ) -> u64;
}

pub(super) unsafe extern "C" fn intercept<I: Interceptor, const NUMBER: usize>(
    meter: &Meter,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    extra: *mut u64,
) -> u64 {
    // SAFETY: this is that routine's entry.
    unsafe { I::call(Routine::ALL[NUMBER], meter, [a, b, c, d], extra) }
}

#[rustfmt::skip]
pub(super) unsafe extern "C" fn intercept_floats<I: Interceptor, const NUMBER: usize>(
    meter: &Meter, extra: *mut u64, a: f32, b: f32, c: f32, d: f32, e: f32, f: f32, g: f32, h: f32,
) -> f32 {
    let (routine, floats) = (Routine::ALL[NUMBER], [a, b, c, d, e, f, g, h]);
    // SAFETY: likewise.
    unsafe { with_floats(floats, extra, routine.results().len(), |words, extra| I::call(routine, meter, words, extra)) }
}

/// Does the work of a [`FloatEntry`] whose result has so many members, by what an [`Entry`] does.
///
/// # Safety
/// `extra` has the capacity for all members but the first.
#[inline(always)]
pub(super) unsafe fn with_floats(
    floats: [f32; FLOAT_ARGUMENTS],
    extra: *mut u64,
    members: usize,
    entry: impl FnOnce([u64; REGISTER_ARGUMENTS], *mut u64) -> u64,
) -> f32 {
    let [a, b, c, d, mut rest @ ..] = floats.map(|float| u64::from(float.to_bits()));
    let first = entry([a, b, c, d], rest.as_mut_ptr());
    for (index, &member) in rest[..members - 1].iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { extra.add(index).cast::<u32>().write(member as u32) }
    }
    f32::from_bits(first as u32)
}

/// A parameter of a routine.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The type of each of its members.
    pub ty: Ty,
    pub(crate) members: usize,
    /// Whether the routine takes over the caller's reference.
    pub is_consumed: bool,
    /// Whether it is no argument of the script's, but the image's dialect.
    pub(crate) is_dialect: bool,
}

impl Parameter {
    const fn of(ty: Ty) -> Self {
        Self { ty, members: 1, is_consumed: false, is_dialect: false }
    }
}

pub(super) struct Arguments {
    pub registers: [u64; REGISTER_ARGUMENTS],
    pub extra: *mut u64,
}

impl Arguments {
    /// # Safety
    /// The call has that many arguments left.
    #[inline(always)]
    unsafe fn next(&self, taken: &mut usize) -> u64 {
        *taken += 1;
        // SAFETY: the caller's promise.
        self.registers
            .get(*taken - 1)
            .copied()
            .unwrap_or_else(|| unsafe { *self.extra.add(*taken - 1 - REGISTER_ARGUMENTS) })
    }
}

pub(super) trait Argument<'a> {
    const PARAMETER: Parameter;

    /// An argument that is borrowed lies in `home`.
    ///
    /// # Safety
    /// The next arguments are as `PARAMETER` describes.
    unsafe fn take(arguments: &Arguments, taken: &mut usize, home: &'a mut u64) -> Self;
}

macro_rules! arguments {
    ($($ty:ty = $parameter:expr, |$bits:ident| $convert:expr;)*) => {$(
        impl<'a> Argument<'a> for $ty {
            const PARAMETER: Parameter = $parameter;

            #[inline(always)]
            unsafe fn take(arguments: &Arguments, taken: &mut usize, $bits: &'a mut u64) -> Self {
                // SAFETY: the verifier proved the argument's kind, and both handle types are bare bits.
                unsafe {
                    *$bits = arguments.next(taken);
                    $convert
                }
            }
        }
    )*};
}

arguments! {
    i32 = Parameter::of(Ty::Int), |bits| *bits as i32;
    u8 = Parameter::of(Ty::Int), |bits| *bits as u8;
    bool = Parameter::of(Ty::Int), |bits| *bits as i32 != 0;
    f32 = Parameter::of(Ty::Float), |bits| f32::from_bits(*bits as u32);
    &'a Text = Parameter::of(Ty::Text), |bits| &*std::ptr::from_ref(bits).cast();
    &'a List = Parameter::of(Ty::List), |bits| &*std::ptr::from_ref(bits).cast();
    Text = Parameter { is_consumed: true, ..Parameter::of(Ty::Text) }, |bits| Text::from_bits(*bits);
    List = Parameter { is_consumed: true, ..Parameter::of(Ty::List) }, |bits| List::from_bits(*bits);
    Dialect = Parameter { is_dialect: true, ..Parameter::of(Ty::Int) },
        |bits| if *bits as i32 == Dialect::Lso as i32 { Dialect::Lso } else { Dialect::Mono };
}

impl<'a, const N: usize> Argument<'a> for [f32; N] {
    const PARAMETER: Parameter = Parameter { members: N, ..Parameter::of(Ty::Float) };

    #[inline(always)]
    unsafe fn take(arguments: &Arguments, taken: &mut usize, _: &'a mut u64) -> Self {
        // SAFETY: the caller's promise.
        std::array::from_fn(|_| unsafe { f32::take(arguments, taken, &mut 0) })
    }
}

pub(super) trait Returned {
    const TYPES: &[Ty];
    const ALLOCATES: bool = false;

    /// # Safety
    /// `extra` has the capacity for all members but the first.
    unsafe fn give(self, extra: *mut u64) -> u64;
}

macro_rules! results {
    ($($ty:ty = $member:ident, |$value:ident| $convert:expr;)*) => {$(
        impl Returned for $ty {
            const TYPES: &[Ty] = &[Ty::$member];

            #[inline(always)]
            unsafe fn give(self, _: *mut u64) -> u64 {
                let $value = self;
                $convert
            }
        }
    )*};
}

results! {
    i32 = Int, |integer| u64::from(integer as u32);
    bool = Int, |holds| u64::from(holds);
    f32 = Float, |float| u64::from(float.to_bits());
    Text = Text, |text| text.into_bits();
    List = List, |list| list.into_bits();
}

impl<const N: usize> Returned for [f32; N] {
    const TYPES: &[Ty] = &[Ty::Float; N];

    #[inline(always)]
    unsafe fn give(self, extra: *mut u64) -> u64 {
        for (index, member) in self[1..].iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { extra.add(index).write(member.to_bits().into()) }
        }
        self[0].to_bits().into()
    }
}

impl Returned for (List, i32) {
    const TYPES: &[Ty] = &[Ty::List, Ty::Int];

    #[inline(always)]
    unsafe fn give(self, extra: *mut u64) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { extra.write(u64::from(self.1 as u32)) };
        self.0.into_bits()
    }
}

impl<T: Returned> Returned for Result<T, OutOfMemory> {
    const TYPES: &[Ty] = T::TYPES;
    const ALLOCATES: bool = true;

    #[inline(always)]
    unsafe fn give(self, extra: *mut u64) -> u64 {
        match self {
            // SAFETY: the caller's promise.
            Ok(value) => unsafe { value.give(extra) },
            Err(why) => {
                Meter::exhaust(why);
                0
            }
        }
    }
}

/// Makes the `Routine` enum and its table from lines of `Name "builtin"? (types) -> type = function;`.
macro_rules! routines {
    ($($name:ident $($builtin:literal)? ($($parameter:ty),*) -> $result:ty = $function:expr;)*) => {
        /// A pure function of the library: its result depends on its arguments alone.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        #[allow(missing_docs)]
        pub enum Routine { $($name,)* }

        /// How many routines there are.
        pub const COUNT: usize = [$(Routine::$name,)*].len();

        /// Each is named after its routine, for the sake of profilers.
        #[allow(non_snake_case)]
        mod entries {
            use super::*;

            $(pub(super) mod $name {
                use super::*;

                #[inline(always)]
                unsafe fn run(registers: [u64; REGISTER_ARGUMENTS], extra: *mut u64) -> u64 {
                    let (arguments, mut taken) = (abi::Arguments { registers, extra }, 0);
                    // SAFETY: both tiers pass what `DESCRIPTIONS` says, and it comes from the same types.
                    unsafe {
                        let result: $result = $function($(<$parameter>::take(&arguments, &mut taken, &mut 0)),*);
                        result.give(extra)
                    }
                }

                #[inline(never)]
                pub unsafe extern "C" fn general(_: &Meter, a: u64, b: u64, c: u64, d: u64, extra: *mut u64) -> u64 {
                    // SAFETY: the caller's promise.
                    unsafe { run([a, b, c, d], extra) }
                }

                pub unsafe extern "C" fn entry(meter: &Meter, a: u64, b: u64, c: u64, d: u64, extra: *mut u64) -> u64 {
                    // SAFETY: the caller's promise.
                    unsafe {
                        match usual::usual_case(Routine::$name, meter, [a, b, c, d]) {
                            Some(result) => result,
                            None => general(meter, a, b, c, d, extra),
                        }
                    }
                }

                pub unsafe extern "C" fn float_entry(
                    _: &Meter, extra: *mut u64, a: f32, b: f32, c: f32, d: f32, e: f32, f: f32, g: f32, h: f32,
                ) -> f32 {
                    let floats = [a, b, c, d, e, f, g, h];
                    // SAFETY: the caller's promise.
                    unsafe { abi::with_floats(floats, extra, <$result>::TYPES.len(), #[inline(always)] |a, b| run(a, b)) }
                }
            })*
        }

        /// Where code finds them.
        pub static TABLE: Table = Table {
            entries: [$(entries::$name::entry,)*],
            float_entries: [$(if Routine::$name.is_of_floats() { Some(entries::$name::float_entry) } else { None },)*],
        };

        /// The entries that try no usual case.
        #[cfg(test)]
        static GENERAL: [Entry; COUNT] = [$(entries::$name::general,)*];

        /// A table to use in place of [`TABLE`], whose entries all lead to `I`.
        pub const fn intercepted<I: Interceptor>() -> Table {
            Table {
                entries: [$(abi::intercept::<I, { Routine::$name as usize }>,)*],
                float_entries: [$(match Routine::$name.is_of_floats() {
                    true => Some(abi::intercept_floats::<I, { Routine::$name as usize }>),
                    false => None,
                },)*],
            }
        }

        static DESCRIPTIONS: [Description; COUNT] = [$(Description {
            parameters: &[$(<$parameter>::PARAMETER),*],
            results: <$result>::TYPES,
            allocates: <$result>::ALLOCATES,
        },)*];

        impl Routine {
            const ALL: [Self; COUNT] = [$(Self::$name,)*];

            /// The builtin that it is.
            pub fn builtin_name(self) -> Option<&'static str> {
                [$(None$(.or(Some($builtin)))?,)*][self as usize]
            }

            /// The routine that is that builtin.
            pub(crate) fn of(builtin: Builtin) -> Option<Self> {
                match builtin.name() {
                    $($($builtin => Some(Self::$name),)?)*
                    _ => None,
                }
            }
        }
    };
}

pub(super) use routines;
