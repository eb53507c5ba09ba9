//! Checkpoints delete the images and assets that nothing uses, though each looks at only a part of a large region.

use std::sync::Arc;

use lunatik::{ClockKind, LoadOptions, Registry, Settings, Source};
use lunatik_base::Clock;
use lunatik_store::keys::{self, Part};
use lunatik_store::{Sources, Store};

const ROUNDS: usize = 100;

/// Each round has a new card and a new image. The oldest of each moves, to where a search may have been already.
const GLUE: &str = r#"
    local lsl, world = require "lsl", require "world"
    local function script(n)
      local source = ("integer get() { return %d; } default { timer() {} }"):format(n)
      return { name = "s", type = "script", image = lsl.compile(source) }
    end
    local plain, rare, all, at = { inventory = { script(-1) } }, script(-2), {}, 1
    function fill() for n = 1, 3000 do all[n] = world.rez(plain) end end
    function change(round)
      all[2]:write_notecard("news", "round " .. round)
      all[2]:add(script(round))
      if round > 0 then
        all[at]:remove "old"
        all[at]:remove "rare"
      end
      at, rare.name = 3000 - round * 1100 % 2990, "rare"
      all[at]:write_notecard("old", "kept")
      all[at]:add(rare)
    end
    function look()
      local holder = world.prim_of(lsl.script "rare")
      return holder:item("old").text .. holder:script("rare"):call "get" .. " " .. #lsl.scripts()
    end"#;

#[test]
fn what_is_unused_goes_and_what_moves_meanwhile_stays() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Registry::open(Settings { world: true, ..Settings::default() }, folder.path()).unwrap();
    let registry = open();
    let (state, _) = registry.load("s", &[Source::new("g.lua", GLUE)], &LoadOptions::default()).unwrap();
    state.lock().unwrap().run_string("fill()").unwrap();
    for round in 0..ROUNDS {
        state.lock().unwrap().run_string(format!("change({round})")).unwrap();
        registry.checkpoint().unwrap();
    }
    registry.shut_down().unwrap();

    let sources =
        Sources { clock: Arc::new(Clock::start(ClockKind::Virtual, false)), shared_table: Box::new(|| None) };
    let records = Store::in_folder(folder.path(), sources).unwrap().read(keys::STATES).unwrap();
    let parts = || records.iter().map(|record| keys::parse(&record.key).unwrap().1);
    let images = parts().filter(|part| matches!(part, Part::Image(_))).count();
    let assets = parts().filter(|part| matches!(part, Part::World([b'a', ..]))).count();
    assert!(images < ROUNDS / 3 && assets < ROUNDS / 3, "{images} images and {assets} assets");

    let registry = open();
    let found = registry.get("s").unwrap().lock().unwrap().run_string("return look()").unwrap();
    assert_eq!((found.as_deref(), registry.status().problems), (Some("kept-2 3001"), Vec::new()));
}
