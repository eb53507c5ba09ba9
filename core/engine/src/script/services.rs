//! The builtins that are about the script itself: its clocks, its timer and its memory.

use std::sync::LazyLock;
use std::time::Duration;

use lunatik_library::checked;
use lunatik_library::list::NULL_KEY;
use lunatik_lso::{Builtin, BuiltinRef, Event, Value};

use super::queue::{Timer, wait_of};
use super::{Host, Script, calendar, since};
use crate::program::Program;

const PROFILE_SCRIPT_MEMORY: i32 = 1;

macro_rules! services {
    ($($name:ident $builtin:literal,)*) => {
        /// A builtin that the driver answers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Service {
            $($name,)*
            /// A pure one that may complain, or has a forced delay.
            Checked,
        }

        impl Service {
            pub fn of(builtin: Builtin) -> Option<Self> {
                match builtin.name() {
                    $($builtin => Some(Self::$name),)*
                    name => checked::NAMES.contains(&name).then_some(Self::Checked),
                }
            }
        }
    };
}

services! {
    Sleep "llSleep",
    ResetScript "llResetScript",
    SetTimerEvent "llSetTimerEvent",
    GetTime "llGetTime",
    ResetTime "llResetTime",
    GetAndResetTime "llGetAndResetTime",
    GetUnixTime "llGetUnixTime",
    GetDate "llGetDate",
    GetTimestamp "llGetTimestamp",
    GetGmtClock "llGetGMTclock",
    GetWallclock "llGetWallclock",
    GetTimeOfDay "llGetTimeOfDay",
    GetRegionTimeOfDay "llGetRegionTimeOfDay",
    MinEventDelay "llMinEventDelay",
    GetPermissions "llGetPermissions",
    GetPermissionsKey "llGetPermissionsKey",
    ScriptProfiler "llScriptProfiler",
    GetPeakMemory "llGetSPMaxMemory",
    GetScriptName "llGetScriptName",
    GetStartParameter "llGetStartParameter",
    GetFreeMemory "llGetFreeMemory",
    GetUsedMemory "llGetUsedMemory",
    GetMemoryLimit "llGetMemoryLimit",
    SetMemoryLimit "llSetMemoryLimit",
}

impl Service {
    /// As [`of`](Self::of), from a table, for each call of a builtin.
    #[inline]
    pub(super) fn cached(builtin: Builtin) -> Option<Self> {
        static BY_NUMBER: LazyLock<Vec<Option<Service>>> = LazyLock::new(|| {
            let last = Builtin::all().next_back().map_or(0, Builtin::number);
            (0..=last).map(|number| Builtin::by_number(number).and_then(Service::of)).collect()
        });
        BY_NUMBER[usize::from(builtin.number())]
    }

    /// The service that answers that builtin in a program, unless its host does.
    #[inline(always)]
    pub(super) fn serving(builtin: BuiltinRef, program: &Program) -> Option<Self> {
        let BuiltinRef::Standard(builtin) = builtin else { return None };
        Self::cached(builtin).filter(|_| !program.options().hosted.contains(&builtin))
    }

    pub fn reads_time(self) -> bool {
        matches!(self, Self::GetTime | Self::GetAndResetTime)
    }
}

impl Script {
    /// Does a service that lets the script go on at once, and gives its result.
    pub(super) fn provide(
        &mut self,
        service: Service,
        arguments: &[Value],
        host: &mut dyn Host,
    ) -> Option<Value> {
        Some(match (service, arguments) {
            (Service::SetTimerEvent, &[Value::Float(seconds)]) => {
                self.timer = wait_of(seconds).map(|interval| Timer { interval, due: host.now() + interval });
                if self.timer.is_none() {
                    self.withdraw(Event::TIMER);
                }
                return None;
            }
            (Service::GetTime | Service::ResetTime | Service::GetAndResetTime, []) => {
                let now = host.now();
                let elapsed = self.time_origin.map_or(0, |origin| since(origin, now).max(0));
                let seconds = Duration::from_nanos(elapsed as u64).as_secs_f32();
                if service != Service::GetTime {
                    self.time_origin = Some(since(0, now));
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
                self.extras.get_or_insert_default().event_delay = wait_of(seconds);
                return None;
            }
            // Only a host can grant a permission, and one that does replaces these two.
            (Service::GetPermissions, []) => Value::Integer(0),
            (Service::GetPermissionsKey, []) => Value::Key(NULL_KEY.into()),
            (Service::ScriptProfiler, &[Value::Integer(flags)]) => {
                let (used, extras) = (self.memory_used(), self.extras.get_or_insert_default());
                extras.is_profiling = flags & PROFILE_SCRIPT_MEMORY != 0;
                if extras.is_profiling {
                    extras.peak_memory = used;
                }
                return None;
            }
            (Service::GetPeakMemory, []) => {
                Value::Integer(self.extras.as_ref().map_or(0, |extras| extras.peak_memory) as i32)
            }
            (Service::GetScriptName, []) => Value::String(self.name.clone()),
            (Service::GetStartParameter, []) => Value::Integer(self.program.image().start_parameter()),
            (Service::GetFreeMemory, []) => {
                Value::Integer(self.memory_limit.saturating_sub(self.memory_used()) as i32)
            }
            (Service::GetUsedMemory, []) => Value::Integer(self.memory_used() as i32),
            (Service::GetMemoryLimit, []) => Value::Integer(self.memory_limit as i32),
            (Service::SetMemoryLimit, &[Value::Integer(limit)]) => {
                let is_allowed = (self.memory_used()..=self.memory_ceiling).contains(&(limit as u32));
                if is_allowed {
                    self.balance.room += i64::from(limit) - i64::from(self.memory_limit);
                    self.memory_limit = limit as u32;
                }
                Value::Integer(is_allowed.into())
            }
            _ => unreachable!("the verifier checked the arguments of {service:?}"),
        })
    }
}
