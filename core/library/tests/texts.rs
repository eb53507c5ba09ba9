//! What the vectors leave out: JSON against a strict parser, deep nesting, and results too large to make.

use fastrand::Rng;
use lunatik_library::{encoding, json, split, text};
use lunatik_lso::{Dialect, Value};
use lunatik_value::{List, Meter, Text};
use serde_json::Value as Json;

const INVALID: &str = "\u{fdd0}";
const DELETE: &str = "\u{fdd8}";

fn string(content: &str) -> Text {
    Text::new(content).unwrap()
}

fn get(document: &str, path: &[Value]) -> String {
    json::get(&string(document), &List::copy_of(path[..].into()).unwrap()).unwrap().to_string()
}

fn set(document: &str, path: &[Value], value: &str) -> String {
    json::set(&string(document), &List::copy_of(path[..].into()).unwrap(), &string(value))
        .unwrap()
        .to_string()
}

const WORDS: [&str; 6] = ["a", "", "]} \"[{", "é😀\\", ", :", "\n\u{1}"];

fn document(random: &mut Rng, depth: u8) -> Json {
    let members = 0..random.usize(..4);
    match random.u8(..if depth == 0 { 2 } else { 6 }) {
        0 => random.i32(..).into(),
        1 => random.choice(WORDS).unwrap().into(),
        2 | 3 => members.map(|_| document(random, depth - 1)).collect(),
        _ => members
            .map(|_| (random.choice(&WORDS[..5]).unwrap().to_string(), document(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn reading_setting_and_deleting_agree_with_a_strict_parser() {
    let mut random = Rng::with_seed(3);
    let parsed = |text: &str| serde_json::from_str::<Json>(text).unwrap();
    for _ in 0..5000 {
        let mut whole = document(&mut random, 4);
        let written = if random.bool() { format!("{whole:#}") } else { whole.to_string() };
        let (mut path, mut pointer, mut part) = (Vec::new(), String::new(), &whole);
        while random.u8(..5) > 0 {
            let members: Vec<(Value, String, _)> = match part {
                Json::Array(all) => {
                    all.iter().zip(0..).map(|(each, at)| (at.into(), at.to_string(), each)).collect()
                }
                Json::Object(all) => {
                    all.iter().map(|(key, each)| (key.as_str().into(), key.clone(), each)).collect()
                }
                _ => break,
            };
            let Some((step, name, member)) = random.choice(members) else { break };
            path.push(step);
            (pointer, part) = (format!("{pointer}/{name}"), member);
        }
        match part {
            Json::String(content) => assert_eq!(&get(&written, &path), content),
            _ => assert_eq!(&parsed(&get(&written, &path)), part),
        }
        *whole.pointer_mut(&pointer).unwrap() = 7.into();
        assert_eq!(set(&written, &path, "7"), whole.to_string());
        if let Some((parent, name)) = pointer.rsplit_once('/') {
            match whole.pointer_mut(parent).unwrap() {
                Json::Array(all) => _ = all.remove(name.parse().unwrap()),
                object => _ = object.as_object_mut().unwrap().remove(name),
            }
            assert_eq!(set(&written, &path, DELETE), whole.to_string());
        }
    }
}

#[test]
fn the_last_of_duplicate_keys_wins_at_every_level() {
    let twice = r#"{"a":{"b":1},"a":{"c":2}}"#;
    assert_eq!(get(twice, &["a".into(), "b".into()]), INVALID);
    assert_eq!(get(twice, &["a".into(), "c".into()]), "2");
    assert_eq!(set(twice, &["a".into()], DELETE), "{}");
}

#[test]
fn unicode_escapes_are_decoded() {
    assert_eq!(get(r#""\u00e9\ud83d\ude00 \ud83d\u0000 \u12""#, &[]), "é😀 \u{fffd}\u{fffd} u12");
}

#[test]
fn deep_nesting_takes_no_stack_and_linear_fuel() {
    const DEPTH: usize = 200_000;
    let path = vec![Value::from("k"); DEPTH];
    let meter = Meter::new(1 << 30, 0);
    meter.install(|| {
        let nested = set("", &path, "1");
        assert_eq!(nested, r#"{"k":"#.repeat(DEPTH) + "1" + &"}".repeat(DEPTH));
        assert_eq!(get(&nested, &path), "1");
        assert_eq!(get(&set(&nested, &path, DELETE), &path[1..]), "{}");
        assert_eq!(json::to_list(&string(&nested)).unwrap().len(), 2);
    });
    assert!(-meter.fuel.get() < 300 * DEPTH as i32, "{:?}", meter.fuel);
}

#[test]
fn a_result_far_beyond_the_limit_is_refused_before_it_is_made() {
    Meter::new(2 << 20, 0).install(|| {
        let long = string(&"a".repeat(1 << 20));
        let mut copies = List::EMPTY;
        (0..100_000).for_each(|_| copies.push(lunatik_value::Item::text(long.clone())).unwrap());
        assert!(text::replace(&long, &string("a"), &long, 0).is_err());
        assert!(split::dump(&copies, &long, Dialect::Mono).is_err());
        assert!(json::from_list(&string("\u{fdd2}"), &copies).is_err());
        assert!(json::set(&Text::EMPTY, &copies, &Text::EMPTY).is_err());
    });
}

#[test]
fn an_escape_that_is_not_utf_8_gives_a_question_mark_for_each_byte() {
    let unescaped = encoding::unescape_url(&string("a%C3b%E2%82c%80%80d%C0%80%C3%A9")).unwrap();
    assert_eq!(unescaped.as_str(), "a?b??c??d??é");
}

#[test]
fn a_text_that_nearly_matches_every_delimiter_everywhere_is_split_as_a_short_one_is() {
    let list = |texts: &[&str]| {
        let values: Vec<lunatik_lso::Value> = texts.iter().map(|&text| text.into()).collect();
        lunatik_value::List::copy_of(values[..].into()).unwrap()
    };
    let (separators, spacers) = (list(&["01", "002", "03", "04", ","]), list(&["0025", "05", "50"]));
    let pieces = |rounds: usize| {
        let text = Text::new(&"0000000001a00250500,".repeat(rounds)).unwrap();
        let pieces = lunatik_library::split::parse(&text, &separators, &spacers).unwrap();
        pieces.iter().map(|piece| format!("{piece:?}")).collect::<String>()
    };
    assert_eq!(pieces(5000), pieces(1).repeat(5000));
}

#[test]
fn a_pattern_is_found_and_replaced_wherever_it_lies() {
    let mut random = Rng::with_seed(8);
    let mut letters = |most: usize| -> String {
        (0..random.usize(1..most)).map(|_| ['a', 'a', 'a', 'b', 'é'][random.usize(..5)]).collect()
    };
    for round in 0..20_000 {
        let (whole, pattern) = (letters([9, 60, 300][round % 3]), letters([4, 8, 20][round / 3 % 3]));
        let whole = [&whole[..], &pattern[..pattern.len() * (round % 2)]].concat();
        let index = whole.find(&pattern).map_or(-1, |at| whole[..at].chars().count() as i32);
        assert_eq!(text::index_of(&string(&whole), &string(&pattern)), index, "{whole} {pattern}");
        let replaced = text::replace(&string(&whole), &string(&pattern), &string("<é>"), 0).unwrap();
        assert_eq!(replaced.as_str(), whole.replace(&pattern, "<é>"));
        assert_eq!(text::compare(&string(&whole), &string(&pattern)), whole.cmp(&pattern) as i32);
    }
}
