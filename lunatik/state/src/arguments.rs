//! Finds functions and globals by the names that users give, and reads arguments from text.

use lunatik_base::{Error, Result};
use lunatik_library::plain;
use lunatik_lso::{Image, Type, Value};

/// How a user picks a function or a global: an image without names has only numbers.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    Name(&'a str),
    Number(i64),
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Self {
        text.parse().map_or(Self::Name(text), Self::Number)
    }

    pub fn function(self, script: &str, image: &Image) -> Result<u32> {
        self.find(script, "function", image.functions().iter().map(|function| &*function.name))
            .map(|n| n as u32)
    }

    pub fn global(self, script: &str, image: &Image) -> Result<usize> {
        self.find(script, "global", image.globals().iter().map(|global| &*global.name))
    }

    fn find<'n>(
        self,
        script: &str,
        what: &str,
        names: impl ExactSizeIterator<Item = &'n str> + Clone,
    ) -> Result<usize> {
        let found = match self {
            Self::Name(name) => names.clone().position(|candidate| candidate == name && !name.is_empty()),
            Self::Number(number) => usize::try_from(number).ok().filter(|&number| number < names.len()),
        };
        found.ok_or_else(|| {
            let hint = match names.len() {
                0 => "it has none".into(),
                count if names.clone().all(str::is_empty) => {
                    format!("its image has no names, so give a number from 0 to {}", count - 1)
                }
                count => format!("give a name, or a number from 0 to {}", count - 1),
            };
            Error::Argument(format!("{script} has no {what} {self}; {hint}"))
        })
    }
}

impl std::fmt::Display for Selector<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Name(name) => write!(formatter, "{name:?}"),
            Self::Number(number) => write!(formatter, "{number}"),
        }
    }
}

/// Converts one argument for each parameter. `callee` is asked for its name only on failure.
pub fn convert<A, E: std::fmt::Display>(
    callee: impl Fn() -> String,
    parameters: &[Type],
    arguments: &[A],
    mut convert: impl FnMut(&A, Type) -> Result<Value, E>,
) -> Result<Vec<Value>> {
    if parameters.len() != arguments.len() {
        let types = parameters.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let wanted = match parameters.len() {
            0 => "no arguments".into(),
            1 => format!("1 argument ({types})"),
            count => format!("{count} arguments ({types})"),
        };
        let reason = format!("{} takes {wanted}, but was given {}", callee(), arguments.len());
        return Err(Error::Argument(reason));
    }
    let mut values = Vec::with_capacity(arguments.len());
    for (argument, &ty) in arguments.iter().zip(parameters) {
        let number = values.len() + 1;
        let refuse = |error| Error::Argument(format!("argument {number} of {}: {error}", callee()));
        values.push(convert(argument, ty).map_err(refuse)?);
    }
    Ok(values)
}

/// Reads command-line arguments by their parameters' types.
pub fn parse(callee: impl Fn() -> String, parameters: &[Type], arguments: &[String]) -> Result<Vec<Value>> {
    convert(callee, parameters, arguments, |text, ty| plain::parse(text, ty))
}
