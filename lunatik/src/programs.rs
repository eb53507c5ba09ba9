//! Shares one [`Program`] among all instances of an image, and compiles hot ones in the background.
//!
//! Programs are held weakly: the last script to be unloaded frees the image and its native code. All live
//! programs of one image are variants of each other, so a script can move between any two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak, mpsc};

use lunatik_engine::{Coverage, Options, Program, Tier};
use lunatik_lso::Builtin;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use crate::budget::Budget;
use crate::cache::Cache;
use crate::snapshot::Digest;
use crate::{Declarations, Error, Language, Result, Settings, Source, host, perf_map, world};

/// What a program is charged for each step of its bodies, as its code in both tiers, and for each byte of its image.
const STEP_BYTES: usize = 160;
const IMAGE_BYTE_BYTES: usize = 3;

pub(crate) struct Programs {
    options: Options,
    cache: Option<Arc<Cache>>,
    has_perf_map: bool,
    /// The builtins that every program leaves to the host.
    always_hosted: BTreeSet<Builtin>,
    known: Mutex<Known>,
    /// The counts of every image that was ever loaded, if lines are counted.
    coverage: Option<Mutex<FxHashMap<Digest, Arc<Coverage>>>>,
    /// Started by the first hot program. It ends when this sender is dropped.
    compiler: OnceLock<mpsc::Sender<Weak<Program>>>,
}

struct Known {
    /// The variants of each image, and what they are charged together.
    by_content: FxHashMap<Digest, (Vec<Weak<Program>>, usize)>,
    budget: Arc<Budget>,
    /// Dead entries are swept when the table reaches this size, so sweeping is amortised.
    sweep_at: usize,
}

impl Programs {
    pub fn new(settings: &Settings, budget: Arc<Budget>) -> Result<Self> {
        let tier = settings.tier;
        let compiler = if tier == Tier::Interpreter { None } else { lunatik_native::compiler() };
        if tier == Tier::Native && compiler.is_none() {
            return Err(Error::NoNativeTier);
        }
        if settings.perf_map {
            perf_map::open()?;
        }
        let cache = settings.cache.as_ref().map(|folder| Arc::new(Cache::new(folder, settings.cache_bytes)));
        Ok(Self {
            options: Options { tier, compiler, cache: cache.clone().map(|it| it as _), ..Options::default() },
            cache,
            has_perf_map: settings.perf_map,
            always_hosted: world::OVERRIDES
                .into_iter()
                .filter(|_| settings.world)
                .filter_map(Builtin::by_name)
                .collect(),
            known: Mutex::new(Known { by_content: FxHashMap::default(), budget, sweep_at: 0 }),
            coverage: settings.coverage.then(Mutex::default),
            compiler: OnceLock::new(),
        })
    }

    /// Some variant of the program for a script's file, which is verified unless its image is loaded already.
    pub fn get(
        &self,
        source: &Source,
        language: &Language,
        declarations: &Declarations,
    ) -> Result<Arc<Program>> {
        let image = source.image_bytes(language, declarations)?;
        let digest = Sha256::digest(&image).into();
        if let Some(program) = self.find(&digest) {
            return Ok(program);
        }
        // Verifying takes a while, so it is done unlocked, and another thread may finish first.
        let verified = source.verify(&image)?;
        let fresh = || Arc::new(Coverage::new(verified.image()));
        let coverage =
            self.coverage.as_ref().map(|all| all.lock().entry(digest).or_insert_with(fresh).clone());
        let code_map = self.has_perf_map.then(|| perf_map::for_image(verified.image(), &source.label));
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
    pub fn variant(&self, program: &Arc<Program>, hosted: &BTreeSet<Builtin>) -> Arc<Program> {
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
        let alive: Vec<_> = self
            .known
            .lock()
            .by_content
            .values()
            .flat_map(|(all, _)| all)
            .filter_map(Weak::upgrade)
            .collect();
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

    /// How many batches the cache has supplied, and how many it has been given.
    pub fn cache_hits_and_writes(&self) -> (u64, u64) {
        self.cache.as_ref().map_or((0, 0), |cache| (cache.hits.load(Relaxed), cache.writes.load(Relaxed)))
    }

    pub fn fill_cache(&self, program: &Program) -> Result<()> {
        let refuse = |reason: &str| Error::Cache(reason.into());
        self.options.compiler.as_ref().ok_or_else(|| refuse("there is no native tier"))?;
        let cache =
            self.cache.as_ref().ok_or_else(|| refuse("there is no cache; name a folder with --cache"))?;
        cache.check().and_then(|()| program.compile_all()).map_err(Error::Cache)
    }

    #[cold]
    pub fn compile_in_background(&self, program: &Arc<Program>) {
        let compiler = self.compiler.get_or_init(|| {
            let (sender, requests) = mpsc::channel::<Weak<Program>>();
            let work =
                move || requests.iter().filter_map(|program| program.upgrade()).for_each(|p| p.compile_hot());
            if let Err(error) = host::spawn("lunatik-compile", work) {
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
