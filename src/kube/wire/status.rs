//! `Status` bodies: the form in which Kubernetes clients expect an error.

use serde_json::{Value, json};

/// A failure `Status` as JSON, which clients read whatever encoding they asked for.
pub fn failure(code: u16, reason: &str, message: &str) -> String {
    body(code, reason, message).to_string()
}

fn body(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": reason,
        "code": code,
    })
}

/// The API server's own 409 for a stale resourceVersion. Some controllers match its words.
pub fn conflict(group: &str, resource: &str, name: &str) -> String {
    let dot = if group.is_empty() { "" } else { "." };
    let message = format!(
        "Operation cannot be fulfilled on {resource}{dot}{group} {name:?}: the object has been modified; \
         please apply your changes to the latest version and try again"
    );
    let mut status = body(409, "Conflict", &message);
    status["details"] = match group {
        "" => json!({"name": name, "kind": resource}),
        _ => json!({"name": name, "group": group, "kind": resource}),
    };
    status.to_string()
}
