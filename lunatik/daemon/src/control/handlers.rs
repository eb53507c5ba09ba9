//! What each request does, to the registry or within one state. No reply is sent while a state is locked.

use std::time::{Duration, Instant};

use lunatik_base::report::StateInfo;
use lunatik_base::{Allow, Error, Result, Ticket};
use lunatik_library::plain;
use lunatik_state::arguments::Selector;
use lunatik_state::{Locked, State, arguments, cargo, locked, posting, save};
use lunatik_tools::{debug, observe};
use lunatik_wire::Destination;
use lunatik_wire::frame::PIECE_BYTES;
use lunatik_wire::request::*;

use super::{debugging, logs};
use crate::caller::Caller;
use crate::recorder::Recorder;
use crate::registry::Registry;
use crate::table::Home;
use crate::{migration, registered};

/// How often a profile looks whether its state is still open.
const PROFILE_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Performs a client's request, wherever its state is. A state that it makes goes on `preferred_node`.
pub(super) fn perform(
    registry: &Registry,
    caller: &Caller,
    request: &AnyRequest,
    preferred_node: Option<&str>,
) -> Result<()> {
    match registry.cluster() {
        Some(cluster) => cluster.perform(caller, request, preferred_node),
        None => perform_here(registry, caller, request),
    }
}

/// Performs a request in this daemon, or has the process that registered its state do so.
pub fn perform_here(registry: &Registry, caller: &Caller, request: &AnyRequest) -> Result<()> {
    match request {
        AnyRequest::State(within) => match registry.registered(within.state()) {
            Some(registered) => registered.forward(caller, request),
            None => in_own_state(registry, caller, within),
        },
        AnyRequest::Registry(request) => of_registry(registry, caller, request),
        AnyRequest::Peer(request) => of_peer(registry, caller, request),
        AnyRequest::Cluster(_) => Err(not_a_node()),
        AnyRequest::Session(_) | AnyRequest::Node(_) => Err(misdirected()),
    }
}

pub(super) fn not_a_node() -> Error {
    Error::Cluster("this daemon is not a node of a cluster; start it with --cluster".into())
}

fn misdirected() -> Error {
    Error::Protocol("that request cannot be made on this connection".into())
}

fn of_registry(registry: &Registry, caller: &Caller, request: &RegistryRequest) -> Result<()> {
    match request {
        RegistryRequest::Create(it) => registry.create_with(&it.state, it.dedicated, it.allow).map(drop),
        RegistryRequest::Close(it) => registry.close(&it.state),
        RegistryRequest::Restore(it) => {
            let (state, _) = registry.restore(&it.snapshot, &it.options)?;
            settle(&state);
            caller.stream(it, state.problems())
        }
        RegistryRequest::ListStates(it) => caller.stream(it, describe_states(registry)),
        RegistryRequest::GetStatus(it) => caller.reply(it, registry.status()),
        RegistryRequest::ReadAllLogs(it) => logs::of_all(registry, caller, it, Vec::new),
        RegistryRequest::GetFullOverview(it) => {
            let registered = registered::describe(&registry.all_registered());
            caller.reply(it, observe::overview(&registry.states(), registered, it.by, it.rows as usize))
        }
    }
}

fn of_peer(registry: &Registry, caller: &Caller, request: &PeerRequest) -> Result<()> {
    let (ledger, store) = (&registry.ledger, registry.store.as_deref());
    match request {
        PeerRequest::IssueTicket(it) => caller
            .reply(it, Ticket { number: ledger.issue(Instant::now()), store: store.map(|it| it.identity) }),
        // The sender's script is suspended until this reply, so it does not wait for the script's first turn.
        PeerRequest::Offer(Offer { snapshot, options, ticket }) => {
            ledger.redeem(*ticket, |receipt| registry.receive(snapshot, options, receipt, true)).map(drop)
        }
        PeerRequest::ResolveTicket(it) => caller.reply(it, ledger.resolve(it.ticket, store)?),
        PeerRequest::ForgetTicket(it) => ledger.forget(it.ticket, store),
        // It takes over a connection to the socket, so the session performs it.
        PeerRequest::Register(_) => Err(misdirected()),
    }
}

fn in_own_state(registry: &Registry, caller: &Caller, request: &StateRequest) -> Result<()> {
    if let StateRequest::Load(Load { state, sources, options, allow }) = request {
        return registry.load_allowing(state, sources, options, *allow).map(|(state, _)| settle(&state));
    }
    let state = registry.get(request.state())?;
    perform_in(&state, caller, request).map_err(|error| match error {
        // It may have left while the request waited for its lock.
        Error::Closed(_) => registry.ledger.moved(state.name()).unwrap_or(error),
        other => other,
    })
}

/// Performs a request within `state`. Replies use the request's name for it, which differs from the state's
/// own if a program has registered it.
pub(super) fn perform_in(state: &State, caller: &Caller, request: &StateRequest) -> Result<()> {
    match request {
        StateRequest::Load(it) => load_into_registered(state, it),
        StateRequest::Unload(Unload { script, .. }) => {
            let locked = state.lock()?;
            match Recorder::of(state).map_or(Ok(false), |it| it.drop_lost_script(locked.context(), script))? {
                true => Ok(()),
                false => locked.unload(locked.find(script)?),
            }
        }
        StateRequest::Post(it) => change(state, |locked| {
            posting::post_text(locked.context(), locked.find(&it.script)?, &it.event, &it.arguments)
        }),
        StateRequest::Call(it) => caller.reply(it, call(state, caller, it)?),
        StateRequest::Eval(it) => eval(state, caller, it),
        StateRequest::ListScripts(it) => {
            let scripts = state.enter()?.scripts();
            caller.stream(it, scripts)
        }
        StateRequest::ReadLog(it) => logs::of_one(state, caller, it),
        StateRequest::Start(it) => change(state, |locked| locked.start(locked.find(&it.script)?)),
        StateRequest::Resume(_) => change(state, |locked| locked.resume()),
        StateRequest::Stop(it) => change(state, |locked| locked.stop(locked.find(&it.script)?)),
        StateRequest::Reset(it) => change(state, |locked| locked.reset(locked.find(&it.script)?)),
        StateRequest::Save(it) => {
            let snapshot = save(state, it)?;
            let pieces = snapshot.chunks(PIECE_BYTES).map(|piece| vec![piece.to_vec().into()]);
            caller.stream_batches(it, snapshot.len(), pieces)
        }
        StateRequest::Migrate(it) => migrate(state, it),
        StateRequest::RecordProfile(it) => {
            let (profiler, started) = (observe::profile(state, it.script.as_deref())?, Instant::now());
            while let Some(left) = it.time.checked_sub(started.elapsed())
                && !state.is_closed()
                && !caller.connection.stops_sending_within(left.min(PROFILE_POLL_INTERVAL))
            {}
            caller.reply(it, profiler.finish())
        }
        StateRequest::GetOverview(it) => {
            let mut overview =
                observe::overview(std::slice::from_ref(state), Vec::new(), it.by, it.rows as usize);
            overview.states.iter_mut().for_each(|row| row.name.clone_from(&it.state));
            overview.scripts.iter_mut().for_each(|row| row.state.clone_from(&it.state));
            caller.reply(it, overview)
        }
        StateRequest::Attach(it) => debugging::serve(state, caller, it),
        StateRequest::DebugCommand(it) => {
            caller.reply(it, debug::execute(state, it.attachment, it.command.clone())?)
        }
    }
}

/// This daemon's states and those that are registered with it, by name.
pub fn describe_states(registry: &Registry) -> Vec<StateInfo> {
    let mut states = registered::describe(&registry.all_registered());
    states.extend(registry.states().iter().map(State::info));
    states.sort_by(|a, b| a.name.cmp(&b.name));
    states
}

/// Gives the scripts that a request woke their first turn, so that the client's next request sees it.
/// The request has succeeded by now, even if the state is closed meanwhile.
fn settle(state: &State) {
    let _ = state.settle();
}

/// Makes a change under the state's lock, and then settles the state.
fn change<T>(state: &State, action: impl FnOnce(&Locked) -> Result<T>) -> Result<()> {
    action(&state.lock()?)?;
    settle(state);
    Ok(())
}

fn load_into_registered(state: &State, Load { state: name, sources, options, allow }: &Load) -> Result<()> {
    if *allow != Allow::default() {
        return Err(Error::Argument(format!(
            "--allow does not apply to state {name:?}: the program that registered it decides what it may use"
        )));
    }
    let mut batch = state.engine().prepare(sources, options, || state.declarations().unwrap_or_default())?;
    locked::work_ahead(&mut batch, state);
    change(state, |locked| locked.load_batch(&batch))
}

fn call(state: &State, caller: &Caller, request: &Call) -> Result<Option<String>> {
    let Call { script, function, arguments, .. } = request;
    let (id, program) = {
        let locked = state.lock()?;
        let id = locked.find(script)?;
        (id, locked.program(id)?)
    };
    let image = program.image();
    let index = Selector::parse(function).function(script, image)?;
    let callee = || format!("function {function} of {script}");
    let values = arguments::parse(callee, &image.functions()[index as usize].parameters, arguments)?;
    let result = state.call(id, index, &values, || caller.has_hung_up())?;
    Ok(result.map(|value| plain::to_text(&value, image.dialect())))
}

fn eval(state: &State, caller: &Caller, request: &Eval) -> Result<()> {
    let (mut lines, connection) = (Vec::new(), caller.connection.clone());
    let outcome = change(state, |locked| {
        if caller.has_hung_up() {
            return Err(Error::Abandoned);
        }
        lunatik_glue::until_given_up(
            move || connection.hangs_up_within(Duration::ZERO),
            || lunatik_glue::eval(locked.context(), &request.code, request.folder.as_ref(), &mut lines),
        )
    });
    if caller.has_hung_up() {
        return Err(Error::Abandoned);
    }
    caller.stream(request, lines).and(outcome)
}

fn save(state: &State, Save { state: name, script }: &Save) -> Result<Vec<u8>> {
    // A state that is held for a move can still be saved, in case its receiver never comes back.
    let locked = state.enter()?;
    match script {
        Some(script) => {
            save::save_cargo(locked.context(), name, &cargo::find(locked.context(), script)?, true)
        }
        None => save::save_state(locked.context(), name),
    }
}

fn migrate(state: &State, Migrate { state: name, script, address, tunnel, options }: &Migrate) -> Result<()> {
    if script.is_none() && Home::of(state).is_none_or(|home| home.table.is_none()) {
        return Err(Error::Argument(format!(
            "state {name:?} belongs to the program that registered it; save it instead"
        )));
    }
    let to = address.parse::<Destination>()?.through(tunnel.as_ref().map(Into::into));
    let mut options = options.clone();
    options.state.get_or_insert_with(|| name.clone());
    migration::migrate(state, script.as_deref(), &to, &options)
}
