//! The usual cases for texts.

use std::ops::Range;

use crate::Text;
use crate::bytes::{SHORT_COPY, copy_short};
use crate::layout::{self, BOXED, COUNTED, Header, KEY, SHORT_TEXT, TEXT_COST};
use crate::meter::Meter;
use crate::text::storage::{self, SLACK};

/// What the header of a text says, or would say if it had one.
#[derive(Clone, Copy)]
struct Measure {
    length: usize,
    excess: u32,
}

#[inline(always)]
unsafe fn measure(text: u64) -> Measure {
    if text & BOXED == 0 {
        return Measure { length: (text >> layout::LENGTH_SHIFT) as usize & SHORT_TEXT, excess: 0 };
    }
    // SAFETY: a boxed handle points to a header.
    let Header { length, summary, .. } = unsafe { *layout::header(text) };
    Measure { length: length as usize, excess: summary }
}

/// Copies a text of at most [`SHORT_COPY`] bytes. One that is in its handle overwrites [`SLACK`] bytes.
#[inline(always)]
unsafe fn put(text: u64, length: usize, to: *mut u8) {
    // SAFETY: the callers leave that room.
    unsafe {
        match text & BOXED {
            0 => to.cast::<u64>().write_unaligned(text >> 8),
            _ => copy_short(layout::payload(layout::header(text)), to, length),
        }
    }
}

/// A small block from the cache, as [`storage::allocate`] gives.
#[inline(always)]
unsafe fn allocate(
    meter: &Meter,
    Measure { length, excess }: Measure,
    spare: usize,
    credit: usize,
) -> Option<*mut Header> {
    // SAFETY: the meter is installed.
    storage::try_allocate(
        length,
        excess,
        spare,
        credit,
        #[inline(always)]
        |size, charged| unsafe { meter.take_block(size, charged) },
    )
}

/// Frees a text whose count has reached zero, of which the script gets so many bytes back. Gives `result`, so that it
/// can be the last call of a function.
#[inline(never)]
unsafe extern "C" fn free_then(meter: &Meter, header: *mut Header, refunded: usize, result: u64) -> u64 {
    #[inline(never)]
    unsafe extern "C" fn in_general(_: &Meter, header: *mut Header, refunded: usize, result: u64) -> u64 {
        // SAFETY: nothing refers to the text.
        unsafe { storage::free(header, refunded) };
        result
    }
    // SAFETY: likewise.
    unsafe {
        if try_free(meter, header, refunded) { result } else { in_general(meter, header, refunded, result) }
    }
}

#[inline(always)]
unsafe fn try_free(meter: &Meter, header: *mut Header, refunded: usize) -> bool {
    // SAFETY: nothing refers to the text, and its block starts so far before it.
    unsafe {
        storage::small_block(&*header)
            .is_some_and(|(cut, size)| meter.keep_block(header.byte_sub(cut), size, refunded))
    }
}

/// Gives up a text, and gives `result`.
#[inline(always)]
unsafe fn release_then(meter: &Meter, text: u64, result: u64) -> u64 {
    let header = layout::header(text);
    // SAFETY: the caller owns the text.
    unsafe {
        match layout::release(text) {
            true => free_then(meter, header, TEXT_COST + (*header).length as usize, result),
            false => result,
        }
    }
}

/// As [`Text::free`].
pub unsafe extern "C" fn free_text(meter: &Meter, text: u64) {
    // SAFETY: it was the last handle.
    unsafe {
        if !try_free(meter, layout::header(text), TEXT_COST + (*layout::header(text)).length as usize) {
            Text::free(text);
        }
    }
}

/// The usual case of [`storage::may_cut`].
#[inline(always)]
fn may_cut_small(meter: &Meter, header: &Header, front: usize) -> bool {
    storage::is_small(header) && storage::stays_in_first_half(header, front) && meter.can_spare()
}

/// As [`Text::keep`] of a copy of the handle, for an ASCII text. `choose` is given the length.
#[inline(always)]
pub unsafe fn copy_part(
    meter: &Meter,
    text: u64,
    choose: impl FnOnce(usize) -> Option<Range<usize>>,
) -> Option<u64> {
    // SAFETY: the range is checked against the text's length.
    unsafe {
        let Measure { length: whole, excess: 0 } = measure(text) else { return None };
        let Range { start, end } =
            choose(whole).filter(|kept| kept.start <= kept.end && kept.end <= whole)?;
        let (length, bytes) = (end - start, layout::payload::<u8>(layout::header(text)));
        if text & BOXED == 0 {
            return Some(Text::ending_with(text >> 8 << 8 << (56 - 8 * end), length).into_bits());
        } else if length <= SHORT_TEXT {
            return Some(
                Text::ending_with(bytes.add(end).cast::<u64>().sub(1).read_unaligned(), length).into_bits(),
            );
        }
        (storage::takes_common_block(length) && length < whole).then_some(())?;
        let copy = meter.take_block(storage::COMMON_BLOCK, TEXT_COST + length)?;
        storage::fill_common_block(copy, bytes.add(start), length);
        Some(layout::handle(copy, COUNTED))
    }
}

/// As [`Text::keep`], for an ASCII text. `choose` is given a way to read a byte, and the length.
#[inline(always)]
pub unsafe fn keep(
    meter: &Meter,
    text: u64,
    choose: impl FnOnce(&dyn Fn(usize) -> u8, usize) -> Option<Range<usize>>,
) -> Option<u64> {
    // SAFETY: each range is checked against the text's length.
    unsafe {
        let Measure { length: whole, excess: 0 } = measure(text) else { return None };
        let within = |kept: &Range<usize>| kept.start <= kept.end && kept.end <= whole;
        if text & BOXED == 0 {
            let Range { start, end } =
                choose(&|at| (text >> 8 >> (8 * (at & 7))) as u8, whole).filter(within)?;
            return Some(Text::ending_with(text >> 8 << 8 << (56 - 8 * end), end - start).into_bits());
        }
        let (header, bytes) = (layout::header(text), layout::payload::<u8>(layout::header(text)));
        let Range { start, end } =
            choose(&|at| if at < whole { *bytes.add(at) } else { 0 }, whole).filter(within)?;
        let length = end - start;
        if length <= SHORT_TEXT {
            let short = Text::ending_with(bytes.add(end).cast::<u64>().sub(1).read_unaligned(), length);
            Some(release_then(meter, text, short.into_bits()))
        } else if length == whole {
            Some(text & !KEY)
        } else if layout::is_unique(text) {
            may_cut_small(meter, &*header, start).then_some(())?;
            meter.discharge(whole - length, 0);
            Some(layout::handle(storage::cut_small(header, start, length, 0), COUNTED))
        } else {
            storage::takes_common_block(length).then_some(())?;
            let copy = meter.take_block(storage::COMMON_BLOCK, TEXT_COST + length)?;
            storage::fill_common_block(copy, bytes.add(start), length);
            layout::release(text);
            Some(layout::handle(copy, COUNTED))
        }
    }
}

/// As [`Text::keep`] of the head and [`Text::push_characters`] of the tail, for ASCII. It takes a head that is unique, is
/// kept to its end, and has room.
#[inline(always)]
pub unsafe fn keep_of_sum(
    meter: &Meter,
    head: u64,
    tail: u64,
    choose: impl FnOnce(usize) -> Option<Range<usize>>,
) -> Option<u64> {
    // SAFETY: the range is checked against both lengths, and the copy has its room.
    unsafe {
        let header = layout::is_unique(head).then(|| layout::header(head))?;
        let (Measure { length: seam, excess: 0 }, Measure { length: rest, excess: 0 }) =
            (measure(head), measure(tail))
        else {
            return None;
        };
        let Range { start, end } = choose(seam + rest).filter(|kept| kept.start + SHORT_TEXT < seam)?;
        let more = end.checked_sub(seam).filter(|&more| more <= rest.min(SHORT_COPY))?;
        let may_cut = may_cut_small(meter, &*header, start);
        let has_room = seam + more.max(SLACK) <= (*header).capacity as usize;
        (may_cut && has_room && meter.available.get() >= more as i64).then_some(())?;
        meter.discharge(start, 0);
        meter.available.update(|available| available - more as i64);
        if more > 0 {
            put(tail, more, layout::payload::<u8>(header).add(seam));
        }
        Some(layout::handle(storage::cut_small(header, start, end - start, 0), COUNTED))
    }
}

/// As [`Text::push`].
#[inline(always)]
pub unsafe fn append(meter: &Meter, head: u64, tail: u64) -> Option<u64> {
    // SAFETY: each copy is of few enough bytes, and has its room.
    unsafe {
        let second = Some(measure(tail)).filter(|it| (1..=SHORT_COPY).contains(&it.length))?;
        let (header, is_unique) = (layout::header(head), layout::is_unique(head));
        if is_unique {
            let (length, needed) =
                ((*header).length as usize, if tail & BOXED == 0 { SLACK } else { second.length });
            if length + second.length <= (*header).capacity as usize {
                (length + needed <= (*header).capacity as usize).then_some(())?;
                meter.admit(second.length, 0).ok()?;
                (*header).length = (length + second.length) as u32;
                (*header).summary += second.excess;
                put(tail, second.length, layout::payload::<u8>(header).add(length));
                return Some(head & !KEY);
            }
        }
        Some(append_in_new_block(meter, head, tail)).filter(|&joined| joined != 0)
    }
}

/// Gives zero if it cannot. The tail has from one to [`SHORT_COPY`] bytes.
#[inline(never)]
unsafe extern "C" fn append_in_new_block(meter: &Meter, head: u64, tail: u64) -> u64 {
    // SAFETY: as in `append`.
    unsafe {
        let (first, second, is_unique) = (measure(head), measure(tail), layout::is_unique(head));
        let both = Measure { length: first.length + second.length, excess: first.excess + second.excess };
        if both.length <= SHORT_TEXT && (head | tail) & BOXED == 0 {
            return Text::short(head >> 8 | tail >> 8 << (8 * first.length), both.length).into_bits();
        } else if !(1..=SHORT_COPY).contains(&first.length) {
            return 0;
        }
        let credit = if is_unique { TEXT_COST + first.length } else { 0 };
        let spare = storage::spare(both.length, is_unique, meter.can_spare());
        let Some(joined) = allocate(meter, both, spare, credit) else { return 0 };
        put(head, first.length, layout::payload(joined));
        put(tail, second.length, layout::payload::<u8>(joined).add(first.length));
        let joined = layout::handle(joined, COUNTED);
        if layout::release(head) { free_then(meter, layout::header(head), 0, joined) } else { joined }
    }
}

/// As [`Text::concat`].
#[inline(always)]
pub unsafe fn concat(meter: &Meter, head: u64, tail: u64) -> Option<u64> {
    // SAFETY: the header moves back only over bytes that were cut off, and is written after the head.
    unsafe {
        if !layout::is_unique(tail) || layout::is_unique(head) {
            return append(meter, head, tail).map(|joined| release_then(meter, tail, joined));
        }
        let (first, mut header) =
            (Some(measure(head)).filter(|it| it.length <= SHORT_COPY)?, layout::header(tail));
        let Header { length, mut capacity, summary, .. } = *header;
        let (cut, _) = storage::small_block(&*header)?;
        let fits = length as usize <= SHORT_COPY && length as usize + first.length <= capacity as usize;
        (first.length <= cut || fits).then(|| meter.admit(first.length, 0).ok())??;
        if first.length <= cut {
            (header, capacity) = (header.byte_sub(first.length), capacity + first.length as u32);
        } else {
            copy_short(
                layout::payload(header),
                layout::payload::<u8>(header).add(first.length),
                length as usize,
            );
        }
        if head & BOXED == 0 {
            let last_eight = layout::payload::<u64>(header).byte_add(first.length).sub(1);
            last_eight.write_unaligned(head << (56 - 8 * first.length));
        } else {
            copy_short(layout::payload(layout::header(head)), layout::payload(header), first.length);
            layout::release(head);
        }
        let (length, summary) = (length + first.length as u32, summary + first.excess);
        header.write(Header { references: 1, length, capacity, summary });
        Some(layout::handle(header, COUNTED))
    }
}

/// The string of a character that is not ASCII.
#[inline(always)]
pub unsafe fn character(meter: &Meter, character: char) -> Option<u64> {
    let mut bytes = [0; 4];
    let length = character.encode_utf8(&mut bytes).len();
    // SAFETY: a new text has slack.
    unsafe {
        let header = allocate(meter, Measure { length, excess: length as u32 - 1 }, 0, 0)?;
        layout::payload::<[u8; 4]>(header).write(bytes);
        Some(layout::handle(header, COUNTED))
    }
}
