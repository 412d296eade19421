//! Which habits earn the cache wait. The watch is late by `LAG`, so each held answer shows it.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::{
    cells::{edited, set, version},
    client::Client,
    millis, simulate,
    timing::{ALWAYS, LAG, touch, write},
};

const MINUTE: Duration = Duration::from_secs(60);
/// The lag less the answer's own way back, and the usual margin less the timer's lateness.
const USUAL_HOLD: Duration = Duration::from_millis(25 - 1 + 5 - 1);

async fn watching(settings: &str) -> Client {
    let (client, _) = Client::behind(settings);
    client.model.set(|it| it.watch_lag = LAG);
    client.inform(Duration::ZERO).await;
    client
}

fn stored(client: &Client) -> Value {
    client.model.with(|storage| storage.get("w")).unwrap()
}

/// How long the answer to a write is held, after a pause in which every earlier one has settled.
async fn hold(client: &Client) -> Duration {
    sleep(Duration::from_secs(11)).await;
    write(client, &stored(client)).await.1
}

/// Writes twice from one copy, with this gap after the first answer.
async fn write_twice(client: &Client, gap: Duration) {
    sleep(Duration::from_secs(1)).await;
    let copy = stored(client);
    write(client, &copy).await;
    sleep(gap).await;
    let stale = edited(&copy, &set("status.count", "stale"));
    assert_eq!(client.put_status(&stale).await.code, 409);
}

#[test]
fn a_controller_that_races_its_cache_gets_one_conflict_however_slow_it_is() {
    for (reconcile, settings, expected) in [
        (0, "", 1),
        (100, "", 1),
        (1500, "", 1),
        (100, ALWAYS, 0),
        (100, "cache-wait=false", 20),
    ] {
        simulate(0, async {
            let (client, _) = Client::behind(settings);
            client.model.set(|it| it.watch_lag = LAG);
            let cache = client.inform(millis(2)).await;
            let mut conflicts = 0;
            for _ in 0..20 {
                touch(&client);
                sleep(2 * LAG).await;
                for _ in 0..2 {
                    let copy = cache.lock()["w"].clone();
                    sleep(millis(reconcile)).await;
                    let next = edited(&copy, &set("status.count", fastrand::u32(..)));
                    conflicts += u32::from(client.put_status(&next).await.code == 409);
                }
                sleep(Duration::from_secs(3)).await;
            }
            assert_eq!(conflicts, expected, "{reconcile} ms, {settings}");
        });
    }
}

#[test]
fn a_conflict_with_someone_else_waits_and_earns_nothing() {
    simulate(0, async {
        let client = watching("").await;
        for _ in 0..5 {
            let (copy, held) = write(&client, &stored(&client)).await;
            assert_eq!(held, Duration::ZERO);
            touch(&client);
            assert!(write(&client, &copy).await.1 > LAG, "the rescue's answer");
        }
    });
}

#[test]
fn the_wait_outlasts_a_watch_and_lapses_later_each_time() {
    simulate(0, async {
        let client = watching("").await;
        for minutes in [10, 20, 40] {
            assert_eq!(hold(&client).await, Duration::ZERO);
            write_twice(&client, Duration::ZERO).await;
            client.model.set(|it| it.breaks += 1);
            sleep(MINUTE * (minutes - 1)).await;
            assert_eq!(hold(&client).await, USUAL_HOLD, "{minutes}");
            sleep(MINUTE).await;
        }
    });
}

#[test]
fn one_caller_earns_no_wait_for_another() {
    simulate(0, async {
        let client = watching("").await;
        write_twice(&client, Duration::ZERO).await;
        let binder = Client {
            agent: "binder/1",
            ..client.clone()
        };
        assert_eq!(hold(&binder).await, Duration::ZERO);
        assert_eq!(hold(&client).await, USUAL_HOLD);
    });
}

#[test]
fn a_second_loop_that_writes_300_ms_later_earns_neither_a_wait_nor_a_margin() {
    for (settings, expected) in [("", Duration::ZERO), (ALWAYS, USUAL_HOLD)] {
        simulate(0, async {
            let client = watching(settings).await;
            for _ in 0..3 {
                write_twice(&client, millis(300)).await;
            }
            assert_eq!(hold(&client).await, expected, "{settings}");
        });
    }
}

#[test]
fn a_client_that_ignores_its_first_answer_loses_the_wait_once_the_longest_margin_has_failed() {
    simulate(0, async {
        let client = watching("").await;
        for (rounds, is_held) in [(3, true), (3, false), (20, false)] {
            for _ in 0..rounds {
                write_twice(&client, Duration::ZERO).await;
            }
            assert_eq!(!hold(&client).await.is_zero(), is_held);
        }
    });
}

/// Its informer reports each event at once, and it knows its own only by the last answer that it has had.
#[test]
fn a_controller_that_drops_the_event_of_its_own_stamp_comes_to_rest() {
    for (settings, expected) in [("", 1), (ALWAYS, 10)] {
        simulate(0, async {
            let (client, _) = Client::behind(settings);
            client.model.set(|it| it.watch_lag = millis(3));
            let cache = client.inform(Duration::ZERO).await;
            let (mut copy, mut writes) = (touch(&client), 0);
            loop {
                let is_answered = std::cell::Cell::new(false);
                let answer = async {
                    let (answer, _) = write(&client, &copy).await;
                    is_answered.set(true);
                    answer
                };
                let is_dropped = async {
                    while cache.lock().get("w").map(version) <= Some(version(&copy)) {
                        sleep(millis(1)).await;
                    }
                    is_answered.get()
                };
                let (answer, is_dropped) = tokio::join!(answer, is_dropped);
                (copy, writes) = (answer, writes + 1);
                if is_dropped || writes == 10 {
                    break;
                }
            }
            assert_eq!(writes, expected, "{settings}");
        });
    }
}
