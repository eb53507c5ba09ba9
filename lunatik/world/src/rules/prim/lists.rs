//! Runs the lists of `PRIM_` rules that scripts give, straight from the script's memory.
//!
//! A bad rule is reported and ends its list. Those before it have had their effect.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::lsl::*;
use lunatik_world_model::{Resident, Thing, World};

use super::table::Rule;
use super::write::Given;
use super::{read, stored, write};
use crate::rules::chat;
use crate::simulator::{Me, Simulator};

/// How many prims and faces the rules of one list may touch, each counted as often as it is.
const MOST_WORK: usize = 30_000;
/// Towards that, a move counts at least so much, and each value that a rule is given so much.
const WORK_OF_MOVE: usize = 12;
const WORK_OF_VALUE: usize = 3;
const FUEL_PER_WORK: usize = 4;
const MOST_VALUES_READ: usize = 32_768;
/// The most prims that one `PRIM_TYPE` shapes.
const MOST_SHAPED: usize = 10;

/// A place in a list of rules.
struct Cursor<'a> {
    builtin: &'a str,
    list: ListRef<'a>,
    index: usize,
    /// The number of the rule in hand, from 1.
    count: usize,
    link: i32,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn value(&mut self) -> Option<ValueRef<'a>> {
        self.index += 1;
        self.list.get(self.index - 1)
    }

    #[inline(always)]
    fn integer(&mut self) -> Option<i32> {
        if let ValueRef::Integer(integer) = self.value()? { Some(integer) } else { None }
    }

    /// The next rule with its face, after any changes of link.
    #[inline]
    fn rule(&mut self, simulator: &mut Simulator, me: Me) -> Option<(&'static Rule, i32)> {
        loop {
            let first = self.value()?;
            let number = if let ValueRef::Integer(number) = first { number } else { 0 };
            self.count += 1;
            match Rule::of(number) {
                Some(rule) if !rule.is_per_face => return Some((rule, 0)),
                Some(rule) => match self.integer() {
                    Some(face) => return Some((rule, face)),
                    None => self.refuse(simulator, me, rule.name, "it needs the number of a face"),
                },
                None if number == PRIM_LINK_TARGET => match self.integer() {
                    Some(link) => self.link = link,
                    None => self.refuse(simulator, me, "PRIM_LINK_TARGET", "it needs the number of a link"),
                },
                None => self.refuse(simulator, me, &describe(first), "unknown rule"),
            }
        }
    }

    /// Reports the rule in hand, and ends the list.
    #[cold]
    fn refuse(&mut self, simulator: &mut Simulator, me: Me, name: &str, problem: &str) {
        let Self { builtin, count, .. } = self;
        chat::complain(simulator, me, format!("{builtin} error running rule #{count} ({name}): {problem}."));
        self.index = self.list.len();
    }

    /// Takes a rule's values, and says how many, or else what is wrong.
    #[inline]
    fn values(
        &mut self,
        simulator: &mut Simulator,
        me: Me,
        rule: &Rule,
        given: &mut Given<'a>,
    ) -> std::result::Result<usize, String> {
        let first = if let Some(ValueRef::Integer(first)) = self.list.get(self.index) { first } else { -1 };
        let slots = rule.slots_after(first).ok_or("unknown type")?;
        for (index, (slot, place)) in slots.iter().zip(given).enumerate() {
            let value = self.value();
            *place = value.and_then(|value| write::clean(simulator, me, slot, value)).ok_or_else(|| {
                let ending = if value.is_some() { "" } else { ", but the list ends" };
                format!("value #{} must be {}{ending}", index + 1, slot.type_name())
            })?;
        }
        Ok(slots.len())
    }
}

fn describe(value: ValueRef) -> String {
    match value {
        ValueRef::Integer(number) => number.to_string(),
        other => format!("a value of type {}", other.ty()),
    }
}

/// What it costs to move a root or an avatar. Listens move with it, and so do sitters and what they wear.
fn work_of_moving(world: &World, thing: Thing) -> usize {
    let parts = |object| {
        let of_script = |it: &Resident| 1 + 8 * it.listens.len();
        world.prims(object).len() + world[object].residents().map(of_script).sum::<usize>()
    };
    match thing {
        Thing::Prim(root) => {
            let sitters = world.sitters(root.object).into_iter();
            sitters
                .fold(1 + parts(root.object) / 16, |sum, sitter| sum + work_of_moving(world, sitter.into()))
        }
        Thing::Avatar(avatar) => {
            let worn = world.attachments(avatar);
            1 + worn.len() + worn.iter().copied().map(parts).sum::<usize>() / 16
        }
    }
}

#[inline]
fn work_of(world: &World, me: Me, link: i32, rule: &Rule, face: i32) -> usize {
    let of_thing = |thing: Thing| match thing {
        Thing::Prim(prim) if face == ALL_SIDES => stored::face_count(&world[prim]).max(1),
        _ if !rule.is_move() => 1,
        Thing::Prim(prim) if !prim.is_root() => WORK_OF_MOVE,
        carrier => work_of_moving(world, carrier).max(WORK_OF_MOVE),
    };
    let of_prims: usize = world.linked_prims(me.prim, link).map(|prim| of_thing(prim.into())).sum();
    world
        .linked_sitters(me.prim, link)
        .into_iter()
        .fold(of_prims, |sum, sitter| sum + of_thing(sitter.into()))
}

/// Sets the rules of a list on a link of `me`'s object. An error names the builtin. It fails only for the quota.
pub fn set(simulator: &mut Simulator, me: Me, builtin: &str, link: i32, list: ListRef) -> Result<()> {
    let (mut cursor, mut given, mut work) =
        (Cursor { builtin, list, index: 0, count: 0, link }, Given::default(), 0);
    while let Some((rule, face)) = cursor.rule(simulator, me) {
        let link = cursor.link;
        let checked = cursor.values(simulator, me, rule, &mut given).and_then(|count| {
            work += WORK_OF_VALUE * count + work_of(simulator, me, link, rule, face);
            if work > MOST_WORK {
                return Err(format!("one list may touch at most {MOST_WORK} prims and faces"));
            } else if rule.number == PRIM_TYPE && simulator.linked_prims(me.prim, link).count() > MOST_SHAPED
            {
                return Err(format!("it can be set on at most {MOST_SHAPED} prims at once"));
            }
            Ok(count)
        });
        match checked {
            Ok(count) => write::all(simulator, me, link, rule, face, &mut given[..count])?,
            Err(problem) => cursor.refuse(simulator, me, rule.name, &problem),
        }
    }
    simulator.spend(FUEL_PER_WORK * work);
    Ok(())
}

/// Lends `take` the values of a list's rules, for a link of `me`'s object. An error names the builtin.
pub fn get(
    simulator: &mut Simulator,
    me: Me,
    builtin: &str,
    link: i32,
    list: ListRef,
    mut take: impl FnMut(ValueRef),
) {
    let (mut cursor, mut taken, mut work) = (Cursor { builtin, list, index: 0, count: 0, link }, 0, 0);
    while let Some((rule, face)) = cursor.rule(simulator, me) {
        match simulator.link(me.prim, cursor.link) {
            _ if taken >= MOST_VALUES_READ => {
                let problem = format!("one list may read at most {MOST_VALUES_READ} values");
                cursor.refuse(simulator, me, rule.name, &problem);
            }
            Some(Thing::Avatar(_)) if rule.is_per_face => {
                cursor.refuse(simulator, me, rule.name, "texture info cannot be accessed for avatars");
            }
            Some(thing) => {
                work += read::rule(simulator, thing, rule, face, &mut |value| {
                    taken += 1;
                    take(value);
                });
            }
            None => {}
        }
    }
    simulator.spend(work + FUEL_PER_WORK * taken);
}
