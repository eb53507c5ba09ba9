//! Files given to a state, and what each one holds.
//!
//! This is the one place that decides whether bytes are an image, glue or LSL source, and the one
//! place that turns a script's file into a verified image.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use lunatik_compiler::{Compilation, Declarations, Options, Severity, compile};
use lunatik_lso::{Dialect, Image, Verified, verify};

use crate::includes::{Folders, NoFolder};
use crate::object::Folder;
use crate::{Error, Result};

/// The size of the largest file that can be loaded.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

/// What a [`Source`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// An LSO image: a `.lso` file.
    Image,
    /// Lua: a `.lua` file.
    Glue,
    /// LSL source: any other file.
    Lsl,
    /// An object: a folder, with what it holds packed into the bytes.
    Object,
}

/// How LSL source is compiled.
#[derive(Clone, Debug)]
pub struct Language {
    /// Which engine's behaviour it gets.
    pub dialect: Dialect,
    /// Where `#include` looks, after the including file's own folder. Source that was handed over as bytes
    /// includes only what is within these.
    pub include_folders: Vec<PathBuf>,
    /// Macros, each with its replacement.
    pub defines: Vec<(String, String)>,
}

impl Default for Language {
    fn default() -> Self {
        Self { dialect: Dialect::Mono, include_folders: Vec::new(), defines: Vec::new() }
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

/// A file's content, with the names by which it is known.
#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it: the path as the user wrote it.
    pub label: String,
    /// Gives its kind, its script's name, and the folder from which glue finds other files.
    pub path: PathBuf,
    /// The content.
    pub bytes: Vec<u8>,
    /// Whether it was read from `path`, and so may include the files around that.
    pub is_from_disk: bool,
}

impl Source {
    /// Content that is already in memory, named as a file at `path` would be. It includes no file unless
    /// [`Language::include_folders`] names a folder.
    pub fn new(path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        let path = path.into();
        Self { label: path.display().to_string(), path, bytes: bytes.into(), is_from_disk: false }
    }

    /// What has been read from `path`.
    pub(crate) fn from_disk(path: &Path, bytes: Vec<u8>) -> Self {
        Self { is_from_disk: true, ..Self::new(path, bytes) }
    }

    /// Reads a file, an object's folder, or standard input for `-`. What comes down a pipe or from a
    /// descriptor is [handed over](Self::new), as it has no folder.
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::read_from("stdin".as_ref(), Ok(io::stdin().lock()));
        } else if path.is_dir() {
            return Ok(Self::from_disk(path, Folder::read(path)?.pack()));
        }
        let is_descriptor =
            ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
        Ok(Self {
            is_from_disk: path.is_file() && !is_descriptor,
            ..Self::read_from(path, File::open(path))?
        })
    }

    /// Reads a file on behalf of glue, which must not hold its state while it waits on a pipe or a device.
    pub(crate) fn read_regular(path: &Path) -> Result<Self> {
        let file = path.metadata().and_then(|metadata| match metadata.is_file() {
            true => File::open(path),
            false => Err(io::Error::other("not a regular file")),
        });
        Ok(Self::from_disk(path, Self::read_from(path, file)?.bytes))
    }

    fn read_from(path: &Path, reader: io::Result<impl Read>) -> Result<Self> {
        let mut source = Self::new(path, Vec::new());
        let read =
            reader.and_then(|reader| reader.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut source.bytes));
        match read {
            Ok(length) if length > MAX_SOURCE_BYTES => {
                Err(source.error(format!("larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)))
            }
            Ok(_) => Ok(source),
            Err(error) => Err(source.error(error)),
        }
    }

    /// Goes by the extension. With none, an image is known by its first byte, a NUL.
    pub fn kind(&self) -> SourceKind {
        match self.path.extension() {
            _ if Folder::is_packed(&self.bytes) => SourceKind::Object,
            Some(extension) if extension.eq_ignore_ascii_case("lso") => SourceKind::Image,
            Some(extension) if extension.eq_ignore_ascii_case("lua") => SourceKind::Glue,
            None if self.bytes.first() == Some(&0) => SourceKind::Image,
            _ => SourceKind::Lsl,
        }
    }

    /// The name that its script gets by default: the file's stem.
    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Its bytes as Lua wants them: without a byte-order mark, or a first line such as `#!/usr/bin/lua`.
    pub(crate) fn lua_code(&self) -> &[u8] {
        let code = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let first_line = code.iter().take_while(|byte| !matches!(byte, b'\n' | b'\r'));
        if code.starts_with(b"#") { &code[first_line.count()..] } else { code }
    }

    /// Compiles it as LSL source, whatever its name.
    pub fn compile(&self, language: &Language, declarations: &Declarations) -> Compilation {
        let options = Options { dialect: language.dialect, declarations, defines: &language.defines };
        compile(&self.label, &self.bytes, &options, &mut Folders::new(self, &language.include_folders))
    }

    /// The image of source that glue has given as a string, which can include nothing.
    pub(crate) fn compile_alone(&self, language: &Language, declarations: &Declarations) -> Result<Vec<u8>> {
        let options = Options { dialect: language.dialect, declarations, defines: &language.defines };
        image_of(compile(&self.label, &self.bytes, &options, &mut NoFolder))
    }

    /// The scripts of an object, with those of its children and of the objects in its inventory. Any other
    /// file stands for itself.
    pub fn scripts(&self) -> Result<Vec<Self>> {
        match self.kind() {
            SourceKind::Object => Ok(Folder::unpack(self)?.scripts(self)),
            _ => Ok(vec![self.clone()]),
        }
    }

    /// The bytes of the image that this file stands for.
    pub(crate) fn image_bytes(
        &self,
        language: &Language,
        declarations: &Declarations,
    ) -> Result<Cow<'_, [u8]>> {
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

    pub(crate) fn verify(&self, image: &[u8]) -> Result<Verified> {
        verify(Image::parse(image).map_err(|error| self.error(error))?).map_err(|error| self.error(error))
    }

    pub(crate) fn error(&self, reason: impl ToString) -> Error {
        Error::Source { label: self.label.clone(), reason: reason.to_string() }
    }
}
