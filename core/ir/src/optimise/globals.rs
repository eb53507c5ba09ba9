//! Lets the texts and lists in globals be read without counting, and changed in place.

use rustc_hash::FxHashMap;

use crate::function::{Function, Instruction, PerValue, Value};
use crate::op::{Effect, Op};

/// The first routine that changes a value that was loaded from a global.
#[derive(Clone, Copy)]
struct Change {
    slot: u32,
    instruction: usize,
    argument: usize,
}

/// For `g = f(g)`, makes the global give up its reference just before `f` runs, so that `f` has the only one.
/// Nobody can tell, as no safepoint and no other use of the global comes before the store.
pub(super) fn give_up_before_changing(function: &mut Function) {
    let Function { blocks, values, .. } = function;
    let mut loaded_from = PerValue::new(values, None);
    for block in blocks {
        let mut derived_by: FxHashMap<Value, Change> = FxHashMap::default();
        let mut last_access: FxHashMap<u32, usize> = FxHashMap::default();
        let mut last_safepoint = None;
        let mut inserted: FxHashMap<usize, Instruction> = FxHashMap::default();
        for index in 0..block.instructions.len() {
            let instruction = &block.instructions[index];
            match instruction.op.effect() {
                Effect::Reads(slot) => {
                    loaded_from[instruction.results[0]] = Some(slot);
                    last_access.insert(slot, index);
                }
                Effect::Pure if instruction.op.routine().is_some() => {
                    let mut consumed =
                        (0..instruction.arguments.len()).filter(|&at| instruction.op.consumes(at));
                    let Some(argument) = consumed.next() else { continue };
                    let changed = instruction.arguments[argument];
                    let slot = loaded_from.get(changed).copied().flatten();
                    let first = slot.map(|slot| Change { slot, instruction: index, argument });
                    let change = first.or(derived_by.get(&changed).copied());
                    derived_by.extend(change.map(|change| (instruction.results[0], change)));
                }
                Effect::Writes(slot) if instruction.op != Op::StoreGlobal(slot) => {
                    _ = last_access.insert(slot, index)
                }
                Effect::Writes(slot) => {
                    let (stored, access, origin) =
                        (instruction.arguments[0], last_access.insert(slot, index), instruction.origin);
                    let is_undisturbed = |change: &&Change| {
                        change.slot == slot && access.max(last_safepoint) < Some(change.instruction)
                    };
                    let Some(change) = derived_by.get(&stored).filter(is_undisturbed) else { continue };
                    let loaded = access
                        .filter(|_| access > last_safepoint)
                        .and_then(|load| block.instructions[load].results.first().copied());
                    let changed = &mut block.instructions[change.instruction].arguments[change.argument];
                    let giving_up = if loaded == Some(*changed) {
                        *changed = values.variable(values.ty(*changed));
                        Instruction::new(Op::TakeGlobal(slot), &[], &[*changed], origin)
                    } else {
                        let empty = values.intern(values.ty(stored), 0);
                        Instruction::new(Op::StoreGlobal(slot), &[empty], &[], origin)
                    };
                    inserted.insert(change.instruction, giving_up);
                }
                Effect::Safepoint => last_safepoint = Some(index),
                Effect::Pure | Effect::Hidden => {}
            }
        }
        let instructions = std::mem::take(&mut block.instructions).into_iter().enumerate();
        block.instructions = instructions
            .flat_map(|(index, kept)| inserted.remove(&index).into_iter().chain([kept]))
            .collect();
    }
}

/// Turns a load into a borrow where all its uses come before the global can change.
pub(super) fn borrow(function: &mut Function) {
    let mut unseen_uses = function.use_counts();
    for block in &mut function.blocks {
        let mut loads: FxHashMap<Value, (u32, usize)> = FxHashMap::default();
        let mut last_change: FxHashMap<u32, usize> = FxHashMap::default();
        let mut last_safepoint = None;
        for index in 0..block.instructions.len() {
            match block.instructions[index].op.effect() {
                Effect::Writes(slot) => _ = last_change.insert(slot, index),
                Effect::Reads(slot) if block.instructions[index].op == Op::LoadGlobal(slot) => {
                    _ = loads.insert(block.instructions[index].results[0], (slot, index))
                }
                Effect::Safepoint => last_safepoint = Some(index),
                Effect::Pure | Effect::Reads(_) | Effect::Hidden => {}
            }
            for argument in block.instructions[index].arguments.clone() {
                unseen_uses[argument] -= 1;
                if let (0, Some(&(slot, load))) = (unseen_uses[argument], loads.get(&argument))
                    && function.values.ty(argument).is_handle()
                    && last_change.get(&slot).copied().max(last_safepoint) < Some(load)
                {
                    block.instructions[load].op = Op::BorrowGlobal(slot);
                }
            }
        }
    }
}
