//! What a script held in the world, which was in its own store.

use lunatik_world_model::{
    Filter, Listen, ListenFilter, PermissionRequest, Permissions, RepeatingSensor, Resident, ResidentExtras,
    Sensor, Target,
};

use super::datum::Datum;

/// Its sensor has no appointment yet, and its request for permissions no place among the avatar's.
pub(super) fn resident(own: Datum) -> Resident {
    let mut resident = Resident {
        listens: own.get("listens").list().filter_map(listen).collect(),
        last_listen: own.get("last_listen").int().unwrap_or(0),
        ..Resident::default()
    };
    let is_plain =
        |field: Datum| matches!(field.text().as_deref(), Some("prim" | "name" | "listens" | "last_listen"));
    if !own.pairs().all(|(field, _)| is_plain(field)) {
        *resident.extras = extras(own);
    }
    resident
}

fn extras(own: Datum) -> ResidentExtras {
    let collisions = own.get("collision_filter").table();
    ResidentExtras {
        permissions: permissions(own),
        sensor: sensor(own.get("sensor")).map(Box::new),
        collision_filter: collisions.map(|it| Box::new((filter(it, "key"), it.get("accepts").is_true()))),
        targets: targets(own.get("targets"), Datum::vector),
        rotation_targets: targets(own.get("rot_targets"), Datum::rotation),
        last_target: own.get("last_target").int().unwrap_or(0),
        start_parameter: own.get("start_parameter").int(),
        was_running: own.get("was_running").is_true(),
        was_halted: own.get("was_halted").is_true(),
        http_requests: own.get("requests").pairs().map(|(request, _)| request.key()).collect(),
        http_errors: own.get("http_errors").times(),
        ..ResidentExtras::default()
    }
}

fn filter(old: Datum, key_field: &str) -> Filter {
    Filter { name: old.get("name").text().unwrap_or_default(), key: old.get(key_field).key() }
}

fn listen(old: Datum) -> Option<Listen> {
    let filter =
        ListenFilter { speaker: filter(old, "speaker"), text: old.get("text").text().unwrap_or_default() };
    Some(Listen {
        handle: old.get("handle").int()?,
        channel: old.get("channel").int()?,
        is_on: !old.get("is_off").is_true(),
        filter: (filter != ListenFilter::default()).then(|| Box::new(filter)),
    })
}

fn permissions(own: Datum) -> Permissions {
    let asked = own.get("asked");
    let request = |mask| PermissionRequest { avatar: asked.get("avatar").key(), mask, serial: None };
    Permissions {
        granter: own.get("granter").key(),
        mask: own.get("permissions").int().unwrap_or(0),
        controls: own.get("controls").int().unwrap_or(0),
        steers_camera: own.get("steers_camera").is_true(),
        request: asked.get("mask").int().map(request),
        ..Permissions::default()
    }
}

fn sensor(old: Datum) -> Option<RepeatingSensor> {
    let (kinds, range, arc) = (old.get("type").int()?, old.get("range").float()?, old.get("arc").float()?);
    let sensor = Sensor { filter: filter(old, "key"), kinds, range, arc };
    Some(RepeatingSensor { sensor, interval: old.get("interval").seconds()?, next: None })
}

fn targets<'a, T>(old: Datum<'a>, goal: fn(Datum<'a>) -> Option<T>) -> Vec<Target<T>> {
    let target = |it: Datum<'a>| {
        Some(Target {
            handle: it.get("handle").int()?,
            goal: goal(it.get("goal"))?,
            leeway: it.get("leeway").float()?,
        })
    };
    old.list().filter_map(target).collect()
}
