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

use super::graph::{Call, FlowGraph, Position};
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

/// A graph with its [chances](FlowGraph::chances).
type WeightedGraph = Rc<(FlowGraph, Vec<f64>)>;

struct Graphs<'a> {
    sampler: &'a Sampler,
    known: FxHashMap<(BodyId, Start), WeightedGraph>,
}

/// A place from which the search for a routine goes backwards.
#[derive(Clone)]
struct SearchPoint {
    graph: WeightedGraph,
    outer: Rc<[Call]>,
    /// Which frame of the sample it is in, unless it is in a call that has returned.
    frame: Option<usize>,
    position: Position,
}

impl Graphs<'_> {
    fn of(&mut self, body: BodyId, start: Start) -> WeightedGraph {
        let lift = || {
            let mut graph = FlowGraph::new(self.sampler.program.prepare(body, start).ir);
            self.sampler.branches.graph(body, start).inspect(|traced| graph.taken.clone_from(&traced.taken));
            let chances = graph.chances();
            Rc::new((graph, chances))
        };
        self.known.entry((body, start)).or_insert_with(lift).clone()
    }

    fn calls(&mut self, frames: &[SampledFrame]) -> Vec<Call> {
        let mut calls = Vec::new();
        for frame in frames {
            let (graph, _) = &*self.of(frame.body, frame.start);
            calls.extend(graph.calls(&[], graph.origin(frame.site)));
        }
        calls
    }

    /// The places in a frame from which to search: its site, or each of its returns.
    fn points(&mut self, at: SampledFrame, outer: Vec<Call>, frame: Option<usize>) -> Vec<SearchPoint> {
        let (graph, outer) = (self.of(at.body, at.start), Rc::<[Call]>::from(outer));
        let positions = at.site.map_or_else(|| graph.0.ends(), |site| vec![graph.0.sites[site as usize]]);
        let point = |position| SearchPoint { graph: graph.clone(), outer: outer.clone(), frame, position };
        positions.into_iter().map(point).collect()
    }

    fn points_in(&mut self, frames: &[SampledFrame], index: usize) -> Vec<SearchPoint> {
        let outer = self.calls(&frames[..index]);
        self.points(frames[index], outer, Some(index))
    }

    /// The calls of a routine that have the fewest polls between them and a stop, each with its odds.
    fn calls_before(&mut self, frames: &[SampledFrame], routine: Routine) -> Vec<(Vec<Call>, f64)> {
        let mut near = VecDeque::from(self.points_in(frames, frames.len() - 1));
        let (mut far, mut seen, mut found) = (VecDeque::new(), FxHashSet::default(), Vec::new());
        'points: while seen.len() < LONGEST_SEARCH {
            if near.is_empty() && found.is_empty() {
                std::mem::swap(&mut near, &mut far);
            }
            let Some(point) = near.pop_front() else { break };
            let ((graph, chances), (block, end)) = (&*point.graph, point.position);
            if !seen.insert((Rc::as_ptr(&point.graph), point.frame, point.position)) {
                continue;
            }
            for (index, instruction) in graph.ir.blocks[block].instructions[..end].iter().enumerate().rev() {
                let calls = || graph.calls(&point.outer, instruction.origin);
                if instruction.op == Op::Routine(routine) {
                    found.push((calls(), chances[block]));
                } else if let Op::Call(body) = instruction.op {
                    let returned = SampledFrame { body, start: Start::Call, site: None };
                    near.extend(self.points(returned, calls(), None));
                }
                if instruction.op.is_safepoint() {
                    far.push_back(SearchPoint { position: (block, index), ..point.clone() });
                    continue 'points;
                }
            }
            for &(from, _) in &graph.predecessors[block] {
                near.push_back(SearchPoint {
                    position: (from, graph.ir.blocks[from].instructions.len()),
                    ..point.clone()
                });
            }
            if let (0, Some(frame @ 1..)) = (block, point.frame) {
                near.extend(self.points_in(frames, frame - 1));
            }
        }
        if found.is_empty() { vec![(self.calls(frames), 1.0)] } else { found }
    }
}

impl Sampler {
    /// Hands over all its time, piece by piece. The same stack may come more than once.
    pub fn attribute(&self, mut take: impl FnMut(Stack)) {
        let mut graphs = Graphs { sampler: self, known: FxHashMap::default() };
        for ((frames, work), account) in &self.accounts {
            let nanoseconds = self.nanoseconds[account.0] as f64;
            match *work {
                Work::Builtin(builtin) => {
                    let builtin = Some(&*self.program.module.callables()[builtin as usize].signature().name);
                    take(Stack { calls: &graphs.calls(frames), builtin, nanoseconds });
                }
                Work::Routine(routine) => {
                    let (found, builtin) =
                        (graphs.calls_before(frames, routine), Some(routines::name(routine)));
                    let all: f64 = found.iter().map(|(_, odds)| odds).sum();
                    for (calls, odds) in found.iter().filter(|(_, odds)| odds / all > NEGLIGIBLE) {
                        take(Stack { calls, builtin, nanoseconds: nanoseconds * (odds / all) });
                    }
                }
                Work::Ahead => {
                    let (top, callers) = frames.split_last().expect("a sample has a frame");
                    let ((graph, _), outer) = (&*graphs.of(top.body, top.start), graphs.calls(callers));
                    let ahead = graph.ahead(top.site.expect("code is sampled at a site"));
                    let all: f64 = ahead.iter().map(|(_, amount)| amount).sum();
                    for (origin, amount) in ahead {
                        let nanoseconds = nanoseconds * amount / all;
                        take(Stack { calls: &graph.calls(&outer, origin), builtin: None, nanoseconds });
                    }
                }
            }
        }
    }
}
