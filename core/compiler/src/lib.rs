//! Compiles LSL to LSO images, in the mono and lso dialects.
//!
//! ```text
//! text -> lex -> parse -> prune -> check -> emit -> image, verified
//!                syntax            program
//! ```
//!
//! Any bytes may be given: the time taken is linear in the source, the stack used is bounded by
//! [`MAX_NESTING`], and an image that comes out has passed the verifier with every function callable.
//! Nothing here does I/O.

#![forbid(unsafe_code)]

mod check;
mod declarations;
mod emit;
mod lex;
mod parse;
mod problems;
mod program;
mod prune;
mod syntax;

pub use declarations::{Declarations, Declared, is_reserved, parse_signature};
use lunatik_lso::Dialect;
pub use lunatik_source::{Diagnostic, Files, Includes, MAX_SOURCE_BYTES, Report, Severity};
use lunatik_source::{Expanded, FileId};
pub use parse::MAX_NESTING;
use problems::{At, Problems};

/// How to compile.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Which of Second Life's compilers to follow.
    pub dialect: Dialect,
    /// What glue adds to the language.
    pub declarations: &'a Declarations,
    /// Macros and their texts, defined before the first line.
    pub defines: &'a [(String, String)],
}

/// The outcome of [`compile`].
#[derive(Debug)]
pub struct Compilation {
    /// `None` exactly when one of the diagnostics is an error.
    pub image: Option<Vec<u8>>,
    /// Errors and warnings, in source order.
    pub diagnostics: Vec<Diagnostic>,
    /// The files that the diagnostics point into.
    pub files: Files,
}

/// For source that has no folder: every `#include` fails.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoIncludes;

impl Includes for NoIncludes {
    fn read(&mut self, _from: &str, _name: &str, _: bool) -> Result<(String, Vec<u8>), String> {
        Err("this source was not read from a file, so it has no folder to include from".into())
    }
}

/// Compiles the file called `name`, whose bytes are `source`.
pub fn compile(name: &str, source: &[u8], options: &Options, includes: &mut dyn Includes) -> Compilation {
    let (files, expanded, diagnostics) = lunatik_source::prepare(name, source, options.defines, includes);
    let Some(expanded) = expanded.filter(|_| !diagnostics.iter().any(Diagnostic::is_error)) else {
        return Compilation { image: None, diagnostics, files };
    };
    let mut problems = Problems::default();
    let image = translate(&expanded, &files, options, &mut problems);
    Compilation { image, diagnostics: problems.merge_into(diagnostics, &expanded), files }
}

fn translate(
    source: &Expanded,
    files: &Files,
    options: &Options,
    problems: &mut Problems,
) -> Option<Vec<u8>> {
    let tokens = lex::tokens(&source.text, source.has_directives, problems);
    let mut script = parse::script(&tokens, source.has_directives, options.declarations, problems)?;
    if files.count() > 1 {
        let is_included = |at: At| source.span(at.bytes()).file != FileId::MAIN;
        prune::unreached_includes(&mut script, &tokens, is_included, problems);
    }
    drop(tokens);
    let program = check::script(&script, options, problems)?;
    emit::image(&program, options.dialect, source, files, problems)
}
