//! The usual case of splitting a text: it is short and ASCII, and the separator is one byte.

use super::lists::{free_list, take_block};
use crate::Text;
use crate::bytes::{CHUNK, places_in_chunk};
use crate::layout::{
    self, BOXED, COUNTED, Header, ITEM_COST, KEY, LENGTH_SHIFT, LIST_COST, SHORT_TEXT, TEXT_COST,
};
use crate::meter::Meter;
use crate::text::storage;

/// The longest text that it takes. One word has a bit for each of its bytes, and for its end.
pub const LONGEST_SPLIT: usize = 63;

/// As [`List::build`](crate::List::build) of the [slices](crate::Padded::slice) between those bytes, or of those that are
/// not empty. `capacity` is given the text's length.
#[inline(always)]
pub unsafe fn split(
    meter: &Meter,
    text: u64,
    byte: u8,
    keeps_nulls: bool,
    capacity: impl Fn(usize) -> usize,
) -> Option<u64> {
    // SAFETY: each load ends inside the text, and starts in it or in its header.
    unsafe {
        if text & BOXED == 0 {
            let length = (text >> LENGTH_SHIFT) as usize & SHORT_TEXT;
            let [places] = places_in_chunk([u128::from(text >> 8).to_le_bytes()], &[byte]);
            let ends = u64::from(places) & ((1 << length) - 1) | 1 << length;
            let piece = |start: usize, end: usize| {
                Some(Text::ending_with(text >> 8 << 8 << (56 - 8 * end), end - start).into_bits())
            };
            return collect(meter, ends, keeps_nulls, capacity(length), piece);
        }
        let Header { length, summary: excess, .. } = *layout::header(text);
        let (length, bytes) = (length as usize, layout::payload::<u8>(layout::header(text)));
        (excess == 0 && length <= LONGEST_SPLIT).then_some(())?;
        let places_up_to = |end: usize| {
            u64::from(places_in_chunk([bytes.add(end).sub(CHUNK).cast::<[u8; CHUNK]>().read()], &[byte])[0])
        };
        let window = [1, 2, 3].map(|chunks| length.min(chunks * CHUNK));
        let mut ends =
            window.into_iter().fold(0, |all, end| all | places_up_to(end) << end) >> CHUNK | 1 << length;
        if length > 3 * CHUNK {
            ends |= places_up_to(length) << (length - CHUNK);
        }
        let piece = |start: usize, end: usize| {
            let count = end - start;
            if count <= SHORT_TEXT {
                return Some(
                    Text::ending_with(bytes.add(end).cast::<u64>().sub(1).read_unaligned(), count)
                        .into_bits(),
                );
            } else if count == length {
                layout::retain(text);
                return Some(text & !KEY);
            }
            let block = storage::is_word(count)
                .then(|| meter.take_block(storage::WORD_BLOCK, TEXT_COST + count))??;
            storage::write_word(block, bytes.add(start), count);
            Some(layout::handle(block, COUNTED))
        };
        collect(meter, ends, keeps_nulls, capacity(length), piece)
    }
}

/// The list of the pieces that end at the bits of `ends`. Each starts one byte after the end before it.
#[inline(always)]
unsafe fn collect(
    meter: &Meter,
    mut ends: u64,
    keeps_nulls: bool,
    capacity: usize,
    piece: impl Fn(usize, usize) -> Option<u64>,
) -> Option<u64> {
    // Where an end follows another, or the start, a piece is empty.
    let mut starts = ends << 1 | 1;
    if !keeps_nulls {
        (starts, ends) = (starts & !ends, ends & !starts);
    }
    let is_affordable = meter.available.get() >= MOST_COST as i64;
    (ends != 0 && is_affordable).then_some(())?;
    // SAFETY: the list is ours, and each item goes to a spare place in it.
    unsafe {
        let header = take_block(meter, 0, if meter.can_spare() { capacity } else { 0 }, LIST_COST)?;
        let (capacity, mut length, mut summary) = ((*header).capacity as usize, 0, 0);
        while ends != 0 && length < capacity {
            let Some(item) = piece(starts.trailing_zeros() as usize, ends.trailing_zeros() as usize) else {
                break;
            };
            layout::payload::<u64>(header).add(length).write(item);
            (starts, ends, length, summary) =
                (starts & starts.wrapping_sub(1), ends & (ends - 1), length + 1, summary | item as u32);
        }
        ((*header).length, (*header).summary) = (length as u32, summary);
        meter.available.update(|available| available - (ITEM_COST * length) as i64);
        if ends != 0 {
            std::hint::cold_path();
            free_list(meter, layout::handle(header, COUNTED));
            return None;
        }
        Some(layout::handle(header, COUNTED))
    }
}

/// No result counts more.
const MOST_COST: usize = LIST_COST + (LONGEST_SPLIT + 1) * (ITEM_COST + 1);
