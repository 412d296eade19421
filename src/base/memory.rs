//! The one memory budget. Each part is for the whole process, as the sidecar's limit is.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// The sidecar's default memory limit. What the parts leave of it is for the allocator and the
/// kernel's sockets.
const LIMIT: usize = 128 * MIB;

/// The program itself, and its records of writes and conflicts, which are bounded in number.
const PROGRAM: usize = 16 * MIB;
/// Parsed JSON and what is merged from it. Only one large decision at a time holds any.
pub const PARSED: usize = 32 * MIB;
const FOR_TRAFFIC: usize = 38 * MIB;
const FOR_SMALL_BODIES: usize = 4 * MIB;
const FOR_UNREAD: usize = 20 * MIB;
/// The hidden answers that are remembered for follow-up writes.
pub const FOR_HIDDEN_ANSWERS: usize = 5 * MIB;
/// The objects that watches are to repeat.
pub const FOR_ECHOES: usize = 3 * MIB;
/// The fences behind true answers.
pub const FOR_FENCES: usize = 3 * MIB;
/// The fences' file counts too, since a sidecar's state folder is in memory.
pub const FENCE_FILE: usize = 4 * MIB;

const _: () = {
    let for_answers = FOR_HIDDEN_ANSWERS + FOR_ECHOES + FOR_FENCES + FENCE_FILE;
    assert!(PROGRAM + PARSED + FOR_TRAFFIC + FOR_SMALL_BODIES + FOR_UNREAD + for_answers < LIMIT);
};

/// Connections, requests, and the bodies that are held whole for a rescue or a replay.
pub static TRAFFIC: Part = Part::new(FOR_TRAFFIC);
/// Small bodies come here first, so that a Lease renewal does not compete with large objects.
pub static SMALL_BODIES: Part = Part::new(FOR_SMALL_BODIES);
/// What the API server has sent and the controller has not taken yet.
pub static UNREAD: Part = Part::new(FOR_UNREAD);

/// A part of the budget, and how much of it is in use.
pub struct Part {
    size: usize,
    used: AtomicUsize,
}

/// Some bytes of a part, which go back to it when this is dropped.
#[must_use]
pub struct Share {
    part: &'static Part,
    bytes: usize,
}

impl Part {
    pub const fn new(size: usize) -> Self {
        Self {
            size,
            used: AtomicUsize::new(0),
        }
    }

    /// A part that is never freed, so that its shares can go anywhere. Make it once, at the start.
    pub fn lasting(size: usize) -> &'static Self {
        Box::leak(Box::new(Self::new(size)))
    }

    /// Counts memory that cannot be refused. Whatever can be refused then has that much less room.
    pub fn take(&'static self, bytes: usize) -> Share {
        self.used.fetch_add(bytes, Relaxed);
        Share { part: self, bytes }
    }

    /// None unless so many bytes fit, with `leaving` bytes still free.
    pub fn try_take(&'static self, bytes: usize, leaving: usize) -> Option<Share> {
        let limit = self.size.checked_sub(leaving)?;
        let add = |used: usize| used.checked_add(bytes).filter(|sum| *sum <= limit);
        self.used.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Share { part: self, bytes })
    }

    /// In bytes.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Whether more has been taken than there is.
    pub fn is_overdrawn(&self) -> bool {
        self.used() > self.size
    }
}

impl Share {
    /// Follows a buffer that has grown or shrunk.
    pub fn resize(&mut self, bytes: usize) {
        *self = self.part.take(bytes);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.part.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// Counts the buffers of one connection.
pub fn connection() -> Share {
    TRAFFIC.take(24 * KIB)
}
