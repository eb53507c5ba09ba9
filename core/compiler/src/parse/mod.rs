//! Tokens to syntax, by recursive descent. It accepts what the original's grammar accepts and, in a script
//! with a directive, Firestorm's additions.
//!
//! After an error it skips to the next statement, handler or item, and leaves a tree that the checker can
//! still use. This file has the parser's state and how it fails; the grammar is in the others.

mod expressions;
mod firestorm;
mod items;
mod statements;

use std::collections::HashSet;

use crate::Declarations;
use crate::lex::{CURLY_QUOTES, Kind, Token};
use crate::problems::{At, Problem, Problems};
use crate::syntax::{Name, Script};

/// How deeply statements and expressions may lie inside one another.
pub const MAX_NESTING: usize = 300;

/// An error, which has been reported.
struct Reported;

type Parsed<T> = Result<T, Reported>;

/// `None` if the nesting limit was passed.
pub(crate) fn script<'s>(
    tokens: &[Token<'s>],
    has_extensions: bool,
    declarations: &Declarations,
    problems: &mut Problems,
) -> Option<Script<'s>> {
    let mut parser = Parser::new(tokens, has_extensions, declarations, problems);
    parser.script();
    parser.add_lazy_list_helpers();
    (!parser.is_too_deep).then_some(parser.script)
}

struct Parser<'s, 'a> {
    tokens: &'a [Token<'s>],
    position: usize,
    has_extensions: bool,
    declarations: &'a Declarations,
    problems: &'a mut Problems,
    script: Script<'s>,
    depth: usize,
    is_too_deep: bool,
    /// Errors at tokens before this one would only follow from the last error.
    quiet_before: usize,
    /// The reserved words that the script tried to declare.
    misnamed: HashSet<&'s str>,
    /// Where the search for an unclosed brace starts.
    item_start: usize,
    /// The labels of the innermost block.
    labels: Vec<Name<'s>>,
    open_switches: usize,
    /// The functions that lazy lists need, each at its first use.
    helpers: Vec<Name<'s>>,
}

impl<'s, 'a> Parser<'s, 'a> {
    fn new(
        tokens: &'a [Token<'s>],
        has_extensions: bool,
        declarations: &'a Declarations,
        problems: &'a mut Problems,
    ) -> Self {
        Parser {
            tokens,
            position: 0,
            has_extensions,
            declarations,
            problems,
            script: Script::default(),
            depth: 0,
            is_too_deep: false,
            quiet_before: 0,
            misnamed: HashSet::new(),
            item_start: 0,
            labels: Vec::new(),
            open_switches: 0,
            helpers: Vec::new(),
        }
    }

    fn ahead(&self, distance: usize) -> &'a Token<'s> {
        &self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    fn token(&self) -> &'a Token<'s> {
        self.ahead(0)
    }

    fn kind(&self) -> Kind {
        self.token().kind
    }

    fn kinds<const N: usize>(&self) -> [Kind; N] {
        std::array::from_fn(|distance| self.ahead(distance).kind)
    }

    fn previous(&self) -> &'a Token<'s> {
        &self.tokens[self.position.saturating_sub(1)]
    }

    /// From `start` to the last token taken.
    fn since(&self, start: At) -> At {
        start.to(self.previous().at)
    }

    fn take(&mut self) -> &'a Token<'s> {
        let token = self.token();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn take_name(&mut self) -> Name<'s> {
        let &Token { text, at, .. } = self.take();
        Name { text, at }
    }

    fn is(&self, mark: u8) -> bool {
        self.kind() == Kind::Mark(mark)
    }

    fn eat(&mut self, mark: u8) -> bool {
        self.eat_kind(Kind::Mark(mark))
    }

    fn eat_kind(&mut self, kind: Kind) -> bool {
        let is_there = self.kind() == kind;
        self.position += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.fail(&format!("`{}`", mark as char)) }
    }

    /// One that is missing at the end of a line is reported there, and parsing goes on as if it were not.
    fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(b';') {
            return Ok(());
        }
        if !self.token().starts_line && !self.is(b'}') {
            return self.fail("`;`");
        }
        let (end, message) =
            (self.previous().at.after(), format!("missing semicolon: expected `;`, found {}", self.found()));
        self.error(end, message).label("add `;` here");
        Ok(())
    }

    /// A name that is being declared, or that a jump or a state change refers to.
    fn name(&mut self, of_what: &str) -> Parsed<Name<'s>> {
        let &Token { kind, text, at, .. } = self.token();
        let is_declared =
            matches!(self.ahead(1).kind, Kind::Assign(None) | Kind::Mark(b';' | b',' | b'(' | b')' | b'{'));
        let what = match kind {
            Kind::Name => return Ok(self.take_name()),
            Kind::Constant => "a constant",
            Kind::Event => "an event",
            Kind::Type(_) if is_declared => "a type",
            Kind::Keyword(_) if is_declared => "a reserved word",
            _ => return self.fail(&format!("the name of {of_what}")),
        };
        self.error(at, format!("`{text}` is {what}, so it cannot be the name of {of_what}"))
            .label("reserved")
            .help("choose another name");
        self.misnamed.insert(text);
        self.script.skipped_names.insert(text);
        Ok(self.take_name())
    }

    /// Reports an error that was noticed at the current token, unless it follows from an earlier one.
    fn error(&mut self, at: At, message: impl Into<String>) -> &mut Problem {
        let is_echo = self.position < self.quiet_before
            || [self.token(), self.previous()].iter().any(|token| self.misnamed.contains(token.text));
        self.quiet_before = self.quiet_before.max(self.position + 1);
        if is_echo { self.problems.discard() } else { self.problems.error(at, message) }
    }

    fn unexpected(&mut self, wanted: &str) -> &mut Problem {
        let (previous, message) = (self.previous(), format!("expected {wanted}, found {}", self.found()));
        let first_line = previous.text.lines().next().unwrap_or_default();
        if previous.kind == Kind::Text
            && let Some((offset, quote)) =
                first_line.char_indices().rfind(|(_, it)| CURLY_QUOTES[..4].contains(it))
            && first_line.len() < previous.text.len()
        {
            let start = previous.at.start as usize + offset;
            let at = At::new(start..start + quote.len_utf8());
            return self
                .error(at, format!("curly quote {quote} does not end a string"))
                .help("replace it with \"");
        }
        let error = self.error(self.token().at, message).label(format!("expected {wanted}"));
        if previous.kind == Kind::Text && previous.text.contains('\n') {
            let opening = At { end: previous.at.start + 1, ..previous.at };
            error.note(opening, "the string before it starts here; is a closing quote missing?");
        }
        error
    }

    fn fail<T>(&mut self, wanted: &str) -> Parsed<T> {
        self.unexpected(wanted);
        Err(Reported)
    }

    fn found(&self) -> String {
        let &Token { kind, text, .. } = self.token();
        match kind {
            Kind::End => "the end of the file".into(),
            Kind::Text => "a string".into(),
            Kind::Keyword(_) => format!("the reserved word `{text}`"),
            Kind::Event => format!("the event `{text}`"),
            Kind::Type(_) => format!("the type `{text}`"),
            _ => format!("`{text:.60}`"),
        }
    }

    /// Parses something that lies inside another. Every cycle of calls in the parser passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            self.refuse_depth();
            return Err(Reported);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn refuse_depth(&mut self) {
        if !self.is_too_deep {
            self.problems
                .error(self.token().at, format!("nesting is deeper than the limit of {MAX_NESTING} levels"))
                .help("move the inner part into a function or a variable");
        }
        (self.is_too_deep, self.quiet_before, self.position) = (true, usize::MAX, self.tokens.len() - 1);
    }

    /// Notes that the tokens from `start` up to the current one are in no tree.
    fn abandon(&mut self, start: usize) {
        if !self.is_too_deep {
            let names = self.tokens[start..self.position].iter().filter(|token| token.kind == Kind::Name);
            self.script.skipped_names.extend(names.map(|token| token.text));
        }
    }

    /// Skips through a `;` or a whole block, or up to a `}` or the start of a state or a handler.
    fn skip_statement(&mut self) {
        let mut open_braces = 0;
        while !(self.is_at_state() || self.is_at_handler() || self.is(b'}') && open_braces == 0) {
            match self.take().kind {
                Kind::End => return,
                Kind::Mark(b'{') => open_braces += 1,
                Kind::Mark(b'}') if open_braces > 1 => open_braces -= 1,
                Kind::Mark(b'}') => return,
                Kind::Mark(b';') if open_braces == 0 => return,
                _ => {}
            }
        }
    }

    /// Reports that the `{` at `opening` has no `}`, and guesses from the indentation which one lacks it.
    fn unclosed(&mut self, opening: At) {
        if self.position < self.quiet_before || self.problems.is_full() {
            self.error(opening, "unclosed `{`");
            return;
        }
        let mut open = Vec::new();
        let start = std::mem::replace(&mut self.item_start, self.position);
        let misaligned = self.tokens[start..self.position].iter().find_map(|token| {
            match token.kind {
                Kind::Mark(b'{') => open.push(token),
                Kind::Mark(b'}') => {
                    return open.pop().filter(|it| token.starts_line && token.indent < it.indent);
                }
                _ => {}
            }
            None
        });
        let message = format!("unclosed brace: expected `}}`, found {}", self.found());
        let error = self.error(self.token().at, message).label("a `}` is missing before this");
        match misaligned {
            Some(brace) => error.note(brace.at, "by the indentation, this `{` is the one that is not closed"),
            None => error.note(opening, "this `{` is not closed"),
        };
    }
}
