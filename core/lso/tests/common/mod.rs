//! What the test files share.

#![allow(dead_code, reason = "each test file uses some of it")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lunatik_lso::{
    Action, Body, Image, Kind, Opcode, Operand, Place, Shape, Type, Verified, assemble, verify,
};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The stem and bytes of every image in these folders, each of which must have some.
pub fn images(folders: &[&str]) -> Vec<(String, Vec<u8>)> {
    let mut images = Vec::new();
    for folder in folders {
        let before = images.len();
        for entry in std::fs::read_dir(root().join(folder)).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "lso") {
                images.push((
                    path.file_stem().unwrap().to_str().unwrap().to_owned(),
                    std::fs::read(&path).unwrap(),
                ));
            }
        }
        assert!(images.len() > before, "no images in {folder}");
    }
    images.sort();
    images
}

pub fn load(bytes: &[u8]) -> Result<Verified, String> {
    verify(Image::parse(bytes).map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}

#[track_caller]
pub fn accepted(listing: &str) -> Verified {
    let verified = load(&assemble(listing).unwrap()).unwrap();
    check_promises(&verified);
    verified
}

#[track_caller]
pub fn refused(listing: &str, cause: &str) {
    refused_bytes(&assemble(listing).unwrap(), cause);
}

#[track_caller]
pub fn refused_bytes(bytes: &[u8], cause: &str) {
    match load(bytes) {
        Ok(_) => panic!("accepted, but wanted: {cause}"),
        Err(error) => assert!(error.contains(cause), "wanted: {cause}\nfound: {error}"),
    }
}

/// Checks a proof the slow way, from the public API alone and as an engine would use it: applies each
/// action to a picture of the stack, and demands that every successor's picture covers the outcome.
pub fn check_promises(verified: &Verified) {
    for id in verified.image().body_ids() {
        let Ok(body) = verified.body(id) else { continue };
        assert_eq!((body.steps[0].offset, body.steps[0].depth), (0, body.frame_size));
        (0..body.steps.len()).for_each(|step| check_step(verified, body, verified.image().code(id), step));
    }
}

struct Picture<'a> {
    body: &'a Body,
    operands: BTreeMap<i32, Operand>,
    depth: i32,
    floor: i32,
}

impl<'a> Picture<'a> {
    fn before(body: &'a Body, step: usize) -> Picture<'a> {
        let (depth, floor) = (body.steps[step].depth as i32, body.steps[step].floor as i32);
        Picture { body, operands: body.operands(step).into_iter().collect(), depth, floor }
    }

    fn push(&mut self, operand: Operand) {
        self.operands.insert(self.depth, operand);
        self.depth += if matches!(operand, Operand::Byte(_)) { 1 } else { 4 };
    }

    fn push_floats(&mut self, floats: &[f32]) {
        floats.iter().for_each(|float| self.push(Operand::Word(Some(float.to_bits() as i32))));
    }

    fn push_shape(&mut self, shape: Shape) {
        (0..shape.words()).for_each(|_| self.push(unknown(shape.kind())));
    }

    fn cut(&mut self, bytes: u32) -> Vec<(i32, Operand)> {
        self.depth -= bytes as i32;
        self.floor = self.floor.min(self.depth);
        assert!(self.depth >= 0);
        self.operands.split_off(&self.depth).into_iter().collect()
    }

    /// Gives the value's slots as a copy of it would have them.
    fn pop(&mut self, shape: Shape) -> Vec<Operand> {
        let kind = shape.kind();
        let pop_one = |_| {
            let is_local = self.depth == self.floor;
            match self.cut(4)[..] {
                [] if is_local => {
                    assert!(self.body.locals().contains(&(self.depth, kind)));
                    unknown(kind)
                }
                [] if kind == Kind::Word => Operand::Word(Some(0)),
                [] => unknown(kind),
                [(position, operand @ (Operand::Word(_) | Operand::Double))]
                    if position == self.depth && kind == Kind::Word =>
                {
                    operand
                }
                [(position, operand)] if position == self.depth && operand == unknown(kind) => operand,
                ref bytes => {
                    assert!(
                        kind == Kind::Word && bytes.iter().all(|(_, byte)| matches!(byte, Operand::Byte(_)))
                    );
                    Operand::Word(None)
                }
            }
        };
        let mut slots: Vec<_> = (0..shape.words()).map(pop_one).collect();
        slots.reverse();
        slots
    }

    fn peek(&mut self, shape: Shape) -> Vec<Operand> {
        let floor = self.floor;
        let slots = self.pop(shape);
        let locals = floor - self.floor;
        (self.depth, self.floor) = (self.depth + locals, floor);
        slots[locals as usize / 4..].iter().for_each(|&slot| self.push(slot));
        slots
    }

    fn convert(&mut self, from: &[Type], to: Option<Type>) {
        from.iter().rev().for_each(|ty| drop(self.pop(ty.shape())));
        to.into_iter().for_each(|ty| self.push_shape(ty.shape()));
    }

    fn call(&mut self, parameters: &[Type], result: Option<Type>, frame_size: u32) {
        let floor = self.floor;
        assert_eq!(self.cut(frame_size - Type::size_of_all(parameters)), []);
        self.convert(parameters, None);
        assert_eq!(self.cut(8 + result.map_or(0, Type::size)), []);
        assert_eq!(self.floor, floor);
        self.convert(&[], result);
    }

    fn check_place(&self, image: &Image, shape: Shape, place: Place) {
        match place {
            Place::Local(start) => {
                (0..shape.words() as i32).map(|word| start + 4 * word).for_each(|position| {
                    assert!(self.body.locals().contains(&(position, shape.kind())));
                    let result = -8 - self.body.result.map_or(0, Type::size) as i32..-8;
                    assert!((0..self.floor).contains(&position) || result.contains(&position));
                })
            }
            Place::Global(offset) => {
                let index = image.global_at(offset).unwrap();
                assert_eq!(image.global_at(offset + shape.size() - 1), Some(index));
                assert_eq!(image.globals()[index].ty.shape().kind(), shape.kind());
            }
        }
    }

    fn flows_to(&self, step: usize) {
        let next = Picture::before(self.body, step);
        assert_eq!((self.depth, self.floor), (next.depth, next.floor));
        assert!(self.operands.keys().all(|position| next.operands.contains_key(position)));
        for (position, proven) in next.operands {
            let covers = match (proven, self.operands.get(&position)) {
                (Operand::Word(None) | Operand::Double, Some(Operand::Word(_) | Operand::Double))
                | (Operand::Byte(None), Some(Operand::Byte(_))) => true,
                (_, Some(&actual)) => proven == actual,
                (Operand::Word(constant), None) => constant.unwrap_or(0) == 0,
                (Operand::Byte(constant), None) => constant.unwrap_or(0) == 0,
                (Operand::Double, None) => false,
                (Operand::Text | Operand::List, None) => true,
            };
            assert!(covers, "step {step} claims {proven:?} at {position}");
        }
    }
}

fn unknown(kind: Kind) -> Operand {
    match kind {
        Kind::Word => Operand::Word(None),
        Kind::Text => Operand::Text,
        Kind::List => Operand::List,
    }
}

fn check_step(verified: &Verified, body: &Body, code: &[u8], step: usize) {
    let image = verified.image();
    let mut stack = Picture::before(body, step);
    let opcode = Opcode::from_byte(code[body.steps[step].offset as usize]);
    match body.steps[step].action {
        Action::Nothing => {
            let depth = body.steps[step + 1].depth as i32;
            // The sum of an address and a constant replaces both.
            let kept = if opcode == Some(Opcode::ADD) { depth - 4 } else { depth.min(stack.depth) };
            stack.cut((stack.depth - kept) as u32);
            stack.depth = depth;
        }
        Action::Duplicate(shape) => stack.peek(shape).into_iter().for_each(|slot| stack.push(slot)),
        Action::Push(shape, place) => {
            stack.check_place(image, shape, place);
            stack.push_shape(shape);
        }
        Action::Store(shape, place) => {
            stack.peek(shape);
            stack.check_place(image, shape, place);
        }
        Action::PopInto(shape, place) => {
            stack.pop(shape);
            stack.check_place(image, shape, place);
        }
        Action::PushByte(byte) => stack.push(Operand::Byte(Some(byte))),
        Action::PushInteger(integer) => stack.push(Operand::Word(Some(integer))),
        Action::PushFloat(float) => stack.push_floats(&[float]),
        Action::PushText(_) => stack.push(Operand::Text),
        Action::PushVector(members) => stack.push_floats(&members),
        Action::PushRotation(members) => stack.push_floats(&members),
        Action::Binary(op, left, right) => {
            stack.convert(&[right, left], Some(op.result(left, right).unwrap()))
        }
        Action::Negate(ty) => stack.convert(&[ty], Some(ty)),
        Action::BitNot | Action::BoolNot => stack.convert(&[Type::Integer], Some(Type::Integer)),
        Action::Cast(from, to) => stack.convert(&[from], Some(to)),
        Action::Jump(to) => {
            assert_eq!(stack.cut(if opcode == Some(Opcode::POPIP) { 4 } else { 0 }), []);
            return stack.flows_to(to);
        }
        Action::Branch { on, to, .. } => {
            stack.pop(on.shape());
            stack.flows_to(to);
        }
        Action::State(state) => return assert!((state as usize) < image.states().len()),
        Action::Return => return,
        Action::Call(callee) => {
            let callee = verified.body(callee).unwrap();
            stack.call(&callee.parameters, callee.result, callee.frame_size);
        }
        Action::CallBuiltin(builtin) => {
            let signature = verified.image().builtin_signature(builtin);
            stack.call(&signature.parameters, signature.result, Type::size_of_all(&signature.parameters));
        }
        Action::StackToText(bytes) => {
            assert_eq!(stack.pop(Shape::Word), [Operand::Word(Some(bytes as i32))]);
            assert_eq!(stack.cut(bytes).len(), bytes as usize);
            stack.push(Operand::Text);
        }
        Action::StackToList(ref types) => {
            for ty in types.iter().rev() {
                assert_eq!(stack.cut(1)[0].1, Operand::Byte(Some(ty.code())));
                stack.pop(ty.shape());
            }
            stack.push(Operand::List);
        }
        Action::Print(ty) => stack.convert(&[ty], None),
        Action::Sleep => stack.convert(&[Type::Float], None),
    }
    stack.flows_to(step + 1);
}
