//! The limits that hold for every plugin, whatever its Katalog says.

/// The largest component that is loaded. A Python plugin takes about 20 MiB.
pub const MAX_COMPONENT_SIZE: usize = 40 << 20;

pub(crate) const MAX_TABLE_ELEMENTS: usize = 50_000;
/// The most bytes in a plan, or in the arguments of one host call.
pub(crate) const MAX_TRANSFER: usize = 8 << 20;
pub(crate) const MAX_HOST_CALLS: usize = 1000;
pub(crate) const MAX_LOG_LINES: usize = 100;
pub(crate) const MAX_LOG_LINE: usize = 1024;
/// The most WASI handles that one call may hold. Each costs host memory that its own limit does not see.
pub(crate) const MAX_HANDLES: usize = 1000;
