//! How much is read.

/// The most bytes that are read from one file or layer. Each format has a lower limit of its own.
pub(crate) const MAX_SIZE: u64 = 41 << 20;
