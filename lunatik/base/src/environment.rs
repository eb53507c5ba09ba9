//! The paths that environment variables give. An empty variable counts as unset.

use std::path::PathBuf;

pub fn path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder that an XDG variable names, or else `usual` under `$HOME`. A relative path is ignored.
pub fn base_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let absolute = |name| path(name).filter(|path| path.is_absolute());
    absolute(variable).or_else(|| Some(absolute("HOME")?.join(usual)))
}
