//! Sends a script's request to the first of these that takes it: a fake, a URL of this world, the network.

use std::sync::Arc;

use lunatik_base::{Error, Result, next_serial};
use lunatik_lso::Dialect;
use lunatik_state::Context;
use lunatik_world_model::{Key, ObjectId, ScriptRef, cut};

use super::responses::{self, NO_ANSWER, problem_report};
use super::{headers, throttles, visits};
use crate::http::{Exchange, Options, Request, Step, Wishes};
use crate::rules::{chat, quota};
use crate::signal::{Signal, Topic};
use crate::simulator::{FRAME, Me, Simulator};
use crate::supervisor::{Supervisor, supervise};

const URL_BYTES: usize = 16_384;
/// What a request counts against its object's quota until it ends.
const EXCHANGE_BYTES: usize = 1024;
/// What it counts beside its URL and its body, for the frame in which it is sent.
const SENDING_BYTES: usize = 8192;

/// The most requests of one script that a restore ends.
const MOST_LOST: usize = 256;

const THROTTLED: i32 = 420;
const INVALID: i32 = 470;

/// Returns the request's key, which is null if no response will come. `problem` is that of the options.
pub(crate) fn request(
    supervisor: &mut Supervisor,
    me: Me,
    url: &str,
    (mut options, problem): (Options, Option<String>),
    body: &str,
) -> Result<Key> {
    if url.bytes().any(|byte| byte == b' ' || byte.is_ascii_control()) {
        let mistake = "the URL holds a space or a control character; escape it with llEscapeURL";
        return Err(Error::Argument(mistake.into()));
    }
    let url = match problem.map_or_else(|| escaped(url), Err) {
        Ok(url) => url,
        Err(problem) => return decline(supervisor, me, options, INVALID, &problem),
    };
    if let Some(reason) = throttles::refusal(supervisor, me) {
        return decline(supervisor, me, options, THROTTLED, reason);
    }
    let fake =
        supervisor.http.mocks.map_or(Ok(None), |mocks| supervisor.outside(|cx| mocks.find(cx, &url)))?;
    let me = Me { prim: supervisor.prim_of(me.script).ok_or(Error::Unloaded)?, ..me };

    let body = if matches!(options.method, "GET" | "HEAD") { "" } else { body };
    let sending_bytes = SENDING_BYTES + url.len() + body.len();
    quota::demand(supervisor, me.object(), EXCHANGE_BYTES + sending_bytes)?;
    throttles::count_request(supervisor, me.object());
    let is_lso =
        supervisor.inspect(me.script, |it| it.script.program().image().dialect()) == Some(Dialect::Lso);
    options.wishes.body_bytes = options.wishes.body_bytes.min(if is_lso { 4096 } else { 16_384 });

    let headers = headers::for_request(supervisor, me.prim, &mut options);
    let exchange = Exchange { host: host_of(&url).into(), ..begin(supervisor, me, options.wishes) };
    let (key, prim, script) = (exchange.key, supervisor[me.prim].key, supervisor[me.script].name.clone());
    let (method, time) = (options.method, supervisor.now());
    let request = Arc::new(Request { key, method, url, headers, body: body.into(), prim, script, time });
    supervisor.http.list(request.clone());
    supervisor.signal(Topic::Http, |_| Signal::Http(request.clone()));

    let charge = supervisor.charge_elsewhere(me.object(), sending_bytes);
    next_frame(supervisor, Step::Refund(charge));
    match fake {
        Some(fake) => next_frame(supervisor, Step::AskFake(exchange, request, fake)),
        None if visits::is_ours(supervisor, &request.url) => {
            next_frame(supervisor, Step::Visit(exchange, request))
        }
        None => fetch(supervisor, exchange, &request, options.verifies_certificate),
    }
    Ok(key)
}

/// The URL as it is sent, or what is wrong with it.
fn escaped(url: &str) -> Result<String, String> {
    let is_web = |scheme: &str| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
    let has_host = |rest: &str| rest.starts_with(|first| !matches!(first, '/' | '?' | '#'));
    let (scheme, rest) = (url.split_once("://").filter(|(scheme, rest)| is_web(scheme) && has_host(rest)))
        .ok_or("the URL must begin with http:// or https:// and a host")?;
    let mut url = scheme.to_ascii_lowercase() + "://";
    for byte in rest.bytes().take(URL_BYTES) {
        match byte.is_ascii() && !b"\"<>\\^`{|}".contains(&byte) {
            true => url.push(byte.into()),
            false => url += &format!("%{byte:02X}"),
        }
    }
    if url.len() > URL_BYTES {
        Err(format!("the URL may have at most {URL_BYTES} bytes once escaped"))
    } else {
        Ok(url)
    }
}

/// With its port, but with no credentials.
fn host_of(url: &str) -> &str {
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    cut(authority.rsplit('@').next().unwrap_or_default(), 255)
}

fn next_frame(simulator: &mut Simulator, step: Step) {
    let due = simulator.now().saturating_add(FRAME);
    simulator.http.steps.add(due, step);
}

/// The script's record notes the request, so that a restore can end it.
fn begin(simulator: &mut Simulator, me: Me, wishes: Wishes) -> Exchange {
    let (key, charge) = (simulator.new_key(), simulator.charge_elsewhere(me.object(), EXCHANGE_BYTES));
    simulator[me.script].extras.http_requests.push(key);
    let prim = Some(simulator[me.prim].key);
    Exchange { key, script: me.script, prim, wishes, host: String::new(), _charge: Some(charge) }
}

/// Turns a request down before it is sent.
fn decline(simulator: &mut Simulator, me: Me, options: Options, status: i32, reason: &str) -> Result<Key> {
    if !options.wishes.has_extended_errors {
        if status != THROTTLED || options.is_verbose {
            chat::complain(simulator, me, format!("llHTTPRequest: {reason}"));
        }
        return Ok(Key::NULL);
    }
    quota::demand(simulator, me.object(), EXCHANGE_BYTES)?;
    let report =
        problem_report(status, if status == THROTTLED { "Throttled" } else { "Invalid request" }, reason);
    let exchange = begin(simulator, me, Wishes::default());
    let key = exchange.key;
    next_frame(simulator, Step::Decline(exchange, status, report));
    Ok(key)
}

fn fetch(supervisor: &mut Supervisor, exchange: Exchange, request: &Request, verifies_certificate: bool) {
    let (serial, body_bytes) = (next_serial(), exchange.wishes.body_bytes);
    let done = move |cx: Context, outcome| {
        // This fails only for want of a world, and there is one.
        _ = supervise(cx, |supervisor| {
            if let Some(exchange) = supervisor.http.fetches.remove(&serial) {
                responses::end(supervisor, exchange, outcome);
            }
            Ok(())
        });
    };
    match supervisor.http.gateway.fetch(supervisor.cx, request, body_bytes, verifies_certificate, done) {
        Ok(()) => _ = supervisor.http.fetches.insert(serial, exchange),
        Err(error) => next_frame(supervisor, Step::End(exchange, Err(error.to_string()))),
    }
}

/// Ends the requests that were under way when an object was saved.
pub(crate) fn end_lost(simulator: &mut Simulator, object: ObjectId) {
    let asking = simulator[object].residents().filter(|it| !it.extras.http_requests.is_empty());
    for script in asking.map(|resident| resident.script).collect::<Vec<_>>() {
        let prim = simulator.prim_of(script).map(|prim| simulator[prim].key);
        end_lost_of(simulator, script, prim);
    }
}

/// The same for a script that has come without its object. Its new neighbours hear nothing of them.
pub(crate) fn end_lost_alone(simulator: &mut Simulator, script: ScriptRef) {
    if simulator[script].extras.get().is_some() {
        // They were timed by another world's clock.
        simulator[script].extras.http_errors.clear();
        end_lost_of(simulator, script, None);
    }
}

fn end_lost_of(simulator: &mut Simulator, script: ScriptRef, prim: Option<Key>) {
    let keys = &simulator[script].extras.http_requests;
    // No script's queue could hold more.
    let lost = keys[..keys.len().min(MOST_LOST)].to_vec();
    if lost.len() < keys.len() {
        simulator[script].extras.http_requests.truncate(MOST_LOST);
    }
    for key in lost {
        let (wishes, host, _charge) = Default::default();
        let exchange = Exchange { key, script, prim, wishes, host, _charge };
        next_frame(simulator, Step::Decline(exchange, NO_ANSWER, String::new()));
    }
}
