//! Grants URLs to scripts, and takes them back.

use lunatik_base::{Error, Result, next_serial};
use lunatik_lso::lsl::{URL_REQUEST_DENIED, URL_REQUEST_GRANTED};
use lunatik_lso::{Event, Value};
use lunatik_state::Context;
use lunatik_world_model::{Key, ObjectId, PrimId, ScriptRef, Text};

use super::visits::{self, FAKE_HOST};
use crate::http::{Client, Pool, Step, Url};
use crate::outbox::Command;
use crate::rules::quota;
use crate::simulator::{FRAME, Me, Simulator};
use crate::supervisor::{Supervisor, supervise};

const MOST_IN_REGION: usize = 15_000;
const MOST_WORN: usize = 38;
const MOST_UNDER_QUOTA: usize = 1000;
/// A script's queue could not hold more answers.
const MOST_UNANSWERED: usize = 64;

/// An attachment has its wearer's URLs, and any other object the region's.
fn pool_of(simulator: &Simulator, object: ObjectId) -> Pool {
    simulator[object].wearer().map_or(Pool::Region, Pool::Wearer)
}

/// How many more an object could be given.
pub(crate) fn free(simulator: &Simulator, object: ObjectId) -> usize {
    let (pool, allowed) = (pool_of(simulator, object), simulator.region().max_urls);
    let most = allowed.min(if pool == Pool::Region { MOST_IN_REGION } else { MOST_WORN });
    most.saturating_sub(simulator.http.hosting.count(pool))
}

/// Those that a prim's scripts hold.
pub fn of_prim(simulator: &Simulator, prim: PrimId) -> Vec<Text> {
    let holdings =
        simulator[prim].scripts.iter().filter_map(|it| simulator.http.hosting.holdings.get(&it.script));
    holdings.flat_map(|holding| &holding.urls).map(|url| url.text.clone()).collect()
}

/// Opens a URL at once, and tells the script in the next frame.
pub(crate) fn request(supervisor: &mut Supervisor, me: Me, builtin: &str, is_secure: bool) -> Result<Key> {
    let key = supervisor.new_key();
    if supervisor.http.hosting.holdings.get(&me.script).is_some_and(|it| it.verdicts.len() >= MOST_UNANSWERED)
    {
        return Ok(key);
    }
    quota::demand(supervisor, me.object(), 0)?;
    let verdict = open(supervisor, me, is_secure).inspect_err(|error| {
        supervisor.command(me.script, Command::Warn(format!("{builtin} was denied: {error}")))
    });
    let due = supervisor.now().saturating_add(FRAME);
    supervisor.http.hosting.holdings.entry(me.script).or_default().verdicts.push_back((key, verdict.ok()));
    supervisor.http.steps.add(due, Step::Verdict(me.script, key));
    Ok(key)
}

fn open(supervisor: &mut Supervisor, me: Me, is_secure: bool) -> Result<Text> {
    let (cx, serial, pool) = (supervisor.cx, next_serial(), pool_of(supervisor, me.object()));
    let account = Pool::Account(supervisor.account(me.object()).number());
    if free(supervisor, me.object()) == 0 {
        let whose = if pool == Pool::Region { "region" } else { "wearer" };
        return Err(Error::Argument(format!("the {whose} has no free URL")));
    } else if supervisor.http.hosting.count(account) >= MOST_UNDER_QUOTA {
        let excess = format!(
            "the object and those that it has rezzed have {MOST_UNDER_QUOTA} URLs, which is the most"
        );
        return Err(Error::Argument(excess));
    }
    let (text, site) = if supervisor.http.has_fake_urls {
        let scheme = if is_secure { "https" } else { "http" };
        (Text::from(format!("{scheme}://{FAKE_HOST}/cap/{}", supervisor.new_key())), None)
    } else {
        let announce = move |cx: Context, number| take_request(cx, me.script, serial, number);
        let site = supervisor.http.gateway.open(cx, is_secure, announce)?;
        (site.url().into(), Some(site))
    };
    supervisor.http.hosting.add(me.script, Url { serial, text: text.clone(), pools: [pool, account], site });
    Ok(text)
}

/// Brings a request from the network to the script that has the `url` of that serial.
fn take_request(cx: Context, script: ScriptRef, url: u64, number: u64) {
    // This fails only for want of a world, and there is one.
    _ = supervise(cx, |supervisor| {
        let site = supervisor.http.hosting.url(script, url).and_then(|url| url.site.as_ref());
        if let Some((inbound, guest)) = site.and_then(|site| site.take(number)) {
            visits::receive(supervisor, script, url, inbound, Client::Network(guest));
        }
        Ok(())
    });
}

/// A script that has been reset meanwhile is told nothing.
pub(super) fn tell_verdict(simulator: &mut Simulator, script: ScriptRef, key: Key) {
    let holding = simulator.http.hosting.holdings.get_mut(&script);
    if let Some((_, url)) = holding.and_then(|it| it.verdicts.pop_front_if(|first| first.0 == key)) {
        let verdict =
            Value::String(if url.is_some() { URL_REQUEST_GRANTED } else { URL_REQUEST_DENIED }.into());
        simulator.post(script, Event::HTTP_REQUEST, [key.into(), verdict, url.unwrap_or_default().into()]);
    }
}

/// Any script of the prim can release a URL.
pub(crate) fn release(simulator: &mut Simulator, me: Me, text: &str) {
    let holder = simulator.http.hosting.holder_of(text);
    let Some((script, serial)) = holder.filter(|it| simulator.prim_of(it.0) == Some(me.prim)) else { return };
    visits::refuse_where(simulator, script, 503, |visit| visit.url == serial);
    let hosting = &mut simulator.http.hosting;
    let url = hosting
        .holdings
        .get_mut(&script)
        .and_then(|it| it.urls.extract_if(.., |it| it.serial == serial).next());
    url.iter().for_each(|url| hosting.forget(url));
}

pub(crate) fn release_all(simulator: &mut Simulator, script: ScriptRef) {
    visits::refuse_where(simulator, script, 503, |_| true);
    let (may_be_undone, hosting) = (simulator.is_in_transaction(), &mut simulator.http.hosting);
    let Some(holding) = hosting.holdings.remove(&script) else { return };
    holding.urls.iter().for_each(|url| hosting.forget(url));
    hosting.released.extend(may_be_undone.then_some((script, holding)));
}

pub(crate) fn release_object(simulator: &mut Simulator, object: ObjectId) {
    if !simulator.http.hosting.holdings.is_empty() {
        let scripts: Vec<_> = simulator[object].residents().map(|resident| resident.script).collect();
        scripts.into_iter().for_each(|script| release_all(simulator, script));
    }
}

/// Those of scripts that an undone load has taken out of the world.
pub(crate) fn release_strays(simulator: &mut Simulator) {
    let holders = simulator.http.hosting.holdings.keys().copied();
    let strays: Vec<_> = holders.filter(|&script| simulator.prim_of(script).is_none()).collect();
    strays.into_iter().for_each(|script| release_all(simulator, script));
}
