//! Errors and warnings about source, and how they are shown.
//!
//! What is rendered is safe for a terminal and of bounded size, whatever the source holds.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::files::{Files, Span};

/// How much of a line is shown on each side of a span's start.
const CONTEXT_BYTES: usize = 120;
/// How much of a message, label or name is shown. They may quote the source.
const MESSAGE_BYTES: usize = 1000;
/// The renderer adds a place of its own to a file's name, which is wrong for a line that was cut. This
/// marks where to drop it. Being a control character, it is escaped in all other text.
const END_OF_PLACE: char = '\u{9f}';

/// Whether a diagnostic stops the compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// There is no image.
    Error,
    /// Probably a mistake, but it compiles.
    Warning,
}

/// Something to tell the author of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// The headline.
    pub message: String,
    /// Where.
    pub span: Span,
    /// Written under the span; may be empty.
    pub label: String,
    /// Further facts, each perhaps with a place of its own.
    pub notes: Vec<(Option<Span>, String)>,
    /// What to do about it.
    pub help: Option<String>,
}

/// A [`Diagnostic`] with its places resolved, for other programs to read.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Report {
    /// Error or warning.
    pub severity: Severity,
    /// The headline.
    pub message: String,
    /// The file's name.
    pub file: String,
    /// The span's first line, from 1.
    pub line: u32,
    /// The span's first character, from 1.
    pub column: u32,
    /// The line on which the span ends.
    pub end_line: u32,
    /// The column after the span's last character.
    pub end_column: u32,
    /// What is written under the span; may be empty.
    pub label: String,
    /// What to do about it.
    pub help: Option<String>,
    /// Further facts. One with a place starts with `file:line:column: `.
    pub notes: Vec<String>,
    /// All of it, as a terminal without colour would show it.
    pub rendered: String,
}

impl Diagnostic {
    /// An error at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, message, span, label: String::new(), notes: Vec::new(), help: None }
    }

    /// A warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    /// Sets the text under the span.
    #[must_use]
    pub fn with_label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Adds a note, at a [`Span`] or at `None`.
    #[must_use]
    pub fn with_note(mut self, span: impl Into<Option<Span>>, note: impl Into<String>) -> Self {
        self.notes.push((span.into(), note.into()));
        self
    }

    /// Says what to do.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Whether this stops the compilation.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Lays the diagnostic out as rustc would, with no line break at the end.
    pub fn render(&self, files: &Files, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let title = Group::with_title(level.primary_title(printable(&self.message)));
        let mut main = with_excerpt(title, files, self.span, &self.label);
        let mut placed = Vec::new();
        for (span, note) in &self.notes {
            match span {
                Some(span) => {
                    let title = Group::with_title(Level::NOTE.secondary_title(printable(note)));
                    placed.push(with_excerpt(title, files, *span, ""));
                }
                None => main = main.element(Level::NOTE.message(printable(note))),
            }
        }
        let help = self.help.iter().map(|help| Level::HELP.message(printable(help)));
        let groups: Vec<_> = std::iter::once(main.elements(help)).chain(placed).collect();
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let rendered = renderer.render(&groups);
        let lines = rendered.lines().map(|line| line.split_once(END_OF_PLACE).map_or(line, |(kept, _)| kept));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Resolves the diagnostic's places.
    pub fn report(&self, files: &Files) -> Report {
        let Span { file, start, end } = self.span;
        let (line, column) = files.line_column(file, start);
        let (end_line, end_column) = files.line_column(file, end);
        let note = |(span, note): &(Option<Span>, String)| match span {
            Some(span) => {
                let (line, column) = files.line_column(span.file, span.start);
                format!("{}:{line}:{column}: {note}", files.name(span.file))
            }
            None => note.clone(),
        };
        Report {
            severity: self.severity,
            message: self.message.clone(),
            file: files.name(file).to_owned(),
            line,
            column,
            end_line,
            end_column,
            label: self.label.clone(),
            help: self.help.clone(),
            notes: self.notes.iter().map(note).collect(),
            rendered: self.render(files, false),
        }
    }
}

/// Adds the place and the first line of `span`.
fn with_excerpt<'a>(group: Group<'a>, files: &Files, span: Span, label: &str) -> Group<'a> {
    let text = files.text(span.file);
    let (line, column) = files.line_column(span.file, span.start);
    let whole = files.line_bytes(span.file, line);
    let start = text.floor_char_boundary(span.start as usize);
    let from = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES).max(whole.start));
    let to = text.floor_char_boundary((start + CONTEXT_BYTES).min(whole.end));
    let end = text.ceil_char_boundary((span.end as usize).clamp(start, to));

    let mut shown = String::from(if from > whole.start { "..." } else { "" });
    push_escaped(&mut shown, &text[from..start]);
    let marked_start = shown.len();
    push_escaped(&mut shown, &text[start..end]);
    let marked = marked_start..shown.len();
    push_escaped(&mut shown, &text[end..to]);
    shown += if to < whole.end { "..." } else { "" };

    let label = (!label.is_empty()).then(|| printable(label));
    let place = format!("{}:{line}:{column}{END_OF_PLACE}", printable(files.name(span.file)));
    let mark = AnnotationKind::Primary.span(marked).label(label);
    group.element(Snippet::source(shown).path(place).line_start(line as usize).annotation(mark))
}

fn printable(text: &str) -> String {
    let kept = text.floor_char_boundary(MESSAGE_BYTES);
    let mut shown = String::new();
    push_escaped(&mut shown, &text[..kept]);
    shown + if kept < text.len() { "..." } else { "" }
}

/// Escapes what would steer a terminal or reorder the line.
fn push_escaped(shown: &mut String, text: &str) {
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character == crate::MALFORMED {
            shown.push(char::REPLACEMENT_CHARACTER);
        } else if reorders || (character.is_control() && character != '\t') {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }
}
