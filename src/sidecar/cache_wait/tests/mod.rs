//! The clock is paused, so each duration here is exact.

mod pace;

use super::*;
use crate::kube::wire::{
    object::{Encoding, Meta},
    path::{Query, Target},
};

const PODS: &str = "/api/v1/namespaces/a/pods";

/// How long a margin of so many milliseconds takes. The paused clock's timer is never late.
fn margin(millis: u64) -> Duration {
    Duration::from_millis(millis) - TIMER_LATENESS
}

fn open(registry: &Arc<CacheWait>, path: &str, query: &str) -> Option<Tracker> {
    Watch::of(&Target::parse(path).unwrap(), Query(query))
        .map(|watch| registry.track(watch.into(), Scanner::new(Encoding::Json)))
}

fn event(kind: &str, version: u64) -> Vec<u8> {
    format!("{{\"type\":\"{kind}\",\"object\":{{\"metadata\":{{\"resourceVersion\":\"{version}\"}}}}}}\n").into_bytes()
}

fn pod(version: u64) -> Meta {
    Meta {
        namespace: "a".into(),
        name: "p".into(),
        resource_version: version.to_string(),
        ..Meta::default()
    }
}

async fn timed(
    registry: &CacheWait,
    answer: Outgoing<'_>,
    last: &mut Option<LastAnswer>,
) -> Duration {
    let (started, pods) = (Instant::now(), Target::parse(PODS).unwrap().resource);
    if let Some(wait) = registry.begin(&pods, answer, last) {
        *last = Some(wait.await);
    }
    started.elapsed()
}

/// How long a rescue's answer is held, since that one never skips its wait.
async fn held(registry: &CacheWait, version: u64) -> Duration {
    let answer = Outgoing {
        caller: 0,
        needs_no_term: false,
        arrived: Instant::now(),
        made_from: None,
        shows: &pod(version),
        after: After::Conflict,
    };
    timed(registry, answer, &mut None).await
}

#[tokio::test(start_paused = true)]
async fn an_answer_waits_for_its_event_and_a_margin() {
    let (registry, delay) = (Arc::default(), Duration::from_millis(7));
    let mut watch = open(&registry, "/api/v1/pods", "resourceVersion=5").unwrap();
    let (waited, ()) = tokio::join!(held(&registry, 6), async {
        tokio::time::sleep(delay).await;
        watch.forwarded(&event("MODIFIED", 6), |_, _| {});
    });
    assert_eq!(waited, delay + margin(5));
    tokio::time::sleep(TIMER_LATENESS).await;
    assert_eq!(
        held(&registry, 6).await,
        Duration::ZERO,
        "a write that changed nothing"
    );
}

#[tokio::test(start_paused = true)]
async fn late_watches_share_one_timeout_and_are_skipped_until_they_catch_up() {
    let registry = Arc::default();
    let mut watches = [(); 2].map(|()| open(&registry, PODS, "resourceVersion=5").unwrap());
    assert_eq!(held(&registry, 6).await, TIMEOUT);
    assert_eq!(held(&registry, 7).await, Duration::ZERO);
    watches[1].forwarded(&event("MODIFIED", 6), |_, _| {});
    assert_eq!(held(&registry, 7).await, TIMEOUT);
}

#[tokio::test(start_paused = true)]
async fn a_closed_watch_releases_its_waiters() {
    let registry = Arc::default();
    let watch = open(&registry, PODS, "resourceVersion=5");
    let (waited, ()) = tokio::join!(biased; held(&registry, 6), async { drop(watch) });
    assert_eq!(waited, Duration::ZERO);
    assert!(registry.resources.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_watch_counts_only_after_its_initial_events() {
    for (query, end) in [
        ("sendInitialEvents=true&resourceVersion=1", "BOOKMARK"),
        ("resourceVersion=0", "MODIFIED"),
    ] {
        let registry = Arc::default();
        let mut watch = open(&registry, PODS, query).unwrap();
        watch.forwarded(&event("ADDED", 3), |_, _| {});
        assert_eq!(held(&registry, 9).await, Duration::ZERO, "{query}");
        watch.forwarded(&event(end, 4), |_, _| {});
        assert_eq!(held(&registry, 9).await, TIMEOUT, "{query}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_watches_known_to_cover_the_object_count() {
    for (path, query) in [
        ("/api/v1/namespaces/b/pods", ""),
        ("/clusters/x/api/v1/pods", ""),
        (PODS, "&labelSelector=app"),
        (PODS, "&fieldSelector=metadata.name%3Dq"),
        (PODS, "&fieldSelector=spec.nodeName%3Dn"),
    ] {
        let registry = Arc::default();
        let _watch = open(&registry, path, &format!("resourceVersion=5{query}"));
        assert_eq!(held(&registry, 6).await, Duration::ZERO, "{path}{query}");
    }
    assert!(open(&Arc::default(), "/apis/coordination.k8s.io/v1/leases", "").is_none());
}
