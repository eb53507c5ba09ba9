//! Brings in a world that release 0.1.0 stored. That was Lua data, in `lunatik.store.world` and each `script.store.world`.
//!
//! The data never reaches Lua. It becomes the world's records, which are then restored as any others are, and glue gets
//! the rest. A store keeps the old data until one checkpoint writes both, so a crash only has this done again.

mod agenda;
mod avatars;
mod builder;
mod datum;
mod graph;
mod items;
mod objects;
mod prims;
mod region;
mod residents;

use lunatik_base::{Result, malformed};
use lunatik_files::Source;
use lunatik_lso::lsl;
use lunatik_state::{Arrival, Context, Occasion, ScriptId, restore};
use lunatik_world::{Record, rules, supervise};
use lunatik_world_model::{Content, Item, World};
use rustc_hash::FxHashSet;

use self::builder::{Builder, Compile};
use self::datum::Datum;
use self::graph::Graph;
use crate::glue::Glue;

/// The key `world`, as saved data spells it the first time.
const MARK: &[u8] = b"\x05\x05world";
/// What one reading may cost, in pairs and bytes: so much for each byte of the data, and so much more. What the host
/// itself has stored may share more than a stranger's may.
const WORK_PER_BYTE: usize = 256;
const FOREIGN_WORK: usize = 32 << 20;
const OWN_WORK: usize = 1 << 30;

/// An arrival whose data holds such a world.
pub(crate) struct OldWorld<'a> {
    arrival: &'a Arrival<'a>,
    occasion: Occasion,
    graph: Graph<'a>,
}

impl<'a> OldWorld<'a> {
    pub fn find(arrival: &'a Arrival<'a>, occasion: Occasion) -> Result<Option<Self>> {
        if !arrival.data.windows(MARK.len()).any(|bytes| bytes == MARK) {
            return Ok(None);
        }
        let found = Self { arrival, occasion, graph: Graph::parse(arrival.data)? };
        // Glue may use the name for data of its own.
        let is_world = found.read(|root| match arrival.only {
            Some(_) => Ok(arrival.world.is_empty() && holdings(root).next().is_some()),
            None => {
                Ok(["prims", "avatar_list", "agenda"].iter().all(|&it| data(root).get(it).table().is_some()))
            }
        })?;
        Ok(is_world.then_some(found))
    }

    /// The saved data without the world's.
    pub fn other_data(&self) -> Result<Vec<u8>> {
        let stores = self.read(|root| {
            let own = root.get("store").id().filter(|_| self.arrival.only.is_none());
            Ok(FxHashSet::from_iter(holdings(root).filter_map(|(_, store)| store.id()).chain(own)))
        })?;
        Ok(self.graph.write(|table, key| key == b"world" && stores.contains(&table)))
    }

    /// Does for it what [`restore::place_world`] does for records.
    pub fn place(&self, glue: &Glue, cx: Context, ids: &[ScriptId]) -> Result<()> {
        cx.world("what was saved")?;
        let (language, declarations) = (glue.language(), cx.declarations());
        let compile =
            |file: &str, text: &[u8]| Source::new(file, text).compile_alone(&language, &declarations).ok();
        let records = self.read(|root| match self.arrival.only {
            Some(only) => Ok(only.iter().flat_map(|(name, _)| traveller(root, name)).collect()),
            None => self.whole(root, &compile),
        })?;
        if !self.arrival.world.is_empty() {
            // A state that was suspended for a damaged record has stored its world, but not its data. Those go.
            restore::place_world(cx, self.arrival, self.occasion, ids)?;
        }
        let world = &Vec::from_iter(records.iter().map(|(key, value)| (&key[..], Some(&value[..]))));
        // On no occasion does a store have these yet.
        restore::place_world(cx, &Arrival { world, ..*self.arrival }, Occasion::Restore, ids)
    }

    /// Completes a load that had yet to delete the objects that it replaced.
    pub fn delete_replaced(&self, cx: Context) -> Result<()> {
        let roots = self.read(|root| Ok(agenda::replaced(data(root))))?;
        supervise(cx, |supervisor| {
            for key in roots {
                let Some(root) = supervisor.find_prim(key) else { continue };
                rules::inventory::forget_cards(supervisor, root.object);
                rules::objects::delete(supervisor, root.object);
            }
            Ok(())
        })
    }

    fn read<'s, T>(&'s self, work: impl FnOnce(Datum<'s>) -> Result<T>) -> Result<T> {
        let spare = if self.occasion.is_foreign() { FOREIGN_WORK } else { OWN_WORK };
        self.graph.allow(self.arrival.data.len().saturating_mul(WORK_PER_BYTE).saturating_add(spare));
        let result = work(Datum::root(&self.graph));
        if self.graph.is_exhausted() {
            Err(malformed("its world names the same data too often"))
        } else {
            result
        }
    }

    fn whole<'s>(&'s self, root: Datum<'s>, compile: Compile<'s>) -> Result<Vec<Record>> {
        let (data, (scripts, assets, accounts)) = (data(root), Default::default());
        let builder = &mut Builder {
            world: World::new(data.get("random").integer().unwrap_or(0) as u64, false),
            unplaced: self.arrival.scripts.iter().map(|script| script.record.name).collect(),
            holdings: holdings(root).map(|(name, store)| (name, store.get("world"))).collect(),
            scripts,
            assets,
            accounts,
            compile,
        };
        region::add(&mut builder.world, data);
        avatars::add_all(builder, data)?;
        objects::add_all(builder, data)?;
        items::cards(builder, data.get("notecards"), data.get("prims").pairs().map(|(_, prim)| prim));
        avatars::queue_requests(builder, data);
        agenda::add_all(builder, data);
        Ok(lunatik_world::records_of(&builder.world, data.get("now").seconds().unwrap_or_default()))
    }
}

fn data(root: Datum<'_>) -> Datum<'_> {
    root.get("store").get("world")
}

/// The name and the store of each script that was loaded, and in a prim.
fn holdings(root: Datum<'_>) -> impl Iterator<Item = (&str, Datum<'_>)> {
    root.get("scripts").pairs().filter_map(|(script, store)| {
        let ((name, is_loaded), own) = (script.script()?, store.get("world"));
        (is_loaded && !own.get("prim").key().is_null() && own.get("name").is_true()).then_some((name, store))
    })
}

/// A script that was saved alone took along what it held, but not its prim.
fn traveller(root: Datum, name: &str) -> Vec<Record> {
    let Some(own) = holdings(root).next().map(|(_, store)| store.get("world")) else { return Vec::new() };
    let mut resident = residents::resident(own);
    (resident.script_name, resident.name) = (name.into(), own.get("name").text().unwrap_or_default());
    if let Some(extras) = resident.extras.get_mut() {
        extras.permissions.request.iter_mut().for_each(|request| request.serial = Some(0));
        // They are by another world's clock.
        extras.http_errors.clear();
    }
    let item = Item::new(resident.name.clone(), lsl::INVENTORY_SCRIPT, Content::Loaded(resident.script));
    vec![lunatik_world::record_of_traveller(own.get("prim").key(), item, resident)]
}
