//! What a script gets a box for only once it needs one, so that an idle script stays small. Unlike its
//! [extras](crate::extras), none of this slows its events.

use lunatik_lso::BodyId;
use lunatik_value::Constants;

use crate::arguments::Arguments;
use crate::fault::Fault;
use crate::time::Timer;

#[derive(Default)]
pub(crate) struct Parts {
    pub timer: Option<Timer>,
    /// When `llGetTime` was zero, in nanoseconds of the host's clock, which may be younger than the script.
    /// Not known until the script has started.
    pub time_origin: Option<i64>,
    pub fault: Option<Box<Fault>>,
    /// The call that is [urgent](crate::script::Urgent::Call).
    pub call: Option<(BodyId, Arguments)>,
    /// The constants of its record that its program could not take.
    pub constants: Option<Box<Constants>>,
}

#[derive(Default)]
pub(crate) struct Rare(Option<Box<Parts>>);

impl Rare {
    #[inline(always)]
    pub fn get(&self) -> Option<&Parts> {
        self.0.as_deref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut Parts> {
        self.0.as_deref_mut()
    }

    /// Makes the box if there is none.
    pub fn make(&mut self) -> &mut Parts {
        self.0.get_or_insert_default()
    }

    #[inline(always)]
    pub fn timer(&self) -> Option<&Timer> {
        self.get()?.timer.as_ref()
    }

    #[inline(always)]
    pub fn timer_mut(&mut self) -> Option<&mut Timer> {
        self.get_mut()?.timer.as_mut()
    }

    pub fn time_origin(&self) -> Option<i64> {
        self.get()?.time_origin
    }

    #[inline(always)]
    pub fn fault(&self) -> Option<&Fault> {
        self.get()?.fault.as_deref()
    }

    /// About the bytes that it keeps allocated.
    #[inline(always)]
    pub fn footprint(&self) -> usize {
        #[inline(never)]
        fn of_contents(Parts { fault, call, constants, .. }: &Parts) -> usize {
            constants.as_ref().map_or(0, |it| size_of_val(&**it) + it.footprint())
                + fault.as_ref().map_or(0, |fault| fault.footprint())
                + call.as_ref().map_or(0, |(_, arguments)| arguments.footprint())
        }
        self.get().map_or(0, |parts| match parts {
            Parts { fault: None, call: None, constants: None, .. } => size_of::<Parts>(),
            _ => size_of::<Parts>() + of_contents(parts),
        })
    }
}
