//! Takes each request in a cluster to the node that holds its state.
//!
//! A request is made again only if it has surely not been performed, so it waits out a move or a failover and
//! is never performed twice. A node that another has asked does not pass the request on; it says `Elsewhere`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use lunatik_base::snapshot::Snapshot;
use lunatik_base::{Error, Result, names};
use lunatik_files::disk;
use lunatik_wire::wire::{Reply, Request};

use super::custody::Place;
use super::roster::Holder;
use super::routes::{Attempt, Missed};
use super::{Cluster, gathering};
use crate::control;
use crate::control::send_rows;
use crate::peer::Peer;

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) fn perform(cluster: &Cluster, peer: Peer, request: Request) -> Result<()> {
    match request {
        Request::States => send_rows(peer, gathering::states(cluster, peer)?, Reply::States),
        Request::Nodes => peer.send(Reply::Nodes(cluster.census()?.into_iter().map(|it| it.1).collect())),
        Request::Drain { ref node, cancel } => match cluster.member(node)? {
            holder if cluster.is_me(&holder) && cancel => cluster.set_draining(false),
            holder if cluster.is_me(&holder) => cluster.drain(),
            holder => {
                let asked = relay(cluster, &holder, &request, peer).inspect(|_| cluster.recount());
                asked?.map_err(|Missed(reason)| Error::Cluster(reason))
            }
        },
        Request::Prefer(node) => cluster.member(&node).map(drop),
        Request::Take { state } if peer.is_node() => cluster.take(&state),
        Request::Deliver { .. } if !peer.is_node() => control::perform_here(&cluster.registry, peer, request),
        request => match subject(&request)? {
            Some(state) => route(cluster, peer, &state, request),
            None => control::perform_here(&cluster.registry, peer, request),
        },
    }
}

/// The state that a request concerns.
fn subject(request: &Request) -> Result<Option<String>> {
    Ok(match request {
        Request::Restore { last_piece, options, .. } => match &options.state {
            None => Some(Snapshot::parse(last_piece)?.header.state.into()),
            named => named.clone(),
        },
        Request::New { state, .. }
        | Request::Close { state }
        | Request::HandOver { state, .. }
        | Request::Deliver { state, .. } => Some(state.clone()),
        request => request.state().map(Into::into),
    })
}

/// For a request that may make its state, roughly what it adds to a node's load.
fn weight(request: &Request) -> Option<u64> {
    match request {
        Request::New { .. } | Request::Restore { .. } => Some(1),
        Request::Load { files, copies, .. } => Some(1 + files.len() as u64 * u64::from(copies.unwrap_or(1))),
        _ => None,
    }
}

/// Makes attempts until one is not missed. Each is told whether it is the first.
fn persist<T>(
    cluster: &Cluster,
    state: &str,
    is_wanted: impl Fn() -> bool,
    mut attempt: impl FnMut(bool) -> Attempt<T>,
) -> Result<T> {
    let (started, mut is_first, mut pause) = (Instant::now(), true, Duration::ZERO);
    loop {
        match attempt(std::mem::take(&mut is_first))? {
            Ok(done) => return Ok(done),
            Err(_) if !is_wanted() => return Err(Error::Abandoned),
            Err(Missed(reason)) if started.elapsed() > cluster.longest_absence() => {
                return Err(Error::Cluster(format!("cannot reach state {state:?}: {reason}")));
            }
            Err(_) => std::thread::sleep(pause),
        }
        pause = (2 * pause + Duration::from_millis(1)).min(LONGEST_PAUSE);
    }
}

fn route(cluster: &Cluster, peer: Peer, state: &str, request: Request) -> Result<()> {
    if names::check_state(state).is_err() {
        return control::perform_here(&cluster.registry, peer, request);
    } else if peer.is_node() {
        let outcome = match cluster.locate(state, false, true) {
            // The state may yet turn up on another node, and the asker knows how long to wait for that.
            Err(Error::Cluster(reason)) => Err(Missed(reason)),
            place => act(cluster, peer, state, place?, &request)?,
        };
        return outcome.map_err(|Missed(reason)| Error::Elsewhere(reason));
    }
    loop {
        let is_wanted = || !peer.hangs_up_within(0);
        persist(cluster, state, is_wanted, |is_first| attempt(cluster, peer, state, &request, is_first))?;
        // A log ends when its state leaves a node, and goes on wherever that has gone.
        if !matches!(request, Request::Logs { follow: true, .. })
            || matches!(cluster.locate(state, false, false)?, Place::Nowhere(_))
        {
            return Ok(());
        }
    }
}

fn attempt(cluster: &Cluster, peer: Peer, state: &str, request: &Request, is_first: bool) -> Attempt {
    let weight = weight(request);
    let named = peer.named_node().filter(|_| weight.is_some());
    // Another daemon's address and tickets mean something only on the node that the client has asked.
    let crosses_border =
        matches!(request, Request::Migrate { .. } | Request::Restore { ticket: Some(_), .. });
    let place = cluster.locate(state, is_first && weight.is_none(), false)?;
    let holder = match (&place, weight) {
        (Place::At(holder), _) => holder.clone(),
        (Place::Nowhere(_), Some(_)) if crosses_border => cluster.check_serving().map(|()| cluster.me())?,
        (Place::Nowhere(_), Some(weight)) => {
            if !is_first {
                cluster.recount();
            }
            named.map_or_else(|| cluster.least_loaded(weight), |node| cluster.serving(node))?
        }
        _ => cluster.me(),
    };
    if let Some(named) = named.filter(|named| *named != holder.node) {
        return Err(Error::Cluster(format!(
            "state {state:?} is already on node {}; move it with `lunatik migrate {state} --to {named}`",
            holder.node
        )));
    } else if cluster.is_me(&holder) {
        return act(cluster, peer, state, place, request);
    }
    drop(place);
    if crosses_border {
        let fetch = Request::HandOver { state: state.into(), node: cluster.node() };
        return Ok(relay(cluster, &holder, &fetch, peer)?.and(Err(Missed("it keeps moving".into()))));
    }
    relay(cluster, &holder, request, peer)
}

fn relay(cluster: &Cluster, to: &Holder, request: &Request, peer: Peer) -> Attempt {
    cluster
        .routes
        .ask(cluster, to, request, Some(peer), |reply| peer.send(reply).map_err(|_| Error::Abandoned))
}

/// Performs a request on this node, if this is its place.
fn act(cluster: &Cluster, peer: Peer, state: &str, place: Place, request: &Request) -> Attempt {
    let gone = || Ok(Err(Missed("it is moving between nodes".into())));
    let (is_new, pass) = match place {
        Place::At(_) => return gone(),
        Place::Here(pass) => (false, pass),
        Place::Nowhere(pass) => (weight(request).is_some(), pass),
    };
    if is_new && let Err(error) = cluster.check_serving() {
        return Ok(Err(Missed(error.to_string())));
    }
    let (term, was_here) = (cluster.me(), cluster.registry.has(state));
    // A request that has begun to reply has been performed, so no move waits for its client to read.
    let pass = Cell::new(Some(pass));
    let leave = || drop(pass.take());
    let perform = || control::perform_here(&cluster.registry, peer.before_replying(&leave), request.clone());
    match request {
        Request::HandOver { .. } if !was_here => Err(Error::NoSuchState(state.into())),
        Request::HandOver { node, .. } => {
            leave();
            if cluster.hand_over(state, Some(&cluster.serving(node)?))? { Ok(Ok(())) } else { gone() }
        }
        Request::Deliver { messages, .. } if was_here => {
            peer.send(Reply::Delivered(cluster.take_delivery(state, messages)? as u64)).map(Ok)
        }
        Request::Deliver { .. } => Err(Error::NoSuchState(state.into())),
        // These last for as long as their clients like, so no move waits for them.
        Request::Logs { .. } | Request::Profile { .. } | Request::Debug { .. } => {
            leave();
            match perform() {
                Err(Error::NoSuchState(_)) if was_here => gone(),
                outcome => outcome.map(Ok),
            }
        }
        _ => match if peer.is_node() { disk::elsewhere(peer.disk(), perform) } else { perform() } {
            Err(_) if is_new && cluster.is_taken_elsewhere(state) => gone(),
            // A node that was frozen in mid-request has done nothing that counts.
            Ok(()) if cluster.check_lease().is_err() || !cluster.is_me(&term) => {
                Err(Error::NodeLost(term.node))
            }
            outcome => outcome.map(Ok),
        },
    }
}

/// Takes glue's messages to a state, and says how many its mailbox took. After an [`Error::Cluster`], none.
pub(crate) fn deliver(cluster: &Cluster, term: &Holder, state: &str, messages: Vec<u8>) -> Result<usize> {
    let attempt = |is_first| match cluster.locate(state, is_first, false)? {
        // They waited for a lease, and got that of a later term. Their senders have gone back to checkpoints.
        _ if !cluster.is_me(term) => Err(Error::Cluster("the senders' term has ended".into())),
        Place::Here(_pass) => cluster.take_delivery(state, &messages).map(Ok),
        Place::Nowhere(_) => Err(Error::NoSuchState(state.into())),
        Place::At(holder) => {
            let (request, mut taken) =
                (Request::Deliver { state: state.into(), messages: messages.clone() }, 0);
            let asked = cluster.routes.ask(cluster, &holder, &request, None, |reply| {
                taken = if let Reply::Delivered(count) = reply { count as usize } else { 0 };
                Ok(())
            });
            Ok(asked?.map(|()| taken))
        }
    };
    persist(cluster, state, || true, attempt)
}
