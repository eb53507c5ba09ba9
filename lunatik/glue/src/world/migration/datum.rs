//! One value of a saved graph, read as the Lua world read it. A value of another type counts as missing.

use std::time::Duration;

use lunatik_lso::Value;
use lunatik_world_model::{Key, Pose, Rotation, Text, Values, Vector};

use super::graph::{Graph, Slot};
use crate::stored_item::Item;

/// Against the allowance, for each entry of a table that is read: about the bytes of what it becomes.
const ENTRY_WORK: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Datum<'a> {
    graph: &'a Graph<'a>,
    slot: Slot,
}

impl<'a> Datum<'a> {
    pub fn root(graph: &'a Graph<'a>) -> Self {
        Self { graph, slot: Slot::Node(0) }
    }

    fn item(self) -> Option<&'a Item<'a>> {
        self.graph.item(self.slot)
    }

    /// What tells it from any other table, string or script.
    pub fn id(self) -> Option<usize> {
        if let Slot::Node(node) = self.slot { Some(node) } else { None }
    }

    pub fn table(self) -> Option<Self> {
        matches!(self.item(), Some(Item::Table)).then_some(self)
    }

    pub fn get(self, field: &str) -> Self {
        let is_it = |key| matches!(self.graph.item(key), Some(&Item::Text(name)) if name == field.as_bytes());
        let found = self.graph.pairs(self.slot).iter().find(|pair| is_it(pair.0));
        Self { slot: found.map_or(Slot::Nil, |pair| pair.1), ..self }
    }

    pub fn at(self, index: i64) -> Self {
        let found =
            self.graph.pairs(self.slot).iter().find(|it| matches!(it.0, Slot::Integer(at) if at == index));
        Self { slot: found.map_or(Slot::Nil, |pair| pair.1), ..self }
    }

    /// In no particular order.
    pub fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let paid = self.graph.pairs(self.slot).iter().take_while(move |_| self.graph.spend(ENTRY_WORK));
        paid.map(move |&(key, value)| (Self { slot: key, ..self }, Self { slot: value, ..self }))
    }

    /// The pairs whose keys are integers, in order.
    pub fn numbered(self) -> impl Iterator<Item = (i64, Self)> {
        let mut entries =
            Vec::from_iter(self.pairs().filter_map(|(key, value)| Some((key.integer()?, value))));
        entries.sort_by_key(|entry| entry.0);
        entries.into_iter()
    }

    pub fn list(self) -> impl Iterator<Item = Self> {
        self.numbered().map(|entry| entry.1)
    }

    pub fn boolean(self) -> Option<bool> {
        if let Slot::Boolean(truth) = self.slot { Some(truth) } else { None }
    }

    /// As Lua has it.
    pub fn is_true(self) -> bool {
        !matches!(self.slot, Slot::Nil | Slot::Boolean(false))
    }

    pub fn integer(self) -> Option<i64> {
        if let Slot::Integer(integer) = self.slot { Some(integer) } else { self.number().map(|it| it as i64) }
    }

    /// It wraps, as it did on its way to a script.
    pub fn int(self) -> Option<i32> {
        self.integer().map(|integer| integer as i32)
    }

    pub fn count<T: TryFrom<i64>>(self) -> Option<T> {
        self.integer()?.try_into().ok()
    }

    pub fn number(self) -> Option<f64> {
        match self.slot {
            Slot::Integer(integer) => Some(integer as f64),
            Slot::Float(float) => Some(float),
            _ => None,
        }
    }

    pub fn float(self) -> Option<f32> {
        self.number().map(|number| number as f32)
    }

    /// Infinity is no time.
    pub fn seconds(self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.number()?.max(0.0)).ok()
    }

    pub fn times(self) -> Vec<Duration> {
        self.list().filter_map(Self::seconds).collect()
    }

    fn bytes(self) -> Option<&'a [u8]> {
        match *self.item()? {
            Item::Text(bytes) => Some(bytes),
            Item::Key(text) => Some(text.as_bytes()),
            _ => None,
        }
    }

    /// For one who will copy them.
    pub fn paid_bytes(self) -> Option<&'a [u8]> {
        self.bytes().filter(|bytes| self.graph.spend(bytes.len()))
    }

    pub fn text(self) -> Option<Text> {
        self.graph.text(self.id()?, self.bytes()?)
    }

    pub fn texts(self) -> Vec<Text> {
        self.list().filter_map(Self::text).collect()
    }

    /// It is null if it is missing.
    pub fn key(self) -> Key {
        let bytes = self.bytes().filter(|bytes| bytes.len() == 36);
        bytes.and_then(|bytes| str::from_utf8(bytes).ok()).map_or(Key::NULL, Key::parse)
    }

    /// Glue could give three numbers for one.
    pub fn vector(self) -> Option<Vector> {
        let member = |name, index| self.get(name).float().or_else(|| self.at(index).float());
        match *self.item()? {
            Item::Vector(members) => Some(members.into()),
            _ => Some(Vector::new(member("x", 1)?, member("y", 2)?, member("z", 3)?)),
        }
    }

    /// Glue could give three angles in degrees for one.
    pub fn rotation(self) -> Option<Rotation> {
        match *self.item()? {
            Item::Rotation(members) => Some(members.into()),
            _ => self.vector().map(Rotation::from_degrees),
        }
    }

    pub fn pose(self) -> Pose {
        let (position, rotation) = (self.get("position").vector(), self.get("rotation").rotation());
        Pose { position: position.unwrap_or_default(), rotation: rotation.unwrap_or_default() }
    }

    /// A script's name, and whether it was loaded.
    pub fn script(self) -> Option<(&'a str, bool)> {
        match *self.item()? {
            Item::Script { name, is_loaded } if self.graph.spend(name.len()) => Some((name, is_loaded)),
            _ => None,
        }
    }

    /// Any of LSL's values but a list.
    pub fn scalar(self) -> Option<Value> {
        Some(match (self.slot, self.item()) {
            (Slot::Boolean(truth), _) => Value::Integer(truth.into()),
            (Slot::Integer(integer), _) => Value::Integer(integer as i32),
            (Slot::Float(float), _) => Value::Float(float as f32),
            (_, Some(Item::Text(_))) => Value::String(self.text()?.0),
            (_, Some(Item::Key(_))) => Value::Key(self.text()?.0),
            (_, Some(&Item::Vector(members))) => Value::Vector(members),
            (_, Some(&Item::Rotation(members))) => Value::Rotation(members),
            _ => return None,
        })
    }

    pub fn values(self) -> Values {
        self.list().filter_map(Self::scalar).collect()
    }
}
