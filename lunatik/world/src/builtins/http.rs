//! HTTP in both directions.

use lunatik_engine::ListRef;
use lunatik_lso::{Event, EventRef};
use lunatik_world_model::Key;

use crate::http::Options;
use crate::rules::http::{outbound, urls, visits};
use crate::simulator::{Me, Simulator};
use crate::supervisor::Supervisor;
use crate::table::Table;

pub(super) fn define(table: &mut Table) {
    table.modelled(
        "llHTTPRequest",
        |supervisor: &mut Supervisor, me: Me, url: &str, list: ListRef, body: &str| {
            outbound::request(supervisor, me, url, Options::read(list), body)
        },
    );
    for (name, is_secure) in [("llRequestURL", false), ("llRequestSecureURL", true)] {
        table.modelled(name, move |supervisor: &mut Supervisor, me: Me| {
            urls::request(supervisor, me, name, is_secure)
        });
    }
    table.modelled("llReleaseURL", urls::release);
    table.modelled("llGetFreeURLs", |simulator: &mut Simulator, me: Me| {
        urls::free(simulator, me.object()) as i32
    });
    table.modelled("llGetHTTPHeader", header);
    table.modelled("llSetContentType", |simulator: &mut Simulator, me: Me, key: Key, constant: i32| {
        visits::set_content_type(simulator, me.script, key, constant);
    });
    table.modelled(
        "llHTTPResponse",
        |simulator: &mut Simulator, me: Me, key: Key, status: i32, body: &str| {
            visits::respond(simulator, me.script, key, status, body);
        },
    );
}

/// Only a handler of `http_request` can read headers.
fn header(supervisor: &mut Supervisor, me: Me, key: Key, name: &str) -> Option<String> {
    let event = supervisor.inspect(me.script, |it| it.script.event_in_hand())??;
    visits::header(supervisor, me.script, key, name).filter(|_| event == EventRef::from(Event::HTTP_REQUEST))
}
