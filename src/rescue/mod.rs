//! What happens to a write: the guards before it, the ledger around it, and the rescue after a 409.

mod answer;
mod attempts;
mod guard;
mod ledger;
mod plan;
mod reads;
mod record;
mod versions;
mod write;

use std::{sync::Arc, time::Instant};

use http::{Method, StatusCode, header::ACCEPT_ENCODING};
use tokio::sync::Semaphore;

pub use answer::Answer;
pub use write::Write;

use crate::{
    body::Payload,
    merge::Rules,
    telemetry::journal::Journal,
    upstream::{Failure, Head, Upstream},
};

use ledger::Ledger;

/// Rescues under way at once, in the whole process. It bounds both memory and the load on the server.
static RESCUES: Semaphore = Semaphore::const_new(64);

pub struct Rescuer {
    upstream: Arc<Upstream>,
    pub rules: Rules,
    pub journal: Arc<Journal>,
    ledger: Ledger,
}

impl Rescuer {
    pub fn new(upstream: Arc<Upstream>, rules: Rules, journal: Arc<Journal>) -> Arc<Self> {
        Arc::new(Self {
            upstream,
            rules,
            journal,
            ledger: Ledger::default(),
        })
    }

    /// Sends a write of an object or its status. With `identify`, the answer says which version it shows.
    pub async fn write(
        self: &Arc<Self>,
        mut write: Write,
        payload: Payload,
        identify: bool,
    ) -> Result<Answer, Failure> {
        let body = payload.whole().cloned();
        let mut lag = None;
        if matches!(write.head.method, Method::PUT | Method::PATCH)
            && self.ledger.guards.has_any(write.object())
        {
            match Box::pin(self.check(&write, body.clone())).await {
                Ok(found) => lag = found,
                Err(refusal) => return Ok(refusal),
            }
        }
        if lag.is_some() {
            // The generation in this answer may have to be put back.
            write.head.headers.remove(ACCEPT_ENCODING);
        }
        let reading = if identify || lag.is_some() {
            Reading::IfRoom
        } else {
            Reading::Never
        };
        let sent = self.send(&write, &write.head, payload, reading).await;
        if write.is_status_write() {
            let exists = sent
                .as_ref()
                .is_ok_and(|answer| !matches!(answer.status().as_u16(), 401 | 403 | 404));
            write.labels(exists).count("restatus_status_writes_total");
        }
        let mut answer = sent?;

        if answer.status() == StatusCode::CONFLICT {
            if write.is_status_write() && write.head.method == Method::PUT {
                return Ok(Box::pin(self.conflict(write, body, lag, answer)).await);
            }
            self.journal.add_other(write.labels(true), write.verb);
        } else if let Some(lag) = lag {
            if answer.lacked_memory {
                return Ok(guard::withheld());
            }
            self.keep_guarding(&write, &mut answer, lag);
        }
        Ok(answer)
    }

    /// One trip upstream, entered in the ledger if it writes a status.
    async fn send(
        &self,
        write: &Write,
        head: &Head,
        payload: Payload,
        reading: Reading,
    ) -> Result<Answer, Failure> {
        let ticket = (write.is_status_write() && !write.dry_run)
            .then(|| self.ledger.own_writes.begin(write.object_and_caller()));
        let response = match self.upstream.send(head, payload).await {
            Err(failure) if failure.may_have_been_applied() => return Err(failure),
            Err(failure) => {
                ticket.into_iter().for_each(ledger::Ticket::not_applied);
                return Err(failure);
            }
            Ok(response) => response,
        };
        let status = response.status();
        let reading = if reading == Reading::Never && ticket.is_some() {
            Reading::IfRoom
        } else {
            reading
        };
        let answer = match reading {
            Reading::Always if status.is_success() => {
                Answer::read(response, Payload::hold_regardless).await?
            }
            Reading::IfRoom if status.is_success() => Answer::read(response, Payload::hold).await?,
            // It must still be whole if the rescue's connections break.
            _ if status == StatusCode::CONFLICT => Answer::read(response, Payload::hold).await?,
            _ => Answer::unread(response),
        };
        match (
            ticket,
            answer.shows.as_ref().and_then(|meta| meta.version()),
        ) {
            (Some(ticket), Some(version)) => ticket.applied(version),
            (Some(ticket), None) if status.is_client_error() => ticket.not_applied(),
            // A ticket that is only dropped counts as a write that may have landed.
            _ => {}
        }
        Ok(answer)
    }

    /// Frees what has expired, which a quiet proxy would otherwise keep.
    pub fn sweep(&self) {
        self.ledger.guards.sweep(Instant::now());
    }
}

/// Whether to hold a successful answer and find out which version it shows.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Never,
    IfRoom,
    Always,
}
