//! The usual case of splitting a text: it is ASCII, and so short that one word has a bit for each of its places.

use super::lists::{free_list, outgrow, take_block};
use crate::Text;
use crate::bytes::{CHUNK, places_in_chunk};
use crate::layout::{
    self, BOXED, COUNTED, Header, ITEM_COST, KEY, LENGTH_SHIFT, LIST_COST, SHORT_TEXT, TEXT_COST,
};
use crate::meter::Meter;
use crate::text::storage;

/// The longest text that it takes. Its end is a place too.
pub const LONGEST_SPLIT: usize = 63;
/// No result counts more.
const MOST_COST: usize = LIST_COST + (LONGEST_SPLIT + 1) * (ITEM_COST + 1);

/// Such a text, as chunks that end inside it.
#[derive(Clone, Copy)]
pub struct Line {
    /// Its bytes.
    pub length: usize,
    chunks: [[u8; CHUNK]; 4],
    /// Where the first three end. The last ends with the text.
    ends: [usize; 3],
}

impl Line {
    /// A bit for each place of that byte.
    #[inline(always)]
    pub fn places_of(&self, byte: u8) -> u64 {
        let places = |chunk: usize| u64::from(places_in_chunk([self.chunks[chunk]], &[byte])[0]);
        let mut all =
            (places(0) << self.ends[0] | places(1) << self.ends[1] | places(2) << self.ends[2]) >> CHUNK;
        if self.length > 3 * CHUNK {
            all |= places(3) << (self.length - CHUNK);
        }
        all
    }
}

/// The parts of a [`Line`]: a bit for each place where one starts, and for each where one ends.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Pieces {
    pub starts: u64,
    pub ends: u64,
}

/// As [`List::build`](crate::List::build) of the [slices](crate::Padded::slice) that `find` chooses. They must lie in the
/// text. `capacity` is given its length.
#[inline(always)]
pub unsafe fn split(
    meter: &Meter,
    text: u64,
    capacity: impl Fn(usize) -> usize,
    find: impl Fn(Line) -> Option<Pieces>,
) -> Option<u64> {
    // SAFETY: each load ends inside the text, and starts in it or in its header.
    unsafe {
        if text & BOXED == 0 {
            let length = (text >> LENGTH_SHIFT) as usize & SHORT_TEXT;
            let chunks = [(u128::from(text >> 8) << 64 << ((64 - 8 * length) % 64)).to_le_bytes(); 4];
            let pieces = find(Line { length, chunks, ends: [length; 3] })?;
            return collect(
                meter,
                pieces,
                capacity(length),
                #[inline(always)]
                |start, end| {
                    Some(Text::ending_with(text >> 8 << 8 << (56 - 8 * end), end - start).into_bits())
                },
            );
        }
        let Header { length, summary: excess, .. } = *layout::header(text);
        let (length, bytes) = (length as usize, layout::payload::<u8>(layout::header(text)));
        (excess == 0 && length <= LONGEST_SPLIT).then_some(())?;
        let [first, second, third] = [length.min(CHUNK), length.min(2 * CHUNK), length.min(3 * CHUNK)];
        let chunk = |end: usize| bytes.add(end).sub(CHUNK).cast::<[u8; CHUNK]>().read();
        let chunks = [chunk(first), chunk(second), chunk(third), chunk(length)];
        let pieces = find(Line { length, chunks, ends: [first, second, third] })?;
        collect(
            meter,
            pieces,
            capacity(length),
            #[inline(always)]
            |start, end| {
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
                storage::takes_common_block(count).then_some(())?;
                let block = meter.take_block(storage::COMMON_BLOCK, TEXT_COST + count)?;
                storage::fill_common_block(block, bytes.add(start), count);
                Some(layout::handle(block, COUNTED))
            },
        )
    }
}

#[inline(always)]
unsafe fn collect(
    meter: &Meter,
    Pieces { mut starts, mut ends }: Pieces,
    capacity: usize,
    piece: impl Fn(usize, usize) -> Option<u64>,
) -> Option<u64> {
    (ends != 0 && meter.available.get() >= MOST_COST as i64).then_some(())?;
    // SAFETY: the list is ours, and each item goes to a spare place in it.
    unsafe {
        let mut header = take_block(meter, 0, if meter.can_spare() { capacity } else { 0 }, LIST_COST)?;
        let (mut length, mut summary) = (0, 0);
        while ends != 0 {
            if length == (*header).capacity {
                std::hint::cold_path();
                (*header).length = length;
                let Some(larger) = outgrow(meter, layout::handle(header, COUNTED), 1) else { break };
                header = larger;
            }
            let Some(item) = piece(starts.trailing_zeros() as usize, ends.trailing_zeros() as usize) else {
                break;
            };
            layout::payload::<u64>(header).add(length as usize).write(item);
            (starts, ends, length, summary) =
                (starts & starts.wrapping_sub(1), ends & (ends - 1), length + 1, summary | item as u32);
        }
        ((*header).length, (*header).summary) = (length, summary);
        meter.available.update(|available| available - ITEM_COST as i64 * i64::from(length));
        if ends != 0 {
            std::hint::cold_path();
            free_list(meter, layout::handle(header, COUNTED));
            return None;
        }
        Some(layout::handle(header, COUNTED))
    }
}
