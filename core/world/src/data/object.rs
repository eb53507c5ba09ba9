//! An object: the unit of storage, of a move and of a quota.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::{Account, Charge};
use super::agenda::{Agenda, Appointment};
use super::item::{Item, Masks};
use super::prim::Prim;
use super::resident::Resident;
use super::store::LinksetData;
use super::vector_bytes;
use crate::key::Key;
use crate::math::Vector;
use crate::sparse::{Sparse, blank};
use crate::text::Text;

/// The most prims and sitters of an object.
pub const MOST_LINKS: usize = 256;

/// Its prims, its origin and its wearer are indexed, and change only through
/// [`World::restructure`](crate::World::restructure). Its sitters change through
/// [`World::set_seat`](crate::World::set_seat).
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Object {
    /// In the order of making. It names the object's record.
    pub number: u64,
    /// The root comes first.
    pub prims: Vec<Prim>,
    pub owner: Key,
    /// In seconds since 1970.
    pub rezzed_at: f64,
    /// Whether it is out of the region, in its owner's inventory.
    pub is_taken: bool,
    pub origin: Option<Origin>,
    pub extras: Sparse<ObjectExtras>,
}

/// How an object came to be, where the same cause must find it again.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// It holds the scripts that were loaded by themselves: those copies that have this number, or with 0 the rest.
    Home(u32),
    /// It was loaded from a folder, by the load's name and the folder's path.
    Folder(Text),
    /// Glue rezzed it in release 0.1.0, by the count and the description's path or name.
    Glue(Text),
    /// It was that home in another region, and has come to one that had its own.
    Guest(u32),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ObjectExtras {
    pub account: Option<Account>,
    pub agenda: Agenda,
    /// Its owner, unless it has had another.
    pub creator: Option<Key>,
    pub last_owner: Key,
    pub group: Key,
    pub masks: Masks,
    /// The prim that rezzed it, unless its creator did.
    pub rezzer: Option<Key>,
    /// The name of the item from which that prim rezzed it.
    pub source_item: Text,
    /// The `REZ_FLAG_` bits that it was rezzed with.
    pub rez_flags: i32,
    pub start_parameter: i32,
    pub start_string: Text,
    pub wearer: Option<Wearer>,
    /// Where it is worn, or was last.
    pub attach_point: i32,
    pub is_temporary_attachment: bool,
    /// It is being detached.
    pub detachment: Option<Appointment>,
    /// In the order of their link numbers.
    pub sitters: Vec<Sitter>,
    pub is_physical: bool,
    pub is_phantom: bool,
    pub is_temporary: bool,
    pub is_volume_detect: bool,
    pub expiry: Option<Appointment>,
    /// Its other `STATUS_` bits, once any has been set.
    pub status: Option<i32>,
    /// Gravity, restitution, friction and density, where they have been set.
    pub physics_material: [Option<f32>; 4],
    pub dynamics: Sparse<Dynamics>,
    /// When it last moved, until it has been told that it has stopped.
    pub moved_at: Option<Duration>,
    pub linkset_data: LinksetData,
    /// When it last made HTTP requests, oldest first.
    pub http_times: Vec<Duration>,
}
blank!(ObjectExtras);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Wearer {
    pub avatar: Key,
    /// Orders an avatar's attachments.
    pub serial: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sitter {
    pub avatar: Key,
    pub prim: Key,
    /// Whether it has that prim's sit target.
    pub is_on_target: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dynamics {
    pub velocity: Vector,
    pub acceleration: Vector,
    pub angular_velocity: Option<Vector>,
    pub force: Vector,
    pub torque: Vector,
}
blank!(Dynamics);

impl Object {
    pub fn creator(&self) -> Key {
        self.extras.creator.unwrap_or(self.owner)
    }

    /// Whether it was made, here or elsewhere, only to hold scripts that were loaded by themselves.
    pub fn is_home(&self) -> bool {
        matches!(self.origin, Some(Origin::Home(_) | Origin::Guest(_)))
    }

    pub fn rezzer(&self) -> Key {
        self.extras.rezzer.unwrap_or_else(|| self.creator())
    }

    #[inline]
    pub fn wearer(&self) -> Option<Key> {
        Some(self.extras.get()?.wearer?.avatar)
    }

    /// The highest of the world's serial numbers that it holds.
    pub fn last_serial(&self) -> u64 {
        self.number.max(self.extras.agenda.last_serial())
    }

    /// How many prims and sitters it has.
    #[inline]
    pub fn link_count(&self) -> usize {
        self.prims.len() + self.extras.get().map_or(0, |extras| extras.sitters.len())
    }

    pub fn residents(&self) -> impl Iterator<Item = &Resident> {
        self.prims.iter().flat_map(|prim| &prim.scripts)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.prims.iter().flat_map(|prim| prim.inventory.iter())
    }

    /// The caller leaves their names as they are.
    pub fn items_mut(&mut self) -> impl Iterator<Item = &mut Item> {
        self.prims.iter_mut().flat_map(|prim| &mut prim.inventory.0)
    }

    /// What other objects pay for in it.
    pub fn charges_mut(&mut self) -> impl Iterator<Item = &mut Option<Charge>> {
        self.prims.iter_mut().flat_map(|Prim { inventory, extras, .. }| {
            let gifts = inventory.0.iter_mut().filter_map(|item| Some(&mut item.extras.get_mut()?.charge));
            gifts.chain(extras.get_mut().into_iter().flat_map(|it| &mut it.mail).map(|mail| &mut mail.charge))
        })
    }

    /// The real bytes that it keeps allocated, but for shared assets and for what others pay for.
    pub fn heap_bytes(&self) -> usize {
        let of_extras = |it: &ObjectExtras| {
            it.agenda.heap_bytes()
                + it.start_string.heap_bytes()
                + it.linkset_data.heap_bytes()
                + it.dynamics.heap_bytes(|_| 0)
                + vector_bytes(&it.sitters, |_| 0)
                + vector_bytes(&it.http_times, |_| 0)
        };
        vector_bytes(&self.prims, Prim::heap_bytes) + self.extras.heap_bytes(of_extras)
    }
}
