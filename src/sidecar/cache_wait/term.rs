//! Whether a caller has earned the wait for a resource, and for how long.
//!
//! A held answer changes the order in which a controller learns things, which stalls some. So it
//! takes a stale read to begin holding, and holding ends if the stale reads go on regardless.

use std::time::Duration;

use tokio::time::Instant;

const FIRST: Duration = Duration::from_secs(10 * 60);
/// The longest term is then about a week.
const MAX_DOUBLINGS: u32 = 10;
/// A hold is of no use if it fails once in so many answers.
const FAILURE: u32 = 4;
/// However well it has done, ten failures in a row end it.
const MAX_CREDIT: u32 = 9 * FAILURE;

/// How soon a write from a stale copy followed the answer that its copy lacks.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Gap {
    /// It may come from a slow reconcile, or from a second loop that read before that answer.
    Long,
    Short,
}

/// The time for which one caller's answers about one resource may be held.
#[derive(Clone, Copy, Default)]
pub struct Term {
    until: Option<Instant>,
    doublings: u32,
    /// One for each answer that was held in full, less what the failures have cost.
    credit: u32,
    /// Until when stale reads with this gap, or a longer one, earn nothing.
    barred: Option<(Instant, Gap)>,
}

impl Term {
    /// Whether answers may be held now.
    pub fn is_running(&self, now: Instant) -> bool {
        self.until.is_some_and(|until| now < until)
    }

    /// An answer that was not held has been followed by a stale read. It returns the length of the
    /// term that this begins, if any.
    pub fn earn(&mut self, gap: Gap, now: Instant) -> Option<Duration> {
        let is_barred = (self.barred).is_some_and(|(until, barred)| now < until && gap <= barred);
        if is_barred || self.is_running(now) {
            return None;
        }
        let length = FIRST * (1 << self.doublings);
        self.doublings = MAX_DOUBLINGS.min(self.doublings + 1);
        (self.until, self.credit) = (Some(now + length), 0);
        Some(length)
    }

    /// An answer has been held in full.
    pub fn credit(&mut self) {
        self.credit = MAX_CREDIT.min(self.credit + 1);
    }

    /// Such an answer has been followed by a stale read that no longer margin would have prevented.
    /// It returns whether that ends the term.
    pub fn fail(&mut self, gap: Gap, now: Instant) -> bool {
        let ends = self.is_running(now) && self.credit < FAILURE;
        self.credit = self.credit.saturating_sub(FAILURE);
        if ends {
            *self = Self {
                barred: Some((now + FIRST, gap)),
                ..Self::default()
            };
        }
        ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_term_is_twice_the_last_up_to_a_limit() {
        let (mut term, mut now) = (Term::default(), Instant::now());
        let minutes = [(); 12].map(|()| {
            assert!(!term.is_running(now));
            let length = term.earn(Gap::Short, now).unwrap();
            assert_eq!(term.earn(Gap::Short, now + length / 2), None);
            now += length;
            length.as_secs() / 60
        });
        assert_eq!(minutes[..3], [10, 20, 40]);
        assert_eq!(minutes[10..], [10_240; 2]);
    }

    #[test]
    fn a_term_outlasts_rare_failures_and_no_run_of_them() {
        let (mut term, now) = (Term::default(), Instant::now());
        term.earn(Gap::Short, now);
        for _ in 0..100 {
            (0..=FAILURE).for_each(|_| term.credit());
            assert!(!term.fail(Gap::Long, now));
        }
        term.credit();
        assert_eq!((1..).find(|_| term.fail(Gap::Long, now)), Some(9));
    }

    #[test]
    fn what_ended_a_term_earns_no_other_for_a_while() {
        for (ended_by, earns) in [(Gap::Long, [false, true]), (Gap::Short, [false, false])] {
            let (mut term, now) = (Term::default(), Instant::now());
            term.earn(ended_by, now);
            assert!(term.fail(ended_by, now));
            let earned = |gap| { term }.earn(gap, now).is_some();
            assert_eq!([Gap::Long, Gap::Short].map(earned), earns);
            assert_eq!(term.earn(ended_by, now + FIRST), Some(FIRST));
        }
    }
}
