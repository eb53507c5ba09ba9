//! Asks glue's policies. Each glue file may have one of each kind, and all that apply must agree. One that
//! raises an error, or answers with something that makes no sense, denies.

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_base::{Error, Result, next_serial};
use lunatik_engine::{MAX_MEMORY_LIMIT, Program};
use lunatik_lso::{Builtin, BuiltinRef, Event, EventRef, Value};
use lunatik_state::{Context, Policies, ScriptId, Share, Verdict};
use mlua::{Function, IntoLuaMulti, LuaString, Table, Value as LuaValue};

use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::{Callback, HookKind, Kind, Owner, Policy};

/// What a script gets when the `schedule` policy fails for it.
const LEAST_SHARE: f64 = 0.001;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("policy", set_policy)
}

fn set_policy(
    cx: Context,
    glue: &Glue,
    (kind, names, function): (String, Option<Vec<String>>, Option<Function>),
) -> Result<bool> {
    let refuse = |reason: String| Err(Error::Argument(reason));
    let (declarations, what) = (cx.declarations(), kind.as_str());
    let kind = match what {
        "admit" => Kind::Admit,
        "call" => Kind::Call,
        "event" => Kind::Event,
        "schedule" => Kind::Schedule,
        "fault" => Kind::Fault,
        _ => {
            return refuse(format!(
                "there is no policy {what:?}; there are admit, call, event, schedule and fault"
            ));
        }
    };
    // A name that is misspelt would leave open what the policy is there to close.
    for name in names.iter().flatten() {
        match kind {
            Kind::Call if Builtin::by_name(name).is_some() || declarations.builtins.contains_key(name) => {}
            Kind::Call => return refuse(format!("there is no builtin named {name:?}")),
            Kind::Event
                if matches!(
                    Event::by_name(name),
                    Some(Event::STATE_ENTRY | Event::STATE_EXIT | Event::TIMER)
                ) =>
            {
                return refuse(format!("a script raises {name} itself, so no policy sees it"));
            }
            Kind::Event if Event::by_name(name).is_some() || declarations.events.contains_key(name) => {}
            Kind::Event => return refuse(format!("there is no event named {name:?}")),
            _ => return refuse(format!("the {what} policy takes no names")),
        }
    }
    let (names, owner) = (names.map(BTreeSet::from_iter), glue.owner());
    {
        let policies = &mut glue.registered.borrow_mut().policies.0;
        policies.retain(|old| (old.kind, old.callback.owner, &old.names) != (kind, owner, &names));
        let policy =
            |function| Policy { kind, names, callback: Callback { function, owner }, serial: next_serial() };
        policies.extend(function.map(policy).map(Arc::new));
    }
    glue.publish(cx);
    Ok(true)
}

/// A policy's first result, or why it denies.
type Answer = Result<LuaValue, String>;

fn ask<A: IntoLuaMulti>(
    glue: &Glue,
    cx: Context,
    policy: &Policy,
    arguments: impl FnOnce() -> Result<A>,
) -> Result<Answer> {
    glue.invoke(cx, &policy.callback, |function| {
        Ok(match function.call::<(LuaValue, Option<LuaString>)>(arguments()?)? {
            (LuaValue::Nil | LuaValue::Boolean(false), reason) => {
                Err(reason.map_or(String::new(), |reason| format!(": {}", reason.to_string_lossy())))
            }
            (answer, _) => Ok(answer),
        })
    })
}

/// Asks each policy about a script's use of a name with some values.
fn ask_all(
    glue: &Glue,
    cx: Context,
    kind: Kind,
    id: ScriptId,
    name: &str,
    values: &[Value],
) -> Result<Result<(), String>, (Owner, Error)> {
    let policies: Vec<_> = glue.registered.borrow().policies.about(kind, name).cloned().collect();
    let arguments = || Ok((glue.script_handle(cx, id)?, name, glue.types.all_to_lua(&glue.lua, values)?));
    for policy in policies {
        if let Err(reason) =
            ask(glue, cx, &policy, arguments).map_err(|error| (policy.callback.owner, error))?
        {
            return Ok(Err(reason));
        }
    }
    Ok(Ok(()))
}

/// The serial of the newest `admit` policy, which shows whether there has been another since.
pub(crate) fn admit_serial(glue: &Glue) -> Option<u64> {
    glue.registered.borrow().policies.of(Kind::Admit).next_back().map(|policy| policy.serial)
}

fn describe_image(
    glue: &Glue,
    name: &str,
    origin: &str,
    program: &Program,
    memory: u32,
) -> mlua::Result<Table> {
    let (image, described) = (program.image(), glue.lua.create_table()?);
    let standard = program.builtins().iter().map(|builtin| builtin.name());
    let builtins: BTreeSet<_> = standard.chain(image.imports().iter().map(|import| &*import.name)).collect();
    let handlers = image.body_ids().filter_map(|body| image.handler(body));
    let events: BTreeSet<_> = handlers.map(|handler| &*image.event_signature(handler.event).name).collect();
    for (field, names) in [("builtins", builtins), ("events", events)] {
        described.set(field, glue.lua.create_sequence_from(names)?)?;
    }
    for (field, text) in [("name", name), ("origin", origin), ("dialect", &image.dialect().to_string())] {
        described.set(field, text)?;
    }
    described.set("size", image.bytes().len())?;
    described.set("memory", memory).map(|()| described)
}

/// The newest policy of a kind that does not vote, asked about a script.
fn consult<T>(
    glue: &Glue,
    cx: Context,
    kind: Kind,
    id: ScriptId,
    detail: Option<String>,
    read: fn(Option<LuaValue>) -> Result<T>,
) -> Option<T> {
    let policy = glue.registered.borrow().policies.of(kind).next_back().cloned()?;
    let answer = ask(glue, cx, &policy, || Ok((glue.script_handle(cx, id)?, detail)));
    let what = if kind == Kind::Fault { "fault policy" } else { "schedule policy" };
    answer
        .and_then(|answer| read(answer.ok()))
        .inspect_err(|error| glue.report(cx, policy.callback.owner, what, error))
        .ok()
}

/// The fields of a policy's answer, which must all be among `known`.
fn fields<const N: usize>(table: &Table, known: [&str; N]) -> Result<[LuaValue; N]> {
    let mut found = [const { LuaValue::Nil }; N];
    for pair in table.pairs::<String, LuaValue>() {
        let (field, value) = pair?;
        let unknown =
            || Error::Lua(format!("its answer has the field {field:?}; there are only {}", known.join(", ")));
        found[known.iter().position(|known| *known == field).ok_or_else(unknown)?] = value;
    }
    Ok(found)
}

fn number_within(value: &LuaValue, field: &str, range: std::ops::RangeInclusive<f64>) -> Result<Option<f64>> {
    let number = value
        .as_f64()
        .or(value.as_i64().map(|integer| integer as f64))
        .filter(|number| range.contains(number));
    if number.is_none() && !value.is_nil() {
        return Err(Error::Lua(format!(
            "{field} must be a number from {} to {}",
            range.start(),
            range.end()
        )));
    }
    Ok(number)
}

fn memory_in(answer: &LuaValue) -> Result<Option<u32>> {
    let Some(limits) = answer.as_table() else { return Ok(None) };
    let [memory] = fields(limits, ["memory"])?;
    Ok(number_within(&memory, "memory", 1.0..=f64::from(MAX_MEMORY_LIMIT))?.map(|bytes| bytes as u32))
}

fn share_in(answer: Option<LuaValue>) -> Result<Share> {
    let Some(answer) = answer else { return Ok(Share::default()) };
    let table = answer.as_table().ok_or_else(|| Error::Lua("it must return a table, or nothing".into()))?;
    let [weight, quota, group] = fields(table, ["weight", "quota", "group"])?;
    Ok(Share {
        weight: number_within(&weight, "weight", LEAST_SHARE..=1000.0)?.unwrap_or(1.0),
        quota: number_within(&quota, "quota", LEAST_SHARE..=1.0)?,
        group: (!group.is_nil()).then(|| group.to_string()).transpose()?,
    })
}

impl Policies for Glue {
    fn watches_call(&self, builtin: &str) -> bool {
        let registered = self.registered.borrow();
        registered.hooks.has(HookKind::Call)
            || registered.policies.about(Kind::Call, builtin).next().is_some()
    }

    /// Of several limits that policies give, the lowest holds.
    fn admit(&self, cx: Context, name: &str, origin: &str, program: &Program, memory: u32) -> Result<u32> {
        let policies: Vec<_> = self.registered.borrow().policies.of(Kind::Admit).cloned().collect();
        let refuse = |reason: String| Error::Source { label: origin.into(), reason };
        let mut lowest = None::<u32>;
        for policy in policies {
            let answer = ask(self, cx, &policy, || Ok(describe_image(self, name, origin, program, memory)?));
            let limit = answer.and_then(|answer| {
                answer.map_or_else(|reason| Ok(Err(reason)), |limits| memory_in(&limits).map(Ok))
            });
            let limit =
                limit.map_err(|error| refuse(format!("refused, as the admit policy failed: {error}")))?;
            lowest = limit
                .map_err(|reason| refuse(format!("refused by policy{reason}")))?
                .into_iter()
                .chain(lowest)
                .min();
        }
        Ok(lowest.unwrap_or(memory))
    }

    fn allow_call(
        &self,
        cx: Context,
        id: ScriptId,
        builtin: BuiltinRef,
        arguments: &[Value],
    ) -> Result<(), String> {
        let program = cx.core().scripts.get(id).map_err(|error| error.to_string())?.script.program().clone();
        match ask_all(self, cx, Kind::Call, id, &program.image().builtin_signature(builtin).name, arguments) {
            Ok(answer) => answer.map_err(|reason| format!("denied by policy{reason}")),
            Err((_, error)) => Err(format!("denied, as the call policy failed: {error}")),
        }
    }

    fn passes_event(&self, cx: Context, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<bool> {
        let program = cx.core().scripts.get(id)?.script.program().clone();
        let answer =
            ask_all(self, cx, Kind::Event, id, &program.image().event_signature(event).name, arguments);
        Ok(answer
            .inspect_err(|(owner, error)| self.report(cx, *owner, "event policy", error))
            .is_ok_and(|answer| answer.is_ok()))
    }

    fn share_of(&self, cx: Context, id: ScriptId) -> Share {
        let least = Share { weight: LEAST_SHARE, quota: Some(LEAST_SHARE), group: None };
        consult(self, cx, Kind::Schedule, id, None, share_in).unwrap_or(least)
    }

    fn judge_fault(&self, cx: Context, id: ScriptId) -> Verdict {
        let fault =
            cx.core().scripts.lookup(id).and_then(|entry| entry.fault().map(|fault| fault.to_string()));
        let read = |answer: Option<LuaValue>| match answer
            .map(|answer| answer.to_string())
            .transpose()?
            .as_deref()
        {
            None | Some("stop") => Ok(Verdict::Stop),
            Some("reset") => Ok(Verdict::Reset),
            Some("unload") => Ok(Verdict::Unload),
            Some(other) => {
                Err(Error::Lua(format!("it returned {other:?}, not \"stop\", \"reset\" or \"unload\"")))
            }
        };
        fault.and_then(|fault| consult(self, cx, Kind::Fault, id, Some(fault), read)).unwrap_or(Verdict::Stop)
    }
}
