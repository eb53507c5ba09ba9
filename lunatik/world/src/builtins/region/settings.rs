//! The flat ground, the weather, and what the simulator says of itself.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_library::plain::to_text;
use lunatik_lso::lsl::*;
use lunatik_lso::{Dialect, Value};
use lunatik_state::Caller;
use lunatik_world_model::{Key, REGION_METRES, Region, Text, Vector};

use crate::rules::{region, replies};
use crate::simulator::{FRAME, Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Answer, Kind, Table};

const MOST_FPS: f32 = 45.0;
/// That of llRequestSimulatorData.
const FORCED_DELAY: Duration = Duration::from_secs(1);
/// How far llGetClosestNavPoint looks, unless it is told.
const NAV_METRES: f32 = 20.0;

pub(super) fn define(table: &mut Table) {
    reading(table, "llGetRegionCorner", |region| region.corner);
    reading(table, "llGetRegionFlags", |region| region.flags);
    reading(table, "llGetRegionFPS", |region| region.fps.min(MOST_FPS));
    reading(table, "llGetRegionName", |region| region.name.clone());
    reading(table, "llGetRegionTimeDilation", |region| region.time_dilation);
    reading(table, "llGetSimulatorHostname", |region| region.hostname.clone());
    everywhere(table, "llCloud", |region| region.cloud);
    everywhere(table, "llGround", |region| region.ground);
    everywhere(table, "llGroundContour", |_| Vector::ZERO);
    everywhere(table, "llGroundNormal", |_| Vector::new(0.0, 0.0, 1.0));
    everywhere(table, "llGroundSlope", |_| Vector::ZERO);
    everywhere(table, "llWater", |region| region.water);
    everywhere(table, "llWind", |region| region.wind);
    table.described("llGetEnv", env);
    table.described("llGetSimStats", statistic);
    table.described("llRequestSimulatorData", request_data);
    table.described("llEdgeOfWorld", is_edge);
    table.untyped(Kind::Described, "llGetClosestNavPoint", closest_nav_point);
    table.described("llGetStaticPath", static_path);
}

pub(super) fn reading<R: Answer>(
    table: &mut Table,
    name: &str,
    read: impl Fn(&Region) -> R + Send + Sync + 'static,
) {
    table.described(name, move |simulator: &mut Simulator, _: Me| read(simulator.region()));
}

/// Defines a builtin that takes an offset, and reads what is the same at every place.
fn everywhere<R: Answer>(table: &mut Table, name: &str, read: impl Fn(&Region) -> R + Send + Sync + 'static) {
    table.described(name, move |simulator: &mut Simulator, _: Me, _: Vector| read(simulator.region()));
}

fn env(simulator: &mut Simulator, _: Me, name: &str) -> Text {
    let (name, region) = (name.to_ascii_lowercase(), simulator.region());
    if let Some(set) = region.env.get(&*name) {
        return set.clone();
    }
    Text::from(match &*name {
        "agent_limit" | "agent_limit_max" | "agent_unreserved" | "shout_range" => "100",
        "agent_reserved" | "damage_limit" | "damage_throttle" | "death_action" | "health_regen_rate" => "0",
        "invulnerability_time" | "region_idle" | "restrict_combat_log" => "0",
        "allow_damage_adjust"
        | "estate_id"
        | "region_cpu_ratio"
        | "region_object_bonus"
        | "restore_health" => "1",
        "chat_range" => "20",
        "whisper_range" => "10",
        "dynamic_pathfinding" => "disabled",
        "estate_name" | "sim_channel" => "Lunatik",
        "grid" => "lunatik",
        "region_product_name" => "Estate / Full Region",
        "region_product_sku" => "024",
        "region_rating" => &region.rating,
        "sim_version" => env!("CARGO_PKG_VERSION"),
        "simulator_hostname" => &region.hostname,
        "frame_number" => return (simulator.now().as_nanos() / FRAME.as_nanos()).to_string().into(),
        "region_max_prims" => return region.max_prims.to_string().into(),
        "region_start_time" => {
            return format!("{:.0}", simulator.unix_time().saturating_sub(simulator.now()).as_secs_f64())
                .into();
        }
        _ => "",
    })
}

fn statistic(supervisor: &mut Supervisor, _: Me, number: i32) -> f32 {
    let region = supervisor.region();
    region.stats.get(&number).copied().unwrap_or_else(|| match number {
        SIM_STAT_PCT_CHARS_STEPPED | SIM_STAT_SCRIPT_RUN_PCT => 100.0,
        SIM_STAT_PHYSICS_FPS => region.fps,
        SIM_STAT_FRAME_MS => 1000.0 / region.fps,
        SIM_STAT_AGENT_COUNT => supervisor.present_avatars().len() as f32,
        SIM_STAT_ACTIVE_SCRIPT_COUNT => supervisor.cx.core().scripts.len() as f32,
        _ => 0.0,
    })
}

fn request_data(simulator: &mut Simulator, me: Me, name: &str, what: i32) -> Result<Key> {
    let region = simulator.region();
    let answer = match (what, name.eq_ignore_ascii_case(&region.name)) {
        (DATA_SIM_STATUS, is_here) => Some(if is_here { "up" } else { "unknown" }.into()),
        (DATA_SIM_RATING, is_here) => Some(if is_here { &region.rating } else { "UNKNOWN" }.into()),
        (DATA_SIM_POS, true) => Some(to_text(&region.corner.into(), Dialect::Mono).into()),
        _ => None,
    };
    replies::reply_if_any(simulator, me, FORCED_DELAY, answer)
}

fn is_edge(simulator: &mut Simulator, _: Me, position: Vector, direction: Vector) -> bool {
    let time_to_edge = |at: f32, speed: f32| match speed {
        0.0 => f32::INFINITY,
        _ => (if speed > 0.0 { REGION_METRES } else { 0.0 } - at) / speed,
    };
    let (across, along) = (time_to_edge(position.x, direction.x), time_to_edge(position.y, direction.y));
    let sides = simulator.region().neighbours;
    !match (across < along, along < f32::INFINITY) {
        (true, _) => [sides.west, sides.east][usize::from(direction.x > 0.0)],
        (false, true) => [sides.south, sides.north][usize::from(direction.y > 0.0)],
        (false, false) => false,
    }
}

/// All of the ground can be walked on, and nothing is in the way.
fn on_ground(simulator: &Simulator, point: Vector) -> Value {
    Vector { z: simulator.region().ground, ..point }.into()
}

fn closest_nav_point(simulator: &mut Simulator, _: Me, caller: &mut Caller) -> Result<()> {
    let (mut arguments, mut metres, mut found) = (caller.arguments(), NAV_METRES, Vec::new());
    if let (Some(ValueRef::Vector(point)), Some(ValueRef::List(options))) =
        (arguments.next(), arguments.next())
    {
        for option in options.iter().zip(options.iter().skip(1)).step_by(2) {
            match option {
                (ValueRef::Integer(GCNP_RADIUS), ValueRef::Float(given)) => metres = given,
                (ValueRef::Integer(GCNP_RADIUS), ValueRef::Integer(given)) => metres = given as f32,
                _ => {}
            }
        }
        let is_near =
            region::contains(point.into()) && (point[2] - simulator.region().ground).abs() <= metres;
        found.extend(is_near.then(|| on_ground(simulator, point.into())));
    }
    caller.sleep(FRAME);
    found.give_by_call(caller)
}

fn static_path(
    simulator: &mut Simulator,
    _: Me,
    from: Vector,
    to: Vector,
    _radius: f32,
    _: ListRef,
) -> Vec<Value> {
    match (region::contains(from), region::contains(to)) {
        (false, _) => vec![PU_FAILURE_INVALID_START.into()],
        (true, false) => vec![PU_FAILURE_INVALID_GOAL.into()],
        (true, true) => vec![on_ground(simulator, from), on_ground(simulator, to), 0.into()],
    }
}
