//! A port's connections in the order of their last request, so that a full port can drop the one
//! that has been idle for longest.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A port's open connections. The accept loop limits their number.
#[derive(Clone)]
pub struct Recent(Arc<Mutex<LruCache<u64, CancellationToken>>>);

/// One connection's place, which it gives up when this is dropped.
pub struct Seat {
    recent: Recent,
    id: u64,
    /// Fires when the connection must make room.
    pub dropped: CancellationToken,
}

impl Recent {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(LruCache::unbounded())))
    }

    /// The number of open connections.
    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// `id` must be new.
    pub fn add(&self, id: u64) -> Seat {
        let dropped = CancellationToken::new();
        self.0.lock().push(id, dropped.clone());
        Seat {
            recent: self.clone(),
            id,
            dropped,
        }
    }

    /// Closes the connection whose last request is the oldest.
    pub fn drop_oldest(&self) {
        if let Some((_, dropped)) = self.0.lock().pop_lru() {
            dropped.cancel();
        }
    }
}

impl Seat {
    /// The connection has brought a request.
    pub fn touch(&self) {
        self.recent.0.lock().promote(&self.id);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.recent.0.lock().pop(&self.id);
    }
}
