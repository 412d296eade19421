//! The record of conflicts behind `/conflicts`, the report and the periodic summary.

mod traffic;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use http::StatusCode;
use jiff::Timestamp;
use metrics::Label;
use parking_lot::Mutex;

use crate::base::logs::RateLimit;
use crate::kube::{verb::Verb, wire::path::Target};
use crate::shared::{
    labels::{Labeller, ResourceLabels},
    page::{Entry, Page, Totals, Verdict},
    patterns::Patterns,
    policy::{InForce, Scope},
    unmatched::unmatched,
};
use traffic::{Meter, Subject};

const MAX_RECENT: usize = 256;
const MAX_WRITERS: usize = 32;
const SUMMARY_PERIOD: Duration = Duration::from_secs(180);

/// The conflicts of all ports.
pub struct Journal {
    since: Timestamp,
    policy: InForce,
    pub labels: Labeller,
    /// The limit on the log lines for conflicts that go back.
    pub returned_lines: RateLimit,
    traffic: Meter,
    entries: Mutex<Entries>,
    /// What the log has said of the rules in force, so that it says nothing twice.
    said_of_rules: Mutex<BTreeSet<String>>,
}

/// What the journal keeps under its lock.
#[derive(Default)]
struct Entries {
    totals: BTreeMap<ResourceLabels, Totals>,
    patterns: Patterns,
    recent: VecDeque<Entry>,
    unsummarised: Summary,
}

/// The conflicts since the last line of summary in the log.
#[derive(Default, PartialEq)]
struct Summary {
    rescued: u64,
    returned: u64,
    other: u64,
}

impl Journal {
    /// Also starts the periodic summary.
    pub fn start(policy: InForce) -> Arc<Self> {
        let journal = Arc::new(Self {
            since: Timestamp::now(),
            policy,
            labels: Labeller::default(),
            returned_lines: RateLimit::new(),
            traffic: Meter::default(),
            entries: Mutex::default(),
            said_of_rules: Mutex::default(),
        });
        let periodic = journal.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SUMMARY_PERIOD).await;
                periodic.summarise();
            }
        });
        journal
    }

    /// Enters a conflict that was rescued, explained or given up on.
    pub fn add(&self, labels: ResourceLabels, conflict: Entry) {
        count(labels, conflict.scope, &conflict.verdict);
        let mut entries = self.entries.lock();
        let tally = entries.totals(labels).tally_mut(conflict.scope);
        tally.count(&conflict.verdict, 1);
        for writer in &conflict.writers {
            let has_room = tally.writers.len() < MAX_WRITERS || tally.writers.contains_key(writer);
            let name = if has_room { writer } else { "(others)" };
            *tally.writers.entry(name.into()).or_default() += 1;
            if conflict.own_writers.contains(writer) {
                *tally.own_writers.entry(name.into()).or_default() += 1;
            }
        }
        entries.unsummarised.rescued += u64::from(conflict.verdict.is_rescued());
        // A returned update or patch is among the other conflicts.
        entries.unsummarised.returned +=
            u64::from(conflict.verdict.is_returned() && conflict.scope == Scope::Status);
        entries.patterns.add(&conflict);
        if entries.recent.len() == MAX_RECENT {
            entries.recent.pop_front();
        }
        entries.recent.push_back(conflict);
    }

    /// Enters the answer to any request, as it goes to the controller. `has_entry` says that its
    /// conflict, if it is one, goes to [`Self::add`] too.
    pub fn add_answer(
        &self,
        target: Option<&Target>,
        verb: Verb,
        code: StatusCode,
        has_entry: bool,
    ) {
        let subject = Subject::of(target.map(|target| &target.resource));
        self.traffic.request(subject, verb, code);
        let Some(target) = target.filter(|_| code == StatusCode::CONFLICT) else {
            return;
        };
        let (labels, mut entries) = (self.labels.of(&target.resource, true), self.entries.lock());
        let totals = entries.totals(labels);
        totals.total_returned += 1;
        if !(has_entry && verb == Verb::Update && target.is_status()) {
            let (ResourceLabels { group, resource }, verb) = (labels, <&str>::from(verb));
            metrics::counter!("restatus_other_conflicts_total", "group" => group, "resource" => resource, "verb" => verb).increment(1);
            *totals.other_conflicts.entry(verb.into()).or_default() += 1;
            entries.unsummarised.other += 1;
        }
    }

    /// Enters a write. `exists` says that the server has shown there is such a resource.
    pub fn add_write(&self, target: &Target, verb: Verb, exists: bool) {
        if !verb.edits() || target.resource.is_lease() {
            return;
        }
        let labels = self.labels.of(&target.resource, exists);
        if target.is_status() {
            labels.count("restatus_status_writes_total");
        }
        // A resource that may not exist has no labels, and would hide every rule that matches nothing.
        if (exists || !ResourceLabels::is_other(labels.group, labels.resource))
            && self.traffic.write(labels, target.is_status())
        {
            self.warn_of_rules(false);
        }
    }

    /// A copy of everything so far.
    pub fn page(&self) -> Page {
        let entries = self.entries.lock();
        let resources = entries.totals.values().cloned().collect();
        Page {
            version: env!("CARGO_PKG_VERSION").into(),
            since: self.since,
            policy: (*self.policy.get()).clone(),
            traffic: self.traffic.read(),
            resources,
            patterns: entries.patterns.all(),
            conflicts: entries.recent.clone(),
        }
    }

    /// Logs one line if there were conflicts since the last, and names the rules that match nothing.
    pub fn summarise(&self) {
        self.warn_of_rules(true);
        let summary = std::mem::take(&mut self.entries.lock().unsummarised);
        if summary != Summary::default() {
            let Summary {
                rescued,
                returned,
                other,
            } = summary;
            tracing::info!(rescued, returned, other, "conflicts since the last summary");
        }
    }

    /// A rule that nearly matches is named at once. Any other may only be waiting for its first write.
    fn warn_of_rules(&self, has_waited: bool) {
        let (policy, traffic) = (self.policy.get(), self.traffic.read());
        // A standby writes nothing, which says nothing about its rules.
        if traffic.written.is_empty() {
            return;
        }
        let mut said = self.said_of_rules.lock();
        let said_before = std::mem::take(&mut *said);
        for unmatched in unmatched(&policy.rules, &traffic) {
            let sentence = unmatched.to_string();
            let is_due = has_waited || unmatched.meant.is_some();
            let is_said = said_before.contains(&sentence);
            if is_due && !is_said {
                let (rule, meant) = (unmatched.rule.to_string(), unmatched.meant);
                tracing::warn!(rule, meant, "a rule has matched no write");
            }
            said.extend((is_due || is_said).then_some(sentence));
        }
    }
}

fn count(labels: ResourceLabels, scope: Scope, verdict: &Verdict) {
    let (name, verb) = match scope {
        Scope::Status => ("restatus_conflicts_total", None),
        Scope::Updates => ("restatus_update_conflicts_total", Some("update")),
        Scope::Patches => ("restatus_update_conflicts_total", Some("patch")),
    };
    let mut series = vec![
        Label::new("group", labels.group),
        Label::new("resource", labels.resource),
    ];
    series.extend(verb.map(|verb| Label::new("verb", verb)));
    series.extend([
        Label::new("outcome", <&str>::from(verdict.outcome)),
        Label::new("reason", verdict.reason.clone()),
        Label::new("cause", <&str>::from(verdict.cause)),
        Label::new("needs", verdict.needs.map_or("none", <&str>::from)),
    ]);
    metrics::counter!(name, series).increment(1);
}

impl Entries {
    fn totals(&mut self, labels: ResourceLabels) -> &mut Totals {
        let new = || Totals {
            group: labels.group.into(),
            resource: labels.resource.into(),
            ..Totals::default()
        };
        self.totals.entry(labels).or_insert_with(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_summary_comes_by_itself_and_leaves_the_totals() {
        let journal = Journal::start(InForce::new(
            crate::shared::tuning::Tuning::usual().policy(),
        ));
        let pod = Target::parse("/api/v1/namespaces/a/pods/p");
        journal.add_answer(pod.as_ref(), Verb::Update, StatusCode::CONFLICT, false);
        assert_eq!(journal.entries.lock().unsummarised.other, 1);
        tokio::time::sleep(SUMMARY_PERIOD + Duration::from_secs(1)).await;
        assert_eq!(journal.entries.lock().unsummarised.other, 0);
        assert_eq!(journal.page().resources[0].other_conflicts["update"], 1);
    }
}
