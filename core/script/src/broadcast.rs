//! One of LSL's events for any number of scripts. Its arguments are checked once, and their queues share them.

use lunatik_lso::{Event, Type, Value};
use lunatik_value::{Packet, ValueRef};

use crate::arguments::{Arguments, coerce};

/// What [`Script::post_broadcast`](crate::Script::post_broadcast) takes.
pub struct Broadcast {
    pub(crate) event: Event,
    pub(crate) arguments: Arguments,
}

impl Broadcast {
    /// Gives `None` if the arguments do not suit the event, or the detail is no list.
    pub fn new(event: Event, arguments: &mut [Value], mut detail: Option<Value>) -> Option<Self> {
        let types = &event.signature().parameters;
        let mut pairs = arguments.iter_mut().zip(types).chain(detail.iter_mut().zip([&Type::List]));
        if !pairs.all(|(value, &ty)| coerce(value, ty).is_ok()) || arguments.len() != types.len() {
            return None;
        }
        let general = || Arguments::general((*arguments).into(), false);
        let arguments = match detail {
            Some(detail) => Arguments::with_detail(arguments, detail),
            None => Arguments::words(arguments, types).unwrap_or_else(general),
        };
        Some(Self { event, arguments })
    }

    /// The same, faster, for an event of integers and texts. The types must be exactly the event's.
    #[inline(always)]
    pub fn packed<const N: usize>(event: Event, arguments: [ValueRef; N]) -> Option<Self> {
        if event.signature().parameters != arguments.map(|value| value.ty()) {
            return None;
        }
        let length = |value| if let ValueRef::String(it) | ValueRef::Key(it) = value { it.len() } else { 0 };
        let bytes = arguments.into_iter().map(length).sum::<usize>().try_into().ok()?;
        Some(Self { event, arguments: Arguments::Packet(Packet::new(&arguments)?, bytes) })
    }

    /// Which event it is.
    #[inline]
    pub fn event(&self) -> Event {
        self.event
    }

    /// What its texts and lists hold.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.arguments.bytes() as usize
    }

    /// Copies of its arguments, and of its detail.
    pub fn values(&self) -> (Vec<Value>, Option<Value>) {
        (
            self.arguments.values(&self.event.signature().parameters).into_vec(),
            self.arguments.detail().cloned(),
        )
    }
}
