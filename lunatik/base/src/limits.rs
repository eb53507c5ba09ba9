//! The limits that a state, the snapshot format and the protocol must agree on.

/// The most scripts that one state holds.
pub const MAX_SCRIPTS: usize = 1_000_000;

/// The size of the largest file that can be loaded.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The size of the largest snapshot.
pub const MAX_SNAPSHOT_BYTES: usize = 1 << 30;

/// A longer error message from glue is cut.
pub const MESSAGE_BYTES: usize = 1000;
