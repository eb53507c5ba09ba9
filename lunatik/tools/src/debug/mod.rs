//! The debugger: its controls, its session within a state, and the state that it launches.

mod attachment;
mod breakpoints;
mod display;
mod expression;
mod launch;
mod notices;
mod places;
mod session;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use lunatik_base::debug::{
    Answer, Breakpoint, Command, Description, Ending, Instruction, Motion, Notice, Place, Queued, Scope,
    Target, Variable,
};
use lunatik_base::{Error, Result};

pub use self::attachment::{Attachment, attach, execute};
pub use self::launch::launch;
pub use self::notices::Notices;

/// The way to a script's state.
pub trait Link: Send + Sync {
    fn request(&self, command: Command) -> Result<Answer>;
}

/// Controls one script. Share it between threads to pause on one while another waits for notices.
///
/// The first notice is always [`Notice::Stopped`] with [`Reason::Entry`]. After [`Notice::Ended`], every
/// request fails and says why.
pub struct Controls {
    link: Box<dyn Link>,
    notices: Arc<Notices>,
    description: Description,
}

/// Asks, and takes the one kind of answer that fits.
macro_rules! request {
    ($link:expr, $command:expr, $answer:pat => $result:expr) => {
        match $link.request($command)? {
            $answer => Ok($result),
            _ => Err(Error::Protocol("the debugger got an answer to some other request".into())),
        }
    };
}

impl Controls {
    /// For the facade, which makes the link.
    #[doc(hidden)]
    pub fn new(link: Box<dyn Link>, notices: Arc<Notices>) -> Result<Self> {
        let description = request!(link, Command::Describe, Answer::Description(it) => it)?;
        Ok(Self { link, notices, description })
    }

    /// The script's names and files.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The next notice, or `None` if there is none in that time. [`Notice::Ended`] is repeated for ever.
    pub fn wait(&self, timeout: Duration) -> Option<Notice> {
        self.notices.wait(timeout)
    }

    /// Adds a breakpoint, whether the script is stopped or not. The condition is an LSL expression.
    pub fn set_breakpoint(&self, target: Target, condition: Option<&str>) -> Result<Breakpoint> {
        let command = Command::Break { target, condition: condition.map(Into::into) };
        request!(self, command, Answer::Breakpoint(it) => it)
    }

    /// Removes the breakpoint with that id.
    pub fn clear_breakpoint(&self, id: u32) -> Result<()> {
        request!(self, Command::Clear(id), Answer::Done => ())
    }

    /// All breakpoints, by id.
    pub fn breakpoints(&self) -> Result<Vec<Breakpoint>> {
        request!(self, Command::Breakpoints, Answer::Breakpoints(it) => it)
    }

    /// Lets a stopped script run, and returns at once. A step that leaves a handler, or starts between
    /// events, ends in the next handler that runs.
    pub fn resume(&self, motion: Motion) -> Result<()> {
        request!(self, Command::Resume(motion), Answer::Done => ())
    }

    /// Stops the script, in a handler or between events. [`Notice::Stopped`] follows, unless it was stopped.
    pub fn pause(&self) -> Result<()> {
        request!(self, Command::Pause, Answer::Done => ())
    }

    /// A stopped script's frames, the innermost first. There are none between events.
    pub fn backtrace(&self) -> Result<Vec<Place>> {
        request!(self, Command::Backtrace, Answer::Places(it) => it)
    }

    /// Variables, in the order of their declaration. Only globals can be read while the script runs.
    pub fn variables(&self, scope: Scope) -> Result<Vec<Variable>> {
        request!(self, Command::Variables(scope), Answer::Variables(it) => it)
    }

    /// The events that wait, the next one first.
    pub fn queue(&self) -> Result<Vec<Queued>> {
        request!(self, Command::Queue, Answer::Queue(it) => it)
    }

    /// The name of the script's LSL state.
    pub fn lsl_state(&self) -> Result<String> {
        request!(self, Command::LslState, Answer::Text(it) => it)
    }

    /// The value of an LSL expression, which may use the globals, the frame's locals and pure builtins. It
    /// changes nothing. With no frames, or while the script runs, frame 0 has only the globals.
    pub fn evaluate(&self, frame: usize, expression: &str) -> Result<Variable> {
        request!(self, Command::Evaluate { frame, expression: expression.into() }, Answer::Variable(it) => it)
    }

    /// Assigns an expression's value to a variable, or to a member such as `v.x`, and gives the new value.
    /// With [`Scope::Locals`], a name that is no local's may be a global's.
    pub fn set_variable(&self, scope: Scope, name: &str, expression: &str) -> Result<Variable> {
        let command = Command::Set { scope, name: name.into(), expression: expression.into() };
        request!(self, command, Answer::Variable(it) => it)
    }

    /// Queues an event. Its arguments are read as `lunatik post` reads them.
    pub fn post(&self, event: &str, arguments: &[String]) -> Result<()> {
        request!(self, Command::Post { event: event.into(), arguments: arguments.into() }, Answer::Done => ())
    }

    /// The instructions of a body, which is an index into [`Description::bodies`].
    pub fn disassemble(&self, body: u32) -> Result<Vec<Instruction>> {
        request!(self, Command::Disassemble(body), Answer::Instructions(it) => it)
    }

    /// Lets an attached script go on, or ends a launched one. Dropping the debugger does the same.
    pub fn detach(&self) {
        _ = self.request(Command::Detach);
        self.notices.push(Notice::Ended(Ending::Detached));
    }

    fn request(&self, command: Command) -> Result<Answer> {
        let check = || self.notices.ending().map_or(Ok(()), |it| Err(Error::Refused(it.to_string())));
        check()?;
        self.link.request(command).or_else(|error| check().and(Err(error)))
    }
}

impl Drop for Controls {
    fn drop(&mut self) {
        self.detach();
    }
}

/// A request that cannot be met as it stands.
fn invalid(why: impl ToString) -> Error {
    Error::Argument(why.to_string())
}
