//! The life of a write: fence, send, rescue, answer, cache wait. It is the same for a status, an update
//! and a patch.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use http::{Response, StatusCode};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::{conflict::Conflicts, errors::RelayError, marked_patch::restore_lock};
use crate::{
    base::body::{Body, Overflow, Payload, boxed},
    engine::merge::Strategy,
    kube::wire::{object::Meta, path::Resource},
    shared::labels::ResourceLabels,
    sidecar::{
        cache_wait::{After, CacheWait, Outgoing},
        echo,
        rescue::Check,
        write::{Buffering, Sender, Write},
    },
};

/// Everything that a write passes on its way through one port.
pub struct WritePath {
    pub sender: Arc<Sender>,
    pub conflicts: Conflicts,
    pub cache_wait: Arc<CacheWait>,
}

/// What the cache wait needs of a write. It is copied first, because a rescue takes the write itself.
struct Origin {
    resource: Resource,
    writer: u64,
    arrived: Instant,
    made_from: Option<u64>,
}

impl WritePath {
    /// Answers one write.
    pub async fn handle(
        &self,
        mut write: Write,
        body: Incoming,
    ) -> Result<Response<Body>, RelayError> {
        let resource = &write.target.resource;
        let may_wait = write.target.is_object()
            && !write.is_dry_run()
            && self.cache_wait.is_watched(resource)
            && self.waits_for(resource);
        let arrived = may_wait.then(Instant::now);
        let after = if write.target.is_status() {
            After::StatusWrite
        } else {
            After::Write
        };

        let payload = Payload::hold_upload(boxed(body))
            .await
            .map_err(RelayError::Upload)?;
        let (payload, stopped) = restore_lock(&mut write, payload);
        let body = payload.whole().cloned();
        let origin = arrived.map(|arrived| Origin {
            resource: write.target.resource.clone(),
            writer: write.object_and_caller(),
            arrived,
            made_from: body.as_ref().ok().and_then(|body| write.made_from(body)),
        });

        let Conflicts {
            rescuer, journal, ..
        } = &self.conflicts;
        let passage = match Box::pin(rescuer.check(&write, payload.whole())).await {
            Ok(Check::Refused) => {
                self.count(&write, true);
                return Ok(self.conflicts.refuse(&write));
            }
            Ok(Check::Passed(passage)) => Some(passage),
            // The API server takes no body of that size.
            Ok(Check::Open) | Err(Overflow::TooLarge) => None,
            Err(Overflow::NoMemory) => return Err(RelayError::NoMemory),
        };
        let moves_a_fence = passage.as_ref().is_some_and(|it| it.left.is_some());
        let hold = if moves_a_fence {
            write.ask_for_a_readable_answer();
            Buffering::Always
        } else if may_wait {
            Buffering::IfRoom
        } else {
            Buffering::ForLedger
        };
        let sent = self.sender.send(&write, &write.head, payload, hold).await;
        let exists = sent
            .as_ref()
            .is_ok_and(|reply| !matches!(reply.code().as_u16(), 401 | 403 | 404));
        self.count(&write, exists);
        if stopped.is_some_and(|stopped| stopped.load(Relaxed)) {
            return Err(RelayError::NoMemory);
        }
        let (object, echo) = (rescuer.fences.key_of(&write), echo::EchoKey::of(&write));
        let mut conflicted = None;
        let (reply, after) = match sent? {
            reply if reply.code() == StatusCode::CONFLICT => {
                conflicted = Some(write.labels(true));
                Box::pin(self.conflicts.handle(write, body, passage, reply)).await?
            }
            mut reply => {
                drop(body);
                if let Some(passage) = passage.filter(|_| reply.code().is_success()) {
                    Box::pin(rescuer.fences.advance(&write, passage, &mut reply)).await;
                }
                (reply, after)
            }
        };
        if let Some(version) = reply.shows.as_ref().and_then(Meta::version) {
            rescuer.fences.reached(object, version);
        }
        if let Some(echo) = echo.filter(|_| reply.code().is_success() && !reply.is_hidden) {
            rescuer.echoes.stop(&echo);
        }

        if let Some((origin, shows)) = origin.zip(reply.shows.as_ref()) {
            let answer = Outgoing {
                writer: origin.writer,
                arrived: origin.arrived,
                made_from: origin.made_from,
                shows,
                after,
            };
            self.cache_wait.wait(&origin.resource, answer).await;
        }
        if let Some(labels) = conflicted.filter(|_| reply.code() == StatusCode::CONFLICT) {
            journal.add_returned(labels);
        }
        Ok(reply.response)
    }

    /// Counts a write. `exists` says that the server has shown there is such a resource.
    fn count(&self, write: &Write, exists: bool) {
        if !write.edits() || write.target.resource.is_lease() {
            return;
        }
        let labels = write.labels(exists);
        if write.target.is_status() {
            labels.count("restatus_status_writes_total");
        }
        // A resource that may not exist has no labels, and would hide every rule that matches nothing.
        if exists || !ResourceLabels::is_other(labels.group, labels.resource) {
            self.conflicts
                .journal
                .add_write(labels, write.target.is_status());
        }
    }

    /// Whether the policy lets a resource's conflicts be rescued at all.
    pub fn rescues(&self, resource: &Resource) -> bool {
        let policy = self.conflicts.policy.get();
        policy.strategy_for(&resource.group, &resource.plural) != Strategy::Observe
    }

    /// Whether the policy has the cache wait on for a resource. `observe` holds no answer.
    fn waits_for(&self, resource: &Resource) -> bool {
        self.conflicts.policy.get().cache_wait && self.rescues(resource)
    }
}
