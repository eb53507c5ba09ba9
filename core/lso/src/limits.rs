//! The limits that keep the cost of loading any image bounded.

use std::cell::Cell;

/// Makes [`Limit`] from lines of `Name = maximum, "what is counted";`.
macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident = $maximum:expr, $unit:literal;)*) => {
        /// A quantity that an image may not exceed. As an error, it says that the image does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
        #[error("more than the limit of {} {}", self.maximum(), self.unit())]
        pub enum Limit { $(#[doc = concat!("The ", $unit, ".")] $(#[$doc])* $name,)* }

        impl Limit {
            /// The largest quantity that is allowed.
            pub const fn maximum(self) -> u64 {
                match self { $(Self::$name => $maximum,)* }
            }

            const fn unit(self) -> &'static str {
                match self { $(Self::$name => $unit,)* }
            }
        }
    };
}

limits! {
    /// Whatever follows the heap counts too.
    FileBytes = 1 << 22, "bytes in an image file";
    /// They run from the header to the end of the heap.
    ImageBytes = 1 << 20, "bytes in an image";
    /// Each counts once for each table entry that names it.
    Bodies = 1 << 16, "functions and handlers";
    Parameters = 255, "parameters";
    NameBytes = 255, "bytes in a name";
    PathBytes = 4096, "bytes in a file's name";
    Imports = 1 << 15, "imported builtins";
    DeclaredEvents = 16, "events declared by glue";
    /// A heap entry or name counts each time that something refers to it.
    CopiedBytes = 1 << 24, "bytes of initial values and names";
    FrameBytes = 1 << 20, "bytes in a frame";
    /// They are the words of one frame that are parameters or that its code touches.
    LocalWords = 16_000, "words of locals in use";
    /// Untyped zeros are left out.
    OperandSlots = 30_000, "operands on the stack";
    /// Untyped zeros count.
    OperandBytes = 1 << 20, "bytes of operands on the stack";
    /// They are bytes decoded, instructions checked and slots handled, over the whole image.
    Work = 1 << 22, "units of verification work";
    /// They are the sum of [`Body::complexity`](crate::Body::complexity) over the whole image.
    Complexity = 1 << 25, "units of complexity (branches, calls and allocations times variables)";
}

impl Limit {
    pub(crate) fn check(self, quantity: impl TryInto<u64>) -> Result<(), Limit> {
        if quantity.try_into().is_ok_and(|quantity| quantity <= self.maximum()) { Ok(()) } else { Err(self) }
    }
}

/// Counts what has been spent of a limit.
pub(crate) struct Allowance(Limit, Cell<u64>);

impl Allowance {
    pub fn new(limit: Limit) -> Self {
        Self(limit, Cell::new(0))
    }

    pub fn spend(&self, units: u64) -> Result<(), Limit> {
        self.1.update(|spent| spent + units);
        self.0.check(self.1.get())
    }
}
