//! LSL's values as Lua's, and back.
//!
//! Keys, vectors and rotations are tables, known by the metatables that `values.lua` gives them, so all
//! of their memory counts against Lua's limit. Reading a value runs no metamethod.

use std::ops::RangeInclusive;
use std::sync::Arc;

use lunatik_lso::{Type, Value};
use lunatik_state::ScriptId;
use mlua::{Function, Lua, MultiValue, Table, Value as LuaValue};

const MEMBERS: [&str; 4] = ["x", "y", "z", "s"];

/// 32 bits, signed or not, as an LSL literal such as `0xFFFFFFFF` may have.
pub(crate) const INTEGERS: RangeInclusive<i64> = i32::MIN as i64..=u32::MAX as i64;

/// The most that one reading may copy out of Lua, where a small table can name a large string many times.
const READ_LIMIT_BYTES: usize = 64 << 20;

pub(crate) struct Types {
    key: Table,
    vector: Table,
    rotation: Table,
    new_key: Function,
    /// The metatables of the handles of prims, and of avatars.
    things: [Table; 2],
    /// Gives the one handle of a key's text, and is told whether that is an avatar's.
    pub new_thing: Function,
    /// Script handles by slot, and the handle's own identity at its index 1.
    pub handles: Table,
}

impl Types {
    pub fn new(values: &Table) -> mlua::Result<Self> {
        Ok(Self {
            key: values.get("Key")?,
            vector: values.get("Vector")?,
            rotation: values.get("Rotation")?,
            new_key: values.get("key")?,
            things: [values.get("Prim")?, values.get("Avatar")?],
            new_thing: values.get("thing")?,
            handles: values.get("handles")?,
        })
    }

    pub fn known_handle(&self, id: ScriptId) -> mlua::Result<Option<LuaValue>> {
        let Some(handle) = self.handles.raw_get::<Option<Table>>(id.to_bits() as u32)? else {
            return Ok(None);
        };
        Ok((handle.raw_get::<Option<i64>>(1)? == Some(id.to_bits())).then_some(LuaValue::Table(handle)))
    }

    /// For a handle of the world's: its key, and whether it is an avatar's.
    pub fn thing_of(&self, value: &LuaValue) -> Option<(Arc<str>, bool)> {
        let (handle, metatable) = value.as_table().and_then(|it| Some((it, it.metatable()?.to_pointer())))?;
        let kind = self.things.iter().position(|known| known.to_pointer() == metatable)?;
        let Ok(Value::Key(key)) = self.reader().read(&field(handle, "key"), Type::Key) else { return None };
        Some((key, kind == 1))
    }

    pub fn to_lua(&self, lua: &Lua, value: &Value) -> mlua::Result<LuaValue> {
        let record = |members: &[f32], metatable: &Table| {
            let table = lua.create_table_from(MEMBERS.into_iter().zip(members.iter().copied()))?;
            table.set_metatable(Some(metatable.clone()))?;
            Ok(LuaValue::Table(table))
        };
        match value {
            Value::Integer(integer) => Ok(LuaValue::Integer((*integer).into())),
            Value::Float(float) => Ok(LuaValue::Number((*float).into())),
            Value::String(text) => lua.create_string(&**text).map(LuaValue::String),
            Value::Key(text) => self.new_key.call(&**text),
            Value::Vector(members) => record(members, &self.vector),
            Value::Rotation(members) => record(members, &self.rotation),
            Value::List(items) => {
                let table = lua.create_table_with_capacity(items.len(), 0)?;
                items.iter().try_for_each(|item| table.raw_push(self.to_lua(lua, item)?))?;
                Ok(LuaValue::Table(table))
            }
        }
    }

    pub fn all_to_lua(&self, lua: &Lua, values: &[Value]) -> mlua::Result<MultiValue> {
        values.iter().map(|value| self.to_lua(lua, value)).collect()
    }

    /// The LSL type that a Lua value has when nothing says which it should have.
    pub fn type_of(&self, value: &LuaValue) -> Option<Type> {
        Some(match value {
            LuaValue::Boolean(_) | LuaValue::Integer(_) => Type::Integer,
            LuaValue::Number(_) => Type::Float,
            LuaValue::String(_) => Type::String,
            LuaValue::Table(table) => match table.metatable().map(|metatable| metatable.to_pointer()) {
                None => Type::List,
                Some(metatable) if metatable == self.vector.to_pointer() => Type::Vector,
                Some(metatable) if metatable == self.rotation.to_pointer() => Type::Rotation,
                Some(metatable) if metatable == self.key.to_pointer() => Type::Key,
                Some(_) => return None,
            },
            _ => return None,
        })
    }

    /// What to call a value's type in a message.
    pub fn describe(&self, value: &LuaValue) -> String {
        match self.type_of(value) {
            Some(ty) if !value.is_boolean() => ty.to_string(),
            _ => value.type_name().into(),
        }
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { types: self, bytes_left: READ_LIMIT_BYTES }
    }
}

/// Reads Lua values as LSL's, within one budget. An error says what was wanted and what was found.
pub(crate) struct Reader<'a> {
    types: &'a Types,
    bytes_left: usize,
}

impl Reader<'_> {
    pub fn read(&mut self, value: &LuaValue, wanted: Type) -> Result<Value, String> {
        Ok(match (wanted, value) {
            (Type::Integer, LuaValue::Boolean(truth)) => Value::Integer((*truth).into()),
            (Type::Integer, LuaValue::Integer(integer)) => narrow(*integer)?,
            (Type::Integer, LuaValue::Number(float)) if float.fract() == 0.0 => narrow(*float as i64)?,
            (Type::Float, LuaValue::Integer(integer)) => Value::Float(*integer as f32),
            (Type::Float, LuaValue::Number(float)) => Value::Float(*float as f32),
            (Type::String, LuaValue::String(_)) => Value::String(self.text(value)?),
            (Type::Key, LuaValue::String(_)) => Value::Key(self.text(value)?),
            (_, LuaValue::Table(table)) => match (wanted, self.types.type_of(value)) {
                (Type::String, Some(Type::Key)) => Value::String(self.text(&field(table, "text"))?),
                (Type::Key, Some(Type::Key)) => Value::Key(self.text(&field(table, "text"))?),
                (Type::Vector, Some(Type::Vector)) => Value::Vector(members(table)?),
                (Type::Rotation, Some(Type::Rotation)) => Value::Rotation(members(table)?),
                (Type::List, Some(Type::List)) => self.list(table)?,
                _ => return Err(self.mismatch(wanted, value)),
            },
            _ => return Err(self.mismatch(wanted, value)),
        })
    }

    fn mismatch(&self, wanted: Type, found: &LuaValue) -> String {
        format!("{wanted} expected, got {}", self.types.describe(found))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left =
            left.ok_or_else(|| format!("larger than the limit of {} MiB", READ_LIMIT_BYTES >> 20))?;
        Ok(())
    }

    fn text(&mut self, value: &LuaValue) -> Result<Arc<str>, String> {
        let bytes = value.as_string().ok_or_else(|| self.mismatch(Type::String, value))?.as_bytes();
        self.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    fn list(&mut self, table: &Table) -> Result<Value, String> {
        let length = table.raw_len();
        if length == 0 && !table.is_empty() {
            return Err("list expected, got a table that is not a sequence".into());
        }
        self.spend(length.saturating_mul(size_of::<Value>()))?;
        let item = |index| {
            let item = field(table, index);
            let read = match self.types.type_of(&item) {
                Some(Type::List) | None => {
                    Err(format!("a list cannot hold a {}", self.types.describe(&item)))
                }
                Some(ty) => self.read(&item, ty),
            };
            read.map_err(|error| format!("element {index}: {error}"))
        };
        (1..=length).map(item).collect::<Result<_, _>>().map(Value::List)
    }
}

fn field(table: &Table, key: impl mlua::IntoLua) -> LuaValue {
    table.raw_get(key).unwrap_or_default()
}

fn narrow(integer: i64) -> Result<Value, String> {
    match INTEGERS.contains(&integer) {
        true => Ok(Value::Integer(integer as i32)),
        false => Err(format!("{integer} does not fit in a 32-bit integer")),
    }
}

fn members<const N: usize>(table: &Table) -> Result<[f32; N], String> {
    let mut members = [0.0; N];
    for (member, name) in members.iter_mut().zip(MEMBERS) {
        *member = match field(table, name) {
            LuaValue::Integer(integer) => integer as f32,
            LuaValue::Number(float) => float as f32,
            other => return Err(format!("member {name}: number expected, got {}", other.type_name())),
        };
    }
    Ok(members)
}
