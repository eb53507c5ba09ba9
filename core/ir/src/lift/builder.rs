//! Appends instructions to the function being lifted.

use lunatik_library::geometry::Arithmetic;
use lunatik_lso::Dialect;

use crate::function::{Block, BlockId, Exit, FrameSlot, Function, Instruction, Origin, Value, Values};
use crate::module::Module;
use crate::number::{Binary, Unary};
use crate::op::Op;
use crate::routine::Routine;
use crate::ty::Ty;

pub(super) struct Builder<'a> {
    pub module: &'a Module,
    pub function: Function,
    pub block: BlockId,
    pub origin: Origin,
    /// Whether constants are combined at once, so that a literal such as `[-1, <1, 2, 3>]` is seen as one.
    pub folds: bool,
}

impl Builder<'_> {
    pub fn dialect(&self) -> Dialect {
        self.module.image().dialect()
    }

    pub fn word(&mut self, integer: i32) -> Value {
        self.function.values.word(integer)
    }

    pub fn float(&mut self, float: f32) -> Value {
        self.word(float.to_bits() as i32)
    }

    pub fn empty(&mut self, ty: Ty) -> Value {
        self.function.values.intern(ty, 0)
    }

    pub fn variables(&mut self, types: impl IntoIterator<Item = Ty>) -> Values {
        types.into_iter().map(|ty| self.function.values.variable(ty)).collect()
    }

    pub fn new_block(&mut self, parameters: Vec<Value>) -> BlockId {
        self.function.add_block(Block { parameters, ..Block::default() })
    }

    pub fn end_block(&mut self, exit: Exit) {
        self.function.blocks[self.block].exit = exit;
    }

    pub fn emit(&mut self, op: Op, arguments: &[Value]) -> Values {
        self.emit_safepoint(op, arguments, Vec::new())
    }

    pub fn emit_safepoint(&mut self, op: Op, arguments: &[Value], state: Vec<FrameSlot>) -> Values {
        let results = self.variables(op.result_types(self.module));
        let instruction = Instruction { state, ..Instruction::new(op, arguments, &results, self.origin) };
        self.function.blocks[self.block].instructions.push(instruction);
        results
    }

    fn known(&self, value: Value) -> Option<u64> {
        self.function.values.constant(value).filter(|_| self.folds)
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        match self.known(a).and_then(|a| op.fold(a)) {
            Some(bits) => self.function.values.intern(op.result_ty(), bits),
            None => self.emit(Op::Unary(op), &[a])[0],
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let folded = self.known(a).zip(self.known(b)).and_then(|(a, b)| op.fold(a, b));
        match folded {
            Some(bits) => self.function.values.intern(op.result_ty(), bits),
            None => self.emit(Op::Binary(op), &[a, b])[0],
        }
    }

    pub fn binary_with(&mut self, op: Binary, a: Value, constant: i32) -> Value {
        let b = self.word(constant);
        self.binary(op, a, b)
    }

    pub fn routine(&mut self, routine: Routine, arguments: &[Value]) -> Values {
        let mut arguments = Values::from(arguments);
        if routine.wants_dialect() {
            arguments.push(self.word(self.dialect() as i32));
        }
        self.emit(Op::Routine(routine), &arguments)
    }

    /// Advances the script's count of random draws, and gives its two halves.
    pub fn next_draw(&mut self) -> [Value; 2] {
        let first = self.module.globals.draws.expect("an image that draws has a count");
        let [low, high] = [first, first + 1].map(|slot| self.emit(Op::LoadGlobal(slot), &[])[0]);
        let low = self.binary_with(Binary::IntAdd, low, 1);
        let carry = self.binary_with(Binary::IntEq, low, 0);
        let high = self.binary(Binary::IntAdd, high, carry);
        self.emit(Op::StoreGlobal(first), &[low]);
        self.emit(Op::StoreGlobal(first + 1), &[high]);
        [low, high]
    }

    /// Calls a routine that adds `members` to the end of `start`.
    pub fn extend(&mut self, routine: Routine, start: Value, members: &[Value]) -> Value {
        self.routine(routine, &[&[start], members].concat())[0]
    }
}

impl Arithmetic<Value> for Builder<'_> {
    fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::FloatAdd, a, b)
    }

    fn subtract(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::FloatSub, a, b)
    }

    fn multiply(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::FloatMul, a, b)
    }

    fn negate(&mut self, a: Value) -> Value {
        self.unary(Unary::FloatNeg, a)
    }
}
