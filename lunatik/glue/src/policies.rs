//! Asks glue's policies. Each glue file may have one of each kind, and all that apply must agree. One that
//! raises an error, or answers with something that makes no sense, denies.

use std::collections::BTreeSet;
use std::sync::Arc;

use lunatik_base::{Error, Result, next_serial};
use lunatik_compiler::Declarations;
use lunatik_engine::{MAX_MEMORY_LIMIT, Program};
use lunatik_lso::{Builtin, BuiltinRef, Event, EventRef, Value};
use lunatik_state::{Context, Policies, ScriptId, Share, Verdict};
use mlua::{IntoLuaMulti, LuaString, Table, Value as LuaValue};

use crate::expect;
use crate::exports::Exports;
use crate::glue::Glue;
use crate::registered::{Callback, HookKind, Owner, Policy, PolicyKind};

/// What a script gets when the `schedule` policy fails for it.
const MIN_SHARE: f64 = 0.001;

pub fn export(exports: &Exports) -> mlua::Result<()> {
    exports.add("policy", set_policy)
}

fn set_policy(
    cx: Context,
    glue: &Glue,
    (kind, names, function): (LuaValue, LuaValue, LuaValue),
) -> Result<()> {
    let (what, has_names) =
        (expect::text(&kind, "the policy's kind")?, names.is_table() || !function.is_nil());
    let (names, function) = if has_names { (names, function) } else { (LuaValue::Nil, names) };
    let names = (!names.is_nil()).then(|| names_in(&names)).transpose()?;
    let function = expect::optional_function(&function, "the policy")?;
    let kind = match &*what {
        "admit" => PolicyKind::Admit,
        "call" => PolicyKind::Call,
        "event" => PolicyKind::Event,
        "schedule" => PolicyKind::Schedule,
        "fault" => PolicyKind::Fault,
        _ => bail!("there is no policy {what:?}; there are admit, call, event, schedule and fault"),
    };
    let Declarations { builtins, events, .. } = &*cx.declarations();
    // A name that is misspelt would leave open what the policy is there to close.
    for name in names.iter().flatten() {
        match (kind, &**name) {
            (PolicyKind::Call, _) if Builtin::by_name(name).is_some() || builtins.contains_key(name) => {}
            (PolicyKind::Call, _) => bail!("there is no builtin named {name:?}"),
            (PolicyKind::Event, "state_entry" | "state_exit" | "timer") => {
                bail!("a script raises {name} itself, so no policy sees it")
            }
            (PolicyKind::Event, _) if Event::by_name(name).is_some() || events.contains_key(name) => {}
            (PolicyKind::Event, _) => bail!("there is no event named {name:?}"),
            _ => bail!("the {what} policy takes no names"),
        }
    }
    let (names, owner) = (names.map(BTreeSet::from_iter), glue.owner());
    {
        let policies = &mut glue.registered.borrow_mut().callbacks.policies;
        policies.retain(|old| (old.kind, old.callback.owner, &old.names) != (kind, owner, &names));
        let policy =
            |function| Policy { kind, names, callback: Callback { function, owner }, serial: next_serial() };
        policies.extend(function.map(policy).map(Arc::new));
    }
    glue.publish(cx);
    Ok(())
}

fn names_in(list: &LuaValue) -> Result<Vec<String>> {
    let read = |pair: mlua::Result<(LuaValue, LuaValue)>| match pair? {
        (LuaValue::Integer(_) | LuaValue::Number(_), name) => {
            expect::text(&name, "one of the policy's names")
        }
        (index, _) => Err(expect::mismatch(&index, "number", "an index among the policy's names")),
    };
    expect::table(list, "the policy's names")?.pairs().map(read).collect()
}

/// Why a policy has not allowed something.
enum Denial {
    /// It said no. The text is empty, or a colon and its reason.
    Refused(String),
    Failed(Owner, Error),
}

/// Calls a policy, and gives its first result unless that is `nil` or `false`.
fn call_policy<A: IntoLuaMulti>(
    glue: &Glue,
    cx: Context,
    policy: &Policy,
    arguments: impl FnOnce() -> Result<A>,
) -> Result<LuaValue, Denial> {
    match glue.invoke::<_, (LuaValue, Option<LuaString>)>(cx, &policy.callback, arguments) {
        Ok((LuaValue::Nil | LuaValue::Boolean(false), reason)) => {
            Err(Denial::Refused(reason.map_or(String::new(), |it| format!(": {}", it.to_string_lossy()))))
        }
        Ok((answer, _)) => Ok(answer),
        Err(error) => Err(Denial::Failed(policy.callback.owner, error)),
    }
}

/// Calls each policy for a builtin or an event, until one denies it.
fn call_all(
    glue: &Glue,
    cx: Context,
    kind: PolicyKind,
    id: ScriptId,
    name: &str,
    values: &[Value],
) -> Result<(), Denial> {
    let policies: Vec<_> = glue.registered.borrow().callbacks.policies_for(kind, name).cloned().collect();
    let arguments = || Ok((glue.script_handle(cx, id)?, name, glue.types.all_to_lua(&glue.lua, values)?));
    policies.iter().try_for_each(|policy| call_policy(glue, cx, policy, arguments).map(drop))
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

/// Calls the newest `schedule` or `fault` policy about a script, and reports it if it fails.
fn call_newest<T>(
    glue: &Glue,
    cx: Context,
    kind: PolicyKind,
    id: ScriptId,
    detail: Option<String>,
    read: fn(Option<LuaValue>) -> Result<T>,
) -> Option<T> {
    let policy = glue.registered.borrow().callbacks.policies(kind).next_back().cloned()?;
    let answer = match call_policy(glue, cx, &policy, || Ok((glue.script_handle(cx, id)?, detail))) {
        Err(Denial::Failed(_, error)) => Err(error),
        answer => read(answer.ok()),
    };
    let what = if kind == PolicyKind::Fault { "fault policy" } else { "schedule policy" };
    answer.inspect_err(|error| glue.report(cx, policy.callback.owner, what, error)).ok()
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

fn number_within(value: &LuaValue, field: &str, least: f64, most: f64) -> Result<Option<f64>> {
    match value.as_f64().or(value.as_i64().map(|integer| integer as f64)) {
        Some(number) if (least..=most).contains(&number) => Ok(Some(number)),
        _ if value.is_nil() => Ok(None),
        _ => Err(Error::Lua(format!("{field} must be a number from {least} to {most}"))),
    }
}

fn memory_in(answer: &LuaValue) -> Result<Option<u32>> {
    let Some(limits) = answer.as_table() else { return Ok(None) };
    let [memory] = fields(limits, ["memory"])?;
    Ok(number_within(&memory, "memory", 1.0, MAX_MEMORY_LIMIT.into())?.map(|bytes| bytes as u32))
}

fn share_in(answer: Option<LuaValue>) -> Result<Share> {
    let Some(answer) = answer else { return Ok(Share::default()) };
    let table = answer.as_table().ok_or_else(|| Error::Lua("it must return a table, or nothing".into()))?;
    let [weight, quota, group] = fields(table, ["weight", "quota", "group"])?;
    Ok(Share {
        weight: number_within(&weight, "weight", MIN_SHARE, 1000.0)?.unwrap_or(1.0),
        quota: number_within(&quota, "quota", MIN_SHARE, 1.0)?,
        group: (!group.is_nil()).then(|| group.to_string()).transpose()?,
    })
}

fn verdict_in(answer: Option<LuaValue>) -> Result<Verdict> {
    match answer.map(|answer| answer.to_string()).transpose()?.as_deref() {
        None | Some("stop") => Ok(Verdict::Stop),
        Some("reset") => Ok(Verdict::Reset),
        Some("unload") => Ok(Verdict::Unload),
        Some(other) => {
            Err(Error::Lua(format!("it returned {other:?}, not \"stop\", \"reset\" or \"unload\"")))
        }
    }
}

impl Policies for Glue {
    fn watches_call(&self, builtin: &str) -> bool {
        let registered = self.registered.borrow();
        registered.callbacks.has_hook(HookKind::Call)
            || registered.callbacks.policies_for(PolicyKind::Call, builtin).next().is_some()
    }

    /// Of several limits that policies give, the lowest holds.
    fn admit(&self, cx: Context, name: &str, origin: &str, program: &Program, memory: u32) -> Result<u32> {
        let policies: Vec<_> =
            self.registered.borrow().callbacks.policies(PolicyKind::Admit).cloned().collect();
        let refuse = |reason: String| Error::Source { label: origin.into(), reason };
        let mut limits = Vec::new();
        for policy in policies {
            let image = || Ok(describe_image(self, name, origin, program, memory)?);
            let limit = match call_policy(self, cx, &policy, image) {
                Ok(answer) => memory_in(&answer),
                Err(Denial::Failed(_, error)) => Err(error),
                Err(Denial::Refused(reason)) => return Err(refuse(format!("refused by policy{reason}"))),
            };
            limits.extend(
                limit.map_err(|error| refuse(format!("refused, as the admit policy failed: {error}")))?,
            );
        }
        Ok(limits.into_iter().min().unwrap_or(memory))
    }

    fn allow_call(
        &self,
        cx: Context,
        id: ScriptId,
        builtin: BuiltinRef,
        arguments: &[Value],
    ) -> Result<(), String> {
        let program = cx.core().scripts.get(id).map_err(|error| error.to_string())?.script.program().clone();
        let name = &program.image().builtin_signature(builtin).name;
        call_all(self, cx, PolicyKind::Call, id, name, arguments).map_err(|denial| match denial {
            Denial::Refused(reason) => format!("denied by policy{reason}"),
            Denial::Failed(_, error) => format!("denied, as the call policy failed: {error}"),
        })
    }

    fn passes_event(&self, cx: Context, id: ScriptId, event: EventRef, arguments: &[Value]) -> Result<bool> {
        let program = cx.core().scripts.get(id)?.script.program().clone();
        let name = &program.image().event_signature(event).name;
        let answer = call_all(self, cx, PolicyKind::Event, id, name, arguments);
        if let Err(Denial::Failed(owner, error)) = &answer {
            self.report(cx, *owner, "event policy", error);
        }
        Ok(answer.is_ok())
    }

    fn share_of(&self, cx: Context, id: ScriptId) -> Share {
        let least = Share { weight: MIN_SHARE, quota: Some(MIN_SHARE), group: None };
        call_newest(self, cx, PolicyKind::Schedule, id, None, share_in).unwrap_or(least)
    }

    fn judge_fault(&self, cx: Context, id: ScriptId) -> Verdict {
        let fault =
            cx.core().scripts.lookup(id).and_then(|entry| entry.fault().map(|fault| fault.to_string()));
        fault
            .and_then(|fault| call_newest(self, cx, PolicyKind::Fault, id, Some(fault), verdict_in))
            .unwrap_or(Verdict::Stop)
    }
}
