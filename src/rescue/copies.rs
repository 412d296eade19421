//! The answers that rescues have given. Each is the base of any write that the caller makes from it.
//! To forget one costs a 409, and never a write.

use std::time::{Duration, Instant};

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;

use crate::memory;

const LIFE: Duration = Duration::from_secs(600);
const MAX_COPIES: usize = 1024;

/// An object as the caller was shown it.
#[derive(Clone)]
pub struct Copy {
    pub json: Bytes,
    /// Present if the caller was shown it in protobuf.
    pub protobuf: Option<Bytes>,
    /// The version that the rescue really stored.
    pub stored: u64,
    /// The rescue stepped over an earlier write of the caller's own, which this copy may lack.
    pub skipped_own_write: bool,
}

/// What a write must match to be a follow-up.
#[derive(Hash, PartialEq, Eq)]
pub struct Key {
    pub token: u128,
    /// The object, the caller and the API version.
    pub owner: u64,
    pub resource_version: String,
}

/// The latest copies, for a while.
pub struct Copies(Mutex<Kept>);

struct Kept {
    /// Oldest first, each with the time at which it expires.
    by_key: LruCache<Key, (Copy, Instant)>,
    bytes: usize,
}

impl Default for Copies {
    fn default() -> Self {
        Self(Mutex::new(Kept {
            by_key: LruCache::unbounded(),
            bytes: 0,
        }))
    }
}

impl Copies {
    /// Keeps a copy, and drops the oldest if there is no room.
    pub fn add(&self, key: Key, copy: Copy, now: Instant) {
        let mut kept = self.0.lock();
        kept.bytes += copy.size();
        kept.by_key.push(key, (copy, now + LIFE));
        kept.trim(now);
    }

    /// The copy, unless it has expired or was dropped.
    pub fn find(&self, key: &Key, now: Instant) -> Option<Copy> {
        let kept = self.0.lock();
        kept.by_key
            .peek(key)
            .filter(|(_, expires)| *expires > now)
            .map(|(copy, _)| copy.clone())
    }

    /// Frees what has expired, which a quiet proxy would otherwise keep.
    pub fn sweep(&self, now: Instant) {
        self.0.lock().trim(now);
    }
}

impl Kept {
    fn trim(&mut self, now: Instant) {
        while let Some((_, (oldest, expires))) = self.by_key.peek_lru()
            && (*expires <= now || self.by_key.len() > MAX_COPIES || self.bytes > memory::COPIES)
        {
            self.bytes -= oldest.size();
            self.by_key.pop_lru();
        }
    }
}

impl Copy {
    fn size(&self) -> usize {
        self.json.len() + self.protobuf.as_ref().map_or(0, Bytes::len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(token: usize) -> Key {
        Key {
            token: token as u128,
            owner: 0,
            resource_version: "5".into(),
        }
    }

    fn filled(count: usize, size: usize, now: Instant) -> Copies {
        let (copies, json) = (Copies::default(), Bytes::from(vec![0; size]));
        (0..count).for_each(|token| {
            copies.add(
                key(token),
                Copy {
                    json: json.clone(),
                    protobuf: None,
                    stored: 7,
                    skipped_own_write: false,
                },
                now,
            )
        });
        copies
    }

    #[test]
    fn a_copy_lasts_ten_minutes_and_is_then_freed() {
        let now = Instant::now();
        let copies = filled(1, 100, now);
        assert!(
            copies
                .find(&key(0), now + Duration::from_secs(599))
                .is_some()
        );
        assert!(
            copies
                .find(&key(0), now + Duration::from_secs(600))
                .is_none()
        );
        copies.sweep(now + LIFE);
        assert_eq!(copies.0.lock().bytes, 0);
    }

    #[test]
    fn the_oldest_copy_makes_room_in_entries_and_in_bytes() {
        let now = Instant::now();
        for (count, size) in [(MAX_COPIES + 1, 1), (5, memory::COPIES / 4)] {
            let copies = filled(count, size, now);
            assert_eq!(
                [0, 1].map(|token| copies.find(&key(token), now).is_some()),
                [false, true]
            );
        }
    }
}
