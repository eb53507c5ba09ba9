//! Program to image: lays it out, and verifies the result.
//!
//! Every limit of the writer and the verifier comes back as an ordinary error at a place in the source.

mod code;

use code::{Code, Layout, Mark};
use lunatik_lso::{
    BodyDebug, Cause, Dialect, Draft, FunctionDraft, GlobalDraft, HandlerDraft, Image, Limit, Line, Local,
    ORIGINAL_MEMORY_BYTES, Register, StateDraft, Trailer, VerifyError, WriteError, verify,
};
use lunatik_source::{Expanded, FileId, Files};

use crate::problems::{At, Problems};
use crate::program::{Body, Global, Program};
use crate::syntax::Name;

pub(crate) fn image(
    program: &Program,
    dialect: Dialect,
    source: &Expanded,
    files: &Files,
    problems: &mut Problems,
) -> Option<Vec<u8>> {
    let capacity = Limit::ImageBytes.maximum() as usize;
    let layout = Layout { program, dialect, global_offsets: Vec::new(), capacity };
    let (at, failure) = match (Emitter { layout, source, files, marks: Vec::new() }).image() {
        Ok(bytes) => return Some(bytes),
        Err((at, failure)) => (at.unwrap_or(program.states[0].name.at), failure),
    };
    let too_large_for_lso = |size: String| {
        format!("the script needs {size} bytes, but the lso dialect allows less than {ORIGINAL_MEMORY_BYTES}")
    };
    let use_mono = "use the default dialect, mono, whose images may take 1 MiB";
    match failure {
        Failure::LsoMemory(bytes) => problems.error(at, too_large_for_lso(bytes.to_string())).help(use_mono),
        Failure::Limit(Limit::ImageBytes) if dialect == Dialect::Lso => {
            problems.error(at, too_large_for_lso(format!("over {capacity}"))).help(use_mono)
        }
        Failure::Limit(limit) => problems.error(at, format!("the script is too large: it needs {limit}")),
        Failure::Other(cause) => problems.error(at, format!("the script has no valid image: {cause}")),
    };
    None
}

enum Failure {
    LsoMemory(u64),
    Limit(Limit),
    Other(String),
}

struct Emitter<'a> {
    layout: Layout<'a>,
    source: &'a Expanded,
    files: &'a Files,
    /// Of each body so far.
    marks: Vec<Vec<Mark>>,
}

impl Emitter<'_> {
    /// The original compiler writes no names.
    fn name(&self, name: Option<Name>) -> String {
        name.filter(|_| self.layout.dialect == Dialect::Mono)
            .map_or_else(String::new, |name| name.text.into())
    }

    /// The error is the name of the body that did not fit.
    fn draft(&mut self) -> Result<Draft, At> {
        let program = self.layout.program;
        let mut draft = Draft::default();
        for &Global { name, ty, ref value } in &program.globals {
            draft.globals.push(GlobalDraft { name: self.name(Some(name)), ty, value: value.clone() });
        }
        self.layout.global_offsets = draft.global_offsets().collect();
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
        draft.trailer = (self.layout.dialect == Dialect::Mono).then(|| Trailer {
            files: (0..self.files.count() as u32).map(|file| self.files.name(FileId(file)).into()).collect(),
            imports: program.imports.clone(),
            events: program.events.clone(),
        });
        Ok(draft)
    }

    fn body(&mut self, body: &Body) -> Result<(Vec<u8>, BodyDebug), At> {
        let Code { bytes, marks, step_offsets } = code::body(&self.layout, body).ok_or(body.name.at)?;
        self.layout.capacity -= bytes.len();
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

    /// Writes the image, and verifies it.
    fn image(&mut self) -> Result<Vec<u8>, (Option<At>, Failure)> {
        let draft = self.draft().map_err(|at| (Some(at), Failure::Limit(Limit::ImageBytes)))?;
        let bytes = draft.write().map_err(|error| match error {
            WriteError::Limit(limit) => (None, Failure::Limit(limit)),
            other => (None, Failure::Other(other.to_string())),
        })?;
        let image = Image::parse(&bytes).map_err(|error| (None, Failure::Other(error.to_string())))?;
        let size = image.register(Register::HP);
        // The last byte of the original's memory is not for the image.
        if self.layout.dialect == Dialect::Lso && size >= ORIGINAL_MEMORY_BYTES as u64 {
            return Err((None, Failure::LsoMemory(size)));
        }
        let error = match verify(image) {
            Ok(verified) => {
                let errors = verified.image().body_ids().filter_map(|body| verified.body(body).err());
                // The callers of a function that passes a limit are refused too, but that is not the cause.
                let cause = errors.max_by_key(|error| matches!(error.cause, Cause::Limit(_)));
                let Some(error) = cause else { return Ok(bytes) };
                error.clone()
            }
            Err(error) => error,
        };
        let at = self.locate(&bytes, &error);
        Err(match error.cause {
            Cause::Limit(limit) => (at, Failure::Limit(limit)),
            Cause::Rule(_) => (at, Failure::Other(error.to_string())),
        })
    }

    fn locate(&self, bytes: &[u8], error: &VerifyError) -> Option<At> {
        let image = Image::parse(bytes).ok()?;
        let handlers = self.layout.program.states.iter().zip(image.states()).flat_map(|(state, written)| {
            state.handlers.iter().filter_map(|(event, _)| written.handler(*event))
        });
        let mut bodies = image.body_ids().take(self.layout.program.functions.len()).chain(handlers);
        let marks = &self.marks[bodies.position(|body| image.body_name(body) == error.body)?];
        marks.iter().rfind(|mark| mark.offset <= error.offset).map(|mark| mark.at)
    }
}
