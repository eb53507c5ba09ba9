//! Writes every target's first corpus, from the project's own cases, into `corpus` or the folder given.

mod conversations;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lunatik::control::{Client, Server, SocketPath};
use lunatik::{ClockKind, LoadOptions, Registry, Settings, Source};
use lunatik_fuzz::NEXT_FILE;
use lunatik_fuzz::arguments::{NEXT_ARGUMENT, NEXT_ELEMENT};
use lunatik_lso::{Builtin, Class, Dialect, Image, Register};
use serde_json::Value as Json;

type Seeds = Vec<Vec<u8>>;

/// Larger inputs slow a target more than they teach it.
const LARGEST_BYTES: usize = 8 << 10;
const SCRIPT_FOLDERS: [&str; 6] = [
    "conformance/language",
    "conformance/mono",
    "conformance/rejected",
    "conformance/generated",
    "bench",
    "fuzz/seed",
];

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn files(folders: &[&str], extension: &str) -> Vec<Source> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(in_project(folder)).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths.iter().map(|path| Source::read(path).unwrap()).collect()
}

fn images() -> Seeds {
    let folders = ["conformance/language", "conformance/assembled", "conformance/malformed", "bench"];
    let without_padding = |Source { mut bytes, .. }| {
        if let Some(image) = Image::parse(&bytes).ok().filter(|image| image.dialect() == Dialect::Lso) {
            bytes.truncate(image.register(Register::HP) as usize);
        }
        bytes
    };
    let compiled = |source: Source| source.compile(&Default::default(), &Default::default()).image;
    let recorded = files(&folders, "lso").into_iter().map(without_padding);
    recorded.chain(files(&SCRIPT_FOLDERS, "lsl").into_iter().filter_map(compiled)).collect()
}

fn sources() -> Seeds {
    let [main, included] =
        ["macros.lsl", "macros.lslh"].map(|name| fs::read(in_project("fuzz/seed").join(name)));
    let including = [main.unwrap(), included.unwrap()].join(&NEXT_FILE);
    files(&SCRIPT_FOLDERS, "lsl").into_iter().map(|source| source.bytes).chain([including]).collect()
}

/// Of the state and of its first script, at three moments.
fn snapshots_of(source: Source) -> Seeds {
    let registry =
        Registry::new(Settings { clock: ClockKind::Virtual, world: true, ..Settings::default() }).unwrap();
    let Ok((state, scripts)) = registry.load("s", &[source], &LoadOptions::default()) else {
        return Vec::new();
    };
    let mut snapshots = Vec::new();
    for microseconds in [0, 50, 300] {
        state.run(Some(Duration::from_micros(microseconds))).unwrap();
        let (locked, listen) = (state.lock().unwrap(), lunatik::Event::by_name("listen").unwrap());
        for &script in scripts.iter().take(1) {
            locked.post(script, listen, &[1.into(), "name".into(), "id".into(), "text".into()]).unwrap();
            snapshots.push(locked.save(script).unwrap());
        }
        snapshots.push(locked.save_state().unwrap());
    }
    snapshots
}

/// A world that holds some of everything: as 0.1.0 saved it and as we do, and each of its scripts and objects alone.
fn worlds() -> Seeds {
    let old = files(&["cli/tests/commands/released"], "snapshot").into_iter().map(|it| it.bytes);
    let settings = Settings { clock: ClockKind::Virtual, world: true, ..Settings::default() };
    let (registry, folder) = (Arc::new(Registry::new(settings).unwrap()), tempfile::tempdir().unwrap());
    let whole = fs::read(in_project("lunatik/tests/runtime/golden/world-2.snapshot")).unwrap();
    let (state, _) = registry.restore(&whole, &Default::default()).unwrap();
    let socket = SocketPath::choose(Some(folder.path().join("socket")));
    let (_server, mut client) =
        (Server::start(registry, &socket).unwrap(), Client::connect(&socket).unwrap());
    let scripts = client.scripts(state.name()).unwrap();
    let names = scripts.into_iter().flat_map(|script| [format!("{}/", script.name), script.name]);
    let alone = names.map(|name| client.save(state.name(), Some(&name)).unwrap());
    old.chain(alone).chain([whole]).collect()
}

fn snapshots() -> Seeds {
    let glue =
        ["examples/door/door.lua", "fuzz/seed/keeper.lua"].map(|it| Source::read(&in_project(it)).unwrap());
    let taken =
        files(&["bench", "fuzz/seed", "examples/door"], "lsl").into_iter().chain(glue).flat_map(snapshots_of);
    files(&["lunatik/tests/runtime/golden"], "snapshot").into_iter().map(|it| it.bytes).chain(taken).collect()
}

/// A tagged value of `conformance/vectors`, as its tag and a field.
fn field(tagged: &Json) -> (&str, String) {
    let plain = |json: &Json| json.as_str().map_or_else(|| json.to_string(), Into::into);
    let element = |(tag, content)| format!("{NEXT_ELEMENT}{tag}{content}");
    let (tag, content) = tagged.as_object().unwrap().iter().next().unwrap();
    let content = match content.as_array() {
        Some(elements) if tag == "l" => elements.iter().map(field).map(element).collect(),
        Some(members) => members.iter().map(plain).collect::<Vec<_>>().join(" "),
        None => plain(content),
    };
    (tag, content)
}

/// Each vector for its builtin, and those that begin with a text for the laws.
fn calls() -> Seeds {
    let mut seeds = Vec::new();
    for (builtin, choice) in Builtin::all().filter(|builtin| builtin.class() == Class::Pure).zip(0..) {
        seeds.push(vec![choice]);
        let vectors = fs::read_to_string(in_project(&format!("conformance/vectors/{builtin}.jsonl")));
        for line in vectors.unwrap_or_default().lines() {
            let case: Json = serde_json::from_str(line).unwrap();
            let (tags, fields): (String, Vec<_>) = case["args"].as_array().unwrap().iter().map(field).unzip();
            let laws =
                tags.starts_with('s').then_some(if builtin.name().contains("Json") { 254 } else { 255 });
            let seed = |choice: u8| [&[choice], fields.join(NEXT_ARGUMENT).as_bytes()].concat();
            seeds.extend(laws.into_iter().chain([choice]).map(seed));
        }
    }
    seeds
}

fn main() -> std::io::Result<()> {
    let corpus = std::env::args_os().nth(1).map_or_else(|| in_project("fuzz/corpus"), PathBuf::from);
    let targets = [
        ("image", images()),
        ("source", sources()),
        ("snapshot", snapshots()),
        ("world", Vec::new()),
        ("socket", conversations::all()),
        ("builtins", calls()),
    ];
    for (target, mut seeds) in targets {
        seeds.retain(|seed| seed.len() <= LARGEST_BYTES);
        if matches!(target, "snapshot" | "world") {
            seeds.extend(worlds());
        }
        fs::create_dir_all(corpus.join(target))?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(target).join(format!("seed-{number}")), seed)?;
        }
        println!("{target}: {} seeds", seeds.len());
    }
    Ok(())
}
