//! A linker's builtins, as one state calls them.
//!
//! It calls C itself, with no closure between, and knows the data of that state's scripts.

use std::sync::Arc;
use std::time::Duration;

use lunatik::{Binding, Builtins, Caller, Closure, Declarations, Reply, Signature};

use crate::linker::lunatik_Linker;
use crate::script_data::ScriptData;

pub(crate) struct Provider {
    pub linker: lunatik_Linker,
    pub script_data: Arc<ScriptData>,
}

impl Builtins for Provider {
    fn declarations(&self) -> Arc<Declarations> {
        self.linker.declared.declarations()
    }

    fn bind(&self, signature: &Signature) -> Option<Binding> {
        self.linker.declared.bind(signature)
    }

    fn delay(&self, signature: &Signature) -> Option<Duration> {
        self.linker.declared.delay(signature)
    }

    fn call(&self, slot: usize, caller: &mut Caller) -> Reply {
        self.linker.builtins[slot].call(&self.script_data, caller)
    }

    fn closure(&self, slot: usize) -> Option<Closure> {
        let (builtin, script_data) = (self.linker.builtins[slot].clone(), self.script_data.clone());
        Some(Closure::new(
            #[inline(always)]
            move |caller: &mut Caller| builtin.call(&script_data, caller),
        ))
    }
}
