//! Reads back all that the daemons hold.

use lunatik::control::Client;
use lunatik::report::{NodeActivity, StateActivity};

use super::model::{Contents, Script, State};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Fails on anything amiss, which may be only that they have yet to settle. Adds the keys that scripts generate.
pub fn inspect(
    clients: &mut [Client; 2],
    is_cluster: bool,
    round: u32,
    keys: &mut Vec<String>,
) -> Result<Contents> {
    for client in &mut *clients {
        if let [problem, ..] = &client.status()?.problems[..] {
            return Err(format!("`status` lists a problem: {problem}").into());
        }
        if is_cluster
            && client.nodes()?.iter().filter(|node| node.activity == NodeActivity::Serving).count() < 2
        {
            return Err("a node does not see the other".into());
        }
    }
    let mut contents = Contents::new();
    for (daemon, client) in clients.iter_mut().enumerate().take(if is_cluster { 1 } else { 2 }) {
        for listed in client.states()? {
            if !matches!(listed.activity, StateActivity::Idle | StateActivity::Busy) {
                return Err(format!("{} is {:?}", listed.name, listed.activity).into());
            } else if listed.faults > 0 {
                return Err(format!("{} has had a fault", listed.name).into());
            }
            let state = read(client, &listed.name, round, keys)
                .map_err(|error| format!("{}: {error}", listed.name))?;
            contents.insert((daemon, listed.name), state);
        }
    }
    // A listing has each name once, so a state that both nodes hold shows only in their own counts.
    let held = clients[0].status()?.states + clients[1].status()?.states;
    if held != contents.len() as u64 {
        return Err(format!("{held} states are held, and {} listed", contents.len()).into());
    }
    Ok(contents)
}

fn read(client: &mut Client, name: &str, round: u32, keys: &mut Vec<String>) -> Result<State> {
    let (mut state, mut lines) = (State::default(), Vec::new());
    let say = format!("require('world').avatar('Inspector Resident'):say('{round}', 7)");
    client.eval(name, say.as_bytes(), &mut Vec::new())?;
    client.eval(name, format!("ROUND = {round} {}", include_str!("inspect.lua")).as_bytes(), &mut lines)?;
    for line in &lines {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["glue", version, balance] => (state.glue, state.balance) = (version.parse()?, balance.parse()?),
            ["script", name, version, count, data, is_stopped] => {
                let (version, count, data) = (version.parse()?, count.parse()?, data.parse()?);
                state
                    .scripts
                    .insert(name.into(), Script { version, count, data, is_stopped: is_stopped.parse()? });
            }
            ["key", key] => keys.push(key.into()),
            _ => return Err(format!("it printed {line:?}").into()),
        }
    }
    Ok(state)
}
