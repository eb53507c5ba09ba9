//! Copies of Lua values that can leave their state, and the table that states share.

use lunatik_lso::Type;
use mlua::{LuaString, MultiValue, Value as LuaValue};

use super::Glue;
use super::native::Exports;
use crate::exchange::{DEEPEST, Data, SharedTable};
use crate::state::Held;
use crate::{Error, Result};

const LARGEST_BYTES: usize = 1 << 20;

pub(super) fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("shared_get", |held, glue, key: LuaString| {
        Ok(glue.copy_in(&glue.shared(held).get(&key.as_bytes()))?)
    })?;
    exports.add("shared_set", |held, glue, (key, value): (LuaString, LuaValue)| {
        let (mut copy, bytes) = glue.copy_out(&[value])?;
        if !glue.is_repeating_writes() {
            glue.shared(held).set(&key.as_bytes(), copy.remove(0), bytes).map_err(Error::Argument)?;
        }
        Ok(true)
    })?;
    exports.add("shared_add", |held, glue, (key, amount): (LuaString, i64)| {
        let (table, key) = (glue.shared(held), key.as_bytes());
        match glue.is_repeating_writes().then(|| table.get(&key)) {
            Some(Data::Integer(sum)) => Ok(sum),
            Some(_) => Ok(amount),
            None => table.add(&key, amount).map_err(Error::Argument),
        }
    })?;
    exports.add("shared_all", |held, glue, ()| Ok(glue.copy_in(&glue.shared(held).entries())?))
}

impl Glue {
    fn shared<'a>(&self, held: Held<'a>) -> &'a SharedTable {
        self.uses_shared.set(true);
        &held.state.host().exchange.table
    }

    /// Whether a file is running again beside the table that had its writes the first time.
    fn is_repeating_writes(&self) -> bool {
        self.is_restoring() && self.has_written_shared.get()
    }

    /// The copies, and how many bytes they take.
    pub(super) fn copy_out(&self, values: &[LuaValue]) -> Result<(Vec<Data>, usize)> {
        let mut bytes = 0;
        let copies = values.iter().map(|value| self.copy_one(value, 0, &mut bytes)).collect::<Result<_, _>>();
        Ok((copies.map_err(Error::Argument)?, bytes))
    }

    fn copy_one(&self, value: &LuaValue, depth: usize, bytes: &mut usize) -> Result<Data, String> {
        let mut count = |more: usize| {
            *bytes += more;
            if *bytes > LARGEST_BYTES {
                Err(format!("a value that leaves its state is at most {} MiB", LARGEST_BYTES >> 20))
            } else {
                Ok(())
            }
        };
        count(size_of::<Data>() + value.as_string().map_or(0, |text| text.as_bytes().len()))?;
        Ok(match (value, self.types.type_of(value)) {
            (LuaValue::Nil, _) => Data::Nil,
            (LuaValue::Boolean(truth), _) => Data::Boolean(*truth),
            (LuaValue::Integer(integer), _) => Data::Integer(*integer),
            (LuaValue::Number(float), _) => Data::Float(*float),
            (LuaValue::String(text), _) => Data::Bytes(text.as_bytes()[..].into()),
            (_, Some(Type::List)) if depth == DEEPEST => {
                return Err(format!(
                    "a table that leaves its state nests at most {DEEPEST} deep, and never holds itself"
                ));
            }
            (LuaValue::Table(table), Some(Type::List)) => {
                let pair = |pair: mlua::Result<(LuaValue, LuaValue)>| {
                    let (key, value) = pair.map_err(|error| error.to_string())?;
                    Ok((self.copy_one(&key, depth + 1, bytes)?, self.copy_one(&value, depth + 1, bytes)?))
                };
                Data::Table(table.pairs().map(pair).collect::<Result<_, String>>()?)
            }
            (_, Some(ty)) => {
                let copy = self.types.reader().read(value, ty)?;
                count(if let lunatik_lso::Value::Key(text) = &copy { text.len() } else { 0 })?;
                Data::Lsl(copy)
            }
            (LuaValue::Table(_), None) => {
                return Err("a table with a metatable cannot leave its state".into());
            }
            (other, None) => return Err(format!("a {} cannot leave its state", other.type_name())),
        })
    }

    pub(super) fn copy_all_in(&self, values: &[Data]) -> mlua::Result<MultiValue> {
        values.iter().map(|value| self.copy_in(value)).collect()
    }

    pub(super) fn copy_in(&self, data: &Data) -> mlua::Result<LuaValue> {
        Ok(match data {
            Data::Nil => LuaValue::Nil,
            Data::Boolean(truth) => LuaValue::Boolean(*truth),
            Data::Integer(integer) => LuaValue::Integer(*integer),
            Data::Float(float) => LuaValue::Number(*float),
            Data::Bytes(bytes) => LuaValue::String(self.lua.create_string(&**bytes)?),
            Data::Lsl(value) => self.types.to_lua(&self.lua, value)?,
            Data::Table(pairs) => {
                let table = self.lua.create_table()?;
                pairs
                    .iter()
                    .try_for_each(|(key, value)| table.raw_set(self.copy_in(key)?, self.copy_in(value)?))?;
                LuaValue::Table(table)
            }
        })
    }
}
