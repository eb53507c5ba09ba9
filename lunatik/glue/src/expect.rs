//! Checks the type of an argument from Lua. `what` is what a message calls it.

use lunatik_base::{Error, Result};
use mlua::{Function, LuaString, Table, Value};

pub fn mismatch(value: &Value, wanted: &str, what: &str) -> Error {
    let found = match value.type_name() {
        "integer" => "number",
        "lightuserdata" | "error" => "userdata",
        name => name,
    };
    Error::Argument(format!("{what}: {wanted} expected, got {found}"))
}

pub fn string<'a>(value: &'a Value, what: &str) -> Result<&'a LuaString> {
    value.as_string().ok_or_else(|| mismatch(value, "string", what))
}

pub fn text(value: &Value, what: &str) -> Result<String> {
    string(value, what).map(LuaString::to_string_lossy)
}

pub fn table<'a>(value: &'a Value, what: &str) -> Result<&'a Table> {
    value.as_table().ok_or_else(|| mismatch(value, "table", what))
}

pub fn function(value: &Value, what: &str) -> Result<Function> {
    value.as_function().cloned().ok_or_else(|| mismatch(value, "function", what))
}

pub fn optional_function(value: &Value, what: &str) -> Result<Option<Function>> {
    (!value.is_nil()).then(|| function(value, what)).transpose()
}
