//! Texts split into lists, and lists joined into texts.

use lunatik_lso::Dialect;
use lunatik_value::{Element, Item, List, Result, Text, ensure_scratch, spend_fuel};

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
pub fn parse(text: &Text, separators: &List, spacers: &List) -> Result<List> {
    split(text, separators, spacers, false)
}

/// llParseStringKeepNulls
pub fn parse_keeping_nulls(text: &Text, separators: &List, spacers: &List) -> Result<List> {
    split(text, separators, spacers, true)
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

fn split(text: &Text, separators: &List, spacers: &List, keeps_nulls: bool) -> Result<List> {
    let mut delimiters = [(&[][..], false); 2 * MOST_DELIMITERS];
    let mut count = 0;
    let mut starts_a_delimiter = [false; 256];
    for (list, is_kept) in [(separators, false), (spacers, true)] {
        for item in list.iter().take(MOST_DELIMITERS) {
            if let Element::String(delimiter) = item.get()
                && let Some(&first) = delimiter.as_bytes().first()
            {
                starts_a_delimiter[usize::from(first)] = true;
                delimiters[count] = (delimiter.as_bytes(), is_kept);
                count += 1;
            }
        }
    }

    let bytes = text.as_bytes();
    let delimiters = &delimiters[..count];
    let has_long = delimiters.iter().any(|delimiter| delimiter.0.len() > SHORT_DELIMITER_BYTES);
    let mut starts = None;
    let mut pieces = List::EMPTY;
    let mut add = |piece: std::ops::Range<usize>| {
        if piece.is_empty() && !keeps_nulls { Ok(()) } else { pieces.push(Item::text(text.slice(piece)?)) }
    };
    let (mut piece_start, mut at, mut work, mut failed_tries) = (0, 0, bytes.len(), 0);
    while let Some(skipped) = bytes[at..].iter().position(|&byte| starts_a_delimiter[usize::from(byte)]) {
        at += skipped;
        if starts.is_none() && (has_long || failed_tries > MOST_FAILED_TRIES) {
            starts = Some(starts_of(bytes, delimiters)?);
        }
        let matches = |(delimiter, _): &&(&[u8], bool)| {
            work += 2 + delimiter.len() / 16;
            delimiter[0] == bytes[at]
                && (delimiter.len() == 1 || {
                    let is_match = bytes[at..].starts_with(delimiter);
                    failed_tries += usize::from(!is_match);
                    is_match
                })
        };
        let found = match &starts {
            Some(starts) => delimiters.get(starts[at].trailing_zeros() as usize),
            None => delimiters.iter().find(matches),
        };
        let Some(&(delimiter, is_kept)) = found else {
            at += 1;
            continue;
        };
        work += PIECE_FUEL;
        add(piece_start..at)?;
        piece_start = at + delimiter.len();
        if is_kept {
            add(at..piece_start)?;
        }
        at = piece_start;
    }
    spend_fuel(work);
    add(piece_start..bytes.len())?;
    Ok(pieces)
}

/// llCSV2List
pub fn from_csv(text: &Text) -> Result<List> {
    spend_fuel(2 * text.len());
    let mut fields = List::EMPTY;
    let mut add = |start: usize, end: usize| {
        spend_fuel(8);
        let start = start + usize::from(text[start..end].starts_with(' '));
        fields.push(Item::text(text.slice(start..end)?))
    };
    let (mut start, mut depth) = (0, 0usize);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'<' => depth += 1,
            b'>' => depth = depth.saturating_sub(1),
            b',' if depth == 0 => {
                add(start, at)?;
                start = at + 1;
            }
            _ => {}
        }
    }
    add(start, text.len())?;
    Ok(fields)
}

#[inline(always)]
fn join(list: &List, separator: &Text, write: impl Fn(&mut Text, Element) -> Result<()>) -> Result<Text> {
    spend_fuel(8 * list.len());
    let mut joined = Text::EMPTY;
    for (index, item) in list.iter().enumerate() {
        if index > 0 {
            joined.push(separator)?;
        }
        write(&mut joined, item.get())?;
    }
    Ok(joined)
}

/// llDumpList2String
pub fn dump(list: &List, separator: &Text, dialect: Dialect) -> Result<Text> {
    // Adding zero drops the sign of -0.0 and changes nothing else.
    let unsigned = |float: f32| if dialect == Dialect::Mono { float + 0.0 } else { float };
    join(list, separator, |to, element| {
        let element = match element {
            Element::Float(float) => Element::Float(unsigned(float)),
            Element::Vector(members) => Element::Vector(members.map(unsigned)),
            Element::Rotation(members) => Element::Rotation(members.map(unsigned)),
            other => other,
        };
        write_element(to, element, dialect)
    })
}

/// llList2CSV, which writes floats as C does in both dialects.
pub fn to_csv(list: &List) -> Result<Text> {
    join(list, &Text::new(", ")?, |to, element| write_element(to, element, Dialect::Lso))
}
