//! Checks the arguments of an event or a call against its signature, and copies them.

use std::ffi::c_int;

use lunatik::{Signature, Type, Value};
use smallvec::SmallVec;

use crate::status::{Failure, LUNATIK_ERRTYPE, Outcome, items};
use crate::value_ref::{
    LUNATIK_TFLOAT, LUNATIK_TINTEGER, LUNATIK_TKEY, LUNATIK_TLIST, LUNATIK_TROTATION, LUNATIK_TSTRING,
    LUNATIK_TVECTOR, code_of_type, lunatik_ValueRef, type_of_code,
};

pub(crate) type Arguments = SmallVec<[Value; 4]>;

/// Copies one argument for each of the signature's parameters into `values`.
///
/// # Safety
/// `first` is null, or points to `count` values.
#[inline(always)]
pub(crate) unsafe fn read_arguments(
    signature: &Signature,
    first: *const lunatik_ValueRef,
    count: usize,
    values: &mut Arguments,
) -> Outcome {
    if count != signature.parameters.len() {
        return Err(wrong_count(signature, count));
    }
    // SAFETY: the caller's promise.
    unsafe {
        for (argument, &wanted) in
            items(first, count, "the array of arguments")?.iter().zip(&signature.parameters)
        {
            let content = &argument.r#as;
            match (argument.r#type, wanted) {
                (LUNATIK_TINTEGER, Type::Integer) => values.push(Value::Integer(content.integer)),
                (LUNATIK_TINTEGER, Type::Float) => values.push(Value::Float(content.integer as f32)),
                (LUNATIK_TFLOAT, Type::Float) => values.push(Value::Float(content.number)),
                (LUNATIK_TSTRING | LUNATIK_TKEY, Type::String) => {
                    values.push(Value::String(content.text.read()?.into()))
                }
                (LUNATIK_TSTRING | LUNATIK_TKEY, Type::Key) => {
                    values.push(Value::Key(content.text.read()?.into()))
                }
                (LUNATIK_TVECTOR, Type::Vector) => values.push(Value::Vector(content.vector)),
                (LUNATIK_TROTATION, Type::Rotation) => values.push(Value::Rotation(content.rotation)),
                (LUNATIK_TLIST, Type::List) => values.push(content.list.to_value()?),
                (found, _) => return Err(wrong_type(signature, values.len(), found)),
            }
        }
    }
    Ok(())
}

/// The arguments, if all are numbers, vectors or rotations of exactly the signature's types. Reading those cannot
/// fail, so they can be written straight to where they go.
///
/// # Safety
/// `first` is null, or points to `count` values that outlive the result.
#[inline(always)]
pub(crate) unsafe fn plain_arguments(
    signature: &Signature,
    first: *const lunatik_ValueRef,
    count: usize,
) -> Option<impl Iterator<Item = Value>> {
    // SAFETY: the caller's promise.
    let arguments = unsafe { items(first, count, "the array of arguments") }.ok()?;
    let fits = |(argument, &wanted): (&lunatik_ValueRef, &Type)| {
        argument.r#type == code_of_type(Some(wanted))
            && !matches!(wanted, Type::String | Type::Key | Type::List)
    };
    // SAFETY: the content is what the type says, and `fits` leaves only these four types.
    let read = |argument: &lunatik_ValueRef| unsafe {
        match argument.r#type {
            LUNATIK_TINTEGER => Value::Integer(argument.r#as.integer),
            LUNATIK_TFLOAT => Value::Float(argument.r#as.number),
            LUNATIK_TVECTOR => Value::Vector(argument.r#as.vector),
            _ => Value::Rotation(argument.r#as.rotation),
        }
    };
    let all_fit =
        count == signature.parameters.len() && arguments.iter().zip(&signature.parameters).all(fits);
    all_fit.then(|| arguments.iter().map(read))
}

#[cold]
fn wrong_count(signature: &Signature, count: usize) -> Failure {
    let (name, wanted) = (&signature.name, signature.parameters.len());
    let plural = if wanted == 1 { "" } else { "s" };
    Failure::new(LUNATIK_ERRTYPE, format!("{name} takes {wanted} argument{plural}, but was given {count}"))
}

#[cold]
fn wrong_type(signature: &Signature, index: usize, found: c_int) -> Failure {
    let (number, name, wanted) = (index + 1, &signature.name, signature.parameters[index]);
    let describe = |found| format!("argument {number} of {name} must be of type {wanted}, not {found}");
    type_of_code(found).map_or_else(|unknown| unknown, |found| Failure::new(LUNATIK_ERRTYPE, describe(found)))
}
