//! The top level of an object: its metadata, its spec and its status.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::compare::{members, same, same_but_for};

/// Where a request is sent, which decides what the server takes from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Endpoint {
    Object,
    Status,
}

/// A missing status equals this.
pub static EMPTY: LazyLock<Value> = LazyLock::new(|| json!({}));

/// Whether a top-level member is part of what the object asks for, whatever the kind calls it.
pub fn is_spec(member: &str) -> bool {
    !matches!(member, "apiVersion" | "kind" | "metadata" | "status")
}

/// Whether two versions differ only in the server's own bookkeeping.
pub fn same_content(a: &Value, b: &Value) -> bool {
    let is_bookkeeping =
        |name: &str| matches!(name, "resourceVersion" | "managedFields" | "selfLink");
    same_but_for(&a["metadata"], &b["metadata"], is_bookkeeping)
        && same_status(a, b)
        && same_spec(a, b)
}

/// Whether two versions have the same status.
pub fn same_status(a: &Value, b: &Value) -> bool {
    let [a, b] = [a, b].map(|object| Some(&object["status"]).filter(|status| !status.is_null()));
    same(a.unwrap_or(&EMPTY), b.unwrap_or(&EMPTY))
}

/// Whether two versions have the same spec.
pub fn same_spec(a: &Value, b: &Value) -> bool {
    members(a, b).all(|(name, a, b)| !is_spec(name) || same(a, b))
}

/// An object's generation, for the kinds that keep one.
pub fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"]
        .as_i64()
        .filter(|&generation| generation > 0)
}
