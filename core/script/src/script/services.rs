//! The host calls that need no host's answer: `print`, and builtins about the script's own clocks, timer and memory.

use std::time::Duration;

use lunatik_ir::routine::Routine;
use lunatik_ir::{Op, unmetered};
use lunatik_library::cast::print_item;
use lunatik_library::checked::{self, Checked};
use lunatik_library::list::NULL_KEY;
use lunatik_lso::{Builtin, BuiltinRef, Event, Value};
use lunatik_value::{Item, Meter};

use super::{Script, Step};
use crate::activity::{Job, Wait};
use crate::calendar;
use crate::fault::FaultKind;
use crate::host::{Fuel, Host};
use crate::pure::compute;
use crate::service::Service;
use crate::status::Status;
use crate::time::{Timer, forced_delay, since, wait_of};

/// The texts of a list that is printed may come to this, or to the script's memory limit if that is more.
const PRINTED_LIST_BYTES: usize = 16 << 20;
const PROFILE_SCRIPT_MEMORY: i32 = 1;

/// Serves a script whose code has halted at a host call.
pub(super) struct Services<'a> {
    pub script: &'a mut Script,
    pub host: &'a mut dyn Host,
    pub fuel: &'a mut Fuel,
}

impl Services<'_> {
    pub fn serve(&mut self, service: Service, builtin: Builtin, arguments: &[Value]) -> Step {
        let wait = match (service, arguments) {
            (Service::ResetScript, _) => {
                let is_call = self.script.activity.as_ref().is_some_and(|it| matches!(it.job, Job::Call(_)));
                self.script.reset_once_a_frame(self.host.now());
                return Err(if is_call { Status::Interrupted } else { Status::Done });
            }
            (Service::Sleep, &[Value::Float(seconds)]) => Wait::Delay(wait_of(seconds), None),
            (Service::Checked, _) => {
                let Checked { result, complaint, fuel } =
                    unmetered(|| checked::call(builtin.name(), arguments));
                complaint.inspect(|complaint| {
                    self.host.warn(complaint, self.script.location(), self.script.program.image())
                });
                self.fuel.spend(fuel);
                let delay =
                    forced_delay(BuiltinRef::Standard(builtin), self.script.program.image().dialect());
                return self.answer(delay, result);
            }
            _ => Wait::Delay(None, self.provide(service, arguments)),
        };
        self.script.activity.as_mut().expect("a frame waits").set_plain_wait(wait);
        Ok(())
    }

    fn answer(&mut self, delay: Option<Duration>, result: Value) -> Step {
        self.script.activity.as_mut().expect("a frame waits").wait_for(Wait::Delay(delay, Some(result)));
        Ok(())
    }

    /// Answers a hosted builtin as if it were not, on plain copies of its arguments. `None` if it needs a host.
    pub fn perform(&mut self, builtin: Builtin, arguments: &[Value]) -> Option<Step> {
        if let Some(service) = Service::cached(builtin) {
            return Some(self.serve(service, builtin, arguments));
        }
        let (op, result_type) = (Op::of_builtin(builtin)?, builtin.signature().result?);
        // The copies get as much memory again as the script has.
        let bytes =
            2 * i64::from(self.script.memory.limit) + self.script.program.image().bytes().len() as i64;
        let meter = Meter::new(bytes, self.fuel.0);
        let result = meter.install(|| compute(op, arguments, result_type, |it| self.hidden_arguments(it)));
        self.fuel.0 = meter.fuel.get();
        Some(match (meter.revive(), result) {
            (None, Some(result)) => self.answer(None, result),
            (why, _) => Err(self.script.stop_on(why.map_or(FaultKind::Memory, Into::into))),
        })
    }

    /// What lifted code passes after the script's own arguments.
    fn hidden_arguments(&mut self, routine: Routine) -> Vec<u64> {
        let (globals, module) = (&mut self.script.globals, self.script.program.module());
        let draw =
            globals.draws(&module.globals).filter(|_| routine.is_random()).map(|it| it.wrapping_add(1));
        globals.set_draws(&module.globals, draw);
        let dialect = routine.wants_dialect().then(|| module.image().dialect() as u64);
        draw.into_iter().flat_map(|draw| [draw, draw >> 32]).chain(dialect).collect()
    }

    pub fn print(&mut self, value: &Value) -> Step {
        match value {
            Value::String(text) | Value::Key(text) => self.host.print(text),
            Value::List(items) => {
                // A list can hold one text so often that printing it would never end.
                let bytes = value.text_bytes();
                if bytes > PRINTED_LIST_BYTES.max(self.script.memory.limit as usize) {
                    return Err(self.script.stop_on(FaultKind::Memory));
                }
                self.fuel.spend(bytes as u32);
                self.host.print("list");
                items.iter().try_for_each(|item| self.print(item))?;
            }
            number => unmetered(|| print_item(&Item::copy_of(number)?, |line| self.host.print(line)))
                .expect("a number's text is short"),
        }
        Ok(())
    }

    /// Does a service that lets the script go on at once, and gives its result.
    fn provide(&mut self, service: Service, arguments: &[Value]) -> Option<Value> {
        let Self { script, host, .. } = self;
        Some(match (service, arguments) {
            (Service::SetTimerEvent, &[Value::Float(seconds)]) => {
                if let Some(interval) = wait_of(seconds) {
                    script.rare.make().timer = Some(Timer { interval, due: host.now() + interval });
                } else {
                    script.rare.get_mut().into_iter().for_each(|rare| rare.timer = None);
                    script.withdraw(Event::TIMER);
                }
                return None;
            }
            (Service::GetTime | Service::ResetTime | Service::GetAndResetTime, []) => {
                let now = host.now();
                let elapsed = script.rare.time_origin().map_or(0, |origin| since(origin, now).max(0));
                let seconds = Duration::from_nanos(elapsed as u64).as_secs_f32();
                if service != Service::GetTime {
                    script.rare.make().time_origin = Some(since(0, now));
                }
                return service.reads_time().then_some(Value::Float(seconds));
            }
            (Service::GetUnixTime, []) => Value::Integer(host.unix_time().as_secs() as i32),
            (Service::GetDate, []) => Value::String(calendar::date(host.unix_time()).into()),
            (Service::GetTimestamp, []) => Value::String(calendar::timestamp(host.unix_time()).into()),
            (Service::GetGmtClock, []) => Value::Float(calendar::greenwich_clock(host.unix_time())),
            (Service::GetWallclock, []) => Value::Float(calendar::pacific_clock(host.unix_time())),
            (Service::GetTimeOfDay | Service::GetRegionTimeOfDay, []) => {
                Value::Float(calendar::region_clock(host.unix_time()))
            }
            (Service::MinEventDelay, &[Value::Float(seconds)]) => {
                script.extras.get_or_insert_default().event_delay = wait_of(seconds);
                return None;
            }
            // Only a host can grant a permission, and one that does replaces these two.
            (Service::GetPermissions, []) => Value::Integer(0),
            (Service::GetPermissionsKey, []) => Value::Key(NULL_KEY.into()),
            (Service::ScriptProfiler, &[Value::Integer(flags)]) => {
                let (used, extras) = (script.memory_used(), script.extras.get_or_insert_default());
                extras.is_profiling = flags & PROFILE_SCRIPT_MEMORY != 0;
                if extras.is_profiling {
                    extras.peak_memory = used;
                }
                return None;
            }
            (Service::GetPeakMemory, []) => {
                Value::Integer(script.extras.as_ref().map_or(0, |extras| extras.peak_memory) as i32)
            }
            (Service::GetScriptName, []) => Value::String(script.name.clone()),
            (Service::GetStartParameter, []) => Value::Integer(script.program.image().start_parameter()),
            (Service::GetFreeMemory, []) => {
                Value::Integer(script.memory.limit.saturating_sub(script.memory_used()) as i32)
            }
            (Service::GetUsedMemory, []) => Value::Integer(script.memory_used() as i32),
            (Service::GetMemoryLimit, []) => Value::Integer(script.memory.limit as i32),
            (Service::SetMemoryLimit, &[Value::Integer(limit)]) => {
                let is_allowed = (script.memory_used()..=script.memory.ceiling).contains(&(limit as u32));
                if is_allowed {
                    script.memory.set_limit(limit as u32);
                }
                Value::Integer(is_allowed.into())
            }
            _ => unreachable!("the verifier checked the arguments of {service:?}"),
        })
    }
}
