//! Tells the metrics, the log and the journal of one conflict. It does so when it is dropped, so a
//! cancelled rescue counts too. Nothing is ever read back from it.

use std::sync::Arc;

use tokio::time::Instant;

use super::reason::{Declined, Reason};
use crate::engine::decision::Explanation;
use crate::kube::wire::path::Target;
use crate::shared::{
    labels::ResourceLabels,
    page::{Entry, Outcome, Verdict},
    policy::Scope,
};
use crate::sidecar::{journal::Journal, write::Write};

/// What is known of one conflict so far.
pub struct Record {
    journal: Arc<Journal>,
    target: Arc<Target>,
    labels: ResourceLabels,
    pub(super) scope: Scope,
    started: Instant,
    /// None once it is rescued.
    pub(super) declined: Option<Declined>,
    /// The controller gets no 409, although the conflict is declined: it has left, or the retry's result is not known.
    pub(super) is_interrupted: bool,
    pub(super) explanation: Explanation,
    pub(super) own_writers: Vec<String>,
    pub(super) retries: u32,
}

impl Record {
    /// `declined` stands unless the record is told of another end.
    pub fn new(journal: Arc<Journal>, write: &Write, scope: Scope, declined: Declined) -> Self {
        Self {
            target: write.target.clone(),
            labels: journal.labels.of(&write.target.resource, true),
            journal,
            scope,
            started: Instant::now(),
            declined: Some(declined),
            is_interrupted: false,
            explanation: Explanation::default(),
            own_writers: Vec::new(),
            retries: 0,
        }
    }

    fn log(&self, verdict: &Verdict) {
        let changes = &self.explanation.changes;
        let (cause, needs) = (
            <&str>::from(verdict.cause),
            verdict.needs.map_or("none", <&str>::from),
        );
        let (request, noun) = match self.scope {
            Scope::Status => ("a status", " write"),
            Scope::Updates => ("an update", ""),
            Scope::Patches => ("a patch", ""),
        };
        let Some(Declined { paths, code, .. }) = &self.declined else {
            return tracing::debug!(
                object = self.target.describe(),
                cause,
                needs,
                attempts = self.retries,
                writers = changes.writers.join(","),
                "rescued {request}{noun}"
            );
        };
        if let Some(suppressed) = self.journal.returned_lines.admit(Instant::now()) {
            tracing::info!(
                object = self.target.describe(),
                reason = verdict.reason,
                code = code.map(|code| code.as_u16()),
                cause,
                needs,
                paths = if paths.is_empty() {
                    &changes.theirs
                } else {
                    paths
                }
                .join(","),
                our_paths = changes.ours.join(","),
                writers = changes.writers.join(","),
                suppressed,
                "returned {request} conflict"
            );
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        use Reason::*;
        let reason = self.declined.as_ref().map(|declined| declined.reason);
        // No strategy helps with these, whatever the merge made of the versions.
        let is_beyond_strategy = matches!(
            reason,
            Some(
                Recreated
                    | Gone
                    | Encoding
                    | TooLarge
                    | Rejected
                    | Exhausted
                    | Overloaded
                    | Upstream
            )
        );
        let verdict = Verdict {
            outcome: reason.map_or(Outcome::Rescued, |_| Outcome::Returned),
            reason: reason.map_or("none", <&str>::from).into(),
            cause: self.explanation.cause,
            needs: self.explanation.needs.filter(|_| !is_beyond_strategy),
            interrupted: self.is_interrupted,
        };
        if !matches!(reason, Some(Observe | NotEnabled)) {
            metrics::histogram!("restatus_rescue_duration_seconds").record(self.started.elapsed());
        }
        if self.retries > 0 {
            metrics::histogram!("restatus_rescue_attempts").record(self.retries);
        }
        self.log(&verdict);

        let changes = std::mem::take(&mut self.explanation.changes);
        let entry = Entry {
            time: jiff::Timestamp::now(),
            prefix: format!("{:.253}", self.target.resource.prefix),
            group: self.labels.group.into(),
            resource: self.labels.resource.into(),
            namespace: format!("{:.253}", self.target.namespace),
            name: format!("{:.253}", self.target.name),
            scope: self.scope,
            verdict,
            writers: changes.writers,
            own_writers: std::mem::take(&mut self.own_writers),
            our_paths: changes.ours,
            their_paths: changes.theirs,
        };
        self.journal.add(self.labels, entry);
    }
}
