//! A state's output as notices: all of it for a launched script, and a copy of its own for an attached one.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Notice, Notices};
use crate::Output;

/// A longer line is cut on its way to a debugger that is attached.
const LINE_BYTES: usize = 1 << 20;

impl Output for Arc<Notices> {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        self.push(Notice::Output {
            script: script.map(|it| it.to_string()),
            text: text.into(),
            is_error: false,
        });
    }

    fn fault(&mut self, script: &Arc<str>, _origin: &str, fault: &str) {
        self.push(Notice::Output { script: Some(script.to_string()), text: fault.into(), is_error: true });
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.fault(script, "", &format!("script error: {text}"));
    }
}

/// An output, and the debuggers that hear some of it.
pub(crate) struct Tap {
    pub output: Box<dyn Output>,
    listeners: Vec<(Arc<str>, Arc<Notices>)>,
}

impl Tap {
    pub fn new(output: Box<dyn Output>) -> Self {
        Self { output, listeners: Vec::new() }
    }

    pub fn listen(&mut self, script: Arc<str>, notices: Arc<Notices>) {
        self.listeners.retain(|(_, notices)| notices.ending().is_none());
        self.listeners.push((script, notices));
    }
}

/// Stands in the place of a state's output.
pub(crate) struct Tapped(pub Arc<Mutex<Tap>>);

impl Tapped {
    fn tell(&self, script: Option<&Arc<str>>, text: &str, tell: impl Fn(&mut dyn Output, &str)) {
        let tap = &mut *self.0.lock();
        tell(&mut *tap.output, text);
        for (_, notices) in tap.listeners.iter_mut().filter(|(name, _)| Some(name) == script) {
            tell(notices, &text[..text.floor_char_boundary(LINE_BYTES)]);
        }
    }
}

impl Output for Tapped {
    fn line(&mut self, script: Option<&Arc<str>>, text: &str) {
        self.tell(script, text, |output, text| output.line(script, text));
    }

    fn fault(&mut self, script: &Arc<str>, origin: &str, fault: &str) {
        self.tell(Some(script), fault, |output, fault| output.fault(script, origin, fault));
    }

    fn warning(&mut self, script: &Arc<str>, text: &str) {
        self.tell(Some(script), text, |output, text| output.warning(script, text));
    }

    fn flush(&mut self) {
        self.0.lock().output.flush();
    }
}
