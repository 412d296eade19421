//! What the rescues of all ports share. It bounds both memory and the load on the API server.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{fences::Store, reason::Reason};
use crate::base::{
    body::SMALL,
    logs::RateLimit,
    memory::{FOR_ECHOES, FOR_FENCES, FOR_HIDDEN_ANSWERS, MIB, Part},
};

const MAX_UNDER_WAY: u32 = 64;
const BYTES_AT_ONCE: usize = 2 * MIB;
/// How long a large rescue waits for its turn.
const PATIENCE: Duration = Duration::from_secs(10);

/// The room for rescues, and for what they leave behind.
pub struct Capacity {
    pub fences: Arc<Store>,
    pub hidden_answers: &'static Part,
    pub echoes: &'static Part,
    /// Updates and patches are explained without the user asking, so the server must hardly notice.
    pub explanations: RateLimit,
    under_way: Arc<Semaphore>,
    turns: Semaphore,
}

impl Capacity {
    /// Takes up the fences that an earlier process left in the state folder.
    pub fn open(state_dir: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            fences: Arc::new(Store::open(state_dir, Part::lasting(FOR_FENCES))?),
            hidden_answers: Part::lasting(FOR_HIDDEN_ANSWERS),
            echoes: Part::lasting(FOR_ECHOES),
            explanations: RateLimit::of(5, Duration::from_secs(1)),
            under_way: Arc::new(Semaphore::new(MAX_UNDER_WAY as usize)),
            turns: Semaphore::new(BYTES_AT_ONCE),
        })
    }

    /// A place for one rescue or explanation, if there is one.
    pub fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.under_way.clone().try_acquire_owned().ok()
    }

    /// A rescue holds about seven copies of its object. Large ones take turns, or together they would
    /// spend the memory budget half-way and none would finish.
    pub async fn turn(&self, size: usize) -> Result<Option<SemaphorePermit<'_>>, Reason> {
        if size <= SMALL {
            return Ok(None);
        }
        let turn = self.turns.acquire_many(size.min(BYTES_AT_ONCE) as u32);
        match timeout(PATIENCE, turn).await {
            Ok(Ok(turn)) => Ok(Some(turn)),
            _ => Err(Reason::Overloaded),
        }
    }

    /// Returns once no rescue or explanation is under way.
    pub async fn idle(&self) {
        let _ = self.under_way.acquire_many(MAX_UNDER_WAY).await;
    }
}
