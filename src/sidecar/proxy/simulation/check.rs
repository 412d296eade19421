//! The rules of the history checker in `tests/history`, for what the model has stored.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    cells::{
        Cells, DELETING, cells, changes, get, is_marked, is_status, moves_generation, version, with,
    },
    client::Got,
    habits::Held,
    storage::{Commit, Storage},
};

/// A finalizer that may be removed only by a writer that knows of [`RESOURCE`].
pub const GUARD: &str = "finalizer.guard";
/// The record of something outside the cluster.
pub const RESOURCE: &str = "status.resource";

/// One request of a controller.
#[derive(Clone)]
pub struct Attempt {
    pub agent: &'static str,
    pub name: &'static str,
    /// The number of the first attempt with this body.
    pub write: usize,
    pub method: Method,
    pub is_status: bool,
    pub from: Held,
    pub changes: Cells,
    /// The copy with the changes.
    pub sent: Value,
    pub got: Got,
    pub ended: Instant,
}

impl Attempt {
    /// Whether it was rescued, and answered under the version that it named.
    pub fn has_hidden_answer(&self) -> bool {
        self.got.outcome == "rescued" && version(&self.got.body) == version(&self.sent)
    }

    fn is_in_doubt(&self) -> bool {
        self.got.code == 0 || self.got.code >= 500
    }

    fn may_have_met_a_fence(&self) -> bool {
        self.is_in_doubt() || self.got.outcome.ends_with("unseen_change")
    }

    fn has_marker(&self) -> bool {
        self.method == Method::PUT && is_marked(&self.sent)
    }
}

/// A rule that a history can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// A write changed or undid a value that its writer had not seen.
    Lost,
    /// A write was acknowledged, but the object does not have it or keeps the writer's earlier value.
    Dropped,
    /// A request that was sent again took effect again.
    Twice,
    /// An object was deleted, or lost its guard, by a writer that had not seen all that mattered.
    Leak,
    /// An answer does not match what was stored, or shows what its caller must not be shown.
    Answer,
    /// A write from a current copy was refused, and not by a fence.
    Refusal,
}

/// The first example of each violation.
pub type Violations = BTreeMap<Violation, String>;

/// Replays all that was stored.
pub fn check(storage: &Storage, attempts: &[Attempt]) -> Violations {
    let (mut found, mut effective) = (Violations::new(), BTreeSet::new());
    let mut changed_by = BTreeMap::new();
    for (index, commit) in storage.commits.iter().enumerate() {
        let (name, uid) = (
            &commit.after["metadata"]["name"],
            commit.after["metadata"]["uid"].as_str(),
        );
        let (before, after) = (cells(&commit.before), cells(&commit.after));
        let (changed, attempt) = (
            changes(&before, &after),
            commit.attempt.map(|it| &attempts[it]),
        );
        if let Some(attempt) = attempt.filter(|it| version(&it.sent) > 0) {
            let named = storage
                .at(attempt.name, version(&attempt.sent))
                .unwrap_or_default();
            let step = Replayed {
                attempt,
                commit,
                before,
                after,
                named: cells(&named),
            };
            let is_own = |cell: &str| changed_by.get(&(uid, cell.into())) == Some(&attempt.agent);
            let is_repeat = !changed.is_empty() && !effective.insert(attempt.write);
            let loss = (step.loss().or(is_repeat.then_some(Violation::Twice)))
                .filter(|_| !has_outlasted_a_fence(attempt, attempts));
            for violation in [loss, step.dropped(is_own), step.wrong_answer()]
                .into_iter()
                .flatten()
            {
                let of_object = storage.commits[..=index]
                    .iter()
                    .filter(|it| it.after["metadata"]["name"] == *name);
                let steps = of_object.rev().take(8).map(|it| describe(it, attempts));
                found.entry(violation).or_insert_with(|| steps.collect());
            }
        }
        let agent = attempt.map_or("rival", |it| it.agent);
        changed_by.extend(changed.into_keys().map(|cell| ((uid, cell), agent)));
    }
    for attempt in attempts
        .iter()
        .filter(|it| it.got.code == 409 && !it.may_have_met_a_fence())
    {
        let is_earlier =
            |it: &&Commit| it.at <= attempt.ended && it.after["metadata"]["name"] == attempt.name;
        let last = storage
            .commits
            .iter()
            .rfind(is_earlier)
            .filter(|it| !it.is_gone);
        if last.is_some_and(|it| version(&it.after) == version(&attempt.sent)) {
            found.insert(Violation::Refusal, format!("{:?}", attempt.got));
        }
    }
    found
}

/// A locked write that was stored.
struct Replayed<'a> {
    attempt: &'a Attempt,
    commit: &'a Commit,
    before: Cells,
    after: Cells,
    /// The version that the request named.
    named: Cells,
}

impl Replayed<'_> {
    /// The commit must make exactly its writer's changes, on the values that the writer knew. A
    /// decision may rest on another value that has changed, which is write skew.
    fn loss(&self) -> Option<Violation> {
        let Attempt {
            from,
            changes: meant,
            method,
            ..
        } = self.attempt;
        let unseen = changes(&from.known, &self.before);
        let drops_guard = self.before.contains_key(GUARD) && !self.after.contains_key(GUARD);
        if method == Method::DELETE {
            return (!unseen.is_empty()).then_some(Violation::Leak);
        } else if drops_guard && !get(&unseen, RESOURCE).is_empty() {
            return Some(Violation::Leak);
        }
        // Such a body is just what a writer sends that has seen the value, and leaves it alone.
        let repeats_unseen = |cell: &str| {
            from.fenced_since.is_some()
                && meant
                    .get(cell)
                    .is_some_and(|it| it == get(&self.named, cell))
        };
        let mut wrong = changes(&self.after, &with(&self.before, meant));
        wrong.retain(|cell, _| !repeats_unseen(cell));
        let overwrites = |cell: &String| unseen.contains_key(cell) && !repeats_unseen(cell);
        if wrong.keys().any(|cell| meant.contains_key(cell)) {
            return Some(Violation::Dropped);
        }
        (!wrong.is_empty() || meant.keys().any(overwrites)).then_some(Violation::Lost)
    }

    /// If another writer's value stays, that writer can be thought of as having written a moment
    /// later. That does not hold for the writer's own earlier change.
    fn dropped(&self, is_own: impl Fn(&str) -> bool) -> Option<Violation> {
        let Attempt {
            sent,
            changes: meant,
            method,
            ..
        } = self.attempt;
        let states = |cell: &str| {
            method == Method::PUT && cell != DELETING && is_status(cell) == self.attempt.is_status
        };
        (changes(&cells(sent), &self.after).keys())
            .any(|cell| states(cell) && !meant.contains_key(cell) && is_own(cell))
            .then_some(Violation::Dropped)
    }

    fn wrong_answer(&self) -> Option<Violation> {
        let Attempt {
            got,
            from,
            sent,
            changes: meant,
            ..
        } = self.attempt;
        let swaps = |seen: &Cells| {
            changes(seen, &self.before)
                .keys()
                .any(|it| moves_generation(it))
        };
        let keeps_its_copy = self.attempt.agent.starts_with("fabric8");
        let swaps_spec = swaps(&from.known) && swaps(&self.named);
        let is_right = if self.attempt.is_in_doubt() {
            true
        } else if self.attempt.has_hidden_answer() {
            let generation = |object: &Value| object["metadata"]["generation"].as_u64().unwrap();
            let own_step = u64::from(meant.keys().any(|cell| moves_generation(cell)));
            // Without the marker, its base is the version that the request named.
            let is_foreign = |(cell, value): (&String, &String)| {
                meant.contains_key(cell)
                    || value != get(&self.named, cell) && value != get(&from.known, cell)
            };
            is_marked(&got.body)
                && !keeps_its_copy
                && (from.hidden <= 4 || !self.attempt.has_marker())
                && generation(&got.body) <= generation(sent) + own_step
                && !changes(&cells(sent), &cells(&got.body))
                    .iter()
                    .any(is_foreign)
        } else {
            got.code == 200
                && (version(&got.body), cells(&got.body))
                    == (version(&self.commit.after), self.after.clone())
                && (got.outcome != "rescued" || keeps_its_copy || !swaps_spec)
        };
        (!is_right).then_some(Violation::Answer)
    }
}

/// A fence refuses a copy with the marker twice, and one that it cannot tell once.
fn has_outlasted_a_fence(attempt: &Attempt, attempts: &[Attempt]) -> bool {
    attempt.from.fenced_since.is_some_and(|since| {
        let refusals = attempts.iter().filter(|other| {
            (other.agent, other.name, other.has_marker())
                == (attempt.agent, attempt.name, attempt.has_marker())
                && (since..attempt.ended).contains(&other.ended)
                && other.may_have_met_a_fence()
        });
        refusals.count() > usize::from(attempt.has_marker())
    })
}

fn describe(commit: &Commit, attempts: &[Attempt]) -> String {
    let changed = changes(&cells(&commit.before), &cells(&commit.after));
    let by = commit
        .attempt
        .map(|it| &attempts[it])
        .map_or("another writer".into(), |it| {
            let (from, to) = (version(&it.sent), version(&it.got.body));
            let Got { code, outcome, .. } = &it.got;
            format!(
                "{} {} from {from} to set {:?}, which got {code} {outcome} as {to}",
                it.agent, it.method, it.changes
            )
        });
    format!(
        "\n  version {}: {changed:?} by {by}",
        version(&commit.after)
    )
}
