//! Gives a public type the methods of the inner one that it wraps.

/// Each declaration becomes a method that calls the one of that name on `self.inner`.
macro_rules! forward {
    ($($(#[$attribute:meta])* pub fn $name:ident(&self $(, $argument:ident: $ty:ty)*) $(-> $result:ty)?;)*) => {$(
        $(#[$attribute])*
        #[inline(always)]
        pub fn $name(&self $(, $argument: $ty)*) $(-> $result)? {
            self.inner.$name($($argument),*)
        }
    )*};
}

pub(crate) use forward;
