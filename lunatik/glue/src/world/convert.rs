//! The types that a member may take and give.

use std::collections::BTreeMap;
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_lso::Value;
use lunatik_world_model::{AvatarId, Key, ObjectId, PrimId, Rotation, ScriptRef, Text, Thing, Vector, World};

use super::datum::Datum;
use crate::vm::INTEGERS;

pub(crate) trait FromDatum: Sized {
    /// The classes of handle that it takes, which get the members whose first parameter it is.
    const CLASSES: &[&str] = &[];

    fn from_datum(datum: Datum, world: &World) -> Result<Self>;
}

pub(crate) trait IntoDatum {
    fn into_datum(self, world: &World) -> Datum;
}

/// A [`Datum::Record`], written as `record!(world, name: value, ...)`.
macro_rules! record {
    ($world:expr, $($name:ident: $value:expr),* $(,)?) => {
        $crate::world::datum::Datum::Record(vec![$((
            $crate::world::datum::Datum::Text(stringify!($name).into()),
            $crate::world::convert::IntoDatum::into_datum($value, $world),
        )),*])
    };
}
pub(crate) use record;

/// Each entry gives a type, what a message calls it, and the data that it is made from.
macro_rules! from_datum {
    ($world:ident; $($ty:ty, $wanted:literal { $($pattern:pat $(if $guard:expr)? => $value:expr,)* })*) => {$(
        impl FromDatum for $ty {
            fn from_datum(datum: Datum, #[allow(unused_variables)] $world: &World) -> Result<Self> {
                match datum {
                    $($pattern $(if $guard)? => Ok($value),)*
                    other => Err(other.mismatch($wanted)),
                }
            }
        }
    )*};
}

from_datum! { world;
    bool, "boolean" { Datum::Boolean(truth) => truth, }
    i64, "integer" {
        Datum::Integer(integer) => integer,
        Datum::Number(number) if number.fract() == 0.0 => number as i64,
    }
    i32, "a 32-bit integer" {
        Datum::Integer(integer) if INTEGERS.contains(&integer) => integer as i32,
        Datum::Number(number) if number == f64::from(number as i32) => number as i32,
    }
    f64, "number" { Datum::Integer(integer) => integer as f64, Datum::Number(number) => number, }
    f32, "number" { Datum::Integer(integer) => integer as f32, Datum::Number(number) => number as f32, }
    Text, "string" {
        Datum::Text(text) => text,
        Datum::Bytes(bytes) => (*String::from_utf8_lossy(&bytes)).into(),
        Datum::Lsl(Value::Key(text)) => Text(text),
    }
    Key, "key" {
        Datum::Text(Text(text)) | Datum::Lsl(Value::Key(text)) => Key::parse(&text),
        Datum::Prim(key) | Datum::Avatar(key) => key,
    }
    ScriptRef, "a script" { Datum::Script(script) => script, }
    Vector, "a vector or three numbers" {
        Datum::Lsl(Value::Vector(members)) => members.into(),
        Datum::List(items) if items.len() == 3 => {
            let members = Vec::<f32>::from_datum(Datum::List(items), world)?;
            Vector::new(members[0], members[1], members[2])
        },
        record @ Datum::Record(_) => {
            let mut fields = Fields::from_datum(record, world)?;
            Vector::new(fields.take("x", world)?, fields.take("y", world)?, fields.take("z", world)?)
        },
    }
    Rotation, "a rotation or three angles" {
        Datum::Lsl(Value::Rotation(members)) => members.into(),
        angles @ (Datum::Lsl(Value::Vector(_)) | Datum::List(_) | Datum::Record(_)) => {
            Rotation::from_degrees(Vector::from_datum(angles, world)?)
        },
    }
    Fields, "table" {
        Datum::Record(pairs) => Fields(pairs),
        Datum::List(items) => Fields((1..).map(Datum::Integer).zip(items).collect()),
        Datum::Nil => Fields(Vec::new()),
    }
}

/// The pairs of a table, such as one of options. `nil` has none.
pub(crate) struct Fields(pub Vec<(Datum, Datum)>);

impl Fields {
    pub fn take<T: FromDatum>(&mut self, name: &str, world: &World) -> Result<T> {
        let pair = self.0.iter_mut().find(|(key, _)| matches!(key, Datum::Text(key) if **key == *name));
        named(name, pair.map(|(_, value)| std::mem::take(value)).unwrap_or_default(), world)
    }
}

/// Converts a datum, and has an error say what it is.
pub(crate) fn named<T: FromDatum>(name: &str, datum: Datum, world: &World) -> Result<T> {
    T::from_datum(datum, world).map_err(|error| Error::Argument(format!("{name}: {error}")))
}

impl FromDatum for Datum {
    fn from_datum(datum: Datum, _: &World) -> Result<Self> {
        Ok(datum)
    }
}

impl<T: FromDatum> FromDatum for Option<T> {
    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        (!matches!(datum, Datum::Nil)).then(|| T::from_datum(datum, world)).transpose()
    }
}

impl<T: FromDatum> FromDatum for Vec<T> {
    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        let Datum::List(items) = datum else { return Err(datum.mismatch("list")) };
        items.into_iter().map(|item| T::from_datum(item, world)).collect()
    }
}

impl<K: FromDatum + Ord, V: FromDatum> FromDatum for BTreeMap<K, V> {
    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        let pair = |(key, value)| Ok((K::from_datum(key, world)?, V::from_datum(value, world)?));
        Fields::from_datum(datum, world)?.0.into_iter().map(pair).collect()
    }
}

/// The thing of a handle or a key, if `choose` takes it.
fn find<T>(datum: Datum, world: &World, wanted: &str, choose: fn(Thing) -> Option<T>) -> Result<T> {
    match (Key::from_datum(datum.clone(), world).ok().and_then(|key| world.find(key)), &datum) {
        (None, Datum::Prim(_)) => bail!("that prim has been deleted"),
        (None, Datum::Avatar(_)) => bail!("that avatar has been removed"),
        (found, _) => found.and_then(choose).ok_or_else(|| {
            Error::Argument(format!("{} (a method is called with a colon)", datum.mismatch(wanted)))
        }),
    }
}

impl FromDatum for Thing {
    const CLASSES: &[&str] = &["Prim", "Avatar"];

    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        find(datum, world, "a prim or an avatar", Some)
    }
}

impl FromDatum for PrimId {
    const CLASSES: &[&str] = &["Prim"];

    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        find(datum, world, "a prim", Thing::prim)
    }
}

/// Any of its prims stands for it.
impl FromDatum for ObjectId {
    const CLASSES: &[&str] = &["Prim"];

    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        PrimId::from_datum(datum, world).map(|prim| prim.object)
    }
}

impl FromDatum for AvatarId {
    const CLASSES: &[&str] = &["Avatar"];

    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        find(datum, world, "an avatar", Thing::avatar)
    }
}

/// A prim or an avatar that must be in the region.
pub(crate) struct Present<T>(pub T);

impl<T: FromDatum + Into<Thing> + Copy> FromDatum for Present<T> {
    const CLASSES: &[&str] = T::CLASSES;

    fn from_datum(datum: Datum, world: &World) -> Result<Self> {
        let thing = T::from_datum(datum, world)?;
        ensure!(
            world.present(world.key_of(thing)).is_some(),
            "{} is not in the region",
            world.name_of(thing)
        );
        Ok(Self(thing))
    }
}

macro_rules! into_datum {
    ($it:ident, $world:ident; $($ty:ty => $datum:expr,)*) => {$(
        impl IntoDatum for $ty {
            #[allow(unused_variables)]
            fn into_datum(self, $world: &World) -> Datum {
                let $it = self;
                $datum
            }
        }
    )*};
}

into_datum! { it, world;
    Datum => it,
    () => Datum::Nothing,
    bool => Datum::Boolean(it),
    i32 => Datum::Integer(it.into()),
    i64 => Datum::Integer(it),
    usize => Datum::Integer(it as i64),
    f32 => Datum::Number(it.into()),
    f64 => Datum::Number(it),
    Duration => Datum::Number(it.as_secs_f64()),
    &str => Datum::Text(it.into()),
    String => Datum::Text(it.into()),
    Text => Datum::Text(it),
    Value => Datum::Lsl(it),
    Key => Datum::Lsl(it.into()),
    Vector => Datum::Lsl(Value::Vector(it.members())),
    Rotation => Datum::Lsl(Value::Rotation(it.members())),
    ScriptRef => Datum::Script(it),
    PrimId => Datum::Prim(world[it].key),
    ObjectId => Datum::Prim(world[it.root()].key),
    AvatarId => Datum::Avatar(world[it].key),
    Thing => match it {
        Thing::Prim(prim) => prim.into_datum(world),
        Thing::Avatar(avatar) => avatar.into_datum(world),
    },
}

impl<T: IntoDatum + Copy> IntoDatum for &T {
    fn into_datum(self, world: &World) -> Datum {
        T::into_datum(*self, world)
    }
}

impl<T: IntoDatum> IntoDatum for Option<T> {
    fn into_datum(self, world: &World) -> Datum {
        self.map_or(Datum::Nil, |it| it.into_datum(world))
    }
}

impl<T: IntoDatum> IntoDatum for Vec<T> {
    fn into_datum(self, world: &World) -> Datum {
        Datum::List(self.into_iter().map(|item| item.into_datum(world)).collect())
    }
}

impl<K: IntoDatum, V: IntoDatum> IntoDatum for BTreeMap<K, V> {
    fn into_datum(self, world: &World) -> Datum {
        Datum::Record(self.into_iter().map(|(k, v)| (k.into_datum(world), v.into_datum(world))).collect())
    }
}
