//! The builtins on vectors and rotations. They compute in `f64` and round once.
//!
//! An all-zero rotation acts as the identity, and no other needs to be of unit length.

use std::array::from_fn;

use crate::cast::ZERO_ROTATION;
use crate::geometry::{Floats, compose, conjugate, cross, dot, rotate};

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

/// The floats of a unit vector that was computed in a faster way, if its rounding errors cannot have changed any.
#[inline(always)]
fn surely_narrow(members: [f64; 3]) -> Option<Vector> {
    /// Over a hundred times what the two ways can differ by.
    const ERROR: f64 = 1.0 / (1u64 << 42) as f64;
    let (low, high) = (narrow(members.map(|it| it - ERROR)), narrow(members.map(|it| it + ERROR)));
    ((low[0] == high[0]) & (low[1] == high[1]) & (low[2] == high[2])).then_some(low)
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
    let about_y = libm::asin(sine.clamp(-1.0, 1.0));
    narrow(if sine.abs() > 0.99999 {
        // The X and Z axes have come together, so one turn stands for both.
        [0.0, about_y, libm::atan2(z * s + x * y, 0.5 - x * x - z * z)]
    } else {
        let about_x = libm::atan2(x * s - y * z, 0.5 - x * x - y * y);
        [about_x, about_y, libm::atan2(z * s - x * y, 0.5 - y * y - z * z)]
    })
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

/// llEuler2Rot
#[inline(always)]
pub fn from_euler(angles: Vector) -> Rotation {
    let [(sx, cx), (sy, cy), (sz, cz)] = wide(angles).map(|angle| libm::sincos(angle / 2.0));
    let members = [
        sx * cy * cz + cx * sy * sz,
        cx * sy * cz - sx * cy * sz,
        cx * cy * sz + sx * sy * cz,
        cx * cy * cz - sx * sy * sz,
    ];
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

#[inline(always)]
fn turned<const AXIS: usize>(rotation: Rotation) -> Vector {
    #[inline(never)]
    fn exactly<const AXIS: usize>(x: f32, y: f32, z: f32, s: f32) -> Vector {
        let axis = from_fn(|at| f64::from(at == AXIS));
        narrow(unit(rotate(&mut Floats, axis, wide_rotation([x, y, z, s]))))
    }
    // A column of the rotation's matrix, which needs no square root. The axis comes first here, and the rest in turn.
    let ([a, b, c], s) = (wide::<3>(from_fn(|at| rotation[(AXIS + at) % 3])), f64::from(rotation[3]));
    let (along, across) = (a * a + s * s, b * b + c * c);
    let column = [along - across, 2.0 * (a * b + c * s), 2.0 * (a * c - b * s)];
    let [x, y, z, s] = rotation;
    if column[1] * column[2] == 0.0 {
        return exactly::<AXIS>(x, y, z, s);
    }
    let scale = (along + across).recip();
    surely_narrow(from_fn(|at| column[(at + 3 - AXIS) % 3] * scale))
        .unwrap_or_else(|| exactly::<AXIS>(x, y, z, s))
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
    let (on, a, b) = (&mut Floats, unit(wide(start)), unit(wide(end)));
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
    let (sine, cosine) = libm::sincos(f64::from(angle) / 2.0);
    let [x, y, z] = unit(wide(axis)).map(|member| member * sine);
    narrow([x, y, z, cosine])
}

/// llRot2Axis
#[inline(always)]
pub fn axis([x, y, z, s]: Rotation) -> Vector {
    normalised(if s < 0.0 { [-x, -y, -z] } else { [x, y, z] })
}

fn wide_angle([x, y, z, s]: [f64; 4]) -> f32 {
    (2.0 * libm::atan2(length([x, y, z]), s.abs())) as f32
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
