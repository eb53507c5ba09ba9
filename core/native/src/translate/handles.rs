//! Handles and their headers in native code: see [`lunatik_value::layout`].

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use lunatik_ir::Ty;
use lunatik_ir::native::{Callee, Context};
use lunatik_value::layout::{ADDRESS_SHIFT, COUNTED, Header};

use super::Translator;

/// A text's header may be at any address.
pub(crate) const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

pub(crate) const REFERENCES: i32 = offset_of!(Header, references) as i32;
pub(crate) const LENGTH: i32 = offset_of!(Header, length) as i32;
pub(crate) const CAPACITY: i32 = offset_of!(Header, capacity) as i32;
pub(crate) const SUMMARY: i32 = offset_of!(Header, summary) as i32;

impl Translator<'_> {
    pub fn masked(&mut self, handle: clif::Value, mask: u64) -> clif::Value {
        self.builder.ins().band_imm_s(handle, mask as i64)
    }

    pub fn header(&mut self, handle: clif::Value) -> clif::Value {
        self.builder.ins().ushr_imm_u(handle, i64::from(ADDRESS_SHIFT))
    }

    pub fn field(&mut self, header: clif::Value, field: i32) -> clif::Value {
        self.builder.ins().load(I32, UNALIGNED, header, field)
    }

    pub fn set_field(&mut self, header: clif::Value, field: i32, value: clif::Value) {
        self.builder.ins().store(UNALIGNED, value, header, field);
    }

    /// Goes on only for a counted handle, and gives its header.
    fn counted_header(&mut self, handle: clif::Value, otherwise: clif::Block) -> clif::Value {
        let is_counted = self.masked(handle, COUNTED);
        self.require(is_counted, otherwise);
        self.header(handle)
    }

    /// Goes on only for the sole handle of an object, and gives its header.
    pub fn unique_header(&mut self, handle: clif::Value, otherwise: clif::Block) -> clif::Value {
        self.counted_header(handle, otherwise);
        self.header_if_alone(handle, otherwise)
    }

    /// The same for a handle that is known to be counted.
    pub fn header_if_alone(&mut self, handle: clif::Value, otherwise: clif::Block) -> clif::Value {
        let header = self.header(handle);
        let references = self.field(header, REFERENCES);
        let is_unique = self.builder.ins().icmp_imm_u(IntCC::Equal, references, 1);
        self.require(is_unique, otherwise);
        header
    }

    fn count(&mut self, handle: clif::Value, change: i64, uncounted: clif::Block) -> clif::Value {
        let header = self.counted_header(handle, uncounted);
        let references = self.field(header, REFERENCES);
        let references = self.builder.ins().iadd_imm_s(references, change);
        self.set_field(header, REFERENCES, references);
        references
    }

    pub fn retain(&mut self, handle: clif::Value) {
        let done = self.next_block();
        self.count(handle, 1, done);
        self.jump(done, &[]);
        self.continue_in(done);
    }

    pub fn release(&mut self, handle: clif::Value, ty: Ty) {
        let (done, freeing) = (self.builder.create_block(), self.cold_block());
        let references = self.count(handle, -1, done);
        self.builder.ins().brif(references, done, &[], freeing, &[]);
        self.continue_in(freeing);
        let (name, field) = match ty {
            Ty::Text => ("free_text", offset_of!(Context, services.free_text)),
            _ => ("free_list", offset_of!(Context, services.free_list)),
        };
        self.note_callee(Callee::Service(name));
        let free = self.context_field(field);
        if self.keeps_registers {
            self.relay(free, &[handle]);
        } else {
            self.call_out(free, &[self.context, handle], &[]);
        }
        self.jump(done, &[]);
        self.continue_in(done);
    }
}
