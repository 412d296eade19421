//! The decision: three versions of an object in, a status or a reason out. No I/O, clock or metrics.

mod compare;
mod diff;
mod keyed;
mod list_keys;
pub mod metadata;
mod observations;
mod reason;
pub mod stepped;
mod strategy;
#[cfg(test)]
mod tests;
mod walk;

use serde_json::Value;

pub use compare::hash;
pub use diff::Changes;
pub use reason::{Cause, Reason};
pub use strategy::{Rule, Rules, Strategy, counts_with_status};

use compare::same;
use walk::{Findings, Sides};

/// Whole objects. Members that are the same in base and theirs may be left out, but for
/// `metadata` and `status`.
pub struct Versions<'a> {
    /// What the caller read.
    pub base: &'a Value,
    /// What the caller sent.
    pub ours: &'a Value,
    /// What is stored now.
    pub theirs: &'a Value,
    /// The API version of all three, as `managedFields` spells it.
    pub api_version: &'a str,
    /// Whether the caller itself wrote this status after base.
    pub own_write: bool,
}

/// Why a strategy leaves a conflict alone, and the paths that made it so.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub reason: Reason,
    pub paths: Vec<String>,
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            paths: Vec::new(),
        }
    }
}

/// One comparison of the three versions, from which every strategy's verdict follows.
pub struct Comparison<'a> {
    versions: &'a Versions<'a>,
    /// Absent where theirs has base's status, so that there is nothing to merge.
    merged: Option<(Value, Findings)>,
}

impl<'a> Comparison<'a> {
    pub fn new(versions: &'a Versions<'a>) -> Self {
        let sides = Sides {
            base: versions.base,
            ours: versions.ours,
            theirs: versions.theirs,
        }
        .map(status_of);
        let merged = (!same(sides.base, sides.theirs)).then(|| {
            walk::merge(
                sides,
                &list_keys::ListKeys::of_status(versions.theirs, versions.api_version),
            )
        });
        Self { versions, merged }
    }

    /// The status to write. Null stands for none.
    pub fn decide(&self, strategy: Strategy) -> Result<&Value, Refusal> {
        let ours = &self.versions.ours["status"];
        match (strategy, &self.merged) {
            (Strategy::Observe, _) => Err(Reason::Observe.into()),
            (Strategy::Strict, Some(_)) => Err(Reason::StatusChanged.into()),
            (Strategy::Strict, None) if self.spec_changed() => {
                Err(Reason::GenerationChanged.into())
            }
            (Strategy::Overwrite, _) | (_, None) => Ok(ours),
            (_, Some((status, found))) => self.refusal(strategy, found).map_or(Ok(status), Err),
        }
    }

    /// The mildest strategy that rescues this conflict.
    pub fn needs(&self) -> Strategy {
        [Strategy::Strict, Strategy::Safe, Strategy::Merge]
            .into_iter()
            .find(|&strategy| self.decide(strategy).is_ok())
            .unwrap_or(Strategy::Overwrite)
    }

    /// The weightiest thing that theirs changed.
    pub fn cause(&self) -> Cause {
        if self.spec_changed() {
            Cause::Spec
        } else if self.merged.is_some() {
            Cause::Status
        } else {
            Cause::Metadata
        }
    }

    fn refusal(&self, strategy: Strategy, found: &Findings) -> Option<Refusal> {
        let safe = strategy == Strategy::Safe;
        let superseded = self.superseded(found.ours_changed_state);
        [
            (true, Reason::Superseded, &superseded),
            (safe, Reason::StateChanged, &found.their_state),
            (true, Reason::Collision, &found.collisions),
            (
                safe && self.versions.own_write,
                Reason::OwnWriteUnseen,
                &found.only_theirs,
            ),
        ]
        .into_iter()
        .find(|(applies, _, paths)| *applies && !paths.is_empty())
        .map(|(_, reason, paths)| Refusal {
            reason,
            paths: paths.clone(),
        })
    }

    /// Where theirs reports on a spec that is newer than the caller's.
    fn superseded(&self, ours_changed_state: bool) -> Vec<String> {
        let Some(read) = self.generation_read() else {
            return Vec::new();
        };
        let (base, theirs) = (
            &self.versions.base["status"],
            &self.versions.theirs["status"],
        );
        let moved_past = |before: &Value, now: &Value| {
            let (before, now) = (&before["observedGeneration"], &now["observedGeneration"]);
            !same(before, now) && now.as_f64().is_some_and(|now| now > read as f64)
        };
        if moved_past(base, theirs) {
            return vec!["status.observedGeneration".into()];
        }
        let lists = theirs.as_object().into_iter().flatten();
        lists
            .filter(|(name, _)| ours_changed_state && observations::names_conditions(name))
            .filter(|(name, list)| {
                let before = keyed::Keyed::new(&base[name], observations::condition_type)
                    .unwrap_or_default();
                list.as_array().into_iter().flatten().any(|condition| {
                    let before =
                        observations::condition_type(condition).map(|key| before.get(&key));
                    moved_past(before.unwrap_or(&Value::Null), condition)
                })
            })
            .map(|(name, _)| format!("status.{name}[].observedGeneration"))
            .collect()
    }

    /// After a rescue the caller holds a newer resourceVersion than generation, and has read the older.
    fn generation_read(&self) -> Option<i64> {
        let base = generation(self.versions.base)?;
        Some(generation(self.versions.ours).map_or(base, |ours| ours.min(base)))
    }

    fn spec_changed(&self) -> bool {
        let Versions { base, theirs, .. } = self.versions;
        match generation(theirs) {
            Some(now) => self.generation_read() != Some(now),
            None => compare::members(base, theirs)
                .any(|(name, before, now)| is_spec(name) && !same(before, now)),
        }
    }
}

/// An object's generation, for the kinds that keep one.
pub fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"]
        .as_i64()
        .filter(|&generation| generation > 0)
}

/// Whether a top-level member is part of what the object asks for, whatever the kind calls it.
pub fn is_spec(member: &str) -> bool {
    !matches!(member, "apiVersion" | "kind" | "metadata" | "status")
}

/// A missing status equals an empty one.
fn status_of(object: &Value) -> &Value {
    static EMPTY: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| serde_json::json!({}));
    Some(&object["status"])
        .filter(|status| !status.is_null())
        .unwrap_or(&EMPTY)
}
