//! Imports run one way: between crates as docs/architecture.md orders them, and within a crate without a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Each module or crate, with those that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// The workspace's crates, by their folders in the checkout.
fn crates() -> Graph {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(ROOT).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let root = format!("{}/", metadata["workspace_root"].as_str().unwrap());
    let folder = |path: &serde_json::Value| {
        Some(path.as_str()?.strip_prefix(&root)?.trim_end_matches("/Cargo.toml").to_owned())
    };
    let describe = |package: &serde_json::Value| {
        let needed = package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev");
        (folder(&package["manifest_path"]).unwrap(), needed.filter_map(|it| folder(&it["path"])).collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(describe).collect()
}

fn wrong_directions(map: &str, crates: &Graph) -> Vec<String> {
    let first_cells = || map.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let row = |folder: &str| {
        let found = first_cells().position(|cell| cell.contains(&format!("`{folder}/`")));
        found.unwrap_or_else(|| panic!("the map has no row for {folder}"))
    };
    let edges = crates.iter().flat_map(|(user, used)| used.iter().map(move |used| (user, used)));
    edges
        .filter(|(user, used)| row(user) <= row(used))
        .map(|(user, used)| format!("{user} -> {used}"))
        .collect()
}

#[test]
fn a_crate_imports_only_those_above_it_in_the_map() {
    let (map, mut crates) =
        (std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap(), crates());
    assert_eq!(wrong_directions(&map, &crates), [""; 0]);
    crates.get_mut("core/lso").unwrap().insert("cli".into());
    assert_eq!(wrong_directions(&map, &crates), ["core/lso -> cli"]);
}

/// The words and marks of a file, without its line comments and the tests at its end.
fn tokens(source: &str) -> Vec<&str> {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut tokens = Vec::new();
    for line in source.split("\n#[cfg(test)]\nmod tests {").next().unwrap().lines() {
        let mut rest = line.split("//").next().unwrap().trim();
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|it| !is_word(it)).unwrap_or(rest.len());
            let (token, after) =
                rest.split_at(if rest.starts_with("::") { 2 } else { word.max(first.len_utf8()) });
            tokens.push(token);
            rest = after.trim_start();
        }
    }
    tokens
}

/// The first names of the paths that start at `tokens`: one, or one for each member of a `{...}`.
fn heads<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    let (mut heads, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, only) => return if only == "}" { heads } else { vec![only] },
            (1, "{" | ",") if pair[1] != "}" => heads.push(pair[1]),
            _ => {}
        }
    }
    heads
}

/// What a file that lies so many modules deep names in its crate's root.
fn named_in_root(source: &str, depth: usize) -> Vec<&str> {
    let (tokens, upwards) = (tokens(source), ["super", "::"].repeat(depth));
    let after = |start: usize| {
        tokens[start..].strip_prefix(&["crate", "::"]).or_else(|| tokens[start..].strip_prefix(&upwards[..]))
    };
    (0..tokens.len()).filter_map(after).flat_map(heads).collect()
}

/// For each name that a crate's root brings in from one of its modules, that module.
fn homes<'a>(root: &'a str, modules: &BTreeSet<String>) -> BTreeMap<&'a str, &'a str> {
    let tokens = tokens(root);
    let uses = tokens.split(|&token| token == "use").skip(1).filter_map(|after| {
        let mut words = after.iter().copied().take_while(|&it| it != ";");
        let module = words.find(|word| !["crate", "self", "::"].contains(word))?;
        modules.contains(module).then(|| words.map(move |name| (name, module)))
    });
    uses.flatten().collect()
}

/// `files` are by their paths in `src`.
fn modules(files: &BTreeMap<PathBuf, String>) -> Graph {
    let is_root = |path: &Path| path == Path::new("lib.rs") || path == Path::new("main.rs");
    let top = |path: &Path| path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs").to_owned();
    let inner = || files.iter().filter(|(path, _)| !is_root(path) && !path.ends_with("tests.rs"));
    let names: BTreeSet<_> = inner().map(|(path, _)| top(path)).collect();
    let roots = files.iter().filter(|(path, _)| is_root(path));
    let homes: BTreeMap<_, _> = roots.flat_map(|(_, root)| homes(root, &names)).collect();
    let mut graph = Graph::new();
    for (path, source) in inner() {
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let module_of = |name| if names.contains(name) { Some(name) } else { homes.get(name).copied() };
        let used = named_in_root(source, depth).into_iter().filter_map(module_of);
        graph.entry(top(path)).or_default().extend(used.filter(|it| *it != top(path)).map(Into::into));
    }
    graph
}

/// The imports that are left when no module remains that imports nothing, or that nothing imports.
fn cycles(mut graph: Graph) -> Vec<String> {
    let is_end = |graph: &Graph, name: &String| {
        graph[name].iter().all(|it| !graph.contains_key(it))
            || graph.values().all(|used| !used.contains(name))
    };
    while let Some(end) = graph.keys().find(|name| is_end(&graph, name)).cloned() {
        graph.remove(&end);
    }
    let edges = graph.iter().flat_map(|(user, used)| used.iter().map(move |used| (user, used)));
    edges.filter(|edge| graph.contains_key(edge.1)).map(|(user, used)| format!("{user} -> {used}")).collect()
}

fn read_sources(source: &Path, within: &Path, files: &mut BTreeMap<PathBuf, String>) {
    for entry in source.join(within).read_dir().unwrap().map(Result::unwrap) {
        let name = within.join(entry.file_name());
        if entry.path().is_dir() {
            read_sources(source, &name, files);
        } else if name.extension().is_some_and(|it| it == "rs") {
            files.insert(name, std::fs::read_to_string(entry.path()).unwrap());
        }
    }
}

#[test]
fn the_modules_of_a_crate_form_no_cycle() {
    let cycles_in = |folder: String| {
        let mut files = BTreeMap::new();
        read_sources(&Path::new(ROOT).join(&folder).join("src"), "".as_ref(), &mut files);
        let found = cycles(modules(&files));
        (!found.is_empty()).then(|| format!("{folder}: {}", found.join(", ")))
    };
    let found: Vec<_> = crates().into_keys().filter_map(cycles_in).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_groups_parents_and_names_that_the_root_passes_on() {
    let files = [
        ("lib.rs", "mod a; mod b; mod c; mod d; pub use self::c::{Thing, Other};"),
        ("a.rs", "use crate::{Result, b::{x, d}};"),
        ("b/inner.rs", "use super::d; fn f(_: super::super::Thing) {}"),
        ("c/mod.rs", "use super::a::X; // crate::d\n#[cfg(test)]\nmod tests { use crate::d; }"),
        ("d.rs", "use crate::a;"),
    ];
    let files = files.map(|(path, source)| (path.into(), source.into())).into();
    assert_eq!(cycles(modules(&files)), ["a -> b", "b -> c", "c -> a"]);
}
