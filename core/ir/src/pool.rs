//! An image's constant texts and lists. Equal constants get the same handle, so lifting a body twice
//! gives the same code and takes no more memory.

use lunatik_lso::{Type, Value};
use lunatik_value::layout::{COUNTED, ITEM_COST, LIST_COST, TEXT_COST};
use lunatik_value::{Constants, Element, Item, List, Meter, Text};
use rustc_hash::FxHashMap;

use crate::routine::Routine;
use crate::ty::Ty;

/// A constant list as the pushes that build it.
pub(crate) type Pushes = Vec<(Routine, [u64; 4])>;

/// A list by the type and bits of each item, where a text is its constant's handle.
type Content = Vec<(Type, [u32; 4])>;

/// What records may add to a pool, as a script would count it: so much, and so much for each byte of the image.
const ADMITTED_BYTES: usize = 64 * 1024;
const ADMITTED_PER_IMAGE_BYTE: usize = 4;

/// The most that a text counts which the optimiser works out.
pub(crate) const LARGEST_FOLDED_BYTES: usize = 128;

pub(crate) fn admitted_bytes(image_bytes: usize) -> usize {
    ADMITTED_BYTES + ADMITTED_PER_IMAGE_BYTE * image_bytes
}

#[derive(Debug, Default)]
pub(crate) struct Pool {
    constants: Constants,
    texts: FxHashMap<Box<str>, u64>,
    lists: FxHashMap<Content, u64>,
    /// What records may still add.
    allowance: usize,
}

/// Runs work that is no script's.
pub fn unmetered<R>(work: impl FnOnce() -> R) -> R {
    Meter::new(i64::MAX, i32::MAX).install(work)
}

const FITS: &str = "an image is far smaller than the largest value";

impl Pool {
    pub fn new(image_bytes: usize) -> Self {
        Self { allowance: admitted_bytes(image_bytes), ..Self::default() }
    }

    /// A record's text, if the pool has it or its allowance covers it.
    pub fn admit_text(&mut self, content: &str) -> Option<u64> {
        if !self.texts.contains_key(content) {
            self.allowance = self.allowance.checked_sub(TEXT_COST + content.len())?;
        }
        Some(self.text(content))
    }

    /// The same for a list, whose texts must be constants of this pool already.
    pub fn admit_list(&mut self, list: &List) -> Option<u64> {
        let content = content_of(list)?;
        if !self.lists.contains_key(&content) {
            self.allowance = self.allowance.checked_sub(LIST_COST + ITEM_COST * list.len())?;
        }
        Some(*self.lists.entry(content).or_insert_with(|| self.constants.list(list)))
    }

    pub fn text(&mut self, content: &str) -> u64 {
        if let Some(&handle) = self.texts.get(content) {
            return handle;
        }
        let handle = unmetered(|| self.constants.text(&Text::new(content).expect(FITS)));
        self.texts.insert(content.into(), handle);
        handle
    }

    /// # Safety
    /// Each push has the arguments that its routine takes after the list, with texts from this pool.
    pub unsafe fn list(&mut self, pushes: Pushes) -> u64 {
        // SAFETY: each push takes over the list that the one before it gave.
        let push = |list, (routine, [a, b, c, d]): (Routine, [u64; 4])| unsafe {
            routine.call(&[list, a, b, c, d])[0]
        };
        unmetered(|| {
            // SAFETY: we own the last push's result.
            let list = unsafe { List::from_bits(pushes.into_iter().fold(0, push)) };
            let content = content_of(&list).expect("its texts are constants");
            *self.lists.entry(content).or_insert_with(|| self.constants.list(&list))
        })
    }

    /// The members of a global's first value.
    pub fn members(&mut self, value: &Value) -> Vec<u64> {
        match value {
            Value::String(text) | Value::Key(text) => vec![self.text(text)],
            Value::List(values) => {
                let push = |value: &Value| {
                    let members = self.members(value);
                    (push_of(value.ty()), std::array::from_fn(|at| members.get(at).copied().unwrap_or(0)))
                };
                let pushes = values.iter().map(push).collect();
                // SAFETY: each push is that of its value's type, and the texts are this pool's.
                vec![unsafe { self.list(pushes) }]
            }
            words => {
                let mut members = vec![0; Ty::members(words.ty()).len()];
                crate::slots::write(&mut members, words).expect("words need no memory");
                members
            }
        }
    }
}

/// `None` if it holds a text that is no constant.
fn content_of(list: &List) -> Option<Content> {
    let words = |floats: &[f32]| std::array::from_fn(|at| floats.get(at).map_or(0, |float| float.to_bits()));
    let content = |item: &Item| match item.get() {
        Element::Vector(members) => Some((item.ty(), words(&members))),
        Element::Rotation(members) => Some((item.ty(), words(&members))),
        _ if item.bits() & COUNTED != 0 => None,
        _ => Some((item.ty(), [item.bits() as u32, (item.bits() >> 32) as u32, 0, 0])),
    };
    list.iter().map(content).collect()
}

/// The routine that adds a value of that static type to a list.
pub(crate) fn push_of(ty: Type) -> Routine {
    match ty {
        Type::Integer => Routine::PushInteger,
        Type::Float => Routine::PushFloat,
        Type::String => Routine::PushString,
        Type::Key => Routine::PushKey,
        Type::Vector => Routine::PushVector,
        Type::Rotation => Routine::PushRotation,
        Type::List => Routine::AppendList,
    }
}
