//! The inclusive, possibly reversed ranges that select from a text or a list.

use std::ops::Range;

/// What a pair of indices selects, clamped to the sequence.
pub enum Selection {
    /// These elements.
    Inside(Range<usize>),
    /// All but these: the range was reversed.
    Outside(Range<usize>),
}

/// Counts a negative index from the end, once. The result may still be outside.
#[inline(always)]
pub fn from_end(index: i32, length: usize) -> i64 {
    i64::from(index) + if index < 0 { length as i64 } else { 0 }
}

/// An index into a block of `stride` items, if it is inside.
pub fn member_of_stride(index: i32, stride: usize) -> Option<usize> {
    usize::try_from(from_end(index, stride)).ok().filter(|&member| member < stride)
}

/// The elements from `start` to `end`, if both are inside, in that order, and only `end` may count from the end.
#[inline(always)]
pub fn within(start: i32, end: i32, length: usize) -> Option<Range<usize>> {
    let end = from_end(end, length);
    // A negative index is too large as an unsigned one.
    if end as u64 >= length as u64 || i64::from(start as u32) > end {
        std::hint::cold_path();
        return None;
    }
    Some(start as u32 as usize..end as usize + 1)
}

/// What any pair of indices selects.
#[inline(always)]
pub fn select(start: i32, end: i32, length: usize) -> Selection {
    if let Some(range) = within(start, end, length) {
        return Selection::Inside(range);
    }
    let (start, end) = (from_end(start, length), from_end(end, length));
    let clamp = |index: i64| index.max(0).min(length as i64) as usize;
    if start <= end {
        Selection::Inside(clamp(start)..clamp(end + 1))
    } else {
        Selection::Outside(clamp(end + 1)..clamp(start))
    }
}

impl Selection {
    /// The elements that this leaves.
    #[inline(always)]
    pub fn inverted(self) -> Self {
        match self {
            Self::Inside(range) => Self::Outside(range),
            Self::Outside(range) => Self::Inside(range),
        }
    }
}
