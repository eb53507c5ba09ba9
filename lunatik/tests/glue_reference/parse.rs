//! Reads annotations for the Lua language server as a document, in the order of their text.
//!
//! A blank line ends an entry. An entry is a declaration with its `---` comments, or a `--` comment alone.
//! Comments are Markdown: `#` headings, paragraphs, `-` lists, indented code, `code` and links.

pub enum Block {
    Section(String),
    /// The heading of a function or a type.
    Entry(String),
    Paragraph(String),
    Item(String),
    Code(String),
}

use Block::*;

pub fn parse(annotations: &str) -> Vec<Block> {
    let entries =
        annotations.split("\n\n").filter(|it| !it.starts_with("---@meta") && !it.starts_with("return "));
    entries.flat_map(|it| if it.starts_with("---") { declaration(it) } else { prose(it, "-- ") }).collect()
}

/// The Markdown in the comments that begin with `marker`, up to the first tag.
fn prose(entry: &str, marker: &str) -> Vec<Block> {
    let lines = entry.lines().take_while(|line| line.starts_with("--") && !line.starts_with("---@"));
    let (mut blocks, mut after_blank) = (Vec::new(), false);
    for line in lines.map(|line| line.strip_prefix(marker).unwrap_or_default()) {
        let gap = if after_blank { "\n\n" } else { "\n" };
        match (blocks.last_mut(), line.strip_prefix("    ")) {
            _ if line.is_empty() => {}
            (Some(Code(code)), Some(more)) => code.extend([gap, more]),
            (_, Some(code)) => blocks.push(Code(code.into())),
            _ if line.starts_with("# ") => blocks.push(Section(line[2..].into())),
            _ if line.starts_with("- ") => blocks.push(Item(line[2..].into())),
            (Some(Paragraph(text) | Item(text)), _) if !after_blank => text.extend([gap, line.trim()]),
            _ => blocks.push(Paragraph(line.into())),
        }
        after_blank = line.is_empty();
    }
    blocks
}

fn declaration(entry: &str) -> Vec<Block> {
    let (mut title, mut code, mut items) = (None, Vec::new(), Vec::new());
    let function = entry.lines().find_map(|line| line.strip_prefix("function ")?.strip_suffix(" end"));
    // The method `Script:post` is called on a `script`.
    if let Some(call) = function.map(|it| it[..1].to_lowercase() + &it[1..]) {
        title = call.split('(').next().map(String::from);
        code.push(call);
    }
    for tagged in entry.lines().filter_map(|line| line.strip_prefix("---@")) {
        let (tag, rest) = first_word(tagged);
        match tag {
            "class" => {
                let (name, parent) = rest.split_once(": ").unwrap_or((rest, ""));
                title = Some(format!("{} {name}", if name.contains('.') { "Type" } else { "Fields of" }));
                items.extend((!parent.is_empty()).then(|| format!("the fields of `{parent}`")));
            }
            "alias" => {
                let (name, definition) = first_word(rest);
                title = Some(format!("Type {name}"));
                code.push(definition.into());
            }
            "field" | "param" => {
                let (name, (kind, text)) = (first_word(rest).0, first_type(first_word(rest).1));
                items.push(described(format!("`{name}` (`{kind}`)"), text));
            }
            "return" => {
                let (kind, (name, text)) = (first_type(rest).0, first_word(first_type(rest).1));
                let term = if name.is_empty() { format!("`{kind}`") } else { format!("`{name}` (`{kind}`)") };
                items.push(described(format!("returns {term}"), text));
            }
            "overload" => code.push(rest.replacen("fun", title.as_deref().unwrap_or("fun"), 1)),
            "operator" => items.push(format!("operator `{rest}`")),
            "generic" | "nodiscard" => {}
            _ => panic!("the reference has no place for @{tag}, in:\n{entry}"),
        }
    }
    let mut blocks = vec![Entry(title.unwrap_or_else(|| panic!("this declares nothing:\n{entry}")))];
    blocks.extend((!code.is_empty()).then(|| Code(code.join("\n"))));
    blocks.into_iter().chain(prose(entry, "---")).chain(items.into_iter().map(Item)).collect()
}

fn described(term: String, text: &str) -> String {
    if text.is_empty() { term } else { format!("{term}: {text}") }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// A type ends at the first space that is outside brackets and does not follow a function's colon.
fn first_type(text: &str) -> (&str, &str) {
    let (mut depth, mut is_quoted) = (0, false);
    for (index, character) in text.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            '(' | '{' | '<' => depth += 1,
            ')' | '}' | '>' => depth -= 1,
            ' ' if depth == 0 && !is_quoted && !text[..index].ends_with(':') => {
                return (&text[..index], &text[index + 1..]);
            }
            _ => {}
        }
    }
    (text, "")
}
