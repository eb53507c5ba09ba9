//! What a host's glue adds to the language, and the notation in which it says so.

use std::collections::BTreeMap;
use std::fmt;

use lunatik_lso::{Builtin, Constant, Event, Limit, Signature, Type, Value};

use crate::lex::{self, Kind, MAX_NAME_BYTES};

/// The builtins, constants and events that a host declares. A script's own names hide them, and they hide LSL's
/// builtins and constants, other than `TRUE` and `FALSE`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declarations {
    /// By name.
    pub builtins: BTreeMap<String, Declared>,
    /// By name.
    pub constants: BTreeMap<String, Value>,
    /// By name.
    pub events: BTreeMap<String, Signature>,
}

impl Declarations {
    /// LSL's builtin of that name, unless one with other types is declared. With the same types it keeps its number,
    /// so that the image runs on any host.
    pub(crate) fn standard_builtin(&self, name: &str) -> Option<Builtin> {
        let differs = |Declared { signature, is_variadic }: &Declared, standard: &Signature| {
            *is_variadic
                || (&signature.parameters, signature.result) != (&standard.parameters, standard.result)
        };
        Builtin::by_name(name)
            .filter(|it| !self.builtins.get(name).is_some_and(|own| differs(own, it.signature())))
    }

    /// The value of a declared constant, or else of LSL's.
    pub(crate) fn constant(&self, name: &str) -> Option<Value> {
        self.constants.get(name).cloned().or_else(|| Constant::by_name(name).map(Constant::value))
    }
}

/// A builtin that glue declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// Its name, its fixed parameters and its result.
    pub signature: Signature,
    /// Whether more arguments, of any types, may follow the fixed ones.
    pub is_variadic: bool,
}

impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fixed = self.signature.to_string();
        let rest = match (self.is_variadic, self.signature.parameters.is_empty()) {
            (false, _) => "",
            (true, true) => "...",
            (true, false) => ", ...",
        };
        write!(f, "{}{rest})", fixed.trim_end_matches(')'))
    }
}

/// Reads `float hostLoad(integer cpu)` or `hostLog(string format, ...)`. Parameters need no names.
pub fn parse_signature(text: &str) -> Result<Declared, String> {
    read_signature(text).map_err(|cause| format!("{text:?} is not a signature: {cause}"))
}

fn read_signature(text: &str) -> Result<Declared, String> {
    let (head, rest) = text.split_once('(').ok_or("expected a name and then `(`")?;
    let list = rest.trim_end().strip_suffix(')').ok_or("expected `)` at the end")?;
    let (result, name) = match head.split_whitespace().collect::<Vec<_>>()[..] {
        [name] if Type::from_name(name).is_none() => (None, read_name(name)?),
        [result, name] => (Some(read_type(result)?), read_name(name)?),
        _ => return Err("expected a name, or a type and a name, before `(`".into()),
    };
    let mut list: Vec<&str> = list.split(',').map(str::trim).collect();
    if list == [""] {
        list.clear();
    }
    let is_variadic = list.pop_if(|last| *last == "...").is_some();
    if list.len() as u64 > Limit::Parameters.maximum() {
        return Err(format!("it has {}", Limit::Parameters));
    }
    let parameter = |text: &str| match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["..."] => Err("`...` must come last".into()),
        [ty] => Ok((read_type(ty)?, String::new())),
        [ty, name] => Ok((read_type(ty)?, read_name(name)?)),
        _ => Err(format!("expected a parameter's type and name, found {text:?}")),
    };
    let (parameters, parameter_names) = list.into_iter().map(parameter).collect::<Result<_, String>>()?;
    Ok(Declared { signature: Signature { name, parameters, parameter_names, result }, is_variadic })
}

fn read_type(word: &str) -> Result<Type, String> {
    Type::from_name(word).ok_or_else(|| format!("expected a type, found {word:?}"))
}

fn read_name(word: &str) -> Result<String, String> {
    let is_name = word.len() <= MAX_NAME_BYTES
        && word.bytes().all(lex::is_name_byte)
        && !word.starts_with(|first: char| first.is_ascii_digit());
    if is_name { Ok(word.into()) } else { Err(format!("expected a name, found {word:?}")) }
}

/// Whether `name` is a keyword, or a standard builtin, constant or event.
pub fn is_reserved(name: &str) -> bool {
    lex::word(name) != Kind::Name || Builtin::by_name(name).is_some() || Event::by_name(name).is_some()
}
