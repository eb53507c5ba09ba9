//! Each operation as a request.

use std::path::Path;

use lunatik::control::Client;
use lunatik::{LoadOptions, RestoreOptions, Result, Source};

use super::hosts::NODES;
use super::operations::{Action, Operation, rezzed_by};

/// The version is in a global's name, as `--keep` would carry its value over.
fn script(version: u8) -> String {
    format!(
        r#"integer version{version}; integer count; integer heard;
        add() {{ ++count; }}
        write(string name, string value) {{ llLinksetDataWrite(name, value); }}
        key generate() {{ return llGenerateKey(); }}
        rez() {{ llRezAtRoot("cup", llGetPos(), ZERO_VECTOR, ZERO_ROTATION, 0); }}
        give() {{ llGiveInventory(llGetKey(), llGetScriptName()); }}
        default {{
            state_entry() {{ llListen(7, "", NULL_KEY, ""); }}
            listen(integer channel, string name, key id, string text) {{ heard = (integer)text; }}
        }}"#
    )
}

fn object(folder: &Path, name: &str, version: u8) -> Result<Source> {
    let (root, cup) = (folder.join(name), folder.join(name).join("cup.object"));
    std::fs::create_dir_all(&cup).unwrap();
    std::fs::write(root.join(format!("{name}.lsl")), script(version)).unwrap();
    std::fs::write(cup.join(format!("{}.lsl", rezzed_by(name))), script(0)).unwrap();
    Source::read(&root)
}

pub struct Requester<'a> {
    pub clients: [Client; 2],
    pub sockets: [String; 2],
    pub is_cluster: bool,
    /// For objects.
    pub folder: &'a Path,
}

impl Requester<'_> {
    /// Asks the daemon or node `asked`. Gives the key that a script has generated, if one has.
    pub fn perform(
        &mut self,
        Operation { slot: (_, state), action }: &Operation,
        asked: usize,
    ) -> Result<Option<String>> {
        let (client, plain) = (&mut self.clients[asked], LoadOptions::default());
        let mut call =
            |name: &str, function, arguments: &[&str]| client.call(state, name, function, arguments);
        let elsewhere = self.sockets[1 - asked].parse()?;
        match action {
            Action::GenerateKey(name) => return call(name, "generate", &[]),
            Action::Count(name) => return call(name, "add", &[]),
            Action::Write(name, value) => return call(name, "write", &[name, &value.to_string()]),
            Action::Rez(name) => return call(name, "rez", &[]),
            Action::Give(name) => return call(name, "give", &[]),
            Action::New => client.create(state),
            Action::Close => client.close(state),
            Action::LoadGlue(version) => {
                let code = format!("VERSION = {version} {}", include_str!("glue.lua"));
                client.load(state, &[Source::new("glue.lua", code)], &plain)
            }
            Action::Deposit => {
                client.eval(state, b"require('lunatik').emit('bank.deposit')", &mut Vec::new())
            }
            Action::Load { name, version, keep } => {
                let options = LoadOptions { name: Some(name.clone()), keep: *keep, ..plain };
                client.load(state, &[Source::new("one.lsl", script(*version))], &options)
            }
            Action::LoadCopies { name, version } => {
                let source = Source::new(format!("{name}.lsl"), script(*version));
                client.load(state, &[source], &LoadOptions { copies: Some(2), ..plain })
            }
            Action::LoadFolder { name, version } => {
                client.load(state, &[object(self.folder, name, *version)?], &plain)
            }
            Action::Unload(name) => client.unload(state, name),
            Action::Start(name) => client.start(state, name),
            Action::MoveScript { name, to, new_name } => {
                let options = RestoreOptions {
                    state: Some(to.1.clone()),
                    name: Some(new_name.clone()),
                    ..Default::default()
                };
                client.migrate(state, Some(name), &elsewhere, &options)
            }
            Action::MoveState(node) if self.is_cluster => client.hand_over(state, NODES[*node]),
            Action::MoveState(_) => client.migrate(state, None, &elsewhere, &RestoreOptions::default()),
        }
        .map(|()| None)
    }
}
