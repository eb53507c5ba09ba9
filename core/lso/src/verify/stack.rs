//! The verifier's picture of the stack.
//!
//! A stack is a list of persistent nodes in an arena, so keeping one for every instruction costs O(1).
//! Each node knows its position, and untyped zeros are the gaps between nodes: a run of any length costs
//! nothing and splits anywhere. Nodes never overlap and lie between the stack's floor and its depth.

use std::fmt;

use super::Cause;
use crate::{Kind, Limit, Operand};

/// An address, which is known at load time and never exists at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// What PUSHBP pushed, unmodified.
    Frame,
    /// A position from BP.
    Stack(i32),
    /// An offset in the body.
    Code(i32),
}

impl Address {
    pub(super) fn plus(self, constant: i32) -> Address {
        match self {
            // The stack grows down, so a higher address is a lower position.
            Address::Frame => Address::Stack(constant.wrapping_neg()),
            Address::Stack(position) => Address::Stack(position.wrapping_sub(constant)),
            Address::Code(offset) => Address::Code(offset.wrapping_add(constant)),
        }
    }
}

/// Anything on the stack but an untyped zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Value(Operand),
    Address(Address),
}

impl Slot {
    /// A value of which only the kind is known.
    pub(super) fn of(kind: Kind) -> Slot {
        Slot::Value(match kind {
            Kind::Word => Operand::Word(None),
            Kind::Text => Operand::Text,
            Kind::List => Operand::List,
        })
    }

    pub(crate) fn size(self) -> u32 {
        if matches!(self, Slot::Value(Operand::Byte(_))) { 1 } else { 4 }
    }

    /// What is known of a place that holds `self` on one path and `other` on another.
    fn join(self, other: Slot) -> Option<Slot> {
        use Operand::{Byte, Double, Word};
        match (self, other) {
            _ if self == other => Some(self),
            (Slot::Value(Word(_) | Double), Slot::Value(Word(_) | Double)) => Some(Slot::Value(Word(None))),
            (Slot::Value(Byte(_)), Slot::Value(Byte(_))) => Some(Slot::Value(Byte(None))),
            _ => None,
        }
    }

    /// The same, where the other path has an untyped zero.
    fn join_zero(self) -> Option<Slot> {
        match self {
            Slot::Value(Operand::Word(_) | Operand::Double) => self.join(Slot::Value(Operand::Word(Some(0)))),
            Slot::Value(Operand::Byte(_)) => self.join(Slot::Value(Operand::Byte(Some(0)))),
            Slot::Value(Operand::Text | Operand::List) => Some(self),
            Slot::Address(_) => None,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Slot::Value(Operand::Word(_) | Operand::Double) => "number",
            Slot::Value(Operand::Byte(_)) => "byte",
            Slot::Value(Operand::Text) => "text",
            Slot::Value(Operand::List) => "list",
            Slot::Address(Address::Code(_)) => "code address",
            Slot::Address(Address::Frame | Address::Stack(_)) => "stack address",
        })
    }
}

/// What the top four bytes of a stack turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cell {
    Slot(Slot),
    Zero,
    /// At least one PUSHARGB byte, and untyped zeros for the rest.
    Bytes,
    /// The local at this position.
    Local(i32),
    /// Part of a larger value, or fewer than four bytes of operands.
    Fragment,
    Nothing,
}

impl Cell {
    pub(super) const DOUBLE: Cell = Cell::Slot(Slot::Value(Operand::Double));

    pub(super) fn constant(self) -> Option<i32> {
        match self {
            Cell::Slot(Slot::Value(Operand::Word(constant))) => constant,
            Cell::Zero => Some(0),
            _ => None,
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cell::Slot(slot) => slot.fmt(f),
            Cell::Zero => f.write_str("untyped zero"),
            Cell::Bytes => f.write_str("loose bytes"),
            Cell::Local(position) => write!(f, "local {position}"),
            Cell::Fragment => f.write_str("part of a value"),
            Cell::Nothing => f.write_str("an empty stack"),
        }
    }
}

/// The top node of a stack; `None` if it holds only untyped zeros.
pub(super) type NodeId = Option<std::num::NonZeroU32>;

#[derive(Clone, Copy, Debug)]
struct Node {
    slot: Slot,
    position: u32,
    below: NodeId,
    /// The nodes from this one down.
    count: u32,
}

impl Node {
    fn end(self) -> u32 {
        self.position + self.slot.size()
    }
}

/// All that lies above BP: `floor` bytes of frame, then operands up to `depth`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stack {
    pub top: NodeId,
    pub depth: u32,
    pub floor: u32,
}

impl Stack {
    pub(super) fn operand_bytes(self) -> u32 {
        self.depth - self.floor
    }

    pub(super) fn push_zeros(&mut self, bytes: u32) -> Result<(), Limit> {
        Limit::OperandBytes.check(u64::from(self.operand_bytes()) + u64::from(bytes))?;
        self.depth += bytes;
        Ok(())
    }
}

/// The nodes of all the stacks of one body.
#[derive(Clone, Debug, Default)]
pub(super) struct Arena {
    nodes: Vec<Node>,
    pub deepest: u32,
    /// The nodes made or passed over that are not yet paid for.
    pub work: u64,
}

impl Arena {
    /// How many slots there are from `top` down.
    pub(super) fn count(&self, top: NodeId) -> u32 {
        self.node(top).map_or(0, |node| node.count)
    }

    /// The slots from `top` down, with their positions.
    pub(super) fn slots(&self, top: NodeId) -> impl Iterator<Item = (u32, Slot)> {
        std::iter::successors(self.node(top), |node| self.node(node.below))
            .map(|node| (node.position, node.slot))
    }

    pub(super) fn push(&mut self, stack: &mut Stack, slot: Slot) -> Result<(), Limit> {
        let position = stack.depth;
        stack.push_zeros(slot.size())?;
        stack.top = self.add(stack.top, position, slot)?;
        Ok(())
    }

    /// Pops four bytes. After `Fragment` or `Nothing` the stack is of no further use.
    pub(super) fn pop(&mut self, stack: &mut Stack) -> Cell {
        match stack.operand_bytes() {
            0 if stack.floor == 0 => return Cell::Nothing,
            0 => {
                stack.floor -= 4;
                stack.depth = stack.floor;
                return Cell::Local(stack.floor as i32);
            }
            1..4 => return Cell::Fragment,
            _ => stack.depth -= 4,
        }
        let mut cell = Cell::Zero;
        while let Some(node) = self.node(stack.top).filter(|node| node.end() > stack.depth) {
            stack.top = node.below;
            cell = match node.slot {
                Slot::Value(Operand::Byte(_)) => Cell::Bytes,
                slot if node.position == stack.depth => Cell::Slot(slot),
                _ => return Cell::Fragment,
            };
        }
        cell
    }

    /// Pops a PUSHARGB byte, if that is what is on top, and gives its value if that is known.
    pub(super) fn pop_byte(&mut self, stack: &mut Stack) -> Option<Option<u8>> {
        let node = self.node(stack.top).filter(|node| node.end() == stack.depth)?;
        let Slot::Value(Operand::Byte(value)) = node.slot else { return None };
        self.work += 1;
        (stack.top, stack.depth) = (node.below, node.position);
        Some(value)
    }

    /// Pops `bytes` bytes of operands, if they are all untyped zeros.
    pub(super) fn pop_zeros(&self, stack: &mut Stack, bytes: u32) -> bool {
        let zeros_start = self.node(stack.top).map_or(stack.floor, Node::end);
        let enough = stack.depth - zeros_start >= bytes;
        if enough {
            stack.depth -= bytes;
        }
        enough
    }

    /// Drops all that lies above `depth`, which is at most the stack's, unless that would split a value.
    pub(super) fn truncate(&mut self, stack: &mut Stack, depth: u32) -> bool {
        while let Some(node) = self.node(stack.top).filter(|node| node.end() > depth) {
            if node.position < depth {
                return false;
            }
            self.work += 1;
            stack.top = node.below;
        }
        stack.depth = depth;
        stack.floor = stack.floor.min(depth);
        stack.floor.is_multiple_of(4)
    }

    /// A stack that describes both `known` and `arriving`. It equals `known` if that already does.
    pub(super) fn join(&mut self, known: Stack, arriving: Stack) -> Result<Stack, Cause> {
        if known.depth != arriving.depth {
            return refuse!("paths join with stack depths {} and {}", known.depth, arriving.depth);
        }
        if known.floor != arriving.floor {
            return refuse!("paths join with {} and {} bytes of the frame left", known.floor, arriving.floor);
        }
        // The joined slots, top first; and, as of the deepest change, their number and what lies below.
        let mut joined = Vec::new();
        let mut changed = (0, known.top);
        let (mut ours, mut theirs) = (known.top, arriving.top);
        while ours != theirs {
            self.work += 1;
            let (our_node, their_node) = (self.node(ours), self.node(theirs));
            let position = our_node.iter().chain(&their_node).map(|node| node.position).max().unwrap_or(0);
            // A side has a slot that starts here, or untyped zeros all the way down to here.
            let take = |node: Option<Node>, top: &mut NodeId| match node {
                Some(node) if node.position == position => {
                    *top = node.below;
                    Ok(Some(node.slot))
                }
                Some(node) if node.end() > position => {
                    refuse!("paths join with values that overlap at stack position {position}")
                }
                _ => Ok(None),
            };
            let (our_slot, their_slot) = (take(our_node, &mut ours)?, take(their_node, &mut theirs)?);
            let slot = match (our_slot, their_slot) {
                (Some(ours), Some(theirs)) => ours.join(theirs),
                (one, other) => one.or(other).and_then(Slot::join_zero),
            };
            let Some(slot) = slot else {
                let [ours, theirs] = [our_slot, their_slot].map(|slot| slot.map_or(Cell::Zero, Cell::Slot));
                return match (our_slot, their_slot) {
                    (Some(Slot::Address(_)), Some(Slot::Address(_))) => {
                        refuse!("paths join with different addresses at stack position {position}")
                    }
                    _ => refuse!("paths join with {ours} and {theirs} at stack position {position}"),
                };
            };
            joined.push((position, slot));
            if Some(slot) != our_slot {
                changed = (joined.len(), ours);
            }
        }
        let (count, mut top) = changed;
        for &(position, slot) in joined[..count].iter().rev() {
            top = self.add(top, position, slot)?;
        }
        Ok(Stack { top, ..known })
    }

    fn node(&self, id: NodeId) -> Option<Node> {
        id.map(|id| self.nodes[id.get() as usize - 1])
    }

    fn add(&mut self, below: NodeId, position: u32, slot: Slot) -> Result<NodeId, Limit> {
        let count = self.count(below) + 1;
        Limit::OperandSlots.check(count)?;
        self.deepest = self.deepest.max(count);
        self.work += 1;
        self.nodes.push(Node { slot, position, below, count });
        Ok(std::num::NonZeroU32::new(self.nodes.len() as u32))
    }
}
