//! Brings saved scripts, glue and data into a state, all or nothing, and believes none of it.

use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Program, RestoreError, Script};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::load::{Entrance, check_needs};
use super::{Held, Locked, ScriptId};
use crate::budget::{load_line, with_reserve};
use crate::glue::{Manifest, Moment, Names, OnFailure};
use crate::host::Host;
use crate::snapshot::{Digest, ScriptRecord, Snapshot, malformed};
use crate::store::Changes;
use crate::{Allow, Declarations, Error, Language, Result, Source, names};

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
    /// The scripts whose records could not be read.
    pub lost: &'a [&'a str],
    /// The present, by the clock on which glue's timers were saved.
    pub time: Duration,
}

impl<'a> Arrival<'a> {
    /// That of a whole state with no glue.
    pub fn of(scripts: &'a [Arriving<'a>], images: &'a Images) -> Self {
        Self { scripts, images, glue: &[], data: &[], only: None, lost: &[], time: Duration::ZERO }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// From a snapshot, which may be the only copy.
    Restore,
    /// From a snapshot whose sender still has the state.
    Move,
    /// From the host's own store.
    Restart,
    /// From the store of a cluster, where another node has just left it.
    Handover,
    /// From the state itself, which has been given other glue.
    Mending,
}

impl Occasion {
    /// Whether anyone may have written what arrives.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Restore | Self::Move)
    }

    /// What can go on where it is, is refused rather than suspended.
    pub(super) fn on_failure(self, manifest: &Manifest<&str>) -> OnFailure {
        match self {
            Self::Move | Self::Handover if !manifest.is_suspended => OnFailure::Refuse,
            _ => OnFailure::GoOn,
        }
    }
}

/// Decides whether the arrival goes on without the script of that name.
pub(super) type Skip<'a> = &'a mut dyn FnMut(&str, Error) -> Result<()>;

pub(super) type Ids = SmallVec<[ScriptId; 1]>;

impl Arriving<'_> {
    fn error(&self, reason: impl ToString) -> Error {
        Error::Script { script: self.record.name.into(), reason: reason.to_string() }
    }

    pub(super) fn revive(&self, program: Arc<Program>, memory: u32, now: Duration) -> Result<Script> {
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
        let arrival = Arrival { glue: header.glue, data: header.data, only, ..Arrival::of(scripts, images) };
        let persist = || self.persist(receipt.clone());
        let occasion = if receipt.is_empty() { Occasion::Restore } else { Occasion::Move };
        self.arrive(&arrival, occasion, &mut |_, error| Err(error), &persist).map(Ids::into_vec)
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
            if let Some(name) = arrival.only {
                return self
                    .arrive_alone(&glue, arrival, name, occasion)
                    .and_then(|ids| finish().map(|()| ids));
            }
            let mut work = || {
                let ids = glue.with_room(self, || self.arrive_whole(&glue, arrival, occasion, skip))?;
                finish().map(|()| ids)
            };
            match occasion {
                Occasion::Mending => work(),
                _ => glue.atomically(self, work).inspect_err(|_| self.end_suspension()),
            }
        })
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

    pub(super) fn place_all(
        self,
        arrival: &Arrival,
        occasion: Occasion,
        skip: Skip,
        names: &mut Names,
    ) -> Result<Ids> {
        let (mut ids, mut origin) = (Ids::with_capacity(arrival.scripts.len()), None::<Arc<str>>);
        let now = self.state.host().clock.now();
        for arriving in arrival.scripts {
            // Copies of one file stand together, and share its name.
            let shared = origin.take().filter(|last| **last == *arriving.record.origin);
            let origin = origin.insert(shared.unwrap_or_else(|| arriving.record.origin.into()));
            match self.place(arriving, origin, arrival, occasion, now, names) {
                Ok(id) => ids.push(id),
                Err(error) => {
                    skip(arriving.record.name, error)?;
                    names.lost.insert(arriving.record.name.into());
                }
            }
            let host = self.state.host();
            match occasion {
                Occasion::Mending => {}
                // It ran here once, and has nowhere else to go. The budget is a quarter of what there is.
                Occasion::Restart => host.check_room(host.budget.host.saturating_mul(3))?,
                _ => self.check_room(if arrival.only.is_some() { load_line } else { with_reserve })?,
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
            _ if !occasion.is_foreign() => memory,
            _ if !*brings_own_policies => self.admit(name, origin, &program, memory)?,
            _ => {
                check_needs(program.image(), &self.declarations())
                    .map_err(|reason| arriving.error(reason))?;
                // A policy that was set after the script was loaded would refuse it now.
                self.admit(name, origin, &program, memory).unwrap_or(memory)
            }
        };
        let mut core = self.core();
        let mut script = arriving.revive(host.programs.variant(&program, &core.hosted), memory, now)?;
        // A copy, or a script that goes back to a checkpoint, must not draw the same keys again.
        if host.settings.seed.is_none() {
            script.reseed(host.settings.seed_for(self.state.name(), name));
        }
        let id = match stand_in.filter(|id| stand_ins.remove(id)) {
            Some(id) => core.replace(id, script).map(|()| id)?,
            None => core.add(script, origin, Entrance::Restored)?,
        };
        let is_suspended = !is_stopped && core.is_suspended();
        let entry = core.scripts.get(id)?;
        (entry.is_stopped, entry.is_suspended, entry.is_stand_in) =
            (is_stopped || is_suspended, is_suspended, false);
        if is_suspended {
            entry.script.pause(now);
        }
        Ok(id)
    }

    /// Tells a script that it has arrived, unless a hook objects.
    pub(super) fn welcome(self, id: ScriptId, occasion: Occasion) {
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
}

impl Locked<'_> {
    /// Brings a snapshot into this state, all or nothing, and returns its scripts. One of a script is refused
    /// if the name is taken; one of a whole state, unless this has neither scripts nor glue files.
    /// If such a state's glue fails, its scripts come back stopped, and [`State::problems`](crate::State::problems)
    /// says why. [`RestoreOptions::state`] is not used.
    pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<Vec<ScriptId>> {
        let (snapshot, held) = (Snapshot::parse(snapshot)?, self.held());
        let images = Images::of(&snapshot, held.state.host())?;
        self.allow_for(options.allow, || held.restore(&snapshot, &images, options, &Changes::new()))
    }
}
