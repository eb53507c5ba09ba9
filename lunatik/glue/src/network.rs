//! `lunatik.fetch` and `lunatik.serve`: the grant, the values, and how long a server lasts.

use std::sync::{Arc, Weak};

use lunatik_base::{Error, Result, next_serial};
use lunatik_net::{Failure, Fetch, Fetched, Fields, Headers, Request, Response, Site};
use lunatik_state::Context;
use mlua::{Function, LuaString, Table, Value as LuaValue};

use crate::exchange::Data;
use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::{Callback, Reporter};
use crate::{callbacks, data};

const MAX_SERVERS: usize = 20_000;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("fetch", fetch)?;
    exports.add("serve", serve)?;
    exports.add("close_server", |_, glue, server: u64| {
        Ok(glue.registered.borrow_mut().callbacks.servers.remove(&server).is_some())
    })?;
    exports.add("handler_of", |_, glue, server| {
        Ok(find_server(glue, server).map(|(handler, _)| handler.function))
    })?;
    exports.add("take_request", |_, glue, (server, serial)| {
        let request = find_server(glue, server).and_then(|(_, site)| site.take(serial));
        Ok(data::copy_in(glue, &request.map_or(Data::Nil, describe_request))?)
    })?;
    exports.add("respond", respond)
}

fn find_server(glue: &Glue, serial: u64) -> Option<(Callback, Arc<Site>)> {
    glue.registered.borrow().callbacks.servers.get(&serial).cloned()
}

/// Each name has a string, or a list of them.
fn headers_in(table: Option<Table>) -> Result<Headers> {
    let mut headers = Headers::default();
    let unfit = || Error::Argument("headers are strings, or lists of strings, by name".into());
    for pair in table.iter().flat_map(Table::pairs::<LuaValue, LuaValue>) {
        let (name, value) = pair?;
        let mut add = |value: &LuaValue| {
            let (name, value) = name.as_string().zip(value.as_string()).ok_or_else(unfit)?;
            headers.add(&name.as_bytes(), &value.as_bytes()).map_err(Error::Argument)
        };
        match &value {
            LuaValue::Table(values) => values.sequence_values().try_for_each(|value| add(&value?))?,
            value => add(value)?,
        }
    }
    Ok(headers)
}

/// The Lua side has checked the types of the request's fields.
fn fetch(cx: Context, glue: &Glue, (request, done): (Table, Function)) -> Result<()> {
    cx.check_http()?;
    let field = |name| request.raw_get::<LuaString>(name).map(|text| text.as_bytes().to_vec());
    let mut fetch =
        Fetch::new(&field("method")?, &field("url")?, &field("body")?).map_err(Error::Argument)?;
    fetch.headers = headers_in(request.raw_get("headers")?)?;
    fetch.verifies_certificate = request.raw_get("verify")?;
    if let Some(seconds) = request.raw_get("timeout")? {
        fetch.set_timeout(seconds).map_err(Error::Argument)?;
    }
    if let Some(bytes) = request.raw_get("max_bytes")? {
        fetch.set_max_bytes(bytes).map_err(Error::Argument)?;
    }
    if glue.is_restoring() {
        return Ok(());
    }
    let reporter = callbacks::begin_operation(glue, cx, done)?;
    let report = move |outcome| reporter.report(describe_outcome(outcome));
    if let Err(error) = cx.check_presence() {
        report(Err(Failure::Failed(error.to_string())));
        return Ok(());
    }
    glue.env.network.fetch(fetch, cx.state.name(), report).map_err(Error::Thread)
}

/// Returns the server's object: its number at index 1, its `url`, and whether that is `secure`.
fn serve(cx: Context, glue: &Glue, (handler, dispatch): (Function, Function)) -> Result<Table> {
    cx.check_http()?;
    let count = glue.registered.borrow().callbacks.servers.len();
    ensure!(count < MAX_SERVERS, "a state has at most {MAX_SERVERS} servers");
    let (serial, handler) = (next_serial(), glue.callback(handler));
    let reporter = reporter_for_servers(cx, glue, dispatch)?;
    let announce =
        move |request| reporter.report([serial, request].map(|it| Data::Integer(it as i64)).into());
    let site = glue.env.network.open(announce).map_err(Error::Argument)?;
    let described = glue.lua.create_sequence_from([serial])?;
    described.set("url", &*site.url)?;
    described.set("secure", site.is_secure)?;
    glue.registered.borrow_mut().callbacks.servers.insert(serial, (handler, Arc::new(site)));
    Ok(described)
}

fn reporter_for_servers(cx: Context, glue: &Glue, dispatch: Function) -> Result<Arc<Reporter>> {
    let owner = glue.owner();
    let known = glue.registered.borrow().callbacks.server_operations.get(&owner).and_then(Weak::upgrade);
    if let Some(reporter) = known {
        return Ok(reporter);
    }
    let mut reporter = callbacks::begin_operation(glue, cx, dispatch)?;
    reporter.operation.make_open_ended();
    let reporter = Arc::new(reporter);
    glue.registered.borrow_mut().callbacks.server_operations.insert(owner, Arc::downgrade(&reporter));
    Ok(reporter)
}

fn respond(
    _: Context,
    glue: &Glue,
    (server, serial, status, body, headers): (u64, u64, i64, LuaString, Option<Table>),
) -> Result<bool> {
    let response = Response::new(status, headers_in(headers)?, &body.as_bytes()).map_err(Error::Argument)?;
    Ok(find_server(glue, server).is_some_and(|(_, site)| site.respond(serial, response)))
}

fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Data)>) -> Data {
    Data::Table(fields.into_iter().map(|(name, value)| (Data::bytes(name), value)).collect())
}

fn describe_headers(headers: &Fields) -> Data {
    record(headers.0.iter().map(|(name, value)| (name.as_str(), Data::bytes(value))))
}

fn describe_request(Request { method, path, query, headers, body, address }: Request) -> Data {
    record([
        ("method", Data::bytes(method)),
        ("path", Data::bytes(path)),
        ("query", Data::bytes(query)),
        ("headers", describe_headers(&headers)),
        ("text", Data::bytes(headers.text_of(&body, true))),
        ("body", Data::bytes(body)),
        ("address", Data::bytes(address.to_string())),
    ])
}

fn describe_outcome(outcome: Result<Fetched, Failure>) -> Vec<Data> {
    match outcome {
        Ok(Fetched { url, status, headers, body, is_truncated }) => vec![record([
            ("url", Data::bytes(url)),
            ("status", Data::Integer(status.into())),
            ("headers", describe_headers(&headers)),
            ("text", Data::bytes(headers.text_of(&body, !is_truncated))),
            ("body", Data::bytes(body)),
            ("truncated", Data::Boolean(is_truncated)),
        ])],
        Err(failure) => {
            let kind = match failure {
                Failure::Refused(_) => "refused",
                Failure::Timeout => "timeout",
                Failure::Busy => "busy",
                Failure::Failed(_) => "failed",
            };
            vec![Data::Nil, Data::bytes(failure.to_string()), Data::bytes(kind)]
        }
    }
}
