//! Program to image: lays it out, and verifies the result.
//!
//! Every limit of the writer and the verifier comes back as an ordinary error at a place in the source.

mod code;

use code::{Code, Mark};
use lunatik_lso::{
    BodyDebug, Cause, Dialect, Draft, FunctionDraft, GlobalDraft, HandlerDraft, Image, Limit, Line, Local,
    ORIGINAL_MEMORY_BYTES, Register, StateDraft, Trailer, VerifyError, WriteError, verify,
};
use lunatik_source::{Expanded, FileId, Files};

use crate::problems::{At, Problems};
use crate::program::{Body, Program};
use crate::syntax::Name;

pub(crate) fn image(
    program: &Program,
    dialect: Dialect,
    source: &Expanded,
    files: &Files,
    problems: &mut Problems,
) -> Option<Vec<u8>> {
    let room = Limit::ImageBytes.maximum() as usize;
    let mut emitter =
        Emitter { program, dialect, source, files, global_offsets: Vec::new(), room, marks: Vec::new() };
    let whole = program.states[0].name.at;
    let (at, failure) = match emitter.draft() {
        Err(at) => (at, Failure::Limit(Limit::ImageBytes)),
        Ok(draft) => match draft.write() {
            Ok(bytes) => match emitter.verify(&bytes) {
                Ok(()) => return Some(bytes),
                Err((at, failure)) => (at.unwrap_or(whole), failure),
            },
            Err(WriteError::Limit(limit)) => (whole, Failure::Limit(limit)),
            Err(other) => (whole, Failure::Other(other.to_string())),
        },
    };
    let mut too_large_for_lso = |size: String| {
        problems
            .error(
                at,
                format!(
                    "the script needs {size} bytes, but the lso dialect allows less than {ORIGINAL_MEMORY_BYTES}"
                ),
            )
            .help("use the default dialect, mono, whose images may take 1 MiB");
    };
    match (failure, dialect) {
        (Failure::LsoMemory(bytes), _) => too_large_for_lso(bytes.to_string()),
        (Failure::Limit(limit @ Limit::ImageBytes), Dialect::Lso) => {
            too_large_for_lso(format!("over {}", limit.maximum()))
        }
        (Failure::Limit(limit), _) => {
            _ = problems.error(at, format!("the script is too large: it needs {limit}"))
        }
        (Failure::Other(cause), _) => {
            _ = problems.error(at, format!("the script has no valid image: {cause}"))
        }
    }
    None
}

enum Failure {
    LsoMemory(u64),
    Limit(Limit),
    Other(String),
}

struct Emitter<'a> {
    program: &'a Program<'a>,
    dialect: Dialect,
    source: &'a Expanded,
    files: &'a Files,
    global_offsets: Vec<u32>,
    /// The bytes of code that may still be emitted.
    room: usize,
    /// Of each body so far.
    marks: Vec<Vec<Mark>>,
}

impl Emitter<'_> {
    /// The original compiler writes no names.
    fn name(&self, name: Option<Name>) -> String {
        name.filter(|_| self.dialect == Dialect::Mono).map_or_else(String::new, |name| name.text.into())
    }

    /// The error is the name of the body at which the room ran out.
    fn draft(&mut self) -> Result<Draft, At> {
        let program = self.program;
        let mut draft = Draft::default();
        for global in &program.globals {
            draft.globals.push(GlobalDraft {
                name: self.name(Some(global.name)),
                ty: global.ty,
                value: global.value.clone(),
            });
        }
        self.global_offsets = draft.global_offsets().collect();
        for function in &program.functions {
            let (code, debug) = self.body(function)?;
            let parameters = &function.locals[..function.parameter_count];
            let parameters = parameters.iter().map(|local| (local.ty, self.name(local.name))).collect();
            let (name, result) = (self.name(Some(function.name)), function.result);
            draft.functions.push(FunctionDraft { name, parameters, result, code, debug });
        }
        for state in &program.states {
            let mut handlers = Vec::new();
            for (event, handler) in &state.handlers {
                let (code, debug) = self.body(handler)?;
                handlers.push(HandlerDraft { event: *event, frame_size: handler.frame_size, code, debug });
            }
            draft.states.push(StateDraft { name: self.name(Some(state.name)), handlers });
        }
        draft.trailer = (self.dialect == Dialect::Mono).then(|| Trailer {
            files: (0..self.files.count() as u32).map(|file| self.files.name(FileId(file)).into()).collect(),
            imports: program.imports.clone(),
            events: program.events.clone(),
        });
        Ok(draft)
    }

    fn body(&mut self, body: &Body) -> Result<(Vec<u8>, BodyDebug), At> {
        let Code { bytes, marks, step_offsets } =
            code::body(self.program, body, self.dialect, &self.global_offsets, self.room)
                .ok_or(body.name.at)?;
        self.room -= bytes.len();
        let locals = body.locals.iter().filter_map(|local| {
            let scope = step_offsets[local.scope.start]..step_offsets[local.scope.end];
            Some(Local { name: local.name?.text.into(), ty: local.ty, position: local.position, scope })
        });
        let debug = BodyDebug { lines: self.lines(&marks), locals: locals.collect() };
        self.marks.push(marks);
        Ok((bytes, debug))
    }

    fn lines(&self, marks: &[Mark]) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        for &Mark { offset, at, is_statement } in marks {
            let span = self.source.span(at.bytes());
            let (file, line) = (span.file.0, self.files.line(span.file, span.start));
            let replaced = lines.pop_if(|last| last.offset == offset);
            let is_statement = is_statement || replaced.is_some_and(|replaced| replaced.is_statement);
            if is_statement || lines.last().is_none_or(|last| (last.file, last.line) != (file, line)) {
                lines.push(Line { offset, file, line, is_statement });
            }
        }
        lines
    }

    fn verify(&self, bytes: &[u8]) -> Result<(), (Option<At>, Failure)> {
        let image = Image::parse(bytes).map_err(|error| (None, Failure::Other(error.to_string())))?;
        let size = image.register(Register::HP);
        // The last byte of the original's memory is not for the image.
        if self.dialect == Dialect::Lso && size >= ORIGINAL_MEMORY_BYTES as u64 {
            return Err((None, Failure::LsoMemory(size)));
        }
        let error = match verify(image) {
            Ok(verified) => match verified
                .image()
                .body_ids()
                .filter_map(|body| verified.body(body).err())
                .max_by_key(is_limit)
            {
                Some(error) => error.clone(),
                None => return Ok(()),
            },
            Err(error) => error,
        };
        let at = self.locate(bytes, &error);
        Err(match error.cause {
            Cause::Limit(limit) => (at, Failure::Limit(limit)),
            Cause::Rule(_) => (at, Failure::Other(error.to_string())),
        })
    }

    fn locate(&self, bytes: &[u8], error: &VerifyError) -> Option<At> {
        let image = Image::parse(bytes).ok()?;
        let handlers = self.program.states.iter().zip(image.states()).flat_map(|(state, written)| {
            state.handlers.iter().filter_map(|(event, _)| written.handler(*event))
        });
        let mut bodies = image.body_ids().take(self.program.functions.len()).chain(handlers);
        let marks = &self.marks[bodies.position(|body| image.body_name(body) == error.body)?];
        marks.iter().rfind(|mark| mark.offset <= error.offset).map(|mark| mark.at)
    }
}

/// The callers of a function that passes a limit are refused too, but that is not the cause.
fn is_limit(error: &&VerifyError) -> bool {
    matches!(error.cause, Cause::Limit(_))
}
