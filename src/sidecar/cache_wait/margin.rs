//! How long an informer gets to decode and store an event that we have forwarded. We cannot see
//! when it has done so. We only learn from a later conflict that the time was too short.

use std::time::Duration;

use tokio::time::Instant;

use super::answer::After;

const AFTER_WRITE: Duration = Duration::from_millis(1);
/// This is longer, because a copy that lacks a status write causes a conflict that `safe` cannot rescue.
const AFTER_STATUS_WRITE: Duration = Duration::from_millis(5);
const MAX_DOUBLINGS: u8 = 3;
const HALF_LIFE: Duration = Duration::from_secs(60);

/// One resource's margin: how often it was doubled, and when last.
#[derive(Default)]
pub struct Margin(Option<(u8, Instant)>);

impl Margin {
    /// The margin for one answer.
    pub fn after(&self, what: After, now: Instant) -> Duration {
        match (what, self.doublings(now)) {
            (After::Create | After::Write, 0) => AFTER_WRITE,
            (_, doublings) => AFTER_STATUS_WRITE * (1 << doublings),
        }
    }

    /// A margin that was doubled so often has proved too short. It returns whether there is a longer
    /// one. Several answers that fail side by side make it grow only once.
    pub fn exceed(&mut self, doublings: u8, now: Instant) -> bool {
        let next = MAX_DOUBLINGS.min(doublings + 1);
        self.0 = Some((next.max(self.doublings(now)), now));
        next > doublings
    }

    /// How often it is doubled at present.
    pub fn doublings(&self, now: Instant) -> u8 {
        self.0.map_or(0, |(doublings, at)| {
            let halvings = (now - at).as_secs() / HALF_LIFE.as_secs();
            doublings.saturating_sub(halvings.try_into().unwrap_or(u8::MAX))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_doubles_up_to_a_limit_and_quiet_minutes_halve_it() {
        let (mut margin, start) = (Margin::default(), Instant::now());
        let doubled = [0, 0, 1, 2, 3].map(|doublings| {
            assert_eq!(margin.exceed(doublings, start), doublings < 3);
            margin.after(After::StatusWrite, start).as_millis()
        });
        assert_eq!(doubled, [10, 10, 20, 40, 40]);
        let after = |what, minutes| margin.after(what, start + HALF_LIFE * minutes).as_millis();
        assert_eq!([0, 9].map(|minutes| after(After::Write, minutes)), [40, 1]);
        assert_eq!(
            [0, 1, 2, 9].map(|minutes| after(After::StatusWrite, minutes)),
            [40, 20, 10, 5]
        );
    }
}
