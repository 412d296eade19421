//! The clock is paused, so each time here is exact.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::base::memory::FOR_ECHOES;
use crate::kube::wire::watch::EventKind;

fn web() -> ObjectId {
    ObjectId::new(b"a", b"web")
}

fn object(version: u64) -> Value {
    json!({"kind": "Pod", "apiVersion": "v1", "metadata": {"resourceVersion": version.to_string()}})
}

/// A feed after a hidden answer for version 5, which the server sent indented.
fn started() -> Feed {
    let mut feed = Feed::within(Part::lasting(FOR_ECHOES));
    feed.expect(web(), 100).unwrap();
    feed.start(web(), 5, Some(format!("{:#}\n", object(5)).as_bytes()));
    feed
}

fn saw(feed: &mut Feed, version: u64, is_held: bool) {
    let event = Event {
        kind: EventKind::Modified,
        version: Some(version),
        object: web(),
    };
    let whole = json!({"type": "MODIFIED", "object": object(version)}).to_string();
    feed.saw(Encoding::Json, event, is_held.then_some(whole.as_bytes()));
}

/// The second of each echo, with its events.
async fn echoes(mut feed: Feed, reached: impl Fn(u64) -> Option<u64>) -> Vec<(u64, Vec<Value>)> {
    let mut echoes = Vec::new();
    for second in 0..100 {
        if let Some(events) = feed.beat(Encoding::Json, reached(second)) {
            let lines = str::from_utf8(&events).unwrap().lines();
            echoes.push((second, lines.map(|line| line.parse().unwrap()).collect()));
        }
        tokio::time::advance(Duration::from_secs(1)).await;
    }
    assert!(feed.is_empty());
    echoes
}

#[tokio::test(start_paused = true)]
async fn the_latest_version_is_repeated_four_times_with_a_bookmark() {
    for latest in [5, 7] {
        let mut feed = started();
        saw(&mut feed, 4, true);
        (latest > 5).then(|| saw(&mut feed, latest, true));
        let events = vec![
            json!({"type": "MODIFIED", "object": object(latest)}),
            json!({"type": "BOOKMARK", "object": object(9)}),
        ];
        assert_eq!(
            echoes(feed, |_| Some(9)).await,
            [1, 4, 16, 64].map(|at| (at, events.clone()))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_gets_no_echo_during_its_initial_events_or_while_it_is_behind() {
    let reached = |second| {
        [None, None, Some(4), Some(4), Some(4)]
            .get(second as usize)
            .copied()
            .unwrap_or(Some(5))
    };
    let seconds = echoes(started(), reached)
        .await
        .into_iter()
        .map(|(second, _)| second);
    assert_eq!(Vec::from_iter(seconds), [16, 64]);
}

#[tokio::test(start_paused = true)]
async fn an_older_version_is_not_repeated_after_an_event_that_could_not_be_held() {
    let mut feed = started();
    saw(&mut feed, 7, false);
    assert_eq!(echoes(feed, |_| Some(9)).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_true_answer_does_not_end_the_echo_of_a_retry_that_is_still_under_way() {
    let mut feed = started();
    feed.expect(web(), 100).unwrap();
    feed.stop(web());
    feed.start(web(), 5, None);
    assert_eq!(echoes(feed, |_| Some(9)).await.len(), 4);
}
