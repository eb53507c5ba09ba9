//! The man page and the language server's annotations name exactly what glue can see.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lunatik::{LoadOptions, Registry, Settings, Source, State};

/// Each class of the annotations, what the man page calls such an object, and Lua that gives a real one.
const CLASSES: [(&str, &str, &str); 11] = [
    ("lsl", "lsl", "lsl"),
    ("lsl.Script", "script", "script"),
    ("lsl.Token", "token", "token"),
    ("lsl.Function", "func", "script:functions()[1]"),
    ("lsl.Key", "key", "lsl.key()"),
    ("lsl.Vector", "vector", "lsl.vector(1, 2, 3)"),
    ("lsl.Rotation", "rotation", "lsl.rotation(1, 2, 3, 4)"),
    ("lunatik", "lunatik", "lunatik"),
    ("lunatik.Timer", "timer", "lunatik.after(1, print)"),
    ("lunatik.Allowed", "allowed", "lunatik.allowed"),
    ("lunatik.Image", "image", "image"),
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

fn read(relative: &str) -> String {
    std::fs::read_to_string(path(relative)).unwrap()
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
    let fields = |(class, _, object)| {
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
    let text = read("annotations/lsl.lua") + &read("annotations/lunatik.lua");
    let (mut class, mut annotated) = ("", BTreeMap::<_, BTreeSet<String>>::new());
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("---@class ") {
            class = name;
        } else if let Some(field) = line.strip_prefix("---@field ") {
            annotated.entry(class).or_default().extend(words(field).next().map(String::from));
        } else if let Some(function) = line.strip_prefix("function ") {
            annotated.entry(class).or_default().extend(words(function).nth(1).map(String::from));
        }
    }
    for (class, fields) in real_fields() {
        assert_eq!(annotated[class], fields, "{class}: annotated on the left, real on the right");
    }
}

#[test]
fn the_man_page_has_an_entry_for_every_field_and_no_other() {
    let (page, real) = (read("../man/lunatik-glue.7"), real_fields());
    let lines: Vec<_> = page.lines().collect();
    let tags = lines.windows(2).filter(|pair| matches!(pair[0], ".TP" | ".TQ")).map(|pair| pair[1]);
    let names: Vec<_> = tags.flat_map(str::split_whitespace).map(|word| word.trim_matches('"')).collect();
    for (class, object, _) in CLASSES {
        let fields = names
            .iter()
            .filter_map(|name| words(name.strip_prefix(object)?.strip_prefix(['.', ':'])?).next());
        let listed: BTreeSet<_> = fields.map(String::from).collect();
        assert_eq!(listed, real[class], "{object}: listed on the left, real on the right");
    }
}

#[test]
fn both_describe_every_kind_of_policy() {
    let registry = Registry::new(Settings { world: true, ..Settings::default() }).unwrap();
    let refusal = eval(&registry.create("s").unwrap(), "require('lunatik').policy('?', print)").unwrap_err();
    let refusal = refusal.to_string();
    let (page, annotations) = (read("../man/lunatik-glue.7"), read("annotations/lunatik.lua"));
    for kind in words(refusal.split_once("there are").unwrap().1).filter(|&word| word != "and") {
        assert!(page.contains(&format!("\n.SS {kind}\n")), "the man page lacks {kind}");
        let mut overloads = annotations.lines().filter(|line| line.starts_with("---@overload fun(kind:"));
        assert!(overloads.any(|line| line.contains(&format!("\"{kind}\""))), "the annotations lack {kind}");
    }
}
