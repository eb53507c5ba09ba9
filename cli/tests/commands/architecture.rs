//! The map in docs/architecture.md against the checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The paths in a map's tables. Those of a row's first cell start at the folder in the heading above, and
/// the folders in its other cells at the first of those.
fn named_in(map: &str) -> BTreeSet<PathBuf> {
    fn quoted(text: &str) -> impl Iterator<Item = &str> {
        text.split('`').skip(1).step_by(2)
    }
    let (mut base, mut named) = (Path::new(""), BTreeSet::new());
    for line in map.lines() {
        if line.starts_with('#') {
            base = quoted(line).next().unwrap_or_default().as_ref();
        } else if let Some((first, rest)) = line.strip_prefix('|').and_then(|row| row.split_once('|')) {
            let own: Vec<_> = quoted(first).map(|name| base.join(name)).collect();
            named.extend(quoted(rest).filter(|name| name.ends_with('/')).map(|name| own[0].join(name)));
            named.extend(own);
        }
    }
    named
}

/// Adds all that is under `folder` by its name in the map, with whether it is a folder that must be there.
fn walk(folder: &Path, name: &Path, found: &mut Vec<(PathBuf, bool)>) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let (path, inner) = (entry.path(), name.join(entry.file_name()));
        let holds_code = |file: PathBuf| file.extension().is_some_and(|it| it == "rs" || it == "lua");
        if !entry.file_type().unwrap().is_dir() || ["tests", "benches"].iter().any(|it| path.ends_with(it)) {
            found.push((inner, false));
        } else if path.ends_with("src") {
            walk(&path, name, found);
        } else {
            let is_source = path.join("Cargo.toml").exists()
                || path.read_dir().unwrap().any(|file| holds_code(file.unwrap().path()));
            if ["core", "lunatik", "cli"].iter().any(|it| inner.starts_with(it)) {
                walk(&path, &inner, found);
            }
            found.push((inner, is_source));
        }
    }
}

/// The source folders that a map lacks, and the paths that it has and the checkout lacks.
fn differences(map: &str) -> [Vec<PathBuf>; 2] {
    let (mut named, mut found) = (named_in(map), Vec::new());
    walk(ROOT.as_ref(), "".as_ref(), &mut found);
    found.retain(|(path, is_source)| !named.remove(path) && *is_source);
    [found.into_iter().map(|(path, _)| path).collect(), named.into_iter().collect()]
}

#[test]
fn the_map_has_every_source_folder_and_nothing_that_is_not_there() {
    let map = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let [unmapped, absent] = differences(&map);
    assert!(unmapped.is_empty(), "docs/architecture.md lacks {unmapped:?}");
    assert!(absent.is_empty(), "docs/architecture.md names {absent:?}, which are not there");

    let misspelt = differences(&map.replace("`lift/`", "`lyft/`"));
    assert_eq!(misspelt, [[Path::new("core/ir/lift")], [Path::new("core/ir/lyft")]]);
}
