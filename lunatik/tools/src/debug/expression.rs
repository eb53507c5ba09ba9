//! An LSL expression over a frame's variables.
//!
//! It is compiled into a script of its own, whose globals are copies of the variables that it names. So it can
//! change nothing, and it has its own fuel and memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::Result;
use lunatik_compiler::{Declarations, NoIncludes, compile, parse_signature};
use lunatik_engine::{Fuel, Host, Machine, Options, Outcome, Program, Script};
use lunatik_lso::{Action, BodyId, Class, Dialect, Image, Place, Value, verify};

use super::invalid;
use super::variables::{Binding, Frame};

const MAX_BYTES: usize = 16 << 10;
const FUEL: Fuel = Fuel(40 * Fuel::SLICE.0);
/// What it may use beside twice the debugged script's limit.
const MEMORY_BYTES: u32 = 1 << 20;
/// What making its script and copying a variable cost, roughly.
const SETUP_FUEL: i32 = 1000;
/// Takes the result, of whatever type.
const RESULT: &str = "debugger__result";

pub(super) struct Expression {
    program: Arc<Program>,
    /// Each with the index of its copy.
    inputs: Vec<(usize, Binding)>,
}

/// Its clock jumps an hour at each reading, so a forced delay takes no time.
#[derive(Default)]
struct Sandbox {
    now: Duration,
    warning: Option<String>,
}

impl Host for Sandbox {
    fn now(&mut self) -> Duration {
        self.now += Duration::from_secs(3600);
        self.now
    }

    fn print(&mut self, _: &str) {}

    fn warn(&mut self, message: &str, _: Option<lunatik_engine::Location>, _: &lunatik_lso::Image) {
        self.warning.get_or_insert_with(|| message.into());
    }
}

impl Expression {
    pub fn value(text: &str, visible: Vec<Binding>, glue: &Declarations) -> Result<Self> {
        Self::new(text, format!("{RESULT}((\n{text}\n));"), visible, glue)
    }

    /// Its value is 1 or 0, by the rules of `if`.
    pub fn condition(text: &str, visible: Vec<Binding>, glue: &Declarations) -> Result<Self> {
        Self::new(text, format!("if (\n{text}\n) {RESULT}(1); else {RESULT}(0);"), visible, glue)
    }

    fn new(text: &str, statement: String, visible: Vec<Binding>, glue: &Declarations) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(invalid("an expression is wanted"));
        } else if text.len() > MAX_BYTES {
            return Err(invalid(format!("an expression is at most {} KiB", MAX_BYTES >> 10)));
        }
        let words: BTreeSet<_> = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').collect();
        let named = visible.into_iter().filter(|variable| words.contains(&*variable.name));
        let variables: BTreeMap<_, _> = named.map(|variable| (variable.name.clone(), variable)).collect();

        let mut declarations = Declarations { builtins: glue.builtins.clone(), ..Declarations::default() };
        declarations
            .builtins
            .insert(RESULT.into(), parse_signature(&format!("{RESULT}(...)")).map_err(invalid)?);
        let constants = glue.constants.iter().filter(|(name, _)| words.contains(name.as_str()));
        declarations.constants.extend(constants.map(|(name, value)| (name.clone(), value.clone())));
        let mut source = String::new();
        for Binding { name, ty, .. } in variables.values() {
            declarations.constants.remove(name);
            _ = write!(source, "{ty} {name}; ");
        }
        _ = write!(source, "default {{ state_entry() {{ {statement} }} }}");

        let options =
            lunatik_compiler::Options { dialect: Dialect::Mono, declarations: &declarations, defines: &[] };
        let compiled = compile("the expression", source.as_bytes(), &options, &mut NoIncludes);
        let errors = || compiled.diagnostics.iter().filter(|it| it.is_error());
        let first_error =
            || invalid(reword(errors().next().map_or("it does not compile", |it| &it.message), text));
        let image = Image::parse(compiled.image.as_ref().ok_or_else(first_error)?).map_err(invalid)?;
        let program = Program::new(verify(image).map_err(invalid)?, Options::default());
        let read = check_effects(&program)?;
        let inputs = variables.into_values().enumerate().filter(|(index, _)| read.contains(index)).collect();
        Ok(Self { program, inputs })
    }

    /// Subtracts what it spends from `fuel`, though it is not bound by that.
    pub fn evaluate(&self, frame: Frame, fuel: &mut Fuel) -> Result<Value> {
        let memory = frame.script.memory_ceiling().saturating_mul(2).saturating_add(MEMORY_BYTES);
        let mut script = Script::new(self.program.clone(), frame.script.name().clone(), memory);
        for (index, variable) in &self.inputs {
            let lost = || invalid(format!("{} has been optimised away", variable.name));
            script.set_global(*index, &frame.read(variable).ok_or_else(lost)?).map_err(invalid)?;
        }
        let copying = SETUP_FUEL + (script.memory_used() / 8) as i32;
        let (mut machine, mut sandbox, mut left) = (Machine::new(), Sandbox::default(), FUEL);
        let outcome = std::iter::repeat_with(|| script.run(&mut machine, &mut sandbox, &mut left))
            .find(|outcome| *outcome != Outcome::Sleeping);
        fuel.0 = fuel.0.saturating_sub(copying + (FUEL.0 - left.0.max(0))).max(-Fuel::SLICE.0);
        match (outcome, sandbox.warning) {
            (_, Some(warning)) => Err(invalid(warning)),
            (Some(Outcome::Import(_, mut values)), _) if values.len() == 1 => Ok(values.remove(0)),
            (Some(Outcome::Faulted(fault)), _) => Err(invalid(fault.kind)),
            (Some(Outcome::Preempted), _) => Err(invalid("the expression takes too long")),
            _ => Err(invalid("that is not one expression")),
        }
    }
}

/// The compiler saw brackets around `text`, and none of the debugged script's functions.
fn reword(message: &str, text: &str) -> String {
    let found = message.rsplit_once("found `").and_then(|(_, token)| token.strip_suffix('`'));
    if let Some(name) = message.strip_prefix("undefined function ") {
        format!("an expression may call only pure builtins, and {name} is not one")
    } else if found.is_some_and(|token| !text.contains(token)) {
        "the expression is not complete".into()
    } else {
        message.into()
    }
}

/// Refuses an expression that seems to do something, and gives the globals that it reads.
fn check_effects(program: &Program) -> Result<BTreeSet<usize>> {
    let image = program.image();
    let impure =
        program.builtins().iter().filter(|builtin| builtin.class() != Class::Pure).map(|it| it.name());
    let imported = image.imports().iter().map(|import| &*import.name).filter(|name| *name != RESULT);
    if let Some(name) = impure.chain(imported).next() {
        return Err(invalid(format!("an expression may call only pure builtins, and {name} is not one")));
    }
    let mut read = BTreeSet::new();
    for step in &program.verified().body(BodyId(0)).map_err(invalid)?.steps {
        match step.action {
            Action::Push(_, Place::Global(offset)) => read.extend(image.global_at(offset)),
            Action::Store(_, Place::Global(_)) | Action::PopInto(_, Place::Global(_)) => {
                return Err(invalid("an expression cannot assign; set the variable instead"));
            }
            _ => {}
        }
    }
    Ok(read)
}
