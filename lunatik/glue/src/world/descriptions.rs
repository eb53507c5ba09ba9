//! Makes blueprints of the tables that describe objects and items, and compiles their scripts.
//!
//! Each table is read once, from a queue. So a description may hold itself, and no depth of nesting needs a deep stack.

use std::collections::BTreeMap;
use std::ffi::c_void;

use lunatik_base::Result;
use lunatik_files::Source;
use lunatik_lso::lsl;
use lunatik_state::{Context, ORIGIN_BYTES};
use lunatik_world::rules::inventory;
use lunatik_world_model::{Asset, AssetContent, Blueprint, Content, Item, Key, PrimBlueprint, Text, World};
use mlua::{Table, Value as LuaValue};
use rustc_hash::FxHashMap;

use super::avatars::Point;
use super::convert::{FromDatum, named};
use super::datum::{Datum, Reader};
use crate::expect;
use crate::glue::Glue;
use crate::vm::fence;

/// The most prims that one description has, with those of all the objects in it.
const MOST_PRIMS: usize = 65_536;
/// Those that mean nothing here count too.
const MOST_FIELDS: usize = 256;

/// The blueprint of a description. Its root is the first prim.
pub(super) fn read_object(cx: Context, glue: &Glue, description: &Table) -> Result<Blueprint> {
    let mut drafter = Drafter::new(cx, glue);
    drafter.index_of(description.clone())?;
    drafter.finish()
}

pub(super) fn read_item(cx: Context, glue: &Glue, description: &LuaValue) -> Result<Item> {
    let mut drafter = Drafter::new(cx, glue);
    let mut item = drafter.item(expect::table(description, "the item")?)?;
    if let Content::Nested(root) = item.content {
        item.content = Content::Object(Asset::new(AssetContent::Blueprint(drafter.finish()?)), root);
    }
    Ok(item)
}

/// A description's fields, by name. Most are absent, so to read all at once is faster than to ask for each.
struct Fields(Vec<(Vec<u8>, LuaValue)>);

impl Fields {
    fn of(table: &Table) -> Result<Self> {
        let mut fields = Vec::new();
        table.for_each(|name: LuaValue, value| {
            if fields.len() == MOST_FIELDS {
                return Err(mlua::Error::runtime(format!("a description has at most {MOST_FIELDS} fields")));
            }
            fields.push((name.as_string().map_or_else(Vec::new, |name| name.as_bytes().to_vec()), value));
            Ok(())
        })?;
        Ok(Self(fields))
    }

    fn get(&self, name: &str) -> &LuaValue {
        self.0.iter().find(|field| field.0 == name.as_bytes()).map_or(&LuaValue::Nil, |field| &field.1)
    }
}

struct Drafter<'a> {
    cx: Context<'a>,
    glue: &'a Glue,
    reader: Reader<'a>,
    /// The descriptions of the prims that have been named so far, and their indexes.
    queue: Vec<Table>,
    indexes: FxHashMap<*const c_void, u32>,
    /// A blueprint names nothing that is in a world, so its fields are read against an empty one.
    nowhere: World,
}

impl<'a> Drafter<'a> {
    fn new(cx: Context<'a>, glue: &'a Glue) -> Self {
        let (queue, indexes, nowhere) = Default::default();
        Self { cx, glue, reader: Reader::new(glue), queue, indexes, nowhere }
    }

    fn index_of(&mut self, description: Table) -> Result<u32> {
        ensure!(self.queue.len() < MOST_PRIMS, "a description has at most {MOST_PRIMS} prims");
        Ok(*self.indexes.entry(description.to_pointer()).or_insert_with(|| {
            self.queue.push(description);
            self.queue.len() as u32 - 1
        }))
    }

    fn finish(mut self) -> Result<Blueprint> {
        let mut prims = Vec::new();
        while let Some(description) = self.queue.get(prims.len()).cloned() {
            prims.push(self.prim(&description)?);
        }
        Ok(Blueprint { prims })
    }

    fn field<T: FromDatum>(&mut self, table: &Fields, name: &str) -> Result<T> {
        named(name, self.reader.read(table.get(name))?, &self.nowhere)
    }

    /// Reads each table of the list that is in that field.
    fn each<T>(
        &mut self,
        table: &Fields,
        name: &str,
        read: fn(&mut Self, &Table) -> Result<T>,
    ) -> Result<Vec<T>> {
        let list = table.get(name);
        let Some(list) = (!list.is_nil()).then(|| expect::table(list, name)).transpose()? else {
            return Ok(Vec::new());
        };
        let one = |index| {
            self.reader.spend(size_of::<Item>())?;
            read(self, expect::table(&list.raw_get(index)?, name)?)
        };
        (1..=list.raw_len()).map(one).collect()
    }

    fn prim(&mut self, table: &Table) -> Result<PrimBlueprint> {
        let table = &Fields::of(table)?;
        let mut inventory = self.each(table, "inventory", Self::item)?;
        for (name, source) in self.field::<BTreeMap<Text, Text>>(table, "scripts")? {
            inventory.push(self.script(Item::new(name, lsl::INVENTORY_SCRIPT, Content::None), &source)?);
        }
        for (name, text) in self.field::<BTreeMap<Text, Text>>(table, "notecards")? {
            let content = Content::Asset(Asset::new(AssetContent::Notecard(text)));
            inventory.push(Item::new(name, lsl::INVENTORY_NOTECARD, content));
        }
        ensure!(inventory.iter().all(|item| !item.name.is_empty()), "an item of inventory needs a name");
        inventory.sort_by(|a, b| a.name.cmp(&b.name));
        let owner = match self.field(table, "owner")? {
            // The caller deals with a root's, and no other counts.
            Datum::Avatar(_) => None,
            name => named("owner", name, &self.nowhere)?,
        };
        Ok(PrimBlueprint {
            name: self.field(table, "name")?,
            description: self.field(table, "description")?,
            position: self.field(table, "position")?,
            rotation: self.field(table, "rotation")?,
            size: self.field(table, "size")?,
            faces: self.field::<Option<i64>>(table, "faces")?.map(|it| it.clamp(0, u16::MAX.into()) as u16),
            owner,
            worn: self.field::<Option<Point>>(table, "worn")?.and_then(|point| point.0),
            children: self.each(table, "children", |drafter, child| drafter.index_of(child.clone()))?,
            inventory,
        })
    }

    fn item(&mut self, table: &Table) -> Result<Item> {
        let table = &Fields::of(table)?;
        let kind = match self.field(table, "type")? {
            Datum::Integer(kind @ 0..256) => kind as i32,
            word => inventory::kind_named(&named::<Text>("the item's type", word, &self.nowhere)?)?,
        };
        let name = self.field::<Option<Text>>(table, "name")?.unwrap_or_default();
        ensure!(!name.is_empty(), "an item of inventory needs a name");
        let key = self.field::<Option<Key>>(table, "key")?.unwrap_or_default();
        let mut item = Item { key, ..Item::new(name, kind, Content::None) };
        self.read_extras(table, &mut item)?;
        item.content = match kind {
            lsl::INVENTORY_SCRIPT => {
                if let Some(source) = self.field::<Option<Text>>(table, "source")? {
                    return self.script(item, &source);
                }
                let LuaValue::String(image) = table.get("image") else {
                    bail!("the item {} needs its source", item.name)
                };
                self.reader.spend(image.as_bytes().len())?;
                Content::Asset(Asset::new(AssetContent::Image(image.as_bytes()[..].into())))
            }
            lsl::INVENTORY_OBJECT => match table.get("object") {
                LuaValue::Table(root) => Content::Nested(self.index_of(root.clone())?),
                _ => bail!("the item {} needs its object", item.name),
            },
            lsl::INVENTORY_NOTECARD if item.extras.flaw.is_none() => {
                let text = self.field::<Option<Text>>(table, "text")?.unwrap_or_default();
                Content::Asset(Asset::new(AssetContent::Notecard(text)))
            }
            _ => Content::None,
        };
        Ok(item)
    }

    fn read_extras(&mut self, table: &Fields, item: &mut Item) -> Result<()> {
        let extras = &mut *item.extras;
        extras.description = self.field(table, "description")?;
        extras.creator = self.field(table, "creator")?;
        extras.position = self.field(table, "position")?;
        extras.flaw = self.field(table, "flaw")?;
        extras.origin = self.field(table, "origin")?;
        extras.is_stopped = self.field::<Option<bool>>(table, "stopped")?.unwrap_or(false);
        extras.memory = self.field::<Option<i64>>(table, "memory")?.map(memory_limit);
        let masks = self.field::<BTreeMap<i32, i32>>(table, "masks")?;
        extras.masks.0 = std::array::from_fn(|mask| masks.get(&(mask as i32)).copied());
        let origin_bytes = extras.origin.as_ref().map_or(0, |origin| origin.len());
        ensure!(origin_bytes <= ORIGIN_BYTES, "a script's path is at most {ORIGIN_BYTES} bytes");
        item.extras.clear_if(|extras| extras.is_blank());
        Ok(())
    }

    /// Gives a script's item its image.
    fn script(&mut self, mut item: Item, source: &str) -> Result<Item> {
        ensure!(!fence::is_overdue(), "Lua ran past its time limit");
        // It must not pass for a file of that name, whose coverage it would add to.
        let origin =
            item.extras.origin.get_or_insert_with(|| format!("<inline>/{:.255}.lsl", item.name).into());
        let source = Source::new(&**origin, source.as_bytes());
        let image = source.compile_alone(&self.glue.language(), &self.cx.declarations())?;
        self.reader.spend(image.len())?;
        item.content = Content::Asset(Asset::new(AssetContent::Image(image.into())));
        Ok(item)
    }
}

/// One that is out of range is refused when a script is loaded with it.
pub(super) fn memory_limit(bytes: i64) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}
