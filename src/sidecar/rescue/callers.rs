//! Which callers use fabric8. It returns an answer as a separate object, so a new spec in an answer
//! does not reach the copy that such a caller is working on.

use std::num::NonZeroUsize;

use http::header::USER_AGENT;
use lru::LruCache;
use parking_lot::Mutex;

use crate::base::{body::header, hash::hash};
use crate::kube::upstream::Head;

const MAX_AGENTS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// The `User-Agent`s that have watched over a WebSocket, as only fabric8 does. A program can set an
/// agent of its own.
pub struct Callers(Mutex<LruCache<u64, ()>>);

impl Default for Callers {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_AGENTS)))
    }
}

impl Callers {
    /// Notes the sender of a watch over a WebSocket.
    pub fn watches_by_websocket(&self, head: &Head) {
        self.0
            .lock()
            .put(hash(header(&head.headers, USER_AGENT)), ());
    }

    /// Whether a request comes from fabric8.
    pub fn is_fabric8(&self, head: &Head) -> bool {
        let agent = header(&head.headers, USER_AGENT);
        agent.starts_with("fabric8-kubernetes-client") || self.0.lock().contains(&hash(agent))
    }
}
