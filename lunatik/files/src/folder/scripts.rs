//! Decides which of an object's source files are scripts, and which are only included by those.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use lunatik_base::{Error, Language, Result};
use lunatik_compiler::{Compilation, Declarations};
use lunatik_source::{FileId, Files, Outline, decode_text};

use super::roles::Role;
use super::tree::{Entry, Tree};
use super::{ByteBudget, notecard};
use crate::includes::Folders;
use crate::source::Source;

/// The limit on distinct included names, each of which may be searched for in every folder above.
const MAX_INCLUDES: usize = 10_000;

/// What the sources of a tree say about each other. Files go by their real paths.
#[derive(Default)]
struct IncludeGraph {
    /// For each file that is included, those that include it.
    includers: HashMap<PathBuf, Vec<PathBuf>>,
    /// Those with a `default` state, of their own or from a file that they include.
    complete: HashSet<PathBuf>,
    files_read: OnceCell<HashSet<PathBuf>>,
}

fn real(entry: &Entry) -> PathBuf {
    entry.path.canonicalize().unwrap_or_else(|_| entry.path.clone())
}

fn outline(source: &Source) -> Outline {
    decode_text(&source.bytes).map(|text| Outline::of(&text)).unwrap_or_default()
}

fn compile(path: &Path) -> Option<Compilation> {
    Some(Source::read_regular(path).ok()?.compile(&Language::default(), &Declarations::default()))
}

fn compiles_alone(path: &Path) -> bool {
    compile(path).is_some_and(|it| it.image.is_some())
}

/// Drops the files that are only included, and the folders that hold nothing else.
pub(super) fn select(tree: &mut Tree) -> Result<()> {
    IncludeGraph::of(tree)?.prune(tree);
    let files = tree.files();
    if files.iter().any(|file| matches!(file.role, Role::Source | Role::Image)) {
        return Ok(());
    }
    let mut budget = ByteBudget::new(&tree.path);
    let is_text = |file: &&Entry| !matches!(file.role, Role::Asset(_)) && !notecard::is_binary(&file.path);
    let is_script = |file: &&Entry| budget.read(&file.path).is_ok_and(|it| outline(&it).has_default_state);
    let reason = "this looks like the object's only script, but is not named as one; end its name in .lsl, \
                  or add it to `ignore` in object.toml";
    let misnamed = files.into_iter().filter(is_text).find(is_script);
    misnamed.map_or(Ok(()), |file| Err(Error::of_file(&file.path, reason)))
}

impl IncludeGraph {
    fn of(tree: &Tree) -> Result<Self> {
        let (files, mut graph, mut budget) = (tree.files(), Self::default(), ByteBudget::new(&tree.path));
        let by_path: HashMap<_, _> = files.iter().map(|&file| (real(file), file)).collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        files.iter().for_each(|&file| by_name.entry(file.path.file_name()).or_default().push(file));
        let is_source = |file: &&&Entry| match file.role {
            Role::OtherSource => !notecard::is_binary(&file.path),
            role => role == Role::Source,
        };
        let mut pending: Vec<_> = files.iter().filter(is_source).copied().collect();
        let (mut seen, mut located) = (HashSet::new(), HashMap::new());
        while let Some(file) = pending.pop() {
            let path = real(file);
            if !seen.insert(path.clone()) {
                continue;
            }
            let source = budget.read(&file.path)?;
            let Outline { includes, has_default_state } = outline(&source);
            graph.complete.extend(has_default_state.then(|| path.clone()));
            for name in includes {
                if located.len() == MAX_INCLUDES {
                    let reason = format!("an object's scripts include at most {MAX_INCLUDES} names");
                    return Err(Error::of_file(&tree.path, reason));
                }
                let found = located.entry((file.path.parent(), name)).or_insert_with_key(|(_, name)| {
                    Folders::new(&source, &[]).locate(name).or_else(|| ending_in(name, &by_name))
                });
                if let Some(included) = found.clone().filter(|it| *it != path) {
                    pending.extend(by_path.get(&included));
                    graph.includers.entry(included).or_default().push(path.clone());
                }
            }
        }
        let mut pending = Vec::from_iter(graph.complete.clone());
        while let Some(file) = pending.pop() {
            let includers = graph.includers.get(&file).into_iter().flatten();
            pending.extend(includers.filter(|&it| graph.complete.insert(it.clone())).cloned());
        }
        Ok(graph)
    }

    /// An included file with a `default` state is a script too if it compiles alone, as when two prims share one. If
    /// no script really reads it, it stays one as well, so that its errors are told.
    fn is_only_included(&self, file: &Entry, real: &Path) -> bool {
        self.includers.contains_key(real)
            && (!matches!(file.role, Role::Source | Role::OtherSource)
                || !self.complete.contains(real)
                || self.files_read().contains(real) && !compiles_alone(&file.path))
    }

    /// What the preprocessor reads for the scripts that nothing includes.
    fn files_read(&self) -> &HashSet<PathBuf> {
        self.files_read.get_or_init(|| {
            let includers: HashSet<_> = self.includers.values().flatten().collect();
            let outermost = includers.into_iter().filter(|it| !self.includers.contains_key(*it));
            let names =
                |files: Files| (1..files.count() as u32).map(move |id| PathBuf::from(files.name(FileId(id))));
            let read = outermost.filter_map(|path| compile(path)).flat_map(|it| names(it.files));
            read.filter_map(|path| path.canonicalize().ok()).collect()
        })
    }

    /// Says whether the folder holds a file that is included, and whether it holds a script or asks to be a prim.
    fn prune(&self, tree: &mut Tree) -> (bool, bool) {
        let (mut has_included, mut is_prim) = (false, tree.manifest.is_some());
        let plain = tree.entries.iter().filter(|entry| entry.role == Role::Source);
        let mut taken: HashSet<_> = plain.map(|entry| entry.name.clone()).collect();
        tree.entries.retain_mut(|entry| {
            if let Some(folder) = &mut entry.tree {
                let (holds_included, holds_prim) = self.prune(folder);
                let stays = holds_prim || entry.role == Role::Object;
                (has_included, is_prim) = (has_included | holds_included, is_prim | stays);
                return stays || !holds_included;
            }
            let real = real(entry);
            if self.is_only_included(entry, &real) {
                has_included = true;
                return false;
            }
            // A macro may hide the `default`.
            let is_complete = self.complete.contains(&real)
                || entry.role == Role::OtherSource
                    && !notecard::is_binary(&entry.path)
                    && compiles_alone(&entry.path);
            // LSLForge makes a `.lsl` of each `.lslp`.
            if entry.role == Role::OtherSource && is_complete && taken.insert(entry.name.clone()) {
                entry.role = Role::Source;
            }
            is_prim |= entry.role == Role::Image || entry.role == Role::Source && is_complete;
            true
        });
        tree.entries.retain(|entry| entry.role != Role::Image || !taken.contains(&entry.name));
        (has_included, is_prim)
    }
}

/// The file that a name may mean once the right folder is given with `-I`.
fn ending_in(name: &str, by_name: &HashMap<Option<&OsStr>, Vec<&Entry>>) -> Option<PathBuf> {
    let same_name = by_name.get(&Path::new(name).file_name())?;
    same_name.iter().find(|file| file.path.ends_with(name)).map(|file| real(file))
}
