//! Names the bodies and instructions of an image, and finds those that a user means.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use lunatik_base::Result;
use lunatik_base::debug::{Instruction, Place, Target};
use lunatik_engine::Position;
use lunatik_lso::{BodyId, Image, Verified, disassemble_body};

use super::invalid;

/// Unlike a fault's, it names the default state too.
pub(super) fn body_name(image: &Image, body: BodyId) -> String {
    let is_default = image.handler(body).is_some_and(|handler| handler.state == 0);
    format!("{}{}", if is_default { "default." } else { "" }, image.body_name(body))
}

pub fn place(image: &Image, Position { body, offset }: Position) -> Place {
    let (file, line) = image.source_of(body, offset).map(|(file, line)| (file.into(), line)).unzip();
    Place { body: body.0, name: body_name(image, body), offset, file, line }
}

pub fn has_lines(image: &Image, body: BodyId) -> bool {
    image.debug(body).is_some_and(|debug| !debug.lines.is_empty())
}

pub fn instructions(image: &Image, body: u32) -> Result<Vec<Instruction>> {
    if body as usize >= image.body_count() {
        return Err(invalid(format!("there is no body {body}; the image has {}", image.body_count())));
    }
    let line = |offset| image.source_of(BodyId(body), offset).map(|(_, line)| line);
    let listed = disassemble_body(image, BodyId(body));
    Ok(listed.map(|(offset, text)| Instruction { offset, text, line: line(offset) }).collect())
}

/// The reachable instructions that a target stands for. There is at least one.
pub(super) fn resolve(verified: &Verified, target: &Target) -> Result<Vec<Position>> {
    let image = verified.image();
    let (bodies, offset) = match target {
        Target::Line { file, line } => return on_line(verified, find_file(image, file.as_deref())?, *line),
        Target::Function(name) => (named(image, name)?, 0),
        Target::Event { event, lsl_state } => (handlers(image, event, lsl_state.as_deref())?, 0),
        Target::Offset { body, offset } => match named(image, body)? {
            bodies if bodies.len() == 1 => (bodies, *offset),
            bodies => {
                let example = body_name(image, bodies[0]);
                return Err(invalid(format!("several states handle {body}; name one, as in {example}")));
            }
        },
    };
    let checked = |body| match verified.body(body).map(|proof| proof.step_at(offset)) {
        Ok(Some(_)) => Ok(Position { body, offset }),
        Ok(None) => Err(invalid(format!(
            "no reachable instruction of {} starts at {offset:#x}",
            body_name(image, body)
        ))),
        Err(error) => Err(invalid(format!("{} can never run: {error}", body_name(image, body)))),
    };
    bodies.into_iter().map(checked).collect()
}

fn named(image: &Image, name: &str) -> Result<Vec<BodyId>> {
    let by_number = name.parse().ok().filter(|&number| (number as usize) < image.functions().len());
    match by_number.map(BodyId).or_else(|| image.body_ids().find(|&body| body_name(image, body) == name)) {
        Some(body) => Ok(vec![body]),
        None if image.event(name).is_some() => handlers(image, name, None),
        None => Err(invalid(format!("the script has no function or handler {name:?}"))),
    }
}

fn handlers(image: &Image, name: &str, lsl_state: Option<&str>) -> Result<Vec<BodyId>> {
    let event = image.event(name).ok_or_else(|| invalid(format!("there is no event named {name:?}")))?;
    let is_meant = |&number: &u32| {
        lsl_state.is_none_or(|wanted| wanted == image.state_name(number) || wanted.parse() == Ok(number))
    };
    let states: Vec<_> = (0..image.states().len() as u32).filter(is_meant).collect();
    let bodies: Vec<_> =
        states.iter().filter_map(|&state| image.states()[state as usize].handler(event)).collect();
    match lsl_state {
        _ if !bodies.is_empty() => Ok(bodies),
        Some(state) if states.is_empty() => Err(invalid(format!("the script has no state {state:?}"))),
        Some(state) => Err(invalid(format!("state {state} has no handler for {name}"))),
        None => Err(invalid(format!("the script has no handler for {name}"))),
    }
}

/// Matches by suffix either way: an editor gives a longer path than the compiler had, and a user a shorter one.
fn find_file(image: &Image, wanted: Option<&str>) -> Result<u32> {
    if image.files().is_empty() {
        return Err(invalid("the image has no line table; break at a function, an event or an offset"));
    }
    let Some(wanted) = wanted else { return Ok(0) };
    let tidy = |path: &str| -> PathBuf {
        let is_dots = |part: &Component| matches!(part, Component::CurDir | Component::ParentDir);
        Path::new(path).components().skip_while(is_dots).collect()
    };
    let (path, mut by_match) = (tidy(wanted), BTreeMap::<_, Vec<u32>>::new());
    for (file, number) in image.files().iter().map(|file| tidy(file)).zip(0..) {
        let shared = file.components().count().min(path.components().count());
        if shared > 0 && (file.ends_with(&path) || path.ends_with(&file)) {
            by_match.entry((file == path, shared)).or_default().push(number);
        }
    }
    match by_match.values().next_back().map(Vec::as_slice) {
        Some(&[only]) => Ok(only),
        Some(_) => {
            Err(invalid(format!("several of the script's files end in {wanted:?}; give more of the path")))
        }
        None => Err(invalid(format!("the script was not compiled from {wanted:?}"))),
    }
}

/// In each body, the first statement of the first line from `wanted` on that has any.
fn on_line(verified: &Verified, file: u32, wanted: u32) -> Result<Vec<Position>> {
    if wanted == 0 {
        return Err(invalid("lines are numbered from 1"));
    }
    let image = verified.image();
    let first_in = |body| {
        let (debug, proof) = (image.debug(body)?, verified.body(body).ok()?);
        let lines = debug.lines.iter().filter(|it| it.is_statement && it.file == file && it.line >= wanted);
        let first = lines.filter(|it| proof.step_at(it.offset).is_some()).min_by_key(|it| it.line)?;
        Some((first.line, Position { body, offset: first.offset }))
    };
    let firsts: Vec<_> = image.body_ids().filter_map(first_in).collect();
    let name = image.files()[file as usize].escape_debug();
    let nearest = firsts.iter().map(|&(line, _)| line).min();
    let nearest = nearest.ok_or_else(|| invalid(format!("{name} has no code at or after line {wanted}")))?;
    Ok(firsts.into_iter().filter(|&(line, _)| line == nearest).map(|(_, position)| position).collect())
}
