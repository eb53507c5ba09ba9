//! A busy daemon that is killed again and again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lunatik::control::{Client, SocketPath};
use lunatik::{Error, LoadOptions, Source};

use crate::support::*;

/// Glue and scripts count in step, so a checkpoint that mixes two moments shows.
const AUDITOR: &str = r#"
    local lunatik = require "lunatik"
    require("lsl").builtin("integer audit(integer n)", function(script, n)
      local store = lunatik.store
      store.mismatches = (store.mismatches or 0) + (n == (store[script.name] or 0) and 0 or 1)
      store[script.name] = n + 1
      return n + 1
    end)"#;
const CLERK: &str = r#"integer n;
    default {
        state_entry() { llSetTimerEvent(0.002); }
        timer() { integer i; for (; i < 20; ++i) n = audit(n); }
        changed(integer what) { llOwnerSay((string)what); }
    }"#;

type Contents = BTreeMap<String, BTreeSet<String>>;

fn contents(client: &mut Client) -> Contents {
    let states = client.states().unwrap().into_iter().map(|state| state.name).filter(|name| name != "books");
    let scripts = |state: String| {
        let names = client.scripts(&state).unwrap().into_iter().map(|script| script.name).collect();
        (state, names)
    };
    states.map(scripts).collect()
}

/// Makes requests until the daemon dies. Returns the contents without and with the last, unanswered one.
fn churn(mut client: Client, mut known: Contents, mut random: fastrand::Rng) -> [Contents; 2] {
    loop {
        let (state, script) = (format!("s{}", random.u8(..5)), format!("t{}", random.u8(..3)));
        let mut next = known.clone();
        let outcome = match (next.get_mut(&state), random.u8(..5)) {
            (None, 0..3) => {
                next.insert(state.clone(), BTreeSet::new());
                client.create(&state)
            }
            (Some(_), 0) => {
                next.remove(&state);
                client.close(&state)
            }
            (Some(scripts), _) if scripts.contains(&script) => {
                scripts.remove(&script);
                client.unload(&state, &script)
            }
            _ => {
                // Images differ, so that theirs come and go too.
                let code = format!("integer unique = {}; {TALLY}", random.u16(..));
                next.entry(state.clone()).or_default().insert(script.clone());
                client.load(&state, &[Source::new(format!("{script}.lsl"), code)], &LoadOptions::default())
            }
        };
        match outcome {
            Ok(()) => known = next,
            Err(Error::Protocol(_)) => return [known, next],
            Err(refusal) => panic!("{refusal}"),
        }
    }
}

#[test]
fn fifty_kills_lose_nothing_acknowledged_and_leave_each_state_consistent() {
    let (shell, mut random) = (Shell::new(), fastrand::Rng::with_seed(6));
    let start = || shell.daemon_with(&["--checkpoint", "5ms"]);
    let connect = || Client::connect(&SocketPath::choose(Some(shell.path("socket")))).unwrap();
    let books = |field: &str| shell.ok(&["eval", "books", &format!("require('lunatik').store{field}")]);
    let (mut daemon, mut known, mut changes) = (start(), Contents::new(), 0);
    shell.write("auditor.lua", AUDITOR);
    shell.write("clerk.lsl", CLERK);
    shell.ok(&["load", "books", "auditor.lua"]);
    shell.ok(&["load", "books", "clerk.lsl", "--copies", "2"]);
    for round in 0..50 {
        let (client, before, seed) = (connect(), known.clone(), random.fork());
        let requests = std::thread::spawn(move || churn(client, before, seed));
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        drop(daemon);
        let possible = requests.join().unwrap();

        daemon = start();
        let found = contents(&mut connect());
        assert!(possible.contains(&found), "round {round}: {found:?} is neither of {possible:?}");
        changes += u32::from(std::mem::replace(&mut known, found) != known);
        eventually("both clerks have heard", || shell.ok(&["logs", "books"]).starts_with("1024\n1024\n"));
        let counted = books("['clerk.1']");
        eventually("the clerks go on", || books("['clerk.1']") != counted);
        assert_eq!((&*books(".mismatches"), shell.problems()), ("0\n", Vec::new()), "round {round}");
    }
    assert!(changes > 10, "only {changes} rounds changed anything");
}
