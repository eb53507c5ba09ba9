//! What Firestorm's preprocessor adds to the grammar: `switch` and lazy lists.
//!
//! None of their words is reserved: each form is recognised only where plain LSL would be an error.

use lunatik_lso::Type;

use super::{Parsed, Parser, Reported};
use crate::lex::{self, Keyword, Kind};
use crate::problems::At;
use crate::syntax::{Assignment, Call, Expr, ExprKind, ItemKind, Name, Path, StatementKind};

const SET: &str = "lazy_list_set";
const SLICE: &str = "lazy_list_slice";

// The functions that lazy lists call. A script may define its own instead.
const SET_SOURCE: &str = "list lazy_list_set(list items, integer index, list values) {
    integer length;
    for (length = llGetListLength(items); length < index; ++length) items += 0;
    return llListReplaceList(items, values, index, index);
}";
const SLICE_SOURCE: &str =
    "list lazy_list_slice(list items, integer index) { return llList2List(items, index, index); }";

impl<'s> Parser<'s, '_> {
    /// Whether a statement that began as this call is a switch.
    pub(super) fn is_switch_head(&self, expression: &Expr) -> bool {
        matches!(&expression.kind, ExprKind::Call(call) if call.name.text == "switch" && call.arguments.len() == 1)
            && self.is(b'{')
    }

    pub(super) fn switch(&mut self, head: Expr<'s>) -> Parsed<StatementKind<'s>> {
        let ExprKind::Call(mut call) = head.kind else { unreachable!("a switch's head is a call") };
        self.open_switches += 1;
        let block =
            if self.has_extensions { self.block(true) } else { Err(self.refuse_switch(call.name.at)) };
        self.open_switches -= 1;
        match block {
            Ok(block) => Ok(StatementKind::Switch(Box::new(call.arguments.remove(0)), block)),
            Err(Reported) => {
                self.abandon(self.tokens.partition_point(|token| token.at.start < head.at.start));
                Ok(StatementKind::Error)
            }
        }
    }

    fn refuse_switch(&mut self, at: At) -> Reported {
        self.error(at, "`switch` is not part of LSL, but of Firestorm's preprocessor")
            .help("add the line `#define USE_SWITCHES` at the top of the script");
        self.skip_statement();
        // Its colons were taken for stray characters.
        self.problems.withdraw_warnings(self.since(at));
        Reported
    }

    pub(super) fn is_at_case(&self) -> bool {
        match self.kinds() {
            [Kind::Keyword(Keyword::Default), _] => true,
            [Kind::Name, Kind::Assign(_) | Kind::Step(_) | Kind::Mark(b'.' | b';')] => false,
            _ => self.token().text == "case",
        }
    }

    /// Whether a colon comes soon, and before the statement ends.
    pub(super) fn is_colon_ahead(&self) -> bool {
        let ends = |kind: &Kind| matches!(kind, Kind::Mark(b':' | b';' | b'{' | b'}') | Kind::End);
        (1..32).map(|distance| self.ahead(distance).kind).find(ends) == Some(Kind::Mark(b':'))
    }

    pub(super) fn case(&mut self) -> Parsed<StatementKind<'s>> {
        let value = match self.take().kind {
            Kind::Name => {
                let start = self.position;
                let value = self.inner_expression()?;
                let text = self.tokens[start..self.position].iter().map(|token| token.text).collect();
                Some(Box::new((value, text)))
            }
            _ => None,
        };
        if self.eat(b':') || self.is(b'{') { Ok(StatementKind::Case(value)) } else { self.fail("`:` or `{`") }
    }

    /// `name[index]`, or `name[index] = value` as `name = lazy_list_set(name, index, [value])`.
    pub(super) fn lazy_index(&mut self, is_assignable: bool) -> Parsed<ExprKind<'s>> {
        let name = self.take_name();
        if !self.has_extensions {
            self.error(self.token().at, "indexing with `[` is not part of LSL, but of Firestorm's preprocessor")
                .help("use the llList2 functions, or add the line `#define USE_LAZY_LISTS` at the top of the script");
            return Err(Reported);
        }
        self.take();
        let path = || Path { name, member: None };
        let mut arguments = self.separated(b']', Self::inner_expression)?;
        arguments.insert(0, Expr { kind: ExprKind::Variable(Box::new(path())), at: name.at });
        let op_at = self.token().at;
        if !(is_assignable && self.eat_kind(Kind::Assign(None))) {
            return Ok(ExprKind::Index(Box::new(Call { name, arguments })));
        }
        // It lies in a list in a call, which is two levels.
        let value = self.nested(Self::inner_expression)?;
        arguments.push(Expr { at: value.at, kind: ExprKind::List(vec![value]) });
        let call = Box::new(Call { name: self.helper(SET, name.at), arguments });
        let value = Expr { kind: ExprKind::Call(call), at: self.since(name.at) };
        Ok(ExprKind::Assign(Box::new(Assignment { target: path(), op: None, op_at, value })))
    }

    /// In the statement `name[index] = a, b;` all the values replace the one element.
    pub(super) fn further_lazy_values(&mut self, statement: &mut Expr<'s>) -> Parsed<()> {
        if let ExprKind::Assign(assignment) = &mut statement.kind
            && let ExprKind::Call(call) = &mut assignment.value.kind
            && let Some(Expr { kind: ExprKind::List(values), .. }) = call.arguments.last_mut()
        {
            while self.eat(b',') {
                values.push(self.inner_expression()?);
            }
        }
        Ok(())
    }

    /// A cast of `name[index]` is a call of the builtin that reads that type.
    pub(super) fn cast_or_lazy_read(&mut self, ty: Type, operand: Expr<'s>) -> ExprKind<'s> {
        let mut call = match operand.kind {
            ExprKind::Index(call) => call,
            ExprKind::Parenthesised(inner) if matches!(inner.kind, ExprKind::Index(_)) => {
                return self.cast_or_lazy_read(ty, *inner);
            }
            _ => return ExprKind::Cast(ty, Box::new(operand)),
        };
        call.name.text = match ty {
            Type::Integer => "llList2Integer",
            Type::Float => "llList2Float",
            Type::String => "llList2String",
            Type::Key => "llList2Key",
            Type::Vector => "llList2Vector",
            Type::Rotation => "llList2Rot",
            Type::List if call.arguments.len() == 2 => self.helper(SLICE, call.name.at).text,
            Type::List => "llList2List",
        };
        ExprKind::Call(call)
    }

    fn helper(&mut self, text: &'static str, at: At) -> Name<'s> {
        if self.helpers.iter().all(|helper| helper.text != text) {
            self.helpers.push(Name { text, at });
        }
        Name { text, at }
    }

    /// Adds the functions that lazy lists have called. Each takes the place of its first use as its own.
    pub(super) fn add_lazy_list_helpers(&mut self) {
        for helper in std::mem::take(&mut self.helpers) {
            let mut items = self.script.items.iter_mut();
            if let Some(own) =
                items.find(|it| matches!(it.kind, ItemKind::Function(_)) && it.name.text == helper.text)
            {
                own.is_implied = true;
                continue;
            }
            let source = if helper.text == SET { SET_SOURCE } else { SLICE_SOURCE };
            let mut tokens = lex::tokens(source, false, self.problems);
            tokens.iter_mut().for_each(|token| token.at = helper.at);
            let mut parser = Parser::new(&tokens, false, self.declarations, self.problems);
            if parser.item().is_ok() {
                let mut item = parser.script.items.remove(0);
                item.is_implied = true;
                self.script.items.push(item);
            }
        }
    }
}
