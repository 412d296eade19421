//! Which caller wrote which object, and at what versions. It is bounded, and a restart forgets it.

use std::{num::NonZeroUsize, time::Duration};

use http::HeaderValue;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::base::hash::hash;
use crate::kube::wire::path::Target;
use crate::sidecar::cache_wait::LastAnswer;

/// The API server's time limit for a request. A write whose answer was lost can be stored for this
/// long afterwards, even after a later write of the same caller.
pub(super) const LATE_WRITES: Duration = Duration::from_secs(60);

const MAX_RECORDS: usize = 16_384;
const MAX_RECENT: usize = 4;
const MAX_AGENTS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// One object and one caller. The object's name serves as well as its UID, since a re-created
/// object repeats no resourceVersion.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct WriterKey {
    object: u64,
    agent: u64,
}

impl WriterKey {
    /// A caller is known by its `User-Agent`.
    pub fn new(object: &Target, name: &str, agent: Option<&HeaderValue>) -> Self {
        Self {
            object: hash((&object.resource, &object.namespace, name)),
            agent: hash(agent),
        }
    }
}

/// A [`History`] for each caller and object.
pub struct Ledger(Mutex<Records>);

/// What [`Ledger`] keeps under its lock.
struct Records {
    by_writer: LruCache<WriterKey, History>,
    /// The latest callers, by which all the records of one object can be found.
    agents: LruCache<u64, ()>,
    /// The highest version in any record that was dropped for room.
    forgotten: u64,
    highest: u64,
}

/// One caller's writes of one object.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// Its writes of the status subresource.
    pub status: Writes,
    /// All of its writes.
    pub object: Writes,
    /// Its latest writes, newest first. Version zero is none.
    recent: [Answered; MAX_RECENT],
    /// Up to this version it may have made writes that `recent` lacks.
    pub incomplete_until: u64,
    /// The first version that this process saw it write. Every later one was stored after our start.
    pub first: Option<u64>,
    /// How the cache wait treated its last answer.
    last_answer: Option<LastAnswer>,
}

/// One write that succeeded. If it changed nothing, its version is someone else's.
#[derive(Clone, Copy, Default)]
pub struct Answered {
    version: u64,
    /// A hash of its field manager.
    manager: u32,
    pub is_status: bool,
}

impl Answered {
    /// Whether it was sent under this field manager's name.
    pub fn is_by(self, manager: &str) -> bool {
        self.manager == hash(manager) as u32
    }
}

/// How far some of a caller's writes have come.
#[derive(Clone, Copy, Default)]
pub struct Writes {
    in_flight: u32,
    /// The version of the last that is known to have landed.
    pub landed: u64,
    /// When one ended with nobody knowing whether it would land, unless a write that is certainly
    /// later has landed since.
    unanswered: Option<Instant>,
}

impl History {
    /// The first of the caller's latest writes that was answered with this version.
    pub fn answered_with(&self, version: u64) -> Option<Answered> {
        self.recent
            .into_iter()
            .find(|write| write.version == version)
    }

    fn add(&mut self, write: Answered) {
        if self.object.unanswered.is_some() || self.status.unanswered.is_some() {
            self.incomplete_until = self.incomplete_until.max(write.version);
        }
        if self.answered_with(write.version).is_none() {
            self.recent.rotate_right(1);
            let oldest = std::mem::replace(&mut self.recent[0], write);
            self.incomplete_until = self.incomplete_until.max(oldest.version);
        }
        self.first.get_or_insert(write.version);
    }
}

impl Writes {
    /// Whether one is known to have landed after this version.
    pub fn landed_after(self, version: u64) -> bool {
        self.landed > version
    }

    /// Whether one may have landed at a version that is not known.
    pub fn is_in_doubt(self) -> bool {
        self.in_flight > 0 || self.unanswered.is_some()
    }

    fn end(&mut self, outcome: Fate, sent: Instant) {
        self.in_flight = self.in_flight.saturating_sub(1);
        match outcome {
            Fate::NotApplied => {}
            Fate::Unknown => self.unanswered = Some(Instant::now()),
            Fate::Applied(Answered { version, .. }) => {
                self.landed = self.landed.max(version);
                self.unanswered.take_if(|ended| *ended + LATE_WRITES < sent);
            }
        }
    }
}

impl Default for Ledger {
    fn default() -> Self {
        Self(Mutex::new(Records {
            by_writer: LruCache::unbounded(),
            agents: LruCache::sparse(MAX_AGENTS),
            forgotten: 0,
            highest: 0,
        }))
    }
}

impl Ledger {
    /// A write counts from when it is sent, since others may see it before its answer is back.
    pub fn begin(&self, writer: WriterKey, is_status: bool) -> Ticket<'_> {
        let mut records = self.0.lock();
        records.agents.put(writer.agent, ());
        let history = records.entry(writer);
        history.object.in_flight += 1;
        history.status.in_flight += u32::from(is_status);
        Ticket {
            ledger: self,
            writer,
            is_status,
            sent: Instant::now(),
            outcome: Fate::Unknown,
        }
    }

    /// A copy of one record as it stands.
    pub fn history(&self, writer: WriterKey) -> History {
        let records = self.0.lock();
        records
            .by_writer
            .peek(&writer)
            .copied()
            .unwrap_or(records.blank())
    }

    /// The version at which any caller last wrote this writer's object under a field manager's
    /// name, if that was lately. It shows the report which managers are the controller's own loops.
    /// A name alone does not: most controller-runtime programs are called `manager`.
    pub fn last_write_by(&self, manager: &str, writer: WriterKey) -> Option<u64> {
        let records = self.0.lock();
        (records.agents.iter())
            .filter_map(|(&agent, ())| records.by_writer.peek(&WriterKey { agent, ..writer }))
            .flat_map(|history| history.recent)
            .filter(|write| write.version > 0 && write.is_by(manager))
            .map(|write| write.version)
            .max()
    }

    /// Reads or changes what the cache wait remembers of one caller and object.
    pub fn with_last_answer<T>(
        &self,
        writer: WriterKey,
        edit: impl FnOnce(&mut Option<LastAnswer>) -> T,
    ) -> T {
        edit(&mut self.0.lock().entry(writer).last_answer)
    }
}

impl Records {
    fn blank(&self) -> History {
        History {
            incomplete_until: self.forgotten,
            ..History::default()
        }
    }

    fn entry(&mut self, writer: WriterKey) -> &mut History {
        if self.by_writer.len() >= MAX_RECORDS
            && !self.by_writer.contains(&writer)
            && let Some((_, oldest)) = self.by_writer.pop_lru()
        {
            let last = if oldest.object.is_in_doubt() {
                self.highest
            } else {
                oldest.object.landed
            };
            self.forgotten = self.forgotten.max(last);
        }
        let blank = self.blank();
        self.by_writer.get_or_insert_mut(writer, || blank)
    }
}

/// A write under way. It is entered when this is dropped.
pub struct Ticket<'a> {
    ledger: &'a Ledger,
    writer: WriterKey,
    is_status: bool,
    sent: Instant,
    outcome: Fate,
}

/// What is known of whether a write was stored.
#[derive(Clone, Copy)]
enum Fate {
    Unknown,
    NotApplied,
    Applied(Answered),
}

impl Ticket<'_> {
    /// The server answered with this version.
    pub fn applied(mut self, version: u64, manager: &str) {
        self.outcome = Fate::Applied(Answered {
            version,
            manager: hash(manager) as u32,
            is_status: self.is_status,
        });
    }

    /// The server certainly stored nothing.
    pub fn not_applied(mut self) {
        self.outcome = Fate::NotApplied;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut records = self.ledger.0.lock();
        if let Fate::Applied(write) = self.outcome {
            records.highest = records.highest.max(write.version);
            records.entry(self.writer).add(write);
        }
        let history = records.entry(self.writer);
        history.object.end(self.outcome, self.sent);
        if self.is_status {
            history.status.end(self.outcome, self.sent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(object: u64) -> WriterKey {
        WriterKey { object, agent: 0 }
    }

    #[test]
    fn a_managers_last_write_is_found_whichever_caller_sent_it() {
        let (ledger, other_loop) = (Ledger::default(), WriterKey { agent: 1, ..key(1) });
        ledger.begin(other_loop, true).applied(5, "a");
        ledger.begin(other_loop, true).applied(6, "b");
        ledger.begin(key(2), true).applied(7, "a");
        let found = ["a", "b", "c"].map(|manager| ledger.last_write_by(manager, key(1)));
        assert_eq!(found, [Some(5), Some(6), None]);
    }

    #[test]
    fn a_write_counts_from_when_it_is_sent_until_it_is_known_to_have_failed() {
        let ledger = Ledger::default();
        let status = || ledger.history(key(1)).status;
        let ticket = ledger.begin(key(1), true);
        assert!(status().is_in_doubt());
        ticket.not_applied();
        assert!(!status().is_in_doubt());
        drop(ledger.begin(key(1), true));
        assert!(status().is_in_doubt());
        ledger.begin(key(1), true).applied(6, "a");
        assert!(status().is_in_doubt(), "the unanswered one can still land");
        let mut ticket = ledger.begin(key(1), true);
        ticket.sent += LATE_WRITES;
        ticket.applied(7, "a");
        assert_eq!(
            [
                status().is_in_doubt(),
                status().landed_after(5),
                status().landed_after(7)
            ],
            [false, true, false]
        );
        assert_eq!(
            ledger.history(key(1)).incomplete_until,
            7,
            "the unanswered write is somewhere before"
        );
    }

    #[test]
    fn an_update_is_not_a_write_of_the_status() {
        let ledger = Ledger::default();
        ledger.begin(key(1), false).applied(7, "a");
        let history = ledger.history(key(1));
        assert!(history.object.landed_after(5) && !history.status.landed_after(5));
    }

    #[test]
    fn a_history_says_how_far_it_has_forgotten() {
        let ledger = Ledger::default();
        (10..16).for_each(|version| ledger.begin(key(0), true).applied(version, "a"));
        let history = ledger.history(key(0));
        assert_eq!(
            (
                history.incomplete_until,
                history.answered_with(11).is_some(),
                history.answered_with(12).is_some()
            ),
            (11, false, true)
        );

        (1..=MAX_RECORDS as u64)
            .for_each(|writer| ledger.begin(key(writer), true).applied(100 + writer, "a"));
        assert_eq!(ledger.0.lock().by_writer.len(), MAX_RECORDS);
        assert_eq!(ledger.history(key(0)).incomplete_until, 15);
    }
}
