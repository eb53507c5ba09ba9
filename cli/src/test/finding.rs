//! Finds the files of tests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lunatik::{Error, Result};

/// The files that are named, and those of tests under the folders that are, each once.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    fn visit(path: &Path, seen: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
        let failed = |error: std::io::Error| Error::of_file(path, error);
        if !seen.insert(path.canonicalize().map_err(failed)?) {
            return Ok(());
        } else if !path.is_dir() {
            files.push(path.strip_prefix(".").unwrap_or(path).into());
            return Ok(());
        }
        let entries = path.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let mut entries = entries.map_err(failed)?;
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            // A link to a folder is not followed, as it may lead anywhere.
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_test = name.ends_with("_test.lua") && entry.path().is_file();
            if !name.starts_with('.') && (is_test || is_folder && name != "target") {
                visit(&entry.path(), seen, files)?;
            }
        }
        Ok(())
    }
    let (mut seen, mut files) = (HashSet::new(), Vec::new());
    paths.iter().try_for_each(|path| visit(path, &mut seen, &mut files))?;
    Ok(files)
}
