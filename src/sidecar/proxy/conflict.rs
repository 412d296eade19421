//! What the policy makes of a write's 409: a rescue, an explanation, or nothing.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, StatusCode};

use super::errors::{RelayError, set_outcome};
use crate::base::{
    body::{Body, Overflow, boxed},
    serve::respond,
};
use crate::engine::merge::{Clash, Strategy};
use crate::kube::wire::{path::Target, status};
use crate::shared::policy::{InForce, Scope};
use crate::sidecar::{
    cache_wait::After,
    journal::Journal,
    rescue::{Conflict, Declined, Learned, Lock, Passage, Reason, Record, RescueEnd, Rescuer},
    write::{Reply, Write},
};

/// Handles the 409s of one port.
pub struct Conflicts {
    pub rescuer: Arc<Rescuer>,
    pub policy: InForce,
    pub journal: Arc<Journal>,
}

impl Conflicts {
    /// What the caller gets for a 409, which is a rescue's answer or that 409, and how long the
    /// cache wait then holds it.
    pub async fn handle(
        &self,
        write: &Write,
        body: Result<Bytes, Overflow>,
        passage: Option<Passage>,
        mut original: Reply,
    ) -> Result<(Reply, After), RelayError> {
        let locked = write
            .scope()
            .and_then(|scope| Some((scope, Lock::read(write, scope, body).transpose()?)));
        let Some((scope, lock)) = locked else {
            return Ok((original, After::Write));
        };
        let (policy, resource) = (self.policy.get(), &write.target.resource);
        let strategy = policy.strategy_for(&resource.group, &resource.plural);
        let copy = (lock.as_ref().ok()).and_then(|lock| self.rescuer.followed_copy(write, lock));
        let follows_hidden = copy.is_some();
        // A follow-up needs no `--rescue`, since it finishes the reconcile that a rescue has let go on.
        let is_follow_up = follows_hidden || passage.as_ref().is_some_and(|it| it.is_follow_up);
        let held_back = match strategy {
            Strategy::Observe => Some(Reason::Observe),
            _ if is_follow_up || policy.rescue.0.contains(&scope) => None,
            _ => Some(Reason::NotEnabled),
        };
        let end = match lock {
            Ok(lock) => {
                let conflict = Conflict {
                    is_fabric8: self.rescuer.callers.is_fabric8(&write.head),
                    write: write.clone(),
                    lock,
                    strategy,
                    copy,
                    passage,
                };
                self.settle(conflict, scope, held_back).await
            }
            Err(unreadable) => {
                let declined = held_back.map_or(unreadable, Declined::from);
                drop(self.record(write, scope, declined.clone()));
                RescueEnd::Returned(declined, Learned::default())
            }
        };
        let (mut reply, reason, after) = match end {
            RescueEnd::Rescued(answer) => (answer, None, After::Conflict),
            RescueEnd::Unknown(reply) => (
                reply.map_err(RelayError::Retry)?,
                Some(Reason::Upstream),
                After::Write,
            ),
            RescueEnd::Returned(declined, learned) => {
                if follows_hidden {
                    self.count_stale(write);
                }
                original.shows = learned.latest;
                let after = match learned.missed_own_write {
                    true => After::StaleRead,
                    false => After::Conflict,
                };
                (original, Some(declined.reason), after)
            }
        };
        set_outcome(&mut reply.response, reason);
        Ok((reply, after))
    }

    /// The 409 for a write that a fence has refused, in the API server's own words.
    pub fn refuse(&self, write: &Write) -> Response<Body> {
        let reason = Reason::Clash(Clash::UnseenChange);
        if let Some(scope) = write.scope() {
            drop(self.record(write, scope, reason.into()));
        }
        self.count_stale(write);
        let Target { resource, name, .. } = &*write.target;
        let status = status::conflict(&resource.group, &resource.plural, name);
        let mut response = respond(StatusCode::CONFLICT, "application/json", status).map(boxed);
        set_outcome(&mut response, Some(reason));
        response
    }

    /// Rescues a conflict, or only explains it if the policy holds it back.
    async fn settle(
        &self,
        conflict: Conflict,
        scope: Scope,
        held_back: Option<Reason>,
    ) -> RescueEnd {
        // If the caller leaves, this future is dropped and the record's first reason stands.
        let reason = held_back.unwrap_or(Reason::Exhausted);
        let record = self.record(&conflict.write, scope, reason.into());
        if held_back.is_some() {
            let learned = self.rescuer.known(&conflict);
            self.rescuer.explain(conflict, record);
            return RescueEnd::Returned(reason.into(), learned);
        }
        self.rescuer.rescue(conflict, record).await
    }

    fn record(&self, write: &Write, scope: Scope, declined: Declined) -> Record {
        Record::new(self.journal.clone(), write, scope, declined)
    }

    fn count_stale(&self, write: &Write) {
        let labels = self.journal.labels.of(&write.target.resource, true);
        labels.count("restatus_stale_writes_refused_total");
    }
}
