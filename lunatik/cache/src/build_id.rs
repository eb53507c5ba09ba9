//! The identity of this very build: the hash that the linker gave the object which holds the engine.
//!
//! Native code has the engine's layouts and routine numbers built in, and those can change with no change
//! of version. The id is read from memory, since the file may have been replaced since it was started.

#[cfg(not(target_os = "linux"))]
pub(crate) fn find() -> Option<Vec<u8>> {
    None
}

#[cfg(target_os = "linux")]
pub(crate) fn find() -> Option<Vec<u8>> {
    use std::ffi::{c_int, c_void};
    use std::slice::from_raw_parts;

    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays loaded during this call, and `found` is `find`'s.
        let (base, segments, found) = unsafe {
            let segments = from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr as usize, segments, &mut *found.cast::<Option<Vec<u8>>>())
        };
        let of_type = |kind| {
            let chosen = segments.iter().filter(move |segment| segment.p_type == kind);
            chosen
                .map(|it| (base.wrapping_add(it.p_vaddr as usize), it.p_memsz as usize, it.p_align as usize))
        };
        let is_loaded = |address: usize| {
            of_type(libc::PT_LOAD).any(|(start, size, _)| (start..start + size).contains(&address))
        };
        if !is_loaded((lunatik_engine::Program::compile_hot as *const ()).addr()) {
            return 0;
        }
        *found = of_type(libc::PT_NOTE).filter(|note| is_loaded(note.0)).find_map(|(start, size, align)| {
            // SAFETY: the notes lie in a loaded segment, and nothing writes to them.
            let notes = unsafe { from_raw_parts(std::ptr::with_exposed_provenance(start), size) };
            among_notes(notes, align.max(4)).map(<[u8]>::to_vec)
        });
        1
    }

    let mut found = None::<Vec<u8>>;
    // SAFETY: `visit` takes the pointer for what it is, and does not keep it.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

#[cfg(target_os = "linux")]
fn among_notes(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    const HEADER_BYTES: usize = 12;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_end, size, kind) = (HEADER_BYTES + word(0)?, word(4)?, word(8)?);
        let start = name_end.next_multiple_of(alignment);
        if kind == NT_GNU_BUILD_ID && notes.get(HEADER_BYTES..name_end)? == b"GNU\0" {
            return notes.get(start..start + size).filter(|id| !id.is_empty());
        }
        notes = notes.get((start + size).next_multiple_of(alignment)..)?;
    }
}
