//! Tells glue's hooks what happens to scripts. A state without hooks comes here only to unload one.

use lunatik_engine::{Fuel, Status, Transition, Upcoming};

use super::turn::step_cost;
use super::{Core, Held, Need, ScriptId};
use crate::glue::{Moment, Subject};

impl Held<'_> {
    /// What the hooks of a moment are given for a script, if there are any that may hear of it.
    pub(super) fn subject(self, moment: Moment, id: ScriptId) -> Option<Subject> {
        self.existing_glue()?.subject(self, moment, id)
    }

    /// Unloads a script, tells the hooks, and lets go of its stored data. Returns whether it was loaded.
    pub(super) fn remove(self, id: ScriptId) -> bool {
        let subject = self.subject(Moment::Unload, id);
        let was_loaded = self.core().remove(id);
        if let Some(glue) = self.existing_glue().filter(|_| was_loaded) {
            glue.bid_farewell(self, id, subject);
        }
        was_loaded
    }

    pub(super) fn announce_fault(self, id: ScriptId) {
        let fault =
            self.core().scripts.peek(id).ok().and_then(|it| it.script.fault().map(ToString::to_string));
        if let (Some(glue), Some(fault)) = (self.existing_glue(), fault) {
            glue.tell(self, Moment::Fault, id, || Ok(&*fault));
        }
    }

    #[inline(never)]
    pub(super) fn announce_transition(self, id: ScriptId) {
        let transition = self.core().scripts.lookup(id).and_then(|entry| entry.script.take_transition());
        let (Some(glue), Some(transition)) = (self.existing_glue(), transition) else { return };
        // They may be a call's result, and a hook may run other scripts on the machine.
        let values = std::mem::take(self.core().machine.values());
        glue.tell(
            self,
            if transition == Transition::Reset { Moment::Reset } else { Moment::State },
            id,
            || Ok(()),
        );
        *self.core().machine.values() = values;
    }

    /// A turn in the usual order, whose every step is watched.
    #[inline(never)]
    pub(super) fn watched_turn(self) -> bool {
        let mut budget = Fuel::SLICE.0;
        while budget > 0 {
            let next = self.core().schedule.next();
            let Some((id, lane)) = next else { return self.core().schedule.has_shares() };
            let family = {
                let Core { scripts, schedule, .. } = &mut *self.core();
                let Some(entry) = scripts.lookup(id) else { continue };
                if !schedule.admit(id, &mut entry.place, lane) {
                    continue;
                }
                entry.place.family
            };
            let mut fuel = Fuel::SLICE;
            if self.watched_step(id, &mut fuel) == Status::Faulted {
                self.judge_faults();
            }
            let spent = step_cost(fuel);
            self.core().schedule.charge(lane, family, spent, fuel);
            budget -= spent;
        }
        self.state.host().clock.note_work(Fuel::SLICE.0);
        self.core().schedule.need() == Need::Now
    }

    /// A step in which no handler starts unannounced.
    #[inline(never)]
    pub(super) fn watched_step(self, id: ScriptId, fuel: &mut Fuel) -> Status {
        let is_watched = {
            let core = self.core();
            core.policed.handlers && !core.is_announcing
        };
        if self.core().debugging.has(id) {
            return self.debugged_step(id, fuel, is_watched);
        } else if self.core().observation.is_on() {
            return self.observed_step(id, fuel, is_watched);
        } else if !is_watched {
            return self.step_with(id, fuel);
        }
        let status = self.announce_handler(id).unwrap_or_else(|| {
            let Core { scripts, output, machine, .. } = &mut *self.core();
            let entry = scripts.lookup(id).expect("it has just been looked at");
            entry.resume(self.state.host(), &mut **output, machine, fuel)
        });
        self.finish_step(id, status, fuel)
    }

    /// Tells the hooks of a handler that is about to start. Gives a status if the script is not to run now.
    pub(super) fn announce_handler(self, id: ScriptId) -> Option<Status> {
        let now = self.state.host().clock.now();
        let look = |admits_calls: bool| match self.core().scripts.lookup(id).filter(|entry| !entry.is_stopped)
        {
            Some(entry) => {
                if admits_calls {
                    entry.admit_call();
                }
                entry.script.upcoming(now)
            }
            None => Upcoming::Nothing(Status::Idle),
        };
        let (event, arguments) = match look(true) {
            Upcoming::Handler(event, arguments) => (event, arguments),
            Upcoming::Other => return None,
            Upcoming::Nothing(status) => return Some(status),
        };
        let program = self.core().scripts.lookup(id)?.script.program().clone();
        let glue = self.existing_glue()?;
        self.core().is_announcing = true;
        glue.tell_event(self, id, &program.image().event_signature(event).name, &arguments);
        self.core().is_announcing = false;
        match look(false) {
            Upcoming::Handler(next, _) if next == event => None,
            Upcoming::Nothing(status) => Some(status),
            // A hook has changed what comes next, which waits for another step.
            _ => Some(Status::Preempted),
        }
    }
}
