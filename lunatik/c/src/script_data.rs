//! The pointer that a program has given each script of one state.

use lunatik::ScriptId;
use parking_lot::Mutex;

use crate::user_data::UserData;

/// It is indexed by a script's slot, so it needs no word of an unload: the slot's next script overwrites the entry.
#[derive(Default)]
pub(crate) struct ScriptData(Mutex<Vec<Option<(ScriptId, UserData)>>>);

fn slot(script: ScriptId) -> usize {
    script.to_bits() as u32 as usize
}

impl ScriptData {
    pub fn set(&self, script: ScriptId, data: UserData) {
        let mut slots = self.0.lock();
        let length = slots.len().max(slot(script) + 1);
        slots.resize(length, None);
        slots[slot(script)] = Some((script, data));
    }

    /// Null for a script that was given none.
    pub fn get(&self, script: ScriptId) -> UserData {
        match self.0.lock().get(slot(script)) {
            Some(&Some((owner, data))) if owner == script => data,
            _ => UserData::NULL,
        }
    }
}
