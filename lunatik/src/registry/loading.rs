//! Loads and restores into a state by its name. A state made for the purpose is kept only on success.

use crate::snapshot::Snapshot;
use crate::state::{Batch, Images};
use crate::store::Changes;
use crate::{Allow, Error, LoadOptions, Locked, Registry, RestoreOptions, Result, ScriptId, Source, State};

impl Registry {
    /// Loads into the state of that name, which is made if need be, and kept only if the load succeeds.
    pub fn load(
        &self,
        name: &str,
        sources: &[Source],
        options: &LoadOptions,
    ) -> Result<(State, Vec<ScriptId>)> {
        self.load_allowing(name, sources, options, Allow::default())
    }

    pub(crate) fn load_allowing(
        &self,
        name: &str,
        sources: &[Source],
        options: &LoadOptions,
        allow: Allow,
    ) -> Result<(State, Vec<ScriptId>)> {
        let declarations = || self.get(name).and_then(|state| state.declarations()).unwrap_or_default();
        let mut batch = Batch::prepare(&self.host, sources, options, declarations)?;
        self.get(name).iter().for_each(|state| batch.work_ahead(state));
        self.within(name, true, |locked| locked.allow_for(allow, || locked.load_batch(&batch)))
    }

    /// Brings a snapshot into the state that it was saved from, or that `options` names, as
    /// [`Locked::restore`] does. The state is made if need be, and kept only if that succeeds.
    pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<(State, Vec<ScriptId>)> {
        self.receive(snapshot, options, &Changes::new(), true)
    }

    pub(crate) fn restore_as_new(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<State> {
        Ok(self.receive(snapshot, options, &Changes::new(), false)?.0)
    }

    pub(crate) fn receive(
        &self,
        snapshot: &[u8],
        options: &RestoreOptions,
        receipt: &Changes,
        may_exist: bool,
    ) -> Result<(State, Vec<ScriptId>)> {
        let snapshot = Snapshot::parse(snapshot)?;
        let images = Images::of(&snapshot, &self.host)?;
        self.within(options.state.as_deref().unwrap_or(snapshot.header.state), may_exist, |locked| {
            locked.allow_for(options.allow, || locked.held().restore(&snapshot, &images, options, receipt))
        })
    }

    /// Does `work` in the state of that name, which is made if need be, and then kept only if that succeeds.
    fn within<T>(
        &self,
        name: &str,
        may_exist: bool,
        work: impl Fn(&Locked) -> Result<T>,
    ) -> Result<(State, T)> {
        loop {
            let mut table = self.table.lock();
            if let Some(state) = table.states.get(name).filter(|_| may_exist).cloned() {
                drop(table);
                match state.lock().and_then(|locked| work(&locked)) {
                    // It is leaving the table, so a later round finds another or makes one.
                    Err(Error::Closed(_)) if !self.host.is_stopping() => std::thread::yield_now(),
                    loaded => return Ok((state, loaded?)),
                }
                continue;
            }
            let state = self.insert(&mut table, name, None)?;
            // Nobody else can have found it yet, so this does not wait.
            let locked = state.lock();
            drop(table);
            // A node without a lease is refused even this, and must not keep a name that it has no deed to.
            let locked = locked.inspect_err(|_| state.shut())?;
            let loaded = work(&locked);
            if loaded.is_err() {
                state.shut();
            }
            drop(locked);
            return Ok((state, loaded?));
        }
    }
}
