//! The connection to NATS, and the thread that drives it. Everything else here blocks on that.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr, jetstream};
use lunatik_base::{Error, Result};
use lunatik_files::Source;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::settings::ClusterSettings;

/// How long JetStream may take over one request.
const JETSTREAM_TIMEOUT: Duration = Duration::from_secs(5);
/// Short, because leases run out while the server is unreachable.
const RECONNECT_DELAY: Duration = Duration::from_millis(100);
/// A larger message would delay the renewals that share its connection.
const MAX_PAYLOAD_BYTES: usize = 256 << 10;
/// An earlier server can accept two replicated writes that expect one revision, and can replay the purge of one
/// subject as a purge of all. And it deletes a key whose new value would take an account past its limit.
const MIN_SAFE_SERVER: (i64, i64, i64) = (2, 10, 11);

pub(super) struct Nats {
    pub client: Client,
    pub jetstream: jetstream::Context,
    pub cluster: String,
    pub replicas: usize,
    /// The servers, without credentials.
    pub label: String,
    /// Taken only by `drop`.
    runtime: Option<Runtime>,
}

impl Nats {
    pub fn connect(settings: &ClusterSettings) -> Result<Self> {
        // The address is not repeated, as it may hold a password.
        let unfit =
            |error| Error::Argument(format!("{error}; write nats://HOST[:PORT] or tls://HOST[:PORT]"));
        let servers = settings.servers.iter().map(|server| server.parse().map_err(unfit));
        let servers = servers.collect::<Result<Vec<ServerAddr>>>()?;
        let bare = |server: &ServerAddr| format!("{}://{}:{}", server.scheme(), server.host(), server.port());
        let label = servers.iter().map(bare).collect::<Vec<_>>().join(",");

        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("lunatik-nats").enable_all().build();
        let runtime = runtime.map_err(Error::Thread)?;
        let client = runtime.block_on(options(settings, &servers)?.connect(servers)).map_err(|error| {
            Error::Cluster(match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    format!("the NATS server at {label} refused the credentials, or wants some")
                }
                ConnectErrorKind::Tls => format!("cannot use TLS with the NATS server at {label}: {error}"),
                _ => format!("cannot reach the NATS server at {label}: {error}"),
            })
        })?;
        if !client.server_info().jetstream {
            return Err(Error::Cluster(format!(
                "the NATS server at {label} has no JetStream; start it with -js"
            )));
        }
        let mut jetstream = runtime.block_on(async { jetstream::new(client.clone()) });
        jetstream.set_timeout(JETSTREAM_TIMEOUT);
        let (cluster, replicas) = (settings.name.clone(), settings.replicas);
        let nats = Self { client, jetstream, cluster, replicas, label, runtime: Some(runtime) };
        if nats.wait(nats.has_storage_limit())? {
            nats.require_safe_server("in an account that has a limit on its storage")?;
        }
        Ok(nats)
    }

    /// The client's own type for this answer needs a newer server than Debian's.
    async fn has_storage_limit(&self) -> Result<bool> {
        let account: Value = self.jetstream.request("INFO", &()).await.map_err(|error| self.failed(error))?;
        let tiers = account["tiers"].as_object().into_iter().flat_map(|tiers| tiers.values());
        Ok(tiers.chain([&account]).any(|tier| tier["limits"]["max_storage"].as_i64() > Some(0)))
    }

    pub fn require_safe_server(&self, circumstance: &str) -> Result<()> {
        let (major, minor, patch) = MIN_SAFE_SERVER;
        if self.client.is_server_compatible(major, minor, patch) {
            return Ok(());
        }
        Err(Error::Cluster(format!(
            "the NATS server at {} is version {}, which can lose states {circumstance}; \
             use {major}.{minor}.{patch} or later",
            self.label,
            self.client.server_info().version
        )))
    }

    pub fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("the runtime lasts as long as the connection")
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime().block_on(work)
    }

    /// What is sent while the server is away would be buffered, and take effect at some later time.
    pub fn check_connected(&self) -> Result<()> {
        match self.client.connection_state() {
            State::Connected => Ok(()),
            _ => Err(Error::Cluster(format!("cannot reach the NATS server at {}", self.label))),
        }
    }

    pub fn failed(&self, error: impl Display) -> Error {
        Error::Cluster(format!("a request to the NATS server at {} failed: {error}", self.label))
    }

    /// The bytes that go in one message, with space left for its headers.
    pub fn payload_bytes(&self) -> usize {
        (self.client.max_payload() / 2).min(MAX_PAYLOAD_BYTES)
    }

    /// Where one process takes messages of one kind.
    pub fn subject(&self, process: u64, kind: &str) -> String {
        format!("{}.node.{process:x}.{kind}", self.cluster)
    }
}

impl Drop for Nats {
    /// The last owner may be one of the runtime's own tasks, which could not wait for it to end.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn options(settings: &ClusterSettings, servers: &[ServerAddr]) -> Result<ConnectOptions> {
    let mut options = ConnectOptions::new()
        .name(format!("{} {}", settings.name, settings.node))
        .ping_interval(settings.lease / 2)
        .reconnect_delay_callback(|attempts| if attempts > 1 { RECONNECT_DELAY } else { Duration::ZERO });
    // The client takes no notice of credentials in an address.
    let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let in_address = servers.iter().find_map(|server| Some((server.username()?, server.password())));
    options = match (in_address, settings.user.clone(), settings.token.clone()) {
        (Some((user, Some(password))), ..) => options.user_and_password(plain(user), plain(password)),
        (Some((token, None)), ..) => options.token(plain(token)),
        (None, Some((user, password)), _) => options.user_and_password(user, password),
        (None, None, Some(token)) => options.token(token),
        (None, None, None) => options,
    };
    if let Some(path) = &settings.credentials {
        options = options.credentials(&text_of(path)?).map_err(|error| Error::of_file(path, error))?;
    }
    if let Some(path) = &settings.nkey {
        options = options.nkey(text_of(path)?.trim().into());
    }
    if let Some(path) = &settings.authority {
        options = options.add_root_certificates(path.clone()).require_tls(true);
    }
    if let Some((certificate, key)) = settings.certificate.clone() {
        options = options.add_client_certificate(certificate, key).require_tls(true);
    }
    Ok(options)
}

fn text_of(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&Source::read(path)?.bytes).0.into())
}
