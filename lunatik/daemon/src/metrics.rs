//! A registry's figures for Prometheus.
//!
//! They are read anew for each request, without any state's lock. So a stuck state delays nobody, a closed
//! one is gone at once, and nothing is done between requests.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use lunatik_base::report::{StateActivity, StateInfo, Status};
use lunatik_base::{Error, Result};
use lunatik_net::{Page, Response, StatusCode};
use lunatik_state::State;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::MetricType::{Counter, Gauge};

use crate::registry::{Registry, WeakRegistry};

const PATH: &str = "/metrics";
const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves a registry's figures at `/metrics`, until it is dropped.
pub struct Metrics {
    page: Page,
    registry: Arc<Mutex<Option<WeakRegistry>>>,
}

impl Metrics {
    /// Takes the address. The answer is 503 until there is a registry to [watch](Self::watch).
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let registry = Arc::<Mutex<Option<WeakRegistry>>>::default();
        let watched = registry.clone();
        let answer = move || {
            let registry = watched
                .lock()
                .as_ref()
                .and_then(WeakRegistry::upgrade)
                .ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
            let states = registry.states().iter().map(State::info).collect();
            let text = Figures { status: registry.status(), states }.into_text();
            Ok(Response::of_type(CONTENT_TYPE, text.or(Err(StatusCode::INTERNAL_SERVER_ERROR))?))
        };
        let refuse = |error| Error::Argument(format!("cannot serve metrics on {address}: {error}"));
        Ok(Self { page: Page::serve(address, PATH, answer).map_err(refuse)?, registry })
    }

    /// Reports on this registry, which it does not keep open.
    pub fn watch(&self, registry: &Arc<impl AsRef<Registry>>) {
        *self.registry.lock() = Some((**registry).as_ref().downgrade());
    }

    /// Where the figures are.
    pub fn url(&self) -> &str {
        &self.page.url
    }
}

#[derive(Debug)]
struct Figures {
    status: Status,
    states: Vec<StateInfo>,
}

impl Figures {
    fn into_text(self) -> Result<String, fmt::Error> {
        let (mut registry, mut page) =
            (prometheus_client::registry::Registry::with_prefix("lunatik"), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut page, &registry).map(|()| page)
    }

    fn encode_host(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let status = &self.status;
        encoder
            .encode_descriptor("build_info", "The version and the choice of tier.", None, Gauge)?
            .encode_family(&[("version", &*status.version), ("tier", &*status.tier)])?
            .encode_gauge(&1_i64)?;
        encoder
            .encode_descriptor("uptime_seconds", "Time since the host started.", None, Gauge)?
            .encode_gauge(&status.uptime)?;
        let totals = [
            ("workers", "Threads that run states.", Gauge, status.workers),
            ("states", "States that are open.", Gauge, status.states),
            ("scripts", "Scripts in all states.", Gauge, status.scripts),
            ("memory_bytes", "Real memory of scripts, their code and Lua.", Gauge, status.memory),
            ("budget_bytes", "What that may come to.", Gauge, status.budget),
            ("programs", "Distinct programs that scripts run.", Gauge, status.programs),
            ("native_bodies", "Functions and handlers with native code.", Gauge, status.native_bodies),
            (
                "store_problems",
                "Damaged records, failing checkpoints, and glue that did not come back.",
                Gauge,
                status.problems.len() as u64,
            ),
            ("cache_hits", "Batches of native code taken from the cache.", Counter, status.cache_hits),
            ("cache_writes", "Batches of native code put in the cache.", Counter, status.cache_writes),
        ];
        for (name, help, kind, value) in totals {
            put(&mut encoder.encode_descriptor(name, help, None, kind)?, kind, value)?;
        }
        Ok(())
    }

    fn encode_states(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut series = |name, help, kind, value: fn(&StateInfo) -> u64| {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            self.states.iter().try_for_each(|state| {
                put(&mut family.encode_family(&[("state", &*state.name)])?, kind, value(state))
            })
        };
        series("state_scripts", "Scripts in the state.", Gauge, |state| state.scripts)?;
        series("state_events", "Handlers that have run to their end.", Counter, |state| state.events)?;
        series("state_faults", "Faults of the state's scripts.", Counter, |state| state.faults)?;
        series("state_dropped_events", "Events that found a queue full.", Counter, |state| state.dropped)?;
        series("state_stuck", "1 while it is in Lua that cannot be interrupted.", Gauge, |state| {
            (state.activity == StateActivity::Stuck).into()
        })
    }
}

fn put(series: &mut MetricEncoder, kind: MetricType, value: u64) -> fmt::Result {
    match kind {
        Counter => series.encode_counter::<NoLabelSet, _, u64>(&value, None),
        _ => series.encode_gauge(&(value as i64)),
    }
}

impl Collector for Figures {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_host(&mut encoder)?;
        self.encode_states(&mut encoder)
    }
}
