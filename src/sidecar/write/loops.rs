//! Which field managers have written an object through this proxy. They are the controller's own loops.
//!
//! A name alone does not show that: most controller-runtime programs are called `manager`.
//! This serves the report, and no decision rests on it.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use crate::{base::hash::hash, kube::wire::path::Target};

const MAX_RECORDS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// The version of the last write, for each object and field manager.
pub struct Loops(Mutex<LruCache<u64, u64>>);

impl Default for Loops {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_RECORDS)))
    }
}

impl Loops {
    /// The server answered a write with this version.
    pub fn wrote(&self, object: &Target, manager: &str, version: u64) {
        let mut records = self.0.lock();
        let last = records.get_or_insert_mut(key(object, manager), || version);
        *last = version.max(*last);
    }

    /// The version of the manager's last write to the object, if that is known.
    pub fn last_write(&self, object: &Target, manager: &str) -> Option<u64> {
        self.0.lock().peek(&key(object, manager)).copied()
    }
}

fn key(object: &Target, manager: &str) -> u64 {
    hash((&object.resource, &object.namespace, &object.name, manager))
}
