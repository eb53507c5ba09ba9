//! A registry's figures for Prometheus.
//!
//! They are read anew for each request, without any state's lock. So a stuck state delays nobody, a closed
//! one is gone at once, and nothing is done between requests.

use std::fmt::{Display, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use lunatik_base::report::{StateActivity, StateInfo, Status};
use lunatik_base::{Error, Result};
use lunatik_net::{Page, Response, StatusCode};
use lunatik_state::State;
use parking_lot::Mutex;

use crate::registry::Registry;

const PATH: &str = "/metrics";
const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves a registry's figures at `/metrics`, until it is dropped.
pub struct Metrics {
    page: Page,
    registry: Arc<Mutex<Weak<Registry>>>,
}

impl Metrics {
    /// Takes the address. The answer is 503 until there is a registry to [watch](Self::watch).
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let registry = Arc::<Mutex<Weak<Registry>>>::default();
        let watched = registry.clone();
        let answer = move || {
            let registry = watched.lock().upgrade().ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
            let states: Vec<_> = registry.states().iter().map(State::info).collect();
            Ok(Response::of_type(CONTENT_TYPE, render(&registry.status(), &states)))
        };
        let refuse = |error| Error::Argument(format!("cannot serve metrics on {address}: {error}"));
        Ok(Self { page: Page::serve(address, PATH, answer).map_err(refuse)?, registry })
    }

    /// Reports on this registry, which it does not keep open.
    pub fn watch(&self, registry: &Arc<impl AsRef<Registry>>) {
        *self.registry.lock() = (**registry).as_ref().weak.clone();
    }

    /// Where the figures are.
    pub fn url(&self) -> &str {
        &self.page.url
    }
}

/// Adds a metric with its samples, each after its labels. It is a counter if its name ends in `_total`.
fn add(text: &mut String, name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) {
    let (family, kind) = name.strip_suffix("_total").map_or((name, "gauge"), |it| (it, "counter"));
    _ = writeln!(text, "# HELP lunatik_{family} {help}\n# TYPE lunatik_{family} {kind}");
    for (labels, value) in samples {
        _ = writeln!(text, "lunatik_{name}{labels} {value}");
    }
}

fn render(status: &Status, states: &[StateInfo]) -> String {
    let mut text = String::new();
    let build = format!("{{version=\"{}\",tier=\"{}\"}}", status.version, status.tier);
    add(&mut text, "build_info", "The version and the choice of tier.", [(build, 1)]);
    add(&mut text, "uptime_seconds", "Time since the host started.", [(String::new(), status.uptime)]);

    let mut of_host = |name, help, value: u64| add(&mut text, name, help, [(String::new(), value)]);
    of_host("workers", "Threads that run states.", status.workers);
    of_host("states", "States that are open.", status.states);
    of_host("scripts", "Scripts in all states.", status.scripts);
    of_host("memory_bytes", "Real memory of scripts, their code and Lua.", status.memory);
    of_host("budget_bytes", "The limit on that memory.", status.budget);
    of_host("programs", "Distinct programs that scripts run.", status.programs);
    of_host("native_bodies", "Functions and handlers with native code.", status.native_bodies);
    let help = "Damaged records, failing checkpoints, and glue that did not come back.";
    of_host("store_problems", help, status.problems.len() as u64);
    of_host("cache_hits_total", "Batches of native code taken from the cache.", status.cache_hits);
    of_host("cache_writes_total", "Batches of native code put in the cache.", status.cache_writes);

    // A label must also escape a newline, but no state's name has one.
    let label = |name: &str| format!("{{state=\"{}\"}}", name.replace('\\', r"\\").replace('"', "\\\""));
    let mut of_states = |name, help, value: fn(&StateInfo) -> u64| {
        add(&mut text, name, help, states.iter().map(|state| (label(&state.name), value(state))));
    };
    of_states("state_scripts", "Scripts in the state.", |state| state.scripts);
    of_states("state_events_total", "Handlers that have run to their end.", |state| state.events);
    of_states("state_faults_total", "Faults of the state's scripts.", |state| state.faults);
    of_states("state_dropped_events_total", "Events that found a queue full.", |state| state.dropped);
    let is_stuck = |state: &StateInfo| (state.activity == StateActivity::Stuck).into();
    of_states("state_stuck", "1 while it is in Lua that cannot be interrupted.", is_stuck);
    text + "# EOF\n"
}
