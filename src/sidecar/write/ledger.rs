//! Which caller wrote which object, and at what versions. It is bounded, and a restart forgets it.

use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

use crate::base::hash::hash;

/// The API server's time limit for a request. A write whose answer was lost can be stored for this
/// long afterwards, even after a later write of the same caller.
pub const LATE_WRITES: Duration = Duration::from_secs(60);

const MAX_RECORDS: usize = 16_384;
const MAX_RECENT: usize = 4;

/// A [`History`] for each caller and object.
pub struct Ledger(Mutex<Records>);

/// What [`Ledger`] keeps under its lock.
struct Records {
    by_writer: LruCache<u64, History>,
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
            forgotten: 0,
            highest: 0,
        }))
    }
}

impl Ledger {
    /// A write counts from when it is sent, since others may see it before its answer is back.
    pub fn begin(&self, writer: u64, is_status: bool) -> Ticket<'_> {
        let mut records = self.0.lock();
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
    pub fn history(&self, writer: u64) -> History {
        let records = self.0.lock();
        records
            .by_writer
            .peek(&writer)
            .copied()
            .unwrap_or(records.blank())
    }
}

impl Records {
    fn blank(&self) -> History {
        History {
            incomplete_until: self.forgotten,
            ..History::default()
        }
    }

    fn entry(&mut self, writer: u64) -> &mut History {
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
    writer: u64,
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

    #[test]
    fn a_write_counts_from_when_it_is_sent_until_it_is_known_to_have_failed() {
        let ledger = Ledger::default();
        let status = || ledger.history(1).status;
        let ticket = ledger.begin(1, true);
        assert!(status().is_in_doubt());
        ticket.not_applied();
        assert!(!status().is_in_doubt());
        drop(ledger.begin(1, true));
        assert!(status().is_in_doubt());
        ledger.begin(1, true).applied(6, "a");
        assert!(status().is_in_doubt(), "the unanswered one can still land");
        let mut ticket = ledger.begin(1, true);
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
            ledger.history(1).incomplete_until,
            7,
            "the unanswered write is somewhere before"
        );
    }

    #[test]
    fn an_update_is_not_a_write_of_the_status() {
        let ledger = Ledger::default();
        ledger.begin(1, false).applied(7, "a");
        let history = ledger.history(1);
        assert!(history.object.landed_after(5) && !history.status.landed_after(5));
    }

    #[test]
    fn a_history_says_how_far_it_has_forgotten() {
        let ledger = Ledger::default();
        (10..16).for_each(|version| ledger.begin(0, true).applied(version, "a"));
        let history = ledger.history(0);
        assert_eq!(
            (
                history.incomplete_until,
                history.answered_with(11).is_some(),
                history.answered_with(12).is_some()
            ),
            (11, false, true)
        );

        (1..=MAX_RECORDS as u64)
            .for_each(|writer| ledger.begin(writer, true).applied(100 + writer, "a"));
        assert_eq!(ledger.0.lock().by_writer.len(), MAX_RECORDS);
        assert_eq!(ledger.history(0).incomplete_until, 15);
    }
}
