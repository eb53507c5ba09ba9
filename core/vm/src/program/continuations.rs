//! Code for a rebuilt frame that fits no site of its body's own: the body lifted from the step where it rests.
//!
//! A program keeps continuations up to a budget, and finds those with no lock and no hash. Any more last
//! only while a frame rests on them, and stay with the interpreter.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use lunatik_ir::{Module, Start};
use lunatik_lso::BodyId;
use rustc_hash::FxHashMap;

use super::Program;
use super::tiering::REQUESTED;
use crate::code::Code;

/// The weight that a program keeps: so much, and so much more for each step of its image.
const KEPT_WEIGHT: usize = 200_000;
const KEPT_WEIGHT_PER_STEP: usize = 32;
/// What even the smallest continuation weighs.
const LEAST_WEIGHT: usize = 64;

/// In proportion to the time that lifting took, and to the memory that the result takes.
fn weight(code: &Code, module: &Module) -> usize {
    let slots: usize = code.sites.iter().map(|site| 1 + site.state.len() + site.owners.len()).sum();
    LEAST_WEIGHT + module.body(code.body()).steps.len() + code.instructions.len() + slots
}

/// Two places for each step of a body: before it, and within it.
pub(super) type Places = Box<[OnceLock<Arc<Code>>]>;

#[derive(Default)]
pub(crate) struct Continuations {
    kept_weight: AtomicUsize,
    /// Locked while one is lifted, so that each is lifted once.
    transient: Mutex<FxHashMap<(BodyId, Start), Weak<Code>>>,
}

impl Program {
    #[inline]
    fn place(&self, body: BodyId, start: Start) -> &OnceLock<Arc<Code>> {
        let places = self.kept_continuations[body.0 as usize]
            .get_or_init(|| (0..2 * self.module.body(body).steps.len()).map(|_| OnceLock::new()).collect());
        match start {
            Start::Before(step) => &places[2 * step],
            Start::Within(step) => &places[2 * step + 1],
            Start::Call => unreachable!("a continuation starts at a step"),
        }
    }

    /// One that lasts as long as the program.
    #[inline]
    pub(crate) fn kept_continuation(&self, body: BodyId, start: Start) -> Option<&Code> {
        self.place(body, start).get().map(|kept| &**kept)
    }

    /// Finds or lifts a continuation, and gives the weight that had to be lifted.
    #[cold]
    pub(crate) fn continuation(&self, body: BodyId, start: Start) -> (Arc<Code>, usize) {
        let Continuations { kept_weight, transient, .. } = &self.continuations;
        let (place, mut transient) =
            (self.place(body, start), transient.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(found) = place.get().cloned().or_else(|| transient.get(&(body, start))?.upgrade()) {
            return (found, 0);
        }
        let lifted = Arc::new(Code::new(&self.prepare(body, start), start));
        let weight = weight(&lifted, &self.module);
        if kept_weight.load(Relaxed) + weight <= KEPT_WEIGHT + KEPT_WEIGHT_PER_STEP * self.module.total_steps
        {
            kept_weight.fetch_add(weight, Relaxed);
            place.get_or_init(|| Arc::clone(&lifted));
        } else {
            // Native code is never unmapped, so it must not be asked for.
            lifted.heat.store(REQUESTED, Relaxed);
            transient.insert((body, start), Arc::downgrade(&lifted));
        }
        (lifted, weight)
    }
}
