//! Puts compiled functions together in one mapping, which is never writable and executable at once.
//!
//! The only relocations are calls between those functions, which are relative, so the bytes would run at
//! any address.
//!
//! Saved code is copied into an anonymous mapping too. A mapping of its file could be changed after the
//! checksum, would raise SIGBUS once truncated, is refused on a `noexec` mount, and cannot merge with its
//! neighbours, so each image would count against the kernel's limit on mappings.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{Context, FinalizedRelocTarget};
use lunatik_ir::native::{Compiled, Entry, MachineCode, Role, Symbol};
use memmap2::{Mmap, MmapMut};
use rustc_hash::FxHashMap;

/// Functions start on a cache line, so that their speed does not depend on their neighbours' sizes.
const ALIGNMENT: usize = 64;

struct Call {
    at: usize,
    kind: Reloc,
    addend: i64,
    unit: usize,
}

pub(crate) struct Linker {
    bytes: Vec<u8>,
    symbols: Vec<Symbol>,
    /// Where each unit's called form starts, and last the relay.
    callees: Vec<Option<usize>>,
    calls: Vec<Call>,
}

pub(crate) struct Linked {
    mapping: Mmap,
    symbols: Vec<Symbol>,
    /// By unit, where its entered form starts.
    entries: FxHashMap<usize, usize>,
}

impl Linker {
    pub fn new(units: usize) -> Self {
        Self { bytes: Vec::new(), symbols: Vec::new(), callees: vec![None; units + 1], calls: Vec::new() }
    }

    /// Adds the function that `context` has just compiled.
    pub fn add(&mut self, role: Role, context: &Context) -> Result<(), String> {
        let code = context.compiled_code().ok_or("nothing was compiled")?;
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(code.code_buffer());
        self.symbols.push(Symbol { role, range: start..self.bytes.len() });
        match role {
            Role::Called(unit) => self.callees[unit] = Some(start),
            Role::Relay => *self.callees.last_mut().expect("the relay has a place") = Some(start),
            Role::Entered(_) => {}
        }
        for relocation in code.buffer.relocs() {
            let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else {
                return Err(format!("the code needs {:?}", relocation.target));
            };
            let unit = context.func.params.user_named_funcs()[name].index as usize;
            let at = start + relocation.offset as usize;
            self.calls.push(Call { at, kind: relocation.kind, addend: relocation.addend, unit });
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<MachineCode, String> {
        for Call { at, kind, addend, unit } in self.calls {
            let target = self.callees[unit].ok_or("a callee is missing")?;
            let distance = target as i64 + addend - at as i64;
            let field = self.bytes[at..].first_chunk_mut().ok_or("a call lies outside the code")?;
            *field = match kind {
                Reloc::X86CallPCRel4 if i32::try_from(distance).is_ok() => distance as u32,
                Reloc::Arm64Call if distance.unsigned_abs() < 1 << 27 => {
                    u32::from_le_bytes(*field) | (distance >> 2) as u32 & 0x03ff_ffff
                }
                _ => return Err(format!("cannot link {kind} over {distance} bytes")),
            }
            .to_le_bytes();
        }
        Ok(MachineCode { bytes: self.bytes, symbols: self.symbols })
    }
}

impl Linked {
    /// # Safety
    /// A [`Linker`] of this build made the bytes and their symbols, for this processor.
    pub unsafe fn map(bytes: &[u8], symbols: Vec<Symbol>) -> Result<Self, String> {
        let map = || {
            let mut mapping = MmapMut::map_anon(bytes.len())?;
            mapping.copy_from_slice(bytes);
            mapping.make_exec()
        };
        let mapping = map().map_err(|error| format!("cannot map native code: {error}"))?;
        if cfg!(target_arch = "aarch64") {
            make_visible_to_all_processors(&mapping)?;
        }
        let entry = |symbol: &Symbol| match symbol.role {
            Role::Entered(unit) => Some((unit, symbol.range.start)),
            _ => None,
        };
        Ok(Self { mapping, entries: symbols.iter().filter_map(entry).collect(), symbols })
    }
}

/// On aarch64, instruction caches do not follow stores by themselves.
fn make_visible_to_all_processors(code: &[u8]) -> Result<(), String> {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let range = code.as_ptr_range();
    // SAFETY: `code` borrows the range, so it is mapped and readable.
    unsafe { __clear_cache(range.start, range.end) }
    // Other code may have had these addresses, and another processor may have fetched some of it already.
    #[cfg(target_os = "linux")]
    for command in [
        libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE,
        libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
    ] {
        // SAFETY: the call takes no pointers.
        if unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } != 0 {
            return Err(format!("cannot make native code visible: {}", std::io::Error::last_os_error()));
        }
    }
    Ok(())
}

impl Compiled for Linked {
    fn entry(&self, unit: usize) -> Entry {
        let start = *self.entries.get(&unit).expect("the unit asked for an entry");
        // SAFETY: an entered form starts there, and was compiled with this signature.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.mapping[start..].as_ptr()) }
    }

    fn save(&self) -> Option<MachineCode> {
        Some(MachineCode { bytes: self.mapping.to_vec(), symbols: self.symbols.clone() })
    }

    fn symbols(&self) -> (usize, &[Symbol]) {
        (self.mapping.as_ptr().addr(), &self.symbols)
    }
}
