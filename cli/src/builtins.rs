//! The command `builtins`: every builtin with its kind, as the tables and the world have it.

use std::collections::HashMap;

use lunatik::{Error, Result};
use lunatik_lso::Builtin;
use serde::Serialize;

use crate::console::Console;
use crate::listing;

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    signature: String,
    kind: &'a str,
}

/// Prints the builtins of the kind that `filter` names, or else those whose names hold it in any case.
pub fn list(filter: Option<&str>, json: bool) -> Result<()> {
    let defined = lunatik_world::definitions().iter();
    let kinds: HashMap<_, _> = defined.map(|it| (&*it.signature.name, it.kind.name())).collect();
    let wanted = filter.unwrap_or_default().to_lowercase();
    let row = |builtin: Builtin| Row {
        name: builtin.name(),
        signature: builtin.signature().to_string(),
        kind: kinds.get(builtin.name()).unwrap_or(&"engine"),
    };
    let mut rows: Vec<_> = Builtin::all().map(row).collect();
    rows.retain(|row| row.kind == wanted || row.name.to_lowercase().contains(&wanted));
    rows.sort_by_key(|row| row.name.to_lowercase());
    let mut console = Console::new();
    if json {
        console.print(&listing::json(&rows));
    } else if rows.is_empty() {
        return Err(Error::Argument(format!("no builtin's name or kind matches {wanted:?}")));
    } else {
        rows.iter().for_each(|row| console.print(&format!("{:9}  {}", row.kind, row.signature)));
    }
    Ok(())
}
