//! The content of items: notecards, images and objects. An asset never changes, and all its copies share it.
//!
//! A record names an asset by its digest, and each asset is stored once, as a record of its own.

use std::sync::{Arc, OnceLock, Weak};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use super::item::Item;
use crate::math::{Rotation, Vector};
use crate::text::Text;

pub type Digest = [u8; 32];

#[derive(Clone)]
pub struct Asset(Arc<Shared>);

/// A handle that does not keep its asset.
#[derive(Default)]
pub struct WeakAsset(Weak<Shared>);

impl WeakAsset {
    pub fn upgrade(&self) -> Option<Asset> {
        self.0.upgrade().map(Asset)
    }
}

struct Shared {
    digest: OnceLock<Digest>,
    /// Where each line of a notecard ends.
    line_ends: OnceLock<Box<[u32]>>,
    content: AssetContent,
}

#[derive(Serialize, Deserialize)]
pub enum AssetContent {
    /// Only its digest has been read, or its record was lost.
    Missing,
    Notecard(Text),
    /// A compiled script.
    Image(#[serde(deserialize_with = "borrowed_bytes", serialize_with = "serde_bytes::serialize")] Box<[u8]>),
    Blueprint(Blueprint),
}

fn borrowed_bytes<'de, D: Deserializer<'de>>(input: D) -> Result<Box<[u8]>, D::Error> {
    <&[u8]>::deserialize(input).map(Box::from)
}

/// What objects are made from. Prims name each other by index, so no depth of nesting needs a deep stack.
#[derive(Default, Serialize, Deserialize)]
pub struct Blueprint {
    pub prims: Vec<PrimBlueprint>,
}

/// What is `None` gets its default when the prim is made.
#[derive(Default, Serialize, Deserialize)]
pub struct PrimBlueprint {
    pub name: Option<Text>,
    pub description: Option<Text>,
    pub position: Option<Vector>,
    pub rotation: Option<Rotation>,
    pub size: Option<Vector>,
    pub faces: Option<u16>,
    /// An avatar's name.
    pub owner: Option<Text>,
    /// The point at which its owner wears it. 0 is the default one.
    pub worn: Option<i32>,
    /// For a root, the other prims of its object.
    pub children: Vec<u32>,
    /// An object among them is a [`Content::Nested`](super::Content::Nested).
    pub inventory: Vec<Item>,
}

impl Asset {
    pub fn new(content: AssetContent) -> Self {
        Self(Arc::new(Shared { digest: OnceLock::new(), line_ends: OnceLock::new(), content }))
    }

    /// One whose digest is known.
    pub fn with_digest(digest: Digest, content: AssetContent) -> Self {
        Self(Arc::new(Shared { digest: digest.into(), line_ends: OnceLock::new(), content }))
    }

    pub fn downgrade(&self) -> WeakAsset {
        WeakAsset(Arc::downgrade(&self.0))
    }

    pub fn content(&self) -> &AssetContent {
        &self.0.content
    }

    /// Its digest, if that has been worked out.
    pub fn known_digest(&self) -> Option<&Digest> {
        self.0.digest.get()
    }

    /// `encode` gives a blueprint's bytes. An image's digest is that of its program.
    pub fn digest(&self, encode: impl FnOnce(&Blueprint) -> Vec<u8>) -> &Digest {
        self.0.digest.get_or_init(|| match self.content() {
            AssetContent::Missing => Digest::default(),
            AssetContent::Image(image) => Sha256::digest(image).into(),
            AssetContent::Notecard(text) => {
                Sha256::new_with_prefix("card").chain_update(&**text).finalize().into()
            }
            AssetContent::Blueprint(it) => {
                Sha256::new_with_prefix("plan").chain_update(encode(it)).finalize().into()
            }
        })
    }

    pub fn image(&self) -> Option<&[u8]> {
        if let AssetContent::Image(image) = self.content() { Some(image) } else { None }
    }

    pub fn blueprint(&self) -> Option<&Blueprint> {
        if let AssetContent::Blueprint(blueprint) = self.content() { Some(blueprint) } else { None }
    }

    /// A notecard's text. Any other asset has none.
    pub fn text(&self) -> &str {
        if let AssetContent::Notecard(text) = self.content() { text } else { "" }
    }

    /// A newline at the end of the text starts no further line.
    pub fn line_count(&self) -> usize {
        self.line_ends().len()
    }

    pub fn line(&self, number: usize) -> Option<&str> {
        let (ends, text) = (self.line_ends(), self.text());
        let end = *ends.get(number)? as usize;
        Some(&text[number.checked_sub(1).map_or(0, |above| ends[above] as usize + 1)..end])
    }

    fn line_ends(&self) -> &[u32] {
        self.0.line_ends.get_or_init(|| {
            let lines = self.text().split_terminator('\n');
            lines
                .scan(0, |next, line| Some(std::mem::replace(next, *next + line.len() + 1) + line.len()))
                .map(|end| end as u32)
                .collect()
        })
    }
}

/// Its [digest](Asset::digest) must have been asked for.
impl Serialize for Asset {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.digest.get().expect("a record's assets are written before it").serialize(out)
    }
}

impl<'de> Deserialize<'de> for Asset {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::with_digest(Digest::deserialize(input)?, AssetContent::Missing))
    }
}
