//! What the soak asks of its daemons, round after round. Every answer is checked.
//!
//! The first daemon keeps one large state, the *city*, many *zones* with glue, and a *market* of objects.
//! Whatever else a round makes has a name and an image that were never seen before.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use lunatik::control::{Client, SocketPath};
use lunatik::{LoadOptions, RestoreOptions, Source};

use crate::Result;
use crate::daemon::Daemon;

const CITY_SCRIPTS: u32 = 50_000;
const ZONES: usize = 50;
const ZONE_SCRIPTS: u32 = 1000;
const STALLS: usize = 1000;
/// How long an object may take to pass a message on.
const PATIENCE: Duration = Duration::from_secs(30);
const DAEMONS: [&str; 2] = ["first", "second"];
/// Enough for a function to become hot.
const HOT_STEPS: i32 = 300_000;
const NO_ARGUMENTS: &[&str] = &[];

const RESIDENT: &str = r#"
integer touches; list recent;
integer count() { return touches; }
default {
    state_entry() { llSetTimerEvent(10 + llFrand(20)); }
    touch_start(integer n) { touches += n; }
    timer() {
        recent = llList2List([(string)llFrand(1)] + recent, 0, 2);
        if (llFrand(1) < 0.5) llOwnerSay("lately " + llList2CSV(recent));
    }
}"#;

const CLERK: &str = "
integer ask(integer n) { return hostEdition(n); }
default { state_entry() { llSetTimerEvent(0.5); } timer() { hostEdition(0); } }";

/// It is moved while it sleeps in a call.
const TRAVELLER: &str = "
integer mark; integer get() { return mark; } nap() { llSleep(0.2); }
default { touch_start(integer n) { mark = n; nap(); } }";

const RECKLESS: &str = r#"
integer zero; integer alive() { return 1; }
integer divide() { list held = [llFrand(1), "x"]; return 1 / zero; }
integer hoard() { string text = "x"; while (TRUE) text += text; return 0; }
integer dive(integer depth) { return dive(depth + 1) + 1; }
default { state_entry() {} }"#;

/// It needs the headless world.
const GREETER: &str = r#"
default {
    state_entry() { llListen(5, "", NULL_KEY, ""); llSetTimerEvent(0.3); }
    timer() { llSay(5, "hello"); }
    listen(integer channel, string name, key id, string text) { llSetText(text, ZERO_VECTOR, 1); }
}"#;

type Activity = fn(&mut Traffic) -> Result<()>;

/// Each is done once in so many rounds.
const ACTIVITIES: [(&str, usize, Activity); 14] = [
    ("bursts of events", 1, Traffic::post_events),
    ("reloads of a new, hot image", 1, Traffic::reload_script),
    ("reloads of glue", 1, Traffic::reload_glue),
    ("loads and unloads", 1, Traffic::load_and_unload),
    ("faults and resets", 1, Traffic::fault_and_reset),
    ("scripts moved and back", 1, Traffic::move_script),
    ("new connections, with listings", 1, Traffic::look_around),
    ("purchases by chat", 1, Traffic::buy),
    ("objects moved and back", 1, Traffic::move_stall),
    ("states made and closed", 2, Traffic::replace_fair),
    ("zones moved and back", 2, Traffic::move_zone),
    ("reloads of the market", 10, Traffic::reload_market),
    ("moves of the market and back", 30, Traffic::move_market),
    ("moves of the city and back", 120, Traffic::move_city),
];

pub struct Traffic {
    folder: PathBuf,
    daemons: [Daemon; 2],
    random: fastrand::Rng,
    round: usize,
    /// What the first resident of each state has been touched with.
    touches: BTreeMap<String, u32>,
    /// What each stall has been paid.
    takings: Vec<usize>,
    /// A state that lasts until the next is made.
    fair: Option<String>,
}

fn copies(count: u32) -> LoadOptions {
    LoadOptions { copies: Some(count), ..LoadOptions::default() }
}

fn glue(edition: usize) -> Source {
    let code = format!(
        r#"local lsl, lunatik = require "lsl", require "lunatik"
        local ballast = string.rep("x", 10000 + {edition} % 100)
        lsl.builtin("integer hostEdition(integer n)", function(_, n) return n + {edition} end)
        lunatik.on("fault", function() lunatik.store.faults = (lunatik.store.faults or 0) + 1 end)
        lunatik.every(1, function() lunatik.store.weight = #ballast end)"#
    );
    Source::new("zone.lua", code)
}

impl Traffic {
    pub fn start(folder: &Path) -> Result<Self> {
        let start = |name: &str| {
            let data = folder.join(name).with_extension("data");
            Daemon::start(folder, name, &["--data", &data.to_string_lossy()], Stdio::inherit())
        };
        let (daemons, random) = ([start(DAEMONS[0])?, start(DAEMONS[1])?], fastrand::Rng::with_seed(1));
        let mut traffic = Self {
            folder: folder.into(),
            daemons,
            random,
            round: 0,
            touches: BTreeMap::new(),
            takings: vec![0; STALLS],
            fair: None,
        };
        traffic.load("city", "resident", RESIDENT, &copies(CITY_SCRIPTS))?;
        for zone in (0..ZONES).map(|number| format!("zone{number}")) {
            traffic.client().load(&zone, &[glue(0)], &LoadOptions::default())?;
            traffic.load(&zone, "resident", RESIDENT, &copies(ZONE_SCRIPTS))?;
            traffic.load(&zone, "clerk", CLERK, &LoadOptions::default())?;
        }
        traffic.reload_market().map(|()| traffic)
    }

    pub fn pids(&self) -> [u32; 2] {
        self.daemons.each_ref().map(|daemon| daemon.process.id())
    }

    pub fn round(&mut self) -> Result<()> {
        self.round += 1;
        for (name, period, activity) in ACTIVITIES {
            if self.round.is_multiple_of(period) {
                activity(self).map_err(|error| format!("{name}, in round {}: {error}", self.round))?;
            }
        }
        Ok(())
    }

    pub fn report(&mut self) -> Result<()> {
        println!();
        ACTIVITIES.iter().for_each(|(name, period, _)| println!("{:>8} {name}", self.round / period));
        let status = self.client().status()?;
        println!(
            "\nThe first daemon has {} scripts, and compiled {} times.",
            status.scripts, status.cache_writes
        );
        let sparked = "local n = 0 for _, it in ipairs(require('world').objects()) do
            n = n + (it.linkset_data.spark and 1 or 0) end print(n)";
        let sparked: usize = self.in_market(sparked)?.parse()?;
        if sparked < STALLS {
            return Err(format!("only {sparked} stalls have heard what they rezzed").into());
        } else if status.cache_writes < self.round as u64 / 2 {
            return Err("too few of the new images became native code".into());
        }
        Ok(())
    }

    fn client(&mut self) -> &mut Client {
        &mut self.daemons[0].client
    }

    fn any_zone(&mut self) -> String {
        format!("zone{}", self.random.usize(..ZONES))
    }

    fn any_state(&mut self) -> String {
        if self.random.bool() { "city".into() } else { self.any_zone() }
    }

    fn load(&mut self, state: &str, name: &str, text: &str, options: &LoadOptions) -> Result<()> {
        Ok(self.client().load(state, &[Source::new(format!("{name}.lsl"), text)], options)?)
    }

    fn expect(&mut self, state: &str, script: &str, call: &[&str], wanted: impl ToString) -> Result<()> {
        match (self.client().call(state, script, call[0], &call[1..])?, wanted.to_string()) {
            (Some(found), wanted) if found == wanted => Ok(()),
            (found, wanted) => {
                Err(format!("{call:?} of {state}/{script} gave {found:?}, not {wanted}").into())
            }
        }
    }

    fn check_touches(&mut self, state: &str) -> Result<()> {
        self.expect(state, "resident.1", &["count"], self.touches.get(state).copied().unwrap_or(0))
    }

    fn there_and_back(&mut self, state: &str, script: Option<&str>) -> Result<()> {
        for (from, to) in self.daemons.iter_mut().zip(DAEMONS.into_iter().rev()) {
            let to = self.folder.join(to).to_string_lossy().parse()?;
            from.client.migrate(state, script, &to, &RestoreOptions::default())?;
        }
        Ok(())
    }

    fn post_events(&mut self) -> Result<()> {
        let state = self.any_state();
        let burst = format!(
            "for n = 1, {ZONE_SCRIPTS} do assert(require('lsl').script('resident.' .. n):post('touch_start', 1)) end"
        );
        self.client().eval(&state, burst.as_bytes(), &mut Vec::new())?;
        self.client().post(&state, "resident.1", "touch_start", &["2"])?;
        *self.touches.entry(state.clone()).or_default() += 3;
        self.check_touches(&state)
    }

    fn reload_script(&mut self) -> Result<()> {
        let (zone, seed) = (format!("zone{}", self.round % ZONES), self.round as i32);
        let text = format!(
            "integer runs;
            integer work() {{
                integer hash = {seed}; integer i;
                for (; i < {HOT_STEPS}; ++i) hash = (hash * 31) ^ i;
                return hash;
            }}
            default {{ state_entry() {{ llSetTimerEvent(2); }} timer() {{ ++runs; work(); }} }}"
        );
        let keep = self.random.bool();
        self.load(&zone, "novel", &text, &LoadOptions { keep, ..LoadOptions::default() })?;
        self.expect(&zone, "novel", &["work"], (0..HOT_STEPS).fold(seed, |hash, i| hash.wrapping_mul(31) ^ i))
    }

    fn reload_glue(&mut self) -> Result<()> {
        let (zone, edition) = (self.any_zone(), self.round);
        self.client().load(&zone, &[glue(edition)], &LoadOptions::default())?;
        self.expect(&zone, "clerk", &["ask", "1"], edition + 1)
    }

    fn load_and_unload(&mut self) -> Result<()> {
        let (state, name) = (self.any_state(), format!("visitor{}", self.round));
        self.load(&state, &name, &format!("integer {name}; {RESIDENT}"), &copies(200))?;
        self.client().unload(&state, &format!("{name}.1"))?;
        let rest = format!("for n = 2, 200 do require('lsl').script('{name}.' .. n):unload() end");
        Ok(self.client().eval(&state, rest.as_bytes(), &mut Vec::new())?)
    }

    fn fault_and_reset(&mut self) -> Result<()> {
        let state = self.any_state();
        self.load(&state, "reckless", RECKLESS, &LoadOptions::default())?;
        let (function, arguments, fault) = [
            ("divide", NO_ARGUMENTS, "Math Error"),
            ("hoard", NO_ARGUMENTS, "Stack-Heap Collision"),
            ("dive", &["0"], "Stack-Heap Collision"),
        ][self.round % 3];
        match self.client().call(&state, "reckless", function, arguments) {
            Err(error) if error.to_string().contains(fault) => self.client().reset(&state, "reckless")?,
            other => return Err(format!("{function} gave {other:?}, not {fault}").into()),
        }
        self.expect(&state, "reckless", &["alive"], 1)
    }

    fn move_script(&mut self) -> Result<()> {
        let (name, mark) = (format!("traveller{}", self.round), self.round.to_string());
        self.load("inn", &name, TRAVELLER, &LoadOptions::default())?;
        self.client().post("inn", &name, "touch_start", &[&mark])?;
        self.there_and_back("inn", Some(&name))?;
        self.expect("inn", &name, &["get"], mark)?;
        Ok(self.client().unload("inn", &name)?)
    }

    fn look_around(&mut self) -> Result<()> {
        let mut client = Client::connect(&SocketPath::choose(Some(self.folder.join(DAEMONS[0]))))?;
        let (zone, status) = (self.any_zone(), client.status()?);
        client.logs(Some(&zone), false, drop)?;
        let is_whole = status.scripts >= u64::from(CITY_SCRIPTS + ZONES as u32 * ZONE_SCRIPTS)
            && client.scripts(&zone)?.len() > ZONE_SCRIPTS as usize;
        if is_whole && status.problems.is_empty() { Ok(()) } else { Err(format!("{status:?}").into()) }
    }

    fn replace_fair(&mut self) -> Result<()> {
        let fair = format!("fair{}", self.round);
        self.load(&fair, "resident", RESIDENT, &copies(ZONE_SCRIPTS))?;
        self.load(&fair, "greeter", GREETER, &copies(5))?;
        self.fair.replace(fair).map_or(Ok(()), |last| Ok(self.client().close(&last)?))
    }

    fn move_zone(&mut self) -> Result<()> {
        let zone = format!("zone{}", self.round / 2 % ZONES);
        self.there_and_back(&zone, None).and_then(|()| self.check_touches(&zone))
    }

    fn in_market(&mut self, code: &str) -> Result<String> {
        let mut lines = Vec::new();
        self.client().eval("market", code.as_bytes(), &mut lines)?;
        Ok(lines.concat())
    }

    /// Waits until a signal of the market's glue prints what is wanted.
    fn ask_market(&mut self, signal: &str, stall: usize, wanted: &str) -> Result<()> {
        let (code, start) = (format!("require('lunatik').emit('market.{signal}', {stall})"), Instant::now());
        loop {
            match self.in_market(&code)? {
                found if found == wanted => return Ok(()),
                found if start.elapsed() > PATIENCE => {
                    return Err(format!("{code} gave {found:?}, not {wanted:?}").into());
                }
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    fn check_takings(&mut self, stall: usize) -> Result<()> {
        self.ask_market("audit", stall, &self.takings[stall].to_string())
    }

    /// There is one of each stall and one kiosk, and the sparks do not pile up.
    fn check_market(&mut self) -> Result<()> {
        self.ask_market("count", 0, &format!("{STALLS}\t1\ttrue"))?;
        self.check_takings(self.round % STALLS)
    }

    fn buy(&mut self) -> Result<()> {
        let (stall, amount) = (self.round % STALLS, self.random.usize(1..100));
        self.in_market(&format!("require('lunatik').emit('market.buy', {stall}, {amount})"))?;
        self.takings[stall] += amount;
        self.check_takings(stall)
    }

    /// It is the one on which the buyer sits.
    fn move_stall(&mut self) -> Result<()> {
        let stall = self.round % STALLS;
        // It goes to another state, as what it rezzes there would be in the way of the whole market.
        for (daemon, from, to) in [(0, "market", "abroad"), (1, "abroad", "market")] {
            let address = self.folder.join(DAEMONS[1 - daemon]).to_string_lossy().parse()?;
            let options = RestoreOptions { state: Some(to.into()), ..RestoreOptions::default() };
            self.daemons[daemon].client.migrate(from, Some(&format!("stall{stall}")), &address, &options)?;
        }
        self.check_takings(stall)
    }

    fn reload_market(&mut self) -> Result<()> {
        let code = format!("STALLS, EDITION = {STALLS}, {} {}", self.round, include_str!("market.lua"));
        self.client().load("market", &[Source::new("market.lua", code)], &LoadOptions::default())?;
        self.check_market()
    }

    fn move_market(&mut self) -> Result<()> {
        self.there_and_back("market", None).and_then(|()| self.check_market())
    }

    fn move_city(&mut self) -> Result<()> {
        self.there_and_back("city", None).and_then(|()| self.check_touches("city"))
    }
}
