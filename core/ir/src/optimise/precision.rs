//! Computes in binary32 wherever that gives the same bits as Mono's binary64, which saves the conversions.
//!
//! One `+`, `-`, `*` or `/` of two floats rounds to the same float by way of a double as it does directly, since a
//! double has more than twice their digits. Two floats also compare alike.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::function::{Function, Instruction, Replacements, Value, ValueTable};
use crate::number::{Binary, Unary, as_float};
use crate::op::Op;
use crate::ty::Ty;

/// What is known of the doubles since the last safepoint, across which no other value may be kept alive.
struct Narrower<'a> {
    values: &'a mut ValueTable,
    /// The float that a double is exactly.
    floats: FxHashMap<Value, Value>,
    /// Those that are integers, and so no NaN.
    integers: FxHashSet<Value>,
    /// The float that a double is twice or half of, and the operation that multiplies so.
    scaled: FxHashMap<Value, (Binary, Value)>,
}

/// Says whether it changed anything.
pub(super) fn narrow(function: &mut Function) -> bool {
    let is_double = |&used: &Value| function.values.ty(used) == Ty::Double;
    if !function.instructions().any(|it| it.arguments.iter().any(is_double)) {
        return false;
    }
    let mut exact_uses = function.use_counts();
    for rounding in function.instructions().filter(|it| it.op == Op::Unary(Unary::Narrow)) {
        exact_uses[rounding.arguments[0]] -= 1;
    }
    // An integer may be rounded before it is scaled by a power of two, as well as after.
    let converted: FxHashSet<_> = function
        .instructions()
        .filter(|it| it.op == Op::Unary(Unary::IntToDouble))
        .map(|it| it.results[0])
        .collect();
    for product in function.instructions().filter(|it| it.op == Op::Binary(Binary::DoubleMul)) {
        let [scaled, factor] = [product.arguments[0], product.arguments[1]];
        if exact_uses[product.results[0]] == 0
            && converted.contains(&scaled)
            && power_of_two(&function.values, factor).is_some()
        {
            exact_uses[scaled] -= 1;
        }
    }

    let Function { blocks, values, .. } = function;
    let mut replacements = Replacements::new(values, None);
    let mut has_changed = false;
    for block in blocks.iter_mut() {
        let (floats, integers, scaled) = Default::default();
        let mut narrower = Narrower { values, floats, integers, scaled };
        block.instructions.retain_mut(|instruction| {
            instruction.uses_mut().for_each(|used| *used = replacements.resolve(*used));
            if instruction.op.is_safepoint() {
                (narrower.floats, narrower.scaled) = Default::default();
            } else if instruction.op == Op::Unary(Unary::Narrow) {
                let float = narrower.float(instruction.arguments[0]);
                replacements[instruction.results[0]] = float;
                has_changed |= float.is_some();
                return float.is_none();
            } else if let [result] = instruction.results[..] {
                has_changed |= narrower.rewrite(instruction, exact_uses[result] == 0);
            }
            true
        });
    }
    function.replace_uses(&replacements);
    has_changed
}

/// A constant one, by which any integer can be multiplied or divided within the range of floats.
fn power_of_two(values: &ValueTable, double: Value) -> Option<f64> {
    let double = f64::from_bits(values.constant(double)?);
    (double.to_bits() << 12 == 0 && (1e-20..1e20).contains(&double.abs())).then_some(double)
}

impl Narrower<'_> {
    fn float(&mut self, double: Value) -> Option<Value> {
        if self.values.ty(double) != Ty::Double {
            return Some(double);
        }
        let Some(bits) = self.values.constant(double) else { return self.floats.get(&double).copied() };
        Some(self.values.intern(Ty::Float, as_float(f64::from_bits(bits))?.to_bits().into()))
    }

    /// Notes what an instruction makes of a float, or turns it into one on floats. `is_only_rounded` says that
    /// nothing needs more of its result than a float.
    fn rewrite(&mut self, instruction: &mut Instruction, is_only_rounded: bool) -> bool {
        let result = instruction.results[0];
        let (op, arguments) = (instruction.op, &instruction.arguments[..]);
        let narrowed = if op == Op::Unary(Unary::Widen) {
            self.floats.insert(result, arguments[0]);
            None
        } else if op == Op::Unary(Unary::IntToDouble) {
            self.integers.extend((!is_only_rounded).then_some(result));
            is_only_rounded.then(|| (Op::Unary(Unary::IntToFloat), arguments.into()))
        } else if op == Op::Binary(Binary::DoubleDiv) && self.integers.contains(&arguments[0]) {
            // The reciprocal of a power of two is exact, and a product cannot fault.
            let Some(divisor) = power_of_two(self.values, arguments[1]) else { return false };
            instruction.op = Op::Binary(Binary::DoubleMul);
            instruction.arguments[1] = self.values.intern(Ty::Double, divisor.recip().to_bits());
            return true;
        } else if let (Op::Binary(op), &[a, b]) = (op, arguments)
            && op.operand_ty() == Ty::Double
            && op != Binary::NarrowSum
        {
            if op == Binary::DoubleMul {
                let scaled = self.scaling(a, b).or_else(|| self.scaling(b, a));
                self.scaled.extend(scaled.map(|scaled| (result, scaled)));
            }
            let narrowed = (is_only_rounded || op.is_comparison()).then(|| self.binary(op, a, b)).flatten();
            let fused = || match op {
                Binary::DoubleAdd if is_only_rounded => Some((Binary::NarrowSum, a, b)),
                Binary::DoubleMul => {
                    Some((Binary::WideProduct, *self.floats.get(&a)?, *self.floats.get(&b)?))
                }
                _ => None,
            };
            narrowed.or_else(fused).map(|(op, a, b)| (Op::Binary(op), [a, b][..].into()))
        } else {
            None
        };
        let Some(narrowed) = narrowed else { return false };
        (instruction.op, instruction.arguments) = narrowed;
        if is_only_rounded && self.values.ty(result) == Ty::Double {
            self.values.set_ty(result, Ty::Float);
        }
        true
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Option<(Binary, Value, Value)> {
        if let (Some(a), Some(b)) = (self.float(a), self.float(b)) {
            let (_, forms) = Binary::OPERATORS.iter().find(|row| row.1.get(2) == Some(&op))?;
            return Some((forms[1], a, b));
        }
        [(a, b), (b, a)].into_iter().filter(|_| op == Binary::DoubleMul).find_map(|(scaled, other)| {
            let (product, float) = *self.scaled.get(&scaled)?;
            Some((product, float, self.float(other)?))
        })
    }

    fn scaling(&mut self, factor: Value, double: Value) -> Option<(Binary, Value)> {
        let product = match f64::from_bits(self.values.constant(factor)?) {
            2.0 => Binary::DoubledProduct,
            0.5 => Binary::HalvedProduct,
            _ => return None,
        };
        Some((product, self.float(double)?))
    }
}
