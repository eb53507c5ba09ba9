//! Finds the objects that are near a point, and those of them that listen on a channel, without looking at the rest.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::World;
use crate::data::REGION_METRES;
use crate::ids::ObjectId;
use crate::math::Vector;

/// A cell is a cube. What is outside the region counts as in the nearest.
const CELL_METRES: f32 = 16.0;
const ACROSS: u32 = (REGION_METRES / CELL_METRES) as u32;
const LAYERS: u32 = 256;

/// A channel on which no more objects listen is searched whole.
const FEW_LISTENERS: usize = 24;

/// The cells of a column have consecutive numbers.
pub(super) type Cell = u16;

#[derive(Default)]
pub(super) struct Grid {
    objects: BTreeSet<(Cell, ObjectId)>,
    /// By channel.
    listeners: BTreeSet<(i32, Cell, ObjectId)>,
}

#[inline]
fn lines(point: Vector) -> [u32; 3] {
    [(point.x, ACROSS), (point.y, ACROSS), (point.z, LAYERS)]
        .map(|(at, count)| ((at / CELL_METRES) as u32).min(count - 1))
}

#[inline]
fn cell([x, y, z]: [u32; 3]) -> Cell {
    ((x * ACROSS + y) * LAYERS + z) as Cell
}

/// The cells within reach, a column at a time.
fn columns(centre: Vector, reach: f32) -> impl Iterator<Item = RangeInclusive<Cell>> {
    let ([west, south, bottom], [east, north, top]) =
        (lines(centre.map(|at| at - reach)), lines(centre.map(|at| at + reach)));
    let across = (west..=east).flat_map(move |x| (south..=north).map(move |y| (x, y)));
    across.map(move |(x, y)| cell([x, y, bottom])..=cell([x, y, top])).filter(|cells| !cells.is_empty())
}

impl Grid {
    pub fn set_listening(&mut self, channel: i32, cell: Cell, object: ObjectId, is_listening: bool) {
        match is_listening {
            true => self.listeners.insert((channel, cell, object)),
            false => self.listeners.remove(&(channel, cell, object)),
        };
    }

    fn listeners_in(&self, channel: i32, cells: RangeInclusive<Cell>) -> impl Iterator<Item = ObjectId> {
        let (first, last) = (*cells.start(), *cells.end());
        // One descent of the tree, where a range with two ends makes two.
        let from_first = self.listeners.range((channel, first, ObjectId::FIRST)..);
        from_first.take_while(move |it| it.0 == channel && it.1 <= last).map(|it| it.2)
    }
}

impl World {
    /// To be called when an object has moved, or what carries it has.
    #[inline]
    pub fn relocate(&mut self, object: ObjectId) {
        let now = (!self[object].is_taken).then(|| cell(lines(self.position(object.root()))));
        if now != self.slot(object).cell {
            self.set_cell(object, now);
        }
    }

    pub(super) fn set_cell(&mut self, id: ObjectId, new: Option<Cell>) {
        let slot = self.objects.get_mut(id.0).expect("the object has not been deleted");
        let old = std::mem::replace(&mut slot.cell, new);
        old.map(|old| self.grid.objects.remove(&(old, id)));
        self.grid.objects.extend(new.map(|new| (new, id)));
        for listen in slot.object.residents().flat_map(|resident| &resident.listens) {
            old.inspect(|&old| self.grid.set_listening(listen.channel, old, id, false));
            new.inspect(|&new| self.grid.set_listening(listen.channel, new, id, true));
        }
    }

    /// The objects in the region whose roots may be within reach.
    pub fn objects_near(&self, centre: Vector, reach: f32) -> impl Iterator<Item = ObjectId> {
        let within =
            |cells: RangeInclusive<Cell>| (*cells.start(), ObjectId::FIRST)..=(*cells.end(), ObjectId::LAST);
        columns(centre, reach).flat_map(move |cells| self.grid.objects.range(within(cells))).map(|it| it.1)
    }

    /// Shows `visit` those of them that have a listen on the channel.
    #[inline]
    pub fn for_each_listener(
        &self,
        channel: i32,
        centre: Vector,
        reach: f32,
        mut visit: impl FnMut(ObjectId),
    ) {
        let (mut few, mut count) = ([ObjectId::FIRST; FEW_LISTENERS + 1], 0);
        for (place, object) in few.iter_mut().zip(self.grid.listeners_in(channel, 0..=Cell::MAX)) {
            (*place, count) = (object, count + 1);
        }
        match count {
            ..=FEW_LISTENERS => few[..count].iter().copied().for_each(visit),
            _ if reach >= REGION_METRES => self.grid.listeners_in(channel, 0..=Cell::MAX).for_each(visit),
            _ => columns(centre, reach)
                .for_each(|cells| self.grid.listeners_in(channel, cells).for_each(&mut visit)),
        }
    }
}
