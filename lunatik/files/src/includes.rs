//! Finds the files that a script includes.
//!
//! A script is untrusted, and whatever it includes can reach its author in an error message or a string.
//! So beyond its own folder and those that the user names, it may include only what is named like LSL.
//! Source that was handed over as bytes has no folder of its own, and sees nothing outside the named ones.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lunatik_compiler::Includes;

use crate::disk;
use crate::source::Source;

const SOURCE_EXTENSIONS: [&str; 8] = ["lsl", "lslh", "lslp", "lsli", "lslm", "ossl", "h", "inc"];
/// How many paths that differ only in letter case are followed. Two are ambiguous already.
const MAX_SPELLINGS: usize = 16;

/// A file or folder: where it is, and what messages call it.
#[derive(Clone)]
struct Place {
    path: PathBuf,
    label: PathBuf,
}

impl Place {
    fn parent(&self) -> Self {
        let parent = |path: &Path| path.parent().unwrap_or("".as_ref()).to_owned();
        Self { path: parent(&self.path), label: parent(&self.label) }
    }

    fn join(&self, name: &str) -> Self {
        Self { path: self.path.join(name), label: self.label.join(name) }
    }

    /// The places that a name leads to from here, if letter case is ignored.
    fn join_in_any_case(&self, name: &str) -> Vec<Self> {
        let start = if name.starts_with('/') { self.join("/") } else { self.clone() };
        name.split('/').filter(|part| !part.is_empty()).fold(vec![start], |folders, part| {
            let within = |folder: Self| {
                let names = match part {
                    "." | ".." => vec![part.into()],
                    _ => disk::spellings(&Path::new(".").join(&folder.path).join(part)),
                };
                names.into_iter().map(move |name| folder.join(&name))
            };
            folders.into_iter().flat_map(within).take(MAX_SPELLINGS).collect()
        })
    }

    fn real_path(&self) -> Option<PathBuf> {
        disk::real_path(&Path::new(".").join(&self.path))
    }

    fn real_file(&self) -> Option<PathBuf> {
        disk::real_file(&Path::new(".").join(&self.path))
    }
}

pub(crate) struct Folders<'a> {
    main: Place,
    is_from_disk: bool,
    named: &'a [PathBuf],
    by_label: HashMap<String, Place>,
    /// By real path, so that a file has one name however it is reached.
    labels: HashMap<PathBuf, String>,
}

impl<'a> Folders<'a> {
    pub fn new(main: &Source, named: &'a [PathBuf]) -> Self {
        let is_from_disk = main.is_from_disk;
        let main = Place { path: main.path.clone(), label: main.label.clone().into() };
        Self { main, is_from_disk, named, by_label: HashMap::new(), labels: HashMap::new() }
    }

    fn own_folder(&self) -> Option<Place> {
        self.is_from_disk.then(|| self.main.parent())
    }

    fn open_folders(&self) -> impl Iterator<Item = Place> + use<'a> {
        let named = self.named.iter().map(|folder| Place { path: folder.clone(), label: folder.clone() });
        named.chain(self.own_folder())
    }

    /// Firestorm looks in one folder for a whole project, which is often above the script's own.
    fn folders_above(&self) -> Vec<Place> {
        let own = self.own_folder();
        let depth = own.as_ref().and_then(Place::real_path).map_or(0, |real| real.ancestors().count());
        std::iter::successors(own, |folder| Some(folder.join(".."))).take(depth).skip(1).collect()
    }

    fn may_read(&self, real: &Path) -> bool {
        let is_source = |extension: &std::ffi::OsStr| {
            SOURCE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        };
        self.is_from_disk && real.extension().is_some_and(is_source)
            || self.open_folders().filter_map(|folder| folder.real_path()).any(|folder| {
                real.strip_prefix(folder)
                    .is_ok_and(|inside| inside.iter().all(|part| !part.as_encoded_bytes().starts_with(b".")))
            })
    }

    /// The real path of the file that the main one means by that name.
    #[cfg(feature = "objects")]
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        self.find(self.own_folder(), name).ok().map(|(real, _)| real)
    }

    /// Letter case is ignored, as on Windows and macOS, unless some file is spelt exactly so.
    fn find(&self, beside: Option<Place>, name: &str) -> Result<(PathBuf, Place), String> {
        let folders = || beside.clone().into_iter().chain(self.open_folders()).chain(self.folders_above());
        let readable = |place: Place| Some((place.real_file().filter(|real| self.may_read(real))?, place));
        if let Some(exact) = folders().find_map(|folder| readable(folder.join(name))) {
            return Ok(exact);
        }
        for folder in folders() {
            let mut found: Vec<_> = folder.join_in_any_case(name).into_iter().filter_map(readable).collect();
            found.sort_by(|a, b| a.0.cmp(&b.0));
            found.dedup_by(|a, b| a.0 == b.0);
            if let [(_, one), (_, other), ..] = &found[..] {
                let (one, other) = (one.label.display(), other.label.display());
                return Err(format!("it may be {one} or {other}, which differ only in letter case"));
            } else if let Some(only) = found.pop() {
                return Ok(only);
            }
        }
        Err(self.refusal())
    }

    /// The message does not reveal whether the file exists.
    fn refusal(&self) -> String {
        if self.is_from_disk {
            format!(
                "it is not beside this file or in a folder given with -I (elsewhere, only .{} files are looked for)",
                SOURCE_EXTENSIONS.join(", .")
            )
        } else {
            "this source was not read from a file, so it includes only from folders that are named: \
             with -I, `Language::include_folders` in Rust, or lunatik_addincludefolder in C"
                .into()
        }
    }
}

impl Includes for Folders<'_> {
    fn read(&mut self, from: &str, name: &str, _: bool) -> Result<(String, Vec<u8>), String> {
        // Scripts written on Windows separate folders so.
        let name = name.replace('\\', "/");
        let own = self.by_label.get(from).map(Place::parent).or_else(|| self.own_folder());
        let (real, place) = self.find(own, &name)?;
        let bytes = disk::read(&real).map_err(|error| error.to_string())?.bytes;
        if self.is_from_disk && self.labels.is_empty() {
            self.labels
                .extend(self.main.real_path().map(|real| (real, self.main.label.display().to_string())));
        }
        let label = self.labels.entry(real).or_insert_with(|| place.label.display().to_string()).clone();
        self.by_label.entry(label.clone()).or_insert(place);
        Ok((label, bytes))
    }
}

/// For source in a string of glue's. It is compiled again whenever that glue is brought back, where no file
/// that it had included would be at hand.
pub(crate) struct NoFolder;

impl Includes for NoFolder {
    fn read(&mut self, _from: &str, _name: &str, _: bool) -> Result<(String, Vec<u8>), String> {
        Err("source that glue gives as a string includes no file; put it in a file, and give lsl.load its path".into())
    }
}
