//! Carries the server's own edits of a retry, such as defaults and pruning, over to the answer.

use serde_json::Value;

use super::{
    compare::same,
    keyed::{align, assemble},
    observations::conventional_key,
    path::MAX_DEPTH,
    sides::Sides,
};

/// What the server would have stored for `ours` alone, given that it `stored` this for `merged`.
/// `name` is the member that all three are.
pub fn with_edits(name: &str, ours: &Value, merged: &Value, stored: &Value) -> Value {
    edit_at(0, name, ours, merged, stored)
}

fn edit_at(depth: usize, name: &str, ours: &Value, merged: &Value, stored: &Value) -> Value {
    // Against the merged value, ours lacks the other writer's changes, and the server has made its own.
    if same(merged, ours) {
        return stored.clone();
    }
    if depth >= MAX_DEPTH || merged == stored {
        return ours.clone();
    }
    let sides = Sides {
        base: merged,
        ours,
        theirs: stored,
    };
    let inner = |name: &str, sides: Sides<&Value>| {
        edit_at(depth + 1, name, sides.ours, sides.base, sides.theirs)
    };
    let is_metadata_map = matches!(name, "labels" | "annotations");
    if sides.all(|side| side.is_object() || is_metadata_map && side.is_null()) {
        return sides.merge_members(inner);
    }
    match align(sides, |entry| conventional_key(name, entry)) {
        Some(entries) => assemble(sides, entries.into_iter().map(|entry| inner("", entry))),
        None => ours.clone(),
    }
}
