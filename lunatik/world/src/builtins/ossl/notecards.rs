//! Reading notecards at once, and making them.

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_lso::lsl::{CHANGED_INVENTORY, EOF, INVENTORY_NOTECARD};
use lunatik_state::Caller;
use lunatik_world_model::{Asset, AssetContent, Content, Item, cut};

use super::text::as_list_item;
use crate::rules::chat::complain;
use crate::rules::{inventory, notecards, quota};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Kind, Table};

const CARD_BYTES: usize = 65_536;
const NAME_BYTES: usize = 63;
/// A prim that holds so many makes no more.
const MOST_CARDS: usize = 1000;
/// What stands for the text of a card that is not there.
const NO_CARD: &str = "ERROR!";

pub(super) fn define(table: &mut Table) {
    table.modelled("string osGetNotecard(string name)", whole);
    table.modelled("string osGetNotecardLine(string name, integer line)", line);
    table.modelled(
        "integer osGetNumberOfNotecardLines(string name)",
        |simulator: &mut Simulator, me: Me, name: &str| {
            notecards::find(simulator, me, name).map(|card| card.map_or(-1, |card| card.line_count() as i32))
        },
    );
    table.untyped_supervised(Kind::Modelled, "osMakeNotecard(string name, ...)", make);
}

/// Each line ends in a newline.
fn whole(simulator: &mut Simulator, me: Me, name: &str) -> Result<String> {
    let Some(card) = notecards::find(simulator, me, name)? else { return Ok(NO_CARD.into()) };
    let text = card.text();
    simulator.spend(text.len() / 8);
    Ok([text, if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }].concat())
}

fn line(simulator: &mut Simulator, me: Me, name: &str, number: i32) -> Result<String> {
    let card = notecards::find(simulator, me, name)?;
    Ok(card.as_ref().map_or(NO_CARD, |card| notecards::line(card, number).unwrap_or(EOF)).into())
}

/// The contents are one value, or a list of lines.
fn make(supervisor: &mut Supervisor, me: Me, caller: &mut Caller) -> Result<()> {
    let mut arguments = caller.arguments();
    let name = if let Some(ValueRef::String(name)) = arguments.next() { cut(name, NAME_BYTES) } else { "" };
    if name.is_empty() || supervisor[me.prim].inventory.count(INVENTORY_NOTECARD) >= MOST_CARDS {
        complain(
            supervisor,
            me,
            format!("osMakeNotecard: a card needs a name, and a prim holds at most {MOST_CARDS}"),
        );
        return Ok(());
    }
    let line = |value| as_list_item(value) + "\n";
    let text = match arguments.next() {
        Some(ValueRef::List(lines)) => lines.iter().map(line).collect(),
        single => single.map(line).unwrap_or_default(),
    };
    let asset = Asset::new(AssetContent::Notecard(cut(&text, CARD_BYTES).into()));
    let mut card = Item::new(name.into(), INVENTORY_NOTECARD, Content::Asset(asset));
    card.extras.is_made = true;
    match inventory::give(supervisor, me.object(), me.prim.into(), card)? {
        Some(_) => inventory::announce(supervisor, me.prim, None, CHANGED_INVENTORY),
        None => complain(supervisor, me, format!("osMakeNotecard: {}", quota::REASON)),
    }
    Ok(())
}
