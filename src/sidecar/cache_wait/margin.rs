//! How long an informer gets to decode and store an event that we have forwarded. We cannot see
//! when it has done so. We only learn from a later conflict that the time was too short.

use std::time::Duration;

use tokio::time::Instant;

use super::answer::After;

const AFTER_WRITE: Duration = Duration::from_millis(1);
/// This is longer, because a copy that lacks a status write causes a conflict that `safe` cannot rescue.
const AFTER_STATUS_WRITE: Duration = Duration::from_millis(5);
const MAX_DOUBLINGS: u64 = 3;
const HALF_LIFE: Duration = Duration::from_secs(60);

/// One resource's margin: how often it was doubled, and when last.
#[derive(Default)]
pub struct Margin(Option<(u64, Instant)>);

impl Margin {
    /// The margin for one answer.
    pub fn after(&self, what: After, now: Instant) -> Duration {
        match (what, self.doublings(now)) {
            (After::Write, 0) => AFTER_WRITE,
            (_, doublings) => AFTER_STATUS_WRITE * (1 << doublings),
        }
    }

    /// The margin has proved too short.
    pub fn double(&mut self, now: Instant) {
        self.0 = Some((MAX_DOUBLINGS.min(self.doublings(now) + 1), now));
    }

    fn doublings(&self, now: Instant) -> u64 {
        self.0.map_or(0, |(doublings, at)| {
            doublings.saturating_sub((now - at).as_secs() / HALF_LIFE.as_secs())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_doubles_up_to_a_limit_and_quiet_minutes_halve_it() {
        let (mut margin, start) = (Margin::default(), Instant::now());
        let doubled = [(); 4].map(|()| {
            margin.double(start);
            margin.after(After::StatusWrite, start).as_millis()
        });
        assert_eq!(doubled, [10, 20, 40, 40]);
        let after = |what, minutes| margin.after(what, start + HALF_LIFE * minutes).as_millis();
        assert_eq!([0, 9].map(|minutes| after(After::Write, minutes)), [40, 1]);
        assert_eq!(
            [0, 1, 2, 9].map(|minutes| after(After::StatusWrite, minutes)),
            [40, 20, 10, 5]
        );
    }
}
