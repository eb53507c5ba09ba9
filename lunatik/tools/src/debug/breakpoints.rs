//! A script's breakpoints, and whether one of them stops it at a waypoint.

use std::collections::BTreeMap;

use lunatik_base::Result;
use lunatik_base::debug::{Breakpoint, Reason, Target};
use lunatik_compiler::Declarations;
use lunatik_engine::{Fuel, Position, Waypoint};
use lunatik_lso::{Value, Verified};
use rustc_hash::FxHashMap;

use super::expression::Expression;
use super::variables::Frame;
use super::{invalid, places, variables};

/// The most places that all breakpoints together may have.
const MAX_PLACES: usize = 10_000;

/// A breakpoint at one of its places.
struct Trap {
    id: u32,
    /// It fires only on entry, and not when a loop jumps back to the function's first instruction.
    is_for_entry: bool,
    condition: Option<Expression>,
}

#[derive(Default)]
pub(super) struct Breakpoints {
    by_id: BTreeMap<u32, Breakpoint>,
    traps: FxHashMap<Position, Vec<Trap>>,
    last_id: u32,
}

impl Breakpoints {
    pub fn add(
        &mut self,
        verified: &Verified,
        target: &Target,
        condition: Option<String>,
        glue: &Declarations,
    ) -> Result<Breakpoint> {
        let (positions, id) = (places::resolve(verified, target)?, self.last_id + 1);
        if self.traps.values().map(Vec::len).sum::<usize>() + positions.len() > MAX_PLACES {
            return Err(invalid(format!("a script has breakpoints at no more than {MAX_PLACES} places")));
        }
        let is_for_entry = matches!(target, Target::Function(_) | Target::Event { .. });
        let trap = |&position| {
            let compile =
                |text| Expression::condition(text, variables::visible(verified, Some(position)), glue);
            let condition = condition.as_deref().map(compile).transpose()?;
            Ok((position, Trap { id, is_for_entry, condition }))
        };
        for (position, trap) in positions.iter().map(trap).collect::<Result<Vec<_>>>()? {
            self.traps.entry(position).or_default().push(trap);
        }
        self.last_id = id;
        let places =
            positions.into_iter().map(|position| places::place(verified.image(), position)).collect();
        Ok(self.by_id.entry(id).or_insert(Breakpoint { id, places, condition, hits: 0 }).clone())
    }

    pub fn remove(&mut self, id: u32) -> Result<()> {
        self.by_id.remove(&id).ok_or_else(|| invalid(format!("there is no breakpoint {id}")))?;
        self.traps.retain(|_, traps| {
            traps.retain(|trap| trap.id != id);
            !traps.is_empty()
        });
        Ok(())
    }

    pub fn list(&self) -> Vec<Breakpoint> {
        self.by_id.values().cloned().collect()
    }

    pub fn positions(&self) -> Vec<Position> {
        self.traps.keys().copied().collect()
    }

    /// The reason to stop at a waypoint: the first breakpoint there whose condition is not false.
    pub fn test(&self, waypoint: Waypoint, frame: Frame, fuel: &mut Fuel) -> Option<Reason> {
        let traps = self.traps.get(&waypoint.position)?.iter();
        traps.filter(|trap| waypoint.is_entry || !trap.is_for_entry).find_map(|trap| {
            match trap.condition.as_ref().map(|condition| condition.evaluate(frame, fuel)) {
                Some(Ok(Value::Integer(0))) => None,
                Some(Err(error)) => Some(Reason::Condition { id: trap.id, error: error.to_string() }),
                _ => Some(Reason::Breakpoint(trap.id)),
            }
        })
    }

    pub fn count_hit(&mut self, reason: &Reason) {
        if let Reason::Breakpoint(id) | Reason::Condition { id, .. } = reason {
            self.by_id.entry(*id).and_modify(|breakpoint| breakpoint.hits += 1);
        }
    }
}
