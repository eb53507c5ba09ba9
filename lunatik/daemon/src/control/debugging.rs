//! Both ends of a debugger's two connections: one that lasts as long as its session and brings the notices,
//! and one for its commands.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use lunatik_base::debug::{Answer, Command, Description, Ending, Notice};
use lunatik_base::{Error, Result, threads};
use lunatik_state::State;
use lunatik_tools::debug::{self, Attachment, Link, Notices};
use lunatik_wire::request::{Attach, DebugCommand, DebugEvent};
use lunatik_wire::{Client, HangUp, SocketPath};
use parking_lot::Mutex;

use crate::caller::Caller;

/// How soon a debugger that has died is noticed.
const HANG_UP_INTERVAL: Duration = Duration::from_millis(50);
/// How long a debugger that has detached waits for the end of its session.
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(500);

/// Attaches, and sends notices until the last. However that ends, the script is let go.
pub(super) fn serve(state: &State, caller: &Caller, request: &Attach) -> Result<()> {
    let notices = Arc::<Notices>::default();
    let attachment = {
        let locked = state.lock()?;
        debug::attach(locked.context(), locked.find(&request.script)?, notices.clone(), true)?
    };
    let sent = send_notices(attachment, &notices, caller, request);
    while let Err(Error::Stuck(_)) = debug::execute(state, attachment, Command::Detach) {
        std::thread::sleep(HANG_UP_INTERVAL);
    }
    sent.map_err(|_| Error::Abandoned)
}

fn send_notices(attachment: Attachment, notices: &Notices, caller: &Caller, request: &Attach) -> Result<()> {
    let send = |event| caller.stream(request, vec![event]);
    send(DebugEvent::Attached(attachment))?;
    loop {
        match notices.wait(HANG_UP_INTERVAL) {
            Some(last @ Notice::Ended(_)) => return send(DebugEvent::Notice(last)),
            Some(notice) => send(DebugEvent::Notice(notice))?,
            None if caller.has_hung_up() => return Err(Error::Abandoned),
            None => {}
        }
    }
}

struct Remote {
    state: String,
    attachment: Attachment,
    commands: Mutex<Client>,
    session: HangUp,
    /// It gets a message when the daemon has said all of the session.
    outcome: Receiver<Result<Attachment>>,
}

pub fn attach(socket: &Path, state: &str, script: &str, notices: &Arc<Notices>) -> Result<Box<dyn Link>> {
    let socket = SocketPath::choose(Some(socket.into()));
    let (mut listener, commands) = (Client::connect(&socket)?, Mutex::new(Client::connect(&socket)?));
    let (session, notices) = (listener.hang_up_handle()?, notices.clone());
    let request = Attach { state: state.into(), script: script.into() };
    let (attached, outcome) = crossbeam_channel::unbounded();
    threads::spawn("lunatik-debug", move || {
        let heard = listener.stream(request, |events| {
            for event in events {
                match event {
                    DebugEvent::Attached(attachment) => _ = attached.send(Ok(attachment)),
                    DebugEvent::Notice(notice) => notices.push(notice),
                }
            }
        });
        let error = heard.err().unwrap_or(Error::Abandoned);
        notices.push(Notice::Ended(Ending::Lost(error.to_string())));
        _ = attached.send(Err(error));
    })?;
    let attachment = outcome.recv().map_err(|_| Error::Abandoned)??;
    Ok(Box::new(Remote { state: state.into(), attachment, commands, session, outcome }))
}

impl Link for Remote {
    fn request(&self, command: Command) -> Result<Answer> {
        let request = DebugCommand { state: self.state.clone(), attachment: self.attachment, command };
        Ok(match self.commands.lock().request(request)? {
            // A program's state has one name in that program, and another in the daemon.
            Answer::Description(it) => Answer::Description(Description { state: self.state.clone(), ..it }),
            answer => answer,
        })
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // To leave before the daemon's last message would look like a failure to it.
        _ = self.outcome.recv_timeout(FAREWELL_TIMEOUT);
        self.session.hang_up();
    }
}
