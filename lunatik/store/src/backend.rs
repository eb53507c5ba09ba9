//! Where a store keeps its records: in a folder, or under the deeds of a cluster.

/// Keys with their new values, or none to delete them. Of two for one key, the later holds.
pub type Changes = Vec<(Vec<u8>, Option<Vec<u8>>)>;

/// Where records are kept. An error says why, and the caller says where.
pub trait Backend: Send {
    /// Visits the records whose keys start with `prefix`, in order of key.
    fn read(&mut self, prefix: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), String>;

    /// Deletes the records whose keys start with `erased`, and then makes the changes: of those that concern
    /// one state, all or none.
    fn write(&mut self, erased: Option<&[u8]>, changes: &[&Changes]) -> Result<(), String>;
}
