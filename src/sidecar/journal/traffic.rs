//! What passes through the proxy besides conflicts. It tells an idle controller from one that
//! bypasses us, and shows which rules match nothing.

use std::{collections::BTreeMap, time::Duration};

use http::StatusCode;
use metrics::{Counter, counter};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::kube::{verb::Verb, wire::path::Resource};
use crate::shared::{
    labels::ResourceLabels,
    page::{Role, Traffic, Written},
};

/// Candidates read or renew their Lease every 2 s by default, and every 26 s on OpenShift.
const LEASE_SILENCE: Duration = Duration::from_secs(120);

/// What a request is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Lease,
    /// Any resource that shows a controller at work.
    Objects,
    /// Discovery, health, and Events, which leader election writes too.
    Other,
}

impl Subject {
    /// Sorts a request by the resource in its path, if it has one.
    pub fn of(resource: Option<&Resource>) -> Self {
        match resource {
            Some(resource) if resource.is_lease() => Self::Lease,
            Some(resource) if resource.plural != "events" => Self::Objects,
            _ => Self::Other,
        }
    }
}

/// The requests of all ports.
#[derive(Default)]
pub struct Meter(Mutex<Counts>);

/// What [`Meter`] keeps under its lock.
#[derive(Default)]
struct Counts {
    requests: u64,
    /// To look a series up in the recorder, its labels are allocated and hashed every time.
    series: BTreeMap<(StatusCode, Verb), Counter>,
    object_requests: u64,
    lease_read: Option<Instant>,
    lease_written: Option<Instant>,
    status_writes: BTreeMap<ResourceLabels, u64>,
}

impl Meter {
    /// Counts an answered request.
    pub fn request(&self, subject: Subject, verb: Verb, code: StatusCode) {
        let mut counts = self.0.lock();
        counts.requests += 1;
        let register = || counter!("restatus_requests_total", "verb" => <&str>::from(verb), "code" => code.as_str().to_owned());
        (counts.series.entry((code, verb)).or_insert_with(register)).increment(1);
        match (subject, verb) {
            _ if !code.is_success() => {}
            (Subject::Objects, _) => counts.object_requests += 1,
            (Subject::Lease, Verb::Get) => counts.lease_read = Some(Instant::now()),
            (Subject::Lease, Verb::Create | Verb::Update | Verb::Patch) => {
                counts.lease_written = Some(Instant::now())
            }
            _ => {}
        }
    }

    /// Counts an update or a patch. Returns whether it is the first of its resource.
    pub fn write(&self, labels: ResourceLabels, is_status: bool) -> bool {
        let written = &mut self.0.lock().status_writes;
        let known = written.len();
        *written.entry(labels).or_default() += u64::from(is_status);
        written.len() > known
    }

    /// A copy of the counts so far.
    pub fn read(&self) -> Traffic {
        let counts = self.0.lock();
        let is_recent = |at: Option<Instant>| at.is_some_and(|at| at.elapsed() < LEASE_SILENCE);
        let written = (counts.status_writes.iter()).map(|(labels, &status_writes)| Written {
            group: labels.group.into(),
            resource: labels.resource.into(),
            status_writes,
        });
        Traffic {
            requests: counts.requests,
            object_requests: counts.object_requests,
            role: (is_recent(counts.lease_written).then_some(Role::Leader))
                .or(is_recent(counts.lease_read).then_some(Role::Standby)),
            written: written.collect(),
            lacks_updates: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_role_follows_from_what_was_last_done_with_a_lease() {
        let meter = Meter::default();
        meter.request(Subject::Lease, Verb::Get, StatusCode::OK);
        meter.request(Subject::Lease, Verb::Update, StatusCode::CONFLICT);
        assert_eq!(meter.read().role, Some(Role::Standby));
        meter.request(Subject::Lease, Verb::Update, StatusCode::OK);
        assert_eq!(meter.read().role, Some(Role::Leader));
        tokio::time::sleep(LEASE_SILENCE).await;
        assert_eq!(meter.read().role, None);
        assert_eq!(meter.read().object_requests, 0);
    }
}
