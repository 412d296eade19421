//! Holds the answer to a write until the caller's own watches have shown it, so that the caller's
//! next read from its cache is not stale.

mod margin;
mod progress;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::wire::{
    object::{Encoding, Meta},
    path::{Query, Resource, Target},
    selector::Selector,
    watch::Scanner,
};
pub use margin::After;
use margin::Margin;
use progress::Progress;

/// For all watches together. Past it the answer goes out anyway.
const TIMEOUT: Duration = Duration::from_millis(100);

/// The open watches whose coverage is known.
#[derive(Default)]
pub struct CacheWait(Mutex<HashMap<Resource, Vec<Arc<Watch>>>>);

pub struct Watch {
    resource: Resource,
    /// Empty for all namespaces.
    namespace: String,
    labels: Selector,
    fields: Selector,
    progress: Progress,
    margin: Mutex<Margin>,
}

impl Watch {
    /// None unless it can be known which objects this request covers.
    pub fn of(target: &Target, query: Query) -> Option<Self> {
        if !applies_to(&target.resource)
            || !target.name.is_empty()
            || query.get("shardSelector").is_some()
        {
            return None;
        }
        Some(Self {
            resource: target.resource.clone(),
            namespace: target.namespace.clone(),
            labels: Selector::labels(&query.get("labelSelector").unwrap_or_default())?,
            fields: Selector::fields(&query.get("fieldSelector").unwrap_or_default())?,
            progress: Progress::starting_with(query)?,
            margin: Mutex::default(),
        })
    }

    fn covers(&self, object: &Meta) -> bool {
        (self.namespace.is_empty() || self.namespace == object.namespace)
            && self.fields.matches_fields(&object.namespace, &object.name)
            && object
                .labels
                .all()
                .map_or(self.labels == Selector::default(), |labels| {
                    self.labels.matches_labels(labels)
                })
    }
}

/// A Lease renewal must never wait, and nobody reads Events back.
fn applies_to(resource: &Resource) -> bool {
    let is_event =
        matches!(resource.group.as_str(), "" | "events.k8s.io") && resource.plural == "events";
    !resource.is_lease() && !is_event
}

impl CacheWait {
    pub fn track(self: &Arc<Self>, watch: Watch, encoding: Encoding) -> Tracker {
        let watch = Arc::new(watch);
        self.0
            .lock()
            .entry(watch.resource.clone())
            .or_default()
            .push(watch.clone());
        Tracker {
            registry: self.clone(),
            watch,
            scanner: Scanner::new(encoding),
        }
    }

    pub fn is_watched(&self, resource: &Resource) -> bool {
        self.0.lock().contains_key(resource)
    }

    /// Returns once every watch that must show this version of the object has done so, or in doubt.
    pub async fn wait(&self, resource: &Resource, object: &Meta, after: After) {
        let Some(version) = object.version() else {
            return;
        };
        let counts = |watch: &&Arc<Watch>| watch.covers(object) && watch.progress.counts();
        let watches: Vec<_> = self
            .0
            .lock()
            .get(resource)
            .into_iter()
            .flatten()
            .filter(counts)
            .cloned()
            .collect();
        if watches.is_empty() {
            return;
        }
        let started = Instant::now();
        let (mut outcome, mut latest) = ("reached", None);
        for watch in watches {
            let margin = watch.margin.lock().after(after, started);
            match timeout_at(started + TIMEOUT, watch.progress.reaches(version)).await {
                Ok(Some(forwarded)) => latest = latest.max(Some(forwarded + margin)),
                Ok(None) if outcome == "timeout" => {}
                Ok(None) => outcome = "closed",
                Err(_) => {
                    watch.progress.skip_until(version);
                    outcome = "timeout";
                }
            }
        }
        if let Some(stored) = latest.filter(|stored| *stored > Instant::now()) {
            sleep_until(stored).await;
        }
        metrics::histogram!("restatus_cache_wait_seconds", "outcome" => outcome)
            .record(started.elapsed());
    }
}

/// Follows one watch's stream. Dropping it releases whoever waits on that watch.
pub struct Tracker {
    registry: Arc<CacheWait>,
    watch: Arc<Watch>,
    scanner: Scanner,
}

impl Tracker {
    pub fn forwarded(&mut self, chunk: &[u8]) {
        self.scanner
            .feed(chunk, |event| self.watch.progress.forwarded(event));
    }

    pub fn is_between_events(&self) -> bool {
        self.scanner.is_between_events()
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.watch.progress.close();
        let mut resources = self.registry.0.lock();
        if let Some(watches) = resources.get_mut(&self.watch.resource) {
            watches.retain(|watch| !Arc::ptr_eq(watch, &self.watch));
            if watches.is_empty() {
                resources.remove(&self.watch.resource);
            }
        }
    }
}
