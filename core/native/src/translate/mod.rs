//! Turns a unit's blocks into Cranelift's.
//!
//! Each register of the interpreter's frame is a Cranelift variable, so Cranelift finds the SSA form again
//! once entries in mid-function and copied loop tests have changed the graph.

mod arithmetic;
mod conditions;
mod globals;
mod handles;
mod inline;
mod loops;
mod placing;
mod relay;
mod routines;
mod sites;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I16, I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, ExtFuncData, ExternalName, InstBuilder, MemFlagsData, Signature,
    StackSlotData, StackSlotKind, UserExternalName,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use lunatik_ir::native::{Callee, Context, Role, Unit};
use lunatik_ir::routine::Routine;
use lunatik_ir::{BlockId, Edge, Exit, Instruction, Op, Origin, Prepared, Register, Request, Ty, Value};
use lunatik_lso::BodyId;
use rustc_hash::FxHashMap;

use globals::Held;
use loops::Nesting;
use sites::{FUEL, STOPPED};

use crate::listing::Note;

/// Memory that is always there and aligned.
pub(crate) const TRUSTED: MemFlagsData = MemFlagsData::trusted();
/// A field of the context that stays the same while native code runs.
const FIXED: MemFlagsData = TRUSTED.with_readonly();

/// A loop's test is repeated at its end if it has no more instructions, which saves a jump in each round.
const LONGEST_REPEATED_TEST: usize = 4;

/// The units that are compiled together.
pub(crate) struct Batch<'a> {
    isa: &'a dyn TargetIsa,
    units: &'a [Unit],
    callable: FxHashMap<BodyId, usize>,
    is_for_listing: bool,
}

pub(crate) fn machine_type(ty: Ty) -> clif::Type {
    match ty {
        Ty::Word | Ty::Int => I32,
        Ty::Float => F32,
        Ty::Double => F64,
        Ty::Text | Ty::List => I64,
    }
}

pub(crate) fn signature(
    convention: CallConv,
    parameters: &[clif::Type],
    results: &[clif::Type],
) -> Signature {
    let abi = |types: &[clif::Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
    Signature { params: abi(parameters), returns: abi(results), call_conv: convention }
}

/// A builder that stands in a function's first block, and the function's parameters.
fn start_function<'a>(
    output: &'a mut clif::Function,
    scratch: &'a mut FunctionBuilderContext,
) -> (FunctionBuilder<'a>, Vec<clif::Value>) {
    let mut builder = FunctionBuilder::new(output, scratch);
    let start = builder.create_block();
    builder.append_block_params_for_function_params(start);
    builder.switch_to_block(start);
    let parameters = builder.block_params(start).to_vec();
    (builder, parameters)
}

fn parameter_types(function: &Prepared, block: BlockId) -> impl Iterator<Item = Ty> {
    function.ir.blocks[block].parameters.iter().map(|&parameter| function.ir.values.ty(parameter))
}

fn called_signature(function: &Prepared) -> Signature {
    let parameters = [I64, I32, I64].into_iter().chain(parameter_types(function, 0).map(machine_type));
    let results = [I32].into_iter().chain(function.ir.results.iter().copied().map(machine_type));
    signature(CallConv::Tail, &parameters.collect::<Vec<_>>(), &results.collect::<Vec<_>>())
}

pub(crate) struct Translator<'a> {
    pub builder: FunctionBuilder<'a>,
    batch: &'a Batch<'a>,
    pub unit: &'a Unit,
    pub function: &'a Prepared,
    pub context: clif::Value,
    /// What the frames count against the memory limit.
    pub stack: clif::Value,
    /// Whether it calls a routine that allocates.
    pub allocates: bool,
    pub fuel: Variable,
    /// Where the entered form keeps the address of the interpreter's frame, which is too seldom needed for a register.
    pub frame: Option<clif::StackSlot>,
    /// Where every stop ends, given its site.
    pub stopping: clif::Block,
    /// In the entered form: the block that takes up each resumable site.
    pub resumptions: Vec<Option<clif::Block>>,
    /// Whether this is in a loop that makes no call, whose values any ordinary call would drive out of their registers.
    pub keeps_registers: bool,
    /// For a listing: what the code at each source location is for.
    pub notes: Option<Vec<Note>>,
    /// For a listing, and otherwise empty.
    exit_origins: Vec<Origin>,
    variables: FxHashMap<(Register, clif::Type), Variable>,
    blocks: Vec<clif::Block>,
    /// The globals that are in variables here, and where each block starts.
    held: Held,
    held_at: Vec<Option<Held>>,
    /// The address of the globals, if it is loaded once for all.
    globals: Option<clif::Value>,
    global_variables: FxHashMap<(u32, clif::Type), Variable>,
    /// By block.
    loops: Vec<Nesting>,
    /// What each result of llFabs was taken of.
    magnitudes: FxHashMap<clif::Value, clif::Value>,
}

impl<'a> Batch<'a> {
    pub fn new(isa: &'a dyn TargetIsa, units: &'a [Unit], is_for_listing: bool) -> Self {
        let callable =
            units.iter().enumerate().filter_map(|(index, unit)| Some((unit.called_as?, index))).collect();
        Self { isa, units, callable, is_for_listing }
    }

    /// Builds the function that has that role. Gives the notes, which only a listing has.
    pub fn translate(
        &self,
        role: Role,
        output: &mut clif::Function,
        scratch: &mut FunctionBuilderContext,
    ) -> Vec<Note> {
        let Some(unit) = role.unit().map(|index| &self.units[index]) else {
            relay::build(self.isa, output, scratch);
            return Vec::new();
        };
        let (function, is_entered) = (&unit.function, matches!(role, Role::Entered(_)));
        output.signature = match is_entered {
            true => signature(self.isa.default_call_conv(), &[I64, I64, I32, I64], &[I32]),
            false => called_signature(function),
        };
        let (mut builder, given) = start_function(output, scratch);
        builder.ensure_inserted_block();
        let mut instructions = function.ir.blocks.iter().flat_map(|block| &block.instructions);
        let allocates = instructions.any(|it| it.op.routine().is_some_and(Routine::allocates));
        let mut translator = Translator {
            batch: self,
            unit,
            function,
            context: given[0],
            stack: given[if is_entered { 3 } else { 2 }],
            fuel: builder.declare_var(I32),
            allocates,
            frame: is_entered.then(|| {
                builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3))
            }),
            stopping: builder.create_block(),
            resumptions: vec![None; function.sites.len()],
            keeps_registers: false,
            loops: Vec::new(),
            magnitudes: FxHashMap::default(),
            notes: self.is_for_listing.then(Vec::new),
            exit_origins: if self.is_for_listing { function.ir.exit_origins() } else { Vec::new() },
            variables: FxHashMap::default(),
            blocks: function.ir.blocks.iter().map(|_| builder.create_block()).collect(),
            held: Held::new(),
            globals: None,
            held_at: vec![None; function.ir.blocks.len()],
            global_variables: FxHashMap::default(),
            builder,
        };
        translator.translate(&given);
        translator.builder.seal_all_blocks();
        translator.builder.finalize(self.isa.frontend_config());
        translator.notes.unwrap_or_default()
    }
}

impl Translator<'_> {
    fn translate(&mut self, given: &[clif::Value]) {
        self.note_origin(None);
        for (number, &block) in self.blocks.iter().enumerate() {
            parameter_types(self.function, number)
                .for_each(|ty| _ = self.builder.append_block_param(block, machine_type(ty)));
        }
        self.builder.append_block_param(self.stopping, I16);
        self.loops = self.find_loops();
        self.plan_holding();
        if let Some(frame) = self.frame {
            self.builder.ins().stack_store(I64, given[1], frame, 0);
        }
        self.publish_stack();
        self.keep_globals_at_hand();
        let dispatch = self.builder.create_block();
        if self.frame.is_none() {
            self.builder.def_var(self.fuel, given[1]);
            self.jump(self.blocks[0], &given[3..]);
        } else {
            self.jump(dispatch, &[]);
        }
        for number in 0..self.blocks.len() {
            self.builder.switch_to_block(self.blocks[number]);
            let count = self.function.ir.blocks[number].parameters.len();
            let arguments = self.builder.block_params(self.blocks[number])[..count].to_vec();
            self.block(number, &arguments, number);
        }
        self.note_origin(None);
        self.finish_stopping();
        if self.frame.is_some() {
            self.dispatch(dispatch, given[2], self.blocks[0]);
        }
    }

    /// Emits a block's code, as part of the block `within`.
    fn block(&mut self, number: BlockId, arguments: &[clif::Value], within: BlockId) {
        let block = &self.function.ir.blocks[number];
        self.define_all(&block.parameters, arguments);
        self.held = self.held_at[number].get_or_insert_default().clone();
        self.keeps_registers = self.loops[number].is_in_leaf_loop;
        let (mut rest, mut room) = (&block.instructions[..], None);
        while let Some(first) = rest.first() {
            self.note_origin(Some(first.origin));
            let (run, done) = (self.run_of_pushes(rest, room), rest);
            match run {
                Some(length) => self.push_all(&rest[..length]),
                None => self.instruction(first, number != within),
            }
            rest = &rest[run.unwrap_or(1)..];
            room = done[..run.unwrap_or(1)].iter().fold(room, |room, it| self.room_after(it, room));
        }
        self.note_origin(self.exit_origins.get(number).copied());
        block.successors().for_each(|target| self.hold_for(target, within));
        match &block.exit {
            Exit::Jump(edge) => {
                let (arguments, header) = (self.edge_arguments(edge), &self.function.ir.blocks[edge.target]);
                let is_test = matches!(header.exit, Exit::Branch(..))
                    && header.instructions.len() <= LONGEST_REPEATED_TEST
                    && !header.instructions.iter().any(|instruction| instruction.op.is_call());
                if edge.target <= within && is_test {
                    self.block(edge.target, &arguments, within);
                } else {
                    self.jump(self.blocks[edge.target], &arguments);
                }
            }
            Exit::Branch(condition, edges) => {
                let condition = self.get(*condition, Ty::Int);
                let mut targets = edges
                    .each_ref()
                    .map(|edge| (self.blocks[edge.target], block_arguments(&self.edge_arguments(edge))));
                // Any moves on the way out of a loop would otherwise lie inside it, to be jumped over in each round.
                let end = self.loops[number].leaf_end;
                let way_out = edges.iter().position(|edge| end.is_some_and(|end| edge.target > end));
                let detour = way_out.map(|at| {
                    let detour = self.cold_block();
                    (detour, std::mem::replace(&mut targets[at], (detour, Vec::new())))
                });
                self.branch(condition, targets);
                if let Some((detour, (target, arguments))) = detour {
                    self.continue_in(detour);
                    self.builder.ins().jump(target, &arguments);
                }
            }
            Exit::Switch { subject, first, table, edges } => {
                let subject = self.get(*subject, Ty::Int);
                let index = self.builder.ins().iadd_imm_s(subject, i64::from(first.wrapping_neg()));
                let arguments: Vec<_> =
                    edges.iter().map(|edge| block_arguments(&self.edge_arguments(edge))).collect();
                let mut call = |edge: usize| {
                    self.builder.func.dfg.block_call(self.blocks[edges[edge].target], &arguments[edge])
                };
                let targets: Vec<_> = table.iter().map(|&edge| call(edge)).collect();
                let table = clif::JumpTableData::new(call(0), &targets);
                let table = self.builder.create_jump_table(table);
                self.builder.ins().br_table(index, table);
            }
            Exit::Return(members) => {
                let members = self.get_all(members, self.function.ir.results.iter().copied());
                self.leave(&members);
            }
        }
    }

    fn edge_arguments(&mut self, edge: &Edge) -> Vec<clif::Value> {
        self.get_all(&edge.arguments, parameter_types(self.function, edge.target))
    }

    fn instruction(&mut self, instruction: &Instruction, is_copy: bool) {
        let (arguments, results) = (&instruction.arguments[..], &instruction.results[..]);
        if instruction.op.is_call() {
            self.held.clear();
        }
        let result = match instruction.op {
            Op::Unary(op) => self.unary(op, instruction),
            Op::Binary(op) => self.binary(op, instruction),
            Op::Select => {
                let ty = self.ty(results[0]);
                let chosen = self.get_all(arguments, [Ty::Int, ty, ty]);
                let [yes, no] = [chosen[1], chosen[2]].map(|it| self.loaded(it));
                self.builder.ins().select(chosen[0], yes, no)
            }
            Op::Routine(routine) => return self.routine(routine, instruction),
            Op::LoadGlobal(slot) | Op::BorrowGlobal(slot) | Op::TakeGlobal(slot) => {
                self.load_global(instruction, slot)
            }
            Op::StoreGlobal(slot) => return self.store_global(instruction, slot),
            Op::Retain(_) => {
                let handle = self.get_as_is(arguments[0]);
                return self.retain(handle);
            }
            Op::Release(ty) => {
                let handle = self.get_as_is(arguments[0]);
                return self.release(handle, ty);
            }
            Op::Count(_) => unreachable!("a program that counts its lines is interpreted"),
            Op::SetState(state) => {
                let state = self.builder.ins().iconst(I32, i64::from(state));
                return self.store(state, self.context, offset_of!(Context, chosen_state) as i32);
            }
            Op::Enter { cost } | Op::Poll { cost } => return self.poll(instruction, cost, is_copy),
            Op::CheckFrame { is_reserved: true } => return,
            Op::CheckFrame { is_reserved: false } => return self.check_memory(instruction),
            Op::Call(callee) => return self.call(instruction, callee),
            Op::HostCall(Request::Builtin(builtin)) => return self.host_call(instruction, builtin),
            Op::HostCall(_) => return self.yield_call(instruction),
        };
        self.define(results[0], result);
        if matches!(instruction.op, Op::Unary(_) | Op::Binary(_) | Op::Select) {
            self.anchor(result);
        }
    }

    fn call(&mut self, instruction: &Instruction, callee: BodyId) {
        let Some(&index) = self.batch.callable.get(&callee) else { return self.yield_call(instruction) };
        let callee = &self.batch.units[index].function;
        let target = self.import(index, called_signature(callee));

        let stack = self.stack_and(self.site(instruction).1.callee_bytes);
        let mut arguments = vec![self.context, self.builder.use_var(self.fuel), stack];
        arguments.extend(self.get_all(&instruction.arguments, parameter_types(callee, 0)));
        self.note_callee(Callee::Unit(index));
        let call = self.builder.ins().call(target, &arguments);
        let returned = self.builder.inst_results(call).to_vec();
        let has_stopped = self.builder.ins().icmp_imm_s(IntCC::Equal, returned[0], i64::from(STOPPED));
        self.rarely(has_stopped, |translator| {
            translator.load_fuel();
            translator.stop(instruction);
        });
        self.builder.def_var(self.fuel, returned[0]);
        self.publish_stack();
        self.define_all(&instruction.results, &returned[1..]);
        self.resume_here(instruction, 0);
    }

    fn note(&mut self, change: impl FnOnce(Note) -> Note) {
        if let Some(notes) = &mut self.notes {
            self.builder.set_srcloc(clif::SourceLoc::new(notes.len() as u32));
            notes.push(change(notes.last().copied().unwrap_or_default()));
        }
    }

    /// What follows comes from there.
    pub fn note_origin(&mut self, origin: Option<Origin>) {
        self.note(|_| Note { origin, callee: None });
    }

    /// The next call goes there.
    pub fn note_callee(&mut self, callee: Callee) {
        self.note(|last| Note { callee: Some(callee), ..last });
    }

    pub fn import(&mut self, unit: usize, signature: Signature) -> clif::FuncRef {
        let name = self.builder.func.declare_imported_user_function(UserExternalName::new(0, unit as u32));
        let (name, signature) = (ExternalName::User(name), self.builder.import_signature(signature));
        self.builder.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
    }

    pub fn isa(&self) -> &dyn TargetIsa {
        self.batch.isa
    }

    /// The bits of a constant.
    pub fn known(&self, value: Value) -> Option<u64> {
        self.function.ir.values.constant(value)
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function.ir.values.ty(value)
    }

    fn variable(&mut self, value: Value) -> Variable {
        let ty = machine_type(self.ty(value));
        let key = (self.function.registers[value], ty);
        *self.variables.entry(key).or_insert_with(|| self.builder.declare_var(ty))
    }

    pub fn define(&mut self, value: Value, computed: clif::Value) {
        let variable = self.variable(value);
        self.builder.def_var(variable, computed);
    }

    pub fn define_all(&mut self, values: &[Value], computed: &[clif::Value]) {
        values.iter().zip(computed).for_each(|(&value, &computed)| self.define(value, computed));
    }

    /// A value in that type. Only a constant word can have a choice.
    pub fn get(&mut self, value: Value, ty: Ty) -> clif::Value {
        let Some(bits) = self.function.ir.values.constant(value) else {
            let variable = self.variable(value);
            return self.builder.use_var(variable);
        };
        match self.unit.constants.binary_search(&value) {
            Ok(index) => self.table_slot(1 + index),
            Err(_) if ty == Ty::Float => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            Err(_) if ty == Ty::Double => self.builder.ins().f64const(Ieee64::with_bits(bits)),
            Err(_) => self.builder.ins().iconst(machine_type(ty), bits as i64),
        }
    }

    pub fn get_as_is(&mut self, value: Value) -> clif::Value {
        self.get(value, self.ty(value))
    }

    pub fn get_all(&mut self, values: &[Value], types: impl IntoIterator<Item = Ty>) -> Vec<clif::Value> {
        values.iter().zip(types).map(|(&value, ty)| self.get(value, ty)).collect()
    }

    /// Stores to memory that is always there and aligned.
    pub fn store(&mut self, value: clif::Value, base: clif::Value, offset: i32) {
        self.builder.ins().store(TRUSTED, value, base, offset);
    }

    /// Loads from such memory.
    pub fn load(&mut self, ty: clif::Type, base: clif::Value, offset: i32) -> clif::Value {
        self.builder.ins().load(ty, TRUSTED, base, offset)
    }

    pub fn context_field(&mut self, offset: usize) -> clif::Value {
        self.fixed(self.context, offset as i32)
    }

    pub fn fixed(&mut self, base: clif::Value, offset: i32) -> clif::Value {
        self.builder.ins().load(I64, FIXED, base, offset)
    }

    pub fn table_slot(&mut self, index: usize) -> clif::Value {
        let table = self.context_field(offset_of!(Context, table));
        self.fixed(table, slot_offset(self.unit.table_start + index))
    }

    pub fn load_fuel(&mut self) {
        let fuel = self.load(I32, self.context, FUEL);
        self.builder.def_var(self.fuel, fuel);
    }

    pub fn store_fuel(&mut self) {
        let fuel = self.builder.use_var(self.fuel);
        self.store(fuel, self.context, FUEL);
    }

    /// Calls a function of the engine.
    pub fn call_out(
        &mut self,
        callee: clif::Value,
        arguments: &[clif::Value],
        results: &[clif::Type],
    ) -> Option<clif::Value> {
        let types: Vec<_> =
            arguments.iter().map(|&argument| self.builder.func.dfg.value_type(argument)).collect();
        let signature =
            self.builder.import_signature(signature(self.batch.isa.default_call_conv(), &types, results));
        let call = self.builder.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call).first().copied()
    }

    pub fn jump(&mut self, to: clif::Block, arguments: &[clif::Value]) {
        self.builder.ins().jump(to, &block_arguments(arguments));
    }

    /// Goes on in a block to which every jump has been emitted.
    pub fn continue_in(&mut self, block: clif::Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }

    pub fn cold_block(&mut self) -> clif::Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// A block that is as rarely run as the current one.
    pub fn next_block(&mut self) -> clif::Block {
        let is_cold = self.builder.current_block().is_some_and(|it| self.builder.func.layout.is_cold(it));
        if is_cold { self.cold_block() } else { self.builder.create_block() }
    }

    /// Leaves for `elsewhere` unless the condition holds.
    pub fn require(&mut self, condition: clif::Value, elsewhere: clif::Block) {
        let next = self.next_block();
        self.builder.ins().brif(condition, next, &[], elsewhere, &[]);
        self.continue_in(next);
    }

    /// Emits code for an unlikely condition, out of line. That code must end its block.
    pub fn rarely(&mut self, condition: clif::Value, emit: impl FnOnce(&mut Self)) {
        let (rare, usual) = (self.cold_block(), self.next_block());
        self.builder.ins().brif(condition, rare, &[], usual, &[]);
        self.continue_in(rare);
        emit(self);
        self.continue_in(usual);
    }
}

/// The offset of a register, a global or an entry of a table.
pub(crate) fn slot_offset(index: usize) -> i32 {
    (index * size_of::<u64>()) as i32
}

fn block_arguments(values: &[clif::Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}
