//! What the example programs share: a decision that an LSL function makes, and may fail to make.
//!
//! The script can be replaced at any moment. Each question is answered wholly by one version of it.

#![forbid(unsafe_code)]

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lunatik::{Error, LoadOptions, Locked, Output, Registry, ScriptId, Settings, Source, State, Value};

/// The manual's Rust, which `cargo test` compiles and runs.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/embedding.md")]
    struct Embedding;

    #[doc = include_str!("../../docs/guides/daemons.md")]
    struct Daemons;
}

/// How much longer a call may go on once the runtime has found it slow.
const GRACE: Duration = Duration::from_millis(100);

/// The function that a program asks, and where it lives.
#[derive(Clone, Copy)]
pub struct Contract {
    /// The state's name.
    pub state: &'static str,
    /// The script's name, whatever its file is called.
    pub script: &'static str,
    /// The function's name.
    pub function: &'static str,
    /// Its result type and parameter types, as in `integer(string, float)`.
    pub types: &'static str,
}

/// A registry with one state, whose script makes a program's decisions.
pub struct Decider {
    registry: Arc<Registry>,
    contract: Contract,
}

impl Decider {
    /// Makes the state, lets `add_builtins` extend it, and loads the script in `file`.
    pub fn new(
        contract: Contract,
        file: &Path,
        add_builtins: impl FnOnce(&Locked) -> lunatik::Result<()>,
    ) -> Result<Self> {
        // The worker runs the script's timers and events between questions.
        let registry = Arc::new(Registry::new(Settings { workers: 1, ..Settings::default() })?);
        let state = registry.create_with_output(contract.state, Box::new(StandardError))?;
        let locked = state.lock()?;
        add_builtins(&locked)?;
        let options = LoadOptions { name: Some(contract.script.into()), ..LoadOptions::default() };
        locked.load(&[Source::read(file)?], &options)?;
        contract.find(&locked).with_context(|| file.display().to_string())?;
        Ok(Self { registry, contract })
    }

    /// For serving on a control socket.
    pub fn registry(&self) -> Arc<Registry> {
        self.registry.clone()
    }

    /// Calls the function. A script that faults is reset, so that it can answer the next question.
    pub fn ask(&self, arguments: &[Value]) -> Result<Value> {
        loop {
            let state = self.registry.get(self.contract.state)?;
            let (script, function) = self.contract.find(&state.lock()?)?;
            let mut slow_since = None;
            let gave_up = || slow_since.get_or_insert_with(Instant::now).elapsed() >= GRACE;
            match state.call(script, function, arguments, gave_up) {
                Ok(answer) => return answer.context("the function returned nothing"),
                // It was replaced before it answered, so its successor gets the question.
                Err(Error::Unloaded) => {}
                Err(Error::Abandoned) => bail!("{} took too long", self.contract.function),
                Err(error) => {
                    revive(&state, script)?;
                    return Err(error.into());
                }
            }
        }
    }
}

impl Contract {
    fn find(&self, locked: &Locked) -> Result<(ScriptId, u32)> {
        let Self { function: name, types: wanted, .. } = *self;
        let script = locked.find(self.script)?;
        let program = locked.program(script)?;
        let found = (0..).zip(program.image().functions()).find(|(_, function)| function.name == name);
        let (number, function) =
            found.with_context(|| format!("the script needs a function {name}, of type {wanted}"))?;
        let result = function.result.map(|ty| ty.to_string()).unwrap_or_default();
        let parameters: Vec<_> = function.parameters.iter().map(ToString::to_string).collect();
        match format!("{result}({})", parameters.join(", ")) {
            types if types == wanted => Ok((script, number)),
            types => bail!("{name} is of type {types}, and must be {wanted}"),
        }
    }
}

fn revive(state: &State, script: ScriptId) -> lunatik::Result<()> {
    let locked = state.lock()?;
    if locked.script(script).is_ok_and(|info| info.fault.is_some()) { locked.reset(script) } else { Ok(()) }
}

struct StandardError;

impl Output for StandardError {
    fn line(&mut self, _script: Option<&Arc<str>>, text: &str) {
        report(text);
    }

    /// Whoever asks the script hears of its fault, and reports it with the question.
    fn fault(&mut self, _script: &Arc<str>, _origin: &str, _fault: &str) {}
}

/// Writes to standard error, with control characters spelled out.
pub fn report(text: &str) {
    let spell = |c: char| match c.is_control() && !matches!(c, '\n' | '\t') {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    // There is nowhere left to report a failure of this.
    let _ = writeln!(std::io::stderr(), "{}", text.chars().map(spell).collect::<String>());
}

/// Turns a program's outcome into its exit status, and reports a failure.
pub fn finish(program: &str, outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match error.downcast_ref() {
        Some(Error::Compile { rendered, .. }) => report(rendered),
        _ => report(&format!("{program}: {error:#}")),
    }
    ExitCode::FAILURE
}
