//! Sends log records to standard error, each as one line with its control characters escaped.

use env_filter::{Builder, FilteredLog};
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::console;

/// How the targets of all of Lunatik's crates begin.
const OURS: &str = "lunatik";

struct Lines;

impl Log for Lines {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let (level, target, message) = (record.level(), record.target(), record.args());
        match level.as_str().to_ascii_lowercase() {
            _ if level <= Level::Warn => console::report(message),
            level if target.starts_with(OURS) => console::report(&format_args!("{level}: {message}")),
            level => console::report(&format_args!("{level}: {target}: {message}")),
        }
    }

    fn flush(&self) {}
}

/// Logs at `level`, or else as `RUST_LOG` says, or else warnings.
pub fn start(level: Option<LevelFilter>) {
    let mut builder = Builder::new();
    builder.filter_level(LevelFilter::Warn);
    if let Some(level) = level {
        // Other crates would bury these lines, and would show what scripts send over HTTP.
        builder.filter_level(level.min(LevelFilter::Warn)).filter_module(OURS, level);
    } else if let Some(Err(error)) =
        std::env::var_os("RUST_LOG").map(|filter| builder.try_parse(&filter.to_string_lossy()).map(drop))
    {
        console::report(&format_args!("RUST_LOG is ignored: {error}"));
    }
    let filter = builder.build();
    log::set_max_level(filter.filter());
    log::set_boxed_logger(Box::new(FilteredLog::new(Lines, filter))).expect("this is the only logger");
}
