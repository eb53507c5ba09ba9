//! Loads and restores into a state by its name. A state made for the purpose is kept only on success.

use lunatik_base::snapshot::Snapshot;
use lunatik_base::{Allow, Error, LoadOptions, RestoreOptions, Result};
use lunatik_files::Source;
use lunatik_state::{Images, Locked, Occasion, ScriptId, State, load, locked, restore};
use lunatik_store::Changes;

use super::Registry;
use crate::recorder;

impl Registry {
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
        let mut batch = self.engine.prepare(sources, options, declarations)?;
        self.get(name).iter().for_each(|state| locked::work_ahead(&mut batch, state));
        self.within(name, true, |locked| {
            load::allowing(locked.context(), allow, || locked.load_batch(&batch))
        })
    }

    pub fn restore(&self, snapshot: &[u8], options: &RestoreOptions) -> Result<(State, Vec<ScriptId>)> {
        self.receive(snapshot, options, &Changes::new(), true)
    }

    pub(crate) fn receive(
        &self,
        snapshot: &[u8],
        options: &RestoreOptions,
        receipt: &Changes,
        may_exist: bool,
    ) -> Result<(State, Vec<ScriptId>)> {
        let snapshot = Snapshot::parse(snapshot)?;
        let images = Images::of(&snapshot, &self.engine.programs)?;
        self.within(options.state.as_deref().unwrap_or(snapshot.header.state), may_exist, |locked| {
            let (cx, occasion) =
                (locked.context(), if receipt.is_empty() { Occasion::Restore } else { Occasion::Move });
            let persist = || recorder::persist_with(cx, receipt.clone());
            load::allowing(cx, options.allow, || {
                restore::restore(cx, &snapshot, &images, options, occasion, &persist)
            })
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
                    Err(Error::Closed(_)) if !self.engine.is_stopping() => std::thread::yield_now(),
                    loaded => return Ok((state, loaded?)),
                }
                continue;
            }
            let state = self.insert(&mut table, name, None, false)?;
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
