//! The operations: how one is chosen, and what it does to the model.
//!
//! No script's name is used twice, except to replace it, so the names that the world gives can be foreseen.

use fastrand::Rng;

use super::model::{Contents, Effect, Script, Slot};

const STATES: u8 = 3;
/// A state with so many scripts gets no more loads.
const CROWD: usize = 6;

#[derive(Debug)]
pub struct Operation {
    pub slot: Slot,
    pub action: Action,
}

/// A `String` is a script's name.
#[derive(Debug)]
pub enum Action {
    New,
    Close,
    LoadGlue(u32),
    Deposit,
    Load {
        name: String,
        version: u8,
        keep: bool,
    },
    LoadCopies {
        name: String,
        version: u8,
    },
    /// An object that holds the script, and another object for it to rez.
    LoadFolder {
        name: String,
        version: u8,
    },
    Unload(String),
    Start(String),
    Count(String),
    Write(String, u32),
    GenerateKey(String),
    Rez(String),
    Give(String),
    MoveScript {
        name: String,
        to: Slot,
        new_name: String,
    },
    /// To that daemon or node.
    MoveState(usize),
}

/// The script of the object that this one rezzes.
pub fn rezzed_by(name: &str) -> String {
    name.replace("box", "cup")
}

fn given_by(name: &str) -> String {
    format!("{name} 1")
}

pub struct Generator {
    pub random: Rng,
    pub is_cluster: bool,
    pub serial: u32,
}

impl Generator {
    pub fn next(&mut self, contents: &Contents) -> Operation {
        loop {
            let name = format!("s{}", self.random.u8(..STATES));
            let known = contents.keys().find(|slot| slot.1 == name).cloned();
            let slot =
                known.unwrap_or_else(|| (if self.is_cluster { 0 } else { self.random.usize(..2) }, name));
            if let Some(action) = self.choose(contents, &slot) {
                return Operation { slot, action };
            }
        }
    }

    /// None if the choice does not suit that state.
    fn choose(&mut self, contents: &Contents, slot: &Slot) -> Option<Action> {
        self.serial += 1;
        let (random, serial, state) = (&mut self.random, self.serial, contents.get(slot));
        let (version, has_room) = (random.u8(1..4), state.is_none_or(|state| state.scripts.len() < CROWD));
        let script = state.and_then(|state| random.choice(&state.scripts));
        let any = script.map(|(name, _)| name.clone());
        let running = any.clone().filter(|_| script.is_some_and(|(_, script)| !script.is_stopped));
        let root = running.clone().filter(|name| name.starts_with("box") && !name.contains(' '));
        let lacks = |name: String| state.is_some_and(|state| !state.scripts.contains_key(&name));
        Some(match random.u8(..48) {
            0..3 if state.is_none() => Action::New,
            0 => Action::Close,
            1..5 => Action::LoadGlue(serial),
            5..7 if state?.glue > 0 => Action::Deposit,
            7..9 if has_room => Action::Load { name: format!("one{serial}"), version, keep: false },
            9 if has_room => Action::LoadCopies { name: format!("copy{serial}"), version },
            10..13 if has_room => Action::LoadFolder { name: format!("box{serial}"), version },
            // A script that it was given would go a moment after the load, with the old object.
            13..16 => Action::LoadFolder { name: root.filter(|name| lacks(given_by(name)))?, version },
            16..20 => Action::Load { name: any?, version, keep: random.bool() },
            20..25 => Action::Unload(any?),
            25..27 if running.is_none() => Action::Start(any?),
            27..31 => Action::Count(running?),
            // A later gift of the same name would find the value in its prim, which the model does not follow.
            31..34 => Action::Write(running.filter(|name| !name.ends_with(&given_by("")))?, serial),
            34..36 => Action::GenerateKey(running?),
            36..39 => Action::Rez(root.filter(|name| lacks(rezzed_by(name)))?),
            39..42 => Action::Give(root.filter(|name| lacks(given_by(name)))?),
            42..45 => {
                let is_apart =
                    |other: &&Slot| if self.is_cluster { *other != slot } else { other.0 != slot.0 };
                let to = random.choice(contents.keys().filter(is_apart).collect::<Vec<_>>())?.clone();
                Action::MoveScript { name: any?, to, new_name: format!("moved{serial}") }
            }
            45.. if state.is_some() => {
                Action::MoveState(if self.is_cluster { random.usize(..2) } else { 1 - slot.0 })
            }
            _ => return None,
        })
    }
}

impl Operation {
    /// None if a script that it needs is not there.
    pub fn effect(&self, contents: &Contents, is_cluster: bool) -> Option<Effect> {
        use Action::*;
        let mut state = contents.get(&self.slot).cloned().unwrap_or_default();
        let (mut changes, mut stays) = (Vec::new(), true);
        let fresh = |version| Script { version, ..Script::default() };
        match &self.action {
            New | GenerateKey(_) => {}
            Close => stays = false,
            LoadGlue(version) => state.glue = *version,
            Deposit => state.balance += 1,
            Load { name, version, keep } => {
                let script = state.scripts.entry(name.clone()).or_default();
                (script.version, script.count) = (*version, if *keep { script.count } else { 0 });
            }
            LoadCopies { name, version } => {
                state.scripts.extend([1, 2].map(|copy| (format!("{name}.{copy}"), fresh(*version))));
            }
            LoadFolder { name, version } => _ = state.scripts.insert(name.clone(), fresh(*version)),
            Unload(name) => _ = state.scripts.remove(name)?,
            Start(name) => state.scripts.get_mut(name)?.is_stopped = false,
            Count(name) => state.scripts.get_mut(name)?.count += 1,
            Write(name, value) => state.scripts.get_mut(name)?.data = *value,
            Rez(name) => _ = state.scripts.insert(rezzed_by(name), fresh(0)),
            Give(name) => {
                let gift = Script { is_stopped: true, ..fresh(state.scripts.get(name)?.version) };
                state.scripts.insert(given_by(name), gift);
            }
            MoveScript { name, to, new_name } => {
                // Linkset data stays with the prim.
                let (moved, mut there) =
                    (Script { data: 0, ..state.scripts.remove(name)? }, contents[to].clone());
                there.scripts.insert(new_name.clone(), moved);
                changes.push((to.clone(), Some(there)));
            }
            MoveState(_) if is_cluster => {}
            MoveState(daemon) => {
                changes.push(((*daemon, self.slot.1.clone()), Some(state.clone())));
                stays = false;
            }
        }
        changes.push((self.slot.clone(), stays.then_some(state)));
        let is_durable = match self.action {
            Deposit | Start(_) | Count(_) | Write(..) | GenerateKey(_) | Rez(_) | Give(_) => false,
            // A state that is on that node already is not written.
            MoveState(_) => !is_cluster,
            New
            | Close
            | LoadGlue(_)
            | Load { .. }
            | LoadCopies { .. }
            | LoadFolder { .. }
            | Unload(_)
            | MoveScript { .. } => true,
        };
        Some(Effect { changes, is_durable })
    }
}
