//! Rezzing objects from inventory, and deleting them.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_world_model::{Key, ObjectId, Pose, Rotation, Row, Vector, cut};

use crate::rules::chat::complain;
use crate::rules::objects;
use crate::rules::prim::{status, stored};
use crate::rules::rezzing::{self, Rez};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

const START_STRING_BYTES: usize = 1024;

const STATUS_OF_FLAGS: [(i32, i32); 4] = [
    (REZ_FLAG_PHYSICAL, STATUS_PHYSICS),
    (REZ_FLAG_PHANTOM, STATUS_PHANTOM),
    (REZ_FLAG_DIE_ON_NOENTRY, STATUS_DIE_AT_NO_ENTRY),
    (REZ_FLAG_BLOCK_GRAB_OBJECT, STATUS_BLOCK_GRAB_OBJECT),
];

pub(super) fn define(table: &mut Table) {
    for (builtin, is_at_root) in [("llRezAtRoot", true), ("llRezObject", false)] {
        // An object in inventory is never physical, and so takes no velocity.
        let rez = move |supervisor: &mut Supervisor,
                        me: Me,
                        name: &str,
                        position: Vector,
                        _velocity: Vector,
                        rotation: Rotation,
                        parameter: i32| {
            let rez = Rez { pose: Pose { position, rotation }, is_at_root, parameter };
            rezzing::rez(supervisor, me, name, rez, |_, _| {}).map(drop)
        };
        table.modelled(builtin, rez);
    }
    table.modelled("llRezObjectWithParams", rez_with_rules);
    table.modelled("llDie", |simulator: &mut Simulator, me: Me| {
        if simulator[me.object()].wearer().is_none() {
            objects::delete(simulator, me.object());
        }
    });
    table.modelled("llDerezObject", derez);
}

/// The values of one `REZ_` rule. One of another type counts as not given.
#[derive(Clone, Copy)]
struct Rule<'a> {
    list: ListRef<'a>,
    start: usize,
}

impl Rule<'_> {
    fn integer(self, index: usize) -> i32 {
        if let Some(ValueRef::Integer(it)) = self.list.get(self.start + index) { it } else { 0 }
    }

    fn float(self, index: usize) -> f32 {
        if let Some(ValueRef::Float(it)) = self.list.get(self.start + index) {
            it
        } else {
            self.integer(index) as f32
        }
    }

    /// Its first value, in the region's axes. The second says whether it is in those of `frame`.
    fn vector(self, frame: Rotation) -> Vector {
        let Some(ValueRef::Vector(members)) = self.list.get(self.start) else { return Vector::ZERO };
        if self.integer(1) == 0 { members.into() } else { Vector::from(members) * frame }
    }
}

/// The last of each rule in a list, by its constant.
struct Rules<'a>([Option<Rule<'a>>; REZ_PARAM_STRING as usize + 1]);

impl<'a> Rules<'a> {
    /// It fails with the index of a rule that is unknown or cut short.
    fn read(list: ListRef<'a>) -> Result<Self, usize> {
        let (mut rules, mut index) = (Self(Default::default()), 0);
        while let Some(value) = list.get(index) {
            let ValueRef::Integer(rule) = value else { return Err(index) };
            let count = match rule {
                REZ_PARAM | REZ_FLAGS | REZ_DAMAGE | REZ_LOCK_AXES | REZ_DAMAGE_TYPE | REZ_PARAM_STRING => 1,
                REZ_ROT | REZ_ACCEL | REZ_TORQUE | REZ_SOUND_COLLIDE => 2,
                REZ_POS | REZ_VEL | REZ_SOUND => 3,
                REZ_OMEGA => 4,
                _ => return Err(index),
            };
            list.get(index + count).ok_or(index)?;
            (rules.0[rule as usize], index) = (Some(Rule { list, start: index + 1 }), index + 1 + count);
        }
        Ok(rules)
    }

    fn get(&self, rule: i32) -> Option<Rule<'a>> {
        self.0[rule as usize]
    }

    fn first(&self, rule: i32) -> Option<ValueRef<'a>> {
        self.get(rule).and_then(|it| it.list.get(it.start))
    }

    fn integer(&self, rule: i32) -> i32 {
        self.get(rule).map_or(0, |it| it.integer(0))
    }

    /// What is not given is as the rezzer has it.
    fn placement(&self, rezzer: Pose) -> Rez {
        let is_relative = |rule| self.get(rule).is_none_or(|it| it.integer(1) != 0);
        let origin = if is_relative(REZ_POS) { rezzer.position } else { Vector::ZERO };
        let position = origin + self.get(REZ_POS).map_or(Vector::ZERO, |it| it.vector(rezzer.rotation));
        let turn = if let Some(ValueRef::Rotation(it)) = self.first(REZ_ROT) {
            it.into()
        } else {
            Rotation::IDENTITY
        };
        Rez {
            pose: Pose {
                position,
                rotation: if is_relative(REZ_ROT) { turn * rezzer.rotation } else { turn },
            },
            is_at_root: self.get(REZ_POS).is_none_or(|it| it.integer(2) != 0),
            parameter: self.integer(REZ_PARAM),
        }
    }

    fn apply_flags(&self, simulator: &mut Simulator, object: ObjectId) {
        let flags = self.integer(REZ_FLAGS);
        simulator[object].extras.rez_flags = flags;
        objects::set_temporary(simulator, object, flags & REZ_FLAG_TEMP != 0);
        for (flag, bit) in STATUS_OF_FLAGS {
            status::set(simulator, object.root(), bit, flags & flag != 0);
        }
        if let Some(ValueRef::Vector(locks)) = self.first(REZ_LOCK_AXES) {
            for (lock, bit) in locks.into_iter().zip([STATUS_ROTATE_X, STATUS_ROTATE_Y, STATUS_ROTATE_Z]) {
                status::set(simulator, object.root(), bit, lock == 0.0);
            }
        }
    }

    /// Sets all the rest in the new object, but for its sounds, which this world lacks.
    fn apply(&self, simulator: &mut Simulator, object: ObjectId, rezzer_velocity: Vector) {
        self.apply_flags(simulator, object);
        let frame = simulator.rotation(object.root());
        if let Some(rule) = self.get(REZ_OMEGA) {
            let values =
                [rule.vector(frame).into(), Value::Float(rule.float(2)), Value::Float(rule.float(3))];
            stored::restore(&mut simulator[object.root()], PRIM_OMEGA, 0, &values);
            simulator.charge(object, Row::bytes_of(values.len()));
        }
        let extras = &mut *simulator[object].extras;
        if let Some(rule) = self.get(REZ_VEL).filter(|_| extras.is_physical) {
            let inherited = if rule.integer(2) != 0 { rezzer_velocity } else { Vector::ZERO };
            extras.dynamics.velocity = rule.vector(frame) + inherited;
        }
        self.get(REZ_ACCEL).into_iter().for_each(|rule| extras.dynamics.force = rule.vector(frame));
        self.get(REZ_TORQUE).into_iter().for_each(|rule| extras.dynamics.torque = rule.vector(frame));
        if let Some(ValueRef::String(text) | ValueRef::Key(text)) = self.first(REZ_PARAM_STRING) {
            extras.start_string = cut(text, START_STRING_BYTES).into();
            let bytes = extras.start_string.heap_bytes();
            simulator.charge(object, bytes);
        }
        let root = &mut simulator[object.root()].extras;
        self.get(REZ_DAMAGE).into_iter().for_each(|rule| root.damage = rule.float(0));
        self.get(REZ_DAMAGE_TYPE).into_iter().for_each(|rule| root.damage_type = rule.integer(0));
    }
}

fn rez_with_rules(supervisor: &mut Supervisor, me: Me, name: &str, list: ListRef) -> Result<Option<Key>> {
    let rules = match Rules::read(list) {
        Ok(rules) => rules,
        Err(index) => {
            let mistake = format!("llRezObjectWithParams: the rule at index {index} is unknown or cut short");
            complain(supervisor, me, mistake);
            return Ok(None);
        }
    };
    let of_object = supervisor[me.object()].extras.dynamics.velocity;
    let velocity = supervisor.wearer_of(me.object()).map_or(of_object, |wearer| supervisor[wearer].velocity);
    let rez = rules.placement(supervisor.pose(me.prim));
    rezzing::rez(supervisor, me, name, rez, |simulator, object| rules.apply(simulator, object, velocity))
}

fn derez(simulator: &mut Simulator, me: Me, key: Key, how: i32) -> Option<bool> {
    let id = simulator.present_prim(key)?.object;
    let (own, target) = (&simulator[me.object()], &simulator[id]);
    let rezzer = simulator.find_prim(target.extras.rezzer?).filter(|it| it.object == me.object())?;
    if target.owner != own.owner || target.wearer().is_some() || !target.extras.masks.allow(PERM_COPY) {
        return None;
    }
    // An object that an older release stored does not know its item.
    let item = &target.extras.source_item;
    let can_return = own.wearer().is_none()
        && own.extras.masks.allow(PERM_MODIFY)
        && (item.is_empty() || simulator[rezzer].inventory.find_kind(item, INVENTORY_OBJECT).is_some());
    match how {
        DEREZ_DIE => objects::delete(simulator, id),
        DEREZ_MAKE_TEMP => objects::set_temporary(simulator, id, true),
        DEREZ_TO_INVENTORY if can_return => objects::delete(simulator, id),
        _ => return None,
    }
    Some(true)
}
