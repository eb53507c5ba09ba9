//! Carries out each request, against the registry or within one state. No reply is sent while a state is locked.

use lunatik_base::moves::Ticket;
use lunatik_base::options::{Allow, LoadOptions, RestoreOptions};
use lunatik_base::report::StateInfo;
use lunatik_base::{Error, Result};
use lunatik_files::Source;
use lunatik_library::plain;
use lunatik_state::arguments::Selector;
use lunatik_state::{Locked, ScriptId, State, arguments, locked, posting, save};
use lunatik_tools::debug;
use lunatik_wire::wire::{PIECE_BYTES, Reply, Request};
use lunatik_wire::{Destination, wire};
use serde::Serialize;

use super::{debugging, logs, observing};
use crate::peer::Peer;
use crate::recorder::Recorder;
use crate::registry::Registry;
use crate::table::Home;
use crate::{guest, migration};

/// Rows in one frame of a listing. Even the longest log lines fit.
const ROWS_PER_FRAME: usize = 256;

/// Performs a request, wherever its state is.
pub(super) fn perform(registry: &Registry, peer: Peer, request: Request) -> Result<()> {
    match registry.host().cluster() {
        Some(cluster) => cluster.perform(peer, request),
        None => perform_here(registry, peer, request),
    }
}

/// Performs a request in the daemon, or has the process that registered its state do so.
pub(crate) fn perform_here(registry: &Registry, peer: Peer, request: Request) -> Result<()> {
    if let Some(guest) = request.state().and_then(|name| registry.guest(name)) {
        return match (guest.relay(peer, &request), request) {
            // A followed log ends with its state.
            (Err(Error::Unregistered { .. }), Request::Logs { follow: true, .. }) => Ok(()),
            (outcome, _) => outcome,
        };
    }
    match request {
        Request::New { state, dedicated, allow } => registry.create_with(&state, dedicated, allow).map(drop),
        Request::Restore { last_piece, options, ticket } => {
            restore(registry, peer, &last_piece, &options, ticket)
        }
        Request::Expect => peer.send(Reply::Ticket(registry.host().issue_ticket())),
        Request::Resolve(ticket) => peer.send(Reply::Arrived(registry.host().resolve_ticket(ticket)?)),
        Request::Forget(ticket) => registry.host().forget_ticket(ticket),
        Request::Close { state } => registry.close(&state),
        Request::Load { state, files, name, copies, memory, language, allow, keep } => {
            let options = LoadOptions { name, copies, memory, language: language.into(), keep };
            settle(&registry.load_allowing(&state, &sources(files), &options, allow)?.0);
            Ok(())
        }
        Request::States => send_rows(peer, states(registry), Reply::States),
        Request::Nodes | Request::Prefer(_) | Request::HandOver { .. } | Request::Drain { .. } => {
            Err(Error::Cluster("this daemon is not a node of a cluster; start it with --cluster".into()))
        }
        Request::Status => peer.send(Reply::Status(registry.status())),
        Request::Overview { state: None, by, rows } => observing::overview_of_all(registry, by, rows, peer),
        Request::Logs { state: None, follow } => logs::of_all(registry, peer, follow),
        request => {
            let state = registry.get(request.state().ok_or_else(misdirected)?)?;
            perform_in(&state, peer, request).map_err(|error| match error {
                // It may have left while the request waited for its lock.
                Error::Closed(_) => registry.host().ledger.moved(state.name()).unwrap_or(error),
                other => other,
            })
        }
    }
}

/// Performs a request within `state`, whatever name the request has for it.
pub(super) fn perform_in(state: &State, peer: Peer, request: Request) -> Result<()> {
    match request {
        Request::Load { state: name, allow, .. } if allow != Allow::default() => {
            Err(Error::Argument(format!(
                "--allow does not apply to state {name:?}: the program that registered it decides what it may use"
            )))
        }
        Request::Load { files, name, copies, memory, language, keep, .. } => {
            let (sources, options) =
                (sources(files), LoadOptions { name, copies, memory, language: language.into(), keep });
            let mut batch =
                state.engine().prepare(&sources, &options, || state.declarations().unwrap_or_default())?;
            locked::work_ahead(&mut batch, state);
            state.lock()?.load_batch(&batch)?;
            settle(state);
            Ok(())
        }
        Request::Unload { script, .. } => {
            let locked = state.lock()?;
            if Recorder::of(state).map_or(Ok(false), |it| it.drop_lost_script(locked.context(), &script))? {
                Ok(())
            } else {
                locked.unload(locked.find(&script)?)
            }
        }
        Request::Save { state: registered, script } => {
            // A state that is held for a move can still be saved, in case its receiver never comes back.
            let locked = state.enter()?;
            let name = if Home::is_in_registry(state) { state.name() } else { &registered };
            let snapshot = match script {
                Some(script) => save::save_script(locked.context(), name, locked.find(&script)?, true)?,
                None => save::save_state(locked.context(), name)?,
            };
            drop(locked);
            peer.send_parts(
                snapshot.len(),
                snapshot.chunks(PIECE_BYTES).map(|piece| Reply::Piece(piece.into())),
            )
        }
        Request::Migrate { script: None, state: name, .. } if !Home::is_in_registry(state) => {
            Err(Error::Argument(format!(
                "state {name:?} belongs to the program that registered it; save it instead"
            )))
        }
        Request::Migrate { script, address, tunnel, options, .. } => {
            let to = address.parse::<Destination>()?.through(tunnel.map(Into::into));
            migration::migrate(state, script.as_deref(), &to, &options)
        }
        Request::Start { script, .. } if script.is_empty() => {
            state.lock()?.resume()?;
            settle(state);
            Ok(())
        }
        Request::Start { script, .. } => supervise(state, &script, Locked::start),
        Request::Stop { script, .. } => supervise(state, &script, Locked::stop),
        Request::Reset { script, .. } => supervise(state, &script, Locked::reset),
        Request::Post { script, event, arguments, .. } => post(state, &script, &event, &arguments),
        Request::Call { script, function, arguments, .. } => {
            let result = call(state, &script, &function, &arguments, peer)?;
            peer.send(Reply::Lines(result.into_iter().collect()))
        }
        Request::Eval { code, folder, .. } => eval(state, &code, &folder, peer),
        Request::Scripts { .. } => {
            let scripts = state.enter()?.scripts();
            send_rows(peer, scripts, Reply::Scripts)
        }
        Request::Logs { state: Some(name), follow } => logs::of_one(state, &name, peer, follow),
        Request::Profile { script, milliseconds, .. } => {
            observing::profile(state, script.as_deref(), milliseconds, peer)
        }
        Request::Overview { state: Some(name), by, rows } => {
            observing::overview_of_one(state, &name, by, rows, peer)
        }
        Request::Debug { script, .. } => debugging::serve(state, &script, peer),
        Request::Command { attachment, command, .. } => {
            peer.send(Reply::Answer(debug::obey(state, attachment, command)?))
        }
        Request::Logs { state: None, .. }
        | Request::Overview { state: None, .. }
        | Request::New { .. }
        | Request::Close { .. }
        | Request::States
        | Request::Status
        | Request::Piece(_)
        | Request::Restore { .. }
        | Request::Expect
        | Request::Resolve(_)
        | Request::Forget(_)
        | Request::Nodes
        | Request::Prefer(_)
        | Request::HandOver { .. }
        | Request::Drain { .. }
        | Request::Take { .. }
        | Request::Deliver { .. }
        | Request::Register { .. } => Err(misdirected()),
    }
}

pub fn states(registry: &Registry) -> Vec<StateInfo> {
    let mut states = guest::describe(&registry.guests());
    states.extend(registry.states().iter().map(State::info));
    states.sort_by(|a, b| a.name.cmp(&b.name));
    states
}

fn restore(
    registry: &Registry,
    peer: Peer,
    snapshot: &[u8],
    options: &RestoreOptions,
    ticket: Option<Ticket>,
) -> Result<()> {
    let receive = |receipt: &_| registry.receive(snapshot, options, receipt, true);
    match ticket {
        // The sender waits with the script held, and needs only to know that it is stored.
        Some(ticket) => registry.host().redeem_ticket(ticket, receive).map(drop),
        None => {
            let (state, _) = receive(&Vec::new())?;
            settle(&state);
            send_rows(peer, state.problems(), Reply::Lines)
        }
    }
}

fn misdirected() -> Error {
    Error::Protocol("that request cannot be made of one state".into())
}

fn sources(files: Vec<wire::File>) -> Vec<Source> {
    let source = |wire::File { label, path, bytes, is_from_disk }| Source {
        label,
        path: path.into(),
        bytes,
        is_from_disk,
    };
    files.into_iter().map(source).collect()
}

/// Gives the scripts that a request woke their first turn, so that the client's next request sees it.
/// The request has succeeded by now, even if the state is closed meanwhile.
fn settle(state: &State) {
    let _ = state.settle();
}

fn supervise<'a>(
    state: &'a State,
    script: &str,
    action: fn(&Locked<'a>, ScriptId) -> Result<()>,
) -> Result<()> {
    let locked = state.lock()?;
    action(&locked, locked.find(script)?)?;
    drop(locked);
    settle(state);
    Ok(())
}

fn eval(state: &State, code: &[u8], folder: &str, peer: Peer) -> Result<()> {
    let (locked, mut lines) = (state.lock()?, Vec::new());
    if peer.hangs_up_within(0) {
        return Err(Error::Abandoned);
    }
    let result = lunatik_glue::until_given_up(peer.hang_up_check(), || {
        lunatik_glue::eval(locked.context(), code, folder.as_ref(), &mut lines)
    });
    drop(locked);
    if result.is_ok() {
        settle(state);
    }
    if peer.hangs_up_within(0) {
        return Err(Error::Abandoned);
    }
    send_rows(peer, lines, Reply::Lines)?;
    result
}

pub fn send_rows<T: Serialize>(peer: Peer, rows: Vec<T>, reply: fn(Vec<T>) -> Reply) -> Result<()> {
    let (bytes, mut rows) = (size_of_val(&rows[..]) + wire::encoded_bytes(&rows), rows.into_iter());
    let next_frame = || (rows.len() > 0).then(|| reply(rows.by_ref().take(ROWS_PER_FRAME).collect()));
    peer.send_parts(bytes, std::iter::from_fn(next_frame))
}

fn post(state: &State, script: &str, event: &str, arguments: &[String]) -> Result<()> {
    let locked = state.lock()?;
    posting::post_text(locked.context(), locked.find(script)?, event, arguments)?;
    drop(locked);
    settle(state);
    Ok(())
}

fn call(
    state: &State,
    script: &str,
    function: &str,
    arguments: &[String],
    peer: Peer,
) -> Result<Option<String>> {
    let (id, program) = {
        let locked = state.lock()?;
        let id = locked.find(script)?;
        (id, locked.program(id)?)
    };
    let image = program.image();
    let index = Selector::parse(function).function(script, image)?;
    let callee = || format!("function {function} of {script}");
    let values = arguments::parse(callee, &image.functions()[index as usize].parameters, arguments)?;
    let result = state.call(id, index, &values, || peer.hangs_up_within(0))?;
    Ok(result.map(|value| plain::to_text(&value, image.dialect())))
}
