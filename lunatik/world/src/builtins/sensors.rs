//! Starting and stopping sensors.

use std::time::Duration;

use lunatik_lso::Value;
use lunatik_world_model::{Filter, Key, RepeatingSensor, Sensor};

use crate::outbox::Command;
use crate::rules::detection::SENSED_VALUES;
use crate::rules::listens::filter_text;
use crate::rules::{residents, sensors};
use crate::simulator::{FRAME, Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::{Kind, Table};

/// About thirty years, which no clock overflows by.
const LONGEST_SECONDS: f32 = 1e9;

pub(super) fn define(table: &mut Table) {
    table.modelled(
        "llSensor",
        |supervisor: &mut Supervisor, me: Me, name: &str, key: Key, kinds: i32, range: f32, arc: f32| {
            sensors::sense(supervisor, me.script, &sensor(name, key, kinds, range, arc));
        },
    );
    table.modelled(
        "llSensorRepeat",
        |simulator: &mut Simulator,
         me: Me,
         name: &str,
         key: Key,
         kinds: i32,
         range: f32,
         arc: f32,
         rate: f32| {
            repeat(simulator, me, sensor(name, key, kinds, range, arc), rate);
        },
    );
    table.untyped(Kind::Modelled, "llSensorRemove", |simulator, me, caller| {
        residents::remove_sensor(simulator, me.script);
        if caller.detail().first() == Some(&Value::Integer(SENSED_VALUES as i32)) {
            simulator.command(me.script, Command::DropDetail);
        }
        Ok(())
    });
}

fn sensor(name: &str, key: Key, kinds: i32, range: f32, arc: f32) -> Sensor {
    Sensor { filter: Filter { name: filter_text(name), key }, kinds, range, arc }
}

fn repeat(simulator: &mut Simulator, me: Me, sensor: Sensor, seconds: f32) {
    residents::remove_sensor(simulator, me.script);
    if seconds > 0.0 && sensors::scans(&sensor) {
        let interval = Duration::from_secs_f32(seconds.min(LONGEST_SECONDS)).max(FRAME);
        let bytes = size_of::<RepeatingSensor>() + sensor.filter.name.heap_bytes();
        simulator[me.script].extras.sensor = Some(Box::new(RepeatingSensor { sensor, interval, next: None }));
        simulator.charge(me.object(), bytes);
        sensors::schedule(simulator, me.script, interval);
    }
}
