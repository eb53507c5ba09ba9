//! The annotations name exactly what glue can see, and the reference is generated from them.

mod parse;
mod render;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lunatik::{LoadOptions, Registry, Settings, Source, State};

/// Each class of the annotations, and Lua that gives a real one.
const CLASSES: [(&str, &str); 11] = [
    ("lsl", "lsl"),
    ("lsl.Script", "script"),
    ("lsl.Token", "token"),
    ("lsl.Function", "script:functions()[1]"),
    ("lsl.Key", "lsl.key()"),
    ("lsl.Vector", "lsl.vector(1, 2, 3)"),
    ("lsl.Rotation", "lsl.rotation(1, 2, 3, 4)"),
    ("lunatik", "lunatik"),
    ("lunatik.Timer", "lunatik.after(1, print)"),
    ("lunatik.Allowed", "lunatik.allowed"),
    ("lunatik.Image", "image"),
];

/// It ends in a fault, so that no field of its handle is nil.
const SCRIPT: &str = "integer f() { return 0; } default { state_entry() { hold(); } }";

const GLUE: &str = r#"
    lsl, lunatik = require "lsl", require "lunatik"
    lsl.builtin("hold()", function(caller) token = caller:wait() end)
    lunatik.policy("admit", function(described) image = described return true end)
    script = lsl.script("sample")
"#;

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn annotations() -> String {
    let read = |name| std::fs::read_to_string(path("annotations").join(name)).unwrap();
    ["lsl.lua", "lunatik.lua"].map(read).join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn eval(state: &State, code: &str) -> lunatik::Result<String> {
    let mut lines = Vec::new();
    state.lock()?.eval(code.as_bytes(), ".".as_ref(), &mut lines)?;
    Ok(lines.concat())
}

/// The fields of each class's real object. A handle's cannot be listed, so every word of the runtime's
/// own glue is tried on it.
fn real_fields() -> BTreeMap<&'static str, BTreeSet<String>> {
    let registry = Registry::new(Settings { world: true, ..Settings::default() }).unwrap();
    let sources = [Source::new("glue.lua", GLUE), Source::new("sample.lsl", SCRIPT)];
    let (state, _) = registry.load("s", &sources, &LoadOptions::default()).unwrap();
    state.settle().unwrap();
    assert_eq!(eval(&state, "token:fail('on purpose')").unwrap(), "true");
    state.settle().unwrap();

    let files = std::fs::read_dir(path("glue/src/api")).unwrap();
    let source: String = files.filter_map(|file| std::fs::read_to_string(file.ok()?.path()).ok()).collect();
    let candidates = Vec::from_iter(words(&source).collect::<BTreeSet<_>>()).join(" ");
    let fields = |(class, object)| {
        let code = format!(
            "local object, found = {object}, {{}}
             for key in next, object do found[#found + 1] = type(key) == 'string' and key or nil end
             for word in ('{candidates}'):gmatch('%S+') do
               if object[word] ~= nil then found[#found + 1] = word end
             end
             return table.concat(found, ' ')"
        );
        (class, words(&eval(&state, &code).unwrap()).map(String::from).collect())
    };
    CLASSES.map(fields).into()
}

#[test]
fn the_annotations_name_every_field_and_no_other() {
    let text = annotations();
    let (mut class, mut class_of_local) = ("", BTreeMap::new());
    let mut annotated = BTreeMap::<_, BTreeSet<String>>::new();
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("---@class ") {
            class = name;
        } else if let Some(field) = line.strip_prefix("---@field ") {
            annotated.entry(class).or_default().extend(words(field).next().map(String::from));
        } else if let ["local", local] = Vec::from_iter(words(line))[..] {
            class_of_local.insert(local, class);
        } else if let Some(function) = line.strip_prefix("function ") {
            let names = Vec::from_iter(words(function));
            annotated.entry(class_of_local[names[0]]).or_default().insert(names[1].into());
        }
    }
    for (class, fields) in real_fields() {
        assert_eq!(annotated[class], fields, "{class}: annotated on the left, real on the right");
    }
}

#[test]
fn the_annotations_describe_every_kind_of_policy() {
    let registry = Registry::new(Settings { world: true, ..Settings::default() }).unwrap();
    let refusal = eval(&registry.create("s").unwrap(), "require('lunatik').policy('?', print)").unwrap_err();
    let (refusal, text) = (refusal.to_string(), annotations());
    for kind in words(refusal.split_once("there are").unwrap().1).filter(|&word| word != "and") {
        let mut overloads = text.lines().filter(|line| line.starts_with("---@overload fun(kind:"));
        assert!(overloads.any(|line| line.contains(&format!("\"{kind}\""))), "the annotations lack {kind}");
    }
}

#[test]
fn the_generated_pages_are_current() {
    let blocks = parse::parse(&annotations());
    for (name, page) in
        [("docs/glue-reference.md", render::markdown(&blocks)), ("man/lunatik-glue.7", render::man(&blocks))]
    {
        let path = path("..").join(name);
        if std::env::var_os("UPDATE_MAN").is_some() {
            std::fs::write(&path, &page).unwrap();
        }
        let is_current = std::fs::read_to_string(path).is_ok_and(|kept| kept == page);
        assert!(is_current, "{name} is out of date; run `UPDATE_MAN=1 cargo test --test glue_reference`");
    }
}
