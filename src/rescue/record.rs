//! What is known of one conflict. It reports itself when dropped, so a cancelled rescue counts too.

use std::{sync::Arc, time::Instant};

use super::Write;
use crate::{
    merge::{Cause, Changes, Reason, Refusal, Strategy},
    telemetry::{
        journal::{Conflict, Journal, Outcome, Verdict},
        logs::RateLimit,
    },
    wire::object::Meta,
};

pub struct Record {
    journal: Arc<Journal>,
    write: Arc<Write>,
    started: Instant,
    /// None once it is rescued.
    pub refusal: Option<Refusal>,
    pub cause: Cause,
    pub needs: Option<Strategy>,
    pub changes: Changes,
    /// Retries sent.
    pub attempts: u32,
    /// The newest version seen.
    pub theirs: Option<Meta>,
}

impl Record {
    /// `reason` stands unless something else is found.
    pub fn new(journal: Arc<Journal>, write: Arc<Write>, reason: Reason) -> Self {
        Self {
            journal,
            write,
            started: Instant::now(),
            refusal: Some(reason.into()),
            cause: Cause::Unknown,
            needs: None,
            changes: Changes::default(),
            attempts: 0,
            theirs: None,
        }
    }

    fn log(&self, verdict: &Verdict) {
        static RETURNED: RateLimit = RateLimit::new();
        let Changes {
            ours,
            theirs,
            writers,
        } = &self.changes;
        let (cause, needs) = (
            <&str>::from(verdict.cause),
            verdict.needs.map_or("none", <&str>::from),
        );
        let Some(refusal) = &self.refusal else {
            let attempts = self.attempts;
            return tracing::debug!(
                object = self.write.describe(),
                cause,
                needs,
                attempts,
                writers = writers.join(","),
                "rescued a status write"
            );
        };
        if let Some(suppressed) = RETURNED.admit(Instant::now()) {
            tracing::info!(
                object = self.write.describe(),
                reason = verdict.reason,
                cause,
                needs,
                paths = if refusal.paths.is_empty() {
                    theirs
                } else {
                    &refusal.paths
                }
                .join(","),
                our_paths = ours.join(","),
                writers = writers.join(","),
                suppressed,
                "returned a status conflict"
            );
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let reason = self.refusal.as_ref().map(|refusal| refusal.reason);
        // No strategy helps with these, whatever the merge made of the statuses.
        let is_beyond_strategy = reason.is_some_and(|reason| {
            use Reason::*;
            matches!(
                reason,
                Recreated
                    | Gone
                    | Encoding
                    | TooLarge
                    | Rejected
                    | Exhausted
                    | Overloaded
                    | Upstream
            )
        });
        let verdict = Verdict {
            outcome: reason.map_or(Outcome::Rescued, |_| Outcome::Returned),
            reason: reason.map_or("none", <&str>::from).into(),
            cause: self.cause,
            needs: self.needs.filter(|_| !is_beyond_strategy),
        };
        if reason != Some(Reason::Observe) {
            metrics::histogram!("restatus_rescue_duration_seconds").record(self.started.elapsed());
        }
        if self.attempts > 0 {
            metrics::histogram!("restatus_rescue_attempts").record(self.attempts);
        }
        self.log(&verdict);

        let (target, labels) = (&self.write.target, self.write.labels(true));
        let Changes {
            ours,
            theirs,
            writers,
        } = std::mem::take(&mut self.changes);
        let conflict = Conflict {
            time: jiff::Timestamp::now(),
            prefix: format!("{:.253}", target.kind.prefix),
            group: labels.group.into(),
            resource: labels.resource.into(),
            namespace: format!("{:.253}", target.namespace),
            name: format!("{:.253}", target.name),
            verdict,
            writers,
            our_paths: ours,
            their_paths: theirs,
        };
        self.journal.add(labels, conflict);
    }
}
