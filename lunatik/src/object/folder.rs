//! Reads an object's folder, and decides what each file in it is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lunatik_compiler::decode_text;

use super::manifest::{self, Manifest};
use super::{Content, Folder, Item, LARGEST_BYTES, Prim};
use crate::{Error, Result, Source};

const MOST_PRIMS: usize = 256;
const DEEPEST: usize = 16;
/// Counts files and folders, also those that are ignored.
const MOST_ENTRIES: usize = 50_000;
const OBJECT_SUFFIX: &str = ".object";
const TOOL_FILES: [&str; 9] = [
    ".DS_Store",
    ".editorconfig",
    ".env",
    ".envrc",
    ".luacheckrc",
    "COPYING",
    "Dockerfile",
    "LICENSE",
    "Makefile",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Source,
    Image,
    Notecard,
    Asset(&'static str),
    Object,
    Child,
}

/// What a file is and the name of its item, unless it is ignored.
fn role_of_file(name: &str) -> Option<(Role, &str)> {
    let is_litter =
        [".git", ".#", "._", "#"].iter().any(|start| name.starts_with(start)) || name.ends_with('~');
    if is_litter || TOOL_FILES.contains(&name) {
        return None;
    }
    let Some((stem, extension)) = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()) else {
        return Some((Role::Notecard, name));
    };
    let role = match &*extension.to_ascii_lowercase() {
        "lsl" | "ossl" => Role::Source,
        "lso" => Role::Image,
        "txt" | "notecard" | "nc" => Role::Notecard,
        "png" | "jpg" | "tga" | "j2c" => Role::Asset("texture"),
        "wav" | "ogg" => Role::Asset("sound"),
        "bvh" | "anim" => Role::Asset("animation"),
        _ => return None,
    };
    Some((role, stem))
}

fn role_of_folder(name: &str) -> Option<(Role, &str)> {
    match name.strip_suffix(OBJECT_SUFFIX) {
        _ if name.starts_with('.') || matches!(name, "test" | "tests") => None,
        Some(stem) => Some((Role::Object, stem)),
        None => Some((Role::Child, name)),
    }
}

/// Orders names so that `2 leg` comes before `10 leg`.
fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => {
            let digits: Vec<_> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
            (digits.len(), digits)
        }
        false => (usize::MAX, run.to_ascii_lowercase()),
    };
    runs.map(key).collect()
}

struct Entry {
    role: Role,
    name: String,
    /// Relative to the outermost folder.
    file: PathBuf,
}

struct Reader<'a> {
    outermost: &'a Path,
    prims: Vec<Prim>,
    /// The real paths of the folders that are being read.
    open: Vec<PathBuf>,
    bytes: usize,
    entries: usize,
}

impl Folder {
    pub fn read(path: &Path) -> Result<Self> {
        let real = path.canonicalize().map_err(|error| Error::of_file(path, error))?;
        let name = path.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy();
        let mut reader =
            Reader { outermost: path, prims: Vec::new(), open: Vec::new(), bytes: 0, entries: 0 };
        reader.prim("".as_ref(), name.strip_suffix(OBJECT_SUFFIX).unwrap_or(&name), None)?;
        Ok(Self { prims: reader.prims })
    }
}

impl Reader<'_> {
    /// Adds the prim of a folder, as a child of `root` or else as a root, and gives its index.
    fn prim(&mut self, folder: &Path, name: &str, root: Option<usize>) -> Result<usize> {
        let path = if self.open.is_empty() { self.outermost.into() } else { self.outermost.join(folder) };
        if self.open.len() == DEEPEST {
            return Err(Error::of_file(&path, format!("an object's folders nest at most {DEEPEST} deep")));
        }
        let (real, index) =
            (path.canonicalize().map_err(|error| Error::of_file(&path, error))?, self.prims.len());
        if let Some(children) = root.map(|root| &mut self.prims[root].children) {
            children.push(index);
            if children.len() == MOST_PRIMS {
                return Err(Error::of_file(&path, format!("an object has at most {MOST_PRIMS} prims")));
            }
        }
        let Manifest { name: given, properties, ignored, stopped, assets } = self.manifest(&path)?;
        let (name, absolute) = (given.unwrap_or_else(|| name.into()), real.to_string_lossy().into_owned());
        self.prims.push(Prim {
            name,
            path: absolute,
            properties,
            children: Vec::new(),
            inventory: Vec::new(),
        });
        self.open.push(real);

        let mut inventory = BTreeMap::new();
        let mut add = |name: String, content| match inventory.insert(name.clone(), content) {
            Some(_) => Err(Error::of_file(&path, format!("two of its items are named {name:?}"))),
            None => Ok(()),
        };
        for Entry { role, name, file } in self.list(&path, folder, &ignored)? {
            let content = match role {
                Role::Child => {
                    self.prim(&file, &name, root.or(Some(index)))?;
                    continue;
                }
                Role::Object => Content::Object(self.prim(&file, &name, None)?),
                Role::Source | Role::Image => Content::Script {
                    bytes: self.file(&self.outermost.join(&file))?.bytes.into(),
                    file: file.to_string_lossy().into_owned(),
                    is_stopped: stopped.contains(&name),
                },
                Role::Notecard => Content::Notecard(self.text(&self.outermost.join(&file))?),
                Role::Asset(ty) => Content::Asset(ty.into()),
            };
            add(name, content)?;
        }
        assets.into_iter().try_for_each(|(name, ty)| add(name, Content::Asset(ty.into())))?;
        if let Some(name) =
            stopped.iter().find(|it| !matches!(inventory.get(*it), Some(Content::Script { .. })))
        {
            let reason = format!("`stopped` names {name:?}, which is no script of this folder");
            return Err(Error::of_file(&path.join(manifest::FILE_NAME), reason));
        }
        self.prims[index].inventory =
            inventory.into_iter().map(|(name, content)| Item { name, content }).collect();
        self.open.pop();
        Ok(index)
    }

    /// What counts in a folder, in natural order.
    fn list(&mut self, path: &Path, folder: &Path, ignored: &[String]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for found in path.read_dir().map_err(|error| Error::of_file(path, error))? {
            let found = found.map_err(|error| Error::of_file(path, error))?;
            self.entries += 1;
            if self.entries > MOST_ENTRIES {
                return Err(Error::of_file(
                    self.outermost,
                    format!("an object has at most {MOST_ENTRIES} files"),
                ));
            }
            let (place, file_name) = (found.path(), found.file_name());
            let whole = file_name.to_string_lossy();
            let role = match place.metadata() {
                Ok(it) if it.is_dir() => role_of_folder(&whole).filter(|_| !self.leads_back(&place)),
                Ok(it) if !it.is_file() => None,
                // A broken link is reported when it is read, if it looks like a script or a notecard.
                Err(_) if place.extension().is_none() => None,
                _ => role_of_file(&whole),
            };
            let counts = |(_, name): &(Role, &str)| !ignored.iter().any(|it| it == name || *it == whole);
            let entry =
                |(role, name): (Role, &str)| Entry { role, name: name.into(), file: folder.join(&file_name) };
            entries.extend(role.filter(counts).map(entry));
        }
        let sources =
            entries.iter().filter(|entry| entry.role == Role::Source).map(|entry| entry.name.clone());
        let sources: std::collections::HashSet<_> = sources.collect();
        entries.retain(|entry| entry.role != Role::Image || !sources.contains(&entry.name));
        entries.sort_by_cached_key(|entry| (natural_key(&entry.name), entry.file.clone()));
        Ok(entries)
    }

    /// Whether it is a link to a folder that is being read, or to one above that.
    fn leads_back(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| self.open.iter().any(|open| open.starts_with(&real)))
    }

    fn manifest(&mut self, folder: &Path) -> Result<Manifest> {
        let path = folder.join(manifest::FILE_NAME);
        match path.symlink_metadata() {
            Ok(_) => Manifest::parse(&path.display().to_string(), &self.text(&path)?),
            Err(_) => Ok(Manifest::default()),
        }
    }

    fn file(&mut self, path: &Path) -> Result<Source> {
        let source = Source::read_regular(path)?;
        self.bytes += source.bytes.len();
        if self.bytes > LARGEST_BYTES {
            let reason =
                format!("an object's scripts and notecards take at most {} MiB", LARGEST_BYTES >> 20);
            return Err(Error::of_file(self.outermost, reason));
        }
        Ok(source)
    }

    fn text(&mut self, path: &Path) -> Result<String> {
        let source = self.file(path)?;
        decode_text(&source.label, &source.bytes)
            .map_err(|it| Error::Source { label: format!("{}:{}", it.file, it.line), reason: it.message })
    }
}
