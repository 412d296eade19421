//! What `/conflicts` serves, and `report`, `status` and `check` read. It has paths, and never values.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::merge::{Cause, Strategy};
use crate::shared::policy::{Policy, Scope};

/// The schema of [`Page`]. It rises when a page could no longer be read as it was.
pub const SCHEMA: u32 = 2;

/// The whole page. Reasons are text, so that an older `report` reads a newer proxy's.
#[derive(Serialize, Deserialize)]
pub struct Page {
    /// Empty in the page of restatus 0.1, which also has no `traffic` and no `patterns`.
    #[serde(default)]
    pub version: String,
    pub since: Timestamp,
    #[serde(flatten)]
    pub policy: Policy,
    #[serde(default)]
    pub traffic: Traffic,
    /// Totals since the start.
    pub resources: Vec<Totals>,
    #[serde(default)]
    pub patterns: Vec<Pattern>,
    /// The latest, oldest first.
    pub conflicts: VecDeque<Entry>,
}

/// What has passed through the proxy since its start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub requests: u64,
    /// Those that succeeded, for any resource but Leases and Events.
    pub object_requests: u64,
    pub role: Option<Role>,
    /// The resources that were updated or patched, but for Leases.
    pub written: Vec<Written>,
    /// `written` has only the resources whose status was written.
    #[serde(skip)]
    pub lacks_updates: bool,
}

/// A controller's part in leader election, going by what it does with Leases.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Leader,
    Standby,
}

/// A resource that the controller writes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    pub group: String,
    pub resource: String,
    pub status_writes: u64,
}

/// How often conflicts had one shape.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pattern {
    #[serde(flatten)]
    pub shape: Shape,
    pub count: u64,
    pub rescued: u64,
}

/// These writers changed some paths while the controller changed others.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub group: String,
    pub resource: String,
    pub scope: Scope,
    pub writers: Vec<String>,
    /// Those of `writers` that are the controller's own loops.
    pub own_writers: Vec<String>,
    pub their_paths: Vec<String>,
    pub our_paths: Vec<String>,
    pub needs: Option<Strategy>,
}

/// All conflicts of one resource.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    pub group: String,
    pub resource: String,
    #[serde(flatten)]
    pub status: Tally,
    #[serde(default)]
    pub updates: Tally,
    #[serde(default)]
    pub patches: Tally,
    /// The 409s that reached the controller for anything but a status PUT, by verb.
    pub other_conflicts: BTreeMap<String, u64>,
    /// Every 409 that reached the controller, counted as it left.
    #[serde(default)]
    pub total_returned: u64,
}

/// The conflicts of one resource in one scope.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub counts: Vec<Count>,
    /// Conflicts by the other writer's field manager.
    pub writers: BTreeMap<String, u64>,
    /// Those of them in which that writer was one of the controller's own loops.
    #[serde(default)]
    pub own_writers: BTreeMap<String, u64>,
}

/// How often conflicts ended in one way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Count {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub count: u64,
}

/// How a conflict ended, and why.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: String,
    pub cause: Cause,
    /// The mildest strategy that rescues it, if any does.
    pub needs: Option<Strategy>,
    /// The controller got no 409, because it left or because the retry's result is not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

/// Whether the controller was spared a conflict.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Rescued,
    Returned,
}

/// One conflict.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    pub prefix: String,
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
    #[serde(default)]
    pub scope: Scope,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub writers: Vec<String>,
    #[serde(default)]
    pub own_writers: Vec<String>,
    pub our_paths: Vec<String>,
    pub their_paths: Vec<String>,
}

impl Traffic {
    /// The PUTs and PATCHes of a status.
    pub fn status_writes(&self) -> u64 {
        total(self.written.iter().map(|it| it.status_writes))
    }
}

impl Verdict {
    /// Whether the controller got the 409.
    pub fn is_returned(&self) -> bool {
        self.outcome == Outcome::Returned && !self.interrupted
    }

    /// Whether the controller got a success in the place of the 409.
    pub fn is_rescued(&self) -> bool {
        self.outcome == Outcome::Rescued
    }
}

impl Tally {
    /// How many conflicts ended in a wanted way.
    pub fn sum(&self, wanted: impl Fn(&Verdict) -> bool) -> u64 {
        let counts = self.counts.iter().filter(|it| wanted(&it.verdict));
        total(counts.map(|it| it.count))
    }

    /// Adds conflicts that ended in one way.
    pub fn count(&mut self, verdict: &Verdict, count: u64) {
        match self.counts.iter_mut().find(|it| it.verdict == *verdict) {
            Some(known) => known.count = known.count.saturating_add(count),
            None => self.counts.push(Count {
                verdict: verdict.clone(),
                count,
            }),
        }
    }
}

/// A page comes from the network, so its counts must not be trusted to fit.
pub fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

impl Totals {
    /// The rescues of all scopes.
    pub fn total_rescued(&self) -> u64 {
        total(self.tallies().map(|(_, it)| it.sum(Verdict::is_rescued)))
    }

    /// The tally of one scope.
    pub fn tally_mut(&mut self, scope: Scope) -> &mut Tally {
        match scope {
            Scope::Status => &mut self.status,
            Scope::Updates => &mut self.updates,
            Scope::Patches => &mut self.patches,
        }
    }

    /// The tally of each scope.
    pub fn tallies(&self) -> [(Scope, &Tally); 3] {
        [
            (Scope::Status, &self.status),
            (Scope::Updates, &self.updates),
            (Scope::Patches, &self.patches),
        ]
    }
}

impl Page {
    /// The rescues of all resources.
    pub fn rescued(&self) -> u64 {
        total(self.resources.iter().map(Totals::total_rescued))
    }

    /// The 409s that reached the controller, for any request.
    pub fn returned(&self) -> u64 {
        total(self.resources.iter().map(|it| it.total_returned))
    }

    /// The page for the `report` of restatus 0.1, which fails on a strategy that it does not know.
    /// It is told `merge` for `disjoint`, since that rescues the same conflicts.
    pub fn without_disjoint(mut self) -> Self {
        self.patterns.clear();
        let counts = self
            .resources
            .iter_mut()
            .flat_map(|totals| &mut totals.status.counts);
        let verdicts = counts
            .map(|count| &mut count.verdict)
            .chain(self.conflicts.iter_mut().map(|entry| &mut entry.verdict));
        let set = self
            .policy
            .rules
            .iter_mut()
            .map(|rule| &mut rule.strategy)
            .chain([&mut self.policy.strategy]);
        for strategy in verdicts
            .filter_map(|verdict| verdict.needs.as_mut())
            .chain(set)
        {
            if *strategy == Strategy::Disjoint {
                *strategy = Strategy::Merge;
            }
        }
        self
    }
}
