//! Decides which script of a state runs next.
//!
//! Ready scripts wait in two lanes, each first come, first served. The *fresh* lane holds those with a new
//! event or just out of a sleep; the *spent* lane, those that used up their last slice. When both are
//! occupied they get equal fuel, so an event waits for one slice however many endless loops there are, and
//! no stream of events starves a long computation. A script has at most one place in the lanes and one alarm.
//!
//! A builtin cannot be preempted, so it may overdraw the slice. Its script then lets a turn in the spent lane
//! pass for each slice that it owes.
//!
//! A [family](super::families) counts as one script. Its members get one slice between them in each round of the
//! fresh lane. The rest wait in two lanes of the family's own, behind its one place in the spent lane.
//!
//! With a `schedule` policy, [`Shares`] takes the place of the lanes. [`Frames`] and [`Shuffle`] bring out races,
//! and only watched turns look at them.
//!
//! Nothing here runs a script or reads a clock.

mod families;
mod frames;
mod shares;
mod shuffle;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use lunatik_engine::Fuel;

pub(crate) use self::families::Families;
use self::families::FamilyId;
pub use self::frames::{Frames, Timing};
pub use self::shares::Share;
use self::shares::{GroupId, Shares};
pub(crate) use self::shuffle::Shuffle;
use crate::script_id::ScriptId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Fresh,
    Spent,
}

/// When a state next has something to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Now,
    At(Duration),
    Nothing,
}

/// What a state wants of the workers. Unlike a [`Need`], it keeps the alarm of a state that is busy.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub lane: Option<Lane>,
    pub alarm: Option<Duration>,
}

impl Demand {
    pub fn now(lane: Lane) -> Self {
        Self { lane: Some(lane), alarm: None }
    }
}

const SLICE: i64 = Fuel::SLICE.0 as i64;
/// An empty lane keeps room for no more scripts, though all of a large state may have been in it.
const IDLE_LANE: usize = 1 << 17;

/// What the schedule records in each script.
#[derive(Default)]
#[repr(C, packed(4))]
pub struct Place {
    /// One more than the alarm's nanoseconds, or zero.
    alarm: u64,
    group: Option<GroupId>,
    pub family: Option<FamilyId>,
    /// The overdrawn fuel that it has yet to sit out, and [`QUEUED`].
    debt: u32,
}

/// The script is in a lane.
const QUEUED: u32 = 1 << 31;

impl Place {
    /// The script has been taken from its lane.
    #[inline(always)]
    pub(crate) fn leave_lane(&mut self) {
        self.debt &= !QUEUED;
    }

    /// Says whether it was in none.
    #[inline(always)]
    fn enter_lane(&mut self) -> bool {
        let was_queued = self.debt & QUEUED != 0;
        self.debt |= QUEUED;
        !was_queued
    }

    fn alarm(&self) -> Option<Duration> {
        self.alarm.checked_sub(1).map(Duration::from_nanos)
    }
}

#[inline(always)]
fn packed_alarm(time: Option<Duration>) -> u64 {
    time.map_or(0, |time| u64::try_from(time.as_nanos() + 1).unwrap_or(u64::MAX))
}

/// A place in the spent lane.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ticket {
    /// With the slices that it owes.
    Script(ScriptId, u32),
    Family(FamilyId),
}

#[derive(Default)]
pub struct Schedule {
    fresh: VecDeque<ScriptId>,
    spent: VecDeque<Ticket>,
    pub families: Families,
    /// How many scripts have been sent from the fresh lane to their family's.
    pub(crate) held_back: u64,
    /// The fuel that the fresh lane has had since the spent lane's last turn.
    fresh_fuel: i32,
    fresh_served: u64,
    /// The spent lane must wait, as the turn is one that the state was given for its fresh lane.
    pub(crate) is_hurried: bool,
    alarms: BTreeSet<(Duration, ScriptId)>,
    /// When glue next has something to do.
    pub callbacks_at: Option<Duration>,
    /// When the world's next action is due.
    pub world_at: Option<Duration>,
    shares: Option<Box<Shares>>,
    /// Present under the grid's timing.
    pub frames: Option<Box<Frames>>,
    pub shuffle: Option<Box<Shuffle>>,
}

impl Schedule {
    #[inline]
    pub fn enqueue(&mut self, id: ScriptId, place: &mut Place, lane: Lane) {
        if place.enter_lane() {
            match (place.group, lane) {
                (Some(group), _) => {
                    self.shares.as_mut().into_iter().for_each(|shares| shares.enqueue(group, id))
                }
                (None, Lane::Fresh) => self.fresh.push_back(id),
                (None, Lane::Spent) => match place.family {
                    Some(family) => {
                        self.families[family].line.spent.push_back(id);
                        self.enqueue_family(family);
                    }
                    None => self.spent.push_back(Ticket::Script(id, 0)),
                },
            }
        }
    }

    /// Has a script pay off that much fuel before its next step, whether or not it has work now.
    pub(crate) fn enqueue_debtor(&mut self, id: ScriptId, place: &mut Place, debt: u32) {
        // A group or a family pays for its members, and with nobody waiting there is nobody to pay.
        // An alarm may have come due during the overdraft.
        if place.group.is_some() || place.family.is_some() || self.is_idle() && self.alarms.is_empty() {
            return;
        }
        let mut debt = (place.debt & !QUEUED).saturating_add(debt).min(!QUEUED);
        if i64::from(debt) >= SLICE && place.enter_lane() {
            self.spent.push_back(Ticket::Script(id, debt / SLICE as u32));
            debt %= SLICE as u32;
        }
        place.debt = place.debt & QUEUED | debt;
    }

    fn is_idle(&self) -> bool {
        self.fresh.is_empty() && self.spent.is_empty()
    }

    fn enqueue_family(&mut self, family: FamilyId) {
        if !std::mem::replace(&mut self.families[family].line.is_queued, true) {
            self.spent.push_back(Ticket::Family(family));
        }
    }

    /// Lets a script that [`Self::next`] has named take its step, unless its family has had its share.
    #[inline(always)]
    pub fn admit(&mut self, id: ScriptId, place: &mut Place, lane: Lane) -> bool {
        let is_held = place.family.is_some_and(|family| lane == Lane::Fresh && self.hold_back(id, family));
        place.debt = place.debt & !QUEUED | if is_held { QUEUED } else { 0 };
        !is_held
    }

    #[inline(always)]
    fn hold_back(&mut self, id: ScriptId, family: FamilyId) -> bool {
        let line = &mut self.families[family].line;
        if self.fresh_served > line.round_end {
            (line.round_fuel, line.round_end) = (0, self.fresh_served + self.fresh.len() as u64);
        }
        let must_wait = !line.fresh.is_empty() || line.debt.max(line.round_fuel) >= SLICE;
        if must_wait {
            self.send_to_family(id, family);
        }
        must_wait
    }

    #[inline(never)]
    fn send_to_family(&mut self, id: ScriptId, family: FamilyId) {
        self.families[family].line.fresh.push_back(id);
        self.held_back += 1;
        self.enqueue_family(family);
    }

    /// Whether a script with a new event waits for its family's turn.
    pub(crate) fn holds_back_any(&self) -> bool {
        let waits = |ticket: &Ticket| matches!(*ticket, Ticket::Family(it) if !self.families[it].line.fresh.is_empty());
        self.spent.iter().any(waits)
    }

    #[inline]
    pub(crate) fn has_shares(&self) -> bool {
        self.shares.is_some()
    }

    /// Takes every script out of its group. One that is ready waits in a lane for its next step.
    pub(crate) fn restart<'a>(&mut self, has_shares: bool, places: impl Iterator<Item = &'a mut Place>) {
        let old = std::mem::replace(&mut self.shares, has_shares.then(Box::default));
        self.spent
            .extend(old.into_iter().flat_map(|shares| shares.into_ready()).map(|id| Ticket::Script(id, 0)));
        places.for_each(|place| place.group = None);
    }

    pub(crate) fn assign(&mut self, place: &mut Place, share: Share) {
        if let Some(shares) = self.shares.as_mut().filter(|_| place.group.is_none()) {
            place.group = Some(shares.join(share));
        }
    }

    /// For a script that is unloaded.
    pub fn forget(&mut self, id: ScriptId, place: &mut Place) {
        self.set_alarm(id, place, None);
        self.frames.iter_mut().for_each(|frames| frames.forget(id));
        if let (Some(shares), Some(group)) = (&mut self.shares, place.group.take()) {
            shares.leave(group);
        }
    }

    pub(crate) fn next_by_share(&mut self, now: Duration) -> Option<ScriptId> {
        let from_lane = self.next().map(|(id, _)| id);
        from_lane.or_else(|| self.shares.as_mut()?.next(now).inspect(|_| self.fresh_served += 1))
    }

    pub(crate) fn charge_time(&mut self, place: &Place, used: Duration, now: Duration) {
        if let (Some(shares), Some(group)) = (&mut self.shares, place.group) {
            shares.charge(group, used, now);
        }
    }

    /// The script whose turn it is. It may have been unloaded since it joined its lane.
    #[inline]
    pub fn next(&mut self) -> Option<(ScriptId, Lane)> {
        if self.fresh.is_empty() || self.fresh_fuel >= Fuel::SLICE.0 {
            self.fresh_fuel = 0;
            if !self.spent.is_empty()
                && !self.is_hurried
                && let Some(id) = self.next_spent()
            {
                return Some((id, Lane::Spent));
            }
        }
        let Some(id) = self.fresh.pop_front() else {
            self.fresh.shrink_to(IDLE_LANE);
            return None;
        };
        self.fresh_served += 1;
        Some((id, Lane::Fresh))
    }

    /// As [`Self::next`], in the shuffle's order if there is one.
    pub(crate) fn next_shuffled(&mut self) -> Option<(ScriptId, Lane)> {
        if let Some(shuffle) = &mut self.shuffle {
            shuffle.newcomers(&mut self.fresh, self.fresh_served);
        }
        self.next()
    }

    /// The first that owes nothing. If all do, the fresh lane has the turn; with nobody there, debts melt at once.
    #[inline(never)]
    fn next_spent(&mut self) -> Option<ScriptId> {
        loop {
            for _ in 0..self.spent.len() {
                match self.spent.pop_front()? {
                    Ticket::Script(id, 0) => return Some(id),
                    Ticket::Script(id, owed) => self.spent.push_back(Ticket::Script(id, owed - 1)),
                    Ticket::Family(family) => match self.next_member(family) {
                        None => {}
                        member => return member,
                    },
                }
            }
            if !self.fresh.is_empty() || self.spent.is_empty() {
                return None;
            }
        }
    }

    /// Gives a family its turn. It stays at the head of the lane until its members have had a slice.
    fn next_member(&mut self, family: FamilyId) -> Option<ScriptId> {
        let line = &mut self.families[family].line;
        if line.debt >= SLICE {
            line.debt -= SLICE;
            self.spent.push_back(Ticket::Family(family));
            return None;
        }
        let goes_spent = line.fresh.is_empty() || line.fresh_fuel >= SLICE && !line.spent.is_empty();
        // The step will be added, and that of a spent script is a slice.
        line.fresh_fuel = if goes_spent { -SLICE } else { line.fresh_fuel.max(0) };
        let member = if goes_spent { line.spent.pop_front() } else { line.fresh.pop_front() };
        line.is_queued = member.is_some();
        match member {
            Some(_) => self.spent.push_front(Ticket::Family(family)),
            None => self.families.free_if_unused(family),
        }
        member
    }

    /// Counts a step from that lane, which has cost `fuel` and left `left` of its slice, or less than nothing.
    #[inline(always)]
    pub(crate) fn charge(&mut self, lane: Lane, family: Option<FamilyId>, fuel: i32, left: Fuel) {
        if lane == Lane::Fresh {
            self.fresh_fuel = self.fresh_fuel.saturating_add(fuel);
        }
        let Some(family) = family else { return };
        if lane == Lane::Spent || left.0 < 0 || self.families[family].line.debt >= SLICE {
            self.charge_family(lane, family, fuel.into(), -i64::from(left.0.min(0)));
        } else if !self.is_idle() {
            self.families[family].line.round_fuel += i64::from(fuel);
        }
    }

    #[inline(never)]
    fn charge_family(&mut self, lane: Lane, family: FamilyId, fuel: i64, overdraft: i64) {
        let (is_idle, is_first) = (self.is_idle(), self.spent.front() == Some(&Ticket::Family(family)));
        let has_members = self.families[family].members > 0;
        let line = &mut self.families[family].line;
        if lane == Lane::Spent && is_first {
            line.fresh_fuel += fuel;
            line.debt += fuel + overdraft;
            if line.debt >= SLICE {
                line.debt -= SLICE;
                self.spent.rotate_left(1);
            } else {
                // The spent lane keeps the turn for the rest of its slice.
                self.fresh_fuel = Fuel::SLICE.0;
            }
        } else if has_members && (!is_idle || overdraft >= SLICE && !self.alarms.is_empty()) {
            line.round_fuel += fuel;
            line.debt += overdraft;
            if line.debt >= SLICE {
                self.enqueue_family(family);
            }
        }
    }

    #[inline]
    pub fn set_alarm(&mut self, id: ScriptId, place: &mut Place, time: Option<Duration>) {
        if place.alarm != packed_alarm(time) {
            self.move_alarm(id, place, time);
        }
    }

    #[inline(never)]
    fn move_alarm(&mut self, id: ScriptId, place: &mut Place, time: Option<Duration>) {
        if let Some(old) = place.alarm() {
            self.alarms.remove(&(old, id));
        }
        place.alarm = packed_alarm(time);
        self.alarms.extend(place.alarm().map(|time| (time, id)));
    }

    #[inline]
    pub(crate) fn has_alarms(&self) -> bool {
        !self.alarms.is_empty() || self.callbacks_at.is_some() || self.world_at.is_some()
    }

    /// The earliest alarm. It stays until [`Self::set_alarm`] moves or clears it.
    pub(crate) fn first_alarm(&self) -> Option<(Duration, ScriptId)> {
        self.alarms.first().copied()
    }

    pub fn need(&self) -> Need {
        match self.demand() {
            Demand { lane: Some(_), .. } => Need::Now,
            Demand { alarm, .. } => alarm.map_or(Need::Nothing, Need::At),
        }
    }

    /// Whether it makes no demand.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.spent.is_empty() && !self.has_shares() && !self.has_alarms()
    }

    pub(crate) fn demand(&self) -> Demand {
        let shared = self.shares.as_ref().map_or(Need::Nothing, |shares| shares.need());
        let lane = match () {
            () if !self.fresh.is_empty() || shared == Need::Now => Some(Lane::Fresh),
            () => (!self.spent.is_empty()).then_some(Lane::Spent),
        };
        let quota = match shared {
            Need::At(time) => Some(time),
            _ if !self.has_alarms() => return Demand { lane, alarm: None },
            _ => None,
        };
        let times = [quota, self.callbacks_at, self.world_at, self.first_alarm().map(|(time, _)| time)];
        Demand { lane, alarm: times.into_iter().flatten().min() }
    }

    /// Marks the present end of the fresh lane.
    pub(crate) fn fresh_mark(&self) -> u64 {
        self.fresh_served
            + (self.fresh.len() + self.shares.as_ref().map_or(0, |shares| shares.ready_count)) as u64
    }

    pub(crate) fn has_served(&self, mark: u64) -> bool {
        self.fresh_served >= mark || self.fresh.is_empty() && !self.has_shares()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: i64) -> ScriptId {
        ScriptId::from_bits(number)
    }

    #[test]
    fn a_fresh_event_goes_ahead_of_a_thousand_endless_loops() {
        let mut schedule = Schedule::default();
        (0..1000).for_each(|n| schedule.enqueue(id(n), &mut Place::default(), Lane::Spent));
        schedule.enqueue(id(1000), &mut Place::default(), Lane::Fresh);
        assert_eq!(schedule.next(), Some((id(1000), Lane::Fresh)));
    }

    #[test]
    fn two_occupied_lanes_get_equal_fuel() {
        let mut schedule = Schedule::default();
        schedule.enqueue(id(0), &mut Place::default(), Lane::Fresh);
        schedule.enqueue(id(1), &mut Place::default(), Lane::Spent);
        let mut turns = [0, 0];
        for _ in 0..110 {
            let (script, lane) = schedule.next().unwrap();
            let fuel = if lane == Lane::Fresh { Fuel::SLICE.0 / 10 + 1 } else { Fuel::SLICE.0 };
            schedule.charge(lane, None, fuel, Fuel(0));
            schedule.enqueue(script, &mut Place::default(), lane);
            turns[lane as usize] += 1;
        }
        assert_eq!(turns, [100, 10]);
    }

    #[test]
    fn a_debtor_lets_a_turn_pass_for_each_slice_that_it_owes() {
        let mut schedule = Schedule::default();
        schedule.enqueue(id(1), &mut Place::default(), Lane::Spent);
        schedule.enqueue_debtor(id(0), &mut Place::default(), 3 * Fuel::SLICE.0 as u32);
        let mut next_beside_a_loop = || {
            let next = schedule.next().unwrap().0;
            schedule.enqueue(next, &mut Place::default(), Lane::Spent);
            next
        };
        assert_eq!([(); 5].map(|()| next_beside_a_loop()), [id(1), id(1), id(1), id(1), id(0)]);
    }

    #[test]
    fn a_debt_is_paid_to_one_whose_alarm_came_due_meanwhile() {
        let (mut schedule, mut sleeper) = (Schedule::default(), Place::default());
        schedule.set_alarm(id(1), &mut sleeper, Some(Duration::ZERO));
        let mut debtor = Place::default();
        schedule.enqueue_debtor(id(0), &mut debtor, 3 * Fuel::SLICE.0 as u32);
        schedule.enqueue(id(0), &mut debtor, Lane::Spent);
        schedule.enqueue(id(1), &mut sleeper, Lane::Spent);
        assert_eq!(schedule.next(), Some((id(1), Lane::Spent)));
    }

    /// Runs an endless loop beside a family whose every step takes that much fuel and is followed by another in
    /// that lane. Gives the family's fuel for each unit of the loop's.
    fn share_of_family(members: i64, step: i32, lane: Lane) -> f64 {
        let mut schedule = Schedule::default();
        let family = schedule.families.found(id(1));
        schedule.families[family].members = members as u32;
        let place = |n| Place { family: Some(family).filter(|_| n > 0), ..Place::default() };
        (0..=members).for_each(|n| schedule.enqueue(id(n), &mut place(n), Lane::Fresh));
        let mut fuel = [0.0; 2];
        while fuel[0] < 2000.0 * SLICE as f64 {
            let (script, from) = schedule.next().unwrap();
            let mut place = place(script.to_bits());
            if schedule.admit(script, &mut place, from) {
                let (used, next) = place.family.map_or((Fuel::SLICE.0, Lane::Spent), |_| (step, lane));
                fuel[usize::from(place.family.is_some())] += f64::from(used);
                schedule.enqueue(script, &mut place, next);
                schedule.charge(from, place.family, used.min(Fuel::SLICE.0), Fuel(Fuel::SLICE.0 - used));
            }
        }
        fuel[1] / fuel[0]
    }

    #[test]
    fn a_family_gets_the_time_of_one_script_however_it_works() {
        let slice = Fuel::SLICE.0;
        for members in [2, 1000] {
            for (step, lane) in [(slice, Lane::Spent), (slice / 50, Lane::Fresh), (20 * slice, Lane::Fresh)] {
                let share = share_of_family(members, step, lane);
                assert!((0.9..2.1).contains(&share), "{members} scripts with steps of {step} get {share}");
            }
        }
    }

    #[test]
    fn a_script_that_keeps_moving_its_alarm_has_only_one() {
        let (mut schedule, mut place) = (Schedule::default(), Place::default());
        (1..=1000).for_each(|s| schedule.set_alarm(id(0), &mut place, Some(Duration::from_secs(s))));
        assert_eq!((schedule.alarms.len(), schedule.need()), (1, Need::At(Duration::from_secs(1000))));
        schedule.set_alarm(id(0), &mut place, None);
        assert_eq!(schedule.need(), Need::Nothing);
    }
}
