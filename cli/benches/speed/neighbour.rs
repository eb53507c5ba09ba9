//! How late a timer gets beside one hostile file in its state, in a durable daemon with default settings.

use std::process::Stdio;
use std::time::Duration;

use lunatik::{LoadOptions, Source};

use crate::daemon::Daemon;
use crate::process::Result;

/// Two checkpoints fall within it.
const WATCH: Duration = Duration::from_secs(12);
const NO_ARGUMENTS: &[&str] = &[];

const WATCHER: &str = "float worst;
    float take() { float late = worst; worst = 0; return late; }
    default {
        state_entry() { llGetPos(); llSetTimerEvent(0.05); llResetTime(); }
        timer() { llGetPos(); float late = llGetAndResetTime() - 0.05; if (late > worst) worst = late; }
    }";

/// What the file does: each with the copies that it makes of itself, the work of those, and then its own.
const FILES: [(&str, u32, &str, &str); 11] = [
    ("nothing", 0, "", ""),
    (
        "sorts a full list that has no order",
        0,
        "",
        "list l; for (; i < 4000; ++i) l += [i, (float)i]; while (TRUE) l = llListSort(l, 1, FALSE);",
    ),
    (
        "has 1,800 copies cast rays and nap",
        1800,
        "while (TRUE) { for (i = 0; i < 100; ++i) llCastRay(<0,0,21>, <256,256,21>, []); llSleep(0.01); }",
        "",
    ),
    ("has 1,800 copies nap 6,000 calls deep", 1800, "dive(6000);", ""),
    (
        "has 1,800 copies nap with full lists",
        1800,
        "list l; for (; i < 2000; ++i) l += (string)i + \"abcdefgh\"; while (l) llSleep(0.1); print(l);",
        "",
    ),
    (
        "sends 1,800 copies link messages of 32 KB",
        1800,
        "",
        "string s = \"a\"; for (i = 0; i < 15; ++i) s += s; while (TRUE) llMessageLinked(LINK_SET, 0, s, \"\");",
    ),
    (
        "deletes itself with 1,800 copies that listen",
        1800,
        "llListen(1, \"\", \"\", \"\");",
        "llSleep(3); llDie();",
    ),
    (
        "searches its data with the slowest pattern allowed",
        0,
        "",
        r#"string s; for (; i < 3000; ++i) s += "a"; for (i = 0; i < 9; ++i) llLinksetDataWrite(s + (string)i, "x");
        while (TRUE) llLinksetDataCountFound("(?:a|\\B){200}z");"#,
    ),
    (
        "recolours its faces with a full list of rules",
        0,
        "",
        "list l = [PRIM_COLOR, ALL_SIDES, <1,0,0>, 1, PRIM_COLOR, ALL_SIDES, <0,1,0>, 1];
        for (; i < 9; ++i) l += l; while (TRUE) llSetLinkPrimitiveParamsFast(0, l);",
    ),
    (
        "moves with a full list of rules",
        0,
        "",
        "list l = [PRIM_POSITION, <128,128,22>, PRIM_POSITION, <128,128,21>];
        for (; i < 10; ++i) l += l; while (TRUE) llSetLinkPrimitiveParamsFast(0, l);",
    ),
    (
        "moves with 280 copies that have 16 targets",
        280,
        "for (; i < 8; ++i) { llTarget(<128,128,21>, 9); llRotTarget(ZERO_ROTATION, 9); } llSleep(100);",
        "while (TRUE) llSetLinkPrimitiveParamsFast(0, [PRIM_POSITION, <128, 128, 21 + ++i % 2>]);",
    ),
];

fn hostile(copies: u32, of_copy: &str, own: &str) -> String {
    format!(
        r#"integer i; integer depth;
        dive(integer calls) {{ depth = calls; deeper(); }}
        deeper() {{ if (--depth) deeper(); while (TRUE) llSleep(0.1); }}
        default {{
            state_entry() {{
                if (llGetScriptName() != "a") {{ {of_copy} return; }}
                for (; i < {copies}; ++i) llGiveInventory(llGetKey(), "a");
                for (i = llGetInventoryNumber(INVENTORY_SCRIPT); i--; )
                    llSetScriptState(llGetInventoryName(INVENTORY_SCRIPT, i), TRUE);
                i = 0;
                {own}
            }}
            link_message(integer sender, integer number, string text, key id) {{ llSleep(100); }}
            at_target(integer number, vector goal, vector now) {{ }}
            at_rot_target(integer number, rotation goal, rotation now) {{ }}
        }}"#
    )
}

pub fn report() -> Result<()> {
    println!(
        "\n| the file | the timer is late by (ms) | counted (MB) | peak resident (MB) |\n|---|--:|--:|--:|"
    );
    for (what, copies, of_copy, own) in FILES {
        let folder = tempfile::tempdir()?;
        let (data, object) = (folder.path().join("data"), folder.path().join("object"));
        std::fs::create_dir(&object)?;
        std::fs::write(object.join("a.lsl"), hostile(copies, of_copy, own))?;
        let mut daemon =
            Daemon::start(folder.path(), "socket", &["--data", &data.to_string_lossy()], Stdio::null())?;
        let client = &mut daemon.client;
        client.load("s", &[Source::new("watcher.lsl", WATCHER)], &LoadOptions::default())?;
        client.call("s", "watcher", "take", NO_ARGUMENTS)?;
        client.load("s", &[Source::read(&object)?], &LoadOptions::default())?;
        std::thread::sleep(WATCH);

        let late: f64 = client.call("s", "watcher", "take", NO_ARGUMENTS)?.unwrap_or_default().parse()?;
        let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        let (counted, peak) =
            (client.status()?.memory as f64 / 1e6, peak.unwrap_or_default().parse::<f64>()? * 1024e-6);
        println!("| {what} | {:.0} | {counted:.0} | {peak:.0} |", late * 1e3);
    }
    Ok(())
}
