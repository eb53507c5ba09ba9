//! The heap of an image, which holds the first values of its text and list globals.
//!
//! Values are copied out, so nothing later depends on a handle or a reference count from the file.

use super::ImageError::Damaged;
use super::header::ORIGINAL_MEMORY_BYTES;
use super::read::Result;
use crate::code::{put_members, take, take_members};
use crate::limits::Allowance;
use crate::{Kind, Type, Value, text};

const ENTRY_HEADER_BYTES: usize = 7;

struct Entry<'a> {
    handle: u32,
    ty: Type,
    payload: &'a [u8],
}

/// The entries of a heap, by ascending handle. Each payload has the size that its type asks for.
pub(super) struct Heap<'a>(Vec<Entry<'a>>);

impl<'a> Heap<'a> {
    pub(super) fn read(section: &'a [u8]) -> Result<Heap<'a>> {
        let mut entries = Vec::new();
        let mut rest = section;
        while !rest.is_empty() {
            let handle = (section.len() - rest.len() + 1) as u32;
            let fault = |what: &str| Damaged(format!("the heap entry with handle {handle} {what}"));
            let [size @ .., code, _, _] =
                take::<ENTRY_HEADER_BYTES>(&mut rest).ok_or_else(|| fault("is cut short"))?;
            let payload = rest.split_off(..u32::from_be_bytes(size) as usize);
            match (code, payload) {
                // Free space. The last entry claims all that is beyond the heap.
                (0, None) => break,
                (0, Some(_)) => {}
                (_, None) => return Err(fault("runs past the end of the heap")),
                (_, Some(payload)) => {
                    let ty =
                        Type::from_code(code).ok_or_else(|| fault(&format!("has unknown type {code}")))?;
                    check_payload(ty, payload).map_err(|what| fault(&what))?;
                    entries.push(Entry { handle, ty, payload });
                }
            }
        }
        Ok(Heap(entries))
    }

    /// The value for a global of type `ty` that holds this handle, which is not null.
    pub fn copy(&self, ty: Type, handle: u32, global: usize, allowance: &Allowance) -> Result<Value> {
        let fault = |what: String| Damaged(format!("global {global} {what}"));
        let entry = self
            .entry(handle)
            .ok_or_else(|| fault(format!("has handle {handle}, which is not the start of a heap entry")))?;
        if entry.ty.shape() != ty.shape() {
            return Err(fault(format!("is a {ty}, but its heap entry has type {}", entry.ty)));
        }
        allowance.spend((ENTRY_HEADER_BYTES + entry.payload.len()) as u64)?;
        if ty != Type::List {
            return Ok(entry.scalar());
        }
        let (handles, _) = entry.payload[4..].as_chunks();
        let elements = handles.iter().map(|&handle| match self.entry(u32::from_be_bytes(handle)) {
            None => Err(fault("has a list element that is null or not the start of a heap entry".into())),
            Some(Entry { ty: Type::List, .. }) => Err(fault("has a list inside its list".into())),
            Some(element) => {
                allowance.spend((ENTRY_HEADER_BYTES + element.payload.len()) as u64)?;
                Ok(element.scalar())
            }
        });
        elements.collect::<Result<_, _>>().map(Value::List)
    }

    fn entry(&self, handle: u32) -> Option<&Entry<'a>> {
        self.0.binary_search_by_key(&handle, |entry| entry.handle).ok().map(|index| &self.0[index])
    }
}

impl Entry<'_> {
    fn scalar(&self) -> Value {
        take_scalar(self.ty, &mut { self.payload }).expect("`check_payload` passed it, and it is no list")
    }
}

fn check_payload(ty: Type, payload: &[u8]) -> Result<(), String> {
    let size = payload.len() as u64;
    match ty.shape().kind() {
        Kind::Text if !payload.contains(&0) => Err("is text without a NUL".into()),
        Kind::Word if size != u64::from(ty.size()) => Err(format!("has {size} bytes, but its type is {ty}")),
        Kind::List => match payload.first_chunk().map(|&length| u64::from(u32::from_be_bytes(length))) {
            Some(length) if size == 4 + 4 * length => Ok(()),
            Some(length) => Err(format!("is a list of length {length} in {size} bytes")),
            None => Err("is a list without a length".into()),
        },
        Kind::Text | Kind::Word => Ok(()),
    }
}

/// Reads anything but a list, as it lies in a heap entry. Numbers lie the same way among the globals.
pub(super) fn take_scalar(ty: Type, rest: &mut &[u8]) -> Option<Value> {
    Some(match ty {
        Type::Integer => Value::Integer(i32::from_be_bytes(take(rest)?)),
        Type::Float => Value::Float(f32::from_be_bytes(take(rest)?)),
        Type::String => Value::String(text::decode(text::until_nul(rest)?).into()),
        Type::Key => Value::Key(text::decode(text::until_nul(rest)?).into()),
        Type::Vector => Value::Vector(take_members(rest)?),
        Type::Rotation => Value::Rotation(take_members(rest)?),
        Type::List => return None,
    })
}

/// The inverse of [`take_scalar`]. For a list it writes the length, and zeros for the handles.
pub(super) fn put_payload(bytes: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Integer(integer) => bytes.extend(integer.to_be_bytes()),
        Value::Float(float) => bytes.extend(float.to_be_bytes()),
        Value::String(text) | Value::Key(text) => bytes.extend(text.bytes().chain([0])),
        Value::Vector(members) => put_members(bytes, members),
        Value::Rotation(members) => put_members(bytes, members),
        Value::List(elements) => {
            bytes.extend((elements.len() as u32).to_be_bytes());
            bytes.resize(bytes.len() + 4 * elements.len(), 0);
        }
    }
}

/// Appends an entry for `value`, followed by those of its elements, and returns its handle.
pub(super) fn put_entry(heap: &mut Vec<u8>, value: &Value) -> u32 {
    let start = heap.len();
    heap.extend([0, 0, 0, 0, value.ty().code(), 0, 1]);
    put_payload(heap, value);
    let payload = start + ENTRY_HEADER_BYTES;
    let size = (heap.len() - payload) as u32;
    heap[start..][..4].copy_from_slice(&size.to_be_bytes());
    if let Value::List(elements) = value {
        for (index, element) in elements.iter().enumerate() {
            let handle = put_entry(heap, element);
            heap[payload + 4 + 4 * index..][..4].copy_from_slice(&handle.to_be_bytes());
        }
    }
    start as u32 + 1
}

/// Appends the entry that ends every heap.
pub(super) fn put_last_entry(heap: &mut Vec<u8>) {
    heap.extend((ORIGINAL_MEMORY_BYTES as u32).to_be_bytes());
    heap.extend([0; 3]);
}
