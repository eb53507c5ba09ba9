//! Texts split into lists, and lists joined into texts.

use std::ops::Range;

use lunatik_lso::Dialect;
use lunatik_value::{ByteSet, Element, Item, List, Result, Text, Writer, ensure_scratch, spend_fuel};

use crate::cast::write_element;
use crate::find::knuth_morris_pratt;

/// Only so many separators count, and as many spacers.
const MOST_DELIMITERS: usize = 8;
/// To try a longer delimiter at each place could take quadratic time.
const SHORT_DELIMITER_BYTES: usize = 256;
/// After so many comparisons in vain, it is faster to look for each delimiter apart.
const MOST_FAILED_TRIES: usize = 100_000;
const PIECE_FUEL: usize = 8;

/// llParseString2List
#[inline]
pub fn parse(text: &Text, separators: &List, spacers: &List) -> Result<List> {
    split(text, separators, spacers, false)
}

/// llParseStringKeepNulls
#[inline]
pub fn parse_keeping_nulls(text: &Text, separators: &List, spacers: &List) -> Result<List> {
    split(text, separators, spacers, true)
}

/// A guess at how many pieces a text has, so that most lists of them are allocated once.
fn likely_pieces(text: &Text) -> usize {
    (text.len() / 3).min(14)
}

/// Those of a list's items that count as delimiters.
#[inline(always)]
fn delimiters(list: &[Item]) -> impl Iterator<Item = &[u8]> {
    list.iter().take(MOST_DELIMITERS).filter_map(|item| match item.get() {
        Element::String(delimiter) if !delimiter.is_empty() => Some(delimiter.as_bytes()),
        _ => None,
    })
}

/// For each byte of the text, a bit for each delimiter that starts there.
#[cold]
fn starts_of(bytes: &[u8], delimiters: &[(&[u8], bool)]) -> Result<Vec<u16>> {
    let fitting = delimiters.iter().enumerate().filter(|(_, delimiter)| delimiter.0.len() <= bytes.len());
    let longest = fitting.clone().map(|(_, delimiter)| delimiter.0.len()).max().unwrap_or(0);
    ensure_scratch(size_of::<u16>() * bytes.len() + size_of::<usize>() * longest)?;
    let mut starts = vec![0; bytes.len()];
    for (index, (delimiter, _)) in fitting {
        // Until its first match a search is faster, and often there is none.
        let first = memchr::memmem::find(bytes, delimiter).unwrap_or(bytes.len());
        spend_fuel(first + 4 * (bytes.len() - first));
        knuth_morris_pratt(&bytes[first..], delimiter, |at| {
            starts[first + at] |= 1 << index;
            false
        });
    }
    Ok(starts)
}

fn split(text: &Text, separators: &[Item], spacers: &[Item], keeps_nulls: bool) -> Result<List> {
    let (mut firsts, mut ends_piece, mut are_bytes) = (ByteSet::default(), 0u128, true);
    for delimiter in delimiters(separators) {
        (firsts, are_bytes) = (firsts.with(delimiter[0]), are_bytes & (delimiter.len() == 1));
        ends_piece |= 1 << (delimiter[0] & 0x7f);
    }
    for delimiter in delimiters(spacers) {
        (firsts, are_bytes) = (firsts.with(delimiter[0]), are_bytes & (delimiter.len() == 1));
    }
    if !are_bytes {
        return split_at_texts(text, firsts, [separators, spacers], keeps_nulls);
    }
    let is_spacer = |at: usize| ends_piece >> (text.as_bytes()[at] & 0x7f) & 1 == 0;
    cut(text, firsts, keeps_nulls, |at| Ok(Some((1, !spacers.is_empty() && is_spacer(at)))))
}

#[inline(never)]
fn split_at_texts(text: &Text, firsts: ByteSet, lists: [&[Item]; 2], keeps_nulls: bool) -> Result<List> {
    let (mut all, mut count) = ([(&[][..], false); 2 * MOST_DELIMITERS], 0);
    for (list, is_kept) in lists.into_iter().zip([false, true]) {
        delimiters(list).for_each(|delimiter| (all[count], count) = ((delimiter, is_kept), count + 1));
    }
    let (all, bytes) = (&all[..count], text.as_bytes());
    let has_long = all.iter().any(|delimiter| delimiter.0.len() > SHORT_DELIMITER_BYTES);
    let (mut starts, mut work, mut failed_tries) = (None, 0, 0);
    let pieces = cut(text, firsts, keeps_nulls, |at| {
        if starts.is_none() && (has_long || failed_tries > MOST_FAILED_TRIES) {
            starts = Some(starts_of(bytes, all)?);
        }
        let matches = |(delimiter, _): &&(&[u8], bool)| {
            work += 2 + delimiter.len() / 16;
            delimiter[0] == bytes[at] && {
                let is_match = delimiter.len() == 1 || bytes[at..].starts_with(delimiter);
                failed_tries += usize::from(!is_match);
                is_match
            }
        };
        let found = match &starts {
            Some(starts) => all.get(starts[at].trailing_zeros() as usize),
            None => all.iter().find(matches),
        };
        Ok(found.map(|&(delimiter, is_kept)| (delimiter.len(), is_kept)))
    });
    spend_fuel(work);
    pieces
}

/// Asks `delimiter_at` at each place of one of the `firsts`: how long the delimiter there is, and whether it is kept.
#[inline(always)]
fn cut(
    text: &Text,
    firsts: ByteSet,
    keeps_nulls: bool,
    mut delimiter_at: impl FnMut(usize) -> Result<Option<(usize, bool)>>,
) -> Result<List> {
    List::build(
        likely_pieces(text),
        #[inline(always)]
        |pieces| {
            let (mut start, mut work) = (0, text.len());
            // The end of the text ends the last piece.
            let mut places = text.places_of(firsts);
            loop {
                let (at, found) = match places.next() {
                    Some(at) if at < start => continue,
                    Some(at) => (at, delimiter_at(at)?),
                    None => (text.len(), Some((0, false))),
                };
                let Some((length, is_kept)) = found else { continue };
                if at > start || keeps_nulls {
                    pieces.push(Item::text(text.slice(start..at)?))?;
                }
                (start, work) = (at + length, work + PIECE_FUEL);
                if is_kept {
                    add_piece(pieces, text, at..start)?;
                } else if length == 0 {
                    spend_fuel(work);
                    return Ok(());
                }
            }
        },
    )
}

#[inline(never)]
fn add_piece(pieces: &mut List, text: &Text, bytes: Range<usize>) -> Result<()> {
    pieces.push(Item::text(text.slice(bytes)?))
}

/// llCSV2List
pub fn from_csv(text: &Text) -> Result<List> {
    let (marks, mut depth) = (ByteSet::default().with(b'<').with(b'>').with(b','), 0usize);
    let commas = text.places_of(marks).filter(|&at| {
        match text.as_bytes()[at] {
            b'<' => depth += 1,
            b'>' => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    });
    let mut start = 0;
    let fields = List::build(likely_pieces(text), |fields| {
        commas.chain([text.len()]).try_for_each(|end| {
            let space = usize::from(text.as_bytes()[start..end].starts_with(b" "));
            add_piece(fields, text, std::mem::replace(&mut start, end + 1) + space..end)
        })
    })?;
    spend_fuel(2 * text.len() + PIECE_FUEL * fields.len());
    Ok(fields)
}

#[inline(always)]
fn join(list: &List, separator: &Text, write: impl Fn(&mut Writer, Element) -> Result<()>) -> Result<Text> {
    spend_fuel(8 * list.len());
    Text::EMPTY.write(|joined| {
        for (index, item) in list.iter().enumerate() {
            if index > 0 {
                joined.push(separator)?;
            }
            write(joined, item.get())?;
        }
        Ok(())
    })
}

/// llDumpList2String
pub fn dump(list: &List, separator: &Text, dialect: Dialect) -> Result<Text> {
    // Adding zero drops the sign of -0.0 and changes nothing else.
    let unsigned = |float: f32| if dialect == Dialect::Mono { float + 0.0 } else { float };
    join(
        list,
        separator,
        #[inline(always)]
        |to, element| {
            let element = match element {
                Element::Float(float) => Element::Float(unsigned(float)),
                Element::Vector(members) => Element::Vector(members.map(unsigned)),
                Element::Rotation(members) => Element::Rotation(members.map(unsigned)),
                other => other,
            };
            write_element(to, element, dialect)
        },
    )
}

/// llList2CSV, which writes floats as C does in both dialects.
pub fn to_csv(list: &List) -> Result<Text> {
    join(list, &Text::new(", ")?, |to, element| write_element(to, element, Dialect::Lso))
}
