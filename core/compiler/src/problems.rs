//! Errors and warnings as the passes find them: placed in the preprocessed text, and capped in number.

use std::ops::Range;

use lunatik_source::{Diagnostic, Expanded, Severity};

/// How many errors are reported, and how many warnings.
const MOST_OF_A_KIND: usize = 100;
/// The cells of edit-distance tables that all the suggestions of one run may fill.
const SUGGESTION_BUDGET: usize = 20_000_000;

/// Bytes of the preprocessed text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct At {
    pub start: u32,
    pub end: u32,
}

impl At {
    pub fn new(bytes: Range<usize>) -> At {
        At { start: bytes.start as u32, end: bytes.end as u32 }
    }

    pub fn bytes(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this to the end of `last`.
    pub fn to(self, last: At) -> At {
        At { start: self.start, end: last.end.max(self.start) }
    }

    /// The place just after this.
    pub fn after(self) -> At {
        At { start: self.end, end: self.end }
    }
}

#[derive(Default)]
pub(crate) struct Problem {
    at: At,
    message: String,
    label: String,
    notes: Vec<(Option<At>, String)>,
    help: Option<String>,
}

impl Problem {
    pub fn label(&mut self, label: impl Into<String>) -> &mut Self {
        self.label = label.into();
        self
    }

    pub fn note(&mut self, at: impl Into<Option<At>>, note: impl Into<String>) -> &mut Self {
        self.notes.push((at.into(), note.into()));
        self
    }

    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub fn suggest(&mut self, name: Option<&str>) -> &mut Self {
        match name {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }
}

#[derive(Default)]
pub(crate) struct Problems {
    errors: Vec<Problem>,
    warnings: Vec<Problem>,
    /// Takes the details of a problem that is not reported.
    discarded: Problem,
    suggestion_work: usize,
}

impl Problems {
    pub fn error(&mut self, at: At, message: impl Into<String>) -> &mut Problem {
        self.add(Severity::Error, at, message.into())
    }

    pub fn warning(&mut self, at: At, message: impl Into<String>) -> &mut Problem {
        self.add(Severity::Warning, at, message.into())
    }

    /// For an error that only follows from an earlier one.
    pub fn discard(&mut self) -> &mut Problem {
        self.discarded = Problem::default();
        &mut self.discarded
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// Whether further errors are dropped, so that explaining them is wasted work.
    pub fn is_full(&self) -> bool {
        self.errors.len() >= MOST_OF_A_KIND
    }

    /// Takes back the warnings about some text.
    pub fn withdraw_warnings(&mut self, within: At) {
        self.warnings.retain(|warning| !(within.start..within.end).contains(&warning.at.start));
    }

    fn add(&mut self, severity: Severity, at: At, message: String) -> &mut Problem {
        let (list, kind) = match severity {
            Severity::Error => (&mut self.errors, "errors"),
            Severity::Warning => (&mut self.warnings, "warnings"),
        };
        if list.len() < MOST_OF_A_KIND {
            return list.push_mut(Problem { at, message, ..Problem::default() });
        }
        if list.len() == MOST_OF_A_KIND {
            let message = format!("more than {MOST_OF_A_KIND} {kind}; the rest are not shown");
            list.push(Problem { at, message, ..Problem::default() });
        }
        self.discarded = Problem::default();
        &mut self.discarded
    }

    /// The candidate that `name` is most likely a misspelling of. Case counts for less than any edit.
    pub fn closest<'c>(&mut self, name: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
        // Even a search without candidates has cost the caller something.
        self.suggestion_work += SUGGESTION_BUDGET / (10 * MOST_OF_A_KIND);
        if self.is_full() || self.suggestion_work > SUGGESTION_BUDGET {
            return None;
        }
        let (lower, most_edits) = (name.to_ascii_lowercase(), (name.len() / 3).min(3));
        let mut best = None;
        for candidate in candidates {
            let is_near = candidate.len().abs_diff(name.len()) <= most_edits && candidate != name;
            self.suggestion_work += if is_near { name.len() * candidate.len() + 50 } else { 1 };
            if self.suggestion_work > SUGGESTION_BUDGET {
                return None;
            }
            if is_near {
                let found = (strsim::osa_distance(&lower, &candidate.to_ascii_lowercase()), candidate);
                if found.0 <= most_edits && best.is_none_or(|best| found < best) {
                    best = Some(found);
                }
            }
        }
        best.map(|(_, candidate)| candidate)
    }

    /// Places the problems in the original files, in source order among the preprocessor's.
    pub fn merge_into(self, preprocessor: Vec<Diagnostic>, source: &Expanded) -> Vec<Diagnostic> {
        let errors = self.errors.into_iter().map(|problem| (Severity::Error, problem));
        let warnings = self.warnings.into_iter().map(|problem| (Severity::Warning, problem));
        let mut problems: Vec<_> = errors.chain(warnings).collect();
        problems.sort_by_key(|(_, problem)| problem.at.start);

        let place = |at: At| source.span(at.bytes());
        let mut earlier = preprocessor.into_iter().peekable();
        let mut merged = Vec::new();
        for (severity, Problem { at, message, label, notes, help }) in problems {
            let span = place(at);
            while let Some(next) =
                earlier.next_if(|it| it.span.file != span.file || it.span.start <= span.start)
            {
                merged.push(next);
            }
            let notes = notes.into_iter().map(|(at, note)| (at.map(place), note)).collect();
            merged.push(Diagnostic { severity, message, span, label, notes, help });
        }
        merged.extend(earlier);
        merged
    }
}

/// "1 argument", "2 arguments".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
