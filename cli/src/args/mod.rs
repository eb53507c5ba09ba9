//! The options and values that several commands take. Nothing here knows a command.

mod options;
mod values;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

pub use self::options::*;
pub use self::values::*;

/// The command's own arguments that the user typed, so that it can refuse one that it would ignore.
pub struct Given(Vec<Arg>);

impl Given {
    pub fn of(grammar: &Command, matches: &ArgMatches) -> Self {
        let (name, given) = matches.subcommand().expect("the grammar requires a command");
        let is_typed = |option: &&Arg| {
            let id = option.get_id().as_str();
            !option.is_global_set()
                && given.ids().any(|it| it == id)
                && given.value_source(id) == Some(ValueSource::CommandLine)
        };
        let options = grammar.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
        Self(options.filter(is_typed).cloned().collect())
    }

    /// The first whose id is not among `allowed`.
    pub fn other_than(&self, allowed: &[&str]) -> Option<&Arg> {
        self.0.iter().find(|option| !allowed.contains(&option.get_id().as_str()))
    }
}
