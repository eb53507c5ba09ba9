//! Operators and builtins that build, read and cut lists.

use std::ops::Range;

use lunatik_lso::Dialect;
use lunatik_value::{Element, Item, List, Result, Text, spend_fuel};

use crate::cast::{self, ZERO_ROTATION};
use crate::range::{Selection, from_end, member_of_stride, select};

/// The key that is all zeros.
pub const NULL_KEY: &str = "00000000-0000-0000-0000-000000000000";

/// `list + item`
#[inline(always)]
pub fn push(mut list: List, item: Item) -> Result<List> {
    list.push(item).map(|()| list)
}

/// The same list, ready for so many pushes.
#[inline(always)]
pub fn reserve(mut list: List, count: u8) -> Result<List> {
    list.reserve(count.into()).map(|()| list)
}

/// `left + right`
#[inline]
pub fn append(mut left: List, right: &List) -> Result<List> {
    left.append(right).map(|()| left)
}

/// `left + llList2List(right, start, end)`
#[inline]
pub fn append_part(mut left: List, right: &List, start: i32, end: i32) -> Result<List> {
    match select(start, end, right.len()) {
        Selection::Inside(kept) if !left.is_empty() => {
            left.splice(left.len()..left.len(), &right[kept]).map(|()| left)
        }
        _ => append(left, &sub_list(right.clone(), start, end)?),
    }
}

/// `llListReplaceList(list, llList2List(list, from, from), to, to)`
#[inline]
pub fn copy_item(list: List, from: i32, to: i32) -> Result<List> {
    match item(&list, from).cloned() {
        Some(copy) => set(list, to, copy),
        None => delete_sub_list(list, to, to),
    }
}

/// `left + right`, for when it is the right one that can be changed in place.
#[inline]
pub fn prepend(left: &List, mut right: List) -> Result<List> {
    right.splice(0..0, left).map(|()| right)
}

/// llGetListLength
#[inline(always)]
pub fn length(list: &List) -> i32 {
    list.len() as i32
}

#[inline(always)]
pub(crate) fn item(list: &List, index: i32) -> Option<&Item> {
    list.get(usize::try_from(from_end(index, list.len())).ok()?)
}

/// llGetListEntryType
#[inline]
pub fn entry_type(list: &List, index: i32) -> i32 {
    item(list, index).map_or(0, |item| item.ty() as i32)
}

/// llList2Integer
#[inline(always)]
pub fn integer_at(list: &List, index: i32) -> i32 {
    match item(list, index).map(Item::get) {
        Some(Element::Integer(integer)) => integer,
        Some(Element::Float(float)) => cast::float_to_integer(float),
        Some(Element::String(text)) => cast::text_to_integer(text),
        _ => 0,
    }
}

/// llList2Float
#[inline(always)]
pub fn float_at(list: &List, index: i32) -> f32 {
    match item(list, index).map(Item::get) {
        Some(Element::Integer(integer)) => integer as f32,
        Some(Element::Float(float)) => float,
        Some(Element::String(text)) => cast::text_to_float(text),
        _ => 0.0,
    }
}

/// llList2String
#[inline(always)]
pub fn string_at(list: &List, index: i32, dialect: Dialect) -> Result<Text> {
    match item(list, index).map(Item::get) {
        Some(Element::String(text) | Element::Key(text)) => Ok(text.clone().with_key_mark(false)),
        Some(Element::Integer(integer)) => cast::append_integer(Text::EMPTY, integer),
        Some(other) => Text::EMPTY.write(|to| cast::write_element(to, other, dialect)),
        None => Ok(Text::EMPTY),
    }
}

/// llList2Key
#[inline]
pub fn key_at(list: &List, index: i32, dialect: Dialect) -> Result<Text> {
    let text = match item(list, index).map(Item::get) {
        Some(Element::String(text) | Element::Key(text)) => text.clone(),
        _ if dialect == Dialect::Lso => Text::new(NULL_KEY)?,
        _ => Text::EMPTY,
    };
    Ok(text.with_key_mark(true))
}

/// llList2Vector
#[inline]
pub fn vector_at(list: &List, index: i32) -> [f32; 3] {
    if let Some(Element::Vector(members)) = item(list, index).map(Item::get) { members } else { [0.0; 3] }
}

/// llList2Rot
#[inline]
pub fn rotation_at(list: &List, index: i32) -> [f32; 4] {
    if let Some(Element::Rotation(members)) = item(list, index).map(Item::get) {
        members
    } else {
        ZERO_ROTATION
    }
}

/// llList2List
#[inline]
pub fn sub_list(list: List, start: i32, end: i32) -> Result<List> {
    match select(start, end, list.len()) {
        Selection::Inside(kept) => list.keep(kept),
        Selection::Outside(cut) => List::concat(&[&list[..cut.start], &list[cut.end..]]),
    }
}

/// llDeleteSubList
#[inline(always)]
pub fn delete_sub_list(list: List, start: i32, end: i32) -> Result<List> {
    replace(list, &List::EMPTY, start, end)
}

/// llListReplaceList of one item, from an index to itself.
#[inline(always)]
pub fn set(mut list: List, index: i32, item: Item) -> Result<List> {
    match usize::try_from(from_end(index, list.len())) {
        Ok(at) if at < list.len() => list.set(at, item).map(|()| list),
        Ok(_) => push(list, item),
        Err(_) => Ok(list),
    }
}

/// The same for a vector or a rotation, of which `item` makes a new one.
#[inline(always)]
pub fn set_members<const N: usize>(
    mut list: List,
    index: i32,
    members: [f32; N],
    item: impl Fn([f32; N]) -> Result<Item>,
) -> Result<List> {
    if list.set_members(index as u32 as usize, members) { Ok(list) } else { set(list, index, item(members)?) }
}

/// The first half of llListReplaceList: it makes the range as long as `blanks`, and gives the index where that starts. The
/// caller then [sets](set) each new item.
#[inline]
pub fn make_gap(list: List, blanks: &List, start: i32, end: i32) -> Result<(List, i32)> {
    /// Before the start of any list, where `set` drops its item.
    const NOWHERE: i32 = i32::MIN;
    let at = match select(start, end, list.len()) {
        _ if from_end(start, list.len()) < 0 => NOWHERE,
        Selection::Inside(replaced) if replaced.len() == blanks.len() => {
            return Ok((list, replaced.start as i32));
        }
        Selection::Inside(replaced) => replaced.start as i32,
        Selection::Outside(kept) => kept.len() as i32,
    };
    Ok((replace(list, blanks, start, end)?, at))
}

/// llListReplaceList
#[inline(always)]
pub fn replace(mut list: List, with: &List, start: i32, end: i32) -> Result<List> {
    let with = if from_end(start, list.len()) < 0 { &[] } else { &with[..] };
    match select(start, end, list.len()) {
        Selection::Inside(replaced) => list.splice(replaced, with)?,
        Selection::Outside(kept) => {
            return replace_ends(list, with, kept);
        }
    }
    Ok(list)
}

#[inline(never)]
fn replace_ends(mut list: List, with: &[Item], kept: Range<usize>) -> Result<List> {
    list.splice(kept.end..list.len(), with)?;
    list.splice(0..kept.start, &[]).map(|()| list)
}

/// llListInsertList
#[inline]
pub fn insert(mut list: List, items: &List, index: i32) -> Result<List> {
    let at = from_end(index, list.len()).clamp(0, list.len() as i64) as usize;
    list.splice(at..at, items).map(|()| list)
}

/// Every `stride`th item of two runs taken as one, from `first` on.
fn every(runs: [&[Item]; 2], first: usize, stride: usize) -> Result<List> {
    let [head, tail] = runs;
    let places = (first..head.len() + tail.len()).step_by(stride);
    spend_fuel(6 * places.len());
    List::build(places.len(), |kept| {
        places
            .into_iter()
            .try_for_each(|at| kept.push(head.get(at).unwrap_or_else(|| &tail[at - head.len()]).clone()))
    })
}

/// llList2ListStrided, whose strides count from the start of the whole list.
pub fn strided(list: &List, start: i32, end: i32, stride: i32) -> Result<List> {
    let stride = stride.unsigned_abs().max(1) as usize;
    let range = match select(start, end, list.len()) {
        Selection::Inside(range) => range,
        Selection::Outside(_) => 0..list.len(),
    };
    every([&list[..range.end], &[]], range.start.next_multiple_of(stride), stride)
}

/// llList2ListSlice, whose strides count from the start of the range.
pub fn slice(list: &List, start: i32, end: i32, stride: i32, member: i32) -> Result<List> {
    let stride = stride.max(0) as usize;
    let Some(member) = member_of_stride(member, stride) else { return Ok(List::EMPTY) };
    match select(start, end, list.len()) {
        Selection::Inside(kept) => every([&list[kept], &[]], member, stride),
        Selection::Outside(cut) => every([&list[..cut.start], &list[cut.end..]], member, stride),
    }
}
