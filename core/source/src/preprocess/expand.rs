//! Replaces macros and rescans the result, by C's rules.
//!
//! Unread expansions wait on a stack of their own. Only an argument is expanded by recursion, to a
//! limited depth. Every token that is copied and every byte that is made is paid for, so expansion
//! ends quickly whatever the macros are.

use std::rc::Rc;

use super::lexer::{Kind, sole_token};
use super::macros::{Item, Macro, Parameters};
use super::tokens::{Symbol, Token};
use super::{Fatal, MAX_EXPANSION_STEPS, MAX_NESTING, Preprocessor};
use crate::diagnostic::Diagnostic;
use crate::files::FileId;

/// Tokens that are read before anything beneath them.
pub struct Expansion {
    tokens: std::vec::IntoIter<Token>,
    /// The macro that they came from. Without one they stand alone, and reading stops at their end.
    of: Option<Symbol>,
}

impl Preprocessor<'_> {
    /// Expands a token that was read from a file. Says whether it was a macro's use.
    pub(super) fn expand_into_output(&mut self, token: Token, mut starts_line: bool) -> Fatal<bool> {
        if !self.try_macro(token)? {
            return Ok(false);
        }
        while self.has_expansion() {
            let Some(token) = self.take()? else { break };
            if !self.try_macro(token)? {
                self.emit(token, false, std::mem::take(&mut starts_line))?;
            }
        }
        Ok(true)
    }

    /// Expands an argument or the operand of a directive, as if nothing followed it.
    pub(super) fn expand_alone(&mut self, tokens: Vec<Token>) -> Fatal<Vec<Token>> {
        if self.nesting >= MAX_NESTING {
            let message = format!("macros are nested more than {MAX_NESTING} deep in each other's arguments");
            return Err(Diagnostic::error(self.site, message).into());
        }
        self.pay(tokens.len())?;
        self.nesting += 1;
        self.expansions.push(Expansion { tokens: tokens.into_iter(), of: None });
        let mut expanded = Vec::new();
        let mut is_operand_of_defined = false;
        while let Some(mut token) = self.take()? {
            token.is_painted |= is_operand_of_defined;
            is_operand_of_defined &= token.symbol == Symbol::OPEN;
            is_operand_of_defined |= self.is_in_condition && token.symbol == Symbol::DEFINED;
            if !self.try_macro(token)? {
                expanded.push(token);
            }
        }
        self.expansions.pop();
        self.nesting -= 1;
        Ok(expanded)
    }

    pub(super) fn pay(&mut self, steps: usize) -> Fatal<()> {
        self.steps += steps;
        if self.steps <= MAX_EXPANSION_STEPS {
            return Ok(());
        }
        let message = format!("runaway macro expansion: it takes more than {MAX_EXPANSION_STEPS} steps");
        Err(Diagnostic::error(self.site, message).with_label("the limit is reached here").into())
    }

    /// [`Symbols::spell`](super::tokens::Symbols::spell), paid for beforehand.
    pub(super) fn spell(&mut self, tokens: &[Token]) -> Fatal<String> {
        self.pay(tokens.iter().map(|&token| self.symbols.text(token).len()).sum())?;
        Ok(self.symbols.spell(tokens))
    }

    /// Drops the macros' expansions that are used up, and says whether any is left.
    fn has_expansion(&mut self) -> bool {
        while let Some(&Expansion { ref tokens, of: Some(name) }) = self.expansions.last()
            && tokens.len() == 0
        {
            self.symbols[name].is_expanding = false;
            self.expansions.pop();
        }
        !self.expansions.is_empty()
    }

    /// The next token, unexpanded. One from a file becomes part of the use that is being expanded.
    fn take(&mut self) -> Fatal<Option<Token>> {
        if self.has_expansion() {
            let token = self.expansions.last_mut().and_then(|expansion| expansion.tokens.next());
            let is_painted = |token: Token| token.is_painted || self.symbols[token.symbol].is_expanding;
            return Ok(token.map(|token| Token { is_painted: is_painted(token), ..token }));
        }
        let Some(placed) = self.read()? else { return Ok(None) };
        if placed.span.file == self.site.file {
            self.site.end = self.site.end.max(placed.span.end);
        }
        Ok(Some(placed.token))
    }

    fn is_before_open_bracket(&mut self) -> Fatal<bool> {
        let next = if self.has_expansion() {
            self.expansions.last().and_then(|expansion| expansion.tokens.as_slice().first().copied())
        } else {
            self.lookahead = self.read()?;
            self.lookahead.map(|placed| placed.token)
        };
        Ok(next.is_some_and(|next| next.symbol == Symbol::OPEN))
    }

    /// If `name` starts a use of a macro, takes the rest of that and makes its expansion the next to be read.
    fn try_macro(&mut self, name: Token) -> Fatal<bool> {
        let definition = match &self.symbols[name.symbol].definition {
            Some(definition) if !name.is_painted => Rc::clone(definition),
            _ => return Ok(false),
        };
        let mut arguments = Vec::new();
        if let Some(parameters) = definition.parameters {
            if !self.is_before_open_bracket()? {
                return Ok(false);
            }
            self.take()?;
            arguments = self.take_arguments(name, parameters)?;
            if arguments.len() != parameters.count {
                self.report(self.wrong_argument_count(name, &definition, parameters, arguments.len()))?;
                return Ok(true);
            }
        }
        let mut tokens = self.substitute(&definition, &arguments)?;
        if let Some(first) = tokens.first_mut() {
            first.follows_space = name.follows_space;
        }
        self.symbols[name.symbol].is_expanding = true;
        self.expansions.push(Expansion { tokens: tokens.into_iter(), of: Some(name.symbol) });
        Ok(true)
    }

    /// Takes all up to the closing bracket. Only round brackets protect a comma.
    fn take_arguments(&mut self, name: Token, parameters: Parameters) -> Fatal<Vec<Vec<Token>>> {
        let opening = self.site;
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0usize);
        loop {
            let Some(token) = self.take()? else {
                let message = format!("the arguments of macro `{}` have no `)`", self.symbols.text(name));
                return Err(Diagnostic::error(opening, message).into());
            };
            self.pay(1)?;
            let takes_the_rest = parameters.is_variadic && arguments.len() + 1 == parameters.count;
            match token.symbol {
                Symbol::CLOSE if depth == 0 => break,
                Symbol::COMMA if depth == 0 && !takes_the_rest => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                Symbol::OPEN => depth += 1,
                Symbol::CLOSE => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        if parameters.count > 0 || !arguments.is_empty() || !current.is_empty() {
            arguments.push(current);
        }
        if parameters.is_variadic && arguments.len() + 1 == parameters.count {
            arguments.push(Vec::new());
        }
        Ok(arguments)
    }

    fn wrong_argument_count(
        &self,
        name: Token,
        definition: &Macro,
        wanted: Parameters,
        found: usize,
    ) -> Diagnostic {
        let count = wanted.count - usize::from(wanted.is_variadic);
        let message = format!(
            "macro `{}` takes {}{count} argument{}, but is given {found}",
            self.symbols.text(name),
            if wanted.is_variadic { "at least " } else { "" },
            if count == 1 { "" } else { "s" },
        );
        let mut fault = Diagnostic::error(self.site, message);
        if let Some(span) = definition.span {
            fault = fault.with_note(span, "it is defined here");
        }
        if found > count {
            fault = fault
                .with_help("commas in `<...>` and `[...]` divide arguments too; put `(...)` around those");
        }
        fault
    }

    /// The macro's body with its arguments put in, and `#` and `##` carried out.
    fn substitute(&mut self, definition: &Macro, arguments: &[Vec<Token>]) -> Fatal<Vec<Token>> {
        let variadic = definition.parameters.filter(|list| list.is_variadic).map(|list| list.count - 1);
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; arguments.len()];
        let mut result: Vec<Token> = Vec::new();
        // Where the current chain of `##` operands starts in the result. An empty one has no left side.
        let mut chain_start = 0;
        for (index, part) in definition.body.iter().enumerate() {
            let is_operand =
                part.is_pasted || definition.body.get(index + 1).is_some_and(|next| next.is_pasted);
            let tokens = match part.item {
                Item::Token(token) => &[token],
                Item::Place(place) => &[self.place(place)?],
                Item::Quoted(number) => &[self.quote(&arguments[number])?],
                Item::Argument(number) if is_operand => &arguments[number][..],
                Item::Argument(number) => match &mut expanded[number] {
                    Some(tokens) => &tokens[..],
                    unexpanded => unexpanded.insert(self.expand_alone(arguments[number].clone())?),
                },
            };
            self.pay(tokens.len() + 1)?;
            if !part.is_pasted {
                chain_start = result.len();
            }
            let left = result[chain_start..].last().copied();
            let Some((&first, rest)) = tokens.split_first() else {
                // `, ## __VA_ARGS__` loses its comma when there is nothing to put after it.
                let is_variadic = variadic.is_some_and(|number| part.item == Item::Argument(number));
                if is_variadic && left.is_some_and(|left| left.symbol == Symbol::COMMA) {
                    result.pop();
                }
                continue;
            };
            match left.map(|left| self.paste(left, first)).transpose()?.flatten() {
                Some(pasted) => {
                    result.pop();
                    result.push(pasted);
                }
                None => result.push(Token { follows_space: part.follows_space, ..first }),
            }
            result.extend_from_slice(rest);
        }
        Ok(result)
    }

    /// The one token that two make together. If they make none they stay two, as in Firestorm.
    fn paste(&mut self, left: Token, right: Token) -> Fatal<Option<Token>> {
        let text = self.spell(&[left, Token { follows_space: false, ..right }])?;
        Ok(sole_token(&text).map(|kind| self.symbols.token(kind, &text, left.follows_space)))
    }

    fn quote(&mut self, tokens: &[Token]) -> Fatal<Token> {
        let text = self.spell(tokens)?;
        Ok(self.symbols.string(&text))
    }

    fn place(&mut self, place: Symbol) -> Fatal<Token> {
        let name = self.files.name(self.file.id);
        let line = i64::from(self.files.line(self.site.file, self.site.start)) + self.file.line_shift;
        let text = match place {
            Symbol::LINE => return Ok(self.symbols.token(Kind::Number, &line.max(0).to_string(), false)),
            Symbol::INCLUDE_LEVEL => {
                return Ok(self.symbols.token(Kind::Number, &self.includers.len().to_string(), false));
            }
            Symbol::FILE => self.file.given_name.as_deref().unwrap_or(name),
            Symbol::SHORT_FILE => name.rsplit('/').next().unwrap_or(name),
            _ => self.files.name(FileId::MAIN),
        };
        let token = self.symbols.string(text);
        self.pay(text.len())?;
        Ok(token)
    }
}
