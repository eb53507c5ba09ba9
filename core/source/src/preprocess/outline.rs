//! What a file's own tokens say about its part in a project, whatever macros are defined.

use super::lexer::{Kind, Lexer};

/// A glance at a file, for which it need not compile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// The names after `#include`, with `/` between folders.
    pub includes: Vec<String>,
    /// Whether `default {` stands outside all braces.
    pub has_default_state: bool,
}

impl Outline {
    /// Of decoded text.
    pub fn of(text: &str) -> Self {
        let (mut outline, mut lexer, mut depth) = (Self::default(), Lexer::default(), 0usize);
        let mut previous = ["", ""];
        while let Some(lexeme) = lexer.next(text) {
            let token = &text[lexeme.bytes.clone()];
            let name = match (previous, token) {
                (["#", "include"], "<") => text[lexeme.bytes.end..].split(['>', '<', '\n']).next(),
                (["#", "include"], _) if lexeme.kind == Kind::String => Some(token.trim_matches('"')),
                _ => None,
            };
            outline.includes.extend(name.map(|name| name.replace("\\\\", "/").replace('\\', "/")));
            match token {
                "{" => {
                    outline.has_default_state |= depth == 0 && previous[1] == "default";
                    depth += 1;
                }
                "}" => depth = depth.saturating_sub(1),
                "\n" => continue,
                _ => {}
            }
            previous = [previous[1], token];
        }
        outline
    }
}
