//! Texts split into lists, and lists joined into texts.

use lunatik_lso::Dialect;
use lunatik_value::{Element, Item, List, Result, Text, spend_fuel};

use crate::cast::write_element;
use crate::find::knuth_morris_pratt;

/// Only so many separators count, and as many spacers.
const MOST_DELIMITERS: usize = 8;
/// To try a longer delimiter at each place could take quadratic time.
const SHORT_DELIMITER_BYTES: usize = 256;

/// llParseString2List
pub fn parse(text: &Text, separators: &List, spacers: &List) -> Result<List> {
    split(text, separators, spacers, false)
}

/// llParseStringKeepNulls
pub fn parse_keeping_nulls(text: &Text, separators: &List, spacers: &List) -> Result<List> {
    split(text, separators, spacers, true)
}

/// For each byte of the text, a bit for each long delimiter that starts there.
#[cold]
fn starts_of_long(bytes: &[u8], delimiters: &[(&[u8], bool)]) -> Vec<u16> {
    let mut starts = vec![0; bytes.len()];
    for (index, (delimiter, _)) in delimiters.iter().enumerate() {
        if (SHORT_DELIMITER_BYTES + 1..=bytes.len()).contains(&delimiter.len()) {
            spend_fuel(4 * bytes.len());
            knuth_morris_pratt(bytes, delimiter, &mut |at| {
                starts[at] |= 1 << index;
                false
            });
        }
    }
    starts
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
    let mut long_starts = None;
    let mut pieces = List::EMPTY;
    let mut add = |piece: std::ops::Range<usize>| {
        if piece.is_empty() && !keeps_nulls { Ok(()) } else { pieces.push(Item::text(text.slice(piece)?)) }
    };
    let (mut piece_start, mut at, mut work) = (0, 0, bytes.len());
    while let Some(skipped) = bytes[at..].iter().position(|&byte| starts_a_delimiter[usize::from(byte)]) {
        at += skipped;
        let matches = |&(index, (delimiter, _)): &(usize, &(&[u8], bool))| {
            if delimiter.len() > SHORT_DELIMITER_BYTES {
                work += 2;
                let starts = long_starts.get_or_insert_with(|| starts_of_long(bytes, &delimiters[..count]));
                return starts[at] >> index & 1 != 0;
            }
            work += 2 + delimiter.len() / 16;
            delimiter[0] == bytes[at] && (delimiter.len() == 1 || bytes[at..].starts_with(delimiter))
        };
        let Some((_, &(delimiter, is_kept))) = delimiters[..count].iter().enumerate().find(matches) else {
            at += 1;
            continue;
        };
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
