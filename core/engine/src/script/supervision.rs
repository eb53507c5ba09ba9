//! What a host does to a script from above: holding its clocks, changing its limit, and letting a builtin
//! that it only wanted to see go ahead.

use std::time::Duration;

use lunatik_lso::{BuiltinRef, Event, Value};
use lunatik_value::Meter;

use super::arguments::coerce_all;
use super::driver::call_checked;
use super::pure::compute;
use super::{Fuel, Host, MAX_MEMORY_LIMIT, Script, Service, Status, Wait, since};
use crate::fault::FaultKind;
use crate::lift::inline_builtin;
use crate::routine::Routine;

impl Script {
    /// The builtin whose answer it waits for.
    #[inline]
    pub fn awaited(&self) -> Option<BuiltinRef> {
        if let Wait::Answer(builtin, _) = self.activity.as_ref()?.wait { Some(builtin) } else { None }
    }

    /// Leaves the awaited builtin's arguments with the script, so that they are [saved](Self::save) with it.
    /// [`run`](Self::run) does so by itself; after [`resume`](Self::resume), a host that will answer later
    /// does. Values that are not that builtin's arguments are ignored.
    pub fn keep_arguments(&mut self, arguments: &[Value]) {
        if let Some(Wait::Answer(builtin, kept)) = self.activity.as_mut().map(|activity| &mut activity.wait) {
            let types = &self.program.image().builtin_signature(*builtin).parameters;
            *kept = coerce_all(arguments, types, &String::new).ok().or(kept.take());
        }
    }

    /// The awaited builtin's arguments, if they were [kept](Self::keep_arguments).
    pub fn awaited_arguments(&self) -> Option<&[Value]> {
        if let Wait::Answer(_, kept) = &self.activity.as_ref()?.wait { kept.as_deref() } else { None }
    }

    /// Queues `changed(bits)` for a script that has arrived, if it handles that. A full queue takes it too, and
    /// one that is half full merges it into a `changed` that waits, so that moves do not crowd out events.
    pub fn announce(&mut self, bits: i32) {
        if self.fault.is_none() && self.handler(Event::CHANGED).is_some() {
            self.queue.announce(bits);
        }
    }

    /// Stops its clocks. Until [`unpause`](Self::unpause), it must not be run or asked when it wakes.
    pub fn pause(&mut self, now: Duration) {
        self.move_times(now, |time| time.saturating_sub(now));
    }

    /// Lets its sleep, its timer and `llGetTime` go on from where they were.
    pub fn unpause(&mut self, now: Duration) {
        self.move_times(now, |left| now + left);
    }

    fn move_times(&mut self, now: Duration, change: impl Fn(Duration) -> Duration) {
        // The origin and the time since it turn into each other.
        self.time_origin = self.time_origin.map(|time| since(time, now));
        let sleep = self.activity.as_mut().and_then(|activity| match &mut activity.wait {
            Wait::Until(end, _) => Some(end),
            _ => None,
        });
        let others = [
            self.timer.as_mut().map(|timer| &mut timer.due),
            self.extras.as_mut().map(|extras| &mut extras.next_event_at),
        ];
        others.into_iter().chain([sleep]).flatten().for_each(|time| *time = change(*time));
    }

    /// Gives it another memory limit. If it holds more, it faults when it next runs.
    pub fn set_memory_limit(&mut self, limit: u32) {
        let limit = limit.min(MAX_MEMORY_LIMIT);
        self.room += i64::from(limit) - i64::from(self.memory_limit);
        (self.memory_limit, self.memory_ceiling) = (limit, limit);
    }

    /// Answers the awaited builtin as the engine would if it were not [hosted](crate::Options::hosted).
    /// `None` if the engine has no such builtin, or these are not its arguments. An error is why the script
    /// cannot go on.
    pub fn perform(
        &mut self,
        arguments: &[Value],
        host: &mut dyn Host,
        fuel: &mut Fuel,
    ) -> Option<Result<(), Status>> {
        let BuiltinRef::Standard(builtin) = self.awaited()? else { return None };
        let signature = builtin.signature();
        if !arguments.iter().map(Value::ty).eq(signature.parameters.iter().copied()) {
            return None;
        }
        let wait = match (Service::cached(builtin), inline_builtin(builtin)) {
            (Some(Service::Checked), _) => {
                call_checked(builtin, arguments, self.program.image().dialect(), host, fuel)
            }
            (Some(service), _) => return Some(self.serve(service, arguments, host)),
            (None, op) => {
                // The arguments are copies, so they get as much room again as the script has.
                let meter = Meter::new(
                    2 * i64::from(self.memory_limit) + self.program.image().bytes().len() as i64,
                    fuel.0,
                );
                let (op, result_type) = (op?, signature.result?);
                let result =
                    meter.install(|| compute(op, arguments, result_type, |it| self.hidden_arguments(it)));
                fuel.0 = meter.fuel.get();
                match result.filter(|_| meter.room.get() >= 0) {
                    None => return Some(Err(self.stop_on(FaultKind::Memory))),
                    result => Wait::Delay(None, result),
                }
            }
        };
        self.activity.as_mut()?.wait = wait;
        Some(Ok(()))
    }

    /// What lifted code passes after the script's own arguments.
    fn hidden_arguments(&mut self, routine: Routine) -> Vec<u64> {
        match self.program.module.globals.draws.filter(|_| routine.is_random()) {
            Some(first) => {
                let halves = &mut self.globals[first as usize..];
                let draw = (halves[1] << 32 | u64::from(halves[0] as u32)).wrapping_add(1);
                halves.copy_from_slice(&[draw, draw >> 32]);
                halves.to_vec()
            }
            None => {
                routine.wants_dialect().then(|| self.program.image().dialect() as u64).into_iter().collect()
            }
        }
    }
}
