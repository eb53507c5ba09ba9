//! A world, with its clock and its outbox. This is all that a builtin can reach while its script is running.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::Broadcast;
use lunatik_lso::{Event, Value};
use lunatik_state::{Engine, ScriptId, Urgency};
use lunatik_world_model::{Action, Appointment, ObjectId, PrimId, ScriptRef, World};

use crate::http::Http;
use crate::outbox::{Command, Effect, Outbox};
use crate::signal::{Listener, Signal, Topic};

/// One frame of a region.
pub const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 45);

/// The fuel for each script that an event is posted to.
const POST_FUEL: usize = 60;

/// The script that calls a builtin, and the prim that it is in.
#[derive(Clone, Copy)]
pub struct Me {
    pub script: ScriptRef,
    pub prim: PrimId,
}

impl Me {
    #[inline]
    pub fn object(self) -> ObjectId {
        self.prim.object
    }
}

#[inline]
pub fn script_ref(id: ScriptId) -> ScriptRef {
    ScriptRef(id.to_bits() as u64)
}

#[inline]
pub fn script_id(script: ScriptRef) -> ScriptId {
    ScriptId::from_bits(script.0 as i64)
}

/// It dereferences to its [`World`].
pub struct Simulator {
    world: World,
    engine: Arc<Engine>,
    /// What the host's clock and the world's showed at one moment. The host's starts again with each host.
    epoch: (Duration, Duration),
    pub(crate) outbox: Box<Outbox>,
    pub http: Http,
    /// Fuel that the builtin in hand has yet to pay.
    work: usize,
    /// Whether chat and dialogs are only signalled, and not printed.
    pub is_quiet: bool,
    /// The builtins of which it has said that they are only recorded.
    pub(crate) warned_of: BTreeSet<&'static str>,
    pub(crate) listener: Option<Listener>,
    /// A bit for each topic that the listener wants.
    topics: u32,
    /// The scripts that have no prim yet, each after the number of its home. `None` until somebody asks.
    pub(crate) homeless: Option<BTreeSet<(u32, ScriptRef)>>,
}

impl Simulator {
    pub(crate) fn new(engine: Arc<Engine>, seed: u64, is_stored: bool, http: Http) -> Self {
        Self {
            world: World::new(seed, is_stored),
            epoch: (engine.clock.now(), Duration::ZERO),
            engine,
            outbox: Box::default(),
            http,
            work: 0,
            is_quiet: false,
            warned_of: BTreeSet::new(),
            listener: None,
            topics: 0,
            homeless: None,
        }
    }

    /// For how long this world has run, on any host.
    pub fn now(&self) -> Duration {
        self.engine.clock.now().saturating_sub(self.epoch.0).saturating_add(self.epoch.1)
    }

    /// Sets the world's clock, for a world that has come from somewhere else.
    pub fn set_now(&mut self, now: Duration) {
        self.epoch = (self.engine.clock.now(), now);
    }

    /// When the host's clock will show that time of the world's.
    fn host_time(&self, time: Duration) -> Duration {
        time.saturating_sub(self.epoch.1).saturating_add(self.epoch.0)
    }

    /// The time since 1970 began, in UTC.
    pub fn unix_time(&self) -> Duration {
        self.engine.clock.unix_time()
    }

    /// Puts an action off. An object that holds it pays for it, and takes it along.
    pub fn after(
        &mut self,
        holder: impl Into<Option<ObjectId>>,
        delay: Duration,
        action: Action,
    ) -> Appointment {
        let due = self.now().saturating_add(delay);
        self.world.schedule(holder.into(), due, action)
    }

    /// Charges the calling script for work that grows with the world. A unit is about a nanosecond.
    #[inline]
    pub fn spend(&mut self, fuel: usize) {
        self.work += fuel;
    }

    #[inline]
    pub(crate) fn take_work(&mut self) -> usize {
        std::mem::take(&mut self.work)
    }

    /// How soon the state must have it deliver its effects and book its next action.
    #[inline]
    pub(crate) fn urgency(&self) -> Urgency {
        self.outbox.urgency().max(if self.world.has_agenda_changed() | self.http.steps.has_changed() {
            Urgency::AtNextStop
        } else {
            Urgency::None
        })
    }

    /// When it next has something to do, by the host's clock.
    pub(crate) fn take_next_wake(&mut self) -> Option<Duration> {
        let times = [self.world.take_next_due(), self.http.steps.take_next_due()];
        times.into_iter().flatten().min().map(|due| self.host_time(due))
    }

    /// Posts an event to the scripts that `choose` adds to the vector. It is made only if there are any.
    #[inline(always)]
    pub fn broadcast(
        &mut self,
        choose: impl FnOnce(&World, &mut Vec<ScriptRef>),
        make: impl FnOnce(&World) -> Option<Broadcast>,
    ) {
        let start = self.outbox.audience.len();
        choose(&self.world, &mut self.outbox.audience);
        if self.outbox.audience.len() > start {
            self.work += POST_FUEL * (self.outbox.audience.len() - start);
            self.outbox.post(start, make(&self.world).expect("the arguments suit the event"));
        }
    }

    /// The same for plain values.
    #[inline]
    pub fn post_to<const N: usize>(
        &mut self,
        choose: impl FnOnce(&World, &mut Vec<ScriptRef>),
        event: Event,
        arguments: impl FnOnce(&World) -> [Value; N],
        detail: Option<Value>,
    ) {
        self.broadcast(choose, |world| Broadcast::new(event, &mut arguments(world), detail));
    }

    pub fn post<const N: usize>(&mut self, script: ScriptRef, event: Event, arguments: [Value; N]) {
        self.post_to(|_, audience| audience.push(script), event, |_| arguments, None);
    }

    /// Posts to every script of those prims.
    #[inline]
    pub fn post_prims<const N: usize>(
        &mut self,
        prims: impl IntoIterator<Item = PrimId>,
        event: Event,
        arguments: [Value; N],
    ) {
        let choose = |world: &World, audience: &mut Vec<_>| {
            let scripts = prims.into_iter().flat_map(|prim| &world[prim].scripts).map(|it| it.script);
            scripts.filter(|&script| world.may_handle(script, event)).for_each(|it| audience.push(it));
        };
        self.post_to(choose, event, |_| arguments, None);
    }

    pub fn post_prim<const N: usize>(&mut self, prim: PrimId, event: Event, arguments: [Value; N]) {
        self.post_prims([prim], event, arguments);
    }

    pub fn post_object<const N: usize>(&mut self, object: ObjectId, event: Event, arguments: [Value; N]) {
        self.post_prims(self.world.prims(object), event, arguments);
    }

    /// Posts arguments that were stored, and so may not suit the event. Then it is dropped.
    pub(crate) fn post_stored(&mut self, scripts: &[ScriptRef], event: u8, arguments: &[Value]) {
        let start = self.outbox.audience.len();
        if let Some(broadcast) =
            Event::by_bit(event).and_then(|event| Broadcast::new(event, &mut arguments.to_vec(), None))
        {
            self.outbox.audience.extend(scripts);
            self.outbox.post(start, broadcast);
        }
    }

    /// Has something done to a script, before the one that is running goes on.
    pub fn command(&mut self, script: ScriptRef, command: Command) {
        self.outbox.push_urgent(Effect::Command(script, command));
    }

    /// Tells of an event that has found a script's queue full.
    #[cold]
    pub(crate) fn report_dropped(&mut self, script: ScriptRef, event: Event) {
        self.command(script, Command::Warn(format!("{} was dropped, as the queue is full", event.name())));
        self.signal(Topic::Dropped, |_| Signal::Dropped { script, event });
    }

    /// Shows a line that a person in the region would see, unless the world is quiet.
    pub fn show(&mut self, script: ScriptRef, line: impl FnOnce(&World) -> String) {
        if !self.is_quiet {
            self.command(script, Command::Print(line(&self.world)));
        }
    }

    /// Has `listener` hear of those topics and no others.
    pub fn listen(&mut self, listener: Listener, topics: impl IntoIterator<Item = Topic>) {
        (self.listener, self.topics) =
            (Some(listener), topics.into_iter().map(|topic| 1 << topic as u32).sum());
    }

    #[inline]
    pub fn is_listening(&self, topic: Topic) -> bool {
        self.topics & 1 << topic as u32 != 0
    }

    /// Tells the listener, if that wants the topic.
    #[inline]
    pub fn signal(&mut self, topic: Topic, make: impl FnOnce(&Self) -> Signal) {
        if self.is_listening(topic) {
            let signal = Box::new(make(self));
            self.outbox.push_urgent(Effect::Signal(signal));
        }
    }
}

impl Deref for Simulator {
    type Target = World;

    #[inline(always)]
    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Simulator {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}
