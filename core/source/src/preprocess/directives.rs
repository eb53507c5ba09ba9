//! Reads the files' tokens, carrying out directives and passing over what conditions leave out.

use std::rc::Rc;

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::include::Guard;
use super::lexer::{Kind, Lexer, sole_token};
use super::macros::Macro;
use super::tokens::{Placed, Symbol, Token};
use super::{Fatal, Preprocessor, condition};
use crate::diagnostic::Diagnostic;
use crate::files::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Directive {
    Include,
    Define,
    Undef,
    If,
    Ifdef,
    Ifndef,
    Elif,
    Else,
    Endif,
    Error,
    Warning,
    Pragma,
    Line,
}

impl Directive {
    /// The directive whose name is next for `lexer`.
    fn ahead(lexer: &mut Lexer, text: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<Error>::new(&lexer.peek(text)?.spelling(text))).ok()
    }
}

/// Whether a line starts with `#` and a directive's name, outside comments and strings.
pub fn has_directive(text: &str) -> bool {
    let Some(last_hash) = memchr::memrchr(b'#', text.as_bytes()) else { return false };
    let (mut lexer, mut starts_line) = (Lexer::default(), true);
    while let Some(lexeme) = lexer.next(text).filter(|lexeme| lexeme.bytes.start <= last_hash) {
        if starts_line && lexeme.spelling(text) == "#" && Directive::ahead(&mut lexer, text).is_some() {
            return true;
        }
        starts_line = lexeme.kind == Kind::LineBreak;
    }
    false
}

/// An `#if` whose `#endif` is still to come.
pub struct Conditional {
    span: Span,
    /// The current arm is compiled.
    is_taken: bool,
    /// No later arm can be.
    is_settled: bool,
    otherwise: Option<Span>,
}

impl Preprocessor<'_> {
    /// The next token of the script, or none at the end of the main file.
    pub(super) fn read(&mut self) -> Fatal<Option<Placed>> {
        if let Some(placed) = self.lookahead.take() {
            return Ok(Some(placed));
        }
        loop {
            let Some(placed) = self.lex() else {
                if let Some(open) = self.file.conditionals.pop() {
                    return Err(Diagnostic::error(open.span, "this has no `#endif` in its file").into());
                }
                if self.leave_file() {
                    continue;
                }
                return Ok(None);
            };
            if placed.starts_line
                && placed.token.symbol == Symbol::HASH
                && let Some(directive) = Directive::ahead(&mut self.file.lexer, self.files.text(self.file.id))
            {
                self.read_directive(directive, placed.span)?;
            } else if placed.token.kind != Kind::LineBreak && self.is_taken() {
                if self.file.conditionals.is_empty() {
                    self.file.guard = Guard::Absent;
                }
                return Ok(Some(placed));
            }
        }
    }

    fn is_taken(&self) -> bool {
        self.file.conditionals.last().is_none_or(|conditional| conditional.is_taken)
    }

    /// The current file's next token or line break.
    fn lex(&mut self) -> Option<Placed> {
        let lexeme = self.file.lexer.next(self.files.text(self.file.id));
        if let Some(at) = self.file.lexer.swallowing_backslash.take().filter(|_| self.is_taken()) {
            let span = Span::new(self.file.id, at..at + 1);
            self.warn(Diagnostic::warning(span, "this backslash makes the next line part of the comment"));
        }
        let lexeme = lexeme?;
        let starts_line = !std::mem::replace(&mut self.file.is_mid_line, lexeme.kind != Kind::LineBreak);
        let spelling = lexeme.spelling(self.files.text(self.file.id));
        let token = self.symbols.token(lexeme.kind, &spelling, lexeme.follows_space || starts_line);
        Some(Placed { token, span: Span::new(self.file.id, lexeme.bytes), starts_line })
    }

    fn read_directive(&mut self, directive: Directive, hash: Span) -> Fatal<()> {
        let line: Vec<_> =
            std::iter::from_fn(|| self.lex().filter(|placed| placed.token.kind != Kind::LineBreak)).collect();
        let span = Span { end: line[line.len() - 1].span.end, ..hash };
        let operands = &line[1..];

        self.file.guard = match (self.file.conditionals.len(), self.file.guard, directive, operands) {
            (0, Guard::Unseen, Directive::Ifndef, [name]) => Guard::Macro(name.token.symbol),
            (0, ..) | (1, _, Directive::Elif | Directive::Else, _) => Guard::Absent,
            (_, guard, ..) => guard,
        };
        // A directive may stand among a macro's arguments.
        let interrupted = std::mem::replace(&mut self.site, span);
        self.carry_out(directive, operands)?;
        self.site = interrupted;
        Ok(())
    }

    fn carry_out(&mut self, directive: Directive, operands: &[Placed]) -> Fatal<()> {
        let tokens = || operands.iter().map(|placed| placed.token).collect::<Vec<_>>();
        match directive {
            Directive::If | Directive::Ifdef | Directive::Ifndef => {
                let is_reached = self.is_taken();
                let is_taken = is_reached && self.holds(directive, operands)?;
                let (span, is_settled) = (self.site, is_taken || !is_reached);
                self.file.conditionals.push(Conditional { span, is_taken, is_settled, otherwise: None });
            }
            Directive::Elif | Directive::Else | Directive::Endif => self.end_arm(directive, operands)?,
            _ if !self.is_taken() => {}
            Directive::Include => self.include(tokens())?,
            Directive::Define => {
                if let Some(name) = self.macro_name(operands)? {
                    match Macro::parse(name, &operands[1..], &self.symbols) {
                        Ok(definition) => self.define(name.token.symbol, definition),
                        Err(fault) => self.report(*fault)?,
                    }
                }
            }
            Directive::Undef => {
                if let Some(name) = self.sole_macro_name(operands)? {
                    self.changes += usize::from(self.symbols[name].definition.take().is_some());
                }
            }
            Directive::Error => {
                let message = format!("#error {}", self.symbols.spell(&tokens()));
                self.report(Diagnostic::error(self.site, message.trim_end()))?;
            }
            Directive::Warning => {
                let message = format!("#warning {}", self.symbols.spell(&tokens()));
                self.warn(Diagnostic::warning(self.site, message.trim_end()));
            }
            Directive::Pragma => {
                if operands.first().is_some_and(|first| first.token.symbol == Symbol::ONCE) {
                    self.changes += usize::from(self.inclusions.read_once.insert(self.file.id));
                }
            }
            Directive::Line => self.renumber(tokens())?,
        }
        Ok(())
    }

    fn end_arm(&mut self, directive: Directive, operands: &[Placed]) -> Fatal<()> {
        let Some(mut conditional) = self.file.conditionals.pop() else {
            return self.report(Diagnostic::error(self.site, "there is no `#if` for this in its file"));
        };
        if directive == Directive::Endif {
            return Ok(());
        }
        if let Some(otherwise) = conditional.otherwise {
            let fault = Diagnostic::error(self.site, "only `#endif` can follow `#else`");
            self.report(fault.with_note(otherwise, "the `#else` is here"))?;
        }
        if directive == Directive::Else {
            conditional.otherwise = Some(self.site);
        }
        conditional.is_taken = !conditional.is_settled && self.holds(directive, operands)?;
        conditional.is_settled |= conditional.is_taken;
        self.file.conditionals.push(conditional);
        Ok(())
    }

    /// Whether the arm that a directive opens is wanted. A malformed one is reported, and is not.
    fn holds(&mut self, directive: Directive, operands: &[Placed]) -> Fatal<bool> {
        match directive {
            Directive::Else => Ok(true),
            Directive::Ifdef | Directive::Ifndef => {
                let name = self.sole_macro_name(operands)?;
                Ok(name.is_some_and(|name| self.symbols.is_defined(name) == (directive == Directive::Ifdef)))
            }
            _ => {
                self.is_in_condition = true;
                let tokens = self.expand_alone(operands.iter().map(|placed| placed.token).collect())?;
                self.is_in_condition = false;
                if tokens.iter().any(|&token| self.symbols.text(token) == "TRUE" && !token.is_painted) {
                    let warning =
                        Diagnostic::warning(self.site, "`TRUE` is 0 here, like any name that is no macro");
                    self.warn(warning.with_help("write 1 in place of `TRUE`"));
                }
                condition::evaluate(&tokens, &self.symbols)
                    .or_else(|reason| self.report(Diagnostic::error(self.site, reason)).map(|()| false))
            }
        }
    }

    fn macro_name(&mut self, operands: &[Placed]) -> Fatal<Option<Placed>> {
        let fault = match operands.first() {
            Some(&name) if name.token.kind == Kind::Name && name.token.symbol != Symbol::DEFINED => {
                return Ok(Some(name));
            }
            Some(found) => {
                let message = format!("expected a macro's name, found `{}`", self.symbols.text(found.token));
                Diagnostic::error(found.span, message)
            }
            None => Diagnostic::error(self.site, "expected a macro's name, found the end of the line"),
        };
        self.report(fault).map(|()| None)
    }

    fn sole_macro_name(&mut self, operands: &[Placed]) -> Fatal<Option<Symbol>> {
        let name = self.macro_name(operands)?;
        if let (Some(_), Some(extra)) = (name, operands.get(1)) {
            let span = Span { end: self.site.end, ..extra.span };
            self.warn(Diagnostic::warning(span, "all that follows the macro's name is ignored"));
        }
        Ok(name.map(|name| name.token.symbol))
    }

    fn define(&mut self, name: Symbol, definition: Macro) {
        let entry = &mut self.symbols[name];
        let earlier = entry.definition.clone();
        if earlier.as_ref().is_some_and(|earlier| earlier.means_the_same_as(&definition)) {
            return;
        }
        let span = definition.span;
        entry.definition = Some(Rc::new(definition));
        let was_defined = std::mem::replace(&mut entry.was_defined, true);
        self.changes += 1;
        if let (Some(earlier), Some(span)) = (earlier, span) {
            let note = match earlier.span {
                Some(_) => "the earlier definition is here",
                None if was_defined => "it was defined with `-D`",
                None => "it is predefined",
            };
            let message = format!("macro `{}` is defined again, differently", self.symbols[name].text);
            let help = "`#undef` it first, or put `#ifndef` around this";
            self.warn(Diagnostic::warning(span, message).with_note(earlier.span, note).with_help(help));
        }
    }

    /// Defines a macro for the caller, as `-D name=body` does.
    pub(super) fn define_given(&mut self, name: &str, body: &str) -> Fatal<()> {
        let bare_name = name.split_once('(').map_or(name, |(bare_name, _)| bare_name);
        let parsed = if sole_token(bare_name) == Some(Kind::Name) && bare_name != "defined" {
            Macro::parse_text(&format!("{name} {body}"), &mut self.symbols)
        } else {
            Err("that is not a macro's name".into())
        };
        match parsed {
            Ok((name, definition)) => self.define(name, definition),
            Err(reason) => {
                let file = self.files.add("<command line>".into(), format!("-D {name}={body}"));
                let span = Span::new(file, 0..self.files.text(file).len());
                self.report(Diagnostic::error(span, format!("cannot define `{name}`: {reason}")))?;
            }
        }
        Ok(())
    }

    /// `#line` changes `__LINE__` and `__FILE__`. Diagnostics keep to the real file.
    fn renumber(&mut self, operands: Vec<Token>) -> Fatal<()> {
        let operands = self.expand_alone(operands)?;
        let (number, name) = match operands[..] {
            [number] => (self.spell(&[number])?, None),
            [number, name] if name.kind == Kind::String => {
                (self.spell(&[number])?, Some(self.file_name(name)?))
            }
            _ => (String::new(), None),
        };
        let Ok(number) = number.parse::<i32>() else {
            let message = "`#line` takes a line number, and then perhaps a file's name in quotes";
            return self.report(Diagnostic::error(self.site, message));
        };
        let next_line = self.files.line(self.site.file, self.site.end) + 1;
        self.file.line_shift = i64::from(number) - i64::from(next_line);
        self.file.given_name = name.or(self.file.given_name.take());
        Ok(())
    }
}
