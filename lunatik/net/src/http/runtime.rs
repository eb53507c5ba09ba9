//! The one thread that runs every connection of the process. It starts on first use.
//!
//! The tokio runtime is this crate's own, so an embedding program may have another, or none.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc;
use std::task::Poll;
use std::{io, thread};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

/// Enough for TLS and the system's resolver. No script runs on these threads.
const STACK_BYTES: usize = 512 << 10;

pub(super) fn handle() -> io::Result<Handle> {
    static HANDLE: Mutex<Option<Handle>> = Mutex::new(None);
    match &mut *HANDLE.lock() {
        Some(handle) => Ok(handle.clone()),
        vacant => Ok(vacant.insert(start()?).clone()),
    }
}

fn start() -> io::Result<Handle> {
    let (sender, started) = mpsc::channel();
    // Built on its own thread: if spawning failed, dropping it here would panic in an async caller.
    thread::Builder::new().name("lunatik-http".into()).stack_size(STACK_BYTES).spawn(move || {
        let mut builder = Builder::new_current_thread();
        match builder.enable_all().thread_name("lunatik-lookup").thread_stack_size(STACK_BYTES).build() {
            Ok(runtime) => {
                _ = sender.send(Ok(runtime.handle().clone()));
                runtime.block_on(std::future::pending())
            }
            Err(error) => _ = sender.send(Err(error)),
        }
    })?;
    started.recv().map_err(io::Error::other)?
}

/// The result of whichever ends sooner, or of `first` in a tie. `tokio::select!` would need a macro crate.
pub(super) async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let (mut first, mut second) = (pin!(first), pin!(second));
    poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await
}
