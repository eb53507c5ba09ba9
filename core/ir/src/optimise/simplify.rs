//! One walk that replaces values by simpler ones: parameters that only ever get one value, whatever
//! [`super::fold`] knows, and words that a block has already computed or stored.

use std::mem;

use rustc_hash::FxHashMap;

use super::fold::Folder;
use crate::function::{Edge, Exit, Function, Replacements, Value, Values, incoming};
use crate::module::Module;
use crate::op::{Effect, Op};

/// How many of a block's results are remembered for reuse. Reuse keeps a value alive beyond the bytecode's own
/// locals and operands, which are all that the verifier's limits count.
const MOST_REMEMBERED: usize = 256;

/// Says whether it changed anything.
pub(super) fn simplify(function: &mut Function, module: &Module) -> bool {
    let predecessors = function.predecessors();
    let Function { blocks, values, .. } = function;
    let mut aliases = Replacements::new(values, None);
    let mut folder = Folder::new(values, module);
    let mut has_changed = false;
    let mut decided = Vec::new();

    for block in 0..blocks.len() {
        for (index, &parameter) in blocks[block].parameters.iter().enumerate() {
            let passed = incoming(blocks, &predecessors[block], index).map(|value| aliases.resolve(value));
            let mut others = passed.filter(|&value| value != parameter);
            let only = others.next().filter(move |&first| others.all(|value| value == first));
            aliases[parameter] = only;
            has_changed |= only.is_some();
        }

        folder.forget();
        let mut computed: FxHashMap<(Op, Values), Values> = FxHashMap::default();
        let mut globals: FxHashMap<u32, Value> = FxHashMap::default();
        blocks[block].instructions.retain_mut(|instruction| {
            instruction.uses_mut().for_each(|value| *value = aliases.resolve(*value));
            let is_word = |folder: &Folder, values: &Values| !folder.values.ty(values[0]).is_handle();
            let before = (instruction.op, instruction.arguments.clone());
            let same = match folder.fold(instruction) {
                Some(values) => Some(values),
                None => {
                    has_changed |= before.0 != instruction.op || before.1 != instruction.arguments;
                    let results = &instruction.results;
                    let known = match instruction.op.effect() {
                        Effect::Reads(slot) => {
                            Values::from_slice(&[*globals.entry(slot).or_insert(results[0])])
                        }
                        // Sharing a text or list would keep it from changing in place.
                        Effect::Pure if is_word(&folder, results) => {
                            if computed.len() == MOST_REMEMBERED {
                                computed.clear();
                            }
                            let key = (instruction.op, instruction.arguments.clone());
                            computed.entry(key).or_insert_with(|| results.clone()).clone()
                        }
                        Effect::Writes(slot) => {
                            globals.remove(&slot);
                            // A stored handle is loaded again, so that the global can keep the only reference.
                            if instruction.op == Op::StoreGlobal(slot)
                                && is_word(&folder, &instruction.arguments)
                            {
                                globals.insert(slot, instruction.arguments[0]);
                            }
                            return true;
                        }
                        Effect::Safepoint => {
                            (globals, computed) = Default::default();
                            folder.forget();
                            return true;
                        }
                        Effect::Pure | Effect::Hidden => return true,
                    };
                    Some(known).filter(|known| known != results)
                }
            };
            let Some(same) = same else { return true };
            instruction.results.iter().zip(same).for_each(|(&result, value)| aliases[result] = Some(value));
            has_changed = true;
            false
        });

        if let Exit::Branch(condition, _) = &mut blocks[block].exit {
            let is_negated;
            (*condition, is_negated) = folder.condition(aliases.resolve(*condition));
            decided.push((block, is_negated, folder.values.integer(*condition)));
        }
    }

    // Edges are rearranged last, as `predecessors` counts on their order.
    for (block, is_negated, constant) in decided {
        let exit = &mut blocks[block].exit;
        if is_negated {
            exit.edges_mut().swap(0, 1);
        }
        if let Some(constant) = constant {
            let taken = &mut exit.edges_mut()[usize::from(constant == 0)];
            *exit = Exit::Jump(mem::replace(taken, Edge::to(0)));
            has_changed = true;
        }
    }
    function.replace_uses(&aliases);
    function.sort_blocks();
    has_changed
}
