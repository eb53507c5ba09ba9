//! The native tier: the IR compiled by Cranelift, for x86-64 and aarch64.
//!
//! A unit is compiled in up to two forms. Its *called* form is `(context, fuel, stack, arguments) ->
//! (fuel, results)`, for calls from other native code. Its *entered* form takes an interpreter's frame at
//! any site, which is how a script comes back after a stop. Either form stops by writing its live values to
//! a frame and returning; see [`lunatik_ir::native`].

mod link;
mod listing;
mod translate;

use std::sync::{Arc, OnceLock};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use lunatik_ir::native::{Compiled, Compiler, Disassembly, MachineCode, Role, Unit};

use link::{Linked, Linker};
use listing::Noted;
use translate::Batch;

/// The native tier, if there is one for this processor. It sets Cranelift up only when first used.
pub fn compiler() -> Option<Arc<dyn Compiler>> {
    cfg!(any(target_arch = "x86_64", target_arch = "aarch64")).then(|| Arc::new(Cranelift) as _)
}

/// The largest native frame. The virtual machine's limit on a unit's registers should keep each one far below it.
const LARGEST_FRAME_BYTES: u32 = 8 * 1024;

struct Cranelift;

fn isa() -> Result<&'static dyn TargetIsa, String> {
    static ISA: OnceLock<Result<OwnedTargetIsa, String>> = OnceLock::new();
    ISA.get_or_init(host_isa).as_deref().map_err(String::clone)
}

fn host_isa() -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    let choices = [
        ("opt_level", "speed"),
        ("enable_verifier", verifies),
        ("unwind_info", "false"),
        ("preserve_frame_pointers", "true"),
        // Or a frame that is larger than a page could step over the guard below a host's small stack.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    for (name, value) in choices {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

/// Compiles and links a batch. For a listing, `noted` gets an entry for each symbol.
fn build(units: &[Unit], mut noted: Option<&mut Vec<Noted>>) -> Result<MachineCode, String> {
    let isa = isa()?;
    let batch = Batch::new(isa, units, noted.is_some());
    let (mut context, mut scratch) = (cranelift_codegen::Context::new(), FunctionBuilderContext::new());
    let mut linker = Linker::new(units.len());
    let forms = units.iter().enumerate().flat_map(|(index, unit)| {
        [unit.called_as.map(|_| Role::Called(index)), unit.is_entered.then_some(Role::Entered(index))]
    });
    for role in [Role::Relay].into_iter().chain(forms.flatten()) {
        context.clear();
        let notes = batch.translate(role, &mut context.func, &mut scratch);
        context.compile(isa, &mut ControlPlane::default()).map_err(|error| format!("{:?}", error.inner))?;
        let layout = context.compiled_code().and_then(|code| code.buffer.frame_layout());
        if layout.is_none_or(|it| it.frame_to_fp_offset > LARGEST_FRAME_BYTES) {
            return Err(format!("a frame would take more than {LARGEST_FRAME_BYTES} bytes of the stack"));
        }
        linker.add(role, &context)?;
        noted.iter_mut().for_each(|noted| noted.push(Noted::new(&context, &notes)));
    }
    linker.finish()
}

// SAFETY: the translation follows the IR and the engine's contract, and the tests compare the tiers.
unsafe impl Compiler for Cranelift {
    fn compile(&self, units: &[Unit]) -> Result<Box<dyn Compiled>, String> {
        let code = build(units, None)?;
        // SAFETY: these are the functions that were just compiled, with their calls resolved.
        Ok(Box::new(unsafe { Linked::map(&code.bytes, code.symbols) }?))
    }

    fn disassemble(&self, units: &[Unit]) -> Result<Vec<Disassembly>, String> {
        let mut notes = Vec::new();
        let MachineCode { bytes, symbols } = build(units, Some(&mut notes))?;
        Ok(notes.iter().zip(symbols).map(|(noted, symbol)| noted.disassemble(symbol, &bytes)).collect())
    }

    fn target(&self) -> Option<String> {
        let isa = isa().ok()?;
        let features: Vec<_> = isa.isa_flags().iter().map(ToString::to_string).collect();
        Some(format!("{}\n{}{}", isa.triple(), isa.flags(), features.join(" ")))
    }

    unsafe fn restore(&self, code: &MachineCode) -> Result<Box<dyn Compiled>, String> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Linked::map(&code.bytes, code.symbols.clone()) }?))
    }
}
