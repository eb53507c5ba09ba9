//! Searches notecards by regular expression. The script is stopped, as it is then charged the time that this takes.

use lunatik_base::Result;
use lunatik_engine::ListRef;
use lunatik_lso::Value;
use lunatik_state::patterns::{Match, Searcher};
use lunatik_world_model::{Asset, Key};

use crate::rules::chat::complain;
use crate::rules::notecards::{self, NAK};
use crate::rules::replies;
use crate::simulator::Me;
use crate::supervisor::Supervisor;
use crate::table::Table;

const MOST_MATCHES: usize = 64;

pub(super) fn define(table: &mut Table) {
    table.modelled("llFindNotecardTextCount", count);
    table.modelled("llFindNotecardTextSync", find);
}

/// Gives `found` each match after its own number and that of its line, and returns how many there are.
fn search(card: &Asset, pattern: &str, mut found: impl FnMut(usize, i32, Match)) -> Result<usize> {
    let lines = || (0..).map_while(|number| Some((number, notecards::line(card, number)?)));
    let longest = lines().map(|(_, line)| line.len()).max().unwrap_or(0);
    let (mut searcher, mut total) = (Searcher::for_script(pattern, longest)?, 0);
    for (number, line) in lines() {
        searcher.for_each_match(line, |it| {
            found(total, number, it);
            total += 1;
            Ok(())
        })?;
    }
    Ok(total)
}

fn count(supervisor: &mut Supervisor, me: Me, name: &str, pattern: &str, _options: ListRef) -> Result<Key> {
    replies::reply_at_once(supervisor, me, "llFindNotecardTextCount", |simulator| {
        let Some(card) = notecards::find(simulator, me, name)? else { return Ok(None) };
        let total = search(&card, pattern, |_, _, _| {})
            .inspect_err(|error| complain(simulator, me, format!("llFindNotecardTextCount: {error}")));
        Ok(Some(total.unwrap_or(0).to_string()))
    })
}

/// Each match is its line, column and length. The last two count characters.
fn find(
    supervisor: &mut Supervisor,
    me: Me,
    name: &str,
    pattern: &str,
    start: i32,
    count: i32,
    _options: ListRef,
) -> Result<Vec<Value>> {
    let Some(card) = notecards::find(supervisor, me, name)? else {
        return Ok(vec![Value::String(NAK.into())]);
    };
    let (start, mut listed) = (start.max(0) as usize, Vec::new());
    let wanted = start..start + if count > 0 { MOST_MATCHES.min(count as usize) } else { MOST_MATCHES };
    let list = |index, line, Match { column, length }| {
        if wanted.contains(&index) {
            listed.extend([line, column as i32, length as i32].map(Value::Integer));
        }
    };
    if let Err(error) = search(&card, pattern, list) {
        complain(supervisor, me, format!("llFindNotecardTextSync: {error}"));
        listed.clear();
    }
    Ok(listed)
}
