//! What one template may cost.

/// The most instructions that one template may run, with the notes that it calls.
pub const MAX_FUEL: u64 = 1_000_000;
/// The most bytes that one template may produce. An object in etcd is hardly larger.
pub const MAX_OUTPUT: usize = 1 << 20;
