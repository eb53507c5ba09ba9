//! Gives a public type the methods of the inner one that it wraps.

/// Each declaration becomes a method that calls the one of that name on `self.inner`.
/// After `=>` comes a function that makes the public type of the inner one's result.
macro_rules! forward {
    ($($(#[$attribute:meta])* pub fn $name:ident(&self $(, $argument:ident: $ty:ty)*) $(-> $result:ty)? $(=> $wrap:expr)?;)*) => {$(
        $(#[$attribute])*
        #[inline(always)]
        pub fn $name(&self $(, $argument: $ty)*) $(-> $result)? {
            self.inner.$name($($argument),*)$(.map($wrap))?
        }
    )*};
}

pub(crate) use forward;
