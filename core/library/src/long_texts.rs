//! A list may hold one long text many times, and its memory counts once. So must the work on it.

use std::collections::HashMap;

use lunatik_value::{Element, Item, Result, Text, ensure_scratch, spend_fuel};

/// Reading a shorter text again costs about as much as looking it up.
const LONG_BYTES: usize = 256;

/// What one item takes in a table that grows by doubling.
const ENTRY_BYTES: usize = 64;

/// The item's text, if it is a long one.
#[inline(always)]
pub(crate) fn long_text(item: &Item) -> Option<&Text> {
    match item.get() {
        Element::String(text) | Element::Key(text) if text.len() > LONG_BYTES => Some(text),
        _ => None,
    }
}

/// Fails unless the host can spare the tables that the long texts among `items` may need.
#[inline]
pub(crate) fn ensure_memo(items: &[Item]) -> Result<()> {
    ensure_scratch(ENTRY_BYTES * items.len())
}

/// What has been worked out for each long text, by its address. The texts must outlive it.
#[derive(Default)]
pub(crate) struct Memo<T>(HashMap<*const u8, T>);

impl<T: Copy> Memo<T> {
    pub fn get(&mut self, text: &Text, work_out: impl FnOnce() -> T) -> T {
        spend_fuel(32);
        *self.0.entry(text.as_ptr()).or_insert_with(work_out)
    }
}
