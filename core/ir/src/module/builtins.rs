//! The builtins that an image calls, numbered, so that a host call finds all that it needs with one index.

use std::ptr::NonNull;

use lunatik_lso::{Builtin, BuiltinRef, Image, Signature, Type};

use super::Module;
use crate::ty::Ty;

/// A builtin that a module calls.
pub struct Callable {
    /// Which one it is.
    pub builtin: BuiltinRef,
    /// The type of its result.
    pub result: Option<Type>,
    /// Whether it has a forced delay.
    pub has_delay: bool,
    /// Whether it has none, and takes no text or list.
    pub is_simple: bool,
    /// The members of its arguments that are texts or lists, each with its place.
    pub handles: Box<[(u32, Ty)]>,
    signature: NonNull<Signature>,
}

// SAFETY: the pointer stands for a shared reference.
unsafe impl Send for Callable {}
// SAFETY: likewise.
unsafe impl Sync for Callable {}

impl Callable {
    /// Its name and types.
    #[inline(always)]
    pub fn signature(&self) -> &Signature {
        // SAFETY: it is static, or in a vector of the image, which the module keeps beside this and never changes.
        unsafe { self.signature.as_ref() }
    }
}

/// An image's imports, and then those builtins. The image must be kept beside the result.
pub(super) fn callables(image: &Image, builtins: &[Builtin]) -> Box<[Callable]> {
    let describe = |builtin| {
        let signature = image.builtin_signature(builtin);
        let members = (0..).zip(Ty::flatten(signature.parameters.iter().copied()));
        let handles: Box<[_]> = members.filter(|(_, ty)| ty.is_handle()).collect();
        let has_delay =
            matches!(builtin, BuiltinRef::Standard(it) if it.delay_seconds(image.dialect()) > 0.0);
        let (result, is_simple) = (signature.result, !has_delay && handles.is_empty());
        Callable { builtin, result, has_delay, is_simple, handles, signature: signature.into() }
    };
    let imports = (0..image.imports().len()).map(|index| BuiltinRef::Import(index as u16));
    imports.chain(builtins.iter().copied().map(BuiltinRef::Standard)).map(describe).collect()
}

impl Module {
    /// Every builtin that it calls, at the index that a [`Request::Builtin`](crate::Request::Builtin) has.
    #[inline(always)]
    pub fn callables(&self) -> &[Callable] {
        &self.callables
    }

    pub(crate) fn callable_index(&self, builtin: BuiltinRef) -> u32 {
        let position = |it| self.builtins.binary_search(&it).expect("a body that can run calls it");
        match builtin {
            BuiltinRef::Import(index) => index.into(),
            BuiltinRef::Standard(builtin) => (self.image().imports().len() + position(builtin)) as u32,
        }
    }
}
