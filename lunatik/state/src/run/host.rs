//! The state as a running script sees it: a clock, an output, and the providers that answer in place.

use std::cell::RefMut;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use lunatik_engine::{Host, HostFunction, Links, Location, Program, Script};
use lunatik_lso::{BuiltinRef, Image};

use crate::output::{Output as _, Outputs};
use crate::script_id::ScriptId;
use crate::scripts::{Entry, name_own_file};
use crate::state::{Context, Linkage, RunningScript};

#[repr(C)]
pub(crate) struct ScriptHost<'a> {
    /// First, as a provider's closure finds it at the host's address.
    script: RunningScript<'a>,
    name: ManuallyDrop<Arc<str>>,
    own_file: Option<&'a Arc<str>>,
    output: &'a mut Outputs,
    /// Borrowed from the first builtin on, as the running code keeps its links.
    linkage: Option<RefMut<'a, Linkage>>,
}

impl<'a> ScriptHost<'a> {
    /// An entry's script, and its host.
    #[inline(always)]
    pub fn of(
        cx: Context<'a>,
        id: ScriptId,
        entry: &'a mut Entry,
        output: &'a mut Outputs,
    ) -> (&'a mut Script, Self) {
        let (script, wait, own_file) = entry.parts();
        // SAFETY: the copy is never dropped, and a script keeps its name for as long as it is borrowed.
        let name = ManuallyDrop::new(unsafe { std::ptr::read(script.name()) });
        (
            script,
            Self { script: RunningScript { place: (cx, id), wait }, name, own_file, output, linkage: None },
        )
    }

    #[inline(always)]
    fn linkage(&mut self) -> &mut Linkage {
        self.linkage.get_or_insert_with(|| self.script.place.0.linkage())
    }
}

impl Host for ScriptHost<'_> {
    fn now(&mut self) -> Duration {
        self.script.place.0.state.engine().clock.now()
    }

    fn print(&mut self, line: &str) {
        self.output.line(Some(&self.name), line);
    }

    fn unix_time(&mut self) -> Duration {
        self.script.place.0.state.engine().clock.unix_time()
    }

    fn warn(&mut self, message: &str, mut location: Option<Location>, image: &Image) {
        location.iter_mut().for_each(|location| name_own_file(location, image, self.own_file));
        let now = self.now();
        self.output.complain(&self.name, (message, location), now);
    }

    fn links(&mut self, program: &Arc<Program>) -> Option<&mut Links> {
        self.script.place.0.guarded.is_linked.get().then(|| self.linkage().links(program))
    }

    fn bind(&mut self, program: &Arc<Program>, builtin: BuiltinRef) -> Option<HostFunction> {
        let cx = self.script.place.0;
        self.linkage().route(cx, program, builtin).in_place()
    }
}
