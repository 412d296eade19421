//! What depends on how long things take. A request takes 1 ms each way.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    cells::{edited, set, version},
    client::Client,
    millis, simulate,
};

const ROUND_TRIP: Duration = Duration::from_millis(2);
pub const LAG: Duration = Duration::from_millis(25);
const TIMEOUT: Duration = Duration::from_millis(100);
pub const ALWAYS: &str = "cache-wait=always";

/// Writes a status. It returns the answer, and how long the cache wait held it.
pub async fn write(client: &Client, copy: &Value) -> (Value, Duration) {
    let (began, next) = (Instant::now(), set("status.count", fastrand::u32(..)));
    let got = client.put_status(&edited(copy, &next)).await;
    assert_eq!(got.code, 200);
    (got.body, began.elapsed() - ROUND_TRIP)
}

/// Someone else labels the widget.
pub fn touch(client: &Client) -> Value {
    let label = set("label.theirs", fastrand::u32(..));
    (client.model.with(|storage| storage.edit("w", &label))).unwrap()
}

#[test]
fn an_informer_has_a_write_by_the_time_it_is_answered() {
    for (settings, is_fresh) in [(ALWAYS, true), ("", false), ("cache-wait=false", false)] {
        simulate(0, async {
            let (client, _) = Client::behind(settings);
            client.model.set(|it| it.watch_lag = LAG);
            let cache = client.inform(millis(2)).await;
            for _ in 0..20 {
                // The write follows someone else's edit, as a controller's would.
                let current = touch(&client);
                sleep(2 * LAG).await;
                let (answer, _) = write(&client, &current).await;
                assert_eq!(version(&cache.lock()["w"]) == version(&answer), is_fresh);
            }
        });
    }
}

#[test]
fn a_watch_that_timed_out_is_skipped_until_it_catches_up() {
    simulate(0, async {
        let (client, _) = Client::behind(ALWAYS);
        client.inform(Duration::ZERO).await;
        for _ in 0..2 {
            client.model.set(|it| it.watches_are_frozen = true);
            for expected in [TIMEOUT, Duration::ZERO, Duration::ZERO] {
                assert_eq!(write(&client, &touch(&client)).await.1, expected);
            }
            client.model.set(|it| it.watches_are_frozen = false);
            sleep(LAG).await;
        }
    });
}

#[test]
fn a_watch_that_keeps_coming_late_is_not_waited_for_until_it_is_in_time() {
    simulate(0, async {
        let (client, _) = Client::behind(ALWAYS);
        client.inform(Duration::ZERO).await;
        for (lag, expected) in [(millis(130), 3), (LAG, 39)] {
            client.model.set(|it| it.watch_lag = lag);
            let (mut current, mut held) = (touch(&client), 0);
            for _ in 0..40 {
                sleep(Duration::from_secs(3)).await;
                let (answer, wait) = write(&client, &current).await;
                (current, held) = (answer, held + u32::from(!wait.is_zero()));
            }
            assert_eq!(held, expected, "with a lag of {lag:?}");
        }
    });
}

#[test]
fn a_watch_that_breaks_releases_the_answers_that_wait_for_it() {
    simulate(0, async {
        let (client, created) = Client::behind(ALWAYS);
        client.inform(Duration::ZERO).await;
        client.model.set(|it| it.watches_are_frozen = true);
        let ((_, held), ()) = tokio::join!(write(&client, &created), async {
            sleep(ROUND_TRIP + LAG).await;
            client.model.set(|it| it.breaks += 1);
        });
        assert_eq!(held, LAG);
    });
}

#[test]
fn a_worker_with_a_backlog_is_answered_at_once() {
    simulate(0, async {
        let (client, _) = Client::behind(ALWAYS);
        let create = |n: u32| client.model.with(|storage| storage.create(&n.to_string()));
        let queue = Vec::from_iter((0..100).map(create));
        client.model.set(|it| it.watch_lag = LAG);
        client.inform(Duration::ZERO).await;
        let mut held = Vec::new();
        for object in &queue {
            held.push(!write(&client, object).await.1.is_zero());
        }
        assert!(
            held[0] && held.iter().filter(|held| **held).count() < 10,
            "{held:?}"
        );
    });
}

#[test]
fn a_stale_read_after_a_skipped_wait_brings_the_wait_back() {
    for reads_stale in [false, true] {
        simulate(0, async {
            let (client, mut before) = Client::behind(ALWAYS);
            client.model.set(|it| it.watch_lag = LAG);
            client.inform(Duration::ZERO).await;
            let (mut current, mut held) = write(&client, &before).await;
            while !held.is_zero() {
                before = current;
                (current, held) = write(&client, &before).await;
            }
            if reads_stale {
                let stale = edited(&before, &set("status.count", "stale"));
                assert_eq!(client.put_status(&stale).await.code, 409);
            }
            // A conflict by itself has its object's answers held for 250 ms. The pause earns one wait.
            sleep(millis(300)).await;
            (current, _) = write(&client, &current).await;
            assert_eq!(write(&client, &current).await.1 > LAG, reads_stale);
        });
    }
}

/// Behind a slow admission webhook a client's own retry would succeed in the end, so ours must too.
#[test]
fn a_retry_that_was_sent_gets_as_long_as_the_caller_waits() {
    simulate(0, async {
        let (client, created) = Client::behind("");
        touch(&client);
        client
            .model
            .set(|it| it.write_time = Duration::from_secs(25));
        let got = client
            .put_status(&edited(&created, &set("status.count", 1)))
            .await;
        assert_eq!(got.outcome, "rescued");
    });
}

#[test]
fn the_reads_of_a_rescue_are_given_up_after_two_seconds() {
    simulate(0, async {
        let (client, created) = Client::behind("");
        let (theirs, began) = (touch(&client), Instant::now());
        client.model.set(|it| it.read_time = Duration::from_secs(3));
        let got = client
            .put_status(&edited(&created, &set("status.count", 1)))
            .await;
        assert_eq!(got.outcome, "returned; reason=exhausted");
        assert_eq!(began.elapsed().as_secs(), 2);
        sleep(Duration::from_secs(60)).await;
        assert_eq!(client.model.with(|storage| storage.get("w")), Some(theirs));
    });
}

/// The API server may go on with a request for a minute after the proxy that sent it has died.
#[test]
fn an_own_write_that_is_stored_only_after_a_restart_is_not_hidden() {
    for (late, is_overtaken) in [(3, false), (3, true), (59, false), (59, true)] {
        simulate(0, async {
            let (client, mut copy) = Client::behind("rescue=status,updates");
            let label = |name: &str| json!({"metadata": {"labels": {name: "set"}}});
            let lock = label("lock");
            client
                .model
                .set(|it| it.write_time = Duration::from_secs(late));
            let (lost, ()) = tokio::join!(client.send(Method::PATCH, "w", &lock, 0), async {
                sleep(ROUND_TRIP).await;
                client.sidecar.as_ref().unwrap().restart();
            });
            assert_eq!(lost.code, 0);
            client.model.set(|it| it.write_time = Duration::ZERO);
            if is_overtaken {
                copy = client
                    .send(Method::PATCH, "w", &label("next"), 0)
                    .await
                    .body;
            }
            sleep(Duration::from_secs(late + 1)).await;
            let update = edited(&copy, &set("spec.size", 2));
            let got = client.send(Method::PUT, "w", &update, 0).await;
            assert_eq!(got.outcome, "returned; reason=own_write_unseen");
        });
    }
}
