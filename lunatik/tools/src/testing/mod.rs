//! Runs the tests of a Lua file, each in a state and a world of its own, on a seeded virtual clock.
//!
//! The file is run once to learn its tests, and again for each of them. A test's body is a coroutine of
//! `world.tools.runner`, which yields when it wants scripts to run. Nothing here prints.

mod capture;

use std::time::{Duration, Instant};

use lunatik_base::report::ScriptActivity;
use lunatik_base::{Error, Language, LoadOptions, Result};
use lunatik_files::Source;
use lunatik_state::{Output, State};
use mlua::{Function, Lua, LuaString, MultiValue, Table, Value as LuaValue, ffi};

use self::capture::Capture;

/// An action returns once scripts have been busy for so long, so that an endless loop does not hold it.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_PLACES: usize = 8;

/// A test that a file declares.
#[derive(Clone, Debug)]
pub struct Test {
    /// What the file calls it.
    pub name: String,
    /// Tells it from other tests of that name, which are ordered by the values that their bodies capture.
    rank: usize,
    is_skipped: bool,
}

/// How a test ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It reached its end, and all that went wrong was expected.
    Passed,
    /// It was not run to its end, for this reason, which may be empty.
    Skipped(String),
    /// It did not pass.
    Failed(Failure),
}

/// What is known about a failed test.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// What went wrong: unexpected faults, and then the test's own error with its place.
    pub problems: Vec<String>,
    /// The last events, chat and dialogs, each after its time.
    pub recent: Vec<String>,
    /// The last lines that the test, its glue and its scripts printed.
    pub printed: Vec<String>,
    /// The seed by which its scripts were shuffled, if they were.
    pub shuffle_seed: Option<u64>,
}

/// How long one test may take, and how much time may pass in its world.
#[derive(Clone, Copy)]
pub struct TimeLimits {
    pub real_time: Duration,
    pub virtual_time: Duration,
}

/// A file that has just been run, in a fresh state.
pub struct TestFile {
    limits: TimeLimits,
    state: State,
    capture: Capture,
}

impl TestFile {
    /// Runs glue, which declares its tests and runs none. `make` gives a state with a virtual clock and a world.
    pub fn load(
        sources: &[Source],
        language: &Language,
        limits: TimeLimits,
        make: impl FnOnce(Box<dyn Output>) -> Result<State>,
    ) -> Result<Self> {
        let capture = Capture::default();
        let state = make(Box::new(capture.clone()))?;
        lunatik_glue::set_language(state.lock()?.context(), language.clone())?;
        state.lock()?.load(sources, &LoadOptions { language: language.clone(), ..LoadOptions::default() })?;
        Ok(Self { limits, state, capture })
    }

    /// Its tests, in order.
    pub fn tests(&self) -> Result<Vec<Test>> {
        let describe = |lua: &Lua, test: Table| {
            let name = test.get::<LuaString>("name")?.to_string_lossy();
            let captured =
                test.get::<Option<Function>>("body")?.map(|body| captured_by(lua, body)).transpose()?;
            Ok((Test { name, rank: 0, is_skipped: test.get("is_skipped")? }, captured))
        };
        let mut tests: Vec<_> = self.with_runner(|lua, runner| {
            runner.get::<Table>("tests")?.sequence_values().map(|test| describe(lua, test?)).collect()
        })?;
        let mut sorted: Vec<_> = tests.iter_mut().collect();
        sorted.sort_by(|a, b| (&a.0.name, &a.1).cmp(&(&b.0.name, &b.1)));
        for group in sorted.chunk_by_mut(|a, b| a.0.name == b.0.name) {
            group.iter_mut().enumerate().for_each(|(rank, (test, _))| test.rank = rank);
        }
        Ok(tests.into_iter().map(|(test, _)| test).collect())
    }

    /// Runs one of its tests.
    pub fn run(self, test: &Test) -> Outcome {
        let (ended, mut problems) = (self.drive(test), self.capture.unexpected_faults());
        match ended {
            Ok(skipped) if problems.is_empty() => {
                return skipped.map_or(Outcome::Passed, Outcome::Skipped);
            }
            ended => problems.extend(ended.err().map(|error| error.to_string())),
        }
        let recent =
            self.with_runner(|_, runner| runner.get::<Function>("recent")?.call::<Vec<LuaString>>(()));
        // A Lua that is full cannot tell its history, and the problem says so already.
        let recent = recent.unwrap_or_default().iter().map(LuaString::to_string_lossy).collect();
        let shuffle_seed =
            self.state.lock().ok().and_then(|it| Some(it.context().core().schedule.shuffle.as_ref()?.seed));
        Outcome::Failed(Failure { problems, recent, printed: self.capture.printed(), shuffle_seed })
    }

    fn with_runner<R>(&self, work: impl FnOnce(&Lua, Table) -> mlua::Result<R>) -> Result<R> {
        lunatik_glue::with_lua(self.state.lock()?.context(), |lua| {
            work(lua, lua.load("return require 'world.tools.runner'").eval()?)
        })
    }

    /// Runs the body to its end, and gives the reason if it was skipped.
    fn drive(&self, test: &Test) -> Result<Option<String>> {
        if test.is_skipped {
            return Ok(Some(String::new()));
        }
        // `pairs` may give them in another order each time.
        let is_same = |again: &Test| (&again.name, again.rank) == (&test.name, test.rank);
        let Some(index) = self.tests()?.iter().position(is_same) else {
            return Err(Error::Lua("the file declares other tests each time it runs".into()));
        };
        let resume: Function = self.with_runner(|lua, runner| {
            let (host, capture) = (lua.create_table()?, self.capture.clone());
            let expect_fault =
                move |_: &Lua, text: LuaString| Ok(capture.expect_fault(&text.to_string_lossy()));
            host.set("expect_fault", lua.create_function(expect_fault)?)?;
            host.set("places", lua.create_function(|lua, ()| Ok(places(lua)))?)?;
            runner.get::<Function>("begin")?.call::<()>((index + 1, host))?;
            runner.get("resume")
        })?;
        let (started, mut exceeded) = (Instant::now(), None::<String>);
        loop {
            let step = |_: &Lua| resume.call::<(LuaValue, LuaValue)>(exceeded.as_deref());
            let stepped = lunatik_glue::with_lua(self.state.lock()?.context(), step);
            let (status, detail) = stepped.map_err(|error| self.error_of_body().unwrap_or(error))?;
            let text =
                |value: &LuaValue| value.as_string().map(LuaString::to_string_lossy).unwrap_or_default();
            match (&*text(&status), exceeded) {
                ("failed", _) => return Err(Error::Lua(text(&detail))),
                // The body has caught the error that was to end it.
                (_, Some(limit)) => return Err(Error::Lua(limit)),
                ("passed", None) => return Ok(None),
                ("skipped", None) => return Ok(Some(text(&detail))),
                (_, None) => {
                    self.advance(detail.as_f64().or(detail.as_i64().map(|it| it as f64)).unwrap_or(0.0))?
                }
            }
            exceeded = self.exceeded_limit(started)?;
        }
    }

    /// The time limit's error is raised again outside the body, and only the first has the test's place.
    fn error_of_body(&self) -> Option<Error> {
        let first = self.with_runner(|_, runner| runner.get::<Table>("errors")?.get::<LuaString>(1));
        first.ok().map(|message| Error::Lua(message.to_string_lossy()))
    }

    /// Lets time pass until something is due, but for at most `seconds`, and then lets scripts settle.
    fn advance(&self, seconds: f64) -> Result<()> {
        if seconds > 0.0 || seconds.is_nan() {
            let beyond_the_limit = self.limits.virtual_time.saturating_add(SETTLE_TIMEOUT);
            let time = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
            self.state.idle(time.clamp(Duration::from_nanos(1), beyond_the_limit))?;
        }
        self.state.run_ready(SETTLE_TIMEOUT).map(drop)
    }

    fn exceeded_limit(&self, started: Instant) -> Result<Option<String>> {
        let TimeLimits { real_time, virtual_time } = self.limits;
        if self.state.time() > virtual_time {
            let seconds = virtual_time.as_secs_f64();
            return Ok(Some(format!(
                "more than {seconds} s have passed in the test's world; --for allows more"
            )));
        } else if started.elapsed() <= real_time {
            return Ok(None);
        }
        let scripts = self.state.lock()?.scripts();
        let busy = scripts.iter().find(|script| script.activity == ScriptActivity::Running);
        let busy = busy.map(|script| format!(", and {} is still running", script.name)).unwrap_or_default();
        Ok(Some(format!(
            "the test has taken more than {} s{busy}; --timeout allows more",
            real_time.as_secs_f64()
        )))
    }
}

/// The strings, numbers and booleans among a function's upvalues, which tell apart those that one loop has made.
fn captured_by(lua: &Lua, function: Function) -> mlua::Result<Vec<String>> {
    // SAFETY: the function is at index 1, and there is room for each upvalue before it is pushed.
    let upvalues: MultiValue = unsafe {
        lua.exec_raw(function, |state| {
            let mut number = 1;
            while ffi::lua_checkstack(state, 1) != 0 && !ffi::lua_getupvalue(state, 1, number).is_null() {
                number += 1;
            }
        })
    }?;
    let is_plain = |it: &&LuaValue| it.is_string() || it.is_integer() || it.is_number() || it.is_boolean();
    upvalues.iter().filter(is_plain).map(LuaValue::to_string).collect()
}

/// The file and line of each Lua frame that has them, innermost first.
pub(crate) fn places(lua: &Lua) -> Vec<String> {
    let place_at = |level| {
        lua.inspect_stack(level, |frame| {
            Some(format!("{}:{}", frame.source().source?.strip_prefix('@')?, frame.current_line()?))
        })
    };
    (1..200).map_while(place_at).flatten().take(MAX_PLACES).collect()
}
