//! The variables that a name can mean at an instruction, and their values in a frame.

use lunatik_base::Result;
use lunatik_engine::{Cell, Position, Probe, Script};
use lunatik_lso::{Kind, Type, Value, Verified};

use super::invalid;

pub(super) const MEMBERS: [&str; 4] = ["x", "y", "z", "s"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// A position in the frame.
    Local(i32),
    /// An index.
    Global(usize),
}

#[derive(Clone)]
pub(super) struct Binding {
    pub name: String,
    pub ty: Type,
    /// Only the bytecode's kind is known: it may as well be a float as an integer.
    pub is_word: bool,
    pub slot: Slot,
}

pub fn globals(verified: &Verified) -> Vec<Binding> {
    let named = |(index, global): (usize, &lunatik_lso::Global)| Binding {
        name: if global.name.is_empty() { format!("global{index}") } else { global.name.clone() },
        ty: global.ty,
        is_word: false,
        slot: Slot::Global(index),
    };
    verified.image().globals().iter().enumerate().map(named).collect()
}

fn local(name: String, position: i32, ty: Type, is_word: bool) -> Binding {
    Binding { name, ty, is_word, slot: Slot::Local(position) }
}

/// In the order of their declaration, without those that a later one hides.
pub(super) fn locals(verified: &Verified, Position { body, offset }: Position) -> Vec<Binding> {
    let Some(debug) = verified.image().debug(body) else {
        return nameless_locals(verified, Position { body, offset });
    };
    let mut seen = std::collections::HashSet::new();
    let visible = debug.locals.iter().rev().filter(|it| it.scope.contains(&offset) && seen.insert(&it.name));
    let mut locals: Vec<_> =
        visible.map(|it| local(it.name.clone(), it.position as i32, it.ty, false)).collect();
    locals.reverse();
    locals
}

fn nameless_locals(verified: &Verified, Position { body, offset }: Position) -> Vec<Binding> {
    let Ok(proof) = verified.body(body) else { return Vec::new() };
    let floor = proof.step_at(offset).map_or(0, |step| proof.steps[step].floor) as i32;
    let (mut slots, mut end) = (Vec::new(), 0);
    for &ty in &proof.parameters {
        slots.push((end, ty, false));
        end += ty.size() as i32;
    }
    slots.extend(proof.locals().iter().filter(|local| local.0 >= end).map(|&(position, kind)| match kind {
        Kind::Word => (position, Type::Integer, true),
        Kind::Text => (position, Type::String, false),
        Kind::List => (position, Type::List, false),
    }));
    let named = |(position, ty, is_word)| local(format!("local{position}"), position, ty, is_word);
    slots.into_iter().filter(|slot| slot.0 < floor).map(named).collect()
}

/// The globals, and then the locals, so that the last of a name is the one that is meant.
pub(super) fn visible(verified: &Verified, position: Option<Position>) -> Vec<Binding> {
    let mut visible = globals(verified);
    visible.extend(position.into_iter().flat_map(|position| locals(verified, position)));
    visible
}

/// One frame of a debugged script.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub probe: &'a Probe,
    pub script: &'a Script,
    pub number: usize,
}

impl Frame<'_> {
    /// `None` if any of it is lost.
    pub fn read(self, variable: &Binding) -> Option<Value> {
        let position = match variable.slot {
            Slot::Global(index) => return self.script.global(index),
            Slot::Local(position) => position,
        };
        let word = |index: i32| self.probe.local(self.script, self.number, position.checked_add(4 * index)?);
        let float = |member| match word(member)? {
            Cell::Word(bits) => Some(f32::from_bits(bits)),
            _ => None,
        };
        Some(match (variable.ty, word(0)?) {
            (Type::Integer, Cell::Word(bits)) => Value::Integer(bits as i32),
            (Type::Float, Cell::Word(bits)) => Value::Float(f32::from_bits(bits)),
            (Type::String, Cell::Text(text)) => Value::String(text),
            (Type::Key, Cell::Text(text)) => Value::Key(text),
            (Type::List, Cell::List(items)) => Value::List(items),
            (Type::Vector, _) => Value::Vector([float(0)?, float(1)?, float(2)?]),
            (Type::Rotation, _) => Value::Rotation([float(0)?, float(1)?, float(2)?, float(3)?]),
            _ => return None,
        })
    }
}

/// Finds what `name` or `name.x` means.
pub(super) fn find(visible: Vec<Binding>, path: &str) -> Result<(Binding, Option<usize>)> {
    let (name, member) =
        path.split_once('.').map_or((path, None), |(name, member)| (name, Some(member.trim())));
    let variable = visible.into_iter().rfind(|variable| variable.name == name.trim());
    let variable = variable.ok_or_else(|| invalid(format!("there is no variable {name:?} here")))?;
    let Some(member) = member else { return Ok((variable, None)) };
    let count = if matches!(variable.ty, Type::Vector | Type::Rotation) { variable.ty.size() / 4 } else { 0 };
    match MEMBERS[..count as usize].iter().position(|known| *known == member) {
        None => Err(invalid(format!("{name} is of type {}, which has no member {member:?}", variable.ty))),
        index => Ok((variable, index)),
    }
}
