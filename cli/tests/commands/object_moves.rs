//! Objects are saved, moved and recovered whole.

use crate::support::*;

const KEEPER: &str = r#"
    integer heard;
    keep(string value) { llLinksetDataWrite("balance", value); }
    string kept() { return llLinksetDataRead("balance"); }
    integer count() { return heard; }
    key own() { return llGetKey(); }
    default {
        state_entry() { llListen(4, "", "", ""); }
        listen(integer channel, string name, key id, string text) { llMessageLinked(LINK_SET, 1, text, id); }
        link_message(integer sender, integer number, string text, key id) { heard += number; }
    }"#;

/// The folder Till: a root with the script keeper and a notecard, and a child with the script clerk.
fn till(shell: &Shell) {
    std::fs::create_dir_all(shell.path("Till/Drawer")).unwrap();
    shell.write("Till/keeper.lsl", KEEPER);
    shell.write("Till/prices.txt", "tea 3\n");
    shell.write("Till/Drawer/clerk.lsl", KEEPER.replace("llListen(4, \"\", \"\", \"\");", ""));
    shell.ok(&["load", "s", "Till"]);
    shell.ok(&["call", "s/keeper", "keep", "500"]);
}

fn in_world(shell: &Shell, code: &str) -> String {
    shell.ok(&["eval", "s", &format!("local world = require 'world' {code}")]).trim().into()
}

fn call(shell: &Shell, script: &str, function: &str) -> String {
    shell.ok(&["call", &format!("s/{script}"), function]).trim().into()
}

#[test]
fn an_object_moves_with_its_prims_data_listens_and_sitter() {
    let [here, there] = [Shell::new(), Shell::new()];
    let daemons = [here.daemon(), there.daemon()];
    till(&here);
    in_world(&here, "world.avatar('Ann'):sit(world.find('Till'))");
    let key = call(&here, "keeper", "own");
    here.ok(&["migrate", "s/Till", "--to", &there.socket()]);

    // Both sides have stored the outcome.
    drop(daemons);
    let _daemons = [here.daemon(), there.daemon()];
    assert_eq!(in_world(&here, "return #world.objects()"), "0");
    here.fails(&["call", "s/clerk", "kept"], "has moved to");
    assert_eq!((call(&there, "keeper", "own"), call(&there, "clerk", "kept")), (key, "500".into()));
    assert_eq!(in_world(&there, "return world.avatar('Ann').seat.name"), "Till");
    in_world(&there, "world.avatar('Ann'):say('hello', 4)");
    eventually("the child has been told", || call(&there, "clerk", "count") == "1");
}

#[test]
fn a_last_script_takes_its_prim_along_and_any_other_leaves_it() {
    let [here, there] = [Shell::new(), Shell::new()];
    let _daemons = [here.daemon(), there.daemon()];
    till(&here);
    here.ok(&["migrate", "s/clerk", "--to", &there.socket()]);
    assert_eq!((call(&here, "keeper", "kept"), call(&there, "clerk", "kept")), ("500".into(), "".into()));
    here.ok(&["migrate", "s/keeper", "--to", &there.socket()]);
    assert_eq!(call(&there, "keeper", "kept"), "500");
    assert_eq!(in_world(&here, "return #world.objects()"), "0");
}

fn move_to(from: &Shell, name: &str, to: &Shell) {
    from.ok(&["migrate", &format!("s/{name}"), "--to", &to.socket()]);
}

#[test]
fn a_script_that_comes_back_goes_to_the_prim_that_it_left_unless_it_would_lose_data() {
    let [here, there] = [Shell::new(), Shell::new()];
    let _daemons = [here.daemon(), there.daemon()];
    till(&here);
    for name in ["one", "two"] {
        here.ok(&["load", "s", "Till/keeper.lsl", "--as", name]);
    }
    for name in ["clerk", "one"] {
        let key = call(&here, name, "own");
        move_to(&here, name, &there);
        assert_ne!(call(&there, name, "own"), key);
        move_to(&there, name, &here);
        assert_eq!((call(&here, name, "own"), in_world(&here, "return #world.objects()")), (key, "2".into()));
    }
    move_to(&here, "clerk", &there);
    there.ok(&["call", "s/clerk", "keep", "7"]);
    move_to(&there, "clerk", &here);
    assert_eq!((call(&here, "keeper", "kept"), call(&here, "clerk", "kept")), ("500".into(), "7".into()));
    here.ok(&["unload", "s/clerk"]);
    assert_eq!(in_world(&here, "return #world.objects()"), "2");
}

#[test]
fn a_lone_script_that_has_been_away_shares_its_prim_with_the_next() {
    let [here, there] = [Shell::new(), Shell::new()];
    let _daemons = [here.daemon(), there.daemon()];
    for (shell, name) in [(&here, "one.lsl"), (&there, "other.lsl")] {
        shell.write(name, KEEPER);
        shell.ok(&["load", "s", name]);
    }
    let key = call(&here, "one", "own");
    assert_ne!(call(&there, "other", "own"), key);
    move_to(&here, "one", &there);
    move_to(&there, "one", &here);
    here.ok(&["load", "s", "one.lsl", "--as", "two"]);
    assert_eq!([call(&here, "one", "own"), call(&here, "two", "own")], [&*key; 2]);
}

#[test]
fn an_attachment_that_is_moved_is_worn_whenever_its_wearer_is_logged_in_there() {
    for (is_in_here, is_in_there) in [(false, false), (false, true), (true, false)] {
        let [here, there] = [Shell::new(), Shell::new()];
        let _daemons = [here.daemon(), there.daemon()];
        till(&here);
        there.ok(&["new", "s"]);
        in_world(&here, "world.avatar('Ann'):attach(world.find 'Till')");
        for (shell, is_in) in [(&here, is_in_here), (&there, is_in_there)] {
            in_world(shell, &format!("local ann = world.avatar 'Ann' if not {is_in} then ann:leave() end"));
        }
        move_to(&here, "Till", &there);
        let look = "local till = world.find 'Till' return till.wearer ~= nil, till:script('clerk').running";
        assert_eq!(in_world(&there, look), format!("{is_in_there}\t{is_in_there}"));
        assert_eq!(in_world(&there, &format!("world.avatar('Ann'):arrive() {look}")), "true\ttrue");
    }
}

#[test]
fn a_restored_copy_of_an_object_has_keys_names_and_data_of_its_own() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    till(&shell);
    shell.ok(&["save", "s/clerk/", "-o", "till.snap"]);
    shell.fails(&["restore", "till.snap", "--as", "s/other"], "is of an object");
    shell.ok(&["restore", "till.snap"]);
    shell.ok(&["call", "s/keeper", "keep", "7"]);
    assert_eq!((call(&shell, "clerk", "kept"), call(&shell, "clerk#2", "kept")), ("7".into(), "500".into()));
    assert_ne!(call(&shell, "keeper", "own"), call(&shell, "keeper#2", "own"));
    shell.fails(&["save", "s/Till", "-o", "which.snap"], "2 objects are named \"Till\"");
}

#[test]
fn an_object_that_is_refused_stays_and_goes_on() {
    let [here, there] = [Shell::new(), Shell::new()];
    let _daemons = [here.daemon(), there.daemon_with(&["--no-world"])];
    till(&here);
    here.fails(&["migrate", "s/Till", "--to", &there.socket()], "needs the world");
    in_world(&here, "world.avatar('Ann'):say('hello', 4)");
    eventually("both have been told", || {
        ["keeper", "clerk"].iter().all(|it| call(&here, it, "count") == "1")
    });
}

#[test]
fn a_load_that_fails_changes_nothing_in_the_world() {
    let shell = Shell::new();
    let _daemon = shell.daemon();
    till(&shell);
    let glue = "local world = require 'world'
        world.rez { name = 'Ghost', scripts = { ghost = 'default { state_entry() {} }' } }
        world.find('Till'):delete()
        error('no')";
    shell.write("bad.lua", glue);
    shell.fails(&["load", "s", "bad.lua"], "no");
    assert_eq!(in_world(&shell, "return #world.objects() .. world.objects()[1].name"), "1Till");
    assert_eq!((call(&shell, "clerk", "kept"), shell.activity("s", "ghost")), ("500".into(), None));

    shell.write("bad.lua", "require('world').find('Till'):take() error('no')");
    shell.fails(&["load", "s", "bad.lua"], "no");
    assert_eq!(call(&shell, "clerk", "kept"), "500");
}

#[test]
fn a_script_and_its_object_agree_after_every_crash() {
    const COUNTER: &str = r#"
        integer count;
        integer gap() { return count - (integer)llLinksetDataRead("count"); }
        integer get() { return count; }
        default {
            state_entry() { llSetTimerEvent(0.001); }
            timer() { llLinksetDataWrite("count", (string)(++count)); }
        }"#;
    let (shell, mut random, mut last) = (Shell::new(), fastrand::Rng::with_seed(1), 0);
    shell.write("counter.lsl", COUNTER);
    for round in 0..8 {
        let _daemon = shell.daemon_with(&["--checkpoint=2ms"]);
        if round == 0 {
            shell.ok(&["load", "s", "counter.lsl"]);
        }
        assert_eq!(call(&shell, "counter", "gap"), "0");
        eventually("it has counted on", || call(&shell, "counter", "get").parse::<u32>().unwrap() > last);
        last += 1;
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..40)));
    }
}
