//! Holds the answer to a write until the caller's own watches have shown it, so that the caller's
//! next read from its cache is not stale.

mod allowance;
mod answer;
mod margin;
mod pace;
mod progress;
#[cfg(test)]
mod tests;
mod watch;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::kube::wire::{
    object::Meta,
    path::Resource,
    watch::{Event, Scanner},
};
pub use answer::{After, Outgoing};
pub use pace::LastAnswer;
use pace::{Pace, WaitEnd};
pub use watch::Watch;

/// The longest wait for all of an answer's watches together. After it the answer goes out anyway.
const TIMEOUT: Duration = Duration::from_millis(100);
/// tokio's timers fire about this late, because it rounds up to whole milliseconds twice.
const TIMER_LATENESS: Duration = Duration::from_millis(1);

/// The open watches of one port, and what the writes under them have shown.
#[derive(Default)]
pub struct CacheWait {
    resources: Mutex<HashMap<Resource, Watched>>,
}

/// One resource's open watches, and what its writes have shown.
struct Watched {
    watches: Vec<Arc<Watch>>,
    pace: Arc<Mutex<Pace>>,
}

impl CacheWait {
    /// Counts a watch until the result is dropped.
    pub fn track(self: &Arc<Self>, watch: Arc<Watch>, scanner: Scanner) -> Tracker {
        let unwatched = || Watched {
            watches: Vec::new(),
            pace: Arc::new(Mutex::new(Pace::new(Instant::now()))),
        };
        let mut resources = self.resources.lock();
        let watched = resources
            .entry(watch.resource.clone())
            .or_insert_with(unwatched);
        watched.watches.push(watch.clone());
        Tracker {
            registry: self.clone(),
            watch,
            scanner,
        }
    }

    /// Whether any watch of this resource is open.
    pub fn is_watched(&self, resource: &Resource) -> bool {
        self.resources.lock().contains_key(resource)
    }

    /// Begins the wait for one answer, given the last answer to the same caller about the same
    /// object. None if no watch has to show the answer's version.
    ///
    /// The wait ends once every such watch has shown it. It ends sooner in doubt, and at once if the
    /// caller is too busy for it to be of use.
    pub fn begin(
        &self,
        resource: &Resource,
        answer: Outgoing,
        last: &mut Option<LastAnswer>,
    ) -> Option<impl Future<Output = LastAnswer> + use<>> {
        let (version, started) = (answer.shows.version()?, Instant::now());
        let Watched { watches, pace } = self.covering(resource, answer.shows)?;
        let is_recent = answer.made_from.is_some_and(|version| {
            (watches.iter()).any(|watch| watch.progress.is_recent(version, started))
        });
        let plan = pace.lock().plan(&answer, is_recent, last.as_mut(), started);
        Some(async move {
            let outcome = match plan.margin {
                Some(margin) => {
                    let outcome = hold(&watches, version, margin, started + TIMEOUT).await;
                    metrics::histogram!("restatus_cache_wait_seconds", "outcome" => <&str>::from(outcome))
                        .record(started.elapsed());
                    outcome
                }
                None => {
                    metrics::counter!("restatus_cache_waits_skipped_total").increment(1);
                    WaitEnd::Skipped
                }
            };
            pace.lock().finish(plan, outcome, version, Instant::now())
        })
    }

    /// The watches that must show a change of this object. None if there is no such watch.
    fn covering(&self, resource: &Resource, object: &Meta) -> Option<Watched> {
        let resources = self.resources.lock();
        let Watched { watches, pace } = resources.get(resource)?;
        let counts = |watch: &&Arc<Watch>| watch.covers(object) && watch.progress.counts();
        let watches: Vec<_> = watches.iter().filter(counts).cloned().collect();
        (!watches.is_empty()).then(|| Watched {
            watches,
            pace: pace.clone(),
        })
    }
}

async fn hold(
    watches: &[Arc<Watch>],
    version: u64,
    margin: Duration,
    deadline: Instant,
) -> WaitEnd {
    let (mut outcome, mut latest) = (WaitEnd::Reached, None);
    for watch in watches {
        match timeout_at(deadline, watch.progress.reaches(version)).await {
            Ok(Some(forwarded)) => latest = latest.max(Some(forwarded + margin)),
            Ok(None) if outcome == WaitEnd::Timeout => {}
            Ok(None) => outcome = WaitEnd::Closed,
            Err(_) => {
                watch.progress.skip_until(version);
                outcome = WaitEnd::Timeout;
            }
        }
    }
    if let Some(stored) = latest.filter(|stored| *stored > Instant::now()) {
        sleep_until(stored - TIMER_LATENESS).await;
    }
    outcome
}

/// Follows one watch's stream. Dropping it releases whoever waits on that watch.
pub struct Tracker {
    registry: Arc<CacheWait>,
    watch: Arc<Watch>,
    scanner: Scanner,
}

impl Tracker {
    /// Notes the events in a piece of the stream that has just gone to the controller, and passes
    /// each on with the position of its end.
    pub fn forwarded(&mut self, chunk: &[u8], mut on_event: impl FnMut(Event, usize)) {
        self.scanner.feed(chunk, |event, end| {
            self.watch.progress.forwarded(event);
            on_event(event, end);
        });
    }

    /// Whether the stream could end here without cutting an event in two.
    pub fn is_between_events(&self) -> bool {
        self.scanner.is_between_events()
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.watch.progress.close();
        let mut resources = self.registry.resources.lock();
        if let Some(Watched { watches, .. }) = resources.get_mut(&self.watch.resource) {
            watches.retain(|watch| !Arc::ptr_eq(watch, &self.watch));
            // A controller that starts again, with its backlog, inherits nothing from its last run.
            if watches.is_empty() {
                resources.remove(&self.watch.resource);
            }
        }
    }
}
