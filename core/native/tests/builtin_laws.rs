//! The laws of the text and JSON builtins, on random arguments.

mod laws;

use fastrand::Rng;

fn joined(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

const LETTERS: [&str; 17] =
    ["a", "ab", "A", " ", ",", "<", ">", "%", "%41", "\n", "\u{1}", "é", "ß", "😀", "\"", "\\", "\u{fffe}"];

#[test]
fn text_builtins_undo_each_other_and_agree_with_a_model() {
    let mut random = Rng::with_seed(10);
    for _ in 0..3000 {
        let texts = [24, 2, 2].map(|most| joined(&mut random, &LETTERS, most));
        let mut index =
            || [random.i32(-30..30), random.i32(-5..5), i32::MIN, i32::MAX][random.usize(..7) / 2];
        laws::of_text(texts.each_ref().map(String::as_str), index(), index());
    }
}

#[test]
fn json_builtins_read_back_what_they_write_even_in_damaged_documents() {
    const DOCUMENT: &str =
        r#"{"a": [1, -2.5e3, {"é": null, "": [true, false]}], "ab": "]}\"\\\u00e9", "A": {}}"#;
    const PIECES: [&str; 12] = ["{", "}", "[", "]", "\"", "\\", ",", ":", " ", "1", "[],", "\"a\":0,"];
    let (mut random, mut sound) = (Rng::with_seed(10), 0);
    for _ in 0..3000 {
        let mut document = DOCUMENT.to_owned();
        let at = DOCUMENT.floor_char_boundary(random.usize(..DOCUMENT.len()));
        let cut = at..DOCUMENT.floor_char_boundary(at + random.usize(..3));
        document.replace_range(cut, &joined(&mut random, &PIECES, 2));
        sound += usize::from(serde_json::from_str::<serde_json::Value>(&document).is_ok());
        laws::of_json(&document, &joined(&mut random, &LETTERS, 1), &joined(&mut random, &LETTERS, 6));
    }
    assert!((300..2700).contains(&sound), "{sound} were JSON, so one side is hardly tested");
}
