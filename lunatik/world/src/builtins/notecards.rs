//! Reading notecards. The region has every card cached, so a synchronous read always works.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_lso::lsl::EOF;
use lunatik_world_model::{Asset, Key, Text};

use crate::rules::notecards::{self, NAK};
use crate::rules::replies;
use crate::simulator::{Me, Simulator};
use crate::table::Table;

const FORCED_DELAY: Duration = Duration::from_millis(100);

pub(super) fn define(table: &mut Table) {
    table.modelled("llGetNotecardLine", |simulator: &mut Simulator, me: Me, name: &str, number: i32| {
        request(simulator, me, name, |card| line(card, number))
    });
    table.modelled("llGetNumberOfNotecardLines", |simulator: &mut Simulator, me: Me, name: &str| {
        request(simulator, me, name, |card| card.line_count().to_string().into())
    });
    table.modelled("llGetNotecardLineSync", |simulator: &mut Simulator, me: Me, name: &str, number: i32| {
        notecards::find(simulator, me, name)
            .map(|card| card.map_or_else(|| NAK.into(), |it| line(&it, number)))
    });
}

fn line(card: &Asset, number: i32) -> Text {
    notecards::line(card, number).unwrap_or(EOF).into()
}

fn request(simulator: &mut Simulator, me: Me, name: &str, read: impl FnOnce(&Asset) -> Text) -> Result<Key> {
    let card = notecards::find(simulator, me, name)?;
    card.map_or(Ok(Key::NULL), |card| replies::reply(simulator, me, FORCED_DELAY, read(&card)))
}
