//! Seeds for the socket: every request that is pinned, put to a state that has a script.

use lunatik::control::request::{AddPiece, AnyRequest, Attach, Eval, Load, Restore};
use lunatik::{RestoreOptions, Source};
use lunatik_fuzz::encoding::encoded;
use lunatik_fuzz::requests::{GREETING, NEXT_REQUEST};

use crate::{Seeds, snapshots_of};

const SCRIPT: &str = "list l; string f(integer n) { vector v; l += n; return (string)(9 / n); }
    default { timer() { print(f(1)); } touch_start(integer n) { llSay(0, f(n)); } }";
const LUA: &str =
    "local t = { ('a b'):match '(%a) (%a)' }; print(#t); return coroutine.wrap(pcall)(error, t)";
/// The group and number of `DebugCommand`.
const COMMAND: (u8, u8) = (0, 16);

fn body(request: impl Into<AnyRequest>) -> Vec<u8> {
    encoded(request.into())
}

fn load(path: &str, content: &[u8]) -> Vec<u8> {
    let sources = vec![Source::new(path, content)];
    body(Load { state: "s".into(), sources, options: Default::default(), allow: Default::default() })
}

/// The bodies of the pinned frames. Those of replies are malformed requests.
fn pinned() -> Seeds {
    let lines = include_str!("../../lunatik/wire/src/wire.golden").lines().skip(1);
    let byte = |line: &str, at: usize| u8::from_str_radix(&line[at..at + 2], 16).unwrap();
    lines.map(|line| (8..line.len()).step_by(2).map(|at| byte(line, at)).collect()).collect()
}

/// Each request by its number, with the fields that most of them start with.
fn numbered() -> Seeds {
    let fields = [encoded(()), encoded("s"), encoded(("s", "n")), encoded(("s", 0u8))];
    let numbers = (0..6u8).flat_map(|group| (0..17u8).map(move |number| [group, number]));
    numbers.flat_map(|number| fields.each_ref().map(|fields| [&number[..], fields].concat())).collect()
}

/// Attaches, stops in `f`, and gives each command by its number.
fn debugging() -> Seeds {
    let command = |command: Vec<u8>| [encoded((COMMAND, "s", 1u64)), command].concat();
    let opening = [
        body(Attach { state: "s".into(), script: "n".into() }),
        command(encoded((1u8, 1u8, "f", Some("n > 0")))),
        command(encoded((12u8, "touch_start", &["2"][..]))),
        command(vec![4, 0]),
    ];
    let mut commands: Seeds =
        (0..15).flat_map(|number| [vec![number], vec![number, 0], vec![number, 0, 0]]).collect();
    commands.extend([encoded((10u8, 0u8, "l + [n, v.x]")), encoded((11u8, 2u8, "l", "[1, \"a\"]"))]);
    commands
        .into_iter()
        .map(|last| [&opening[..], &[command(last)]].concat().join(&NEXT_REQUEST[..]))
        .collect()
}

pub fn all() -> Seeds {
    let source = Source::new("n.lsl", SCRIPT);
    let image = source.compile(&Default::default(), &Default::default()).image.unwrap();
    let snapshot = snapshots_of(source).remove(0);
    let (head, tail) = snapshot.split_at(snapshot.len() / 2);
    let options = RestoreOptions { name: Some("m".into()), ..RestoreOptions::default() };
    let restore = [
        body(AddPiece { piece: head.to_vec().into() }),
        body(Restore { snapshot: tail.to_vec().into(), options }),
    ]
    .join(&NEXT_REQUEST[..]);
    let eval = body(Eval { state: "s".into(), code: LUA.as_bytes().to_vec().into(), folder: String::new() });
    let own = [load("g.lua", LUA.as_bytes()), load("n.lso", &image), eval, restore];

    let opening = [GREETING, &load("n.lsl", SCRIPT.as_bytes()), &NEXT_REQUEST].concat();
    let framed = pinned()
        .into_iter()
        .chain(numbered())
        .chain(own)
        .chain(debugging())
        .map(|rest| [&opening[..], &rest].concat());
    framed.chain([format!("open s\n{LUA}").into(), [b"open s n\n", &image[..]].concat()]).collect()
}
