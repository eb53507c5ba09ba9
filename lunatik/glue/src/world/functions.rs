//! The functions of the module `world` that find things, and those about its builtins.

use std::collections::BTreeMap;

use lunatik_base::{Error, Result};
use lunatik_compiler::Declared;
use lunatik_lso::{Builtin, BuiltinRef};
use lunatik_state::{Context, arguments, linking};
use lunatik_world::rules::{avatars, homes};
use lunatik_world::{OSSL_CONSTANTS, Supervisor, definitions, script_id};
use lunatik_world_model::{Key, ObjectId, PrimId, RecordedCall, ScriptRef, Text, Thing, World};
use mlua::Value as LuaValue;

use super::convert::{IntoDatum, record};
use super::datum::{Datum, Reader};
use super::members::{Members, argument};
use crate::glue::Glue;
use crate::{expect, pending};

impl IntoDatum for &RecordedCall {
    fn into_datum(self, world: &World) -> Datum {
        let RecordedCall { builtin, script, prim, time, .. } = self;
        let mut call =
            record!(world, name: builtin.clone(), script: script.clone(), prim: *prim, time: *time);
        if let Datum::Record(pairs) = &mut call {
            pairs.extend((1..).map(Datum::Integer).zip(self.arguments().map(Datum::Lsl)));
        }
        call
    }
}

pub(super) fn define(members: &mut Members) {
    members.function("time", |world: &mut Supervisor| world.now());
    members.function("is_quiet", |world: &mut Supervisor| world.is_quiet);
    members.function("set_quiet", |world: &mut Supervisor, is_quiet: bool| world.is_quiet = is_quiet);
    members.function("owner", |world: &mut Supervisor| avatars::owner(world));
    members.function("avatar", |world: &mut Supervisor, name: Text, key: Option<Key>| {
        avatars::get(world, &name, key)
    });
    members.function("avatars", |world: &mut Supervisor| world.present_avatars());
    members.function("objects", |world: &mut Supervisor| gather(world).map(|()| world.objects()));
    members.function("find", find);
    members.function("prim_of", |world: &mut Supervisor, script: ScriptRef| {
        world.prim_of(script).map_or_else(|| gather(world).and_then(|()| homes::prim_of(world, script)), Ok)
    });
    members.function("calls", |world: &mut Supervisor, name: Option<Text>| {
        let calls = world.calls().iter().filter(|call| name.as_ref().is_none_or(|it| *it == call.builtin));
        Vec::from_iter(calls).into_datum(world)
    });
    members.function("kinds", |_: &mut Supervisor| {
        let standard = definitions().iter().filter(|it| Builtin::by_name(&it.signature.name).is_some());
        BTreeMap::from_iter(standard.map(|it| (&*it.signature.name, it.kind.name())))
    });
    members.untyped(&[], "call_builtin", call_builtin);
    members.untyped(&[], "declare_ossl", declare_ossl);
}

/// Puts every script in a prim, with those of a load whose glue is running.
pub(super) fn gather(world: &mut Supervisor) -> Result<()> {
    world.outside(|cx| pending::add_pending(&*Glue::of(cx)?, cx))?;
    homes::gather(world)
}

/// The prim or avatar of that key, else the first object, prim or avatar of that name.
fn find(world: &mut Supervisor, what: Text) -> Result<Option<Thing>> {
    let key = Key::parse(&what);
    if !key.is_null() {
        return Ok(world.find(key));
    }
    gather(world)?;
    let (objects, is_named) = (world.objects(), |prim: &PrimId| world[*prim].name == what);
    let child = || objects.iter().flat_map(|&object| world.prims(object)).find(is_named);
    let prim = objects.iter().copied().map(ObjectId::root).find(is_named).or_else(child);
    Ok(prim.map(Thing::Prim).or_else(|| avatars::named(world, &what).map(Thing::Avatar)))
}

/// It is given the builtin's name, a script and the arguments.
fn call_builtin(cx: Context, glue: &Glue, values: &[LuaValue]) -> Result<Datum> {
    let name = expect::text(argument(values, 0), "the builtin's name")?;
    let Some(builtin) = Builtin::by_name(&name) else { bail!("LSL has no builtin named {name:?}") };
    let script = match Reader::new(glue).read(argument(values, 1))? {
        Datum::Script(script) => script_id(script),
        other => return Err(Error::Argument(format!("{name}: {}", other.mismatch("a script")))),
    };
    let mut reader = glue.types.reader();
    let read = |value: &LuaValue, ty| reader.read(value, ty);
    let arguments = arguments::convert(|| name.clone(), &builtin.signature().parameters, &values[2..], read)?;
    let result = linking::call_in_world(cx, script, BuiltinRef::Standard(builtin), &arguments)?;
    Ok(result.map_or(Datum::Nil, Datum::Lsl))
}

/// Declares the world's builtins that are not LSL's own, and their constants.
fn declare_ossl(_: Context, glue: &Glue, _: &[LuaValue]) -> Result<Datum> {
    for definition in definitions().iter().filter(|it| Builtin::by_name(&it.signature.name).is_none()) {
        let declared =
            Declared { signature: (*definition.signature).clone(), is_variadic: definition.is_variadic };
        glue.registered.borrow_mut().declare(declared)?;
    }
    for (name, value) in OSSL_CONSTANTS {
        glue.registered.borrow_mut().constant(name, value.into())?;
    }
    Ok(Datum::Nil)
}
