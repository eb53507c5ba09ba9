//! Glue's saved data, read without Lua, and written again without some of its pairs.

use std::cell::{Cell, RefCell};

use lunatik_base::{Result, expect_end, malformed, put, take};
use lunatik_world_model::Text;
use rustc_hash::FxHashMap;

use crate::stored_item::Item;

#[derive(Clone, Copy)]
pub(super) enum Slot {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Any other value, by its number.
    Node(usize),
}

pub(super) struct Graph<'a> {
    /// Each with its pairs, if it is a table. The root comes first.
    nodes: Vec<(Item<'a>, Vec<(Slot, Slot)>)>,
    /// How many more pairs and bytes may be read. Values can be shared, so a small graph can stand for a huge tree.
    allowance: Cell<usize>,
    texts: RefCell<FxHashMap<usize, Text>>,
}

impl<'a> Graph<'a> {
    pub fn parse(mut input: &'a [u8]) -> Result<Self> {
        let (allowance, texts) = (Cell::new(usize::MAX), RefCell::default());
        let mut graph = Self { nodes: vec![(Item::Table, Vec::new())], allowance, texts };
        let mut next = 0;
        while let Some((item, _)) = graph.nodes.get(next) {
            if matches!(item, Item::Table) {
                while let Some(key) = graph.read(&mut input)? {
                    let value = graph.read(&mut input)?.ok_or_else(|| malformed("a key has no value"))?;
                    graph.nodes[next].1.push((key, value));
                }
            }
            next += 1;
        }
        expect_end(input).map(|()| graph)
    }

    fn read(&mut self, input: &mut &'a [u8]) -> Result<Option<Slot>> {
        Ok(Some(match take(input)? {
            Item::End => return Ok(None),
            Item::Boolean(truth) => Slot::Boolean(truth),
            Item::Integer(integer) => Slot::Integer(integer),
            Item::Float(float) => Slot::Float(float),
            Item::Seen(number) if (number as usize) < self.nodes.len() => Slot::Node(number as usize),
            Item::Seen(_) => return Err(malformed("glue's data names a value that it does not have")),
            other => {
                self.nodes.push((other, Vec::new()));
                Slot::Node(self.nodes.len() - 1)
            }
        }))
    }

    /// All that the root still leads to, without the pairs that `is_dropped` picks by their table and their key.
    pub fn write(&self, is_dropped: impl Fn(usize, &[u8]) -> bool) -> Vec<u8> {
        let (mut out, mut numbers, mut tables) = (Vec::new(), FxHashMap::from_iter([(0, 0)]), vec![0]);
        let mut written = 0;
        while let Some(&table) = tables.get(written) {
            let is_kept = |(key, _): &&(Slot, Slot)| !matches!(self.item(*key), Some(Item::Text(name)) if is_dropped(table, name));
            for slot in self.nodes[table].1.iter().filter(is_kept).flat_map(|&(key, value)| [key, value]) {
                let fresh = numbers.len() as u32;
                match slot {
                    Slot::Nil => unreachable!("no table holds nil"),
                    Slot::Boolean(truth) => put(&mut out, &Item::Boolean(truth)),
                    Slot::Integer(integer) => put(&mut out, &Item::Integer(integer)),
                    Slot::Float(float) => put(&mut out, &Item::Float(float)),
                    Slot::Node(node) => match *numbers.entry(node).or_insert(fresh) {
                        number if number != fresh => put(&mut out, &Item::Seen(number)),
                        _ => {
                            put(&mut out, &self.nodes[node].0);
                            tables.extend(matches!(self.nodes[node].0, Item::Table).then_some(node));
                        }
                    },
                }
            }
            put(&mut out, &Item::End);
            written += 1;
        }
        out
    }

    pub fn item(&self, slot: Slot) -> Option<&Item<'a>> {
        if let Slot::Node(node) = slot { Some(&self.nodes[node].0) } else { None }
    }

    pub fn pairs(&self, slot: Slot) -> &[(Slot, Slot)] {
        match slot {
            Slot::Node(node) if self.spend(self.nodes[node].1.len()) => &self.nodes[node].1,
            _ => &[],
        }
    }

    /// All that name one string share its text.
    pub fn text(&self, node: usize, bytes: &[u8]) -> Option<Text> {
        let make = || (*String::from_utf8_lossy(bytes)).into();
        self.spend(bytes.len()).then(|| self.texts.borrow_mut().entry(node).or_insert_with(make).clone())
    }

    pub fn allow(&self, work: usize) {
        self.allowance.set(work);
    }

    /// Once the allowance has run out, every table is empty and every text is missing.
    pub fn spend(&self, work: usize) -> bool {
        self.allowance.update(|left| left.saturating_sub(work));
        !self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        self.allowance.get() == 0
    }
}
