//! An avatar's dialogs, and how glue and tests have it answer them.

use lunatik_base::Result;
use lunatik_world::Supervisor;
use lunatik_world::rules::dialogs;
use lunatik_world_model::{AvatarId, Dialog, Text};

use super::convert::{FromDatum, Present};
use super::datum::Datum;
use super::members::Members;
use super::signals;

pub(super) fn define(members: &mut Members) {
    members.get("dialog", |world, avatar: AvatarId| {
        Some(signals::dialog(world, world[avatar].key, world[avatar].dialogs.last()?))
    });
    members.get("dialogs", |world, avatar: AvatarId| {
        Vec::from_iter(world[avatar].dialogs.iter().map(|it| signals::dialog(world, world[avatar].key, it)))
    });
    members.method("choose", choose);
    members.method("ignore", ignore);
}

/// Clicks a button of the newest dialog that has it, or fills in the newest text box.
fn choose(world: &mut Supervisor, Present(avatar): Present<AvatarId>, answer: Datum) -> Result<()> {
    let number = i64::from_datum(answer.clone(), world).ok();
    let text = match (number, answer) {
        (Some(number), _) => number.to_string().into(),
        (_, Datum::Number(fraction)) => fraction.to_string().into(),
        (_, text) => Text::from_datum(text, world)?,
    };
    let spoken = |dialog: &Dialog| match number {
        _ if dialog.buttons.is_empty() => Some(text.clone()),
        Some(number) => dialog.buttons.get(usize::try_from(number).ok()?.checked_sub(1)?).cloned(),
        None => dialog.buttons.contains(&text).then(|| text.clone()),
    };
    let open = &world[avatar].dialogs;
    let Some((index, spoken)) =
        open.iter().enumerate().rev().find_map(|(index, it)| Some((index, spoken(it)?)))
    else {
        let newest = open.last().map(|it| format!("; the newest has {}", it.buttons.join(", ")));
        bail!("{} has no dialog with the button {text:?}{}", world[avatar].name, newest.unwrap_or_default())
    };
    dialogs::answer(world, avatar, index, Some(&spoken));
    Ok(())
}

/// Closes the newest dialog without an answer.
fn ignore(world: &mut Supervisor, Present(avatar): Present<AvatarId>) -> Result<()> {
    let Some(newest) = world[avatar].dialogs.len().checked_sub(1) else {
        bail!("{} has no dialog", world[avatar].name)
    };
    dialogs::answer(world, avatar, newest, None);
    Ok(())
}
