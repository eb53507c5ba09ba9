//! llListSort: the result of Second Life's exchange sort, mostly without its quadratic time.
//!
//! That sort takes each block `i` and each later block `j`, and swaps them when `key_i <= key_j` differs
//! from the direction. Keys of unlike types count as `<=`, and so do any two rotations. It follows that:
//!
//! - Upward, each type is sorted apart, within the places that it holds. Equal keys act as a queue: read the
//!   list once, and each of them joins the back, while each smaller key moves the front one to the back.
//! - Downward, keys of one type come out as the reverse of a stable upward sort.
//!
//! A NaN, or unlike types going downward, are no order at all, and get the exchange sort itself.

use std::hint::select_unpredictable;

use lunatik_lso::Type;
use lunatik_value::{Element, Item, List, OutOfMemory, Result, ensure_scratch, spend_fuel};

use smallvec::SmallVec;

use crate::long_texts::{Memo, long_text};
use crate::range::member_of_stride;
use crate::text;

/// The most blocks that the exchange sort takes on, as it cannot be preempted.
const MOST_EXCHANGED: usize = 1 << INDEX_BITS;
const INDEX_BITS: u32 = 14;
const NAN_BIT: u32 = 1 << (2 * INDEX_BITS);
/// So few blocks are exchanged faster than sorted.
const FEW: usize = 16;
/// So few are placed by counting.
const MOST_COUNTED: usize = 32;
/// The keys, a copy of those of one type, and the tables that order texts and ties.
const SCRATCH_BYTES_PER_BLOCK: usize = 96;
/// The rank of a NaN.
const UNORDERED: u32 = u32::MAX;

/// A block's key, as a number that orders it among those of its type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    ty: Type,
    rank: u32,
    block: u32,
}

impl Key {
    #[inline(always)]
    fn is_unordered(self) -> bool {
        (self.rank == UNORDERED) & (self.ty != Type::Integer)
    }

    fn ties_with(&self, other: &Self) -> bool {
        (self.ty, self.rank) == (other.ty, other.rank)
    }
}

/// llListSort
pub fn by_first(list: List, stride: i32, ascending: i32) -> Result<List> {
    by_member(list, stride, 0, ascending)
}

/// llListSortStrided
pub fn by_member(mut list: List, stride: i32, member: i32, ascending: i32) -> Result<List> {
    let (stride, is_upward) = (stride.max(1) as usize, ascending == 1);
    if !list.len().is_multiple_of(stride) {
        return Ok(list);
    }
    let Some(member) = member_of_stride(member, stride) else {
        return Ok(List::EMPTY);
    };
    let blocks = list.len() / stride;
    if blocks < 2 {
        return Ok(list);
    }
    spend_fuel(4 * list.len() + 6 * blocks * blocks.ilog2() as usize);
    let ty = list[0].ty();
    let ties_are_alike = stride == 1 && matches!(ty, Type::Integer | Type::String | Type::Key);
    let is_plain_integers = stride == 1 && ty == Type::Integer;
    if !is_plain_integers && let Some(places) = places_of_few(&list, stride, member, is_upward) {
        list.scatter_blocks(stride, &places[..blocks])?;
    } else if ties_are_alike && list.iter().all(|item| item.ty() == ty && long_text(item).is_none()) {
        list.rearrange(|items| sort_alike(items, is_upward))?;
    } else {
        ensure_scratch(SCRATCH_BYTES_PER_BLOCK * blocks)?;
        // Any copy is made first, so that no time goes to a list that does not fit in memory.
        list.rearrange(|_| {})?;
        let order = order(keys(&list[member..], stride), is_upward)?;
        list.rearrange(|items| move_blocks(items, stride, order))?;
    }
    Ok(list)
}

/// Where each block goes, by counting the keys that are less than its own, with no branch to mispredict. It is for a short
/// list whose keys are of one type, and whose order no tie or NaN complicates.
fn places_of_few(
    items: &[Item],
    stride: usize,
    member: usize,
    is_upward: bool,
) -> Option<[u8; MOST_COUNTED]> {
    let (blocks, ty) = (items.len() / stride, items[member].ty());
    (blocks <= MOST_COUNTED && items.len() <= List::MOST_SCATTERED).then_some(())?;
    // The last byte of a key is its block's number.
    let mut keys = [u64::MAX; MOST_COUNTED];
    for (block, key) in keys[..blocks].iter_mut().enumerate() {
        *key = block as u64
            | match (items[block * stride + member].get(), ty) {
                (Element::Integer(integer), Type::Integer) => u64::from(integer as u32 ^ 1 << 31) << 8,
                (Element::Float(float), Type::Float) if !float.is_nan() => u64::from(float_rank(float)) << 8,
                (Element::String(text), Type::String) | (Element::Key(text), Type::Key) => text.initials(),
                _ => return None,
            };
    }
    let (mut places, mut sorted) = ([0; MOST_COUNTED], [0; MOST_COUNTED]);
    let fours = &keys.as_chunks::<4>().0[..blocks.div_ceil(4)];
    for (&key, place) in keys[..blocks].iter().zip(&mut places) {
        let less: usize = fours.iter().map(|four| four.iter().filter(|&&other| other < key).count()).sum();
        sorted[less % MOST_COUNTED] = key >> 8;
        *place = if is_upward { less } else { blocks - 1 - less } as u8;
    }
    let has_tie = || sorted[..blocks].windows(2).fold(false, |has_tie, pair| has_tie | (pair[0] == pair[1]));
    (!is_upward && matches!(ty, Type::Integer | Type::Float) || !has_tie()).then_some(places)
}

fn sort_alike(items: &mut [Item], is_upward: bool) {
    match (items[0].ty(), items.len()) {
        (Type::Integer, ..=8) => place_integers::<8>(items),
        (Type::Integer, ..=FEW) => place_integers::<FEW>(items),
        (Type::Integer, _) => items.sort_unstable_by_key(integer_of),
        _ => items.sort_unstable_by(|a, b| compare_texts(a, b).cmp(&0)),
    }
    if !is_upward {
        items.reverse();
    }
}

#[inline(always)]
fn integer_of(item: &Item) -> i32 {
    if let Element::Integer(integer) = item.get() { integer } else { 0 }
}

/// Sorts at most `N` by counting those that are less than each, with no branch to mispredict.
#[inline(always)]
fn place_integers<const N: usize>(items: &mut [Item]) {
    let given: [i32; N] = std::array::from_fn(|at| items.get(at).map_or(i32::MAX, integer_of));
    let mut less = [0; N];
    for other in given {
        less.iter_mut().zip(given).for_each(|(less, integer)| *less += u32::from(other < integer));
    }
    let mut sorted = [i32::MIN; N];
    less.into_iter().zip(given).for_each(|(less, integer)| sorted[less as usize % N] = integer);
    // Equal ones have taken one place, and left those after it empty.
    let mut last = i32::MIN;
    for (item, integer) in items.iter_mut().zip(sorted) {
        last = last.max(integer);
        *item = Item::integer(last);
    }
}

#[inline(always)]
fn compare_texts(a: &Item, b: &Item) -> i32 {
    match (a.get(), b.get()) {
        (Element::String(a) | Element::Key(a), Element::String(b) | Element::Key(b)) => text::compare(a, b),
        _ => 0,
    }
}

fn float_rank(float: f32) -> u32 {
    // Adding zero makes -0.0 the same as 0.0.
    let bits = (float + 0.0).to_bits();
    match float {
        _ if float.is_nan() => UNORDERED,
        ..0.0 => !bits,
        _ => bits | 1 << 31,
    }
}

/// The keys that are every `stride`th of `items`.
fn keys(items: &[Item], stride: usize) -> Vec<Key> {
    // A block that repeats the long text of an earlier one takes its rank, and is not compared.
    let (mut texts, mut repeats, mut first_blocks) =
        (SmallVec::<[_; FEW]>::new(), Vec::new(), Memo::default());
    let key = |(item, block): (&Item, u32)| {
        let rank = match item.get() {
            Element::Integer(integer) => integer as u32 ^ 1 << 31,
            Element::Float(float) => float_rank(float),
            Element::Vector([x, y, z]) => float_rank(x * x + y * y + z * z),
            Element::Rotation(_) => 0,
            Element::String(_) | Element::Key(_) => {
                match long_text(item).map_or(block, |text| first_blocks.get(text, || block)) {
                    first if first == block => texts.push(block as usize),
                    first => repeats.push((block as usize, first as usize)),
                }
                0
            }
        };
        Key { ty: item.ty(), rank, block }
    };
    let mut keys: Vec<Key> = items.iter().step_by(stride).zip(0..).map(key).collect();
    let compare = |a: &usize, b: &usize| compare_texts(&items[a * stride], &items[b * stride]).cmp(&0);
    texts.sort_unstable_by(compare);
    for (equals, rank) in texts.chunk_by(|a, b| compare(a, b).is_eq()).zip(0..) {
        equals.iter().for_each(|&block| keys[block].rank = rank);
    }
    repeats.into_iter().for_each(|(block, first)| keys[block].rank = keys[first].rank);
    keys
}

/// The keys as the exchange sort leaves them.
fn order(mut keys: Vec<Key>, is_upward: bool) -> Result<Vec<Key>> {
    let is_mixed = keys.iter().any(|key| key.ty != keys[0].ty);
    if keys.len() <= FEW {
        exchange_few(&mut keys, is_upward);
    } else if is_upward && is_mixed {
        for ty in Type::ALL {
            let alike = keys.iter().filter(|key| key.ty == ty).copied().collect();
            let places = keys.iter_mut().filter(|key| key.ty == ty);
            places.zip(order(alike, true)?).for_each(|(place, key)| *place = key);
        }
    } else if is_mixed || keys.iter().any(|key| key.is_unordered()) {
        keys = exchange_many(&keys, is_upward)?;
    } else {
        keys.sort_unstable_by_key(|key| u64::from(key.rank) << 32 | u64::from(key.block));
        if is_upward {
            shuffle_ties(&mut keys);
        } else {
            keys.reverse();
        }
    }
    Ok(keys)
}

/// A word stands for each key. From the top, it has the type, whether it is a NaN, the rank and the key's index.
fn exchange_few(keys: &mut [Key], is_upward: bool) {
    const NAN: u64 = 1 << 40;
    spend_fuel(keys.len() * keys.len());
    let (given, mut words) = (SmallVec::<[Key; FEW]>::from_slice(keys), [0; FEW]);
    for ((word, key), index) in words.iter_mut().zip(&given).zip(0..) {
        *word =
            (2 * key.ty as u64 + u64::from(key.is_unordered())) * NAN + (u64::from(key.rank) << 8) + index;
    }
    for (place, key) in keys.iter_mut().enumerate() {
        let mut held = words[place];
        for later in &mut words[place + 1..given.len()] {
            let is_above = (held > *later | 0xff) | (*later & NAN != 0);
            let swaps = ((held ^ *later < 2 * NAN) & is_above) == is_upward;
            (held, *later) =
                (select_unpredictable(swaps, *later, held), select_unpredictable(swaps, held, *later));
        }
        *key = given[held as usize & 0xff];
    }
}

/// The same, with the pairs taken by the sum of their places. Each key still meets the others in the same order,
/// and the pairs of one sum share no key, so the processor takes several at once.
///
/// Its words are shorter, and have the number of lower ranks in place of the rank.
fn exchange_many(keys: &[Key], is_upward: bool) -> Result<Vec<Key>> {
    if keys.len() > MOST_EXCHANGED {
        return Err(OutOfMemory::Limit);
    }
    spend_fuel(keys.len() * keys.len());
    let mut ranks: Vec<_> = keys.iter().map(|key| key.rank).collect();
    ranks.sort_unstable();
    let word = |(key, index): (&Key, u32)| {
        let lower = ranks.partition_point(|&rank| rank < key.rank) as u32;
        (2 * key.ty as u32 + u32::from(key.is_unordered())) * NAN_BIT + (lower << INDEX_BITS) + index
    };
    let mut words: Vec<u32> = keys.iter().zip(0..).map(word).collect();
    for sum in 1..2 * keys.len() - 2 {
        let lowest = sum.saturating_sub(keys.len() - 1);
        let span = &mut words[lowest..=sum - lowest];
        let (firsts, laters) = span.split_at_mut(span.len() / 2);
        exchange_mirrored(firsts, laters, is_upward);
    }
    Ok(words.into_iter().map(|word| keys[word as usize % MOST_EXCHANGED]).collect())
}

/// Inlined, the compiler forgets that the two are apart, and uses no vector instructions.
#[inline(never)]
fn exchange_mirrored(firsts: &mut [u32], laters: &mut [u32], is_upward: bool) {
    for (first, later) in firsts.iter_mut().zip(laters.iter_mut().rev()) {
        let difference = *first ^ *later;
        let is_above = (*first >> INDEX_BITS > *later >> INDEX_BITS) | (*later & NAN_BIT != 0);
        let swaps = ((difference < 2 * NAN_BIT) & is_above) == is_upward;
        let change = difference & u32::from(swaps).wrapping_neg();
        (*first, *later) = (*first ^ change, *later ^ change);
    }
}

/// Takes keys in stable order, and puts each run of equal ones in the order of its queue.
fn shuffle_ties(keys: &mut [Key]) {
    if !keys.windows(2).any(|pair| pair[0].ties_with(&pair[1])) {
        return;
    }
    spend_fuel(8 * keys.len() * keys.len().ilog2() as usize);
    let mut smaller = Marks::new(keys.iter().map(|key| key.block as usize + 1).max().unwrap_or(0));
    let mut joined: Vec<(Key, usize)> = Vec::new();
    let mut smaller_count = 0;
    for run in keys.chunk_by_mut(Key::ties_with) {
        if run.len() > 1 {
            // The queue is a ring: note where each key is inserted into it, just before its front.
            let (mut front, mut passed) = (0, 0);
            for (length, &key) in run.iter().enumerate() {
                let before = smaller.count_below(key.block as usize);
                front = (front + before - passed) % length.max(1);
                joined.push((key, front));
                (front, passed) = (front + 1, before);
            }
            // The last to be inserted has the place that it asked for, and so on among those left.
            let mut taken = Marks::new(run.len());
            for (key, index) in joined.drain(..).rev() {
                let place = taken.nth_unmarked(index);
                taken.mark(place);
                run[place] = key;
            }
            run.rotate_left((front + smaller_count - passed) % run.len());
        }
        run.iter().for_each(|key| smaller.mark(key.block as usize));
        smaller_count += run.len();
    }
}

/// A set of places, as a Fenwick tree.
struct Marks(Vec<u32>);

impl Marks {
    fn new(places: usize) -> Self {
        Self(vec![0; places + 1])
    }

    fn mark(&mut self, place: usize) {
        let mut node = place + 1;
        while let Some(count) = self.0.get_mut(node) {
            *count += 1;
            node += 1 << node.trailing_zeros();
        }
    }

    fn count_below(&self, place: usize) -> usize {
        let nodes = std::iter::successors(Some(place), |&node| (node > 0).then(|| node & (node - 1)));
        nodes.map(|node| self.0[node] as usize).sum()
    }

    fn nth_unmarked(&self, mut index: usize) -> usize {
        let mut place = 0;
        for span in (0..=self.0.len().ilog2()).rev().map(|power| 1 << power) {
            if let Some(rest) =
                self.0.get(place + span).and_then(|&marked| index.checked_sub(span - marked as usize))
            {
                (place, index) = (place + span, rest);
            }
        }
        place
    }
}

/// Brings to each place the block that `order` names, by following each cycle.
fn move_blocks(items: &mut [Item], stride: usize, mut order: Vec<Key>) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut order[place].block, place as u32) as usize;
            if source == start {
                break;
            }
            (0..stride).for_each(|member| items.swap(place * stride + member, source * stride + member));
            place = source;
        }
    }
}
