//! An editor sets breakpoints a group at a time, and each group replaces the last of its kind.

use std::collections::HashMap;

use lunatik::Result;
use lunatik::debug::{Debugger, Target};
use serde_json::{Value, json};

use super::sources::{SourceName, Sources};
use super::wire::{Outbox, optional, required};
use crate::debug::grammar::{self, invalid};

pub const FAULT: &str = "fault";

#[derive(PartialEq, Eq, Hash)]
enum Group {
    Source(SourceName),
    Functions,
    Instructions,
}

#[derive(Default)]
pub struct Breakpoints {
    groups: HashMap<Group, Vec<u32>>,
    passes_faults: bool,
    fault_condition: Option<String>,
}

/// What `place` reads of each of a list of breakpoints, with its condition.
fn with_conditions<T>(
    list: Vec<Value>,
    place: impl Fn(&Value) -> Result<T>,
) -> Result<Vec<(T, Option<String>)>> {
    // Editors send an empty condition for one that has been cleared.
    let given = |condition: Option<String>| condition.filter(|text| !text.trim().is_empty());
    list.iter().map(|it| Ok((place(it)?, given(optional(it, "condition")?)))).collect()
}

impl Breakpoints {
    pub fn set_lines(&mut self, sources: &mut Sources, arguments: &Value) -> Result<Value> {
        let source = required::<SourceName>(arguments, "source")?.key();
        let lines = with_conditions(optional(arguments, "breakpoints")?, |it| required(it, "line"))?;
        let wanted =
            lines.into_iter().map(|(line, condition)| (sources.target(&source, line), condition)).collect();
        self.replace(sources, Group::Source(source), wanted)
    }

    pub fn set_functions(&mut self, sources: &mut Sources, arguments: &Value) -> Result<Value> {
        let target = |it: &Value| Ok(grammar::named_target(&required::<String>(it, "name")?));
        self.replace(sources, Group::Functions, with_conditions(required(arguments, "breakpoints")?, target)?)
    }

    pub fn set_instructions(&mut self, sources: &mut Sources, arguments: &Value) -> Result<Value> {
        let wanted = with_conditions(required(arguments, "breakpoints")?, |it| {
            Ok(sources.target_at(&required::<String>(it, "instructionReference")?, optional(it, "offset")?))
        })?;
        self.replace(sources, Group::Instructions, wanted)
    }

    /// Sets the new before it clears the old, so that a running script slips past neither.
    fn replace(
        &mut self,
        sources: &mut Sources,
        group: Group,
        wanted: Vec<(Result<Target>, Option<String>)>,
    ) -> Result<Value> {
        let (in_listing, mut ids) =
            (matches!(&group, Group::Source(source) if source.is_listing()), Vec::new());
        let mut set = |target: Result<Target>, condition: Option<String>| -> Result<Value> {
            let breakpoint = sources.debugger.set_breakpoint(target?, condition.as_deref())?;
            ids.push(breakpoint.id);
            let place = breakpoint.places.first().ok_or_else(|| invalid("there is no code there"))?;
            let mut shown = sources.locate(place, in_listing)?;
            (shown["id"], shown["verified"]) = (breakpoint.id.into(), true.into());
            Ok(shown)
        };
        let refusal = |error: lunatik::Error| json!({ "verified": false, "reason": "failed", "message": error.to_string() });
        let set_or_refuse = |(target, condition)| set(target, condition).unwrap_or_else(refusal);
        let shown: Value = wanted.into_iter().map(set_or_refuse).collect();
        let old = self.groups.insert(group, ids).unwrap_or_default();
        old.into_iter().try_for_each(|id| sources.debugger.clear_breakpoint(id))?;
        Ok(json!({ "breakpoints": shown }))
    }

    pub fn set_faults(&mut self, arguments: &Value) -> Result<Value> {
        let filters: Vec<String> = required(arguments, "filters")?;
        let options = with_conditions(optional(arguments, "filterOptions")?, |it| required(it, "filterId"))?;
        let wanted: Vec<_> = filters.into_iter().map(|filter| (filter, None)).chain(options).collect();
        let shown: Value = wanted.iter().map(|(filter, _)| json!({ "verified": filter == FAULT })).collect();
        let fault = wanted.into_iter().rfind(|(filter, _)| filter == FAULT);
        (self.passes_faults, self.fault_condition) = (fault.is_none(), fault.and_then(|it| it.1));
        Ok(json!({ "breakpoints": shown }))
    }

    /// Whether to stay at the fault at which the script has stopped.
    pub fn wants_fault(&self, debugger: &Debugger, out: &mut Outbox) -> bool {
        let Some(condition) = &self.fault_condition else { return !self.passes_faults };
        match debugger.evaluate(0, &format!("!({condition})")) {
            Ok(is_false) => is_false.value.as_deref() != Some("1"),
            Err(error) => {
                out.output("console", &format!("the condition on faults failed: {error}"));
                true
            }
        }
    }

    /// The protocol's reason for a stop at this breakpoint.
    pub fn kind(&self, id: u32) -> &'static str {
        match self.groups.iter().find(|(_, ids)| ids.contains(&id)) {
            Some((Group::Functions, _)) => "function breakpoint",
            Some((Group::Instructions, _)) => "instruction breakpoint",
            _ => "breakpoint",
        }
    }
}
