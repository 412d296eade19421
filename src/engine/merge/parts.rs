//! The top level of an object: its metadata, its spec and its status.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{
    compare::{equal_but_for, members, same},
    sides::Sides,
};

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

/// Whether two stored versions differ only in the server's own bookkeeping.
pub fn same_content(a: &Value, b: &Value) -> bool {
    let is_bookkeeping =
        |name: &str| matches!(name, "resourceVersion" | "managedFields" | "selfLink");
    equal_but_for(&a["metadata"], &b["metadata"], is_bookkeeping)
        && same_status(a, b)
        && same_spec(a, b)
}

/// Whether two stored versions have exactly the same status.
pub fn same_status(a: &Value, b: &Value) -> bool {
    status(a) == status(b)
}

/// Whether two stored versions have exactly the same spec.
pub fn same_spec(a: &Value, b: &Value) -> bool {
    equal_but_for(a, b, |name| !is_spec(name))
}

impl Sides<&Value> {
    /// Whether the status of ours means something else than base's. These are whole objects.
    pub fn ours_changed_status(self) -> bool {
        self.map(status).ours_changed()
    }

    /// Whether the spec of ours means something else than base's. These are whole objects.
    pub fn ours_changed_spec(self) -> bool {
        members(self.base, self.ours).any(|(name, base, ours)| is_spec(name) && !same(base, ours))
    }
}

fn status(object: &Value) -> &Value {
    Some(&object["status"])
        .filter(|status| !status.is_null())
        .unwrap_or(&EMPTY)
}

/// An object's generation, for the kinds that keep one.
pub fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"]
        .as_i64()
        .filter(|&generation| generation > 0)
}
