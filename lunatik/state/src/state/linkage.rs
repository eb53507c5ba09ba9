//! The providers that a host has linked into a state, and the route of each builtin to one of them.
//!
//! A route is found when a builtin is first called, and kept until the providers or the glue change.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use lunatik_compiler::Declarations;
use lunatik_engine::Program;
use lunatik_lso::{Builtin, BuiltinRef, Signature};
use rustc_hash::FxHashMap;

use super::builtins::Builtins;
use super::closure::{Approach, Closure, Route};
use super::context::Context;

/// A host's provider, which any number of states may share.
pub type Provider = Arc<dyn Builtins + Send + Sync>;

/// The routes of one program's imports. The weak handle keeps the program's address from being used again.
#[derive(Default)]
struct Imports(Weak<Program>, Vec<Option<Route>>);

#[derive(Default)]
pub(crate) struct Linkage {
    /// The newest is asked first. One that has a name is replaced by the next of that name.
    providers: Vec<(Provider, Option<String>)>,
    /// Those of all the providers.
    pub declarations: Arc<Declarations>,
    /// The glue's declarations when they were last merged with those, and the result.
    merged: Option<(Arc<Declarations>, Arc<Declarations>)>,
    /// The engine's own builtins that the providers replace, and those that the glue replaces or watches.
    pub hosted: [BTreeSet<Builtin>; 2],
    /// The sleep that a provider asked for when the glue called it.
    pub pending_delay: Option<Duration>,
    /// By the builtin's number.
    standard: Vec<Option<Route>>,
    /// Those of the program that called last, and the others by address.
    current: Imports,
    others: FxHashMap<usize, Imports>,
}

fn overlay(under: &mut Declarations, over: &Declarations) {
    under.builtins.extend(over.builtins.clone());
    under.constants.extend(over.constants.clone());
    under.events.extend(over.events.clone());
}

impl Linkage {
    /// Returns the provider that it replaces.
    pub fn add(&mut self, provider: Provider, name: Option<String>) -> Option<Provider> {
        overlay(Arc::make_mut(&mut self.declarations), &provider.declarations());
        let own = self.declarations.builtins.keys().filter_map(|name| Builtin::by_name(name));
        (self.hosted[0], self.merged) = (own.filter(|&it| lunatik_engine::implements(it)).collect(), None);
        let replaced = self.providers.iter().position(|(_, known)| name.is_some() && *known == name);
        self.providers.push((provider, name));
        self.forget_routes();
        replaced.map(|index| self.providers.remove(index).0)
    }

    pub fn has_providers(&self) -> bool {
        !self.providers.is_empty()
    }

    pub fn forget_routes(&mut self) {
        (self.standard, self.current, self.others) = Default::default();
    }

    /// The providers' declarations, under the glue's.
    pub fn declarations_with(&mut self, glue: Arc<Declarations>) -> Arc<Declarations> {
        if self.providers.is_empty() {
            return glue;
        }
        self.merged.take_if(|(known, _)| !Arc::ptr_eq(known, &glue));
        let merge = || {
            let mut merged = (*self.declarations).clone();
            overlay(&mut merged, &glue);
            (glue, Arc::new(merged))
        };
        self.merged.get_or_insert_with(merge).1.clone()
    }

    pub fn delay(&self, signature: &Signature) -> Option<Duration> {
        self.providers.iter().rev().find_map(|(provider, _)| provider.delay(signature))
    }

    /// The route, if it has been found. An import is one of the program that called last.
    #[inline(always)]
    pub fn known_route(&self, builtin: BuiltinRef) -> Option<&Route> {
        match builtin {
            BuiltinRef::Standard(builtin) => self.standard.get(usize::from(builtin.number()))?.as_ref(),
            BuiltinRef::Import(index) => self.current.1.get(usize::from(index))?.as_ref(),
        }
    }

    /// Finds the route if need be. It is then [known](Self::known_route).
    pub fn route(&mut self, cx: Context, program: &Arc<Program>, builtin: BuiltinRef) -> &Route {
        if self.current.0.as_ptr() != Arc::as_ptr(program) && !program.image().imports().is_empty() {
            self.switch_to(program);
        }
        let (routes, index) = match builtin {
            BuiltinRef::Standard(builtin) => (&mut self.standard, usize::from(builtin.number())),
            BuiltinRef::Import(index) => (&mut self.current.1, usize::from(index)),
        };
        routes.resize_with(routes.len().max(index + 1), || None);
        routes[index].get_or_insert_with(|| {
            find_route(&self.providers, cx, program.image().builtin_signature(builtin))
        })
    }

    fn switch_to(&mut self, program: &Arc<Program>) {
        let next = self.others.remove(&Arc::as_ptr(program).addr()).unwrap_or_else(|| {
            // Only before the map would grow, so that the sweep is amortised.
            if self.others.len() == self.others.capacity() {
                self.others.retain(|_, imports| imports.0.strong_count() > 0);
            }
            Imports(Arc::downgrade(program), Vec::new())
        });
        let last = std::mem::replace(&mut self.current, next);
        self.others.insert(last.0.as_ptr().addr(), last);
    }
}

#[cold]
fn find_route(providers: &[(Provider, Option<String>)], cx: Context, signature: &Signature) -> Route {
    let (mut newest_first, glue) = (providers.iter().map(|(it, _)| it).rev(), cx.existing_glue());
    let delay = newest_first.clone().find_map(|provider| provider.delay(signature));
    let target = newest_first.find_map(|provider| {
        let binding = provider.bind(signature)?;
        let approach = match &glue {
            Some(glue) if glue.bind(signature).is_some() => Approach::ThroughGlue,
            Some(glue) if glue.watches_call(&signature.name) => Approach::AfterStop,
            _ if binding.is_reentrant => Approach::AfterStop,
            _ => Approach::InPlace,
        };
        let (shared, slot) = (provider.clone(), binding.slot);
        Some((
            approach,
            provider.closure(slot).unwrap_or_else(|| Closure::new(move |caller| shared.call(slot, caller))),
        ))
    });
    let of_world = || {
        let world = cx.state.engine().world.as_ref().filter(|_| cx.existing_world().is_some())?;
        let is_of_glue = glue.as_ref().is_some_and(|glue| {
            glue.bind(signature).is_some()
                || glue.has_default(signature)
                || glue.watches_call(&signature.name)
        });
        let binding = world.bind(signature).filter(|it| !it.is_reentrant && !is_of_glue)?;
        Some((Approach::World, world.closure(binding.slot)?))
    };
    Route::new(target.or_else(of_world), delay)
}
