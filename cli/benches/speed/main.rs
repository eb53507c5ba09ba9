//! The benchmark: `cargo bench --bench speed [-- PART...]`, where a part is a workload or a section.
//!
//! Every figure is a ratio to something timed in the same run, so that it says little about the machine.

mod c_host;
mod cluster;
mod compiler;
mod costs;
mod daemon;
mod events;
mod footprint;
mod holds;
mod host;
mod latency;
mod neighbour;
mod process;
mod region;
mod snapshots;
mod workloads;
mod world;

use std::process::ExitCode;

use process::Result;

/// The command's.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

type Section = (&'static str, fn() -> Result<()>);

/// `footprint` is first, while the allocator has nothing freed to hand out again.
const SECTIONS: [Section; 14] = [
    ("footprint", footprint::report),
    ("memory", host::memory),
    ("events", events::report),
    ("costs", costs::report),
    ("c", c_host::report),
    ("workers", host::workers),
    ("latency", latency::report),
    ("neighbour", neighbour::report),
    ("start", host::start),
    ("snapshots", snapshots::report),
    ("world", world::report),
    ("holds", holds::report),
    ("cluster", cluster::report),
    ("compiler", compiler::report),
];

fn report(chosen: &[String]) -> Result<()> {
    let parts: Vec<_> = workloads::names().chain(SECTIONS.map(|section| section.0)).collect();
    if let Some(unknown) = chosen.iter().find(|part| !parts.contains(&part.as_str())) {
        return Err(format!("there is no part {unknown:?}; choose among {}", parts.join(", ")).into());
    }
    let is_chosen = |part: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == part);
    if workloads::names().any(is_chosen) {
        workloads::report(is_chosen)?;
    }
    SECTIONS.iter().filter(|section| is_chosen(section.0)).try_for_each(|section| section.1())
}

fn main() -> ExitCode {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    report(&chosen).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
