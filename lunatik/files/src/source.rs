//! A file that is given to a state, and what it holds: an image, glue, LSL source or an object.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use lunatik_base::{Error, MAX_SOURCE_BYTES, Result};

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

/// A file's content, with the names by which it is known.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Source {
    /// What messages call it: the path as the user wrote it.
    pub label: String,
    /// Gives its kind, its script's name, and the folder from which glue finds other files.
    pub path: PathBuf,
    /// The content.
    #[serde(with = "serde_bytes")]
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
    #[doc(hidden)]
    pub fn from_disk(path: &Path, bytes: Vec<u8>) -> Self {
        Self { is_from_disk: true, ..Self::new(path, bytes) }
    }

    /// Reads a file on behalf of glue, which must not hold its state while it waits on a pipe or a device.
    pub(crate) fn read_regular(path: &Path) -> Result<Self> {
        let file = path.metadata().and_then(|metadata| match metadata.is_file() {
            true => File::open(path),
            false => Err(io::Error::other("not a regular file")),
        });
        Ok(Self::from_disk(path, Self::read_from(path, file)?.bytes))
    }

    pub(crate) fn read_from(path: &Path, reader: io::Result<impl Read>) -> Result<Self> {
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
            _ if self.bytes.starts_with(PACKED_MAGIC) => SourceKind::Object,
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
    #[doc(hidden)]
    pub fn lua_code(&self) -> &[u8] {
        let code = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let first_line = code.iter().take_while(|byte| !matches!(byte, b'\n' | b'\r'));
        if code.starts_with(b"#") { &code[first_line.count()..] } else { code }
    }

    #[doc(hidden)]
    pub fn error(&self, reason: impl ToString) -> Error {
        Error::Source { label: self.label.clone(), reason: reason.to_string() }
    }
}

/// What the bytes of a packed object start with. No image, source or Lua does.
pub(crate) const PACKED_MAGIC: &[u8] = b"\0lunatik object\0";
