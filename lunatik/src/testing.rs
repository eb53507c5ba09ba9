//! Runs the tests of a Lua file, each in a registry and a world of its own, on a seeded virtual clock.

use std::time::Duration;

use lunatik_base::{ClockKind, Language, Result};
use lunatik_files::Source;
use lunatik_tools::testing::TimeLimits;
pub use lunatik_tools::testing::{Failure, Outcome, Test};

use crate::forward::forward;
use crate::registry::Registry;
use crate::settings::Settings;

/// How tests are run.
#[derive(Clone, Debug)]
pub struct TestOptions {
    /// Those of each test's registry, whose clock is virtual whatever they say.
    pub settings: Settings,
    /// Glue that runs before each file.
    pub glue: Vec<Source>,
    /// How the tests' scripts are compiled.
    pub language: Language,
    /// How long one test may take.
    pub real_time: Duration,
    /// How much time may pass in one test's world.
    pub virtual_time: Duration,
}

/// A file that has just been run, in a fresh registry.
pub struct TestFile {
    inner: lunatik_tools::testing::TestFile,
    registry: Registry,
}

impl TestFile {
    /// Runs the file, which declares its tests and runs none.
    pub fn load(source: &Source, options: &TestOptions) -> Result<Self> {
        let settings =
            Settings { clock: ClockKind::Virtual, workers: 0, world: true, ..options.settings.clone() };
        let (registry, sources) =
            (Registry::new(settings)?, [&options.glue, std::slice::from_ref(source)].concat());
        let limits = TimeLimits { real_time: options.real_time, virtual_time: options.virtual_time };
        let make = |output| registry.inner.create_with_output("test", output);
        Ok(Self {
            inner: lunatik_tools::testing::TestFile::load(&sources, &options.language, limits, make)?,
            registry,
        })
    }

    forward! {
        /// Its tests, in order.
        pub fn tests(&self) -> Result<Vec<Test>>;
    }

    /// Runs one of its tests. The registry is given back for its coverage.
    pub fn run(self, test: &Test) -> (Outcome, Registry) {
        (self.inner.run(test), self.registry)
    }
}
