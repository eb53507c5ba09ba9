//! A script that has been compiled once, for any number of instances.

use std::ffi::{c_char, c_int, c_void};

use lunatik::{Dialect, Error, Language, Linker, Module};

use crate::engine::lunatik_Engine;
use crate::growable::{self, Growable};
use crate::handle::{self, borrow, put};
use crate::linker::lunatik_Linker;
use crate::scripts::{include_folder, source};
use crate::status::{Failure, LUNATIK_ERRSYNTAX, Outcome, items, report, text};

/// The behaviour of the engine that Second Life runs today.
pub const LUNATIK_DIALECT_MONO: c_int = 0;
/// The behaviour of the original engine, quirks included.
pub const LUNATIK_DIALECT_LSO: c_int = 1;

/// A compiled and verified script. Its instances, in all states of its engine, share its native code.
/// Any thread may use it. lunatik_module_delete frees it.
pub struct lunatik_Module(pub(crate) Module);

/// How source is compiled. A field that is zero has its default.
#[repr(C)]
pub struct lunatik_Language {
    /// sizeof(lunatik_Language).
    size: usize,
    /// LUNATIK_DIALECT_MONO or LUNATIK_DIALECT_LSO.
    dialect: c_int,
    /// The folders from which the source may include files. By default it includes none.
    include_folders: *const *const c_char,
    include_folder_count: usize,
    /// Macros, each as "NAME=REPLACEMENT", or as "NAME" for 1.
    defines: *const *const c_char,
    define_count: usize,
}

// SAFETY: `size` is first, and the other fields are numbers and pointers.
unsafe impl Growable for lunatik_Language {
    const NAME: &str = "lunatik_Language";
}

impl lunatik_Language {
    /// # Safety
    /// Each array is null, or has as many strings as its count says.
    unsafe fn read(&self) -> Outcome<Language> {
        let dialect = match self.dialect {
            LUNATIK_DIALECT_MONO => Dialect::Mono,
            LUNATIK_DIALECT_LSO => Dialect::Lso,
            other => return Err(Failure::argument(format!("{other} is not a dialect"))),
        };
        let split = |define: &str| {
            let (name, replacement) = define.split_once('=').unwrap_or((define, "1"));
            (name.into(), replacement.into())
        };
        // SAFETY: the caller's promise.
        unsafe {
            let folders = items(self.include_folders, self.include_folder_count, "the array of folders")?;
            let defines = items(self.defines, self.define_count, "the array of macros")?;
            Ok(Language {
                dialect,
                include_folders: folders.iter().map(|&it| include_folder(it)).collect::<Outcome<_>>()?,
                defines: defines.iter().map(|&it| text(it, "a macro").map(split)).collect::<Outcome<_>>()?,
            })
        }
    }
}

/// Compiles `size` bytes of LSL source, or verifies an image if `name` ends in ".lso". `name` is what errors and
/// faults call the file. `linker` and `language` may be NULL. If the source has errors, the message's first line is
/// "NAME:LINE:COLUMN: " and the first of them, and the rest shows them all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_module_compile(
    engine: *const lunatik_Engine,
    linker: *const lunatik_Linker,
    name: *const c_char,
    bytes: *const c_void,
    size: usize,
    language: *const lunatik_Language,
    module: *mut *mut lunatik_Module,
) -> c_int {
    // SAFETY: the caller passes handles, a string, that many bytes, a language and a place for the handle.
    unsafe {
        handle::create(module, || {
            let (engine, empty) = (&borrow(engine, "the engine")?.0, Linker::new());
            let linker = linker.as_ref().map_or(&empty, |linker| &linker.declared);
            let (source, language) = (source(name, bytes, size)?, growable::read(language)?.read()?);
            match Module::from_source(engine, linker, &source, &language) {
                Err(Error::Compile { summary, rendered }) => {
                    Err(Failure::new(LUNATIK_ERRSYNTAX, format!("{summary}\n{rendered}")))
                }
                compiled => Ok(lunatik_Module(compiled?)),
            }
        })
    }
}

/// Gives the module's image, which lunatik_module_compile takes back under a name that ends in ".lso". The bytes are
/// valid until the handle is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_module_image(
    module: *const lunatik_Module,
    bytes: *mut *const c_void,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller passes a module and places for the results.
    report(|| unsafe {
        let image = borrow(module, "the module")?.0.program().image().bytes();
        put(bytes, image.as_ptr().cast(), "the place for the image")?;
        put(size, image.len(), "the place for the size")
    })
}

/// Frees the handle. The module's instances run on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lunatik_module_delete(module: *mut lunatik_Module) {
    // SAFETY: the caller gives up its handle.
    unsafe { handle::delete(module) }
}
