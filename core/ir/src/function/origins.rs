//! The way back from the IR to the bytecode that it came from.

use lunatik_lso::BodyId;

use super::{Function, Origin, Scope};

/// A place in bytecode, then the inlined calls that led to it.
#[inline]
pub fn chain(scopes: &[Scope], origin: Origin) -> impl Iterator<Item = (BodyId, Origin)> {
    let scope = |origin: &Origin| &scopes[origin.scope as usize];
    std::iter::successors(Some(origin), move |origin| scope(origin).caller)
        .map(move |origin| (scope(&origin).body, origin))
}

impl Function {
    /// As [`chain`], with bare offsets.
    pub fn chain(&self, origin: Origin) -> impl Iterator<Item = (BodyId, u32)> {
        chain(&self.scopes, origin).map(|(body, origin)| (body, origin.offset))
    }

    /// For each block, the place of the last instruction before its exit, which has no place of its own.
    pub fn exit_origins(&self) -> Vec<Origin> {
        let mut origins = vec![None; self.blocks.len()];
        for (number, block) in self.blocks.iter().enumerate() {
            let origin = block.instructions.last().map(|last| last.origin).or(origins[number]);
            origins[number] = origin;
            block.successors().for_each(|next| origins[next] = origins[next].or(origin));
        }
        origins.into_iter().map(Option::unwrap_or_default).collect()
    }
}
