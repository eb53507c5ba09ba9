//! Blocks and statements, and how parsing resumes after a broken one.

use lunatik_lso::Type;

use super::{Parsed, Parser, Reported};
use crate::lex::{Keyword, Kind};
use crate::syntax::{Block, Declaration, Expr, ExprKind, Loop, Name, Statement, StatementKind};

impl<'s> Parser<'s, '_> {
    pub(super) fn block(&mut self, is_switch: bool) -> Parsed<Box<Block<'s>>> {
        let opening = self.token().at;
        self.expect(b'{')?;
        let mut block = Box::<Block>::default();
        std::mem::swap(&mut self.labels, &mut block.labels);
        while !self.eat(b'}') {
            if self.is_at_outline() {
                self.unclosed(opening);
                block.statements.push(Statement { kind: StatementKind::Error, at: self.token().at });
                break;
            }
            block.statements.push(match is_switch && self.is_at_case() {
                true => self.recovering(Self::case),
                false => self.recovering(|parser| parser.nested(Self::statement)),
            });
        }
        std::mem::swap(&mut self.labels, &mut block.labels);
        block.closing_brace = self.previous().at;
        Ok(block)
    }

    /// Whether what starts here can only lie outside every block.
    fn is_at_outline(&self) -> bool {
        self.kind() == Kind::End || self.is_at_state() || self.is_at_handler() || self.is_at_typed_function()
    }

    fn recovering(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<StatementKind<'s>>) -> Statement<'s> {
        let (start, at) = (self.position, self.token().at);
        let kind = parse(self).unwrap_or_else(|Reported| {
            self.skip_statement();
            self.abandon(start);
            StatementKind::Error
        });
        Statement { kind, at: self.since(at) }
    }

    /// The body of an `if` or a loop, which counts as one level with or without braces.
    fn body(&mut self) -> Statement<'s> {
        if let [Kind::Type(_), Kind::Name] = self.kinds() {
            let at = self.token().at.to(self.ahead(1).at);
            self.error(at, "a declaration cannot be the whole body of an `if` or a loop")
                .help("put it in a block: `{ ... }`");
        }
        self.recovering(
            |parser| if parser.is(b'{') { parser.statement() } else { parser.nested(Self::statement) },
        )
    }

    fn statement(&mut self) -> Parsed<StatementKind<'s>> {
        match self.kind() {
            Kind::Mark(b'{') => self.block(false).map(StatementKind::Block),
            Kind::Keyword(Keyword::If) => self.if_statement(),
            Kind::Keyword(Keyword::While | Keyword::For) => self.loop_statement(),
            Kind::Keyword(Keyword::Do) => self.do_statement(),
            _ => match self.simple_statement()? {
                StatementKind::Expression(call) if self.is_switch_head(&call) => self.switch(*call),
                simple => Ok(simple),
            },
        }
    }

    /// A statement that holds no other, or the head of a switch.
    fn simple_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let statement = match self.kinds() {
            [Kind::Mark(b';'), _] => StatementKind::Empty,
            [Kind::Type(ty), _] => {
                self.take();
                let name = self.name("a variable")?;
                return Ok(StatementKind::Declare(Box::new(self.declaration(ty, name))));
            }
            [Kind::Mark(b'@'), _] => {
                self.take();
                let name = self.name("a label")?;
                self.labels.push(name);
                StatementKind::Label(name)
            }
            [Kind::Keyword(Keyword::Jump), _] => {
                self.take();
                StatementKind::Jump(self.name("a label")?)
            }
            [Kind::Keyword(Keyword::State), next] => {
                self.take();
                let is_default = next == Kind::Keyword(Keyword::Default);
                StatementKind::State(if is_default { self.take_name() } else { self.name("a state")? })
            }
            [Kind::Keyword(Keyword::Return), next] => {
                self.take();
                let has_value = !matches!(next, Kind::Mark(b';' | b'}'));
                StatementKind::Return(if has_value { Some(Box::new(self.expression()?)) } else { None })
            }
            [Kind::Name, Kind::Mark(b';')] if self.open_switches > 0 && self.token().text == "break" => {
                self.take();
                StatementKind::Break
            }
            [Kind::Keyword(Keyword::Else), _] => {
                self.error(self.token().at, "this `else` follows no `if`")
                    .help("check for a `;` after the condition, or for several statements without braces");
                return Err(Reported);
            }
            _ => return self.expression_statement(),
        };
        self.semicolon()?;
        Ok(statement)
    }

    fn expression_statement(&mut self) -> Parsed<StatementKind<'s>> {
        if self.has_extensions && self.is_at_case() && self.is_colon_ahead() {
            let message = format!("`{}` must stand directly inside a `switch`", self.token().text);
            self.error(self.token().at, message);
            return Err(Reported);
        }
        if self.kinds() == [Kind::Name; 2] && !self.ahead(1).starts_line {
            self.refuse_type();
            return Err(Reported);
        }
        let is_lazy = self.kinds() == [Kind::Name, Kind::Mark(b'[')];
        let mut expression = Box::new(self.expression()?);
        if is_lazy {
            self.further_lazy_values(&mut expression)?;
        }
        if !self.is_switch_head(&expression) {
            self.semicolon()?;
        }
        Ok(StatementKind::Expression(expression))
    }

    /// What follows a variable's name. The name is declared even if that is broken.
    pub(super) fn declaration(&mut self, ty: Type, name: Name<'s>) -> Declaration<'s> {
        let start = self.position;
        let value = self.initialiser().unwrap_or_else(|Reported| {
            self.skip_statement();
            self.abandon(start);
            Some(Expr { kind: ExprKind::Error, at: name.at })
        });
        Declaration { ty, name, value }
    }

    fn initialiser(&mut self) -> Parsed<Option<Expr<'s>>> {
        let value = if self.eat_kind(Kind::Assign(None)) { Some(self.expression()?) } else { None };
        if self.is(b',') {
            self.unexpected("`;`").help("each variable needs a declaration of its own");
            return Err(Reported);
        }
        self.semicolon()?;
        Ok(value)
    }

    fn if_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let mut arms = Vec::new();
        while self.eat_kind(Kind::Keyword(Keyword::If)) {
            arms.push((self.condition()?, self.body()));
            if !self.eat_kind(Kind::Keyword(Keyword::Else)) {
                return Ok(StatementKind::If(arms, None));
            }
        }
        Ok(StatementKind::If(arms, Some(Box::new(self.body()))))
    }

    fn loop_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let mut parts = self.loop_head()?;
        parts.body = self.body();
        Ok(StatementKind::Loop(parts))
    }

    fn do_statement(&mut self) -> Parsed<StatementKind<'s>> {
        self.take();
        let body = self.body();
        if self.kind() != Kind::Keyword(Keyword::While) {
            return self.fail("`while`");
        }
        let mut parts = self.loop_head()?;
        parts.body = body;
        self.semicolon()?;
        Ok(StatementKind::DoWhile(parts))
    }

    /// `while (...)` or `for (...)`, as a loop with an empty body.
    fn loop_head(&mut self) -> Parsed<Box<Loop<'s>>> {
        let keyword = self.take();
        let (start, condition, step) = if keyword.kind == Kind::Keyword(Keyword::While) {
            (Vec::new(), self.condition()?, Vec::new())
        } else {
            let opening = self.position;
            self.expect(b'(')?;
            self.for_clauses().unwrap_or_else(|Reported| (Vec::new(), self.skip_head(opening, 2), Vec::new()))
        };
        let body = Statement { kind: StatementKind::Empty, at: keyword.at };
        Ok(Box::new(Loop { start, condition, step, body }))
    }

    fn for_clauses(&mut self) -> Parsed<(Vec<Expr<'s>>, Expr<'s>, Vec<Expr<'s>>)> {
        if let [Kind::Type(_), Kind::Name] = self.kinds() {
            let message = "a declaration cannot stand in the head of a `for`";
            self.error(self.token().at.to(self.ahead(1).at), message)
                .help("declare the variable before the loop");
            return Err(Reported);
        }
        let start = self.separated(b';', Self::expression)?;
        if self.is(b';') {
            self.error(self.token().at, "a `for` needs a condition")
                .label("expected a condition before this")
                .help("write `TRUE` for a loop without end");
            return Err(Reported);
        }
        let condition = self.expression()?;
        self.expect(b';')?;
        Ok((start, condition, self.separated(b')', Self::expression)?))
    }

    fn condition(&mut self) -> Parsed<Expr<'s>> {
        let opening = self.position;
        self.expect(b'(')?;
        let condition = self.expression().and_then(|condition| self.expect(b')').map(|()| condition));
        Ok(condition.unwrap_or_else(|Reported| self.skip_head(opening, 0)))
    }

    /// Skips the rest of a broken `(...)`, so that the body after it is still parsed.
    fn skip_head(&mut self, opening: usize, mut semicolons: usize) -> Expr<'s> {
        let failed_at = std::mem::replace(&mut self.position, opening);
        let mut open = 0;
        while !self.is_too_deep {
            match self.kind() {
                Kind::Mark(b'(') => open += 1,
                Kind::Mark(b')') => open -= 1,
                Kind::Mark(b';') if semicolons > 0 => semicolons -= 1,
                Kind::Mark(b';' | b'{' | b'}') | Kind::End => break,
                _ => {}
            }
            self.take();
            if open == 0 {
                break;
            }
        }
        self.position = self.position.max(failed_at);
        self.abandon(opening);
        Expr { kind: ExprKind::Error, at: self.tokens[opening].at }
    }
}
