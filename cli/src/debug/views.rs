//! The prompt's answers as lines of text, which are not yet escaped.

use std::ops::Range;

use lunatik::debug::{Breakpoint, Instruction, Queued, Variable};

use super::code::describe;

pub fn value(variable: &Variable) -> &str {
    variable.value.as_deref().unwrap_or("<optimised away>")
}

pub fn variable(variable: &Variable) -> String {
    // Bytecode does not say which a word is. Small integers make no normal float.
    let is_plausible = |float: &&str| variable.ty == "word" && float.parse().is_ok_and(f32::is_normal);
    let float = variable.parts.last().map(value).filter(is_plausible);
    let float = float.map(|float| format!(", or {float} as a float")).unwrap_or_default();
    format!("{} {} = {}{float}", variable.ty, variable.name, value(variable))
}

pub fn queued(Queued { event, arguments }: &Queued) -> String {
    format!("{event}({})", arguments.iter().map(value).collect::<Vec<_>>().join(", "))
}

pub fn breakpoint(Breakpoint { id, places, condition, hits }: &Breakpoint) -> String {
    let places = places.iter().map(describe).collect::<Vec<_>>().join(", ");
    let condition = condition.as_ref().map(|it| format!(" if {it}")).unwrap_or_default();
    let hits = match hits {
        0 => String::new(),
        1 => "; hit once".into(),
        _ => format!("; hit {hits} times"),
    };
    format!("breakpoint {id}: {places}{condition}{hits}")
}

fn marker(is_next: bool) -> &'static str {
    if is_next { "=>" } else { "  " }
}

pub fn source_line(number: u32, text: &str, is_next: bool) -> String {
    format!("{}{number:>5}  {text}", marker(is_next))
}

pub fn instruction(instruction: &Instruction, is_next: bool) -> String {
    format!("{} {}", marker(is_next), bare_instruction(instruction))
}

pub fn bare_instruction(Instruction { offset, text, line }: &Instruction) -> String {
    match line {
        Some(line) => format!("{offset:#06x}  {text:<32}  // line {line}"),
        None => format!("{offset:#06x}  {text}"),
    }
}

/// A screenful of indices from `first`, within `length`.
pub fn page(first: usize, length: usize) -> Range<usize> {
    first.min(length)..first.saturating_add(10).min(length)
}
