//! Makes a state's Lua, and runs the interface that glue sees in it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use lunatik_base::{Allow, Result};
use lunatik_lso::{Builtin, Signature};
use lunatik_state::{Context, GlueFactory, State};
use mlua::{Function, StdLib, Table};

use crate::environment::Factory;
use crate::glue::{Crossing, Glue};
use crate::vm::{Fence, Heap, Types, fence};
use crate::{api, crossing};

/// Each file fills in the tables `native`, `values`, `lsl` and `lunatik`, and may use what the earlier ones put there.
const API_SOURCES: [&str; 11] = [
    include_str!("api/values.lua"),
    include_str!("api/scripts.lua"),
    include_str!("api/lsl.lua"),
    include_str!("api/lunatik.lua"),
    include_str!("api/snapshots.lua"),
    include_str!("api/hooks.lua"),
    include_str!("api/network.lua"),
    include_str!("api/modules.lua"),
    include_str!("api/things.lua"),
    include_str!("api/sandbox.lua"),
    include_str!("api/checkpoint.lua"),
];

impl GlueFactory for Factory {
    fn make(&self, cx: Context) -> Result<Box<dyn lunatik_state::Glue>> {
        Ok(Box::new(start(self, cx.state, cx.allowed())?))
    }
}

impl lunatik_state::Glue for Glue {
    fn has_default(&self, signature: &Signature) -> bool {
        Builtin::by_name(&signature.name).is_some_and(|it| self.registered.borrow().default_for(it).is_some())
    }

    fn subscribe_to_world(&self, _cx: Context) {
        #[cfg(feature = "world")]
        crate::world::subscribe(self, _cx);
    }
}

fn start(Factory { env, allocator, neighbours }: &Factory, state: &State, allowed: Allow) -> Result<Glue> {
    fence::start_watchdog()?;
    let libraries =
        StdLib::COROUTINE | StdLib::TABLE | StdLib::STRING | StdLib::UTF8 | StdLib::MATH | StdLib::OS;
    let crossing = Arc::new(Crossing::new());
    let (heap, lua) = Heap::open(libraries, allocator.clone())?;
    let native = api::table(&lua, state, allowed)?;
    native.set("call_method", crossing::call_method(&crossing, &lua)?)?;
    let (values, lsl, lunatik) = (lua.create_table()?, lua.create_table()?, lua.create_table()?);
    for source in API_SOURCES {
        lua.load(source).set_name("=lunatik").call::<()>((&native, &values, &lsl, &lunatik))?;
    }
    // Lua's own seed is the same for two states that are made in one second.
    let seed = state.engine().config.seed_for(state.name(), "") as i64;
    lua.globals().get::<Table>("math")?.get::<Function>("randomseed")?.call::<()>(seed)?;
    lunatik.set("seeded", state.engine().config.seed.is_some())?;
    heap.set_limit(env.lua_memory.max(1));
    Ok(Glue {
        env: env.clone(),
        neighbours: neighbours.clone(),
        fence: Fence::new(env.lua_time),
        pending: RefCell::default(),
        main: lua.current_thread(),
        types: Types::new(&values)?,
        registered: RefCell::default(),
        compile_error: RefCell::default(),
        module_roots: RefCell::default(),
        eval_folder: RefCell::default(),
        echo: RefCell::default(),
        allowed: Cell::new(allowed),
        has_run: Cell::new(true),
        is_restoring: Cell::new(false),
        loading: Cell::default(),
        uses_shared: Cell::default(),
        has_written_shared: Cell::default(),
        is_confined: Cell::default(),
        lua,
        heap,
        crossing,
    })
}
