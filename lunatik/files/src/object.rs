//! An object as a folder: its prims and their inventories, as plain data that can cross the socket.
//!
//! Nothing here knows what a world makes of it. The prims are one flat list, so no depth of nesting in bytes
//! from elsewhere needs a deep stack.

use std::path::Path;

use lunatik_base::{Error, Language, Result, encoded};
use lunatik_compiler::Declarations;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::source::{PACKED_MAGIC, Source, SourceKind};

/// The most that the files of an object take.
pub(crate) const MAX_OBJECT_BYTES: usize = 24 << 20;

#[derive(Serialize, Deserialize)]
pub struct Folder {
    /// The root comes first, and each prim before those that it names.
    pub prims: Vec<Prim>,
}

#[derive(Serialize, Deserialize)]
pub struct Prim {
    pub name: String,
    /// Its folder, as an absolute path.
    pub path: String,
    pub properties: Properties,
    /// For a root, all the other prims of its object.
    pub children: Vec<usize>,
    /// In order of name.
    pub inventory: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    pub name: String,
    pub content: Content,
}

#[derive(Serialize, Deserialize)]
pub enum Content {
    /// `file` is relative to the outermost folder. The bytes are the file's, until they are compiled.
    Script {
        file: String,
        bytes: ByteBuf,
        is_stopped: bool,
    },
    Notecard(String),
    /// Its root.
    Object(usize),
    /// Something of which only the type matters.
    Asset(String),
    /// A notecard whose file is not text. A script that reads it faults with this message.
    UnreadableNotecard(String),
}

/// A script's file, within the folder that `object` was read from.
fn script_source(object: &Source, file: &str, bytes: &[u8]) -> Source {
    let label = Path::new(&object.label).join(file).display().to_string();
    Source { label, path: object.path.join(file), bytes: bytes.into(), is_from_disk: object.is_from_disk }
}

impl Folder {
    pub fn pack(&self) -> Vec<u8> {
        [PACKED_MAGIC, &encoded(self)].concat()
    }

    pub fn unpack(source: &Source) -> Result<Self> {
        let config = bincode::config::standard().with_limit::<{ 4 * MAX_OBJECT_BYTES }>();
        let decode = |bytes| bincode::serde::decode_from_slice::<Self, _>(bytes, config).ok();
        let decoded = source.bytes.strip_prefix(PACKED_MAGIC).and_then(decode).map(|(folder, _)| folder);
        decoded.filter(Self::is_a_tree).ok_or_else(|| source.error("this is not an object's folder"))
    }

    /// Whether every prim but the first is named once, by an earlier one.
    fn is_a_tree(&self) -> bool {
        let mut named = Vec::new();
        for (index, prim) in self.prims.iter().enumerate() {
            let held = prim.inventory.iter().filter_map(|item| match item.content {
                Content::Object(root) => Some(root),
                _ => None,
            });
            named.extend(prim.children.iter().copied().chain(held).map(|it| if it > index { it } else { 0 }));
        }
        named.sort_unstable();
        !self.prims.is_empty() && named.into_iter().eq(1..self.prims.len())
    }

    fn script_files(&mut self) -> impl Iterator<Item = (&str, &mut ByteBuf)> {
        let items = self.prims.iter_mut().flat_map(|prim| &mut prim.inventory);
        items.filter_map(|item| match &mut item.content {
            Content::Script { file, bytes, .. } => Some((&**file, bytes)),
            _ => None,
        })
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.prims.iter().flat_map(|prim| &prim.inventory)
    }

    pub fn holds_objects(&self) -> bool {
        self.items().any(|item| matches!(item.content, Content::Object(_)))
    }

    /// The images of a folder that has been compiled.
    pub fn images(&self) -> impl Iterator<Item = Source> {
        self.items().filter_map(|item| match &item.content {
            Content::Script { bytes, .. } => Some(Source::new("image.lso", &bytes[..])),
            _ => None,
        })
    }

    /// Turns every script into its image, or reports the errors of all of them.
    pub fn compile(
        mut self,
        object: &Source,
        language: &Language,
        declarations: &Declarations,
    ) -> Result<Self> {
        let mut errors = Vec::new();
        for (file, bytes) in self.script_files() {
            let source = script_source(object, file, bytes);
            let image = source.image_bytes(language, declarations).and_then(|image| match image {
                std::borrow::Cow::Borrowed(unchecked) => source.verify(unchecked).map(|_| unchecked.into()),
                std::borrow::Cow::Owned(compiled) => Ok(compiled),
            });
            match image {
                Ok(image) => *bytes = ByteBuf::from(image),
                Err(error) => errors.push(error),
            }
        }
        let report = |error: &Error| match error {
            Error::Compile { rendered, .. } => rendered.clone(),
            other => format!("error: {other}"),
        };
        match errors.len() {
            0 | 1 => errors.pop().map_or(Ok(self), Err),
            count => Err(Error::Compile {
                summary: format!("{} ({count} scripts have errors)", errors[0]),
                rendered: errors.iter().map(report).collect::<Vec<_>>().join("\n\n"),
            }),
        }
    }
}

impl Source {
    /// The scripts of an object, with those of its children and of the objects in its inventory. Any other
    /// file stands for itself.
    pub fn scripts(&self) -> Result<Vec<Self>> {
        if self.kind() != SourceKind::Object {
            return Ok(vec![self.clone()]);
        }
        Ok(Folder::unpack(self)?
            .script_files()
            .map(|(file, bytes)| script_source(self, file, bytes))
            .collect())
    }
}

/// The settings that a world is given as they are.
#[derive(Default, Serialize, Deserialize)]
pub struct Properties {
    pub description: Option<String>,
    pub position: Option<[f64; 3]>,
    /// Euler angles, in degrees.
    pub rotation: Option<[f64; 3]>,
    pub size: Option<[f64; 3]>,
    pub faces: Option<u32>,
    pub owner: Option<String>,
    pub worn: Option<Worn>,
}

#[derive(Serialize, Deserialize)]
pub enum Worn {
    Anywhere,
    /// The name of an `ATTACH_` constant.
    At(String),
}
