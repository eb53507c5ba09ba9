//! What a program adds to the language: builtins, constants and events.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lunatik_base::{Error, Result};
use lunatik_compiler::{Declarations, Declared, is_reserved, parse_signature};
use lunatik_engine::Reply;
use lunatik_lso::{Builtin, Constant, Signature, Type};
use lunatik_state::load::satisfies;
use lunatik_state::{Binding, Builtins, Caller, Closure};

use crate::closures::IntoBuiltin;
use crate::values::LslValue;

/// The builtins, constants and events that a program gives its scripts. Any number of states may share one.
///
/// A name is a new one, or one of LSL's builtins or constants, which it replaces with any types or value.
/// A builtin runs with its state locked, on whichever thread is running the script, and nothing can interrupt it.
/// It is called straight from the script's code, so it cannot lock that state unless it is
/// [re-entrant](Self::reentrant). If it panics, the script faults.
///
/// ```
/// use lunatik::{Caller, Linker, Vector};
///
/// let mut linker = Linker::new();
/// linker.builtin("llGetPos", || Vector([128.0, 128.0, 20.0]))?;
/// linker.builtin("hostLog", |caller: &mut Caller, text: &str| println!("{}: {text}", caller.name()))?;
/// linker.constant("HOST_CPUS", 4)?.event("overheated(float celsius)")?;
/// # Ok::<(), lunatik::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Linker {
    declarations: Arc<Declarations>,
    /// By slot.
    functions: Vec<Closure>,
    bindings: HashMap<String, Binding>,
    catch_all: Option<Binding>,
    delays: HashMap<String, Duration>,
}

pub(crate) fn signature_of(name: &str, (parameters, result): (Vec<Type>, Option<Type>)) -> Declared {
    let parameter_names = (1..=parameters.len()).map(|number| format!("argument{number}")).collect();
    Declared {
        signature: Signature { name: name.into(), parameters, parameter_names, result },
        is_variadic: false,
    }
}

fn typed<Shape>(closure: impl IntoBuiltin<Shape>) -> Closure {
    Closure::new(
        #[inline(always)]
        move |caller: &mut Caller| closure.answer(caller),
    )
}

fn parse(signature: &str) -> Result<Declared> {
    parse_signature(signature).map_err(Error::Argument)
}

impl Linker {
    /// One that adds nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Supplies a builtin from a closure, whose types give its signature.
    pub fn builtin<Shape, F: IntoBuiltin<Shape>>(&mut self, name: &str, closure: F) -> Result<&mut Self> {
        self.supply(signature_of(name, F::types()), false, typed(closure))
    }

    /// The same, for a closure that locks its own state. Its script is stopped for each call, which costs more.
    pub fn reentrant<Shape, F: IntoBuiltin<Shape>>(&mut self, name: &str, closure: F) -> Result<&mut Self> {
        self.supply(signature_of(name, F::types()), true, typed(closure))
    }

    /// Supplies a builtin whose types are known only at run time, such as `hostLog(string format, ...)`.
    pub fn dynamic(
        &mut self,
        signature: &str,
        function: impl Fn(&mut Caller) -> Reply + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.supply(parse(signature)?, false, Closure::new(function))
    }

    /// The same, for a function that locks its own state.
    pub fn dynamic_reentrant(
        &mut self,
        signature: &str,
        function: impl Fn(&mut Caller) -> Reply + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.supply(parse(signature)?, true, Closure::new(function))
    }

    /// Declares a builtin for the [catch-all](Self::catch_all) to answer.
    pub fn declare(&mut self, signature: &str) -> Result<&mut Self> {
        let declared = parse(signature)?;
        self.bindings.remove(&declared.signature.name);
        self.add_builtin(declared)
    }

    /// Answers the builtins that are only [declared](Self::declare), and those of LSL's that the engine lacks and
    /// no other function here supplies. [`Reply::Declined`] passes one on to the state's chat, its glue's defaults
    /// and its world.
    pub fn catch_all(
        &mut self,
        function: impl Fn(&mut Caller) -> Reply + Send + Sync + 'static,
    ) -> &mut Self {
        self.catch_all = Some(self.add_function(Closure::new(function), false));
        self
    }

    /// Adds a constant, or gives one of LSL's another value.
    pub fn constant(&mut self, name: &str, value: impl LslValue) -> Result<&mut Self> {
        let is_replaceable = Constant::by_name(name).is_some() && !matches!(name, "TRUE" | "FALSE");
        self.check_name(name, is_replaceable || self.declarations.constants.contains_key(name))?;
        Arc::make_mut(&mut self.declarations).constants.insert(name.into(), value.into_value());
        Ok(self)
    }

    /// Adds an event that scripts may handle, such as `packet(string source, integer port)`.
    pub fn event(&mut self, signature: &str) -> Result<&mut Self> {
        let Declared { signature, is_variadic } = parse(signature)?;
        if is_variadic || signature.result.is_some() {
            return Err(Error::Argument(format!(
                "the event {} can have no result and no `...`",
                signature.name
            )));
        }
        self.check_name(&signature.name, self.declarations.events.contains_key(&signature.name))?;
        Arc::make_mut(&mut self.declarations).events.insert(signature.name.clone(), signature);
        Ok(self)
    }

    /// Sets how long a script sleeps after a builtin, in place of LSL's forced delay. It holds whether the program,
    /// glue or the world answers; one of the engine's own builtins must be replaced first.
    pub fn forced_delay(&mut self, name: &str, delay: Duration) -> Result<&mut Self> {
        match Builtin::by_name(name).map(lunatik_engine::implements) {
            _ if self.declarations.builtins.contains_key(name) => {}
            Some(false) => {}
            Some(true) => {
                return Err(Error::Argument(format!("the engine answers {name} itself; replace it first")));
            }
            None => return Err(Error::Argument(format!("there is no builtin named {name:?}"))),
        }
        self.delays.insert(name.into(), delay);
        Ok(self)
    }

    pub(crate) fn supply(
        &mut self,
        declared: Declared,
        is_reentrant: bool,
        function: Closure,
    ) -> Result<&mut Self> {
        let name = declared.signature.name.clone();
        let binding = self.add_builtin(declared)?.add_function(function, is_reentrant);
        self.bindings.insert(name, binding);
        Ok(self)
    }

    fn add_function(&mut self, function: Closure, is_reentrant: bool) -> Binding {
        self.functions.push(function);
        Binding { slot: self.functions.len() - 1, is_reentrant }
    }

    fn add_builtin(&mut self, declared: Declared) -> Result<&mut Self> {
        let name = declared.signature.name.clone();
        self.check_name(
            &name,
            Builtin::by_name(&name).is_some() || self.declarations.builtins.contains_key(&name),
        )?;
        Arc::make_mut(&mut self.declarations).builtins.insert(name, declared);
        Ok(self)
    }

    /// Refuses a name that is in use, unless it names something of the same kind, which is then replaced.
    fn check_name(&self, name: &str, is_replacement: bool) -> Result<()> {
        let Declarations { builtins, constants, events } = &*self.declarations;
        let is_word = parse_signature(&format!("{name}()")).is_ok_and(|it| it.signature.name == name);
        Err(Error::Argument(match () {
            () if is_replacement => return Ok(()),
            () if is_reserved(name) => format!("LSL itself has the name {name}"),
            () if !is_word => format!("{name:?} is not a name that LSL allows"),
            () if builtins.contains_key(name)
                || constants.contains_key(name)
                || events.contains_key(name) =>
            {
                format!("the linker already has {name} as something else")
            }
            () => return Ok(()),
        }))
    }
}

/// Its slots count its functions, a catch-all among them, in the order in which they were added.
impl Builtins for Linker {
    fn declarations(&self) -> Arc<Declarations> {
        self.declarations.clone()
    }

    fn bind(&self, signature: &Signature) -> Option<Binding> {
        match self.declarations.builtins.get(&signature.name).filter(|it| satisfies(it, signature)) {
            Some(_) => self.bindings.get(&signature.name).copied().or(self.catch_all),
            None => {
                let standard = Builtin::by_name(&signature.name).filter(|it| it.signature() == signature);
                self.catch_all.filter(|_| standard.is_some_and(|it| !lunatik_engine::implements(it)))
            }
        }
    }

    fn delay(&self, signature: &Signature) -> Option<Duration> {
        self.delays.get(&signature.name).copied()
    }

    fn call(&self, slot: usize, caller: &mut Caller) -> Reply {
        self.functions[slot].call(caller)
    }

    fn closure(&self, slot: usize) -> Option<Closure> {
        Some(self.functions[slot].clone())
    }
}
