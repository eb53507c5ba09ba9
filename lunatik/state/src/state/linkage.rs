//! The providers that a host has linked into a state, and the route of each builtin to one of them.
//!
//! A route is found when a builtin is first called, and kept until the providers or the glue change.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use lunatik_compiler::Declarations;
use lunatik_engine::{Links, Program};
use lunatik_lso::{Builtin, BuiltinRef, Signature};
use rustc_hash::FxHashMap;

use super::builtins::Builtins;
use super::closure::{Approach, Closure, Route};
use super::context::Context;

/// A host's provider, which any number of states may share.
pub type Provider = Arc<dyn Builtins + Send + Sync>;

/// What a program's code calls in place, and the routes of its imports.
struct Linked {
    links: Links,
    imports: Vec<Option<Route>>,
}

/// By the program's address.
#[derive(Default)]
struct Programs {
    linked: FxHashMap<usize, Linked>,
    /// Those that have gone are dropped when there are so many, so that the sweep is amortised.
    sweep_at: usize,
}

impl Programs {
    #[inline(always)]
    fn of(&mut self, program: &Arc<Program>) -> &mut Linked {
        if self.linked.len() > self.sweep_at {
            self.sweep();
        }
        let unlinked = || Linked { links: Links::new(program), imports: Vec::new() };
        self.linked.entry(Arc::as_ptr(program).addr()).or_insert_with(unlinked)
    }

    #[cold]
    fn sweep(&mut self) {
        self.linked.retain(|_, linked| linked.links.is_live());
        self.sweep_at = 2 * self.linked.len();
    }
}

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
    programs: Programs,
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
        (self.standard, self.programs) = Default::default();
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

    #[inline(always)]
    pub fn links(&mut self, program: &Arc<Program>) -> &mut Links {
        &mut self.programs.of(program).links
    }

    pub fn route(&mut self, cx: Context, program: &Arc<Program>, builtin: BuiltinRef) -> &Route {
        let (routes, index) = match builtin {
            BuiltinRef::Standard(builtin) => (&mut self.standard, usize::from(builtin.number())),
            BuiltinRef::Import(index) => (&mut self.programs.of(program).imports, usize::from(index)),
        };
        routes.resize_with(routes.len().max(index + 1), || None);
        routes[index].get_or_insert_with(|| {
            find_route(&self.providers, cx, program.image().builtin_signature(builtin))
        })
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
    Route { target: target.or_else(of_world), delay }
}
