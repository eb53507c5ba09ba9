//! The recorded cases under `conformance/` and `bench/`, and damaged copies of them.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{describe, lso, mono};
use lunatik_lso::{Image, verify};

fn sources(folders: &[&str]) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "lsl"));
    paths.sort();
    assert!(!paths.is_empty());
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

const COMPILED: [&str; 3] = ["conformance/language", "conformance/generated", "bench"];

#[test]
fn the_lso_dialect_equals_the_original_compiler() {
    for (path, source) in sources(&COMPILED) {
        let image = path.with_extension("lso");
        // Only some workloads were compiled by the original.
        if image.exists() || !path.parent().unwrap().ends_with("bench") {
            assert!(lso().bytes(&source) == fs::read(image).unwrap(), "{path:?}");
        }
    }
}

#[test]
fn the_mono_cases_print_what_they_should() {
    for (path, source) in sources(&["conformance/mono"]) {
        assert_eq!(
            mono().output(&source),
            fs::read_to_string(path.with_extension("out")).unwrap(),
            "{path:?}"
        );
    }
}

#[test]
fn each_rejected_case_gives_one_error_at_its_place() {
    let mut rows = include_str!("rejected.tsv").lines().skip(1);
    for (path, source) in sources(&["conformance/rejected"]) {
        let row: Vec<&str> = rows.next().unwrap().split('\t').collect();
        assert_eq!(path.file_stem().unwrap(), row[0]);
        for setup in [lso(), mono()].iter().take(if row[0] == "uninitialised_in_global_list" { 1 } else { 2 })
        {
            let mut errors = describe(&setup.compile(&source));
            errors.retain(|line| line.contains(": error: "));
            assert!(
                errors.len() == 1 && errors[0].starts_with(&format!("{}: error: {}", row[1], row[2])),
                "{errors:?}"
            );
        }
    }
    assert_eq!(rows.next(), None);
}

#[test]
fn damaged_source_is_refused_or_verifies_with_every_function_callable() {
    const PIECES: &str = "{ } ( ) [ ] < > , ; = *= ++ - ! . @ : \" “ \\ /* 1 1.5 x if else do while for jump return state \
        default timer PI integer list key (list) (key) print switch(1){ case break; l[0] return; @l;";
    let pieces: Vec<&str> = PIECES.split(' ').collect();
    let (sources, mut random) = (sources(&COMPILED), fastrand::Rng::with_seed(3));
    let mut compiled = 0;
    for _ in 0..3000 {
        let source = &sources[random.usize(..sources.len())].1;
        let separator = if random.bool() { '\n' } else { ' ' };
        let mut parts: Vec<&str> = source.split(separator).collect();
        for _ in 0..random.usize(1..4) {
            let (here, there) = (random.usize(..parts.len()), random.usize(..parts.len()));
            match random.u8(..4) {
                0 => parts[here] = "",
                1 => parts.insert(here, parts[there]),
                2 => parts.swap(here, there),
                _ => parts.insert(here, pieces[random.usize(..pieces.len())]),
            }
        }
        let directive = if random.bool() { "#include \"lib.lsl\"\n" } else { "" };
        let source = format!("{directive}{}", parts.join(&separator.to_string()));
        let compilation = if random.bool() { mono() } else { lso() }.compile(&source);
        assert!(!describe(&compilation).concat().contains("no valid image"), "{source}");
        if let Some(bytes) = compilation.image {
            let verified = verify(Image::parse(&bytes).unwrap()).unwrap();
            assert!(verified.image().body_ids().all(|body| verified.body(body).is_ok()), "{source}");
            compiled += 1;
        }
    }
    assert!((300..2700).contains(&compiled), "{compiled} compiled, so one side is hardly tested");
}
