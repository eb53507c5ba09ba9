//! Doing damage, and adjusting it.

use std::time::Duration;

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_lso::Value;
use lunatik_state::Caller;
use lunatik_world_model::{Key, Rate};

use crate::rules::chat::complain;
use crate::rules::{damage, detection, quota, region};
use crate::simulator::{Me, Simulator};
use crate::table::{Answer, Kind, Table};

/// Of one object's blows at one target.
const RATE: Rate = Rate { calls: 10, period: Duration::from_secs(30) };
/// The most blows that are under way in the region, and the most throttles that it keeps.
const MOST_BLOWS: usize = 10_000;

pub(super) fn define(table: &mut Table) {
    table.modelled("llDamage", strike);
    table.untyped(Kind::Modelled, "llDetectedDamage", detected);
    table.untyped(Kind::Modelled, "llAdjustDamage", adjust);
    table.modelled("llGetHealth", |simulator: &mut Simulator, _: Me, key: Key| {
        simulator.present(key).map(|thing| damage::health(simulator, thing))
    });
    table.modelled("llSetDamage", |simulator: &mut Simulator, me: Me, amount: f32| {
        simulator[me.prim].extras.damage = amount;
    });
}

fn strike(simulator: &mut Simulator, me: Me, key: Key, amount: f32, kind: i32) -> Result<()> {
    if !region::allows_damage(simulator.region()) {
        complain(simulator, me, "llDamage: the region does not allow damage");
    } else if let Some(target) = simulator.present(key) {
        quota::demand(simulator, me.object(), 0)?;
        let is_exempt = amount < 0.0
            || damage::is_own(simulator, me.prim.into(), target)
            || region::owns_land(simulator, me.object());
        if simulator.region().blows.len() >= MOST_BLOWS {
            complain(simulator, me, format!("llDamage: {MOST_BLOWS} blows are under way, which is the most"));
        } else if is_exempt || admit(simulator, me, key) {
            damage::strike(simulator, me.prim.into(), target, amount, kind);
        } else {
            complain(
                simulator,
                me,
                "llDamage: throttled, as an object strikes one target at most 10 times in 30 s",
            );
        }
    }
    Ok(())
}

fn admit(simulator: &mut Simulator, me: Me, target: Key) -> bool {
    let (now, pair) = (simulator.now(), (simulator[me.prim.root()].key, target));
    let count = simulator.region().blow_throttles.len();
    if !simulator.region().blow_throttles.contains_key(&pair) {
        simulator.spend(4 * count);
        simulator.region_mut().blow_throttles.retain(|_, throttle| !throttle.has_lapsed(now));
    }
    let throttles = &mut simulator.region_mut().blow_throttles;
    (throttles.len() < MOST_BLOWS || throttles.contains_key(&pair))
        && throttles.entry(pair).or_default().admit(now, RATE)
}

fn detected(simulator: &mut Simulator, _: Me, caller: &mut Caller) -> Result<()> {
    let is_first = matches!(caller.arguments().next(), Some(ValueRef::Integer(0)));
    let values = match detection::blow_in(caller.detail()).filter(|_| is_first) {
        Some([Value::Integer(number), amount, kind, original]) => {
            let adjusted = simulator.region().blows.get(number).map(|blow| blow.amount.into());
            vec![adjusted.unwrap_or_else(|| amount.clone()), kind.clone(), original.clone()]
        }
        _ => Vec::new(),
    };
    values.give_by_call(caller)
}

fn adjust(simulator: &mut Simulator, me: Me, caller: &mut Caller) -> Result<()> {
    let Some([Value::Integer(number @ 1..), ..]) = detection::blow_in(caller.detail()) else {
        complain(simulator, me, "llAdjustDamage can be called only in on_damage");
        return Ok(());
    };
    let mut arguments = caller.arguments();
    if let (Some(ValueRef::Integer(0)), Some(ValueRef::Float(amount))) = (arguments.next(), arguments.next())
        && let Some(blow) = simulator.region_mut().blows.get_mut(number).filter(|_| !amount.is_nan())
    {
        blow.amount = amount;
    }
    Ok(())
}
