//! What a state's lock guards, and the proof that this thread holds it.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, Ref, RefCell, RefMut};
use std::ptr;
use std::sync::Arc;

use lunatik_base::{Allow, Error, Result};
use lunatik_compiler::Declarations;

use super::State;
use super::core::Core;
use super::glue::Glue;
use super::linkage::Linkage;
use super::parts::HostLock;
use super::world::{Urgency, World, WorldFactory};
use crate::script_id::ScriptId;

pub(crate) struct Guarded {
    /// Never borrowed while glue runs or allocates, since glue may call back in.
    pub core: RefCell<Core>,
    /// Made on first use.
    pub glue: RefCell<Option<Box<dyn Glue>>>,
    /// Likewise.
    pub world: OnceCell<Box<dyn World>>,
    /// Its type, while it is in use. One that only a failed load has needed is kept, empty, and counts as none.
    world_type: Cell<Option<TypeId>>,
    /// That of the world's effects which wait.
    pub urgency: Cell<Urgency>,
    /// Borrowed while a provider is called in place, which cannot enter the state.
    pub linkage: RefCell<Linkage>,
    /// Whether it has any provider, or a world.
    pub is_linked: Cell<bool>,
    /// How many guards the holder has.
    pub depth: Cell<u32>,
    /// Held while `depth` is above 0, and given up when the state is emptied.
    pub host_lock: RefCell<Option<Box<dyn HostLock>>>,
    /// Whether it ever had one.
    has_host_lock: bool,
}

impl Guarded {
    pub fn new(core: Core, host_lock: Option<Box<dyn HostLock>>) -> Self {
        Self {
            core: core.into(),
            glue: None.into(),
            world: OnceCell::new(),
            world_type: None.into(),
            urgency: Urgency::None.into(),
            linkage: RefCell::default(),
            is_linked: false.into(),
            depth: 0.into(),
            has_host_lock: host_lock.is_some(),
            host_lock: host_lock.into(),
        }
    }

    /// Counts one more guard. The first takes the host's lock.
    #[inline(always)]
    pub fn enter(&self) {
        if self.depth.replace(self.depth.get() + 1) == 0
            && self.has_host_lock
            && let Some(lock) = &*self.host_lock.borrow()
        {
            lock.lock();
        }
    }

    #[inline(always)]
    pub fn leave(&self) {
        if self.depth.replace(self.depth.get() - 1) == 1
            && self.has_host_lock
            && let Some(lock) = &*self.host_lock.borrow()
        {
            lock.unlock();
        }
    }
}

/// Proof that this thread holds a state's lock, and the way to all that is behind it. Every operation on a
/// locked state is a function that takes one.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub state: &'a State,
    pub(crate) guarded: &'a Guarded,
}

impl<'a> Context<'a> {
    #[inline]
    pub fn core(self) -> RefMut<'a, Core> {
        self.guarded.core.borrow_mut()
    }

    #[inline]
    pub(crate) fn linkage(self) -> RefMut<'a, Linkage> {
        self.guarded.linkage.borrow_mut()
    }

    /// What the state's glue and its scripts may use.
    pub fn allowed(self) -> Allow {
        self.core().granted.with(self.state.engine().config.allow)
    }

    /// Comes before any use of HTTP.
    pub fn check_http(self) -> Result<()> {
        if self.allowed().net { Ok(()) } else { Err(Error::Argument("HTTP needs --allow net".into())) }
    }

    /// Comes before sending anything out, as the state may be running on another node by now.
    pub fn check_presence(self) -> Result<()> {
        match self.state.lacks_lease() || self.state.is_closed() {
            true => Err(Error::Argument("the state has been stopped here".into())),
            false => Ok(()),
        }
    }

    /// The state's glue, if it has any yet.
    #[inline]
    pub fn existing_glue(self) -> Option<Ref<'a, dyn Glue>> {
        Ref::filter_map(self.guarded.glue.borrow(), Option::as_deref).ok()
    }

    /// The state's glue, made if need be.
    #[inline]
    pub fn glue(self) -> Result<Ref<'a, dyn Glue>> {
        self.existing_glue().map_or_else(|| self.make_glue(), Ok)
    }

    #[cold]
    fn make_glue(self) -> Result<Ref<'a, dyn Glue>> {
        let lacking = || Error::Argument("that needs Lua, and this build lacks the feature `lua`".into());
        let glue = self.state.0.glue_factory.as_ref().ok_or_else(lacking)?.make(self)?;
        self.guarded.glue.replace(Some(glue));
        self.glue()
    }

    /// The state's world, if it has one yet.
    #[inline]
    pub fn existing_world(self) -> Option<&'a dyn World> {
        self.guarded.world.get().filter(|_| self.guarded.world_type.get().is_some()).map(Box::as_ref)
    }

    /// The same as its own type. Unlike a downcast, this calls nothing.
    #[inline(always)]
    pub fn world_as<T: World>(self) -> Option<&'a T> {
        // SAFETY: the type is noted only of a world that is there, and that is never replaced.
        let world = || unsafe { &*ptr::from_ref(&**self.guarded.world.get().unwrap_unchecked()).cast() };
        (self.guarded.world_type.get() == Some(TypeId::of::<T>())).then(world)
    }

    /// The state's world, made if need be. The error says that `what` needs it.
    pub fn world(self, what: &str) -> Result<&'a dyn World> {
        let factory = self.state.engine().world.as_ref().ok_or_else(|| Error::NoWorld(what.into()))?;
        Ok(self.existing_world().unwrap_or_else(|| self.make_world(&**factory)))
    }

    #[cold]
    fn make_world(self, factory: &dyn WorldFactory) -> &'a dyn World {
        let world = self.guarded.world.get_or_init(|| factory.make(self));
        self.core().journal.iter().for_each(|_| _ = world.begin());
        self.guarded.is_linked.set(true);
        self.use_world(true);
        self.existing_glue().inspect(|glue| glue.subscribe_to_world(self));
        &**world
    }

    pub(crate) fn use_world(self, is_in_use: bool) {
        let world = self.guarded.world.get().filter(|_| is_in_use);
        self.guarded.world_type.set(world.map(|world| (&**world as &dyn Any).type_id()));
        self.linkage().forget_routes();
        let core = &mut *self.core();
        core.has_world = is_in_use;
        core.subscribe(core.subscriptions);
    }

    /// Notes that the world has effects to deliver.
    #[inline]
    pub fn expect_effects(self, urgency: Urgency) {
        self.guarded.urgency.set(urgency.max(self.guarded.urgency.get()));
    }

    #[inline(always)]
    pub(crate) fn has_effects(self) -> bool {
        self.guarded.urgency.get() != Urgency::None
    }

    /// Has the world deliver its effects, and book its next action. The `sender` is the script that has just stopped.
    #[inline(never)]
    pub fn deliver_effects(self, sender: Option<ScriptId>) {
        self.guarded.urgency.set(Urgency::None);
        self.existing_world().inspect(|world| world.deliver(self, sender));
    }

    /// What has been added to the language in this state.
    pub fn declarations(self) -> Arc<Declarations> {
        let mut linkage = self.linkage();
        match self.existing_glue() {
            Some(glue) => linkage.declarations_with(glue.declarations()),
            None => linkage.declarations.clone(),
        }
    }

    /// Writes all that has changed, if the state has storage. After a failure none of it is stored.
    pub fn persist(self) -> Result<()> {
        self.existing_world().inspect(|world| world.adopt(self));
        self.state.storage().map_or(Ok(()), |storage| storage.commit(self))
    }

    /// For a change that must not be refused for want of disk. The next checkpoint reports the failure.
    pub fn persist_if_possible(self) {
        let _ = self.persist();
    }

    /// Has the next checkpoint write the glue and its data, whatever is stored now.
    pub fn invalidate_stored_glue(self) {
        self.state.storage().inspect(|storage| storage.invalidate_glue());
    }
}
