//! Proves that an image's code can run without a single check of a type, a bound or a handle.
//!
//! For every reachable instruction of a body that it hands out, the verifier has shown that:
//!
//! - it lies on a boundary found by decoding the body from its start, and so do its successors;
//! - the depth, the floor and the kind of every operand are the same on every path to it;
//! - each value that it takes has the kind that it wants, or is an untyped zero, and its operator or cast
//!   exists for its types;
//! - each local has one kind in the whole body, and is used only below the floor; a negative position
//!   lies in the result; a global access lies within one global of its kind;
//! - addresses are constants, which only ADD, DUP, the pops and a call's linkage ever take;
//! - a call comes straight after POPBP, on a whole call sequence that lies among the operands, with the
//!   callee's kinds and its one frame size, and the callee is verified too;
//! - the states, functions and builtins that it names exist.
//!
//! It also finds the floats that Mono has not yet rounded, as [`Operand::Double`]. It does not show that code
//! ends, or that it stays within a memory limit.
//!
//! This file decides which bodies are checked, and with which frame sizes.

/// Fails with a broken rule, described as by `format!`.
macro_rules! refuse {
    ($($message:tt)*) => {
        Err($crate::Cause::Rule(format!($($message)*)))
    };
}

mod body;
mod complexity;
mod effects;
mod flow;
mod machine;
pub(crate) mod stack;

pub use body::{Action, Body, LINKAGE_BYTES, Operand, Place, Step};
use flow::CallSite;
use machine::check_frame_size;

use crate::limits::Allowance;
use crate::{BodyId, Image, Immediate, Limit, Opcode, Type, decode};

/// Where and why a body was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{body}+{offset:#x}: {cause}")]
pub struct VerifyError {
    /// The body, as [`Image::body_name`] gives it.
    pub body: String,
    /// The instruction's offset from the body's first opcode.
    pub offset: u32,
    /// What is wrong there.
    pub cause: Cause,
}

/// What is wrong with an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// It breaks a rule. The text says what was wanted and what was found.
    #[error("{0}")]
    Rule(String),
    /// It goes beyond a limit.
    #[error(transparent)]
    Limit(#[from] Limit),
}

/// An image with the proof that its handlers, and all that they call, are safe to run.
#[derive(Clone, Debug)]
pub struct Verified {
    image: Image,
    bodies: Vec<Result<Body, VerifyError>>,
}

impl Verified {
    /// The image that was verified.
    #[inline]
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// The proof for one of the image's bodies. It is an error only for a function that no handler
    /// reaches and that does not verify, or calls one that does not; that function must not be run.
    pub fn body(&self, body: BodyId) -> Result<&Body, &VerifyError> {
        self.bodies[body.0 as usize].as_ref()
    }

    /// The bodies that may be run, with their proofs.
    pub fn runnable(&self) -> impl Iterator<Item = (BodyId, &Body)> + Clone {
        (0..).zip(&self.bodies).filter_map(|(number, body)| Some((BodyId(number), body.as_ref().ok()?)))
    }
}

/// Verifies every handler and every function.
pub fn verify(image: Image) -> Result<Verified, VerifyError> {
    let mut verifier = Verifier {
        image: &image,
        budget: Budget { work: Allowance::new(Limit::Work), complexity: Allowance::new(Limit::Complexity) },
        frame_sizes: image.body_ids().map(|body| Some(image.handler(body)?.frame_size)).collect(),
        pending: image.body_ids().skip(image.functions().len()).collect(),
        bodies: vec![None; image.body_count()],
        callers: vec![Vec::new(); image.functions().len()],
    };
    verifier.pending.reverse();
    while let Some(body) = verifier.pending.pop() {
        verifier.check(body)?;
    }
    verifier.check_unreached()?;
    let bodies = verifier.bodies.into_iter().map(|body| body.expect("every body was checked")).collect();
    Ok(Verified { image, bodies })
}

/// What the whole image has cost so far.
struct Budget {
    work: Allowance,
    complexity: Allowance,
}

struct Verifier<'a> {
    image: &'a Image,
    budget: Budget,
    /// By body. Once set, a size never changes, and the body is pending or checked.
    frame_sizes: Vec<Option<u32>>,
    pending: Vec<BodyId>,
    bodies: Vec<Option<Result<Body, VerifyError>>>,
    /// For each function, the bodies that call it and the offsets at which they do.
    callers: Vec<Vec<(BodyId, u32)>>,
}

impl Verifier<'_> {
    /// Checks one body, and queues the functions whose frame sizes it is the first to give.
    fn check(&mut self, body: BodyId) -> Result<(), VerifyError> {
        let frame_size = self.frame_sizes[body.0 as usize].expect("a pending body has a frame size");
        let (verified, calls) = flow::verify_body(self.image, body, frame_size, &self.budget)?;
        for CallSite { offset, callee, frame_size } in calls {
            let known = *self.frame_sizes[callee.0 as usize].get_or_insert_with(|| {
                self.pending.push(callee);
                frame_size
            });
            if known != frame_size {
                let callee = self.image.body_name(callee);
                let rule = format!(
                    "calls of {callee} disagree on its frame: {frame_size} bytes here, {known} elsewhere"
                );
                return Err(self.error(body, offset, Cause::Rule(rule)));
            }
            self.callers[callee.0 as usize].push((body, offset));
        }
        self.bodies[body.0 as usize] = Some(Ok(verified));
        Ok(())
    }

    /// Checks the functions that only the host can call. One that fails is set aside with its callers,
    /// none of which a handler reaches; only the limits on the whole image still refuse it.
    fn check_unreached(&mut self) -> Result<(), VerifyError> {
        let mut failed = Vec::new();
        for (function, guess) in self.guess_frame_sizes()? {
            self.frame_sizes[function.0 as usize].get_or_insert_with(|| {
                self.pending.push(function);
                guess
            });
            while let Some(body) = self.pending.pop() {
                match self.check(body) {
                    Ok(()) => {}
                    Err(error @ VerifyError { cause: Cause::Limit(Limit::Work | Limit::Complexity), .. }) => {
                        return Err(error);
                    }
                    Err(error) => {
                        failed.push((body, error.to_string()));
                        self.bodies[body.0 as usize] = Some(Err(error));
                    }
                }
            }
        }
        while let Some((callee, first_error)) = failed.pop() {
            for (caller, offset) in std::mem::take(&mut self.callers[callee.0 as usize]) {
                if matches!(self.bodies[caller.0 as usize], Some(Ok(_))) {
                    let rule =
                        format!("calls {}, which cannot run: {first_error}", self.image.body_name(callee));
                    self.bodies[caller.0 as usize] = Some(Err(self.error(caller, offset, Cause::Rule(rule))));
                    failed.push((caller, first_error.clone()));
                }
            }
        }
        Ok(())
    }

    /// A frame size for each function that has none yet: what a call sequence in another such function
    /// says, or else the extent of its parameters and of the locals that its code names. A wrong guess
    /// is safe, since the function is verified with it.
    fn guess_frame_sizes(&mut self) -> Result<Vec<(BodyId, u32)>, VerifyError> {
        let image = self.image;
        let mut from_calls = vec![None; image.functions().len()];
        let mut from_code = Vec::new();
        for function in image.body_ids().filter(|body| self.frame_sizes[body.0 as usize].is_none()) {
            let code = image.code(function);
            let spent = self.budget.work.spend(code.len() as u64);
            spent.map_err(|limit| self.error(function, 0, limit.into()))?;
            let mut extent = Type::size_of_all(image.body_types(function).0);
            let mut recent = [(Opcode::NOOP, 0); 3];
            for instruction in decode(code).filter_map(|decoded| decoded.instruction.ok()) {
                let opcode = instruction.opcode();
                let operand =
                    if let Immediate::Integer(operand) = instruction.immediate() { operand } else { 0 };
                if let Some((start, shape)) = instruction.local().filter(|local| local.0 % 4 == 0) {
                    let end = i64::from(start) + i64::from(shape.size());
                    if Limit::FrameBytes.check(end).is_ok() {
                        extent = extent.max(end as u32);
                    }
                } else if let (
                    Opcode::CALL,
                    [(Opcode::PUSHARGI, frame), (Opcode::ADD, _), (Opcode::POPBP, _)],
                ) = (opcode, recent)
                    && let Some(size) = from_calls.get_mut(operand as usize)
                    && check_frame_size(frame as u32, image.body_types(BodyId(operand as u32)).0).is_ok()
                {
                    size.get_or_insert(frame as u32);
                }
                recent = [recent[1], recent[2], (opcode, operand)];
            }
            from_code.push((function, extent));
        }
        let guess = |(body, extent): (BodyId, u32)| (body, from_calls[body.0 as usize].unwrap_or(extent));
        Ok(from_code.into_iter().map(guess).collect())
    }

    fn error(&self, body: BodyId, offset: u32, cause: Cause) -> VerifyError {
        VerifyError { body: self.image.body_name(body), offset, cause }
    }
}
