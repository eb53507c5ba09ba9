//! Joins a few short items by measuring them first, so that each byte is written once.

use std::mem::MaybeUninit;

use super::Item;
use crate::Text;
use crate::bytes::{SHORT_COPY, copy_short};
use crate::layout::{self, BOXED, COUNTED, FLOAT, FLOATS, INTEGER, LENGTH_SHIFT, SHORT_TEXT};
use crate::meter::Result;
use crate::text::storage;

const MOST_ITEMS: usize = 32;

impl Item {
    /// The string of those items with a separator between them. It is `None` unless they are a few short texts, or integers
    /// that `digits` puts in a handle, and the result needs a block of its own.
    #[inline(always)]
    pub fn join_few(
        items: &[Self],
        separator: &Text,
        digits: impl Fn(i32) -> Option<Text>,
    ) -> Option<Result<Text>> {
        let (between, gap) = (separator.as_packed()?, separator.len());
        ((2..=MOST_ITEMS).contains(&items.len()) && gap > 0).then_some(())?;
        let (mut parts, mut length, mut excess) =
            ([MaybeUninit::uninit(); MOST_ITEMS], gap * (items.len() - 1), 0);
        for (item, part) in items.iter().zip(&mut parts) {
            let mut bits = item.bits();
            if bits & BOXED != 0 {
                // SAFETY: a boxed handle points to a header.
                let header = unsafe { *layout::header(bits) };
                (bits & FLOATS == 0 && header.length as usize <= SHORT_COPY).then_some(())?;
                (length, excess) = (length + header.length as usize, excess + header.summary);
            } else {
                if bits & (INTEGER | FLOAT) != 0 {
                    (bits & FLOAT == 0).then_some(())?;
                    bits = digits((bits >> 32) as i32).filter(|it| it.as_packed().is_some())?.into_bits();
                }
                length += (bits >> LENGTH_SHIFT) as usize & SHORT_TEXT;
            }
            part.write(bits);
        }
        (length > SHORT_TEXT).then_some(())?;
        let header = match storage::allocate(length, excess, 0, 0) {
            Ok(header) => header,
            Err(why) => return Some(Err(why)),
        };
        let mut end = layout::payload::<u8>(header);
        // SAFETY: so many parts were measured, and each store ends within the text or the slack after it.
        unsafe {
            for part in &parts[..items.len()] {
                let bits = part.assume_init();
                if bits & BOXED == 0 {
                    end.cast::<u64>().write_unaligned(bits >> 8);
                    end = end.add((bits >> LENGTH_SHIFT) as usize & SHORT_TEXT);
                } else {
                    let count = (*layout::header(bits)).length as usize;
                    copy_short(layout::payload(layout::header(bits)), end, count);
                    end = end.add(count);
                }
                end.cast::<u64>().write_unaligned(between);
                end = end.add(gap);
            }
            Some(Ok(Text::from_bits(layout::handle(header, COUNTED))))
        }
    }
}
