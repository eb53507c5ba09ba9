//! What prims and avatars hold, in order of name.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::ops::Deref;

use lunatik_lso::lsl;
use serde::{Deserialize, Serialize};

use super::account::Charge;
use super::asset::Asset;
use super::{optional_text_bytes, vector_bytes};
use crate::ids::ScriptRef;
use crate::key::Key;
use crate::math::Vector;
use crate::sparse::{Sparse, blank};
use crate::text::Text;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Item {
    pub name: Text,
    /// An `INVENTORY_` constant.
    pub kind: i32,
    /// The asset's, which copies share. A blueprint's items have none yet.
    pub key: Key,
    /// In seconds since 1970.
    pub acquired: u32,
    pub content: Content,
    pub extras: Sparse<ItemExtras>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Content {
    /// Only its kind matters.
    #[default]
    None,
    /// A script that is in a prim, and has a [`Resident`](super::Resident) there.
    Loaded(#[serde(skip)] ScriptRef),
    /// A notecard, or a script that is in no prim.
    Asset(Asset),
    /// A blueprint, and the index of the object's root in it.
    Object(Asset, u32),
    /// Within a blueprint, the same for a root of that very blueprint.
    Nested(u32),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ItemExtras {
    pub description: Option<Text>,
    pub creator: Option<Key>,
    /// By `MASK_` constant, where they are not the default.
    pub masks: Masks,
    /// The file of a script that is in no prim.
    pub origin: Option<Text>,
    /// Whether such a script starts stopped.
    pub is_stopped: bool,
    /// The memory limit of its script, or of its object's.
    pub memory: Option<u32>,
    /// Why a notecard's file cannot be read.
    pub flaw: Option<Text>,
    /// Whether a script wrote a notecard's text, which then counts against a quota.
    pub is_made: bool,
    /// A landmark's.
    pub position: Option<Vector>,
    /// The folder in which an avatar was given it.
    pub folder: Option<Text>,
    /// Its giver pays for it, in place of its holder.
    pub charge: Option<Charge>,
}
blank!(ItemExtras);

impl ItemExtras {
    /// Whether it has only its defaults.
    pub fn is_blank(&self) -> bool {
        let Self {
            description,
            creator,
            masks,
            origin,
            is_stopped,
            memory,
            flaw,
            is_made,
            position,
            folder,
            charge,
        } = self;
        [description, origin, flaw, folder].into_iter().all(Option::is_none)
            && matches!(
                (creator, masks.0, memory, position, charge),
                (None, [None, None, None, None, None], None, None, None)
            )
            && !(is_stopped | is_made)
    }
}

/// The permissions of an item or an object.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Masks(pub [Option<i32>; 5]);

impl Masks {
    /// All for the owners, and none for the group and for everyone, unless it has been set.
    pub fn get(&self, mask: i32) -> i32 {
        let set = usize::try_from(mask).ok().and_then(|index| *self.0.get(index)?);
        set.unwrap_or(if matches!(mask, lsl::MASK_GROUP | lsl::MASK_EVERYONE) { 0 } else { lsl::PERM_ALL })
    }

    /// Whether its owner has all of those `PERM_` bits.
    pub fn allow(&self, bits: i32) -> bool {
        self.get(lsl::MASK_OWNER) & bits == bits
    }

    /// Leaves a new owner only what the next owner was to have.
    pub fn pass_on(&mut self) {
        if let Some(next) = self.0[lsl::MASK_NEXT as usize] {
            for mask in [lsl::MASK_BASE, lsl::MASK_OWNER] {
                self.0[mask as usize] = Some(self.get(mask) & next);
            }
        }
    }
}

impl Item {
    pub fn new(name: Text, kind: i32, content: Content) -> Self {
        Self { name, kind, content, ..Self::default() }
    }

    #[inline]
    pub fn script(&self) -> Option<ScriptRef> {
        if let Content::Loaded(script) = self.content { Some(script) } else { None }
    }

    pub fn asset(&self) -> Option<&Asset> {
        if let Content::Asset(asset) | Content::Object(asset, _) = &self.content { Some(asset) } else { None }
    }

    pub fn asset_mut(&mut self) -> Option<&mut Asset> {
        if let Content::Asset(asset) | Content::Object(asset, _) = &mut self.content {
            Some(asset)
        } else {
            None
        }
    }

    /// An asset is shared, and so counts only if a script made it.
    pub fn heap_bytes(&self) -> usize {
        let of_extras = |it: &ItemExtras| {
            let made = self.asset().filter(|_| it.is_made).map_or(0, |asset| asset.text().len());
            made + [&it.description, &it.origin, &it.flaw, &it.folder]
                .into_iter()
                .map(optional_text_bytes)
                .sum::<usize>()
        };
        self.name.heap_bytes() + self.extras.heap_bytes(of_extras)
    }
}

/// Items in order of name. The order ignores the case of ASCII letters, except to break a tie.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inventory(pub(crate) Vec<Item>, #[serde(skip)] ByKind);

/// The indexes of the items, in order of kind and then of name. It is made when a script first walks a large
/// inventory by number, and dropped when an item comes or goes.
type ByKind = OnceCell<Box<[u32]>>;

/// So few items are searched without an index.
const FEW_ITEMS: usize = 16;

fn compare(a: &str, b: &str) -> Ordering {
    let folded = |name| str::bytes(name).map(|byte| byte.to_ascii_lowercase());
    folded(a).cmp(folded(b)).then_with(|| a.cmp(b))
}

impl Inventory {
    fn search(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|item| compare(&item.name, name))
    }

    pub fn find(&self, name: &str) -> Option<&Item> {
        self.search(name).ok().map(|index| &self.0[index])
    }

    /// The caller leaves its name as it is.
    pub fn find_mut(&mut self, name: &str) -> Option<&mut Item> {
        self.search(name).ok().map(|index| &mut self.0[index])
    }

    /// The item of that name, if it is of that kind.
    pub fn find_kind(&self, name: &str, kind: i32) -> Option<&Item> {
        self.find(name).filter(|item| item.kind == kind)
    }

    /// The items of a kind, which may be `INVENTORY_ALL`.
    pub fn of_kind(&self, kind: i32) -> impl Iterator<Item = &Item> {
        self.0.iter().filter(move |item| item.kind == kind || kind == lsl::INVENTORY_ALL)
    }

    /// How many items are of a kind, which may be `INVENTORY_ALL`.
    pub fn count(&self, kind: i32) -> usize {
        match kind {
            lsl::INVENTORY_ALL => self.len(),
            _ if self.len() <= FEW_ITEMS => self.of_kind(kind).count(),
            _ => self.indexes_of(kind).len(),
        }
    }

    /// The item that has that number among those.
    pub fn nth(&self, kind: i32, number: usize) -> Option<&Item> {
        match kind {
            lsl::INVENTORY_ALL => self.get(number),
            _ if self.len() <= FEW_ITEMS => self.of_kind(kind).nth(number),
            _ => self.get(*self.indexes_of(kind).get(number)? as usize),
        }
    }

    fn indexes_of(&self, kind: i32) -> &[u32] {
        let kind_at = |index: &u32| self.0[*index as usize].kind;
        let all = self.1.get_or_init(|| {
            let mut all: Box<[u32]> = (0..self.len() as u32).collect();
            all.sort_by_key(kind_at);
            all
        });
        &all[all.partition_point(|it| kind_at(it) < kind)..all.partition_point(|it| kind_at(it) <= kind)]
    }

    /// Gives back the item that had its name.
    pub fn insert(&mut self, item: Item) -> Option<Item> {
        self.1.take();
        match self.search(&item.name) {
            Ok(index) => return Some(std::mem::replace(&mut self.0[index], item)),
            // Most prims hold one script and no more.
            Err(_) if self.0.is_empty() => self.0 = vec![item],
            Err(index) => self.0.insert(index, item),
        }
        None
    }

    pub fn remove(&mut self, name: &str) -> Option<Item> {
        self.1.take();
        self.search(name).ok().map(|index| self.0.remove(index))
    }

    /// The name itself, or that with a number if it is taken.
    pub fn free_name(&self, name: &str) -> Text {
        if self.find(name).is_none() {
            return name.into();
        }
        let numbered = |number: u32| format!("{} {number}", crate::text::cut(name, 255));
        // Doubling and then halving finds the end of a run of numbers without trying each.
        let (mut taken, mut free) = (0, 1);
        while self.find(&numbered(free)).is_some() {
            (taken, free) = (free, 2 * free);
        }
        while free - taken > 1 {
            let middle = (taken + free) / 2;
            *(if self.find(&numbered(middle)).is_some() { &mut taken } else { &mut free }) = middle;
        }
        numbered(free).into()
    }

    /// Puts in order what has been read from a record.
    pub(crate) fn repair(&mut self) {
        self.1.take();
        self.0.sort_by(|a, b| compare(&a.name, &b.name));
        self.0.dedup_by(|a, b| a.name == b.name);
    }

    /// Without the items that their givers pay for.
    pub(crate) fn heap_bytes(&self) -> usize {
        let paid_for = self.iter().filter(|item| item.extras.charge.is_some()).count() * size_of::<Item>();
        vector_bytes(&self.0, |item| if item.extras.charge.is_some() { 0 } else { item.heap_bytes() })
            + self.1.get().map_or(0, |indexes| size_of_val(&**indexes))
            - paid_for
    }
}

/// Of items that have one name, the first stays.
impl FromIterator<Item> for Inventory {
    fn from_iter<I: IntoIterator<Item = Item>>(items: I) -> Self {
        let mut inventory = Self(items.into_iter().collect(), ByKind::new());
        inventory.repair();
        inventory
    }
}

impl Deref for Inventory {
    type Target = [Item];

    #[inline]
    fn deref(&self) -> &[Item] {
        &self.0
    }
}
