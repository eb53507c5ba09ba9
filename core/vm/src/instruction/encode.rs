//! Lays a prepared function out as the interpreter's instructions.

use lunatik_ir::{
    self as ir, Binary, Block, Edge, Exit, Op, PerValue, Prepared, Register, SCRATCH_REGISTERS, Ty, Value,
};
use rustc_hash::FxHashMap;

use super::{Instruction, Operand};

/// A block, or past the last block, the moves of an edge.
type Label = usize;

pub(super) struct Encoder<'a> {
    pub function: &'a Prepared,
    uses: PerValue<u32>,
    pub code: Vec<Instruction>,
    site_positions: Vec<u32>,
    jumps: Vec<(usize, Label)>,
    /// Edges that a branch takes and that move values, to be laid out after the blocks.
    detours: Vec<&'a Edge>,
}

/// The instructions, and for each site the index of the one after its own.
pub(crate) fn encode(function: &Prepared) -> (Vec<Instruction>, Vec<u32>) {
    let (code, site_positions, jumps, detours) = Default::default();
    let mut encoder =
        Encoder { function, uses: function.ir.use_counts(), code, site_positions, jumps, detours };
    let mut positions = Vec::new();
    for (number, block) in function.ir.blocks.iter().enumerate() {
        positions.push(encoder.code.len());
        encoder.block(block, number + 1);
    }
    for edge in std::mem::take(&mut encoder.detours) {
        positions.push(encoder.code.len());
        encoder.take_edge(edge, None);
    }
    let Encoder { mut code, site_positions, jumps, .. } = encoder;
    for (at, label) in jumps {
        let distance = positions[label] as i32 - at as i32 - 1;
        code[at].set_jump(distance);
        if let Instruction::Jump { jump } = code[at] {
            code[at] = Instruction::fused_jump(jump, &code[positions[label]..]);
        }
    }
    // From the end, so that a loop's count pairs with its test.
    let mut second = code.len();
    while second > 1 {
        let pair = code[second - 2].paired_with(code[second - 1]);
        code[second - 2] = pair.unwrap_or(code[second - 2]);
        second -= 1 + usize::from(pair.is_some());
    }
    (code, site_positions)
}

impl<'a> Encoder<'a> {
    pub fn outgoing(&self, index: usize) -> Register {
        (self.function.frame_registers + index) as Register
    }

    fn scratch(&self, index: usize) -> Register {
        (self.function.frame_registers - SCRATCH_REGISTERS + index) as Register
    }

    fn copy(&mut self, to: Register, value: Value) {
        self.code.push(match self.function.ir.values.constant(value) {
            Some(bits) => Instruction::Constant { to, bits },
            None => Instruction::Move { to, from: self.function.registers[value] },
        });
    }

    /// The value's register; a constant is first loaded into that scratch register.
    pub fn register(&mut self, value: Value, scratch: usize) -> Register {
        if self.function.ir.values.constant(value).is_none() {
            return self.function.registers[value];
        }
        self.copy(self.scratch(scratch), value);
        self.scratch(scratch)
    }

    pub fn operand(&self, value: Value) -> Operand {
        match self.function.ir.values.constant(value) {
            Some(bits) => Operand::Constant(bits),
            None => Operand::Register(self.function.registers[value]),
        }
    }

    /// The registers of the first `N` arguments. The others are moved out from `first_outgoing` on.
    pub fn arguments<const N: usize>(&mut self, arguments: &[Value], first_outgoing: usize) -> [Register; N] {
        for (index, &argument) in arguments.iter().skip(N).enumerate() {
            self.copy(self.outgoing(first_outgoing + index), argument);
        }
        std::array::from_fn(|index| {
            arguments.get(index).map_or(0, |&argument| self.register(argument, index))
        })
    }

    fn block(&mut self, block: &'a Block, next: Label) {
        let fused = self.fused_comparison(block);
        for (index, instruction) in block.instructions.iter().enumerate() {
            if fused != Some(index) {
                self.instruction(instruction);
            }
        }
        match &block.exit {
            Exit::Jump(edge) => self.take_edge(edge, Some(next)),
            Exit::Branch(condition, [yes, no]) => {
                let (when, taken, other) =
                    if yes.target == next { (false, no, yes) } else { (true, yes, no) };
                let (op, a, b) = if let Some(test) = fused.map(|index| &block.instructions[index])
                    && let Op::Binary(op) = test.op
                {
                    (op, test.arguments[0], self.operand(test.arguments[1]))
                } else {
                    (Binary::IntNe, *condition, Operand::Constant(0))
                };
                let a = self.register(a, 0);
                let label = self.label(taken);
                self.jump(Instruction::branch(op, when, a, b), label);
                self.take_edge(other, Some(next));
            }
            Exit::Switch { subject, first, table, edges } => {
                let (subject, first, count) = (self.register(*subject, 0), *first as u32, table.len() as u32);
                self.code.push(Instruction::Switch { subject, first, count });
                let labels: Vec<_> = edges.iter().map(|edge| self.label(edge)).collect();
                for &edge in table.iter().chain([&0]) {
                    self.jump(Instruction::Jump { jump: 0 }, labels[edge]);
                }
            }
            Exit::Return(members) => {
                let first = if let [only] = members[..] {
                    self.register(only, 0)
                } else {
                    self.move_at_once((0..).zip(members.iter().copied()).collect());
                    0
                };
                self.code.push(Instruction::Return { first });
            }
        }
    }

    /// The comparison that only the block's branch uses, if no register is written after it.
    fn fused_comparison(&self, block: &Block) -> Option<usize> {
        let Exit::Branch(condition, _) = block.exit else { return None };
        let index =
            block.instructions.iter().rposition(|instruction| !matches!(instruction.op, Op::Release(_)))?;
        let last = &block.instructions[index];
        let compares =
            matches!(last.op, Op::Binary(op) if op.is_comparison() && op.operand_ty() != Ty::Double);
        (compares && last.results[0] == condition && self.uses[condition] == 1).then_some(index)
    }

    /// Where a branch along the edge goes: to its target, or first to its moves.
    fn label(&mut self, edge: &'a Edge) -> Label {
        if self.moves(edge).all(|(to, value)| self.is_in(to, value)) {
            return edge.target;
        }
        self.detours.push(edge);
        self.function.ir.blocks.len() + self.detours.len() - 1
    }

    fn jump(&mut self, instruction: Instruction, label: Label) {
        self.jumps.push((self.code.len(), label));
        self.code.push(instruction);
    }

    fn moves(&self, edge: &'a Edge) -> impl Iterator<Item = (Register, Value)> + use<'a> {
        let function = self.function;
        let parameters = &function.ir.blocks[edge.target].parameters;
        parameters.iter().map(|&parameter| function.registers[parameter]).zip(edge.arguments.iter().copied())
    }

    fn is_in(&self, register: Register, value: Value) -> bool {
        matches!(self.operand(value), Operand::Register(own) if own == register)
    }

    fn take_edge(&mut self, edge: &'a Edge, next: Option<Label>) {
        self.move_at_once(self.moves(edge).collect());
        if next != Some(edge.target) {
            self.jump(Instruction::Jump { jump: 0 }, edge.target);
        }
    }

    /// Fills each register with what its value was before any of them changed.
    fn move_at_once(&mut self, moves: Vec<(Register, Value)>) {
        let mut sources: FxHashMap<Register, Register> = FxHashMap::default();
        let mut readers: FxHashMap<Register, usize> = FxHashMap::default();
        for &(to, value) in &moves {
            if let Operand::Register(from) = self.operand(value)
                && from != to
            {
                sources.insert(to, from);
                *readers.entry(from).or_default() += 1;
            }
        }
        // Chains, each from the end that nobody reads.
        for &(end, _) in &moves {
            let mut to = end;
            while readers.get(&to).is_none_or(|&count| count == 0)
                && let Some(from) = sources.remove(&to)
            {
                self.code.push(Instruction::Move { to, from });
                readers.entry(from).and_modify(|count| *count -= 1);
                to = from;
            }
        }
        // Only cycles are left.
        let saved = self.scratch(SCRATCH_REGISTERS - 1);
        for &(start, _) in &moves {
            if sources.contains_key(&start) {
                self.code.push(Instruction::Move { to: saved, from: start });
            }
            let mut to = start;
            while let Some(from) = sources.remove(&to) {
                self.code.push(Instruction::Move { to, from: if from == start { saved } else { from } });
                to = from;
            }
        }
        for (to, value) in moves {
            if self.function.ir.values.constant(value).is_some() {
                self.copy(to, value);
            }
        }
    }

    fn instruction(&mut self, instruction: &ir::Instruction) {
        let ir::Instruction { op, results, site, .. } = instruction;
        let function = self.function;
        let to = results.first().map_or(self.scratch(0), |&result| function.registers[result]);
        let encoded = self.select(instruction, to);
        self.code.push(encoded);
        self.site_positions.extend(site.map(|_| self.code.len() as u32));

        let is_call = op.is_call();
        if is_call {
            self.code.push(Instruction::Move { to, from: self.outgoing(0) });
        }
        for (index, &member) in results.iter().skip(1).enumerate() {
            let from = self.outgoing(index + usize::from(is_call));
            self.code.push(Instruction::Move { to: function.registers[member], from });
        }
    }
}
