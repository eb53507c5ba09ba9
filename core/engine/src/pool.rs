//! An image's constant texts and lists. Equal constants get the same handle, so lifting a body twice
//! gives the same code and takes no more memory.

use lunatik_lso::{Type, Value};
use lunatik_value::layout::{COUNTED, ITEM_COST, KEY, LIST_COST, TEXT_COST};
use lunatik_value::{Constants, Element, Item, List, Meter, Text};
use rustc_hash::FxHashMap;

use crate::ir::Ty;
use crate::routine::Routine;

/// A constant list as the pushes that build it.
pub(crate) type Pushes = Vec<(Routine, [u64; 4])>;

/// What records may add to a pool, as a script would count it: so much, and so much for each byte of the image.
const ADMITTED_BYTES: usize = 64 * 1024;
const ADMITTED_PER_IMAGE_BYTE: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Pool {
    constants: Constants,
    texts: FxHashMap<Box<str>, u64>,
    lists: FxHashMap<Pushes, u64>,
    /// What records may still add.
    allowance: usize,
}

/// Runs work that is no script's.
pub(crate) fn unmetered<R>(work: impl FnOnce() -> R) -> R {
    Meter::new(i64::MAX, i32::MAX).install(work)
}

const FITS: &str = "an image is far smaller than the largest value";

impl Pool {
    pub fn new(image_bytes: usize) -> Self {
        Self { allowance: ADMITTED_BYTES + ADMITTED_PER_IMAGE_BYTE * image_bytes, ..Self::default() }
    }

    /// A record's text, if the pool has it or has room for it.
    pub fn admit_text(&mut self, content: &str) -> Option<u64> {
        if let Some(&handle) = self.texts.get(content) {
            return Some(handle);
        }
        self.allowance = self.allowance.checked_sub(TEXT_COST + content.len())?;
        Some(self.text(content))
    }

    /// The same for a list, whose texts must be constants of this pool already.
    pub fn admit_list(&mut self, items: &[Item]) -> Option<u64> {
        let words = |floats: &[f32]| {
            std::array::from_fn(|at| floats.get(at).map_or(0, |float| float.to_bits().into()))
        };
        let push = |item: &Item| {
            let arguments = match item.get() {
                Element::Integer(integer) => [(integer as u32).into(), 0, 0, 0],
                Element::Float(float) => words(&[float]),
                Element::String(_) | Element::Key(_) if item.bits() & COUNTED != 0 => return None,
                Element::String(_) | Element::Key(_) => [item.bits() & !KEY, 0, 0, 0],
                Element::Vector(members) => words(&members),
                Element::Rotation(members) => words(&members),
            };
            Some((push_of(item.ty()), arguments))
        };
        let pushes: Pushes = items.iter().map(push).collect::<Option<_>>()?;
        if let Some(&handle) = self.lists.get(&pushes) {
            return Some(handle);
        }
        self.allowance = self.allowance.checked_sub(LIST_COST + ITEM_COST * items.len())?;
        // SAFETY: each push was made from an item of its type, and no text is counted.
        Some(unsafe { self.list(pushes) })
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
        *self.lists.entry(pushes).or_insert_with_key(|pushes| {
            // SAFETY: each push takes over the list that the one before it gave.
            let push = |list, &(routine, [a, b, c, d]): &(Routine, [u64; 4])| unsafe {
                routine.call(&[list, a, b, c, d])[0]
            };
            // SAFETY: we own the last push's result.
            unmetered(|| self.constants.list(&unsafe { List::from_bits(pushes.iter().fold(0, push)) }))
        })
    }

    /// The members of a global's first value.
    pub fn members(&mut self, value: &Value) -> Vec<u64> {
        match value {
            Value::String(text) | Value::Key(text) => vec![self.text(text)],
            Value::List(values) => {
                vec![unmetered(|| self.constants.list(&List::from_values(values).expect(FITS)))]
            }
            words => {
                let mut members = vec![0; Ty::members(words.ty()).len()];
                crate::slots::write(&mut members, words).expect("words need no memory");
                members
            }
        }
    }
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
