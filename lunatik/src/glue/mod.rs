//! A state's Lua: setting it up, entering it, and loading glue all or nothing.
//!
//! The interface that glue sees is the Lua in this folder, written over a private table of Rust functions
//! (`native.rs`). Every way into Lua passes the fence, by `Glue::fenced`.

mod archive;
mod callbacks;
mod convert;
mod crossing;
mod data;
mod embedded;
mod eval;
mod fence;
mod graph;
mod heap;
mod hooks;
mod interrupt;
mod library;
mod loading;
mod manifest;
mod native;
mod network;
mod owners;
mod patterns;
mod policies;
mod replay;
mod supervision;
mod supplied;
mod timers;
mod travel;
mod world;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mlua::chunk::ChunkMode;
use mlua::{Function, Lua, StdLib, Table};

use self::archive::{GlueFile, check_file_count};
use self::convert::Types;
use self::crossing::Crossing;
use self::eval::Echo;
pub(crate) use self::fence::{Fence, coarse_milliseconds, until_given_up};
pub(crate) use self::graph::{Leniency, Names};
pub(crate) use self::hooks::{Moment, Subject};
pub(crate) use self::manifest::Manifest;
pub(crate) use self::owners::{Owner, next_serial};
pub(crate) use self::policies::Verdict;
pub(crate) use self::replay::OnFailure;
use self::supplied::Supplied;
pub(crate) use self::supplied::satisfies;
use crate::state::Held;
use crate::{Allow, Declarations, Error, Result, ScriptId, Source, State};

/// What an evaluation may allocate in a Lua that is full, so that it can still be told to free something.
const EVAL_RESERVE_BYTES: usize = 64 << 10;
/// What Lua keeps for its garbage when the host has no memory to spare.
const WORKING_BYTES: usize = 1 << 20;
/// A longer error message is cut.
const MESSAGE_BYTES: usize = 1000;

pub(crate) struct Glue {
    lua: Lua,
    main: mlua::Thread,
    types: Types,
    /// What `scripts.lua` and `checkpoint.lua` leave for us.
    handle: Function,
    show: Function,
    checkpoint: Function,
    supplied: RefCell<Supplied>,
    /// The last script that did not compile: the line that Lua was given, and the whole report.
    compile_error: RefCell<Option<(String, String)>>,
    /// For a module that came through `require`, the folder of the glue that asked for it.
    module_roots: RefCell<HashMap<PathBuf, PathBuf>>,
    /// Where evaluated code, which has no file, finds files.
    eval_folder: RefCell<PathBuf>,
    echo: RefCell<Option<Echo>>,
    /// What this state has been allowed, beyond what its host allows to all. Lua has only a copy.
    granted: Cell<Allow>,
    /// Whether Lua has been entered since the last checkpoint.
    has_run: Cell<bool>,
    is_restoring: Cell<bool>,
    /// The file whose own code is running, as it loads.
    loading: Cell<Option<Owner>>,
    uses_shared: Cell<bool>,
    /// Whether the state was saved beside this host's shared table.
    has_written_shared: Cell<bool>,
    /// Whether Lua's limit has been lowered, as the host is short of memory.
    is_confined: Cell<bool>,
    /// The file that has called the bound function of the world that is running, if any has.
    client: Cell<Owner>,
    /// It may own the interpreter, so it is dropped after all that refers to that.
    heap: heap::Heap,
    crossing: Arc<Crossing>,
}

impl Glue {
    pub fn new(state: &State) -> Result<Self> {
        fence::start_watchdog()?;
        let libraries =
            StdLib::COROUTINE | StdLib::TABLE | StdLib::STRING | StdLib::UTF8 | StdLib::MATH | StdLib::OS;
        let crossing = Arc::new(Crossing::new());
        let (heap, lua) = heap::Heap::open(libraries, state.allocator())?;
        let native = native::table(&lua, state)?;
        native.set("call_method", crossing.call_method(&lua)?)?;
        let run = |source| lua.load(source).set_name("=lunatik").into_function();
        let values: Table = run(include_str!("values.lua"))?.call(&native)?;
        let handle: Function = run(include_str!("scripts.lua"))?.call((&native, &values))?;
        let lsl: Table = run(include_str!("lsl.lua"))?.call((&native, &values))?;
        let lunatik: Table = run(include_str!("lunatik.lua"))?.call((&native, &values))?;
        run(include_str!("travel.lua"))?.call::<()>((&native, &values, &lsl, &lunatik))?;
        run(include_str!("hooks.lua"))?.call::<()>((&native, &values, &lunatik))?;
        run(include_str!("library.lua"))?.call::<()>((&native, &values, &lsl))?;
        run(include_str!("patterns.lua"))?.call::<()>((&native, &values, &lunatik))?;
        run(include_str!("network.lua"))?.call::<()>((&native, &values, &lunatik))?;
        let built_in = lua.create_table_from([("lsl", &lsl), ("lunatik", &lunatik)])?;
        run(include_str!("modules.lua"))?.call::<()>((&native, &built_in))?;
        run(include_str!("sandbox.lua"))?.call::<()>((&native, &built_in))?;
        let checkpoint = run(include_str!("checkpoint.lua"))?.call((&native, &lunatik))?;
        // Lua's own seed is the same for two states that are made in one second.
        let seed = state.host().settings.seed_for(state.name(), "") as i64;
        lua.globals().get::<Table>("math")?.get::<Function>("randomseed")?.call::<()>(seed)?;
        lunatik.set("seeded", state.host().settings.seed.is_some())?;
        heap.set_limit(state.host().settings.lua_memory.max(1));
        Ok(Self {
            main: lua.current_thread(),
            types: Types::new(&values)?,
            handle,
            show: values.get("show")?,
            checkpoint,
            supplied: RefCell::default(),
            compile_error: RefCell::default(),
            module_roots: RefCell::default(),
            eval_folder: RefCell::default(),
            echo: RefCell::default(),
            granted: Cell::default(),
            has_run: Cell::new(true),
            is_restoring: Cell::new(false),
            loading: Cell::default(),
            uses_shared: Cell::default(),
            has_written_shared: Cell::default(),
            is_confined: Cell::default(),
            client: Cell::default(),
            lua,
            heap,
            crossing,
        })
    }

    #[inline(always)]
    fn fenced<R, E>(&self, held: Held, work: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        self.lua.exec_raw_lua(|_| {
            // SAFETY: mlua holds its lock around this closure.
            unsafe { self.fenced_alone(held, work) }
        })
    }

    /// # Safety
    /// This thread holds mlua's lock. The state's would not keep out a host's thread that has kept a Lua value.
    #[inline(always)]
    unsafe fn fenced_alone<R, E>(&self, held: Held, work: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        // SAFETY: `self.lua` is borrowed until the guard is dropped, and the caller keeps other threads out of it.
        let _inside = unsafe { held.state.fence().enter(self.main.state()) };
        self.has_run.set(true);
        // SAFETY: the caller's promise.
        unsafe { self.crossing.lend(self, held, work) }.inspect_err(|_| self.collect_if_full(held))
    }

    /// Lua collects before it reports a lack of memory, except in the buffers of its string functions.
    /// Without this, the garbage of one memory bomb would make those fail for everyone after it.
    fn collect_if_full(&self, held: Held) {
        if self.heap.used() > held.state.host().settings.lua_memory / 8 * 7 {
            // Lua turns a finaliser's error into a warning, so there is nothing to report.
            let _ = self.lua.gc_collect();
        }
    }

    /// The memory that Lua holds.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.heap.used()
    }

    /// Keeps Lua within what the host can `spare`, if that is less than its own limit allows.
    #[inline]
    pub fn allow_growth(&self, held: Held, spare: usize) {
        let cap = held.state.host().settings.lua_memory;
        if (spare < cap || self.is_confined.get()) && !held.state.fence().is_entered() {
            let wanted = cap.min(self.bytes().saturating_add(spare.max(WORKING_BYTES)));
            self.is_confined.set(wanted < cap);
            // With nothing to spare, the limit never rises.
            let old = self.heap.set_limit(wanted);
            self.heap.set_limit(if spare == 0 { old.min(wanted) } else { wanted });
        }
    }

    fn compile(&self, name: String, code: &[u8]) -> mlua::Result<Function> {
        self.lua.load(code).set_name(name).set_mode(ChunkMode::Text).into_function()
    }

    fn compile_file(&self, source: &Source) -> Result<Function> {
        self.compile(format!("@{}", source.path.display()), source.lua_code())
            .map_err(|error| blame(source, error))
    }

    /// A field of the private table, where the interface's own Lua leaves functions for us.
    fn private<T: mlua::FromLua>(&self, name: &str) -> mlua::Result<T> {
        self.lua.named_registry_value::<Table>(native::REGISTRY_KEY)?.raw_get(name)
    }

    pub fn allow<T>(&self, held: Held, allow: Allow, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let grant = || Ok(self.private::<Function>("allow")?.call::<Function>((allow.io, allow.net))?);
        let revoke = self.with_reserve(held, grant)?;
        let before = self.granted.replace(self.granted().with(allow));
        work().or_else(|error| {
            self.granted.set(before);
            self.with_reserve(held, || Ok(revoke.call::<()>(())?)).and(Err(error))
        })
    }

    pub fn granted(&self) -> Allow {
        self.granted.get()
    }

    fn allowed(&self, held: Held) -> Allow {
        self.granted().with(held.state.host().settings.allow)
    }

    pub fn declarations(&self) -> Arc<Declarations> {
        self.supplied.borrow().declarations.clone()
    }

    /// Gives a Lua error that came from the compiler its whole report back.
    fn with_report(&self, error: Error) -> Error {
        match self.compile_error.take().filter(|(line, _)| error.to_string().contains(line)) {
            Some((_, rendered)) => Error::Compile { summary: error.to_string(), rendered },
            None => error,
        }
    }

    /// Runs glue files, each in place of any of its name, and then `finish`, all or nothing.
    pub fn load(&self, held: Held, sources: &[&Source], finish: impl FnOnce() -> Result<()>) -> Result<()> {
        let compile = |source: &&Source| self.compile_file(source);
        let chunks = self.fenced(held, || sources.iter().map(compile).collect::<Result<Vec<_>>>())?;
        let (first_serial, failed) = (next_serial(), self.failed_files());
        let owners = self.atomically(held, || {
            // A file that did not come back from a restore takes up its timers and its stored work now.
            let run = |(chunk, source): (_, &&Source)| {
                let timers = self.failure_of(&source.name()).map(|_| self.timers_of(held, &source.name()));
                self.run_file(
                    held,
                    chunk,
                    GlueFile { timers: timers.unwrap_or_default(), ..GlueFile::new(source) },
                )
            };
            let owners = chunks.iter().zip(sources).map(run).collect::<Result<Vec<_>>>()?;
            self.run_restore_hooks(
                held,
                |it| failed.contains(&it) && owners.contains(&it),
                OnFailure::Refuse,
            )?;
            finish().map(|()| owners)
        })?;
        self.keep_messages(held, self.has_failures());
        owners.into_iter().for_each(|owner| held.fail_tokens_of(owner, first_serial));
        Ok(())
    }

    fn run_file(&self, held: Held, chunk: &Function, file: GlueFile) -> Result<Owner> {
        let (source, known) = (file.source.clone(), self.supplied.borrow());
        check_file_count(1 + known.files.iter().filter(|other| other.name != file.name).count())?;
        drop(known);
        let ran = self.fenced(held, || {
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
    pub fn atomically<T>(&self, held: Held, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let supplied = self.supplied.borrow().clone();
        let restore = self.fenced(held, || self.checkpoint.call::<Function>(()))?;
        let outcome = work();
        if outcome.is_err() {
            self.supplied.replace(supplied);
            if let Err(error) = self.with_reserve(held, || Ok(restore.call::<()>(())?)) {
                log::warn!("state {:?} could not restore its Lua globals: {error}", held.state.name());
            }
        }
        self.publish(held);
        outcome
    }

    /// Runs `work` inside the fence, with a little memory to spare however full Lua is.
    fn with_reserve<R>(&self, held: Held, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.fenced(held, || {
            self.collect_if_full(held);
            let cap = held.state.host().settings.lua_memory.max(1);
            let limit = (self.heap.used() + EVAL_RESERVE_BYTES).clamp(cap, cap.saturating_mul(2));
            let previous = self.heap.set_limit(limit);
            let result = work();
            self.heap.set_limit(previous);
            result
        })
    }

    /// The one Lua object that stands for a script.
    fn script_handle(&self, held: Held, id: ScriptId) -> Result<mlua::Value> {
        if let Some(handle) = self.types.known_handle(id)? {
            return Ok(handle);
        }
        let name = held.core().scripts.get(id)?.name.clone();
        Ok(self.handle.call((id.to_bits(), &*name))?)
    }

    /// The file of the innermost Lua function that has one.
    fn calling_file(&self) -> Option<PathBuf> {
        let file_at = |level| {
            self.lua.inspect_stack(level, |frame| frame.source().source?.strip_prefix('@').map(PathBuf::from))
        };
        (1..).map_while(file_at).flatten().next()
    }

    fn folder_of(&self, file: Option<&Path>) -> PathBuf {
        file.and_then(Path::parent).map_or_else(|| self.eval_folder.borrow().clone(), Into::into)
    }
}

/// Most of Lua's messages name the file already.
fn blame(source: &Source, error: mlua::Error) -> Error {
    let (error, file) = (Error::from(error), source.path.file_name().unwrap_or_default().to_string_lossy());
    if error.to_string().contains(&format!("{file}:")) { error } else { source.error(error) }
}

/// Keeps Lua's own message and drops the traceback.
impl From<mlua::Error> for Error {
    fn from(error: mlua::Error) -> Self {
        let message = match error {
            mlua::Error::CallbackError { cause, .. } => return Self::from(cause.as_ref().clone()),
            mlua::Error::MemoryError(_) => "not enough memory: Lua has reached its memory limit".into(),
            mlua::Error::RuntimeError(message) | mlua::Error::SyntaxError { message, .. } => message,
            other => other.to_string(),
        };
        let message = message.split("\nstack traceback:").next().unwrap_or_default();
        Self::Lua(message[..message.floor_char_boundary(MESSAGE_BYTES)].into())
    }
}
