//! What a name picks to be saved or moved: one script, or an object with all of its scripts.

use lunatik_base::{Error, Result};

use crate::state::{Cargo, Context};

/// A script's name gives that script, and its object too if that has no other. Any other name or key gives that object.
/// A name that ends in a slash always gives an object: the one so called, or else the one that the script is in.
pub fn find(cx: Context, name: &str) -> Result<Cargo> {
    let (bare, wants_object) = name.strip_suffix('/').map_or((name, false), |bare| (bare, true));
    let (script, world) = (cx.core().scripts.find(bare), cx.existing_world());
    let object_of = |script| world.and_then(|world| world.object_of(script));
    if let Some(script) = script.filter(|_| !wants_object) {
        let object = object_of(script).filter(|it| it.scripts == [script]).and_then(|it| it.object);
        return Ok(Cargo { scripts: vec![script], object, is_of_object: false });
    }
    let named = world.map(|world| world.find_object(bare)).transpose()?.flatten();
    let alone = |script| Cargo { scripts: vec![script], object: None, is_of_object: false };
    named.or_else(|| script.map(|script| object_of(script).unwrap_or_else(|| alone(script)))).ok_or_else(
        || {
            let state = cx.state.name();
            let unknown = || Error::NoSuchScript { state: state.into(), name: bare.into() };
            cx.state.moved(&format!("{state}/{bare}")).unwrap_or_else(unknown)
        },
    )
}
