//! Turns a script's file into a verified image.

use std::borrow::Cow;

use lunatik_base::{Error, Language, Result};
use lunatik_compiler::{Compilation, Declarations, Options, Severity, compile};
use lunatik_lso::{Image, Verified, verify};

use crate::includes::{Folders, NoFolder};
use crate::source::{Source, SourceKind};

impl Source {
    /// Compiles it as LSL source, whatever its name.
    pub fn compile(&self, language: &Language, declarations: &Declarations) -> Compilation {
        let options = Options { dialect: language.dialect, declarations, defines: &language.defines };
        compile(&self.label, &self.bytes, &options, &mut Folders::new(self, &language.include_folders))
    }

    /// The image of source that glue has given as a string, which can include nothing.
    #[doc(hidden)]
    pub fn compile_alone(&self, language: &Language, declarations: &Declarations) -> Result<Vec<u8>> {
        let options = Options { dialect: language.dialect, declarations, defines: &language.defines };
        image_of(compile(&self.label, &self.bytes, &options, &mut NoFolder))
    }

    /// The bytes of the image that this file stands for.
    #[doc(hidden)]
    pub fn image_bytes(&self, language: &Language, declarations: &Declarations) -> Result<Cow<'_, [u8]>> {
        match self.kind() {
            SourceKind::Image => Ok(self.bytes.as_slice().into()),
            SourceKind::Lsl => image_of(self.compile(language, declarations)).map(Cow::Owned),
            SourceKind::Glue => Err(self.error("this is Lua glue, where a script is wanted")),
            SourceKind::Object => Err(self.error("this is an object's folder, where a script is wanted")),
        }
    }

    /// The script in this file, compiled if need be, and verified.
    pub fn verified(&self, language: &Language, declarations: &Declarations) -> Result<Verified> {
        self.verify(&self.image_bytes(language, declarations)?)
    }

    #[doc(hidden)]
    pub fn verify(&self, image: &[u8]) -> Result<Verified> {
        verify(Image::parse(image).map_err(|error| self.error(error))?).map_err(|error| self.error(error))
    }
}

/// Warnings are for `compile` and `check`; a load reports only what stops it.
fn image_of(Compilation { image, diagnostics, files }: Compilation) -> Result<Vec<u8>> {
    image.ok_or_else(|| {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let reports: Vec<_> = errors.map(|error| error.report(&files)).collect();
        let first =
            reports.first().map(|it| format!("{}:{}:{}: {}", it.file, it.line, it.column, it.message));
        let others =
            if reports.len() > 1 { format!(" (and {} more)", reports.len() - 1) } else { String::new() };
        let rendered =
            reports.iter().map(|report| report.rendered.trim_end()).collect::<Vec<_>>().join("\n\n");
        Error::Compile { summary: first.unwrap_or_default() + &others, rendered }
    })
}
