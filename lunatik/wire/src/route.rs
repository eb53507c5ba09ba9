//! What a daemon must know of a request to take it to its state. Routing reads nothing else of it.

use lunatik_base::RestoreOptions;
use lunatik_base::snapshot::Snapshot;

/// Where a request is performed, and how it meets a state that moves between nodes.
#[derive(Clone, Copy, Default)]
pub struct Route<'a> {
    /// The state that it is about. With none, the node that is asked performs it.
    pub state: Option<&'a str>,
    /// Set if it makes the state when there is none: roughly the states plus scripts that it adds to a node.
    pub added_load: Option<u64>,
    /// It lasts as long as its client likes, so a move does not wait for it.
    pub is_open_ended: bool,
    /// It is made again wherever its state moves, and succeeds when the state is gone.
    pub follows_state: bool,
    /// It means something only on the node that is asked, so the state is moved there first.
    pub fetches_state: bool,
}

impl<'a> Route<'a> {
    pub(crate) fn here() -> Self {
        Self::default()
    }

    pub(crate) fn to(state: &'a str) -> Self {
        Self { state: Some(state), ..Self::default() }
    }

    /// To the state that a snapshot will enter. One that cannot be read is left to fail where it is.
    pub(crate) fn restoring(snapshot: &'a [u8], options: &'a RestoreOptions) -> Self {
        let state = options.state.as_deref().or_else(|| Some(Snapshot::parse(snapshot).ok()?.header.state));
        Self { state, ..Self::default() }.creating(0)
    }

    pub(crate) fn creating(self, scripts: u64) -> Self {
        Self { added_load: Some(1 + scripts), ..self }
    }
}
