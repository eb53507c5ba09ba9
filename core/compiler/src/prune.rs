//! Drops the functions and globals of included files that nothing reaches, as Firestorm's optimiser does.
//! Like it, it lets a later function replace an included one of the same name.
//!
//! It goes by the names that are mentioned, before any is resolved, so what is dropped is never checked.

use std::collections::HashMap;

use crate::lex::{Kind, Token};
use crate::problems::{At, Problems};
use crate::syntax::{Item, ItemKind, Script};

pub(crate) fn unreached_includes(
    script: &mut Script,
    tokens: &[Token],
    is_included: impl Fn(At) -> bool,
    problems: &mut Problems,
) {
    // By name, and whether that is called.
    let mut unreached: HashMap<(&str, bool), Vec<usize>> = HashMap::new();
    // Ranges of tokens that are kept, but not yet searched for names.
    let mut pending = Vec::new();
    let mut start = 0;
    for (index, item) in script.items.iter_mut().enumerate() {
        item.is_included = !item.is_implied && is_included(item.name.at);
        unreached.entry((item.name.text, is_function(item))).or_default().push(index);
        if item.is_included {
            pending.push(start..item.tokens.start - 1);
            start = item.tokens.end;
        }
    }
    pending.push(start..tokens.len());

    let items = &script.items;
    let mut is_kept: Vec<bool> = items.iter().map(|item| !item.is_included).collect();
    while let Some(range) = pending.pop() {
        for name in range.filter_map(|index| mention(tokens, index)) {
            let Some(namesakes) = unreached.remove(&name) else { continue };
            let last = namesakes[namesakes.len() - 1];
            for index in namesakes.into_iter().filter(|&index| items[index].is_included) {
                if index != last && is_function(&items[index]) {
                    let message = format!("this replaces the included function `{}`", name.0);
                    problems
                        .warning(items[last].name.at, message)
                        .note(items[index].name.at, "which is declared here");
                } else {
                    is_kept[index] = true;
                    pending.push(items[index].tokens.clone());
                }
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    script.items.retain(|_| is_kept.next() == Some(true));
}

fn is_function(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Function(_))
}

/// The global or function that a token may refer to, and whether it is called.
fn mention<'s>(tokens: &[Token<'s>], index: usize) -> Option<(&'s str, bool)> {
    let is_declared_or_member =
        index > 0 && matches!(tokens[index - 1].kind, Kind::Type(_) | Kind::Mark(b'.'));
    (tokens[index].kind == Kind::Name && !is_declared_or_member)
        .then(|| (tokens[index].text, tokens[index + 1].kind == Kind::Mark(b'(')))
}
