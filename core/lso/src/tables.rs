//! The builtins and the events, read from `tables/*.tsv`, which are compiled in.
//!
//! A `Builtin` or `Event` always names a row, so its accessors cannot fail. The first use only
//! splits the rows; a builtin's signature is built when someone asks for it.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use crate::{Dialect, Signature, Type};

/// What a builtin needs from its surroundings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// Only its arguments.
    Pure,
    /// Time or randomness.
    Clock,
    /// The calling script's own engine.
    Script,
    /// A store of prims, inventory, chat, HTTP and the like.
    Object,
    /// Physics, land or real avatars.
    World,
}

impl Class {
    const ALL: [Class; 5] = [Class::Pure, Class::Clock, Class::Script, Class::Object, Class::World];

    /// The class's name in the table.
    pub const fn name(self) -> &'static str {
        match self {
            Class::Pure => "pure",
            Class::Clock => "clock",
            Class::Script => "script",
            Class::Object => "object",
            Class::World => "world",
        }
    }
}

show_by_name!(Class: Display);

struct BuiltinRow {
    name: &'static str,
    result: &'static str,
    parameters: &'static str,
    /// By [`Dialect`]: lso, then mono.
    delay_seconds: [f32; 2],
    class: Class,
    signature: OnceLock<Signature>,
}

static BUILTINS: LazyLock<Vec<Option<BuiltinRow>>> = LazyLock::new(|| {
    let mut by_number = Vec::new();
    for [number, name, result, parameters, delay, _energy, _flags, class] in
        rows(include_str!("../tables/functions.tsv"))
    {
        let number: usize = number.parse().expect("a builtin's number");
        by_number.resize_with(by_number.len().max(number + 1), || None);
        let delay = delay.parse().expect("a builtin's delay");
        let delay_seconds = if name == "llTextBox" { [1.0, 0.0] } else { [delay; 2] };
        let class = Class::ALL.into_iter().find(|known| known.name() == class).expect("a builtin's class");
        let signature = OnceLock::new();
        by_number[number] = Some(BuiltinRow { name, result, parameters, delay_seconds, class, signature });
    }
    by_number
});

static BUILTINS_BY_NAME: LazyLock<FxHashMap<&'static str, Builtin>> =
    LazyLock::new(|| Builtin::all().map(|builtin| (builtin.name(), builtin)).collect());

/// The rows are in the order of their bits, without gaps.
static EVENTS: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    rows(include_str!("../tables/events.tsv"))
        .map(|[_bit, name, parameters]| signature(name, "-", parameters))
        .collect()
});

/// The first `N` cells of each row below the header.
fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    table.lines().skip(1).map(|row| {
        let mut cells = row.split('\t');
        std::array::from_fn(|_| cells.next().expect("a full row"))
    })
}

fn signature(name: &str, result: &str, parameters: &str) -> Signature {
    let (parameters, parameter_names) = parameters
        .split(", ")
        .filter_map(|parameter| parameter.split_once(' '))
        .map(|(ty, name)| (Type::from_name(ty).expect("a parameter's type"), name.to_owned()))
        .unzip();
    Signature { name: name.to_owned(), parameters, parameter_names, result: Type::from_name(result) }
}

/// One of the `ll*` functions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Builtin(u16);

impl Builtin {
    /// The builtin that LSL calls `name`.
    pub fn by_name(name: &str) -> Option<Builtin> {
        BUILTINS_BY_NAME.get(name).copied()
    }

    /// The builtin that `CALLLIB number` calls.
    #[inline]
    pub fn by_number(number: u16) -> Option<Builtin> {
        BUILTINS.get(usize::from(number))?.as_ref().map(|_| Builtin(number))
    }

    /// Every builtin, by ascending number. The numbers have gaps.
    pub fn all() -> impl DoubleEndedIterator<Item = Builtin> + Clone {
        (0..BUILTINS.len() as u16).filter_map(Builtin::by_number)
    }

    /// The operand of CALLLIB that calls it.
    pub const fn number(self) -> u16 {
        self.0
    }

    /// Its name in LSL.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// Its parameters and result.
    #[inline]
    pub fn signature(self) -> &'static Signature {
        let row = self.row();
        row.signature.get_or_init(|| signature(row.name, row.result, row.parameters))
    }

    /// How long the script sleeps after calling it.
    #[inline]
    pub fn delay_seconds(self, dialect: Dialect) -> f32 {
        self.row().delay_seconds[dialect as usize]
    }

    /// What it needs from its surroundings.
    pub fn class(self) -> Class {
        self.row().class
    }

    #[inline]
    fn row(self) -> &'static BuiltinRow {
        BUILTINS[usize::from(self.0)].as_ref().expect("a Builtin is made only from a row")
    }
}

show_by_name!(Builtin: Display, Debug);

/// An event that an LSL state may handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Event(u8);

include!(concat!(env!("OUT_DIR"), "/events.rs"));

impl Event {
    /// The event that LSL calls `name`.
    pub fn by_name(name: &str) -> Option<Event> {
        Event::all().find(|event| event.name() == name)
    }

    /// The event with this bit number in a state's mask.
    pub fn by_bit(bit: u8) -> Option<Event> {
        (usize::from(bit) < EVENTS.len()).then_some(Event(bit))
    }

    /// Every event, by ascending bit.
    pub fn all() -> impl DoubleEndedIterator<Item = Event> + ExactSizeIterator + Clone {
        (0..EVENTS.len() as u8).map(Event)
    }

    /// Its bit number in a state's mask, below 64.
    pub const fn bit(self) -> u8 {
        self.0
    }

    /// Its name in LSL.
    pub fn name(self) -> &'static str {
        &self.signature().name
    }

    /// Its parameters.
    #[inline]
    pub fn signature(self) -> &'static Signature {
        &EVENTS[usize::from(self.0)]
    }
}

show_by_name!(Event: Display, Debug);
