//! One of LSL's events for any number of scripts. Its arguments are checked once, and their queues share them.

use lunatik_lso::{Event, Type, Value};

use crate::arguments::{Arguments, coerce};

/// What [`Script::post_broadcast`](crate::Script::post_broadcast) takes.
pub struct Broadcast {
    pub(crate) event: Event,
    pub(crate) arguments: Arguments,
}

impl Broadcast {
    /// Gives `None` if the arguments do not suit the event, or the detail is no list.
    #[inline]
    pub fn new<A>(event: Event, mut arguments: A, mut detail: Option<Value>) -> Option<Self>
    where
        A: AsMut<[Value]> + Into<std::sync::Arc<[Value]>>,
    {
        let (values, types) = (arguments.as_mut(), &event.signature().parameters);
        let suits = |(value, &ty): (&mut Value, &Type)| {
            (value.ty() == ty && ty != Type::List) || coerce(value, ty).is_ok()
        };
        let mut pairs = values.iter_mut().zip(types).chain(detail.iter_mut().zip([&Type::List]));
        if !pairs.all(suits) || values.len() != types.len() {
            return None;
        }
        let arguments = match detail {
            Some(detail) => Arguments::with_detail(values, detail),
            None => {
                Arguments::words(values, types).unwrap_or_else(|| Arguments::general(arguments.into(), false))
            }
        };
        Some(Self { event, arguments })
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
