//! What holds of the text and JSON builtins for any arguments. The `builtins` fuzz target checks it too.

use lunatik_engine::call_pure;
use lunatik_lso::{Builtin, Value};
use serde_json::Value as Json;

const INVALID: &str = "\u{fdd0}";
const ARRAY: &str = "\u{fdd2}";
const DELETE: &str = "\u{fdd8}";

fn call(name: &str, arguments: &[Value]) -> Value {
    call_pure(Builtin::by_name(name).unwrap(), arguments).unwrap()
}

fn text(name: &str, arguments: &[Value]) -> String {
    let Value::String(text) = call(name, arguments) else { panic!("{name} gives no string") };
    text.to_string()
}

fn list<T: Into<Value>>(elements: impl IntoIterator<Item = T>) -> Value {
    Value::List(elements.into_iter().map(Into::into).collect())
}

/// No text holds a NUL.
pub fn of_text([whole, part, other]: [&str; 3], start: i32, end: i32) {
    check_encodings(whole, other);
    check_ranges(whole, part, start, end);

    let found = whole.find(part).map_or(-1, |at| whole[..at].chars().count() as i32);
    assert_eq!(call("llSubStringIndex", &[whole.into(), part.into()]), found.into());
    let replaced = if part.is_empty() { whole.into() } else { whole.replace(part, other) };
    assert_eq!(text("llReplaceSubString", &[whole.into(), part.into(), other.into(), 0.into()]), replaced);
    let trimmed = whole.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    assert_eq!(text("llStringTrim", &[whole.into(), 3.into()]), trimmed);
    for name in ["llToUpper", "llToLower"] {
        let changed = text(name, &[whole.into()]);
        assert_eq!(changed.chars().count(), whole.chars().count(), "{name}");
        assert_eq!(text(name, &[changed.as_str().into()]), changed, "{name}");
    }

    let separated = call("llParseStringKeepNulls", &[whole.into(), list([part]), list([""; 0])]);
    assert_eq!(text("llDumpList2String", &[separated, part.into()]), whole);
    let spaced = call("llParseString2List", &[whole.into(), list([""; 0]), list([part, other])]);
    assert_eq!(text("llDumpList2String", &[spaced, "".into()]), whole);
    let fields = text("llList2CSV", &[call("llCSV2List", &[whole.into()])]);
    assert_eq!(fields.replace(' ', ""), whole.replace(' ', ""));
}

fn check_encodings(whole: &str, key: &str) {
    // To Mono, these three bytes are no character.
    let decoded = whole.replace('\u{fffe}', "???");
    assert_eq!(text("llUnescapeURL", &[call("llEscapeURL", &[whole.into()])]), decoded);
    let [encoded, key] = [whole, key].map(|plain| call("llStringToBase64", &[plain.into()]));
    let masked = call("llXorBase64", &[encoded.clone(), key.clone()]);
    assert_eq!(call("llXorBase64", &[masked, key]), encoded);
    let is_lost = |character: char| character < ' ' && !"\t\n\x0f\x1f".contains(character);
    assert_eq!(text("llBase64ToString", &[encoded]), decoded.replace(is_lost, "?"));
}

fn check_ranges(whole: &str, part: &str, start: i32, end: i32) {
    let characters: Vec<char> = whole.chars().collect();
    assert_eq!(call("llStringLength", &[whole.into()]), (characters.len() as i32).into());
    let position = |index: i32| i64::from(index) + if index < 0 { characters.len() as i64 } else { 0 };
    let (first, last) = (position(start), position(end));
    let is_selected = |at| if first <= last { first <= at && at <= last } else { first <= at || at <= last };
    for (name, keeps) in [("llGetSubString", true), ("llDeleteSubString", false)] {
        let kept = (0..).zip(&characters).filter(|(at, _)| is_selected(*at) == keeps).map(|(_, kept)| kept);
        assert_eq!(text(name, &[whole.into(), start.into(), end.into()]), kept.collect::<String>(), "{name}");
    }
    let code = usize::try_from(first).ok().and_then(|at| characters.get(at)).map_or(0, |&it| it as i32);
    assert_eq!(call("llOrd", &[whole.into(), start.into()]), code.into());
    let (head, tail) = characters.split_at(characters.len().min(start.max(0) as usize));
    let inserted = format!("{}{part}{}", String::from_iter(head), String::from_iter(tail));
    assert_eq!(text("llInsertString", &[whole.into(), start.into(), part.into()]), inserted);
}

fn get(document: &str, path: &[Value]) -> String {
    text("llJsonGetValue", &[document.into(), list(path.to_vec())])
}

fn set(document: &str, path: &[Value], value: &str) -> String {
    text("llJsonSetValue", &[document.into(), list(path.to_vec()), value.into()])
}

/// No text holds a NUL. The document need not be JSON, but more is checked if it is.
pub fn of_json(document: &str, key: &str, content: &str) {
    // The letters keep it from being trimmed, or taken for JSON.
    let string = format!("x{content}x");
    let array = call("llList2Json", &[ARRAY.into(), list([&*string; 2])]);
    assert_eq!(call("llJson2List", &[array]), list([&*string; 2]));

    let changed = set(document, &[key.into()], &string);
    // Such escapes are read as U+FFFD, on purpose.
    let is_lossy = ["\\u0000", "\\ufffe", "\\uffff"].iter().any(|it| document.to_lowercase().contains(it));
    let Some(parsed) = serde_json::from_str::<Json>(document).ok().filter(|_| !is_lossy) else { return };
    assert_eq!(get(&changed, &[key.into()]), string);
    let emptied = set(&changed, &[key.into()], DELETE);
    let mut others = parsed.as_object().cloned().unwrap_or_default();
    others.remove(key);
    assert_eq!(serde_json::from_str::<Json>(&emptied).unwrap(), Json::Object(others));
    assert_eq!(get(&emptied, &[key.into()]), INVALID);
    check_part(document, &mut Vec::new(), &parsed);
}

/// Compares what is at a path, and the first of what is below, with a strict parser's reading.
fn check_part(document: &str, path: &mut Vec<Value>, part: &Json) {
    let found = get(document, path);
    match part {
        Json::Null => assert_eq!(found, "\u{fdd5}"),
        Json::Bool(truth) => assert_eq!(found, if *truth { "\u{fdd6}" } else { "\u{fdd7}" }),
        Json::String(content) => assert_eq!(&found, content),
        _ => assert_eq!(&serde_json::from_str::<Json>(&found).unwrap(), part),
    }
    let members: Vec<(Value, _)> = match part {
        Json::Array(all) => (0..).map(Value::Integer).zip(all).collect(),
        Json::Object(all) => all.iter().map(|(key, member)| (key.as_str().into(), member)).collect(),
        _ => return,
    };
    for (step, member) in members.into_iter().take(4) {
        path.push(step);
        check_part(document, path, member);
        path.pop();
    }
}
