//! Copies of Lua values that can leave their state, and the table that states share.

use lunatik_base::{Error, Result};
use lunatik_lso::Type;
use mlua::{MultiValue, Value as LuaValue};

use crate::exchange::{Data, MAX_DEPTH, SharedTable};
use crate::expect;
use crate::exports::Exports;
use crate::glue::Glue;

const MAX_BYTES: usize = 1 << 20;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    const KEY: &str = "a key of the shared table";
    exports.add("shared_get", |_, glue, (_, key): (LuaValue, LuaValue)| {
        let key = expect::string(&key, KEY)?;
        Ok(copy_in(glue, &shared_table(glue).get(&key.as_bytes()))?)
    })?;
    exports.add("shared_set", |_, glue, (_, key, value): (LuaValue, LuaValue, LuaValue)| {
        let key = expect::string(&key, KEY)?;
        let (mut copy, bytes) = copy_out(glue, &[value])?;
        if !is_repeating_writes(glue) {
            shared_table(glue).set(&key.as_bytes(), copy.remove(0), bytes).map_err(Error::Argument)?;
        }
        Ok(())
    })?;
    exports.add("add", |_, glue, (key, amount): (LuaValue, LuaValue)| {
        let key = expect::string(&key, KEY)?.as_bytes();
        let amount = if amount.is_string() { None } else { glue.lua.coerce_integer(amount)? };
        let Some(amount) = amount else { bail!("the amount: an integer expected") };
        let table = shared_table(glue);
        match is_repeating_writes(glue).then(|| table.get(&key)) {
            Some(Data::Integer(sum)) => Ok(sum),
            Some(_) => Ok(amount),
            None => table.add(&key, amount).map_err(Error::Argument),
        }
    })?;
    exports.add("shared_all", |_, glue, ()| Ok(copy_in(glue, &shared_table(glue).entries())?))
}

fn shared_table(glue: &Glue) -> &SharedTable {
    glue.uses_shared.set(true);
    &glue.env.exchange.table
}

/// Whether a restore is running a file again whose writes this host's table already has.
fn is_repeating_writes(glue: &Glue) -> bool {
    glue.is_restoring() && glue.has_written_shared.get()
}

/// The copies, and how many bytes they take.
pub(crate) fn copy_out(glue: &Glue, values: &[LuaValue]) -> Result<(Vec<Data>, usize)> {
    let mut bytes = 0;
    let copies = values.iter().map(|value| copy_one(glue, value, 0, &mut bytes)).collect::<Result<_, _>>();
    Ok((copies.map_err(Error::Argument)?, bytes))
}

fn copy_one(glue: &Glue, value: &LuaValue, depth: usize, bytes: &mut usize) -> Result<Data, String> {
    let mut count = |more: usize| {
        *bytes += more;
        if *bytes > MAX_BYTES {
            Err(format!("a value that leaves its state is at most {} MiB", MAX_BYTES >> 20))
        } else {
            Ok(())
        }
    };
    count(size_of::<Data>() + value.as_string().map_or(0, |text| text.as_bytes().len()))?;
    Ok(match (value, glue.types.type_of(value)) {
        (LuaValue::Nil, _) => Data::Nil,
        (LuaValue::Boolean(truth), _) => Data::Boolean(*truth),
        (LuaValue::Integer(integer), _) => Data::Integer(*integer),
        (LuaValue::Number(float), _) => Data::Float(*float),
        (LuaValue::String(text), _) => Data::bytes(text.as_bytes()),
        (_, Some(Type::List)) if depth == MAX_DEPTH => {
            return Err(format!(
                "a table that leaves its state nests at most {MAX_DEPTH} deep, and never holds itself"
            ));
        }
        (LuaValue::Table(table), Some(Type::List)) => {
            let pair = |pair: mlua::Result<(LuaValue, LuaValue)>| {
                let (key, value) = pair.map_err(|error| error.to_string())?;
                Ok((copy_one(glue, &key, depth + 1, bytes)?, copy_one(glue, &value, depth + 1, bytes)?))
            };
            Data::Table(table.pairs().map(pair).collect::<Result<_, String>>()?)
        }
        (_, Some(ty)) => {
            let copy = glue.types.reader().read(value, ty)?;
            count(if let lunatik_lso::Value::Key(text) = &copy { text.len() } else { 0 })?;
            Data::Lsl(copy)
        }
        (LuaValue::Table(_), None) => {
            return Err("a table with a metatable cannot leave its state".into());
        }
        (other, None) => return Err(format!("a {} cannot leave its state", other.type_name())),
    })
}

pub(crate) fn copy_all_in(glue: &Glue, values: &[Data]) -> mlua::Result<MultiValue> {
    values.iter().map(|value| copy_in(glue, value)).collect()
}

pub(crate) fn copy_in(glue: &Glue, data: &Data) -> mlua::Result<LuaValue> {
    Ok(match data {
        Data::Nil => LuaValue::Nil,
        Data::Boolean(truth) => LuaValue::Boolean(*truth),
        Data::Integer(integer) => LuaValue::Integer(*integer),
        Data::Float(float) => LuaValue::Number(*float),
        Data::Bytes(bytes) => LuaValue::String(glue.lua.create_string(&**bytes)?),
        Data::Lsl(value) => glue.types.to_lua(&glue.lua, value)?,
        Data::Table(pairs) => {
            let table = glue.lua.create_table()?;
            pairs
                .iter()
                .try_for_each(|(key, value)| table.raw_set(copy_in(glue, key)?, copy_in(glue, value)?))?;
            LuaValue::Table(table)
        }
    })
}
