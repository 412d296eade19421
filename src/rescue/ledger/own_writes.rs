//! Which caller last wrote which status, and at what version.

use lru::LruCache;
use parking_lot::Mutex;

const MAX_RECORDS: usize = 16_384;

pub struct OwnWrites(Mutex<Records>);

struct Records {
    by_writer: LruCache<u64, History>,
    /// The highest version in any record that was dropped for room.
    forgotten: u64,
    highest: u64,
}

/// One caller's writes of one status.
#[derive(Clone, Copy, Default)]
pub struct History {
    in_flight: u32,
    /// The version of the last write that is known to have landed.
    landed: u64,
    /// A write may have landed at any version up to this one.
    may_have_landed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrote {
    No,
    Maybe,
    Yes,
}

impl History {
    /// Whether the caller wrote after `base`. Versions that are not numbers have no order.
    pub fn since(self, base: Option<u64>) -> Wrote {
        if base.is_some_and(|base| self.landed > base) {
            Wrote::Yes
        } else if self.in_flight > 0 || self.may_have_landed.max(self.landed) > base.unwrap_or(0) {
            Wrote::Maybe
        } else {
            Wrote::No
        }
    }
}

impl Default for OwnWrites {
    fn default() -> Self {
        Self(Mutex::new(Records {
            by_writer: LruCache::unbounded(),
            forgotten: 0,
            highest: 0,
        }))
    }
}

impl OwnWrites {
    /// A write counts from when it is sent, since others may see it before its answer is back.
    pub fn begin(&self, writer: u64) -> Ticket<'_> {
        self.0.lock().entry(writer).in_flight += 1;
        Ticket {
            ledger: self,
            writer,
            outcome: Outcome::Unknown,
        }
    }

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
            may_have_landed: self.forgotten,
            ..History::default()
        }
    }

    fn entry(&mut self, writer: u64) -> &mut History {
        if self.by_writer.len() >= MAX_RECORDS
            && !self.by_writer.contains(&writer)
            && let Some((_, oldest)) = self.by_writer.pop_lru()
        {
            let last = if oldest.in_flight > 0 {
                u64::MAX
            } else {
                oldest.landed.max(oldest.may_have_landed)
            };
            self.forgotten = self.forgotten.max(last.min(self.highest));
        }
        let blank = self.blank();
        self.by_writer.get_or_insert_mut(writer, || blank)
    }
}

pub struct Ticket<'a> {
    ledger: &'a OwnWrites,
    writer: u64,
    outcome: Outcome,
}

enum Outcome {
    Unknown,
    NotApplied,
    Applied(u64),
}

impl Ticket<'_> {
    pub fn applied(mut self, version: u64) {
        self.outcome = Outcome::Applied(version);
    }

    pub fn not_applied(mut self) {
        self.outcome = Outcome::NotApplied;
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut records = self.ledger.0.lock();
        let history = records.entry(self.writer);
        history.in_flight = history.in_flight.saturating_sub(1);
        match self.outcome {
            Outcome::NotApplied => {}
            Outcome::Unknown => history.may_have_landed = u64::MAX,
            Outcome::Applied(version) => {
                (history.landed, history.may_have_landed) = (history.landed.max(version), 0);
                records.highest = records.highest.max(version);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_counts_from_when_it_is_sent_until_it_is_known_to_have_failed() {
        let ledger = OwnWrites::default();
        let since = |base| ledger.history(1).since(Some(base));
        let ticket = ledger.begin(1);
        assert_eq!(since(5), Wrote::Maybe);
        ticket.not_applied();
        assert_eq!(since(5), Wrote::No);
        drop(ledger.begin(1));
        assert_eq!(since(5), Wrote::Maybe);
        ledger.begin(1).applied(7);
        assert_eq!((since(5), since(7)), (Wrote::Yes, Wrote::No));
    }

    #[test]
    fn a_write_that_was_dropped_for_room_is_in_doubt() {
        let ledger = OwnWrites::default();
        (0..=MAX_RECORDS as u64).for_each(|writer| ledger.begin(writer).applied(100 + writer));
        assert_eq!(ledger.0.lock().by_writer.len(), MAX_RECORDS);
        assert_eq!(ledger.history(0).since(Some(99)), Wrote::Maybe);
        assert_eq!(ledger.history(0).since(Some(100)), Wrote::No);
    }
}
