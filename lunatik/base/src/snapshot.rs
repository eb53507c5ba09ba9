//! The snapshot as a file: a header, images, scripts, the world and a checksum. lunatik-snapshot(5) gives the bytes.
//!
//! This is only the container. The engine reads a script's record, and glue reads its own two sections.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::codec::{decoded, encoded, expect_end, malformed, put, take};
use crate::error::{Error, Result};
use crate::limits::{MAX_SCRIPTS, MAX_SNAPSHOT_BYTES, MAX_SOURCE_BYTES};

/// The most that a state's glue files and their modules take in one.
const MAX_GLUE_BYTES: usize = 64 << 20;
/// Beyond this size, a snapshot's buffer is reserved once at its maximum.
const LARGE_BYTES: usize = 32 << 20;
/// Extra capacity for what goes with the last part: a script's name and origin, and the checksum.
const SLACK_BYTES: usize = 64 << 10;

/// How every snapshot begins. The high first byte shows a transfer that took the file for text.
pub const MAGIC: [u8; 8] = *b"\x89LSLsnap";
/// A snapshot that has no world is written in the first version, which ends after its scripts.
const FIRST_VERSION: u8 = 1;
const VERSION: u8 = 2;

/// The key, among the world's records, of [`Snapshot::stores`].
const STORES: &[u8] = b"=";

/// The SHA-256 of an image.
pub type Digest = [u8; 32];

#[derive(Serialize, Deserialize)]
pub struct Header<'a> {
    pub state: &'a str,
    /// Whether this is all of the state, or else one script or object.
    pub is_whole: bool,
    #[serde(with = "serde_bytes")]
    pub glue: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub data: &'a [u8],
    pub images: u32,
    pub scripts: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ScriptRecord<'a> {
    pub name: &'a str,
    pub origin: &'a str,
    #[serde(borrow, with = "serde_bytes")]
    pub image: &'a Digest,
    pub is_stopped: bool,
    #[serde(with = "serde_bytes")]
    pub body: &'a [u8],
}

/// One of the world's records. The value is `None` if a store has found it damaged.
pub type WorldRecord<'a> = (&'a [u8], Option<&'a [u8]>);

#[cold]
pub fn too_large() -> Error {
    Error::Snapshot(format!("a snapshot is at most {} GiB", MAX_SNAPSHOT_BYTES >> 30))
}

/// Reserves `more` bytes, or refuses them. A large snapshot reserves the maximum, which costs no memory until it
/// is touched; growing by doubling would need twice its size.
fn reserve(snapshot: &mut Vec<u8>, more: usize) -> Result<()> {
    let wanted = snapshot.len() + more;
    if wanted > MAX_SNAPSHOT_BYTES {
        return Err(too_large());
    } else if wanted > LARGE_BYTES {
        // Where address space is short, it grows as any vector does.
        _ = snapshot.try_reserve_exact(MAX_SNAPSHOT_BYTES + SLACK_BYTES - snapshot.len());
    }
    Ok(())
}

/// Adds a piece to a snapshot that is arriving.
pub fn append(snapshot: &mut Vec<u8>, piece: &[u8]) -> Result<()> {
    reserve(snapshot, piece.len()).map(|()| snapshot.extend_from_slice(piece))
}

pub fn check_glue_size(glue: &[u8]) -> Result<()> {
    match glue.len() {
        ..=MAX_GLUE_BYTES => Ok(()),
        _ => Err(Error::Snapshot(format!("a snapshot's glue is at most {} MiB", MAX_GLUE_BYTES >> 20))),
    }
}

/// Writes as many images, and then scripts, as its header says. The world's records come last.
pub struct Writer(Vec<u8>);

impl Writer {
    pub fn new(header: &Header) -> Self {
        let mut out = Vec::with_capacity(256);
        out.extend(MAGIC);
        out.push(FIRST_VERSION);
        put(&mut out, header);
        Self(out)
    }

    pub fn image(&mut self, image: &[u8]) -> Result<()> {
        self.add(&serde_bytes::Bytes::new(image), image.len())
    }

    pub fn script(&mut self, script: &ScriptRecord) -> Result<()> {
        self.add(script, script.body.len())
    }

    pub fn world_record(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.0[MAGIC.len()] = VERSION;
        self.add(&(serde_bytes::Bytes::new(key), serde_bytes::Bytes::new(value)), value.len())
    }

    /// Makes it an object's snapshot. Glue has that data for each of its scripts.
    pub fn stores(&mut self, stores: &[Vec<u8>]) -> Result<()> {
        self.world_record(
            STORES,
            &encoded(&stores.iter().map(|it| serde_bytes::Bytes::new(it)).collect::<Vec<_>>()),
        )
    }

    fn add(&mut self, part: &impl Serialize, least_bytes: usize) -> Result<()> {
        reserve(&mut self.0, least_bytes)?;
        put(&mut self.0, part);
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.0.len() + size_of::<u32>() > MAX_SNAPSHOT_BYTES { Err(too_large()) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.check_size()?;
        self.0.extend(crc32fast::hash(&self.0).to_le_bytes());
        self.0.shrink_to(2 * LARGE_BYTES);
        Ok(self.0)
    }
}

/// A snapshot whose container is sound. Nothing in it has been checked.
pub struct Snapshot<'a> {
    pub header: Header<'a>,
    pub images: Vec<&'a [u8]>,
    pub scripts: SmallVec<[ScriptRecord<'a>; 1]>,
    pub world: Vec<WorldRecord<'a>>,
    /// In an object's snapshot, glue's data for each script.
    pub stores: Option<Vec<&'a [u8]>>,
}

impl<'a> Snapshot<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut input = Self::unwrap(bytes)?;
        let header: Header = take(&mut input)?;
        if header.scripts as usize > MAX_SCRIPTS || header.images as usize > 2 * MAX_SCRIPTS {
            return Err(Error::TooManyScripts(MAX_SCRIPTS));
        }
        let image = |_| match take::<&[u8]>(&mut input)? {
            image if image.len() > MAX_SOURCE_BYTES => Err(malformed("an image is larger than any may be")),
            image => Ok(image),
        };
        let images = (0..header.images).map(image).collect::<Result<_>>()?;
        let mut scripts = SmallVec::new();
        for _ in 0..header.scripts {
            scripts.push(take(&mut input)?);
        }
        let mut world = Vec::new();
        while bytes[MAGIC.len()] > FIRST_VERSION && !input.is_empty() {
            let (key, value) = take(&mut input)?;
            if <[u8]>::is_empty(key) {
                return Err(malformed("a record of the world has no key"));
            }
            world.push((key, Some(value)));
        }
        let stores = world.extract_if(.., |(key, _)| *key == STORES).next().and_then(|(_, value)| value);
        let stores: Option<Vec<_>> = stores.map(decoded).transpose()?;
        let is_part = scripts.len() == stores.as_ref().map_or(1, Vec::len) && header.glue.is_empty();
        let is_consistent = if header.is_whole { stores.is_none() } else { is_part };
        if !is_consistent {
            return Err(malformed(
                "it says that it holds one script or one object, and no glue, but does not",
            ));
        }
        expect_end(input).map(|()| Self { header, images, scripts, world, stores })
    }

    /// What stands between the version and the checksum.
    fn unwrap(bytes: &[u8]) -> Result<&[u8]> {
        let refuse = |reason: &str| Err(Error::Snapshot(reason.into()));
        if bytes.len() > MAX_SNAPSHOT_BYTES {
            return Err(too_large());
        }
        let Some(rest) = bytes.strip_prefix(&MAGIC) else {
            return refuse("this is not a snapshot, such as `lunatik save` writes");
        };
        match rest.split_last_chunk() {
            Some(([FIRST_VERSION..=VERSION, content @ ..], sum))
                if crc32fast::hash(&bytes[..bytes.len() - sum.len()]) == u32::from_le_bytes(*sum) =>
            {
                Ok(content)
            }
            Some(([version, ..], _)) if !(FIRST_VERSION..=VERSION).contains(version) => refuse(&format!(
                "the snapshot has format version {version}, and this release reads versions up to {VERSION}"
            )),
            _ => refuse("the snapshot is damaged or cut short: its checksum does not match"),
        }
    }
}
