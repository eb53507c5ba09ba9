//! Fields that most owners leave at their defaults, and that cost one word until then.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// Reading it gives the defaults until it is first written, which allocates it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sparse<T>(Option<Box<T>>);

/// A type with one shared default value.
pub trait Blank: Default + 'static {
    fn blank() -> &'static Self;
}

macro_rules! blank {
    ($ty:ty) => {
        impl crate::sparse::Blank for $ty {
            #[inline]
            fn blank() -> &'static Self {
                static BLANK: std::sync::LazyLock<$ty> = std::sync::LazyLock::new(<$ty>::default);
                &BLANK
            }
        }
    };
}
pub(crate) use blank;

impl<T> Sparse<T> {
    /// The fields, if any has been written.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.0.as_deref_mut()
    }

    /// Frees the fields, if they have their defaults again.
    pub fn clear_if(&mut self, is_blank: impl FnOnce(&T) -> bool) {
        self.0.take_if(|fields| is_blank(fields));
    }

    /// Its box, and what `inner` says that the fields keep allocated.
    pub(crate) fn heap_bytes(&self, inner: impl FnOnce(&T) -> usize) -> usize {
        self.get().map_or(0, |fields| size_of::<T>() + inner(fields))
    }
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Blank> Deref for Sparse<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get().unwrap_or_else(|| T::blank())
    }
}

impl<T: Blank> DerefMut for Sparse<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
