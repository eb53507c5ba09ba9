//! What `http.lua` needs of the world, and the world's calls of its fakes.

use std::collections::BTreeMap;

use lunatik_base::{Result, next_serial};
use lunatik_state::Context;
use lunatik_world::http::{Mocks, Request, Response};
use lunatik_world::rules::http::{urls, visits};
use lunatik_world::{Supervisor, supervise};
use lunatik_world_model::{PrimId, Text, World};
use mlua::{FromLuaMulti, LuaString, MultiValue, Table};

use super::convert::{IntoDatum, record};
use super::datum::Datum;
use super::members::Members;
use crate::glue::Glue;
use crate::registered::Owner;

impl IntoDatum for &Request {
    fn into_datum(self, world: &World) -> Datum {
        let Request { key, method, url, headers, body, prim, script, time } = self;
        record!(world,
            key: *key, method: *method, url: &**url, headers: headers.clone(), body: &**body, prim: *prim,
            script: script.clone(), time: *time,
        )
    }
}

pub(super) fn define(members: &mut Members) {
    members.get("urls", |world, prim: PrimId| urls::of_prim(world, prim));
    members.function("use_mocks", |world: &mut Supervisor| world.http.mocks = Some(&LuaMocks));
    members
        .function("fake_urls", |world: &mut Supervisor, are_fake: bool| world.http.has_fake_urls = are_fake);
    members.function("http_requests", |world: &mut Supervisor| {
        Vec::from_iter(world.http.requests().map(|request| &**request)).into_datum(world)
    });
    members.function("call_url", call_url);
}

/// Returns the call's number. Its response comes in a later turn.
fn call_url(
    world: &mut Supervisor,
    method: Text,
    url: Text,
    headers: BTreeMap<Text, Text>,
    body: Text,
) -> i64 {
    let (number, headers) =
        (next_serial(), headers.iter().map(|(name, it)| (name.to_string(), it.to_string())));
    world.http.mocks = Some(&LuaMocks);
    visits::call(world, number, &method, &url, headers.collect(), &body);
    number as i64
}

struct LuaMocks;

/// Calls one of `members.mocks`.
fn call_mock<R: FromLuaMulti>(cx: Context, name: &str, arguments: &[Datum]) -> Result<R> {
    let glue = Glue::of(cx)?;
    let call = || {
        let mocks: Table = glue.call_private::<Table>("world_members", ())?.raw_get("mocks")?;
        let values = arguments.iter().map(|datum| datum.to_lua(&glue, cx)).collect::<Result<MultiValue>>()?;
        Ok(mocks.raw_get::<mlua::Function>(name)?.call(values)?)
    };
    glue.on_behalf_of(Owner::EMBEDDED, || glue.fenced(cx, call))
}

/// Nobody waits for these calls, so a failure is only reported.
fn reported<R>(cx: Context, what: &str, outcome: Result<R>) -> Option<R> {
    outcome
        .inspect_err(|error| _ = Glue::existing(cx).map(|glue| glue.report(cx, Owner::EMBEDDED, what, error)))
        .ok()
}

impl Mocks for LuaMocks {
    fn find(&self, cx: Context, url: &str) -> Result<Option<usize>> {
        call_mock(cx, "find", &[Datum::Text(url.into())])
    }

    fn ask(&self, cx: Context, fake: usize, request: &Request) -> Option<Response> {
        let arguments = supervise(cx, |world| Ok([fake.into_datum(world), request.into_datum(world)]));
        let answer = arguments.and_then(|arguments| call_mock(cx, "ask", &arguments));
        let (status, body, content_type): (Option<i32>, LuaString, Option<LuaString>) =
            reported(cx, "a fake server", answer)?;
        let (body, content_type) = (body.to_string_lossy(), content_type.map(|it| it.to_string_lossy()));
        Some(Response { status: status?, content_type, body, is_truncated: false })
    }

    fn take_response(&self, cx: Context, call: u64, Response { status, content_type, body, .. }: &Response) {
        let headers = BTreeMap::from_iter(content_type.as_deref().map(|it| ("content-type", it)));
        let arguments = supervise(cx, |world| {
            Ok([
                Datum::Integer(call as i64),
                record!(world, status: *status, body: &**body, headers: headers),
            ])
        });
        let taken = arguments.and_then(|arguments| call_mock::<()>(cx, "take_response", &arguments));
        reported(cx, "the callback of world.http.call", taken);
    }
}
