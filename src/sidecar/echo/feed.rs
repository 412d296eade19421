//! The echoes that one watch is to give.

use std::{collections::HashMap, task::Waker, time::Duration};

use bytes::Bytes;
use tokio::time::Instant;

use crate::base::memory::{MIB, Part, Share};
use crate::kube::wire::{
    object::Encoding,
    watch::{Event, EventKind, ObjectId, object_in, repeated},
};

/// The times after a hidden answer at which its object is repeated. The controller stores that
/// answer when its reconcile ends, and nothing shows when that is.
const BEATS: [Duration; 4] = [
    Duration::from_secs(1),
    Duration::from_secs(4),
    Duration::from_secs(16),
    Duration::from_secs(64),
];
/// What an echo takes in memory beside its object.
const OVERHEAD: usize = 256;
/// A new echo leaves this much room, since the objects that are followed may grow.
const FOR_GROWTH: usize = MIB;

/// The objects that one watch follows, so that it can repeat their latest events.
pub struct Feed {
    budget: &'static Part,
    objects: HashMap<ObjectId, Echo>,
    /// No beat is due before this.
    pub next: Option<Instant>,
    /// Wakes the watch when it gets a new beat.
    pub waker: Option<Waker>,
}

/// One object that a watch follows.
struct Echo {
    /// The latest version that is known, with its object.
    latest: Option<(u64, Bytes)>,
    /// The version that the last hidden answer concealed. None if no echo is called for.
    concealed: Option<u64>,
    /// A retry has been sent whose answer will be hidden.
    is_expected: bool,
    since: Instant,
    beats: usize,
    share: Share,
}

impl Feed {
    /// A feed that follows no object yet.
    pub fn within(budget: &'static Part) -> Self {
        Self {
            budget,
            objects: HashMap::new(),
            next: None,
            waker: None,
        }
    }

    /// Whether it follows no object.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// Begins to follow an object of about this size. None if there is no room.
    pub fn expect(&mut self, object: ObjectId, size: usize) -> Option<()> {
        if let Some(echo) = self.objects.get_mut(&object) {
            echo.is_expected = true;
            return Some(());
        }
        let echo = Echo {
            latest: None,
            concealed: None,
            is_expected: true,
            since: Instant::now(),
            beats: BEATS.len() - 1,
            share: self.budget.try_take(size + OVERHEAD, FOR_GROWTH)?,
        };
        self.objects.insert(object, echo);
        self.reschedule();
        Some(())
    }

    /// Starts the beats for a hidden answer. A retry that changed nothing makes no event, so the
    /// stored object is given too, if the watch would show it in that form.
    pub fn start(&mut self, object: ObjectId, version: u64, stored: Option<&[u8]>) {
        if let Some(echo) = self.objects.get_mut(&object) {
            (echo.concealed, echo.is_expected) = (Some(version), false);
            (echo.since, echo.beats) = (Instant::now(), 0);
            stored.inspect(|stored| echo.saw(version, stored, self.budget));
            self.reschedule();
        }
    }

    /// Ends an object's echo, because the caller has had a true answer about it.
    pub fn stop(&mut self, object: ObjectId) {
        match self.objects.get_mut(&object) {
            Some(echo) if echo.is_expected => echo.concealed = None,
            _ => drop(self.objects.remove(&object)),
        }
    }

    /// Notes an event that has gone to the controller. `whole` is None if it could not be held.
    pub fn saw(&mut self, encoding: Encoding, event: Event, whole: Option<&[u8]>) {
        let Some(echo) = self.objects.get_mut(&event.object) else {
            return;
        };
        let object = whole.and_then(|whole| object_in(encoding, whole));
        match event.version.zip(object) {
            Some((version, object)) if event.kind != EventKind::Deleted => {
                echo.saw(version, object, self.budget)
            }
            // An echo of an older version would take the cache back.
            _ => drop(self.objects.remove(&event.object)),
        }
    }

    /// The events for one beat that is due. `reached` is the watch's version, once its initial events have ended.
    pub fn beat(&mut self, encoding: Encoding, reached: Option<u64>) -> Option<Vec<u8>> {
        let now = Instant::now();
        while self.next.is_some_and(|next| next <= now) {
            let due = self.objects.iter_mut().find(|(_, echo)| echo.due() <= now);
            let mut events = None;
            if let Some((&key, echo)) = due {
                events = reached.and_then(|reached| echo.events(encoding, reached));
                echo.beats += 1;
                if echo.beats == BEATS.len() {
                    self.objects.remove(&key);
                }
            }
            self.next = self.objects.values().map(Echo::due).min();
            if events.is_some() {
                return events;
            }
        }
        None
    }

    /// Forgets the objects whose last beat is past, for a watch that is closed or not read.
    pub fn expire(&mut self) {
        let longest = 2 * BEATS[BEATS.len() - 1];
        self.objects
            .retain(|_, echo| echo.since.elapsed() < longest);
    }

    fn reschedule(&mut self) {
        self.next = self.objects.values().map(Echo::due).min();
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl Echo {
    fn due(&self) -> Instant {
        self.since + BEATS[self.beats]
    }

    fn saw(&mut self, version: u64, object: &[u8], budget: &'static Part) {
        if self
            .latest
            .as_ref()
            .is_none_or(|(latest, _)| *latest <= version)
        {
            self.share.resize(OVERHEAD);
            // An object that has outgrown the room gets no echo of an older version either.
            let kept = budget.try_take(object.len() + OVERHEAD, 0).map(|share| {
                self.share = share;
                Bytes::copy_from_slice(object)
            });
            self.latest = Some((version, kept.unwrap_or_default()));
        }
    }

    /// None while the watch has yet to show the concealed version by itself.
    fn events(&self, encoding: Encoding, reached: u64) -> Option<Vec<u8>> {
        let (version, object) = self.latest.as_ref()?;
        (self.concealed?..=reached)
            .contains(version)
            .then(|| repeated(encoding, object, reached))?
    }
}
