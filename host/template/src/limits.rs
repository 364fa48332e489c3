//! What one template may cost.

/// The most instructions that one template may run, with the notes that it calls.
pub const MAX_FUEL: u64 = 1_000_000;
/// The most bytes that one template may produce. An object in etcd is hardly larger.
pub const MAX_OUTPUT: usize = 1 << 20;
/// How long a chain of notes that call notes may be.
pub(crate) const MAX_NOTE_DEPTH: usize = 16;

// The stack that must be free, also in a debug build. A thread that has less borrows it for the call,
// and only the part that is used takes memory.

/// To parse any template.
pub(crate) const PARSE_STACK: usize = 16 << 20;
/// To run a template that cannot call itself.
pub(crate) const RUN_STACK: usize = 256 << 10;
/// To run a function that builds, parses or writes a nested value.
pub(crate) const BUILD_STACK: usize = 1 << 20;
/// In addition, for each byte of Jinja, which may wrap a value once more.
pub(crate) const STACK_PER_BYTE: usize = 1 << 10;
/// To run any template.
pub(crate) const MAX_STACK: usize = 128 << 20;

/// How large a list or map that a function builds may be, with 16 bytes for each value besides its text, and how deep.
pub(crate) const MAX_BUILT: usize = 4 << 20;
pub(crate) const MAX_BUILT_DEPTH: usize = 64;
