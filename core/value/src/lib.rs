//! LSL's texts and lists: counted references with value semantics, changed in place when unique.
//!
//! Every value is one 64-bit *handle*, whose bits are in [`layout`]. Counts are not atomic, so a value
//! belongs to one script; what crosses to a host or another script is a plain [`lunatik_lso::Value`].
//! All growth is charged to the running script's [`Meter`] before anything is allocated.

#[cfg(target_endian = "big")]
compile_error!("short texts are read in place from their handles, which needs a little-endian processor");

/// Implements ownership for a type that is one handle and has a function `free`. `$content` is what it shows.
macro_rules! owns_handle {
    ($ty:ident, $content:ident) => {
        impl $ty {
            /// Takes over a handle.
            ///
            /// # Safety
            /// The caller owns `bits`, a handle of this type, and gives it up.
            #[inline(always)]
            pub unsafe fn from_bits(bits: u64) -> Self {
                Self(bits, PhantomData)
            }

            /// Gives the handle to the caller, who then owns its reference.
            #[inline(always)]
            pub fn into_bits(self) -> u64 {
                std::mem::ManuallyDrop::new(self).0
            }
        }

        impl Drop for $ty {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: it owns its handle.
                unsafe {
                    if layout::release(self.0) {
                        Self::free(self.0);
                    }
                }
            }
        }

        impl Clone for $ty {
            #[inline(always)]
            fn clone(&self) -> Self {
                // SAFETY: it owns its handle.
                unsafe { layout::retain_checked(self.0) };
                Self(self.0, PhantomData)
            }
        }

        impl std::fmt::Debug for $ty {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.$content().fmt(out)
            }
        }
    };
}

mod block;
mod bytes;
mod cache;
mod constants;
mod item;
pub mod layout;
mod list;
mod meter;
mod packet;
mod text;
pub mod usual;

pub use block::{keep_no_blocks, live_objects};
pub use bytes::{CHUNK, begins_with, places_in_chunk};
pub use constants::Constants;
pub use item::borrowed::{LONG_TEXT, ListRef, ValueRef};
pub use item::{Element, Item};
pub use list::{Filler, List};
pub use meter::{
    Balance, Meter, OutOfMemory, Result, count_allocated, count_freed, ensure_available, ensure_scratch,
    ensure_under_cap, spend_fuel, spend_on_bytes, spend_on_items,
};
pub use packet::Packet;
pub use text::{Padded, Text, Writer};
