//! Counts which way branches go, which neither tier records.
//!
//! Samples know only polls, and the code between two polls may branch. So now and then the top frames are *traced*:
//! interpreted up to their next poll in an instrumented copy of their code, which has the same registers and sites
//! and counts each edge. Without the counts, code that never runs would be given time.

use lunatik_ir::{Block, Edge, Exit, Instruction, Op, Origin, Start};
use lunatik_lso::BodyId;
use rustc_hash::FxHashMap;

use super::SampledFrame;
use super::graph::FlowGraph;
use crate::code::Code;
use crate::counters::{FIRST_EDGE, TAKEN_EDGES};
use crate::execution::{Execution, Halt};
use crate::fibre::Fibre;
use crate::program::Program;

/// Callers are traced too, as the code after a call has no poll of its own.
const TRACED_FRAMES: usize = 3;
/// The code after a site is traced this often at first, and then once in so many times.
const TRACES: (u64, u64) = (64, 16);

struct Instrumented {
    code: Code,
    graph: FlowGraph,
    /// By site: how often the frames have gone on from it, and its [`FlowGraph::used_share`].
    sites: Vec<(u64, f64)>,
}

#[derive(Default)]
pub(super) struct Branches {
    copies: Vec<Instrumented>,
    indices: FxHashMap<(BodyId, Start), usize>,
    /// By number: the copy, the block, and which of its edges.
    edges: Vec<(usize, usize, usize)>,
}

impl Branches {
    fn copy(&mut self, program: &Program, SampledFrame { body, start, .. }: SampledFrame) -> usize {
        *self.indices.entry((body, start)).or_insert_with(|| {
            let (mut function, copy) = (program.prepare(body, start), self.copies.len());
            let (plain, mut detours) = (function.ir.blocks.clone(), Vec::new());
            let branching =
                function.ir.blocks.iter_mut().enumerate().filter(|it| it.1.exit.edges().len() > 1);
            for (number, block) in branching {
                for (index, edge) in block.exit.edges_mut().iter_mut().enumerate() {
                    let count = Op::Count(FIRST_EDGE + self.edges.len() as u32);
                    let instructions = vec![Instruction::new(count, &[], &[], Origin::default())];
                    let exit = Exit::Jump(std::mem::replace(edge, Edge::to(plain.len() + detours.len())));
                    detours.push(Block { parameters: Vec::new(), instructions, exit });
                    self.edges.push((copy, number, index));
                }
            }
            function.ir.blocks.extend(detours);
            let code = Code::new(&function, start);
            function.ir.blocks = plain;
            let sites = vec![(0, 1.0); code.sites.len()];
            self.copies.push(Instrumented { code, graph: FlowGraph::new(function.ir), sites });
            copy
        })
    }

    /// That code's graph, if any of it was traced.
    pub fn graph(&self, body: BodyId, start: Start) -> Option<&FlowGraph> {
        self.indices.get(&(body, start)).map(|&copy| &self.copies[copy].graph)
    }

    /// As [`FlowGraph::used_share`], by what was known a little while ago.
    pub fn used_share(&self, SampledFrame { body, start, site }: SampledFrame) -> f64 {
        let known = self.indices.get(&(body, start)).zip(site);
        known.map_or(1.0, |(&copy, site)| self.copies[copy].sites[site as usize].1)
    }

    /// The copies for the top frames, outermost first, if these are to be traced now. Otherwise none.
    pub fn choose(&mut self, program: &Program, fibre: &Fibre) -> Vec<usize> {
        let frames = &fibre.window()[fibre.window().len().saturating_sub(TRACED_FRAMES)..];
        let top = SampledFrame::of(*frames.last().expect("a frame is ready"));
        let (copy, site) = (self.copy(program, top), top.site.expect("it is at rest"));
        let Instrumented { graph, sites, .. } = &mut self.copies[copy];
        let (passes, used_share) = &mut sites[site as usize];
        *passes += 1;
        if *passes > 1 && (passes.is_power_of_two() || *passes % 1024 == 0) {
            *used_share = graph.used_share(site);
        }
        // By a hash, so as not to keep step with a script that alternates.
        let is_drawn = (passes.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % TRACES.1 == 0;
        let traced = if *passes <= TRACES.0 || is_drawn { frames } else { &[] };
        traced.iter().map(|&frame| self.copy(program, SampledFrame::of(frame))).collect()
    }

    /// Runs the frames to their next poll, if there are copies. They halt as they would in their own code.
    ///
    /// # Safety
    /// As for [`Execution::run`], with the copies that [`choose`](Self::choose) has just given.
    pub unsafe fn trace(&self, copies: &[usize], execution: &mut Execution) -> Option<Halt> {
        copies.first()?;
        let fuel = &execution.context.meter.fuel;
        let withheld = fuel.replace(0);
        // SAFETY: the caller's promise. Each copy was prepared as its frame's code was.
        let halt = unsafe { execution.interpret_as(copies.iter().map(|&copy| &self.copies[copy].code)) };
        fuel.set(fuel.get() + withheld);
        halt.filter(|halt| !matches!(halt, Halt::Preempted) || fuel.get() < 0)
    }

    /// Takes in the branches of the last trace.
    pub fn collect(&mut self) {
        TAKEN_EDGES.with_borrow_mut(|taken| {
            for (copy, block, index) in taken.drain(..).map(|edge| self.edges[edge as usize]) {
                self.copies[copy].graph.taken[block][index] += 1;
            }
        });
    }
}
