//! Makes a state's Lua, and runs the interface that glue sees in it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use lunatik_base::Result;
use lunatik_state::{Context, GlueFactory, State};
use mlua::{Function, StdLib, Table};

use crate::environment::Factory;
use crate::glue::{Crossing, Glue};
use crate::vm::{Fence, Heap, Types, fence};
use crate::{api, crossing};

impl GlueFactory for Factory {
    fn make(&self, cx: Context) -> Result<Box<dyn lunatik_state::Glue>> {
        Ok(Box::new(start(self, cx.state)?))
    }

    fn has_world(&self) -> bool {
        self.env.world
    }
}

impl lunatik_state::Glue for Glue {}

fn start(Factory { env, allocator, neighbours }: &Factory, state: &State) -> Result<Glue> {
    fence::start_watchdog()?;
    let libraries =
        StdLib::COROUTINE | StdLib::TABLE | StdLib::STRING | StdLib::UTF8 | StdLib::MATH | StdLib::OS;
    let crossing = Arc::new(Crossing::new());
    let (heap, lua) = Heap::open(libraries, allocator.clone())?;
    let native = api::table(&lua, state, env)?;
    native.set("call_method", crossing::call_method(&crossing, &lua)?)?;
    let run = |source| lua.load(source).set_name("=lunatik").into_function();
    let values: Table = run(include_str!("api/values.lua"))?.call(&native)?;
    let handle: Function = run(include_str!("api/scripts.lua"))?.call((&native, &values))?;
    let lsl: Table = run(include_str!("api/lsl.lua"))?.call((&native, &values))?;
    let lunatik: Table = run(include_str!("api/lunatik.lua"))?.call((&native, &values))?;
    run(include_str!("api/travel.lua"))?.call::<()>((&native, &values, &lsl, &lunatik))?;
    run(include_str!("api/hooks.lua"))?.call::<()>((&native, &values, &lunatik))?;
    run(include_str!("api/library.lua"))?.call::<()>((&native, &values, &lsl))?;
    run(include_str!("api/patterns.lua"))?.call::<()>((&native, &values, &lunatik))?;
    run(include_str!("api/network.lua"))?.call::<()>((&native, &values, &lunatik))?;
    let built_in = lua.create_table_from([("lsl", &lsl), ("lunatik", &lunatik)])?;
    run(include_str!("api/modules.lua"))?.call::<()>((&native, &built_in))?;
    run(include_str!("api/sandbox.lua"))?.call::<()>((&native, &built_in))?;
    let checkpoint = run(include_str!("api/checkpoint.lua"))?.call((&native, &lunatik))?;
    // Lua's own seed is the same for two states that are made in one second.
    let seed = state.engine().config.seed_for(state.name(), "") as i64;
    lua.globals().get::<Table>("math")?.get::<Function>("randomseed")?.call::<()>(seed)?;
    lunatik.set("seeded", state.engine().config.seed.is_some())?;
    heap.set_limit(env.lua_memory.max(1));
    Ok(Glue {
        env: env.clone(),
        neighbours: neighbours.clone(),
        fence: Fence::new(env.lua_time),
        is_lent: allocator.is_some(),
        pending: RefCell::default(),
        main: lua.current_thread(),
        types: Types::new(&values)?,
        handle,
        show: values.get("show")?,
        checkpoint,
        registered: RefCell::default(),
        compile_error: RefCell::default(),
        module_roots: RefCell::default(),
        eval_folder: RefCell::default(),
        echo: RefCell::default(),
        granted: Cell::default(),
        has_run: Cell::new(true),
        is_restoring: Cell::new(false),
        loading: Cell::default(),
        uses_shared: Cell::default(),
        has_written_shared: Cell::default(),
        is_confined: Cell::default(),
        client: Cell::default(),
        lua,
        heap,
        crossing,
    })
}
