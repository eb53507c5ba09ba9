//! A value on its way between Lua and the world, which belongs to neither.

use lunatik_base::{Error, Result};
use lunatik_lso::{Type, Value};
use lunatik_state::{Context, ScriptId};
use lunatik_world::{script_id, script_ref};
use lunatik_world_model::{Key, ScriptRef, Text};
use mlua::{Table, Value as LuaValue};

use crate::glue::Glue;

/// The most that one call may copy out of Lua, where a small table can name a large string many times.
const MOST_BYTES: usize = 64 << 20;
const MOST_DEPTH: usize = 8;
/// The most pairs of a table that is no sequence.
const MOST_FIELDS: usize = 10_000;

#[derive(Clone, Default)]
pub(crate) enum Datum {
    #[default]
    Nil,
    /// No result at all, which is `nil` wherever there must be a value.
    Nothing,
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(Text),
    /// A string that is not UTF-8.
    Bytes(Vec<u8>),
    /// From Lua, this is only a key, a vector or a rotation.
    Lsl(Value),
    Prim(Key),
    Avatar(Key),
    Script(ScriptRef),
    /// A sequence, or an empty table.
    List(Vec<Datum>),
    /// Any other table. From Lua, its pairs are in no order.
    Record(Vec<(Datum, Datum)>),
}

impl Datum {
    /// The error for one that is not what is `wanted`.
    pub fn mismatch(&self, wanted: &str) -> Error {
        let found = match self {
            Self::Nil | Self::Nothing => "nil",
            Self::Boolean(_) => "boolean",
            Self::Integer(_) | Self::Number(_) => "number",
            Self::Text(_) | Self::Bytes(_) => "string",
            Self::Lsl(value) => &value.ty().to_string(),
            Self::Prim(_) => "a prim",
            Self::Avatar(_) => "an avatar",
            Self::Script(_) => "a script",
            Self::List(_) | Self::Record(_) => "table",
        };
        Error::Argument(format!("{wanted} expected, got {found}"))
    }

    /// A script that has gone is `nil`.
    pub fn to_lua(&self, glue: &Glue, cx: Context) -> Result<LuaValue> {
        let Glue { lua, types, .. } = glue;
        Ok(match self {
            Self::Nil | Self::Nothing => LuaValue::Nil,
            Self::Boolean(truth) => LuaValue::Boolean(*truth),
            Self::Integer(integer) => LuaValue::Integer(*integer),
            Self::Number(number) => LuaValue::Number(*number),
            Self::Text(text) => LuaValue::String(lua.create_string(&**text)?),
            Self::Bytes(bytes) => LuaValue::String(lua.create_string(bytes)?),
            Self::Lsl(value) => types.to_lua(lua, value)?,
            Self::Prim(key) | Self::Avatar(key) => {
                key.with_text(|text| types.new_thing.call((text, matches!(self, Self::Avatar(_)))))?
            }
            Self::Script(script) if { cx.core().scripts.peek(script_id(*script)).is_err() } => LuaValue::Nil,
            Self::Script(script) => glue.script_handle(cx, script_id(*script))?,
            Self::List(items) => {
                let table = lua.create_table_with_capacity(items.len(), 0)?;
                for item in items {
                    table.raw_push(item.to_lua(glue, cx)?)?;
                }
                LuaValue::Table(table)
            }
            Self::Record(pairs) => {
                let table = lua.create_table()?;
                for (name, value) in pairs {
                    table.raw_set(name.to_lua(glue, cx)?, value.to_lua(glue, cx)?)?;
                }
                LuaValue::Table(table)
            }
        })
    }
}

/// Copies values out of Lua, within one budget. It runs no metamethod.
pub(crate) struct Reader<'a> {
    glue: &'a Glue,
    bytes_left: usize,
}

impl<'a> Reader<'a> {
    pub fn new(glue: &'a Glue) -> Self {
        Self { glue, bytes_left: MOST_BYTES }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        ensure!(bytes <= self.bytes_left, "the world takes at most {} MiB in one call", MOST_BYTES >> 20);
        self.bytes_left -= bytes;
        Ok(())
    }

    pub fn read(&mut self, value: &LuaValue) -> Result<Datum> {
        self.read_at(value, 0)
    }

    fn read_at(&mut self, value: &LuaValue, depth: usize) -> Result<Datum> {
        self.spend(size_of::<Datum>())?;
        let types = &self.glue.types;
        Ok(match (value, types.type_of(value)) {
            (LuaValue::Nil, _) => Datum::Nil,
            (LuaValue::Boolean(truth), _) => Datum::Boolean(*truth),
            (LuaValue::Integer(integer), _) => Datum::Integer(*integer),
            (LuaValue::Number(number), _) => Datum::Number(*number),
            (LuaValue::String(text), _) => {
                let bytes = text.as_bytes();
                self.spend(bytes.len())?;
                str::from_utf8(&bytes)
                    .map_or_else(|_| Datum::Bytes(bytes.to_vec()), |it| Datum::Text(it.into()))
            }
            (LuaValue::Table(table), Some(Type::List)) => self.read_table(table, depth + 1)?,
            (_, Some(ty)) => {
                let value = types.reader().read(value, ty).map_err(Error::Argument)?;
                self.spend(value.text_bytes()).map(|()| Datum::Lsl(value))?
            }
            (_, None) => self.read_handle(value)?,
        })
    }

    fn read_handle(&self, value: &LuaValue) -> Result<Datum> {
        match (self.glue.types.thing_of(value), value.as_table()) {
            (Some((key, true)), _) => Ok(Datum::Avatar(Key::parse(&key))),
            (Some((key, false)), _) => Ok(Datum::Prim(Key::parse(&key))),
            (_, Some(handle)) if handle.metatable() == Some(self.glue.private("Script")?) => {
                Ok(Datum::Script(script_ref(ScriptId::from_bits(handle.raw_get(1)?))))
            }
            (_, Some(_)) => bail!("the world takes no table with a metatable"),
            (_, None) => bail!("the world takes no {}", value.type_name()),
        }
    }

    fn read_table(&mut self, table: &Table, depth: usize) -> Result<Datum> {
        ensure!(depth <= MOST_DEPTH, "the world takes tables that are at most {MOST_DEPTH} deep");
        let length = table.raw_len();
        if table.pairs::<LuaValue, LuaValue>().take(length.saturating_add(1)).count() == length {
            let item = |index| self.read_at(&table.raw_get(index)?, depth);
            return (1..=length).map(item).collect::<Result<_>>().map(Datum::List);
        }
        let pair = |(name, value)| Ok((self.read_at(&name, depth)?, self.read_at(&value, depth)?));
        pairs_of(table)?.into_iter().map(pair).collect::<Result<_>>().map(Datum::Record)
    }
}

/// They are taken all at once, as a finaliser could change the table while they are read.
pub(super) fn pairs_of(table: &Table) -> Result<Vec<(LuaValue, LuaValue)>> {
    let pairs = table.pairs().take(MOST_FIELDS + 1).collect::<mlua::Result<Vec<_>>>()?;
    ensure!(pairs.len() <= MOST_FIELDS, "the world takes tables of at most {MOST_FIELDS} fields");
    Ok(pairs)
}
