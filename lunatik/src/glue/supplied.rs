//! All that glue has registered, in one value, so that a load that fails can put it back. This file has
//! what glue adds to the language, and the functions that answer builtins.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_compiler::{Declarations, Declared, is_reserved, parse_signature};
use lunatik_lso::{Builtin, Signature, Value};
use mlua::Function;
use rustc_hash::FxHashMap;

use super::archive::GlueFile;
use super::callbacks::Callbacks;
use super::hooks::Hooks;
use super::owners::{Callback, Owner, next_serial};
use super::policies::Policies;
use crate::{Error, Result};

#[derive(Clone, Default)]
pub(super) struct Supplied {
    standard: FxHashMap<Builtin, Callback>,
    /// Beneath those, from the bottom up.
    defaults: Vec<Arc<Defaults>>,
    /// Each with its entry in `declarations`, so that a call looks up one name once.
    added: FxHashMap<String, (Declared, Callback)>,
    pub declarations: Arc<Declarations>,
    /// Who declared each constant and event.
    declarers: FxHashMap<String, Owner>,
    pub callbacks: Callbacks,
    pub servers: super::network::Servers,
    pub policies: Policies,
    pub hooks: Hooks,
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

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::Argument(reason))
}

fn has_same_types(a: &Signature, b: &Signature) -> bool {
    a.result == b.result && a.parameters.iter().eq(&b.parameters)
}

/// Whether an image's import is a call that the declaration allows.
pub(crate) fn satisfies(declared: &Declared, import: &Signature) -> bool {
    let own = &declared.signature;
    has_same_types(own, import)
        || declared.is_variadic
            && own.result == import.result
            && import.parameters.starts_with(&own.parameters)
}

impl Supplied {
    #[inline]
    pub fn standard(&self, builtin: Builtin) -> Option<&Callback> {
        self.standard.get(&builtin).or_else(|| self.beneath(builtin))
    }

    #[inline(never)]
    fn beneath(&self, builtin: Builtin) -> Option<&Callback> {
        self.defaults.iter().rev().find_map(|layer| layer.functions.get(&builtin))
    }

    pub fn add_defaults(&mut self, functions: Vec<(Builtin, Function)>) {
        let owner = self.owner.get();
        let index = self.defaults.iter().position(|layer| layer.owner == owner).unwrap_or_else(|| {
            let index = if owner == Owner::WORLD { 0 } else { self.defaults.len() };
            self.defaults.insert(index, Arc::new(Defaults { owner, ..Defaults::default() }));
            index
        });
        let layer = Arc::make_mut(&mut self.defaults[index]);
        for (builtin, function) in functions {
            layer.hosted.extend(lunatik_engine::implements(builtin).then_some(builtin));
            layer.functions.insert(builtin, Callback { function, owner });
        }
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
            .chain(self.policies.watched())
            .filter(|&builtin| lunatik_engine::implements(builtin))
            .chain(self.defaults.iter().flat_map(|layer| layer.hosted.iter().copied()))
            .collect()
    }

    /// Withdraws all that a file of that name has registered, and gives its number.
    pub fn replace_file(&mut self, file: GlueFile) -> Owner {
        let index = self.files.iter().position(|known| known.name == file.name).unwrap_or(self.files.len());
        self.files.splice(index..self.files.len().min(index + 1), [file]);
        self.version = next_serial();
        self.hooks.forget(Owner(index as u32 + 1));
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
        self.callbacks.forget(owner);
        self.servers.forget(owner);
        self.policies.forget(owner);
        owner
    }

    /// `text` is a name that exists, or a signature. With no function the builtin is withdrawn.
    pub fn builtin(&mut self, text: &str, function: Option<Function>) -> Result<()> {
        let function = function.map(|function| Callback { function, owner: self.owner.get() });
        let declared =
            text.contains('(').then(|| parse_signature(text)).transpose().map_err(Error::Argument)?;
        let name = declared.as_ref().map_or(text, |declared| &declared.signature.name).to_owned();
        if let Some(builtin) = Builtin::by_name(&name) {
            if declared
                .is_some_and(|new| new.is_variadic || !has_same_types(&new.signature, builtin.signature()))
            {
                return refuse(format!("{name} is LSL's own, and stays {}", builtin.signature()));
            }
            match function {
                Some(function) => self.standard.insert(builtin, function),
                None => self.standard.remove(&builtin),
            };
            return Ok(());
        }
        if !self.added.contains_key(&name) {
            if declared.is_none() {
                return refuse(format!(
                    "there is no builtin named {name:?}; to add one, give its signature, such as \"integer twice(integer n)\""
                ));
            }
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

    pub fn constant(&mut self, name: &str, value: Value) -> Result<()> {
        if !self.declarations.constants.contains_key(name) {
            self.check_free(name)?;
        }
        self.declarers.insert(name.into(), self.owner.get());
        Arc::make_mut(&mut self.declarations).constants.insert(name.into(), value);
        Ok(())
    }

    pub fn event(&mut self, text: &str) -> Result<()> {
        let Declared { signature, is_variadic } = parse_signature(text).map_err(Error::Argument)?;
        if is_variadic || signature.result.is_some() {
            return refuse(format!("the event {} can have no result and no `...`", signature.name));
        } else if !self.declarations.events.contains_key(&signature.name) {
            self.check_free(&signature.name)?;
        }
        self.declarers.insert(signature.name.clone(), self.owner.get());
        Arc::make_mut(&mut self.declarations).events.insert(signature.name.clone(), signature);
        Ok(())
    }

    fn check_free(&self, name: &str) -> Result<()> {
        let Declarations { builtins, constants, events } = &*self.declarations;
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_word || name.bytes().next().is_none_or(|first| first.is_ascii_digit()) {
            refuse(format!("{name:?} is not a name that LSL allows"))
        } else if is_reserved(name) {
            refuse(format!("LSL itself has the name {name}"))
        } else if builtins.contains_key(name) || constants.contains_key(name) || events.contains_key(name) {
            refuse(format!("glue has already declared {name} as something else"))
        } else {
            Ok(())
        }
    }
}
