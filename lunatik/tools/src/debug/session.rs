//! One debugger's side within a state: when its script is held, and the answers to its commands.
//!
//! Nothing here knows of a lock or a schedule.

use std::sync::Arc;

use lunatik_base::Result;
use lunatik_base::debug::{
    Answer, Command, Description, Ending, Motion, Notice, Queued, Reason, Scope, Variable,
};
use lunatik_compiler::Declarations;
use lunatik_engine::{Fault, Fuel, Host, Machine, Probe, Script, Status, Waypoint};
use lunatik_lso::{Type, Value};
use lunatik_state::Debugger as _;

use super::breakpoints::Breakpoints;
use super::display::Display;
use super::expression::Expression;
use super::notices::Notices;
use super::variables::{Frame, MEMBERS, Slot};
use super::{invalid, places, variables};

/// A backtrace has so many of the innermost frames.
const MAX_FRAMES: usize = 20_000;

/// How far a script that has been resumed may run.
#[derive(Clone, Copy)]
struct Stepping {
    motion: Motion,
    /// The least depth of calls since it was resumed.
    depth: usize,
}

pub(crate) struct Session {
    pub attachment: u64,
    pub notices: Arc<Notices>,
    /// The debugger has been told that nothing more can happen, and nothing has since.
    pub is_known_idle: bool,
    probe: Probe,
    breakpoints: Breakpoints,
    /// None while the script is held.
    stepping: Option<Stepping>,
    /// Whether it has been said that a breakpoint was passed.
    has_warned: bool,
}

impl Stepping {
    fn ends_at(&mut self, waypoint: Waypoint, script: &Script) -> bool {
        let is_new_handler = waypoint.is_entry && waypoint.depth == 1;
        let is_unit =
            waypoint.is_statement || !places::has_lines(script.program().image(), waypoint.position.body);
        let has_returned = waypoint.depth < self.depth;
        self.depth = self.depth.min(waypoint.depth);
        match self.motion {
            Motion::Continue => false,
            _ if is_new_handler => true,
            Motion::Instruction => true,
            Motion::Into => is_unit,
            Motion::Over => is_unit && waypoint.depth == self.depth,
            Motion::Out => has_returned,
        }
    }
}

impl Session {
    /// The script starts out held.
    pub fn attach(script: &mut Script, attachment: u64, notices: Arc<Notices>) -> Result<Self> {
        let probe = Probe::attach(script).map_err(|error| invalid(format!("{}: {error}", script.name())))?;
        let session = Self {
            attachment,
            notices,
            is_known_idle: false,
            probe,
            breakpoints: Breakpoints::default(),
            stepping: None,
            has_warned: false,
        };
        session.notices.push_first(session.stop_notice(script, Reason::Entry));
        Ok(session)
    }

    fn stop_notice(&self, script: &Script, reason: Reason) -> Notice {
        let place = self.probe.position(script, 0).map(|it| places::place(script.program().image(), it));
        Notice::Stopped { reason, place }
    }

    pub fn hold(&mut self, script: &Script, reason: Reason) {
        self.stepping = None;
        self.breakpoints.count_hit(&reason);
        self.notices.push(self.stop_notice(script, reason));
    }

    /// Sends the user a message from the debugger itself.
    pub fn warn(&self, script: &Script, text: &str) {
        let script = Some(script.name().to_string());
        self.notices.push(Notice::Output { script, text: text.into(), is_error: true });
    }

    pub fn resume(&mut self, script: &mut Script, motion: Motion) -> Result<()> {
        self.check_held()?;
        self.is_known_idle = false;
        self.stepping = Some(Stepping { motion, depth: self.probe.depth(script) });
        self.aim(script);
        Ok(())
    }

    /// Gives a script that may run the code that its breakpoints and its motion need.
    fn aim(&mut self, script: &mut Script) {
        let Some(Stepping { motion, .. }) = self.stepping else { return };
        let by_instruction = match motion {
            Motion::Instruction => true,
            Motion::Into | Motion::Over => script.program().image().files().is_empty(),
            Motion::Continue | Motion::Out => false,
        };
        self.probe.aim(script, &self.breakpoints.positions(), by_instruction);
    }

    fn check_held(&self) -> Result<()> {
        self.is_holding().then_some(()).ok_or_else(|| invalid("the script is running; pause it first"))
    }

    fn frame<'a>(&'a self, script: &'a Script, number: usize) -> Result<Frame<'a>> {
        self.check_held()?;
        match self.probe.depth(script) {
            0 => Err(invalid("there is no frame, as the script is between events")),
            depth if number >= depth => {
                Err(invalid(format!("there is no frame {number}; the last is {}", depth - 1)))
            }
            _ => Ok(Frame { probe: &self.probe, script, number }),
        }
    }

    /// What an expression sees. Frame 0 is always there, if only with the globals.
    fn visible(&self, script: &Script, scope: Scope) -> Result<(usize, Vec<variables::Binding>)> {
        let number = match scope {
            Scope::Locals(0) if !self.is_holding() || self.probe.depth(script) == 0 => None,
            Scope::Locals(number) => Some(self.frame(script, number)?.number),
            Scope::Operands(_) => return Err(invalid("operands cannot be set")),
            Scope::Globals => None,
        };
        let position = number.and_then(|number| self.probe.position(script, number));
        Ok((number.unwrap_or(0), variables::visible(script.program().verified(), position)))
    }

    fn evaluate(&self, script: &Script, scope: Scope, text: &str, glue: &Declarations) -> Result<Value> {
        let (number, visible) = self.visible(script, scope)?;
        Expression::value(text, visible, glue)?
            .evaluate(Frame { probe: &self.probe, script, number }, &mut Fuel(0))
    }

    fn variables(&self, script: &Script, scope: Scope) -> Result<Vec<Variable>> {
        let (verified, mut display) = (script.program().verified(), Display::new());
        let (frame, named) = match scope {
            Scope::Globals => (Frame { probe: &self.probe, script, number: 0 }, variables::globals(verified)),
            Scope::Locals(number) => {
                let locals = self.probe.position(script, number).map(|it| variables::locals(verified, it));
                (self.frame(script, number)?, locals.unwrap_or_default())
            }
            Scope::Operands(number) => {
                let cells = self.probe.operands(script, self.frame(script, number)?.number).enumerate();
                return Ok(cells.map(|(index, cell)| display.cell(format!("[{index}]"), cell)).collect());
            }
        };
        Ok(named.iter().map(|it| display.variable(it.clone(), frame.read(it))).collect())
    }

    fn set(
        &mut self,
        script: &mut Script,
        scope: Scope,
        path: &str,
        text: &str,
        glue: &Declarations,
    ) -> Result<Variable> {
        let (number, visible) = self.visible(script, scope)?;
        let (mut variable, member) = variables::find(visible, path)?;
        if matches!(variable.slot, Slot::Local(_)) && script.fault().is_some() {
            return Err(invalid("a local cannot be set at a fault, as its handler will not go on"));
        }
        let given = self.evaluate(script, scope, text, glue)?;
        let (whole, name) = (variable.clone(), variable.name.clone());
        if let Some(member) = member {
            (variable.name, variable.ty) = (format!("{name}.{}", MEMBERS[member]), Type::Float);
        } else if variable.is_word && given.ty() == Type::Float {
            (variable.ty, variable.is_word) = (Type::Float, false);
        }
        let value = match (given, variable.ty) {
            (Value::Integer(integer), Type::Float) => Value::Float(integer as f32),
            (Value::String(text), Type::Key) => Value::Key(text),
            (Value::Key(text), Type::String) => Value::String(text),
            (given, ty) if given.ty() == ty => given,
            (given, ty) => {
                return Err(invalid(format!("{} is of type {ty}, not {}", variable.name, given.ty())));
            }
        };
        match (whole.slot, member, &value) {
            (Slot::Local(position), ..) => {
                let position = position.saturating_add(4 * member.unwrap_or(0) as i32);
                self.probe.set_local(script, number, (position, variable.ty), &value)
            }
            (Slot::Global(index), Some(member), &Value::Float(float)) => {
                let mut changed = script.global(index).unwrap_or(Value::default_of(whole.ty));
                match &mut changed {
                    Value::Vector(members) => members[member] = float,
                    Value::Rotation(members) => members[member] = float,
                    _ => {}
                }
                script.set_global(index, &changed)
            }
            (Slot::Global(index), ..) => script.set_global(index, &value),
        }
        .map_err(|error| invalid(format!("cannot set {name}: {error}")))?;
        Ok(Display::new().variable(variable, Some(value)))
    }

    /// Answers a command that concerns only the script. `state` is the name of the one that it is in.
    pub fn answer(
        &mut self,
        script: &mut Script,
        command: Command,
        state: &str,
        glue: &Declarations,
    ) -> Result<Answer> {
        let program = script.program().clone();
        let image = program.image();
        Ok(match command {
            Command::Describe => Answer::Description(Description {
                state: state.into(),
                script: script.name().to_string(),
                files: image.files().into(),
                bodies: image.body_ids().map(|body| places::body_name(image, body)).collect(),
            }),
            Command::Break { target, condition } => {
                let added = self.breakpoints.add(program.verified(), &target, condition, glue)?;
                self.aim(script);
                Answer::Breakpoint(added)
            }
            Command::Clear(id) => self.breakpoints.remove(id).map(|()| Answer::Done)?,
            Command::Breakpoints => Answer::Breakpoints(self.breakpoints.list()),
            Command::Pause => {
                if !self.is_holding() {
                    self.hold(script, Reason::Pause);
                }
                Answer::Done
            }
            Command::Backtrace => {
                self.check_held()?;
                let positions = (0..MAX_FRAMES).map_while(|frame| self.probe.position(script, frame));
                Answer::Places(positions.map(|position| places::place(image, position)).collect())
            }
            Command::Variables(scope) => Answer::Variables(self.variables(script, scope)?),
            Command::Queue => Answer::Queue(queue(script)),
            Command::LslState => Answer::Text(image.state_name(script.lsl_state())),
            Command::Evaluate { frame, expression } => {
                let value = self.evaluate(script, Scope::Locals(frame), &expression, glue)?;
                Answer::Variable(Display::new().value(expression.trim().into(), &value))
            }
            Command::Set { scope, name, expression } => {
                Answer::Variable(self.set(script, scope, &name, &expression, glue)?)
            }
            Command::Disassemble(body) => Answer::Instructions(places::instructions(image, body)?),
            Command::Resume(_) | Command::Post { .. } | Command::Detach => {
                unreachable!("the state answers those")
            }
        })
    }
}

impl lunatik_state::Debugger for Session {
    fn is_holding(&self) -> bool {
        self.stepping.is_none()
    }

    fn run(
        &mut self,
        script: &mut Script,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
        may_hold: bool,
    ) -> Status {
        self.is_known_idle = false;
        while let Some(stepping) = &mut self.stepping {
            let waypoint = match self.probe.advance(script, machine, host, fuel) {
                Ok(waypoint) => waypoint,
                Err(status) => return status,
            };
            let step = stepping.ends_at(waypoint, script).then_some(Reason::Step);
            let frame = Frame { probe: &self.probe, script, number: 0 };
            match self.breakpoints.test(waypoint, frame, fuel).or(step) {
                Some(reason) if may_hold => self.hold(script, reason),
                Some(_) if !std::mem::replace(&mut self.has_warned, true) => {
                    self.warn(script, "the debugger cannot stop it while Lua waits for a call");
                }
                _ => {}
            }
        }
        Status::Waiting
    }

    fn hold_at_fault(&mut self, script: &Script, fault: &Fault) {
        self.hold(script, Reason::Fault(fault.kind.to_string()));
    }

    fn end(self: Box<Self>, script: Option<&mut Script>, ending: Ending) {
        self.notices.push(Notice::Ended(ending));
        if let Some(script) = script {
            self.probe.detach(script);
        }
    }
}

fn queue(script: &Script) -> Vec<Queued> {
    let mut display = Display::new();
    let shown = |(event, values): (_, Vec<Value>)| {
        let signature = script.program().image().event_signature(event);
        let name = |index: usize| match signature.parameter_names.get(index) {
            Some(name) if !name.is_empty() => name.clone(),
            _ => format!("[{index}]"),
        };
        let arguments = values.iter().enumerate().map(|(index, value)| display.value(name(index), value));
        Queued { event: signature.name.clone(), arguments: arguments.collect() }
    };
    script.queued().into_iter().map(shown).collect()
}
