//! Finds out what the caller itself wrote after the copy that it now writes from.
//!
//! The ledger gives a first guess. A rescue that rests on that guess is then checked against the
//! object's history, one version at a time.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use tokio::time::Instant;

use super::ledger::{History, LATE_WRITES, Writes};
use crate::base::worker;
use crate::engine::{
    decision::{self, Decision, Unreadable},
    merge::{Author, Endpoint, Facts, OwnWrite, Sides, Step},
};

/// The start of this process, before which the ledger knows nothing.
#[derive(Clone, Copy)]
pub struct Start {
    pub at: Instant,
    /// An earlier process served the same controller, which may still hold copies from that time.
    pub is_restart: bool,
}

/// Which of its own writes the caller's copy shows.
#[derive(Clone, Copy)]
pub struct Seen {
    /// It lacks those after this version.
    pub until: u64,
    /// It is a hidden answer, which was stored as that version.
    pub is_hidden_answer: bool,
    /// The rescue that gave it stepped over a write of the caller's own.
    pub skipped_own_write: bool,
}

/// What is known of one caller's writes to one object, for one conflict.
pub struct Authorship {
    history: History,
    seen: Seen,
    endpoint: Endpoint,
    is_restart: bool,
    /// No stamp in `managedFields` of a write that was sent before our start is later than this.
    started: Timestamp,
}

/// What the object's history shows of the caller's own writes.
pub struct Traced {
    pub own_write: OwnWrite,
    /// `managedFields` names the caller for one of the writes on the way.
    pub is_named: bool,
    /// The versions before theirs that the caller may have stored, and so may hold a copy of.
    pub versions: Vec<Bytes>,
}

impl Authorship {
    /// `now` is by the API server's clock, which writes the stamps. It may lack the fraction of a second.
    pub fn new(
        history: History,
        seen: Seen,
        endpoint: Endpoint,
        start: Start,
        now: Timestamp,
    ) -> Self {
        let late = if start.is_restart {
            LATE_WRITES
        } else {
            Duration::ZERO
        };
        let started = now
            .saturating_add(Duration::from_secs(1) + late)
            .and_then(|now| now.saturating_sub(start.at.elapsed()));
        Self {
            history,
            seen,
            endpoint,
            is_restart: start.is_restart,
            started: started.unwrap_or(Timestamp::MAX),
        }
    }

    /// Whether the ledger shows a write of what this request writes.
    pub fn is_certain(&self) -> bool {
        self.in_scope().landed_after(self.seen.until) || self.is_skipped()
    }

    /// What the ledger alone suggests.
    pub fn guess(&self) -> OwnWrite {
        let object = self.history.object;
        if self.is_certain() || self.in_scope().is_in_doubt() {
            OwnWrite::Unseen
        } else if object.landed_after(self.seen.until) || object.is_in_doubt() {
            OwnWrite::Elsewhere
        } else {
            OwnWrite::None
        }
    }

    /// Whether the caller may have written after its copy at all.
    pub fn are_possible(&self, decision: &Decision) -> bool {
        let since = self.seen.until;
        let manager_may_have =
            decision.manager_wrote.is_some() && decision.manager_wrote >= decision.base_written;
        self.guess() != OwnWrite::None
            || self.history.incomplete_until > since
            || manager_may_have && self.may_be_late(decision.manager_wrote)
            || self.predates_start(since, decision.base_written)
                && (self.is_restart || manager_may_have)
    }

    /// Steps back from theirs, which has this version, to the caller's copy. `before` reads the
    /// version that another replaced, if it can still be had.
    pub async fn trace<E: From<Unreadable>, F: Future<Output = Result<Option<(u64, Bytes)>, E>>>(
        &self,
        json: &Sides<Bytes>,
        facts: &Facts,
        version: Option<u64>,
        mut before: impl FnMut(u64) -> F,
    ) -> Result<Traced, E> {
        let owned = (json.clone(), facts.clone());
        let trail = move || decision::trail(&owned.0, &owned.1);
        let mut trail = worker::run(json.size(), trail).await?;
        let mut traced = Traced {
            own_write: OwnWrite::Contested,
            is_named: false,
            versions: Vec::new(),
        };
        let step = |before: &Bytes, after: &Bytes| {
            let (before, after, endpoint) = (before.clone(), after.clone(), self.endpoint);
            worker::run(before.len() + after.len(), move || {
                decision::step(&before, &after, endpoint)
            })
        };
        let mut after = version.map(|version| (version, json.theirs.clone()));
        while let Some((version, stored)) = after {
            if version <= self.seen.until {
                if self.seen.is_hidden_answer {
                    // What the rescue that gave this copy stepped over.
                    let author = match self.is_skipped() {
                        true => Author::Either,
                        false => Author::Other,
                    };
                    trail.add(&step(&json.base, &stored).await?, author);
                }
                traced.own_write = trail.own_write();
                break;
            }
            after = before(version).await?;
            let Some((_, replaced)) = &after else {
                break;
            };
            let mut step = step(replaced, &stored).await?;
            let answered = self.history.answered_with(version);
            step.through_status |= answered.is_some_and(|write| write.is_status);
            let author = self.author(version, &step, &facts.manager);
            if author != Author::Other && stored != json.theirs {
                traced.versions.push(stored);
            }
            traced.is_named |= author != Author::Other && step.writers.contains(&facts.manager);
            trail.add(&step, author);
        }
        Ok(traced)
    }

    fn author(&self, version: u64, step: &Step, manager: &str) -> Author {
        if let Some(write) = self.history.answered_with(version) {
            // A write that changed nothing is answered with someone else's version.
            let own = step
                .writers
                .iter()
                .filter(|writer| write.is_by(writer))
                .count();
            if own == step.writers.len() {
                return Author::Caller;
            } else if own > 0 || !step.is_stamped {
                return Author::Either;
            }
        }
        let is_forgotten = version <= self.history.incomplete_until;
        let may_be_missing = is_forgotten
            || self.predates_start(version, step.time)
            || step.writers.contains(manager) && self.may_be_late(step.time);
        // Other programs may have the same name, so the name alone never makes it certain. And a
        // write that only removed fields leaves no name at all.
        let may_be_own =
            step.writers.contains(manager) || !step.is_stamped && (is_forgotten || self.is_restart);
        if self.history.object.is_in_doubt()
            || self.history.status.is_in_doubt()
            || may_be_missing && may_be_own
        {
            Author::Either
        } else {
            Author::Other
        }
    }

    /// A status is rescued over the caller's own update, and an update from that answer may mean
    /// the old values.
    fn is_skipped(&self) -> bool {
        self.endpoint == Endpoint::Object && self.seen.skipped_own_write
    }

    fn predates_start(&self, version: u64, written: Option<Timestamp>) -> bool {
        self.history.first.is_none_or(|first| version < first)
            && written.is_none_or(|written| written <= self.started)
    }

    /// An unlocked write from before a restart can even be stored after one that this process sent.
    fn may_be_late(&self, written: Option<Timestamp>) -> bool {
        self.is_restart && written.is_some_and(|written| written <= self.started)
    }

    fn in_scope(&self) -> Writes {
        match self.endpoint {
            Endpoint::Status => self.history.status,
            Endpoint::Object => self.history.object,
        }
    }
}
