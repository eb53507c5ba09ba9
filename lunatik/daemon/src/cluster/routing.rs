//! Takes a request to the node that holds its state, as the request's [`Route`] says.
//!
//! An attempt fails with [`Error::Elsewhere`] only if the request has surely not been performed, and only then is
//! it repeated. So a request waits out a move or a failover, and is never performed twice.

use std::cell::Cell;
use std::time::{Duration, Instant};

use lunatik_base::{Error, Result, names};
use lunatik_files::disk;
use lunatik_wire::Route;
use lunatik_wire::request::{AnyRequest, ClusterRequest, Deliver, HandOver, NodeRequest};

use super::Cluster;
use super::custody::Place;
use super::roster::NodeId;
use crate::caller::Caller;
use crate::control::handlers::perform_here;

const MAX_RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A request on its way to a state.
struct Routed<'a> {
    cluster: &'a Cluster,
    caller: &'a Caller<'a>,
    request: &'a AnyRequest,
    route: Route<'a>,
    state: &'a str,
}

/// Performs a client's request on the node that holds its state.
pub fn route(
    cluster: &Cluster,
    caller: &Caller,
    request: &AnyRequest,
    preferred_node: Option<&str>,
) -> Result<()> {
    let Some(routed) = Routed::new(cluster, caller, request) else {
        return perform_here(&cluster.registry, caller, request);
    };
    loop {
        retry(cluster, routed.state, |is_first| match !is_first && caller.has_hung_up() {
            true => Err(Error::Abandoned),
            false => routed.attempt(preferred_node, is_first),
        })?;
        if !routed.route.follows_state
            || matches!(cluster.locate(routed.state, false, false)?, Place::Nowhere(_))
        {
            return Ok(());
        }
    }
}

/// Performs a request that another node has routed here, if its state is still here.
pub fn accept(cluster: &Cluster, caller: &Caller, request: &AnyRequest, files: disk::Remote) -> Result<()> {
    let Some(routed) = Routed::new(cluster, caller, request) else {
        return perform_here(&cluster.registry, caller, request);
    };
    match cluster.locate(routed.state, false, true) {
        // The state may yet turn up on another node, and the asker knows how long to wait for that.
        Err(Error::Cluster(reason)) => Err(Error::Elsewhere(reason)),
        place => routed.perform(place?, Some(files)),
    }
}

/// Takes glue's messages to a state, and says how many its mailbox took. After an [`Error::Cluster`], none.
pub fn deliver(cluster: &Cluster, term: &NodeId, state: &str, messages: &[u8]) -> Result<usize> {
    retry(cluster, state, |is_first| match cluster.locate(state, is_first, false)? {
        // This node has rejoined while they waited, and their senders have gone back to checkpoints.
        _ if !cluster.is_me(term) => Err(Error::Cluster("the senders' term has ended".into())),
        Place::Here(_pass) => cluster.take_delivery(state, messages),
        Place::Nowhere(_) => Err(Error::NoSuchState(state.into())),
        Place::At(node) => {
            cluster.call(&node)?.request(Deliver { state: state.into(), messages: messages.to_vec().into() })
        }
    })
}

/// Repeats an attempt while it fails with [`Error::Elsewhere`]. It is told whether it is the first.
fn retry<T>(cluster: &Cluster, state: &str, mut attempt: impl FnMut(bool) -> Result<T>) -> Result<T> {
    // How long a state may rightly be out of reach: a failover, with time to spare for the states before it.
    let timeout = 4 * cluster.roster.lease_time + Duration::from_secs(20);
    let (started, mut pause) = (Instant::now(), Duration::ZERO);
    loop {
        match attempt(pause.is_zero()) {
            Err(Error::Elsewhere(reason)) if started.elapsed() > timeout => {
                return Err(Error::Cluster(format!("cannot reach state {state:?}: {reason}")));
            }
            Err(Error::Elsewhere(_)) => std::thread::sleep(pause),
            outcome => return outcome,
        }
        pause = (2 * pause + Duration::from_millis(1)).min(MAX_RETRY_PAUSE);
    }
}

impl<'a> Routed<'a> {
    /// None for a request that names no state, or one that cannot exist.
    fn new(cluster: &'a Cluster, caller: &'a Caller, request: &'a AnyRequest) -> Option<Self> {
        let route = request.route();
        let state = route.state.filter(|state| names::check_state(state).is_ok())?;
        Some(Self { cluster, caller, request, route, state })
    }

    /// Chooses a node, and has it perform the request.
    fn attempt(&self, preferred_node: Option<&str>, is_first: bool) -> Result<()> {
        let Self { cluster, route, state, .. } = *self;
        let preferred = preferred_node.filter(|_| route.added_load.is_some());
        let place = cluster.locate(state, is_first && route.added_load.is_none(), false)?;
        let holder = match (&place, route.added_load) {
            (Place::At(holder), _) => holder.clone(),
            (Place::Nowhere(_), Some(_)) if route.fetches_state => {
                cluster.check_serving().map(|()| cluster.roster.me())?
            }
            (Place::Nowhere(_), Some(load)) => {
                if !is_first {
                    cluster.invalidate_loads();
                }
                preferred.map_or_else(|| cluster.least_loaded(load), |node| cluster.serving(node))?
            }
            _ => cluster.roster.me(),
        };
        if let Some(preferred) = preferred.filter(|preferred| *preferred != holder.node) {
            return Err(Error::Cluster(format!(
                "state {state:?} is already on node {}; move it with `lunatik migrate {state} --to {preferred}`",
                holder.node
            )));
        } else if cluster.is_me(&holder) {
            return self.perform(place, None);
        }
        drop(place);
        let call = cluster.call(&holder)?;
        if route.fetches_state {
            call.forward(self.caller, &HandOver { state: state.into(), node: cluster.node() }.into())?;
            return Err(Error::Elsewhere("it keeps moving".into()));
        }
        call.forward(self.caller, self.request)
    }

    /// Performs the request on this node, if this is its place. `files` are those of the node that was asked.
    fn perform(&self, place: Place, files: Option<disk::Remote>) -> Result<()> {
        let Self { cluster, caller, request, route, state } = *self;
        let moved = || Err(Error::Elsewhere("it is moving between nodes".into()));
        let (is_new, pass) = match place {
            Place::At(_) => return moved(),
            Place::Here(pass) => (false, pass),
            Place::Nowhere(pass) => (route.added_load.is_some(), pass),
        };
        if is_new {
            cluster.check_serving().map_err(|error| Error::Elsewhere(error.to_string()))?;
        }
        let (term, was_here) = (cluster.roster.me(), cluster.registry.has(state));
        // A request that has begun to reply has been performed, so no move waits for its client to read.
        let pass = Cell::new(Some(pass));
        let allow_moves = || drop(pass.take());
        let caller = Caller { connection: caller.connection.clone(), before_reply: Some(&allow_moves) };
        let perform = || perform_here(&cluster.registry, &caller, request);
        match request {
            AnyRequest::Cluster(_) | AnyRequest::Node(_) if !was_here => {
                Err(Error::NoSuchState(state.into()))
            }
            AnyRequest::Cluster(ClusterRequest::HandOver(it)) => {
                allow_moves();
                if cluster.hand_over(state, Some(&cluster.serving(&it.node)?))? { Ok(()) } else { moved() }
            }
            AnyRequest::Node(NodeRequest::Deliver(it)) => {
                caller.reply(it, cluster.take_delivery(state, &it.messages)?)
            }
            _ if route.is_open_ended => {
                allow_moves();
                match perform() {
                    Err(Error::NoSuchState(_)) if was_here => moved(),
                    outcome => outcome,
                }
            }
            _ => match files.map_or_else(perform, |files| disk::elsewhere(files, perform)) {
                Err(_) if is_new && cluster.is_taken_elsewhere(state) => moved(),
                // A node that was frozen in mid-request has done nothing that counts.
                Ok(()) if cluster.check_lease().is_err() || !cluster.is_me(&term) => {
                    Err(Error::NodeLost(term.node))
                }
                outcome => outcome,
            },
        }
    }
}
