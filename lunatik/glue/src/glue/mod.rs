//! A state's Lua, and the ways into it. Each of them passes the fence, by `Glue::fenced`.

mod entered;
mod owners;

use std::any::Any;
use std::cell::{Cell, Ref, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{Allow, Error, Language, LoadOptions, Result, threads};
use lunatik_files::Source;
use lunatik_lso::Value;
use lunatik_state::{Batch, Blueprints, Context, Resources, ScriptId};
use mlua::chunk::ChunkMode;
use mlua::{FromLuaMulti, Function, IntoLuaMulti, Lua, Table};

pub(crate) use self::entered::{Crossing, Entered};
use crate::environment::{Environment, Neighbours};
use crate::registered::{GlueFile, Owner, Registrations, check_file_count};
use crate::vm::{Fence, Heap, Types, fence};

/// What an evaluation may allocate in a Lua that is full, so that it can still be told to free something.
const EVAL_RESERVE_BYTES: usize = 64 << 10;
/// What Lua keeps for its garbage when the host has no memory to spare.
const WORKING_BYTES: usize = 1 << 20;

pub struct Glue {
    pub(crate) env: Arc<Environment>,
    pub(crate) neighbours: Option<Arc<dyn Neighbours>>,
    pub(crate) fence: Fence,
    /// The scripts of the load whose files are running.
    pub(crate) pending: RefCell<Option<Pending>>,
    pub(crate) lua: Lua,
    pub(crate) main: mlua::Thread,
    pub(crate) types: Types,
    pub(crate) registered: RefCell<Registrations>,
    /// The last script that did not compile: the line that Lua was given, and the whole report.
    pub(crate) compile_error: RefCell<Option<(String, String)>>,
    /// For a module that came through `require`, the folder of the glue that asked for it.
    pub(crate) module_roots: RefCell<HashMap<PathBuf, PathBuf>>,
    /// Where evaluated code, which has no file, finds files.
    pub(crate) eval_folder: RefCell<PathBuf>,
    pub(crate) echo: RefCell<Option<Echo>>,
    /// A copy of what the state is allowed. Lua has another.
    pub(crate) allowed: Cell<Allow>,
    /// Whether Lua has been entered since the last checkpoint.
    pub(crate) has_run: Cell<bool>,
    pub(crate) is_restoring: Cell<bool>,
    /// The file whose own code is running, as it loads.
    pub(crate) loading: Cell<Option<Owner>>,
    pub(crate) uses_shared: Cell<bool>,
    /// Whether the state was saved beside this host's shared table.
    pub(crate) has_written_shared: Cell<bool>,
    /// Whether Lua's limit has been lowered, as the host is short of memory.
    pub(crate) is_confined: Cell<bool>,
    /// It may own the interpreter, so it is dropped after all that refers to that.
    pub(crate) heap: Heap,
    pub(crate) crossing: Arc<Crossing>,
}

/// Where Lua's registry keeps the private table of Rust functions, over which the interface is written.
pub(crate) const REGISTRY_KEY: &str = "lunatik.native";

impl Glue {
    /// The state's glue, made if need be.
    #[inline]
    pub fn of(cx: Context<'_>) -> Result<Ref<'_, Self>> {
        cx.glue().map(downcast)
    }

    /// The state's glue, if it has any yet.
    pub fn existing(cx: Context<'_>) -> Option<Ref<'_, Self>> {
        cx.existing_glue().map(downcast)
    }

    /// The options of the load whose files are running, if any is.
    pub(crate) fn pending_options(&self) -> Option<LoadOptions> {
        self.pending.borrow().as_ref().map(|pending| pending.scripts.options.clone())
    }

    /// That of the load under way, or else the state's.
    pub(crate) fn language(&self) -> Language {
        let of_load = self.pending_options().map(|options| options.language);
        of_load.or_else(|| self.lua.app_data_ref::<Language>().as_deref().cloned()).unwrap_or_default()
    }

    pub(crate) fn is_restoring(&self) -> bool {
        self.is_restoring.get()
    }

    /// Runs `work` with Lua's memory limit doubled, as it builds new data while the old is still there.
    pub(crate) fn with_headroom<R>(&self, cx: Context, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let raised = self.env.lua_memory.max(self.heap.used()).saturating_mul(2);
        let limit = self.heap.set_limit(raised);
        let result = work();
        self.heap.set_limit(limit);
        self.fenced(cx, || {
            self.collect_if_full();
            result
        })
    }

    /// Schedules the state for its next timer, or at once if messages or faults are waiting.
    pub(crate) fn schedule_callbacks(&self, cx: Context) {
        let (Registrations { callbacks, timers, .. }, mut core) = (&*self.registered.borrow(), cx.core());
        let may_run = !core.holds_callbacks();
        let has_mail = may_run
            && callbacks.receiver.is_some()
            && callbacks.mailbox.as_ref().is_some_and(|it| it.len() > 0);
        let is_waiting = has_mail || core.has_faults_to_judge();
        core.schedule.callbacks_at =
            if is_waiting { Some(Duration::ZERO) } else { timers.next_due().filter(|_| may_run) };
    }

    #[inline(always)]
    pub(crate) fn fenced<R, E>(&self, cx: Context, work: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        self.lua.exec_raw_lua(|_| {
            // SAFETY: mlua holds its lock around this closure.
            unsafe { self.fenced_alone(cx, work) }
        })
    }

    /// # Safety
    /// This thread holds mlua's lock. The state's would not keep out a host's thread that has kept a Lua value.
    #[inline(always)]
    pub(crate) unsafe fn fenced_alone<R, E>(
        &self,
        cx: Context,
        work: impl FnOnce() -> Result<R, E>,
    ) -> Result<R, E> {
        // SAFETY: `self.lua` is borrowed until the guard is dropped, and the caller keeps other threads out of it.
        let _inside = unsafe { self.fence.enter(cx.state.deadline(), self.main.state()) };
        self.has_run.set(true);
        // SAFETY: the caller's promise.
        unsafe { self.crossing.lend(self, cx, work) }.inspect_err(|_| self.collect_if_full())
    }

    /// Lua collects before it reports a lack of memory, except in the buffers of its string functions.
    /// Without this, the garbage of one memory bomb would make those fail for everyone after it.
    pub(crate) fn collect_if_full(&self) {
        if self.heap.used() > self.env.lua_memory / 8 * 7 {
            // Lua turns a finaliser's error into a warning, so there is nothing to report.
            let _ = self.lua.gc_collect();
        }
    }

    pub(crate) fn compile(&self, name: String, code: &[u8]) -> mlua::Result<Function> {
        self.lua.load(code).set_name(name).set_mode(ChunkMode::Text).into_function()
    }

    pub(crate) fn compile_file(&self, source: &Source) -> Result<Function> {
        self.compile(format!("@{}", source.path.display()), source.lua_code())
            .map_err(|error| blame(source, error))
    }

    /// A field of the private table, where the interface's own Lua leaves functions for us.
    pub(crate) fn private<T: mlua::FromLua>(&self, name: &str) -> mlua::Result<T> {
        self.lua.named_registry_value::<Table>(REGISTRY_KEY)?.raw_get(name)
    }

    /// Calls one of those functions. The caller is inside the fence.
    pub(crate) fn call_private<R: FromLuaMulti>(
        &self,
        name: &str,
        arguments: impl IntoLuaMulti,
    ) -> Result<R> {
        Ok(self.private::<Function>(name)?.call(arguments)?)
    }

    /// An LSL value as Lua's, or `nil` for none.
    pub(crate) fn to_lua(&self, value: Option<&Value>) -> Result<mlua::Value> {
        Ok(value.map_or(Ok(mlua::Nil), |value| self.types.to_lua(&self.lua, value))?)
    }

    pub(crate) fn allowed(&self) -> Allow {
        self.allowed.get()
    }

    /// Gives a Lua error that came from the compiler its whole report back.
    pub(crate) fn with_report(&self, error: Error) -> Error {
        match self.compile_error.take().filter(|(line, _)| error.to_string().contains(line)) {
            Some((_, rendered)) => Error::Compile { summary: error.to_string(), rendered },
            None => error,
        }
    }

    pub(crate) fn run_file(&self, cx: Context, chunk: &Function, file: GlueFile) -> Result<Owner> {
        let (source, known) = (file.source.clone(), self.registered.borrow());
        check_file_count(1 + known.files.iter().filter(|other| other.name != file.name).count())?;
        drop(known);
        let ran = self.fenced(cx, || {
            let owner = self.replace_file(file)?;
            self.loading.set(Some(owner));
            let ran = self.on_behalf_of(owner, || chunk.call::<()>(()));
            self.loading.set(None);
            ran.map(|()| owner).map_err(|error| blame(&source, error))
        });
        ran.map_err(|error| self.with_report(error))
    }

    /// If `work` fails, puts back all that glue has registered, its global variables, its modules and the
    /// top of its store.
    pub(crate) fn atomically<T>(&self, cx: Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let registered = self.registered.borrow().clone();
        let restore = self.fenced(cx, || self.call_private::<Function>("checkpoint", ()))?;
        let outcome = work();
        if outcome.is_err() {
            self.registered.replace(registered);
            if let Err(error) = self.with_reserve(cx, || Ok(restore.call::<()>(())?)) {
                log::warn!("state {:?} could not restore its Lua globals: {error}", cx.state.name());
            }
        }
        self.publish(cx);
        outcome
    }

    /// Runs `work` inside the fence, with a little memory to spare however full Lua is.
    pub(crate) fn with_reserve<R>(&self, cx: Context, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.fenced(cx, || {
            self.collect_if_full();
            let cap = self.env.lua_memory.max(1);
            let limit = (self.heap.used() + EVAL_RESERVE_BYTES).clamp(cap, cap.saturating_mul(2));
            let previous = self.heap.set_limit(limit);
            let result = work();
            self.heap.set_limit(previous);
            result
        })
    }

    /// The one Lua object that stands for a script.
    pub(crate) fn script_handle(&self, cx: Context, id: ScriptId) -> Result<mlua::Value> {
        if let Some(handle) = self.types.known_handle(id)? {
            return Ok(handle);
        }
        let name = cx.core().scripts.get(id)?.name().clone();
        self.call_private("new_handle", (id.to_bits(), &*name))
    }

    /// The file of the innermost Lua function that has one.
    pub(crate) fn calling_file(&self) -> Option<PathBuf> {
        let file_at = |level| {
            self.lua.inspect_stack(level, |frame| frame.source().source?.strip_prefix('@').map(PathBuf::from))
        };
        (1..).map_while(file_at).flatten().next()
    }

    pub(crate) fn folder_of(&self, file: Option<&Path>) -> PathBuf {
        file.and_then(Path::parent).map_or_else(|| self.eval_folder.borrow().clone(), Into::into)
    }
}

/// Adds the file's name to an error, unless Lua's message has it already.
fn blame(source: &Source, error: mlua::Error) -> Error {
    let (error, file) = (Error::from(error), source.path.file_name().unwrap_or_default().to_string_lossy());
    if error.to_string().contains(&format!("{file}:")) { error } else { source.error(error) }
}

/// The scripts of a load whose glue is running.
pub(crate) struct Pending {
    pub scripts: Arc<Blueprints>,
    pub added: Option<Vec<ScriptId>>,
    /// The newest `admit` policy that has seen them.
    pub admitted_by: Option<u64>,
}

impl Pending {
    /// For glue that must not have the scripts of its load added yet.
    pub fn with_no_scripts(batch: &Batch) -> Self {
        Self { scripts: batch.scripts.clone(), added: Some(Vec::new()), admitted_by: None }
    }
}

/// The lines that an evaluation has printed.
#[derive(Default)]
pub(crate) struct Echo {
    pub lines: Vec<String>,
    pub bytes: usize,
}

#[inline]
fn downcast(glue: Ref<dyn lunatik_state::Glue>) -> Ref<Glue> {
    Ref::map(glue, |glue| (glue as &dyn Any).downcast_ref().expect("only `Factory` makes glue"))
}

impl Resources for Glue {
    /// The memory that Lua holds.
    #[inline]
    fn bytes(&self) -> usize {
        self.heap.used()
    }

    /// Keeps Lua within what the host can `spare`, if that is less than its own limit allows.
    #[inline]
    fn allow_growth(&self, cx: Context, spare: usize) {
        let cap = self.env.lua_memory;
        if (spare < cap || self.is_confined.get()) && !cx.state.is_in_glue() {
            let wanted = cap.min(self.bytes().saturating_add(spare.max(WORKING_BYTES)));
            self.is_confined.set(wanted < cap);
            // With nothing to spare, the limit never rises.
            let old = self.heap.set_limit(wanted);
            self.heap.set_limit(if spare == 0 { old.min(wanted) } else { wanted });
        }
    }

    fn time(&self, cx: Context) -> (Duration, Duration) {
        (fence::time_left(cx.state.deadline()), self.env.lua_time)
    }

    /// Finalisers run now, and nothing can stop one that loops. Only what is lent must wait for them.
    fn close(self: Box<Self>, must_wait: bool) -> Result<()> {
        if must_wait || self.heap.shared.is_none() {
            Ok(())
        } else {
            threads::spawn("lunatik-close", move || drop(self)).map(drop)
        }
    }
}
