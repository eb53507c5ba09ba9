//! A script's function, with types that have been checked.

use std::marker::PhantomData;

use lunatik_base::{Error, Result};
use lunatik_engine::FunctionCall;
use lunatik_lso::{Type, Value};
use lunatik_state::arguments::Selector;
use lunatik_state::{CallBudget, ScriptId};

use crate::instance::Instance;
use crate::locked::Locked;
use crate::state::State;
use crate::values::{Arguments, CallResult};

impl Instance {
    /// Finds a function by its name, or its number in digits, and checks its types once for all calls.
    pub fn function<A: Arguments, R: CallResult>(&self, name: &str) -> Result<Function<A, R>> {
        let index = self.dynamic_function(name, A::TYPES, R::TYPE)?.index;
        Ok(Function { script: self.id, index, budget: CallBudget::default(), types: PhantomData })
    }

    /// The same for types that are known only at run time.
    pub fn dynamic_function(
        &self,
        name: &str,
        parameters: &[Type],
        result: Option<Type>,
    ) -> Result<DynamicFunction> {
        let index = Selector::parse(name).function(&self.name, self.program.image())?;
        let found = &self.program.image().functions()[index as usize];
        if (&found.parameters[..], found.result) != (parameters, result) {
            let show = |parameters: &[Type], result: Option<Type>| {
                let parameters: Vec<_> = parameters.iter().map(Type::to_string).collect();
                format!(
                    "{}{name}({})",
                    result.map_or(String::new(), |ty| format!("{ty} ")),
                    parameters.join(", ")
                )
            };
            let (found, wanted) = (show(&found.parameters, found.result), show(parameters, result));
            return Err(Error::Mismatch { script: self.name.clone(), found, wanted });
        }
        Ok(DynamicFunction { state: self.state.clone(), script: self.id, index })
    }
}

/// A function of one script, whose types are known only at run time. It does not keep its state open.
#[derive(Clone)]
pub struct DynamicFunction {
    state: lunatik_state::State,
    script: ScriptId,
    index: u32,
}

impl DynamicFunction {
    /// Calls it, as [`Function::call`] does.
    #[inline]
    pub fn call(&self, arguments: &[Value], budget: CallBudget) -> Result<Option<Value>> {
        self.state.call_within(self.script, FunctionCall::new(self.index, arguments), budget, || false, Ok)
    }
}

/// A function of one script, which takes the tuple `A` and returns an `R`.
pub struct Function<A, R> {
    script: ScriptId,
    index: u32,
    budget: CallBudget,
    types: PhantomData<fn(A) -> R>,
}

impl<A, R> Clone for Function<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Function<A, R> {}

impl<A: Arguments, R: CallResult> Function<A, R> {
    /// The same function, whose calls each have that budget in place of five seconds.
    pub fn with_budget(self, budget: CallBudget) -> Self {
        Self { budget, ..self }
    }

    /// Calls it, in the state that its script is in.
    ///
    /// If the script is in mid-handler the call waits its turn, and while a call is long the state's other scripts
    /// and callers carry on. It fails with [`Error::Fault`] if the script faults, and with [`Error::CallBudget`] once
    /// it has used up its budget.
    #[inline]
    pub fn call(&self, state: &State, arguments: A) -> Result<R> {
        let arguments = arguments.into_values();
        state.inner.call_within(
            self.script,
            FunctionCall::new(self.index, arguments.as_ref()),
            self.budget,
            || false,
            Self::read,
        )
    }

    /// The same for a state that is locked already, which saves the lock when there are many calls to make.
    #[inline]
    pub fn call_locked(&self, state: &Locked, arguments: A) -> Result<R> {
        let arguments = arguments.into_values();
        state.inner.call(
            self.script,
            FunctionCall::new(self.index, arguments.as_ref()),
            self.budget,
            Self::read,
        )
    }

    #[inline(always)]
    fn read(result: Option<Value>) -> Result<R> {
        // A restore can put a script of another image behind a handle.
        match R::from_result(result) {
            Some(result) => Ok(result),
            None => Err(Error::Unloaded),
        }
    }
}
