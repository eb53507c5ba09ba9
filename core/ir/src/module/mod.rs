//! What all code made from one image shares, whatever its options: the proof, the constants and the
//! layout of the globals. A script's values may refer to the constants, so it keeps its module alive.

mod builtins;
mod marks;
mod plan;
mod polls;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};

use lunatik_lso::{Action, Body, BodyId, Builtin, Image, Place, Shape, Verified};
use lunatik_value::layout::LIST_COST;
use lunatik_value::{List, Text};

pub use builtins::Callable;
pub use marks::successors;
pub use plan::Plan;
pub(crate) use plan::unpopped_locals;
use polls::{builtin_of, handles_values};

use crate::pool::{LARGEST_FOLDED_BYTES, Pool, admitted_bytes};
use crate::routine::Routine;
use crate::ty::Ty;

/// What a frame counts against the memory limit, beside its parameters and locals.
const FRAME_COST: u32 = 8;

/// A verified image, with what is worked out from it once.
pub struct Module {
    /// The image and its proof.
    pub verified: Verified,
    /// The builtins that some body calls, by number.
    pub builtins: Vec<Builtin>,
    /// The steps of all bodies that can run.
    pub total_steps: usize,
    /// Where its globals lie.
    pub globals: GlobalLayout,
    /// The hash of its bytes, for whoever first needs it.
    pub digest: OnceLock<[u8; 32]>,
    callables: Box<[Callable]>,
    plans: Box<[OnceLock<Plan>]>,
    /// By body.
    handles_values: OnceLock<Box<[bool]>>,
    pool: Mutex<Pool>,
    has_pooled_literals: Once,
}

/// Each member of each global has a slot.
#[derive(Default)]
pub struct GlobalLayout {
    /// A fresh script's slots, whose handles are all constants.
    pub initial: Vec<u64>,
    /// By slot.
    pub types: Vec<Ty>,
    /// Each global's first slot.
    pub starts: Vec<u32>,
    /// The slots that no code assigns. They have their first values, unless a host has set them.
    pub unassigned: Vec<u32>,
    /// If the image uses randomness: the first of two more slots, which count its draws.
    pub draws: Option<u32>,
    /// What they count against the memory limit, beside their texts and lists.
    pub bytes: u32,
}

impl GlobalLayout {
    /// How many slots come before the hidden ones.
    #[inline]
    pub fn declared_slots(&self) -> usize {
        self.draws.map_or(self.types.len(), |first| first as usize)
    }

    /// Whether that slot has its first value, if it has those bits.
    #[inline]
    pub fn is_initial(&self, slot: usize, bits: u64) -> bool {
        bits == self.initial[slot]
            || !self.types[slot].is_handle() && bits as u32 == self.initial[slot] as u32
    }

    /// The slots of the members of a global operand, x first. An image stores members last first.
    pub(crate) fn slots(&self, image: &Image, operand: u32, shape: Shape) -> Range<u32> {
        let index = image.globals().partition_point(|global| global.offset <= operand) - 1;
        let global = &image.globals()[index];
        let end = self.starts[index] + (global.offset + global.ty.size() - operand) / 4;
        end - Ty::of_shape(shape).len() as u32..end
    }
}

impl Module {
    /// The module of an image.
    pub fn new(verified: Verified) -> Self {
        let image = verified.image();
        let (mut pool, mut globals) = (Pool::new(image.bytes().len()), GlobalLayout::default());
        for global in image.globals() {
            globals.starts.push(globals.initial.len() as u32);
            globals.initial.extend(pool.members(&global.value));
            globals.types.extend(Ty::members(global.ty));
            globals.bytes += global.ty.size();
        }
        let steps = verified.runnable().flat_map(|(_, body)| &body.steps);
        let mut is_assigned = vec![false; globals.initial.len()];
        for step in steps.clone() {
            if let Action::Store(shape, Place::Global(at)) | Action::PopInto(shape, Place::Global(at)) =
                step.action
            {
                globals.slots(image, at, shape).for_each(|slot| is_assigned[slot as usize] = true);
            }
        }
        globals.unassigned =
            (0..is_assigned.len() as u32).filter(|&slot| !is_assigned[slot as usize]).collect();
        let mut builtins: Vec<_> = steps.clone().filter_map(|step| builtin_of(&step.action)).collect();
        builtins.sort_unstable();
        builtins.dedup();
        if builtins.iter().filter_map(|&builtin| Routine::of(builtin)).any(Routine::is_random) {
            globals.draws = Some(globals.initial.len() as u32);
            globals.initial.extend([0; 2]);
            globals.types.extend([Ty::Int; 2]);
        }
        Self {
            total_steps: steps.count(),
            plans: image.body_ids().map(|_| OnceLock::new()).collect(),
            callables: builtins::callables(image, &builtins),
            verified,
            builtins,
            globals,
            digest: OnceLock::new(),
            handles_values: OnceLock::new(),
            pool: Mutex::new(pool),
            has_pooled_literals: Once::new(),
        }
    }

    /// The image.
    #[inline]
    pub fn image(&self) -> &Image {
        self.verified.image()
    }

    /// A handler, a function that one reaches, or one that the host was allowed to call.
    #[inline]
    pub fn body(&self, body: BodyId) -> &Body {
        self.verified.body(body).expect("only verified bodies are run")
    }

    /// What is known of a body before it is lifted.
    #[inline]
    pub fn plan(&self, body: BodyId) -> &Plan {
        self.plans[body.0 as usize].get_or_init(|| Plan::new(self, body))
    }

    /// Whether a body, or any that it leads to, may make a text or list, or work through one.
    pub(crate) fn handles_values(&self, body: BodyId) -> bool {
        let find = || {
            let (mut callers, mut pending) = (vec![Vec::new(); self.plans.len()], Vec::new());
            for (id, body) in self.verified.runnable() {
                for step in &body.steps {
                    if let Action::Call(callee) = step.action {
                        callers[callee.0 as usize].push(id.0 as usize);
                    }
                }
                if body.steps.iter().any(|step| handles_values(self.image(), &step.action)) {
                    pending.push(id.0 as usize);
                }
            }
            let mut found = vec![false; callers.len()];
            while let Some(id) = pending.pop() {
                found[id] = true;
                pending.append(&mut callers[id]);
            }
            found.into()
        };
        self.handles_values.get_or_init(find)[body.0 as usize]
    }

    pub(crate) fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A text that a record calls a constant. The image's literals are always found, even if the pool is full.
    pub fn constant_text(&self, content: &str) -> Option<Text> {
        self.has_pooled_literals.call_once(|| {
            let mut pool = self.pool();
            for step in self.verified.runnable().flat_map(|(_, body)| &body.steps) {
                if let Action::PushText(literal) = &step.action {
                    pool.text(literal);
                }
            }
        });
        // SAFETY: a constant needs no owner, and a script keeps its module alive.
        self.pool().admit_text(content).map(|handle| unsafe { Text::from_bits(handle) })
    }

    /// A list that a record calls a constant. Any constant text in it must be this module's.
    pub fn constant_list(&self, list: &List) -> Option<List> {
        // SAFETY: as for a text.
        self.pool().admit_list(list).map(|handle| unsafe { List::from_bits(handle) })
    }

    /// A bound on the constants of a script that a pool does not have from the start: those that were admitted,
    /// and one for each step.
    pub fn most_unpooled_bytes(&self) -> usize {
        admitted_bytes(self.image().bytes().len()) + (LARGEST_FOLDED_BYTES + LIST_COST) * self.total_steps
    }

    /// What a frame of that body counts against the memory limit, but for [operands](Plan::operand_bytes).
    #[inline]
    pub fn frame_bytes(&self, body: BodyId) -> u32 {
        FRAME_COST + self.body(body).frame_size
    }

    /// The type of a load from that slot, or of a store to it. Bytecode may use a float's word either way, but an
    /// integer must not pass for a float, whose NaNs differ between processors.
    pub(crate) fn slot_ty(&self, slot: u32) -> Ty {
        Some(self.globals.types[slot as usize]).filter(|&ty| ty != Ty::Float).unwrap_or(Ty::Word)
    }

    pub(crate) fn slot_name(&self, slot: u32) -> String {
        let (globals, image) = (&self.globals, self.image());
        if let Some(half) = (slot as usize).checked_sub(globals.declared_slots()) {
            return format!("(draws {half})");
        }
        let index = globals.starts.partition_point(|&start| start <= slot) - 1;
        let member = [".x", ".y", ".z", ".s"][(slot - globals.starts[index]) as usize];
        image.global_name(index) + if Ty::members(image.globals()[index].ty).len() > 1 { member } else { "" }
    }
}
