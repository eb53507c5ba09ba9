//! Scripts as Firestorm saves them: the author's text inside a comment, then the preprocessor's output.

const OPENING: &str = "//start_unprocessed_text\n/*";
const CLOSING: &str = "*/\n//end_unprocessed_text";

/// The author's text as it stands in the comment, where `|` keeps `/` and `*` apart.
pub fn commented(text: &str) -> Option<&str> {
    text.strip_prefix(OPENING)?.split_once(CLOSING).map(|(commented, _)| commented)
}

/// What including a file gives. Of a saved script that is the author's text, since the output has
/// lost its macros. Its lines keep their numbers.
pub fn original(text: String) -> String {
    let Some(commented) = commented(&text) else { return text };
    let mut original = String::from("\n  ");
    let mut previous = ' ';
    for character in commented.chars() {
        if !(character == '|' && matches!(previous, '/' | '*')) {
            original.push(character);
        }
        previous = character;
    }
    original
}
