//! `Status` bodies: the form in which Kubernetes clients expect an error.

use serde_json::json;

/// A failure `Status` as JSON, which clients read whatever encoding they asked for.
pub fn failure(code: u16, reason: &str, message: &str) -> String {
    json!({
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": reason,
        "code": code,
    })
    .to_string()
}
