//! Loads glue files, with the scripts and objects that come with them, all or nothing.

use lunatik_base::{Allow, Result, next_serial};
use lunatik_files::Source;
use lunatik_state::{Batch, Callbacks, Context, Loader, ScriptId, lifecycle};

use crate::glue::{Glue, Pending};
use crate::pending::{add_pending, admit_pending_again};
use crate::registered::GlueFile;
use crate::saved::OnFailure;
use crate::{archive, saved};

/// Runs glue files, each in place of any of its name, and then `finish`, all or nothing.
fn load_files(
    glue: &Glue,
    cx: Context,
    sources: &[&Source],
    finish: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let compile = |source: &&Source| glue.compile_file(source);
    let chunks = glue.fenced(cx, || sources.iter().map(compile).collect::<Result<Vec<_>>>())?;
    let (first_serial, failed) = (next_serial(), archive::failed_files(glue));
    let owners = glue.atomically(cx, || {
        // A file that did not come back from a restore takes up its timers and its stored work now.
        let run = |(chunk, source): (_, &&Source)| {
            let timers =
                archive::failure_of(glue, &source.name()).map(|_| saved::timers_of(glue, cx, &source.name()));
            glue.run_file(cx, chunk, GlueFile { timers: timers.unwrap_or_default(), ..GlueFile::new(source) })
        };
        let owners = chunks.iter().zip(sources).map(run).collect::<Result<Vec<_>>>()?;
        let is_back = |owner| failed.contains(&owner) && owners.contains(&owner);
        saved::run_restore_hooks(glue, cx, is_back, OnFailure::Refuse)?;
        finish().map(|()| owners)
    })?;
    glue.hold_messages(cx);
    owners.into_iter().for_each(|owner| lifecycle::fail_tokens_of(cx, owner.0, first_serial));
    Ok(())
}

impl Loader for Glue {
    fn load(&self, cx: Context, batch: &Batch, finish: &dyn Fn() -> Result<()>) -> Result<Vec<ScriptId>> {
        let begin =
            || _ = self.pending.replace(Some(Pending { added: None, ..Pending::with_no_scripts(batch) }));
        let rest = || {
            add_pending(self, cx).and_then(|()| admit_pending_again(self, cx))?;
            if !batch.glue.is_empty() {
                cx.invalidate_stored_glue();
            }
            finish()
        };
        let loaded = if saved::is_mended_by(self, cx, batch) {
            self.atomically(cx, || {
                saved::mend(self, cx, batch, &batch.glue).map(|()| begin()).and_then(|()| rest())
            })
        } else {
            begin();
            load_files(self, cx, &batch.glue, rest)
        };
        let added = self.pending.take().and_then(|pending| pending.added);
        loaded.map(|()| added.unwrap_or_default())
    }

    fn retry_after(&self, cx: Context, batch: &Batch) {
        if archive::has_failures(self) && !batch.glue.is_empty() && cx.core().is_suspended() {
            // What still fails stays among the problems.
            let _ = saved::mend(self, cx, batch, &[]);
            cx.persist_if_possible();
        }
    }

    fn follow_grants(&self, cx: Context) -> Result<()> {
        let allowed @ Allow { io, net } = cx.allowed();
        self.allowed.set(allowed);
        self.with_reserve(cx, || self.call_private::<()>("allow", (io, net)))
    }
}
