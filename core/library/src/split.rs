//! Texts split into lists, and lists joined into texts.

use lunatik_lso::Dialect;
use lunatik_value::usual::LONGEST_SPLIT;
use lunatik_value::{
    Element, Item, List, Padded, Result, Text, Writer, begins_with, ensure_scratch, spend_fuel,
};

use crate::cast::{short_integer, write_element};
use crate::find::knuth_morris_pratt;

/// Only so many separators count, and as many spacers.
pub(crate) const MOST_DELIMITERS: usize = 8;
/// To try a longer delimiter at each place could take quadratic time.
const SHORT_DELIMITER_BYTES: usize = 256;
/// After so many comparisons in vain, it is faster to look for each delimiter apart.
const MOST_FAILED_TRIES: usize = 100_000;
const PIECE_FUEL: usize = 8;
/// So many fit in the smallest list.
const FEW_PIECES: usize = 6;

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

/// A guess at how many pieces a text of so many bytes has, so that most lists of them are allocated once.
#[inline(always)]
pub fn likely_pieces(bytes: usize) -> usize {
    if bytes <= 24 { FEW_PIECES } else { 14 }
}

/// To split a short text is part of the operation's fixed price.
#[inline(always)]
fn spend_unless_short(bytes: usize, fuel: usize) {
    if bytes > LONGEST_SPLIT {
        spend_fuel(fuel);
    }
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

#[inline(always)]
fn split(text: &Text, separators: &[Item], spacers: &[Item], keeps_nulls: bool) -> Result<List> {
    if let ([separator], []) = (separators, spacers)
        && let Element::String(separator) = separator.get()
    {
        return split_at(text, separator, keeps_nulls);
    }
    split_any(text, separators, spacers, keeps_nulls)
}

/// Either of those builtins with one separator and no spacers, as most calls are.
#[inline(always)]
pub fn split_at(text: &Text, separator: &Text, keeps_nulls: bool) -> Result<List> {
    let Some(byte) = separator.as_byte() else { return split_at_pattern(text, separator, keeps_nulls) };
    let pieces = text.padded(
        #[inline(always)]
        |text| {
            List::build(
                likely_pieces(text.bytes().len()),
                #[inline(always)]
                |pieces| {
                    let (mut start, least) = (0, usize::from(!keeps_nulls));
                    for end in text.places_and_end(&[byte]) {
                        if end >= start + least {
                            pieces.push(Item::text(text.slice(start, end)?))?;
                        }
                        start = end + 1;
                    }
                    Ok(())
                },
            )
        },
    )?;
    spend_unless_short(text.len(), text.len() + PIECE_FUEL * pieces.len());
    Ok(pieces)
}

#[inline(never)]
fn split_at_pattern(text: &Text, separator: &Text, keeps_nulls: bool) -> Result<List> {
    let pattern = separator.as_bytes();
    if pattern.is_empty() || text.len() > SHORT_DELIMITER_BYTES {
        return split_at_texts(
            text,
            [&[Item::text(separator.clone().with_key_mark(false))], &[]],
            keeps_nulls,
        );
    }
    let found =
        |bytes: &[u8], at: usize| Ok(begins_with(&bytes[at..], pattern).then_some((pattern.len(), false)));
    text.padded(|text| cut_at(text, text.likely_starts_of(pattern), keeps_nulls, found))
}

#[inline(never)]
fn split_any(text: &Text, separators: &[Item], spacers: &[Item], keeps_nulls: bool) -> Result<List> {
    let mut bytes = [0; MOST_DELIMITERS];
    let count = separators.len() + spacers.len();
    let mut note = |items: &[Item], from: usize| {
        items.iter().zip(&mut bytes[from..]).all(|(item, slot)| item.as_byte().map(|it| *slot = it).is_some())
    };
    if count > MOST_DELIMITERS || !note(separators, 0) || !note(spacers, separators.len()) {
        return split_at_texts(text, [separators, spacers], keeps_nulls);
    }
    // Each delimiter is one byte, as most are.
    if spacers.is_empty() {
        return cut(text, &bytes[..count], keeps_nulls, |_, _| Ok(Some((1, false))));
    }
    let mut is_kept = [true; 0x80];
    bytes[..separators.len()].iter().for_each(|&byte| is_kept[usize::from(byte & 0x7f)] = false);
    cut(text, &bytes[..count], keeps_nulls, |text, at| Ok(Some((1, is_kept[usize::from(text[at] & 0x7f)]))))
}

#[inline(never)]
fn split_at_texts(text: &Text, lists: [&[Item]; 2], keeps_nulls: bool) -> Result<List> {
    let (mut all, mut count) = ([(&[][..], false); 2 * MOST_DELIMITERS], 0);
    for (list, is_kept) in lists.into_iter().zip([false, true]) {
        delimiters(list).for_each(|delimiter| (all[count], count) = ((delimiter, is_kept), count + 1));
    }
    let (all, bytes) = (&all[..count], text.as_bytes());
    let has_long = all.iter().any(|delimiter| delimiter.0.len() > SHORT_DELIMITER_BYTES);
    let (mut starts, mut work, mut failed_tries) = (None, 0, 0);
    let mut firsts = [0; 2 * MOST_DELIMITERS];
    firsts.iter_mut().zip(all).for_each(|(first, (delimiter, _))| *first = delimiter[0]);
    let pieces = cut(text, &firsts[..count], keeps_nulls, |_, at| {
        if starts.is_none() && (has_long || failed_tries > MOST_FAILED_TRIES) {
            starts = Some(starts_of(bytes, all)?);
        }
        let matches = |(delimiter, _): &&(&[u8], bool)| {
            work += 2 + delimiter.len() / 16;
            delimiter[0] == bytes[at] && {
                let is_match = begins_with(&bytes[at..], delimiter);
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
    firsts: &[u8],
    keeps_nulls: bool,
    delimiter_at: impl FnMut(&[u8], usize) -> Result<Option<(usize, bool)>>,
) -> Result<List> {
    text.padded(
        #[inline(always)]
        |text| cut_at(text, text.places_of(firsts), keeps_nulls, delimiter_at),
    )
}

#[inline(always)]
fn cut_at(
    text: Padded,
    places: impl Iterator<Item = usize>,
    keeps_nulls: bool,
    mut delimiter_at: impl FnMut(&[u8], usize) -> Result<Option<(usize, bool)>>,
) -> Result<List> {
    let mut work = text.bytes().len();
    let pieces = List::build(
        likely_pieces(text.bytes().len()),
        #[inline(always)]
        |pieces| {
            let (mut start, least) = (0, usize::from(!keeps_nulls));
            for at in places {
                if at < start {
                    continue;
                }
                let Some((length, is_kept)) = delimiter_at(text.bytes(), at)? else { continue };
                if at >= start + least {
                    pieces.push(Item::text(text.slice(start, at)?))?;
                }
                (start, work) = (at + length, work + PIECE_FUEL);
                if is_kept {
                    pieces.push(Item::text(text.slice(at, start)?))?;
                }
            }
            if text.bytes().len() >= start + least {
                pieces.push(Item::text(text.slice(start, text.bytes().len())?))?;
            }
            Ok(())
        },
    );
    spend_unless_short(text.bytes().len(), work);
    pieces
}

/// llCSV2List
pub fn from_csv(text: &Text) -> Result<List> {
    let fields = text.padded(|text| {
        let (bytes, mut start, mut depth) = (text.bytes(), 0, 0usize);
        let ends = text.places_and_end(b"<>,").filter(|&at| {
            match bytes.get(at) {
                Some(b',') => return depth == 0,
                Some(b'<') => depth += 1,
                Some(_) => depth = depth.saturating_sub(1),
                None => return true,
            }
            false
        });
        List::build(likely_pieces(text.bytes().len()), |fields| {
            for end in ends {
                let space = usize::from(bytes[start..end].starts_with(b" "));
                fields.push(Item::text(text.slice(start + space, end)?))?;
                start = end + 1;
            }
            Ok(())
        })
    })?;
    spend_unless_short(text.len(), 2 * text.len() + PIECE_FUEL * fields.len());
    Ok(fields)
}

#[inline(always)]
fn join(list: &List, separator: &Text, write: impl Fn(&mut Writer, Element) -> Result<()>) -> Result<Text> {
    spend_fuel(8 * list.len());
    if let Some(joined) = Item::join_few(list, separator, short_integer) {
        return joined;
    }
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
