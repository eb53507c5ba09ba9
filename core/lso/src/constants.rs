//! The standard constants, read from `tables/constants.tsv`, which is compiled in.
//!
//! The rows are sorted by name, and a look-up bisects the text itself, so nothing is built at start-up.

use std::cmp::Ordering;

use crate::{Type, Value};

const HEADER: &str = "name\ttype\tvalue\tflags\n";
const ROWS: &str = include_str!("../tables/constants.tsv").split_at(HEADER.len()).1;

/// One of LSL's named constants, such as `PI`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    row: &'static str,
}

impl Constant {
    /// The constant that LSL calls `name`.
    pub fn by_name(name: &str) -> Option<Constant> {
        let mut rows = if name.starts_with(|first: char| first.is_ascii_uppercase()) { ROWS } else { "" };
        while !rows.is_empty() {
            let start = rows.as_bytes()[..rows.len() / 2].iter().rposition(|&byte| byte == b'\n');
            let (before, rest) = rows.split_at(start.map_or(0, |newline| newline + 1));
            rows = match name.bytes().cmp(rest.bytes().take_while(|&byte| byte != b'\t')) {
                Ordering::Less => before,
                Ordering::Equal => return Some(Constant { row: rest.split_once('\n')?.0 }),
                Ordering::Greater => &rest[rest.bytes().position(|byte| byte == b'\n')? + 1..],
            };
        }
        None
    }

    /// Every constant, by ascending name.
    pub fn all() -> impl Iterator<Item = Constant> + Clone {
        ROWS.lines().map(|row| Constant { row })
    }

    /// Its name in LSL.
    pub fn name(self) -> &'static str {
        self.cell(0)
    }

    /// Its type. `NULL_KEY` and the other UUIDs are strings.
    pub fn ty(self) -> Type {
        Type::from_name(self.cell(1)).expect("a constant's type")
    }

    /// Its value.
    pub fn value(self) -> Value {
        let text = self.cell(2);
        match self.ty() {
            Type::Integer => Value::Integer(text.parse().expect("an integer")),
            Type::Float => Value::Float(text.parse().expect("a float")),
            Type::String => Value::String(unquote(text).into()),
            Type::Vector => Value::Vector(members(text)),
            Type::Rotation => Value::Rotation(members(text)),
            Type::Key | Type::List => unreachable!("no constant is a key or a list"),
        }
    }

    fn cell(self, index: usize) -> &'static str {
        self.row.split('\t').nth(index).expect("a full row")
    }
}

fn members<const N: usize>(text: &str) -> [f32; N] {
    let mut members = text.trim_matches(['<', '>']).split(", ");
    std::array::from_fn(|_| members.next().and_then(|member| member.parse().ok()).expect("a member"))
}

/// The table's only escapes are `\n` and `\uXXXX`.
fn unquote(literal: &str) -> String {
    let text = literal.trim_matches('"').replace("\\n", "\n");
    let mut pieces = text.split("\\u");
    let mut unquoted = String::from(pieces.next().unwrap_or_default());
    for (code, rest) in pieces.map(|piece| piece.split_at(4)) {
        unquoted.push(u32::from_str_radix(code, 16).ok().and_then(char::from_u32).expect("a code point"));
        unquoted.push_str(rest);
    }
    unquoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_by_its_name_and_has_a_value() {
        assert_eq!(Constant::all().count(), 1028);
        for constant in Constant::all() {
            assert_eq!(Constant::by_name(constant.name()), Some(constant));
            assert_eq!(constant.value().ty(), constant.ty());
        }
        for missing in ["", "A", "PI_", "ZZ", "pi", "name", "PI\tfloat"] {
            assert_eq!(Constant::by_name(missing), None);
        }
    }

    #[test]
    fn values_are_decoded() {
        let value = |name| Constant::by_name(name).unwrap().value();
        assert_eq!(value("NAK"), "\n\u{15}\n".into());
        assert_eq!(value("ALL_SIDES"), Value::Integer(-1));
        assert_eq!(value("PI"), std::f32::consts::PI.into());
        assert_eq!(value("TOUCH_INVALID_TEXCOORD"), Value::Vector([-1.0, -1.0, 0.0]));
    }
}
