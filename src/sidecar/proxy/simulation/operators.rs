//! The habits that come to harm without any write being lost, so that a race cannot judge them.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::{
    cells::{cells, edited, get, set, version},
    client::{Client, Got},
    millis, simulate,
};

/// Someone edits the widget, and the controller then writes a condition from its copy.
async fn write_over(client: &Client, copy: &Value, cell: &str) -> Got {
    (client.model).with(|storage| storage.edit("w", &set(cell, "edited")));
    let changed = set("condition.Ready", fastrand::u32(..));
    client.put_status(&edited(copy, &changed)).await
}

#[test]
fn an_informer_that_is_given_a_hidden_answer_gets_the_new_spec_back() {
    for (seconds, loses_its_watch) in [(0, false), (2, true), (10, false), (60, true)] {
        simulate(0, async {
            let (client, created) = Client::behind("");
            let cache = client.inform(Duration::ZERO).await;
            let answer = write_over(&client, &created, "spec.size").await.body;
            sleep(millis(20) + Duration::from_secs(seconds)).await;
            cache.lock().insert("w".into(), answer);
            let size = || get(&cells(&cache.lock()["w"]), "spec.size").to_owned();
            assert_eq!(size(), "1");
            client
                .model
                .set(|it| it.breaks += u32::from(loses_its_watch));
            sleep(Duration::from_secs(4 * seconds + 1)).await;
            assert_eq!(size(), "edited", "after a reconcile of {seconds} s");
        });
    }
}

#[test]
fn a_slow_cache_that_has_reached_a_true_answers_version_has_the_write() {
    simulate(0, async {
        let (client, created) = Client::behind("");
        let cache = client.inform(Duration::from_secs(1)).await;
        let answer = write_over(&client, &created, "label.tier").await.body;
        while cache.lock().get("w").map_or(version(&created), version) < version(&answer) {
            sleep(millis(1)).await;
        }
        assert!(cells(&cache.lock()["w"]).contains_key("condition.Ready"));
    });
}

#[test]
fn a_worker_that_writes_from_each_answer_learns_of_a_cancellation() {
    simulate(0, async {
        let (client, created) = Client::behind("");
        let mut got = write_over(&client, &created, "spec.cancelled").await;
        for step in 0..5 {
            assert_eq!(got.outcome, "rescued");
            got = client
                .put_status(&edited(&got.body, &set("condition.Ready", step)))
                .await;
        }
        assert_eq!(got.outcome, "returned; reason=unseen_change");
    });
}
