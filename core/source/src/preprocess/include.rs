//! The stack of open files: `#include`, its guards and its limits.

use std::collections::{HashMap, HashSet};

use super::directives::Conditional;
use super::lexer::{Kind, Lexer};
use super::tokens::{Symbol, Token};
use super::{Fatal, MAX_INCLUDE_DEPTH, MAX_INCLUDED_BYTES, MAX_INCLUDES, Preprocessor, saved};
use crate::decode;
use crate::diagnostic::Diagnostic;
use crate::files::{FileId, Span};

/// Whether all of a file so far lies within one `#ifndef`.
#[derive(Clone, Copy, Debug, Default)]
pub enum Guard {
    #[default]
    Unseen,
    Macro(Symbol),
    Absent,
}

/// A file that is being read.
#[derive(Default)]
pub struct OpenFile {
    pub id: FileId,
    pub lexer: Lexer,
    pub is_mid_line: bool,
    pub conditionals: Vec<Conditional>,
    pub guard: Guard,
    /// What `#line` has added to the numbers of lines.
    pub line_shift: i64,
    /// What `#line` has called the file.
    pub given_name: Option<String>,
    /// [`Preprocessor::changes`] when it was opened.
    changes: usize,
}

/// What is remembered of the files included so far.
#[derive(Default)]
pub struct Inclusions {
    /// The answers to questions already asked: from which file, which name, and whether in angle brackets.
    found: HashMap<(FileId, String, bool), FileId>,
    by_name: HashMap<String, FileId>,
    /// Files that give nothing while a macro is defined.
    guards: HashMap<FileId, Symbol>,
    pub read_once: HashSet<FileId>,
    count: usize,
    bytes_read: usize,
    bytes_opened: usize,
}

impl Preprocessor<'_> {
    pub(super) fn include(&mut self, mut operands: Vec<Token>) -> Fatal<()> {
        if operands.first().is_some_and(|first| first.kind == Kind::Name) {
            operands = self.expand_alone(operands)?;
        }
        let closing = operands.iter().position(|token| token.symbol == Symbol::GREATER);
        let (name, in_angle_brackets) = match (operands.first(), closing) {
            (Some(&first), _) if first.kind == Kind::String => (self.file_name(first)?, false),
            (Some(first), Some(closing)) if first.symbol == Symbol::LESS => {
                (self.spell(&operands[1..closing])?.replace('\\', "/"), true)
            }
            _ => return Err(self.refusal("`#include` takes a file's name, in `\"...\"` or `<...>`".into())),
        };
        self.inclusions.count += 1;
        if self.inclusions.count > MAX_INCLUDES {
            return Err(self.refusal(format!("this script has more than {MAX_INCLUDES} includes")));
        }
        let id = self.find(name, in_angle_brackets)?;
        let is_guarded = self.inclusions.guards.get(&id).is_some_and(|&guard| self.symbols.is_defined(guard));
        if is_guarded || self.inclusions.read_once.contains(&id) {
            return Ok(());
        }
        self.refuse_cycle(id)?;
        if self.includers.len() == MAX_INCLUDE_DEPTH {
            return Err(self.refusal(format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep")));
        }
        self.inclusions.bytes_opened += self.files.text(id).len();
        self.refuse_too_much()?;
        let included = OpenFile { id, changes: self.changes, ..OpenFile::default() };
        let includer = std::mem::replace(&mut self.file, included);
        self.includers.push((includer, self.site));
        Ok(())
    }

    /// Goes back to the including file, if there is one.
    pub(super) fn leave_file(&mut self) -> bool {
        let Some((includer, _)) = self.includers.pop() else { return false };
        let left = std::mem::replace(&mut self.file, includer);
        if let Guard::Macro(guard) = left.guard {
            self.inclusions.guards.insert(left.id, guard);
        }
        true
    }

    /// What stands between a name's quotes. A backslash there divides folders, as on Windows.
    pub(super) fn file_name(&mut self, string: Token) -> Fatal<String> {
        let quoted = self.spell(&[string])?;
        let quoted = quoted.trim_start_matches('L');
        Ok(quoted[1..quoted.len() - 1].replace("\\\\", "/").replace('\\', "/"))
    }

    fn find(&mut self, name: String, in_angle_brackets: bool) -> Fatal<FileId> {
        let question = (self.file.id, name, in_angle_brackets);
        if let Some(&id) = self.inclusions.found.get(&question) {
            return Ok(id);
        }
        let answer = self.includes.read(self.files.name(self.file.id), &question.1, in_angle_brackets);
        let (found, bytes) =
            answer.map_err(|reason| self.refusal(format!("cannot include `{}`: {reason}", question.1)))?;
        let id = match self.inclusions.by_name.get(&found) {
            Some(&id) => id,
            None if found == self.files.name(FileId::MAIN) => FileId::MAIN,
            None => decode::add_file(&mut self.files, found.clone(), &bytes, saved::original)
                .map_err(|fault| fault.with_note(self.site, "it is included here"))?,
        };
        self.inclusions.by_name.insert(found, id);
        self.inclusions.found.insert(question, id);
        // A guarded file is read anew for each file that names it, which is cheaper than opening it.
        self.inclusions.bytes_read += bytes.len();
        self.refuse_too_much()?;
        Ok(id)
    }

    fn refuse_too_much(&self) -> Fatal<()> {
        const READS_PER_OPENING: usize = 16;
        let Inclusions { bytes_read, bytes_opened, .. } = self.inclusions;
        if bytes_opened.max(bytes_read / READS_PER_OPENING) <= MAX_INCLUDED_BYTES {
            return Ok(());
        }
        Err(self.refusal(format!("this script includes more than {} MiB in all", MAX_INCLUDED_BYTES >> 20)))
    }

    /// A file that is open already would come back here for ever if no macro has changed since. If one
    /// has, it may be a guard, so the file is let in until the includes are too deep.
    fn refuse_cycle(&self, id: FileId) -> Fatal<()> {
        let includers = self.includers.iter().map(|(file, site)| (file, *site));
        let open: Vec<(&OpenFile, Span)> = includers.chain([(&self.file, self.site)]).collect();
        let Some(start) = open.iter().rposition(|(file, _)| file.id == id) else { return Ok(()) };
        if open[start].0.changes != self.changes && self.includers.len() < MAX_INCLUDE_DEPTH {
            return Ok(());
        }
        let cycle = open[start..].iter().map(|(file, _)| file.id).chain([id]);
        let names: Vec<_> = cycle.map(|id| self.files.name(id)).collect();
        let mut fault = Diagnostic::error(self.site, format!("include cycle: {}", names.join(" -> ")));
        if start + 1 < open.len() {
            fault = fault.with_note(open[start].1, "the cycle starts here");
        }
        Err(fault.with_help("put `#pragma once` at the top of one of these files").into())
    }

    fn refusal(&self, message: String) -> Box<Diagnostic> {
        Box::new(Diagnostic::error(self.site, message))
    }
}
