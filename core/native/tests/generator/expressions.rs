//! Expressions, from a table of patterns for each type.
//!
//! | in a pattern | stands for |
//! |---|---|
//! | `$i $f $s $k $v $r $l` | an expression of the type with that initial |
//! | `$I $F $S $K $V $R $L` | an assignable variable of it, the same one throughout the pattern |
//! | `$x $y` | a text, and a list, that is short enough to store |
//! | `$a` | an element for a list |
//! | `$c` | a condition |
//! | `$d $e` | an integer, and a float, that is seldom zero |
//! | `$m` | a member of an assignable vector or rotation |
//! | `$n` | an index, the same one throughout the pattern |
//! | `$t` | a literal text |

use super::{DEEPEST, Function, Generator, Type};

#[rustfmt::skip]
const INTEGERS: &[&str] = &[
    "$i + $i", "$i - $i", "$i * $i", "$i / $d", "$i % $d", "$i & $i", "$i | $i", "$i ^ $i", "$i << $i", "$i >> $i",
    "$i + $i", "$i - $i", "$i * 31 + $i", "$i + 1", "$i && $i", "$i || $i", "-$i", "~$i", "!$i", "-~$i", "~-$i",
    "$I - $I", "$I ^ $I", "$I + ($I = $i)", "($I = $i) - $I", "$I += $i", "$I++", "--$I", "$I++ * $I--", "$i % 4",
    "(integer)$f", "(integer)$s", "(integer)$i", "(integer)((string)$i)", "llAbs($i)", "llFloor($f)", "llCeil($f)",
    "llRound($f)", "llStringLength($s)", "llGetListLength($l)", "$l != []", "$l != $l", "$s != $s",
    "llList2Integer($l, $n)", "llGetListEntryType($l, $n)", "llSubStringIndex($s, $t)", "llOrd($s, $n)",
    "llListFindList($l, [$a])", "llListFindList($L, [llList2String($L, $n)])", "llListFindList($l, $l)",
    "llListFindList($L + [$I], [$I])", "llListFindList([$k, $S], [$S])", "llListFindList([$s, $K], [$K])",
    "$i / 7", "$i % 100", "$i * 127", "llSubStringIndex($s + $S, $S)", "($i & 32767) % 16", "($i & 255) / 4", "($i & 32767) % 100",
    "llListFindList($l, llList2List($l, $n, $n))",
];

#[rustfmt::skip]
const COMPARISONS: &[&str] = &[
    "$i < $i", "$i <= $i", "$i > $i", "$i >= $i", "$i == $i", "$i != $i", "$i & 1", "$i % 2", "$i % 4 == 0",
    "!($i % 8)", "$I < $n", "$f < $f", "$f >= $i", "$i > $f", "$f <= $f", "$f == $f", "$F != $F", "!($f < $f)",
    "$s == $s", "$s != $t", "$k == $s", "$k != $k", "llGetSubString($s, $n, $n) == \"a\"", "$v == $v", "$v != $v",
    "$r == $r", "$r != $r", "$l == $l", "$l == []", "~llListFindList($l, [$a])", "$i < $i && $i != $i",
    "llSubStringIndex($s, $t) == 0", "!llSubStringIndex($S + $s, $S)", "llSubStringIndex($s, $s)",
    "$f > 2.0", "$f < 0.0", "$f >= 0.5", "-1.0 >= $f", "$f > 0", "llGetSubString($S, $n, $n) != \"é\"",
    "$I < 0 || $I > 7 || $i == 3", "$I >= -2 && $I < 33 && $f < $f", "llGetSubString($s, $n, $n) == $s",
];

#[rustfmt::skip]
const FLOATS: &[&str] = &[
    "$f + $f", "$f - $f", "$f * $f", "$f / $e", "$f + $i", "$i - $f", "$i * $f", "$i / $e", "$f / $d", "-$f",
    "$f * $f + $f", "$F - $F", "$f * 0", "$f + 0.0", "0.0 - $f", "$F = $i", "$F *= $f", "$F++", "--$F", "$m", "$m",
    "$m = $f", "$m += $i", "$m++", "$v * $v", "(float)$i", "(float)$s", "llFabs($f)", "llSqrt(llFabs($f))",
    "llSin($f)", "llPow($f, 2)", "llVecMag($v)", "llVecDist($v, $v)", "llList2Float($l, $n)",
    "2.0 * $F * $m", "$m * ($F * 0.5)", "(float)$i / 64.0", "$i * 0.25", "(float)((integer)$f)", "$F - llFloor($F)",
    "llCos($f)", "llAtan2($f, $f)", "llPow($f, $i & 7)", "llPow($f, $f)", "llAcos($f)",
];

#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "$s + $s", "$s + $t", "$t + $s", "$s + (string)$i", "$s + ($t + (string)$i)", "$S + $S", "$S + ($S = $x)",
    "($S = $x) + $S", "($S = \"\") + $S + $s", "$S = $x", "(string)$i", "(string)$f", "(string)$k", "(string)$v",
    "(string)$r", "(string)$l", "(string)$s", "llGetSubString($s, $n, $n)", "llGetSubString($S, $n, $n)",
    "llGetSubString($s, $n, -1)", "llGetSubString($s, $i, $i)", "llDeleteSubString($s, $n, $n)",
    "llInsertString($s, $n, $s)", "llToUpper($s)", "llStringTrim($s, STRING_TRIM)", "llChar(97 + ($i & 255))",
    "llList2String($l, $n)", "llList2String($L, $n)", "llDumpList2String($l, $t)", "llList2CSV($l)",
    "llGetSubString($s + $t, $n, $i)", "llGetSubString($S + \"        \", 0, 9)", "$t + ($s + $s)",
    "llDeleteSubString($s, 0, $n)", "llReplaceSubString($x, $t, $t, $n)", "llGetSubString($s, $n, $n + 2)",
    "llGetSubString($s, -3, -1)", "llGetSubString($s, 0, 6)", "llToLower($s)",
];

const KEYS: &[&str] = &["(key)$x", "(key)$k", "$K = $x", "llList2Key($l, $n)"];

#[rustfmt::skip]
const VECTORS: &[&str] = &[
    "<$f, $f, $f>", "<$i, $m, $f>", "$v + $v", "$v - $v", "$v % $v", "$v * $f", "$i * $v", "$v / $e", "$v / $d",
    "$v * $r", "$v / $r", "-$v", "$V += $v", "$V + ($V = $v)", "<$V.y, $V.z = $f, $V.x>", "(vector)$s",
    "(vector)((string)$v)", "llVecNorm($v)", "llRot2Fwd($r)", "llList2Vector($l, $n)",
];

#[rustfmt::skip]
const ROTATIONS: &[&str] = &[
    "<$f, $f, $i, $m>", "$r + $r", "$r - $r", "$r * $r", "$r / $r", "-$r", "$R *= $r", "<$R.s, $R.x, $R.y, $R.z>",
    "(rotation)((string)$r)", "llEuler2Rot($v)", "llList2Rot($l, $n)", "llAxisAngle2Rot(<0, 0, 1>, $f)",
];

#[rustfmt::skip]
const LISTS: &[&str] = &[
    "[$a]", "[$a, $a, $a]", "$l + $l", "$l + [$a]", "[$a, $a] + $l", "$l + $a", "$a + $l", "$l + ([$a] + $l)",
    "(list)$a", "(list)$l", "$L + $L", "$L + ($L = $y)", "($L = $y) + $L", "($L = []) + $L + $a", "$L = $y",
    "[$S, $S = $x, $S]", "llList2List($l, $n, $n)", "llList2List($l, $i, $n)", "llDeleteSubList($l, $n, $n)",
    "llListReplaceList($l, [$a], $n, $n)", "llListReplaceList($L, $L, $n, $i)", "llListInsertList($l, $l, $n)",
    "llListSort($l, 1, $i & 1)", "llParseString2List($x, [\" \"], [\"a\"])", "llCSV2List($x)",
    "[$i, $f, $S, $K, $S, $i, $i, $x]", "$l + [$i, $S, $f, $v]", "$l + [1, <1, 2, 3>, $a, ZERO_ROTATION]",
    "llListReplaceList($l, [$a, $a], $n, $n + 1)", "llListReplaceList($L, [$a, $a, $a], $n, $i)", "$l + llList2List($l, $n, $i)",
    "llListReplaceList($L, llList2List($L, $n, $n), 1, 1)", "llParseStringKeepNulls($x, [$t], [])", "llParseString2List($x, [$x], [])",
];

#[rustfmt::skip]
const INTEGER_LITERALS: &[&str] = &[
    "0", "1", "1", "2", "3", "4", "5", "7", "8", "10", "31", "32", "33", "255", "-1", "-2", "-8", "TRUE", "65536",
    "1234567", "12345678", "-999999", "16777217", "2147483647", "0x80000000",
];

const FLOAT_LITERALS: &[&str] = &[
    "0.0",
    "-0.0",
    "1.0",
    "-1.0",
    "0.5",
    "2.0",
    "0.1",
    "-2.5",
    "3.75",
    "PI",
    "1e-3",
    "2147483648.0",
    "1e30",
    "1e-40",
];

/// Texts of up to 7 bytes live in a word, and ASCII is indexed directly.
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", "", "a", "b", "ab", " a ", "12", "-7", "0x1F", "1.5", "a,b", "abcdef", "abcdefg", "abcdefgh", "abcdefghi",
    "é", "abcdeé", "abcdefé", "日本", "日本語", "a😀", "😀😀", "<1, 2, 3>", "a longer text, with spaces",
    "01234567-89ab-cdef-0123-456789abcdef",
];

impl Generator {
    /// An expression that can stand as any operand, even of a cast.
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> String {
        if depth == 0 || self.one_in(6) {
            return self.leaf(ty);
        }
        if self.one_in(3)
            && let Some(call) = self.call(Some(ty), depth - 1)
        {
            return call;
        }
        let patterns = match ty {
            Type::Integer if self.one_in(6) => COMPARISONS,
            _ => [INTEGERS, FLOATS, STRINGS, KEYS, VECTORS, ROTATIONS, LISTS][usize::from(ty.code()) - 1],
        };
        let pattern = self.pick(patterns);
        format!("({})", self.fill(pattern, depth - 1))
    }

    fn leaf(&mut self, ty: Type) -> String {
        match ty {
            _ if !self.one_in(3) => self.variable(ty, false),
            Type::Key => format!("((key){})", self.literal(ty)),
            _ => format!("({})", self.literal(ty)),
        }
    }

    /// What a global may be initialised with.
    pub(super) fn literal(&mut self, ty: Type) -> String {
        let mut several = |count, types: &[Type]| {
            let one = |_| {
                let ty = self.pick(types);
                self.literal(ty)
            };
            (0..count).map(one).collect::<Vec<_>>().join(", ")
        };
        match ty {
            Type::Vector => format!("<{}>", several(3, &[Type::Float])),
            Type::Rotation => format!("<{}>", several(4, &[Type::Float])),
            Type::Integer => self.pick(INTEGER_LITERALS).into(),
            Type::Float => self.pick(FLOAT_LITERALS).into(),
            Type::String | Type::Key => format!("\"{}\"", self.pick(TEXTS)),
            Type::List => {
                let types = [Type::Integer, Type::String, self.pick(&Type::ALL[..6])];
                let elements = (0..self.random.usize(..5)).map(|_| {
                    let ty = self.pick(&types);
                    self.literal(ty)
                });
                format!("[{}]", elements.collect::<Vec<_>>().join(", "))
            }
        }
    }

    pub(super) fn variable(&mut self, ty: Type, to_assign: bool) -> String {
        let fitting = self.variables.iter().filter(|it| it.ty == ty && (it.is_assignable || !to_assign));
        let names: Vec<_> = fitting.map(|variable| variable.name.clone()).collect();
        // The latest are the innermost, which loops and branches most need to be tried on.
        let start = if self.one_in(2) { 0 } else { names.len().saturating_sub(2) };
        self.pick(&names[start..])
    }

    /// An expression whose value is no longer than what variables hold already, or than a small constant.
    pub(super) fn storable(&mut self, ty: Type, depth: usize) -> String {
        match ty {
            Type::String | Type::List if depth == 0 || self.one_in(2) => self.leaf(ty),
            Type::String => {
                format!("llGetSubString({}, 0, {})", self.expression(ty, depth), self.pick(&[6, 7, 20]))
            }
            Type::List => format!("llList2List({}, 0, 5)", self.expression(ty, depth)),
            _ => self.expression(ty, depth),
        }
    }

    /// An argument or a result, which may be converted, and may grow a little with each call.
    pub(super) fn passed(&mut self, ty: Type, depth: usize) -> String {
        match (ty, self.random.usize(..8)) {
            (Type::Float, 0) => self.expression(Type::Integer, depth),
            (Type::String, 0) => self.expression(Type::Key, depth),
            (Type::Key, 0) => self.storable(Type::String, depth),
            (Type::String, 1..4) => self.fill("$x + \"é\"", depth),
            (Type::List, 1..4) => self.fill("$y + [$i]", depth),
            _ => self.storable(ty, depth),
        }
    }

    pub(super) fn condition(&mut self, depth: usize) -> String {
        if self.one_in(4) {
            let ty = self.any_type();
            return self.expression(ty, depth);
        }
        let pattern = self.pick(COMPARISONS);
        self.fill(pattern, depth)
    }

    /// A call of a function with that result, if there is one that the body can afford.
    pub(super) fn call(&mut self, result: Option<Type>, depth: usize) -> Option<String> {
        if let Some((itself, left @ 1..)) = &mut self.body.recursion
            && itself.result == result
            && self.body.rounds == 1
        {
            *left -= 1;
            let (itself, step) = (itself.clone(), self.random.usize(1..3));
            return Some(self.call_with_depth(&itself, Some(format!("depth - {step}")), depth));
        }
        let affordable = self.body.budget.saturating_sub(self.body.cost) / self.body.rounds;
        let fitting = self.functions.iter().filter(|it| it.result == result && it.cost <= affordable);
        let function = self.random.choice(fitting.collect::<Vec<_>>())?.clone();
        self.body.cost += function.cost * self.body.rounds;
        let first = function.is_recursive.then(|| match self.one_in(2) {
            true => DEEPEST.to_string(),
            false => format!("{} & {DEEPEST}", self.leaf(Type::Integer)),
        });
        Some(self.call_with_depth(&function, first, depth))
    }

    pub(super) fn call_with_depth(
        &mut self,
        function: &Function,
        first: Option<String>,
        depth: usize,
    ) -> String {
        let arguments = first.into_iter().chain(function.parameters.iter().map(|&ty| self.passed(ty, depth)));
        format!("{}({})", function.name, arguments.collect::<Vec<_>>().join(", "))
    }

    /// Replaces a pattern's placeholders by expressions of that depth.
    pub(super) fn fill(&mut self, pattern: &str, depth: usize) -> String {
        let mut bound: Vec<(char, String)> = Vec::new();
        let mut pieces = pattern.split('$');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let letter = piece.chars().next().unwrap();
            let earlier = bound.iter().find(|(bound, _)| *bound == letter).map(|(_, text)| text.clone());
            let filling = earlier.unwrap_or_else(|| self.placeholder(letter, depth));
            text += &filling;
            text += &piece[1..];
            if letter.is_ascii_uppercase() || letter == 'n' {
                bound.push((letter, filling));
            }
        }
        text
    }

    fn placeholder(&mut self, letter: char, depth: usize) -> String {
        match letter {
            'x' => self.storable(Type::String, depth),
            'y' => self.storable(Type::List, depth),
            'a' => {
                let ty = Some(self.any_type()).filter(|&ty| ty != Type::List);
                self.storable(ty.unwrap_or(Type::String), depth)
            }
            'c' => self.condition(depth),
            'd' if self.one_in(12) => self.expression(Type::Integer, depth),
            'd' if self.one_in(3) => self.fill("($i | 1)", depth),
            'd' => self.pick(&["1", "2", "3", "7", "8", "10", "(-1)", "(-4)", "65536", "0x80000000"]).into(),
            'e' if self.one_in(8) => self.expression(Type::Float, depth),
            'e' => self.pick(&["1.0", "2.0", "3.0", "0.1", "(-0.5)", "1e-30"]).into(),
            'm' if self.one_in(3) => self.fill("$R.", 0) + self.pick(&["x", "y", "z", "s"]),
            'm' => self.fill("$V.", 0) + self.pick(&["x", "y", "z"]),
            'n' if self.one_in(2) => {
                self.pick(&["0", "0", "1", "2", "3", "6", "7", "(-1)", "(-2)", "(-9)"]).into()
            }
            'n' if self.one_in(2) => self.fill("($i % 5)", 0),
            'n' => self.variable(Type::Integer, false),
            't' => self.literal(Type::String),
            _ => {
                let ty = Type::ALL.into_iter().find(|ty| ty.name().starts_with(letter.to_ascii_lowercase()));
                match letter.is_ascii_uppercase() {
                    true => self.variable(ty.unwrap(), true),
                    false => self.expression(ty.unwrap(), depth),
                }
            }
        }
    }
}
