//! The random kills, of a cluster's nodes.

use super::nats::Nats;
use crate::kills::{Cluster, run};

#[test]
fn nodes_that_are_killed_at_random_keep_all_that_was_acknowledged() {
    let nats = Nats::start("");
    // To wait out the lease at every kill would take most of the run.
    let end_term = |node: &str| nats.delete("lunatik-nodes", node);
    run(Some(Cluster { url: nats.url(), end_term: &end_term }), 60);
}
