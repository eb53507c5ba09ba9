//! The common call of a function by a host, which goes straight into its code and copies nothing twice.

use std::ptr;

use lunatik_lso::{BodyId, Type, Value};
use lunatik_vm::Convention;

use super::driver::{launch, number};
use super::{Script, Urgent};
use crate::activity::Job;
use crate::arguments::write_exact;
use crate::host::{Fuel, Host};
use crate::machine::Machine;
use crate::status::{Number, Status};

/// A function's number, and its arguments.
#[derive(Clone, Copy)]
pub struct FunctionCall<'a> {
    function: u32,
    arguments: &'a [Value],
    /// Packed, unless there is a list, whose items must be checked. For a typed call this is a constant.
    types: Option<u64>,
}

impl<'a> FunctionCall<'a> {
    /// Nothing is checked yet.
    #[inline(always)]
    pub fn new(function: u32, arguments: &'a [Value]) -> Self {
        let types = arguments.iter().map(Value::ty);
        let has_list = types.clone().any(|ty| ty == Type::List);
        Self { function, arguments, types: Convention::pack(types).filter(|_| !has_list) }
    }

    /// What it was made of.
    pub fn parts(self) -> (u32, &'a [Value]) {
        (self.function, self.arguments)
    }
}

impl Script {
    /// Does what [`begin_call`](Self::begin_call) and [`resume`](Self::resume) would, if the script is between handlers,
    /// the function has run before, and the arguments have exactly its types. Gives the result if the function has
    /// simply returned a number or nothing. If it has run to any other end, that is left in `status`.
    #[inline(always)]
    pub fn call_at_once(
        &mut self,
        call: FunctionCall,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
        status: &mut Option<Status>,
    ) -> Option<Number> {
        // SAFETY: the program keeps its code, and the script its program while it runs.
        let code = unsafe { &*ptr::from_ref(self.program.existing_code(BodyId(call.function))?) };
        let Convention { parameters, result, .. } = code.convention;
        let is_free =
            matches!((self.rare.fault(), &self.activity, &self.urgent), (None, None, Urgent::Nothing));
        if !is_free || parameters? != call.types? {
            return None;
        }
        let registers = machine.next.fibre.reserve_first(code, &self.program);
        *status = Some(match write_exact(registers, call.arguments, &mut self.memory.balance) {
            // SAFETY: the arguments have the function's types.
            Ok(()) => match unsafe { launch(self, machine, host, fuel, Job::Call(result), code) } {
                None => return Some(number(machine, result)),
                Some(step) => step.err().unwrap_or_else(|| self.resume(machine, host, fuel)),
            },
            Err(why) => self.stop_on(why.into()),
        });
        None
    }
}
