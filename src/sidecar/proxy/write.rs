//! The life of a write: fence, send, rescue, answer, cache wait. It is the same for a status, an update
//! and a patch.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use http::{Response, StatusCode};
use tokio::time::Instant;

use super::{conflict::Conflicts, errors::RelayError, marked_patch::restore_lock};
use crate::base::body::{Body, Overflow, Payload};
use crate::engine::merge::Strategy;
use crate::kube::{
    verb::Verb,
    wire::{object::Meta, path::Resource},
};
use crate::sidecar::{
    cache_wait::{After, CacheWait, Outgoing},
    rescue::Check,
    write::{Buffering, Sender, Write},
};

/// Everything that a write passes on its way through one port.
pub struct WritePath {
    pub sender: Arc<Sender>,
    pub conflicts: Conflicts,
    pub cache_wait: Arc<CacheWait>,
}

impl WritePath {
    /// Answers one write.
    #[tracing::instrument(name = "write", level = "debug", skip_all, fields(verb = <&str>::from(write.verb), object = write.target.describe()))]
    pub async fn handle(&self, mut write: Write, body: Body) -> Result<Response<Body>, RelayError> {
        let Conflicts {
            rescuer, journal, ..
        } = &self.conflicts;
        let (arrived, may_wait) = (Instant::now(), self.may_wait(&write));
        let payload = (Payload::hold_upload(body).await).map_err(RelayError::Upload)?;
        let (payload, stopped) = restore_lock(&mut write, payload);
        let body = payload.whole().cloned();
        let sent_meta = (body.as_ref().ok().filter(|_| may_wait)).and_then(|it| write.meta_of(it));

        // Fence.
        let passage = match Box::pin(rescuer.check(&write, payload.whole())).await {
            Ok(Check::Refused) => {
                journal.add_write(&write.target, write.verb, true);
                return Ok(self.conflicts.refuse(&write));
            }
            Ok(Check::Passed(passage)) => Some(passage),
            // The API server takes no body of that size.
            Ok(Check::Open) | Err(Overflow::TooLarge) => None,
            Err(Overflow::NoMemory) => return Err(RelayError::NoMemory),
        };

        // Send.
        let buffering = if passage.as_ref().is_some_and(|it| it.left.is_some()) {
            write.ask_for_a_readable_answer();
            Buffering::Always
        } else if may_wait {
            Buffering::IfRoom
        } else {
            Buffering::ForLedger
        };
        let sent = (self.sender.send(&write, &write.head, payload, buffering)).await;
        let exists = (sent.as_ref()).is_ok_and(|it| !matches!(it.code().as_u16(), 401 | 403 | 404));
        journal.add_write(&write.target, write.verb, exists);
        if stopped.is_some_and(|stopped| stopped.load(Relaxed)) {
            return Err(RelayError::NoMemory);
        }

        // Rescue.
        let (mut reply, fences) = (sent?, &rescuer.fences);
        let mut after = match write.verb {
            Verb::Create if reply.code() == StatusCode::CONFLICT => After::Exists,
            Verb::Create => After::Create,
            _ if write.target.is_status() => After::StatusWrite,
            _ => After::Write,
        };
        if reply.code() == StatusCode::CONFLICT && write.verb != Verb::Create {
            (reply, after) = Box::pin(self.conflicts.handle(&write, body, passage, reply)).await?;
        } else {
            drop(body);
            if let Some(passage) = passage.filter(|_| reply.code().is_success()) {
                Box::pin(fences.advance(&write, passage, &mut reply)).await;
            }
        }

        // Answer.
        if let Some(version) = reply.shows.as_ref().and_then(Meta::version) {
            fences.reached(fences.key_of(&write), version);
        }
        if reply.code().is_success() && !reply.is_hidden {
            rescuer.echoes.stop(&write);
        }

        // Cache wait.
        let shows = match after {
            After::Exists => sent_meta.as_ref(),
            _ => reply.shows.as_ref().filter(|_| may_wait),
        };
        if let Some(shows) = shows {
            let answer = Outgoing {
                caller: write.caller(),
                arrived,
                made_from: sent_meta.as_ref().and_then(Meta::version),
                shows,
                after,
                needs_no_term: self.conflicts.policy.get().cache_wait_always,
            };
            // The path of a create has no name.
            let (ledger, writer) = (&self.sender.ledger, write.writer_of(&shows.name));
            let begin = |last: &mut _| self.cache_wait.begin(&write.target.resource, answer, last);
            if let Some(wait) = ledger.with_last_answer(writer, begin) {
                let given = wait.await;
                ledger.with_last_answer(writer, |last| *last = Some(given));
            }
        }
        Ok(reply.response)
    }

    /// Whether the policy lets a resource's conflicts be rescued at all.
    pub fn rescues(&self, resource: &Resource) -> bool {
        let policy = self.conflicts.policy.get();
        policy.strategy_for(&resource.group, &resource.plural) != Strategy::Observe
    }

    /// Whether the cache wait applies to a write. `observe` holds no answer.
    fn may_wait(&self, write: &Write) -> bool {
        write.target.is_object()
            && !write.is_dry_run()
            && self.cache_wait.is_watched(&write.target.resource)
            && self.conflicts.policy.get().cache_wait
            && self.rescues(&write.target.resource)
    }
}
