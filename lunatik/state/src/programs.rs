//! Shares one [`Program`] among all instances of an image, and compiles hot ones in the background.
//!
//! Programs are held weakly: the last script to be unloaded frees the image and its native code. All live
//! programs of one image are variants of each other, so a script can move between any two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock, Weak};

use lunatik_base::snapshot::Digest;
use lunatik_base::{Error, Language, Result, threads};
use lunatik_compiler::Declarations;
use lunatik_engine::{Coverage, Options, Program, Tier};
use lunatik_files::{Source, SourceKind};
use lunatik_lso::Builtin;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use crate::budget::Budget;
use crate::config::{CodeMapper, Config};

/// What a program is charged for each step of its bodies, as its code in both tiers, and for each byte of its image.
const STEP_BYTES: usize = 160;
const IMAGE_BYTE_BYTES: usize = 3;

/// An image of so many steps takes about a tenth of a second to compile whole.
const MOST_STEPS_IN_PLACE: usize = 8000;

pub struct Programs {
    compiles_in_place: bool,
    options: Options,
    code_mapper: Option<CodeMapper>,
    /// The builtins that every program leaves to the host.
    always_hosted: BTreeSet<Builtin>,
    known: Mutex<Known>,
    /// The counts of every image that was ever loaded, if lines are counted.
    coverage: Option<Mutex<FxHashMap<Digest, Arc<Coverage>>>>,
    /// Started by the first hot program. It ends when this sender is dropped.
    compiler: OnceLock<crossbeam_channel::Sender<Weak<Program>>>,
}

struct Known {
    /// The variants of each image, and what they are charged together.
    by_content: FxHashMap<Digest, (Vec<Weak<Program>>, usize)>,
    /// For source that came as bytes, by the digest of its text: the name in its image, and that image.
    by_text: FxHashMap<Digest, (String, Digest)>,
    budget: Arc<Budget>,
    /// Dead entries are swept when the table reaches this size, so sweeping is amortised.
    sweep_at: usize,
}

impl Programs {
    pub fn new(config: &Config, budget: Arc<Budget>) -> Result<Self> {
        let (tier, cache) = (config.tier, config.cache.clone());
        let compiler = config.compiler.clone().filter(|_| tier != Tier::Interpreter);
        if tier == Tier::Native && compiler.is_none() {
            return Err(Error::NoNativeTier);
        }
        let (by_content, by_text) = Default::default();
        Ok(Self {
            options: Options { tier, compiler, cache, ..Options::default() },
            compiles_in_place: config.compiles_in_place,
            code_mapper: config.code_mapper,
            always_hosted: config.always_hosted.clone(),
            known: Mutex::new(Known { budget, by_content, by_text, sweep_at: 0 }),
            coverage: config.coverage.then(Mutex::default),
            compiler: OnceLock::new(),
        })
    }

    pub fn has_native_tier(&self) -> bool {
        self.options.compiler.is_some()
    }

    /// Some variant of the program for a script's file, which is verified unless its image is loaded already.
    pub fn get(
        &self,
        source: &Source,
        language: &Language,
        declarations: &Declarations,
    ) -> Result<Arc<Program>> {
        let text = self.is_shareable(source).then(|| Digest::from(Sha256::digest(&source.bytes)));
        // An image holds the name of its file, so the same text is compiled under the name that it had before.
        if let Some((label, _)) = text.and_then(|text| self.known.lock().by_text.get(&text).cloned())
            && label != source.label
            && let Ok(image) = (Source { label, ..source.clone() }).image_bytes(language, declarations)
            && let Some(program) = self.find(&Sha256::digest(image).into())
        {
            return Ok(program);
        }
        let program = self.get_by_image(source, &source.image_bytes(language, declarations)?)?;
        self.known.lock().by_text.extend(text.map(|text| (text, (source.label.clone(), *program.digest()))));
        Ok(program)
    }

    /// Whether its name is only a name: no file has it, no line is counted by it, and no macro can read it.
    fn is_shareable(&self, source: &Source) -> bool {
        let reads_name = || source.bytes.windows(6).any(|word| word == b"FILE__");
        source.kind() == SourceKind::Lsl && !source.is_from_disk && self.coverage.is_none() && !reads_name()
    }

    fn get_by_image(&self, source: &Source, image: &[u8]) -> Result<Arc<Program>> {
        let digest = Sha256::digest(image).into();
        if let Some(program) = self.find(&digest) {
            return Ok(program);
        }
        // Verifying takes a while, so it is done unlocked, and another thread may finish first.
        let verified = source.verify(image)?;
        let fresh = || Arc::new(Coverage::new(verified.image()));
        let coverage =
            self.coverage.as_ref().map(|all| all.lock().entry(digest).or_insert_with(fresh).clone());
        let code_map = self.code_mapper.map(|mapper| mapper(verified.image(), &source.label));
        log::debug!("verified {}, an image of {} bytes", source.label, image.len());
        let program = Program::new(verified, Options { coverage, code_map, ..self.options.clone() });
        let hosted = self.hosted_of(&program, &BTreeSet::new());
        let program = program.variant(Options { hosted, ..program.options().clone() });
        program.lift_if_large();
        let mut known = self.known.lock();
        let first = known.variants(&digest).next();
        Ok(first.unwrap_or_else(|| known.insert(digest, program)))
    }

    /// Some variant of the program of that image, if one is alive.
    pub fn find(&self, digest: &Digest) -> Option<Arc<Program>> {
        self.known.lock().variants(digest).next()
    }

    fn hosted_of(&self, program: &Program, hosted: &BTreeSet<Builtin>) -> BTreeSet<Builtin> {
        hosted.union(&self.always_hosted).copied().filter(|it| program.builtins().contains(it)).collect()
    }

    /// The variant of `program` that leaves to the host those of `hosted` that it calls.
    pub(crate) fn variant(&self, program: &Arc<Program>, hosted: &BTreeSet<Builtin>) -> Arc<Program> {
        let program = program.plain();
        let hosted = self.hosted_of(program, hosted);
        if hosted == program.options().hosted {
            return program.clone();
        }
        let (digest, mut known) = (program.digest(), self.known.lock());
        let found = known.variants(digest).find(|variant| variant.options().hosted == hosted);
        found.unwrap_or_else(move || {
            let variant =
                known.insert(*digest, program.variant(Options { hosted, ..program.options().clone() }));
            drop(known);
            variant.lift_if_large();
            variant
        })
    }

    /// Gives the budget back what it was charged for programs that have ended.
    pub fn sweep(&self) {
        self.known.lock().sweep();
    }

    /// How many programs are alive, and how many of their bodies run as native code.
    pub fn census(&self) -> (usize, usize) {
        let known = self.known.lock();
        let alive: Vec<_> = known.by_content.keys().flat_map(|digest| known.variants(digest)).collect();
        drop(known);
        (alive.len(), alive.iter().map(|program| program.native_bodies()).sum())
    }

    pub fn coverage(&self) -> BTreeMap<String, BTreeMap<u32, u64>> {
        let images: Vec<_> =
            self.coverage.iter().flat_map(|all| Vec::from_iter(all.lock().values().cloned())).collect();
        let mut files = BTreeMap::<String, BTreeMap<u32, u64>>::new();
        for ((file, line), count) in images.iter().flat_map(|image| image.lines()) {
            *files.entry(file.into()).or_default().entry(line).or_default() += count;
        }
        files
    }

    /// Has a program's hot code compiled.
    #[cold]
    pub(crate) fn compile(&self, program: &Arc<Program>) {
        if self.compiles_in_place && program.module().total_steps <= MOST_STEPS_IN_PLACE {
            return program.compile_hot();
        }
        let compiler = self.compiler.get_or_init(|| {
            let (sender, requests) = crossbeam_channel::unbounded::<Weak<Program>>();
            let work =
                move || requests.iter().filter_map(|program| program.upgrade()).for_each(|p| p.compile_hot());
            if let Err(error) = threads::spawn("lunatik-compile", work) {
                log::warn!("{error}; scripts stay in the interpreter");
            }
            sender
        });
        // Without that thread the interpreter serves.
        let _ = compiler.send(Arc::downgrade(program));
    }
}

impl Known {
    fn variants(&self, digest: &Digest) -> impl Iterator<Item = Arc<Program>> {
        self.by_content.get(digest).into_iter().flat_map(|(all, _)| all).filter_map(Weak::upgrade)
    }

    fn sweep(&mut self) {
        for (_, (_, bytes)) in self.by_content.extract_if(|_, (all, _)| !all.iter().any(is_alive)) {
            self.budget.update(bytes, 0);
        }
        self.by_text.retain(|_, (_, image)| self.by_content.contains_key(image));
        self.sweep_at = 2 * self.by_content.len() + 16;
    }

    fn insert(&mut self, digest: Digest, program: Arc<Program>) -> Arc<Program> {
        if self.by_content.len() >= self.sweep_at {
            self.sweep();
        }
        let (programs, charged) = self.by_content.entry(digest).or_default();
        programs.retain(is_alive);
        programs.push(Arc::downgrade(&program));
        let steps: usize = program.verified().runnable().map(|(_, body)| body.steps.len()).sum();
        let bytes = programs.len() * steps * STEP_BYTES + program.image().bytes().len() * IMAGE_BYTE_BYTES;
        self.budget.update(std::mem::replace(charged, bytes), bytes);
        program
    }
}

fn is_alive(program: &Weak<Program>) -> bool {
    program.strong_count() > 0
}
