//! The observer that finds a script's peak of memory, and gives its runs to a [`Sampler`].

use lunatik_vm::{Execution, Halt, Sampler};

use crate::host::{Fuel, Host};
use crate::machine::Machine;
use crate::script::{Observer, Script, Step, drive};
use crate::status::Status;

struct Profiler<'a> {
    sampler: Option<&'a mut Sampler>,
    peak_memory: &'a mut u32,
    memory_limit: u32,
    /// When the last run ended.
    halted_at: u64,
}

impl Observer for Profiler<'_> {
    fn before_run(&mut self, script: &mut Script) -> Step {
        self.memory_limit = script.memory.limit;
        Ok(())
    }

    unsafe fn run(&mut self, execution: &mut Execution) -> Halt {
        let outermost = execution.fibre.frames().next().map_or(0, |frame| frame.stack);
        let mut at_stop = |Execution { fibre, context, .. }: &Execution| {
            let (meter, limit) = (&context.meter, i64::from(self.memory_limit));
            let least =
                (meter.least_available() - outermost).min(meter.available.get() - fibre.stack_bytes());
            *self.peak_memory = ((limit - least).clamp(0, limit) as u32).max(*self.peak_memory);
        };
        // SAFETY: the caller's promise; an observed handler has started before its first run.
        let halt = unsafe {
            match &mut self.sampler {
                Some(sampler) => sampler.run(execution, &mut at_stop),
                None => execution.run(),
            }
        };
        at_stop(execution);
        self.halted_at = self.sampler.as_ref().map_or(0, |sampler| sampler.processor_nanoseconds());
        halt
    }

    /// What the driver has done for a builtin is that builtin's time.
    fn after_run(&mut self, _: &mut Script, step: Step) -> Step {
        if let Some(sampler) = &mut self.sampler
            && let Some(account) = sampler.pending_builtin()
        {
            sampler.charge_interval(account, sampler.processor_nanoseconds() - self.halted_at);
        }
        step
    }
}

impl Script {
    /// As [`resume`](Self::resume), with the same outcome. It raises `peak_memory` to the most that the script
    /// uses, and gives its time to `sampler`, which must be that of its program.
    pub fn resume_observed(
        &mut self,
        machine: &mut Machine,
        host: &mut dyn Host,
        fuel: &mut Fuel,
        peak_memory: &mut u32,
        sampler: Option<&mut Sampler>,
    ) -> Status {
        let mut profiler = Profiler { sampler, peak_memory, memory_limit: 0, halted_at: 0 };
        drive(self, machine, host, fuel, &mut profiler)
    }
}
