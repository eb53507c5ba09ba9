//! The library's builtins, called on the host's plain values.

use lunatik_ir::routine::Routine;
use lunatik_ir::{Op, Ty, slots, unmetered};
use lunatik_library::checked::{self, Checked};
use lunatik_lso::{Builtin, Class, Dialect, Type, Value};
use lunatik_value::Meter;

use crate::arguments::{CallError, coerce_all, write_all};

/// What the arguments and result of a host's call may take.
const MOST_BYTES: i64 = 16 << 20;

/// Calls a builtin of the class [`Class::Pure`] as a script of the mono dialect would.
pub fn call_pure(builtin: Builtin, arguments: &[Value]) -> Result<Value, CallError> {
    let (signature, name) = (builtin.signature(), builtin.name());
    let refusal = || CallError::Arguments(format!("{name} is not a pure builtin"));
    let result_type = signature.result.filter(|_| builtin.class() == Class::Pure).ok_or_else(refusal)?;
    let arguments = coerce_all(arguments, &signature.parameters, &|| name.into())?;
    if checked::NAMES.contains(&name) {
        let Checked { result, complaint, .. } = unmetered(|| checked::call(name, &arguments));
        return complaint.map_or(Ok(result), |complaint| Err(CallError::Arguments(complaint)));
    }
    let is_random = |op: &Op| op.routine().is_some_and(Routine::is_random);
    let op = Op::of_builtin(builtin).filter(|op| !is_random(op)).ok_or_else(refusal)?;
    let hidden =
        |routine: Routine| routine.wants_dialect().then_some(Dialect::Mono as u64).into_iter().collect();
    let meter = Meter::new(MOST_BYTES, i32::MAX);
    let result = meter.install(|| compute(op, &arguments, result_type, hidden));
    let too_large = || CallError::Arguments(format!("{name} needs more than {} MiB", MOST_BYTES >> 20));
    result.filter(|_| meter.available.get() >= 0).ok_or_else(too_large)
}

/// Runs the operation that stands for a builtin on copies of its arguments. `None` if memory runs out.
pub(crate) fn compute(
    op: Op,
    arguments: &[Value],
    result_type: Type,
    hidden: impl FnOnce(Routine) -> Vec<u64>,
) -> Option<Value> {
    let types: Vec<Ty> = Ty::flatten(arguments.iter().map(Value::ty)).collect();
    let mut bits = vec![0; types.len()];
    write_all(&mut bits, arguments).ok()?;
    // SAFETY: the arguments have the builtin's types. We own the result, and each argument that was not taken over.
    unsafe {
        let members = if let Op::Unary(op) = op {
            [op.evaluate(bits[0])?; 4]
        } else {
            let routine = op.routine()?;
            let members = routine.call(&[&bits[..], &hidden(routine)].concat());
            let kept = (0..types.len()).filter(|&at| !routine.parameter(at).is_consumed);
            kept.for_each(|at| slots::release(bits[at], types[at]));
            members
        };
        let result = slots::read(&members, result_type);
        slots::release(members[0], Ty::members(result_type)[0]);
        Some(result)
    }
}
