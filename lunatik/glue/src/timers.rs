//! Glue's timers, and how those that a file sets as it loads come through a restore.
//!
//! A restore runs the file again, which sets them again. Each is known by where its function is defined and by
//! the seconds that it asks for. It then gets the time that it had left, or stays over.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::time::Duration;

use lunatik_base::{Error, Result, next_serial};
use lunatik_state::Context;
use mlua::{Function, ffi};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::{SavedTimer, Timer};

const MAX_TIMERS: usize = 100_000;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_WAIT_SECONDS: f64 = 3.2e9;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("timer", timer)?;
    exports.add("cancel", |cx, glue, serial| {
        let was_set = glue.registered.borrow_mut().timers.cancel(serial).is_some();
        glue.schedule_callbacks(cx);
        Ok(was_set)
    })
}

fn timer(cx: Context, glue: &Glue, (seconds, repeats, function): (f64, bool, Function)) -> Result<u64> {
    let asked = Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_WAIT_SECONDS))
        .map_err(|_| Error::Argument("a timer's seconds must be a number".into()))?;
    let interval = repeats.then(|| asked.max(SHORTEST_INTERVAL));
    let (serial, timer) = (next_serial(), Timer { callback: glue.callback(function), interval });
    let loading = glue.loading.get().map(|file| (file, site(&timer.callback.function)));
    {
        let (registered, mut wait) = (&mut *glue.registered.borrow_mut(), Some(asked));
        ensure!(registered.timers.due.len() < MAX_TIMERS, "a state has at most {MAX_TIMERS} timers");
        if let Some((file, site)) = loading {
            let count: usize = registered.files.iter().map(|file| file.timers.set.len()).sum();
            ensure!(count < MAX_TIMERS, "a state has at most {MAX_TIMERS} timers");
            let initial = &mut registered.files[file.index()].timers;
            let new = SavedTimer { site, asked, repeats, left: None };
            wait = initial.claim(&new).map_or(wait, |old| old.left);
            initial.set.push((serial, timer.callback.function.clone(), new));
        }
        if let Some(wait) = wait {
            registered.timers.insert(serial, cx.state.engine().clock.now() + interval.unwrap_or(wait), timer);
        }
    }
    glue.schedule_callbacks(cx);
    Ok(serial)
}

/// Where a function is defined. The file's folder is left out, as a mended file may come from another.
fn site(function: &Function) -> String {
    let info = function.info();
    let file = info.source.as_deref().and_then(|source| source.rsplit(['/', '@']).next());
    format!("{:.255}:{}", file.unwrap_or_default(), info.line_defined.unwrap_or_default())
}

/// Identifies a function by its definition and its upvalues. Two with the same identity behave alike.
fn closure(glue: &Glue, function: &Function) -> (String, Vec<*mut c_void>) {
    let mut upvalues = Vec::new();
    // SAFETY: the function is the only value on the stack, and `lua_upvalueid` raises no error.
    let _ = unsafe {
        glue.lua.exec_raw::<()>(function, |lua| {
            upvalues.extend((1..).map(|n| ffi::lua_upvalueid(lua, 1, n)).take_while(|id| !id.is_null()));
        })
    };
    (site(function), upvalues)
}

/// Each timer that a file has set as it loaded, with that file. One that is over has the time of a later
/// timer with the same function, so a timer that sets itself goes on.
pub(crate) fn initial_timers(glue: &Glue, now: Duration) -> Vec<(String, SavedTimer<String>)> {
    let registered = glue.registered.borrow();
    let timers = &registered.timers;
    let serials = || registered.files.iter().flat_map(|file| &file.timers.set).map(|(serial, ..)| *serial);
    let mut later = FxHashMap::<_, VecDeque<_>>::default();
    if serials().any(|serial| !timers.due.contains_key(&serial)) {
        let initial: FxHashSet<_> = serials().collect();
        for (&(due, serial), timer) in &timers.by_due {
            if !initial.contains(&serial) {
                let kind = (timer.interval.is_some(), closure(glue, &timer.callback.function));
                later.entry(kind).or_default().push_back(due);
            }
        }
    }
    let mut rows = Vec::new();
    for file in &registered.files {
        for (serial, function, saved) in &file.timers.set {
            let successor = || later.get_mut(&(saved.repeats, closure(glue, function)))?.pop_front();
            let due = timers.due.get(serial).copied().or_else(successor);
            let left = due.map(|due| if saved.repeats { Duration::ZERO } else { due.saturating_sub(now) });
            rows.push((file.name.clone(), SavedTimer { left, ..saved.clone() }));
        }
        let unclaimed = file.timers.saved.iter().filter(|_| file.failure.is_some());
        rows.extend(unclaimed.map(|saved| (file.name.clone(), saved.clone())));
    }
    rows
}
