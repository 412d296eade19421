//! The one memory budget. Each part is for the whole process, as the sidecar's limit is.

const MIB: usize = 1 << 20;

/// The sidecar's default memory limit.
const LIMIT: usize = 128 * MIB;

/// The program, its connections and its records of writes and conflicts.
const FIXED: usize = 24 * MIB;
/// Bodies that are held whole, for a rescue or a replay.
pub const BODIES: usize = 40 * MIB;
/// The answers that are remembered for follow-up writes.
pub const COPIES: usize = 8 * MIB;
/// Parsed JSON and what is merged from it. Only one decision at a time holds any.
pub const PARSED: usize = 48 * MIB;

const _: () = assert!(FIXED + BODIES + COPIES + PARSED < LIMIT);
