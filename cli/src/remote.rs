//! The commands that go to a daemon: one request each, and its result on standard output.

use lunatik::control::{Client, SocketPath};
use lunatik::{Error, LoadOptions, RestoreOptions, Result};

use crate::args::{Place, Remote, Target};
use crate::console::{self, Console};
use crate::{listing, snapshot_file};

pub fn perform(socket: &SocketPath, command: Remote) -> Result<()> {
    let (mut daemon, mut console) = (Client::connect(socket)?, Console::new());
    if let Remote::New { placement, .. } | Remote::Load { placement, .. } | Remote::Restore { placement, .. } =
        &command
        && let Some(node) = &placement.node
    {
        daemon.prefer_node(node)?;
    }
    match command {
        Remote::New { state, dedicated, grants, .. } => {
            daemon.create_with(&state, dedicated, grants.allow())?
        }
        Remote::Close { state } => daemon.close(&state)?,
        Remote::Load { state, paths, name, copies, memory, keep, language, grants, .. } => {
            daemon.load_allowing(
                &state,
                &language.sources(&paths)?,
                &LoadOptions { name, copies, memory, language: language.into(), keep },
                grants.allow(),
            )?;
        }
        Remote::Save { what: Place { state, script }, output } => {
            snapshot_file::write(&output, &daemon.save(&state, script.as_deref())?)?;
        }
        Remote::Restore { file, arrival, .. } => {
            let restored = daemon.restore(&snapshot_file::read(&file)?, &arrival.into());
            let problems = restored.map_err(|error| match error {
                Error::Refused(reason) => Error::of_file(&file, reason),
                other => other,
            })?;
            problems.iter().for_each(|problem| console::report(problem));
        }
        Remote::Migrate { what: Place { state, script }, to: (word, to), arrival } => {
            let options = arrival.into();
            if word.contains(['/', '.']) || daemon.status()?.node.is_none() {
                daemon.migrate(&state, script.as_deref(), &to, &options)?;
            } else if script.is_some() || options != RestoreOptions::default() {
                return Err(Error::Argument(format!(
                    "only a whole state moves to a node, and as it is; for a socket, write ./{word}"
                )));
            } else {
                daemon.hand_over(&state, &word)?;
            }
        }
        Remote::Nodes { json: true } => console.print(&listing::json(&daemon.nodes()?)),
        Remote::Nodes { json: false } => console.print(&listing::nodes(&daemon.nodes()?)),
        Remote::Drain { node, cancel: false } => daemon.drain(&node)?,
        Remote::Drain { node, cancel: true } => daemon.undrain(&node)?,
        Remote::Unload { target: Target { script: (state, name) } } => daemon.unload(&state, &name)?,
        Remote::Start { what: Place { state, script: Some(name) } } => daemon.start(&state, &name)?,
        Remote::Start { what: Place { state, script: None } } => daemon.resume(&state)?,
        Remote::Stop { target: Target { script: (state, name) } } => daemon.stop(&state, &name)?,
        Remote::Reset { target: Target { script: (state, name) } } => daemon.reset(&state, &name)?,
        Remote::Post { target: Target { script: (state, name) }, event, arguments } => {
            daemon.post(&state, &name, &event, &arguments)?;
        }
        Remote::Call { target: Target { script: (state, name) }, function, arguments } => {
            daemon.call(&state, &name, &function, &arguments)?.inspect(|result| console.print(result));
        }
        Remote::Eval { state, code } => {
            let mut lines = Vec::new();
            let result = daemon.eval(&state, code.as_bytes(), &mut lines);
            lines.iter().for_each(|line| console.print(line));
            result?;
        }
        Remote::List { state: None, json: true } => console.print(&listing::json(&daemon.states()?)),
        Remote::List { state: None, json: false } => console.print(&listing::states(&daemon.states()?)),
        Remote::List { state: Some(state), json: true } => {
            console.print(&listing::json(&daemon.scripts(&state)?))
        }
        Remote::List { state: Some(state), json: false } => {
            console.print(&listing::scripts(&daemon.scripts(&state)?))
        }
        Remote::Status { json: true } => console.print(&listing::json(&daemon.status()?)),
        Remote::Status { json: false } => console.print(&listing::status(&daemon.status()?, socket.path())),
        Remote::Logs { state, follow, names, json } => daemon.logs(state.as_deref(), follow, |lines| {
            for line in &lines {
                console.print(&if json {
                    listing::json(line)
                } else {
                    listing::log_line(line, names || state.is_none())
                });
            }
            console.flush();
        })?,
    }
    Ok(())
}
