//! What `/conflicts` serves, and `report` reads. It has paths, and never values.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    merge::{Cause, Strategy},
    policy::{Policy, Scope},
};

/// The whole page. Reasons are text, so that an older `report` reads a newer proxy's.
#[derive(Serialize, Deserialize)]
pub struct Page {
    pub since: Timestamp,
    #[serde(flatten)]
    pub policy: Policy,
    /// Totals since the start.
    pub resources: Vec<Totals>,
    /// The latest, oldest first.
    pub conflicts: VecDeque<Entry>,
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
}

/// The conflicts of one resource in one scope.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub counts: Vec<Count>,
    /// Conflicts by the other writer's field manager.
    pub writers: BTreeMap<String, u64>,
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
    pub our_paths: Vec<String>,
    pub their_paths: Vec<String>,
}

impl Totals {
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
    /// The page for the `report` of restatus 0.1, which fails on a strategy that it does not know.
    /// It is told `merge` for `disjoint`, since that rescues the same conflicts.
    pub fn without_disjoint(mut self) -> Self {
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
