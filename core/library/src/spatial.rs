//! The builtins on vectors and rotations. They compute in `f64` and round once.
//!
//! An all-zero rotation acts as the identity, and no other needs to be of unit length.

use std::array::from_fn;

use crate::cast::ZERO_ROTATION;
use crate::geometry::{Doubles, Floats, compose, conjugate, cross, dot, rotate};
use crate::math::{wide_asin, wide_atan2};
use crate::trigonometry::of_half;

type Vector = [f32; 3];
type Rotation = [f32; 4];

#[inline(always)]
fn wide<const N: usize>(members: [f32; N]) -> [f64; N] {
    members.map(f64::from)
}

#[inline(always)]
fn narrow<const N: usize>(members: [f64; N]) -> [f32; N] {
    members.map(|member| member as f32)
}

/// Over ten times what a faster way and the exact one can differ by.
pub const ERROR: f64 = 1.0 / (1u64 << 41) as f64;

/// The floats of members that were computed in a faster way, if its rounding errors cannot have changed any.
/// Each error is in proportion to one of `sizes`.
#[inline(always)]
fn surely_narrow<const N: usize>(members: [f64; N], sizes: [f64; N]) -> Option<[f32; N]> {
    let [low, high] = [-ERROR, ERROR].map(|error| narrow::<N>(from_fn(|at| members[at] + error * sizes[at])));
    (0..N).fold(true, |is_sure, at| is_sure & (low[at] == high[at])).then(|| narrow(members))
}

#[inline(always)]
fn wide_rotation(rotation: Rotation) -> [f64; 4] {
    wide(if rotation == [0.0; 4] { ZERO_ROTATION } else { rotation })
}

#[inline(always)]
fn length<const N: usize>(members: [f64; N]) -> f64 {
    members.iter().map(|member| member * member).sum::<f64>().sqrt()
}

/// Zero stays zero.
#[inline(always)]
fn unit<const N: usize>(members: [f64; N]) -> [f64; N] {
    let length = length(members);
    if length == 0.0 { members } else { members.map(|member| member / length) }
}

/// Within this of one, three terms of a series stand for a division or a square root. Most squared lengths are.
pub const NEAR: f64 = 1.0 / 65536.0;

#[inline(always)]
fn rough_reciprocal(value: f64) -> f64 {
    let excess = value - 1.0;
    if excess.abs() < NEAR {
        2.0 - value + excess * excess
    } else {
        std::hint::cold_path();
        value.recip()
    }
}

#[inline(always)]
fn rough_root(value: f64) -> f64 {
    let excess = value - 1.0;
    if excess.abs() < NEAR {
        0.5 + 0.5 * value - 0.125 * excess * excess
    } else {
        std::hint::cold_path();
        value.sqrt()
    }
}

/// For the result of a rare call. Without this, the usual result is passed through that call's place in memory too.
#[inline(always)]
fn apart<const N: usize>(members: [f32; N]) -> [f32; N] {
    members.map(std::hint::black_box)
}

/// llVecMag
#[inline(always)]
pub fn magnitude(vector: Vector) -> f32 {
    length(wide(vector)) as f32
}

/// llVecDist
#[inline(always)]
pub fn distance(a: Vector, b: Vector) -> f32 {
    length::<3>(from_fn(|at| f64::from(a[at]) - f64::from(b[at]))) as f32
}

/// llVecNorm
#[inline(always)]
pub fn normalised(vector: Vector) -> Vector {
    narrow(unit(wide(vector)))
}

/// llRot2Euler
#[inline(always)]
pub fn to_euler(rotation: Rotation) -> Vector {
    let [x, y, z, s] = unit(wide_rotation(rotation));
    let sine = 2.0 * (x * z + y * s);
    let about_y = wide_asin(sine.clamp(-1.0, 1.0));
    if sine.abs() > 0.99999 {
        // The X and Z axes have come together, so one turn stands for both.
        [0.0, about_y, wide_atan2(z * s + x * y, 0.5 - x * x - z * z, 1.0)]
    } else {
        let about_x = wide_atan2(x * s - y * z, 0.5 - x * x - y * y, 1.0);
        [about_x, about_y, wide_atan2(z * s - x * y, 0.5 - y * y - z * z, 1.0)]
    }
}

/// Which member of a rotation is made positive, given the diagonal of its matrix.
fn leading_member([x, y, z]: [f64; 3]) -> usize {
    if x + y + z > 0.0 {
        3
    } else if x >= y && x >= z {
        0
    } else if y >= z {
        1
    } else {
        2
    }
}

/// The two terms of each member of a rotation, from the sines and cosines of half its Euler angles.
#[inline(always)]
fn euler_terms([(sx, cx), (sy, cy), (sz, cz)]: [(f64, f64); 3]) -> [(f64, f64); 4] {
    [
        (sx * cy * cz, cx * sy * sz),
        (cx * sy * cz, -(sx * cy * sz)),
        (cx * cy * sz, sx * sy * cz),
        (cx * cy * cz, -(sx * sy * sz)),
    ]
}

/// llEuler2Rot
#[inline(always)]
pub fn from_euler(angles: Vector) -> Rotation {
    from_small_euler(angles).unwrap_or_else(|| apart(from_euler_exactly(angles[0], angles[1], angles[2])))
}

#[inline(always)]
fn from_small_euler([x, y, z]: Vector) -> Option<Rotation> {
    let terms = euler_terms([of_half(x)?, of_half(y)?, of_half(z)?]);
    let members @ [x, y, z, s] =
        surely_narrow(terms.map(|(a, b)| a + b), terms.map(|(a, b)| a.abs() + b.abs()))?;
    // The choice of `leading_member`, where it is not close.
    let leads = |member: f32, a: f32, b: f32| s.abs() < 0.5 && member.abs() > a.abs().max(b.abs());
    let leader = match () {
        _ if s > 0.5 => return Some(members),
        _ if s < -0.5 => s,
        _ if leads(x, y, z) => x,
        _ if leads(y, z, x) => y,
        _ if leads(z, x, y) => z,
        _ => return None,
    };
    Some(members.map(|member| member * leader.signum()))
}

#[inline(never)]
fn from_euler_exactly(x: f32, y: f32, z: f32) -> Rotation {
    let members = euler_terms(wide([x, y, z]).map(|angle| libm::sincos(angle / 2.0))).map(|(a, b)| a + b);
    let diagonal = from_fn(|at| 2.0 * (members[at] * members[at] + members[3] * members[3]) - 1.0);
    narrow(if members[leading_member(diagonal)] < 0.0 { members.map(|member| -member) } else { members })
}

/// llAxes2Rot
pub fn from_axes(forward: Vector, left: Vector, up: Vector) -> Rotation {
    let [[fx, fy, fz], [lx, ly, lz], [ux, uy, uz]] = [forward, left, up].map(wide);
    narrow(match leading_member([fx, ly, uz]) {
        0 => unit([1.0 + fx - ly - uz, fy + lx, ux + fz, lz - uy]),
        1 => unit([fy + lx, 1.0 - fx + ly - uz, lz + uy, ux - fz]),
        2 => unit([ux + fz, lz + uy, 1.0 - fx - ly + uz, fy - lx]),
        _ => {
            let trace = 1.0 + fx + ly + uz;
            [lz - uy, ux - fz, fy - lx, trace].map(|member| member * 0.5 / trace.sqrt())
        }
    })
}

#[inline(never)]
fn turned_exactly<const AXIS: usize>(x: f32, y: f32, z: f32, s: f32) -> Vector {
    let axis = from_fn(|at| f64::from(at == AXIS));
    narrow(unit(rotate(&mut Floats, axis, wide_rotation([x, y, z, s]))))
}

/// A column of a rotation's matrix, which needs no square root, and what to divide it by. Native code computes it in line.
#[inline(always)]
pub fn column<D: Copy>(on: &mut impl Doubles<D>, rotation: [D; 4], axis: usize) -> ([D; 3], D) {
    // The axis comes first here, and the rest in turn.
    let ([a, b, c], s) = (from_fn(|at| rotation[(axis + at) % 3]), rotation[3]);
    let (twice_a, twice_s, minus_b) = (on.add(a, a), on.add(s, s), on.negate(b));
    let mut sum = |[a, b, c, d]: [D; 4]| {
        let product = on.multiply(c, d);
        on.multiply_add(a, b, product)
    };
    let [along, across, second, third] = [
        sum([a, a, s, s]),
        sum([b, b, c, c]),
        sum([twice_a, b, twice_s, c]),
        sum([twice_a, c, twice_s, minus_b]),
    ];
    let members = [on.subtract(along, across), second, third];
    (from_fn(|at| members[(at + 3 - axis) % 3]), on.add(along, across))
}

#[inline(always)]
fn turned<const AXIS: usize>(rotation: Rotation) -> Vector {
    let (column, squared_length) = column(&mut Floats, wide(rotation), AXIS);
    let [x, y, z, s] = rotation;
    if column[(AXIS + 1) % 3] * column[(AXIS + 2) % 3] == 0.0 {
        return apart(turned_exactly::<AXIS>(x, y, z, s));
    }
    let scale = rough_reciprocal(squared_length);
    surely_narrow(column.map(|member| member * scale), [1.0; 3])
        .unwrap_or_else(|| apart(turned_exactly::<AXIS>(x, y, z, s)))
}

/// llRot2Fwd
#[inline(always)]
pub fn forward(rotation: Rotation) -> Vector {
    turned::<0>(rotation)
}

/// llRot2Left
#[inline(always)]
pub fn left(rotation: Rotation) -> Vector {
    turned::<1>(rotation)
}

/// llRot2Up
#[inline(always)]
pub fn up(rotation: Rotation) -> Vector {
    turned::<2>(rotation)
}

/// llRotBetween
#[inline(always)]
pub fn between(start: Vector, end: Vector) -> Rotation {
    // Neither is made a unit vector first, which saves all divisions but one.
    let (on, a, b) = (&mut Floats, wide(start), wide(end));
    let (lengths, along) = (rough_root(dot(on, a, a) * dot(on, b, b)), dot(on, a, b));
    let ([x, y, z], s) = (cross(on, a, b), lengths + along);
    let square = 2.0 * lengths * s;
    let scale = square.sqrt() * square.recip();
    let terms = |i: usize, j: usize| (a[i] * b[j]).abs() + (a[j] * b[i]).abs();
    let sizes = [terms(1, 2), terms(2, 0), terms(0, 1), s];
    surely_narrow([x, y, z, s].map(|it| it * scale), sizes.map(|it| it * scale))
        .filter(|_| (along > -0.9 * lengths) & (along < 0.999_999 * lengths))
        .unwrap_or_else(|| apart(between_exactly(start[0], start[1], start[2], end[0], end[1], end[2])))
}

#[inline(never)]
fn between_exactly(ax: f32, ay: f32, az: f32, bx: f32, by: f32, bz: f32) -> Rotation {
    let (on, a, b) = (&mut Floats, unit(wide([ax, ay, az])), unit(wide([bx, by, bz])));
    let cosine = dot(on, a, b);
    let nearly_one = 1.0 - f64::from(f32::EPSILON);
    if cosine > nearly_one {
        ZERO_ROTATION
    } else if cosine < -nearly_one {
        let across = cross(on, a, [1.0, 0.0, 0.0]);
        let axis = cross(on, across, a);
        let [x, y, z] = if length(axis) < 1e-4 { [0.0, 0.0, 1.0] } else { unit(axis) };
        // Adding zero drops the sign of one.
        narrow([x + 0.0, y + 0.0, z + 0.0, 0.0])
    } else {
        let [x, y, z] = cross(on, a, b);
        narrow(unit([x, y, z, 1.0 + cosine]))
    }
}

/// llAxisAngle2Rot
#[inline(always)]
pub fn from_axis_angle(axis: Vector, angle: f32) -> Rotation {
    if axis == [0.0; 3] {
        return ZERO_ROTATION;
    }
    // Most axes are of unit length already.
    let is_unit = dot(&mut Floats, wide(axis), wide(axis)) == 1.0;
    let [x, y, z] = if is_unit { wide(axis) } else { unit(wide(axis)) };
    let members = |(sine, cosine): (f64, f64)| [x * sine, y * sine, z * sine, cosine];
    let near = of_half(angle).map(members).and_then(|near| surely_narrow(near, near));
    near.unwrap_or_else(|| narrow(members(libm::sincos(f64::from(angle) / 2.0))))
}

/// llRot2Axis
#[inline(always)]
pub fn axis([x, y, z, s]: Rotation) -> Vector {
    normalised(if s < 0.0 { [-x, -y, -z] } else { [x, y, z] })
}

fn wide_angle([x, y, z, s]: [f64; 4]) -> f32 {
    wide_atan2(length([x, y, z]), s.abs(), 2.0)
}

/// llRot2Angle
pub fn angle(rotation: Rotation) -> f32 {
    wide_angle(wide(rotation))
}

/// llAngleBetween
pub fn angle_between(a: Rotation, b: Rotation) -> f32 {
    let inverse = conjugate(&mut Floats, wide_rotation(b));
    wide_angle(compose(&mut Floats, wide_rotation(a), inverse))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Often zero, whole or tiny, as the faster ways treat those apart.
    fn member(random: &mut fastrand::Rng) -> f32 {
        match random.u8(..12) {
            0 => 0.0,
            1 => -0.0,
            2 | 3 => random.i8(-2..=2).into(),
            4 => f32::from_bits(random.u32(..)),
            5 => 1e-6 * (random.f32() - 0.5),
            _ => 2.0 * random.f32() - 1.0,
        }
    }

    fn bits<const N: usize>(members: [f32; N]) -> [Option<u32>; N] {
        members.map(|member| (!member.is_nan()).then(|| member.to_bits()))
    }

    #[test]
    fn the_faster_ways_give_the_same_floats() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300_000 {
            let given @ [x, y, z, s, u, v] = from_fn(|_| member(&mut random));
            assert_eq!(bits(forward([x, y, z, s])), bits(turned_exactly::<0>(x, y, z, s)), "{given:?}");
            assert_eq!(bits(left([x, y, z, s])), bits(turned_exactly::<1>(x, y, z, s)), "{given:?}");
            assert_eq!(bits(up([x, y, z, s])), bits(turned_exactly::<2>(x, y, z, s)), "{given:?}");
            assert_eq!(
                bits(between([x, y, z], [s, u, v])),
                bits(between_exactly(x, y, z, s, u, v)),
                "{given:?}"
            );
            let stretch = 1.0 + 4e-5 * (random.f32() - 0.5);
            let near @ [a, b, c, d] = narrow(unit(wide([x, y, z, s]))).map(|member| member * stretch);
            assert_eq!(bits(up(near)), bits(turned_exactly::<2>(a, b, c, d)), "{near:?}");
            let ([a, b, c], [d, e, f]) =
                (normalised([x, y, z]), normalised([s, u, v]).map(|member| member * stretch));
            assert_eq!(
                bits(between([a, b, c], [d, e, f])),
                bits(between_exactly(a, b, c, d, e, f)),
                "{given:?}"
            );
            let scale =
                [1.0, 4.0, std::f32::consts::FRAC_PI_2, std::f32::consts::FRAC_PI_3][random.usize(..4)];
            let [x, y, z] = [x, y, z].map(|angle| angle * scale);
            assert_eq!(bits(from_euler([x, y, z])), bits(from_euler_exactly(x, y, z)), "{given:?} {scale}");
            let (sine, cosine) = libm::sincos(f64::from(x) / 2.0);
            let turn = narrow([0.6 * sine, 0.0 * sine, -0.8 * sine, cosine]);
            assert_eq!(bits(from_axis_angle([3.0, 0.0, -4.0], x)), bits(turn), "{x}");
        }
    }
}
