//! What a script needs from whoever runs it.

mod call;
mod link;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use lunatik_ir::native::{Context, HostResult};
use lunatik_lso::{BuiltinRef, Image};
use lunatik_value::Meter;
use lunatik_vm::Program;

pub use self::call::{BuiltinCall, Reply};
pub(crate) use self::call::{Deferred, Run};
use self::link::Link;
pub use self::link::{HostFunction, Links};
use crate::fault::Location;
use crate::service::Service;

/// What a script needs from whoever runs it.
pub trait Host {
    /// The time since any fixed moment. It is read only for timers, sleeps and the script's own clock.
    fn now(&mut self) -> Duration;
    /// Shows a line of `print`.
    fn print(&mut self, line: &str);
    /// The time since 1970 began, in UTC.
    fn unix_time(&mut self) -> Duration {
        self.now()
    }
    /// Shows a builtin's complaint about its arguments, after which the script goes on.
    fn warn(&mut self, _message: &str, _location: Option<Location>, _image: &Image) {}
    /// The links that it keeps for a program. With none, a script stops for each builtin.
    fn links(&mut self, _program: &Arc<Program>) -> Option<&mut Links> {
        None
    }
    /// Its function for an import, a builtin that the engine [lacks](crate::implements), or one that is
    /// [hosted](crate::Options::hosted). With none, the script stops for that builtin.
    fn bind(&mut self, _program: &Arc<Program>, _builtin: BuiltinRef) -> Option<HostFunction> {
        None
    }
}

/// The host, as running code calls it.
#[repr(C)]
pub(crate) struct HostCalls<'a> {
    /// First, as a [`BuiltinCall`] finds it at the same address.
    run: Run<'a>,
    host: *mut (dyn Host + 'a),
    /// Empty until the run's first builtin.
    links: *const [Option<Link>],
}

impl<'a> HostCalls<'a> {
    /// `run` is given the host's address.
    #[inline(always)]
    pub fn new(host: &'a mut dyn Host, run: impl FnOnce(*mut ()) -> Run<'a>) -> Self {
        let host: *mut (dyn Host + 'a) = host;
        Self { run: run(host.cast()), host, links: &[] }
    }

    /// A context whose code calls this host. This must outlive the run, and not be moved.
    #[inline(always)]
    pub fn context(&mut self, meter: Meter, globals: *mut u64, chosen_state: u32) -> Context {
        lunatik_vm::context(meter, globals, chosen_state, Self::call, ptr::from_mut(self).cast())
    }

    /// # Safety
    /// As for [`HostCall`](lunatik_ir::native::HostCall), in a context that [`context`](Self::context) has made.
    unsafe extern "C" fn call(
        context: &Context,
        builtin: u32,
        arguments: *const u64,
        result: &mut HostResult,
        stack_bytes: i64,
    ) -> bool {
        // SAFETY: the caller's promise. The host lent the links, and is not asked anything while they are in use.
        unsafe {
            match (&*(*context.host.cast::<Self>()).links).get(builtin as usize) {
                Some(Some(link)) => link.call(context, arguments, result, stack_bytes),
                _ => Self::link_and_call(context, builtin, arguments, result, stack_bytes),
            }
        }
    }

    /// # Safety
    /// As for [`call`](Self::call).
    #[inline(never)]
    unsafe extern "C" fn link_and_call(
        context: &Context,
        builtin: u32,
        arguments: *const u64,
        result: &mut HostResult,
        stack_bytes: i64,
    ) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let calls = &mut *context.host.cast::<Self>();
            let (host, program, index) = (&mut *calls.host, calls.run.program, builtin as usize);
            calls.links = &[];
            let Some(links) = host.links(program).map(|links| links.of(program)) else { return false };
            if links[index].is_some() {
                calls.links = links;
            } else if let Err(fault) = bind(host, program, index) {
                let callable = &program.module().callables()[index];
                return BuiltinCall::new(context, callable, arguments, result, stack_bytes).answer(|_| fault);
            }
            Self::call(context, builtin, arguments, result, stack_bytes)
        }
    }
}

#[cold]
fn bind(host: &mut dyn Host, program: &Arc<Program>, index: usize) -> Result<(), Reply> {
    let callable = &program.module().callables()[index];
    let bind = AssertUnwindSafe(|| {
        let is_served = Service::serving(callable.builtin, program).is_some();
        let function = if is_served { None } else { host.bind(program, callable.builtin) };
        let links = host.links(program).expect("a host keeps the links that it has lent");
        links.of(program)[index] = Some(Link::new(callable, function));
    });
    catch_unwind(bind).map_err(Reply::of_panic)
}

/// How much work a script may do before it is preempted. A unit is about one simple operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fuel(pub i32);

impl Fuel {
    /// One turn: some tens of microseconds of native code, and some hundreds of the interpreter.
    pub const SLICE: Self = Self(250_000);

    /// Pays for work that has been done. The debt stops far from overflow.
    #[inline]
    pub fn spend(&mut self, units: u32) {
        self.0 = self.0.saturating_sub_unsigned(units).max(-(1 << 30));
    }
}
