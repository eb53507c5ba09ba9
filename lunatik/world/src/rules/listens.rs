//! Carries a message to the listens that hear it.

use lunatik_engine::{Broadcast, ValueRef};
use lunatik_lso::Event;
use lunatik_world_model::{ListenFilter, PrimId, ScriptRef, Text, Thing, Vector, World, cut};

use crate::simulator::Simulator;

/// The fuel for each object that listens on the channel nearby.
const OBJECT_FUEL: usize = 30;

/// A longer filter matches nothing, and nor does what is left of it at this length.
const FILTER_BYTES: usize = 1024 + 4;

/// A name or a text to be matched, as it is kept.
pub fn filter_text(text: &str) -> Text {
    if text.is_empty() { Text::default() } else { cut(text, FILTER_BYTES).into() }
}

/// What is said, and by whom.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub speaker: Thing,
    pub channel: i32,
    pub text: &'a str,
}

impl Message<'_> {
    /// Adds the scripts of a prim that hear it. No prim hears itself.
    #[inline(always)]
    fn add_hearers(self, world: &World, prim: PrimId, audience: &mut Vec<ScriptRef>) {
        let passes = |filter: &ListenFilter| {
            filter.speaker.passes(world.name_of(self.speaker), world.key_of(self.speaker))
                && (filter.text.is_empty() || &*filter.text == self.text)
        };
        if Thing::Prim(prim) == self.speaker {
            return;
        }
        for resident in &world[prim].scripts {
            let mut open = resident.listens.iter().filter(|it| it.channel == self.channel && it.is_on);
            if open.any(|listen| listen.filter.as_deref().is_none_or(passes)) {
                audience.push(resident.script);
            }
        }
    }

    #[inline]
    fn post(self, simulator: &mut Simulator, choose: impl FnOnce(&World, &mut Vec<ScriptRef>)) {
        simulator.broadcast(choose, |world| self.event(world));
    }

    fn event(self, world: &World) -> Option<Broadcast> {
        let (name, text) = (ValueRef::String(world.name_of(self.speaker)), ValueRef::String(self.text));
        world.key_of(self.speaker).with_text(
            #[inline(always)]
            |key| {
                Broadcast::packed(
                    Event::LISTEN,
                    [ValueRef::Integer(self.channel), name, ValueRef::Key(key), text],
                )
            },
        )
    }

    /// Posts `listen` once to each script that hears it, and whose object's root is within range.
    pub fn carry(self, simulator: &mut Simulator, from: Vector, metres: f32) {
        let mut work = 0;
        self.post(simulator, |world, audience| {
            world.for_each_listener(self.channel, from, metres, |object| {
                work += OBJECT_FUEL + 4 * world[object].prims.len();
                if world.position(object.root()).distance(from) <= metres {
                    world.prims(object).for_each(|prim| self.add_hearers(world, prim, audience));
                }
            });
        });
        simulator.spend(work);
    }

    /// The same for the scripts of some prims, wherever they are.
    pub fn carry_to(self, simulator: &mut Simulator, prims: &[PrimId]) {
        self.post(simulator, |world, audience| {
            prims.iter().for_each(|&prim| self.add_hearers(world, prim, audience))
        });
    }
}

/// Removes all of a script's listens.
pub fn remove_all(world: &mut World, script: ScriptRef) {
    while let Some(channel) = world[script].listens.last().map(|listen| listen.channel) {
        world.change_listens(script, channel, |listens| listens.retain(|it| it.channel != channel));
    }
}
