//! Holds the answer to a write until the caller's own watches have shown it, so that the caller's
//! next read from its cache is not stale.

mod allowance;
mod answer;
mod margin;
mod pace;
mod progress;
mod term;
#[cfg(test)]
mod tests;
mod watch;

use std::{collections::HashMap, num::NonZeroUsize, sync::Arc, time::Duration};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::base::hash::hash;
use crate::kube::wire::{
    path::Resource,
    watch::{Event, Scanner},
};
pub use answer::{After, Outgoing};
pub use pace::LastAnswer;
use pace::{News, Pace, WaitEnd};
use term::Term;
pub use watch::Watch;

/// The longest wait for all of an answer's watches together. After it the answer goes out anyway.
const TIMEOUT: Duration = Duration::from_millis(100);
/// tokio's timers fire about this late, because it rounds up to whole milliseconds twice.
const TIMER_LATENESS: Duration = Duration::from_millis(1);
const MAX_TERMS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// The open watches of one port, and what the writes under them have shown.
pub struct CacheWait {
    resources: Mutex<HashMap<Resource, Watched>>,
    /// By a hash of resource and caller, since one program can have a controller that needs the wait
    /// and another that it would stall. They outlast the watches, which reconnect every few minutes.
    terms: Mutex<LruCache<u64, Term>>,
}

/// One resource's open watches, and what its writes have shown.
struct Watched {
    watches: Vec<Arc<Watch>>,
    pace: Arc<Mutex<Pace>>,
}

impl Default for CacheWait {
    fn default() -> Self {
        Self {
            resources: Mutex::default(),
            terms: Mutex::new(LruCache::sparse(MAX_TERMS)),
        }
    }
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
    /// caller has not earned it, or is too busy for it to be of use.
    pub fn begin<'a>(
        &'a self,
        resource: &Resource,
        answer: Outgoing,
        last: &mut Option<LastAnswer>,
    ) -> Option<impl Future<Output = LastAnswer> + use<'a>> {
        let version = match answer.after {
            After::Exists => last.as_ref()?.created()?,
            _ => answer.shows.version()?,
        };
        let (started, deadline) = (Instant::now(), Instant::now() + TIMEOUT);
        let Watched { watches, pace } = self.covering(resource, |watch| {
            watch.covers(answer.shows) && watch.progress.expect(version, deadline)
        })?;
        let is_recent = answer.made_from.is_some_and(|version| {
            (watches.iter()).any(|watch| watch.progress.is_recent(version, started))
        });
        let key = hash((resource, answer.caller));
        let plan = self.with_term(key, |term| {
            (pace.lock()).plan(term, &answer, version, is_recent, last.as_mut(), started)
        });
        plan.news.iter().for_each(|news| announce(resource, news));
        Some(async move {
            let outcome = match plan.margin {
                Ok(margin) => {
                    let outcome = hold(&watches, version, margin, deadline).await;
                    metrics::histogram!("restatus_cache_wait_seconds", "outcome" => <&str>::from(outcome))
                        .record(started.elapsed());
                    outcome
                }
                Err(WaitEnd::Skipped) => {
                    metrics::counter!("restatus_cache_waits_skipped_total").increment(1);
                    WaitEnd::Skipped
                }
                Err(outcome) => outcome,
            };
            self.with_term(key, |term| {
                pace.lock().finish(term, plan, outcome, Instant::now())
            })
        })
    }

    fn with_term<T>(&self, key: u64, visit: impl FnOnce(&mut Term) -> T) -> T {
        visit(self.terms.lock().get_or_insert_mut(key, Term::default))
    }

    /// The watches of a resource that count. None if there is no such watch.
    fn covering(&self, resource: &Resource, counts: impl Fn(&Watch) -> bool) -> Option<Watched> {
        let resources = self.resources.lock();
        let Watched { watches, pace } = resources.get(resource)?;
        let watches: Vec<_> = watches.iter().filter(|it| counts(it)).cloned().collect();
        (!watches.is_empty()).then(|| Watched {
            watches,
            pace: pace.clone(),
        })
    }
}

fn announce(resource: &Resource, news: &News) {
    let (group, resource) = (&resource.group, &resource.plural);
    match news {
        News::Earned(length) => {
            metrics::counter!("restatus_cache_waits_earned_total").increment(1);
            let minutes = length.as_secs() / 60;
            tracing::info!(
                group,
                resource,
                minutes,
                "the cache wait begins, after a write from a stale cache"
            );
        }
        News::Useless => {
            tracing::info!(
                group,
                resource,
                "the cache wait ends, since it does not prevent the conflicts"
            );
        }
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
                watch.progress.expect(version, deadline);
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
            // A controller that starts again, with its backlog, inherits neither a margin nor an allowance.
            if watches.is_empty() {
                resources.remove(&self.watch.resource);
            }
        }
    }
}
