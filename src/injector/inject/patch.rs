//! Edits a pod and records each edit as a JSON Patch operation.
//!
//! The operations are explicit, not a diff, so a patch names only what it changes.

use serde_json::{Value, json};

use super::pod::items;

/// A pod and the edits made to it. Each `at` is a JSON Pointer, and an edit of a place that the pod
/// lacks is dropped.
pub struct Editor {
    pod: Value,
    operations: Vec<Value>,
}

impl Editor {
    pub fn new(pod: Value) -> Self {
        Self {
            pod,
            operations: Vec::new(),
        }
    }

    /// The pod as it has been edited so far.
    pub fn pod(&self) -> &Value {
        &self.pod
    }

    /// The edited pod.
    pub fn into_pod(self) -> Value {
        self.pod
    }

    /// The edits, as a JSON Patch.
    pub fn into_operations(self) -> Vec<Value> {
        self.operations
    }

    /// Sets a label or an annotation.
    pub fn set_metadata(&mut self, map: &str, key: &str, value: &str) {
        if self.pod["metadata"].is_null() {
            self.set("", "metadata", json!({}));
        }
        if self.pod["metadata"][map].is_null() {
            self.set("/metadata", map, json!({}));
        }
        if self.pod["metadata"][map][key] != value {
            self.set(&format!("/metadata/{map}"), key, value.into());
        }
    }

    /// Removes an annotation, if the pod has it.
    pub(super) fn remove_annotation(&mut self, key: &str) {
        let at = "/metadata/annotations";
        if let Some(Value::Object(map)) = self.pod.pointer_mut(at)
            && map.shift_remove(key).is_some()
        {
            self.record("remove", child(at, key), None);
        }
    }

    /// The list `field` of the object `at`; empty if there is none.
    pub(super) fn list(&self, at: &str, field: &str) -> &[Value] {
        self.pod.pointer(at).map_or(&[], |it| items(&it[field]))
    }

    /// Appends to the list `field` of the object `at`.
    pub(super) fn push(&mut self, at: &str, field: &str, value: Value) {
        self.insert(at, field, self.list(at, field).len(), value);
    }

    /// Inserts into the list `field` of the object `at`, and makes the list if there is none.
    pub(super) fn insert(&mut self, at: &str, field: &str, index: usize, value: Value) {
        let list = child(at, field);
        match self.pod.pointer_mut(&list) {
            Some(Value::Array(entries)) => {
                entries.insert(index, value.clone());
                self.record("add", format!("{list}/{index}"), Some(value));
            }
            _ => self.set(at, field, json!([value])),
        }
    }

    /// Removes an entry of the list `field` of the object `at`.
    pub(super) fn remove(&mut self, at: &str, field: &str, index: usize) {
        let list = child(at, field);
        if let Some(Value::Array(entries)) = self.pod.pointer_mut(&list) {
            entries.remove(index);
            self.record("remove", format!("{list}/{index}"), None);
        }
    }

    /// Replaces the value `at`.
    pub(super) fn replace(&mut self, at: &str, value: Value) {
        if let Some(place) = self.pod.pointer_mut(at) {
            place.clone_from(&value);
            self.record("replace", at.to_owned(), Some(value));
        }
    }

    fn set(&mut self, at: &str, key: &str, value: Value) {
        if let Some(Value::Object(map)) = self.pod.pointer_mut(at) {
            map.insert(key.to_owned(), value.clone());
            self.record("add", child(at, key), Some(value));
        }
    }

    fn record(&mut self, op: &str, path: String, value: Option<Value>) {
        self.operations.push(match value {
            Some(value) => json!({"op": op, "path": path, "value": value}),
            None => json!({"op": op, "path": path}),
        });
    }
}

fn child(at: &str, key: &str) -> String {
    format!("{at}/{}", key.replace('~', "~0").replace('/', "~1"))
}
