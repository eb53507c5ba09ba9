//! Which builtins a script's driver answers itself.

use std::sync::OnceLock;

use lunatik_ir::Op;
use lunatik_library::checked;
use lunatik_lso::{Builtin, BuiltinRef};
use lunatik_vm::Program;

/// Whether that builtin needs no host. Any other goes to the [host](crate::Host::bind).
pub fn implements(builtin: Builtin) -> bool {
    Op::of_builtin(builtin).is_some() || Service::of(builtin).is_some()
}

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

static BY_NUMBER: OnceLock<Vec<Option<Service>>> = OnceLock::new();

impl Service {
    /// As [`of`](Self::of), from a table.
    #[inline]
    pub(crate) fn cached(builtin: Builtin) -> Option<Self> {
        BY_NUMBER.get_or_init(|| {
            let last = Builtin::all().next_back().map_or(0, Builtin::number);
            (0..=last).map(|number| Builtin::by_number(number).and_then(Service::of)).collect()
        })[usize::from(builtin.number())]
    }

    /// The service that answers that builtin in a program, unless its host does.
    #[inline(always)]
    pub(crate) fn serving(builtin: BuiltinRef, program: &Program) -> Option<Self> {
        let BuiltinRef::Standard(builtin) = builtin else { return None };
        Self::cached(builtin).filter(|_| !program.options().hosted.contains(&builtin))
    }

    pub fn reads_time(self) -> bool {
        matches!(self, Self::GetTime | Self::GetAndResetTime)
    }
}
