//! A profile as a flame graph, with LSL in warm colours and builtins in blue.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use lunatik::observe::Profile;

use super::tables::time;
use crate::console::escape;

const BUILTIN: Color = Color { r: 130, g: 185, b: 235 };
const PAPER: Color = Color { r: 255, g: 255, b: 255 };
const FILE: Color = Color { r: 205, g: 205, b: 205 };

/// Inferno escapes markup. This spells out what XML forbids, and what means something in folded stacks.
fn frame(name: &str) -> String {
    let spell = |letter: char| match letter {
        ';' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", letter as u32),
        _ => letter.into(),
    };
    let name: String = escape(name, &[]).chars().map(spell).collect();
    // These would be read as a comment, as an annotation and as a count.
    let is_special = name.trim_start().starts_with('#') || name.ends_with(']');
    let ends_in_number = name
        .split_whitespace()
        .last()
        .is_none_or(|word| word.chars().all(|c| c.is_ascii_digit() || c == '.'));
    if is_special || ends_in_number { format!("\"{name}\"") } else { name }
}

fn warm(name: &str) -> Color {
    let shade = name.bytes().fold(0u8, |shade, byte| shade.wrapping_mul(31).wrapping_add(byte)) % 80;
    Color { r: 250, g: 140 + shade, b: 80 + shade / 4 }
}

pub fn write(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    // Counts are whole numbers, so a short profile needs a finer unit.
    let (unit, scale) = if profile.seconds < 0.01 { ("ns", 1e9) } else { ("us", 1e6) };
    let (mut colours, mut lines) = (PaletteMap::default(), Vec::new());
    colours.insert("", FILE);
    for stack in &profile.stacks {
        let names: Vec<_> = stack.frames.iter().chain(&stack.builtin).map(|name| frame(name)).collect();
        for (depth, name) in names.iter().enumerate() {
            let colour = match depth {
                0 => FILE,
                _ if depth == stack.frames.len() => BUILTIN,
                _ => warm(name),
            };
            colours.insert(name, colour);
        }
        lines.push(format!("{} {}", names.join(";"), (stack.seconds * scale).ceil()));
    }
    let mut options = Options::default();
    options.title = format!("{} of processor time", time(profile.seconds));
    options.count_name = unit.into();
    options.palette_map = Some(&mut colours);
    options.bgcolors = Some(BackgroundColor::Flat(PAPER));
    options.stroke_color = StrokeColor::Color(PAPER);
    options.text_truncate_direction = TextTruncateDirection::Right;
    (options.image_width, options.frame_height) = (Some(1000), 20);
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut out)
        .map_err(io::Error::other)?;
    out.flush()
}
