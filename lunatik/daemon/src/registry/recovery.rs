//! Brings back the states that a store holds.
//!
//! A damaged script is left out of its state. With any other record damaged, the state comes back suspended and
//! without that part. A state that exceeds the host's budget is set aside: its name is taken, and its records stay as
//! they are. No state runs before all are back.

use std::collections::BTreeMap;

use lunatik_base::snapshot::Digest;
use lunatik_base::{Error, Language, Result, decoded};
use lunatik_compiler::Declarations;
use lunatik_files::Source;
use lunatik_state::{Arrival, Images, Occasion, SavedScript, State, departure, lifecycle, load, restore};
use lunatik_store::keys::Part;
use lunatik_store::{Record, keys};

use super::Registry;
use crate::migration;
use crate::recorder::{Head, Recorder, StoredScript};

type Parts<'a> = Vec<(Part<'a>, Option<&'a [u8]>)>;

impl Registry {
    pub(crate) fn recover(&self) -> Result<()> {
        let store = self.store();
        self.ledger.recover(store)?;
        for Record { value, .. } in store.read(keys::SHARED_TABLE)? {
            if value.is_none_or(|record| self.glue.exchange.table.recover(&record).is_err()) {
                let problem = store.error("the record of lunatik.shared is damaged, so that is empty");
                store.set_problem("/lunatik.shared", Some(problem.to_string()));
            }
        }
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
            match self.recover_state(name, &parts, Occasion::Restart, &|| Ok(())) {
                Ok(state) => recovered.push(state),
                Err(error) => self.set_aside(name, &error),
            }
        }
        log::info!("states brought back from {}: {}", store.label, recovered.len());
        recovered.iter().for_each(migration::resume_departures);
        Ok(())
    }

    /// Brings back one state from its records, frozen. `finish` is the last step that may fail.
    pub(crate) fn recover_state(
        &self,
        name: &str,
        parts: &Parts,
        occasion: Occasion,
        finish: &dyn Fn() -> Result<()>,
    ) -> Result<State> {
        let store = self.store();
        let time = store.resumed_at();
        // A state need have no record of glue or data. `None` is one that is damaged.
        let (mut glue, mut data) = (Some(&[][..]), Some(&[][..]));
        let (mut head, mut images, mut world) = (None, Images::default(), Vec::new());
        let (mut scripts, mut stored, mut lost) = (Vec::new(), Vec::<Digest>::new(), Vec::new());
        let lose = |script: &str, reason: &dyn std::fmt::Display| {
            let problem = format!(
                "{name}/{script} was not brought back: {reason}; load it again, or unload it to drop its record"
            );
            store.set_problem(&format!("{name}/{script}"), Some(store.error(problem).to_string()));
        };
        for &(part, value) in parts {
            match (part, value) {
                (Part::Head, _) => head = value.and_then(|value| decoded::<Head>(value).ok()),
                (Part::Glue, _) => glue = value,
                (Part::Data, _) => data = value,
                (Part::World(key), _) => world.push((key, value)),
                (Part::Image(digest), Some(image)) => {
                    let (source, programs) = (Source::new("image.lso", image), &self.engine.programs);
                    // One that does not verify is missed, and reported, by the scripts that need it.
                    let _ = (programs.get(&source, &Language::default(), &Declarations::default()))
                        .map(|program| images.insert(program));
                    stored.push(*digest);
                }
                (Part::Image(_), None) => {}
                (Part::Script(script), _) => match value.map(decoded::<StoredScript>) {
                    Some(Ok(StoredScript { script: record, memory, saved_at })) => {
                        let age = time.saturating_sub(saved_at);
                        scripts.push(SavedScript { record, memory: Some(memory), age });
                    }
                    _ => {
                        lose(script, &"its record is damaged");
                        lost.push(script);
                    }
                },
            }
        }

        let bring_back = |glue: Option<&[u8]>, data: Option<&[u8]>, reason: &str| {
            let lacks = [
                (head.is_none(), "settings and grants"),
                (glue.is_none(), "glue"),
                (data.is_none(), "stored data"),
            ];
            let damage = lacks.into_iter().filter(|it| it.0).map(|(_, what)| {
                format!("the record of its {what} is damaged{reason}; put back a copy of the store, or go on without it")
            });
            let damage: Vec<_> = damage.collect();
            // At a handover it is still running where it was.
            if let Some(problem) = damage.first().filter(|_| occasion == Occasion::Handover) {
                return Err(store.error(problem));
            }
            let (keeps_glue, head) = (glue.is_none() || data.is_none(), head.clone().unwrap_or_default());
            let (glue, data) = (glue.unwrap_or_default(), data.unwrap_or_default());
            self.create_frozen(name, head.is_dedicated, |locked| {
                let arrival = Arrival {
                    glue,
                    data,
                    world: &world,
                    lost: &lost,
                    time,
                    ..Arrival::of(&scripts, &images)
                };
                let mut is_whole = lost.is_empty() && damage.is_empty();
                let mut skip = |script: &str, error: Error| {
                    if occasion == Occasion::Handover || matches!(error, Error::OverBudget { .. }) {
                        return Err(error);
                    }
                    lose(script, &error);
                    is_whole = false;
                    Ok(())
                };
                load::allowing(locked.context(), head.allow, || {
                    restore::arrive(locked.context(), &arrival, occasion, &mut skip, finish)
                })?;
                if !damage.is_empty() {
                    // Only a state that has Lua writes those records again.
                    locked.context().glue()?;
                    lifecycle::suspend(locked.context(), damage);
                }
                Recorder::of(locked.context().state)
                    .inspect(|recorder| recorder.note_recovery(&stored, is_whole, keeps_glue));
                departure::recall_departures(locked.context(), &head.departures);
                Ok(())
            })
        };
        bring_back(glue, data, "").or_else(|error| {
            if occasion == Occasion::Handover || !matches!(error, Error::Snapshot(_)) {
                return Err(error);
            }
            // A record whose checksum matches can still be unreadable.
            let reason = format!(" ({error})");
            let without = [(None, data), (glue, None), (None, None)];
            without.into_iter().find_map(|(glue, data)| bring_back(glue, data, &reason).ok()).ok_or(error)
        })
    }
}
