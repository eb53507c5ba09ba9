//! The builtins that every state supplies until glue replaces them: those that speak.

use std::sync::Arc;

use lunatik_lso::{Builtin, Value};

use crate::output::Output;

/// Longer chat is cut.
const CHAT_BYTES: usize = 1024;

/// Carries out `builtin` if it is one of them, and returns whether it was.
pub(super) fn say(builtin: Builtin, arguments: &[Value], script: &Arc<str>, output: &mut dyn Output) -> bool {
    match (builtin.name(), arguments) {
        ("llOwnerSay", [Value::String(text) | Value::Key(text)]) => output.line(Some(script), text),
        (
            "llSay" | "llWhisper" | "llShout",
            [Value::Integer(channel), Value::String(text) | Value::Key(text)],
        ) => {
            // Nothing listens on the other channels.
            if *channel == 0 {
                output.line(
                    Some(script),
                    &format!("Object: {}", &text[..text.floor_char_boundary(CHAT_BYTES)]),
                );
            }
        }
        _ => return false,
    }
    true
}
