//! Searches of a list for a run of items, in time linear in the two lengths.

use std::collections::HashMap;

use lunatik_lso::Type;
use lunatik_value::{Item, List, Result, ensure_scratch, spend_fuel, spend_on_items};

use crate::long_texts::{Memo, ensure_memo, long_text};
use crate::range::from_end;

/// A longer run is worth a table of its borders.
const SHORT_RUN: usize = 4;

#[inline]
fn index_or_missing(index: Option<usize>) -> i32 {
    index.map_or(-1, |index| index as i32)
}

/// Offers the start of each match that is a multiple of `stride`, overlapping ones too, until one is
/// accepted. `wanted` is not empty.
#[inline]
fn search(
    items: &[Item],
    wanted: &[Item],
    stride: usize,
    mut accepts: impl FnMut(usize) -> bool,
) -> Result<Option<usize>> {
    let Some(last_start) = items.len().checked_sub(wanted.len()) else { return Ok(None) };
    let (found, steps) = if wanted.iter().any(|item| long_text(item).is_some()) {
        (search_with_long_texts(items, wanted, &mut |at| at % stride == 0 && accepts(at))?, 0)
    } else if wanted.len() <= SHORT_RUN {
        let is_there = |at: usize| items[at] == wanted[0] && items[at + 1..].starts_with(&wanted[1..]);
        let found = (0..last_start + 1).step_by(stride).find(|&at| is_there(at) && accepts(at));
        (found, found.unwrap_or(last_start) / stride * wanted.len())
    } else {
        ensure_scratch(size_of::<usize>() * wanted.len())?;
        let found = knuth_morris_pratt(items, wanted, |at| at % stride == 0 && accepts(at));
        (found, 2 * (found.unwrap_or(last_start) + 2 * wanted.len()))
    };
    spend_on_items(steps);
    Ok(found)
}

/// An item that is compared in constant time.
#[derive(PartialEq)]
enum Token<'a> {
    Short(&'a Item),
    /// Equal texts have the same number.
    Long(Type, usize),
}

#[cold]
fn search_with_long_texts<'a>(
    items: &'a [Item],
    wanted: &'a [Item],
    accepts: &mut dyn FnMut(usize) -> bool,
) -> Result<Option<usize>> {
    ensure_memo(items)?;
    let (mut numbers, mut memo) = (HashMap::new(), Memo::default());
    let mut token = |item: &'a Item| {
        let Some(text) = long_text(item) else { return Token::Short(item) };
        let number = memo.get(text, || {
            spend_fuel(text.len());
            let next = numbers.len();
            *numbers.entry(text.as_str()).or_insert(next)
        });
        Token::Long(item.ty(), number)
    };
    spend_on_items(4 * (items.len() + wanted.len()));
    let wanted: Vec<_> = wanted.iter().map(&mut token).collect();
    Ok(knuth_morris_pratt(&items.iter().map(token).collect::<Vec<_>>(), &wanted, accepts))
}

/// Offers the start of each match, overlapping ones too, until one is accepted. `wanted` is not empty.
pub(crate) fn knuth_morris_pratt<T: PartialEq>(
    items: &[T],
    wanted: &[T],
    mut accepts: impl FnMut(usize) -> bool,
) -> Option<usize> {
    let advance = |borders: &[usize], mut matched: usize, item: &T| loop {
        if wanted.get(matched) == Some(item) {
            break matched + 1;
        } else if matched == 0 {
            break 0;
        }
        matched = borders[matched - 1];
    };
    let mut borders = vec![0; wanted.len()];
    for at in 1..wanted.len() {
        borders[at] = advance(&borders, borders[at - 1], &wanted[at]);
    }
    let mut matched = 0;
    items.iter().enumerate().find_map(|(at, item)| {
        matched = advance(&borders, matched, item);
        Some(at + 1 - matched).filter(|&start| matched == wanted.len() && accepts(start))
    })
}

/// llListFindList, for a list of one.
#[inline(always)]
pub fn item(list: &List, item: &Item) -> Result<i32> {
    position(list, item).map(index_or_missing)
}

/// `llListFindList(list, llList2List(other, index, index))`
#[inline]
pub fn item_of(list: &List, other: &List, index: i32) -> Result<i32> {
    crate::list::item(other, index).map_or(Ok(0), |wanted| item(list, wanted))
}

#[inline(always)]
fn position(items: &[Item], item: &Item) -> Result<Option<usize>> {
    match long_text(item) {
        None => Ok(item.position_in(items)),
        Some(_) => search_with_long_texts(items, std::slice::from_ref(item), &mut |_| true),
    }
}

/// llListFindList
pub fn first(list: &List, wanted: &List) -> Result<i32> {
    Ok(index_or_missing(match &wanted[..] {
        [] => Some(0),
        [item] => position(list, item)?,
        run => search(list, run, 1, |_| true)?,
    }))
}

/// llListFindListNext
pub fn nth(list: &List, wanted: &List, instance: i32) -> Result<i32> {
    if wanted.is_empty() {
        return Ok(0);
    }
    let mut to_skip = i64::from(instance);
    if instance < 0 {
        search(list, wanted, 1, |_| {
            to_skip += 1;
            false
        })?;
    }
    let found = search(list, wanted, 1, |_| {
        to_skip -= 1;
        to_skip == -1
    });
    found.map(index_or_missing)
}

/// llListFindStrided
pub fn strided(list: &List, wanted: &List, start: i32, end: i32, stride: i32) -> Result<i32> {
    if list.is_empty() && wanted.is_empty() {
        return Ok(0);
    }
    let start = from_end(start, list.len());
    let end = from_end(end, list.len()).min(list.len() as i64 - 1);
    if start < 0 || start > end {
        return Ok(-1);
    } else if wanted.is_empty() {
        return Ok(0);
    } else if stride < 1 {
        return Ok(-1);
    }
    let found = search(&list[start as usize..=end as usize], wanted, stride as usize, |_| true)?;
    Ok(index_or_missing(found.map(|index| start as usize + index)))
}
