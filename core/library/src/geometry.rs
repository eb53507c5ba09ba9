//! The products of vectors and rotations, in the original engine's order of operations.
//!
//! They are written once over any [`Arithmetic`]: plain floats compute them, and the engine's builder
//! emits them as code, so the two round alike.

use std::ops::{Add, Mul, Neg, Sub};

/// Arithmetic on `F`, which is a float or stands for one.
pub trait Arithmetic<F> {
    /// `a + b`
    fn add(&mut self, a: F, b: F) -> F;
    /// `a - b`
    fn subtract(&mut self, a: F, b: F) -> F;
    /// `a * b`
    fn multiply(&mut self, a: F, b: F) -> F;
    /// `-a`
    fn negate(&mut self, a: F) -> F;
}

/// What else doubles can do.
pub trait Doubles<D>: Arithmetic<D> {
    /// That number.
    fn constant(&mut self, double: f64) -> D;
    /// `a * b + c`, rounded once or twice.
    fn multiply_add(&mut self, a: D, b: D, c: D) -> D;
    /// The square root of `a`.
    fn square_root(&mut self, a: D) -> D;
    /// `a`, negated if the last bit of `b` is set.
    fn negate_if_odd(&mut self, a: D, b: D) -> D;
}

impl Doubles<f64> for Floats {
    #[inline(always)]
    fn constant(&mut self, double: f64) -> f64 {
        double
    }

    #[inline(always)]
    fn multiply_add(&mut self, a: f64, b: f64, c: f64) -> f64 {
        a * b + c
    }

    #[inline(always)]
    fn square_root(&mut self, a: f64) -> f64 {
        a.sqrt()
    }

    #[inline(always)]
    fn negate_if_odd(&mut self, a: f64, b: f64) -> f64 {
        f64::from_bits(a.to_bits() ^ b.to_bits() << 63)
    }
}

/// Computes with `f32` or `f64`.
pub struct Floats;

impl<F: Add<Output = F> + Sub<Output = F> + Mul<Output = F> + Neg<Output = F>> Arithmetic<F> for Floats {
    fn add(&mut self, a: F, b: F) -> F {
        a + b
    }

    fn subtract(&mut self, a: F, b: F) -> F {
        a - b
    }

    fn multiply(&mut self, a: F, b: F) -> F {
        a * b
    }

    fn negate(&mut self, a: F) -> F {
        -a
    }
}

/// A sum of products, taken from left to right.
macro_rules! sum {
    ($on:ident: $a:ident * $b:ident $($sign:tt $c:ident * $d:ident)+) => {{
        let mut sum = $on.multiply($a, $b);
        $(let term = $on.multiply($c, $d); sum = sum!(@ $on, sum $sign term);)+
        sum
    }};
    (@ $on:ident, $sum:ident + $term:ident) => { $on.add($sum, $term) };
    (@ $on:ident, $sum:ident - $term:ident) => { $on.subtract($sum, $term) };
}

/// `vector * vector`
#[inline(always)]
pub fn dot<F: Copy>(on: &mut impl Arithmetic<F>, [ax, ay, az]: [F; 3], [bx, by, bz]: [F; 3]) -> F {
    sum!(on: ax * bx + ay * by + az * bz)
}

/// `vector % vector`
#[inline(always)]
pub fn cross<F: Copy>(on: &mut impl Arithmetic<F>, a: [F; 3], b: [F; 3]) -> [F; 3] {
    let ([ax, ay, az], [bx, by, bz]) = (a, b);
    [sum!(on: ay * bz - az * by), sum!(on: az * bx - ax * bz), sum!(on: ax * by - ay * bx)]
}

/// `rotation * rotation`
#[inline(always)]
pub fn compose<F: Copy>(on: &mut impl Arithmetic<F>, a: [F; 4], b: [F; 4]) -> [F; 4] {
    let ([ax, ay, az, aw], [bx, by, bz, bw]) = (a, b);
    [
        sum!(on: bw * ax + bx * aw + by * az - bz * ay),
        sum!(on: bw * ay + by * aw + bz * ax - bx * az),
        sum!(on: bw * az + bz * aw + bx * ay - by * ax),
        sum!(on: bw * aw - bx * ax - by * ay - bz * az),
    ]
}

/// `vector * rotation`
#[inline(always)]
pub fn rotate<F: Copy>(on: &mut impl Arithmetic<F>, vector: [F; 3], by: [F; 4]) -> [F; 3] {
    let ([vx, vy, vz], [qx, qy, qz, qs]) = (vector, by);
    let minus_qx = on.negate(qx);
    let w = sum!(on: minus_qx * vx - qy * vy - qz * vz);
    let a = sum!(on: qs * vx + qy * vz - qz * vy);
    let b = sum!(on: qs * vy + qz * vx - qx * vz);
    let c = sum!(on: qs * vz + qx * vy - qy * vx);
    let minus_w = on.negate(w);
    [
        sum!(on: minus_w * qx + a * qs - b * qz + c * qy),
        sum!(on: minus_w * qy + b * qs - c * qx + a * qz),
        sum!(on: minus_w * qz + c * qs - a * qy + b * qx),
    ]
}

/// What a division by that rotation multiplies by.
#[inline(always)]
pub fn conjugate<F: Copy>(on: &mut impl Arithmetic<F>, [x, y, z, s]: [F; 4]) -> [F; 4] {
    [on.negate(x), on.negate(y), on.negate(z), s]
}
