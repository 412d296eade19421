//! The life of a write: send, rescue, answer, cache wait. It is the same for a status, an update and a patch.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Method, Response, StatusCode, header::CONTENT_LENGTH};
use hyper::body::{Body as _, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::errors::{Error, set_outcome};
use crate::{
    body::{Body, MAX_HELD, Overflow, Payload, SMALL, boxed, charged},
    cache_wait::{After, CacheWait},
    merge::Strategy,
    policy::{Policy, Scope},
    rescue::{Conflict, Declined, Lock, Outcome, Reason, Record, Rescuer},
    telemetry::{journal::Journal, logs::RateLimit},
    wire::{marker, path::Resource},
    write::{Hold, Reply, Sender, Write},
};

/// Updates and patches are explained without the user asking, so the server must hardly notice.
static EXPLANATIONS: RateLimit = RateLimit::of(5, Duration::from_secs(1));

/// Everything that a write passes on its way through one port.
pub struct Writes {
    pub sender: Arc<Sender>,
    pub rescuer: Arc<Rescuer>,
    pub policy: Policy,
    pub journal: Arc<Journal>,
    pub cache_wait: Option<Arc<CacheWait>>,
}

impl Writes {
    /// Answers one write.
    pub async fn handle(&self, mut write: Write, body: Incoming) -> Result<Response<Body>, Error> {
        let resource = write.target.resource.clone();
        let is_watched = |registry: &&Arc<CacheWait>| {
            write.target.is_object() && !write.is_dry_run() && registry.is_watched(&resource)
        };
        let cache_wait = self.cache_wait(&resource).filter(is_watched);
        let after = if write.target.is_status() {
            After::StatusWrite
        } else {
            After::Write
        };

        let turn = self.wait_for_turn(&write, body.size_hint().lower()).await;
        let payload = Payload::hold(boxed(body)).await.map_err(Error::Upload)?;
        let payload = restore_lock(&mut write, payload);
        let body = payload.whole().cloned();

        let hold = if cache_wait.is_some() {
            Hold::IfRoom
        } else {
            Hold::ForLedger
        };
        let sent = self.sender.send(&write, &write.head, payload, hold).await;
        if write.target.is_status() && write.edits() {
            let exists = sent
                .as_ref()
                .is_ok_and(|reply| !matches!(reply.code().as_u16(), 401 | 403 | 404));
            write.labels(exists).count("restatus_status_writes_total");
        }
        let (reply, after) = match sent? {
            reply if reply.code() == StatusCode::CONFLICT => {
                Box::pin(self.conflict(write, body, reply, after)).await?
            }
            reply => (reply, after),
        };
        drop(turn);

        if let Some((registry, object)) = cache_wait.zip(reply.shows.as_ref()) {
            registry.wait(&resource, object, after).await;
        }
        Ok(reply.response)
    }

    /// `observe` holds no answer.
    pub fn cache_wait(&self, resource: &Resource) -> Option<&Arc<CacheWait>> {
        self.cache_wait
            .as_ref()
            .filter(|_| self.strategy(resource) != Strategy::Observe)
    }

    /// What the caller gets in the place of a 409: the answer of a rescue, or that 409.
    async fn conflict(
        &self,
        write: Write,
        body: Result<Bytes, Overflow>,
        mut original: Reply,
        after: After,
    ) -> Result<(Reply, After), Error> {
        let (labels, verb) = (write.labels(true), write.verb);
        let locked = write
            .scope()
            .and_then(|scope| Some((scope, Lock::read(&write, scope, body).transpose()?)));
        let Some((scope, lock)) = locked else {
            self.journal.add_other(labels, verb);
            return Ok((original, after));
        };
        let copy = lock
            .as_ref()
            .ok()
            .and_then(|lock| self.rescuer.followed_copy(&write, lock));
        let (strategy, is_follow_up) = (self.strategy(&write.target.resource), copy.is_some());
        let record = |declined| Record::new(self.journal.clone(), &write, scope, declined);

        let (reason, after) = match (self.held_back(scope, strategy, is_follow_up), lock) {
            (Some(reason), lock) => {
                let record = record(reason.into());
                if let Ok(lock) = lock
                    && (scope == Scope::Status || EXPLANATIONS.admit(Instant::now()).is_some())
                {
                    // As `observe` sees it, so that it learns what every strategy would have done.
                    self.rescuer.explain(
                        Conflict {
                            write,
                            lock,
                            strategy: Strategy::Observe,
                            copy,
                        },
                        record,
                    );
                }
                (reason, after)
            }
            (None, Err(declined)) => (end(record(declined.clone()), declined), after),
            (None, Ok(lock)) => {
                // If the caller leaves, this future is dropped and that reason stands.
                let mut record = record(Reason::Exhausted.into());
                match self
                    .rescuer
                    .rescue(
                        &Conflict {
                            write,
                            lock,
                            strategy,
                            copy,
                        },
                        &mut record,
                    )
                    .await
                {
                    Outcome::Rescued(mut answer) => {
                        record.end(None);
                        set_outcome(&mut answer.response, None);
                        return Ok((answer, after));
                    }
                    Outcome::Unknown(reply) => {
                        let code = reply.as_ref().ok().map(Reply::code);
                        let reason = end(
                            record,
                            Declined {
                                code,
                                ..Reason::Upstream.into()
                            },
                        );
                        let mut reply = reply.map_err(Error::Retry)?;
                        set_outcome(&mut reply.response, Some(reason));
                        return Ok((reply, after));
                    }
                    Outcome::Returned(declined, learned) => {
                        original.shows = learned.latest;
                        let is_stale_read = learned.missed_own_write
                            && after == After::StatusWrite
                            && !is_follow_up;
                        (
                            end(record, declined),
                            if is_stale_read {
                                After::StaleRead
                            } else {
                                after
                            },
                        )
                    }
                }
            }
        };
        if scope != Scope::Status {
            self.journal.add_other(labels, verb);
        }
        if is_follow_up {
            labels.count("restatus_stale_writes_refused_total");
        }
        set_outcome(&mut original.response, Some(reason));
        Ok((original, after))
    }

    /// Why the policy allows no retry, if it does not. A follow-up needs no `--rescue`, since
    /// without restatus its copy would have had a current version.
    fn held_back(&self, scope: Scope, strategy: Strategy, is_follow_up: bool) -> Option<Reason> {
        if strategy == Strategy::Observe {
            return Some(Reason::Observe);
        }
        (!is_follow_up && !self.policy.rescue.0.contains(&scope)).then_some(Reason::NotEnabled)
    }

    fn strategy(&self, resource: &Resource) -> Strategy {
        self.policy.strategy_for(&resource.group, &resource.plural)
    }

    /// A rescue holds about five copies of its object. Large ones take turns, or together they would
    /// spend the memory budget half-way and none would finish.
    async fn wait_for_turn(&self, write: &Write, size: u64) -> Option<SemaphorePermit<'static>> {
        static BYTES_AT_ONCE: Semaphore = Semaphore::const_new(6 << 20);
        const PATIENCE: Duration = Duration::from_secs(10);
        if size <= SMALL as u64 || size > MAX_HELD as u64 {
            return None;
        }
        if self
            .held_back(write.scope()?, self.strategy(&write.target.resource), false)
            .is_some()
        {
            return None;
        }
        tokio::time::timeout(PATIENCE, BYTES_AT_ONCE.acquire_many(size as u32))
            .await
            .ok()?
            .ok()
    }
}

fn end(record: Record, declined: Declined) -> Reason {
    let reason = declined.reason;
    record.end(Some(declined));
    reason
}

/// See [`marker::with_lock`]. An apply patch is a whole object, and never a difference.
fn restore_lock(write: &mut Write, payload: Payload) -> Payload {
    if write.head.method != Method::PATCH || write.has_media_type("application/apply-patch+yaml") {
        return payload;
    }
    let Some(locked) = payload
        .whole()
        .ok()
        .and_then(|patch| marker::with_lock(patch))
    else {
        return payload;
    };
    write
        .head
        .headers
        .insert(CONTENT_LENGTH, locked.len().into());
    // It takes the place of a body that was counted, and must go locked whatever the budget says.
    Payload::Whole(charged(locked.clone()).unwrap_or_else(|_| locked.into()))
}
