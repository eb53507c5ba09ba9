//! A program's IR and machine code as text, with the bytecode and the source of each line.
//!
//! Both are made as they are for running, and then thrown away: a listing changes nothing in its program.

use std::collections::BTreeMap;

use lunatik_ir::native::{Callee, Disassembly, Role, Unit};
use lunatik_ir::{Function, Origin, Printer, Start};
use lunatik_lso::{BodyId, Image};

use super::Program;

/// Only the last part of a file's name is shown, which keeps a listing in proportion to its image.
const SHOWN_CHARACTERS: usize = 80;

/// A file's name without its folders, safe to show on one line.
pub fn short_file_name(file: &str) -> String {
    let name: String = file.rsplit('/').next().unwrap_or(file).chars().take(SHOWN_CHARACTERS).collect();
    escape_controls(&name)
}

/// A name with its control characters escaped.
pub fn escape_controls(name: &str) -> String {
    name.chars().map(|it| if it.is_control() { it.escape_default().to_string() } else { it.into() }).collect()
}

/// A place in bytecode and in source, then the inlined calls that led to it.
fn place(image: &Image, function: &Function, origin: Origin) -> String {
    let calls = function.chain(origin).map(|(body, offset)| {
        let source = image.source_of(body, offset);
        let source = source.map(|(file, line)| format!(" {}:{line}", short_file_name(file)));
        format!("{}+{offset:#x}{}", image.body_name(body), source.unwrap_or_default())
    });
    calls.collect::<Vec<_>>().join(" < ")
}

fn listing_line(code: &str, width: usize, place: Option<String>) -> String {
    place.map_or(format!("    {code}\n"), |place| format!("    {code:width$}  // {place}\n"))
}

fn machine_code(image: &Image, units: &[Unit], unit: usize, code: &Disassembly) -> String {
    let function = &units[unit].function.ir;
    let name = |unit: usize| image.body_name(units[unit].function.ir.scopes[0].body);
    let from = if code.symbol.role == Role::Called(unit) { "called" } else { "entered" };
    let mut out = format!("{}  // as it is {from}, {} bytes\n", name(unit), code.symbol.range.len());
    for line in &code.lines {
        let bytes: String = line.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let callee = line.callee.map_or_else(String::new, |callee| match callee {
            Callee::Unit(unit) => format!(" <{}>", name(unit)),
            Callee::Routine(routine) => format!(" <{routine:?}>"),
            Callee::Service(service) => format!(" <{service}>"),
        });
        let text = format!("{:04x}  {bytes:20}  {}{callee}", line.address, line.text);
        out += &listing_line(&text, 64, line.origin.map(|origin| place(image, function, origin)));
    }
    out
}

impl Program {
    fn list(&self, bodies: &[BodyId], mut listing: impl FnMut(BodyId) -> String) -> String {
        let each = bodies.iter().map(|&body| match self.module.verified.body(body) {
            Ok(_) => listing(body),
            Err(error) => format!("{}  // cannot be called: {error}\n", self.image().body_name(body)),
        });
        each.collect::<Vec<_>>().join("\n")
    }

    /// The IR of those bodies, as both tiers get it.
    pub fn ir_listing(&self, bodies: &[BodyId]) -> String {
        self.list(bodies, |body| {
            let (function, image) = (&self.prepare(body, Start::Call).ir, self.image());
            // SAFETY: it was just made from this module.
            let printer = unsafe { Printer::new(function, &self.module) };
            let lines = printer.print(|text, at| listing_line(text, 40, Some(place(image, function, at))));
            format!("{}\n{lines}", image.body_name(body))
        })
    }

    /// The machine code of those bodies, as it is when the whole image is compiled.
    pub fn native_listing(&self, bodies: &[BodyId]) -> Result<String, String> {
        let compiler = self.options().compiler.as_deref().ok_or("there is no native tier")?;
        let mut forms: BTreeMap<_, [Option<String>; 2]> =
            bodies.iter().map(|body| (body.0, Default::default())).collect();
        let mut pending: BTreeMap<_, _> =
            self.verified().runnable().map(|(body, _)| (body.0, (body, Start::Call))).collect();
        loop {
            let units = self.gather(&Vec::from_iter(pending.values().copied())).units;
            if !units.iter().any(|unit| unit.is_entered) {
                break;
            }
            for code in compiler.disassemble(&units)? {
                let Some(unit) = code.symbol.role.unit() else { continue };
                let (body, is_called) =
                    (units[unit].function.ir.scopes[0].body, code.symbol.role == Role::Called(unit));
                if !is_called {
                    pending.remove(&body.0);
                }
                if let Some(known) = forms.get_mut(&body.0) {
                    known[usize::from(is_called)]
                        .get_or_insert_with(|| machine_code(self.image(), &units, unit, &code));
                }
            }
        }
        Ok(self.list(bodies, |body| match &forms[&body.0] {
            [None, None] => format!("{}  // too large for native code\n", self.image().body_name(body)),
            forms => forms.iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n"),
        }))
    }
}
