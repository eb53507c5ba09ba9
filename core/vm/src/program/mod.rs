//! An image that is ready to run. All its scripts share one program, on any thread.

mod cache;
mod continuations;
mod listing;
mod tiering;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use lunatik_ir::native::Compiler;
use lunatik_ir::{Coverage, DebugPolls, Module, Prepared, Recipe, Start, inlining_budget};
use lunatik_lso::{BodyId, Builtin, Image, Verified};
use sha2::{Digest, Sha256};

pub use cache::{Cache, CodeMap, SavedBatch};
use continuations::{Continuations, Places};
pub use listing::{escape_controls, short_file_name};
use tiering::Tiering;
pub(crate) use tiering::{SHORT_RUN_TURNS, TURN_FUEL, short_run_discount};

use crate::code::{Code, Convention};

/// What runs a script. Every choice gives the same results, and preempts at the same places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tier {
    /// The interpreter at first, and native code for what turns out to be hot.
    #[default]
    Auto,
    /// The interpreter alone.
    Interpreter,
    /// Native code from the first instruction, for every body that is not too large for it.
    Native,
}

/// How an image is turned into code.
#[derive(Clone)]
pub struct Options {
    /// What runs it.
    pub tier: Tier,
    /// The native tier. Without one, the interpreter serves.
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Where native code is kept between runs.
    pub cache: Option<Arc<dyn Cache>>,
    /// Who is told where native code lies.
    pub code_map: Option<Arc<dyn CodeMap>>,
    /// Builtins that go to the host although the engine implements them.
    pub hosted: BTreeSet<Builtin>,
    /// Whether the IR is optimised.
    pub optimise: bool,
    /// Where the image's statements are counted. With one, the interpreter serves.
    pub coverage: Option<Arc<Coverage>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tier: Tier::Auto,
            compiler: None,
            cache: None,
            code_map: None,
            hosted: BTreeSet::new(),
            optimise: true,
            coverage: None,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { tier, hosted, optimise, .. } = self;
        write!(out, "Options {{ tier: {tier:?}, hosted: {hosted:?}, optimise: {optimise} }}")
    }
}

/// A load leaves at most so many steps of an image to be lifted on first use. They take about 20 ms.
const MOST_UNLIFTED_STEPS: u64 = 40_000;
/// So many units of a body's complexity take about as long as a step.
const COMPLEXITY_PER_STEP: u64 = 4;

/// A verified image with its code. A body is lifted when it first runs.
pub struct Program {
    pub(crate) module: Arc<Module>,
    options: Options,
    bodies: Box<[OnceLock<Box<Code>>]>,
    kept_continuations: Box<[OnceLock<Places>]>,
    continuations: Continuations,
    tiering: Tiering,
    /// The program that this one stands in for: under a debugger, or for scripts whose host has set their constants.
    plain: Option<Arc<Program>>,
    debug_polls: Option<Box<DebugPolls>>,
    with_variable_globals: Mutex<Weak<Program>>,
}

impl Program {
    /// The program of an image.
    pub fn new(verified: Verified, options: Options) -> Arc<Self> {
        Arc::new(Self::of_module(Arc::new(Module::new(verified)), options))
    }

    /// The same image with other options. A script can move between the two at any stop.
    pub fn variant(&self, options: Options) -> Arc<Self> {
        Arc::new(Self::of_module(Arc::clone(&self.module), options))
    }

    /// The same as interpreted code for a debugger.
    #[doc(hidden)]
    pub fn debug_variant(self: &Arc<Self>, polls: DebugPolls) -> Arc<Self> {
        let options = Options { compiler: None, coverage: None, ..self.options.clone() };
        Arc::new(Self { debug_polls: Some(Box::new(polls)), ..self.stand_in(options) })
    }

    /// This program, if it suits a script that has those globals. Plain code takes a global that nothing assigns for a
    /// constant, so scripts in which a host has set one share other code.
    #[doc(hidden)]
    pub fn suiting(self: Arc<Self>, globals: &[u64]) -> Arc<Self> {
        let layout = &self.module.globals;
        let is_initial = |&slot: &u32| layout.is_initial(slot as usize, globals[slot as usize]);
        if !self.folds_globals() || layout.unassigned.iter().all(is_initial) {
            return self;
        }
        let mut shared = self.with_variable_globals.lock().unwrap_or_else(PoisonError::into_inner);
        shared.upgrade().unwrap_or_else(|| {
            let program = Arc::new(self.stand_in(self.options.clone()));
            program.lift_if_large();
            *shared = Arc::downgrade(&program);
            program
        })
    }

    fn folds_globals(&self) -> bool {
        self.options.optimise && self.plain.is_none()
    }

    fn stand_in(self: &Arc<Self>, options: Options) -> Self {
        Self { plain: Some(self.plain().clone()), ..Self::of_module(Arc::clone(&self.module), options) }
    }

    /// This program, or the one that it stands in for.
    pub fn plain(self: &Arc<Self>) -> &Arc<Self> {
        self.plain.as_ref().unwrap_or(self)
    }

    fn of_module(module: Arc<Module>, mut options: Options) -> Self {
        if options.compiler.is_none() || options.coverage.is_some() {
            (options.tier, options.compiler) = (Tier::Interpreter, None);
        }
        let bodies = module.image().body_ids().map(|_| OnceLock::new()).collect();
        let kept_continuations = module.image().body_ids().map(|_| OnceLock::new()).collect();
        let (continuations, tiering, plain, debug_polls, with_variable_globals) = Default::default();
        Self {
            module,
            options,
            bodies,
            kept_continuations,
            continuations,
            tiering,
            plain,
            debug_polls,
            with_variable_globals,
        }
    }

    /// The image.
    #[inline]
    pub fn image(&self) -> &Image {
        self.module.image()
    }

    /// What all its variants share.
    #[doc(hidden)]
    #[inline(always)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Where it polls, if it is a [debug variant](Self::debug_variant).
    #[doc(hidden)]
    #[inline]
    pub fn debug_polls(&self) -> Option<&DebugPolls> {
        self.debug_polls.as_deref()
    }

    /// What the verifier proved of the image.
    pub fn verified(&self) -> &Verified {
        &self.module.verified
    }

    /// The SHA-256 of the image's bytes.
    pub fn digest(&self) -> &[u8; 32] {
        self.module.digest.get_or_init(|| Sha256::digest(self.image().bytes()).into())
    }

    /// The options in force.
    #[inline]
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// All that decides its native code, beside the image and the build. `None` if the code cannot be kept.
    pub fn native_target(&self) -> Option<String> {
        // Every field is named, so that a new option cannot be forgotten here.
        let Options { tier: _, cache: _, code_map: _, coverage: _, compiler, hosted, optimise } =
            &self.options;
        Some(format!("{}\n{hosted:?}\n{optimise} {}", compiler.as_ref()?.target()?, self.folds_globals()))
    }

    /// The builtins that the image calls, by number.
    pub fn builtins(&self) -> &[Builtin] {
        &self.module.builtins
    }

    /// How many bodies can be entered as native code.
    pub fn native_bodies(&self) -> usize {
        self.bodies.iter().filter_map(OnceLock::get).filter(|code| code.native.get().is_some()).count()
    }

    /// Lifts a large image's largest bodies now, until the rest is small. No lifting can be preempted, so whoever
    /// loads one should wait for it, and not the scripts that it runs beside.
    pub fn lift_if_large(&self) {
        let mut bodies = Vec::from_iter(self.verified().runnable().map(|(id, body)| {
            let steps = body.steps.len() + inlining_budget(&self.module, id);
            (steps as u64 + body.complexity() / COMPLEXITY_PER_STEP, id)
        }));
        bodies.sort_by_key(|&(steps, _)| steps);
        let mut total = 0;
        for (steps, id) in bodies {
            total += steps;
            if total > MOST_UNLIFTED_STEPS {
                self.code(id);
            }
        }
    }

    /// A body's IR as both tiers get it, or `None` if the body did not verify.
    pub fn ir(&self, body: BodyId) -> Option<Prepared> {
        self.module.verified.body(body).ok().map(|_| self.prepare(body, Start::Call))
    }

    pub(crate) fn prepare(&self, body: BodyId, start: Start) -> Prepared {
        let Options { hosted, optimise, coverage, .. } = &self.options;
        let (coverage, debug_polls, folds_globals) =
            (coverage.as_deref(), self.debug_polls(), self.folds_globals());
        Recipe { module: &self.module, hosted, coverage, debug_polls, optimise: *optimise, folds_globals }
            .build(body, start)
    }

    /// A verified body's code.
    #[doc(hidden)]
    #[inline(always)]
    pub fn code(&self, body: BodyId) -> &Code {
        self.bodies[body.0 as usize].get_or_init(|| {
            let function = self.image().functions().get(body.0 as usize);
            let mut code = Box::new(Code::new(&self.prepare(body, Start::Call), Start::Call));
            code.convention = Convention {
                frame_bytes: self.module.frame_bytes(body),
                parameters: function.and_then(|it| Convention::pack(it.parameters.iter().copied())),
                result: self.module.body(body).result,
            };
            code
        })
    }

    /// A body's code, if it has been made.
    #[doc(hidden)]
    #[inline(always)]
    pub fn existing_code(&self, body: BodyId) -> Option<&Code> {
        self.bodies.get(body.0 as usize)?.get().map(Box::as_ref)
    }

    /// Code that may go native, which the program keeps.
    pub(crate) fn code_from(&self, body: BodyId, start: Start) -> &Code {
        match start {
            Start::Call => self.code(body),
            _ => self.kept_continuation(body, start).expect("no other is compiled"),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Program").field("options", &self.options).finish_non_exhaustive()
    }
}

#[test]
fn only_a_large_image_is_lifted_ahead() {
    let lifted_of = |functions: usize| {
        let listing: String =
            (0..functions).map(|number| format!("function f{number}(); RETURN\n")).collect();
        let image = Image::parse(&lunatik_lso::assemble(&(listing + "on timer; RETURN")).unwrap()).unwrap();
        let program = Program::new(lunatik_lso::verify(image).unwrap(), Options::default());
        program.lift_if_large();
        program.bodies.iter().filter_map(OnceLock::get).count()
    };
    assert_eq!((lifted_of(20), lifted_of(300)), (0, 252));
}
