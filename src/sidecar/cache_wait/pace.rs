//! Decides which answers are held. It does no I/O, and time is an argument.
//!
//! A wait is of use only if the controller reads the object again at once. Nothing shows that but
//! its conflicts, and how fast it reacts to an event.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    allowance::Allowance,
    answer::{After, Outgoing},
    margin::Margin,
    term::{Gap, Term},
};

/// A write within this time of an event or an answer is taken for a reaction to it.
pub const RECENT: Duration = Duration::from_millis(250);
/// A write that comes later than this after an answer says nothing about that answer.
const LONGEST_RECONCILE: Duration = Duration::from_secs(10);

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
    after: After,
    /// How often the margin had been doubled for it.
    doublings: u8,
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
    Unearned,
    Skipped,
    Reached,
    Closed,
    Timeout,
}

/// What is done with one answer.
pub struct WaitPlan {
    /// The error says why it goes out at once.
    pub margin: Result<Duration, WaitEnd>,
    pub news: Option<News>,
    made: Instant,
    answer: LastAnswer,
}

/// What an answer has changed for its term.
pub enum News {
    Earned(Duration),
    Useless,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            allowance: Allowance::new(now),
            margin: Margin::default(),
        }
    }

    /// Plans the wait for `version`. `is_recent` says that the version from which the write was
    /// made came down a watch just now.
    pub fn plan(
        &mut self,
        term: &mut Term,
        answer: &Outgoing,
        version: u64,
        is_recent: bool,
        mut last: Option<&mut LastAnswer>,
        now: Instant,
    ) -> WaitPlan {
        self.allowance.earn(answer.arrived, now);
        let news = (last.as_mut()).and_then(|last| self.learn(term, answer, last, now));
        let last = last.map(|last| *last);
        // A controller that reacts so soon to someone else's change will react as soon to its own
        // write. Writing again after its own change shows no such thing, so the object keeps its state.
        let is_new_to_caller = last.is_none_or(|last| answer.made_from > Some(last.version));
        let active_until = if answer.after.is_conflict() || is_recent && is_new_to_caller {
            now + RECENT
        } else {
            last.map_or(now, |last| last.active_until)
        };
        let is_earned = answer.needs_no_term || term.is_running(now);
        let margin = if !is_earned && !answer.after.is_conflict() {
            Err(WaitEnd::Unearned)
        } else if active_until > now || self.allowance.admits() {
            Ok(self.margin.after(answer.after, now))
        } else {
            Err(WaitEnd::Skipped)
        };
        WaitPlan {
            margin,
            news,
            made: now,
            answer: LastAnswer {
                version,
                answered: now,
                after: answer.after,
                doublings: self.margin.doublings(now),
                outcome: None,
                active_until,
            },
        }
    }

    /// The answer goes out now.
    pub fn finish(
        &mut self,
        term: &mut Term,
        plan: WaitPlan,
        outcome: WaitEnd,
        now: Instant,
    ) -> LastAnswer {
        let is_free = plan.answer.active_until > plan.made;
        let paid_from = if is_free { now } else { plan.made };
        self.allowance.spend(now - paid_from, now);
        if outcome == WaitEnd::Reached && !plan.answer.after.is_conflict() {
            term.credit();
        }
        LastAnswer {
            answered: now,
            outcome: Some(outcome),
            ..plan.answer
        }
    }

    /// Draws the lesson from a conflict whose copy lacked the last answer about its object.
    fn learn(
        &mut self,
        term: &mut Term,
        conflict: &Outgoing,
        last: &mut LastAnswer,
        now: Instant,
    ) -> Option<News> {
        let gap = last.gap_to(conflict)?;
        match last.outcome.take()? {
            WaitEnd::Unearned => return term.earn(gap, now).map(News::Earned),
            // A rescued conflict is worth no time of a busy controller's. And a follow-up write
            // names an old version however fresh the cache is.
            _ if conflict.after == After::Conflict => {}
            WaitEnd::Skipped => self.allowance.grant(),
            WaitEnd::Reached => {
                let may_help = gap == Gap::Short && self.margin.exceed(last.doublings, now);
                if !may_help && term.fail(gap, now) {
                    self.margin = Margin::default();
                    return Some(News::Useless);
                }
            }
            WaitEnd::Closed | WaitEnd::Timeout => {}
        }
        None
    }
}

impl LastAnswer {
    /// The version that the caller gave the object, if this was the answer to its create.
    pub fn created(self) -> Option<u64> {
        (self.after == After::Create).then_some(self.version)
    }

    /// None unless the write met a conflict because its copy lacked this answer's version. If it was
    /// under way already, as when two loops overlap, no hold could have helped.
    fn gap_to(self, write: &Outgoing) -> Option<Gap> {
        let gap = write.arrived.checked_duration_since(self.answered)?;
        let is_stale = match (write.after, write.made_from) {
            (After::Conflict, None) => false,
            (after, made_from) => after.is_conflict() && made_from < Some(self.version),
        };
        (is_stale && gap < LONGEST_RECONCILE).then_some(match gap < RECENT {
            true => Gap::Short,
            false => Gap::Long,
        })
    }
}
