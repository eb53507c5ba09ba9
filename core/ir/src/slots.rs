//! Values in 64-bit slots, as registers and globals hold them, and their plain copies.
//!
//! A word is in the low half of its slot, and the high half means nothing. Members run x, y, z, s.

use std::iter::once_with;
use std::mem::ManuallyDrop;

use lunatik_lso::{Type, Value};
use lunatik_value::{
    Element, Item, LONG_TEXT, List, Meter, Result, Text, ValueRef, ensure_scratch, spend_fuel,
};

use crate::ty::Ty;

/// What a plain value takes, with a text that is no longer.
const PLAIN_ITEM_BYTES: usize = size_of::<Value>() + 2 * size_of::<usize>() + LONG_TEXT;

/// Writes a copy of `value`, which the slots then own. A list in it must hold no list.
#[inline]
pub fn write(slots: &mut [u64], value: &Value) -> Result<()> {
    let mut floats = |members: &[f32]| {
        slots.iter_mut().zip(members).for_each(|(slot, member)| *slot = member.to_bits().into());
    };
    match value {
        Value::Float(float) => floats(&[*float]),
        Value::Vector(members) => floats(members),
        Value::Rotation(members) => floats(members),
        Value::Integer(integer) => slots[0] = u64::from(*integer as u32),
        Value::String(text) => slots[0] = Text::new(text)?.into_bits(),
        Value::Key(text) => slots[0] = Text::new(text)?.with_key_mark(true).into_bits(),
        Value::List(values) => slots[0] = List::copy_of(values[..].into())?.into_bits(),
    }
    Ok(())
}

/// A plain copy of the value in the first slots.
///
/// # Safety
/// They hold a live value of that type.
#[inline]
pub unsafe fn read(slots: &[u64], ty: Type) -> Value {
    assert!(slots.len() >= Ty::members(ty).len());
    // SAFETY: the caller's promise.
    unsafe { borrow(slots.as_ptr(), ty) }.to_value()
}

/// The value in the slots from `first` on.
///
/// # Safety
/// They hold a live value of that type, and keep it for `'a`.
#[inline(always)]
pub unsafe fn borrow<'a>(first: *const u64, ty: Type) -> ValueRef<'a> {
    // SAFETY: the caller's promise; a text and a list are bare handles.
    unsafe {
        let float = |index: usize| f32::from_bits(*first.add(index) as u32);
        match ty {
            Type::Integer => ValueRef::Integer(*first as i32),
            Type::Float => ValueRef::Float(float(0)),
            Type::String => ValueRef::String((*first.cast::<Text>()).as_str()),
            Type::Key => ValueRef::Key((*first.cast::<Text>()).as_str()),
            Type::Vector => ValueRef::Vector(std::array::from_fn(float)),
            Type::Rotation => ValueRef::Rotation(std::array::from_fn(float)),
            Type::List => ValueRef::List((&*first.cast::<List>())[..].into()),
        }
    }
}

/// Adds plain copies of consecutive values to `values`. The slots give them up.
///
/// If the host has no memory for a copy, the meter is exhausted.
///
/// # Safety
/// They own values of those types, which `meter` counts.
#[inline(always)]
pub unsafe fn take_all(mut slots: &[u64], types: &[Type], meter: &Meter, values: &mut Vec<Value>) {
    for &ty in types {
        // Numbers are built in place, since a copy of a value that was just written stalls the processor.
        match ty {
            Type::Integer => values.extend(once_with(|| Value::Integer(slots[0] as i32))),
            Type::Float => values.extend(once_with(|| Value::Float(f32::from_bits(slots[0] as u32)))),
            // SAFETY: the caller's promise.
            _ => values.push(unsafe { take(slots, ty, meter) }),
        }
        slots = &slots[Ty::members(ty).len()..];
    }
}

/// # Safety
/// As for [`take_all`].
#[inline(never)]
unsafe fn take(slots: &[u64], ty: Type, meter: &Meter) -> Value {
    let first = Ty::members(ty)[0];
    // SAFETY: the caller's promise.
    meter.install(|| unsafe {
        // The host will copy, print or send all of it, on this script's time.
        spend_fuel(weight(slots[0], first, usize::MAX).saturating_mul(if ty == Type::List { 64 } else { 1 }));
        let value = match ensure_scratch(copy_bytes(slots[0], first, meter)) {
            Ok(()) => read(slots, ty),
            Err(why) => {
                Meter::exhaust(why);
                Value::Integer(0)
            }
        };
        release(slots[0], first);
        value
    })
}

/// About the most that a plain copy of a value allocates. A builtin may make another of a text.
///
/// # Safety
/// `bits` is a live value of that type, which `meter` counts.
unsafe fn copy_bytes(bits: u64, ty: Ty, meter: &Meter) -> usize {
    // SAFETY: the caller's promise.
    let [items, all] = [0, usize::MAX].map(|enough| unsafe { weight(bits, ty, enough) });
    // A long text is copied once, however often a list holds it.
    if ty == Ty::List { PLAIN_ITEM_BYTES * items + all.min(meter.balance().held_bytes()) } else { 2 * all }
}

/// About the bytes that plain values keep allocated, erring high.
pub fn plain_bytes(values: &[Value]) -> usize {
    let mut seen = rustc_hash::FxHashSet::default();
    let members = values.iter().flat_map(|value| match value {
        Value::List(items) => &items[..],
        single => std::slice::from_ref(single),
    });
    let text_bytes = |value: &Value| match value {
        Value::String(text) | Value::Key(text) if text.len() > LONG_TEXT && seen.insert(text.as_ptr()) => {
            text.len() + text.len() / 4
        }
        _ => 0,
    };
    let count = values.len() + members.clone().count();
    PLAIN_ITEM_BYTES * count + members.map(text_bytes).sum::<usize>()
}

/// Gives up a reference, if the value is a text or a list.
///
/// # Safety
/// The caller owns `bits`, a value of that type, and gives it up.
#[inline(always)]
pub unsafe fn release(bits: u64, ty: Ty) {
    // SAFETY: the caller's promise.
    unsafe {
        match ty {
            Ty::Text => drop(Text::from_bits(bits)),
            Ty::List => drop(List::from_bits(bits)),
            Ty::Word | Ty::Int | Ty::Float | Ty::Double => {}
        }
    }
}

/// How many bytes and items a value is made of. Of a list with more than `enough` items, only those count.
///
/// # Safety
/// `bits` is a live value of that type.
pub unsafe fn weight(bits: u64, ty: Ty, enough: usize) -> usize {
    let of_item = |item: &Item| match item.get() {
        Element::String(text) | Element::Key(text) => 1 + text.len(),
        _ => 1,
    };
    // SAFETY: the caller's promise; the handle is only borrowed.
    unsafe {
        match ty {
            Ty::Text => ManuallyDrop::new(Text::from_bits(bits)).len(),
            Ty::List => {
                let list = ManuallyDrop::new(List::from_bits(bits));
                if list.len() > enough { list.len() } else { list.iter().map(of_item).sum() }
            }
            Ty::Word | Ty::Int | Ty::Float | Ty::Double => 0,
        }
    }
}
