//! Brings saved scripts, glue and data into a state, all or nothing, and believes none of it.
//!
//! Glue is brought back by running its files again. They run beside fresh stand-ins for the scripts, whose
//! saved selves take their places afterwards, so nothing that glue does as it loads happens to them twice.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Program, RestoreError, Script};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::load::{Entrance, check_needs};
use super::{Held, Locked, ScriptId};
use crate::glue::{Glue, Moment, Names};
use crate::host::Host;
use crate::snapshot::{Digest, ScriptRecord, Snapshot, malformed};
use crate::store::Changes;
use crate::{Allow, Declarations, Error, Language, MAX_MEMORY_LIMIT, Result, Source, names};

const CHANGED_REGION: i32 = 0x100;
pub(super) const CHANGED_REGION_START: i32 = 0x400;
/// A longer name of a file is no file's.
pub(crate) const ORIGIN_BYTES: usize = 4096;

/// Where a snapshot goes, and what it is given there. It brings no grant or limit of its own.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RestoreOptions {
    /// The state, in place of the one that it was saved from.
    pub state: Option<String>,
    /// The script's name, in place of its old one. The snapshot must be of one script.
    pub name: Option<String>,
    /// Each script's memory limit in bytes, in place of the registry's.
    pub memory: Option<u32>,
    /// What more the state's glue may use.
    pub allow: Allow,
}

/// The programs that came with some saved scripts.
#[derive(Default)]
pub(crate) struct Images(FxHashMap<Digest, Arc<Program>>);

impl Images {
    /// Verifies a snapshot's images. This needs no lock.
    pub fn of(snapshot: &Snapshot, host: &Host) -> Result<Self> {
        let mut images = Self::default();
        for &image in &snapshot.images {
            let source = Source { label: "an image in the snapshot".into(), ..Source::new("it.lso", image) };
            images.insert(host.programs.get(&source, &Language::default(), &Declarations::default())?);
        }
        Ok(images)
    }

    pub fn insert(&mut self, program: Arc<Program>) {
        self.0.insert(*program.digest(), program);
    }

    pub fn find(&self, digest: &Digest, host: &Host) -> Result<Arc<Program>> {
        let missing = || Error::Snapshot("its image is neither saved with it nor loaded here".into());
        self.0.get(digest).cloned().or_else(|| host.programs.find(digest)).ok_or_else(missing)
    }
}

pub(crate) struct Arriving<'a> {
    pub record: ScriptRecord<'a>,
    pub memory: Option<u32>,
    /// For how long it went on unchanged after it was saved.
    pub age: Duration,
}

pub(crate) struct Arrival<'a> {
    pub scripts: &'a [Arriving<'a>],
    pub images: &'a Images,
    pub glue: &'a [u8],
    pub data: &'a [u8],
    /// The name that the script had, if one comes without its state.
    pub only: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// From a snapshot, which anyone may have written.
    Move,
    /// From the host's own store.
    Restart,
    /// From the store of a cluster, where another node has just left it.
    Handover,
}

/// Decides whether the arrival goes on without the script of that name.
type Skip<'a> = &'a mut dyn FnMut(&str, Error) -> Result<()>;

type Ids = SmallVec<[ScriptId; 1]>;

impl Arriving<'_> {
    fn error(&self, reason: impl ToString) -> Error {
        Error::Script { script: self.record.name.into(), reason: reason.to_string() }
    }

    fn revive(&self, program: Arc<Program>, memory: u32, now: Duration) -> Result<Script> {
        let ScriptRecord { name, is_stopped, body, .. } = self.record;
        let revived =
            Script::restore(program, name.into(), memory, body, (!is_stopped).then_some(now), self.age);
        revived.map_err(|error| match error {
            RestoreError::Memory { .. } => self.error(format!("{error}; allow it more with --memory")),
            _ => self.error(error),
        })
    }
}

impl Held<'_> {
    /// `receipt` is written in the same transaction as what arrives.
    pub fn restore(
        self,
        snapshot: &Snapshot,
        images: &Images,
        options: &RestoreOptions,
        receipt: &Changes,
    ) -> Result<Vec<ScriptId>> {
        let (header, state) = (&snapshot.header, self.state.name());
        if header.is_whole && options.name.is_some() {
            return Err(Error::Argument(
                "the snapshot is of a whole state, so it takes no script's name".into(),
            ));
        } else if header.is_whole && !self.is_empty() {
            return Err(Error::StateExists(state.into()));
        }
        options.memory.map_or(Ok(()), super::batch::check_memory)?;
        let arriving = snapshot.scripts.iter().map(|record| Arriving {
            record: ScriptRecord { name: options.name.as_deref().unwrap_or(record.name), ..*record },
            memory: options.memory,
            age: Duration::ZERO,
        });
        let scripts: &SmallVec<[_; 1]> = &arriving.collect();
        let only = (!header.is_whole).then(|| snapshot.scripts[0].name);
        let arrival = Arrival { scripts, images, glue: header.glue, data: header.data, only };
        let persist = || self.persist(receipt.clone());
        self.arrive(&arrival, Occasion::Move, &mut |_, error| Err(error), &persist).map(Ids::into_vec)
    }

    fn is_empty(self) -> bool {
        self.existing_glue().is_none_or(|glue| !glue.has_files()) && self.core().scripts.len() == 0
    }

    /// `finish` is the last thing that may fail.
    pub fn arrive(
        self,
        arrival: &Arrival,
        occasion: Occasion,
        skip: Skip,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<Ids> {
        self.journaled(|| {
            if arrival.glue.is_empty() && arrival.data.is_empty() && self.existing_glue().is_none() {
                let ids = self.place_all(arrival, occasion, skip, &mut Names::default())?;
                for &id in &ids {
                    self.core().resume_wait(id, None);
                    self.welcome(id, occasion);
                }
                return finish().map(|()| ids);
            }
            let glue = self.glue()?;
            let mut work =
                || self.arrive_with_glue(&glue, arrival, occasion, skip).and_then(|it| finish().map(|()| it));
            if arrival.only.is_some() { work() } else { glue.atomically(self, work) }
        })
    }

    fn arrive_with_glue(self, glue: &Glue, arrival: &Arrival, occasion: Occasion, skip: Skip) -> Result<Ids> {
        let mut names = Names::default();
        if !arrival.glue.is_empty() {
            names.brings_own_policies = glue.admit_serial().is_none();
            for arriving in arrival.scripts {
                // Whatever is wrong with it is found again when its saved self is placed.
                let _ = self.add_stand_in(arriving, arrival.images);
            }
            glue.restore_data(self, arrival.data, &mut names)?;
            self.silently(|| glue.replay(self, arrival.glue, arrival.images, occasion))?;
            names.stand_ins = self.core().scripts.in_order().into_iter().collect();
        }
        let ids = self.place_all(arrival, occasion, skip, &mut names)?;
        names.stand_ins.drain().for_each(|unclaimed| _ = self.remove(unclaimed));
        names.only = arrival.only.zip(ids.first()).map(|(name, &id)| (name.into(), id));
        glue.restore_data(self, arrival.data, &mut names)?;
        glue.restore_mail(self)?;
        ids.iter().for_each(|&id| self.core().resume_wait(id, names.tokens.get(&id).copied()));
        let only = names.only.map(|(_, id)| id);
        if glue.has_world_data(self, only)? && !self.require_world()? {
            return Err(Error::NoWorld("what was saved".into()));
        }
        self.assign_shares(&ids);
        glue.run_hooks(self, Moment::Restore, only)?;
        ids.iter().for_each(|&id| self.welcome(id, occasion));
        Ok(ids)
    }

    fn add_stand_in(self, arriving: &Arriving, images: &Images) -> Result<ScriptId> {
        let (host, ScriptRecord { name, origin, image, .. }) = (self.state.host(), arriving.record);
        let program = images.find(image, host)?;
        // A stand-in takes memory, which only a sound record may ask for.
        arriving.revive(program.clone(), MAX_MEMORY_LIMIT, host.clock.now())?;
        self.stand_in(name, origin, &program, arriving.memory)
    }

    /// Puts a fresh instance under that name, keeping the handle of any script that has it.
    pub fn stand_in(
        self,
        name: &str,
        origin: &str,
        program: &Arc<Program>,
        memory: Option<u32>,
    ) -> Result<ScriptId> {
        names::check_script(name)?;
        let (host, mut core) = (self.state.host(), self.core());
        let old = core.scripts.find(name);
        let memory = memory.or_else(|| Some(core.scripts.lookup(old?)?.script.memory_ceiling()));
        let program = host.programs.variant(program, &core.hosted);
        let script = Script::new(program, name.into(), memory.unwrap_or(host.settings.script_memory));
        let id = match old {
            Some(id) => core.replace(id, script).map(|()| id)?,
            None => core.add(script, &origin.into(), Entrance::Restored)?,
        };
        core.scripts.get(id)?.is_stand_in = true;
        Ok(id)
    }

    fn place_all(self, arrival: &Arrival, occasion: Occasion, skip: Skip, names: &mut Names) -> Result<Ids> {
        let (mut ids, mut origin) = (Ids::with_capacity(arrival.scripts.len()), None::<Arc<str>>);
        let now = self.state.host().clock.now();
        for arriving in arrival.scripts {
            // Copies of one file stand together, and share its name.
            let shared = origin.take().filter(|last| **last == *arriving.record.origin);
            let origin = origin.insert(shared.unwrap_or_else(|| arriving.record.origin.into()));
            match self.place(arriving, origin, arrival, occasion, now, names) {
                Ok(id) => ids.push(id),
                Err(error) => skip(arriving.record.name, error)?,
            }
        }
        Ok(ids)
    }

    fn place(
        self,
        arriving: &Arriving,
        origin: &Arc<str>,
        arrival: &Arrival,
        occasion: Occasion,
        now: Duration,
        Names { stand_ins, brings_own_policies, .. }: &mut Names,
    ) -> Result<ScriptId> {
        let (host, ScriptRecord { name, image, is_stopped, .. }) = (self.state.host(), arriving.record);
        names::check_script(name)?;
        if origin.len() > ORIGIN_BYTES {
            return Err(malformed("the name of a script's file is too long"));
        }
        let stand_in = self.core().scripts.find(name);
        if stand_in.is_some_and(|id| !stand_ins.contains(&id)) {
            return Err(Error::ScriptExists { state: self.state.name().into(), name: name.into() });
        }
        let program = arrival.images.find(image, host).map_err(|error| arriving.error(error))?;
        let asked_by_glue = || Some(self.core().scripts.lookup(stand_in?)?.script.memory_ceiling());
        let memory = arriving.memory.or_else(asked_by_glue).unwrap_or(host.settings.script_memory);
        let memory = match occasion {
            Occasion::Restart | Occasion::Handover => memory,
            Occasion::Move if !*brings_own_policies => self.admit(name, origin, &program, memory)?,
            Occasion::Move => {
                check_needs(program.image(), &self.declarations())
                    .map_err(|reason| arriving.error(reason))?;
                // A policy that was set after the script was loaded would refuse it now.
                self.admit(name, origin, &program, memory).unwrap_or(memory)
            }
        };
        let mut core = self.core();
        let script = arriving.revive(host.programs.variant(&program, &core.hosted), memory, now)?;
        let id = match stand_in.filter(|id| stand_ins.remove(id)) {
            Some(id) => core.replace(id, script).map(|()| id)?,
            None => core.add(script, origin, Entrance::Restored)?,
        };
        let entry = core.scripts.get(id)?;
        (entry.is_stopped, entry.is_stand_in) = (is_stopped, false);
        Ok(id)
    }

    /// Tells a script that it has arrived, unless a hook objects.
    fn welcome(self, id: ScriptId, occasion: Occasion) {
        let bits = if occasion == Occasion::Restart { CHANGED_REGION_START } else { CHANGED_REGION };
        if self.existing_glue().is_some_and(|glue| !glue.tell(self, Moment::Arrive, id, || Ok(bits))) {
            return;
        }
        let mut core = self.core();
        if let Some(entry) = core.scripts.lookup(id).filter(|entry| !entry.is_stopped) {
            entry.script.announce(bits);
            // A hook may have run it since it was placed.
            core.rouse(id);
        }
    }

    /// Drops all that is said during `work`.
    fn silently<R>(self, work: impl FnOnce() -> R) -> R {
        let output = std::mem::replace(&mut self.core().output, Box::new(crate::output::Silence));
        let counts = {
            let core = self.core();
            (core.events, core.faults)
        };
        let result = work();
        let core = &mut *self.core();
        (core.output, (core.events, core.faults)) = (output, counts);
        core.faulted.clear();
        result
    }
}

impl Locked<'_> {
    /// Brings a snapshot into this state, all or nothing, and returns its scripts. One of a script is refused
    /// if the name is taken; one of a whole state, unless this has neither scripts nor glue files.
    /// [`RestoreOptions::state`] is not used.
    pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<Vec<ScriptId>> {
        let (snapshot, held) = (Snapshot::parse(snapshot)?, self.held());
        let images = Images::of(&snapshot, held.state.host())?;
        self.allow_for(options.allow, || held.restore(&snapshot, &images, options, &Changes::new()))
    }
}
