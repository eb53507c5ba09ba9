//! All that glue has registered, in one value, so that a load that fails can put it back. This file has
//! what glue adds to the language, and the functions that answer builtins.

mod callbacks;
mod files;
mod owner;
mod timers;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lunatik_base::{Error, Result, next_serial};
use lunatik_compiler::{Declarations, Declared, is_reserved, parse_signature};
use lunatik_lso::{Builtin, Signature, Value};
use lunatik_state::load::{has_same_types, satisfies};
use mlua::Function;
use rustc_hash::FxHashMap;

use self::callbacks::CallbackTable;
pub(crate) use self::callbacks::{HOOK_NAMES, HookKind, Policy, PolicyKind, Reporter};
pub(crate) use self::files::{GlueFile, Provenance, Rezzed, check_file_count};
pub(crate) use self::owner::{Callback, Owner};
use self::timers::Timers;
pub(crate) use self::timers::{InitialTimers, SavedTimer, Timer};

#[derive(Clone, Default)]
pub(crate) struct Registrations {
    standard: FxHashMap<Builtin, Callback>,
    /// Asked after `standard`, the last first.
    defaults: Vec<Arc<Defaults>>,
    /// Each with its entry in `declarations`, so that a call looks up one name once.
    added: FxHashMap<String, (Declared, Callback)>,
    pub declarations: Arc<Declarations>,
    /// What the host's providers declare, whose builtins the glue may replace by name.
    pub of_host: Arc<Declarations>,
    /// Who declared each constant and event.
    declarers: FxHashMap<String, Owner>,
    /// The builtins that did not come back from a restore, and fault their callers. Each has its owner.
    pub lost: BTreeMap<String, Owner>,
    /// The builtins that a file has replaced from a callback. A restore brings back only the version that it loads with.
    pub late: BTreeMap<String, Owner>,
    /// Those that `eval` has withdrawn, which a file would bring back at a restore.
    pub withdrawn: BTreeSet<String>,
    pub timers: Timers,
    pub callbacks: CallbackTable,
    /// The glue files, whose numbers count from 1.
    pub files: Vec<GlueFile>,
    /// Changes whenever `files` does.
    pub version: u64,
    /// Whose Lua is running.
    pub owner: Cell<Owner>,
}

/// One owner's functions for the builtins that nobody supplies.
#[derive(Clone, Default)]
struct Defaults {
    owner: Owner,
    functions: FxHashMap<Builtin, Callback>,
    /// Those of them that the engine has too.
    hosted: BTreeSet<Builtin>,
}

/// The name in a signature, or a name alone.
fn name_in(text: &str) -> &str {
    text.split('(').next().and_then(|head| head.split_whitespace().next_back()).unwrap_or_default()
}

impl Registrations {
    #[inline]
    pub fn standard(&self, builtin: Builtin) -> Option<&Callback> {
        self.standard.get(&builtin).or_else(|| self.default_for(builtin))
    }

    #[inline(never)]
    pub fn default_for(&self, builtin: Builtin) -> Option<&Callback> {
        self.defaults.iter().rev().find_map(|layer| layer.functions.get(&builtin))
    }

    pub fn add_defaults(&mut self, functions: Vec<(Builtin, Function)>) {
        let owner = self.owner.get();
        let index = self.defaults.iter().position(|layer| layer.owner == owner).unwrap_or_else(|| {
            self.defaults.push(Arc::new(Defaults { owner, ..Defaults::default() }));
            self.defaults.len() - 1
        });
        let layer = Arc::make_mut(&mut self.defaults[index]);
        for (builtin, function) in functions {
            if self.lost.remove(builtin.name()).is_some() {
                self.standard.remove(&builtin);
            }
            layer.hosted.extend(lunatik_engine::implements(builtin).then_some(builtin));
            layer.functions.insert(builtin, Callback { function, owner });
        }
    }

    /// Whether a function takes the place of the host's. A default does not.
    pub fn replaces(&self, signature: &Signature) -> bool {
        let standard =
            Builtin::by_name(&signature.name).filter(|it| has_same_types(it.signature(), signature));
        standard.map_or_else(|| self.import(signature).is_some(), |it| self.standard.contains_key(&it))
    }

    /// The function for an import, unless it has since been withdrawn or given other types.
    #[inline]
    pub fn import(&self, import: &Signature) -> Option<&Callback> {
        let (declared, function) = self.added.get(&import.name)?;
        satisfies(declared, import).then_some(function)
    }

    /// The engine's own builtins that glue has replaced, or that a policy must see.
    pub fn hosted(&self) -> BTreeSet<Builtin> {
        self.standard
            .keys()
            .copied()
            .chain(self.callbacks.watched_builtins())
            .filter(|&builtin| lunatik_engine::implements(builtin))
            .chain(self.defaults.iter().flat_map(|layer| layer.hosted.iter().copied()))
            .collect()
    }

    /// Withdraws all that a file of that name has registered, and gives its number.
    pub fn replace_file(&mut self, mut file: GlueFile) -> Owner {
        let index = self.files.iter().position(|known| known.name == file.name).unwrap_or(self.files.len());
        if let Some(earlier) = self.files.get(index) {
            file.rezzed = earlier.rezzed.clone();
        }
        self.files.splice(index..self.files.len().min(index + 1), [file]);
        self.version = next_serial();
        let (owner, declarations) = (Owner(index as u32 + 1), Arc::make_mut(&mut self.declarations));
        self.standard.retain(|_, callback| callback.owner != owner);
        self.defaults.retain(|layer| layer.owner != owner);
        for (name, _) in self.added.extract_if(|_, (_, callback)| callback.owner == owner) {
            declarations.builtins.remove(&name);
        }
        for (name, _) in self.declarers.extract_if(|_, declarer| *declarer == owner) {
            declarations.constants.remove(&name);
            declarations.events.remove(&name);
        }
        self.lost.retain(|_, known| *known != owner);
        self.late.retain(|_, known| *known != owner);
        self.timers.forget(owner);
        self.callbacks.forget(owner);
        owner
    }

    /// `text` is a name that exists, or a signature. With no function the builtin is withdrawn.
    pub fn builtin(&mut self, text: &str, function: Option<Function>, is_loading: bool) -> Result<()> {
        let (owner, name) = (self.owner.get(), name_in(text));
        let is_late = !is_loading && self.file(owner).is_some() && self.present(name).is_some();
        self.builtin_for(owner, text, function)?;
        _ = if is_late { self.late.insert(name.into(), owner) } else { self.late.remove(name) };
        Ok(())
    }

    pub fn builtin_for(&mut self, owner: Owner, text: &str, function: Option<Function>) -> Result<()> {
        let declared =
            text.contains('(').then(|| parse_signature(text)).transpose().map_err(Error::Argument)?;
        let declared = declared
            .or_else(|| self.of_host.builtins.get(text).filter(|_| !self.added.contains_key(text)).cloned());
        let name = declared.as_ref().map_or(text, |declared| &declared.signature.name).to_owned();
        let is_withdrawn = function.is_none() && owner == Owner::default();
        self.set_builtin(name.clone(), declared, function.map(|function| Callback { function, owner }))?;
        self.lost.remove(&name);
        _ = if is_withdrawn { self.withdrawn.insert(name) } else { self.withdrawn.remove(&name) };
        Ok(())
    }

    fn set_builtin(
        &mut self,
        name: String,
        declared: Option<Declared>,
        function: Option<Callback>,
    ) -> Result<()> {
        let of_host = self.of_host.builtins.get(&name);
        let keeps_types = |builtin: &Builtin| {
            of_host.is_none_or(|own| !own.is_variadic && has_same_types(&own.signature, builtin.signature()))
        };
        if let Some(builtin) = Builtin::by_name(&name).filter(keeps_types) {
            let is_same =
                |new: Declared| !new.is_variadic && has_same_types(&new.signature, builtin.signature());
            ensure!(declared.is_none_or(is_same), "{name} is LSL's own, and stays {}", builtin.signature());
            match function {
                Some(function) => self.standard.insert(builtin, function),
                None => self.standard.remove(&builtin),
            };
            return Ok(());
        }
        if !self.declarations.builtins.contains_key(&name) && of_host.is_none() {
            let advice = "to add one, give its signature, such as \"integer twice(integer n)\"";
            ensure!(declared.is_some(), "there is no builtin named {name:?}; {advice}");
            self.check_free(&name)?;
        }
        let builtins = &mut Arc::make_mut(&mut self.declarations).builtins;
        match function {
            Some(function) => {
                builtins.extend(declared.map(|declared| (name.clone(), declared)));
                let declared = builtins[&name].clone();
                self.added.insert(name, (declared, function));
            }
            None => drop((builtins.remove(&name), self.added.remove(&name))),
        }
        Ok(())
    }

    /// Declares a builtin that has no function here, as the world answers it.
    pub fn declare(&mut self, declared: Declared) -> Result<()> {
        let name = declared.signature.name.clone();
        if !self.declarations.builtins.contains_key(&name) {
            self.check_free(&name)?;
            Arc::make_mut(&mut self.declarations).builtins.insert(name, declared);
        }
        Ok(())
    }

    /// The name or signature of each builtin, with its owner.
    pub fn builtins(&self) -> BTreeMap<String, Owner> {
        let standard = self.defaults.iter().flat_map(|layer| &layer.functions).chain(&self.standard);
        let owner = |name| self.added.get(name).map_or(Owner::EMBEDDED, |(_, callback)| callback.owner);
        let added = self.declarations.builtins.iter().map(|(name, it)| (it.to_string(), owner(name)));
        standard.map(|(builtin, callback)| (builtin.name().into(), callback.owner)).chain(added).collect()
    }

    /// The function that supplies a builtin.
    fn present(&self, name: &str) -> Option<&Callback> {
        match Builtin::by_name(name) {
            Some(builtin) => self.standard(builtin),
            None => self.added.get(name).map(|(_, callback)| callback),
        }
    }

    /// After a restore: supplies `fault` for a builtin that `file` (or `eval`) had supplied, if it is now missing.
    pub fn require(&mut self, text: &str, file: Option<&str>, fault: &Function) {
        if self.owner_for(file) == Owner::EMBEDDED {
            // A name that this state has given another meaning keeps that.
            return parse_signature(text).into_iter().for_each(|declared| _ = self.declare(declared));
        }
        let name = name_in(text);
        let present = self.present(name);
        if file.is_none() && present.is_none() && self.of_host.builtins.contains_key(name) {
            return;
        }
        // If `eval` had replaced a file's builtin, the file's version does not count as restored.
        if present.is_none_or(|present| file.is_none() && present.owner != Owner::default()) {
            let owner = self.owner_for(file);
            if self.builtin_for(owner, text, Some(fault.clone())).is_ok() {
                self.lost.insert(name.into(), owner);
            }
        }
    }

    /// After a restore: declares an event that `file` (or `eval`) had declared, unless its name is in use.
    pub fn require_event(&mut self, text: &str, file: Option<&str>) {
        if parse_signature(text).is_ok_and(|it| self.check_free(&it.signature.name).is_ok()) {
            _ = self.event(self.owner_for(file), text);
        }
    }

    /// The signature of each declared event, with its owner.
    pub fn events(&self) -> BTreeMap<String, Owner> {
        let events = self.declarations.events.iter();
        events.filter_map(|(name, event)| Some((event.to_string(), *self.declarers.get(name)?))).collect()
    }

    pub fn constant_owners(&self) -> impl Iterator<Item = Owner> {
        self.declarations.constants.keys().filter_map(|name| self.declarers.get(name).copied())
    }

    pub fn file(&self, owner: Owner) -> Option<&GlueFile> {
        self.files.get(owner.index())
    }

    pub fn owner_named(&self, file: &str) -> Option<Owner> {
        self.files.iter().position(|known| known.name == file).map(|index| Owner(index as u32 + 1))
    }

    /// The reverse of [`Self::name_of`]. What a file that is gone has supplied is `eval`'s.
    fn owner_for(&self, file: Option<&str>) -> Owner {
        match file {
            Some("") => Owner::EMBEDDED,
            file => file.and_then(|file| self.owner_named(file)).unwrap_or_default(),
        }
    }

    /// Its file's name, which is empty for an embedded module. `eval` has none.
    pub fn name_of(&self, owner: Owner) -> Option<String> {
        (owner != Owner::default())
            .then(|| self.file(owner).map(|file| file.name.clone()).unwrap_or_default())
    }

    pub fn constant(&mut self, name: &str, value: Value) -> Result<()> {
        if !self.declarations.constants.contains_key(name) {
            self.check_free(name)?;
        }
        self.declarers.insert(name.into(), self.owner.get());
        Arc::make_mut(&mut self.declarations).constants.insert(name.into(), value);
        Ok(())
    }

    pub fn event(&mut self, owner: Owner, text: &str) -> Result<()> {
        let Declared { signature, is_variadic } = parse_signature(text).map_err(Error::Argument)?;
        let is_plain = !is_variadic && signature.result.is_none();
        ensure!(is_plain, "the event {} can have no result and no `...`", signature.name);
        if !self.declarations.events.contains_key(&signature.name) {
            self.check_free(&signature.name)?;
        }
        self.declarers.insert(signature.name.clone(), owner);
        Arc::make_mut(&mut self.declarations).events.insert(signature.name.clone(), signature);
        Ok(())
    }

    fn check_free(&self, name: &str) -> Result<()> {
        let Declarations { builtins, constants, events } = &*self.declarations;
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let starts_well = name.bytes().next().is_some_and(|first| !first.is_ascii_digit());
        ensure!(is_word && starts_well, "{name:?} is not a name that LSL allows");
        ensure!(!is_reserved(name), "LSL itself has the name {name}");
        let is_taken =
            builtins.contains_key(name) || constants.contains_key(name) || events.contains_key(name);
        ensure!(!is_taken, "glue has already declared {name} as something else");
        Ok(())
    }
}
