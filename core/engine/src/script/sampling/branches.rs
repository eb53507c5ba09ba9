//! Finds out which way branches go, which neither tier records.
//!
//! Now and then the top frames go from one poll to the next in a twin of their code, which has the same
//! registers and sites and reports each branch. So code that never runs gets no time.

use std::cell::RefCell;

use lunatik_lso::BodyId;
use rustc_hash::FxHashMap;

use super::Rest;
use super::shape::Shape;
use crate::code::Code;
use crate::fibre::{Fibre, Halt};
use crate::ir::{Block, Edge, Exit, Instruction, Op, Origin};
use crate::lift::Start;
use crate::native::Context;
use crate::program::Program;

/// A twin's counts are numbered from here, above those of statements.
const FIRST_EDGE: u32 = 1 << 31;
/// A stretch may end in a caller, and the code after a call is seen in no other way.
const TRACED_FRAMES: usize = 3;
/// The code after a site is traced this often at first, and then once in so many times.
const TRACES: (u64, u64) = (64, 16);

thread_local! {
    static TAKEN: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

/// What the interpreter does for [`Op::Count`].
#[cold]
#[inline(never)]
pub(crate) fn count(program: &Program, number: u32) {
    match number.checked_sub(FIRST_EDGE) {
        Some(edge) => TAKEN.with_borrow_mut(|taken| taken.push(edge)),
        None => program.options().coverage.iter().for_each(|coverage| coverage.count(number)),
    }
}

struct Twin {
    code: Code,
    shape: Shape,
    /// By site: how often the frames have gone on from it, and its [`Shape::used_share`].
    sites: Vec<(u64, f64)>,
}

#[derive(Default)]
pub(super) struct Branches {
    twins: Vec<Twin>,
    indices: FxHashMap<(BodyId, Start), usize>,
    /// By number: the twin, the block, and which of its edges.
    edges: Vec<(usize, usize, usize)>,
}

impl Branches {
    fn twin(&mut self, program: &Program, Rest { body, start, .. }: Rest) -> usize {
        *self.indices.entry((body, start)).or_insert_with(|| {
            let (mut function, twin) = (program.prepare(body, start), self.twins.len());
            let (plain, mut detours) = (function.ir.blocks.clone(), Vec::new());
            let branching =
                function.ir.blocks.iter_mut().enumerate().filter(|it| it.1.exit.edges().len() > 1);
            for (number, block) in branching {
                for (index, edge) in block.exit.edges_mut().iter_mut().enumerate() {
                    let count = Op::Count(FIRST_EDGE + self.edges.len() as u32);
                    let instructions = vec![Instruction::new(count, &[], &[], Origin::default())];
                    let exit = Exit::Jump(std::mem::replace(edge, Edge::to(plain.len() + detours.len())));
                    detours.push(Block { parameters: Vec::new(), instructions, exit });
                    self.edges.push((twin, number, index));
                }
            }
            function.ir.blocks.extend(detours);
            let code = Code::new(&function, start);
            function.ir.blocks = plain;
            self.twins.push(Twin {
                sites: vec![(0, 1.0); code.sites.len()],
                code,
                shape: Shape::new(function.ir),
            });
            twin
        })
    }

    /// That code's shape, if any of it was traced.
    pub fn shape(&self, body: BodyId, start: Start) -> Option<&Shape> {
        self.indices.get(&(body, start)).map(|&twin| &self.twins[twin].shape)
    }

    /// As [`Shape::used_share`], by what was known a little while ago.
    pub fn used_share(&self, Rest { body, start, site }: Rest) -> f64 {
        let known = self.indices.get(&(body, start)).zip(site);
        known.map_or(1.0, |(&twin, site)| self.twins[twin].sites[site as usize].1)
    }

    /// The twins for the top frames, outermost first, if these are to be traced now. Otherwise none.
    pub fn choose(&mut self, program: &Program, fibre: &Fibre) -> Vec<usize> {
        let frames = &fibre.window()[fibre.window().len().saturating_sub(TRACED_FRAMES)..];
        let top = Rest::of(*frames.last().expect("a frame is ready"));
        let (twin, site) = (self.twin(program, top), top.site.expect("it is at rest"));
        let Twin { shape, sites, .. } = &mut self.twins[twin];
        let (passes, used_share) = &mut sites[site as usize];
        *passes += 1;
        if *passes > 1 && (passes.is_power_of_two() || *passes % 1024 == 0) {
            *used_share = shape.used_share(site);
        }
        // By a hash, so as not to keep step with a script that alternates.
        let is_drawn = (passes.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % TRACES.1 == 0;
        let traced = if *passes <= TRACES.0 || is_drawn { frames } else { &[] };
        traced.iter().map(|&frame| self.twin(program, Rest::of(frame))).collect()
    }

    /// Runs the frames to their next poll, or as far as they get. They halt as they would in their own code.
    ///
    /// # Safety
    /// As for [`Fibre::run`], with the twins that [`choose`](Self::choose) has just given.
    pub unsafe fn trace(
        &self,
        twins: &[usize],
        fibre: &mut Fibre,
        program: &Program,
        context: &Context,
    ) -> Option<Halt> {
        let (tank, twins) = (&context.meter.fuel, twins.iter().map(|&twin| &self.twins[twin].code));
        let held_back = tank.replace(0);
        // SAFETY: the caller's promise. Each twin was prepared as its frame's code was.
        let halt = unsafe { fibre.interpret_as(twins, program, context) };
        tank.set(tank.get() + held_back);
        halt.filter(|halt| !matches!(halt, Halt::Preempted) || tank.get() < 0)
    }

    /// Takes in the branches of the last trace.
    pub fn note(&mut self) {
        TAKEN.with_borrow_mut(|taken| {
            for (twin, block, index) in taken.drain(..).map(|edge| self.edges[edge as usize]) {
                self.twins[twin].shape.taken[block][index] += 1;
            }
        });
    }
}
