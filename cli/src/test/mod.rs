//! `lunatik test`: finds the files, runs their tests, and reports.

mod coverage;
mod finding;
mod junit;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use lunatik::testing::{Failure, Outcome, TestFile, TestOptions};
use lunatik::{Error, Result, Settings, Source, SourceKind, Timing};

use self::coverage::Coverage;
use crate::args::{Engine, Language, Races, positive_duration};
use crate::console::{self, Console};

/// What stands for the tests of a file that has none to run.
const WHOLE_FILE: &str = "(the file)";

#[derive(Args)]
pub struct Arguments {
    /// A Lua file of tests, or a folder in which to find every *_test.lua
    #[arg(default_value = ".", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Run only the tests whose names hold this, in any case. May be repeated
    #[arg(short, long, value_name = "TEXT")]
    pub filter: Vec<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write how often each line of LSL ran, as lcov. Scripts are then interpreted
    #[arg(long, value_name = "FILE")]
    pub coverage: Option<PathBuf>,
    /// How long one test may take
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = positive_duration)]
    pub timeout: Duration,
    /// How much time may pass in one test's world
    #[arg(long = "for", value_name = "DURATION", default_value = "400d", value_parser = positive_duration)]
    pub limit: Duration,
    #[command(flatten)]
    pub races: Races,
    #[command(flatten)]
    pub language: Language,
    #[command(flatten)]
    pub engine: Engine,
}

struct Case {
    name: String,
    outcome: Outcome,
    time: Duration,
}

struct Suite {
    file: String,
    cases: Vec<Case>,
}

struct Run {
    options: TestOptions,
    filters: Vec<String>,
    console: Console,
    suites: Vec<Suite>,
    coverage: Coverage,
}

pub fn test(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { paths, filter, junit, coverage, timeout, limit, races, language, engine } = arguments;
    let mut settings = Settings { timing: races.timing, shuffle: races.shuffle, ..engine.settings(0) };
    settings.seed.get_or_insert(0);
    settings.coverage = coverage.is_some();
    let glue = language.sources(&[])?;
    let options =
        TestOptions { settings, glue, language: language.into(), real_time: timeout, virtual_time: limit };
    let filters = filter.iter().map(|text| text.to_lowercase()).collect();
    let mut run =
        Run { options, filters, console: Console::new(), suites: Vec::new(), coverage: Coverage::default() };
    let files = finding::find(&paths)?;
    files.iter().for_each(|file| run.file(file));

    let cases = || run.suites.iter().flat_map(|suite| &suite.cases);
    let [passed, failed, skipped] = tally(cases());
    if cases().next().is_some() {
        let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        run.console.print(&format!("\n{passed} passed, {failed} failed{skips}"));
    }
    if let Some(path) = junit {
        write(&path, &junit::report(&run.suites, &run.options.settings))?;
    }
    if let Some(path) = coverage {
        run.console.print(&format!("\n{}", run.coverage.summary()));
        write(&path, &run.coverage.lcov())?;
    }
    match passed + failed + skipped {
        0 if files.is_empty() => {
            Err(Error::Argument("no tests were found: a file of tests is named *_test.lua".into()))
        }
        0 => Err(Error::Argument(format!("no test's name holds {:?}", filter.join("\" or \"")))),
        _ => Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// How many have passed, have failed, and were skipped.
fn tally<'a>(cases: impl IntoIterator<Item = &'a Case>) -> [usize; 3] {
    let mut counts = [0; 3];
    for case in cases {
        counts[match case.outcome {
            Outcome::Passed => 0,
            Outcome::Failed(_) => 1,
            Outcome::Skipped(_) => 2,
        }] += 1;
    }
    counts
}

fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| std::fs::write(path, text)).map_err(|error| Error::of_file(path, error))
}

impl Run {
    fn file(&mut self, path: &Path) {
        let (label, started) = (path.display().to_string(), Instant::now());
        let listed = Source::read(path).and_then(|source| {
            if source.kind() != SourceKind::Glue {
                return Err(Error::Argument("tests are in Lua files, such as door_test.lua".into()));
            }
            match TestFile::load(&source, &self.options)?.tests()? {
                tests if tests.is_empty() => Err(Error::Argument("it declares no test(name, func)".into())),
                tests => Ok((source, tests)),
            }
        });
        let (source, tests) = match listed {
            Ok(listed) => listed,
            Err(error) => return self.record(&label, WHOLE_FILE, failure(error), started),
        };
        for test in tests {
            let (name, started) = (test.name.to_lowercase(), Instant::now());
            if self.filters.is_empty() || self.filters.iter().any(|text| name.contains(text)) {
                let outcome = TestFile::load(&source, &self.options).map_or_else(failure, |file| {
                    let (outcome, registry) = file.run(&test);
                    self.coverage.add(&registry);
                    outcome
                });
                self.record(&label, &test.name, outcome, started);
            }
        }
    }

    fn record(&mut self, file: &str, name: &str, outcome: Outcome, started: Instant) {
        if self.suites.last().is_none_or(|suite| suite.file != file) {
            self.console.print(&console::escape(file, &[]));
            self.suites.push(Suite { file: file.into(), cases: Vec::new() });
        }
        let shown = console::escape(name, &[]);
        self.console.print(&match &outcome {
            Outcome::Passed => format!("  ok    {shown}"),
            Outcome::Skipped(reason) if reason.is_empty() => format!("  skip  {shown}"),
            Outcome::Skipped(reason) => format!("  skip  {shown} ({reason})"),
            Outcome::Failed(failure) => {
                let report = describe(failure, &self.options.settings);
                format!("  FAIL  {shown}\n{}", indented(&report, 8))
            }
        });
        self.console.flush();
        let case = Case { name: name.into(), outcome, time: started.elapsed() };
        self.suites.last_mut().expect("the file has been given one").cases.push(case);
    }
}

fn failure(error: Error) -> Outcome {
    Outcome::Failed(Failure { problems: vec![console::in_full(error)], ..Failure::default() })
}

fn indented(text: &str, width: usize) -> String {
    text.lines().map(|line| format!("{:width$}{line}\n", "")).collect()
}

fn describe(Failure { problems, recent, printed, shuffle_seed }: &Failure, settings: &Settings) -> String {
    let mut text = problems.join("\n") + "\n";
    for (title, lines) in [("the last events", recent), ("printed", printed)] {
        if !lines.is_empty() {
            let _ = write!(text, "{title}:\n{}", indented(&lines.join("\n"), 2));
        }
    }
    let seed = settings.seed.unwrap_or_default();
    let _ = write!(text, "with --seed {seed}");
    for (is_given, option) in
        [(settings.shuffle, " --shuffle"), (settings.timing == Timing::Grid, " --timing grid")]
    {
        text += if is_given { option } else { "" };
    }
    if let Some(own) = shuffle_seed.filter(|&own| !settings.shuffle || own != seed) {
        let _ = write!(text, " and test.shuffle({own})");
    }
    text
}
