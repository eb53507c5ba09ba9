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

/// Methods that send one command, and take the one kind of [`Answer`] that fits.
macro_rules! commands {
    ($(
        $(#[$doc:meta])+
        $method:ident($($argument:ident: $type:ty),*) -> $result:ty, $answer:ident $(($it:ident))? = $command:expr;
    )+) => {
        impl Controls {$(
            $(#[$doc])+
            pub fn $method(&self, $($argument: $type),*) -> Result<$result> {
                let Answer::$answer $(($it))? = self.request($command)? else { return Err(wrong_answer()) };
                Ok(($($it)?))
            }
        )+}
    };
}

commands! {
    /// Adds a breakpoint, whether the script is stopped or not. The condition is an LSL expression.
    set_breakpoint(target: Target, condition: Option<&str>) -> Breakpoint, Breakpoint(it) =
        Command::Break { target, condition: condition.map(Into::into) };
    /// Removes the breakpoint with that id.
    clear_breakpoint(id: u32) -> (), Done = Command::Clear(id);
    /// All breakpoints, by id.
    breakpoints() -> Vec<Breakpoint>, Breakpoints(it) = Command::Breakpoints;
    /// Lets a stopped script run, and returns at once. A step that leaves a handler, or starts between
    /// events, ends in the next handler that runs.
    resume(motion: Motion) -> (), Done = Command::Resume(motion);
    /// Stops the script, in a handler or between events. [`Notice::Stopped`] follows, unless it was stopped.
    pause() -> (), Done = Command::Pause;
    /// A stopped script's frames, the innermost first. There are none between events.
    backtrace() -> Vec<Place>, Places(it) = Command::Backtrace;
    /// Variables, in the order of their declaration. Only globals can be read while the script runs.
    variables(scope: Scope) -> Vec<Variable>, Variables(it) = Command::Variables(scope);
    /// The events that wait, the next one first.
    queue() -> Vec<Queued>, Queue(it) = Command::Queue;
    /// The name of the script's LSL state.
    lsl_state() -> String, Text(it) = Command::LslState;
    /// The value of an LSL expression, which may use the globals, the frame's locals and pure builtins. It
    /// changes nothing. With no frames, or while the script runs, frame 0 has only the globals.
    evaluate(frame: usize, expression: &str) -> Variable, Variable(it) =
        Command::Evaluate { frame, expression: expression.into() };
    /// Assigns an expression's value to a variable, or to a member such as `v.x`, and gives the new value.
    /// With [`Scope::Locals`], a name that is no local's may be a global's.
    set_variable(scope: Scope, name: &str, expression: &str) -> Variable, Variable(it) =
        Command::Set { scope, name: name.into(), expression: expression.into() };
    /// Queues an event. Its arguments are read as `lunatik post` reads them.
    post(event: &str, arguments: &[String]) -> (), Done =
        Command::Post { event: event.into(), arguments: arguments.into() };
    /// The instructions of a body, which is an index into [`Description::bodies`].
    disassemble(body: u32) -> Vec<Instruction>, Instructions(it) = Command::Disassemble(body);
}

fn wrong_answer() -> Error {
    Error::Protocol("the debugger got an answer to some other request".into())
}

impl Controls {
    /// For the facade, which makes the link.
    #[doc(hidden)]
    pub fn new(link: Box<dyn Link>, notices: Arc<Notices>) -> Result<Self> {
        let Answer::Description(description) = link.request(Command::Describe)? else {
            return Err(wrong_answer());
        };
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
