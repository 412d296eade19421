//! What real controllers do with a copy and an answer. Each habit is correct against a plain API server.

use std::{cell::RefCell, time::Duration};

use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    cells::{Cells, DELETING, cells, edited, get, is_marked, is_status, set, version, with},
    check::{Attempt, GUARD, RESOURCE},
    client::{Cache, Client, Got},
    millis, one_in,
};
use crate::engine::merge::patch;

/// The odds of a kill at the points where restatus must remember the last write to be safe.
const FORGETFUL: u32 = 8;

/// An object in a controller's hands.
#[derive(Clone)]
pub struct Held {
    pub body: Value,
    /// What the controller takes the object to be.
    pub known: Cells,
    /// Since when it has had a version from a marked answer, if it has that and no fresher knowledge.
    pub fenced_since: Option<Instant>,
    /// How many hidden answers in a row have led to it.
    pub hidden: u32,
}

impl Held {
    fn read(body: Value) -> Self {
        let known = cells(&body);
        Self {
            body,
            known,
            fenced_since: None,
            hidden: 0,
        }
    }
}

/// One controller, at work on one object.
pub struct Controller<'a> {
    pub client: Client,
    /// The client for its patches with no lock.
    pub patcher: Client,
    pub cache: Cache,
    pub name: &'static str,
    pub attempts: &'a RefCell<Vec<Attempt>>,
}

impl Controller<'_> {
    /// Runs one habit from a cached copy, a fresh one or the one that it has kept.
    pub async fn reconcile(&self, kept: &mut Option<Held>) -> Option<()> {
        let cached = self.cache.lock().get(self.name).cloned();
        let held = match (kept.take(), cached) {
            (Some(kept), _) if one_in(3) => kept,
            (_, Some(cached)) if !one_in(4) => Held::read(cached),
            _ => self.read().await?,
        };
        *kept = Some(held.clone());
        sleep(millis(fastrand::u64(..15))).await;
        let (status, rest) = (self.decide(&held, true), self.decide(&held, false));
        match fastrand::u32(..13) {
            // A worker writes on from each answer, and reads only after a 409.
            0..3 => {
                let (mut held, is_worker) = (held, one_in(3));
                for _ in 0..7 {
                    let changes = self.decide(&held, is_worker || fastrand::bool());
                    held = self.write(&held, changes).await?.read();
                }
            }
            // Argo Rollouts starts its next reconcile from the answer.
            3 => *kept = Some(self.write(&held, status).await?.read()),
            // The Flink operator copies only the answer's version, and writes the same status again.
            4 | 5 => {
                let mut held = self.put(&held, true, status).await?.version_only();
                held = self.put(&held, true, Cells::new()).await?.version_only();
                self.client.maybe_kill(FORGETFUL);
                self.write(&held, self.decide(&held, fastrand::bool()))
                    .await?;
            }
            // KubeVirt puts the status that it saved onto an update's answer.
            6 => {
                let mut answer = self.put(&held, false, rest).await?.unread();
                answer.body["status"] = held.body["status"].clone();
                self.put(&answer, true, status).await?;
            }
            // It applies a decision to an answer that it has not looked at, or deletes on that answer.
            7 => {
                let answer = self.put(&held, true, status).await?.unread();
                self.client.maybe_kill(FORGETFUL);
                match one_in(3) {
                    true => {
                        self.send(Method::DELETE, false, &answer, Cells::new(), None)
                            .await
                    }
                    false => self.write(&answer, rest).await,
                }?;
            }
            // The MinIO operator sends a status with a blank spec, and carries on with the answer.
            8 => {
                let mut blank = held;
                blank.body["spec"] = json!({});
                let answer = self.put(&blank, true, status).await?.read();
                self.write(&answer, self.decide(&answer, false)).await?;
            }
            // The lock makes it safe to send a request again, whatever became of it.
            9 => {
                let (first, is_status) = (self.attempts.borrow().len(), fastrand::bool());
                let changes = if is_status { status } else { rest };
                self.send(Method::PUT, is_status, &held, changes.clone(), None)
                    .await;
                sleep(millis(fastrand::u64(..20))).await;
                self.send(Method::PUT, is_status, &held, changes, Some(first))
                    .await?;
            }
            // It changes a cell, and then sends the old value again from a copy that lacks that change.
            10 | 11 => {
                let own =
                    self.own_change(fastrand::choice(["condition", "status", "label"])?, &held);
                let is_status = own.keys().any(|cell| is_status(cell));
                match one_in(3) && !own.keys().any(|cell| cell.starts_with("condition")) {
                    true => self.patch_unlocked(&held, is_status, own).await,
                    false => drop(self.put(&held, is_status, own).await),
                }
                self.client.maybe_kill(FORGETFUL);
                sleep(millis(fastrand::u64(..60))).await;
                self.put(&held, is_status, self.decide(&held, is_status))
                    .await?;
            }
            // The Java Operator SDK trusts its cache once that has reached the answer's version.
            _ => {
                let answered = version(&self.write(&held, status).await?.got.body);
                let cached = Held::read(self.cached_from(answered).await?);
                self.write(&cached, self.decide(&cached, true)).await?;
            }
        }
        Some(())
    }

    async fn read(&self) -> Option<Held> {
        let got = self
            .client
            .send(Method::GET, self.name, &Value::Null, 0)
            .await;
        (got.code == 200).then(|| Held::read(got.body))
    }

    async fn cached_from(&self, wanted: u64) -> Option<Value> {
        let deadline = Instant::now() + Duration::from_secs(1);
        while version(self.cache.lock().get(self.name)?) < wanted && Instant::now() < deadline {
            sleep(millis(1)).await;
        }
        self.cache.lock().get(self.name).cloned()
    }

    /// One change that follows from what it knows.
    fn decide(&self, held: &Held, of_status: bool) -> Cells {
        let known = |cell| get(&held.known, cell);
        let step = |cell| set(cell, known(cell).parse().unwrap_or(0) + 1);
        match (of_status, fastrand::u32(..6)) {
            (true, 0) => step("status.count"),
            (true, 1) => set(RESOURCE, fastrand::u32(..)),
            (true, 2) => self.own_change("status", held),
            (true, _) => self.own_change("condition", held),
            (false, _) if !known(DELETING).is_empty() => set(GUARD, ""),
            (false, 0) => step("spec.count"),
            (false, 1) => self.own_change("spec", held),
            (false, 2 | 3) if known(GUARD).is_empty() => set(GUARD, "set"),
            (false, _) => self.own_change("label", held),
        }
    }

    /// Sets or removes the cell in this place that has its name. A removal leaves no trace in `managedFields`.
    fn own_change(&self, place: &str, held: &Held) -> Cells {
        let cell = format!("{place}.{}", &self.client.agent[..6]);
        match held.known.contains_key(&cell) && one_in(4) {
            true => set(&cell, ""),
            false => set(&cell, fastrand::u32(..)),
        }
    }

    async fn write(&self, held: &Held, changes: Cells) -> Option<Attempt> {
        let method = if one_in(5) {
            Method::PATCH
        } else {
            Method::PUT
        };
        let is_status = changes.keys().any(|cell| is_status(cell));
        self.send(method, is_status, held, changes, None).await
    }

    async fn put(&self, held: &Held, is_status: bool, changes: Cells) -> Option<Attempt> {
        self.send(Method::PUT, is_status, held, changes, None).await
    }

    async fn patch_unlocked(&self, held: &Held, is_status: bool, changes: Cells) {
        let mut unlocked = held.clone();
        unlocked.body["metadata"]["resourceVersion"].take();
        self.send(Method::PATCH, is_status, &unlocked, changes, None)
            .await;
    }

    /// None unless the write was acknowledged.
    async fn send(
        &self,
        method: Method,
        is_status: bool,
        held: &Held,
        changes: Cells,
        repeats: Option<usize>,
    ) -> Option<Attempt> {
        let (sent, lock) = (
            edited(&held.body, &changes),
            &held.body["metadata"]["resourceVersion"],
        );
        let body = match method {
            Method::PUT => sent.clone(),
            Method::PATCH => {
                let mut patch = patch::between(&held.body, &sent).unwrap_or(json!({}));
                if !lock.is_null() {
                    patch["metadata"]["resourceVersion"] = lock.clone();
                }
                patch
            }
            _ => json!({"preconditions": {"resourceVersion": lock}}),
        };
        let number = self.attempts.borrow().len();
        self.attempts.borrow_mut().push(Attempt {
            agent: self.client.agent,
            name: self.name,
            write: repeats.unwrap_or(number),
            method: method.clone(),
            is_status,
            from: held.clone(),
            changes,
            sent,
            got: Got::default(),
            ended: Instant::now(),
        });
        let path = format!("{}{}", self.name, if is_status { "/status" } else { "" });
        let client = if lock.is_null() {
            &self.patcher
        } else {
            &self.client
        };
        let got = client.send(method, &path, &body, number).await;
        let attempt = &mut self.attempts.borrow_mut()[number];
        (attempt.got, attempt.ended) = (got, Instant::now());
        (attempt.got.code == 200).then(|| attempt.clone())
    }
}

/// The ways to go on from an acknowledged write.
impl Attempt {
    /// It takes the answer, and reads it.
    fn read(&self) -> Held {
        Held {
            known: cells(&self.got.body),
            ..self.unread()
        }
    }

    /// It takes the answer, and knows only what it knew and what it has changed.
    fn unread(&self) -> Held {
        let is_fenced = is_marked(&self.got.body) && !self.has_hidden_answer();
        Held {
            body: self.got.body.clone(),
            known: with(&self.from.known, &self.changes),
            fenced_since: is_fenced.then_some(self.ended).or(self.from.fenced_since),
            hidden: if self.has_hidden_answer() {
                self.from.hidden + 1
            } else {
                0
            },
        }
    }

    /// It keeps what it sent, under the answer's version.
    fn version_only(&self) -> Held {
        let mut body = self.sent.clone();
        body["metadata"]["resourceVersion"] = self.got.body["metadata"]["resourceVersion"].clone();
        Held {
            body,
            hidden: 0,
            ..self.unread()
        }
    }
}
