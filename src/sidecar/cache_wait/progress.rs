//! How far one watch has come.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::pace::RECENT;
use crate::kube::wire::{
    path::Query,
    watch::{Event, EventKind},
};

/// A watch that was late so many times in a row is not waited for, until it is in time again.
const MAX_LATE: u8 = 3;

/// The version that one watch has reached, for which answers can wait.
pub struct Progress {
    state: Mutex<Position>,
    moved: Notify,
}

/// What [`Progress`] keeps under its lock.
struct Position {
    phase: Phase,
    /// The highest resourceVersion forwarded, or the one asked for.
    reached: u64,
    reached_at: Instant,
    /// A version that it has yet to reach, and by when it should.
    due: Option<(u64, Instant)>,
    /// How many of those in a row it has reached too late.
    late: u8,
    /// Versions that it has forwarded lately, and when. They are a tenth of `RECENT` apart or more.
    marks: VecDeque<(Instant, u64)>,
}

/// Whether a watch's events come in the order of their versions yet.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// A watch-list's initial events, which come in no order. Its first bookmark ends them.
    Listing,
    /// A watch from no version starts with an ADDED for each object, and marks no end to them.
    Adding,
    Ordered,
    Closed,
}

impl Progress {
    /// None if the version asked for is not a number.
    pub fn starting_with(query: Query) -> Option<Self> {
        let asked = query
            .get("resourceVersion")
            .filter(|version| !version.is_empty());
        let reached = asked.map_or(Some(0), |version| version.parse().ok())?;
        let phase = match query.flag("sendInitialEvents") {
            Some(true) => Phase::Listing,
            _ if reached == 0 => Phase::Adding,
            _ => Phase::Ordered,
        };
        let state = Position {
            phase,
            reached,
            reached_at: Instant::now(),
            due: None,
            late: 0,
            marks: VecDeque::new(),
        };
        Some(Self {
            state: Mutex::new(state),
            moved: Notify::new(),
        })
    }

    /// Notes an event that has gone to the controller.
    pub fn forwarded(&self, event: Event) {
        let mut state = self.state.lock();
        if let (Phase::Listing | Phase::Adding, EventKind::Bookmark)
        | (Phase::Adding, EventKind::Modified | EventKind::Deleted) = (state.phase, event.kind)
        {
            state.phase = Phase::Ordered;
        }
        if let Some(version) = event.version.filter(|version| *version > state.reached) {
            (state.reached, state.reached_at) = (version, Instant::now());
            if let Some((_, by)) = state.due.take_if(|(due, _)| *due <= version) {
                let is_late = by <= state.reached_at;
                state.late = if is_late {
                    state.late.saturating_add(1)
                } else {
                    0
                };
            }
            // Initial events are a backlog, so they never count as recent changes.
            if state.phase == Phase::Ordered && event.kind != EventKind::Bookmark {
                state.mark();
            }
            self.moved.notify_waiters();
        }
    }

    /// Whether this version was forwarded within `RECENT`, or is still to come.
    pub fn is_recent(&self, version: u64, now: Instant) -> bool {
        let state = self.state.lock();
        let first = state.marks.iter().find(|(at, _)| now - *at < RECENT);
        version > state.reached || first.is_some_and(|(_, first)| version >= *first)
    }

    /// The highest version so far. None while its events come in no order.
    pub fn reached(&self) -> Option<u64> {
        let state = self.state.lock();
        matches!(state.phase, Phase::Ordered | Phase::Closed).then_some(state.reached)
    }

    /// Releases everyone who waits for this watch.
    pub fn close(&self) {
        self.state.lock().phase = Phase::Closed;
        self.moved.notify_waiters();
    }

    /// Notes that it should reach a version by a deadline, and returns whether that is worth waiting
    /// for: its initial events have ended, and it is not lagging.
    pub fn expect(&self, version: u64, by: Instant) -> bool {
        let mut state = self.state.lock();
        if state.phase != Phase::Ordered {
            return false;
        }
        if version > state.reached && state.due.is_none_or(|(_, earliest)| by < earliest) {
            state.due = Some((version, by));
        }
        state.late < MAX_LATE && state.due.is_none_or(|(_, by)| by > Instant::now())
    }

    /// When it last moved, once it has reached `version`. None if it closes first.
    pub async fn reaches(&self, version: u64) -> Option<Instant> {
        loop {
            let moved = self.moved.notified();
            match *self.state.lock() {
                Position {
                    reached,
                    reached_at,
                    ..
                } if reached >= version => return Some(reached_at),
                Position {
                    phase: Phase::Closed,
                    ..
                } => return None,
                _ => {}
            }
            moved.await;
        }
    }
}

impl Position {
    fn mark(&mut self) {
        let now = self.reached_at;
        if (self.marks.back()).is_none_or(|(last, _)| now - *last >= RECENT / 10) {
            self.marks.retain(|(at, _)| now - *at < RECENT);
            self.marks.push_back((now, self.reached));
        }
    }
}
