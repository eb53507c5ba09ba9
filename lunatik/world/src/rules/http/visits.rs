//! The requests that come to scripts' URLs from the network, from glue and from other scripts, and their answers.

use std::time::Duration;

use lunatik_engine::Posted;
use lunatik_lso::lsl::*;
use lunatik_lso::{Event, Value};
use lunatik_state::posting;
use lunatik_world_model::{Key, ScriptRef, cut};

use crate::http::{BODY_BYTES, Client, Headers, Inbound, Response, Step, Visit, fit};
use crate::simulator::{Simulator, script_id};
use crate::supervisor::Supervisor;

/// No name under .invalid can exist.
pub(super) const FAKE_HOST: &str = "lunatik.invalid";

const MOST_WAITING: usize = 64;
const TIME_TO_ANSWER: Duration = Duration::from_secs(25);
const HEADER_BYTES: usize = 255;
const RESPONSE_BYTES: usize = 1 << 20;

/// Any other could pass for URL_REQUEST_GRANTED.
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

fn content_type(constant: i32) -> &'static str {
    match constant {
        CONTENT_TYPE_HTML => "text/html; charset=utf-8",
        CONTENT_TYPE_XML => "application/xml",
        CONTENT_TYPE_XHTML => "application/xhtml+xml",
        CONTENT_TYPE_ATOM => "application/atom+xml",
        CONTENT_TYPE_JSON => "application/json",
        CONTENT_TYPE_LLSD => "application/llsd+xml",
        CONTENT_TYPE_FORM => "application/x-www-form-urlencoded",
        CONTENT_TYPE_RSS => "application/rss+xml",
        _ => "text/plain; charset=utf-8",
    }
}

/// Parts a request's URL into what may be a script's URL, the path below that, and any query.
fn parts_of(url: &str) -> Option<(&str, &str, Option<&str>)> {
    let url = url.split('#').next()?;
    let (url, query) = url.split_once('?').map_or((url, None), |(url, query)| (url, Some(query)));
    let path = url.split_once("/cap/")?.1.trim_start_matches(|it: char| it.is_ascii_hexdigit() || it == '-');
    Some((&url[..url.len() - path.len()], path, query))
}

/// Whether a request to that URL is answered without the network.
pub(super) fn is_ours(simulator: &Simulator, url: &str) -> bool {
    url.split('/').nth(2) == Some(FAKE_HOST)
        || parts_of(url).is_some_and(|(base, ..)| simulator.http.hosting.holder_of(base).is_some())
}

/// Makes a request for glue, whose [mocks](crate::http::Mocks::take_response) get the response under that number.
pub fn call(supervisor: &mut Supervisor, number: u64, method: &str, url: &str, headers: Headers, body: &str) {
    visit(supervisor, method, url, headers, body, Client::Glue(number));
}

/// Makes a request from within this world.
pub(super) fn visit(
    supervisor: &mut Supervisor,
    method: &str,
    url: &str,
    headers: Headers,
    body: &str,
    client: Client,
) {
    let found = (parts_of(url).filter(|(_, path, _)| path.is_empty() || path.starts_with('/')))
        .and_then(|(base, path, query)| Some((supervisor.http.hosting.holder_of(base)?, path, query)));
    match found {
        None => refuse(supervisor, client, 404),
        // On the grid, a script's query needs a slash before it.
        Some((_, "", Some(_))) if matches!(client, Client::Script(_)) => refuse(supervisor, client, 500),
        Some(((script, url), path, query)) => {
            let [method, path, query, body, address] =
                [method, path, query.unwrap_or_default(), fit(body, BODY_BYTES), "127.0.0.1"]
                    .map(String::from);
            receive(supervisor, script, url, Inbound { method, path, query, headers, body, address }, client);
        }
    }
}

/// Gives a script a request that has come to its `url` of that serial.
pub(super) fn receive(
    supervisor: &mut Supervisor,
    script: ScriptRef,
    url: u64,
    inbound: Inbound,
    client: Client,
) {
    let Inbound { method, path, query, mut headers, body, address } = inbound;
    let hosting = &supervisor.http.hosting;
    let has_room = hosting.holdings.get(&script).is_some_and(|it| it.visits.len() < MOST_WAITING);
    let base = hosting.url(script, url).filter(|_| has_room).map(|url| url.text.to_string());
    if !METHODS.contains(&&*method) {
        return refuse(supervisor, client, 405);
    }
    let Some(base) = base else { return refuse(supervisor, client, 503) };
    let own =
        [("x-script-url", base), ("x-remote-ip", address), ("x-path-info", path), ("x-query-string", query)];
    headers.extend(own.map(|(name, value)| (name.into(), value)));
    headers.values_mut().for_each(|value| *value = fit(value, HEADER_BYTES).into());

    let (key, due) = (supervisor.new_key(), supervisor.now().saturating_add(TIME_TO_ANSWER));
    let timeout = supervisor.http.steps.add(due, Step::TimeOut(script, key));
    let visit = Visit { key, url, headers, content_type: content_type(CONTENT_TYPE_TEXT), client, timeout };
    supervisor.http.hosting.holdings.entry(script).or_default().visits.push(visit);

    // It is posted here and now, so that a client whose request is dropped need not wait.
    let arguments = [key.into(), Value::String(method.into()), Value::String(fit(&body, BODY_BYTES).into())];
    let event = Event::HTTP_REQUEST;
    supervisor.flush();
    match supervisor
        .outside(|cx| posting::post_filtered(cx, script_id(script), event.into(), &arguments, None))
    {
        Ok(Posted::Queued) => return,
        Ok(Posted::QueueFull) => supervisor.report_dropped(script, event),
        _ => {}
    }
    refuse_where(supervisor, script, 503, |visit| visit.key == key);
}

/// That of a request which is waiting for the script.
pub(crate) fn header(simulator: &mut Simulator, script: ScriptRef, key: Key, name: &str) -> Option<String> {
    simulator.http.hosting.visit(script, key)?.headers.get(name).cloned()
}

pub(crate) fn set_content_type(simulator: &mut Simulator, script: ScriptRef, key: Key, constant: i32) {
    if let Some(visit) = simulator.http.hosting.visit(script, key) {
        visit.content_type = content_type(constant);
    }
}

pub(crate) fn respond(simulator: &mut Simulator, script: ScriptRef, key: Key, status: i32, body: &str) {
    let status = if (200..600).contains(&status) { status } else { 500 };
    for Visit { client, content_type, .. } in take_where(simulator, script, |visit| visit.key == key) {
        answer(simulator, client, status, content_type, cut(body, RESPONSE_BYTES));
    }
}

/// Answers those of a script's waiting requests that `picks` does, with an error's status.
pub(super) fn refuse_where(
    simulator: &mut Simulator,
    script: ScriptRef,
    status: i32,
    picks: impl Fn(&Visit) -> bool,
) {
    take_where(simulator, script, picks)
        .into_iter()
        .for_each(|visit| refuse(simulator, visit.client, status));
}

fn take_where(simulator: &mut Simulator, script: ScriptRef, picks: impl Fn(&Visit) -> bool) -> Vec<Visit> {
    let Some(holding) = simulator.http.hosting.holdings.get_mut(&script) else { return Vec::new() };
    let taken: Vec<_> = holding.visits.extract_if(.., |visit| picks(visit)).collect();
    taken.iter().for_each(|visit| _ = simulator.http.steps.remove(visit.timeout));
    taken
}

fn refuse(simulator: &mut Simulator, client: Client, status: i32) {
    let reason = match status {
        404 => "Not Found",
        405 => "Method Not Allowed",
        503 => "Service Unavailable",
        504 => "Gateway Timeout",
        _ => "Internal Server Error",
    };
    answer(simulator, client, status, content_type(CONTENT_TYPE_TEXT), reason);
}

fn answer(simulator: &mut Simulator, client: Client, status: i32, content_type: &str, body: &str) {
    // A script's response is cut now, so that no more than that is kept while it waits.
    let kept =
        if let Client::Script(exchange) = &client { cut(body, exchange.wishes.body_bytes) } else { body };
    let (content_type, is_truncated) = (Some(content_type.into()), kept.len() < body.len());
    let (response, now) =
        (Response { status, content_type, body: kept.into(), is_truncated }, simulator.now());
    simulator.spend(1000 + kept.len() / 8);
    match client {
        Client::Network(guest) => guest.respond(response),
        Client::Script(exchange) => _ = simulator.http.steps.add(now, Step::End(exchange, Ok(response))),
        Client::Glue(call) => _ = simulator.http.steps.add(now, Step::AnswerCall(call, response)),
    }
}
