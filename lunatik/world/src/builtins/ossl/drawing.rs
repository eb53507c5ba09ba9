//! Dynamic textures. The helpers build a list of drawing commands, and setting a texture is recorded.

use std::fmt::Write as _;

use lunatik_base::Result;
use lunatik_engine::ValueRef;
use lunatik_state::Caller;

use crate::rules::recording;
use crate::table::{Answer, Kind, Table};

/// Each helper, with its parameters after the list, and the command that it adds before and after their values.
const HELPERS: [(&str, &str, &str, &str); 11] = [
    ("osMovePen", "integer x, integer y", "MoveTo", ";"),
    ("osDrawText", "string text", "Text", "; "),
    ("osDrawRectangle", "integer width, integer height", "Rectangle", "; "),
    ("osDrawFilledRectangle", "integer width, integer height", "FillRectangle", "; "),
    ("osDrawEllipse", "integer width, integer height", "Ellipse", "; "),
    ("osDrawFilledEllipse", "integer width, integer height", "FillEllipse", "; "),
    ("osDrawImage", "integer width, integer height, string url", "Image", "; "),
    ("osSetFontName", "string name", "FontName", "; "),
    ("osSetFontSize", "integer size", "FontSize", "; "),
    ("osSetPenColor", "string color", "PenColor", "; "),
    ("osSetPenSize", "integer size", "PenSize", "; "),
];

/// Each function that sets a texture, with its parameters after those that all have.
const SETTERS: [(&str, &str); 4] = [
    ("osSetDynamicTextureData", "integer interval"),
    ("osSetDynamicTextureDataFace", "integer interval, integer face"),
    (
        "osSetDynamicTextureDataBlendFace",
        "integer blend, integer disposal, integer interval, integer alpha, integer face",
    ),
    ("osSetDynamicTextureURL", "integer interval"),
];

pub(super) fn define(table: &mut Table) {
    for (name, parameters, command, end) in HELPERS {
        table.untyped(
            Kind::Modelled,
            &format!("string {name}(string commands, {parameters})"),
            move |_, _, caller| {
                let (commands, values) = split(caller);
                append(commands, command, &values, end).give_by_call(caller)
            },
        );
    }
    table.untyped(
        Kind::Modelled,
        "string osDrawLine(string commands, integer x, integer y, ...)",
        |_, _, it| line(it),
    );
    for (name, rest) in SETTERS {
        let signature =
            format!("string {name}(string id, string content_type, string data, string options, {rest})");
        table.untyped(Kind::Recorded, &signature, |simulator, me, caller| {
            recording::record(simulator, me, caller);
            simulator.new_key().give_by_call(caller)
        });
    }
}

/// The commands so far, and the other arguments.
fn split<'a>(caller: &Caller<'_, 'a>) -> (String, Vec<ValueRef<'a>>) {
    let mut arguments = caller.arguments();
    let commands = if let Some(ValueRef::String(text)) = arguments.next() { text } else { "" };
    (commands.into(), arguments.collect())
}

fn append(mut commands: String, command: &str, values: &[ValueRef], end: &str) -> String {
    commands += command;
    for (index, value) in values.iter().enumerate() {
        commands.push(if index == 0 { ' ' } else { ',' });
        _ = match value {
            ValueRef::Integer(number) => write!(commands, "{number}"),
            ValueRef::String(text) => write!(commands, "{text}"),
            _ => Ok(()),
        };
    }
    commands + end
}

/// A line starts at the pen, unless four coordinates are given.
fn line(caller: &mut Caller) -> Result<()> {
    let (commands, values) = split(caller);
    let text = match values[..] {
        [x, y, to_x @ ValueRef::Integer(_), to_y @ ValueRef::Integer(_), ..] => {
            append(append(commands, "MoveTo", &[x, y], "; "), "LineTo", &[to_x, to_y], "; ")
        }
        [x, y, ..] => append(commands, "LineTo", &[x, y], "; "),
        _ => commands,
    };
    text.give_by_call(caller)
}
