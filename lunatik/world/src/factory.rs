//! The world as a provider of builtins, which makes one world for each state that needs it.

use std::sync::{Arc, LazyLock};

use lunatik_compiler::Declarations;
use lunatik_engine::Reply;
use lunatik_lso::Signature;
use lunatik_state::{Binding, Builtins, Caller, Closure, Context, World, WorldFactory};

use crate::builtins;
use crate::cell::WorldCell;
use crate::http::{Http, Network};
use crate::simulator::Simulator;
use crate::table::{Body, Definition, Table};

/// The builtins that both the world and the engine have. In a host that offers the world they always come to
/// the host, so that making a world has no state translate its scripts again.
pub const OVERRIDES: [&str; 4] =
    ["llGetPermissions", "llGetPermissionsKey", "llGetScriptName", "llGetStartParameter"];

static TABLE: LazyLock<Table> = LazyLock::new(builtins::table);

/// Every builtin that the world has.
pub fn definitions() -> &'static [Definition] {
    &TABLE.definitions
}

#[derive(Default)]
pub struct Factory {
    pub network: Arc<Network>,
}

impl WorldFactory for Factory {
    fn make(&self, cx: Context) -> Box<dyn World> {
        let engine = cx.state.engine();
        // No script has that name.
        let seed = engine.config.seed_for(cx.state.name(), "/world");
        let (is_stored, http) = (cx.state.storage().is_some(), Http::new(self.network.clone()));
        Box::new(WorldCell::new(Simulator::new(engine.clone(), seed, is_stored, http)))
    }
}

impl Builtins for Factory {
    fn declarations(&self) -> Arc<Declarations> {
        Arc::default()
    }

    fn bind(&self, signature: &Signature) -> Option<Binding> {
        let slot = TABLE.slot_of(signature)?;
        Some(Binding { slot, is_reentrant: matches!(definitions()[slot].body, Body::Supervised(_)) })
    }

    fn call(&self, slot: usize, caller: &mut Caller) -> Reply {
        definitions()[slot].call_after_stop(caller)
    }

    fn closure(&self, slot: usize) -> Option<Closure> {
        Some(definitions()[slot].closure())
    }
}
