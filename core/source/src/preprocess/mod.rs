//! The C part of Firestorm's preprocessor. `switch` and lazy lists are grammar, and the compiler's.
//!
//! Time and memory are linear in the input and the output, apart from a bounded number of steps of
//! expansion. Recursion is bounded by [`MAX_NESTING`].
//!
//! It is written here because the C preprocessors on offer (`rucc-pp`, `includium`) read C's tokens. In
//! LSL a string may span lines and hold a line that starts with `#`, an apostrophe opens nothing, and
//! an unknown `#name` is no error. Untrusted source also needs a bound on the work of expansion.

mod condition;
mod directives;
mod expand;
mod include;
mod lexer;
mod macros;
mod outline;
mod saved;
mod tokens;

use expand::Expansion;
use include::{Inclusions, OpenFile};
use lexer::Kind;
pub use outline::Outline;
use tokens::{Placed, Symbols, Token};

use crate::{Diagnostic, Expanded, FileId, Files, Includes, Span};

/// How many included files may be open at once.
const MAX_INCLUDE_DEPTH: usize = 64;
/// How many `#include`s may be carried out.
const MAX_INCLUDES: usize = 10_000;
/// How much text may be included, with a file counted each time that it is opened.
const MAX_INCLUDED_BYTES: usize = 8 << 20;
/// How deep uses of macros may lie in each other's arguments, and operators in a condition.
const MAX_NESTING: usize = 256;
/// How many tokens macros may copy, with each byte that `#` and `##` make counted as one.
const MAX_EXPANSION_STEPS: usize = 4_000_000;
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// Preprocessing ends with this many errors.
const MAX_ERRORS: usize = 20;
/// Further warnings are dropped.
const MAX_WARNINGS: usize = 100;

/// An error after which preprocessing cannot go on.
type Fatal<T> = Result<T, Box<Diagnostic>>;

/// Whether a main file is for the preprocessor.
pub(crate) fn is_wanted(text: &str, has_defines: bool) -> bool {
    (has_defines || directives::has_directive(text))
        && !text.contains("//fspreprocessor off")
        && saved::commented(text).is_none()
}

/// Preprocesses the main file of `files`.
pub(crate) fn run(
    files: Files,
    defines: &[(String, String)],
    includes: &mut dyn Includes,
) -> (Files, Option<Expanded>, Vec<Diagnostic>) {
    let mut symbols = Symbols::new();
    macros::predefine(&mut symbols);
    let mut preprocessor = Preprocessor {
        files,
        includes,
        symbols,
        file: OpenFile::default(),
        includers: Vec::new(),
        inclusions: Inclusions::default(),
        changes: 0,
        lookahead: None,
        site: Span::default(),
        expansions: Vec::new(),
        nesting: 0,
        steps: 0,
        is_in_condition: false,
        output: Expanded::default(),
        diagnostics: Vec::new(),
        errors: 0,
    };
    let outcome = preprocessor.run(defines);
    let Preprocessor { files, output, mut diagnostics, .. } = preprocessor;
    diagnostics.extend(outcome.err().map(|fault| *fault));
    let expanded = (!diagnostics.iter().any(Diagnostic::is_error))
        .then(|| output.finish(files.text(FileId::MAIN).len()));
    (files, expanded, diagnostics)
}

struct Preprocessor<'a> {
    files: Files,
    includes: &'a mut dyn Includes,
    symbols: Symbols,

    file: OpenFile,
    /// The other open files, from the main one on, each with the `#include` at which it waits.
    includers: Vec<(OpenFile, Span)>,
    inclusions: Inclusions,
    /// How often a macro or a `#pragma once` has changed what reading a file gives.
    changes: usize,
    /// A token that was read to see whether it opens a macro's arguments.
    lookahead: Option<Placed>,

    /// What is being worked on: a token, the outermost use of a macro, or a directive.
    site: Span,
    expansions: Vec<Expansion>,
    nesting: usize,
    steps: usize,
    is_in_condition: bool,

    output: Expanded,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
}

impl Preprocessor<'_> {
    fn run(&mut self, defines: &[(String, String)]) -> Fatal<()> {
        for (name, body) in defines {
            self.define_given(name, body)?;
        }
        while let Some(Placed { token, span, starts_line }) = self.read()? {
            self.site = span;
            if !self.expand_into_output(token, starts_line)? {
                let is_verbatim = self.symbols.text(token).len() == (span.end - span.start) as usize;
                self.emit(token, is_verbatim, starts_line)?;
            }
        }
        Ok(())
    }

    fn emit(&mut self, token: Token, is_verbatim: bool, starts_line: bool) -> Fatal<()> {
        // In the output it could pair with a quote from another file.
        if token.kind == Kind::LoneQuote {
            return Err(Diagnostic::error(self.site, "this string has no closing `\"`").into());
        }
        self.output.push(self.symbols.text(token), self.site, is_verbatim, starts_line);
        if self.output.text.len() > MAX_OUTPUT_BYTES {
            let message =
                format!("macros and includes expand this script to more than {} MiB", MAX_OUTPUT_BYTES >> 20);
            return Err(Diagnostic::error(self.site, message).with_label("the limit is reached here").into());
        }
        Ok(())
    }

    /// Records an error after which more can be looked for.
    fn report(&mut self, error: Diagnostic) -> Fatal<()> {
        self.errors += 1;
        if self.errors == MAX_ERRORS {
            return Err(error.with_note(None, format!("stopping after {MAX_ERRORS} errors")).into());
        }
        self.diagnostics.push(error);
        Ok(())
    }

    fn warn(&mut self, warning: Diagnostic) {
        if self.diagnostics.len() - self.errors < MAX_WARNINGS {
            self.diagnostics.push(warning);
        }
    }
}
