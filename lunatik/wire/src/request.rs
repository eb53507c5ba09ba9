//! Every request of the framed protocol, described once: its fields, the type of its reply, and its route.
//!
//! [`Client::request`](crate::Client::request) and [`Client::stream`](crate::Client::stream) make any of them.
//! They follow the protocol's version, and so may change between releases.

use std::marker::PhantomData;
use std::time::Duration;

use lunatik_base::debug::{Answer, Command, Notice};
use lunatik_base::observe::{Column, Overview, Profile};
use lunatik_base::report::{LogLine, NodeInfo, ScriptInfo, StateInfo, Status};
use lunatik_base::{Allow, LoadOptions, RestoreOptions, Ticket};
use lunatik_files::Source;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::route::Route;

/// Ties a request to the type of its reply, at both ends of a connection.
pub trait Request: Into<AnyRequest> {
    /// One value, or a [`Stream`] of them.
    type Reply;
}

/// A reply of any number of items, which arrive in batches.
pub struct Stream<T>(PhantomData<T>);

/// Makes a struct for each request, an enum for each group, and the entries of lunatik-socket(5).
macro_rules! requests {
    ($(
        $(#[doc = $group_doc:literal])+
        $tag:ident($group:ident) {$(
            $(#[doc = $doc:literal])+
            $name:ident { $($field:ident: $type:ty),* } -> $reply:ty, $route:expr;
        )+}
    )+) => {
        /// What a frame to the daemon holds.
        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyRequest { $($tag($group)),+ }

        impl AnyRequest {
            #[doc(hidden)]
            pub fn route(&self) -> Route<'_> {
                match self { $(Self::$tag(request) => request.route()),+ }
            }
        }

        $(
            $(#[doc = $group_doc])+
            #[derive(Debug, Serialize, Deserialize)]
            pub enum $group { $($name($name)),+ }

            impl $group {
                #[allow(unused_variables, reason = "a route names only the fields that it needs")]
                fn route(&self) -> Route<'_> {
                    match self { $(Self::$name($name { $($field),* }) => $route),+ }
                }
            }

            $(
                $(#[doc = $doc])+
                #[derive(Debug, Serialize, Deserialize)]
                pub struct $name { $(pub $field: $type),* }

                impl Request for $name {
                    type Reply = $reply;
                }

                impl From<$name> for AnyRequest {
                    fn from(request: $name) -> Self {
                        Self::$tag($group::$name(request))
                    }
                }
            )+
        )+

        /// Each group's description, and the name, signature and description of each of its requests.
        #[cfg(test)]
        pub(crate) const MANUAL: &[(&str, &[[&str; 3]])] = &[$((
            concat!($($group_doc),+),
            &[$([stringify!($name), stringify!({ $($field: $type),* } -> $reply), concat!($($doc),+)]),+],
        )),+];
    };
}

// A request's position is its number, so add one at the end of its group. Any other change needs a new
// `frame::VERSION`.
requests! {
    /// A client's requests within one state. The daemon forwards them to a process that has registered it.
    State(StateRequest) {
        /// Loads scripts and glue, all or nothing, making the state if need be.
        Load { state: String, sources: Vec<Source>, options: LoadOptions, allow: Allow } -> (),
            Route::to(state).creating(sources.len() as u64 * u64::from(options.copies.unwrap_or(1)));
        /// Removes a script.
        Unload { state: String, script: String } -> (), Route::to(state);
        /// Queues an event, and fails if the script drops it. Each argument is read by its parameter's type.
        Post { state: String, script: String, event: String, arguments: Vec<String> } -> (), Route::to(state);
        /// Calls a function by name or number, and gives its result as text.
        Call { state: String, script: String, function: String, arguments: Vec<String> } -> Option<String>,
            Route::to(state);
        /// Runs Lua, which finds files from the folder. Gives the lines that it prints, and then its results.
        Eval { state: String, code: ByteBuf, folder: String } -> Stream<String>, Route::to(state);
        /// Describes the state's scripts.
        ListScripts { state: String } -> Stream<ScriptInfo>, Route::to(state);
        /// Gives the state's log. With follow, new lines come until the state is closed.
        ReadLog { state: String, follow: bool } -> Stream<LogLine>,
            Route { is_open_ended: true, follows_state: *follow, ..Route::to(state) };
        /// Lets a stopped script go on.
        Start { state: String, script: String } -> (), Route::to(state);
        /// Starts the scripts that came back stopped because their glue failed.
        Resume { state: String } -> (), Route::to(state);
        /// Holds a script where it is.
        Stop { state: String, script: String } -> (), Route::to(state);
        /// Starts a script afresh.
        Reset { state: String, script: String } -> (), Route::to(state);
        /// Gives a snapshot of the script, or of the whole state, in pieces of 4 MiB.
        Save { state: String, script: Option<String> } -> Stream<ByteBuf>, Route::to(state);
        /// Moves the script, or the whole state, to another daemon.
        /// The tunnel is the path of a socket that leads there, in place of an ssh of the daemon's own.
        Migrate {
            state: String, script: Option<String>, address: String, tunnel: Option<String>, options: RestoreOptions
        } -> (), Route { fetches_state: true, ..Route::to(state) };
        /// Profiles the script or the whole state.
        /// It ends early if the state is closed or the client shuts down its writing side.
        RecordProfile { state: String, script: Option<String>, time: Duration } -> Profile,
            Route { is_open_ended: true, ..Route::to(state) };
        /// Gives the state's busiest scripts. The state meters them for the next 5 s.
        GetOverview { state: String, by: Column, rows: u32 } -> Overview, Route::to(state);
        /// Attaches a debugger, which holds the script until this connection closes.
        Attach { state: String, script: String } -> Stream<DebugEvent>,
            Route { is_open_ended: true, ..Route::to(state) };
        /// Performs a command of an attached debugger, which sends it on a second connection.
        DebugCommand { state: String, attachment: u64, command: Command } -> Answer, Route::to(state);
    }

    /// A client's requests of the registry.
    Registry(RegistryRequest) {
        /// Makes an empty state.
        Create { state: String, dedicated: bool, allow: Allow } -> (), Route::to(state).creating(0);
        /// Closes a state, or ends its registration.
        Close { state: String } -> (), Route::to(state);
        /// Brings a snapshot in, all or nothing, making the state if need be. Gives the state's problems.
        Restore { snapshot: ByteBuf, options: RestoreOptions } -> Stream<String>,
            Route::restoring(snapshot, options);
        /// Describes every state.
        ListStates {} -> Stream<StateInfo>, Route::here();
        /// Describes the daemon.
        GetStatus {} -> Status, Route::here();
        /// Gives the logs of all states, merged by time. With follow, new lines come until the daemon stops.
        ReadAllLogs { follow: bool } -> Stream<LogLine>, Route::here();
        /// Gives the busiest states and scripts of all.
        GetFullOverview { by: Column, rows: u32 } -> Overview, Route::here();
    }

    /// A client's requests of a cluster. A daemon that is in none refuses them.
    Cluster(ClusterRequest) {
        /// Describes every node.
        ListNodes {} -> Vec<NodeInfo>, Route::here();
        /// Moves a state to that node.
        HandOver { state: String, node: String } -> (), Route::to(state);
        /// Moves every state off that node, which then takes no more. With cancel, lets it take states again.
        Drain { node: String, cancel: bool } -> (), Route::here();
    }

    /// Requests that prepare for later ones on the same connection.
    Session(SessionRequest) {
        /// Sends ahead a piece of the snapshot of a Restore or an Offer. Any other request drops the pieces.
        AddPiece { piece: ByteBuf } -> (), Route::here();
        /// Has later requests make their states on that node, and fail if the state is on another.
        PreferNode { node: String } -> (), Route::here();
    }

    /// A peer's requests: those of a daemon that moves something here, and of a process that registers a state.
    Peer(PeerRequest) {
        /// Begins a move. The ticket lapses after an hour, or when the daemon ends.
        IssueTicket {} -> Ticket, Route::here();
        /// Restores a snapshot, and stores a receipt for the ticket in the same transaction.
        Offer { snapshot: ByteBuf, options: RestoreOptions, ticket: Ticket } -> (),
            Route { fetches_state: true, ..Route::restoring(snapshot, options) };
        /// Says whether an Offer with that ticket has succeeded. It cancels an unused ticket, so a no stays true.
        /// It fails if the ticket is of another store.
        ResolveTicket { ticket: Ticket } -> bool, Route::here();
        /// Drops the receipt of a move that the sender has finished.
        ForgetTicket { ticket: Ticket } -> (), Route::here();
        /// Claims a name for a state of the sender's own. After Done, the connection is a link.
        Register { state: StateInfo, pid: u32 } -> (), Route::here();
    }

    /// One node's requests of another. They cross NATS, and the socket refuses them.
    Node(NodeRequest) {
        /// Takes over a state whose deed has been offered to this node.
        Take { state: String } -> (), Route::here();
        /// Puts glue's messages in the state's mailbox, and says how many fitted.
        Deliver { state: String, messages: ByteBuf } -> usize, Route::to(state);
    }
}

/// What an attached debugger hears.
#[derive(Debug, Serialize, Deserialize)]
pub enum DebugEvent {
    /// Comes first, with the number for each [`DebugCommand`].
    Attached(u64),
    Notice(Notice),
}

impl StateRequest {
    /// The state's name, as the client knows it.
    pub fn state(&self) -> &str {
        self.route().state.expect("a request within a state is routed to it")
    }
}

impl AnyRequest {
    /// The snapshot that it carries. All but the end of that crosses the socket ahead of it, by [`AddPiece`].
    #[doc(hidden)]
    pub fn snapshot_mut(&mut self) -> Option<&mut Vec<u8>> {
        match self {
            Self::Registry(RegistryRequest::Restore(Restore { snapshot, .. }))
            | Self::Peer(PeerRequest::Offer(Offer { snapshot, .. })) => Some(snapshot),
            _ => None,
        }
    }
}
