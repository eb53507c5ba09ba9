//! A native world in the making, with what each of the old tables has become in it.

use lunatik_world_model::{Account, Asset, Charge, ScriptRef, World};
use rustc_hash::{FxHashMap, FxHashSet};

use super::datum::Datum;

/// Gives the image of a source, by the name of its file and its text.
pub(super) type Compile<'a> = &'a dyn Fn(&str, &[u8]) -> Option<Vec<u8>>;

/// Its maps go by [`Datum::id`].
pub(super) struct Builder<'a> {
    pub world: World,
    /// The names of the scripts that have come, and have no place yet.
    pub unplaced: FxHashSet<&'a str>,
    /// What each script has in the world, by its name, if it was loaded.
    pub holdings: FxHashMap<&'a str, Datum<'a>>,
    /// The scripts that have their places. The numbers mean nothing outside this world.
    pub scripts: FxHashMap<&'a str, ScriptRef>,
    /// With their kind, as one string could be a notecard and a script's source.
    pub assets: FxHashMap<(usize, i32), Option<Asset>>,
    pub accounts: FxHashMap<usize, Account>,
    pub compile: Compile<'a>,
}

impl<'a> Builder<'a> {
    pub fn place(&mut self, script: &'a str) {
        self.scripts.insert(script, ScriptRef(self.scripts.len() as u64));
    }

    pub fn account(&mut self, old: Datum) -> Option<Account> {
        Some(self.accounts.entry(old.id()?).or_insert_with(|| Account::new(self.world.new_serial())).clone())
    }

    /// What another than its `holder`'s account pays for a thing.
    pub fn charge(&mut self, thing: Datum, holder: Datum) -> Option<Charge> {
        let payer = thing.get("payer").table().filter(|payer| payer.id() != holder.get("account").id())?;
        Some((self.account(payer)?, thing.get("charge").count()?).into())
    }

    /// The script that a handle names, if it is in a prim.
    pub fn script(&self, handle: Datum) -> Option<ScriptRef> {
        let (name, _) = handle.script().filter(|&(_, is_loaded)| is_loaded)?;
        self.scripts.get(name).copied().filter(|&script| self.world.prim_of(script).is_some())
    }
}
