//! Plain Lua data as bytes, and back: tables with their sharing and cycles, LSL's values, and handles.
//!
//! Tables are written breadth first, so no depth of nesting needs a deep stack. Everything but a boolean or
//! a number is numbered as it first appears, and is named by that number afterwards.

use std::ffi::c_void;

use lunatik_base::{
    Error, MAX_SNAPSHOT_BYTES, Result, expect_end, malformed, next_serial, put, snapshot, take,
};
use lunatik_lso::{Type, Value};
use lunatik_state::{Context, Names, ScriptId, lifecycle};
use mlua::{Table, Value as LuaValue};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::glue::Glue;
use crate::stored_item::Item;

/// The graph of one table with nothing in it.
pub(super) const EMPTY: &[u8] = &[0];

/// The key of the root's first pair, if there is a manifest.
const MANIFEST: &[u8] = b"manifest";

/// The manifest, which can be read without the rest.
pub(super) fn manifest_in(mut data: &[u8]) -> Option<&[u8]> {
    match (take(&mut data), take(&mut data)) {
        (Ok(Item::Text(MANIFEST)), Ok(Item::Text(manifest))) => Some(manifest),
        _ => None,
    }
}

/// The bytes, and the first value that was left out as it is not plain data.
pub(super) type Written = (Vec<u8>, Option<Error>);

struct Writer<'a> {
    glue: &'a Glue,
    cx: Context<'a>,
    metatables: [*const c_void; 2],
    out: Vec<u8>,
    numbers: FxHashMap<*const c_void, u32>,
    /// Rust may hold only so many of Lua's objects at once.
    queue: Table,
    queued: usize,
}

impl Writer<'_> {
    fn is_plain(&self, value: &LuaValue) -> bool {
        self.glue.types.type_of(value).is_some()
            || self.kind_of_handle(value).is_some()
            || self.glue.types.thing_of(value).is_some()
    }

    /// 0 for a script and 1 for a token.
    fn kind_of_handle(&self, value: &LuaValue) -> Option<usize> {
        let metatable = value.as_table()?.metatable()?.to_pointer();
        self.metatables.iter().position(|&known| known == metatable)
    }

    fn put(&mut self, item: &Item) -> Result<()> {
        put(&mut self.out, item);
        if self.out.len() > MAX_SNAPSHOT_BYTES { Err(snapshot::too_large()) } else { Ok(()) }
    }

    fn write(&mut self, value: &LuaValue) -> Result<()> {
        match *value {
            LuaValue::Boolean(truth) => return self.put(&Item::Boolean(truth)),
            LuaValue::Integer(integer) => return self.put(&Item::Integer(integer)),
            LuaValue::Number(float) => return self.put(&Item::Float(float)),
            _ => {}
        }
        let next = self.numbers.len() as u32;
        match (*self.numbers.entry(value.to_pointer()).or_insert(next), value, self.glue.types.type_of(value))
        {
            (number, ..) if number != next => self.put(&Item::Seen(number)),
            (_, LuaValue::String(text), _) => self.put(&Item::Text(&text.as_bytes())),
            (_, _, Some(Type::List)) => {
                self.queued += 1;
                self.queue.raw_set(self.queued, value)?;
                self.put(&Item::Table)
            }
            (_, _, Some(ty)) => match self.glue.types.reader().read(value, ty).map_err(Error::Lua)? {
                Value::Vector(members) => self.put(&Item::Vector(members)),
                Value::Rotation(members) => self.put(&Item::Rotation(members)),
                Value::Key(text) => self.put(&Item::Key(&text)),
                _ => unreachable!("the other types are not tables"),
            },
            (_, LuaValue::Table(handle), None) => match self.glue.types.thing_of(value) {
                Some((key, is_avatar)) => self.put(&Item::Thing { key: &key, is_avatar }),
                None => self.write_handle(handle, self.kind_of_handle(value) == Some(1)),
            },
            _ => unreachable!("only plain values are written"),
        }
    }

    fn write_handle(&mut self, handle: &Table, is_token: bool) -> Result<()> {
        let id = ScriptId::from_bits(handle.raw_get(1)?);
        let loaded = self.cx.core().scripts.name_of(id);
        if is_token {
            let is_awaited = lifecycle::waits_on(self.cx, id, handle.raw_get(2)?);
            return self.put(&Item::Token(loaded.as_deref().filter(|_| is_awaited)));
        }
        let name: String = handle.raw_get("name")?;
        self.put(&Item::Script { name: loaded.as_deref().unwrap_or(&name), is_loaded: loaded.is_some() })
    }
}

fn not_plain(key: &LuaValue, value: &LuaValue) -> Error {
    let what = if value.is_table() { "table with a metatable" } else { value.type_name() };
    let place = match key {
        LuaValue::String(key) => format!(" under the key {:.64?}", key.to_string_lossy()),
        _ => String::new(),
    };
    Error::Lua(format!("the {what} that glue has stored{place} cannot be saved, as it is not plain data"))
}

/// Writes all that `root` leads to. Lua must not collect meanwhile: a finaliser could change a table that is being read.
pub(super) fn write_graph(glue: &Glue, cx: Context, root: Table, manifest: &[u8]) -> Result<Written> {
    let metatables =
        [glue.private::<Table>("Script")?.to_pointer(), glue.private::<Table>("Token")?.to_pointer()];
    let (numbers, queue) =
        (FxHashMap::from_iter([(root.to_pointer(), 0)]), glue.lua.create_sequence_from([root])?);
    let mut writer = Writer { glue, cx, metatables, out: Vec::new(), numbers, queue, queued: 1 };
    if !manifest.is_empty() {
        for text in [MANIFEST, manifest] {
            writer.write(&LuaValue::String(glue.lua.create_string(text)?))?;
        }
    }
    let (mut written, mut left_out, mut failure) = (0, None, None);
    while written < writer.queued {
        written += 1;
        let read = writer.queue.raw_get::<Table>(written)?.for_each(|key: LuaValue, value: LuaValue| {
            let outcome = match [&key, &value].into_iter().find(|it| !writer.is_plain(it)) {
                None => writer.write(&key).and_then(|()| writer.write(&value)),
                Some(odd) => Ok(_ = left_out.get_or_insert_with(|| not_plain(&key, odd))),
            };
            outcome.map_err(|error| mlua::Error::runtime(failure.insert(error)))
        });
        read.map_err(|error| failure.take().unwrap_or_else(|| error.into()))?;
        writer.put(&Item::End)?;
    }
    Ok((writer.out, left_out))
}

/// Makes `root`, and the tables that it leads to, hold just what was saved. A table that is already in
/// the place of a saved one is kept and refilled, so what refers to it stays right.
pub(super) fn read_graph(
    glue: &Glue,
    cx: Context,
    mut input: &[u8],
    root: Table,
    names: &mut Names,
) -> Result<()> {
    let mut reader = Reader {
        glue,
        cx,
        names,
        claimed: FxHashSet::from_iter([root.to_pointer()]),
        objects: glue.lua.create_sequence_from([root])?,
        count: 1,
        tables: vec![1],
    };
    let mut next = 0;
    while let Some(&index) = reader.tables.get(next) {
        next += 1;
        let table: Table = reader.objects.raw_get(index)?;
        let old = (!table.is_empty()).then(|| take_pairs(glue, &table)).transpose()?;
        while let Some(key) = reader.read(&mut input, || Ok(LuaValue::Nil))? {
            let in_place = || old.as_ref().map_or(Ok(LuaValue::Nil), |old| old.raw_get(&key));
            let value = reader.read(&mut input, in_place)?.ok_or_else(|| malformed("a key has no value"))?;
            table.raw_set(key, value)?;
        }
    }
    expect_end(input)
}

/// Empties a table into a new one.
fn take_pairs(glue: &Glue, table: &Table) -> mlua::Result<Table> {
    let taken = glue.lua.create_table()?;
    table.for_each(|key: LuaValue, value: LuaValue| taken.raw_set(key, value))?;
    table.clear().map(|()| taken)
}

struct Reader<'a> {
    glue: &'a Glue,
    cx: Context<'a>,
    names: &'a mut Names,
    /// The tables that already stand for saved ones.
    claimed: FxHashSet<*const c_void>,
    objects: Table,
    count: usize,
    /// The indexes of the tables among `objects`.
    tables: Vec<usize>,
}

impl Reader<'_> {
    fn read(
        &mut self,
        input: &mut &[u8],
        in_place: impl FnOnce() -> mlua::Result<LuaValue>,
    ) -> Result<Option<LuaValue>> {
        let Glue { lua, types, .. } = self.glue;
        let object = match take(input)? {
            Item::End => return Ok(None),
            Item::Boolean(truth) => return Ok(Some(LuaValue::Boolean(truth))),
            Item::Integer(integer) => return Ok(Some(LuaValue::Integer(integer))),
            Item::Float(float) => return Ok(Some(LuaValue::Number(float))),
            Item::Seen(number) if (number as usize) < self.count => {
                return Ok(Some(self.objects.raw_get(number as usize + 1)?));
            }
            Item::Seen(_) => return Err(malformed("glue's data names a value that it does not have")),
            Item::Text(bytes) => LuaValue::String(lua.create_string(bytes)?),
            Item::Table => {
                self.tables.push(self.count + 1);
                let old = in_place()?;
                let is_free =
                    types.type_of(&old) == Some(Type::List) && self.claimed.insert(old.to_pointer());
                if is_free { old } else { LuaValue::Table(lua.create_table()?) }
            }
            Item::Key(text) => types.to_lua(lua, &Value::Key(text.into()))?,
            Item::Vector(members) => types.to_lua(lua, &Value::Vector(members))?,
            Item::Rotation(members) => types.to_lua(lua, &Value::Rotation(members))?,
            Item::Script { name, is_loaded } => match self.find(name).filter(|_| is_loaded) {
                Some(id) => self.glue.script_handle(self.cx, id)?,
                None => {
                    self.glue.call_private("lost_script", (name, is_loaded && self.names.only.is_none()))?
                }
            },
            Item::Thing { key, is_avatar } => types.new_thing.call((key, is_avatar))?,
            Item::Token(script) => {
                let id = script.and_then(|name| self.find(name));
                let serial = id.map(|id| *self.names.tokens.entry(id).or_insert_with(next_serial));
                self.glue.call_private("token", (id.map(ScriptId::to_bits), serial))?
            }
        };
        self.count += 1;
        self.objects.raw_set(self.count, &object)?;
        Ok(Some(object))
    }

    fn find(&self, name: &str) -> Option<ScriptId> {
        match &self.names.only {
            Some(_) => self.names.companions.get(name).copied(),
            None => self.cx.core().scripts.find(name),
        }
    }
}
