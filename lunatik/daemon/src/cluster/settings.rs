//! What a node needs to know to join a cluster.

use std::path::PathBuf;
use std::time::Duration;

use lunatik_base::{Error, Result, names};

const MIN_LEASE: Duration = Duration::from_millis(500);
pub(super) const MAX_LEASE: Duration = Duration::from_secs(600);

/// Which cluster `Registry::join` joins, and as what. It holds secrets.
#[derive(Clone)]
pub struct ClusterSettings {
    /// NATS servers, as `nats://HOST:PORT` or `tls://HOST:PORT`. One may have `USER:PASSWORD@` or `TOKEN@`.
    pub servers: Vec<String>,
    /// The cluster's name, which starts those of its buckets and subjects. Clusters can share a NATS account.
    pub name: String,
    /// This node's name.
    pub node: String,
    /// How long this node may run its states without word from NATS.
    pub lease: Duration,
    /// How many NATS servers keep each record, if this node is the one that makes the buckets.
    pub replicas: usize,
    /// A user's name and password.
    pub user: Option<(String, String)>,
    /// A token.
    pub token: Option<String>,
    /// A credentials file, with a JWT and its seed.
    pub credentials: Option<PathBuf>,
    /// A file with an NKey's seed.
    pub nkey: Option<PathBuf>,
    /// The authorities that the servers' certificates must come from, as PEM. TLS is then required.
    pub authority: Option<PathBuf>,
    /// This node's certificate and its key, as PEM. TLS is then required.
    pub certificate: Option<(PathBuf, PathBuf)>,
}

impl ClusterSettings {
    /// The cluster named `lunatik`, with a lease of five seconds and no credentials.
    pub fn new(servers: Vec<String>, node: String) -> Self {
        Self {
            servers,
            name: "lunatik".into(),
            node,
            lease: Duration::from_secs(5),
            replicas: 1,
            user: None,
            token: None,
            credentials: None,
            nkey: None,
            authority: None,
            certificate: None,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        names::check_word("cluster", &self.name)?;
        names::check_word("node", &self.node)?;
        if !(MIN_LEASE..=MAX_LEASE).contains(&self.lease) {
            return Err(Error::Argument(format!("a lease lasts from {MIN_LEASE:?} to {MAX_LEASE:?}")));
        }
        Ok(())
    }
}
