//! Second Life's regular expressions, which are Boost's, in the syntax of Rust's regex crates.
//!
//! It covers what the wiki documents. Anything else is left for the regex crate to take or refuse.

/// The same pattern for a regex crate.
pub fn translate(pattern: &str) -> String {
    // A dot matches a line break too.
    let mut translated = String::from("(?s)");
    let mut rest = pattern;
    while let Some(first) = take(&mut rest) {
        match first {
            '\\' => escape(&mut rest, &mut translated, false),
            '[' => class(&mut rest, &mut translated),
            '{' => repeat(&mut rest, &mut translated),
            _ => translated.push(first),
        }
    }
    translated
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

/// What follows a backslash.
fn escape(rest: &mut &str, translated: &mut String, is_in_class: bool) {
    let named = match take(rest) {
        Some('l') => "[:lower:]",
        Some('L') => "[:^lower:]",
        Some('u') => "[:upper:]",
        Some('U') => "[:^upper:]",
        Some('e') => return translated.push('\x1b'),
        Some('b') if is_in_class => return translated.push('\x08'),
        Some(plain @ ('<' | '>')) if is_in_class => return translated.push(plain),
        Some(plain) if !plain.is_ascii() => return translated.push(plain),
        other => return translated.extend(['\\'].into_iter().chain(other)),
    };
    match named.strip_prefix("[:^") {
        _ if is_in_class => translated.push_str(named),
        // The set is negated after `(?i)` has widened it.
        Some(name) => translated.extend(["[^[:", name, "]"]),
        None => translated.extend(["[", named, "]"]),
    }
}

/// What follows `{`, which is a plain character unless it starts a count.
fn repeat(rest: &mut &str, translated: &mut String) {
    let length = rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b',' | b' ')).count();
    let count = rest[..length].replace(' ', "");
    if count.starts_with(|first: char| first.is_ascii_digit()) && rest[length..].starts_with('}') {
        translated.extend(["{", &count]);
        *rest = &rest[length..];
    } else {
        translated.push_str("\\{");
    }
}

/// What follows `[`. Rust's sets nest and have operators, whose characters are plain in Boost's.
fn class(rest: &mut &str, translated: &mut String) {
    translated.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        translated.push('^');
        *rest = after;
    }
    let (start, mut can_start_range) = (translated.len(), false);
    while let Some(first) = take(rest) {
        let name = rest.strip_prefix(':').filter(|_| first == '[').and_then(|after| {
            let length = after.bytes().take_while(|&byte| byte.is_ascii_alphabetic() || byte == b'^').count();
            Some((&after[..length], after[length..].strip_prefix(":]")?))
        });
        let is_range = first == '-' && can_start_range && !rest.starts_with(']');
        let is_shorthand =
            first == '\\' && rest.starts_with(['d', 'l', 's', 'u', 'w', 'D', 'L', 'S', 'U', 'W']);
        can_start_range =
            !(is_range || is_shorthand || name.is_some() || ends_in_range(&translated[start..]));
        match (first, name) {
            (']', _) if translated.len() > start => return translated.push(']'),
            (_, Some((name, after))) => {
                translated.extend(["[:", long_name(name), ":]"]);
                *rest = after;
            }
            ('\\', _) => escape(rest, translated, true),
            ('[' | ']' | '&' | '~' | '-', _) if !is_range => translated.extend(['\\', first]),
            _ => translated.push(first),
        }
    }
}

/// Whether the next member of a set is the end of a range.
fn ends_in_range(members: &str) -> bool {
    members.ends_with('-') && !members.ends_with("\\-")
}

/// A class may be named by its initial.
fn long_name(name: &str) -> &str {
    ["digit", "lower", "space", "upper", "word"].into_iter().find(|long| long[..1] == *name).unwrap_or(name)
}
