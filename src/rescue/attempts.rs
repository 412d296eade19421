//! The rescue of a status PUT that came back 409.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{
    StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    Answer, RESCUES, Reading, Rescuer, Write,
    guard::Lag,
    ledger::GUARD_LIFE,
    plan::Plan,
    reads::{JSON, Reader},
    record::Record,
    versions::{Sent, current, read_all},
};
use crate::{
    body::{Overflow, Payload, charged},
    merge::{Cause, Reason, Refusal, Strategy, stepped::Step},
    serve::status_response,
    telemetry::describe,
};

const MAX_ATTEMPTS: u32 = 5;
/// For the reads, and for starting attempts.
const DEADLINE: Duration = Duration::from_secs(2);
/// A retry that has left has time of its own, since giving up on it leaves its outcome unknown.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3);

enum Retried {
    Stored(Answer),
    Conflict,
    /// It may have been applied, so the caller must not be told 409.
    Unknown(Answer),
}

impl Rescuer {
    pub(super) async fn conflict(
        self: &Arc<Self>,
        write: Write,
        body: Result<Bytes, Overflow>,
        lag: Option<Lag>,
        mut original: Answer,
    ) -> Answer {
        let sent = Sent::new(&write, body);
        if sent
            .as_ref()
            .is_ok_and(|sent| sent.meta.resource_version.is_empty())
        {
            self.journal.add_other(write.labels(true), write.verb);
            return original;
        }
        let write = Arc::new(write);
        if write.strategy == Strategy::Observe {
            self.observe(write, sent);
            return original.with_outcome(Some(Reason::Observe));
        }
        // If the caller leaves, this future is dropped and that reason stands.
        let mut record = Record::new(self.journal.clone(), write.clone(), Reason::Exhausted);
        let result = match (sent, lag) {
            (Err(reason), _) => Err(reason.into()),
            (_, Some(lag)) if lag.is_suspect => Err(Reason::Collision.into()),
            (Ok(sent), lag) => {
                self.rescue(
                    &write,
                    &sent,
                    lag.map(|lag| lag.steps).unwrap_or_default(),
                    &mut record,
                )
                .await
            }
        };
        let answer = match result {
            Ok(answer) => {
                record.refusal = (!answer.status().is_success()).then(|| Reason::Upstream.into());
                answer
            }
            Err(refusal) => {
                record.refusal = Some(refusal);
                original.shows = record.theirs.take();
                original.missed_own_write = record.cause == Cause::OwnWrite;
                original
            }
        };
        answer.with_outcome(record.refusal.as_ref().map(|refusal| refusal.reason))
    }

    async fn rescue(
        &self,
        write: &Write,
        sent: &Sent,
        carried: Vec<Step>,
        record: &mut Record,
    ) -> Result<Answer, Refusal> {
        let _permit = RESCUES.try_acquire().map_err(|_| Reason::Overloaded)?;
        let deadline = Instant::now() + DEADLINE;
        let reader = Reader::new(&self.upstream, write);
        let mut read = within(deadline, read_all(&reader, sent, record)).await?;
        loop {
            // After the read, so that every own write that theirs has is in it.
            let history = self.ledger.own_writes.history(write.object_and_caller());
            let Plan {
                body,
                mut steps,
                generation,
            } = read.plan(write.strategy, write, sent, history, record)?;
            if !self.ledger.guards.can_guard(
                write.object(),
                sent.meta.version(),
                std::time::Instant::now(),
            ) {
                return Err(Reason::Overloaded.into());
            }
            record.attempts += 1;
            match self.retry(write, body).await? {
                Retried::Stored(mut answer) => {
                    steps.extend(carried);
                    let expires = std::time::Instant::now() + GUARD_LIFE;
                    self.keep_guarding(
                        write,
                        &mut answer,
                        Lag {
                            generation,
                            steps,
                            expires,
                            is_suspect: false,
                            refused: Vec::new(),
                        },
                    );
                    return Ok(answer);
                }
                Retried::Unknown(answer) => return Ok(answer),
                Retried::Conflict if record.attempts == MAX_ATTEMPTS => {
                    return Err(Reason::Exhausted.into());
                }
                Retried::Conflict => {}
            }
            let again = async {
                // Jitter, so that writers that collided do not collide again.
                sleep(Duration::from_millis(fastrand::u64(
                    ..=2 << record.attempts,
                )))
                .await;
                current(&reader, &read.theirs.meta, record).await
            };
            read.theirs = within(deadline, again).await?;
        }
    }

    async fn retry(&self, write: &Write, body: Vec<u8>) -> Result<Retried, Reason> {
        let mut head = write.head.clone();
        head.headers.insert(CONTENT_TYPE, JSON);
        head.headers.insert(CONTENT_LENGTH, body.len().into());
        head.headers.remove(ACCEPT_ENCODING);
        let unknown = |status, reason, cause: &str| {
            let message = format!(
                "restatus retried this status write after a conflict, and it may have been applied: {cause}"
            );
            Ok(Retried::Unknown(Answer::unread(status_response(
                status, reason, &message,
            ))))
        };
        let mut answer = match timeout(
            RETRY_TIMEOUT,
            self.send(
                write,
                &head,
                Payload::Whole(charged(body)?),
                Reading::Always,
            ),
        )
        .await
        {
            Ok(Ok(answer)) => answer,
            Ok(Err(failure)) if failure.may_have_been_applied() => {
                return unknown(
                    StatusCode::BAD_GATEWAY,
                    "InternalError",
                    &describe(&failure),
                );
            }
            Ok(Err(_)) => return Err(Reason::Upstream),
            Err(_) => {
                return unknown(
                    StatusCode::GATEWAY_TIMEOUT,
                    "Timeout",
                    "the API server did not answer in time",
                );
            }
        };
        match answer.status().as_u16() {
            200..300 if answer.shows.is_some() => Ok(Retried::Stored(answer)),
            // Such an answer could not be guarded.
            200..300 => unknown(
                StatusCode::BAD_GATEWAY,
                "InternalError",
                "the API server's answer cannot be read",
            ),
            404 => Err(Reason::Gone),
            409 => Ok(Retried::Conflict),
            429 => Err(Reason::Overloaded),
            300..500 => Err(Reason::Rejected),
            _ => {
                // client-go would send the stale request again, and might get a 409 for what was applied.
                answer.response.headers_mut().remove(RETRY_AFTER);
                Ok(Retried::Unknown(answer))
            }
        }
    }

    /// Works out in the background what would have helped.
    fn observe(self: &Arc<Self>, write: Arc<Write>, sent: Result<Sent, Reason>) {
        let mut record = Record::new(self.journal.clone(), write.clone(), Reason::Observe);
        let (Ok(sent), Ok(permit)) = (sent, RESCUES.try_acquire()) else {
            return;
        };
        // Before the caller hears of the conflict, or its next write would be taken for the cause.
        let history = self.ledger.own_writes.history(write.object_and_caller());
        let rescuer = self.clone();
        tokio::spawn(async move {
            let reader = Reader::new(&rescuer.upstream, &write);
            if let Ok(read) = within(
                Instant::now() + DEADLINE,
                read_all(&reader, &sent, &mut record),
            )
            .await
            {
                // Only what it notes in the record is wanted.
                let _ = read.plan(Strategy::Observe, &write, &sent, history, &mut record);
            }
            drop(permit);
        });
    }
}

async fn within<T>(
    deadline: Instant,
    step: impl Future<Output = Result<T, Reason>>,
) -> Result<T, Reason> {
    timeout_at(deadline, step)
        .await
        .unwrap_or(Err(Reason::Exhausted))
}
