//! What a merge meets on its way. It merges all that it can, and each strategy then draws its own
//! line through these findings.

use serde_json::Value;

use super::path::{Path, note};

/// Each list has the paths at which one thing was found.
#[derive(Default)]
pub struct Findings {
    /// Both sides changed it, in ways that do not fit together.
    pub collisions: Vec<String>,
    /// Both sides changed a field to the same value. That may be two increments or two claims.
    pub equal_fields: Vec<String>,
    /// Both sides changed a condition or a metadata entry to the same thing.
    pub repeats: Vec<String>,
    /// Only theirs changed it. If theirs is the caller's own write, ours may mean the old value.
    pub only_theirs: Vec<String>,
}

impl Findings {
    /// The merged value, or a collision if there is none.
    pub fn or_collision(&mut self, path: &Path, merged: Option<Value>) -> Value {
        merged.unwrap_or_else(|| {
            note(&mut self.collisions, path);
            Value::Null
        })
    }
}
