//! Ends a script's request with `http_response`.

use lunatik_lso::lsl::HTTP_BODY_TRUNCATED;
use lunatik_lso::{Event, Value};

use super::throttles;
use crate::http::{Exchange, Response, fit};
use crate::outbox::Command;
use crate::simulator::Simulator;

pub(super) const NO_ANSWER: i32 = 499;
const UNSUPPORTED: i32 = 415;

/// A failure's body, for a script that has asked for extended errors (RFC 9457).
pub(super) fn problem_report(status: i32, title: &str, detail: &str) -> String {
    let escaped = |it| match it {
        '\0'..' ' | '"' | '\\' => format!("\\u{:04x}", u32::from(it)),
        _ => it.into(),
    };
    let detail: String = detail.chars().map(escaped).collect();
    format!(r#"{{"type":"about:blank","title":"{title}","status":{status},"detail":"{detail}"}}"#)
}

/// With the server's response, or why there is none.
pub(super) fn end(simulator: &mut Simulator, exchange: Exchange, outcome: Result<Response, String>) {
    let Exchange { script, wishes, host, .. } = &exchange;
    let report =
        |status, title, detail| wishes.has_extended_errors.then(|| problem_report(status, title, detail));
    if outcome.as_ref().is_ok_and(|response| response.status >= 500) {
        throttles::count_error(simulator, *script);
    }
    match outcome {
        Ok(Response { status, content_type, body, is_truncated })
            if wishes.accepts(content_type.as_deref()) =>
        {
            let text = fit(&body, wishes.body_bytes);
            post(
                simulator,
                &exchange,
                status,
                (is_truncated || text.len() < body.len()).then_some(text.len()),
                text,
            );
        }
        Ok(_) => {
            let plain = "Unsupported or unknown Content-Type.";
            let report = report(UNSUPPORTED, "Unsupported media type", plain);
            post(simulator, &exchange, UNSUPPORTED, None, report.as_deref().unwrap_or(plain));
        }
        Err(reason) => {
            // The reason is the operator's: it could tell a script which private names exist.
            simulator.command(*script, Command::Warn(format!("llHTTPRequest to {host} failed: {reason}")));
            let report = report(NO_ANSWER, "No answer", "The request failed.");
            post(simulator, &exchange, NO_ANSWER, None, &report.unwrap_or_default());
        }
    }
}

/// The prim's other scripts get it even if the one that asked has gone.
pub(super) fn post(
    simulator: &mut Simulator,
    exchange: &Exchange,
    status: i32,
    cut_at: Option<usize>,
    body: &str,
) {
    let Exchange { key, script, prim, .. } = *exchange;
    if simulator.prim_of(script).is_some() {
        let under_way = &mut simulator[script].extras.http_requests;
        under_way.iter().position(|&it| it == key).map(|index| under_way.swap_remove(index));
    }
    let metadata =
        cut_at.into_iter().flat_map(|bytes| [HTTP_BODY_TRUNCATED, bytes as i32]).map(Value::Integer);
    let arguments =
        [key.into(), Value::Integer(status), Value::List(metadata.collect()), Value::String(body.into())];
    match prim.map(|prim| simulator.present_prim(prim)) {
        Some(prim) => simulator.post_prims(prim, Event::HTTP_RESPONSE, arguments),
        None => simulator.post(script, Event::HTTP_RESPONSE, arguments),
    }
}
