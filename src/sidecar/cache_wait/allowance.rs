//! How long one resource's answers may be held when nothing says that the wait will be of use.
//!
//! A controller earns the allowance between its writes. So a quiet one always has some, and one that
//! writes without a pause has none.

use std::time::Duration;

use tokio::time::Instant;

/// The share of the time between writes that may be spent on waiting.
const SHARE: f64 = 0.05;
/// The most that can be saved up or owed, in seconds. It covers the writes of a usual reconcile.
const RESERVE: f64 = 0.1;

/// The seconds that are added to the allowance when a skipped wait has caused a conflict.
const FIRST_GRANT: f64 = 0.25;
const LARGEST_GRANT: f64 = 16.0;
/// A stale read within this many skipped waits of the last one gets a larger grant. Where they are
/// rarer, the waits would cost far more than the conflicts.
const FREQUENT: u32 = 100;

/// The waiting time that is left for one resource.
pub struct Allowance {
    seconds: f64,
    last_answer: Instant,
    last_grant: f64,
    skipped_since_grant: u32,
}

impl Allowance {
    pub fn new(now: Instant) -> Self {
        Self {
            seconds: RESERVE,
            last_answer: now,
            last_grant: 0.0,
            skipped_since_grant: 0,
        }
    }

    /// Counts the pause before a write that arrived at this time.
    pub fn earn(&mut self, arrived: Instant, now: Instant) {
        let pause = arrived.saturating_duration_since(self.last_answer);
        let earned = (self.seconds + SHARE * pause.as_secs_f64()).min(RESERVE);
        (self.seconds, self.last_answer) = (self.seconds.max(earned), now);
    }

    /// Whether one more answer may be held. If not, its wait counts as skipped.
    pub fn admits(&mut self) -> bool {
        let admits = self.seconds > 0.0;
        self.skipped_since_grant = self.skipped_since_grant.saturating_add(u32::from(!admits));
        admits
    }

    /// An answer has gone out, and this much of its wait is paid from the allowance.
    pub fn spend(&mut self, held: Duration, now: Instant) {
        self.seconds = (self.seconds - held.as_secs_f64()).max(-RESERVE);
        self.last_answer = now;
    }

    /// A skipped wait has caused a conflict, so waiting is worth more to this controller.
    pub fn grant(&mut self) {
        self.last_grant = if self.skipped_since_grant <= FREQUENT {
            (4.0 * self.last_grant).clamp(FIRST_GRANT, LARGEST_GRANT)
        } else {
            FIRST_GRANT
        };
        self.seconds = self.seconds.max(self.last_grant);
        self.skipped_since_grant = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_grow_only_while_skipped_waits_keep_causing_conflicts() {
        let now = Instant::now();
        let mut allowance = Allowance::new(now);
        let grants = [1, 1, FREQUENT, 1, 1, FREQUENT + 1].map(|skipped| {
            allowance.spend(Duration::from_secs(60), now);
            assert!((0..skipped).all(|_| !allowance.admits()));
            allowance.grant();
            allowance.seconds
        });
        assert_eq!(grants, [0.25, 1.0, 4.0, 16.0, 16.0, 0.25]);
    }
}
