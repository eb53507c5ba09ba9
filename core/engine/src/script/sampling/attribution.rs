//! Turns samples, which know only the polls at which code stopped, into places in bytecode.
//!
//! A poll pays in advance for the code up to the next, so its time is spread over that code, inlined callees
//! included. Which way a branch went is not known: its arms count alike, unless one leaves a loop. A routine's
//! time goes to the nearest calls of it that lead to the stop.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use lunatik_lso::BodyId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Rest, Sampler, Work, routines};
use crate::ir::{Function, Op, Origin};
use crate::lift::Start;
use crate::program::Program;
use crate::routine::Routine;

/// How likely a branch is to leave a loop, against 1 for staying.
const LOOP_EXIT_ODDS: f64 = 0.01;
/// The search for a routine's call gives up after so many blocks.
const LONGEST_SEARCH: usize = 2000;

/// A body, and an offset in it.
type Call = (BodyId, u32);
/// A block, and an index among its instructions.
type Position = (usize, usize);

/// Time that was spent at one place, reached by one chain of calls.
pub struct Stack<'a> {
    /// Each body with the offset that it had reached, outermost first. Inlined calls are among them.
    pub calls: &'a [(BodyId, u32)],
    /// The builtin that was running there, or an operator on strings or lists, in brackets.
    pub builtin: Option<&'a str>,
    /// Processor time.
    pub nanoseconds: f64,
}

/// A function's IR, with what walking it takes.
struct Shape {
    ir: Function,
    sites: Vec<Position>,
    predecessors: Vec<Vec<usize>>,
    loop_depths: Vec<u32>,
}

impl Shape {
    fn new(ir: Function) -> Self {
        let (mut sites, mut predecessors) = (Vec::new(), vec![Vec::new(); ir.blocks.len()]);
        for (number, block) in ir.blocks.iter().enumerate() {
            let stopping = block.instructions.iter().enumerate().filter(|(_, it)| it.site.is_some());
            sites.extend(stopping.map(|(index, _)| (number, index)));
            block.exit.edges().iter().for_each(|edge| predecessors[edge.target].push(number));
        }
        let mut loop_depths = vec![0; ir.blocks.len()];
        for head in 0..ir.blocks.len() {
            let (mut pending, mut inside) = (predecessors[head].clone(), FxHashSet::default());
            while let Some(block) = pending.pop() {
                if block >= head && inside.insert(block) {
                    loop_depths[block] += 1;
                    pending.extend(predecessors[block].iter().filter(|_| block != head));
                }
            }
        }
        Self { ir, sites, predecessors, loop_depths }
    }

    fn origin(&self, site: Option<u32>) -> Origin {
        let position = site.map(|site| self.sites[site as usize]);
        position.map_or(Origin::default(), |(block, index)| self.ir.blocks[block].instructions[index].origin)
    }

    /// `outer`, then the inlined calls that lead to a place, then the place.
    fn calls(&self, outer: &[Call], origin: Origin) -> Vec<Call> {
        let scope = |origin: &Origin| &self.ir.scopes[origin.scope as usize];
        let chain = std::iter::successors(Some(origin), |origin| scope(origin).caller);
        let mut calls = outer.to_vec();
        calls.extend(chain.map(|origin| (scope(&origin).body, origin.offset)));
        calls[outer.len()..].reverse();
        calls
    }

    fn ends(&self) -> Vec<Position> {
        let last = self.ir.blocks.iter().enumerate().filter(|(_, block)| block.exit.edges().is_empty());
        last.map(|(number, block)| (number, block.instructions.len())).collect()
    }

    /// The work that is to be expected at each place, from a site to the next polls.
    fn ahead(&self, site: u32) -> Vec<(Origin, f64)> {
        let (block, index) = self.sites[site as usize];
        let mut work = BTreeMap::new();
        let mut add =
            |origin: Origin, amount| *work.entry((origin.scope, origin.offset)).or_default() += amount;
        add(self.origin(Some(site)), 1.0);
        let mut pending = BTreeMap::from([((block, index + 1), 1.0)]);
        'blocks: while let Some(((block, index), chance)) = pending.pop_first() {
            for instruction in &self.ir.blocks[block].instructions[index..] {
                match instruction.op {
                    Op::Poll { .. } | Op::Ask(_) => continue 'blocks,
                    Op::Routine(_) | Op::Call(_) => add(instruction.origin, 3.0 * chance),
                    _ => add(instruction.origin, chance),
                }
            }
            let odds =
                |to: usize| if self.loop_depths[to] < self.loop_depths[block] { LOOP_EXIT_ODDS } else { 1.0 };
            let targets = self.ir.blocks[block].exit.edges().iter().map(|edge| edge.target);
            let all: f64 = targets.clone().map(odds).sum();
            for target in targets.filter(|&target| target > block) {
                *pending.entry((target, 0)).or_default() += chance * odds(target) / all;
            }
        }
        work.into_iter().map(|((scope, offset), amount)| (Origin { scope, offset }, amount)).collect()
    }
}

struct Shapes<'a> {
    program: &'a Program,
    known: FxHashMap<(BodyId, Start), Rc<Shape>>,
}

/// A place from which the search for a routine goes backwards.
#[derive(Clone)]
struct Lead {
    shape: Rc<Shape>,
    outer: Rc<[Call]>,
    /// Which frame of the sample it is in, unless it is in a call that has returned.
    frame: Option<usize>,
    position: Position,
}

impl Shapes<'_> {
    fn of(&mut self, body: BodyId, start: Start) -> Rc<Shape> {
        let lift = || Rc::new(Shape::new(self.program.prepare(body, start).ir));
        self.known.entry((body, start)).or_insert_with(lift).clone()
    }

    fn calls(&mut self, frames: &[Rest]) -> Vec<Call> {
        let mut calls = Vec::new();
        for frame in frames {
            let shape = self.of(frame.body, frame.start);
            calls.extend(shape.calls(&[], shape.origin(frame.site)));
        }
        calls
    }

    fn leads(
        &mut self,
        rest: Rest,
        outer: Vec<Call>,
        frame: Option<usize>,
    ) -> impl Iterator<Item = Lead> + use<> {
        let (shape, outer) = (self.of(rest.body, rest.start), Rc::<[Call]>::from(outer));
        let positions = rest.site.map_or_else(|| shape.ends(), |site| vec![shape.sites[site as usize]]);
        positions.into_iter().map(move |position| Lead {
            shape: shape.clone(),
            outer: outer.clone(),
            frame,
            position,
        })
    }

    fn leads_in(&mut self, frames: &[Rest], index: usize) -> impl Iterator<Item = Lead> + use<> {
        let outer = self.calls(&frames[..index]);
        self.leads(frames[index], outer, Some(index))
    }

    /// The calls of a routine that have the fewest polls between them and a stop.
    fn behind(&mut self, frames: &[Rest], routine: Routine) -> Vec<Vec<Call>> {
        let mut near: VecDeque<_> = self.leads_in(frames, frames.len() - 1).collect();
        let (mut far, mut seen, mut found) = (VecDeque::new(), FxHashSet::default(), Vec::new());
        'leads: while seen.len() < LONGEST_SEARCH {
            if near.is_empty() && found.is_empty() {
                std::mem::swap(&mut near, &mut far);
            }
            let Some(lead) = near.pop_front() else { break };
            let (shape, (block, end)) = (&lead.shape, lead.position);
            if !seen.insert((Rc::as_ptr(shape), lead.frame, lead.position)) {
                continue;
            }
            for (index, instruction) in shape.ir.blocks[block].instructions[..end].iter().enumerate().rev() {
                let calls = || shape.calls(&lead.outer, instruction.origin);
                match instruction.op {
                    Op::Routine(called) if called == routine => found.push(calls()),
                    Op::Call(body) => {
                        near.extend(self.leads(Rest { body, start: Start::Call, site: None }, calls(), None))
                    }
                    _ => {}
                }
                if matches!(instruction.op, Op::Enter { .. } | Op::Poll { .. } | Op::Call(_) | Op::Ask(_)) {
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
        if found.is_empty() { vec![self.calls(frames)] } else { found }
    }
}

impl Sampler {
    /// Hands over all its time, piece by piece. The same stack may come more than once.
    pub fn attribute(&self, mut take: impl FnMut(Stack)) {
        let mut shapes = Shapes { program: &self.program, known: FxHashMap::default() };
        for ((frames, work), account) in &self.accounts {
            let nanoseconds = self.nanoseconds[account.0] as f64;
            match *work {
                Work::Builtin(builtin) => {
                    let builtin = Some(&*self.program.image().builtin_signature(builtin).name);
                    take(Stack { calls: &shapes.calls(frames), builtin, nanoseconds });
                }
                Work::Routine(routine) => {
                    let (found, builtin) = (shapes.behind(frames, routine), Some(routines::name(routine)));
                    let nanoseconds = nanoseconds / found.len() as f64;
                    found.iter().for_each(|calls| take(Stack { calls, builtin, nanoseconds }));
                }
                Work::Ahead => {
                    let (top, callers) = frames.split_last().expect("a sample has a frame");
                    let (shape, outer) = (shapes.of(top.body, top.start), shapes.calls(callers));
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
