//! A live upgrade: what a script of a new image takes from one of the old, by name.
//!
//! The globals pass through a record's form of values, which keeps their sharing and leaves nothing that
//! refers to the old image's constants.

use std::collections::HashMap;
use std::sync::Arc;

use lunatik_ir::Ty;
use lunatik_lso::Image;
use lunatik_value::Meter;

use super::RestoreError;
use super::bytes::Input;
use super::restore::fits;
use super::values::{Holder, Numbers, OVERRUN_BYTES, Reader};
use crate::arguments::CallError;
use crate::lsl_state::LslState;
use crate::script::Script;

fn has_names(image: &Image) -> bool {
    image.globals().iter().all(|global| !global.name.is_empty())
        && image.states()[1..].iter().all(|state| !state.name.is_empty())
}

impl Script {
    /// Makes a fresh script the successor of `old`, which is of another image. It takes copies of the globals
    /// whose name and type match, the LSL state of the same name, whose `state_entry` then runs, and the
    /// waiting events that it handles there. `old` never changes, and after an error neither does this one.
    pub fn inherit(&mut self, old: &mut Self) -> Result<(), CallError> {
        let (image, old_image) = (self.program.image(), old.program.image());
        for (which, image) in [("old", old_image), ("new", image)] {
            if !has_names(image) {
                return Err(CallError::Nameless(which));
            }
        }
        let mut heir = Self::new(Arc::clone(&self.program), Arc::clone(&self.name), self.memory.ceiling);
        let layout = &self.program.module().globals;
        heir.globals.set_draws(layout, self.globals.draws(layout));
        heir.copy_globals(old)?;
        heir.program = self.program.clone().suiting(&heir.globals.slots);

        if old.state.number != 0 {
            let name = &old_image.states()[old.state.number as usize].name;
            let number = image.states().iter().position(|state| state.name == *name).unwrap_or(0);
            heir.state = LslState::new(image, number as u32);
        }
        for (event, arguments) in old.queue.iter() {
            let signature = old_image.event_signature(*event);
            if let Some(event) = image.event(&signature.name)
                && image.event_signature(event).parameters == signature.parameters
                && heir.handler(event).is_some()
            {
                heir.queue.insert(event, arguments.clone());
                if arguments.detail().is_some() {
                    heir.extras.get_or_insert_default();
                }
            }
        }
        *self = heir;
        Ok(())
    }

    /// This script's globals must have their first values.
    fn copy_globals(&mut self, old: &Self) -> Result<(), CallError> {
        let (module, old_module, limit) = (self.program.module(), old.program.module(), self.memory.limit);
        let old_globals = old_module.image().globals().iter().zip(&old_module.globals.starts);
        let mut starts: HashMap<_, _> =
            old_globals.map(|(global, &start)| ((&global.name, global.ty), start as usize)).collect();
        let (mut bytes, mut numbers, mut targets) = (Vec::new(), Numbers::default(), Vec::new());
        for (global, &start) in module.image().globals().iter().zip(&module.globals.starts) {
            let Some(from) = starts.remove(&(&global.name, global.ty)) else { continue };
            for (member, &ty) in Ty::members(global.ty).iter().enumerate() {
                // SAFETY: a global's slot holds a value of its type, and `old` is borrowed.
                unsafe { numbers.slot(&mut bytes, ty, old.globals.slots[from + member], Holder::Owner) };
                targets.push((start as usize + member, ty));
            }
        }

        let meter = Meter::new(self.memory.balance.available + OVERRUN_BYTES, 0);
        let copied = meter.install(|| {
            let (mut input, mut reader) = (Input::new(&bytes), Reader::new(module, limit, 0));
            targets.iter().try_for_each(|&(slot, ty)| {
                self.globals.slots[slot] =
                    reader.slot(&mut input, ty)?.expect("it was written with that type");
                super::Result::Ok(())
            })
        });
        self.memory.balance = meter.balance();
        self.memory.balance.available -= OVERRUN_BYTES;
        match copied.and_then(|()| fits(limit, self.memory.balance.available)).map_err(|error| *error) {
            Ok(()) => Ok(()),
            Err(RestoreError::Memory { needed, limit }) => Err(CallError::Inheritance { needed, limit }),
            Err(RestoreError::Budget) => Err(CallError::OutOfMemory),
            Err(error) => unreachable!("values that were just written: {error}"),
        }
    }
}
