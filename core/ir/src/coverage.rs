//! Counts how often each statement of an image's line table runs.
//!
//! A count is an operation of the IR, which keeps some branches from being optimised away. So that this does
//! not move a script's preemption, its polls take their prices from the code that has no counts. Only a
//! routine that pays by size can still cost more: one that the plain code spares by looking across such a branch.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lunatik_lso::{BodyId, Image, Line};
use rustc_hash::FxHashMap;

use crate::function::Function;

/// The counts of one image, which any number of its programs may share and which outlasts them.
#[derive(Debug)]
pub struct Coverage {
    files: Vec<String>,
    /// By body and offset, each with how often it has run.
    statements: Vec<(BodyId, Line, AtomicU64)>,
}

impl Coverage {
    /// With every count at zero. An image without a line table has no statements.
    pub fn new(image: &Image) -> Self {
        let mut statements = Vec::new();
        for body in image.body_ids() {
            let lines = image.debug(body).into_iter().flat_map(|debug| &debug.lines);
            statements.extend(lines.filter(|it| it.is_statement).map(|&it| (body, it, AtomicU64::new(0))));
        }
        Self { files: image.files().to_vec(), statements }
    }

    /// By file and line. A line with several statements has the count of the one that ran most.
    pub fn lines(&self) -> BTreeMap<(&str, u32), u64> {
        let mut lines = BTreeMap::new();
        for (_, Line { file, line, .. }, runs) in &self.statements {
            let most = lines.entry((&*self.files[*file as usize], *line)).or_default();
            *most = runs.load(Relaxed).max(*most);
        }
        lines
    }

    /// The number of the statement that starts there, if one does.
    pub(crate) fn statement_at(&self, body: BodyId, offset: u32) -> Option<u32> {
        let found =
            self.statements.binary_search_by_key(&(body, offset), |(body, line, _)| (*body, line.offset));
        found.ok().map(|index| index as u32)
    }

    /// Notes that the statement of that number runs.
    pub fn count(&self, statement: u32) {
        self.statements[statement as usize].2.fetch_add(1, Relaxed);
    }
}

/// Every poll's price, with its scope and offset, and whether it is the first instruction. Only the poll at which a
/// rebuilt frame starts can share its origin with another.
fn prices(function: &mut Function) -> impl Iterator<Item = ((u32, u32, bool), &mut u32)> {
    let instructions = function.blocks.iter_mut().flat_map(|block| &mut block.instructions).enumerate();
    instructions
        .filter_map(|(index, it)| Some(((it.origin.scope, it.origin.offset, index == 0), it.op.cost_mut()?)))
}

/// Both functions are lifted from the same place, and so have the same scopes.
pub(crate) fn copy_prices(plain: &mut Function, counting: &mut Function) {
    let known: FxHashMap<_, _> = prices(plain).map(|(place, cost)| (place, *cost)).collect();
    prices(counting).for_each(|(place, cost)| *cost = known.get(&place).copied().unwrap_or(*cost));
}
