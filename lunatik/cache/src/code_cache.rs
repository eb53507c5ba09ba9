//! Keeps native code between runs, in one file for each program.
//!
//! An entry is named by a hash of all that decides its code: this very build, the processor's features, the
//! image and its options. It holds a checksum of that name and the rest, then the batches. Whatever fails
//! the checksum is a miss, so entries need no `fsync`. Only the engine's own compiler supplies what is
//! written, and no file is touched until some code is wanted.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bincode::config::standard;
use lunatik_base::environment;
use lunatik_engine::native::{MachineCode, Role, SavedBatch, Symbol};
use lunatik_engine::{Program, native};
use lunatik_lso::BodyId;
use sha2::{Digest, Sha256};

use crate::build_id;
use crate::folder::{Failure, Folder};

type Hash = [u8; 32];
/// A [`SavedBatch`] as it is encoded.
type Record<Bytes> = (Vec<u32>, u64, Bytes, Vec<SymbolRecord>);
/// A [`Symbol`]: its unit unless it is the relay, whether it is entered, and its bytes.
type SymbolRecord = (Option<usize>, bool, std::ops::Range<usize>);

pub struct Cache {
    path: PathBuf,
    bound_bytes: u64,
    warning: Once,
    /// Batches that were taken from the cache.
    pub hits: AtomicU64,
    /// Batches that were compiled and put in it.
    pub writes: AtomicU64,
}

/// `$LUNATIK_CACHE`, else `lunatik` in `$XDG_CACHE_HOME` or in `~/.cache`.
pub fn default_cache_folder() -> Option<PathBuf> {
    let shared = || environment::base_folder("XDG_CACHE_HOME", ".cache");
    environment::path("LUNATIK_CACHE").or_else(|| Some(shared()?.join("lunatik")))
}

fn hash(parts: &[&[u8]]) -> Hash {
    let add = |hasher: Sha256, part: &&[u8]| hasher.chain_update(part.len().to_le_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), add).finalize().into()
}

/// The name of a program's entry.
fn key(program: &Program) -> io::Result<String> {
    let build = build_id::find().ok_or_else(|| io::Error::other("this program has no ELF build id"))?;
    let target = program.native_target().ok_or_else(|| io::Error::other("there is no native tier"))?;
    let key = hash(&[&build, target.as_bytes(), program.image().bytes()]);
    Ok(key.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn encode_symbol(Symbol { role, range }: &Symbol) -> SymbolRecord {
    match *role {
        Role::Entered(unit) => (Some(unit), true, range.clone()),
        Role::Called(unit) => (Some(unit), false, range.clone()),
        Role::Relay => (None, false, range.clone()),
    }
}

fn decode_symbol((unit, is_entered, range): SymbolRecord) -> Symbol {
    Symbol { role: unit.map_or(Role::Relay, if is_entered { Role::Entered } else { Role::Called }), range }
}

fn encode(key: &str, batches: &[SavedBatch]) -> Vec<u8> {
    let records = batches.iter().map(|SavedBatch { entered, shape, code }| -> Record<_> {
        let symbols = code.symbols.iter().map(encode_symbol).collect();
        (entered.iter().map(|body| body.0).collect(), *shape, &code.bytes, symbols)
    });
    let payload = bincode::encode_to_vec(records.collect::<Vec<_>>(), standard()).expect("it is plain data");
    [&hash(&[key.as_bytes(), &payload]), &payload[..]].concat()
}

fn decode(key: &str, entry: &[u8]) -> Option<Vec<SavedBatch>> {
    let (checksum, payload) = entry.split_first_chunk()?;
    if *checksum != hash(&[key.as_bytes(), payload]) {
        return None;
    }
    let (records, _): (Vec<Record<_>>, _) = bincode::decode_from_slice(payload, standard()).ok()?;
    let batches = records.into_iter().map(|(entered, shape, bytes, symbols)| SavedBatch {
        entered: entered.into_iter().map(BodyId).collect(),
        shape,
        code: MachineCode { bytes, symbols: symbols.into_iter().map(decode_symbol).collect() },
    });
    Some(batches.collect())
}

impl Cache {
    pub fn new(path: &Path, bound_bytes: u64) -> Self {
        Self { path: path.into(), bound_bytes, warning: Once::new(), hits: 0.into(), writes: 0.into() }
    }

    /// Says why the folder cannot serve, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        Folder::create(&self.path, self.bound_bytes).map(drop).map_err(|failure| self.describe(&failure))
    }

    fn describe(&self, failure: &Failure) -> String {
        format!("{}: {failure}", self.path.display())
    }

    /// A full or read-only disk only costs time, but the user should hear of what others could change.
    fn note(&self, failure: Failure) -> String {
        let message = self.describe(&failure);
        if let Failure::NotPrivate(_) = failure {
            self.warning.call_once(|| log::warn!("{message}, so the cache does not use it"));
        }
        message
    }
}

// SAFETY: the key covers the build, the image and `native_target`, and the checksum ties the content to the
// key. No other user can write what is read.
unsafe impl native::Cache for Cache {
    fn load(&self, program: &Program) -> Vec<SavedBatch> {
        let read = || {
            let folder = Folder::open(&self.path, self.bound_bytes)?;
            let key = key(program)?;
            Ok(decode(&key, &folder.read(&key)?))
        };
        read().map_err(|failure| self.note(failure)).ok().flatten().unwrap_or_default()
    }

    fn store(&self, program: &Program, batches: &[SavedBatch]) -> Result<(), String> {
        let write = || {
            let key = key(program)?;
            Folder::create(&self.path, self.bound_bytes)?.write(&key, &encode(&key, batches))
        };
        write().map_err(|failure| self.note(failure))?;
        self.writes.fetch_add(1, Relaxed);
        Ok(())
    }

    fn count_hit(&self) {
        self.hits.fetch_add(1, Relaxed);
    }
}
