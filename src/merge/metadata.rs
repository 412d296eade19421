//! The metadata that a status write carries along: on built-in types, `/status` stores it too.

use serde_json::Value;

use super::{
    Reason, Refusal,
    compare::same,
    keyed::{align, assemble},
    walk::Sides,
};

/// The members that a client may set.
pub const WRITABLE: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// The members of theirs' metadata to replace, so that it has the caller's changes against base.
pub fn merge(
    base: &Value,
    ours: &Value,
    theirs: &Value,
) -> Result<Vec<(&'static str, Value)>, Refusal> {
    let metadata = Sides { base, ours, theirs }.member("metadata");
    let mut collisions = Vec::new();
    let mut changed = Vec::new();
    for field in WRITABLE {
        let sides = metadata.member(field);
        if !sides.ours_changed() {
            continue;
        }
        let mut collided = false;
        let mut settle = |entry: Sides<&Value>| {
            let keep_theirs = entry.ours.is_null() || same(entry.ours, entry.theirs);
            let winner = entry.uncontested().or(keep_theirs.then_some(entry.theirs));
            collided |= winner.is_none();
            winner.cloned().unwrap_or_default()
        };
        let merged = match field {
            "labels" | "annotations" => sides.merge_members(|_, entry| settle(entry)),
            _ => match align(sides, |entry| entry.as_str().or(entry["uid"].as_str())) {
                Some(entries) => assemble(sides, entries.into_iter().map(settle)),
                // With repeats there are no entries to tell apart.
                None => settle(sides),
            },
        };
        if collided {
            collisions.push(format!("metadata.{field}"));
        }
        changed.push((field, merged));
    }
    if collisions.is_empty() {
        Ok(changed)
    } else {
        Err(Refusal {
            reason: Reason::Collision,
            paths: collisions,
        })
    }
}
