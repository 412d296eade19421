//! The resourceVersions that a rescue handed to a caller whose copy may be older than they are.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, Instant},
};

use lru::LruCache;
use parking_lot::Mutex;

use crate::merge::stepped::Step;

pub const GUARD_LIFE: Duration = Duration::from_secs(600);
const MAX_OBJECTS: usize = 50_000;
const MAX_BYTES: usize = 16 << 20;
/// Only the newest can let a write through. The older ones keep a stale copy out of a rescue.
const MAX_PER_OBJECT: usize = 16;
const MAX_REFUSED: usize = 8;

#[derive(Clone)]
pub struct Guard {
    pub version: String,
    /// The true generation at that version.
    pub generation: i64,
    /// Who was handed it.
    pub caller: u64,
    pub steps: Arc<[Step]>,
    pub expires: Instant,
    /// Who has had the one refusal, at this version or one that it was carried on from.
    pub refused: Vec<u64>,
}

pub struct Guards(Mutex<Objects>);

struct Objects {
    /// In the order of `expires`.
    by_key: LruCache<u64, Object>,
    bytes: usize,
}

struct Object {
    guards: VecDeque<Guard>,
    /// The versions of the guards that were dropped for room.
    dropped: Option<RangeInclusive<u64>>,
    expires: Instant,
}

impl Default for Guards {
    fn default() -> Self {
        Self(Mutex::new(Objects {
            by_key: LruCache::unbounded(),
            bytes: 0,
        }))
    }
}

impl Guards {
    pub fn has_any(&self, object: u64) -> bool {
        self.0.lock().by_key.contains(&object)
    }

    /// The newest that fits.
    pub fn find(&self, object: u64, fits: impl Fn(&Guard) -> bool, now: Instant) -> Option<Guard> {
        let objects = self.0.lock();
        let mut guards = objects.by_key.peek(&object)?.guards.iter();
        guards
            .rfind(|guard| fits(guard) && guard.expires > now)
            .cloned()
    }

    /// Whether a rescue of a write at this version could be guarded, and none that it needs is gone.
    pub fn can_guard(&self, object: u64, version: Option<u64>, now: Instant) -> bool {
        self.sweep(now);
        let objects = self.0.lock();
        let dropped = objects
            .by_key
            .peek(&object)
            .and_then(|object| object.dropped.as_ref());
        objects.by_key.len() < MAX_OBJECTS
            && objects.bytes < MAX_BYTES
            && dropped
                .is_none_or(|dropped| version.is_some_and(|version| !dropped.contains(&version)))
    }

    /// Never fails, for the write has happened. `can_guard` holds new rescues back instead.
    pub fn add(&self, key: u64, mut guard: Guard, now: Instant) {
        let mut objects = self.0.lock();
        let mut object = objects
            .by_key
            .pop(&key)
            .inspect(|object| objects.bytes -= object.bytes())
            .unwrap_or(Object {
                guards: VecDeque::with_capacity(1),
                dropped: None,
                expires: now,
            });
        object.guards.retain(|guard| guard.expires > now);
        // A write that changes nothing answers with the same version again.
        if let Some(at) = object
            .guards
            .iter()
            .position(|old| old.version == guard.version)
            && let Some(old) = object.guards.remove(at)
        {
            let known: std::collections::HashSet<_> = guard.steps.iter().collect();
            guard.steps = guard
                .steps
                .iter()
                .chain(old.steps.iter().filter(|step| !known.contains(step)))
                .copied()
                .collect();
            guard.expires = guard.expires.max(old.expires);
        }
        if object.guards.len() == MAX_PER_OBJECT
            && let Some(oldest) = object.guards.pop_front()
        {
            let version = oldest.version.parse().unwrap_or(0);
            let (low, high) = object
                .dropped
                .map_or((version, version), RangeInclusive::into_inner);
            object.dropped = Some(low.min(version)..=high.max(version));
        }
        object.guards.push_back(guard);
        object.expires = now + GUARD_LIFE;
        objects.bytes += object.bytes();
        objects.by_key.push(key, object);
    }

    /// Notes that a guard refuses this caller. False if it has done so before.
    pub fn refuse_once(&self, object: u64, version: &str, caller: u64, remember: bool) -> bool {
        let mut objects = self.0.lock();
        let mut guards = objects
            .by_key
            .peek_mut(&object)
            .into_iter()
            .flat_map(|object| &mut object.guards);
        let Some(Guard { refused, .. }) = guards.find(|guard| guard.version == version) else {
            return true;
        };
        let is_first = !refused.contains(&caller);
        if is_first && remember {
            refused.truncate(MAX_REFUSED - 1);
            refused.insert(0, caller);
        }
        is_first
    }

    pub fn sweep(&self, now: Instant) {
        let mut objects = self.0.lock();
        while objects
            .by_key
            .peek_lru()
            .is_some_and(|(_, object)| object.expires <= now)
            && let Some((_, object)) = objects.by_key.pop_lru()
        {
            objects.bytes -= object.bytes();
        }
    }
}

impl Object {
    fn bytes(&self) -> usize {
        let each = |guard: &Guard| {
            2 * size_of::<Guard>() + guard.version.len() + size_of_val(&*guard.steps)
        };
        2 * size_of::<Self>() + self.guards.iter().map(each).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(version: usize, now: Instant) -> Guard {
        Guard {
            version: version.to_string(),
            generation: 1,
            caller: 0,
            refused: Vec::new(),
            steps: Arc::default(),
            expires: now + GUARD_LIFE,
        }
    }

    #[test]
    fn live_guards_stop_rescues_until_they_expire_and_none_is_evicted() {
        let (guards, now) = (Guards::default(), Instant::now());
        (0..MAX_OBJECTS as u64).for_each(|object| guards.add(object, guard(1, now), now));
        assert!(!guards.can_guard(u64::MAX, Some(1), now));
        assert!(guards.find(0, |_| true, now).is_some());
        assert!(guards.can_guard(u64::MAX, Some(1), now + GUARD_LIFE));
        assert_eq!(guards.0.lock().bytes, 0);
    }

    #[test]
    fn a_version_whose_guard_was_dropped_is_not_rescued() {
        let (guards, now) = (Guards::default(), Instant::now());
        (10..=10 + MAX_PER_OBJECT).for_each(|version| guards.add(0, guard(version, now), now));
        assert_eq!(
            [9, 10, 11].map(|version| guards.can_guard(0, Some(version), now)),
            [true, false, true]
        );
    }

    #[test]
    fn a_guard_refuses_each_caller_once() {
        let (guards, now) = (Guards::default(), Instant::now());
        guards.add(0, guard(1, now), now);
        let turns = [(7, false), (7, true), (7, true), (8, true)];
        assert_eq!(
            turns.map(|(caller, remember)| guards.refuse_once(0, "1", caller, remember)),
            [true, true, false, true]
        );
    }
}
