//! Vectors and rotations, with LSL's operators and its rounding.

use std::ops::{Add, Div, Mul, Neg, Sub};

use lunatik_library::geometry::{self, Floats};
use lunatik_library::spatial;
use lunatik_lso::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rotation {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub s: f32,
}

/// Where something is, and how it is turned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pose {
    pub position: Vector,
    pub rotation: Rotation,
}

impl Vector {
    pub const ZERO: Self = Self::new(0.0, 0.0, 0.0);

    #[inline]
    pub const fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    #[inline]
    pub fn members(self) -> [f32; 3] {
        [self.x, self.y, self.z]
    }

    #[inline]
    pub fn map(self, change: impl FnMut(f32) -> f32) -> Self {
        self.members().map(change).into()
    }

    pub fn dot(self, other: Self) -> f32 {
        geometry::dot(&mut Floats, self.members(), other.members())
    }

    #[inline]
    pub fn distance(self, other: Self) -> f32 {
        spatial::distance(self.members(), other.members())
    }

    pub fn length(self) -> f32 {
        spatial::magnitude(self.members())
    }
}

impl Rotation {
    pub const IDENTITY: Self = Self { x: 0.0, y: 0.0, z: 0.0, s: 1.0 };

    #[inline]
    pub fn members(self) -> [f32; 4] {
        [self.x, self.y, self.z, self.s]
    }

    /// From Euler angles in degrees.
    pub fn from_degrees(angles: Vector) -> Self {
        spatial::from_euler((angles * (std::f32::consts::PI / 180.0)).members()).into()
    }

    /// The same of unit length, unless it has no direction.
    pub fn normalised(self) -> Option<Self> {
        let length = self.members().into_iter().map(|member| f64::from(member).powi(2)).sum::<f64>().sqrt();
        if (length - 1.0).abs() < 1e-6 {
            return Some(self);
        }
        length.is_normal().then(|| self.members().map(|member| (f64::from(member) / length) as f32).into())
    }

    fn inverse(self) -> Self {
        geometry::conjugate(&mut Floats, self.members()).into()
    }
}

impl Default for Rotation {
    fn default() -> Self {
        Self::IDENTITY
    }
}

impl Pose {
    /// What this pose, which is relative to `parent`, is in the parent's own frame.
    pub fn under(self, parent: Self) -> Self {
        Self {
            position: parent.position + self.position * parent.rotation,
            rotation: self.rotation * parent.rotation,
        }
    }

    /// The reverse of [`under`](Self::under).
    pub fn relative_to(self, parent: Self) -> Self {
        Self {
            position: (self.position - parent.position) / parent.rotation,
            rotation: self.rotation / parent.rotation,
        }
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident($a:ident: $left:ty, $b:ident: $right:ty) = $result:expr;)*) => {$(
        impl $trait<$right> for $left {
            type Output = Self;

            #[inline]
            fn $method(self, $b: $right) -> Self {
                let $a = self;
                $result
            }
        }
    )*};
}

operators! {
    Add::add(a: Vector, b: Vector) = Vector::new(a.x + b.x, a.y + b.y, a.z + b.z);
    Sub::sub(a: Vector, b: Vector) = Vector::new(a.x - b.x, a.y - b.y, a.z - b.z);
    Mul::mul(a: Vector, factor: f32) = a.map(|member| member * factor);
    Div::div(a: Vector, divisor: f32) = a.map(|member| member / divisor);
    Mul::mul(a: Vector, b: Rotation) = geometry::rotate(&mut Floats, a.members(), b.members()).into();
    Div::div(a: Vector, b: Rotation) = a.mul(b.inverse());
    Mul::mul(a: Rotation, b: Rotation) = geometry::compose(&mut Floats, a.members(), b.members()).into();
    Div::div(a: Rotation, b: Rotation) = a.mul(b.inverse());
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(f32::neg)
    }
}

impl From<[f32; 3]> for Vector {
    #[inline]
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<[f32; 4]> for Rotation {
    #[inline]
    fn from([x, y, z, s]: [f32; 4]) -> Self {
        Self { x, y, z, s }
    }
}

impl From<Vector> for Value {
    #[inline]
    fn from(vector: Vector) -> Self {
        Self::Vector(vector.members())
    }
}

impl From<Rotation> for Value {
    #[inline]
    fn from(rotation: Rotation) -> Self {
        Self::Rotation(rotation.members())
    }
}
