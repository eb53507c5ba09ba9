//! Sensors, single and repeating.
//!
//! A repeating sweep runs in no script's turn, so each account may have only so much of them in a second.

use std::f32::consts::PI;
use std::time::Duration;

use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_world_model::{
    Action, AvatarId, ObjectId, PrimId, Resident, ScriptAddress, ScriptRef, Sensor, Thing, Vector,
};

use super::{avatars, detection, replies, residents};
use crate::outbox::Command;
use crate::simulator::{FRAME, Simulator};
use crate::supervisor::Supervisor;

const MOST_SENSED: usize = 32;
const MOST_METRES: f32 = 96.0;
/// Work is counted in things that are looked at, and a sweep itself costs as much as a few.
const WORK_PER_SECOND: usize = 50_000;
const WORK_OF_SWEEP: usize = 20;

const AVATARS: i32 = AGENT_BY_LEGACY_NAME | AGENT_BY_USERNAME;
const OBJECTS: i32 = ACTIVE | PASSIVE | SCRIPTED;

/// Whether a sensor looks for anything. One that does not raises no event at all.
pub fn scans(sensor: &Sensor) -> bool {
    sensor.kinds & (AVATARS | OBJECTS) != 0 && sensor.range > 0.0
}

/// The space that a sensor covers.
struct Beam {
    centre: Vector,
    metres: f32,
    /// Its direction and the cosine of its arc, unless it is a whole sphere.
    cone: Option<(Vector, f32)>,
}

impl Beam {
    fn reaches(&self, position: Vector) -> bool {
        self.centre.distance(position) <= self.metres
    }

    fn faces(&self, position: Vector) -> bool {
        let offset = position - self.centre;
        self.cone.is_none_or(|(forward, cosine)| offset.dot(forward) >= offset.length() * cosine)
    }
}

/// Whether a script takes up the region's time: it is at work, or it has a timer, a listen, a sensor or a target.
fn is_active(supervisor: &Supervisor, resident: &Resident) -> bool {
    let extras = &resident.extras;
    let is_watching = !(resident.listens.is_empty()
        && extras.sensor.is_none()
        && extras.targets.is_empty()
        && extras.rotation_targets.is_empty());
    let is_at_work =
        || supervisor.inspect(resident.script, |it| !it.script.is_idle() || it.script.wake_at().is_some());
    supervisor.is_running(resident.script) && (is_watching || is_at_work() == Some(true))
}

/// Whether an object is of the kinds that a sensor wants. These are not those of `llDetectedType`.
fn is_of_kinds(supervisor: &Supervisor, id: ObjectId, kinds: i32) -> bool {
    let object = &supervisor[id];
    let is_moving = object.extras.moved_at.is_some() || object.extras.dynamics.velocity != Vector::ZERO;
    let is_busy =
        || object.extras.is_physical && is_moving || object.residents().any(|it| is_active(supervisor, it));
    let takes_damage =
        |prim| [Event::ON_DAMAGE, Event::FINAL_DAMAGE].into_iter().any(|it| supervisor.handles(prim, it));
    let is_wanted = match (kinds & SCRIPTED != 0, kinds & ACTIVE != 0, kinds & PASSIVE != 0) {
        (true, _, also_idle) => object.residents().next().is_some() && (also_idle || is_busy()),
        (false, true, true) => true,
        (false, wants_busy, _) => is_busy() == wants_busy,
    };
    is_wanted && (kinds & DAMAGEABLE == 0 || supervisor.prims(id).any(takes_damage))
}

fn finds_avatar(simulator: &Simulator, sensor: &Sensor, beam: &Beam, avatar: AvatarId) -> bool {
    let (name, key, position) = (&simulator[avatar].name, simulator[avatar].key, simulator.position(avatar));
    // The root of its seat is a second point by which to reach it.
    let is_seat_reached =
        || simulator.seat_of(avatar).is_some_and(|seat| beam.reaches(simulator.position(seat.root())));
    (beam.reaches(position) || is_seat_reached())
        && beam.faces(position)
        && (sensor.kinds & AGENT_BY_LEGACY_NAME != 0 && sensor.filter.passes(name, key)
            || sensor.kinds & AGENT_BY_USERNAME != 0 && sensor.filter.passes(&avatars::username(name), key))
}

/// What a sensor finds, nearest first, and the work that it took.
fn scan(supervisor: &Supervisor, prim: PrimId, sensor: &Sensor) -> (Vec<Thing>, usize) {
    let pose = supervisor.pose(prim);
    let cone = (sensor.arc < PI).then(|| (Vector::new(1.0, 0.0, 0.0) * pose.rotation, sensor.arc.cos()));
    let beam = Beam { centre: pose.position, metres: sensor.range.min(MOST_METRES), cone };
    let (mut found, mut work) = (Vec::<Thing>::new(), WORK_OF_SWEEP);
    if sensor.kinds & AVATARS != 0 && sensor.kinds & SCRIPTED == 0 {
        let wearer = supervisor.wearer_of(prim.object);
        for avatar in supervisor.avatars().filter(|&it| supervisor[it].is_present) {
            work += 1;
            if Some(avatar) != wearer && finds_avatar(supervisor, sensor, &beam, avatar) {
                found.push(avatar.into());
            }
        }
    }
    if sensor.kinds & OBJECTS != 0 {
        for id in supervisor.objects_near(beam.centre, beam.metres) {
            let (object, root) = (&supervisor[id], &supervisor[id.root()]);
            work += 1 + object.prims.len() / 32;
            if id != prim.object
                && object.wearer().is_none()
                && beam.reaches(root.pose.position)
                && beam.faces(root.pose.position)
                && sensor.filter.passes(&root.name, root.key)
            {
                work += object.prims.iter().map(|prim| prim.scripts.len()).sum::<usize>() / 8;
                found.extend(is_of_kinds(supervisor, id, sensor.kinds).then_some(Thing::Prim(id.root())));
            }
        }
    }
    // The bits of distances, which are never negative, are in the order of the numbers.
    found.sort_by_cached_key(|&it| {
        (beam.centre.distance(supervisor.position(it)).to_bits(), supervisor.key_of(it))
    });
    found.truncate(MOST_SENSED);
    (found, work)
}

/// Scans once, and posts `sensor` or `no_sensor`. Returns the work that it took.
pub fn sense(supervisor: &mut Supervisor, script: ScriptRef, sensor: &Sensor) -> usize {
    let Some(prim) = supervisor.prim_of(script).filter(|_| scans(sensor)) else { return 0 };
    let (found, work) = scan(supervisor, prim, sensor);
    if found.is_empty() {
        supervisor.post(script, Event::NO_SENSOR, []);
    } else {
        let (count, details) = (found.len() as i32, detection::details(supervisor, prim, &found, &[]));
        supervisor.post_to(
            |_, all| all.push(script),
            Event::SENSOR,
            |_| [Value::Integer(count)],
            Some(details),
        );
    }
    work
}

/// Books the next sweep of a script's repeating sensor, in place of any that is booked.
pub fn schedule(simulator: &mut Simulator, script: ScriptRef, delay: Duration) {
    if let (Some(prim), Some(sensor)) = (simulator.prim_of(script), &simulator[script].extras.sensor) {
        let (booked, sweep) = (sensor.next, Action::Sweep { script: replies::address(simulator, script) });
        simulator.cancel(Some(prim.object), booked);
        let next = Some(simulator.after(prim.object, delay.max(FRAME), sweep));
        simulator[script].extras.sensor.iter_mut().for_each(|sensor| sensor.next = next);
    }
}

/// Makes a repeating sensor's sweep. Its result takes the place of the last, if that still waits.
pub(crate) fn sweep(supervisor: &mut Supervisor, address: &ScriptAddress) {
    let Some(script) = residents::find(supervisor, address) else { return };
    let (Some(prim), Some(repeating)) =
        (supervisor.prim_of(script), supervisor[script].extras.sensor.clone())
    else {
        return;
    };
    let (account, second) = (supervisor.account(prim.object), supervisor.now().as_secs());
    if account.add_sweep_work(second, 0) >= WORK_PER_SECOND {
        // Those that are put off keep their order, ahead of those that have swept, so each has its turn.
        return schedule(supervisor, script, Duration::from_secs(1));
    }
    schedule(supervisor, script, repeating.interval);
    if supervisor.is_running(script) {
        supervisor.command(script, Command::Withdraw(Event::SENSOR));
        supervisor.command(script, Command::Withdraw(Event::NO_SENSOR));
        account.add_sweep_work(second, sense(supervisor, script, &repeating.sensor));
    }
}
