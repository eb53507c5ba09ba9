//! For how long a checkpoint keeps a region from its scripts, as a thread sees it that keeps taking the state's lock.

use std::time::{Duration, Instant};

use lunatik::{LoadOptions, Registry, Settings, Source, State};

use crate::process::Result;

const ROUNDS: usize = 40;
const SIZES: [usize; 2] = [5000, 50_000];
/// So many objects are rezzed in one entry into Lua, which has a time limit.
const BATCH: usize = 1000;
/// A hold is measured too short by up to about this much.
const PAUSE: Duration = Duration::from_micros(50);

/// One object in 50 has ten scripts and a notecard. A touch changes each script of an object, and its prim and data.
const GLUE: &str = r#"
local lsl, lunatik, world = require "lsl", require "lunatik", require "world"
local image = lsl.compile [[
  integer touches; list recent;
  default {
    state_entry() { llListen(7, "", "", ""); }
    touch_start(integer n) {
      recent += [llDetectedKey(0), llGetTime()];
      llSetText((string)(++touches), ZERO_VECTOR, 1);
      llLinksetDataWrite("touches", (string)touches);
    }
  } ]]
local plain, large, all = { inventory = {} }, { inventory = {}, notecards = { poses = ("sit\n"):rep(500) } }, {}
for number = 1, 10 do large.inventory[number] = { name = "part " .. number, type = "script", image = image } end
plain.inventory[1] = large.inventory[1]

function fill(count)
  for _ = 1, count do
    local n = #all
    all[n + 1] = world.rez(n % 50 == 0 and large or plain, { position = { n % 250, n // 250 % 250, 25 } })
  end
end

-- Each round has its own hundredth, from all over the region.
function change(round)
  for n = 0, #all // 100 - 1 do world.owner:touch(all[(n * 101 + round * 7) % #all + 1]) end
  all[round + 1]:write_notecard("news", "round " .. round)
  lunatik.store.round = round
end

function touches()
  local sum = 0
  for _, root in ipairs(world.objects()) do sum = sum + (tonumber(root.linkset_data.touches) or 0) end
  return sum
end
"#;

fn run(state: &State, code: String) -> Result<Option<String>> {
    let result = state.lock()?.run_string(code)?;
    Ok(state.settle().map(|()| result)?)
}

/// The longest wait for the lock during a checkpoint. It sleeps between tries, as a thread that spins loses its core.
fn hold(registry: &Registry, state: &State) -> Result<Duration> {
    std::thread::scope(|scope| {
        let (checkpoint, mut longest) = (scope.spawn(|| registry.checkpoint()), Duration::ZERO);
        while !checkpoint.is_finished() {
            std::thread::sleep(PAUSE);
            let start = Instant::now();
            drop(state.lock()?);
            longest = longest.max(start.elapsed());
        }
        checkpoint.join().map_err(|_| "the checkpoint panicked")??;
        Ok(longest)
    })
}

/// Each round's, the shortest first.
fn holds(objects: usize) -> Result<Vec<Duration>> {
    let folder = tempfile::tempdir()?;
    let by_hand =
        Settings { checkpoint_interval: Duration::from_secs(3600), world: true, ..Settings::default() };
    let registry = Registry::open(by_hand.clone(), folder.path())?;
    let (state, _) = registry.load("region", &[Source::new("fill.lua", GLUE)], &LoadOptions::default())?;
    (0..objects / BATCH).try_for_each(|_| run(&state, format!("fill({BATCH})")).map(drop))?;
    // Glue then has a handle of each script.
    run(&state, "return #require('lsl').scripts()".into())?;
    registry.checkpoint()?;
    let round = |round| run(&state, format!("change({round})")).and_then(|_| hold(&registry, &state));
    let mut holds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    holds.sort();

    registry.shut_down()?;
    let restarted = Registry::open(by_hand, folder.path())?;
    match run(&restarted.get("region")?, "return touches()".into())? {
        Some(touches) if touches == (ROUNDS * objects / 100).to_string() => Ok(holds),
        touches => Err(format!("{objects} objects came back with {touches:?} touches").into()),
    }
}

pub fn report() -> Result<()> {
    println!(
        "\nThe hold of a region's lock by a checkpoint, after 1% of it has changed; {ROUNDS} checkpoints.\n"
    );
    println!("{:>10}{:>14}{:>15}", "objects", "median (ms)", "longest (ms)");
    for objects in SIZES {
        let holds = holds(objects)?;
        let [median, longest] = [ROUNDS / 2, ROUNDS - 1].map(|rank| 1e3 * holds[rank].as_secs_f64());
        println!("{objects:>10}{median:>14.2}{longest:>15.2}");
    }
    Ok(())
}
