//! LSL's constants, by the names that a user gives.

use lunatik_lso::{Constant, Value};

pub fn integer_named(name: &str) -> Option<i32> {
    if let Value::Integer(integer) = Constant::by_name(name)?.value() { Some(integer) } else { None }
}
