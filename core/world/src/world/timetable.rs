//! The entries of all the agendas, in the order in which they are due.

use std::collections::BTreeSet;
use std::time::Duration;

use super::World;
use crate::data::{Action, Agenda, Appointment, Region};
use crate::ids::ObjectId;

/// An entry with no object is the region's.
#[derive(Default)]
pub(super) struct Timetable {
    entries: BTreeSet<Entry>,
    has_changed: bool,
}

type Entry = (Duration, Appointment, Option<ObjectId>);

impl Timetable {
    fn change(&mut self) -> &mut BTreeSet<Entry> {
        self.has_changed = true;
        &mut self.entries
    }

    pub fn add_all(&mut self, holder: Option<ObjectId>, agenda: &Agenda) {
        self.change().extend(agenda.0.iter().map(|(&appointment, &(due, _))| (due, appointment, holder)));
    }

    pub fn remove_all(&mut self, holder: Option<ObjectId>, agenda: &Agenda) {
        agenda
            .0
            .iter()
            .for_each(|(&appointment, &(due, _))| _ = self.change().remove(&(due, appointment, holder)));
    }
}

impl World {
    fn agenda_mut(&mut self, holder: Option<ObjectId>) -> &mut Agenda {
        match holder {
            Some(object) => &mut self[object].extras.agenda,
            None => &mut self.region_mut().agenda,
        }
    }

    /// Puts an action in the agenda of an object, which pays for it and takes it along, or else in the region's.
    pub fn schedule(&mut self, holder: Option<ObjectId>, due: Duration, action: Action) -> Appointment {
        let (appointment, bytes) = (Appointment(self.new_serial()), Agenda::bytes_of(&action));
        // Only a record that lies about its counters has that number already.
        self.cancel(holder, Some(appointment));
        self.agenda_mut(holder).0.insert(appointment, (due, action));
        self.timetable.change().insert((due, appointment, holder));
        holder.inspect(|&object| self.charge(object, bytes));
        appointment
    }

    pub fn cancel(&mut self, holder: Option<ObjectId>, appointment: Option<Appointment>) {
        if let Some(appointment) = appointment
            && let Some((due, _)) = self.agenda_mut(holder).0.remove(&appointment)
        {
            self.timetable.change().remove(&(due, appointment, holder));
        }
    }

    #[inline]
    pub fn next_due(&self) -> Option<Duration> {
        Some(self.timetable.entries.first()?.0)
    }

    /// Whether any entry has come or gone since the [next](Self::take_next_due) was last taken.
    #[inline]
    pub fn has_agenda_changed(&self) -> bool {
        self.timetable.has_changed
    }

    #[inline]
    pub fn take_next_due(&mut self) -> Option<Duration> {
        self.timetable.has_changed = false;
        self.next_due()
    }

    /// Takes out the first entry, if it is due, with the object whose agenda it was in.
    pub fn take_due(&mut self, now: Duration) -> Option<(Option<ObjectId>, Action)> {
        self.next_due().filter(|&due| due <= now)?;
        let (_, appointment, holder) = self.timetable.change().pop_first()?;
        Some((holder, self.agenda_mut(holder).0.remove(&appointment)?.1))
    }

    /// Every entry, with when it is due.
    pub fn agenda(&self) -> impl Iterator<Item = &(Duration, Action)> {
        self.timetable.entries.iter().filter_map(|&(_, appointment, holder)| {
            holder.map_or(&self.region.agenda, |object| &self[object].extras.agenda).0.get(&appointment)
        })
    }

    /// Replaces the region's record, with its agenda.
    pub fn replace_region(&mut self, region: Region) {
        self.timetable.remove_all(None, &self.region.agenda);
        self.timetable.add_all(None, &region.agenda);
        *self.region_mut() = region;
    }
}
