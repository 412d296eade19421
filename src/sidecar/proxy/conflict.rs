//! What the policy makes of a write's 409: a rescue, an explanation, or only a count.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Response, StatusCode};

use super::errors::{RelayError, set_outcome};
use crate::{
    base::{
        body::{Body, Overflow, boxed},
        logs::RateLimit,
        serve::respond,
    },
    engine::merge::{Clash, Strategy},
    kube::wire::{path::Target, status},
    shared::policy::{InForce, Policy, Scope},
    sidecar::{
        cache_wait::After,
        journal::Journal,
        rescue::{Conflict, Declined, Learned, Lock, Passage, Reason, Record, RescueEnd, Rescuer},
        write::{Reply, Write},
    },
};

/// Updates and patches are explained without the user asking, so the server must hardly notice.
static EXPLANATIONS: RateLimit = RateLimit::of(5, Duration::from_secs(1));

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
        write: Write,
        body: Result<Bytes, Overflow>,
        passage: Option<Passage>,
        mut original: Reply,
    ) -> Result<(Reply, After), RelayError> {
        let (labels, verb) = (write.labels(true), write.verb);
        let locked = write
            .scope()
            .and_then(|scope| Some((scope, Lock::read(&write, scope, body).transpose()?)));
        let Some((scope, lock)) = locked else {
            self.journal.add_other(labels, verb);
            return Ok((original, After::Write));
        };
        let policy = self.policy.get();
        let (outcome, is_follow_up) = match lock {
            Ok(lock) => {
                let copy = self.rescuer.followed_copy(&write, &lock);
                let (strategy, is_follow_up) = (strategy_of(&policy, &write), copy.is_some());
                (
                    self.settle(
                        Conflict {
                            is_fabric8: self.rescuer.callers.is_fabric8(&write.head),
                            write,
                            lock,
                            strategy,
                            copy,
                            passage,
                        },
                        scope,
                        &policy,
                    )
                    .await,
                    is_follow_up,
                )
            }
            Err(unreadable) => {
                let declined = held_back(&policy, &write, false).map_or(unreadable, Declined::from);
                drop(Record::new(
                    self.journal.clone(),
                    &write,
                    scope,
                    declined.clone(),
                ));
                (RescueEnd::Returned(declined, Learned::default()), false)
            }
        };
        let (mut reply, reason, after) = match outcome {
            RescueEnd::Rescued(answer) => (answer, None, After::Conflict),
            RescueEnd::Unknown(reply) => (
                reply.map_err(RelayError::Retry)?,
                Some(Reason::Upstream),
                After::Write,
            ),
            RescueEnd::Returned(declined, learned) => {
                if scope != Scope::Status {
                    self.journal.add_other(labels, verb);
                }
                if is_follow_up {
                    labels.count("restatus_stale_writes_refused_total");
                }
                original.shows = learned.latest;
                let after = if learned.missed_own_write {
                    After::StaleRead
                } else {
                    After::Conflict
                };
                (original, Some(declined.reason), after)
            }
        };
        set_outcome(&mut reply.response, reason);
        Ok((reply, after))
    }

    /// The 409 for a write that a fence has refused, in the API server's own words.
    pub fn refuse(&self, write: &Write) -> Response<Body> {
        let (labels, reason) = (write.labels(true), Reason::Clash(Clash::UnseenChange));
        if let Some(scope) = write.scope() {
            drop(Record::new(
                self.journal.clone(),
                write,
                scope,
                reason.into(),
            ));
        }
        if write.scope() != Some(Scope::Status) {
            self.journal.add_other(labels, write.verb);
        }
        self.journal.add_returned(labels);
        labels.count("restatus_stale_writes_refused_total");
        let Target { resource, name, .. } = &write.target;
        let status = status::conflict(&resource.group, &resource.plural, name);
        let mut response = respond(StatusCode::CONFLICT, "application/json", status).map(boxed);
        set_outcome(&mut response, Some(reason));
        response
    }

    async fn settle(&self, conflict: Conflict, scope: Scope, policy: &Policy) -> RescueEnd {
        let record = |reason: Reason| {
            Record::new(self.journal.clone(), &conflict.write, scope, reason.into())
        };
        let is_follow_up =
            conflict.copy.is_some() || conflict.passage.as_ref().is_some_and(|it| it.is_follow_up);
        if let Some(reason) = held_back(policy, &conflict.write, is_follow_up) {
            let (record, learned) = (record(reason), self.rescuer.known(&conflict));
            if scope == Scope::Status || EXPLANATIONS.admit(Instant::now()).is_some() {
                self.rescuer.explain(conflict, record);
            }
            return RescueEnd::Returned(reason.into(), learned);
        }
        // If the caller leaves, this future is dropped and that reason stands.
        let mut record = record(Reason::Exhausted);
        record.begin_rescue();
        let outcome = self.rescuer.rescue(conflict, &mut record).await;
        record.end(outcome.declined(), matches!(outcome, RescueEnd::Unknown(_)));
        outcome
    }
}

/// Why the policy allows no retry of a write, if it does not. A follow-up needs no `--rescue`,
/// since it finishes the reconcile that a rescue has let go on.
fn held_back(policy: &Policy, write: &Write, is_follow_up: bool) -> Option<Reason> {
    if strategy_of(policy, write) == Strategy::Observe {
        return Some(Reason::Observe);
    }
    let is_enabled = (write.scope()).is_some_and(|scope| policy.rescue.0.contains(&scope));
    (!is_enabled && !is_follow_up).then_some(Reason::NotEnabled)
}

fn strategy_of(policy: &Policy, write: &Write) -> Strategy {
    let resource = &write.target.resource;
    policy.strategy_for(&resource.group, &resource.plural)
}
