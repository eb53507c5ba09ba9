//! HTTP: the requests that scripts send, their URLs, and the visits that those get.

mod headers;
pub(crate) mod outbound;
mod responses;
mod throttles;
pub mod urls;
pub mod visits;

use std::time::Duration;

use crate::http::{Client, Step, TIMEOUT};
use crate::supervisor::Supervisor;

/// Performs the first step, if that is due.
pub(crate) fn perform_due(supervisor: &mut Supervisor, now: Duration) -> Option<()> {
    let mocks = supervisor.http.mocks;
    match supervisor.http.steps.take_due(now)? {
        Step::AskFake(exchange, request, fake) => {
            supervisor.flush();
            match supervisor.outside(|cx| mocks?.ask(cx, fake, &request)) {
                Some(response) => responses::end(supervisor, exchange, Ok(response)),
                None => {
                    let silence = Step::End(exchange, Err("no full answer came in time".into()));
                    supervisor.http.steps.add(request.time.saturating_add(TIMEOUT), silence);
                }
            }
        }
        Step::Visit(exchange, request) => {
            let (headers, client) = (request.headers.clone(), Client::Script(exchange));
            visits::visit(supervisor, request.method, &request.url, headers, &request.body, client);
        }
        Step::End(exchange, outcome) => responses::end(supervisor, exchange, outcome),
        Step::Decline(exchange, status, body) => responses::post(supervisor, &exchange, status, None, &body),
        Step::Refund(charge) => drop(charge),
        Step::Verdict(script, key) => urls::tell_verdict(supervisor, script, key),
        Step::TimeOut(script, key) => visits::refuse_where(supervisor, script, 504, |visit| visit.key == key),
        Step::AnswerCall(call, response) => {
            supervisor.flush();
            supervisor.outside(|cx| mocks.inspect(|mocks| mocks.take_response(cx, call, &response)));
        }
    }
    Some(())
}
