//! What has been acknowledged, and so what a crash may leave. Nothing here knows of a process.
//!
//! A state goes back as a whole, to a moment no earlier than its last durable operation. So the model keeps
//! each value that it has had since then, and what comes back must be one of them.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    /// Which source it was compiled from.
    pub version: u8,
    pub count: u32,
    /// The linkset data under its own name, or 0.
    pub data: u32,
    pub is_stopped: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Which source its glue has, or 0.
    pub glue: u32,
    /// A number in glue's store.
    pub balance: u32,
    pub scripts: BTreeMap<String, Script>,
}

/// A daemon's number and a state's name. A cluster counts as one daemon.
pub type Slot = (usize, String);
pub type Contents = BTreeMap<Slot, State>;

/// What an operation makes of each state that it touches.
pub struct Effect {
    pub changes: Vec<(Slot, Option<State>)>,
    pub is_durable: bool,
}

impl Effect {
    /// Whether the operation has happened wholly.
    pub fn shows_in(&self, found: &Contents) -> bool {
        self.changes.iter().all(|(slot, value)| found.get(slot) == value.as_ref())
    }
}

/// An operation that was under way at a kill. It may have come before that, or waited and come after.
pub struct Overlap<'a> {
    /// None if it would fail on those contents.
    pub effect: &'a dyn Fn(&Contents) -> Option<Effect>,
    pub is_acknowledged: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    /// Oldest first, and never empty. A slot that is not here holds no state.
    histories: BTreeMap<Slot, Vec<Option<State>>>,
}

impl Model {
    pub fn current(&self) -> Contents {
        self.histories
            .iter()
            .filter_map(|(slot, values)| Some((slot.clone(), values.last()?.clone()?)))
            .collect()
    }

    pub fn acknowledge(&mut self, effect: &Effect) {
        for (slot, value) in &effect.changes {
            let history = self.histories.entry(slot.clone()).or_insert(vec![None]);
            if effect.is_durable {
                history.clear();
            }
            history.push(value.clone());
        }
    }

    /// The model after a crash of some daemons that has left `found`, if that is allowed.
    pub fn after_crash(
        &self,
        found: &Contents,
        crashed: &[usize],
        overlap: Option<Overlap>,
    ) -> Result<Self, String> {
        let Some(Overlap { effect, is_acknowledged }) = overlap else {
            return self.roll_back(found, crashed);
        };
        let (mut before, planned) = (self.clone(), effect(&self.current()).expect("it was chosen to suit"));
        if is_acknowledged {
            before.acknowledge(&planned);
        }
        before.roll_back(found, crashed).or_else(|fault| {
            let mut effects =
                self.moments(&planned, crashed).into_iter().filter_map(|moment| effect(&moment));
            let (mut after, shown) = (self.clone(), effects.find(|it| it.shows_in(found)).ok_or(fault)?);
            after.acknowledge(&Effect { is_durable: shown.is_durable && is_acknowledged, ..shown });
            after.roll_back(found, crashed)
        })
    }

    /// The values that a crash may leave in a slot.
    fn allowed(&self, slot: &Slot, crashed: &[usize]) -> &[Option<State>] {
        let history = self.histories.get(slot).map_or(&[None][..], Vec::as_slice);
        if crashed.contains(&slot.0) { history } else { &history[history.len() - 1..] }
    }

    /// Every way in which a crash may leave the states that `effect` touches.
    fn moments(&self, effect: &Effect, crashed: &[usize]) -> Vec<Contents> {
        effect.changes.iter().fold(vec![Contents::new()], |moments, (slot, _)| {
            let with = |moment: &Contents, value: &Option<State>| {
                moment.clone().into_iter().chain(value.clone().map(|state| (slot.clone(), state))).collect()
            };
            let values = self.allowed(slot, crashed);
            moments.iter().flat_map(|moment| values.iter().map(|value| with(moment, value))).collect()
        })
    }

    fn roll_back(&self, found: &Contents, crashed: &[usize]) -> Result<Self, String> {
        let mut next = self.clone();
        for slot in self.histories.keys().chain(found.keys()) {
            let (allowed, value) = (self.allowed(slot, crashed), found.get(slot));
            let Some(undone) = allowed.iter().rev().position(|it| it.as_ref() == value) else {
                let allowed: String = allowed.iter().map(|it| format!("\n  {it:?}")).collect();
                return Err(format!("{slot:?} is\n  {value:?}\nand should be one of{allowed}"));
            };
            let history = &self.histories[slot];
            next.histories.insert(slot.clone(), history[..history.len() - undone].to_vec());
        }
        Ok(next)
    }
}

#[test]
fn the_model_allows_a_rollback_to_the_last_durable_operation_and_no_further() {
    let slot = |daemon| (daemon, "s".to_string());
    let state = |balance| State { balance, ..State::default() };
    let mut model = Model::default();
    for (balance, is_durable) in [(1, true), (2, true), (3, false)] {
        model.acknowledge(&Effect { changes: vec![(slot(0), Some(state(balance)))], is_durable });
    }
    let moving = |contents: &Contents| {
        let changes = vec![(slot(0), None), (slot(1), Some(contents.get(&slot(0))?.clone()))];
        Some(Effect { changes, is_durable: true })
    };
    let allows = |found: &[(usize, u32)], crashed, is_acknowledged| {
        let found = found.iter().map(|&(daemon, balance)| (slot(daemon), state(balance))).collect();
        model.after_crash(&found, &[crashed], Some(Overlap { effect: &moving, is_acknowledged })).is_ok()
    };
    assert!(allows(&[(0, 2)], 0, false) && allows(&[(0, 3)], 1, false) && allows(&[(1, 3)], 0, false));
    assert!(!allows(&[(0, 1)], 0, false) && !allows(&[(0, 2)], 1, false) && !allows(&[(1, 2)], 1, false));
    assert!(!allows(&[], 0, false) && !allows(&[(0, 3), (1, 3)], 0, false));
    assert!(allows(&[(1, 3)], 0, true) && !allows(&[(0, 3)], 0, true));
}
