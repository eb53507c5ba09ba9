//! What a state's glue had beside its files and stores when it was saved, so that a restore repeats nothing
//! and loses nothing in silence. It is the first value of the stored data; lunatik-snapshot(5) gives the bytes.

use std::collections::BTreeMap;
use std::time::Duration;

use lunatik_base::{Result, decoded, encoded};
use lunatik_state::family::SavedFamily;
use lunatik_state::{Context, family, linking};
use serde::{Deserialize, Serialize};

use super::graph;
use crate::glue::Glue;
use crate::registered::{HookKind, Owner, SavedTimer};
use crate::timers;

/// No timer is further away.
const LONGEST_WAIT: Duration = Duration::from_secs(1 << 32);

/// `T` is a text: owned as it is written, and borrowed as it is read.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest<T> {
    pub is_suspended: bool,
    /// The identity of the shared table, if glue has used that.
    shared: Option<u128>,
    pub families: Vec<SavedFamily<T>>,
    /// Each with its file. The time that it has left is counted from the zero of the saver's clock.
    timers: Vec<(T, SavedTimer<T>)>,
    /// Each name or signature, with the file that supplies it. There is none for `eval` and the host.
    builtins: Vec<(T, Option<T>)>,
    events: Vec<(T, Option<T>)>,
    /// The builtins that `eval` has withdrawn.
    withdrawn: Vec<T>,
    /// How many of what else each file has registered.
    counts: Vec<(Option<T>, T, u32)>,
}

impl<'a> Manifest<&'a str> {
    pub fn of(data: &'a [u8]) -> Result<Self> {
        graph::manifest_in(data).map_or_else(|| Ok(Self::default()), decoded)
    }

    /// Each timer as it is at `now`, with its file.
    pub fn timers(&self, now: Duration) -> impl Iterator<Item = (&str, SavedTimer<String>)> {
        self.timers.iter().map(move |&(file, SavedTimer { site, asked, repeats, left })| {
            let left = left.map(|due| due.saturating_sub(now).min(LONGEST_WAIT));
            (file, SavedTimer { site: site.into(), asked, repeats, left })
        })
    }
}

/// Nothing, if there is nothing to say. Timers are due by a clock that shows `time` now.
pub(super) fn manifest(glue: &Glue, cx: Context, time: Duration) -> Vec<u8> {
    let engine = cx.state.engine();
    // Whole milliseconds, so that the same timers give the same bytes at every checkpoint.
    let due = |left: Duration| Duration::from_millis((left + time).as_nanos().div_ceil(1_000_000) as u64);
    let mut timers = timers::initial_timers(glue, engine.clock.now());
    timers.iter_mut().filter(|(_, it)| !it.repeats).for_each(|(_, it)| it.left = it.left.map(due));
    let (registered, core) = (glue.registered.borrow(), cx.core());
    let with_files = |owned: BTreeMap<String, Owner>| {
        owned.into_iter().map(|(text, owner)| (text, registered.name_of(owner))).collect()
    };
    let mut manifest = Manifest {
        is_suspended: core.is_suspended(),
        shared: glue.uses_shared.get().then(|| glue.env.exchange.table.identity()),
        families: Vec::new(),
        timers,
        builtins: with_files(registered.builtins()),
        events: with_files(registered.events()),
        withdrawn: registered.withdrawn.iter().cloned().collect(),
        counts: count_registrations(glue)
            .into_iter()
            .map(|((file, what), count)| (file, what.into(), count))
            .collect(),
    };
    // With no glue, the families are the world's objects, and a restore needs no Lua to reunite those.
    if manifest != Manifest::default() || !registered.files.is_empty() {
        manifest.families = family::saved_families(&core);
    }
    if manifest == Manifest::default() { Vec::new() } else { encoded(&manifest) }
}

/// Counts what `eval` and each file have registered. A file with a `restore` hook is left out, as it can do so again.
fn count_registrations(glue: &Glue) -> BTreeMap<(Option<String>, &'static str), u32> {
    let (registered, mut counts) = (glue.registered.borrow(), BTreeMap::<(u32, _), u32>::new());
    let callbacks = &registered.callbacks;
    let mut count = |what, owners: &mut dyn Iterator<Item = Owner>| {
        owners
            .filter(|&it| it != Owner::EMBEDDED)
            .for_each(|it| *counts.entry((it.0, what)).or_default() += 1);
    };
    count("builtins", &mut registered.late.values().copied());
    count("timers", &mut registered.timers.owners());
    count("policies", &mut callbacks.policies.iter().map(|policy| policy.callback.owner));
    count("hooks", &mut callbacks.hooks.iter().flatten().map(|hook| hook.owner));
    count("receivers", &mut callbacks.receiver.iter().map(|receiver| receiver.owner));
    #[cfg(feature = "net")]
    count("servers", &mut callbacks.servers.values().map(|(handler, _)| handler.owner));
    count("constants", &mut registered.constant_owners());
    let hooks = &callbacks.hooks[HookKind::Restore as usize];
    let has_hook = |owner| owner != Owner::default() && hooks.iter().any(|hook| hook.owner == owner);
    let counts = counts.into_iter().filter(|((owner, _), _)| !has_hook(Owner(*owner)));
    counts.map(|((owner, what), count)| ((registered.name_of(Owner(owner)), what), count)).collect()
}

/// Notes whether the state was saved with this host's shared table. If so, its files' writes are not repeated.
pub(super) fn recall_shared(glue: &Glue, manifest: &Manifest<&str>) {
    let is_same = manifest.shared.is_some_and(|it| it == glue.env.exchange.table.identity());
    glue.has_written_shared.set(is_same);
    glue.uses_shared.set(glue.uses_shared.get() || manifest.shared.is_some());
}

/// Has each builtin that has not come back fault its callers, so that no other answers in its place.
pub(super) fn mark_lost_builtins(glue: &Glue, cx: Context, manifest: &Manifest<&str>) -> Result<()> {
    let fault = glue.fenced(cx, || glue.private::<mlua::Function>("lost_builtin"))?;
    let mut registered = glue.registered.borrow_mut();
    registered.of_host = linking::host_declarations(cx);
    manifest.builtins.iter().for_each(|&(text, file)| registered.require(text, file, &fault));
    // A name that this state has given another meaning is refused, and its users with it.
    manifest.withdrawn.iter().for_each(|name| _ = registered.builtin_for(Owner::default(), name, None));
    manifest.events.iter().for_each(|&(text, file)| registered.require_event(text, file));
    drop(registered);
    glue.publish(cx);
    Ok(())
}

/// What else has not come back, each as a sentence.
pub(super) fn losses(glue: &Glue, manifest: &Manifest<&str>) -> Vec<String> {
    let (counts, registered) = (count_registrations(glue), glue.registered.borrow());
    let has_failed = |name| registered.files.iter().any(|file| file.name == name && file.failure.is_some());
    let mut losses = Vec::new();
    for &(file, what, had) in manifest.counts.iter().filter(|(file, ..)| !file.is_some_and(has_failed)) {
        let lost = had.saturating_sub(*counts.get(&(file.map(Into::into), what)).unwrap_or(&0));
        losses.extend((lost > 0).then(|| match file {
            Some(file) => format!(
                "{what} that {file}.lua set after it had loaded are lost: {lost}; set them again in a restore hook"
            ),
            None => format!("{what} that eval or the host set are lost: {lost}; put them in a glue file"),
        }));
    }
    if manifest.shared.is_some() && !glue.has_written_shared.get() {
        losses.push("what it had in lunatik.shared is lost, as this host has another table".into());
    }
    losses
}
