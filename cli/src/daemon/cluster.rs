//! The options with which a daemon joins a cluster. A build without that feature knows them, to say so.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use lunatik::{Registry, Result, Settings};

use crate::args::positive_duration;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Membership {
    /// Join a cluster, and keep the states there: nats://HOST[:PORT] or tls://HOST[:PORT], with commas between
    ///
    /// A password or a token comes from $NATS_USER and $NATS_PASSWORD, from $NATS_TOKEN, or from the address.
    #[arg(long, value_name = "URL", value_delimiter = ',', requires = "node", conflicts_with_all = ["data", "no_data"])]
    cluster: Vec<String>,
    /// This daemon's name in the cluster
    #[arg(long, value_name = "NAME", requires = "cluster")]
    node: Option<String>,
    /// The cluster's name, which starts those of its buckets and subjects [default: lunatik]
    #[arg(long, value_name = "NAME", requires = "cluster")]
    cluster_name: Option<String>,
    /// How long this node may be silent. The others take its states a quarter later [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration, requires = "cluster")]
    lease: Option<Duration>,
    /// How many NATS servers keep each record, if the cluster is new [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5), requires = "cluster")]
    replicas: Option<u8>,
    /// A NATS credentials file
    #[arg(long, value_name = "FILE", env = "NATS_CREDS", hide_env_values = true)]
    nats_creds: Option<PathBuf>,
    /// A file with an NKey's seed
    #[arg(long, value_name = "FILE", env = "NATS_NKEY", hide_env_values = true)]
    nats_nkey: Option<PathBuf>,
    /// Require TLS, with servers certified by these authorities in place of the system's
    #[arg(long, value_name = "FILE", env = "NATS_CA", hide_env_values = true)]
    nats_ca: Option<PathBuf>,
    /// Require TLS, and show this certificate
    #[arg(long, value_name = "FILE", env = "NATS_CERT", hide_env_values = true, requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", env = "NATS_KEY", hide_env_values = true, requires = "nats_cert")]
    nats_key: Option<PathBuf>,
}

impl Membership {
    pub fn is_wanted(&self) -> bool {
        self.node.is_some()
    }

    #[cfg(feature = "cluster")]
    pub fn join(self, settings: Settings) -> Result<Registry> {
        let secret = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let defaults = lunatik::ClusterSettings::new(self.cluster, self.node.unwrap_or_default());
        let joining = lunatik::ClusterSettings {
            name: self.cluster_name.unwrap_or_else(|| defaults.name.clone()),
            lease: self.lease.unwrap_or(defaults.lease),
            replicas: self.replicas.map_or(defaults.replicas, usize::from),
            user: secret("NATS_USER").map(|user| (user, secret("NATS_PASSWORD").unwrap_or_default())),
            token: secret("NATS_TOKEN"),
            credentials: self.nats_creds,
            nkey: self.nats_nkey,
            authority: self.nats_ca,
            certificate: self.nats_cert.zip(self.nats_key),
            ..defaults
        };
        Registry::join(settings, &joining)
    }

    #[cfg(not(feature = "cluster"))]
    pub fn join(self, _: Settings) -> Result<Registry> {
        Err(lunatik::Error::Cluster(
            "this build cannot join a cluster; build it with `--features cluster`".into(),
        ))
    }
}
