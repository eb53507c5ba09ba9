//! What the state calls in its world.

use lunatik_base::Result;
use lunatik_base::snapshot::WorldRecord;
use lunatik_state::{
    Batch, Cargo, Context, Effects, Happening, Moves, Occasion, Records, Residence, ScriptId, Transactions,
    World, WorldChange,
};

use lunatik_world_model::Key;

use crate::cell::{Mark, WorldCell};
use crate::rules::objects;
use crate::rules::residents::{self, Why};
use crate::rules::{chat, homes, http};
use crate::simulator::script_ref;
use crate::supervisor::Supervisor;
use crate::{actions, cargo, delivery, folders, records};

/// So many actions are a turn's worth. The scripts then have theirs.
const ACTIONS_PER_TURN: usize = 256;

impl World for WorldCell {
    fn bytes(&self) -> usize {
        // Glue may lock and unlock the state while it is looking at the world.
        self.simulator.try_borrow().map_or(0, |simulator| simulator.bytes() + simulator.http.bytes())
    }

    fn close(&self) {
        let simulator = &mut *self.simulator.borrow_mut();
        simulator.http.clear();
        (**simulator, simulator.outbox, simulator.homeless) = Default::default();
    }
}

impl Effects for WorldCell {
    fn deliver(&self, cx: Context, sender: Option<ScriptId>) {
        delivery::deliver(cx, self, sender);
    }

    fn run_due(&self, cx: Context) {
        let now = self.simulator.borrow().now();
        for _ in 0..ACTIONS_PER_TURN {
            let perform = |supervisor: &mut Supervisor| {
                let action =
                    supervisor.take_due(now).map(|(holder, it)| actions::perform(supervisor, holder, it));
                http::perform_due(supervisor, now).or(action)
            };
            if self.supervise(cx, perform).is_none() {
                break;
            }
        }
    }
}

impl Residence for WorldCell {
    fn notify(&self, cx: Context, id: ScriptId, happening: Happening) -> bool {
        let script = script_ref(id);
        if self.simulator.borrow().prim_of(script).is_none() {
            return true;
        }
        self.supervise(cx, |supervisor| {
            match happening {
                Happening::Reset => residents::clear(supervisor, script, Why::Reset),
                Happening::ChangedState => residents::clear(supervisor, script, Why::StateChange),
                Happening::Faulted(fault) => {
                    residents::clear(supervisor, script, Why::Fault);
                    chat::report_fault(supervisor, script, fault);
                }
                Happening::Arrived(bits) => return residents::hears_of_arrival(supervisor, script, bits),
                Happening::Loaded(_) | Happening::Handler(..) => {}
            }
            true
        })
    }

    fn adopt(&self, cx: Context) {
        if cx.core().journal.as_ref().is_some_and(|journal| !journal.is_empty()) {
            self.supervise(cx, homes::adopt);
        }
    }

    fn before_unload(&self, cx: Context, id: ScriptId) {
        self.supervise(cx, |supervisor| homes::leave(supervisor, script_ref(id)));
    }

    fn load_objects(&self, cx: Context, batch: &Batch) -> Result<()> {
        let load = |object| Supervisor::new(cx, self).transaction(|it| folders::load(it, batch, object));
        batch.objects.iter().try_for_each(load)
    }
}

impl Transactions for WorldCell {
    fn begin(&self) -> usize {
        let (simulator, marks) = (&mut *self.simulator.borrow_mut(), &mut *self.marks.borrow_mut());
        marks.push(Mark {
            journal: simulator.begin(),
            released_urls: simulator.http.hosting.released.len(),
            is_quiet: simulator.is_quiet,
            has_fake_urls: simulator.http.has_fake_urls,
        });
        marks.len() - 1
    }

    fn roll_back(&self, cx: Context, mark: usize) {
        let Some(mark) = self.marks.borrow().get(mark).copied() else { return };
        self.supervise(cx, |supervisor| {
            supervisor.outbox.clear();
            (supervisor.is_quiet, supervisor.http.has_fake_urls) = (mark.is_quiet, mark.has_fake_urls);
            supervisor.http.hosting.take_back(mark.released_urls);
            let objects = supervisor.roll_back(mark.journal);
            homes::note_roll_back(supervisor, &objects);
            http::urls::release_strays(supervisor);
        });
    }

    fn commit(&self) {
        let simulator = &mut *self.simulator.borrow_mut();
        simulator.commit();
        simulator.http.hosting.released.clear();
        self.marks.take();
    }
}

impl Records for WorldCell {
    fn records(&self, _: Context, only: Option<&Cargo>) -> Vec<(Vec<u8>, Vec<u8>)> {
        let simulator = &self.simulator.borrow();
        only.map_or_else(|| records::write_all(simulator), |cargo| records::write_part(simulator, cargo))
    }

    fn take_changes(&self, cx: Context) -> Vec<WorldChange> {
        let keeps_damage = cx.core().is_suspended();
        records::write_changes(&mut self.simulator.borrow_mut(), &mut self.stored.borrow_mut(), keeps_damage)
    }

    fn return_changes(&self) {
        records::return_changes(&mut self.simulator.borrow_mut(), &mut self.stored.borrow_mut());
    }

    fn restore(&self, cx: Context, records: &[WorldRecord], occasion: Occasion) -> Result<()> {
        self.supervise(cx, |supervisor| records::restore_all(supervisor, records, occasion))
    }

    fn restore_part(&self, cx: Context, records: &[WorldRecord], scripts: &[(&str, ScriptId)]) -> Result<()> {
        self.supervise(cx, |supervisor| records::restore_part(supervisor, records, scripts))
    }
}

impl Moves for WorldCell {
    fn object_of(&self, script: ScriptId) -> Option<Cargo> {
        let simulator = &self.simulator.borrow();
        Some(cargo::of(simulator, simulator.prim_of(script_ref(script))?.object))
    }

    fn find_object(&self, name: &str) -> Result<Option<Cargo>> {
        cargo::find(&self.simulator.borrow(), name)
    }

    fn delete_object(&self, cx: Context, key: &str) {
        self.supervise(cx, |it| it.find_prim(Key::parse(key)).map(|prim| objects::delete(it, prim.object)));
    }
}
