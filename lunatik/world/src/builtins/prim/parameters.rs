//! The builtins that take a list of rules, for a prim or for its media.

use lunatik_base::Result;
use lunatik_engine::{ListRef, ValueRef};
use lunatik_lso::Value;
use lunatik_lso::lsl::*;
use lunatik_state::Caller;
use smallvec::SmallVec;

use crate::rules::prim::{lists, media};
use crate::simulator::{Me, Simulator};
use crate::table::{Kind, Table};

pub(super) fn define(table: &mut Table) {
    table.modelled("llSetPrimitiveParams", |simulator: &mut Simulator, me: Me, rules: ListRef| {
        lists::set(simulator, me, "llSetPrimitiveParams", LINK_THIS, rules)
    });
    for name in ["llSetLinkPrimitiveParams", "llSetLinkPrimitiveParamsFast"] {
        table.modelled(name, move |simulator: &mut Simulator, me: Me, link: i32, rules: ListRef| {
            lists::set(simulator, me, name, link, rules)
        });
    }
    for name in ["llGetPrimitiveParams", "llGetLinkPrimitiveParams"] {
        table.untyped(Kind::Modelled, name, move |simulator, me, caller| get(simulator, me, name, caller));
    }

    table.modelled("llSetLinkMedia", media::set);
    table.modelled("llSetPrimMediaParams", |simulator: &mut Simulator, me: Me, face: i32, list: ListRef| {
        match face {
            ALL_SIDES => Ok(STATUS_NOT_FOUND),
            _ => media::set(simulator, me, LINK_THIS, face, list),
        }
    });
    table.modelled("llClearLinkMedia", media::clear);
    table.modelled("llClearPrimMedia", |simulator: &mut Simulator, me: Me, face: i32| {
        media::clear(simulator, me, LINK_THIS, face)
    });
    table.modelled(
        "llGetLinkMedia",
        |simulator: &mut Simulator, me: Me, link: i32, face: i32, wanted: ListRef| {
            Some(media::get(&simulator[simulator.link(me.prim, link)?.prim()?], face, wanted))
        },
    );
    table.modelled(
        "llGetPrimMediaParams",
        |simulator: &mut Simulator, me: Me, face: i32, wanted: ListRef| {
            media::get(&simulator[me.prim], face, wanted)
        },
    );
}

/// Its arguments are a list, after a link number or without one. A short result is gathered on the stack.
fn get(simulator: &mut Simulator, me: Me, name: &str, caller: &mut Caller) -> Result<()> {
    let (mut link, mut found) = (LINK_THIS, SmallVec::<[Value; 16]>::new());
    for argument in caller.arguments() {
        match argument {
            ValueRef::Integer(number) => link = number,
            ValueRef::List(rules) => {
                lists::get(simulator, me, name, link, rules, |it| found.push(it.to_value()))
            }
            _ => {}
        }
    }
    caller.set_result(ValueRef::List(found[..].into()));
    Ok(())
}
