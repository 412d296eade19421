//! The hidden answers that rescues have given. Each is the base of any write that the caller makes from it.
//! To forget one costs a 409, and never a write.

use std::{num::NonZeroUsize, time::Duration};

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::base::Base;
use crate::base::memory::{Part, Share};

const LIFE: Duration = Duration::from_secs(600);
const MAX_COPIES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// An object as the caller was shown it.
#[derive(Clone)]
pub struct HiddenAnswer {
    pub base: Base,
    /// The version that the rescue really stored.
    pub stored: u64,
    /// The rescue stepped over an earlier write of the caller's own, which this copy may lack.
    pub skipped_own_write: bool,
    /// How many follow-up writes in a row have led to it.
    pub follow_ups: u8,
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
pub struct HiddenAnswers {
    /// Oldest first, each with its deadline and its share of the budget.
    kept: Mutex<LruCache<Key, (HiddenAnswer, Instant, Share)>>,
    budget: &'static Part,
}

impl HiddenAnswers {
    /// They may take what is free of this part of the budget.
    pub fn within(budget: &'static Part) -> Self {
        Self {
            kept: Mutex::new(LruCache::sparse(MAX_COPIES)),
            budget,
        }
    }

    /// Keeps a copy, and drops the oldest if there is no room. It is not kept if other ports have
    /// all the room.
    pub fn add(&self, key: Key, copy: HiddenAnswer, now: Instant) {
        let (mut kept, Base { json, protobuf }) = (self.kept.lock(), &copy.base);
        let size = json.len() + protobuf.as_ref().map_or(0, Bytes::len);
        loop {
            if let Some(share) = self.budget.try_take(size, 0) {
                kept.push(key, (copy, now + LIFE, share));
                return;
            }
            if kept.pop_lru().is_none() {
                return;
            }
        }
    }

    /// The copy, unless it has expired or was dropped.
    pub fn find(&self, key: &Key, now: Instant) -> Option<HiddenAnswer> {
        let kept = self.kept.lock();
        let (copy, expires, _) = kept.peek(key)?;
        (*expires > now).then(|| copy.clone())
    }

    /// Frees what has expired, which a quiet proxy would otherwise keep.
    pub fn sweep(&self, now: Instant) {
        let mut kept = self.kept.lock();
        while kept
            .peek_lru()
            .is_some_and(|(_, (_, expires, _))| *expires <= now)
        {
            kept.pop_lru();
        }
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

    fn filled(count: usize, size: usize, now: Instant) -> HiddenAnswers {
        let (copies, json) = (
            HiddenAnswers::within(Part::lasting(4000)),
            Bytes::from(vec![0; size]),
        );
        (0..count).for_each(|token| {
            copies.add(
                key(token),
                HiddenAnswer {
                    base: Base {
                        json: json.clone(),
                        protobuf: None,
                    },
                    stored: 7,
                    skipped_own_write: false,
                    follow_ups: 0,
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
        assert_eq!(copies.budget.used(), 0);
    }

    #[test]
    fn the_oldest_copy_makes_room_in_entries_and_in_bytes() {
        let now = Instant::now();
        for (count, size) in [(MAX_COPIES.get() + 1, 1), (5, 1000)] {
            let copies = filled(count, size, now);
            assert_eq!(
                [0, 1].map(|token| copies.find(&key(token), now).is_some()),
                [false, true]
            );
        }
    }
}
