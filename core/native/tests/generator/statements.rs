//! Statements: the idioms that the optimiser looks for, their near misses, and control flow.
//!
//! Patterns are those of [`super::expressions`].

use super::{Generator, Type, Variable};

#[rustfmt::skip]
const INTEGERS: &[&str] = &[
    "$I = $i;", "$I += $i;", "$I -= $i;", "$I *= $i;", "$I /= $d;", "$I %= $d;", "$I++;", "--$I;", "$I *= $f;",
    "$I = $I * 31 + $i;", "$I = $I ^ ($I << 5);", "{ integer old = $I; $I = $i; print(old); }",
];
const FLOATS: &[&str] =
    &["$F = $f;", "$F = $i;", "$F += $f;", "$F -= $i;", "$F *= $f;", "$F /= $e;", "++$F;"];
const KEYS: &[&str] = &["$K = $k;", "$K = $x;", "$S = $K;"];
#[rustfmt::skip]
const VECTORS: &[&str] = &[
    "$V = $v;", "$V -= $v;", "$V *= $f;", "$V /= $e;", "$V *= $r;", "$V %= $v;", "$m = $f;", "$m *= $f;", "$m--;",
    "$V = <$V.z, $V.x, $V.y>;",
];
const ROTATIONS: &[&str] = &["$R = $r;", "$R += $r;", "$R /= $r;", "$R.s = $i;", "$R = $R * $R;"];

#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "$S = $s;", "$S += $s;", "$S += $t;", "$S += $s + (string)$i;", "$S = $S + $s + $t;", "$S = $s + $S;",
    "$S += $S;", "$S += $t + $S;", "$S += (string)llStringLength($S);", "$S += (string)($i / $d);",
    "$S = ($S = \"\") + $S + $s;", "$S = $S + ($S += $t);", "$S += llGetSubString($S, $n, $n);",
    "$S += llGetSubString($s, $n, $n);", "$S = llDeleteSubString($S, $n, $n);", "$S = llGetSubString($S, 1, -1);",
    "$S = llInsertString($S, $n, $s);", "{ string old = $S; $S += $s; print(old); }",
    "{ string copy = $S; copy += $t; print(copy); print($S); }", "{ list held = [$S]; $S += $t; print(held); }",
    "{ string built = $S + $s; print($S); $S = built; }", "{ string built = $S + $t; if ($c) $S = built; }",
];

#[rustfmt::skip]
const LISTS: &[&str] = &[
    "$L = $l;", "$L += [$a];", "$L += [$a, $a];", "$L += $a;", "$L += $l;", "$L = $L + [$a] + $l;",
    "$L = [$a] + $L;", "$L = $a + $L;", "$L += $L;", "$L = [$a] + $L + $L;", "$L = ($L = []) + $L + $a;",
    "$L = ($L = []) + $L + [$a];", "$L += [llGetListLength($L)];", "$L += [$a, $i / $d];",
    "$L += llList2String($L, $n);", "$L = llListReplaceList($L, [$a], $n, $n);",
    "$L = llListReplaceList($L, [llList2Integer($L, $n) + $i], $n, $n);",
    "$L = llListReplaceList($L, [llList2String($L, 0)], $n, $n);", "$L = llListReplaceList($L, $l, $n, $i);",
    "$L = llListReplaceList(($L = []) + $L, [$a, $a], $n, $n);", "$L = llDeleteSubList($L, $n, $n);",
    "$L = llDeleteSubList($L, 0, 0) + [$a];", "$L = llListInsertList($L, [$a], $n);", "$L = llList2List($L, 1, -1);",
    "{ list old = $L; $L += [$a]; print(old); }", "{ list built = $L + [$a]; if ($c) $L = built; }",
    "{ list copy = $L; copy = llListReplaceList(copy, [$a], $n, $n); print(copy); print($L); }",
    "{ string held = llList2String($L, $n); $L = llDeleteSubList($L, $n, $n); print(held); }",
    "{ key sought = $k; if (!~llListFindList($L, [sought])) $L += sought; }",
];

const CUT_STRING: &str = "if (llStringLength($S) > 40) $S = llGetSubString($S, -7, -1);";
const CUT_LIST: &str = "if (llGetListLength($L) > 10) $L = llList2List($L, -4, -1);";

/// Short arms, which become selects unless they could fault.
#[rustfmt::skip]
const CHOICES: &[&str] = &[
    "if ($c) $I = $i; else $I = $i;", "if ($c) $I += $i;", "if ($c) ++$I; else $F = $f;", "if ($I < 0) $I = -$I;",
    "if ($I % 2 == 0) $I /= 2; else $I = 3 * $I + 1;", "if ($I) $I = $i / $I;", "if ($F != 0) $F = $f / $F;",
    "if ($c) $F = $f; else $F -= $f;", "if ($c) $S = $x; else $S = $t;", "if ($c) $L = $y;", "if ($c) $V = $v;",
    "if ($c) $m = $f; else $m = $i;", "if ($c) { if ($c) $I = $i; } else if ($c) $I--;", "if ($c) ; else $K = $k;",
    "if ($F > 1.5) $F = 1.5; else if ($F < -1.5) $F = -1.5;", "if ($F < 0.0) $F = 0.0; else if ($F > -2.0) $F = -2.0;",
];

/// `@` is the counter, `#` the number of rounds, and `%` the body. Each ends wherever it is entered.
const LOOPS: &[&str] = &[
    "for (@ = 0; @ < #; ++@) {\n%}",
    "for (@ = 0; @ < #; @++) {\n%}",
    "for (@ = -#; @ < 0 && $i != 3; @ += 1) {\n%}",
    "for (@ = 0; @ < llGetListLength($L) && @ < #; ++@) {\n%}",
    "for (@ = 0; @ < llStringLength($S) && @ < #; ++@) {\n%}",
    "@ = #;\nwhile (@-- > 0) {\n%}",
    "@ = 0;\ndo {\n%} while (++@ < #);",
];

pub(super) fn show(variable: &Variable) -> String {
    match variable.ty {
        Type::List => format!("print(llList2CSV({}));\n", variable.name),
        Type::Key => format!("print((string){});\n", variable.name),
        _ => format!("print({});\n", variable.name),
    }
}

impl Generator {
    /// Statements that nest up to `depth` deep. What they declare stays in scope.
    pub(super) fn statements(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| self.statement(depth)).collect()
    }

    /// The inside of a block, which often ends in a label.
    fn block(&mut self, depth: usize) -> String {
        let (outer, count) = (self.variables.len(), self.random.usize(1..4));
        let text = if self.one_in(3) {
            self.before_label(|generator| generator.statements(count, depth))
        } else {
            self.statements(count, depth)
        };
        self.variables.truncate(outer);
        text
    }

    /// Writes something that may jump to its own end.
    fn before_label(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let label = self.name("past");
        self.body.labels.push(label.clone());
        let text = write(self);
        self.body.labels.pop();
        format!("{text}@{label};\n")
    }

    fn statement(&mut self, depth: usize) -> String {
        self.body.cost += self.body.rounds;
        let size = self.pick(&[0, 1, 1, 2, 2, 3]);
        if !self.body.labels.is_empty() && self.one_in(4) {
            let label = self.pick(&self.body.labels.clone());
            return format!("if ({}) jump {label};\n", self.condition(1));
        }
        match self.random.usize(..if depth == 0 { 20 } else { 32 }) {
            0..9 => self.assignment(size.min(2)),
            9..11 => self.declaration(),
            11..13 => {
                let pattern = self.pick(CHOICES);
                self.fill(pattern, size / 2) + "\n"
            }
            13..16 => self.output(size),
            16..19 => self.call_statement(),
            19 => self.interruption(),
            20..22 => format!("if ({}) {{\n{}}}\n", self.condition(1), self.block(depth - 1)),
            22..24 => {
                let condition = self.condition(1);
                format!(
                    "if ({condition}) {{\n{}}} else {{\n{}}}\n",
                    self.block(depth - 1),
                    self.block(depth - 1)
                )
            }
            24 => self.chain(),
            25 => self.before_label(|generator| generator.statements(3, depth - 1)),
            26..28 => self.before_label(|generator| generator.repetition(depth - 1)),
            _ => self.repetition(depth - 1),
        }
    }

    fn assignment(&mut self, size: usize) -> String {
        let ty = self.any_type();
        let pattern = self
            .pick([INTEGERS, FLOATS, STRINGS, KEYS, VECTORS, ROTATIONS, LISTS][usize::from(ty.code()) - 1]);
        match ty {
            Type::String => self.fill(&format!("{pattern}\n{CUT_STRING}\n"), size),
            Type::List => self.fill(&format!("{pattern}\n{CUT_LIST}\n"), size),
            _ => self.fill(pattern, size) + "\n",
        }
    }

    pub(super) fn declaration(&mut self) -> String {
        let ty = self.any_type();
        let value = if self.one_in(5) { String::new() } else { format!(" = {}", self.passed(ty, 2)) };
        format!("{} {}{value};\n", ty.name(), self.declare("x", ty, true))
    }

    /// `print` stays inside the engine, and chat stops the script for the host.
    fn output(&mut self, size: usize) -> String {
        let ty = self.any_type();
        let value = self.expression(ty, size);
        if self.one_in(3) { format!("llOwnerSay((string){value});\n") } else { format!("print({value});\n") }
    }

    fn call_statement(&mut self) -> String {
        let result = self.random.choice(&self.functions).and_then(|function| function.result);
        match (self.call(result, 1), result) {
            (None, _) => self.output(2),
            (Some(call), Some(ty)) if !self.one_in(4) => {
                let (operator, cut) = match ty {
                    Type::String => ("+=", CUT_STRING),
                    Type::List => ("+=", CUT_LIST),
                    Type::Key => ("=", ""),
                    _ => ("+=", ""),
                };
                let (variable, operator) = (ty.name()[..1].to_uppercase(), self.pick(&["=", operator]));
                self.fill(&format!("${variable} {operator} {call};\n{cut}\n"), 0)
            }
            (Some(call), _) => call + ";\n",
        }
    }

    fn interruption(&mut self) -> String {
        match self.random.usize(..4) {
            0 => "llSleep(0.1);\n".into(),
            1 => self.change_of_state(),
            _ if self.body.is_handler && self.body.rounds == 1 => self.output(1),
            _ => format!("if ({}) {}", self.condition(1), self.return_statement(1)),
        }
    }

    /// Even a function may change state, inside an `if` without an `else`.
    pub(super) fn change_of_state(&mut self) -> String {
        if self.states.len() == 1 {
            return String::new();
        }
        format!("if (++hops < 4) state {};\n", self.pick(&self.states.clone()))
    }

    pub(super) fn return_statement(&mut self, size: usize) -> String {
        match self.body.result {
            Some(ty) => format!("return {};\n", self.passed(ty, size)),
            None => "return;\n".into(),
        }
    }

    /// An `else if` chain on one integer, with gaps and repeats.
    fn chain(&mut self) -> String {
        let outer = self.variables.len();
        let value = self.fill("$i % 7", 1);
        let subject = self.declare("x", Type::Integer, true);
        let mut text = format!("{{\ninteger {subject} = {value};\n");
        for _ in 0..self.random.usize(2..7) {
            text +=
                &format!("if ({subject} == {}) {{\n{}}} else ", self.random.i32(-2..7), self.assignment(0));
        }
        text += &format!("{{\n{}}}\n}}\n", self.block(0));
        self.variables.truncate(outer);
        text
    }

    fn repetition(&mut self, depth: usize) -> String {
        let rounds = self.pick(&[1, 2, 3, 3, 5, 9]);
        if self.body.rounds * rounds * 3 > self.body.budget {
            return self.assignment(1);
        }
        let outer = self.variables.len();
        let counter = self.declare("i", Type::Integer, false);
        self.body.counters.push(counter.clone());
        self.body.rounds *= rounds + 1;
        let (inside, condition) = (self.name("inside"), self.condition(0));
        let entry = format!("{counter} = 0;\nif ({condition}) jump {inside};\n");
        let text = match self.random.usize(..10) {
            // A loop of jumps, with two ways in.
            0 | 1 => {
                let (top, first, second) = (self.name("top"), self.block(depth), self.block(depth));
                let closing = format!("if (++{counter} < {rounds}) jump {top};");
                format!("{entry}@{top};\n{{\n{first}}}\n@{inside};\n{{\n{second}}}\n{closing}\n")
            }
            // A label outside braces is in the scope around the loop.
            2 => {
                let (skip, body) = (self.condition(0), self.block(depth));
                format!("{entry}while (++{counter} <= {rounds}) if ({skip}) @{inside}; else {{\n{body}}}\n")
            }
            // The dialects disagree on which of two labels with one name is meant.
            3 => {
                let (first, second) = (self.block(depth), self.block(0));
                let body = format!("{{\n{first}}}\n@{inside};\n{second}");
                format!("{entry}@{inside};\nwhile (++{counter} <= {rounds}) {{\n{body}}}\n")
            }
            _ => {
                let pattern = self.pick(LOOPS).replace('@', &counter).replace('#', &rounds.to_string());
                let (opening, closing) = pattern.split_once('%').unwrap();
                format!("{}{}{closing}\n", self.fill(opening, 0), self.block(depth))
            }
        };
        self.body.rounds /= rounds + 1;
        self.variables.truncate(outer);
        text
    }
}
