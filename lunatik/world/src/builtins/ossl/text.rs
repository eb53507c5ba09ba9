//! Matching and replacing text. A function that takes a pattern has its script stopped, and so is charged its time.

use lunatik_base::{Error, Result};
use lunatik_engine::ValueRef;
use lunatik_library::plain::to_text;
use lunatik_lso::{Dialect, Value};
use lunatik_state::patterns::{SCRIPT_LIMITS, Searcher};
use lunatik_world_model::Key;

use crate::rules::chat::complain;
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

/// The most that one call puts in.
const INSERTED_BYTES: usize = 1 << 20;
const MOST_MATCHES: usize = 65_536;

pub(super) fn define(table: &mut Table) {
    table.modelled("integer osIsUUID(string text)", |_: &mut Simulator, _: Me, text: &str| {
        !Key::parse(text).is_null() || Key::NULL.with_text(|null| null == text)
    });
    table.modelled("string osStringReplace(string text, string old, string new)", replace_text);
    table.modelled("integer osRegexIsMatch(string text, string pattern)", is_match);
    let signature = "string osReplaceString(string text, string pattern, string replacement, integer count, integer start)";
    table.modelled(signature, replace_matches);
}

/// A value as llList2String gives it.
pub(super) fn as_list_item(value: ValueRef) -> String {
    match value {
        ValueRef::String(text) | ValueRef::Key(text) => text.into(),
        ValueRef::List(_) => String::new(),
        other => to_text(&Value::List([other.to_value()].into()), Dialect::Mono),
    }
}

fn replace_text(simulator: &mut Simulator, _: Me, text: &str, old: &str, new: &str) -> Result<String> {
    simulator.spend(4 * text.len());
    if old.is_empty() {
        Ok(text.into())
    } else if text.matches(old).count().saturating_mul(new.len()) > INSERTED_BYTES {
        Err(Error::Argument("the result could pass 1 MiB".into()))
    } else {
        Ok(text.replace(old, new))
    }
}

fn is_match(supervisor: &mut Supervisor, me: Me, text: &str, pattern: &str) -> bool {
    let found = Searcher::new(pattern, text.len(), SCRIPT_LIMITS).and_then(|mut it| it.is_match(text));
    found.inspect_err(|error| complain(supervisor, me, format!("osRegexIsMatch: {error}"))).unwrap_or(false)
}

/// The texts of a replacement, between which the match goes. `$0` and `$&` stand for that, and `$$` for a dollar sign.
fn pieces_of(replacement: &str) -> Result<Vec<String>> {
    let (mut pieces, mut piece, mut characters) = (Vec::new(), String::new(), replacement.chars().peekable());
    while let Some(character) = characters.next() {
        match characters.next_if(|next| character == '$' && matches!(next, '$' | '&' | '0'..='9' | '{')) {
            None | Some('$') => piece.push(character),
            Some('0' | '&') => pieces.push(std::mem::take(&mut piece)),
            Some(_) => return Err(Error::Argument("a replacement cannot name a group".into())),
        }
    }
    pieces.push(piece);
    Ok(pieces)
}

/// Where the first so many matches are, in bytes. A negative count is for all.
fn find(text: &str, pattern: &str, count: i32) -> Result<Vec<std::ops::Range<usize>>> {
    let Searcher { regex, mut allowance } = Searcher::new(pattern, text.len(), SCRIPT_LIMITS)?;
    let most = usize::try_from(count).unwrap_or(usize::MAX).min(MOST_MATCHES + 1);
    let hits = regex
        .find_iter(text)
        .take(most)
        .map(|hit| allowance.spend(text.len() - hit.end()).map(|()| hit.range()));
    let hits: Vec<_> = hits.collect::<Result<_>>()?;
    if hits.len() > MOST_MATCHES {
        return Err(Error::Argument(format!("there are more than {MOST_MATCHES} matches")));
    }
    Ok(hits)
}

fn replace_matches(
    supervisor: &mut Supervisor,
    me: Me,
    text: &str,
    pattern: &str,
    replacement: &str,
    count: i32,
    start: i32,
) -> Result<String> {
    let first = match usize::try_from(start) {
        Ok(start) => text.char_indices().nth(start),
        Err(_) => text.char_indices().nth_back(!start as usize),
    };
    let Some((head, rest)) = first.map(|(at, _)| text.split_at(at)) else { return Ok(text.into()) };
    let (pieces, hits) =
        match pieces_of(replacement).and_then(|pieces| Ok((pieces, find(rest, pattern, count)?))) {
            Ok(both) => both,
            Err(error) => {
                complain(supervisor, me, format!("osReplaceString: {error}"));
                return Ok(text.into());
            }
        };
    let inserted = hits.iter().map(|hit| replacement.len() + (pieces.len() - 1).saturating_mul(hit.len()));
    if inserted.fold(0, usize::saturating_add) > INSERTED_BYTES {
        return Err(Error::Argument("the replacements would pass 1 MiB".into()));
    }
    let (mut replaced, mut done) = (head.to_owned(), 0);
    for hit in hits {
        replaced += &rest[std::mem::replace(&mut done, hit.end)..hit.start];
        replaced += &pieces.join(&rest[hit]);
    }
    Ok(replaced + &rest[done..])
}
