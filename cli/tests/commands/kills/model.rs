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

#[derive(Debug, Default)]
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
            let history = self.histories.entry(slot.clone()).or_default();
            if effect.is_durable {
                history.clear();
            }
            history.push(value.clone());
        }
    }

    /// Whether the operation has happened wholly.
    pub fn shows(found: &Contents, effect: &Effect) -> bool {
        effect.changes.iter().all(|(slot, value)| found.get(slot) == value.as_ref())
    }

    /// The model after a crash that has left `found`, if that is allowed. `unanswered` may have happened.
    pub fn after_crash(
        &self,
        found: &Contents,
        unanswered: Option<&Effect>,
        has_crashed: impl Fn(usize) -> bool,
    ) -> Result<Self, String> {
        let mut next = Self { histories: self.histories.clone() };
        if let Some(effect) = unanswered.filter(|effect| Self::shows(found, effect)) {
            // It was not acknowledged, so it may not be on disk yet.
            for (slot, value) in &effect.changes {
                next.histories.entry(slot.clone()).or_insert(vec![None]).push(value.clone());
            }
        }
        for slot in found.keys() {
            next.histories.entry(slot.clone()).or_insert(vec![None]);
        }
        for (slot, history) in &mut next.histories {
            let oldest = if has_crashed(slot.0) { 0 } else { history.len() - 1 };
            let (allowed, value) = (&history[oldest..], found.get(slot));
            let Some(index) = allowed.iter().rposition(|it| it.as_ref() == value) else {
                let allowed: String = allowed.iter().map(|it| format!("\n  {it:?}")).collect();
                return Err(format!("{slot:?} is\n  {value:?}\nand should be one of{allowed}"));
            };
            history.truncate(oldest + index + 1);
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
    let moving = Effect { changes: vec![(slot(0), None), (slot(1), Some(state(3)))], is_durable: true };
    let allows = |found: &[(usize, u32)], crashed: usize| {
        let found = found.iter().map(|&(daemon, balance)| (slot(daemon), state(balance))).collect();
        model.after_crash(&found, Some(&moving), |daemon| daemon == crashed).is_ok()
    };
    assert!(allows(&[(0, 2)], 0) && allows(&[(0, 3)], 0) && allows(&[(0, 3)], 1) && allows(&[(1, 3)], 0));
    assert!(!allows(&[(0, 1)], 0) && !allows(&[(0, 2)], 1) && !allows(&[(1, 2)], 0));
    assert!(!allows(&[], 0) && !allows(&[(0, 3), (1, 3)], 0));
}
