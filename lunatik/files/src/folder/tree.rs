//! The files and folders of an object as they lie on disk, within the limits on their number and depth.

use std::path::{Path, PathBuf};

use lunatik_base::{Error, Result};

use super::manifest::Manifest;
use super::roles::Role;
use super::{manifest, notecard, roles};
use crate::source::Source;

const MAX_DEPTH: usize = 16;
/// Counts files and folders, also those that are ignored.
const MAX_ENTRIES: usize = 50_000;

pub(super) struct Tree {
    /// As messages name it.
    pub path: PathBuf,
    pub real: PathBuf,
    pub manifest: Option<Manifest>,
    /// In natural order.
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub role: Role,
    pub name: String,
    pub path: PathBuf,
    /// For a folder.
    pub tree: Option<Tree>,
}

struct Walk<'a> {
    outermost: &'a Path,
    /// The real paths of the folders that are being read.
    open: Vec<PathBuf>,
    entries: usize,
}

impl Tree {
    pub fn read(path: &Path) -> Result<Self> {
        Walk { outermost: path, open: Vec::new(), entries: 0 }.tree(path)
    }

    /// Those of its folders too.
    pub fn files(&self) -> Vec<&Entry> {
        self.entries
            .iter()
            .flat_map(|entry| entry.tree.as_ref().map_or_else(|| vec![entry], Self::files))
            .collect()
    }
}

impl Walk<'_> {
    fn tree(&mut self, path: &Path) -> Result<Tree> {
        if self.open.len() == MAX_DEPTH {
            return Err(Error::of_file(path, format!("an object's folders nest at most {MAX_DEPTH} deep")));
        }
        let real = path.canonicalize().map_err(|error| Error::of_file(path, error))?;
        let manifest = read_manifest(&path.join(manifest::FILE_NAME))?;
        self.open.push(real.clone());
        let mut entries = self.list(path, manifest.as_ref().map_or(&[], |it| &it.ignored))?;
        for folder in entries.iter_mut().filter(|entry| matches!(entry.role, Role::Child | Role::Object)) {
            folder.tree = Some(self.tree(&folder.path)?);
        }
        self.open.pop();
        Ok(Tree { path: path.into(), real, manifest, entries })
    }

    fn list(&mut self, path: &Path, ignored: &[String]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for found in path.read_dir().map_err(|error| Error::of_file(path, error))? {
            let found = found.map_err(|error| Error::of_file(path, error))?;
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
                let reason = format!("an object has at most {MAX_ENTRIES} files");
                return Err(Error::of_file(self.outermost, reason));
            }
            let (place, file_name) = (found.path(), found.file_name());
            let whole = file_name.to_string_lossy();
            let role = match place.metadata() {
                Ok(it) if it.is_dir() => roles::of_folder(&whole).filter(|_| !self.leads_back(&place)),
                Ok(it) if !it.is_file() => None,
                // A broken link is reported when it is read, if it looks like a script or a notecard.
                Err(_) if place.extension().is_none() => None,
                _ => roles::of_file(&whole),
            };
            let counts = |(_, name): &(Role, &str)| !ignored.iter().any(|it| it == name || *it == whole);
            let entry =
                |(role, name): (Role, &str)| Entry { role, name: name.into(), path: place, tree: None };
            entries.extend(role.filter(counts).map(entry));
        }
        entries.sort_by_cached_key(|entry| (roles::natural_key(&entry.name), entry.path.clone()));
        Ok(entries)
    }

    /// Whether it is a link to a folder that is being read, or to one above that.
    fn leads_back(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| self.open.iter().any(|open| open.starts_with(&real)))
    }
}

fn read_manifest(path: &Path) -> Result<Option<Manifest>> {
    if path.symlink_metadata().is_err() {
        return Ok(None);
    }
    let source = Source::read_regular(path)?;
    Manifest::parse(&source.label, &notecard::text_of(&source)?).map(Some)
}
