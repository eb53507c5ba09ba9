//! The links from a program's builtins to a host's functions. Like a linker's table of procedures, each is bound
//! when it is first called, and from then on a call is one jump.

use std::ptr;
use std::sync::{Arc, Weak};

use lunatik_ir::Callable;
use lunatik_ir::native::{Context, HostResult};
use lunatik_vm::Program;

use super::call::{BuiltinCall, Reply};

/// As [`HostCall`](lunatik_ir::native::HostCall), with the link in place of the builtin's number.
type Enter = unsafe extern "C" fn(&Context, &Link, *const u64, &mut HostResult, i64) -> bool;

/// A host's function for a builtin, which running code calls in place.
#[derive(Clone)]
pub struct HostFunction {
    enter: Enter,
    closure: Arc<dyn Send + Sync>,
}

impl HostFunction {
    /// Compiles `closure` into the end of a call, so that its arguments and result can stay in registers.
    pub fn new<F: Fn(&mut BuiltinCall) -> Reply + Send + Sync + 'static>(closure: F) -> Self {
        /// # Safety
        /// As for [`Link::call`], and the link is to an `F`.
        unsafe extern "C" fn enter<F: Fn(&mut BuiltinCall) -> Reply>(
            context: &Context,
            link: &Link,
            arguments: *const u64,
            result: &mut HostResult,
            stack_bytes: i64,
        ) -> bool {
            // SAFETY: the caller's promise.
            unsafe {
                let closure = &*link.closure.cast::<F>();
                BuiltinCall::new(context, &*link.callable, arguments, result, stack_bytes).answer(
                    #[inline(always)]
                    |call| closure(call),
                )
            }
        }
        Self { enter: enter::<F>, closure: Arc::new(closure) }
    }
}

pub(super) struct Link {
    enter: Enter,
    closure: *const (),
    /// In the program's module.
    callable: *const Callable,
    _owner: Option<HostFunction>,
}

// SAFETY: the pointers stand for shared references to what is `Sync`.
unsafe impl Send for Link {}

impl Link {
    /// With no function, it declines every call.
    pub fn new(callable: &Callable, function: Option<HostFunction>) -> Self {
        extern "C" fn decline(_: &Context, _: &Link, _: *const u64, _: &mut HostResult, _: i64) -> bool {
            false
        }
        let enter = function.as_ref().map_or(decline as Enter, |it| it.enter);
        let closure = function.as_ref().map_or(ptr::null(), |it| Arc::as_ptr(&it.closure).cast());
        Self { enter, closure, callable, _owner: function }
    }

    /// # Safety
    /// As for [`BuiltinCall::new`], in code of the link's program.
    #[inline(always)]
    pub unsafe fn call(
        &self,
        context: &Context,
        arguments: *const u64,
        result: &mut HostResult,
        stack_bytes: i64,
    ) -> bool {
        // SAFETY: the caller's promise, and `new` took the closure from the function whose entry this is.
        unsafe { (self.enter)(context, self, arguments, result, stack_bytes) }
    }
}

/// The links of one program, which its [host](crate::Host::links) keeps. To have them bound again, it drops them.
pub struct Links {
    /// It also keeps the program's address from being used again.
    program: Weak<Program>,
    links: Box<[Option<Link>]>,
}

impl Links {
    /// None is bound yet.
    pub fn new(program: &Arc<Program>) -> Self {
        let links = program.module().callables().iter().map(|_| None).collect();
        Self { program: Arc::downgrade(program), links }
    }

    /// Whether its program is still there.
    pub fn is_live(&self) -> bool {
        self.program.strong_count() > 0
    }

    /// By the number of the builtin in the program, which must be its own.
    #[inline(always)]
    pub(super) fn of(&mut self, program: &Arc<Program>) -> &mut [Option<Link>] {
        assert!(ptr::eq(self.program.as_ptr(), &**program), "a host keeps links for each program");
        &mut self.links
    }
}
