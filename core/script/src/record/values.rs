//! A script's own values in a record. An object that several hold is written once, and a constant is
//! marked as one, so the values that are read back count as much memory as those that were written.

use std::mem::ManuallyDrop;

use lunatik_ir::{Module, Ty, as_float};
use lunatik_lso::Type;
use lunatik_value::layout::{self, ADDRESS, BOXED, COUNTED, FLOATS, ITEM_COST, LIST_COST, TEXT_COST};
use lunatik_value::{Constants, Element, Item, List, OutOfMemory, Text};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bytes::{Input, Put};
use super::{RestoreError, Result, tag};

/// So many objects are numbered with no allocation and no hashing.
const FEW: usize = 8;
/// How far reading goes beyond the memory limit, so that an error can say how much is needed.
pub(super) const OVERRUN_BYTES: i64 = 16 << 20;

/// The numbers of the objects that are written, by address.
#[derive(Default)]
pub(super) struct Numbers {
    first: SmallVec<[u64; FEW]>,
    rest: FxHashMap<u64, usize>,
}

impl Numbers {
    /// Writes a reference to the object, if it has a number.
    #[inline]
    pub fn refer(&self, out: &mut Vec<u8>, ty: Type, address: u64) -> bool {
        let found = self.first.iter().position(|&known| known == address);
        let Some(number) = found.or_else(|| self.rest.get(&address).copied()) else { return false };
        out.push(ty.code() | tag::REFERENCE);
        out.number(number as u64);
        true
    }

    #[inline]
    pub fn add(&mut self, address: u64) {
        if self.first.len() < FEW {
            self.first.push(address);
        } else {
            self.rest.insert(address, FEW + self.rest.len());
        }
    }
}

/// Where a value is, which says whether it may be met again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    /// A global or a list, which has a reference of its own.
    Owner,
    /// One reference may stand at several of a frame's positions.
    Frame,
    /// Its vectors and rotations are part of it.
    ConstantList,
}

/// Writes a script's own values.
impl Numbers {
    /// # Safety
    /// `bits` is a live value of that type, and stays so as long as the numbers.
    #[inline]
    pub unsafe fn slot(&mut self, out: &mut Vec<u8>, ty: Ty, bits: u64, holder: Holder) {
        // SAFETY: the caller's promise; the handles are only borrowed.
        unsafe {
            match ty {
                Ty::Text => self.item(out, &ManuallyDrop::new(Item::text(Text::from_bits(bits))), holder),
                Ty::List => self.list(out, bits, holder),
                Ty::Double => match as_float(f64::from_bits(bits)) {
                    Some(float) => self.slot(out, Ty::Float, float.to_bits().into(), holder),
                    None => {
                        out.push(Type::Float.code() | tag::DOUBLE);
                        out.extend_from_slice(&bits.to_le_bytes());
                    }
                },
                // A word has no type, so it takes the shorter form.
                _ if (-1 << 27..1 << 27).contains(&(bits as i32)) => {
                    out.push(Type::Integer.code());
                    out.integer(bits as i32);
                }
                _ => {
                    out.push(Type::Float.code());
                    out.extend_from_slice(&(bits as u32).to_le_bytes());
                }
            }
        }
    }

    /// Writes a reference, or a tag and then the content.
    ///
    /// # Safety
    /// The handle is alive.
    #[inline]
    unsafe fn object(
        &mut self,
        out: &mut Vec<u8>,
        (ty, bits, holder): (Type, u64, Holder),
        content: impl FnOnce(&mut Self, &mut Vec<u8>),
    ) {
        let is_part = holder == Holder::ConstantList && matches!(ty, Type::Vector | Type::Rotation);
        // SAFETY: the caller's promise.
        let is_alone = holder == Holder::Owner && unsafe { layout::is_unique(bits) };
        if bits & BOXED == 0 || is_part || is_alone {
            out.push(ty.code());
            content(self, out);
        } else if !self.refer(out, ty, bits & ADDRESS) {
            out.push(ty.code() | tag::NUMBERED | if bits & COUNTED == 0 { tag::CONSTANT } else { 0 });
            content(self, out);
            self.add(bits & ADDRESS);
        }
    }

    fn item(&mut self, out: &mut Vec<u8>, item: &Item, holder: Holder) {
        let content = |_: &mut Self, out: &mut Vec<u8>| match item.get() {
            Element::Integer(integer) => out.integer(integer),
            Element::Float(float) => out.floats(&[float]),
            Element::String(text) | Element::Key(text) => out.text(text),
            Element::Vector(members) => out.floats(&members),
            Element::Rotation(members) => out.floats(&members),
        };
        // SAFETY: the item is borrowed.
        unsafe { self.object(out, (item.ty(), item.bits(), holder), content) }
    }

    /// # Safety
    /// `bits` is a live list.
    unsafe fn list(&mut self, out: &mut Vec<u8>, bits: u64, holder: Holder) {
        // SAFETY: the caller's promise; the handle is only borrowed.
        unsafe {
            let list = ManuallyDrop::new(List::from_bits(bits));
            self.object(out, (Type::List, bits, holder), |writer, out| {
                let holder = if bits & COUNTED == 0 { Holder::ConstantList } else { Holder::Owner };
                out.number(list.len() as u64);
                list.iter().for_each(|item| writer.item(out, item, holder));
            });
        }
    }
}

#[derive(Clone)]
enum Object {
    Item(Item),
    List(List),
}

/// Makes values, under a meter with [`OVERRUN_BYTES`] more than the limit.
pub(super) struct Reader<'a> {
    module: &'a Module,
    limit: u32,
    numbered: SmallVec<[Object; FEW]>,
    /// The constants that the module's pool cannot take. It comes after `numbered`, whose objects refer to it.
    own: Option<Box<Constants>>,
    /// How much more of them there may be, as a script would count it.
    own_allowance: usize,
}

/// A tag's type, and the rest of it.
#[inline]
pub(super) fn read_tag(input: &mut Input) -> Result<(Type, u8)> {
    let byte = input.byte()?;
    let ty = Type::from_code(byte & tag::TYPE).ok_or_else(|| input.damaged("a value has no type"))?;
    Ok((ty, byte & !tag::TYPE))
}

impl<'a> Reader<'a> {
    /// It may keep `own_allowance` bytes of constants if other records have filled the module's pool. The script
    /// must then own [them](Self::take_constants).
    pub fn new(module: &'a Module, limit: u32, own_allowance: usize) -> Self {
        Self { module, limit, numbered: SmallVec::new(), own: None, own_allowance }
    }

    /// Ends the reading.
    pub fn take_constants(&mut self) -> Option<Box<Constants>> {
        self.numbered.clear();
        self.own.take()
    }

    fn own_constants(&mut self, bytes: usize) -> Option<&mut Constants> {
        self.own_allowance = self.own_allowance.checked_sub(bytes)?;
        Some(self.own.get_or_insert_default())
    }

    /// Past every allowance, it is an ordinary value.
    fn constant_text(&mut self, content: &str) -> lunatik_value::Result<Text> {
        if let Some(pooled) = self.module.constant_text(content) {
            return Ok(pooled);
        }
        let text = Text::new(content)?;
        let own = self.own_constants(TEXT_COST + content.len()).map(|own| own.text(&text));
        // SAFETY: a constant needs no owner, and the script keeps these.
        Ok(own.map_or(text, |handle| unsafe { Text::from_bits(handle) }))
    }

    fn constant_list(&mut self, list: List) -> List {
        // The module's lists must not refer to what a script owns.
        if let Some(pooled) = self.own.is_none().then(|| self.module.constant_list(&list)).flatten() {
            return pooled;
        }
        let is_counted_text = |item: &Item| item.bits() & (COUNTED | FLOATS) == COUNTED;
        if list.iter().any(is_counted_text) {
            return list;
        }
        let own = self.own_constants(LIST_COST + ITEM_COST * list.len()).map(|own| own.list(&list));
        // SAFETY: as for a text. The constants in it are the script's or its module's, which outlives it.
        own.map_or(list, |handle| unsafe { List::from_bits(handle) })
    }

    /// A value of that type, which the caller then owns. `None` if the record has one of another type.
    #[inline]
    pub fn slot(&mut self, input: &mut Input, wanted: Ty) -> Result<Option<u64>> {
        let word = |bits: u32| match wanted {
            Ty::Double => f64::from(f32::from_bits(bits)).to_bits(),
            _ => bits.into(),
        };
        Ok(match (read_tag(input)?, wanted) {
            ((Type::Integer, 0), _) if !wanted.is_handle() => Some(word(input.integer()? as u32)),
            ((Type::Float, 0), _) if !wanted.is_handle() => Some(word(u32::from_le_bytes(input.array()?))),
            ((Type::Float, tag::DOUBLE), Ty::Double) => Some(u64::from_le_bytes(input.array()?)),
            (tag @ (Type::String | Type::Key, _), Ty::Text) | (tag @ (Type::List, _), Ty::List) => {
                Some(match self.object(input, tag)? {
                    Object::Item(text) => text.into_bits(),
                    Object::List(list) => list.into_bits(),
                })
            }
            _ => None,
        })
    }

    /// An object of the tag's type.
    fn object(&mut self, input: &mut Input, (ty, form): (Type, u8)) -> Result<Object> {
        if form == tag::REFERENCE {
            return self.reference(input, ty);
        }
        let allowed =
            if matches!(ty, Type::Integer | Type::Float) { 0 } else { tag::NUMBERED | tag::CONSTANT };
        input.ensure(form & !allowed == 0, "a value has an unknown tag")?;
        let (is_constant, limit) = (form & tag::CONSTANT != 0, self.limit);
        let too_large = |why| {
            let needed = (u64::from(limit) + OVERRUN_BYTES as u64).min(1 << 30);
            Box::new(match why {
                OutOfMemory::Limit => RestoreError::Memory { needed, limit },
                OutOfMemory::Host => RestoreError::Budget,
            })
        };
        let object = match ty {
            Type::Integer => Object::Item(Item::integer(input.integer()?)),
            Type::Float => Object::Item(Item::float(input.floats::<1>()?[0])),
            Type::String | Type::Key => {
                let content = input.text()?;
                let text = if is_constant { self.constant_text(content) } else { Text::new(content) };
                let text = text.map_err(too_large)?;
                Object::Item(Item::text(text.with_key_mark(ty == Type::Key)))
            }
            Type::Vector | Type::Rotation => {
                let item = match ty {
                    Type::Vector => Item::vector(input.floats()?),
                    _ => Item::rotation(input.floats()?),
                };
                let item = item.map_err(too_large)?;
                Object::Item(match is_constant {
                    true => self.constant_list(List::concat(&[&[item]]).map_err(too_large)?)[0].clone(),
                    false => item,
                })
            }
            Type::List => {
                let mut list = List::EMPTY;
                for _ in 0..input.count()? {
                    let tag = read_tag(input)?;
                    input.ensure(tag.0 != Type::List, "a list holds a list")?;
                    let Object::Item(item) = self.object(input, tag)? else { unreachable!("it is no list") };
                    list.push(item).map_err(too_large)?;
                }
                Object::List(if is_constant { self.constant_list(list) } else { list })
            }
        };
        if form & tag::NUMBERED != 0 {
            self.numbered.push(object.clone());
        }
        Ok(object)
    }

    fn reference(&self, input: &mut Input, ty: Type) -> Result<Object> {
        let found = match self.numbered.get(input.number::<usize>()?) {
            Some(Object::Item(item)) => match (item.get(), ty) {
                (Element::String(text) | Element::Key(text), Type::String | Type::Key) => {
                    Some(Object::Item(Item::text(text.clone().with_key_mark(ty == Type::Key))))
                }
                _ => (item.ty() == ty).then(|| Object::Item(item.clone())),
            },
            list => list.filter(|_| ty == Type::List).cloned(),
        };
        found.ok_or_else(|| input.damaged("a reference names no earlier value of its type"))
    }
}
