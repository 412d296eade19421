//! What the relays of all ports have in common.

use std::{path::Path, sync::Arc};

use jiff::Timestamp;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::base::logs::RateLimit;
use crate::shared::policy::InForce;
use crate::sidecar::{journal::Journal, own_writes::Start, rescue::Capacity};

const MAX_TUNNELS: usize = 1024;

/// One proxy's policy, records and limits.
pub struct Common {
    pub start: Start,
    /// The time of day.
    pub clock: fn() -> Timestamp,
    pub policy: InForce,
    pub journal: Arc<Journal>,
    pub capacity: Arc<Capacity>,
    /// One permit for each upgraded connection.
    pub tunnels: Arc<Semaphore>,
    /// The limit on the log lines for failures of our own.
    pub failure_lines: RateLimit,
    pub stop: CancellationToken,
    /// Requests that will end by themselves, unlike watches.
    pub requests: TaskTracker,
}

impl Common {
    /// `is_restart` says that an earlier process used the state folder.
    pub fn open(state_dir: &Path, is_restart: bool, policy: InForce) -> anyhow::Result<Self> {
        let at = Instant::now();
        Ok(Self {
            start: Start { at, is_restart },
            clock: Timestamp::now,
            journal: Journal::start(policy.clone()),
            policy,
            capacity: Arc::new(Capacity::open(state_dir)?),
            tunnels: Arc::new(Semaphore::new(MAX_TUNNELS)),
            failure_lines: RateLimit::new(),
            stop: CancellationToken::new(),
            requests: TaskTracker::new(),
        })
    }
}
