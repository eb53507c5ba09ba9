//! Where a short text is [split](crate::split), worked out for all its places at once, with a bit for each.

use lunatik_value::usual::{Line, Pieces};
use lunatik_value::{Item, Text};

use crate::split::MOST_DELIMITERS;

/// Those between separators of that width, which start at those places and do not overlap.
#[inline(always)]
fn between(line: Line, separators: u64, width: u32, keeps_nulls: bool) -> Pieces {
    let (starts, ends) = (separators << width | 1, separators | 1 << line.length);
    if keeps_nulls {
        Pieces { starts, ends }
    } else {
        Pieces { starts: starts & !ends, ends: ends & !starts }
    }
}

/// For a separator that is in its handle.
#[inline(always)]
pub fn at_separator(line: Line, separator: &Text, keeps_nulls: bool) -> Option<Pieces> {
    let mut bytes = separator.as_packed().filter(|&bytes| bytes as u8 != 0)?;
    let (mut places, mut width) = (line.places_of(bytes as u8), 1);
    while bytes >> 8 != 0 {
        bytes >>= 8;
        (places, width) = (places & line.places_of(bytes as u8) >> width, width + 1);
    }
    let overlaps = (1..width).any(|shift| places & places << shift != 0);
    (!overlaps && width as usize == separator.len()).then(|| between(line, places, width, keeps_nulls))
}

/// For separators and spacers of one byte each.
#[inline(always)]
pub fn at_bytes(line: Line, separators: &[Item], spacers: &[Item], keeps_nulls: bool) -> Option<Pieces> {
    (separators.len() + spacers.len() <= MOST_DELIMITERS && (spacers.is_empty() || !keeps_nulls))
        .then_some(())?;
    let places_of =
        |items: &[Item]| items.iter().try_fold(0, |all, item| Some(all | line.places_of(item.as_byte()?)));
    let separators = places_of(separators)?;
    let spacers = places_of(spacers)? & !separators;
    let Pieces { starts, ends } = between(line, separators | spacers, 1, keeps_nulls);
    Some(Pieces { starts: starts | spacers, ends: ends | spacers << 1 })
}

/// For llCSV2List of a text with no vector in it.
#[inline(always)]
pub fn at_commas(line: Line) -> Option<Pieces> {
    let Pieces { starts, ends } =
        (line.places_of(b'<') == 0).then(|| between(line, line.places_of(b','), 1, true))?;
    // To add a bit moves it on.
    Some(Pieces { starts: starts.wrapping_add(starts & line.places_of(b' ')), ends })
}
