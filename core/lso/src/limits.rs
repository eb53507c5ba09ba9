//! The limits that keep the cost of loading any image bounded.

/// A quantity that an image may not exceed. As an error, it says that the image does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("more than the limit of {} {}", self.maximum(), self.unit())]
pub enum Limit {
    /// The whole file, with whatever follows the heap.
    FileBytes,
    /// From the header to the end of the heap.
    ImageBytes,
    /// Functions and handlers, counted once for each table entry.
    Bodies,
    /// The parameters of one function.
    Parameters,
    /// One name.
    NameBytes,
    /// The name of one source file.
    PathBytes,
    /// The builtins that a trailer imports.
    Imports,
    /// The events that a trailer declares.
    DeclaredEvents,
    /// Heap entries and names, counted each time that something refers to them.
    CopiedBytes,
    /// The parameters and locals of one body.
    FrameBytes,
    /// The words of one frame that are parameters or that its code touches.
    LocalWords,
    /// The operands at any one step, leaving out untyped zeros.
    OperandSlots,
    /// The operands at any one step, with untyped zeros.
    OperandBytes,
    /// Bytes decoded, instructions checked and slots handled, over the whole image.
    Work,
    /// The sum of [`Body::complexity`](crate::Body::complexity) over the whole image.
    Complexity,
}

impl Limit {
    /// The largest quantity that is allowed.
    pub const fn maximum(self) -> u64 {
        match self {
            Limit::FileBytes | Limit::Work => 1 << 22,
            Limit::ImageBytes | Limit::FrameBytes | Limit::OperandBytes => 1 << 20,
            Limit::Bodies => 1 << 16,
            Limit::Parameters | Limit::NameBytes => 255,
            Limit::PathBytes => 4096,
            Limit::Imports => 1 << 15,
            Limit::DeclaredEvents => 16,
            Limit::CopiedBytes => 1 << 24,
            Limit::LocalWords => 16_000,
            Limit::OperandSlots => 30_000,
            Limit::Complexity => 1 << 25,
        }
    }

    const fn unit(self) -> &'static str {
        match self {
            Limit::FileBytes => "bytes in an image file",
            Limit::ImageBytes => "bytes in an image",
            Limit::Bodies => "functions and handlers",
            Limit::Parameters => "parameters",
            Limit::NameBytes => "bytes in a name",
            Limit::PathBytes => "bytes in a file's name",
            Limit::Imports => "imported builtins",
            Limit::DeclaredEvents => "events declared by glue",
            Limit::CopiedBytes => "bytes of initial values and names",
            Limit::FrameBytes => "bytes in a frame",
            Limit::LocalWords => "words of locals in use",
            Limit::OperandSlots => "operands on the stack",
            Limit::OperandBytes => "bytes of operands on the stack",
            Limit::Work => "units of verification work",
            Limit::Complexity => "units of complexity (branches, calls and allocations times variables)",
        }
    }

    pub(crate) fn check(self, quantity: impl TryInto<u64>) -> Result<(), Limit> {
        if quantity.try_into().is_ok_and(|quantity| quantity <= self.maximum()) { Ok(()) } else { Err(self) }
    }
}
