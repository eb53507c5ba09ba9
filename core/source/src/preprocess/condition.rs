//! Evaluates the expanded operand of `#if`: C's operators and precedence, on 64-bit integers.

use super::MAX_NESTING;
use super::lexer::Kind;
use super::tokens::{Symbol, Symbols, Token};

/// A value, which C makes unsigned if an operand was.
#[derive(Clone, Copy)]
struct Integer {
    bits: u64,
    is_unsigned: bool,
}

impl From<bool> for Integer {
    fn from(truth: bool) -> Self {
        Self { bits: truth.into(), is_unsigned: false }
    }
}

impl Integer {
    fn widened(self, is_unsigned: bool) -> i128 {
        if is_unsigned { self.bits.into() } else { (self.bits as i64).into() }
    }
}

/// Whether the condition holds. An error is the reason why it is malformed.
pub fn evaluate(tokens: &[Token], symbols: &Symbols) -> Result<bool, String> {
    let mut parser = Parser { tokens, symbols, depth: 0 };
    let value = parser.expression(0, true)?;
    if parser.tokens.is_empty() { Ok(value.bits != 0) } else { Err(parser.expected("an operator")) }
}

/// The binary operators by precedence, loosest first.
const LEVELS: [&str; 11] = ["?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"];
/// Binds tighter than every binary operator.
const UNARY: usize = LEVELS.len();

fn precedence(operator: &str) -> Option<usize> {
    LEVELS.iter().position(|level| level.split(' ').any(|known| known == operator))
}

struct Parser<'a> {
    tokens: &'a [Token],
    symbols: &'a Symbols,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The next token's text, or none at the end. Firestorm reads conditions as C++, with its words.
    fn peek(&self) -> &'a str {
        match self.tokens.first().map_or("", |&token| self.symbols.text(token)) {
            "and" => "&&",
            "or" => "||",
            "not" => "!",
            text => text,
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        self.peek() == text && self.tokens.split_off_first().is_some()
    }

    fn expect(&mut self, text: &str) -> Result<(), String> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&self, wanted: &str) -> String {
        match self.tokens.first() {
            Some(&found) => {
                format!("expected {wanted} in this condition, found `{}`", self.symbols.text(found))
            }
            None => format!("expected {wanted} in this condition, found the end of the line"),
        }
    }

    /// Reads operators that bind at least as tightly as `loosest`. What `&&`, `||` and `?:` pass over
    /// is not live, and may divide by zero.
    fn expression(&mut self, loosest: usize, is_live: bool) -> Result<Integer, String> {
        if self.depth > MAX_NESTING {
            return Err(format!("this condition is nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let mut left = self.operand(is_live)?;
        while let operator = self.peek()
            && let Some(level) = precedence(operator).filter(|&level| level >= loosest)
        {
            self.eat(operator);
            let holds = left.bits != 0;
            left = match operator {
                "?" => {
                    let then = self.expression(0, is_live && holds)?;
                    self.expect(":")?;
                    let otherwise = self.expression(level, is_live && !holds)?;
                    let bits = if holds { then.bits } else { otherwise.bits };
                    Integer { bits, is_unsigned: then.is_unsigned || otherwise.is_unsigned }
                }
                "&&" => (self.expression(level + 1, is_live && holds)?.bits != 0 && holds).into(),
                "||" => (self.expression(level + 1, is_live && !holds)?.bits != 0 || holds).into(),
                _ => apply(operator, left, self.expression(level + 1, is_live)?, is_live)?,
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self, is_live: bool) -> Result<Integer, String> {
        let text = self.peek();
        if matches!(text, "+" | "-" | "~" | "!") {
            self.eat(text);
            let value = self.expression(UNARY, is_live)?;
            return Ok(match text {
                "-" => Integer { bits: value.bits.wrapping_neg(), ..value },
                "~" => Integer { bits: !value.bits, ..value },
                "!" => (value.bits == 0).into(),
                _ => value,
            });
        }
        if self.eat("(") {
            let value = self.expression(0, is_live)?;
            return self.expect(")").map(|()| value);
        }
        if self.eat("defined") {
            let is_bracketed = self.eat("(");
            let name = self.name().ok_or_else(|| self.expected("a macro's name after `defined`"))?;
            if is_bracketed {
                self.expect(")")?;
            }
            return Ok(self.symbols.is_defined(name).into());
        }
        if self.name().is_some() {
            return Ok((text == "true").into());
        }
        let value = parse_integer(text).ok_or_else(|| self.expected("an integer"))?;
        self.eat(text);
        Ok(value)
    }

    fn name(&mut self) -> Option<Symbol> {
        self.tokens.first().filter(|token| token.kind == Kind::Name)?;
        self.tokens.split_off_first().map(|token| token.symbol)
    }
}

fn apply(operator: &str, left: Integer, right: Integer, is_live: bool) -> Result<Integer, String> {
    let is_shift = matches!(operator, "<<" | ">>");
    let is_unsigned = left.is_unsigned || (right.is_unsigned && !is_shift);
    let a = left.widened(is_unsigned);
    let b = right.widened(if is_shift { right.is_unsigned } else { is_unsigned });
    let exact = match operator {
        "==" => return Ok((a == b).into()),
        "!=" => return Ok((a != b).into()),
        "<" => return Ok((a < b).into()),
        "<=" => return Ok((a <= b).into()),
        ">" => return Ok((a > b).into()),
        ">=" => return Ok((a >= b).into()),
        "/" | "%" if b == 0 && is_live => return Err("this condition divides by zero".into()),
        "/" => a.checked_div(b).unwrap_or(0),
        "%" => a.checked_rem(b).unwrap_or(0),
        "*" => a.wrapping_mul(b),
        "+" => a + b,
        "-" => a - b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        // A shift. A negative count shifts the other way.
        _ if (operator == "<<") == (b >= 0) => a << b.abs().min(64),
        _ => a >> b.abs().min(64),
    };
    Ok(Integer { bits: exact as u64, is_unsigned })
}

fn parse_integer(text: &str) -> Option<Integer> {
    // A macro can repeat a long run of zeros for free, so it is not read.
    const LONGEST: usize = 64;
    if text.len() > LONGEST {
        return None;
    }
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let bits = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    bits.ok().map(|bits| Integer { bits, is_unsigned: text.contains('u') || i64::try_from(bits).is_err() })
}
