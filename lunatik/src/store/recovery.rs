//! Brings back the states that a store holds.
//!
//! A damaged script is left out of its state. A state that cannot be brought back is set aside: its name is
//! taken, and its records stay as they are, until it is closed. No state runs before all are back.

use std::cell::Cell;
use std::collections::BTreeMap;

use lunatik_compiler::Declarations;

use super::keys::{self, Part};
use super::{Record, Store};
use crate::snapshot::{Digest, decoded};
use crate::state::{Arrival, Arriving, Head, Images, Occasion, StoredScript};
use crate::{Error, Language, Registry, Result, Source, State};

type Parts<'a> = Vec<(Part<'a>, Option<&'a [u8]>)>;

impl Registry {
    pub(crate) fn recover(&self, store: &Store) -> Result<()> {
        self.host().ledger.recover(store)?;
        let (records, mut states) = (store.read(keys::STATES)?, BTreeMap::<&str, Parts>::new());
        for Record { key, value } in &records {
            match keys::parse(key) {
                Some((state, part)) => states.entry(state).or_default().push((part, value.as_deref())),
                None => {
                    let problem = format!("a record has a damaged key, \"{}\"", key.escape_ascii());
                    store.set_problem(&format!("/{problem}"), Some(store.error(problem).to_string()));
                }
            }
        }
        let mut recovered = Vec::new();
        for (name, parts) in states {
            match self.recover_state(store, name, &parts, Occasion::Restart, &|| Ok(())) {
                Ok(state) => recovered.push(state),
                Err(error) => self.set_aside_stored(name, &error),
            }
        }
        log::info!("states brought back from {}: {}", store.label(), recovered.len());
        recovered.iter().for_each(State::resume_departures);
        Ok(())
    }

    pub(crate) fn set_aside_stored(&self, name: &str, reason: &Error) {
        let problem = self.set_aside(name, reason).to_string();
        self.host().store.iter().for_each(|store| store.set_problem(name, Some(problem.clone())));
    }

    /// Brings back one state from its records, frozen. `finish` is the last thing that may fail.
    pub(crate) fn recover_one(
        &self,
        store: &Store,
        name: &str,
        records: &[Record],
        occasion: Occasion,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<State> {
        let parts = records.iter().filter_map(|it| Some((keys::parse(&it.key)?.1, it.value.as_deref())));
        self.recover_state(store, name, &parts.collect(), occasion, finish)
            .inspect_err(|_| store.solved(name))
    }

    fn recover_state(
        &self,
        store: &Store,
        name: &str,
        parts: &Parts,
        occasion: Occasion,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<State> {
        let stopped_at = store.opened_at.unwrap_or_else(|| store.time(&self.host().clock));
        let (mut head, mut glue, mut data, mut images) = (None, &[][..], &[][..], Images::default());
        let (mut scripts, mut stored) = (Vec::new(), Vec::<Digest>::new());
        let is_whole = Cell::new(true);
        let lose = |script: &str, reason: &dyn std::fmt::Display| {
            is_whole.set(false);
            let problem = format!(
                "{name}/{script} was not brought back: {reason}; load it again, or unload it to drop its record"
            );
            store.set_problem(&format!("{name}/{script}"), Some(store.error(problem).to_string()));
        };
        let damaged = |what: &str| store.error(format!("the record of its {what} is damaged"));
        for &(part, value) in parts {
            match (part, value) {
                (Part::Head, _) => head = value.and_then(|value| decoded::<Head>(value).ok()),
                (Part::Glue, _) => glue = value.ok_or_else(|| damaged("glue"))?,
                (Part::Data, _) => data = value.ok_or_else(|| damaged("stored data"))?,
                (Part::Image(digest), Some(image)) => {
                    let (source, programs) = (Source::new("image.lso", image), &self.host().programs);
                    // One that does not verify is missed, and reported, by the scripts that need it.
                    let _ = (programs.get(&source, &Language::default(), &Declarations::default()))
                        .map(|program| images.insert(program));
                    stored.push(*digest);
                }
                (Part::Image(_), None) => {}
                (Part::Script(script), _) => match value.map(decoded::<StoredScript>) {
                    Some(Ok(StoredScript { script: record, memory, saved_at })) => {
                        let age = stopped_at.saturating_sub(saved_at);
                        scripts.push(Arriving { record, memory: Some(memory), age });
                    }
                    _ => lose(script, &"its record is damaged"),
                },
            }
        }
        let head = head.ok_or_else(|| damaged("settings"))?;
        self.create_frozen(name, head.is_dedicated, |locked| {
            let arrival = Arrival { scripts: &scripts, images: &images, glue, data, only: None };
            let mut skip = |script: &str, error: Error| {
                // It is still running where it was.
                if occasion == Occasion::Handover {
                    return Err(error);
                }
                lose(script, &error);
                Ok(())
            };
            locked.allow_for(head.allow, || locked.held().arrive(&arrival, occasion, &mut skip, finish))?;
            locked.held().note_recovery(&head, stored, is_whole.get());
            Ok(())
        })
    }
}
