//! A client's requests about a cluster's nodes.

use lunatik_base::Result;
use lunatik_base::report::NodeInfo;

use super::Client;
use crate::wire::{Reply, Request};

impl Client {
    /// Describes every node of the daemon's cluster.
    pub fn nodes(&mut self) -> Result<Vec<NodeInfo>> {
        self.ask(&Request::Nodes, |r| if let Reply::Nodes(nodes) = r { Some(nodes) } else { None })
    }

    /// Has this client's later requests make their states on that node, and not on the least loaded.
    pub fn prefer_node(&mut self, node: &str) -> Result<()> {
        self.request(&Request::Prefer(node.into()), |_| None)
    }

    /// Moves a state to another node, in mid-run. If that fails, it runs on where it was.
    pub fn hand_over(&mut self, state: &str, node: &str) -> Result<()> {
        self.request(&Request::HandOver { state: state.into(), node: node.into() }, |_| None)
    }

    /// Moves every state off a node, which then takes none until it is restarted or [`Self::undrain`]ed.
    pub fn drain(&mut self, node: &str) -> Result<()> {
        self.request(&Request::Drain { node: node.into(), cancel: false }, |_| None)
    }

    /// Lets a node that was drained take states again.
    pub fn undrain(&mut self, node: &str) -> Result<()> {
        self.request(&Request::Drain { node: node.into(), cancel: true }, |_| None)
    }
}
