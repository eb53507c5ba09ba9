//! The routines whose entries first try a [usual case](lunatik_value::usual).

use std::mem::ManuallyDrop;

use lunatik_library::range::within;
use lunatik_library::split::likely_pieces;
use lunatik_library::{cast, pieces, text};
use lunatik_value::layout::KEY;
use lunatik_value::{Element, Item, List, Meter, Text, usual};

use super::{REGISTER_ARGUMENTS, Routine};

/// The routine's result, or else `None` with nothing changed.
///
/// # Safety
/// As for the routine's entry.
#[inline(always)]
pub(super) unsafe fn usual_case(
    routine: Routine,
    meter: &Meter,
    [a, b, c, d]: [u64; REGISTER_ARGUMENTS],
) -> Option<u64> {
    use Routine::*;
    // SAFETY: the caller's promise. `text_of` and `list_of` only borrow.
    unsafe {
        let text_of = |bits| ManuallyDrop::new(Text::from_bits(bits));
        let list_of = |bits| ManuallyDrop::new(List::from_bits(bits));
        match routine {
            AppendText => usual::append(meter, a, b),
            Concatenate => usual::concat(meter, a, b),
            AppendInteger => usual::append(meter, a, cast::short_integer(b as i32)?.into_bits()),
            SubString => usual::keep(meter, a, |_, length| within(b as i32, c as i32, length)),
            CopyPart => usual::copy_part(meter, a, |length| within(b as i32, c as i32, length)),
            DeleteSubString => usual::keep(meter, a, |_, length| match within(b as i32, c as i32, length)? {
                cut if cut.start == 0 => Some(cut.end..length),
                cut => (cut.end == length).then_some(0..cut.start),
            }),
            SubStringOfSum => usual::keep_of_sum(meter, a, b, |length| within(c as i32, d as i32, length)),
            CodeAt => text_of(a).early_character(b as u32 as usize).map(u64::from),
            Trim => usual::keep(meter, a, |byte, length| text::briefly_unspaced(byte, length, b as i32)),
            ToUpper | ToLower => text_of(a).unboxed_in_case(routine == ToUpper).map(Text::into_bits),
            TextToInteger => cast::packed_integer(text_of(a).as_packed()?).map(|it| u64::from(it as u32)),
            FromCode if a as u32 >= 0x80 => usual::character(meter, text::character_of(a as u32)),
            IntegerAt => {
                let list = list_of(a);
                let Element::String(text) = list.get(b as u32 as usize)?.get() else { return None };
                cast::packed_integer(text.as_packed()?).map(|it| u64::from(it as u32))
            }
            StringAt => {
                let Element::Integer(integer) = list_of(a).get(b as u32 as usize)?.get() else { return None };
                cast::short_integer(integer).map(Text::into_bits)
            }
            SubList => usual::copy_items(meter, a, |length| within(b as i32, c as i32, length)),
            DeleteSubList => usual::remove_items(meter, a, |length| within(b as i32, c as i32, length)),
            AppendList => usual::append_items(meter, a, b, |length| Some(0..length)),
            AppendPart => usual::append_items(meter, a, b, |length| within(c as i32, d as i32, length)),
            SplitAt => usual::split(
                meter,
                a,
                likely_pieces,
                #[inline(always)]
                |line| pieces::at_separator(line, &text_of(b), c as i32 != 0),
            ),
            Parse | ParseKeepingNulls => usual::split(
                meter,
                a,
                likely_pieces,
                #[inline(always)]
                |line| pieces::at_bytes(line, &list_of(b), &list_of(c), routine == ParseKeepingNulls),
            ),
            FromCsv => usual::split(meter, a, likely_pieces, pieces::at_commas),
            Reserve => usual::reserve(meter, a, usize::from(b as u8)),
            FindInteger => usual::find(a, Item::integer(b as i32).into_bits()),
            FindString => usual::find(a, b & !KEY),
            PushInteger => usual::push(meter, a, Item::integer(b as i32).into_bits()),
            PushFloat => usual::push(meter, a, Item::float(f32::from_bits(b as u32)).into_bits()),
            PushString => usual::push(meter, a, b & !KEY),
            PushKey => usual::push(meter, a, b | KEY),
            PushAsMade => usual::push(meter, a, b),
            PushVector => usual::push_vector(meter, a, [b, c, d].map(|bits| f32::from_bits(bits as u32))),
            _ => None,
        }
    }
}
