//! The lines of LSL that tests have run, added up over all of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lunatik::Registry;

/// How often each line with a statement has run.
type Lines = BTreeMap<u32, u64>;

#[derive(Default)]
pub(super) struct Coverage(BTreeMap<PathBuf, Lines>);

/// One name for a file however tests reach it, from the current folder if it is under that.
/// Source that is written inside a test has none.
fn name_of(file: &str) -> Option<PathBuf> {
    let real = Path::new(file).canonicalize().ok().filter(|real| real.is_file())?;
    let here = Path::new(".").canonicalize().unwrap_or_default();
    Some(real.strip_prefix(here).unwrap_or(&real).into())
}

fn count_run(lines: &Lines) -> usize {
    lines.values().filter(|&&count| count > 0).count()
}

impl Coverage {
    pub fn add(&mut self, registry: &Registry) {
        for (file, lines) in registry.coverage() {
            let Some(file) = name_of(&file) else { continue };
            let sums = self.0.entry(file).or_default();
            lines.into_iter().for_each(|(line, count)| *sums.entry(line).or_default() += count);
        }
    }

    pub fn lcov(&self) -> String {
        let record = |(file, lines): (&PathBuf, &Lines)| {
            let counts: String = lines.iter().map(|(line, count)| format!("DA:{line},{count}\n")).collect();
            let file = file.to_string_lossy().replace(['\n', '\r'], "?");
            format!("TN:\nSF:{file}\n{counts}LF:{}\nLH:{}\nend_of_record\n", lines.len(), count_run(lines))
        };
        self.0.iter().map(record).collect()
    }

    /// A line for each file, and one for all.
    pub fn summary(&self) -> String {
        let row = |run: usize, all: usize, name: &str| {
            // Rounded down, so that only all is 100%.
            let share = (run * 100).checked_div(all).unwrap_or(0);
            format!("{share:>3}% {:>11} lines  {name}", format!("{run}/{all}"))
        };
        let rows =
            self.0.iter().map(|(file, lines)| row(count_run(lines), lines.len(), &file.to_string_lossy()));
        let total =
            row(self.0.values().map(count_run).sum(), self.0.values().map(Lines::len).sum(), "in all");
        rows.chain([total]).collect::<Vec<_>>().join("\n")
    }
}
