//! How much input is too much. Each limit is far above what a real cluster holds.

/// The most bytes that one object may take, as written or with its aliases expanded. etcd stores 1.5 MiB.
pub(crate) const OBJECT_BYTES: usize = 16 << 20;
/// The most bytes that all the aliases of one file may expand to.
pub(crate) const ALIAS_BYTES: usize = 256 << 20;
/// How deeply YAML values may nest.
pub(crate) const DEPTH: usize = 128;
/// How deeply lists may hold lists.
pub(crate) const LIST_DEPTH: usize = 4;
/// The most objects in all, of any kind.
pub const OBJECTS: usize = 2_000_000;
