//! Turns samples, which know only the polls at which code stopped, into places in bytecode.
//!
//! A poll pays in advance for the code up to the next, so its time is spread over that code, inlined callees
//! included, by how often each branch was seen to be taken. A routine's time goes to the nearest calls of it that
//! lead to the stop.

use std::collections::VecDeque;
use std::rc::Rc;

use lunatik_ir::routine::Routine;
use lunatik_ir::{Op, Start};
use lunatik_lso::BodyId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::{Call, Position, Shape};
use super::{SampledFrame, Sampler, Work, routines};

/// The search for a routine's call gives up after so many blocks.
const LONGEST_SEARCH: usize = 2000;
/// A call with no more than this share of the odds was never reached.
const NEGLIGIBLE: f64 = 1e-5;

/// Time that was spent at one place, reached by one chain of calls.
pub struct Stack<'a> {
    /// Each body with the offset that it had reached, outermost first. Inlined calls are among them.
    pub calls: &'a [(BodyId, u32)],
    /// The builtin that was running there, or an operator on strings or lists, in brackets.
    pub builtin: Option<&'a str>,
    /// Processor time.
    pub nanoseconds: f64,
}

/// A shape with its [chances](Shape::chances).
type Weighed = Rc<(Shape, Vec<f64>)>;

struct Shapes<'a> {
    sampler: &'a Sampler,
    known: FxHashMap<(BodyId, Start), Weighed>,
}

/// A place from which the search for a routine goes backwards.
#[derive(Clone)]
struct Lead {
    shape: Weighed,
    outer: Rc<[Call]>,
    /// Which frame of the sample it is in, unless it is in a call that has returned.
    frame: Option<usize>,
    position: Position,
}

impl Shapes<'_> {
    fn of(&mut self, body: BodyId, start: Start) -> Weighed {
        let lift = || {
            let mut shape = Shape::new(self.sampler.program.prepare(body, start).ir);
            self.sampler.branches.shape(body, start).inspect(|traced| shape.taken.clone_from(&traced.taken));
            let chances = shape.chances();
            Rc::new((shape, chances))
        };
        self.known.entry((body, start)).or_insert_with(lift).clone()
    }

    fn calls(&mut self, frames: &[SampledFrame]) -> Vec<Call> {
        let mut calls = Vec::new();
        for frame in frames {
            let (shape, _) = &*self.of(frame.body, frame.start);
            calls.extend(shape.calls(&[], shape.origin(frame.site)));
        }
        calls
    }

    fn leads(
        &mut self,
        rest: SampledFrame,
        outer: Vec<Call>,
        frame: Option<usize>,
    ) -> impl Iterator<Item = Lead> + use<> {
        let (shape, outer) = (self.of(rest.body, rest.start), Rc::<[Call]>::from(outer));
        let positions = rest.site.map_or_else(|| shape.0.ends(), |site| vec![shape.0.sites[site as usize]]);
        positions.into_iter().map(move |position| Lead {
            shape: shape.clone(),
            outer: outer.clone(),
            frame,
            position,
        })
    }

    fn leads_in(&mut self, frames: &[SampledFrame], index: usize) -> impl Iterator<Item = Lead> + use<> {
        let outer = self.calls(&frames[..index]);
        self.leads(frames[index], outer, Some(index))
    }

    /// The calls of a routine that have the fewest polls between them and a stop, each with its odds.
    fn behind(&mut self, frames: &[SampledFrame], routine: Routine) -> Vec<(Vec<Call>, f64)> {
        let mut near: VecDeque<_> = self.leads_in(frames, frames.len() - 1).collect();
        let (mut far, mut seen, mut found) = (VecDeque::new(), FxHashSet::default(), Vec::new());
        'leads: while seen.len() < LONGEST_SEARCH {
            if near.is_empty() && found.is_empty() {
                std::mem::swap(&mut near, &mut far);
            }
            let Some(lead) = near.pop_front() else { break };
            let ((shape, chances), (block, end)) = (&*lead.shape, lead.position);
            if !seen.insert((Rc::as_ptr(&lead.shape), lead.frame, lead.position)) {
                continue;
            }
            for (index, instruction) in shape.ir.blocks[block].instructions[..end].iter().enumerate().rev() {
                let calls = || shape.calls(&lead.outer, instruction.origin);
                if instruction.op == Op::Routine(routine) {
                    found.push((calls(), chances[block]));
                } else if let Op::Call(body) = instruction.op {
                    near.extend(self.leads(
                        SampledFrame { body, start: Start::Call, site: None },
                        calls(),
                        None,
                    ));
                }
                if instruction.op.is_safepoint() {
                    far.push_back(Lead { position: (block, index), ..lead.clone() });
                    continue 'leads;
                }
            }
            let end_of = |&block: &usize| Lead {
                position: (block, shape.ir.blocks[block].instructions.len()),
                ..lead.clone()
            };
            near.extend(shape.predecessors[block].iter().map(end_of));
            if let (0, Some(frame @ 1..)) = (block, lead.frame) {
                near.extend(self.leads_in(frames, frame - 1));
            }
        }
        if found.is_empty() { vec![(self.calls(frames), 1.0)] } else { found }
    }
}

impl Sampler {
    /// Hands over all its time, piece by piece. The same stack may come more than once.
    pub fn attribute(&self, mut take: impl FnMut(Stack)) {
        let mut shapes = Shapes { sampler: self, known: FxHashMap::default() };
        for ((frames, work), account) in &self.accounts {
            let nanoseconds = self.nanoseconds[account.0] as f64;
            match *work {
                Work::Builtin(builtin) => {
                    let builtin = Some(&*self.program.module.callable(builtin).signature().name);
                    take(Stack { calls: &shapes.calls(frames), builtin, nanoseconds });
                }
                Work::Routine(routine) => {
                    let (found, builtin) = (shapes.behind(frames, routine), Some(routines::name(routine)));
                    let all: f64 = found.iter().map(|(_, odds)| odds).sum();
                    for (calls, odds) in found.iter().filter(|(_, odds)| odds / all > NEGLIGIBLE) {
                        take(Stack { calls, builtin, nanoseconds: nanoseconds * (odds / all) });
                    }
                }
                Work::Ahead => {
                    let (top, callers) = frames.split_last().expect("a sample has a frame");
                    let ((shape, _), outer) = (&*shapes.of(top.body, top.start), shapes.calls(callers));
                    let ahead = shape.ahead(top.site.expect("code is sampled at a site"));
                    let all: f64 = ahead.iter().map(|(_, amount)| amount).sum();
                    for (origin, amount) in ahead {
                        let nanoseconds = nanoseconds * amount / all;
                        take(Stack { calls: &shape.calls(&outer, origin), builtin: None, nanoseconds });
                    }
                }
            }
        }
    }
}
