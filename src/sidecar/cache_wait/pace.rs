//! Decides which answers are held. It does no I/O, and time is an argument.
//!
//! A wait is of use only if the controller reads the object again at once. One with a backlog does
//! not, since its queue is first in, first out.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    allowance::Allowance,
    answer::{After, Outgoing},
    margin::Margin,
};

/// A controller that writes within this time of an event had little else in its queue.
pub const RECENT: Duration = Duration::from_millis(250);
/// A write that comes later than this after an answer is taken for another loop's, which read the
/// object before that answer.
const NEXT_RECONCILE: Duration = Duration::from_secs(1);

/// What one resource's writes have shown so far.
pub struct Pace {
    allowance: Allowance,
    margin: Margin,
}

/// The last answer about one object.
#[derive(Clone, Copy)]
pub struct LastAnswer {
    version: u64,
    answered: Instant,
    /// How its wait ended. The first conflict that is blamed on this answer clears it, so that it
    /// counts once.
    outcome: Option<WaitEnd>,
    /// Until then another reconcile of the object is likely to follow at once.
    active_until: Instant,
}

/// How a wait ended.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum WaitEnd {
    Skipped,
    Reached,
    Closed,
    Timeout,
}

/// What is done with one answer.
pub struct WaitPlan {
    /// None if it goes out at once.
    pub margin: Option<Duration>,
    made: Instant,
    active_until: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            allowance: Allowance::new(now),
            margin: Margin::default(),
        }
    }

    /// `is_recent` says that the version from which the write was made came down a watch just now.
    pub fn plan(
        &mut self,
        answer: &Outgoing,
        is_recent: bool,
        mut last: Option<&mut LastAnswer>,
        now: Instant,
    ) -> WaitPlan {
        self.allowance.earn(answer.arrived, now);
        if let Some(last) = last.as_mut().filter(|last| last.was_too_early_for(answer)) {
            match last.outcome.take() {
                Some(WaitEnd::Skipped) => self.allowance.grant(),
                Some(WaitEnd::Reached) => self.margin.double(now),
                _ => {}
            }
        }
        let last = last.map(|last| *last);
        // A controller that acts on someone else's change so soon has no backlog. Writing again
        // after its own change shows no such thing, so the object keeps the state that it had.
        let is_new_to_caller = last.is_none_or(|last| answer.made_from > Some(last.version));
        let is_conflict = matches!(answer.after, After::Conflict | After::StaleRead);
        let active_until = if is_conflict || is_recent && is_new_to_caller {
            now + RECENT
        } else {
            last.map_or(now, |last| last.active_until)
        };
        let is_held = active_until > now || self.allowance.admits();
        WaitPlan {
            margin: is_held.then(|| self.margin.after(answer.after, now)),
            made: now,
            active_until,
        }
    }

    /// The answer goes out now, and shows this version.
    pub fn finish(
        &mut self,
        plan: WaitPlan,
        outcome: WaitEnd,
        version: u64,
        now: Instant,
    ) -> LastAnswer {
        let paid_from = if plan.active_until > plan.made {
            now
        } else {
            plan.made
        };
        self.allowance.spend(now - paid_from, now);
        LastAnswer {
            version,
            answered: now,
            outcome: Some(outcome),
            active_until: plan.active_until,
        }
    }
}

impl LastAnswer {
    /// Whether holding this answer for longer would have prevented a conflict. It cannot have if the
    /// conflicting write was under way already, as when two loops overlap.
    fn was_too_early_for(self, conflict: &Outgoing) -> bool {
        let gap = conflict.arrived.checked_duration_since(self.answered);
        conflict.after == After::StaleRead
            && conflict.made_from < Some(self.version)
            && gap.is_some_and(|gap| gap < NEXT_RECONCILE)
    }
}
