//! Brings glue back by running its files again, and its `restore` hooks after them.
//!
//! A file that fails is kept, with all that it had registered withdrawn, so that it can be saved and mended.

use lunatik_base::{Error, Result, next_serial};
use lunatik_files::Source;
use lunatik_state::{Context, restore};

use super::set_restoring;
use crate::glue::Glue;
use crate::registered::{GlueFile, HookKind, InitialTimers, Owner};
use crate::{archive, hooks, timers};

/// What to do about glue that fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    Refuse,
    GoOn,
}

/// Runs files in the order in which they were first loaded, as each may need those before it.
/// Those that were reloaded out of that order then run again, so that the same ones have the last word.
pub(super) fn replay(glue: &Glue, cx: Context, files: &[GlueFile], on_failure: OnFailure) -> Result<()> {
    let mut by_rank: Vec<usize> = (0..files.len()).collect();
    by_rank.sort_by_key(|&index| files[index].rank);
    let in_order = by_rank.chunk_by(|a, b| a < b).next().map_or(0, <[_]>::len);
    let again = &by_rank[in_order..];
    let first_round = (0..files.len()).map(|index| (index, again.contains(&index)));

    set_restoring(glue, cx, true)?;
    let mut runs = first_round.chain(again.iter().map(|&index| (index, false)));
    let outcome = runs.try_for_each(|(index, runs_again)| {
        let file = GlueFile { rank: next_serial(), ..files[index].clone() };
        let run = || run_saved(glue, cx, file.clone());
        // The files after one that is to run again may need what it has done before it failed.
        match if runs_again { run() } else { glue.atomically(cx, run) } {
            Err(error) if on_failure == OnFailure::Refuse && !runs_again => Err(error),
            Err(error) => mark_failed(glue, cx, file, &error),
            Ok(()) => Ok(()),
        }
    });
    set_restoring(glue, cx, false).and(outcome)
}

fn run_saved(glue: &Glue, cx: Context, file: GlueFile) -> Result<()> {
    for (name, program) in &file.found {
        restore::stand_in(cx, name, name, program, None)?;
    }
    let chunk = glue.fenced(cx, || glue.compile_file(&file.source))?;
    glue.run_file(cx, &chunk, file).map(drop)
}

fn mark_failed(glue: &Glue, cx: Context, file: GlueFile, error: &Error) -> Result<()> {
    let file = GlueFile { failure: Some(error.to_string()), ..file };
    glue.with_headroom(cx, || glue.fenced(cx, || glue.replace_file(file))).map(|_| glue.publish(cx))
}

/// Runs the `restore` hooks of a whole state whose owners are `chosen`.
pub(crate) fn run_restore_hooks(
    glue: &Glue,
    cx: Context,
    chosen: impl Fn(Owner) -> bool,
    on_failure: OnFailure,
) -> Result<()> {
    for hook in hooks::hooks_at(glue, HookKind::Restore).iter().filter(|hook| chosen(hook.owner)) {
        let run = || hooks::run_hook(glue, cx, hook, HookKind::Restore, None);
        let has_failed = glue.registered.borrow().file(hook.owner).map(|file| file.failure.is_some());
        let ran = match has_failed {
            Some(true) => Ok(()),
            Some(false) if on_failure == OnFailure::GoOn => glue.atomically(cx, run),
            _ => run(),
        };
        match ran {
            Ok(()) => {}
            Err(error) if on_failure == OnFailure::Refuse || has_failed.is_none() => {
                return Err(error);
            }
            Err(error) => {
                let file = glue.registered.borrow().files[hook.owner.index()].clone();
                mark_failed(glue, cx, GlueFile { timers: timers_of(glue, cx, &file.name), ..file }, &error)?;
            }
        }
    }
    Ok(())
}

/// The timers of a file, as the next to run under its name takes them over.
pub(crate) fn timers_of(glue: &Glue, cx: Context, file: &str) -> InitialTimers {
    let all = timers::initial_timers(glue, cx.state.engine().clock.now());
    let saved = all.into_iter().filter(|(name, _)| name == file).map(|(_, timer)| timer).collect();
    InitialTimers { saved, is_edited: true, set: Vec::new() }
}

/// Puts files in the place of any of their names, to be run by a mending. The others that have failed run
/// after them, then and at every later restore, as they may need them.
pub(super) fn swap_files(glue: &Glue, cx: Context, sources: &[&Source]) -> Result<()> {
    let failed = archive::failed_files(glue);
    for source in sources {
        let file = GlueFile { timers: timers_of(glue, cx, &source.name()), ..GlueFile::new(source) };
        mark_failed(glue, cx, file, &Error::Abandoned)?;
    }
    let registered = &mut *glue.registered.borrow_mut();
    let mut others: Vec<_> =
        registered.files.iter_mut().zip(1..).filter(|(_, it)| failed.contains(&Owner(*it))).collect();
    others.retain(|(file, _)| sources.iter().all(|source| source.name() != file.name));
    others.sort_by_key(|(file, _)| file.rank);
    others.into_iter().for_each(|(file, _)| file.rank = next_serial());
    Ok(())
}
