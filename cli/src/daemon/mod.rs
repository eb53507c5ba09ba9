//! `lunatik daemon`: a registry and its socket, until a signal ends them.

mod cluster;

use std::net::SocketAddr;
use std::num::NonZero;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixDatagram};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use lunatik::control::{Listener, Server, SocketPath};
use lunatik::{Error, Metrics, Registry, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};

use crate::args::{Engine, positive_duration};
use crate::console;

/// Descriptors that the daemon asks for. A process commonly starts with 1,024, which clients could use up.
const WANTED_DESCRIPTORS: u64 = 10_240;

#[derive(Args)]
pub struct Arguments {
    /// Threads that run states [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
    /// The folder that keeps its states [default: $LUNATIK_DATA, else one under ~/.local/state/lunatik]
    #[arg(long, value_name = "DIR", overrides_with = "no_data")]
    data: Option<PathBuf>,
    /// Keep nothing: all states end with the daemon
    #[arg(long)]
    no_data: bool,
    /// How often running state is written, and so the most that a crash loses [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    checkpoint: Option<Duration>,
    /// Leave out the headless world, so that only glue supplies its builtins
    #[arg(long)]
    no_world: bool,
    /// Serve Prometheus metrics at /metrics on this address and port, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// Name native code for perf, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
    #[command(flatten)]
    engine: Engine,
    #[command(flatten)]
    membership: cluster::Membership,
}

pub fn daemon(socket: &SocketPath, arguments: Arguments) -> Result<()> {
    let Arguments { workers, data, no_data, checkpoint, no_world, metrics, perf_map, engine, membership } =
        arguments;
    let processors = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut settings = engine.settings(workers.map_or_else(processors, usize::from));
    settings.checkpoint_interval = checkpoint.unwrap_or(settings.checkpoint_interval);
    (settings.world, settings.perf_map) = (!no_world, perf_map);

    // Blocked before any thread starts, so that all inherit the mask and only `wait` receives them.
    let stop = stop_signals();
    stop.thread_block().expect("these are valid signals");
    // A file that outgrows its limit is then an error like a full disk, and not the end of the process.
    SigSet::from(Signal::SIGXFSZ).thread_block().expect("this is a valid signal");
    // If this is refused, the server admits fewer connections.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(soft, hard)| {
        setrlimit(Resource::RLIMIT_NOFILE, WANTED_DESCRIPTORS.clamp(soft, hard), hard)
    });
    // If this is refused, freed memory goes back to the system only while the daemon is busy.
    let _ = tikv_jemalloc_ctl::background_thread::write(true);
    console::hide_store_panics();
    let listener = Listener::claim(socket)?;
    // Before any state is brought back, so that an address in use disturbs none.
    let metrics = metrics.map(Metrics::bind).transpose()?;
    let registry = Arc::new(match data.or_else(|| lunatik::default_data_folder(socket)) {
        _ if membership.is_wanted() => membership.join(settings)?,
        _ if no_data => Registry::new(settings)?,
        Some(folder) => Registry::open(settings, &folder)?,
        None => {
            return Err(Error::Argument(
                "there is no home folder for the data; give --data or --no-data".into(),
            ));
        }
    });
    let server = Server::start_on(registry.clone(), listener)?;
    if let Some(metrics) = &metrics {
        metrics.watch(&registry);
        console::report(&format_args!("metrics are at {}", metrics.url()));
    }
    console::report(&format_args!("listening on {}", socket.path().display()));
    if let Err(error) = notify_ready() {
        log::warn!("cannot tell the service manager that the daemon is ready: {error}");
    }
    stop.wait().expect("these are valid signals");
    drop(server);
    registry.shut_down()
}

/// Tells a service manager, if there is one. An `@` starts the name of an abstract socket.
fn notify_ready() -> std::io::Result<()> {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match name.as_encoded_bytes() {
        [b'@', name @ ..] => unix::SocketAddr::from_abstract_name(name)?,
        _ => unix::SocketAddr::from_pathname(name)?,
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1\n", &address).map(drop)
}

/// The signals that end the daemon, after a last checkpoint.
fn stop_signals() -> SigSet {
    // `nohup` ignores SIGHUP, and a shell SIGQUIT in the background. Blocking them would undo that.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    let handled =
        [Signal::SIGHUP, Signal::SIGQUIT].into_iter().filter(|&it| ignored >> (it as i32 - 1) & 1 == 0);
    handled.chain([Signal::SIGTERM, Signal::SIGINT]).collect()
}
