//! What a cluster of release 0.1.0 left in JetStream when its node was killed.

use super::*;
use crate::released::{assert_plaza, released};

#[test]
fn all_that_a_world_kept_comes_back_from_an_old_cluster_and_goes_on_to_another_node() {
    let nats = Nats::with_store(&released("plaza-1.nats.tar.gz"));
    let a = Node::new("a").start(&nats.url(), LONG);
    eventually("it has taken the states", || {
        ["plaza", "bare", "twice"].iter().all(|state| a.holder(state).as_deref() == Some("a"))
    });
    assert_plaza(&a, "cluster-");

    // The next node has only what this release has written.
    let look = "local world, found = require 'world', {}
        for n, root in ipairs(world.objects()) do found[n] = { root.key, root.scripts, root.linkset_data } end
        return found, REZZED, world.find('Till').sitters, world.avatar('Ann').attachments";
    let before = a.ok(&["eval", "plaza", look]);
    let b = Node::new("b").start(&nats.url(), LONG);
    a.client().hand_over("plaza", "b").unwrap();
    assert_eq!((b.holder("plaza").as_deref(), b.problems()), (Some("b"), Vec::new()));
    assert_eq!(b.ok(&["eval", "plaza", look]), before);
    assert_eq!(b.ok(&["eval", "bare", "require('world').find('chair'):item('menu').text"]), "one\ntwo\n\n");
}
