//! A simulator together with its state, for work that must look at scripts or load them.
//!
//! No script is running while one exists. A builtin that takes one has its script stopped first, which costs more.

use std::cell::RefMut;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use lunatik_base::Result;
use lunatik_files::Source;
use lunatik_lso::Event;
use lunatik_state::load::{self, Loaded};
use lunatik_state::{Context, Entry, Urgency};
use lunatik_world_model::{Asset, AssetContent, Content, Digest, Item, PrimId, ScriptRef, cut};

use crate::cell::WorldCell;
use crate::signal::{Listener, Topic};
use crate::simulator::{Simulator, script_id, script_ref};

/// The most names whose last numbers are remembered.
const MOST_NUMBERED_NAMES: usize = 1000;
const MOST_DIGESTS: usize = 1000;
const NAME_BYTES: usize = 200;

/// It dereferences to its [`Simulator`].
pub struct Supervisor<'a> {
    pub cx: Context<'a>,
    pub(crate) cell: &'a WorldCell,
    /// Given up while the state is entered.
    simulator: Option<RefMut<'a, Simulator>>,
}

/// Does some work in a state's world, which is made if need be, and then delivers its effects.
pub fn supervise<T>(cx: Context, work: impl FnOnce(&mut Supervisor) -> Result<T>) -> Result<T> {
    cx.world("this")?;
    WorldCell::of(cx).expect("it has just been made").supervise(cx, work)
}

/// Has `listener` hear of those topics and no others, if the state has a world.
pub fn listen(cx: Context, listener: Listener, topics: impl IntoIterator<Item = Topic>) {
    WorldCell::of(cx).inspect(|cell| cell.simulator.borrow_mut().listen(listener, topics));
}

impl WorldCell {
    pub fn supervise<T>(&self, cx: Context, work: impl FnOnce(&mut Supervisor) -> T) -> T {
        let result = work(&mut Supervisor::new(cx, self));
        // No script pays for this work.
        self.simulator.borrow_mut().take_work();
        cx.deliver_effects(None);
        result
    }
}

impl<'a> Supervisor<'a> {
    /// Whoever makes one has its effects delivered afterwards.
    pub(crate) fn new(cx: Context<'a>, cell: &'a WorldCell) -> Self {
        Self { cx, cell, simulator: Some(cell.simulator.borrow_mut()) }
    }

    /// Lets `work` enter the state. Glue may change the world meanwhile, so only keys are sure to outlast this.
    pub fn outside<T>(&mut self, work: impl FnOnce(Context<'a>) -> T) -> T {
        self.simulator = None;
        let result = work(self.cx);
        self.simulator = Some(self.cell.simulator.borrow_mut());
        result
    }

    /// Delivers the effects so far. See [`outside`](Self::outside).
    pub fn flush(&mut self) {
        if self.urgency() != Urgency::None {
            self.outside(|cx| cx.deliver_effects(None));
        }
    }

    /// Does work that loads scripts. If it fails, it leaves no script and no change. See [`outside`](Self::outside).
    pub fn transaction<T>(&mut self, work: impl FnOnce(&mut Supervisor) -> Result<T>) -> Result<T> {
        self.flush();
        let cell = self.cell;
        self.outside(|cx| {
            load::journaled(cx, || {
                let mut inner = Supervisor::new(cx, cell);
                work(&mut inner).inspect(|_| inner.flush())
            })
        })
    }

    /// Looks at a script, unless it has gone.
    pub fn inspect<T>(&self, script: ScriptRef, look: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.cx.core().scripts.peek(script_id(script)).ok().map(look)
    }

    pub fn is_running(&self, script: ScriptRef) -> bool {
        self.inspect(script, |it| !it.is_stopped && it.script.fault().is_none()) == Some(true)
    }

    pub fn has_faulted(&self, script: ScriptRef) -> bool {
        self.inspect(script, |it| it.script.fault().is_some()) == Some(true)
    }

    /// Whether a script is running, and has a handler for the event in its present LSL state.
    pub fn script_handles(&self, script: ScriptRef, event: Event) -> bool {
        self.inspect(script, |it| it.refusal(event.into()).is_none()) == Some(true)
    }

    /// Whether that is so of any script of the prim.
    pub fn handles(&self, prim: PrimId, event: Event) -> bool {
        self[prim].scripts.iter().any(|it| self.script_handles(it.script, event))
    }

    /// A copy of an item, which nobody pays for yet. That of a loaded script holds its image.
    pub fn copy_of(&self, item: &Item) -> Item {
        let mut copy = item.clone();
        copy.extras.get_mut().into_iter().for_each(|extras| extras.charge = None);
        let loaded = item
            .script()
            .and_then(|it| self.inspect(it, |it| (it.script.program().clone(), it.origin().clone())));
        if let Some((program, origin)) = loaded {
            let images = &mut self.cell.copies.borrow_mut().images;
            // Only before the map would grow, so that the sweep is amortised.
            if images.len() == images.capacity() {
                images.retain(|_, image| image.upgrade().is_some());
            }
            let known = images.entry(*program.digest()).or_default();
            let fresh =
                || Asset::with_digest(*program.digest(), AssetContent::Image(program.image().bytes().into()));
            let image = known.upgrade().unwrap_or_else(fresh);
            *known = image.downgrade();
            (copy.content, copy.extras.origin) = (Content::Asset(image), Some((*origin).into()));
        }
        copy
    }

    fn digest_of(&self, image: &Asset) -> Digest {
        let (bytes, digests) =
            (image.image().unwrap_or_default(), &mut self.cell.copies.borrow_mut().digests);
        let is_same = |digest: &&Digest| {
            self.cx.state.engine().programs.find(digest).is_some_and(|it| it.image().bytes() == bytes)
        };
        let known = image.known_digest().or_else(|| digests.get(&bytes.len()).filter(is_same)).copied();
        known.unwrap_or_else(|| {
            if digests.len() == MOST_DIGESTS {
                digests.clear();
            }
            *digests.entry(bytes.len()).insert_entry(*image.digest(|_| Vec::new())).get()
        })
    }

    /// Loads the script of an item, in a [transaction](Self::transaction). It is in no prim yet. It joins the family
    /// of its `kin`, or else that of the script whose builtin this is.
    pub(crate) fn load_script(
        &mut self,
        name: &str,
        item: &Item,
        image: &Asset,
        kin: Option<ScriptRef>,
    ) -> Result<ScriptRef> {
        let origin: Arc<str> = item.extras.origin.as_ref().unwrap_or(&item.name).0.clone();
        let digest = self.digest_of(image);
        self.outside(|cx| {
            let (engine, bytes) = (cx.state.engine(), image.image().unwrap_or_default());
            let verify = || {
                load::program_of(cx, &Source { label: (*origin).into(), ..Source::new("image.lso", bytes) })
            };
            let program = engine.programs.find(&digest).map_or_else(verify, Ok)?;
            let memory = item.extras.memory.unwrap_or(engine.config.script_memory);
            load::check_memory(memory)?;
            let model = Loaded { name: Arc::default(), origin, program, memory, is_compiled_here: false };
            let outer = cx.core().sponsor;
            cx.core().sponsor = kin.map(script_id).or(outer);
            let loaded = load::instantiate(cx, &model, name);
            let core = &mut *cx.core();
            core.sponsor = outer;
            // The world's own records say whose family it is of.
            loaded.iter().for_each(|id| _ = core.adopted.remove(id));
            loaded.map(script_ref)
        })
    }

    pub(crate) fn is_script_name_free(&self, name: &str) -> bool {
        self.cx.core().scripts.find(name).is_none_or(|it| self.outbox.doomed.contains(&script_ref(it)))
    }

    /// A name that no script of the state has: the item's own, or else that with a number.
    pub(crate) fn free_script_name(&self, name: &str, is_reserved: impl Fn(&str) -> bool) -> String {
        let name = cut(name, NAME_BYTES).replace(|it: char| it == '/' || it.is_control(), "_");
        let numbers = &mut self.cell.copies.borrow_mut().numbers;
        let is_free = |name: &str| self.is_script_name_free(name) && !is_reserved(name);
        if is_free(&name) {
            return name;
        } else if numbers.len() == MOST_NUMBERED_NAMES {
            numbers.clear();
        }
        let number = numbers.entry(name.clone()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *number = number.wrapping_add(1);
            format!("{name}#{number}")
        });
        { numbered }.find(|it| is_free(it)).expect("a state has fewer scripts than there are numbers")
    }
}

impl Deref for Supervisor<'_> {
    type Target = Simulator;

    #[inline]
    fn deref(&self) -> &Simulator {
        self.simulator.as_ref().expect("it is given up only in `outside`")
    }
}

impl DerefMut for Supervisor<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Simulator {
        self.simulator.as_mut().expect("it is given up only in `outside`")
    }
}
