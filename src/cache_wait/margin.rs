//! How long an informer gets to decode and store an event that we have forwarded. Nothing on the
//! wire says when it has; only a later conflict says when it had not.

use std::time::Duration;

use tokio::time::Instant;

const AFTER_WRITE: Duration = Duration::from_millis(1);
/// Longer, since to miss a status write means a conflict that `safe` cannot rescue.
const AFTER_STATUS_WRITE: Duration = Duration::from_millis(5);
const MAX_DOUBLINGS: u64 = 3;
const HALF_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum After {
    Write,
    /// Also any rescued write: the edit that it met has queued another reconcile already.
    StatusWrite,
    /// A returned conflict that shows the caller's cache to have lacked its own last write.
    StaleRead,
}

/// One watch's margin: how often it was doubled, and when last.
#[derive(Default)]
pub struct Margin(Option<(u64, Instant)>);

impl Margin {
    pub fn after(&mut self, what: After, now: Instant) -> Duration {
        let decayed = |(doublings, at): (u64, Instant)| {
            doublings.saturating_sub((now - at).as_secs() / HALF_LIFE.as_secs())
        };
        let mut doublings = self.0.map_or(0, decayed);
        if what == After::StaleRead {
            doublings = MAX_DOUBLINGS.min(doublings + 1);
            self.0 = Some((doublings, now));
        }
        match (what, doublings) {
            (After::Write, 0) => AFTER_WRITE,
            _ => AFTER_STATUS_WRITE * (1 << doublings),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_reads_double_the_margin_and_quiet_minutes_halve_it() {
        let (mut margin, start) = (Margin::default(), Instant::now());
        let mut after = |what, minutes| margin.after(what, start + HALF_LIFE * minutes).as_millis();
        assert_eq!(
            [0; 4].map(|minutes| after(After::StaleRead, minutes)),
            [10, 20, 40, 40]
        );
        assert_eq!([0, 9].map(|minutes| after(After::Write, minutes)), [40, 1]);
        assert_eq!(
            [0, 1, 2, 9].map(|minutes| after(After::StatusWrite, minutes)),
            [40, 20, 10, 5]
        );
    }
}
